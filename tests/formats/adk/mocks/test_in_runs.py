"""A mocked tool never runs, and all around its body does."""

import asyncio
import json
from pathlib import Path

import pytest

from evalset_lsp.core.errors import RunError
from evalset_lsp.results.failures import failures
from tests.api.harness import SET
from tests.formats.adk.mocks.bank import (
    REFUND,
    calling,
    given,
    outcome,
    ran,
    refusal,
    says,
    set_up,
    turn,
)
from tests.support.programs import ADK_VERSIONS
from tests.support.stand_in import Call
from tests.worker.debugger import Debugger

DESK = "root_agent = agent(tools=[refund])"
PAID = given("refund", paid=1)
MCP_SERVER = """
try:
    from mcp.server.mcpserver import MCPServer
except ImportError:
    from mcp.server.fastmcp import FastMCP as MCPServer

server = MCPServer("bank")

@server.tool()
def refund(amount: int) -> str:
    open("ran.log", "a").write("refund\\n")
    return "paid"

server.run()
"""
MCP = """
import sys
from google.adk.tools.mcp_tool import McpToolset, StdioConnectionParams
from mcp import StdioServerParameters
server = StdioServerParameters(command=sys.executable, args=["bank.py"])
connection = StdioConnectionParams(server_params=server, timeout=25)
"""
OPEN_API = """
from google.adk.tools.openapi_tool import OpenAPIToolset
amount = {"name": "amount", "in": "query", "schema": {"type": "integer"}}
post = {"operationId": "refund", "parameters": [amount], "responses": {"200": {"description": "."}}}
# It has no server, so a real call would fail.
spec = {"openapi": "3.0.0", "info": {"title": "b", "version": "1"}, "paths": {"/r": {"post": post}}}
tool = OpenAPIToolset(spec_dict=spec)
"""
KINDS = {
    "function": "tool = refund",
    "coroutine": "async def refund(amount: int):\n    ran('refund')\ntool = refund",
    "generator": "async def refund(amount: int):\n    ran('refund')\n    yield 1\ntool = refund",
    "long-running": "tool = LongRunningFunctionTool(refund)",
    "own class": """
class Refund(BaseTool):
    def _get_declaration(self):
        return types.FunctionDeclaration(name="refund")
    async def run_async(self, *, args, tool_context):
        ran("refund")
tool = Refund(name="refund", description=".")
""",
    "subclass": """
class Logged(FunctionTool):
    async def run_async(self, *, args, tool_context):
        ran("logged")
        return await super().run_async(args=args, tool_context=tool_context)
tool = Logged(refund)
""",
    "toolset": """
class Kit(BaseToolset):
    async def get_tools(self, readonly_context=None):
        return [FunctionTool(refund)]
tool = Kit()
""",
    "OpenAPI": OPEN_API,
    "AgentTool": "tool = AgentTool(agent('refund', tools=[pay]))",
}


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_tool_is_answered_by_the_case(desk, kind):
    agent = KINDS[kind] + "\nroot_agent = agent(tools=[tool])"
    set_up(desk, agent, calling(REFUND), one=turn(says({"paid": 1}), results=[PAID]))
    desk.settings["mock_tools"] = ["refund"]

    (result,) = outcome(desk).values()

    assert (result.status, result.mocked_tools, ran(desk)) == ("passed", ["refund"], [])
    assert len(desk.model.requests) == 2


def test_an_mcp_tool_is_mocked_and_still_asks_to_be_confirmed(desk):
    agent = "tool = McpToolset(connection_params=connection, require_confirmation=True)\n"
    case = turn(says({"paid": 1}), "mocks refund", "approves refund", results=[PAID])
    set_up(desk, MCP + agent + "root_agent = agent(tools=[tool])", calling(REFUND), one=case)
    desk.write({"bank.py": MCP_SERVER})

    assert (outcome(desk)["one"].status, ran(desk)) == ("passed", [])


@pytest.mark.parametrize("mocked", [["refund"], "all"])
def test_a_tool_inside_an_agent_tool_is_mocked_while_its_agent_runs(desk, mocked):
    agent = "root_agent = agent(tools=[AgentTool(agent('billing', tools=[refund]))])"
    model = calling(Call("billing", {"request": "Pay."}), billing=[REFUND])
    results = [given("billing", result="recorded"), PAID]
    set_up(desk, agent, model, one=turn(says({"result": says({"paid": 1})}), results=results))
    desk.settings["mock_tools"] = mocked

    result = outcome(desk)["one"]

    assert (result.status, result.mocked_tools, ran(desk)) == ("passed", ["refund"], [])


