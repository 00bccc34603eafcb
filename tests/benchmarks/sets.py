"""Generated evalsets for the travel example, with three turns and about 3 KB a case."""

import base64
import json
import random


def _turn(said, tool, args, reply):
    return {
        "user_content": {"role": "user", "parts": [{"text": said}]},
        "intermediate_data": {"tool_uses": [{"name": tool, "args": args}]},
        "final_response": {"role": "model", "parts": [{"text": reply}]},
    }


def _case(number):
    flight = {"flight_id": f"BA{number}"}
    route = {"origin": "JFK", "destination": "LHR"}
    offer = f"The cheapest flight is BA{number}, which leaves at nine and costs $540. " * 11
    return {
        "eval_id": f"case_{number}",
        "conversation": [
            _turn(f"Find me flight number {number} to London.", "search_flights", route, offer),
            _turn("Yes, book two seats.", "book_flight", flight | {"seats": 2}, "It is booked."),
            _turn("Cancel that after all.", "cancel_booking", flight, "It is cancelled."),
        ],
        "session_input": {
            "app_name": "app",
            "user_id": f"user_{number}",
            "state": {"bookings": []},
        },
    }


def generated(count, *, minified=False, image_bytes=0):
    """The first case has a mistake, to show that a server really checks. The image is in the
    middle case, which is the one that benchmarks type in."""
    cases = [_case(number) for number in range(count)]
    cases[0]["conversation"][0]["final_respons"] = None
    if image_bytes:
        data = base64.b64encode(random.Random(0).randbytes(image_bytes * 3 // 4)).decode()
        image = {"inline_data": {"mime_type": "image/png", "data": data}}
        cases[count // 2]["conversation"][0]["user_content"]["parts"].append(image)
    layout = {"separators": (",", ":")} if minified else {"indent": 2}
    return json.dumps({"eval_set_id": "generated", "eval_cases": cases}, **layout)
