"""Real runs on each supported generation of ADK, with scripted agent, judge and user models."""

import json
import subprocess

import pytest

from evalset_lsp.core.files import Files
from evalset_lsp.formats.adk.running.imported import imported_results
from evalset_lsp.formats.interface.job import RunOptions
from evalset_lsp.results.failures import failures
from tests.formats.adk.running.harness import (
    CASES,
    CONFIG,
    JUDGE,
    RESPONSE,
    SET,
    TRAJECTORY,
    open_bench,
    rubric_criterion,
    scores,
)
from tests.support.programs import ADK_VERSIONS, adk_python
from tests.support.results import call


@pytest.fixture(scope="module", params=ADK_VERSIONS)
def shared(request, tmp_path_factory):
    with open_bench(tmp_path_factory.mktemp("project é"), request.param) as bench:
        yield bench


@pytest.fixture
def bench(shared):
    return shared.reset()


def test_the_example_passes_with_its_turns_and_costs(bench):
    run = bench.run()

    assert [(case.id, case.status) for case in run.cases] == [(id, "passed") for id in CASES]
    first = run.cases[0]
    assert [m.label for m in first.metrics if m.requested] == ["trajectory", "response"]
    booking = first.turns[1]
    assert booking.user_text == "Yes, book two seats."
    assert booking.actual_calls == [call("book_flight", flight_id="BA178", seats=2)]
    assert booking.expected_calls == booking.actual_calls
    assert booking.actual_response == "I booked 2 seats on flight BA178."
    assert first.tokens == first.turns[0].tokens + booking.tokens > 0
    assert first.seconds > 0
    assert bench.heard.printed == ""


def test_scores_equal_adk_evals_and_only_its_results_are_imported(bench):
    judged = {"final_response_match_v2": {"threshold": 0.5, "judge_model_options": JUDGE}}
    criteria = {TRAJECTORY: 1.0, RESPONSE: 0.85, **judged, **rubric_criterion("polite", "rhymed")}
    bench.write({CONFIG: {"criteria": criteria}})
    bench.edit(SET, '"seats": 2', '"seats": 3')
    ours = bench.run(config={"criteria": criteria})
    history = bench.agent / ".adk" / "eval_history"
    assert len(list(history.iterdir())) == 1
    assert imported_results(Files(), bench.root, bench.agent, "booking") == {}

    adk = adk_python(bench.version).with_name("adk")
    command = [adk, "eval", "app", SET, "--config_file_path", CONFIG]
    subprocess.run(command, cwd=bench.root, stdin=subprocess.DEVNULL, capture_output=True)
    (history / "app_booking_9999999999.5.evalset_result.json").write_text('{"eval_case_res')
    theirs = imported_results(Files(), bench.root, bench.agent, "booking")

    assert [case.status for case in ours.cases] == ["failed", "failed", "passed"]
    assert scores(ours.cases[0])[TRAJECTORY] == 0.5
    for case, written in zip(ours.cases, bench.eval_set()["eval_cases"], strict=True):
        imported = theirs[case.id]
        assert (imported.result.status, scores(imported.result)) == (case.status, scores(case))
        assert imported.result.tokens == case.tokens
        assert imported.finished_at > ours.finished_at.timestamp()
        assert imported.matches(written)
        camel = json.dumps(written).replace("user_content", "userContent")
        assert imported.matches(json.loads(camel.replace("tool_uses", "toolUses")))
        written["conversation"][0]["intermediate_data"]["tool_uses"][0]["args"]["id"] = 1
        assert not imported.matches(written)


def test_a_wrong_argument_is_found_in_the_unsaved_text(bench):
    edited = json.loads(json.dumps(bench.eval_set()).replace('"seats": 2', '"seats": "2"'))

    (failure,) = failures(bench.one("search_then_book", eval_set=edited))

    assert (failure.turn, failure.call, failure.argument) == (1, 0, "seats")


