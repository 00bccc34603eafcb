"""The stand-in under plain `adk eval`, so that ADK's own client and parsers are what read it."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.support.programs import ADK_VERSIONS, adk_python
from tests.support.projects import write
from tests.support.stand_in import JUDGED_CRITERIA, OMIT, StandIn, judged_suite, travel_project

EVALUATE = """
import contextlib, sys
from google.adk.cli.cli_tools_click import main
for evalset, config in zip(sys.argv[1::2], sys.argv[2::2]):
    with contextlib.suppress(SystemExit):
        main(["eval", "app", evalset, "--config_file_path", config])
"""
REPLY, GROUNDED = "final_response_match_v2", "hallucinations_v1"
REPLY_RUBRICS = "rubric_based_final_response_quality_v1"
TOOL_RUBRICS = "rubric_based_tool_use_quality_v1"
TRAJECTORY_RUBRICS = "rubric_based_multi_turn_trajectory_quality_v1"
SIMULATION = "per_turn_user_simulator_quality_v1"


def judged(*texts):
    rubrics = [
        {"rubric_id": f"r{number}", "rubric_content": {"text_property": text}}
        for number, text in enumerate(texts)
    ]
    options = {"threshold": 1, "judge_model_options": {"num_samples": 1}}
    return options | ({"rubrics": rubrics} if rubrics else {})


def adk_eval(version, project, *sets_and_configs):
    """Each case's scores, by metric."""
    command = [adk_python(version), "-c", EVALUATE, *sets_and_configs]
    subprocess.run(command, cwd=project, check=True, timeout=300)
    scores = {}
    for path in project.glob("app/.adk/eval_history/*"):
        saved = json.loads(path.read_text())
        for case in (json.loads(saved) if isinstance(saved, str) else saved)["eval_case_results"]:
            metrics = case["overall_eval_metric_results"]
            scores[case["eval_id"]] = {each["metric_name"]: each["score"] for each in metrics}
    return scores


@pytest.mark.parametrize("version", ADK_VERSIONS)
def test_adk_reads_it_as_agent_judge_and_simulator(version, tmp_path):
    with StandIn() as model:
        project = travel_project(tmp_path, model)
        criteria = JUDGED_CRITERIA | {
            REPLY: judged(),
            REPLY_RUBRICS: judged('It names "BA178".', 'It never says "sorry".'),
            TOOL_RUBRICS: judged("It calls search_flights.", "It does not call charge_card."),
        }
        evalset = judged_suite(project, criteria)
        evalset.write_text(evalset.read_text().replace("AF007 at $580", "AF007 at $99"))
        plan = 'Say "Book two seats." and then "Cancel BA178."'
        scenario = {"starting_prompt": "Get me to London.", "conversation_plan": plan}
        whole = {GROUNDED: judged()}
        if version != "1.20.0":
            whole[SIMULATION] = judged()
        if version == "2.17.1":
            whole[TRAJECTORY_RUBRICS] = judged("It calls cancel_booking.", "It never book_flight.")
        case = {"eval_id": "simulated", "conversation_scenario": scenario}
        simulated = {"eval_set_id": "simulated", "eval_cases": [case]}
        write(project, {"simulated.evalset.json": simulated, "whole.json": {"criteria": whole}})

        script = model.agent
        model.agent = lambda request: (
            ("It costs $1234." if request.results and request.message == "Book NH107." else None)
            or script(request)
        )
        model.reword()
        model.think_aloud(when=lambda request: not request.results)
        model.refuse(429, role="agent", times=1)
        model.nonsense(role="judge", when=lambda request: "Cancel AF007" in request.message)
        chosen = "london_search,london_book,paris_search,tokyo_book,paris_cancel_nothing"
        scores = adk_eval(
            version,
            project,
            *(f"{evalset}:{chosen}", evalset.with_name("test_config.json")),
            *("simulated.evalset.json", "whole.json"),
        )

    assert {scores["london_search"][metric] for metric in criteria} == {1}
    assert scores["paris_search"][REPLY] == 0
    assert scores["paris_search"][REPLY_RUBRICS] == 0.5
    assert scores["london_book"][TOOL_RUBRICS] == 0.5
    assert scores["tokyo_book"][GROUNDED] < 1
    assert scores["paris_cancel_nothing"][REPLY] is None
    expected = {GROUNDED: 1, SIMULATION: 1, TRAJECTORY_RUBRICS: 0.5}
    assert all(scores["simulated"][metric] == expected[metric] for metric in whole)
    assert model.refused == {"agent": 1, "judge": 0, "simulator": 0}
    assert model.usage["agent"]["calls"] == 2 * (5 + 3)
    assert model.usage["simulator"]["calls"] == 3


