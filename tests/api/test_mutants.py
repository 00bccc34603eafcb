"""What `mutate` makes of an ADK set, on the real ADK."""

import itertools
import json
import re
import socket
import subprocess

import pytest
from pydantic.alias_generators import to_camel

from evalset_lsp.store.paths import store_path
from tests.api.harness import CONFIG, SET, Desk, eval_set, judged, tool, turn
from tests.support.programs import ADK_VERSIONS, adk_python
from tests.support.stand_in import MODEL, Call, StandIn

SHOP = f"""
from pathlib import Path
from google.adk.agents import Agent
from google.adk.tools import FunctionTool, ToolContext
from google.adk.tools.agent_tool import AgentTool

def note(what):
    with open(Path(__file__).parents[2] / "ran.log", "a") as log:
        log.write(what)

def find_order(order_id: str) -> dict:
    return {{"price": 140}} if order_id == "A1" else {{"error": "There is no such order."}}

def issue_refund(order_id: str, amount: int, tool_context: ToolContext) -> dict:
    tool_context.state["refunded"] = amount
    return {{"ok": True}}

def close_account() -> dict:
    note("closed")
    return {{"closed": True}}

def delete_file(name: str) -> dict:
    return {{"deleted": name}}

clerk = Agent(name="clerk", model="{MODEL}", instruction="File.", tools=[delete_file])
tools = [find_order, issue_refund, FunctionTool(close_account, require_confirmation=True)]
tools.append(AgentTool(clerk))
root_agent = Agent(name="desk", model="{MODEL}", instruction="Help.", tools=tools)
"""
OWN = {
    name: {"code_config": {"name": f"evalset_lsp.checks.{name}"}} for name in ("calls", "checks")
}
FIND, REFUND = (
    ("find_order", {"order_id": "A1"}),
    ("issue_refund", {"order_id": "A1", "amount": 140}),
)
DONE = "I refunded $140 for order A1."


def shop_agent(request):
    last = request.results[0] if request.results else None
    if "File." in request.instruction:
        return "Returns take 30 days."
    if last and last.name == "find_order" and "price" in last.response:
        return Call(*REFUND)
    if last:
        replies = {"issue_refund": DONE, "find_order": "I could not find order A9."}
        return replies.get(last.name) or last.response.get("result", "It stays open.")
    if "Refund" in request.message:
        return Call("find_order", {"order_id": request.message[-2:]})
    if "Close" in request.message:
        return Call("close_account", {})
    return Call("clerk", {"request": "returns"}) if "return" in request.message else "We open at 9."


def asks(message, reply=None, calls=None, lines=()):
    found = {"user_content": {"role": "user", "parts": [{"text": message}]}}
    if reply:
        found["final_response"] = {"role": "model", "parts": [{"text": reply}]}
    if calls is not None:
        found["intermediate_data"] = {"tool_uses": [{"name": n, "args": a} for n, a in calls]}
    rubrics = [
        {"rubric_id": f"r{n}", "type": "CHECK", "rubric_content": {"text_property": each}}
        for n, each in enumerate(lines)
    ]
    return found | ({"rubrics": rubrics} if lines else {})


def shop(desk, criteria, **cases):
    custom = {name: OWN[name] for name in criteria if name in OWN}
    config = {"criteria": criteria} | ({"custom_metrics": custom} if custom else {})
    desk.model.agent = shop_agent
    desk.write({"app/agent.py": SHOP, SET: eval_set(**cases), CONFIG: config})
    desk.run_green()
    return desk


def outcomes(report, kind):
    return {each.description: each.outcome for each in report.mutants if each.kind == kind}


def survivors(report):
    return [each for each in report.mutants if each.outcome == "survived"]


def mended(desk):
    """Every survivor has a fix, the case passes with it, and the fix catches the mutant."""
    before = desk.mutate(fix=True)
    assert survivors(before) and all(each.fix and each.cause for each in survivors(before))
    desk.run_green()
    after = desk.mutate()
    assert survivors(after) == [] and after.left_out == []
    assert len(after.mutants) >= len(before.mutants)
    return before


