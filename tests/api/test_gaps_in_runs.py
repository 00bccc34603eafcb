"""A pass of ADK's that checked less than the case asks is `incomplete`, and says why."""

import pytest

from evalset_lsp.api.history import PastRuns
from evalset_lsp.reports.export import to_csv, to_junit
from tests.api.harness import AGENT, CONFIG, LOCAL, SET, Desk, eval_set, judged, tool, turn
from tests.support.stand_in import OMIT

RUBRICS = "rubric_based_final_response_quality_v1"
JUDGED = {
    "final_response_match_v2": judged(),
    "hallucinations_v1": judged(),
    RUBRICS: judged("sorry", "alas"),
    "rubric_based_tool_use_quality_v1": judged("charge"),
}
TWO_TURNS = eval_set(shop=[turn("shop"), turn("zebra")])


def gap(desk, **selection):
    (case,) = desk.run(**selection).cases
    assert case.status == "incomplete"
    assert desk.engine.results.status(desk.file()) == "incomplete"
    kept = PastRuns(desk.root).shown(None)
    assert "<failure" in to_junit(kept)
    assert "incomplete" in to_csv(kept)
    return " ".join(m.reason or "" for m in case.metrics if m.status == "not_evaluated")


def on_second_turn(request):
    return "zebra" in request.message


def test_a_sound_judge_leaves_no_gap(desk):
    desk.write({SET: TWO_TURNS, CONFIG: {"criteria": JUDGED | LOCAL}})
    desk.model.think_aloud()
    desk.run_green()


@pytest.mark.parametrize("metric", JUDGED)
@pytest.mark.parametrize("trouble", ["nonsense", "refusal"])
def test_a_turn_without_a_verdict_is_named(desk, metric, trouble):
    desk.write({SET: TWO_TURNS, CONFIG: {"criteria": {metric: JUDGED[metric]}}})
    if trouble == "nonsense":
        desk.model.nonsense(role="judge", when=on_second_turn)
    else:
        desk.model.refuse(403, role="judge", when=on_second_turn)
    assert "turn 2" in gap(desk)


def test_one_repetition_without_a_verdict_is_a_gap(desk):
    desk.write({SET: TWO_TURNS, CONFIG: {"criteria": {"final_response_match_v2": judged()}}})
    desk.model.nonsense(role="judge", when=on_second_turn, times=1)
    assert "turn 2" in gap(desk, repeat=3)


def test_thresholds_that_nothing_can_miss_check_nothing(desk):
    wrong = eval_set(shop=[turn("shop", "shut")])
    desk.write({SET: wrong, CONFIG: {"criteria": {"response_match_score": 0}}})
    (case,) = desk.run().cases
    assert case.status == "incomplete"
    assert [m.status for m in case.metrics if m.requested] == ["informational"]
    desk.write({CONFIG: {"criteria": LOCAL | {"response_match_score": 0}}})
    desk.run_green()


def drops_a_rubric(desk):
    desk.write({CONFIG: {"criteria": {RUBRICS: JUDGED[RUBRICS]}}})
    desk.model.judge = lambda question: OMIT if "alas" in question.claim else None
    return gap(desk)


def test_a_dropped_rubric_is_a_gap(desk):
    desk.write({SET: TWO_TURNS})
    assert drops_a_rubric(desk)


@pytest.mark.older_release
def test_what_adk_1_40_leaves_out_is_named(warm_desk, tmp_path):
    old = Desk(tmp_path, warm_desk.model, "1.40.0")
    try:
        assert "alas" in drops_a_rubric(old.reset())

        old.reset().write({CONFIG: {"criteria": {"response_match_score": 0.1}}})
        old.write({SET: eval_set(shop=[turn("shop", "shut")])})
        old.model.think_aloud()
        assert "thoughts" in gap(old)

        silent = turn("shop") | {"intermediate_data": {"tool_uses": []}}
        agent = AGENT.replace("[look_up]", "[LongRunningFunctionTool(look_up)]")
        old.reset().write(
            {
                "app/agent.py": f"from google.adk.tools import LongRunningFunctionTool\n{agent}",
                "app/tools.py": tool("return None"),
                SET: eval_set(shop=[silent]),
                CONFIG: {"criteria": {"tool_trajectory_avg_score": 1.0}},
            }
        )
        assert "left the call out" in gap(old)
    finally:
        old.close()
