"""How a case's spans become the steps of its trace, in UiPath's process or from its report."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from ..trace import NO_ANSWER, NORMAL_FINISH, Json, Step, result_step, step
from .mocks import mock_failure

AGENT = "the agent"
STEPS = "evalsetSteps"  # our key in a case's report

# What `hide_input` records, which says nothing about whether two calls are equal.
_HIDDEN = {"redacted": "Input data not logged for privacy/security"}
_REASON_KEYS = ("finish_reason", "finishReason", "stop_reason", "stopReason")
_REASON_ATTRIBUTES = ("llm.finish_reason", "gen_ai.response.finish_reasons")
# What the model itself wrote is not searched for those keys.
_CONTENT_KEYS = ("content", "tool_calls", "args", "arguments", "input")
_REASONS = {
    **dict.fromkeys(("END_TURN", "STOP_SEQUENCE", "COMPLETE", "COMPLETED"), NORMAL_FINISH),
    **dict.fromkeys(("TOOL_CALL", "TOOL_CALLS", "TOOL_USE", "FUNCTION_CALL"), NORMAL_FINISH),
    **dict.fromkeys(("LENGTH", "MAX_OUTPUT_TOKENS"), "MAX_TOKENS"),
    **dict.fromkeys(("CONTENT_FILTER", "CONTENT_FILTERED", "REFUSAL"), "SAFETY"),
    "GUARDRAIL_INTERVENED": "SAFETY",
}


def steps_of(spans: Sequence[Json]) -> list[Step]:
    """Each span is as in a report, with the index of its `parent`, and `is_open` while it lasts."""
    children: dict[int | None, list[int]] = defaultdict(list)
    for index, span in enumerate(spans):
        children[span["parent"]].append(index)
    questions = {index: _question(span) for index, span in enumerate(spans) if _is_model(span)}
    last_asked = {question: index for index, question in questions.items()}

    def within(parent: int | None, depth: int) -> Iterator[Step]:
        for index in children[parent]:
            span = spans[index]
            call = call_of(span)
            inner = list(within(index, depth + bool(call)))
            if call:
                yield from _tool_steps(span, call, inner, depth)
            elif index in questions and not any(each["kind"] == "answer" for each in inner):
                yield from inner
                if not span.get("is_open"):
                    yield _answer(span, depth, is_retried=last_asked[questions[index]] > index)
            else:
                yield from inner
                if _is_function(span) and _has_failed(span) and not any(map(_is_failure, inner)):
                    yield step("result", AGENT, span["name"], _error(span), depth, failed=True)

    return list(within(None, 0))


def with_parents(spans: Sequence[Json]) -> list[Json]:
    """A report lists spans as they ended, and gives only the name of a parent."""
    later: dict[str, int] = {}
    found = []
    for index, span in reversed(list(enumerate(spans))):
        found.append({**span, "parent": later.get(span.get("parent_name") or "")})
        later[span["name"]] = index
    return found[::-1]


def call_of(span: Json) -> tuple[str, Any] | None:
    """A tool's name and its arguments, which are `None` if the span hides them."""
    attributes = span["attributes"]
    if not attributes.get("tool.name") or attributes.get("tool.synthesized"):
        return None
    arguments = _value(span, "input.value")
    return str(attributes["tool.name"]), None if arguments == _HIDDEN else arguments


def _tool_steps(span: Json, call: tuple[str, Any], inner: list[Step], depth: int) -> Iterator[Step]:
    name, arguments = call
    yield step("call", AGENT, name, arguments, depth)
    if _has_failed(span):
        # A model's error that the tool passes on is the tool's, which the agent may get over.
        yield from (each for each in inner if (each["kind"], each["name"]) != ("answer", "ERROR"))
        yield step("result", AGENT, name, _error(span), depth, failed=True)
    else:
        yield from inner
        if not span.get("is_open"):
            yield result_step(AGENT, name, _value(span, "output.value"), depth)


def _answer(span: Json, depth: int, *, is_retried: bool) -> Step:
    """The user gets only the output, so the same question asked again makes any answer good."""
    reason, said = ("ERROR", _error(span)) if _has_failed(span) else (_finish_reason(span), "")
    return step("answer", AGENT, reason, said, depth, failed=is_retried and reason != NORMAL_FINISH)


def _finish_reason(span: Json) -> str:
    """Like a model of an ADK user's own, one that answers need not give a reason."""
    output = _value(span, "output.value")
    stated = [span["attributes"].get(key) for key in _REASON_ATTRIBUTES]
    given = [r for each in stated for r in (each if isinstance(each, list | tuple) else [each])]
    # A Python enum is recorded with its class, as in "FinishReason.STOP".
    names = (str(each).rpartition(".")[2].upper() for each in (*given, *_reasons(output)) if each)
    reasons = [_REASONS.get(name, name) for name in names]
    if isinstance(output, dict) and [] in (output.get("choices"), output.get("candidates")):
        reasons.append(NO_ANSWER)
    return next((each for each in reasons if each != NORMAL_FINISH), NORMAL_FINISH)


def _reasons(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield from (value[key] for key in _REASON_KEYS if isinstance(value.get(key), str))
        value = [item for key, item in value.items() if key not in _CONTENT_KEYS]
    for item in value if isinstance(value, list) else ():
        yield from _reasons(item)


def _question(span: Json) -> str:
    """Without the model and its limits, which a second try may change."""
    asked = _value(span, "input.value")
    if asked in (None, _HIDDEN):
        return str(id(span))  # like no other
    return json.dumps(asked.get("messages", asked) if isinstance(asked, dict) else asked)


def _is_model(span: Json) -> bool:
    attributes = span["attributes"]
    return (
        (span["name"], attributes.get("run_type")) == ("LLM call", "uipath")
        or attributes.get("openinference.span.kind") == "LLM"
        or str(attributes.get("span_type")).lower() in ("llm", "completion")
        or any(key in attributes for key in _REASON_ATTRIBUTES)
    )


def _is_function(span: Json) -> bool:
    return str(span["attributes"].get("span_type")).startswith("function_call")


def _has_failed(span: Json) -> bool:
    return bool(span["status"] == "error")


def _is_failure(each: Step) -> bool:
    return each["failed"] or (each["kind"], each["name"]) == ("answer", "ERROR")


def _error(span: Json) -> str:
    raised = [each["attributes"] for each in span["events"] or () if each["name"] == "exception"]
    if not raised:
        return "an error that UiPath did not record"
    kind = str(raised[0].get("exception.type", "Error")).rpartition(".")[2]
    said = f"{kind}: {raised[0].get('exception.message', '')}".rstrip(": ")
    return mock_failure(raised[0].get("exception.stacktrace", "")) or said


def _value(span: Json, key: str) -> Any:
    text = span["attributes"].get(key)
    try:
        return json.loads(text)
    except (TypeError, ValueError, RecursionError):
        return text