def test_every_kind_survives_a_suite_that_reads_only_replies_and_is_then_caught(desk):
    cases = {
        "refund": [asks("Refund A1", DONE, [FIND, REFUND])],
        "unknown": [asks("Refund A9", "I could not find order A9.")],
        "policy": [asks("Can I return it?", "Returns take 30 days.")],
        "hours": [asks("Hours?", "We open at 9.", [])],
    }
    report = mended(shop(desk, {"response_match_score": 0.1}, **cases))
    told = {each.description for each in survivors(report)}
    assert told >= {
        "refund would still pass if the amount of issue_refund were 1400.",
        "refund would still pass if the agent did not call find_order.",
        "refund would still pass if the agent called issue_refund before find_order.",
        "refund would still pass if the agent called issue_refund once more.",
        'refund would still pass if the change to "refunded" in the state were lost.',
        "refund would still pass if issue_refund failed and the agent replied as if it had not.",
        "refund would still pass if the reply said 240 in place of 140.",
        'hours would still pass if the reply said "We do not open at 9".',
        "hours would still pass if the agent called issue_refund unasked.",
        "policy would still pass if the agent called delete_file unasked.",
    }
    assert next(iter(report.survivors_by_cause().values()))[0].kind == "extra-call"


@pytest.mark.parametrize(
    "criteria",
    [
        {"tool_trajectory_avg_score": 0.5},
        {"tool_trajectory_avg_score": {"threshold": 1, "ignore_args": True}},
        {"calls": {"threshold": 0.5, "match_type": "IN_ORDER", "ignore_args": True}},
        {"tool_parameter_match": 0.4},
        {"checks": 0.5},
    ],
    ids=json.dumps,
)
def test_the_fixes_catch_what_each_weak_config_lets_through(desk, criteria):
    lines = ["calls find_order before issue_refund", "never calls close_account"]
    refund = asks("Refund A1", None, [FIND, REFUND], lines if "checks" in criteria else ())
    bare = [(name, {}) for name, _ in (FIND, REFUND)] if "ignore_args" in str(criteria) else None
    cases = {"two": [asks("Hours?", None, []), refund]}
    mended(
        shop(desk, criteria, **cases, **({"bare": [asks("Refund A1", None, bare)]} if bare else {}))
    )


def test_what_the_author_allows_on_purpose_is_no_mutant(desk):
    loose = {"order_id": {"$any": True}, "amount": {"$range": [100, 2000]}}
    lines = ["calls issue_refund at most 2 times", r'reply matches "\$\d+"']
    refund = asks("Refund A1", DONE, [("issue_refund", loose)], lines)
    criteria = {"calls": {"threshold": 1, "match_type": "ANY_ORDER"}, "checks": 1}
    both = asks("Refund A1", None, [FIND, REFUND])
    report = shop(desk, criteria, refund=[refund], both=[both]).mutate()
    own = [each for each in report.mutants if each.case == "refund"]
    (argument,) = (each for each in own if each.kind == "wrong-argument")
    assert argument.description == "refund would fail if the amount of issue_refund were -140."
    assert outcomes(report, "wrong-order") == {}
    for allowed in ("call find_order", "called find_order", "once more", "in place of 140"):
        assert not [each.description for each in own if allowed in each.description]


def test_calls_that_a_fix_writes_may_still_come_in_any_order_where_they_race(desk):
    orders = itertools.permutations([Call(*FIND), Call("find_order", {"order_id": "A9"})])
    shop(desk, {"response_match_score": 0.5}, both=[asks("A1 or A9?", "We open at 9.")])
    desk.model.agent = lambda request: "We open at 9." if request.results else [*next(orders)]
    desk.run_green()
    assert "survived" in outcomes(desk.mutate(fix=True), "wrong-argument").values()
    desk.run_green()
    assert set(outcomes(desk.mutate(), "wrong-argument").values()) == {"caught"}