def test_all_lets_the_agent_hand_over(desk):
    agent = "root_agent = agent(sub_agents=[agent('billing', tools=[refund])])"
    model = calling(Call("transfer_to_agent", {"agent_name": "billing"}), billing=[REFUND])
    set_up(desk, agent, model, one=turn(says({"paid": 1}), results=[PAID]))
    desk.settings["mock_tools"] = "all"

    assert (outcome(desk)["one"].status, ran(desk)) == ("passed", [])


def test_results_are_served_in_order_and_a_line_holds_for_its_turn_alone(desk):
    first = turn(says({"paid": 2}), "mocks refund", results=[PAID, given("refund", paid=2)])
    second = turn(says({"paid": 5}), results=[PAID], message="Again.")
    set_up(desk, DESK, calling(REFUND, REFUND), one=first + second)
    desk.settings["repeat"] = 2

    run = desk.run()

    assert (run.cases[0].status, ran(desk)) == ("passed", ["refund"] * 4)
    assert (run.cases[0].mocked_tools, run.real_effects) == (["refund"], ["refund"])


@pytest.mark.parametrize(
    ("results", "why"),
    [([], "has no result"), ([given("refund", **{"$raise": 5})], "takes an exception")],
)
def test_a_call_without_a_usable_result_is_refused_and_is_never_green(desk, results, why):
    def polite(request):
        return "Done." if request.results else REFUND

    set_up(desk, DESK, polite, one=turn("Done.", "mocks refund", results=results))

    result = outcome(desk)["one"]

    assert (result.status, ran(desk)) == ("incomplete", [])
    assert why in failures(result)[0].message
    assert outcome(desk, origin="rescore")["one"].status == "incomplete"


def test_the_arguments_and_the_callbacks_are_still_the_agents_own(desk):
    agent = """
def refund(amount: int) -> str:
    ran("refund")
def limit(tool, args, tool_context):
    return {"error": "Too much."} if args.get("amount", 0) > 100 else None
def shout(tool, args, tool_context, tool_response):
    return {"said": tool_response.upper()} if isinstance(tool_response, str) else None
root_agent = agent(tools=[refund], before_tool_callback=limit, after_tool_callback=shout)
"""
    model = calling(Call("refund", {"amount": 500}), Call("refund", {}), REFUND)
    case = turn(says({"said": "PAID"}), "mocks refund", results=[given("refund", result="paid")])
    set_up(desk, agent, model, one=case)

    result = outcome(desk)["one"]

    got = [json.loads(step.text) for step in result.turns[0].trace if step.kind == "result"]
    assert (result.status, got[0], ran(desk)) == ("passed", {"error": "Too much."}, [])
    assert "mandatory input parameters" in got[1]["error"]


@pytest.mark.parametrize(
    ("raised", "caught"),
    [
        ("TimeoutError: slow", "TimeoutError"),
        ("httpx.HTTPStatusError: 500", "httpx.HTTPStatusError"),
        ("Declined: no funds", "Declined"),
    ],
)
def test_a_mock_raises_what_the_agent_catches_and_changes_the_state(desk, raised, caught):
    agent = f"""
import httpx
class Declined(Exception):
    def __init__(self, code, text): ...
def on_error(tool, args, tool_context, error):
    return {{"ours": isinstance(error, {caught}), "why": str(error), "n": tool_context.state["n"]}}
root_agent = agent(tools=[refund], on_tool_error_callback=on_error)
"""
    response = {"$raise": raised, "$state": {"n": 1}}
    reply = says({"n": 1, "ours": True, "why": raised.partition(": ")[2]})
    case = turn(reply, "mocks refund", results=[given("refund", **response)])
    set_up(desk, agent, calling(REFUND), one=case)

    assert outcome(desk)["one"].status == "passed"


