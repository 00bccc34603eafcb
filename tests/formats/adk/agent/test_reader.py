import pytest

from evalset_lsp.core.files import Files
from evalset_lsp.formats.adk.agent.reader import read_agent
from tests.formats.adk.agent.reading import PRELUDE, read, text_at, tool_names
from tests.support.projects import write

AGENT = "from google.adk import Agent\nroot_agent = Agent(name='root', tools=[find])\n"
FIND = "def find(query: str): ...\n"
YAML_AGENT = {
    "app/root_agent.yaml": """
        name: root
        instruction: Hello {user}
        sub_agents:
          - config_path: parts/helper.yaml
        tools:
          - name: app.tools.find
          - name: google_search
          - name: AgentTool
            args: {agent: {config_path: parts/helper.yaml}}
    """,
    "app/parts/helper.yaml": "agent_class: LoopAgent\nname: helper\n",
    "app/tools.py": FIND,
}


@pytest.mark.parametrize(
    ("folder", "project"),
    [
        ("app", {"app/__init__.py": FIND + AGENT}),
        ("app", {"app/agent/__init__.py": FIND + AGENT}),
        ("app", {"app/agent.py": "from .core import *", "app/core.py": FIND + AGENT}),
        ("app", {"app/agent.py": "from agent.kit import find\n" + AGENT, "app/kit.py": FIND}),
        (
            "src/app",
            {
                "src/app/agent.py": "import lib.kit\nfind = lib.kit.find\n" + AGENT,
                "src/lib/kit/__init__.py": "from .impl import *",
                "src/lib/kit/impl.py": "__all__ = ['find']\n" + FIND,
            },
        ),
        (
            "agents/app",
            {"agents/app/agent.py": "from ..kit import find\n" + AGENT, "agents/kit.py": FIND},
        ),
        (
            "app",
            {
                "app/agent.py": "import sys, pathlib\n"
                "sys.path.insert(0, str(pathlib.Path(__file__).parents[1] / 'x'))\n"
                "from kit import find\n" + AGENT,
                "x/kit.py": FIND,
            },
        ),
        (
            "app",
            {
                "app/__init__.py": "import types\nfrom .core import root_agent as r\n"
                "agent = types.SimpleNamespace(root_agent=r)",
                "app/core.py": FIND + AGENT,
            },
        ),
    ],
)
def test_layouts(tmp_path, folder, project):
    root = read_agent(Files(), write(tmp_path, {"pyproject.toml": "", **project}) / folder).root
    assert (tool_names(root), root.all_tools_known) == (["find"], True)


def test_a_module_that_could_be_either_of_two_is_unknown(tmp_path):
    facts = read(tmp_path, "from kit import find\n" + AGENT, {"kit.py": FIND, "app/kit.py": FIND})
    assert (facts.root.tools, facts.root.all_tools_known) == ([], False)


@pytest.mark.parametrize(
    "entry",
    [
        {},
        {
            "app/agent.py": """
                import os
                from google.adk.agents import config_agent_utils
                path = os.path.join(os.path.dirname(__file__), "root_agent.yaml")
                root_agent = config_agent_utils.from_config(path)
            """
        },
    ],
)
def test_yaml(tmp_path, entry):
    facts = read_agent(Files(), write(tmp_path, YAML_AGENT | entry) / "app")
    root = facts.root
    assert [(t.name, t.kind) for t in root.tools] == [
        ("find", "function"),
        ("google_search", "model"),
        ("helper", "agent"),
    ]
    assert root.all_tools_known
    assert [(each.name, each.kind) for each in root.sub_agents] == [("helper", "workflow")]
    assert [text_at(root.location), text_at(root.placeholders[0].location)] == ["root", "{user}"]
    assert tmp_path / "app/parts/helper.yaml" in facts.sources


@pytest.mark.parametrize(
    "rest",
    [
        "sub_agents: [{config_path: root_agent.yaml}]",
        'sub_agents: [{config_path: "\\0"}]',
        "sub_agents: 3",
        "sub_agents: &self [*self]",
        "<<: {sub_agents: []}",
    ],
)
def test_odd_yaml_is_unknown(tmp_path, rest):
    write(tmp_path, {"app/root_agent.yaml": f"name: root\n{rest}"})
    assert not read_agent(Files(), tmp_path / "app").root.all_sub_agents_known


