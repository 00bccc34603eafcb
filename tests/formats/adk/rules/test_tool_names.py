"""Where not every tool can be read, a name is reported, or the set says that it is unchecked."""

import textwrap

import pytest

from evalset_lsp.formats.adk.rules.examples import case, check, turn
from evalset_lsp.formats.agents_cli.rules.examples import DATASET, dataset_example, said
from tests.formats.adk.usage.shop import cli
from tests.support.checking import Checked, workspace
from tests.support.projects import write

SET = "demo.evalset.json"
WARNING, NOTICE = [("unknown-tool", "warning")], [("unchecked-tools", "information")]
# No reader can tell which functions this finds.
GATHERING = """
import sys
from google.adk.agents import Agent

def search_flights(): ...
def book_flight(): ...

found = [each for name, each in vars(sys.modules[__name__]).items() if "_flight" in name]
root_agent = Agent(name="travel", tools=[search_flights, *sorted(found, key=str)[1:]])
"""
MCP = "from google.adk.tools.mcp_tool import McpToolset"


def project(root, code="", *cases, files=()):
    agent = {"app/__init__.py": "", "app/agent.py": GATHERING + textwrap.dedent(code)}
    cases = [each | {"eval_id": f"c{number}"} for number, each in enumerate(cases)]
    eval_set = {"eval_set_id": "demo", "eval_cases": cases}
    return write(root, {"pyproject.toml": "", SET: eval_set} | agent | dict(files)) / SET


def expecting(*names):
    return case(turn(*({"name": name, "args": {}} for name in names)))


def about_tools(checked):
    codes = ("unknown-tool", "unchecked-tools", "agent-not-found")
    return [(each.code, each.severity) for each in checked.findings if each.code in codes]


@pytest.mark.parametrize(
    "code",
    [
        "",
        "from google.adk.tools import AgentTool, FunctionTool, ToolContext, load_memory",
        "import functools, ortools.sat\nfrom vertexai.agent_engines.templates.adk import AdkApp",
        "from mcp.server import FastMCP",
        "import httpx\ndef fetch(): return httpx.get('')\ntools = [fetch]",
        "import acme\nsub_agents = [Agent(name='a', model=acme.model())]",
        "def wrap(f, g): g.__name__ = f.__name__",
        "def name(kind): return f'find_{kind}', f'{kind}_{kind}'",
    ],
)
def test_a_name_that_the_source_cannot_give_is_a_warning(tmp_path, code):
    assert about_tools(Checked(project(tmp_path, code, expecting("get_hotel")))) == WARNING


@pytest.mark.parametrize(
    "code",
    [
        "def get_hotel(): ...",
        MCP,
        "import google.adk.tools as t\nt.openapi_tool.OpenAPIToolset",
        "from google.adk.agents.remote_a2a_agent import RemoteA2aAgent",
        "from mcp import ClientSession",
        "from toolbox_core import ToolboxSyncClient",
        "import acme\nclient = acme.Client()\nmore_tools = [*client.everything()]",
        "import acme\ndef load_tools(): return acme.everything()",
        "from acme import helper\nroot_agent.sub_agents.append(helper)",
        "def name(kind): return f'get_{kind}'",
        "def name(kind): return '%s_hotel' % kind",
        "def name(kind): return 'get_{}'.format(kind)",
        "def name(kind): return 'get_' + kind",
        "def name(f, spec): f.__name__ = spec['name']",
        "def make(a, b): return Agent(name=f'{a}_{b}')",
        "def make(title): return Agent(name=title.lower())",
        "def make(kit): return kit(tool_name_prefix='get')",
        "class Made(BaseTool):\n  def __init__(self, spec): super().__init__(name=spec.name)",
        "def define(source): exec(source)",
    ],
)
def test_a_name_that_the_source_may_give_is_unchecked(tmp_path, code):
    assert about_tools(Checked(project(tmp_path, code, expecting("get_hotel")))) == NOTICE


@pytest.mark.parametrize(
    ("path", "content", "expected"),
    [
        ("shared/hotels.py", "def get_hotel(): ...", NOTICE),
        ("config/tools.yaml", "tools: [get_hotel]", NOTICE),
        ("app/plugins/remote.py", MCP, NOTICE),
        ("other_agent/tools.py", MCP, WARNING),
        ("README.md", "get_hotel", WARNING),
        ("tests/make_sets.py", "get_hotel", WARNING),
        ("old.json", [{"query": "", "expected_tool_use": [{"tool_name": "get_hotel"}]}], WARNING),
    ],
)
def test_only_source_counts(tmp_path, path, content, expected):
    set_path = project(tmp_path, "", expecting("get_hotel"), files={path: content})
    assert about_tools(Checked(set_path)) == expected


@pytest.mark.parametrize(
    ("tool", "expected"),
    [("McpToolset", NOTICE), ("acme.everything", NOTICE), ("app.more.made", WARNING)],
)
def test_an_agent_in_yaml(tmp_path, tool, expected):
    agent = f"name: travel\ntools:\n  - name: {tool}\n    args: {{}}"
    files = {"app/agent.py": "", "app/root_agent.yaml": agent, "app/more.py": "def made(): ..."}
    assert about_tools(Checked(project(tmp_path, "", expecting("x_y"), files=files))) == expected