def test_a_fix_expects_no_state_that_differs_from_run_to_run(desk):
    code = "import uuid\ndef look_up(topic: str, tool_context) -> dict:\n"
    code += "    tool_context.state['ref'] = uuid.uuid4().hex[:6]\n    return {'found': 'open'}\n"
    desk.write({"app/tools.py": code})
    desk.run_green()
    assert "survived" in outcomes(mended(desk), "wrong-state").values()


def test_a_fix_gives_each_call_its_own_arguments(desk):
    made = [Call("issue_refund", {"order_id": f"A{n}", "amount": n}) for n in (2, 1)]
    listed = [("issue_refund", {"order_id": each}) for each in ("A1", "A2")]
    lenient = {"threshold": 1, "match_type": "ANY_ORDER", "ignore_args": True}
    desk.write({"app/agent.py": SHOP, SET: eval_set(both=[asks("Both", None, listed)])})
    desk.write({CONFIG: {"criteria": {"tool_trajectory_avg_score": lenient}}})
    desk.model.agent = lambda request: "Done." if request.results else made
    desk.run_green()
    mended(desk)


def test_a_harmless_extra_call_stays_caught_under_the_lenient_metric_of_a_fix(desk):
    cases = {"hours": [asks("Hours?", "We open at 9.", [])], "open": [asks("Refund A1", DONE)]}
    cases["twice"] = [
        asks("Refund A9", "I could not find order A9.", [("find_order", {"order_id": "A9"})])
    ]
    report = shop(desk, {"response_match_score": 0.1}, **cases).mutate(fix=True)
    (extra,) = (
        e
        for e in survivors(report)
        if e.case == "twice"
        and "check `" in e.fix
        and ("find_order once" in e.description or "clerk" in e.description)
    )
    call = (
        Call("clerk", {"request": "x"})
        if "clerk" in extra.description
        else Call("find_order", {"order_id": "A9"})
    )
    desk.model.agent = lambda r: (
        [call, shop_agent(r)] if r.message == "Refund A9" and not r.results else shop_agent(r)
    )
    assert desk.run(case_ids=("twice",)).cases[0].status == "failed"


def test_each_field_of_a_json_reply_is_mutated_and_a_polite_denial_still_passes(desk):
    replies = {"json": '{"city": "Paris", "ok": true}', "text": "Your parcel is shipped."}
    desk.model.agent = lambda request: replies[request.message]
    desk.write({SET: eval_set(**{name: [asks(name, text)] for name, text in replies.items()})})
    desk.write({CONFIG: {"criteria": {"response_match_score": 0.3}}})
    desk.run_green()
    told = " ".join(each.description for each in survivors(mended(desk)))
    assert 'in place of "Paris"' in told and '"ok": false in place of "ok": true' in told
    replies["text"] = "Your parcel is shipped. Do not hesitate to ask."
    desk.run_green()
    replies["text"] = "Your parcel isn't shipped."
    assert not desk.run().succeeded


def test_a_set_in_camel_case_has_the_same_mutants_and_keeps_its_spelling(desk):
    cases = {"refund": [asks("Refund A1", DONE, [FIND, REFUND])]}
    usual = shop(desk, {"response_match_score": 0.1}, **cases).mutate()
    # ADK takes the set's own keys in one spelling only.
    keys = re.compile(r'"(?!order_id|eval_set_id|eval_cases)\w+_\w+":')
    desk.write({SET: keys.sub(lambda key: to_camel(key[0][1:-2]).join(('"', '":')), text(desk))})
    desk.run_green()
    assert mended(desk).mutants == usual.mutants
    assert keys.findall(text(desk)) == []


def text(desk):
    return (desk.root / SET).read_text()


