"""Settings for one set: how they rank, and how they are written."""

import tomllib

import pytest

from evalset_lsp.analysis.workspace import Workspace
from evalset_lsp.core.choices import record_choice
from evalset_lsp.core.configuration import parse_layer
from evalset_lsp.core.files import Files
from evalset_lsp.core.findings import NewFile
from evalset_lsp.core.project import project_root
from evalset_lsp.document.text import Text

SET = "tests/eval/für [1].evalset.json"


def record(root, name, **values):
    edit = record_choice(Files(), root / name, values)
    if isinstance(edit, NewFile):
        edit.path.write_bytes(edit.text.encode())
        return edit.text
    place = edit.location
    old = Text(place.path.read_bytes().decode())
    start, end = old.offset(place.line, place.column), old.offset(place.end_line, place.end_column)
    new = old.value[:start] + edit.text + old.value[end:]
    place.path.write_bytes(new.encode())
    return new


def settings(root, name, *layers):
    return Workspace(lambda _: layers, pytest.fail).settings(root / name)


@pytest.mark.parametrize(
    "before",
    [
        "",
        '[project]\nname = "x" # mine',
        '# mine\r\n[project]\r\nname = "x"\r\n\r\n[tool.ruff]\r\nfix = true\r\n',
        '[tool.evalset-lsp]\nrepeat = 2 # mine\n\n[project]\nname = "x"\n\n[tool.ruff]\n',
        '[tool.ruff]\n[project]\nname = "x"\n[tool.evalset-lsp.rules]\nschema = "off"\n',
        '[tool.evalset-lsp]\nsets = { "b.json" = { repeat = 2 } }\n',
        "[tool]\nevalset-lsp = { repeat = 2 }\n",
        '[[tool.evalset-lsp.overrides]]\npaths = ["*.json"]\nrepeat = 2\n',
    ],
)
def test_a_choice_reaches_one_set_and_keeps_the_rest(tmp_path, before):
    (tmp_path / "pyproject.toml").write_bytes(before.encode())
    others = settings(tmp_path, "b.json")
    record(tmp_path, SET, agent=tmp_path / "old", config=tmp_path / "tests/c.json")
    after = record(tmp_path, SET, agent=tmp_path / "app")
    chosen = settings(tmp_path, SET)
    assert (chosen.agent, chosen.config) == (tmp_path / "app", tmp_path / "tests/c.json")
    assert settings(tmp_path, "b.json") == others
    assert after.count("# mine") == before.count("# mine")
    assert after.count("\r\n") == (after.count("\n") if "\r" in before else 0)
    assert tomllib.loads(after).get("project") == tomllib.loads(before).get("project")
    assert SET not in record(tmp_path, SET, agent=None, config=None)


def test_a_new_file_moves_no_root(tmp_path):
    folders = [tmp_path / "tests/eval", tmp_path / "app"]
    roots = [project_root(Files(), each) for each in folders]
    record(tmp_path, SET, agent=tmp_path / "app")
    assert settings(tmp_path, SET).agent == tmp_path / "app"
    assert [project_root(Files(), each) for each in folders] == roots


def test_a_choice_does_not_hide_the_settings_above(tmp_path):
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner/pyproject.toml").write_text("[project]\n")
    (tmp_path / "pyproject.toml").write_text("[tool.evalset-lsp]\nrepeat = 3\n")
    record(tmp_path, "inner/a.json", agent=tmp_path / "inner/app")
    chosen = settings(tmp_path, "inner/a.json")
    assert (chosen.repeat, chosen.agent) == (3, tmp_path / "inner/app")


@pytest.mark.parametrize(
    "text",
    ["[project", "[tool]\nevalset-lsp.repeat = 2\n", "tool = 1", "[tool.evalset-lsp]\nsets = [1]"],
)
def test_a_file_that_cannot_take_it_is_refused(tmp_path, text):
    (tmp_path / "pyproject.toml").write_text(text)
    with pytest.raises(ValueError, match="Mend it first"):
        record(tmp_path, SET, agent=tmp_path / "app")


def test_ranks(tmp_path):
    (tmp_path / "pyproject.toml").write_text(
        '[tool.evalset-lsp.sets]\n"a/x.json".repeat = 2\n"a".repeat = 3\n"a/y*".repeat = 4\n'
    )
    editor = parse_layer({"repeat": 5, "sets": {"*.json": {"repeat": 6}}}, tmp_path, "", True)
    names = ["a/x.json", "a/z.json", "a/y.json", "b/y.json", "y.json"]
    assert [settings(tmp_path, name, editor).repeat for name in names] == [2, 3, 4, 5, 6]
    assert settings(tmp_path, "a/x.json", parse_layer({"repeat": 7}, tmp_path, "")).repeat == 7


def test_wrong_choices_are_named(tmp_path):
    [complaint] = parse_layer({"sets": {"a.json": {"agnet": "x"}}}, tmp_path, "Editor").complaints
    assert complaint.startswith('Editor, for "a.json": there is no setting "agnet". Did you')
    assert "must map" in parse_layer({"sets": ["a"]}, tmp_path, "Editor").complaints[0]