def ask(model, message):
    body = {"contents": [{"role": "user", "parts": [{"text": message}]}]}
    return httpx.post(f"{model.url}/v1beta/models/m:generateContent", json=body, timeout=60)


def parts(response):
    return response.json()["candidates"][0]["content"]["parts"]


def test_answers_depend_on_the_seed_and_not_on_other_conversations():
    messages = [f"Trip {n}: to London or to Paris or to Tokyo" for n in range(8)]
    messages += [f"Hello {n}" for n in range(8)]

    def answers(model, order):
        with ThreadPoolExecutor(4) as pool:
            return dict(pool.map(lambda message: (message, parts(ask(model, message))), order))

    with StandIn(seed=1) as model:
        model.reword()
        model.reorder()
        first = answers(model, messages)
        again = answers(model, messages)
        assert any(first[message] != again[message] for message in messages[:8])
        assert any(first[message] != again[message] for message in messages[8:])
        model.reset()
        assert answers(model, messages[::-1]) == first
        model.reset()
        model.seed = 2
        assert answers(model, messages) != first


def test_a_hung_request_holds_only_itself_and_counts_once_answered():
    with StandIn() as model, ThreadPoolExecutor() as pool:
        with model.hang(when=lambda request: request.message == "wait") as hung:
            waiting = pool.submit(ask, model, "wait")
            hung.wait()
            other = ask(model, "go")
            assert not waiting.done()
            assert model.usage["agent"]["calls"] == 1
        answered = [other, waiting.result()]
        model.refuse(403)
        assert ask(model, "go").json()["error"]["status"] == "PERMISSION_DENIED"
        tokens = sum(each.json()["usageMetadata"]["totalTokenCount"] for each in answered)
        assert model.usage["agent"] == {"calls": 2, "tokens": tokens}
        assert model.refused["agent"] == 1


def test_blocks_arrive_with_status_200_and_count_as_calls():
    with StandIn() as model:
        with model.finish("SAFETY"):
            assert ask(model, "go").json()["candidates"] == [{"finishReason": "SAFETY"}]
        with model.finish("MAX_TOKENS", with_content=True):
            cut = ask(model, "go")
        assert (cut.json()["candidates"][0]["finishReason"], len(parts(cut))) == ("MAX_TOKENS", 1)
        with model.no_candidates():
            assert not {"candidates", "promptFeedback"} & ask(model, "go").json().keys()
        with model.no_candidates("BLOCKLIST"):
            blocked = ask(model, "go").json()
        assert blocked["promptFeedback"] == {"blockReason": "BLOCKLIST"}
        assert ("candidates" in blocked, model.usage["agent"]["calls"]) == (False, 4)


def test_a_refusal_has_its_status_and_a_429_names_its_quota():
    with StandIn() as model:
        with model.refuse(404):
            missing = ask(model, "go")
        assert (missing.status_code, missing.json()["error"]["status"]) == (404, "NOT_FOUND")
        for quota in ("PerMinute", "PerDay"):
            with model.refuse(429, quota):
                details = ask(model, "go").json()["error"]["details"]
            assert quota in details[0]["violations"][0]["quotaId"]
        assert model.refused["agent"] == 3


def test_the_chat_endpoint_runs_the_same_script():
    with StandIn() as model:
        messages = [{"role": "user", "content": "Cancel BA178."}]

        def chat():
            body = {"model": "m", "messages": messages}
            reply = httpx.post(f"{model.env['OPENAI_API_BASE']}/chat/completions", json=body)
            return reply.json()["choices"][0]["message"]

        messages.append(chat())
        (call,) = messages[-1]["tool_calls"]
        result = json.dumps({"flight_id": "BA178", "cancelled": True})
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
        assert chat()["content"] == "Your booking on flight BA178 is cancelled."


def test_a_rule_decides_or_omits_a_rubric():
    prompt = "<response>hi</response><properties>\n*  [id: a] A\n*  [id: b] B\n*  C\n</properties>"
    with StandIn(judge=lambda question: {"A": False, "B": OMIT}.get(question.claim)) as model:
        lines = parts(ask(model, prompt))[0]["text"].splitlines()
    decided = [line for line in lines if line and not line.startswith("Rationale")]
    assert decided == ["ID: a", "Property: A", "Verdict: no", "Property: C", "Verdict: yes"]


def test_a_script_that_raises_fails_the_test():
    with (
        pytest.raises(AssertionError, match="ZeroDivisionError"),
        StandIn(lambda _: 1 / 0) as model,
    ):
        ask(model, "go")