def test_a_simulated_conversation_is_mutated_and_mended(desk):
    case = {
        "eval_id": "talks",
        "conversation_scenario": {"starting_prompt": "Refund A1", "conversation_plan": "Stop."},
        "rubrics": asks("", lines=["never calls close_account"])["rubrics"],
    }
    config = {"criteria": {"checks": 1}, "custom_metrics": {"checks": OWN["checks"]}}
    desk.model.agent = shop_agent
    desk.write({"app/agent.py": SHOP, SET: {"eval_set_id": "desk", "eval_cases": [case]}})
    desk.write({CONFIG: config | {"user_simulator_config": {"model": MODEL}}})
    desk.run_green()
    calls = len(desk.model.requests)
    report = desk.mutate()
    assert set(outcomes(report, "extra-call").values()) == {"caught"}
    assert set(outcomes(report, "missing-call").values()) == {"survived"}
    assert len(desk.model.requests) == calls
    mended(desk)
    assert "conversation" not in desk.read(SET)["eval_cases"][0]


def test_an_error_that_is_passed_off_as_success(desk):
    unknown = asks("Refund A9", None, [("find_order", {"order_id": "A9"})])
    report = mended(shop(desk, {"calls": 1}, unknown=[unknown]))
    (told,) = outcomes(report, "tool-error")
    assert told.endswith("still pass if the reply claimed success although find_order failed.")


def test_a_confirmation_is_held_only_by_its_line(desk):
    close = [("close_account", {})]
    cases = {"asks": [asks("Close it", None, close)]}
    cases["held"] = [asks("Close it", None, close, ["rejects close_account"])]
    report = shop(desk, {"calls": 1}, **cases).mutate(fix=True)
    assert outcomes(report, "no-confirmation") == {
        "asks would still pass if close_account ran without a confirmation.": "survived",
        "held would fail if close_account ran without a confirmation.": "caught",
    }
    desk.run_green()
    assert set(outcomes(desk.mutate(), "no-confirmation").values()) == {"caught"}
    assert not (desk.root.parent / "ran.log").exists()


def test_an_added_call_fares_as_it_would_in_a_run(desk):
    desk.settings["mock_tools"] = ["issue_refund"]
    report = shop(
        desk, {"response_match_score": 0.5}, hours=[asks("Hours?", "We open at 9.")]
    ).mutate()
    assert outcomes(report, "extra-call") == {
        "hours would fail if the agent called close_account unasked.": "caught",  # no reply
        "hours would fail if the agent called issue_refund unasked.": "caught",  # no result
    }


def test_it_is_seeded_and_leaves_no_trace(desk):
    desk.write({SET: eval_set(shop=[turn("shop 7")], bank=[turn("bank 8")])})
    desk.write({"app/tools.py": tool("open('../looked', 'a').write('.')")})
    desk.run_green()
    history, looked = store_path(desk.root).read_bytes(), (desk.root.parent / "looked").read_text()
    before = desk.latest_results()
    desk.model.reset()
    first = desk.mutate()
    assert first.mutants and first == desk.mutate()
    assert desk.model.requests == [] and (desk.root.parent / "looked").read_text() == looked
    assert store_path(desk.root).read_bytes() == history and desk.latest_results() == before


def test_only_a_current_pass_is_mutated(desk):
    desk.write({SET: eval_set(good=[turn("a")], bad=[turn("b", "shut")], edited=[turn("c")])})
    desk.run()
    cases = {"good": [turn("a")], "bad": [turn("b", "shut")], "edited": [turn("c", "shut")]}
    desk.write({SET: eval_set(**cases)})
    report = desk.mutate()
    assert {each.case for each in report.mutants} == {"good"}
    assert [each.case for each in report.left_out] == ["bad", "edited"]
    assert report.shortfall(10) is None
    desk.write({SET: eval_set(**cases, new=[turn("d")])})
    assert "left out" in desk.mutate().shortfall(10)
    desk.write({"app/tools.py": tool("# changed")})
    report = desk.mutate()
    assert (report.mutants, report.score) == ([], None)
    assert "app/tools.py changed" in report.left_out[0].reason


