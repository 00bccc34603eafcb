"""Neither a replay nor a gate's further try repeats what a tool did to the world."""

import pytest

from evalset_lsp.engine.gate import Baseline
from evalset_lsp.engine.planning import Selection
from evalset_lsp.reports.tables import run_summary
from tests.formats.adk.mocks.bank import REFUND, calling, given, outcome, ran, says, set_up, turn
from tests.formats.adk.mocks.test_in_runs import MCP, MCP_SERVER
from tests.support.programs import ADK_VERSIONS
from tests.support.stand_in import Call

DESK = "root_agent = agent(tools=[refund])"


def edit(desk, old, new):
    text = (desk.root / "app/agent.py").read_text()
    assert old in text
    desk.write({"app/agent.py": text.replace(old, new)})


def gated(desk, baseline):
    return desk.loop.run(desk.engine.run([desk.file()], Selection(), baseline=Baseline(baseline)))


def test_a_replay_serves_the_result_and_makes_no_stale_case_current(desk):
    set_up(desk, DESK, calling(REFUND), one=turn(says({"paid": 5})))
    run = desk.run()
    assert run_summary(run).endswith("ran for real: refund")
    assert "refund (writes files)" in run.notices[0]

    replayed = outcome(desk, origin="replay")["one"]
    assert (replayed.status, replayed.served_tools, ran(desk)) == ("passed", ["refund"], ["refund"])
    assert "effect not repeated" in replayed.notes
    assert desk.changes() == []

    edit(desk, 'ran("refund")\n    return {"paid": amount}', 'ran("refund")\n    return {}')
    for _ in range(2):  # the second time, the recording is the first replay
        assert outcome(desk, origin="replay")["one"].status == "passed"
        assert desk.latest_results()["one"].needs == "run"
    assert ran(desk) == ["refund"]

    assert outcome(desk, origin="replay", with_effects=True)["one"].status == "incomplete"
    assert ran(desk) == ["refund"] * 2


def test_what_only_the_served_tool_reads_still_counts(desk):
    agent = "def refund(amount: int):\n    ran('refund')\n    return {'paid': open('fee').read()}\n"
    set_up(desk, agent + DESK, calling(REFUND), one=turn(says({"paid": "1"})))
    desk.write({"fee": "1"})
    desk.run_green()
    desk.run(origin="replay")

    desk.write({"fee": "2"})

    assert desk.changes() == ["fee changed"]


def test_the_state_and_the_callbacks_are_as_they_were_at_any_depth(desk):
    agent = """
def refund(amount: int, tool_context: ToolContext):
    ran("refund")
    tool_context.state["paid"] = amount
    return {"n": 1}
def count(tool, args, tool_context, tool_response):
    return {"n": tool_response["n"] + tool_context.state["paid"]}
billing = agent("billing", tools=[refund], after_tool_callback=count)
root_agent = agent(tools=[AgentTool(billing)])
"""
    model = calling(Call("billing", {"request": "Pay."}), billing=[REFUND])
    set_up(desk, agent, model, one=turn(says({"result": says({"n": 6})})))
    desk.run_green()

    assert (outcome(desk, origin="replay")["one"].status, ran(desk)) == ("passed", ["refund"])


def test_a_call_that_the_recording_lacks_is_refused(desk):
    agent = "root_agent = agent(tools=[refund], before_tool_callback=lambda **_: {'no': 1})"
    set_up(desk, agent, calling(REFUND), one=turn(says({"no": 1})))
    desk.run_green()
    edit(desk, "{'no': 1}", "None")

    assert (outcome(desk, origin="replay")["one"].status, ran(desk)) == ("incomplete", [])


def test_an_mcp_tool_that_writes_is_not_replayed_and_is_then_known(desk):
    agent = MCP + "root_agent = agent(tools=[McpToolset(connection_params=connection)])"
    model = lambda request: "Done." if request.results else REFUND  # noqa: E731
    set_up(desk, agent, model, one=turn("Done."))
    desk.write({"bank.py": MCP_SERVER})

    assert desk.run().real_effects == ["refund"]
    assert (outcome(desk, origin="replay")["one"].status, ran(desk)) == ("passed", ["refund"])


def test_a_gate_tries_again_without_paying_again(desk):
    set_up(desk, DESK, calling(REFUND), one=turn(says({"paid": 5})))
    baseline = desk.run()
    desk.model.agent = lambda request: "Wrong." if request.results else REFUND

    run = gated(desk, baseline)

    assert (run.gate.passed, len(run.reruns), ran(desk)) == (False, 2, ["refund"] * 2)


def test_a_try_whose_process_died_is_not_repeated(desk):
    agent = "root_agent = agent(tools=[refund], after_tool_callback=lambda **_: None)"
    set_up(desk, agent, calling(REFUND), one=turn(says({"paid": 5})))
    baseline = desk.run()
    edit(desk, "**_: None", "**_: os._exit(3)")

    assert (gated(desk, baseline).gate.passed, ran(desk)) == (False, ["refund"] * 2)