def test_a_mock_can_hand_over_as_its_body_would(desk):
    agent = "root_agent = agent(tools=[refund], sub_agents=[agent('manager')])"
    result = given("refund", **{"$actions": {"transfer_to_agent": "manager"}})
    model = lambda request: "Manager." if "Be manager." in request.instruction else REFUND  # noqa: E731
    set_up(desk, agent, model, one=turn("Manager.", "mocks refund", results=[result]))

    assert outcome(desk)["one"].status == "passed"


@pytest.mark.parametrize(
    ("setting", "line", "told"),
    [
        (["Refund"], "never calls pay", 'Did you mean "refund"?'),
        ([], "mocks refnd", 'Did you mean "refund"?'),
        ([], "mocks billing", '"billing" is mocked, but is no tool'),
    ],
)
def test_a_name_that_is_no_tool_refuses_the_run(desk, setting, line, told):
    agent = "root_agent = agent(tools=[refund], sub_agents=[agent('billing')])"
    set_up(desk, agent, calling(REFUND), one=turn("."), two=turn(".", line))
    desk.settings["mock_tools"] = setting

    assert told in refusal(desk)
    assert ran(desk) == []


@pytest.mark.parametrize("line", ["mock refund", "mocks refund, pay", 'mocks "refund"'])
def test_a_line_that_fails_to_mock_refuses_the_run(desk, line):
    set_up(desk, DESK, calling(REFUND), one=turn(".", line))

    with pytest.raises(RunError, match="mocks nothing"):
        desk.run()


def test_a_run_that_no_mock_reaches_is_refused(desk):
    set_up(desk, DESK, calling(REFUND), one=turn(".", "mocks refund"))
    desk.settings["server_url"] = "http://127.0.0.1:1"

    with pytest.raises(RunError, match="cannot be mocked"):
        desk.run()


def test_a_mocked_tool_does_not_run_outside_a_turn_either(desk):
    agent = "asyncio.run(FunctionTool(refund).run_async(args={'amount': 1}, tool_context=None))\n"
    agent = f"ThreadPoolExecutor().submit(lambda: {agent}).result()\n{DESK}"
    set_up(desk, agent, calling(REFUND), one=turn(".", "mocks refund"))

    assert "outside any turn" in outcome(desk)["one"].error
    assert ran(desk) == []


@pytest.mark.parametrize("shared", ADK_VERSIONS[:1], indirect=True)  # the one with debugpy
def test_a_mocked_tool_does_not_run_under_the_debugger(desk):
    agent = "def before(**_):\n    return None\n"
    agent += "root_agent = agent(tools=[refund], before_tool_callback=before)"
    case = turn(says({"paid": 1}), "mocks refund", results=[PAID])
    set_up(desk, agent, calling(REFUND), one=case)
    path = desk.root / "app/agent.py"

    async def debug():
        async with Debugger(Path(desk.python)) as debugger:
            session = desk.session(debug_port=await debugger.listen())
            run = asyncio.create_task(desk.engine.execute(session))
            await debugger.run_to(path, len(path.read_text().splitlines()) - 1)
            await debugger.resume()
            return await run

    assert (desk.loop.run(debug()).cases[0].status, ran(desk)) == ("passed", [])


def test_only_what_the_agent_is_given_needs_a_run(desk):
    results = [PAID, given("pay", paid=7)]
    set_up(desk, DESK, calling(REFUND), one=turn(says({"paid": 1}), results=results))
    desk.settings["mock_tools"] = ["refund"]
    desk.run_green()
    text = (desk.root / SET).read_text()

    def needs(old, new):
        assert old in text
        desk.write({SET: text.replace(old, new)})
        return desk.latest_results()["one"].needs

    assert needs('"paid": 7', '"paid": 8') == "rescore"
    assert needs('"paid": 1', '"paid": 2') == "run"
    assert needs("Go.", "Go.") is None
    desk.settings["mock_tools"] = []
    desk.restart()
    assert desk.latest_results()["one"].needs == "run"


@pytest.mark.parametrize("shared", ADK_VERSIONS[:1], indirect=True)
def test_a_sub_agent_that_takes_a_task_cannot_be_mocked(desk):
    agent = 'root_agent = agent(sub_agents=[agent("billing", mode="task", tools=[refund])])'
    set_up(desk, agent, calling(), one=turn("Done.", "mocks billing"))

    assert "Mock the tools that it has." in refusal(desk)
