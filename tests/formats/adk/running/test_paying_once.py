"""Re-scores, replays and the bill, on each release of ADK."""

import re

import pytest

from tests.formats.adk.running.desk import (
    BOOK,
    HOUSE,
    MATCH,
    SEARCH,
    TWO_TURNS,
    calls,
    spoken,
    statuses,
)
from tests.support.programs import ADK_VERSIONS
from tests.support.projects import write
from tests.support.stand_in import JUDGED_CRITERIA, MODEL, Call

REPLY = {"response_match_score": 0.8}
newest_only = pytest.mark.parametrize("shared", ADK_VERSIONS[:1], indirect=True)
METRIC = """\
from google.adk.evaluation.evaluator import EvalStatus, EvaluationResult, PerInvocationResult

def mine(metric, actual, expected, scenario=None):
    score, status = 1.0, EvalStatus.PASSED
    turns = [
        PerInvocationResult(actual_invocation=t, score=score, eval_status=status) for t in actual
    ]
    return EvaluationResult(
        overall_score=score, overall_eval_status=status, per_invocation_results=turns
    )
"""


def assert_passes(desk):
    run = desk.do("runSet")
    assert statuses(run) == ["passed"], [run["error"], *(c["error"] for c in run["cases"])]


def assert_free(desk, command, expected, **arguments):
    run = desk.do(command, **arguments)
    assert statuses(run) == expected, [run["error"], *(c["error"] for c in run["cases"])]
    assert (desk.model.requests, calls(run["usage"])) == ([], 0)
    return run


def test_each_judge_is_paid_once_and_a_plain_run_asks_afresh(desk):
    desk.open(TWO_TURNS, criteria=JUDGED_CRITERIA)
    first = desk.do("runSet")
    assert statuses(first) == ["passed"]
    assert first["usage"] == desk.model.usage
    assert f"about {calls(first['usage'])} model calls" in desk.lens("▶ Run set")

    rescored = assert_free(desk, "rescore", ["passed"], caseIds=[TWO_TURNS])
    replayed = assert_free(desk, "replay", ["passed"])
    assert [run["cases"][0]["origin"] for run in (rescored, replayed)] == ["rescore", "replay"]
    assert_free(desk, "rescore", ["passed"], caseIds=[TWO_TURNS])

    desk.do("runSet")
    assert calls(desk.model.usage) == calls(first["usage"])


def test_an_edited_reply_costs_what_the_lens_says_and_undoing_it_nothing(desk):
    desk.open(TWO_TURNS, criteria=JUDGED_CRITERIA)
    desk.do("runSet", repeat=2)
    desk.client.replace(desk.set, "I booked 2 seats", "I have booked 2 seats")
    assert desk.lens("Re-score") == "Re-score 1 case (6 judge calls)"

    assert_free(desk, "rescore", ["incomplete"], offline=True)
    assert desk.lens("Re-score") == "Re-score 1 case (6 judge calls)"
    run = desk.do("rescore")
    assert run["usage"] == desk.model.usage
    assert [each.metric for each in desk.model.requests] == ["final_response_match_v2"] * 6

    desk.model.reset()
    desk.client.replace(desk.set, "I have booked", "I booked")
    assert desk.label(lambda label: "stale" not in label).startswith("✓ 2/2 passed")
    assert desk.model.requests == []


def test_scores_follow_typing_without_a_process_the_project_or_a_model(desk):
    source = (desk.root / "app/agent.py").read_text()
    desk.agent(f"{source}\nopen('imports.log', 'a').write('x')\n")
    desk.open(SEARCH, criteria=MATCH)
    desk.do("runSet")
    before = desk.processes, (desk.root / "imports.log").read_text()
    desk.model.reset()

    desk.client.replace(desk.set, '"LHR"', '"CDG"')
    assert desk.label(lambda label: "re-scored" in label).startswith("✗ trajectory 0.00")
    desk.client.replace(desk.config, '_avg_score": 1.0', '_avg_score": 0.9')
    desk.client.replace(desk.set, "The cheapest", "The best")
    assert desk.label(lambda label: label.startswith("~ stale · ✓ trajectory 1.00"))

    assert (desk.processes, (desk.root / "imports.log").read_text()) == before
    assert desk.model.requests == []
    assert calls(desk.do("runSet")["usage"]) == calls(desk.model.usage) == 5


