"""Markdown reports, read with a CommonMark parser, and the commands that write reports."""

import re

import pytest
from click.testing import CliRunner
from markdown_it import MarkdownIt

from evalset_lsp.cli.runs import runs
from evalset_lsp.reports import report
from evalset_lsp.reports.trends import trends
from evalset_lsp.results.gate import judge
from evalset_lsp.store.history import History
from tests.reports.samples import booking, on_day, week
from tests.support.results import case, metric, run_of

HOSTILE = "@octocat #12 GH-3 :x: | ``` </details><img src=x> [a](http://b.test) www.c.test\n\n# d"


def test_the_verdict_leads_and_passes_are_folded():
    *_, before, after = week()

    text = report("markdown", after)
    compared = report("markdown", after, before=before, is_comparison=True)

    assert text.startswith("## ✗ 1 stale · 6/7 passed · 1 failed")
    assert text.index('"seats" of "book_flight" was 3') < text.index("<details>")
    assert text.index("<details>") < text.index("`search` passed · flaky")
    assert compared.startswith("## book_seats regressed.")
    assert compared.index('"seats" of "book_flight" was 3') < compared.index("One run each")
    assert "**✗ `book_seats` failed · regressed**" in compared
    assert "trajectory_score: 1.00 → 0.00" in compared


@pytest.mark.parametrize("has_baseline", [True, False])
def test_a_gate_names_regressions_first_and_vanished_cases_too(has_baseline):
    before = on_day(0, booking("old", 3), booking("new"), booking("gone"), label="main")
    run = on_day(1, booking("old", 3), booking("new", 3))
    run.gate = judge(before, run)

    text = report("markdown", run, before=before if has_baseline else None)

    assert text.startswith("## The gate failed against main.")
    assert re.findall(r"`(\w+)` \w+ · ([\w ]+\w)", text) == [
        ("new", "regression"),
        ("gone", "vanished"),
        ("old", "known failure"),
    ]
    assert "--accept-weaker lets that through" in text


@pytest.mark.parametrize("filler", ["a", "😀", "`"])
def test_500_failures_fit_a_comment_and_each_is_accounted_for(filler):
    failed = [booking(f"n{n}{filler * 40}", 3, 0.1, filler * 3000) for n in range(500)]
    run = on_day(1, *failed, *(booking(f"p{n}") for n in range(500)), error=filler * 9000)

    text = report("markdown", run, before=on_day(0, *(booking(each.id) for each in run.cases)))

    assert len(text.encode()) < 65_536
    left_out = int(re.search(r"lack of room: (\d+) cases that failed", text)[1])
    assert len(re.findall(r"^(?:\*\*|- )✗ `", text, re.MULTILINE)) + left_out == 500


def test_nothing_that_a_user_or_an_agent_wrote_is_markup():
    def run(day, seats):
        cases = [booking(f"{HOSTILE}{n}", seats, 0.1 * day, HOSTILE, file=f"{n}@a") for n in "12"]
        return on_day(day, *cases, label=HOSTILE, error=HOSTILE, inputs={HOSTILE: str(day)})

    text = report("markdown", run(1, 3), before=run(9, 2))

    blocks = MarkdownIt().enable("table").parse(text)
    inline = [child for block in blocks for child in block.children or []]
    assert {each.type for each in inline} == {"text", "code_inline", "strong_open", "strong_close"}
    kinds = {each.type.split("_")[0] for each in blocks}
    costs = {"table", "thead", "tbody", "tr", "th", "td", "html"}
    assert kinds == {"heading", "paragraph", "inline", "fence"} | costs
    assert [each.content.strip() for each in blocks if each.type == "html_block"] == [
        "<details><summary>Cost by case</summary>",
        "</details>",
    ]
    prose = " ".join(each.content for each in inline if each.type == "text")
    assert "octocat" in prose
    assert not re.search(r"@\w|#\d|GH-\d|:x:|://", prose)


def test_a_trend_has_only_earlier_fresh_runs_of_the_same_cases():
    def scored(day, score, names="ab", **fields):
        return on_day(day, *(case(n, metrics=[metric(score=score)]) for n in names), **fields)

    run = scored(5, 0.9)
    past = [scored(6, 0.1), run, scored(4, 0.2, origin="rescore"), scored(3, 0.3, "z")]
    past += [scored(2, 0.4, "a"), scored(1, 4.5), scored(0, float("nan")), scored(-1, 0.7)]

    [trend] = trends(run, past)

    assert [(p.mean, p.cases) for p in trend.points] == [(0.7, 2), (4.5, 2), (0.4, 1), (0.9, 2)]
    assert (trend.range, trend.threshold) == ((0, 5), 0.8)
    assert not trends(run, [scored(day, 0.9) for day in range(4)])
    assert not trends(run, [scored(4, 0.2)])


def test_a_run_that_could_not_start_says_why():
    run = run_of(state="failed", error="No module named google", total_cases=3)

    for format_ in ("markdown", "html"):
        assert re.search("3 cases not run.*No module named", report(format_, run), re.DOTALL)


def test_the_commands_write_reports(tmp_path):
    (tmp_path / "pyproject.toml").touch()
    for run in week():
        for position, each in enumerate(run.cases):
            each.file = str(tmp_path / "a.evalset.json")
            History(tmp_path).add_result(run, each, position)
    page = tmp_path / "out/report.html"

    def cli(*arguments):
        return CliRunner().invoke(runs, [*map(str, arguments), "--path", str(tmp_path)])

    assert cli("export", "000004", "--format", "markdown").stdout.startswith("## ✓ 7/7 passed")
    assert cli("compare", "--format", "html", "-o", page, "--fail-on-regression").exit_code == 1
    assert page.read_text().count("<circle") == 3 * 6
    assert str(tmp_path) not in page.read_text()
    refused = cli("export", "--format", "html", "-o", page / "below")
    assert (refused.exit_code, "Cannot write" in refused.output) == (2, True)
