"""Failures and hovers."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalset_lsp.reports.hovers import explain_case, explain_turn
from evalset_lsp.results.failures import expected_and_actual, failures
from evalset_lsp.results.model import RubricVerdict, SourceLine, TurnResult
from tests.support.results import call, case, failed_calls, metric

A, B, C = call("a"), call("b", n=1), call("c")
CALLS = st.lists(st.sampled_from([A, B, C, call("b", n=2)]), max_size=5)


@pytest.mark.parametrize(
    ("expected", "actual", "matching", "causes"),
    [
        ([A, B], [A], "exact", [(1, None, 'did not call "b"')]),
        ([A], [C, A], "exact", [(None, None, "called c(), which is not expected")]),
        (None, [A], "exact", [(None, None, "called a()")]),
        ([A, B], [C, A], "in_order", [(1, None, 'did not call "b"')]),
        ([A, B], [B, A], "in_order", [(1, None, "another order")]),
        ([A, B, C], [B, A], "any_order", [(2, None, 'did not call "c"')]),
        ([B], [call("b", n="1")], "exact", [(0, "n", 'was "1"; expected 1')]),
        ([B], [call("b", m=None)], "exact", [(0, "n", "not sent"), (0, "m", "was null")]),
    ],
)
def test_each_cause_under_the_match_type_is_one_failure(expected, actual, matching, causes):
    found = failures(failed_calls(expected, actual, matching))

    assert [(f.turn, f.call, f.argument) for f in found] == [(0, *cause[:2]) for cause in causes]
    assert all(cause[2] in f.message for f, cause in zip(found, causes, strict=True))


@given(CALLS, CALLS)
def test_a_call_is_blamed_exactly_when_the_match_type_objects(expected, actual):
    remaining = iter(actual)
    accepted = {
        "exact": expected == actual,
        "in_order": all(each in remaining for each in expected),
        "any_order": all(expected.count(each) <= actual.count(each) for each in expected),
    }
    for matching, accepts in accepted.items():
        first = failures(failed_calls(expected, actual, matching))[0]
        assert first.message.startswith("trajectory_score is") == accepts


def test_ignored_arguments_are_not_blamed():
    (failure,) = failures(failed_calls([B, A], [call("b", n=2)], ignores_args=True))

    assert failure.call == 1


def test_a_weak_turn_of_a_metric_that_passed_is_no_failure():
    weak = [TurnResult(metrics=[metric(score=0.7, subject="response")])]
    incomplete = case(status="incomplete", metrics=[metric(), metric("x", None)], turns=weak)

    assert failures(case(metrics=[metric()], turns=weak)) == []
    assert [failure.kind for failure in failures(incomplete)] == ["skipped"]


def test_a_hover_aligns_calls_and_marks_the_differing_words():
    result = failed_calls([A, B], [A, call("b", n=2)], advice="Try this.")
    turn = result.turns[0]
    turn.expected_response, turn.actual_response = "I booked two seats.", "I booked one seat."
    turn.seconds, turn.tokens = 1.5, 40

    hover = explain_turn(turn)

    assert "```diff\n  a()\n- b(n=1)\n+ b(n=2)\n```" in hover
    assert "Expected: I booked `two` `seats`.\n\nActual: I booked `one` `seat`." in hover
    assert hover.endswith("1.50 s · 40 tokens")
    assert explain_case(result).endswith("**Next:** Try this.")
    assert ["  n: 1" in text for text in expected_and_actual(result)] == [True, False]


def test_the_hover_of_a_case_with_one_turn_has_every_score_and_that_turn():
    scores = [metric(name) for name in "abcde"]
    turn = TurnResult(actual_calls=[B], actual_response="Done.", metrics=scores)

    hover = explain_case(case(metrics=scores, turns=[turn]))

    assert [hover.count(f"`{name}_score` 1.00") for name in "abcde"] == [1] * 5
    assert "b(n=1)" in hover and "Response: Done." in hover


def test_a_hover_links_to_the_line_that_raised(tmp_path):
    where = SourceLine(path=str(tmp_path / "my tools.py"), line=7)

    assert "my%20tools.py#L7)" in explain_case(case(status="error", error="x", error_at=where))


def test_outputs_are_compared_where_there_are_no_turns():
    result = case(status="scored", expected_output={"sum": 3}, actual_output={"sum": 4})

    assert '-   "sum": 3\n+   "sum": 4' in explain_case(result)
    assert expected_and_actual(result) == ('{\n  "sum": 3\n}\n', '{\n  "sum": 4\n}\n')


def test_an_agents_markup_stays_text():
    text = "[go](command:quit) <img src=x> \x1b[2J"
    rubric = RubricVerdict(id="r", text=text, score=0, rationale=text)
    failed = [metric(score=0, reason=text, rubrics=[rubric])]
    turn = TurnResult(user_text=text, actual_response=text, metrics=failed)

    hover = explain_case(case(status="failed", metrics=failed, turns=[turn]))

    assert hover.count(r"\[go\]") == hover.count(r"\<img") == hover.count("command:quit") == 5
    assert "\x1b" not in hover
