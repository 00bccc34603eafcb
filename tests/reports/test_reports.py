"""Comparison, exports and tables."""

import csv
from xml.etree import ElementTree

from evalset_lsp.reports.export import to_csv, to_junit
from evalset_lsp.reports.tables import render_comparison, render_list, render_run
from evalset_lsp.results.compare import compare
from tests.support.results import case, metric, run_of

AWKWARD = "=cmd|'x' \x1b[2J\x00 </a> ``` \uffff"


def test_cases_and_metrics_are_compared():
    before = run_of(case("a", metrics=[metric()]), case("b", "failed"), case("c"), case("gone"))
    worse = case("a", "failed", metrics=[metric(score=0.5)], case_digest="edited")

    comparison = compare(before, run_of(worse, case("b"), case("c"), case("new"), run_id="def"))

    outcomes = [each.outcome for each in comparison.cases]
    assert outcomes == ["regressed", "improved", "unchanged", "only before", "only after"]
    _, verdict, table, counts = render_comparison(comparison).split("\n\n")
    assert verdict.startswith("Within noise: pass rate 50% → 100% over 2 cases (p = 1).")
    assert counts == "1 regressed · 1 improved · 1 unchanged · 1 only before · 1 only after\n"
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
