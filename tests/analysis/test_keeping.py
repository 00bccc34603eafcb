"""What fixes and writes keep: values, other programs' saves, links and owners."""

import json
import os
import resource
import signal

import pytest

from evalset_lsp.api import findings
from evalset_lsp.core import writing
from evalset_lsp.document.retyping import retyped
from evalset_lsp.formats.adk.rules.examples import case, evalset_example, turn
from evalset_lsp.store.history import History
from tests.formats.uipath.manage.harness import cli
from tests.support.checking import Checked, workspace
from tests.support.projects import write
from tests.support.results import case as result
from tests.support.results import run_of


def fixed(root, example, code):
    """The title of the first fix, and the first case after it."""
    checked = Checked(write(root, example.files) / next(iter(example.files)))
    diagnostic = checked.first(code)
    fix = diagnostic.finding.fixes[0]
    return fix.title, json.loads(checked.text_after(diagnostic, fix))["eval_cases"][0]


@pytest.mark.parametrize(
    ("given", "initial", "title", "kept"),
    [
        ("AF007", [], 'Use a list: ["AF007"]', ["AF007"]),
        ('["AF007"]', [], 'Use a list: ["AF007"]', ["AF007"]),
        (["SFO"], "", 'Use a string: "SFO"', "SFO"),
        (["SFO", "LHR"], "", 'Use a string: "SFO, LHR"', "SFO, LHR"),
        (0, "", 'Use a string: "0"', "0"),
        (["2"], 0, "Use a whole number: 2", 2),
        ("False", True, "Use true or false: false", False),
        ('{"a": 1}', {}, 'Use an object: {"a": 1}', {"a": 1}),
        ("", [], "Use a list: []", []),
        ("many", 0, "Replace the value with 0", 0),
        ("AF007", {}, "Replace the value with {}", {}),
    ],
)
def test_a_type_fix_keeps_the_value_or_says_that_it_does_not(tmp_path, given, initial, title, kept):
    agent = f"""
        def initialize(callback_context):
            if "x" not in callback_context.state:
                callback_context.state["x"] = {initial!r}

        root_agent = Agent(name="travel", before_agent_callback=initialize)
    """
    example = evalset_example(case(turn(), state={"x": given}), agent=agent)
    found, after = fixed(tmp_path, example, "state-type-mismatch")
    assert (found, repr(after["session_input"]["state"]["x"])) == (title, repr(kept))


def test_an_argument_is_unwrapped(tmp_path):
    call = {"name": "search_flights", "args": {"destination": ["SFO"]}}
    _, after = fixed(tmp_path, evalset_example(case(turn(call))), "argument-type")
    [call] = after["conversation"][0]["intermediate_data"]["tool_uses"]
    assert call["args"] == {"destination": "SFO"}


@pytest.mark.parametrize("text", ["007", "1e999", "NaN", "null", '{"a": 1, "a": 2}', "[" * 5000])
def test_text_is_not_read_as_json_where_that_would_alter_it(text):
    assert retyped(text, lambda each: each != [text]) is None


def test_fixing_leaves_a_save_that_came_meanwhile(tmp_path, monkeypatch):
    path = write(tmp_path, {"test_config.json": '{"criteria": {},}'}) / "test_config.json"
    usual = findings.safe_edits

    def save_then_fix(*arguments):
        path.write_text('{"criteria": {"safety_v1": 1},}')
        return usual(*arguments)

    monkeypatch.setattr(findings, "safe_edits", save_then_fix)
    [checked] = findings.check_all(workspace(tmp_path), [path], fix=True)

    assert "saved meanwhile" in checked.not_fixed
    assert [each.read_text() for each in tmp_path.iterdir()] == ['{"criteria": {"safety_v1": 1},}']


@pytest.mark.parametrize("is_linked", [False, True])
def test_an_edit_keeps_links_mode_and_owner(tmp_path, is_linked):
    path = write(tmp_path, {"test_config.json": '{"criteria": {},}'}) / "test_config.json"
    path.chmod(0o640)
    if os.geteuid() == 0:
        os.chown(path, 1234, 5678)
    if is_linked:
        os.link(path, tmp_path / "twin")
    before = path.stat()

    cli(tmp_path, "check", "--fix", path)

    assert {each.read_text() for each in tmp_path.iterdir()} == {'{"criteria": {}}'}
    for name in ("st_mode", "st_uid", "st_gid", "st_nlink"):
        assert getattr(path.stat(), name) == getattr(before, name)


@pytest.mark.parametrize("stage", ["draft", "in place"])
def test_a_write_that_runs_out_of_room_leaves_the_old_text(tmp_path, monkeypatch, stage):
    path = write(tmp_path, {"a.json": "old"}) / "a.json"
    os.link(path, tmp_path / "twin")
    limits, usual = resource.getrlimit(resource.RLIMIT_FSIZE), writing._overwrite

    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10, limits[1]))

    monkeypatch.setattr(writing, "_overwrite", lambda *given: (fill_disk(), usual(*given)))
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    try:
        if stage == "draft":
            fill_disk()
        with pytest.raises(OSError, match="too large"):
            writing.write_atomically(path, "new" * 10)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)

    assert [each.read_text() for each in tmp_path.iterdir()] == ["old", "old"]


def test_the_next_run_fills_a_gitignore_that_a_full_disk_left_empty(tmp_path):
    write(tmp_path, {".evalset-lsp/.gitignore": ""})
    History(tmp_path).add_result(run_of(), result("a", file="f"))
    assert (tmp_path / ".evalset-lsp/.gitignore").read_text() == "*\n"
