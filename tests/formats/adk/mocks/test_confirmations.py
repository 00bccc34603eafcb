"""`approves` and `rejects` answer a request to confirm, and expect it."""

import json

import pytest

from evalset_lsp.analysis.applying import write
from evalset_lsp.api import accepting
from evalset_lsp.results.failures import failures
from tests.api.agents import CALLS_ONLY
from tests.api.harness import SET
from tests.formats.adk.mocks.bank import REFUND, calling, outcome, ran, says, set_up, turn
from tests.support.stand_in import Call

ASKS = "asking = FunctionTool(refund, require_confirmation=True)\n"
DESK = ASKS + "root_agent = agent(tools=[asking])"
PAID, REJECTED = says({"paid": 5}), says({"error": "This tool call is rejected."})
BOTH = {"criteria": {"tool_trajectory_avg_score": 1.0, "response_match_score": 1.0}}


def expecting(case, times=1):
    case[0]["intermediate_data"]["tool_uses"] = [vars(REFUND)] * times
    return case


def test_the_answer_and_what_follows_are_one_turn_by_adks_own_metrics(desk):
    approved = expecting(turn(PAID, "approves refund"))
    rejected = expecting(turn(REJECTED, "rejects refund", message="No."))
    set_up(desk, DESK, calling(REFUND), BOTH, one=rejected + approved)

    result = outcome(desk)["one"]

    assert (result.status, len(result.turns), ran(desk)) == ("passed", 2, ["refund"])
    assert [turn.note for turn in result.turns] == [None, None]
    assert outcome(desk, origin="replay")["one"].status == "passed"
    assert outcome(desk, origin="rescore")["one"].status == "passed"


@pytest.mark.parametrize("verb", ["approves", "rejects"])
@pytest.mark.parametrize("on_the_case", [False, True])
def test_a_case_fails_once_the_agent_no_longer_asks(desk, verb, on_the_case):
    case = expecting(turn(".", f"{verb} refund"))
    set_up(desk, "root_agent = agent(tools=[refund])", calling(REFUND), CALLS_ONLY, one=case)
    if on_the_case:
        whole = desk.read(SET)
        whole["eval_cases"][0]["rubrics"] = whole["eval_cases"][0]["conversation"][0].pop("rubrics")
        desk.write({SET: whole})

    result = outcome(desk)["one"]

    (failure,) = failures(result)
    assert (result.status, failure.turn, failure.rubric) == ("failed", 0, "line0")
    assert failure.message.endswith('The agent called "refund" without asking to confirm it.')


def test_several_lines_answer_in_order(desk):
    case = expecting(turn(PAID, "rejects refund", "approves refund"), 2)
    set_up(desk, DESK, calling(REFUND, REFUND), BOTH, one=case)

    assert (outcome(desk)["one"].status, ran(desk)) == ("passed", ["refund"])


def test_parallel_requests_are_all_answered(desk):
    def both(request):
        return "Done." if request.results else [REFUND, Call("refund", {"amount": 6})]

    set_up(desk, DESK, both, one=turn("Done.", "approves refund", "rejects refund"))

    assert (outcome(desk)["one"].status, ran(desk)) == ("passed", ["refund"])


def test_a_sub_agents_request_is_answered(desk):
    agent = ASKS + "root_agent = agent(sub_agents=[agent('billing', tools=[asking])])"
    model = calling(Call("transfer_to_agent", {"agent_name": "billing"}), billing=[REFUND])
    set_up(desk, agent, model, one=turn(PAID, "approves refund"))

    assert (outcome(desk)["one"].status, ran(desk)) == ("passed", ["refund"])


def test_a_request_inside_an_agent_tool_cannot_be_answered(desk):
    agent = ASKS + "root_agent = agent(tools=[AgentTool(agent('billing', tools=[asking]))])"
    model = calling(Call("billing", {"request": "Pay."}), billing=[REFUND])
    set_up(desk, agent, model, one=turn(".", "approves refund"))

    messages = [each.message for each in failures(outcome(desk)["one"])]

    assert any("inside an AgentTool" in each for each in messages)
    assert ran(desk) == []


def test_an_agent_that_asks_for_ever_is_stopped(desk):
    def insisting(request):
        return Call("refund", {"amount": len(request.history)})

    set_up(desk, DESK, insisting, one=turn(".", "rejects refund"))
    desk.settings["max_repeats"] = 3

    assert (outcome(desk)["one"].status, len(desk.model.requests)) == ("failed", 4)


def test_accepting_a_turn_that_waits_writes_the_line(desk):
    case = turn("")
    del case[0]["final_response"], case[0]["rubrics"]
    set_up(desk, DESK, calling(REFUND), CALLS_ONLY, one=case)
    desk.run()

    write(accepting.plan(desk.engine.results, desk.file())[0])

    assert "rejects refund" in json.dumps(desk.read(SET))
    assert (outcome(desk)["one"].status, ran(desk)) == ("passed", [])


def test_an_answer_by_id_is_told_what_to_do_instead(desk):
    answer = {"id": "adk-1", "name": "adk_request_confirmation", "response": {"confirmed": True}}
    second = turn(PAID)
    second[0]["user_content"]["parts"] = [{"function_response": answer}]
    set_up(desk, DESK, calling(REFUND), one=turn("") + second)

    result = outcome(desk)["one"]

    assert "`approves TOOL`" in result.error
    assert ran(desk) == []


def test_each_of_two_agents_gets_its_answer(desk):
    agent = "root_agent = SequentialAgent(name='desk', sub_agents=[a, b])"
    agent = ASKS + "a, b = (agent(name, tools=[asking]) for name in 'ab')\n" + agent
    model = lambda request: "Done." if request.results else REFUND  # noqa: E731
    set_up(desk, agent, model, one=turn("Done.", "approves refund"))

    trace = outcome(desk)["one"].turns[0].trace

    assert ran(desk) == ["refund" for step in trace if step.kind == "decision"] != []
