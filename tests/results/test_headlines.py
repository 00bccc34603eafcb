"""The line that an editor shows for a case, a turn and a set, and how errors are worded."""

import pytest

from evalset_lsp.reports.tables import render_run
from evalset_lsp.results.errors import error_text
from evalset_lsp.results.headlines import case_label, set_label, tone, turn_label
from evalset_lsp.results.labels import outcome_labels
from evalset_lsp.results.model import Repetitions, TurnResult, Vote
from tests.support.results import call, case, failed_calls, metric, run_of, trajectory

FULL = [metric(name) for name in ("a", "b", "c")]
IDLE = metric("checks", subject="checks", status="informational", reason="It has no checks.")


def label(status, *metrics, **fields):
    return case_label(case(status=status, metrics=metrics, **fields), None, False)


def test_a_pass_shows_the_two_scores_that_tell_most():
    now = case(metrics=[trajectory(1.0), metric(score=0.909), metric("x", requested=False)])
    before = case(metrics=[trajectory(1.0), metric(score=0.86)])
    split = metric("meaning", vote=Vote(yes=3, samples=5))
    repeated = {"repetitions": Repetitions(total=3, passed=2)}

    assert case_label(now, None, False) == "✓ trajectory 1.00 · response 0.91"
    assert case_label(now, before, True) == "~ stale · ✓ trajectory 1.00 · response 0.91 (+0.05)"
    assert (
        label("passed", *FULL, metric(score=0.9), split)
        == "✓ response 0.90 · meaning 1.00 (3 of 5) · 3 more"
    )
    assert (
        label("passed", metric(score=0.9, scores=[0.7, 1, 1]), **repeated)
        == "✓ 2/3 passed (the mean decides) · response 0.90 [0.70–1.00]"
    )


def test_a_metric_with_nothing_to_compare_is_left_out():
    assert label("passed", metric(), IDLE) == "✓ response 1.00"
    assert outcome_labels(case(metrics=[metric(), IDLE])) == ["response 1.00"]
    assert label("incomplete", IDLE) == "? Nothing was checked"


def test_a_failure_is_its_first_failing_metric_and_the_reason():
    wrong = failed_calls([call("book", seats=3)], [call("book", seats=2)])
    wrong.metrics[:0] = FULL
    curt = metric("tone", 0.2, reason="The reply is too curt. It should greet the customer.")

    assert case_label(wrong, None, False) == '✗ trajectory 0.00: "seats" was 2; expected 3'
    assert case_label(wrong, None, True) == "~ stale · ✗ trajectory 0.00"
    assert (
        label("failed", *FULL, curt, metric(score=0), origin="rescore")
        == "✗ tone 0.20: The reply is too curt · 1 more failed · re-scored"
    )
    assert label("failed", metric(score=0.5)) == "✗ response 0.50: The threshold is 0.80"
    assert len(label("failed", metric(score=0, reason="word " * 99), origin="rescore")) < 80


def test_a_wrong_reply_is_quoted_whole():
    low = [metric(score=0.1, subject="response")]
    turn = TurnResult(expected_response="Yes.", actual_response="No. Sorry.", metrics=low)

    assert label("failed", *low, turns=[turn]) == '✗ response 0.10: The agent answered "No. Sorry."'


def test_what_went_unchecked_says_why():
    skipped = metric("meaning", None, reason="The judge gave no verdict.")

    assert label("incomplete", *FULL, skipped) == "? meaning skipped: The judge gave no verdict"
    assert label("incomplete", *FULL, error="The answer was cut off. Go on.") == (
        "? The answer was cut off"
    )


def test_only_a_case_of_several_turns_labels_them():
    good, bad = TurnResult(metrics=FULL), TurnResult(metrics=[*FULL, trajectory(0.0)])
    unjudged = TurnResult(metrics=[*FULL, metric("meaning", None)])
    several = case(status="failed", turns=[good, bad, unjudged, TurnResult()])

    labels = [turn_label(several, number, False) for number in range(4)]

    assert labels == ["✓", "✗ trajectory 0.00", "? meaning skipped", ""]
    assert turn_label(several, 0, True) == ""
    assert turn_label(case(status="failed", turns=[bad]), 0, False) == ""
    assert turn_label(case(status="incomplete", error="Cut.", turns=[good, good]), 0, False) == ""


@pytest.mark.parametrize(
    ("statuses", "stale", "total", "expected", "colour"),
    [
        (["passed"] * 2, 0, 2, "✓ 2/2 passed", "passed"),
        (["passed"] * 11, 15, 30, "11 passed · 15 stale · 4 not run", "stale"),
        ([], 2, 2, "2 stale", "stale"),
        (["passed"], 0, 2, "1 passed · 1 not run", "scored"),
        (["passed", "failed"], 1, 3, "✗ 1 passed · 1 failed · 1 stale", "failed"),
        (["error"] * 2, 0, 2, "✗ 2 errors", "failed"),
        (["passed", "incomplete"], 0, 2, "? 1 passed · 1 incomplete", "incomplete"),
        (["passed", "scored"], 0, 2, "• 1 passed · 1 scored", "scored"),
    ],
)
def test_a_set_counts_each_case_once(statuses, stale, total, expected, colour):
    shown = set_label([case(status=each) for each in statuses], stale, total)

    assert (shown, tone(shown)) == (expected, colour)


@pytest.mark.parametrize(
    ("raised", "line", "way_out"),
    [
        (
            "ModuleNotFoundError: No module named 'a_package_with_a_long_name.and_a_module'",
            "No module named 'a_package_with_a_long_name.and_a_module'",
            "Mend it.",
        ),
        (
            "ClientError: 429 RESOURCE_EXHAUSTED. {'error': {'code': 429, 'message': 'Slow.'}}",
            "A rate limit was reached (429)",
            "Lower `parallelism`",
        ),
        (
            "Error code: 429 - {'error': {'message': 'Slow.', 'quotaId': 'RequestsPerDay'}}",
            "A daily quota is used up (429)",
            "Wait until",
        ),
        (
            "BadRequestError: Error code: 400 - {'error': {'message': 'Too long.', 'code': 7}}",
            "BadRequestError: Error code: 400 - Too long",
            "Mend it.",
        ),
        ("KeyError: 429", "KeyError: 429", "Mend it."),
    ],
)
def test_an_errors_line_is_its_cause(raised, line, way_out):
    text = error_text(raised, "It was at tools.py:2.", "Mend it.")

    assert label("error", error=text) == f"✗ {line}"
    assert way_out in text[:100] and "tools.py:2" in text and "{" not in text


def test_a_table_gives_an_error_that_cases_share_once():
    errors = {"a": "No module named 'x'", "b": "No module named 'x'", "c": "KeyError"}

    table = render_run(run_of(*(case(k, "error", error=text) for k, text in errors.items())))

    assert [table.count(each) for each in ("No module", "same error as a.", "KeyError")] == [1] * 3
