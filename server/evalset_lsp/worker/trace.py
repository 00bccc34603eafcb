"""The steps of a turn, and how ADK's events become steps wherever they were recorded."""

import itertools
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal, TypedDict

from ..expectations import check_lines
from .credentials import strings_in

Json = dict[str, Any]
Kind = Literal[
    "answer",  # of a model; `name` is its finish reason
    "text",
    "thought",
    "media",
    "output",  # of a workflow, or of an agent that is a function
    "call",
    "result",
    "confirmation",  # asked of the user, for the tool `name`
    "decision",  # of the user on that: `APPROVED` or `REJECTED`
    "refused",  # we did not run the tool `name`, and had no result for it
    "state",
    "code",
    "search",
    "error",  # that the runner went on after
    "stop",  # we ended the turn
]

NORMAL_FINISH = "STOP"
NO_ANSWER = "NO_ANSWER"
APPROVED, REJECTED = "approved", "rejected"
CONFIRMATION_CALL = "adk_request_confirmation"
# ADK's code for an answer that finished normally, and is empty.
_EMPTY = "MODEL_RETURNED_NO_CONTENT"
_ADKS_OWN_KEY = "__llm_request_key__"
_INPUT_CALL = "adk_request_input"
# These describe a part, and are never all that it holds.
_ABOUT_A_PART = re.compile(r"thought.*|.*_metadata|media_.*")
_ERROR_KEYS = ("error", "error_message", "errorMessage", "isError", "is_error")
_ERROR_STATUSES = ("error", "failed", "failure")
# How ADK tells a model that a call awaits its confirmation, or did not get it.
UNCONFIRMED = "This tool call"


class _Asked(TypedDict, total=False):
    question: str  # inside a tool: a digest of what its agent was asked


class Step(_Asked):
    kind: Kind
    author: str
    name: str | None
    value: Any
    depth: int  # 0 is what the user's own conversation holds, and 1 is inside a tool
    failed: bool  # an answer that holds nothing, or a tool's error


class Turn(TypedDict):
    user: str
    invocation_id: str | None
    steps: list[Step]


def step(
    kind: Kind,
    author: str,
    name: str | None = None,
    value: Any = "",
    depth: int = 0,
    *,
    failed: bool = False,
) -> Step:
    return Step(kind=kind, author=author, name=name, value=value, depth=depth, failed=failed)


def answer_step(author: str, response: Json, depth: int = 0) -> Step:
    """Of an `LlmResponse`. A model of the user's own may give content and no finish reason."""
    code, message = response.get("error_code"), response.get("error_message", "")
    if code == _EMPTY:
        code, message = None, ""
    is_empty = not _parts(response)
    unstated = "ERROR" if message else NO_ANSWER if is_empty else NORMAL_FINISH
    reason = code or response.get("finish_reason") or unstated
    failed = is_empty and reason != NORMAL_FINISH
    return step("answer", author, reason, message, depth, failed=failed)


def steps_of(event: Json, depth: int = 0) -> Iterator[Step]:
    author = event.get("author") or "agent"
    if event.get("partial"):
        return
    code, message = event.get("error_code"), event.get("error_message")
    if event.get("finish_reason"):
        yield answer_step(author, event, depth)
    elif code or message or event.get("interrupted"):
        cause = message or code or "It was interrupted."
        yield step("error", _node(event) or author, code, cause, depth, failed=True)
    grounding = event.get("grounding_metadata", {})
    queries = [q for key in grounding if key.endswith("_queries") for q in grounding[key]]
    if queries or grounding.get("grounding_chunks"):
        yield step("search", author, None, queries, depth)
    for part in () if author == "user" else _joined(_parts(event)):
        yield from _part_steps(part, author, depth)
    if "output" in event and not any(part.get("text") for part in _parts(event)):
        # What one node hands to the next is not shown to the user.
        paths = event.get("node_info", {}).get("output_for") or [""]
        is_last = any("/" not in path for path in paths)
        yield step("output", _node(event) or author, None, event["output"], depth + (not is_last))
    for key, value in event.get("actions", {}).get("state_delta", {}).items():
        if key != _ADKS_OWN_KEY:
            yield step("state", author, key, value, depth)


def _parts(response: Json) -> list[Json]:
    return (response.get("content") or {}).get("parts") or []


def _joined(parts: list[Json]) -> Iterator[Json]:
    """Neighbouring texts are one message, as ADK scores them."""
    for is_text, group in itertools.groupby(parts, lambda p: "text" in p and not p.get("thought")):
        run = list(group)
        yield from [{"text": "\n".join(each["text"] for each in run)}] if is_text else run


def _node(event: Json) -> str:
    path: str = event.get("node_info", {}).get("path", "")
    return path.rpartition("/")[2].partition("@")[0]