def test_an_extra_call_suggests_in_order_which_then_passes(bench):
    eval_set = bench.eval_set()
    twice = "types.Part.from_function_call(name='cancel_booking', args={'flight_id': 'XX000'})"
    bench.edit("app/model.py", "=[reply]", f"=[reply] + [{twice}] * bool(reply.function_call)")
    in_order = {"criteria": {TRAJECTORY: {"threshold": 1.0, "matchType": 1}}}

    assert "IN_ORDER" in bench.one(eval_set=eval_set).metrics[0].advice
    allowed = bench.one(eval_set=eval_set, config=in_order)
    assert (allowed.status, allowed.metrics[0].call_matching) == ("passed", "in_order")
    del eval_set["eval_cases"][2]["conversation"][0]["intermediate_data"]
    vacuous = bench.one(eval_set=eval_set, config=in_order)
    assert vacuous.status == "incomplete"
    assert "No turn expects a call" in vacuous.metrics[0].reason


def test_rubrics_come_with_verdict_and_rationale(bench):
    result = bench.one(config={"criteria": rubric_criterion("polite", "rhymed", threshold=1.0)})

    verdicts = {r.id: (r.text, r.score) for r in result.turns[0].metrics[0].rubrics}
    assert verdicts == {
        "polite": ("The reply is polite.", 1),
        "rhymed": ("The reply is rhymed.", 0),
    }
    assert [f.message for f in failures(result)] == ['Rubric "rhymed" failed: I read it closely.']


def test_a_skipped_metric_leaves_the_case_incomplete_and_says_why(bench):
    broken = {"threshold": 0.5, "judge_model_options": JUDGE | {"judge_model": "scripted-broken"}}
    criteria = {TRAJECTORY: 1.0, "response_mach": 0.8, "final_response_match_v2": broken}

    result = bench.one(config={"criteria": criteria})

    assert result.status == "incomplete"
    assert "response_mach" in result.metrics[1].reason
    assert "the judge is out of quota" in result.metrics[2].reason


def test_a_model_that_gives_no_answer_says_why(bench):
    blocked = 'yield LlmResponse(error_code="SAFETY", error_message="Blocked."); return'
    bench.edit("app/model.py", "        parts = [part", f"        {blocked}\n        parts = [part")

    result = bench.one(config={"criteria": {RESPONSE: 0.8}})

    cause = failures(result)[0].message
    assert "ended with SAFETY (Blocked)" in cause and "safety settings" in cause
    assert (result.status, result.metrics[0].advice) == ("failed", None)


def test_no_criteria_is_incomplete(bench):
    assert bench.one(config={"critera": {TRAJECTORY: 1.0}}).status == "incomplete"


def test_a_simulated_user_drives_the_conversation(bench):
    scenario = {"starting_prompt": "A flight to Paris.", "conversation_plan": "Take the offer."}
    cases = [{"eval_id": "simulated", "conversation_scenario": scenario}]
    config = {
        "criteria": rubric_criterion("polite") | {TRAJECTORY: 1.0},
        "user_simulator_config": {"model": "scripted-user"},
    }

    result = bench.one(
        "simulated", eval_set={"eval_set_id": "s", "eval_cases": cases}, config=config
    )

    assert [turn.user_text for turn in result.turns] == ["A flight to Paris.", "Book it."]
    assert [m.status for m in result.metrics if m.requested] == ["passed", "not_evaluated"]
    assert "simulated conversation" in result.metrics[1].advice


def test_a_custom_metric_is_imported_from_the_project(bench):
    source = """
        from google.adk.evaluation.evaluator import *

        def half(metric, actual, expected, scenario=None):
            passed = EvalStatus.PASSED
            turns = [
                PerInvocationResult(actual_invocation=a, score=0.5, eval_status=passed)
                for a in actual
            ]
            return EvaluationResult(
                overall_score=0.5, overall_eval_status=passed, per_invocation_results=turns
            )
    """
    bench.write({"app/metrics.py": source})
    custom = {"half": {"code_config": {"name": "app.metrics.half"}}}

    result = bench.one(config={"criteria": {"half": 0.5}, "custom_metrics": custom})

    unsupported = bench.version == "1.20.0"
    assert scores(result) == {"half": None if unsupported else 0.5}
    assert result.status == ("incomplete" if unsupported else "passed")


