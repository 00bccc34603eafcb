"""However a correct agent is written, the reader never denies a tool that ADK offers the model."""

import json
import os
import subprocess

import pytest

from evalset_lsp.core.files import Files
from evalset_lsp.formats.adk.agent.reader import read_agent
from tests.formats.adk.agent.unusual import generate
from tests.support.programs import adk_python
from tests.support.projects import write

ASK_ADK = """
import asyncio, importlib, json, sys, unittest.mock
from google.adk.apps import App
from google.adk.models import LlmResponse
from google.adk.plugins import BasePlugin
from google.adk.runners import InMemoryRunner
from google.genai import types

sys.modules["google.cloud.dataplex_v1"] = unittest.mock.Mock()  # not among ADK's own requirements
offered = {}

class Model(BasePlugin):
    async def before_model_callback(self, *, callback_context, llm_request):
        offered[self.name] = {
            each.name: list((each.parameters_json_schema or {}).get("properties", ()))
            for tool in llm_request.config.tools or ()
            for each in tool.function_declarations or ()
        }
        return LlmResponse(content=types.ModelContent("done"))

for name in sys.argv[1:]:
    agent = importlib.import_module(name).agent.root_agent
    runner = InMemoryRunner(app=App(name=name, root_agent=agent, plugins=[Model(name)]))
    # ADK runs a copy of the agent, so what a callback adds is there from the next run on.
    for _ in range(2 if agent.before_agent_callback or agent.instruction else 1):
        asyncio.run(runner.run_debug("hi", quiet=True))
print(json.dumps(offered))
"""

# Each is the agent's `tools`, with a name that the reader must still rule out.
PARTLY_UNKNOWN = {
    "filtered": ("[api(tool_filter=['get_pet'])]", "list_pets"),
    "prefixed": ("[api(tool_name_prefix='zoo')]", "get_pet"),
    "both": ("[api(tool_filter=['get_pet'], tool_name_prefix='zoo')]", "zoo_list_pets"),
    "empty_filter": ("[api(tool_filter=[], tool_name_prefix='zoo')]", "get_pet"),
    "predicate": ("[api(tool_filter=lambda *_: True, tool_name_prefix='zoo')]", "get_pet"),
    "inner": ("[AgentTool(Agent(name='inner', tools=[api()]))]", "get_pet"),
    "computed": ("[AgentTool(Agent(name=f'ask_{os.getpid()}'))]", "tell_1"),
    "optional": ("[plain] + ([extra] if os.getpid() else [])", "other"),
    "own_toolset": ("[Kit(tool_name_prefix='kit')]", "plain"),
    "own_tool": ("[Own(name='own', description='')]", "other"),
    "skills": ("[SkillToolset([])]", "other"),
    "bigquery": ("[BigQueryToolset()]", "other"),
    "bigquery_filtered": ("[BigQueryToolset(tool_filter=['execute_sql'])]", "forecast"),
}
PARTLY_UNKNOWN_AGENT = """
import os
from google.adk.agents import Agent
from google.adk.tools import AgentTool, BaseTool, FunctionTool
from google.adk.tools.base_toolset import BaseToolset
from google.adk.tools.bigquery import BigQueryToolset
from google.adk.tools.openapi_tool import OpenAPIToolset
from google.adk.tools.skill_toolset import SkillToolset
from google.genai import types
def plain(city: str): ...
def extra(code: str): ...
def api(**options):
    names = ("get_pet", "list_pets")
    paths = {f"/{n}": {"get": {"operationId": n, "responses": {}}} for n in names}
    return OpenAPIToolset(spec_dict={"openapi": "3.0.0", "paths": paths}, **options)
class Kit(BaseToolset):
    async def get_tools(self, readonly_context=None):
        return [FunctionTool(each) for each in (plain, extra)]
class Own(BaseTool):
    def _get_declaration(self):
        return types.FunctionDeclaration(name=self.name)
root_agent = Agent(name="root", model="gemini-2.5-flash", tools=TOOLS)
"""


@pytest.fixture(scope="module")
def agents(tmp_path_factory):
    """By name: the reader's root agent, what ADK offers the model, and the source."""
    projects = generate(int(os.getenv("UNUSUAL_SEED", "0")), int(os.getenv("UNUSUAL_MIXED", "100")))
    for name, (tools, _) in PARTLY_UNKNOWN.items():
        source = PARTLY_UNKNOWN_AGENT.replace("TOOLS", tools)
        projects[name] = {"__init__.py": "from . import agent", "agent.py": source}
    root = write(tmp_path_factory.mktemp("unusual"), {"pyproject.toml": ""})
    for name, project in projects.items():
        write(root / name, project)
    command = [adk_python("2.17.1"), "-c", ASK_ADK, *projects]
    run = subprocess.run(command, cwd=root, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr[-3000:]
    real = json.loads(run.stdout.splitlines()[-1])
    assert list(real) == list(projects), run.stderr[-3000:]
    return {
        name: (read_agent(Files(), root / name).root, real[name], project["agent.py"])
        for name, project in projects.items()
    }


def shown(sources):
    return "\n---".join(each.partition("NOTES = []")[2] or each for each in sources)


def rules_out(agent, name):
    return name not in [tool.name for tool in agent.tools] and not agent.unlisted_tools(name)


def is_wrong(agent, real):
    declared = {t.name: [p.name for p in t.parameters] for t in agent.tools if t.parameters}
    return any(
        rules_out(agent, name) or declared.get(name, parameters) != parameters
        for name, parameters in real.items()
    )


def test_no_real_tool_or_parameter_is_denied(agents):
    wrong = [source for root, real, source in agents.values() if root and is_wrong(root, real)]
    assert not wrong, shown(wrong)


def test_the_unusual_code_does_register_a_tool(agents):
    generated = [each for name, each in agents.items() if name.startswith("agent_")]
    idle = [source for _, real, source in generated if set(real) <= {"plain"}]
    assert not idle, shown(idle)


def test_unusual_code_that_leaves_the_tools_alone_keeps_them_known(agents):
    bystanders = [each for name, each in agents.items() if name.startswith("bystander_")]
    unknown = [source for root, _, source in bystanders if not root.all_tools_known]
    assert [each for each in unknown if "eval(" not in each] == []


@pytest.mark.parametrize("name", PARTLY_UNKNOWN)
def test_an_unknown_leaves_other_names_checked(agents, name):
    root, real, _ = agents[name]
    absent = PARTLY_UNKNOWN[name][1]
    assert real and absent not in real
    assert rules_out(root, absent)
