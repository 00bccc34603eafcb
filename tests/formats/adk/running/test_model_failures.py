"""What real models do: refuse, run out of quota, and give a judge's answer that is no verdict."""

import json
import socket

import pytest

from tests.formats.adk.running.desk import (
    BOOK,
    LOCAL,
    MATCH,
    SEARCH,
    TWO_TURNS,
    calls,
    spoken,
    statuses,
)
from tests.support.programs import ADK_VERSIONS
from tests.support.projects import write
from tests.support.stand_in import JUDGED_CRITERIA, MODEL, OMIT, Call

MEANING, ARGUMENTS = "final_response_match_v2", "tool_parameter_match"
DAILY = "The model's daily quota is used up (429)."
newest_only = pytest.mark.parametrize("shared", ADK_VERSIONS[:1], indirect=True)


def about(text):
    return {"when": lambda request: text in request.message}


def metric(case, name):
    return next(each for each in case["metrics"] if each["name"] == name)


def by_id(run):
    return {case["id"]: case for case in run["cases"]}


def test_a_missing_model_is_named_with_the_place_that_chooses_it(desk):
    plan = {"starting_prompt": "Hello.", "conversation_plan": "Book it."}
    desk.open(
        SEARCH,
        BOOK,
        {"eval_id": "talk", "conversation_scenario": plan},
        criteria={MEANING: {"threshold": 0.8}},
        user_simulator_config={"model": "gemini-gone"},
    )
    desk.model.refuse(404, when=lambda r: r.role != "agent" or r.message == "Book BA178.")
    judged, agent, user = desk.do("runSet")["cases"]

    reason = metric(judged, MEANING)["reason"]
    assert reason.startswith(f"The judge's model {MODEL} was not found (404). It is ADK's default.")
    assert "`judge_model`" in reason
    assert agent["error"].startswith(f"The agent's model {MODEL} was not found (404). Set the")
    assert user["error"].startswith("The simulated user's model gemini-gone was not found (404).")
    assert "user_simulator_config" in user["error"]
    assert "{" not in reason + agent["error"] + user["error"] + desk.output

    desk.model.behave()
    assert statuses(desk.do("runOutdated", caseIds=[SEARCH, BOOK])) == ["passed"] * 2


def test_litellms_failures_are_plain_and_only_a_passing_one_is_tried_again(desk, request):
    request.addfinalizer((unused := socket.socket()).close)
    unused.bind(("127.0.0.1", 0))
    address = f"127.0.0.1:{unused.getsockname()[1]}"
    desk.agent(f"""
from google.adk.models.lite_llm import LiteLlm
class Routed(LiteLlm):
    def generate_content_async(self, llm_request, stream=False):
        model = {{
            "down": LiteLlm("openai/smol", api_base="http://{address}/v1"),
            "keyless": LiteLlm("anthropic/smol", api_base="http://{address}"),
        }}.get(llm_request.contents[-1].parts[0].text, LiteLlm("openai/smol"))
        llm_request.model = model.model
        return model.generate_content_async(llm_request)
root_agent = Agent(name="a", model=Routed("openai/smol"))
""")
    desk.model.agent = lambda request: "Done."
    names = ["401", "404", "429", "down", "keyless", "daily"]
    desk.open(*(spoken(each, each) for each in names), criteria={"response_match_score": 0.8})
    desk.model.refuse(401, **about("401"))
    desk.model.refuse(404, **about("404"))
    desk.model.refuse(429, times=1, **about("429"))
    desk.model.refuse(429, "PerDay", **about("daily"))
    run = desk.do("runSet")

    errors = {name: case["error"] for name, case in by_id(run).items()}
    assert errors.pop("429") is None
    assert errors.pop("404").startswith("The agent's model openai/smol was not found (404).")
    assert errors == {
        "401": "The key was refused (401) by the agent's model openai/smol. "
        "Check OPENAI_API_KEY in the agent's .env file.",
        "down": f"No server listens at {address} for the agent's model openai/smol. "
        "Start it, or correct its address.",
        "keyless": "There is no API key for the agent's model openai/smol. "
        "Put ANTHROPIC_API_KEY in the agent's .env file.",
    }
    assert run["error"].startswith(DAILY)
    assert sorted(r.message for r in desk.model.requests) == ["401", "404", "429", "429", "daily"]
    assert desk.output.count("The agent's model answered 429 Too Many Requests. Trying again") == 1
    assert "LiteLLM" not in desk.output


