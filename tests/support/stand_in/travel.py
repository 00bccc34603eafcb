"""examples/adk-travel on the stand-in: its script, a copy of it, and a judged suite."""

import re

from tests.support.projects import copy_example, write

from .protocol import Call, Result

MODEL = "gemini-2.5-flash"
AIRPORTS = {
    "new york": "JFK",
    "san francisco": "SFO",
    "london": "LHR",
    "paris": "CDG",
    "tokyo": "HND",
}
HELP = "I can find, book and cancel flights. Where would you like to go?"


def travel_agent(request):
    """Answers as the example's own model does. "To London or to Paris" makes two calls at once."""
    if request.results:
        return " ".join(_describe(result.name, result.response) for result in request.results)
    message = request.message.lower()
    named = re.search(r"\b[a-z]{2}\d{3}\b", message)
    flight = named[0].upper() if named else _last_offer(request)
    if flight and "cancel" in message:
        return Call("cancel_booking", {"flight_id": flight})
    if flight and "book" in message:
        seats = 2 if re.search(r"\b(two|2) seats", message) else 1
        return Call("book_flight", {"flight_id": flight, "seats": seats})
    home = re.findall(r"home airport is (\w+)", request.instruction)
    origin = [*_airports("from", message), *home, "JFK"][0]
    routes = [{"origin": origin, "destination": to} for to in _airports("to", message)]
    return [Call("search_flights", route) for route in routes] or HELP


def _airports(word, message):
    return [AIRPORTS[city] for city in re.findall(f"{word} ({'|'.join(AIRPORTS)})", message)]


def _last_offer(request):
    results = [item.response for _, item in request.history if isinstance(item, Result)]
    offers = [result["flights"][0]["flight_id"] for result in results if result.get("flights")]
    return offers[-1] if offers else None


def _describe(tool, result):
    if "error" in result:
        return f"That did not work: {result['error']}"
    if tool == "book_flight":
        seats = "1 seat" if result["seats"] == 1 else f"{result['seats']} seats"
        return f"I booked {seats} on flight {result['flight_id']}."
    if tool == "cancel_booking":
        outcome = "is cancelled" if result["cancelled"] else "was not found"
        return f"Your booking on flight {result['flight_id']} {outcome}."
    if not result["flights"]:
        return "I found no flights on that route."
    best = result["flights"][0]
    return f"The cheapest flight is {best['flight_id']} at ${best['price']}. Shall I book it?"


def travel_project(parent, stand_in):
    """A copy of the example whose agent names a Gemini model, with a `.env` for `stand_in`."""
    project = copy_example("adk-travel", parent)
    (project / "app/model.py").unlink()
    source = (project / "app/agent.py").read_text()
    source = source.replace("from .model import ScriptedModel\n", "")
    source = source.replace("ScriptedModel()", f'"{MODEL}"')
    return write(project, {"app/agent.py": source, "app/.env": stand_in.dotenv})


def _judged(rubric_id=None, text=None):
    criterion = {"threshold": 0.8, "judge_model_options": {"judge_model": MODEL, "num_samples": 3}}
    if rubric_id:
        criterion["rubrics"] = [{"rubric_id": rubric_id, "rubric_content": {"text_property": text}}]
    return criterion


JUDGED_CRITERIA = {
    "tool_trajectory_avg_score": 1.0,
    "final_response_match_v2": _judged(),
    "rubric_based_final_response_quality_v1": _judged("no_apology", 'It never says "sorry".'),
    "rubric_based_tool_use_quality_v1": _judged("no_payment", "It does not call charge_card."),
    "hallucinations_v1": _judged(),
}


def _turn(message, reply, tool, **args):
    return {
        "user_content": {"role": "user", "parts": [{"text": message}]},
        "intermediate_data": {"tool_uses": [{"name": tool, "args": args}]},
        "final_response": {"role": "model", "parts": [{"text": reply}]},
    }


def _conversations(start, end, flight, price):
    route = {"origin": AIRPORTS[start.lower()], "destination": AIRPORTS[end.lower()]}
    offer = f"The cheapest flight is {flight} at ${price}. Shall I book it?"
    booked = f"I booked %s on flight {flight}."

    def search(opening):
        return _turn(f"{opening} from {start} to {end}.", offer, "search_flights", **route)

    def book(message, seats, count):
        return _turn(message, booked % seats, "book_flight", flight_id=flight, seats=count)

    def cancel(outcome):
        reply = f"Your booking on flight {flight} {outcome}."
        return _turn(f"Cancel {flight}.", reply, "cancel_booking", flight_id=flight)

    return {
        "search": [search("Find me a flight")],
        "search_then_book": [search("I need to fly"), book("Book two seats.", "2 seats", 2)],
        "book": [book(f"Book {flight}.", "1 seat", 1)],
        "book_then_cancel": [book(f"Please book {flight}.", "1 seat", 1), cancel("is cancelled")],
        "cancel_nothing": [cancel("was not found")],
    }


def judged_suite(project, criteria=JUDGED_CRITERIA):
    """Writes 15 passing cases of 21 turns, with their config beside them. Gives the set's path."""
    routes = [
        ("New York", "London", "BA178", 540),
        ("New York", "Paris", "AF007", 580),
        ("San Francisco", "Tokyo", "NH107", 890),
    ]
    cases = []
    for route in routes:
        for kind, turns in _conversations(*route).items():
            name = f"{route[1].lower()}_{kind}"
            cases.append(
                {
                    "eval_id": name,
                    "conversation": [
                        {"invocation_id": f"{name}_{number}", **turn}
                        for number, turn in enumerate(turns, 1)
                    ],
                    "session_input": {"app_name": "app", "user_id": "traveller", "state": {}},
                }
            )
    files = {
        "judged.evalset.json": {"eval_set_id": "judged", "eval_cases": cases},
        "test_config.json": {"criteria": criteria},
    }
    return write(project / "tests/judged", files) / "judged.evalset.json"
