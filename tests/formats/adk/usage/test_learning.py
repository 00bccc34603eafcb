"""Tools that only the agent itself can tell of: from real ADK, with a real MCP server."""

import json

import pytest

from evalset_lsp.formats.adk.agent.declared_types import declared_tool
from tests.formats.adk.usage.shop import case, cli, covered, eval_set
from tests.support.checking import Checked
from tests.support.lsp import Client, ResponseError
from tests.support.programs import ADK_VERSIONS, adk_python
from tests.support.projects import write

SET = "evals/a.evalset.json"
MODEL = """
from pathlib import Path
from google.adk.models import BaseLlm, LlmResponse
from google.genai import types

class Model(BaseLlm):
    model: str = "scripted"

    async def generate_content_async(self, llm_request, stream=False):
        (Path(__file__).parents[2] / "asked").touch()
        yield LlmResponse(content=types.Content(role="model", parts=[types.Part(text="Hello")]))
"""
MCP_SERVER = '''
from typing import Literal
from mcp.server.fastmcp import FastMCP

server = FastMCP("weather")

@server.tool()
def get_forecast(city: str, unit: Literal["C", "F"] = "C") -> str:
    """Tomorrow's weather."""
    return "rain"

server.run()
'''
MCP_AGENT = """
import sys
from google.adk.agents import Agent
from google.adk.tools.mcp_tool import McpToolset, StdioConnectionParams
from mcp import StdioServerParameters
from .model import Model

def toolset(*args):
    server = StdioServerParameters(command=sys.executable, args=list(args))
    return McpToolset(connection_params=StdioConnectionParams(server_params=server, timeout=25))

weather = Agent(name="weather", model=Model(), tools=[toolset("weather.py")])
broken = Agent(name="broken", model=Model(), tools=[toolset("-c", "pass")])
root_agent = Agent(name="desk", model=Model(), sub_agents=[weather, broken])
"""
KIT = """
import os
from google.adk.agents import Agent
from google.adk.tools import AgentTool, FunctionTool
from google.adk.tools.base_toolset import BaseToolset
from .model import Model

def made(source):
    exec(source, scope := {})
    return scope.popitem()[1]

class Kit(BaseToolset):
    async def get_tools(self, readonly_context=None):
        tools = [made("def look_up(order_id: str): 'Uses %s.'" % os.environ["SHOP_KEY"])]
        if readonly_context.state.get("admin"):
            tools.append(made("def erase(forever: bool): 'For administrators.'"))
        return [FunctionTool(each) for each in tools]

rates = Agent(name="rates", model=Model(), tools=[made("def get_rate(): 'The rate.'")])
tools = [made("def refund(amount: int): 'Pays back.'"), AgentTool(rates)]
billing = Agent(name=os.environ["TEAM"], model=Model(), tools=tools)
"""
OPEN = KIT + 'root_agent = Agent(name="desk", model=Model(), tools=[Kit()], sub_agents=[billing])\n'
KEY = "k3y-8f41c07ab2"


def project(folder, agent, *cases):
    files = {
        "pyproject.toml": "",
        ".env": f"SHOP_KEY={KEY}\nTEAM=billing_team\n",
        "desk/__init__.py": "from . import agent\n",
        "desk/agent.py": agent,
        "desk/model.py": MODEL,
        "weather.py": MCP_SERVER,
        SET: eval_set(*cases),
    }
    return write(folder / "project", files)


def findings(root, python, *calls):
    """Of a set that expects these calls."""
    write(root, {SET: eval_set(*(case(f"c{i}", call) for i, call in enumerate(calls)))})
    found = Checked(root / SET, python=str(python)).findings
    return {f.code: f.message for f in found if "tool" in f.code or "argument" in f.code}


def codes(diagnostics):
    return [each["code"] for each in diagnostics]


def tools(found):
    return {(each["agent"], each["name"]) for each in found["tools"]}


