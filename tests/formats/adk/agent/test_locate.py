import pytest

from evalset_lsp.core.files import Files
from evalset_lsp.formats.adk.agent import walk
from evalset_lsp.formats.adk.agent.locate import is_agent_folder, locate_agents
from tests.support.projects import write

AGENT = "from google.adk import Agent\nroot_agent = Agent(name='root')\n"
TWO = {"one/agent.py": AGENT, "two/agent.py": AGENT}


def locate(root, project, folder="tests/eval", names=()):
    write(root, {"pyproject.toml": "", **project})
    found = locate_agents(Files(), root / folder, root, names)
    return [each.relative_to(root).as_posix() for each in found]


def test_the_package_holding_the_file_comes_first(tmp_path):
    assert locate(tmp_path, TWO, "two/eval/sets", names=("one",)) == ["two"]


@pytest.mark.parametrize(
    "declaration",
    [
        {"pyproject.toml": "[tool.agent-starter-pack]\nagent_directory = 'two'"},
        {"agents-cli-manifest.yaml": "name: x\nagent_directory: 'two'  # here\n"},
    ],
)
def test_a_declared_directory(tmp_path, declaration):
    assert locate(tmp_path, TWO | declaration) == ["two"]
    assert locate(tmp_path, TWO | declaration, names=("one",)) == ["two", "one"]


def test_app_name_picks_among_several(tmp_path):
    assert locate(tmp_path, TWO, names=("two", "other")) == ["two"]
    assert locate(tmp_path, TWO, names=("other",)) == ["one", "two"]
    assert locate(tmp_path, TWO, names=("one", "two")) == ["one", "two"]


def test_of_two_folders_with_the_name_the_nearer_wins(tmp_path):
    project = {"x/app/agent.py": AGENT, "y/app/agent.py": AGENT}
    assert locate(tmp_path, project, "y/eval", names=("app",)) == ["y/app"]
    assert locate(tmp_path, project, "eval", names=("app",)) == ["x/app", "y/app"]


def test_sub_agents_foreign_folders_and_links_are_not_other_agents(tmp_path):
    others = ["src/app/sub_agents/a", ".venv/a", "node_modules/a", "env/lib/a", "build/lib/app"]
    project = {f"{each}/agent.py": AGENT for each in ("src/app", *others)} | {"env/pyvenv.cfg": ""}
    (tmp_path / "loop").symlink_to(tmp_path)
    assert locate(tmp_path, project) == ["src/app"]


def test_app_name_may_name_a_sub_agent_that_stands_alone(tmp_path):
    project = {"app/agent.py": AGENT, "app/team/a/agent.py": AGENT, "app/team/b/agent.py": ""}
    assert locate(tmp_path, project, names=("a",)) == ["app/team/a"]
    assert locate(tmp_path, project, names=("b",)) == ["app"]
    assert locate(tmp_path, project, names=("a", "app")) == ["app"]


def test_an_unfinished_search_does_not_settle_on_the_first_agent(tmp_path, monkeypatch):
    monkeypatch.setattr(walk, "_MAX_FOLDERS", 3)
    project = {"app/agent.py": AGENT, "x/y/z/agent.py": AGENT}
    assert locate(tmp_path, project) == []
    assert locate(tmp_path, project, names=("app",)) == ["app"]


@pytest.mark.parametrize(
    ("project", "expected"),
    [
        ({"root_agent.yaml": ""}, True),
        ({"agent.py": "root_agent = Agent(name="}, True),
        ({"__init__.py": "from .core import root_agent"}, True),
        ({"agent.py": "from .core import *", "core.py": AGENT}, True),
        ({"agent/__init__.py": AGENT, "__init__.py": "from . import agent"}, True),
        ({"agent.py": "# used by root_agent\nhelper = Agent(name='helper')"}, False),
        ({"agent.py": "app = FastAPI()"}, False),
        ({}, False),
    ],
)
def test_is_agent_folder(tmp_path, project, expected):
    assert is_agent_folder(Files(), write(tmp_path, project)) == expected
