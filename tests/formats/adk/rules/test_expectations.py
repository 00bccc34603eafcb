"""Findings, fixes, completion and hover for matchers and checks."""

import json
import time

import pytest

from evalset_lsp.analysis import editing
from evalset_lsp.core.findings import Example
from evalset_lsp.document.cursor import cursor_at
from evalset_lsp.expectations.matchers import matches
from evalset_lsp.formats.adk.editing.enabling import in_force
from evalset_lsp.formats.adk.editing.loosening import Origins, loosened, loosened_turn
from evalset_lsp.formats.adk.rules.examples import (
    SEARCH,
    case,
    check,
    evalset_example,
    own_metrics_example,
    turn,
    with_files,
)
from evalset_lsp.results.model import ToolCall
from tests.support.checking import Checked
from tests.support.projects import write

TRAJECTORY, CONFIG, SET = "tool_trajectory_avg_score", "eval_config.json", "demo.evalset.json"
UUID = "3f2b8c1e-9d4a-4b7e-8a21-5c6d7e8f9a0b"
TEAM = """
    from google.adk.tools.agent_tool import AgentTool

    def get_fare() -> int: ...

    def refund(order: str) -> dict:
        "Gives the money back."

    def search_flights(destination: str, seats: int = 1) -> dict: ...

    fares = Agent(name="fares", tools=[get_fare])
    root_agent = Agent(name="travel", tools=[search_flights, refund, AgentTool(fares)])
"""


def checked(root, example, name=SET, **settings):
    write(root, example.files)
    return Checked(root / name, **settings)


def searching(**args):
    return case(turn({"name": "search_flights", "args": {"destination": "LHR"} | args}))


def with_line(line, **fields):
    return case(turn(SEARCH), rubrics=[check(line) | fields])


@pytest.mark.parametrize(
    ("given", "found", "fixed"),
    [
        (searching(seats={"$any": True}), None, None),
        (searching(seats={"$oneOf": [1, {"$range": [3, 4]}]}), None, None),
        (case(turn({"name": "search_flights", "args": {"$any": True}})), None, None),
        (searching(seats={"$oneOf": [1, "2"]}), ("argument-type", "warning"), "[1, 2]"),
        (searching(seats={"$regex": "2"}), ("argument-type", "warning"), None),
        (searching(seat={"$any": True}), ("unknown-argument", "warning"), '"seats"'),
        (searching(destination={"$regexp": "L"}), ("bad-matcher", "warning"), '"$regex"'),
        (searching(destination={"$anyOf": ["L"]}), ("bad-matcher", "warning"), '"$oneOf"'),
        (searching(destination={"$regex": "L", "i": 1}), ("bad-matcher", "warning"), None),
        (searching(destination={"$regex": "L("}), ("bad-matcher", "error"), r'"L\\("'),
        (searching(destination={"$oneOf": "L"}), ("bad-matcher", "error"), '["L"]'),
        (searching(seats={"$range": [3, 1]}), ("bad-matcher", "error"), "[1, 3]"),
        (searching(destination={"$and": [1]}), ("argument-type", "warning"), None),
        (with_line("calls search_flights before refund"), None, None),
        (with_line("does not call refund"), ("bad-check", "error"), '"never calls refund"'),
        (with_line("reply contains Done"), ("bad-check", "error"), r"contains \"Done\""),
        (with_line("match_type INORDER"), ("bad-check", "error"), "match_type IN_ORDER"),
        (with_line('reply matches "("'), ("bad-check", "error"), "reply contains"),
        (with_line("is polite"), ("bad-check", "error"), None),
        (with_line("never calls refnd"), ("unknown-tool", "error"), '"never calls refund"'),
        (with_line("calls refnd before fares"), ("unknown-tool", "error"), "calls refund before"),
        (with_line("never calls get_fare"), ("hidden-tool", "information"), None),
        (with_line("never calls get_far"), ("unknown-tool", "error"), None),
        (
            with_line("never calls search_flights"),
            ("contradictory-check", "error"),
            '"tool_uses": []',
        ),
        (with_line("calls search_flights at most 0 times"), ("contradictory-check", "error"), "[]"),
        (with_line("calls refund before search_flights"), ("contradictory-check", "error"), "[]"),
        (with_line("calls search_flights at most 1 time"), None, None),
        (with_line("never calls refund", type=None), ("rubric-type", "warning"), '"CHECK"'),
        (
            case(turn(), rubrics=[check("match_type ANY_ORDER")]),
            ("nothing-compared", "warning"),
            None,
        ),
    ],
)
def test_one_cause_gives_one_finding_and_its_fix_mends_it(tmp_path, given, found, fixed):
    before = checked(tmp_path, own_metrics_example(given, agent=TEAM))
    assert [(each.code, each.severity) for each in before.findings] == ([found] if found else [])
    if fixed:
        before.save_fix(found[0])
        assert fixed in json.dumps(json.loads((tmp_path / SET).read_text()))
        assert Checked(tmp_path / SET).codes == []


