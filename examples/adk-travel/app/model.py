"""Stands in for a language model, so that the example runs offline and always the same way.

To use a real one, pass its name as `model=` in agent.py.
"""

import re
from collections.abc import AsyncGenerator

from google.adk.models import BaseLlm, LlmRequest, LlmResponse
from google.genai import types

AIRPORTS = {
    "new york": "JFK",
    "san francisco": "SFO",
    "london": "LHR",
    "paris": "CDG",
    "tokyo": "HND",
}


class ScriptedModel(BaseLlm):
    model: str = "scripted-travel"

    async def generate_content_async(
        self, llm_request: LlmRequest, stream: bool = False
    ) -> AsyncGenerator[LlmResponse, None]:
        parts = [part for content in llm_request.contents for part in content.parts or []]
        if result := parts[-1].function_response:
            reply = types.Part(text=describe(result.name, result.response))
        else:
            reply = decide(parts, str(llm_request.config.system_instruction))
        read, written = word_count(parts), word_count([reply])
        yield LlmResponse(
            content=types.Content(role="model", parts=[reply]),
            usage_metadata=types.GenerateContentResponseUsageMetadata(
                prompt_token_count=read,
                candidates_token_count=written,
                total_token_count=read + written,
            ),
        )


def decide(parts: list[types.Part], instruction: str) -> types.Part:
    """The tool call or the answer for the traveller's last message."""
    message = (parts[-1].text or "").lower()
    flight_id = flight_in(message) or cheapest_offered(parts)
    if "cancel" in message and flight_id:
        return call("cancel_booking", flight_id=flight_id)
    if "book" in message and flight_id:
        seats = 2 if re.search(r"\b(two|2) seats", message) else 1
        return call("book_flight", flight_id=flight_id, seats=seats)
    if destination := airport_after("to", message):
        home = re.search(r"home airport is (\w+)", instruction)
        origin = airport_after("from", message) or (home[1] if home else "JFK")
        return call("search_flights", origin=origin, destination=destination)
    return types.Part(text="I can find, book and cancel flights. Where would you like to go?")


def describe(tool: str, result: dict) -> str:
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


def call(tool: str, **args: object) -> types.Part:
    return types.Part.from_function_call(name=tool, args=args)


def word_count(parts: list[types.Part]) -> int:
    return sum(len((part.text or "").split()) for part in parts)


def flight_in(message: str) -> str | None:
    match = re.search(r"\b[a-z]{2}\d{3}\b", message)
    return match[0].upper() if match else None


def airport_after(word: str, message: str) -> str | None:
    return next((code for city, code in AIRPORTS.items() if f"{word} {city}" in message), None)


def cheapest_offered(parts: list[types.Part]) -> str | None:
    for part in reversed(parts):
        if part.function_response and (flights := part.function_response.response.get("flights")):
            return flights[0]["flight_id"]
    return None
