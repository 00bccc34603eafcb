"""One turn of ADK's result: what was expected, what ADK scored, and what really happened."""

import json
import re
from collections.abc import Collection, Iterator
from typing import Any

from evalset_lsp.core.markup import listed, quoted
from evalset_lsp.formats.adk.versions import AdkVersion
from evalset_lsp.results.model import ToolCall, TraceStep, TurnResult

Json = dict[str, Any]

_MAX_STEP_TEXT = 1000
_MAX_STEPS = 200
_ADKS_OWN_KEY = "__llm_request_key__"
_WAITS_FOR = {"adk_request_confirmation": "a confirmation", "adk_request_credential": "a sign-in"}


def read_turn(
    raw: Json, session_events: list[Json], ignored_calls: Collection[str], version: AdkVersion
) -> TurnResult:
    """Without its metrics."""
    actual, expected = raw["actual_invocation"], raw.get("expected_invocation", {})
    # Before 2.x only the session's events carry token counts.
    events = _own_events(actual, session_events)
    closing = [] if events else [{"content": actual.get("final_response", {})}]
    events = events or actual.get("intermediate_data", {}).get("invocation_events", [])
    counts = [e["usage_metadata"].get("total_token_count") for e in events if "usage_metadata" in e]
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
        note=_note(actual, events, version),
        trace=[step for event in (*events, *closing) for step in steps_of(event)][:_MAX_STEPS],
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
    return [call for call in made if (call.get("id"), call.get("name")) not in recorded]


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
    """Such as SAFETY or MAX_TOKENS, which ADK scores as an empty reply."""
    return ": ".join(event[key] for key in ("error_code", "error_message") if event.get(key))


def _note(actual: Json, events: list[Json], version: AdkVersion) -> str | None:
    reply = actual.get("final_response")
    calls = [call for event in events for call in _calls(event.get("content"))]
    for call in calls:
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


def steps_of(event: Json) -> Iterator[TraceStep]:
    author = event.get("author", "agent")
    for part in () if author == "user" else _parts(event.get("content")):
        if part.get("text"):
            kind: Any = "thought" if part.get("thought") else "text"
            yield TraceStep(kind=kind, author=author, text=_short(part["text"]))
        elif call := part.get("function_call"):
            text = _short(call.get("args", {}))
            yield TraceStep(kind="call", author=author, name=call.get("name"), text=text)
        elif result := part.get("function_response"):
            text = _short(result.get("response", {}))
            yield TraceStep(kind="result", author=author, name=result.get("name"), text=text)
    for key, value in event.get("actions", {}).get("state_delta", {}).items():
        if key != _ADKS_OWN_KEY:
            text = _short(json.dumps(value, ensure_ascii=False))
            yield TraceStep(kind="state", author=author, name=key, text=text)


def _short(value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    if len(text) <= _MAX_STEP_TEXT:
        return text
    # Without the last word, since half of a secret would not be recognised and redacted.
    return re.sub(r"(?<![!-~])[!-~]+\Z", "", text[:_MAX_STEP_TEXT]) + "…"