def test_the_fix_for_a_matcher_hands_the_trajectorys_options_to_calls(tmp_path):
    options = {"threshold": 1, "match_type": "IN_ORDER"}
    example = evalset_example(searching(seats={"$any": True}), criteria={TRAJECTORY: options})
    checked(tmp_path, example).save_fix("metric-not-in-force")
    assert json.loads((tmp_path / CONFIG).read_text())["criteria"] == {"calls": options}
    assert Checked(tmp_path / SET).codes == Checked(tmp_path / CONFIG).codes == []


def test_the_fix_for_a_check_creates_a_config_that_keeps_adks_defaults(tmp_path):
    files = dict(evalset_example(with_line("never calls search_flights")).files)
    del files[CONFIG]
    checked(tmp_path, Example(files)).save_fix("metric-not-in-force")
    criteria = json.loads((tmp_path / "test_config.json").read_text())["criteria"]
    assert criteria == {TRAJECTORY: 1, "response_match_score": 0.8, "checks": 1}


def test_a_release_that_cannot_run_them_is_told_to_upgrade(tmp_path):
    old = checked(
        tmp_path, evalset_example(with_line("calls search_flights")), adk_version="1.23.0"
    )
    finding = old.first("metric-not-in-force").finding
    assert ("1.24 or later" in finding.message, finding.fixes) == (True, ())
    assert in_force(old.file.project, "calls") is None


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [
        ('"calls": 1.0', '"calls": 100', "threshold-range"),
        ('"calls": 1.0', '"calls": {"threshold": 1, "match_type": "INORDER"}', "invalid-criterion"),
        ('"calls": 1.0', '"calls": {"threshold": 1, "match_typ": "EXACT"}', "ignored-key"),
        ("checks.calls", "checks.call", "custom-metric"),
        ('"calls": {"code', '"other": {"code', "unknown-metric"),
    ],
)
def test_a_slip_in_the_config_is_found_and_mended(tmp_path, old, new, code):
    example = own_metrics_example(searching())
    text = json.dumps(example.files[CONFIG]).replace(old, new)
    before = checked(tmp_path, with_files(example, {CONFIG: text}), CONFIG)
    assert before.codes == [code]
    before.save_fix(code)
    assert Checked(tmp_path / CONFIG).codes == []


def test_a_project_whose_own_runner_cannot_import_them_is_warned(tmp_path):
    packages = ".venv/lib/python3.12/site-packages"
    files = {
        "Makefile": f"eval:\n\tadk eval app {SET} --config_file_path {CONFIG}\n",
        ".venv/bin/python": "",
        f"{packages}/google_adk-2.17.1.dist-info/METADATA": "",
    }
    (finding,) = checked(tmp_path, with_files(own_metrics_example(searching()), files)).findings
    assert (finding.code, "is not installed" in finding.message) == ("custom-metric", True)
    write(tmp_path, {f"{packages}/evalset_lsp-1.0.dist-info/METADATA": ""})
    assert Checked(tmp_path / SET).codes == []


