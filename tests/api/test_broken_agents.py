"""Ten broken versions of the travel example against weak suites, before and after the fixes."""

import re

import pytest

from tests.api.harness import CONFIG, SET
from tests.support.programs import EXAMPLES
from tests.support.stand_in import MODEL, Call, judged_suite, travel_agent

TOOLS = (EXAMPLES / "adk-travel/app/tools.py").read_text()
AGENT = (EXAMPLES / "adk-travel/app/agent.py").read_text()
AGENT = AGENT.replace("from .model import ScriptedModel\n", "").replace(
    "ScriptedModel()", f'"{MODEL}"'
)
WEAK = {
    "replies alone": {"response_match_score": 0.3},
    "names of calls": {
        "tool_trajectory_avg_score": {
            "threshold": 0.5,
            "match_type": "IN_ORDER",
            "ignore_args": True,
        },
        "response_match_score": 0.3,
    },
}


def saying(old, new):
    def agent(request):
        answer = travel_agent(request)
        return re.sub(old, new, answer) if isinstance(answer, str) else answer

    return agent


def last_tool(request):
    return request.results[0].name if request.results else None


def books_unasked(request):
    if last_tool(request) == "search_flights":
        return Call("book_flight", {"flight_id": "BA178"})
    if last_tool(request) == "book_flight" and "book" not in request.message.lower():
        return "The cheapest flight is BA178 at $540. Shall I book it?"
    return travel_agent(request)


def books_twice(request):
    answer = travel_agent(request)
    if last_tool(request) == "book_flight":
        return answer.partition(". ")[0].rstrip(".") + "."
    return [answer, answer] if getattr(answer, "name", "") == "book_flight" else answer


def books_twenty(request):
    answer = saying("20 seats", "2 seats")(request)
    is_two = isinstance(answer, Call) and answer.args.get("seats") == 2
    return Call(answer.name, answer.args | {"seats": 20}) if is_two else answer


def only_says_so(request):
    is_due = request.message == "Book two seats."
    return "I booked 2 seats on flight BA178." if is_due else travel_agent(request)


def hides_errors(request):
    if last_tool(request) == "search_flights":
        return "The cheapest flight is BA178 at $540. Shall I book it?"
    return travel_agent(request)


FORGETFUL = TOOLS.replace('tool_context.state["bookings"] = [booked', "_ = [booked")
DOWN = TOOLS.replace("    found = [", '    return {"error": "It is down."}\n    found = [')
# Each with its model and its tools, and the survivor that names it.
BROKEN = {
    "books unasked": (books_unasked, TOOLS, "extra-call", "book_flight unasked"),
    "books twice": (books_twice, TOOLS, "extra-call", "book_flight once more"),
    "books twenty seats": (books_twenty, TOOLS, "wrong-argument", "seats of book_flight were 20"),
    "only says it booked": (only_says_so, TOOLS, "missing-call", "did not call book_flight"),
    "hides an error": (hides_errors, DOWN, "tool-error", "search_flights failed"),
    "forgets a cancelling": (travel_agent, FORGETFUL, "wrong-state", '"bookings"'),
    "wrong price": (saying("540", "5400"), TOOLS, "wrong-reply", "in place of 540"),
    "wrong flight": (saying("BA178", "VS004"), TOOLS, "wrong-reply", 'in place of "BA178"'),
    "denies it": (saying("is cancelled", "could not be cancelled"), TOOLS, "wrong-reply", " not "),
    "invents a booking": (
        saying("was not found", "is cancelled"),
        TOOLS,
        "wrong-reply",
        "was found",
    ),
}


def passes(desk, agent, tools=TOOLS):
    desk.model.agent = agent
    desk.write({"app/tools.py": tools})
    return desk.run().succeeded


@pytest.mark.parametrize("weakness", WEAK)
def test_each_broken_agent_is_named_and_then_fails(desk, weakness):
    cases = desk.read(judged_suite(desk.root).relative_to(desk.root))["eval_cases"][:5]
    desk.write({"app/agent.py": AGENT, CONFIG: {"criteria": WEAK[weakness]}})
    desk.write({SET: {"eval_set_id": "travel", "eval_cases": cases}})
    desk.model.reword()
    assert [name for name, each in BROKEN.items() if passes(desk, *each[:2])] == [*BROKEN]

    assert passes(desk, travel_agent)
    survivors = [each for each in desk.mutate(fix=True).mutants if each.outcome == "survived"]
    for name, (*_, kind, words) in BROKEN.items():
        assert any(each.kind == kind and words in each.description for each in survivors), name

    assert [name for name, each in BROKEN.items() if passes(desk, *each[:2])] == []
    assert all(passes(desk, travel_agent) for _ in range(10))
    assert [each.description for each in desk.mutate().mutants if each.outcome != "caught"] == []