def _part_steps(part: Json, author: str, depth: int) -> Iterator[Step]:
    for key, item in part.items():
        if key == "text":
            if item.strip():
                yield step("thought" if part.get("thought") else "text", author, None, item, depth)
        elif key == "function_call" and item.get("name") == CONFIRMATION_CALL:
            call = item.get("args", {}).get("originalFunctionCall", {})
            yield step("confirmation", author, call.get("name"), call.get("args", {}), depth)
        elif key == "function_call":
            yield step("call", author, item.get("name"), args := item.get("args", {}), depth)
            if item.get("name") == _INPUT_CALL and args.get("message"):
                yield step("text", author, None, args["message"], depth)
        elif key == "function_response":
            yield result_step(author, item.get("name"), item.get("response", {}), depth)
        elif key == "executable_code":
            yield step("code", author, item.get("language"), item.get("code", ""), depth)
        elif key == "code_execution_result":
            failed = item.get("outcome") != "OUTCOME_OK"
            yield step("result", author, "the code", item.get("output", ""), depth, failed=failed)
        elif key == "tool_call":  # one that the model's service runs by itself
            yield step("search", author, item.get("tool_type"), item.get("args", {}), depth)
        elif key in ("inline_data", "file_data"):
            yield step("media", author, item.get("mime_type"), item.get("file_uri", ""), depth)
        elif key not in ("tool_response", "audio_transcription") and not _ABOUT_A_PART.match(key):
            cause = f"It sent a part of the kind {key}, which evalset-lsp does not know."
            yield step("error", "the runner", None, cause, depth, failed=True)


def result_step(author: str, tool: str | None, response: Any, depth: int) -> Step:
    return step("result", author, tool, response, depth, failed=is_error(response))


def decision_step(tool: str | None, approves: bool) -> Step:
    return step("decision", "user", tool, APPROVED if approves else REJECTED)


def requests_to_confirm(event: Json) -> list[tuple[str, Json]]:
    """The id of each that the event makes, and the call that it is about."""
    calls = (part.get("function_call", {}) for part in _parts(event))
    return [
        (call.get("id", ""), call.get("args", {}).get("originalFunctionCall", {}))
        for call in calls
        if call.get("name") == CONFIRMATION_CALL
    ]


def is_error(response: Any) -> bool:
    """By the conventions of ADK's guide and of MCP."""
    if not isinstance(response, dict):
        return isinstance(response, str) and bool(re.match(r"(?i)error\b", response))
    if str(response.get("error", "")).startswith(UNCONFIRMED):
        return False
    return (
        any(response.get(key) for key in _ERROR_KEYS)
        or str(response.get("status")).lower() in _ERROR_STATUSES
        or is_error(response.get("result"))
    )


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def with_top(steps: Sequence[Step], top: Iterable[Step]) -> list[Step]:
    """`top` is what ADK's events show. It counts where our hooks saw no more than the inside."""
    return list(steps) if any(not each["depth"] for each in steps) else [*steps, *top]


def said(steps: Iterable[Step]) -> list[Step]:
    """The texts and outputs that reached the user."""
    return [each for each in steps if each["kind"] in ("text", "output") and not each["depth"]]


def closing_results(steps: Iterable[Step]) -> list[Step]:
    """The results that end a turn, last first. The user got them as they are."""
    top = [each for each in steps if not each["depth"] and each["kind"] != "state"]
    return list(itertools.takewhile(lambda each: each["kind"] == "result", reversed(top)))


def as_checked(steps: Sequence[Step]) -> check_lines.Turn:
    """What the one-line checks see of a turn."""
    calls = [each["name"] or "" for each in steps if each["kind"] == "call"]
    shown = said(steps)
    texts = [as_text(each["value"]) for each in shown]
    # Before a workflow's output, what its agents wrote is only a draft.
    ends_in_output = bool(shown) and shown[-1]["kind"] == "output"
    replies = texts[-1:] if ends_in_output else texts
    direct = [text for each in closing_results(steps) for _, _, text in strings_in(each["value"])]
    last = {each["name"] or "": each["failed"] for each in steps if each["kind"] == "result"}
    failed = [name for name, has_failed in last.items() if has_failed]
    return check_lines.Turn(calls, [*texts, *direct], [*replies, *direct], failed)


def by_invocation(turns: Sequence[Turn], ids: Sequence[str | None]) -> list[list[Step]]:
    """The steps of each of ADK's invocations, which may merge turns or leave a silent one out."""
    if len(turns) == len(ids):
        return [turn["steps"] for turn in turns]
    found: list[list[Step]] = [[] for _ in ids]
    index = 0
    for turn in turns if ids else ():
        index = ids.index(turn["invocation_id"]) if turn["invocation_id"] in ids else index
        found[index] += turn["steps"]
    return found
