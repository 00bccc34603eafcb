"""Answers the agent's requests to confirm a call, and keeps what follows in the same turn."""

import contextlib
from collections.abc import AsyncGenerator, Callable
from typing import Any

from google.genai import types

from .. import trace
from .plain import plain
from .recorder import Trace, TurnRecorder

Events = AsyncGenerator[Any, None]


async def confirmed(
    events: Events, resume: Callable[[Any], Events], recorder: TurnRecorder
) -> Events:
    """A request that gets no answer ends the turn, as it does under `adk eval`."""
    mocker, is_resumed = recorder.whole.mocker, False
    assert mocker
    waiting: dict[str, list[tuple[str, Any]]] = {}  # ADK resumes one agent for each message
    while True:
        async with contextlib.aclosing(events):
            async for event in events:
                requests = trace.requests_to_confirm(plain(event))
                ours = [e for e in requests if mocker.decides(recorder.index, e[1].get("name", ""))]
                if ours:
                    waiting.setdefault(event.author, []).extend(ours)
                # Before 2.15 ADK would score the request as a call, whose ids are never alike.
                if not ours or ours != requests:
                    yield _in_the_same_turn(event, recorder) if is_resumed else event
        if not waiting:
            return
        parts = []
        for call_id, call in waiting.pop(next(iter(waiting))):
            recorder.before_a_decision(call["name"])
            approves = await mocker.decision(recorder.index, call["name"], call.get("args", {}))
            recorder.add(trace.decision_step(call["name"], approves))
            answer = {"id": call_id, "response": {"confirmed": approves}}
            parts.append(types.Part(function_response={"name": trace.CONFIRMATION_CALL, **answer}))
        events, is_resumed = resume(types.Content(role="user", parts=parts)), True


def refuse_stray_answers(message: Any, whole: Trace) -> None:
    """As 2.x does. 1.x would go on as if the user had said nothing."""
    answers = (part.function_response for part in getattr(message, "parts", None) or ())
    known = {call_id for _, call_id, _ in whole.in_events} | whole.earlier_calls
    if stray := [each.id for each in answers if each and each.id and each.id not in known]:
        raise ValueError(f"Function call not found for function response ids: {stray}")


def _in_the_same_turn(event: Any, recorder: TurnRecorder) -> Any:
    """ADK makes a turn of each invocation, and 1.x starts a new one for the answer."""
    first = recorder.turn["invocation_id"]
    if first is None or event.invocation_id == first:
        return event
    recorder.whole.resumed[event.invocation_id] = first
    return event.model_copy(update={"invocation_id": first})