def offered(file, needle):
    cursor = cursor_at(file.document, file.document.text.index(needle) + 1)
    return {each.label: each.value for each in editing.complete(file, cursor)}


def test_completion_hover_and_definition(tmp_path):
    given = searching(seats={"$any": True}) | {"rubrics": [check("calls refund")]}
    file = checked(tmp_path, own_metrics_example(given, agent=TEAM)).file
    lines = {"never calls refund", "calls refund before fares", "match_type ANY_ORDER"}
    assert lines <= set(offered(file, '"calls refund"'))
    assert "$regex" in offered(file, '"LHR"')
    assert "$range" in offered(file, '"$any"')
    assert "$any" not in offered(file, '"destination"')
    assert "CHECK" in offered(file, '"CHECK"')
    place, _ = editing.token_at(file, file.document.text.index("calls refund"))
    assert "Gives the money back." in editing.hover(file, place)
    (definition,) = file.editing.definitions(place)
    assert "def refund" in definition.path.read_text().splitlines()[definition.line]
    write(tmp_path, {CONFIG: '{"criteria": {"x": 1}, "custom_metrics": {"y": {}}}'})
    config = Checked(tmp_path / CONFIG).file
    assert "checks" in offered(config, '"x"')
    assert offered(config, '"y"')["calls"] == {"code_config": {"name": "evalset_lsp.checks.calls"}}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    example = own_metrics_example(searching(), agent=TEAM)
    return checked(tmp_path_factory.mktemp("loose"), example).file.project


@pytest.mark.parametrize(
    ("value", "again", "wrong"),
    [
        (UUID, UUID.replace("3", "4"), "none"),
        ([{"note": f"Re: (#{UUID})"}], [{"note": f"Re: (#{UUID.upper()})"}], [{"note": UUID}]),
        ("2026-03-01T10:17:42.123456+00:00", "2031-12-31T23:59:59Z", "2026-03-01"),
        (time.time(), time.time() + 10**8, 12),
        ("req_9f86d081884c7d65", "req_0000aaaa1111bbbb", "job_9f86d081884c7d65"),
    ],
    ids=["uuid", "nested", "timestamp", "epoch", "hex"],
)
def test_a_volatile_value_gives_way_to_its_shape(project, value, again, wrong):
    args, replaced, _ = loosened(
        ToolCall(name="refund", args={"a": value, "b": 1}), (), project, Origins("", {}), False
    )
    assert len(replaced) == 1
    assert [matches(args, {"a": each, "b": 1}) for each in (value, again, wrong)] == [
        True,
        True,
        False,
    ]


def test_a_deliberate_value_stays(project):
    args = {"order": UUID, "at": "2020-03-01T10:30:00", "phone": 5551234567, "day": "2026-03-01"}
    found = loosened(ToolCall(name="refund", args=args), (), project, Origins(UUID, {}), False)
    assert found == (args, [], [])


def test_of_what_differs_between_runs_only_an_id_is_loosened(project):
    def calls(seats, ticket, *orders):
        refunds = [ToolCall(name="refund", args={"order": each}) for each in orders]
        search = ToolCall(name="search_flights", args={"seats": seats, "ticket": ticket})
        return [ToolCall(name="fares", args={"request": "Fares?"}), search, *refunds]

    def args(before, given="", with_free_text=False):
        found = loosened_turn(
            calls(150, "T-39058", "A", "B"), [before], project, Origins(given, {}), with_free_text
        )
        return [each.args for each in found]

    assert args(calls(140, "T-11207", "B", "A")) == [
        {"request": "Fares?"},
        {"seats": 150, "ticket": {"$regex": r"^T-\d+$"}},
        {"order": "A"},
        {"order": "B"},
    ]
    for before, given in (("T-39058", ""), ("X-11207", ""), (None, ""), ("T-11207", "T-11207?")):
        assert args(calls(140, before), given)[1]["ticket"] == "T-39058"
    assert args([], with_free_text=True)[0] == {"request": {"$any": True}}
