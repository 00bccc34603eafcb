"""One turn of ADK's result: what was expected, what ADK scored, and what really happened."""

import contextlib
import json
from collections.abc import Collection, Sequence
from typing import Any

from evalset_lsp.core.markup import listed, quoted
from evalset_lsp.formats.adk.versions import AdkVersion
from evalset_lsp.results.model import ToolCall, TurnResult
from evalset_lsp.results.trace import shown
from evalset_lsp.worker import trace

Json = dict[str, Any]

OTHER_OUTPUT = "The user got the workflow's output"
_WAITS_FOR = {"adk_request_confirmation": "a confirmation", "adk_request_credential": "a sign-in"}


def read_turns(
    raw_turns: list[Json],
    session_events: list[Json],
    ignored_calls: Collection[str],
    version: AdkVersion,
    traced: Sequence[trace.Turn],
) -> list[TurnResult]:
    ids = [each["actual_invocation"].get("invocation_id") for each in raw_turns]
    return [
        read_turn(raw, session_events, ignored_calls, version, steps)
        for raw, steps in zip(raw_turns, trace.by_invocation(traced, ids), strict=True)
    ]


def unfinished_turns(traced: Sequence[trace.Turn]) -> list[TurnResult]:
    """Of a conversation that raised or was stopped, of which ADK hands over nothing."""
    return [
        TurnResult(
            user_text=turn["user"],
            actual_calls=[
                ToolCall(
                    name=s["name"] or "", args=s["value"] if isinstance(s["value"], dict) else None
                )
                for s in turn["steps"]
                if s["kind"] == "call" and not s["depth"]
            ],
            trace=shown(turn["steps"]),
        )
        for turn in traced
    ]


def read_turn(
    raw: Json,
    session_events: list[Json],
    ignored_calls: Collection[str],
    version: AdkVersion,
    steps: Sequence[trace.Step] = (),
) -> TurnResult:
    """Without its metrics. Where no worker recorded `steps`, the events give the top of them."""
    actual, expected = raw["actual_invocation"], raw.get("expected_invocation", {})
    # Before 2.x only the session's events carry token counts.
    events = _own_events(actual, session_events)
    closing = [] if events else [{"content": actual.get("final_response", {})}]
    events = events or actual.get("intermediate_data", {}).get("invocation_events", [])
    counts = [e["usage_metadata"].get("total_token_count") for e in events if "usage_metadata" in e]
    steps = trace.with_top(steps, (s for e in (*events, *closing) for s in trace.steps_of(e)))
    has_calls = "intermediate_data" in expected
    return TurnResult(
        user_text=text_of(actual.get("user_content")) or "",
        expected_calls=_shown(calls_of(expected), ignored_calls) if has_calls else None,
        actual_calls=_shown(
            [*calls_of(actual), *lost_calls(actual, session_events)], ignored_calls
        ),
        expected_response=text_of(expected.get("final_response")),
        actual_response=text_of(actual.get("final_response")),
        refusal=next(filter(None, map(_refusal, reversed(events))), None),
        note=_other_output(actual, steps) or _note(actual, events, version),
        trace=shown(steps),
        seconds=actual.get("duration"),
        tokens=sum(filter(None, counts)) if any(n is not None for n in counts) else None,
    )


def calls_of(invocation: Json) -> list[Json]:
    data = invocation.get("intermediate_data", {})
    calls: list[Json] = data.get("tool_uses") or [
        call for event in data.get("invocation_events", []) for call in _calls(event.get("content"))
    ]
    return calls


def lost_calls(invocation: Json, session_events: list[Json]) -> list[Json]:
    """Older releases take a long-running call for the turn's reply, and do not score it."""
    contents = [each.get("content") for each in _own_events(invocation, session_events)]
    made = [
        call for each in contents or [invocation.get("final_response")] for call in _calls(each)
    ]
    recorded = {(call.get("id"), call.get("name")) for call in calls_of(invocation)}
    lost = [call for call in made if (call.get("id"), call.get("name")) not in recorded]
    answered = _answered(session_events) if lost else ()
    return [call for call in lost if (call.get("id"), call.get("name")) not in answered]


def _answered(events: list[Json]) -> set[tuple[Any, Any]]:
    """The id and the name of each request to confirm that got its answer."""
    answers = (p.get("function_response", {}) for e in events for p in _parts(e.get("content")))
    return {(e.get("id"), e["name"]) for e in answers if e.get("name") == trace.CONFIRMATION_CALL}


def _own_events(invocation: Json, session_events: list[Json]) -> list[Json]:
    return [e for e in session_events if e.get("invocation_id") == invocation.get("invocation_id")]


def has_thoughts(content: Json | None) -> bool:
    return any(part.get("thought") and part.get("text") for part in _parts(content))


def text_of(content: Json | None) -> str | None:
    if content is None:
        return None
    return "\n".join(p["text"] for p in _parts(content) if p.get("text") and not p.get("thought"))


def _parts(content: Json | None) -> list[Json]:
    parts: list[Json] = (content or {}).get("parts", [])
    return parts


def _calls(content: Json | None) -> list[Json]:
    return [part["function_call"] for part in _parts(content) if "function_call" in part]


def _shown(calls: list[Json], ignored: Collection[str]) -> list[ToolCall]:
    kept = (call for call in calls if call.get("name") not in ignored)
    return [ToolCall(name=call.get("name", ""), args=call.get("args")) for call in kept]


def _refusal(event: Json) -> str:
    return ": ".join(event[key] for key in ("error_code", "error_message") if event.get(key))


def has_other_output(steps: Sequence[trace.Step], scored: str) -> bool:
    """Whether the user last got a workflow's output, which is not the text that was scored."""
    said = trace.said(steps)
    if not said or said[-1]["kind"] != "output":
        return False
    with contextlib.suppress(ValueError):
        if json.loads(scored) == said[-1]["value"]:
            return False
    return trace.as_text(said[-1]["value"]).strip() != scored.strip()


def _other_output(actual: Json, steps: Sequence[trace.Step]) -> str | None:
    scored = (text_of(actual.get("final_response")) or "").strip()
    if not has_other_output(steps, scored):
        return None
    return f"{OTHER_OUTPUT}, and ADK scores {'a draft' if scored else 'an empty reply'} instead."


def _note(actual: Json, events: list[Json], version: AdkVersion) -> str | None:
    reply = actual.get("final_response")
    calls = [call for event in events for call in _calls(event.get("content"))]
    answered = _answered(events)
    for call in (each for each in calls if (each.get("id"), each.get("name")) not in answered):
        if awaited := _WAITS_FOR.get(call.get("name", "")):
            tool = call.get("args", {}).get("originalFunctionCall", {}).get("name")
            subject = f" of {quoted(tool)}" if tool else ""
            return f"The turn ends waiting for {awaited}{subject}, so there is no reply to score."
    if has_thoughts(reply) and not version.has("judges ignore thoughts"):
        return f"ADK {version.text} can count the model's thoughts as part of its reply."
    if text_of(reply):
        return None
    if waiting := [quoted(call.get("name", "")) for call in _calls(reply)]:
        return f"The turn ends waiting for {listed(waiting)}, and ADK takes that for its reply."
    if any("function_response" in part for part in _parts(reply)):
        return "The turn ends with a tool's result, which ADK scores as an empty reply."
    return None
