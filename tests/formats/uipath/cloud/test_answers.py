"""The service's rows, in each form that UiPath's documents leave possible."""

import pytest

from evalset_lsp.core.errors import RunError
from evalset_lsp.document.ref import Ref
from evalset_lsp.formats.interface.job import PlannedCase
from evalset_lsp.formats.uipath.cloud import answers
from evalset_lsp.formats.uipath.cloud.results import case_results
from tests.formats.uipath.cloud.harness import row


def results(rows, names=("a",), threshold=None, known=()):
    cases = [PlannedCase(f"id{number}", "", name) for number, name in enumerate(names)]
    return case_results(Ref(rows).items(), cases, known, threshold, run_id="run")


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["x: 0.9, y: 1"], [[0.9, 1]]),
        (["x: 90, y: 100"], [[0.9, 1]]),
        (["x: 90", "x: 1", "x: 0.5"], [[0.9], [0.01], [0.005]]),
        (["x: 90, y: 1"], [[0.9, 0.01]]),
        (["x: 90, y: 0.8", "x: 70, y: 1"], [[0.9, 0.8], [0.7, 1]]),
        (["x: 90, y: true, z: false"], [[0.9, 1, 0]]),
        (["x: -, y: error, z: 250, w: NaN"], [[None] * 4]),
        (["x: 0.1, x: 0.2"], [[0.1, 0.2]]),
        ([{"x": 90, "y": False}], [[0.9, 0]]),
    ],
)
def test_scores_are_brought_to_one_scale(texts, expected):
    found = results([row(f"r{i}", text) for i, text in enumerate(texts)], names=())

    assert [[metric.score for metric in result.metrics] for result in found] == expected


def test_a_known_name_may_hold_the_separators():
    name = "Tone: strict, short"

    [result] = results([row("a", f"{name}: 0.5, Other, longer: 1")], known={name})

    assert [(m.label, m.score) for m in result.metrics] == [(name, 0.5), ("Other, longer", 1)]


@pytest.mark.parametrize(
    ("changes", "threshold", "status", "scores"),
    [
        ({}, None, "scored", [0.95]),
        ({"Status": 2}, 0.95, "passed", [0.95]),
        ({"Status": "2"}, 0.96, "failed", [0.95]),
        ({"Status": "Completed", "EvaluatorScores": "-", "Score": 86}, None, "scored", [0.86]),
        ({"EvaluatorScores": "-", "Score": "-"}, None, "incomplete", []),
        ({"EvaluatorScores": "x: 1, y: -"}, 0.5, "incomplete", [1, None]),
        ({"Status": 1}, None, "incomplete", [0.95]),
        ({"Error": "The judge timed out"}, 0.5, "error", [0.95]),
        ({"Status": 3, "EvaluatorScores": "x: 0", "Score": 0}, None, "error", []),
    ],
)
def test_only_a_finished_and_scored_case_succeeds(changes, threshold, status, scores):
    [result] = results([row("a", **changes)], threshold=threshold)

    assert (result.status, [metric.score for metric in result.metrics]) == (status, scores)


def test_a_score_goes_to_a_case_only_when_its_name_leaves_no_doubt():
    rows = [row("twin"), row("twin"), row("uploaded"), row("sure")]

    found = results(rows, names=("sure", "twin", "twin", "local"))

    assert [(result.id, result.status) for result in found] == [
        ("id0", "scored"),
        *((f"id{number}", "incomplete") for number in (1, 2, 3)),
        *((f"cloud/{name}", "scored") for name in ("twin", "twin-2", "uploaded")),
    ]
    assert "2 results for the 2 cases" in found[1].error
    assert "erases the solution's version history" in found[3].error
    assert "Only the uploaded copy" in found[6].stale_reason


@pytest.mark.parametrize(
    ("given", "reasons"),
    [
        ("-", [None, None]),
        ("x: good | y: bad", ["x: good | y: bad", None]),
        ({"y": "bad"}, [None, "bad"]),
        (["good", {"y": "bad"}], ['good\n{"y": "bad"}', None]),
    ],
)
def test_no_justification_is_lost(given, reasons):
    [result] = results([row("a", "x: 1, y: 0", Justifications=given)])

    assert [metric.reason for metric in result.metrics] == reasons


@pytest.mark.parametrize(
    ("text", "seconds"), [("42.5s", 42.5), ("2m 3s", 123), ("250ms", 0.25), ("-", None)]
)
def test_durations(text, seconds):
    assert answers.seconds_of(Ref(text)) == seconds


def test_rows_may_be_wrapped_or_absent_but_not_anything_else():
    assert [each.value for each in answers.rows_of(Ref({"Results": [{"a": 1}]}))] == [{"a": 1}]
    assert answers.rows_of(Ref({"Message": "No runs"})) == []
    for unusable in ({"Rows": []}, ["text"], "text"):
        with pytest.raises(RunError, match="documented list"):
            answers.rows_of(Ref(unusable))
    with pytest.raises(RunError, match="not documented"):
        results([row("a", Status="paused")])