def test_the_app_name_is_located_through_a_bom_crlf_and_wide_characters(tmp_path):
    source = PRELUDE + "é = '😀'; app = App(name='shop', root_agent=Agent(name='r', tools=[a]))\n"
    facts = read(tmp_path, "", {"app/agent.py": source.replace("\n", "\r\n").encode("utf-8-sig")})
    assert (facts.app_name, text_at(facts.app_name_location)) == ("shop", "'shop'")
    assert text_at(facts.root.tools[0].location) == "a"


def test_a_result_is_reused_until_a_buffer_changes_it(tmp_path):
    write(tmp_path, {"app/agent.py": "from .kit import *\n" + AGENT, "app/kit.py": FIND})
    files = Files()
    facts = read_agent(files, tmp_path / "app")
    files.refresh()
    assert read_agent(files, tmp_path / "app") is facts
    files.set_buffer(tmp_path / "app/kit.py", "def find(city): ...")
    assert read_agent(files, tmp_path / "app").root.tools[0].parameters[0].name == "city"


def test_nothing_is_executed(tmp_path):
    facts = read(tmp_path, f"open({str(tmp_path / 'ran')!r}, 'w').close()\n" + FIND + AGENT)
    assert facts.root.name == "root"
    assert not (tmp_path / "ran").exists()


HARD_TO_READ = {
    "broken": "def find(:",
    "not utf-8": b"find = '\xff'",
    "null byte": "find = 1\0",
    "deep": "find = " + "[" * 5000 + "]" * 5000,
    "long chain": "find = " + "+".join(["x"] * 900),
    "cyclic": "from .agent import find",
    "endless": "def f(): return f()\nwhile True: find = f()",
    "exponential calls": "def f0(): return []\n"
    + "".join(f"def f{n + 1}(): return f{n}() + f{n}()\n" for n in range(22))
    + "find = f22()",
    "exponential text": "find = 'x'\n" + "find += find\n" * 80,
    "exponential list": "find = [1]\n" + "find += find\n" * 80,
    "self-containing": "find = []\nfind.append(find)\nunknown(find)",
}


@pytest.mark.parametrize("name", HARD_TO_READ)
def test_a_module_that_cannot_be_read_makes_only_its_tools_unknown(tmp_path, name):
    root = read(
        tmp_path, "from .kit import find\n" + AGENT, {"app/kit.py": HARD_TO_READ[name]}
    ).root
    assert (root.name, root.tools, root.all_tools_known) == ("root", [], False)


def test_agents_that_hold_each_other(tmp_path):
    source = """
        loop = SequentialAgent(name="loop")
        loop.sub_agents.append(loop)
        root_agent = Agent(name="root", tools=[AgentTool(loop)])
    """
    root = read(tmp_path, source).root
    assert [each.name for each in root.tree(inside_tools=True)] == ["root", "loop"]


@pytest.mark.parametrize("project", [{}, {"app/agent.py": "root_agent = ("}, {"app/agent.py": ""}])
def test_no_agent(tmp_path, project):
    facts = read_agent(Files(), write(tmp_path, project) / "app")
    assert (facts.root, facts.all_early_state_known) == (None, False)


def test_an_entry_folder_named_after_the_package_it_imports(tmp_path):
    project = {
        "pyproject.toml": "",
        "app/__init__.py": FIND,
        "evals/app/__init__.py": "from app import find\n" + AGENT,
    }
    assert tool_names(read_agent(Files(), write(tmp_path, project) / "evals/app").root) == ["find"]


def test_callbacks_that_use_up_the_budget_leave_the_agent_readable(tmp_path):
    source = HARD_TO_READ["exponential calls"].removesuffix("find = f22()") + (
        "callbacks = [lambda context: f22() for _ in (1, 2, 3, 4, 5, 6)]\n"
        "root_agent = Agent(name='root', tools=[a], before_agent_callback=callbacks)"
    )
    facts = read(tmp_path, source)
    assert (tool_names(facts.root), facts.all_early_state_known) == (["a"], False)