def test_an_answer_that_is_no_verdict_is_a_gap_and_is_asked_for_again(desk):
    model, judges = desk.model, list(JUDGED_CRITERIA)[1:]
    quirks = {
        "(SAFETY)": lambda **where: model.finish("SAFETY", **where),
        "(MAX_TOKENS)": lambda **where: model.finish("MAX_TOKENS", with_content=True, **where),
        "(BLOCKLIST)": lambda **where: model.no_candidates("BLOCKLIST", **where),
        "The judge's answer was": model.no_candidates,
        "no verdict": model.nonsense,
    }
    model.agent = lambda request: "Done."
    for number, quirk in enumerate(quirks.values()):
        for name in judges:
            mark = f"Case {number}."
            quirk(times=1, when=lambda r, m=mark, n=name: r.metric == n and m in r.message)
    cases = (spoken(f"case_{number}", f"Case {number}.") for number in range(len(quirks)))
    desk.open(*cases, criteria=JUDGED_CRITERIA)

    run = desk.do("runSet")
    for cause, case in zip(quirks, run["cases"], strict=True):
        assert (case["status"], case["needs"]) == ("incomplete", "rescore")
        for each in (metric(case, name) for name in judges):
            assert each["status"] == "not_evaluated"
            assert cause in each["reason"] or "no label" in each["reason"], each["reason"]

    offer = desk.lens("Re-score")
    assert statuses(desk.do("runOutdated")) == ["passed"] * 5
    assert {each.role for each in model.requests} == {"judge"}
    assert offer == f"Re-score 5 cases ({len(model.requests)} judge calls)"
    # An older release gives up a metric at its first empty answer, and asks no further sample.
    assert len(model.requests) == 5 * 4 or desk.version != ADK_VERSIONS[0]


def test_a_judge_that_gives_both_verdicts_gives_none(desk):
    name = "final_response_match_v2"
    desk.open(SEARCH, criteria={name: JUDGED_CRITERIA[name]})

    for label in ('["True", "False"]', "[valid or invalid]"):
        with desk.model.nonsense(f'{{"is_the_agent_response_valid": {label}}}', role="judge"):
            assert statuses(desk.do("runSet")) == ["incomplete"]
    assert statuses(desk.do("rescore")) == ["passed"]


def test_a_sample_that_skips_a_rubric_is_none_and_a_sure_failure_stands(desk):
    name = "rubric_based_final_response_quality_v1"
    criterion = json.loads(json.dumps(JUDGED_CRITERIA[name]))
    criterion["rubrics"].append({"rubric_id": "kind", "rubric_content": {"text_property": "Kind."}})
    omissions = iter([OMIT])
    desk.model.judge = lambda q: next(omissions, None) if q.claim == "Kind." else None
    desk.open(SEARCH, criteria={name: criterion})
    assert statuses(desk.do("runSet")) == ["incomplete"]
    assert (statuses(desk.do("rescore")), len(desk.model.requests)) == (["passed"], 1)

    desk.model.judge = lambda question: False
    desk.model.finish("SAFETY", role="judge", times=1, **about("two seats"))
    desk.model.finish("SAFETY", role="judge", times=1, **about("Book BA178."))
    desk.open(TWO_TURNS, BOOK, criteria=MATCH)
    run = desk.do("runSet")
    assert statuses(run) == ["failed", "incomplete"]
    assert all("SAFETY" in metric(case, MEANING)["gap"] for case in run["cases"])


@newest_only
def test_a_judge_that_adk_asks_again_after_a_timeout_leaves_no_gap(desk):
    source = """
from google.adk.models import BaseLlm, Gemini
from google.adk.models.registry import LLMRegistry
from google.adk.evaluation import _retry_options_utils
_retry_options_utils._DEFAULT_HTTP_RETRY_OPTIONS.initial_delay = 0
timeouts = [TimeoutError()]
class Slow(BaseLlm):
    supported_models = classmethod(lambda cls: ["slow"])
    async def generate_content_async(self, llm_request, stream=False):
        if timeouts:
            raise timeouts.pop()
        async for answer in Gemini().generate_content_async(llm_request):
            yield answer
LLMRegistry.register(Slow)
"""
    write(desk.root, {"app/agent.py": (desk.root / "app/agent.py").read_text() + source})
    options = {"judge_model": "slow", "num_samples": 2}
    desk.open(SEARCH, criteria={MEANING: {"threshold": 1, "judge_model_options": options}})
    (case,) = desk.do("runSet")["cases"]
    assert (case["status"], case["usage"]["judge"]["calls"]) == ("passed", 2)


@newest_only
def test_a_daily_quota_stops_the_run_and_nothing_is_paid_twice(desk):
    desk.open(*(spoken(f"case_{n}", f"Case {n}.") for n in range(6)), criteria=MATCH, parallelism=2)
    desk.model.agent = lambda request: "Done."
    with desk.model.refuse(429, "PerDay", role="judge"):
        run = desk.do("runSet")
    assert run["error"].startswith(DAILY) and "`judge_model`" in run["error"]
    assert [(case["status"], case["needs"]) for case in run["cases"]] == [
        ("incomplete", "rescore")
    ] * 2
    assert metric(run["cases"][0], MEANING)["reason"] == DAILY
    assert desk.model.refused["judge"] <= 2
    assert "Trying again" not in desk.output
    assert "about 24 model calls" in desk.lens("▶ Run set")

    with desk.model.refuse(429, "PerDay", role="agent"):
        run = desk.do("runOutdated")
    assert (run["error"].startswith(DAILY), statuses(run)) == (True, ["passed"] * 2)

    assert statuses(desk.do("runOutdated")) == ["passed"] * 4
    assert calls(desk.model.usage) == 4 * 4