@pytest.mark.parametrize(
    ("name", "expected"),
    [("search_flights", []), ("set_model_response", []), ("load_memory", NOTICE)],
)
def test_known_names_and_adks_own_are_no_warning(tmp_path, name, expected):
    assert about_tools(Checked(project(tmp_path, "", expecting(name)))) == expected


def test_the_notice_stands_once_for_calls_checks_and_mocks(tmp_path):
    results = {"tool_uses": [], "tool_responses": [{"name": "c", "response": {}}]}
    lines = [check("never calls b"), check("mocks d", "mock")]
    cases = expecting("a"), expecting("a"), case(turn(intermediate_data=results), rubrics=lines)
    checked = Checked(project(tmp_path, MCP, *cases))
    assert about_tools(checked) == NOTICE
    notice = checked.first("unchecked-tools").finding
    assert notice.message.startswith('Tool names are unchecked: "a", "b", "c", "d". ')
    assert [each.command for each in notice.fixes] == ["inspectAgent"]
    assert about_tools(Checked(project(tmp_path, MCP, expecting()))) == []


@pytest.mark.parametrize(("code", "severity"), [("", "warning"), (MCP, "hint")])
@pytest.mark.parametrize(
    "wrong",
    [expecting("serch_flights"), case(turn(), rubrics=[check("never calls serch_flights")])],
)
def test_a_slip_has_a_fix(tmp_path, code, severity, wrong):
    checked = Checked(project(tmp_path, code, wrong))
    assert checked.first("unknown-tool").finding.severity == severity
    checked.save_fix("unknown-tool")
    assert about_tools(Checked(checked.file.path)) == []


def test_unsaved_source_counts_and_an_edit_to_the_set_reads_none(tmp_path, monkeypatch):
    path = project(tmp_path, "", expecting("get_hotel"), files={"shared/hotels.py": ""})
    within = workspace(tmp_path)
    assert about_tools(Checked(path, within=within)) == WARNING
    within.files.set_buffer(tmp_path / "shared/hotels.py", "def get_hotel(): ...")
    assert about_tools(Checked(path, within=within)) == NOTICE

    read, real = [], within.files.read
    monkeypatch.setattr(within.files, "read", lambda p, **how: read.append(p) or real(p, **how))
    within.files.set_buffer(path, text := path.read_text().replace("get_hotel", "get_car"))
    assert about_tools(Checked(path, text, within)) == WARNING
    assert set(read) <= {path}


@pytest.mark.parametrize(
    ("name", "code", "reported"),
    [("get_hotel", "", True), ("get_hotel", MCP, False), ("book_flight", "", False)],
)
def test_among_several_agents_a_name_that_none_has_is_a_warning(tmp_path, name, code, reported):
    other = f"from google.adk.agents import Agent\n{code}\nroot_agent = Agent(name='b', tools=[x])"
    checked = Checked(project(tmp_path, "", expecting(name), files={"other/agent.py": other}))
    assert about_tools(checked) == [("agent-not-found", "information"), *WARNING * reported]
    assert ("unchecked" in checked.first("agent-not-found").finding.message) != reported


@pytest.mark.parametrize(
    ("code", "reported"), [(GATHERING, True), (GATHERING + MCP, False), ("import httpx", False)]
)
def test_with_no_agent_found_all_of_the_projects_code_stands_for_it(tmp_path, code, reported):
    files = {"app/agent.py": "", "team/travel.py": code}
    checked = Checked(project(tmp_path, "", expecting("get_hotel"), files=files))
    assert about_tools(checked) == [("agent-not-found", "information"), *WARNING * reported]
    assert ("unchecked" in checked.first("agent-not-found").finding.message) != reported


@pytest.mark.parametrize(
    ("agent", "expected"),
    [
        (GATHERING + MCP, NOTICE),
        (GATHERING, WARNING * 2),
        (GATHERING.split("found =")[0] + "root_agent = Agent(name='travel')", WARNING * 2),
        ("", NOTICE),
    ],
)
def test_a_dataset_names_tools_in_its_history_and_for_its_metrics(tmp_path, agent, expected):
    call = {"author": "model", "content": {"parts": [{"function_call": {"name": "get_car"}}]}}
    events = [call, {"author": "user", "content": said("And a hotel?")}]
    asked = {"agent_data": {"turns": [{"events": events}]}, "expected_tools": ["get_hotel"]}
    write(tmp_path, dataset_example(asked).files | {"app/agent.py": agent})
    checked = Checked(tmp_path / DATASET, within=workspace(tmp_path))
    assert about_tools(checked) == expected
    assert (checked.file.tools.inspection() is not None) == bool(agent)


def test_the_summary_counts_unchecked_sets(tmp_path):
    path = project(tmp_path / "a", MCP, expecting("a", "b"))
    write(tmp_path, {"b/pyproject.toml": "", f"b/{SET}": path.read_text()})
    project(tmp_path / "c", MCP, expecting("search_flights"))
    assert cli("check", tmp_path).output.endswith(" Tool names are unchecked in 2 sets.\n")