def test_a_changed_metric_needs_a_rescore_and_no_run(desk):
    if desk.version == "1.20.0":
        pytest.skip("has no custom metrics")
    write(desk.root, {"app/metrics.py": METRIC})
    custom = {"mine": {"code_config": {"name": "app.metrics.mine"}}}
    desk.open(SEARCH, criteria={"mine": 1.0}, custom_metrics=custom)
    assert_passes(desk)

    desk.edit("app/metrics.py", "1.0, EvalStatus.PASSED", "0.25, EvalStatus.FAILED")
    assert assert_free(desk, "runOutdated", ["failed"])["origin"] == "rescore"
    desk.edit("app/metrics.py", "0.25, EvalStatus.FAILED", "4.0, EvalStatus.NOT_EVALUATED")
    (case,) = assert_free(desk, "runOutdated", ["incomplete"])["cases"]
    assert (case["metrics"][0]["score"], "no status" in case["metrics"][0]["reason"]) == (4, True)


def test_a_scenario_is_rescored_and_replayed(desk):
    plan = {"starting_prompt": "Find me a flight to London.", "conversation_plan": "Book it."}
    desk.open(
        {"eval_id": "talk", "conversation_scenario": plan},
        criteria={"hallucinations_v1": JUDGED_CRITERIA["hallucinations_v1"]},
        user_simulator_config={"model": MODEL},
    )
    run = desk.do("runSet")
    assert statuses(run) == ["passed"]
    assert run["usage"] == desk.model.usage
    assert run["usage"]["simulator"]["calls"]

    assert_free(desk, "rescore", ["passed"], caseIds=["talk"])
    assert_free(desk, "replay", ["passed"])


def test_media_and_values_from_dotenv_survive_in_stored_behaviour(desk):
    desk.agent(
        "def house(): return {'name': os.environ['HOUSE'], 'rooms': (1, 2.0)}\n"
        "root_agent = Agent(name='host', model=MODEL, tools=[house])"
    )
    desk.model.agent = lambda r: r.results[0].response["name"] if r.results else Call("house")
    case = spoken("photo", "Where is this?", HOUSE)
    image = {"inline_data": {"mime_type": "image/png", "data": "iVBORw0KGgr_-_8="}}
    case["conversation"][0]["user_content"]["parts"].append(image)
    desk.open(case, criteria={k: v for k, v in JUDGED_CRITERIA.items() if "traj" not in k} | REPLY)
    assert_passes(desk)

    assert_free(desk, "rescore", ["passed"], caseIds=["photo"])
    assert_free(desk, "replay", ["passed"])


@newest_only
def test_a_legacy_list_is_rescored(desk):
    desk.open(legacy=[{"query": "Hello", "reference": "Bye", "expected_tool_use": []}])
    (case,) = desk.do("runSet")["cases"]
    assert case["status"] == "failed"
    desk.client.replace(desk.set, "Bye", case["turns"][0]["actual_response"])

    assert_free(desk, "rescore", ["passed"], caseIds=[case["id"]])
    assert_free(desk, "replay", ["passed"])


def test_an_exit_in_one_tool_is_the_error_of_that_case_alone(desk):
    path = desk.root / "app/tools.py"
    exits = "\ndef book_flight(flight_id: str, seats: int):\n    raise SystemExit(3)\n"
    path.write_text(path.read_text() + exits)
    desk.open(SEARCH, BOOK)
    run = desk.do("runSet")
    assert statuses(run) == ["passed", "error"]
    assert re.search(r"^SystemExit: 3\.\n.* tools.py:\d+", run["cases"][1]["error"])
    assert run["usage"] == desk.model.usage

    for command in ("rescore", "replay"):
        again = assert_free(desk, command, ["passed", "error"], caseIds=[SEARCH, BOOK])
        assert again["cases"][1]["error"] == run["cases"][1]["error"]


@newest_only
def test_a_replay_hands_todays_ids_and_clocks_to_the_next_tool(desk):
    desk.agent("""
held = {}
def hold(tool_context):
    held.update(
        id=str(uuid.uuid4()), short=uuid.uuid4().hex[:12], at=datetime.datetime.now().isoformat(),
        epoch=time.time(), call=tool_context.function_call_id,
    )
    return dict(held)
def pay(id: str, short: str, at: str, epoch: float, call: str):
    assert held == dict(id=id, short=short, at=at, epoch=epoch, call=call)
    return {"paid": id}
root_agent = Agent(name="till", model=MODEL, tools=[hold, pay])
""")

    def script(request):
        if not request.results:
            return Call("hold")
        (result,) = request.results
        return Call("pay", result.response) if result.name == "hold" else "Done."

    desk.model.agent = script
    rubric = "rubric_based_tool_use_quality_v1"
    desk.open(spoken("pay", "Pay."), criteria=REPLY | {rubric: JUDGED_CRITERIA[rubric]})
    assert_passes(desk)

    assert_free(desk, "replay", ["passed"])
    assert_free(desk, "replay", ["passed"])