@newest_only
def test_the_estimate_is_that_of_a_whole_run_however_the_last_one_ended(desk):
    for quirk in (
        lambda: desk.model.refuse(403, role="judge"),
        lambda: desk.model.refuse(403, role="agent"),
        lambda: desk.model.finish("SAFETY", role="agent"),
    ):
        desk.open(SEARCH, criteria=JUDGED_CRITERIA)
        with quirk():
            (case,) = desk.do("runSet", repeat=2)["cases"]
        assert calls(case["usage"]) == 2 * 13
        assert desk.lens("▶ Run set").startswith("▶ Run set (about 13 model calls)")

    assert calls(desk.do("runSet")["usage"]) == 13
    desk.client.replace(desk.config, '"num_samples": 3', '"num_samples": 5')
    assert desk.lens("▶ Run case") == "▶ Run case (about 15 model calls)"


def with_matcher(desk, matcher, *names):
    desk.model.agent = lambda r: (
        "Done." if r.results else Call("cancel_booking", {"flight_id": "flight BA178"})
    )
    cases = [spoken(name, "Cancel.") for name in names]
    for case in cases:
        call = {"name": "cancel_booking", "args": {"flight_id": "BA178"}}
        case["conversation"][0]["intermediate_data"] = {"tool_uses": [call]}
    criterion = {"threshold": 1.0, "argsMatcher": {"perArgMatchers": {"flight_id": matcher}}}
    desk.open(*cases, criteria={ARGUMENTS: criterion})


@newest_only
def test_a_matcher_of_the_projects_is_there_for_a_rescore(desk):
    source = """
from google.adk.tools.tool_args_matcher import ArgMatchResult, BaseArgMatcher, register_arg_matcher
@register_arg_matcher
class Ending(BaseArgMatcher):
    type: str = "ending"
    async def match(self, *, expected, actual, **names):
        return ArgMatchResult(matched=actual.endswith(expected))
"""
    write(desk.root, {"app/agent.py": (desk.root / "app/agent.py").read_text() + source})
    with_matcher(desk, {"type": "ending"}, "one")
    assert statuses(desk.do("runSet")) == ["passed"]

    desk.client.replace(desk.set, '"BA178"', '"178"')
    assert desk.label().startswith("~ stale · ✓")
    assert (statuses(desk.do("rescore")), desk.model.requests) == (["passed"], [])


@newest_only
def test_the_semantic_matcher_is_a_judge(desk):
    with_matcher(desk, {"type": "semantic", "model": "gemini-x"}, "one", "two")
    for cause, quirk in {
        "`model` in the config's `semantic` matcher": lambda: desk.model.refuse(404, role="judge"),
        "(SAFETY)": lambda: desk.model.finish("SAFETY", role="judge"),
        "no verdict": lambda: desk.model.nonsense(role="judge"),
    }.items():
        with quirk():
            run = desk.do("runSet")
        assert statuses(run) == ["incomplete"] * 2
        shown = metric(run["cases"][0], ARGUMENTS)
        assert (cause in shown["reason"], shown["advice"]) == (True, None)
        assert desk.lens("Re-score") == "Re-score 2 cases (2 judge calls)"
    assert "about 6 model calls" in desk.lens("▶ Run set")

    assert (statuses(desk.do("rescore")), len(desk.model.requests)) == (["passed"] * 2, 2)
    again = desk.do("rescore", caseIds=["one", "two"])
    assert (statuses(again), desk.model.requests) == (["passed"] * 2, [])


@newest_only
def test_live_mode_is_neither_budgeted_nor_replayed(desk):
    desk.open(SEARCH, criteria=LOCAL, live_model_config={})
    refused = desk.shell("run", desk.set, "--max-calls", 5, "--python", desk.python)
    assert (refused.returncode, "in live mode cannot be counted" in refused.stderr) == (2, True)
    assert "not recorded for a replay" in desk.do("replay")["error"]
    assert desk.model.requests == []


def test_the_output_has_no_idle_notice_and_no_frame_of_ours(desk):
    desk.agent("""
from google.adk.models import BaseLlm, LlmResponse
class Plain(BaseLlm):
    async def generate_content_async(self, llm_request, stream=False):
        call = {"function_call": {"name": "act", "args": {}}}
        yield LlmResponse(content={"role": "model", "parts": [call]})
def act():
    raise KeyError("lost")
helper = Agent(name="helper", model=MODEL)
root_agent = Agent(name="a", model=Plain(model="plain"), tools=[act], sub_agents=[helper])
""")
    desk.open(spoken("act", "Act."))
    assert statuses(desk.do("runSet")) == ["error"]
    assert 'raise KeyError("lost")' in desk.output
    desk.agent("root_agent = Agent(name='a', model=MODEL, instruction=os.environ['at import'])")
    desk.do("runSet")
    assert "at import" in desk.output
    for noise in ("context_cache_config", "Skipping missing token", "evalset_lsp"):
        assert noise not in desk.output