def test_plugins_run_where_adk_eval_runs_them(bench):
    plugin = """
from google.adk.plugins.base_plugin import BasePlugin

class Audit(BasePlugin):
    async def before_tool_callback(self, *, tool, tool_args, tool_context):
        print("audit:", tool.name)

app = App(plugins=[Audit("audit")], """
    bench.edit("app/agent.py", "app = App(", plugin)

    assert bench.one().status == "passed"
    runs_plugins = bench.version == "2.17.1"
    assert ("audit: cancel_booking" in bench.heard.printed) == runs_plugins
    assert any("without the App's plugins" in n for n in bench.heard.notices) != runs_plugins


def test_a_yaml_agent_runs(bench):
    (bench.agent / "agent.py").unlink()
    bench.write(
        {
            "app/__init__.py": "from . import scripted\n",
            "app/root_agent.yaml": "name: greeter\nmodel: scripted-agent\ninstruction: Greet.\n",
        }
    )

    assert bench.one().turns[0].actual_response == "Hello there."
    assert any("the way `adk web` does" in notice for notice in bench.heard.notices)


def test_both_legacy_lists_run(bench):
    turn = {
        "query": "Cancel AF007.",
        "expected_tool_use": [
            {"tool_name": "cancel_booking", "tool_input": {"flight_id": "AF007"}}
        ],
        "reference": "Your booking on flight AF007 was not found.",
    }

    assert bench.one("booking.evalset", eval_set=[turn]).status == "passed"
    assert bench.one("a:b,c", eval_set=[{"name": "a:b,c", "data": [turn]}]).status == "passed"


def test_a_raising_tool_is_an_error_at_its_line_and_spares_the_other_cases(bench):
    line = bench.in_cancel_tool("raise LookupError('no such booking')")

    run = bench.run()

    assert [case.status for case in run.cases] == ["passed", "passed", "error"]
    crashed = run.cases[2]
    assert (
        crashed.error == f"LookupError: no such booking.\nThe case raised this at tools.py:{line}."
    )
    assert (crashed.error_at.path, crashed.error_at.line) == (str(bench.agent / "tools.py"), line)


def test_a_missing_placeholder_says_what_to_do(bench):
    bench.edit("app/agent.py", "{home_airport}", "{home_port}")

    error = bench.one().error

    assert "home_port" in error
    assert "session_input.state" in error


def test_repeats_give_pass_rate_and_spread(bench):
    bench.in_cancel_tool("FLIGHTS.append({})", "if len(FLIGHTS) == 6: flight_id = 'XX000'")

    result = bench.one(options=RunOptions(repeat=3), parallelism=1)

    assert (result.repetitions.passed, result.repetitions.total) == (2, 3)
    response = result.metrics[1]
    assert sorted(response.scores)[1:] == [1.0, 1.0] != sorted(response.scores)[:2]
    assert response.score == pytest.approx(sum(response.scores) / 3)
    assert "XX000" in result.turns[0].actual_response


def test_a_set_or_config_that_adk_refuses_cannot_start(bench):
    eval_set = bench.eval_set()
    eval_set["eval_cases"][0]["conversation"][0]["user_contnt"] = {}
    twice = bench.eval_set()
    twice["eval_cases"] *= 2

    assert "conversation.0.user_contnt" in bench.run(eval_set=eval_set).error
    assert "already exists" in bench.run(eval_set=twice).error
    refused = bench.run(config={"criteria": {TRAJECTORY: {"treshold": 1}}})
    assert (refused.state, refused.cases) == ("failed", [])
    assert "ADK refuses the eval config" in refused.error