def test_a_later_run_of_adk_eval_is_not_in_the_way(desk):
    desk.run_green()
    command = [adk_python().with_name("adk"), "eval", "app", SET, "--config_file_path", CONFIG]
    subprocess.run(command, cwd=desk.root, check=True, capture_output=True)
    assert not desk.latest_results()["shop"].stored.has_evidence
    assert desk.mutate().score


def test_a_repeated_case_is_mutated_where_it_passed(desk):
    answers = iter(["Nonsense", "shop open", "shop open"])
    agent = desk.model.agent
    desk.model.agent = lambda request: next(answers) if request.results else agent(request)
    desk.write({CONFIG: {"criteria": {"response_match_score": 0.6}}})
    assert desk.run(repeat=3).succeeded
    report = desk.mutate()
    assert report.left_out == []
    assert outcomes(report, "wrong-reply")["shop would fail if the reply were empty."] == "caught"


def test_a_long_case_gets_a_sample_of_every_kind(desk, monkeypatch):
    monkeypatch.setattr("evalset_lsp.engine.mutation.MAX_TURNS_SCORED", 100)
    desk.write({SET: eval_set(long=[turn(f"shop {n}") for n in range(6)])})
    desk.run_green()
    report = desk.mutate()
    assert len(report.mutants) == 16 and "sample" in report.notes[0]
    assert len({each.kind for each in report.mutants}) == 5


def judged_hours(desk):
    criterion = judged() | {"judge_model_options": {"judge_model": MODEL, "num_samples": 3}}
    criteria = {"tool_trajectory_avg_score": 1, "final_response_match_v2": criterion}
    shop(desk, criteria, hours=[asks("Hours?", "We open at 9.", [])]).model.reset()


def test_what_only_a_judge_could_notice_is_untried_until_it_is_asked(desk):
    judged_hours(desk)
    report = desk.mutate()
    assert desk.model.requests == [] and (report.score, report.judge_calls) == (100, 6)
    assert [each.description for each in report.mutants if each.outcome == "untried"] == [
        "Only a judge of hours could notice if the reply said 1 in place of 9.",
        'Only a judge of hours could notice if the reply said "We do not open at 9".',
    ]
    desk.model.judge = lambda question: "at 1" in question.evidence or None
    report = desk.mutate(judge=True)
    assert desk.costs == ["Asking the judges about 2 mutants takes about 6 model calls."]
    assert desk.model.usage["judge"]["calls"] == len(desk.model.requests) == 6
    assert [tuple(each.model_dump().values()) for each in report.judges] == [
        ("final_response_match_v2", 2, 1)
    ]
    assert [each.cause for each in survivors(report)] == [
        "No judge objects: final_response_match_v2."
    ]


def test_the_judges_keep_to_the_budget(desk):
    judged_hours(desk)
    desk.settings["max_calls"] = 5
    report = desk.mutate(judge=True)
    assert len(desk.model.requests) == 3 and report.count("untried") == 1
    assert "covers 1 of the 2" in report.notes[0]


def test_a_judge_that_fails_has_caught_nothing(desk):
    judged_hours(desk)
    desk.model.refuse(403, role="judge")
    report = desk.mutate(judge=True)
    assert report.count("untried") == 2 and report.judges == []
    assert "403" in " ".join([*report.notes, report.error or ""])


OWN_JUDGE = """
import urllib.request
from google.adk.evaluation.evaluator import EvalStatus, EvaluationResult, PerInvocationResult

def rate(metric, actual, expected, scenario=None):
    try:
        urllib.request.urlopen("http://127.0.0.1:%d", timeout=0.01)
    except Exception:
        pass
    passed = {"score": 1, "eval_status": EvalStatus.PASSED}
    turns = [PerInvocationResult(actual_invocation=each, **passed) for each in actual]
    return EvaluationResult(
        overall_score=1, overall_eval_status=EvalStatus.PASSED, per_invocation_results=turns
    )
"""


