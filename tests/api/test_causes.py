"""Advice names the cause that the trace shows, before any rewording."""

import pytest

from tests.api.agents import CALLS_ONLY, CHECKS, asking, results, script
from tests.api.harness import Desk, judged, tool
from tests.support.stand_in import Call, StandIn

WORDS = {"criteria": {"response_match_score": 0.8}}
RUBRICS = "rubric_based_final_response_quality_v1"
OWN = {
    "criteria": {"calls": 1, "checks": 1},
    "custom_metrics": CHECKS["custom_metrics"]
    | {"calls": {"code_config": {"name": "evalset_lsp.checks.calls"}}},
}
LOOKS_UP = Call("look_up", {"topic": "a"})


def reply(text):
    return {"final_response": {"parts": [{"text": text}]}}


def calls(*listed):
    return {"intermediate_data": {"tool_uses": [vars(each) for each in listed]}}


def advice(desk, agent, config, *lines, **expected):
    result = results(desk, agent, config, a=asking("Hi", *lines, **expected))["a"]
    assert result.status == "failed", result.error
    return " ".join(each.advice for each in result.metrics if each.advice)


def test_a_tools_error(desk):
    desk.model.agent = script(desk=[LOOKS_UP, "Sorry."])
    desk.write({"app/tools.py": tool("return {'status': 'error', 'why': 'database is down'}")})

    found = advice(desk, "root_agent = agent(tools=[look_up])", WORDS, **reply("It is open."))

    assert found.startswith("Look at the tool before") and "database is down" in found


def test_a_malformed_call_is_not_blamed_on_the_instruction(desk):
    desk.model.finish("MALFORMED_FUNCTION_CALL")

    assert advice(desk, "root_agent = agent(tools=[look_up])", CALLS_ONLY, **calls(LOOKS_UP)) == ""


def test_an_empty_memory(desk):
    desk.model.agent = script(desk=[Call("load_memory", {"query": "name"}), "I do not know."])

    found = advice(desk, "root_agent = agent(tools=[load_memory])", WORDS, **reply("You are Kim."))

    assert "each case starts with an empty memory" in found


def test_a_placeholder_that_was_never_filled(desk):
    desk.model.agent = lambda request: "Hello stranger."
    source = """
def greet(callback_context):
    callback_context.state["customer"] = "Kim"
root_agent = agent(instruction=lambda _: "Greet {customer}.", before_agent_callback=greet)
"""
    assert "sent {customer} as it stands" in advice(desk, source, WORDS, **reply("Hi, Kim."))


@pytest.mark.parametrize(("kind", "is_race"), [("Parallel", True), ("Sequential", False)])
def test_a_race(desk, kind, is_race):
    pays = Call("pay", {"amount": 1})
    desk.model.agent = script(rooms=[LOOKS_UP, "A room."], trains=[pays, "A train."])
    desk.model.slow(0.3, when=lambda request: "Be trains." in request.instruction)
    branches = "[agent('rooms', tools=[look_up]), agent('trains', tools=[pay])]"
    config = {"criteria": CALLS_ONLY["criteria"] | WORDS["criteria"]}
    expected = calls(pays, LOOKS_UP) | reply("Both are booked.")

    found = advice(
        desk, f"root_agent = {kind}Agent(name='trip', sub_agents={branches})", config, **expected
    )

    assert found.count("is a race") == 2 * is_race
    assert ("State the order" in found) != is_race


def test_text_before_a_call(desk):
    desk.model.agent = script(desk=[["Start with the river walk.", LOOKS_UP], "Saved."])
    desk.model.judge = lambda question: False
    source, option = (
        "root_agent = agent(tools=[look_up])",
        "include_intermediate_responses_in_final",
    )

    assert "before its last text" in advice(desk, source, WORDS, **reply("The river walk. Saved."))
    assert option in advice(desk, source, {"criteria": {RUBRICS: judged("x")}})
    found = advice(desk, source, {"criteria": {RUBRICS: judged("x") | {option: True}}})
    assert found.startswith("Address each failed rubric")


def test_a_judge_that_fails_the_very_reply_that_is_expected(desk):
    desk.model.agent, desk.model.judge = script(desk=["We open at 9."]), lambda question: False
    config = {"criteria": {"final_response_match_v2": judged()}}

    found = advice(desk, "root_agent = agent()", config, **reply("We open at 9."))

    assert found.startswith("The judge is wrong")


def test_a_forbidden_call_is_not_to_be_allowed(desk):
    desk.model.agent = script(desk=[[LOOKS_UP, Call("pay", {"amount": 1})], "Done."])
    source = "root_agent = agent(tools=[look_up, pay])"

    found = advice(desk, source, OWN, "never calls pay", **calls(LOOKS_UP))

    assert found.startswith('The case forbids this use of "pay"') and "IN_ORDER" not in found


def test_a_failed_matcher(desk):
    desk.model.agent = script(desk=[Call("pay", {"amount": 99}), "Done."])
    expected = calls(Call("pay", {"amount": {"$range": [1, 9]}}))

    found = advice(desk, "root_agent = agent(tools=[pay])", OWN, **expected)

    assert "not one that its matcher allows" in found


@pytest.mark.parametrize("version", ["2.17.1", "1.40.0"])
def test_an_instruction_that_the_judge_was_not_shown(tmp_path, version):
    with StandIn() as model:
        desk = Desk(tmp_path, model, version).reset()
        model.agent, model.judge = script(desk=["No."]), lambda question: False
        try:
            found = advice(desk, "root_agent = agent()", {"criteria": {RUBRICS: judged("x")}})
        finally:
            desk.close()

    assert ("shows the judge no instruction" in found) == (version == "1.40.0")
