"""The one function that grants a pass, and what every output makes of a case without one."""

from xml.etree import ElementTree

import pytest

from evalset_lsp.reports.content import Content
from evalset_lsp.reports.export import to_junit
from evalset_lsp.reports.markdown import to_markdown
from evalset_lsp.results import gate
from evalset_lsp.results.model import TurnResult
from evalset_lsp.results.trace import shown
from evalset_lsp.results.verdict import decided, held_to_threshold
from evalset_lsp.worker.trace import steps_of
from tests.support.results import case, metric, run_of


def event(*parts, author="desk", **fields):
    return {"author": author, "content": {"parts": list(parts)}, **fields}


SAYS = event({"text": "Done."}, finish_reason="STOP")
CALLS = event({"function_call": {"name": "pay"}}, finish_reason="STOP")
MALFORMED = event(finish_reason="MALFORMED_FUNCTION_CALL")


def result(*events, metrics=None, name="a"):
    turn = TurnResult(trace=shown(step for each in events for step in steps_of(each)))
    metrics = [metric()] if metrics is None else metrics
    return decided(case(name, "passed", file="/set.json", metrics=metrics, turns=[turn]))


@pytest.mark.parametrize(
    ("events", "status"),
    [
        ([SAYS], "passed"),
        ([CALLS], "passed"),
        ([MALFORMED, CALLS, SAYS], "passed"),
        ([event({"executable_code": {"code": "1"}}, {"inline_data": {}})], "passed"),
        ([], "incomplete"),
        ([event({"text": "Hm.", "thought": True}, finish_reason="STOP")], "incomplete"),
        ([CALLS, MALFORMED], "incomplete"),
        ([MALFORMED, SAYS | {"author": "another"}], "incomplete"),
        ([CALLS | {"finish_reason": "MAX_TOKENS"}, SAYS], "incomplete"),
        ([SAYS, event(error_message="503")], "incomplete"),
        ([SAYS, event(interrupted=True)], "incomplete"),
        ([SAYS, event({"hologram": {}})], "incomplete"),
    ],
)
def test_each_turn_has_to_end_normally(events, status):
    found = result(*events)

    assert (found.status, found.error is None) == (status, status == "passed")


@pytest.mark.parametrize(
    ("thresholds", "status"),
    [
        ([0.5], "passed"),
        ([0.5, 0], "passed"),
        ([], "incomplete"),
        ([0], "incomplete"),
        ([None], "scored"),
        ([0.5, None], "scored"),
        ([0.9, None], "failed"),
    ],
)
def test_each_metric_needs_a_pass_mark_and_one_has_to_be_able_to_fail(thresholds, status):
    metrics = [held_to_threshold(f"m{n}", 0.6, each, None) for n, each in enumerate(thresholds)]

    assert result(SAYS, metrics=metrics).status == status


def test_scored_is_green_only_where_a_baseline_holds_it():
    def scored(name):
        return result(SAYS, metrics=[held_to_threshold("team", 0, None, None)], name=name)

    def junit_failures(run):
        tests = ElementTree.fromstring(to_junit(run)).iter("testcase")
        return {
            each.get("name"): each[0].get("message") for each in tests if each[0].tag == "failure"
        }

    run = run_of(scored("old"))
    assert not run.is_acceptable and Content.of(run, None, False).tone == "scored"
    assert junit_failures(run)["old"].startswith("team has no pass mark")

    run.gate = gate.judge(run_of(scored("old")), run)
    assert run.is_acceptable and not junit_failures(run)

    run.cases.append(scored("new"))
    run.gate = gate.judge(run_of(scored("old")), run)
    assert not run.is_acceptable and list(junit_failures(run)) == ["new", "gate"]


def test_a_turn_that_did_not_end_normally_fails_the_gate():
    baseline, run = run_of(result(MALFORMED)), run_of(result(MALFORMED))

    assert [each.finding for each in gate.judge(baseline, run).failing] == ["incomplete"]


def test_a_pull_requests_comment_names_calls_at_any_depth():
    failed = result(CALLS, metrics=[metric(score=0)])
    failed.turns[0].trace += shown(steps_of(event({"function_call": {"name": "refund"}}), 1))

    assert "Calls: pay, › refund" in to_markdown(Content.of(run_of(failed), None, False))