@newest_only
def test_a_replay_keeps_the_order_of_parallel_agents_and_enters_agent_tools(desk):
    desk.agent("""
def agent(name, **more): return Agent(name=name, model=MODEL, instruction=f"Be {name}.", **more)
both = ParallelAgent(name="both", sub_agents=[agent("slow"), agent("quick")])
last = agent("last", tools=[AgentTool(agent("inner"))])
root_agent = SequentialAgent(name="all", sub_agents=[both, last])
""")
    desk.model.agent = lambda r: (
        Call("inner", {"request": "Help."}) if r.tools and not r.results else "Done."
    )
    desk.model.slow(0.4, when=lambda request: "Be slow" in request.instruction)
    desk.open(spoken("team", "Go."), criteria=REPLY)
    run = desk.do("runSet")
    assert run["usage"] == desk.model.usage
    assert calls(run["usage"]) == 5

    assert_free(desk, "replay", ["passed"])


@newest_only
def test_a_replay_shows_how_a_request_differs_and_keeps_the_recording(desk):
    source = "root_agent = Agent(name='host', model=MODEL, instruction='Be brief.')"
    desk.agent(source)
    desk.model.agent = lambda request: "Done."
    desk.open(spoken("hello", "Hello."), criteria=REPLY)
    desk.do("runSet")

    desk.agent(source.replace("brief", "thorough"))
    (case,) = assert_free(desk, "replay", ["incomplete"])["cases"]
    assert re.search(r'system_instruction was "Be brief.* is now "Be thorough', case["error"])
    desk.agent(source)
    assert_free(desk, "replay", ["passed"])


def test_a_replay_that_lacks_only_a_judges_answer_needs_a_rescore(desk):
    desk.open(TWO_TURNS, criteria=MATCH)
    desk.do("runSet")
    desk.client.replace(desk.set, "I booked 2 seats", "I have booked 2 seats")

    (case,) = assert_free(desk, "replay", ["incomplete"])["cases"]
    assert case["needs"] == "rescore"
    assert "I have booked" in case["metrics"][2]["reason"]
    assert desk.lens("Re-score") == "Re-score 1 case (3 judge calls)"
    assert statuses(desk.do("runOutdated")) == ["passed"]
    assert [each.role for each in desk.model.requests] == ["judge"] * 3


def test_a_judges_refusal_keeps_its_cause_is_not_billed_and_is_mended_by_a_rescore(desk):
    desk.open(SEARCH, BOOK, criteria=JUDGED_CRITERIA)
    with desk.model.refuse(403, role="judge"):
        run = desk.do("runSet")
    assert statuses(run) == ["incomplete"] * 2
    assert run["usage"] == desk.model.usage
    judged = [m for m in run["cases"][0]["metrics"] if m["name"] in list(JUDGED_CRITERIA)[1:]]
    assert ["Access was denied (403)" in metric["reason"] for metric in judged] == [True] * 4
    assert len(desk.output.splitlines()) < 20, desk.output

    offer = desk.lens("Re-score")
    assert statuses(desk.do("runOutdated")) == ["passed"] * 2
    assert offer == f"Re-score 2 cases ({calls(desk.model.usage)} judge calls)"


def test_judges_give_their_reasons(desk):
    desk.model.judge = lambda question: False
    desk.open(SEARCH, criteria=JUDGED_CRITERIA)
    (case,) = desk.do("runSet")["cases"]
    reasons = {metric["name"]: metric["reason"] for metric in case["turns"][0]["metrics"]}
    assert "The cheapest flight is BA178" in reasons["hallucinations_v1"]

    trace = desk.do("trace", caseId=SEARCH, show=False)["text"]
    assert "search_flights returns" in trace.replace("\\", "")
    assert "Unsupported" in trace
    assert reasons["final_response_match_v2"][:12] in trace


def test_after_a_comment_a_lens_makes_the_set_current_for_nothing(desk):
    desk.open(TWO_TURNS, criteria=JUDGED_CRITERIA)
    assert_passes(desk)
    assert desk.lens("Run 1 outdated") is None

    desk.edit("app/tools.py", "def search_flights", "# Read-only.\ndef search_flights")
    desk.label(lambda label: "stale" in label)

    assert desk.lens("Run 1 outdated")
    assert_free(desk, "runOutdated", ["passed"])
    assert desk.label(lambda label: "stale" not in label).endswith("reused answers")
