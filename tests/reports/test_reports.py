"""Comparison, exports and tables."""

import csv
import re
from xml.etree import ElementTree

import pytest

from evalset_lsp.reports.export import to_csv, to_junit
from evalset_lsp.reports.tables import render_comparison, render_list, render_run
from evalset_lsp.results.compare import compare
from evalset_lsp.results.model import Spend, Usage
from tests.reports.samples import booking
from tests.support.results import case, metric, run_of

AWKWARD = "=cmd|'x' \x1b[2J\x00 </a> ``` \uffff"


def test_cases_and_metrics_are_compared():
    before = run_of(case("a", metrics=[metric()]), case("b", "failed"), case("c"), case("gone"))
    worse = case("a", "failed", metrics=[metric(score=0.5)], case_digest="edited")

    comparison = compare(before, run_of(worse, case("b"), case("c"), case("new"), run_id="def"))

    outcomes = [each.outcome for each in comparison.cases]
    assert outcomes == ["regressed", "improved", "unchanged", "only before", "only after"]
    lead, certainty, table, counts = render_comparison(comparison).split("\n\n")
    assert lead == "a regressed: response_score is 0.50, and the threshold is 0.80."
    assert certainty.startswith("The pass rate went from 50% to 100% over 2 cases. One run each")
    assert counts.endswith("1 improved · 1 with the same scores · 1 only before · 1 only after\n")
    assert [row.split()[0] for row in table.splitlines()[3:]] == ["b", "gone", "new"]
    assert table.splitlines()[:3] == [
        "Case  Metric          Before  After   Change",
        "a                     passed  failed  regressed (case edited)",
        "      response_score  1.00    0.50    -0.50",
    ]


def test_csv_has_a_row_for_each_metric_and_no_formula():
    run = run_of(case(AWKWARD, metrics=[metric(), metric("x", -1.0)]), case("b", "error"))

    rows = list(csv.DictReader(to_csv(run).splitlines()))

    assert [row["score"] for row in rows] == ["1.0", "-1.0", ""]
    assert rows[0]["case"].startswith("'=cmd|'x' \\x1b")


def test_csv_suits_a_spreadsheet():
    usage = Usage(agent=Spend(calls=2, tokens=30), judge=Spend(calls=5, tokens=13_822))
    failed = booking("é", 3, file="/home/a/set.json", file_in_project="set.json", usage=usage)

    text = to_csv(run_of(failed))

    first, second, _ = csv.DictReader(text.removeprefix("\ufeff").splitlines())
    assert text.startswith("\ufeff")
    assert (first["file"], first["tokens"], second["reason"]) == ("set.json", "13852", "")
    assert first["reason"] == 'Turn 1: Argument "seats" of "book_flight" was 3; expected 2.'


@pytest.mark.parametrize("markdown", [False, True])
def test_a_comparison_shows_the_change_in_cost_although_no_score_moved(markdown):
    def run(agent, seconds):
        def spending(name, tokens):
            usage = Usage(agent=Spend(calls=2, tokens=tokens), judge=Spend(calls=1, tokens=500))
            return booking(name, usage=usage, model_seconds={"agent": seconds, "judge": 1})

        return run_of(spending("dear", agent), spending("same", 100))

    text = render_comparison(compare(run(2750, 1), run(12_200, 2)), markdown=markdown)

    cells = (re.split(r"\s*\|\s*|\s{2,}", line.strip("| ")) for line in text.splitlines())
    rows = {name: others for name, *others in cells}
    assert "No case got worse. Tokens rose from 3,850 to 13,300" in text
    assert [cell.replace("\\", "") for cell in rows["All cases: agent"]] == [
        "2,850 → 12,300 (+332%)",
        "4",
        "2.0 → 4.0 s (+100%)",
    ]
    assert rows["All cases: judges"] == ["1,000", "2", "2.0 s"]
    assert "dear: agent" in rows and "same: agent" not in rows


def test_junit_is_red_for_everything_that_is_no_pass():
    cases = [
        case(),
        case("b", "failed"),
        case("c", "incomplete"),
        case(AWKWARD, "error", error=AWKWARD),
    ]

    root = ElementTree.fromstring(to_junit(run_of(*cases, state="cancelled")).encode())

    assert [root.get(name) for name in ("tests", "failures", "errors")] == ["5", "2", "2"]


def test_tables_keep_ids_and_errors_inert():
    run = run_of(case("fine"), case(AWKWARD, "error", error=AWKWARD, file="a|b.json"))

    assert "\x1b" not in render_run(run, verbose=True)
    assert "fine" not in render_run(run, only_failed=True)
    assert "\n````text\n✗ =cmd" in render_run(run, markdown=True)
    assert r"a\|b.json" in render_list([run], markdown=True)