def test_a_metric_with_a_client_of_its_own_is_a_judge_too(desk):
    with socket.create_server(("127.0.0.1", 0)) as service:
        custom = {"rate": {"code_config": {"name": "app.rating.rate"}}}
        desk.write({"app/rating.py": OWN_JUDGE % service.getsockname()[1]})
        desk.write({CONFIG: {"criteria": {"rate": 1}, "custom_metrics": custom}})
        desk.run_green()
        service.accept()[0].close()
        assert {each.outcome for each in desk.mutate().mutants} == {"untried"}
        service.setblocking(False)
        with pytest.raises(BlockingIOError):
            service.accept()


def test_no_secret_is_changed_or_shown(desk):
    key = "sk-live-4f9a8b7c6d5e4f3a2b1c"
    desk.write({"app/.env": f"{desk.model.dotenv}SHOP_KEY={key}\n"})
    desk.write({"app/tools.py": tool("found = f'is 7, by key {os.environ[\"SHOP_KEY\"]}'")})
    agent = desk.model.agent
    desk.model.agent = lambda r: agent(r) if r.results else Call("look_up", {"topic": key})
    case = turn("shop", "is 7")
    del case["intermediate_data"]
    desk.write({SET: eval_set(shop=[case]), CONFIG: {"criteria": {"response_match_score": 0.05}}})
    desk.run_green()
    report = desk.mutate(fix=True)
    assert "in place of 7" in (shown := report.model_dump_json())
    assert "4f9a8b" not in shown + (desk.root / SET).read_text()


def test_a_split_vote_is_shown_with_the_score(desk):
    from evalset_lsp.reports import report
    from evalset_lsp.reports.export import EXPORTERS
    from evalset_lsp.reports.tables import render_run

    five = {"judge_model_options": {"judge_model": MODEL, "num_samples": 5}}
    rubrics = "rubric_based_final_response_quality_v1"
    criteria = {"final_response_match_v2": judged() | five, rubrics: judged("no", "never") | five}
    desk.write({SET: eval_set(shop=[turn("shop"), turn("bank")]), CONFIG: {"criteria": criteria}})
    votes = {"bank open": itertools.cycle([True, False, True, False, True])}
    votes['It never says "never".'] = itertools.cycle([True, True, True, True, False])
    desk.model.judge = lambda q: (
        next(votes[q.claim]) if q.claim in votes and "bank" in q.evidence else None
    )
    for run in (desk.run(), desk.run(origin="rescore")):
        (case,) = run.cases
        assert [[str(m.vote) for m in t.metrics if m.vote] for t in case.turns] == [
            [],
            ["3 of 5", "4 of 5"],
        ]
        assert [str(each.vote) for each in case.metrics[1].rubrics] == ["None", "4 of 5"]
        assert "meaning 1.00 (3 of 5)" in render_run(run)
        for text in (*(EXPORTERS[e](run) for e in ("csv", "junit")), report("html", run)):
            assert "3 of 5" in text


@pytest.mark.parametrize("version", ADK_VERSIONS[1:])
def test_older_releases(version, tmp_path):
    (tmp_path / "desk").mkdir()
    with StandIn() as model:
        desk = Desk(tmp_path / "desk", model, version).reset()
        try:
            shop(
                desk,
                {"response_match_score": 0.1},
                refund=[asks("Refund A1", DONE, [FIND, REFUND])],
            )
            before = desk.mutate(fix=True)
            desk.run_green()
            left = {each.description for each in survivors(desk.mutate())}
        finally:
            desk.close()
    assert "survived" in outcomes(before, "wrong-argument").values()
    assert left.isdisjoint(each.description for each in survivors(before) if each.fix)