# The newest ADK does not install `mcp`.
@pytest.mark.parametrize("age", [2, pytest.param(1, marks=pytest.mark.older_release)])
def test_an_mcp_server_is_asked_without_a_model_and_believed_until_it_changes(tmp_path, age):
    root, python = project(tmp_path, MCP_AGENT), adk_python(ADK_VERSIONS[age])
    wrong = ("get_forecast", {"town": "Oslo", "unit": "K"})
    assert findings(root, python, wrong).keys() == {"unchecked-tools"}

    result = cli("inspect", root, "--python", python, "--format", "json", code=1)
    found = json.loads(result.stdout)
    assert found["tools"] == [
        {"name": "get_forecast", "agent": "weather", "arguments": ["city", "unit"]}
    ]
    (problem,) = found["problems"]
    assert problem.startswith('Not every tool of "broken" was listed. McpToolset failed: ')
    assert not (tmp_path / "asked").exists()

    shown = findings(root, python, wrong, ("get_tides", {}))
    assert '"get_tides". Not every tool of "broken"' in shown.pop("unchecked-tools")
    assert shown.keys() == {"unknown-argument", "argument-type"}
    assert all("declared so in an inspection at" in each for each in shown.values())
    assert findings(root, python, ("get_forecast", {"city": "Oslo", "unit": "F"})) == {}
    assert "unknown" in cli("coverage", root, "--python", python, "--fail-under", 1, code=1).stderr
    assert findings(root, adk_python(), wrong).keys() == {"unchecked-tools"}
    write(root, {"weather.py": MCP_SERVER.replace("city", "town")})
    assert findings(root, python, wrong).keys() == {"unchecked-tools"}


def test_the_notices_fix_inspects_an_mcp_server_and_then_a_wrong_name_is_found(tmp_path):
    agent = MCP_AGENT.replace("[weather, broken]", "[weather]")
    root = project(tmp_path, agent, case("a", ("get_forecast", {"city": "Oslo"})))
    with Client(root, {"python": str(adk_python(ADK_VERSIONS[2]))}) as editor:
        editor.open(SET)
        editor.diagnostics(SET, lambda found: "unchecked-tools" in codes(found))
        editor.execute(editor.actions(SET, "eval_set_id")["Inspect the agent's tools"]["command"])
        editor.diagnostics(SET, lambda found: "unchecked-tools" not in codes(found))
        editor.replace(SET, "get_forecast", "get_tides")
        found = editor.diagnostics(SET, lambda found: "unknown-tool" in codes(found))
        assert "unchecked-tools" not in codes(found)


def test_runs_and_inspections_teach_the_editor(tmp_path):
    admin = case("admin", ("erase", {"forevr": True}))
    admin["session_input"] = {"app_name": "desk", "user_id": "u", "state": {"admin": True}}
    root = project(tmp_path, OPEN, case("plain", ("look_up", {"order": "1"})), admin)
    python = adk_python()

    def wait_for(count):
        def wrong(found):
            return [each["message"] for each in found if each["code"] == "unknown-argument"]

        return wrong(editor.diagnostics(SET, lambda found: len(wrong(found)) == count))

    with Client(root, {"python": str(python)}) as editor:
        uri = editor.uri(editor.open(SET))
        wait_for(0)
        editor.command("runCase", uri=uri, caseId="plain")
        assert "declared so in a run at" in wait_for(1)[0]
        # "erase" may belong to the sub-agent, which the run has not reached.
        assert {"unknown-tool", "unchecked-tools"} & set(editor.codes(SET)) == {"unchecked-tools"}
        assert "look_up(order_id: str)" in editor.hover(SET, "look_up")
        assert "As declared in a run at" in editor.hover(SET, "look_up")
        editor.command("runCase", uri=uri, caseId="admin")
        editor.command("runCase", uri=uri, caseId="plain")
        wait_for(2)
        labels = {each["label"] for each in editor.at("completion", SET, "look_up")["items"]}
        assert {"look_up", "erase"} <= labels
        assert "refund" not in labels  # its agent has not run

        editor.splice(editor.open("desk/agent.py"), 0, 0, "x = 1")
        wait_for(0)
        editor.close("desk/agent.py")
        wait_for(2)

        (tmp_path / "asked").unlink()
        found = editor.command("inspectAgent", uri=uri, show=False)
        assert tools(found) == {
            *[("desk", "look_up"), ("billing_team", "refund")],
            *[("billing_team", "rates"), ("rates", "get_rate")],
        }
        assert found["problems"] == []
        assert not (tmp_path / "asked").exists()
        assert "an inspection at" in wait_for(1)[0]
        # The inspection's session is no administrator's.
        assert {"unknown-tool", "unchecked-tools"} & set(editor.codes(SET)) == {"unknown-tool"}
        assert ("billing_team", "refund") in tools(covered(root, "--python", python))
        cli("coverage", root, "--python", python, "--fail-under", 33)
        (stored,) = root.glob(".evalset-lsp/tools-*")
        assert KEY not in stored.read_text() + editor.hover(SET, "look_up")

        # With no toolset, the list is the whole list, even where nothing of it can be read.
        fixed = KIT + "root_agent = eval('billing')\n"
        write(root, {"desk/agent.py": fixed})
        assert findings(root, python, ("repay", {})) == {}  # `agent-not-found` speaks for it
        editor.command("inspectAgent", uri=uri, show=False)
        assert (
            "known from the source and an inspection"
            in (findings(root, python, ("repay", {}))["unknown-tool"])
        )
        assert "hidden-tool" in findings(root, python, ("get_rate", {}))
        for change in (
            "billing.before_model_callback = lambda **_: None",
            "def grow(): billing.tools.append(print)",
        ):
            write(root, {"desk/agent.py": fixed + change})
            editor.command("inspectAgent", uri=uri, show=False)
            shown = findings(root, python, ("repay", {}), ("refund", {}))
            assert shown.keys() == {"missing-argument", "unknown-tool"}
            assert shown["unknown-tool"].startswith('"repay" was never offered')

        # A run tells as much as an inspection, once its toolset has answered.
        write(root, {"desk/agent.py": OPEN.replace(", sub_agents=[billing]", "")})
        assert findings(root, python, ("repay", {})).keys() == {"unchecked-tools"}
        cli("run", root / SET, "--python", python, code=1)
        assert "and a run at" in findings(root, python, ("repay", {}))["unknown-tool"]

        write(root, {"desk/agent.py": fixed})
        stored.write_text('[{"agents": 1')
        assert findings(root, python, ("refund", {})) == {}
        write(root, {"desk/agent.py": "import os\nroot_agent = int(os.environ['SHOP_KEY'])"})
        with pytest.raises(
            ResponseError, match=r"ValueError: .*redacted SHOP_KEY.*\n.*agent\.py:2"
        ):
            editor.command("inspectAgent", uri=uri)
        assert "Traceback" not in editor.log