def test_a_further_try_is_not_served_the_result_of_a_wrong_call(desk):
    (one,) = turn(says({"paid": 5}), results=[given("refund", paid=5)])
    one["intermediate_data"]["tool_uses"] = [{"name": "refund", "args": {"amount": 5}}]
    set_up(desk, DESK, calling(REFUND), one=[one])
    baseline, wrong = desk.run(), [Call("refund", {"amount": 50})]
    desk.model.agent = lambda request: wrong.pop() if wrong else calling(REFUND)(request)

    assert (gated(desk, baseline).gate.passed, ran(desk)) == (True, ["refund"] * 2)


def test_a_tool_that_asks_in_its_body_asks_in_a_replay(desk):
    agent = """
def refund(amount: int, tool_context: ToolContext):
    if not tool_context.tool_confirmation:
        tool_context.request_confirmation(hint="Sure?")
        tool_context.actions.skip_summarization = True
        return {"waits": True}
    ran("refund")
    return {"paid": amount}
"""
    model = lambda request: "Done." if request.results else REFUND  # noqa: E731
    set_up(desk, agent + DESK, model, one=turn("Done.", "approves refund"))
    desk.run_green()

    assert (outcome(desk, origin="replay")["one"].status, ran(desk)) == ("passed", ["refund"])


@pytest.mark.parametrize("shared", ADK_VERSIONS[:1], indirect=True)
@pytest.mark.parametrize(
    ("root", "calls"),
    [
        ("Workflow(name='w', edges=[('START', amount, FunctionTool(refund), agent())])", []),
        (
            "agent(tools=[Workflow(name='w', description='Pays.', input_schema=Amount, "
            "edges=[('START', charge)])])",
            [Call("w", {"amount": 5})],
        ),
    ],
)
def test_what_a_workflow_runs_as_a_tool_is_not_repeated(desk, root, calls):
    agent = f"""
from google.adk import Workflow
from pydantic import BaseModel
class Amount(BaseModel):
    amount: int
def amount(node_input):
    return {{"amount": 5}}
def charge(node_input: Amount):
    return refund(node_input.amount)
root_agent = {root}
"""
    model = lambda request: calls[0] if calls and not request.results else "Done."  # noqa: E731
    set_up(desk, agent, model, one=turn("Done."))
    assert desk.run().real_effects

    assert (outcome(desk, origin="replay")["one"].status, ran(desk)) == ("passed", ["refund"])


@pytest.mark.parametrize(
    ("annotation", "returned", "read"),
    [
        ("-> Receipt", "Receipt(paid=5, note=None)", "result.paid"),
        ("-> Receipt | None", "Receipt(paid=5, note='')", "result.paid"),
        ("-> list[Receipt]", "[Receipt(paid=5, note=None)]", "result[0].paid"),
        ("", "'hello'", "len(result)"),
        ("", "{'result': 5}", "result['result']"),
    ],
)
def test_a_callback_is_served_the_type_that_the_tool_returned(desk, annotation, returned, read):
    agent = f"""
from pydantic import BaseModel
class Receipt(BaseModel):
    paid: int
    note: str | None
def refund(amount: int) {annotation}:
    ran("refund")
    return {returned}
def after(tool, args, tool_context, tool_response):
    result = tool_response
    return {{"n": {read}}}
root_agent = agent(tools=[refund], after_tool_callback=after)
"""
    set_up(desk, agent, calling(REFUND), one=turn(says({"n": 5})))
    desk.run_green()

    assert (outcome(desk, origin="replay")["one"].status, ran(desk)) == ("passed", ["refund"])


@pytest.mark.parametrize(
    ("made", "status"),
    [
        ("f'T-{random.randint(10_000, 99_999)}'", "passed"),
        ("'re_' + ''.join(random.choices(string.ascii_letters + string.digits, k=14))", "passed"),
        ("random.choice(['A']) + str(random.random())[2:9]", "passed"),
        ("os.environ.get('CUSTOMER', 'C-1001')", "incomplete"),
    ],
)
def test_an_id_that_a_tool_makes_up_passes_to_the_next_call(desk, made, status):
    agent = f"""
import random, string
last = []
def make() -> dict:
    last.append({made})
    return {{"id": last[-1], "text": f"Made {{last[-1]}}."}}
def use(id: str) -> dict:
    return {{"is_the_last": id == last[-1]}}
root_agent = agent(tools=[make, use])
"""

    def model(request):
        if not request.results:
            return Call("make")
        got = request.results[0].response
        return Call("use", {"id": got["id"]}) if "id" in got else says(got)

    set_up(desk, agent, model, one=turn(says({"is_the_last": True})))
    desk.run_green()
    edit(desk, "last = []", "last = []; os.environ['CUSTOMER'] = 'C-1002'")

    assert outcome(desk, origin="replay")["one"].status == status