def test_nothing_is_inspected_in_an_untrusted_workspace(tmp_path):
    root = project(tmp_path, "open('../imported', 'w')", case("a"))
    settings = {"python": str(adk_python()), "trusted": False}
    with Client(root, settings) as editor, pytest.raises(ResponseError, match="Trust this work"):
        editor.command("inspectAgent", uri=editor.uri(SET))
    assert not (tmp_path / "imported").exists()


NODE = {"type": "object", "properties": {"next": {"$ref": "#/$defs/Node"}}}


@pytest.mark.parametrize(
    ("schema", "written"),
    [
        ({"type": "STRING", "nullable": True}, "x: str | None"),
        ({"type": "INTEGER", "enum": ["1", "2"]}, "x: int"),
        ({"type": "string", "enum": ["[redacted ZONE]"]}, "x: str"),
        ({"anyOf": [{"type": "string", "enum": ["a"]}, {"type": "null"}]}, 'x: Literal["a"]'),
        ({"any_of": [{"type": "STRING", "enum": ["a"]}, {"type": "INTEGER"}]}, "x: str | int"),
        ({"anyOf": [{"type": "string"}, {}]}, "x"),
        ({"type": ["array", "null"], "items": {"type": "number"}}, "x: list[float] | None"),
        ({"$ref": "#/$defs/Node"}, "x: dict"),
        ({"$ref": "#/properties/x"}, "x"),
        (True, "x"),
    ],
)
def test_a_declared_type_claims_no_more_than_its_schema(schema, written):
    whole = {"properties": {"x": schema}, "required": ["x"], "$defs": {"Node": NODE}}
    assert declared_tool("t", "", whole, "a run").parameters[0].declaration == written


def test_a_tool_that_does_not_list_its_parameters_takes_any():
    def takes_any(schema):
        tool = declared_tool("t", "", schema, "a run")
        return tool.takes_any_argument or tool.parameters is None

    assert not takes_any(None)
    assert not takes_any({"properties": {}, "additionalProperties": False})
    assert takes_any({"type": "object"})
    assert takes_any({"properties": {}, "additionalProperties": {}})
    assert takes_any({"properties": {}, "allOf": [NODE]})
