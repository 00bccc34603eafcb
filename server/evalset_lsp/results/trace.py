"""What a turn's trace tells, for every runner: what went wrong, and what is worth a note."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from evalset_lsp.core.markup import one_line, quoted
from evalset_lsp.results.model import CaseResult, TraceStep
from evalset_lsp.worker.trace import NO_ANSWER, NORMAL_FINISH, Step, as_text

_MAX_STEPS, _MAX_TEXT = 400, 1000
_BLOCKED = "The model's filters stopped it: look at its safety settings, and at the case's words."
_BAD_CALL = "The model wrote a call that it cannot make: look at the tools' parameters."
_WAYS_OUT = {
    "MAX_TOKENS": "It was cut off: raise the model's max_output_tokens.",
    "RECITATION": "It came too close to a source that it may not repeat.",
    NO_ANSWER: "It had no candidates. Run the case again.",
    **dict.fromkeys(("SAFETY", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII"), _BLOCKED),
    **dict.fromkeys(("MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL"), _BAD_CALL),
}
_DEEDS = ("text", "media", "output", "call", "result", "confirmation", "state", "code", "search")


class Trouble(NamedTuple):
    """Why a turn did not end normally."""

    text: str
    is_fault: bool = False  # of the agent, which has then failed whatever its scores
    is_answered: bool = False  # the agent's own code replied in place of what failed


def shown(steps: Iterable[Step]) -> list[TraceStep]:
    """In full, since a secret is known by the name beside it. `shortened` comes after redaction."""
    return [
        TraceStep(
            kind=each["kind"],
            author=each["author"],
            name=each["name"],
            text=json.dumps(each["value"], ensure_ascii=False)
            if each["kind"] == "state"
            else as_text(each["value"]),
            question=each.get("question", ""),
            depth=each["depth"],
            failed=each["failed"],
        )
        for each in steps
    ]


def troubles(trace: Sequence[TraceStep]) -> list[Trouble]:
    """None only if the agent did something, and every failure on the way was made good."""
    if stop := next((each for each in trace if each.kind == "stop"), None):
        text = (
            f"The agent called {quoted(stop.name or '')} {stop.text} times with the same "
            "arguments, so it was stopped. If it is meant to, raise `max_repeats`."
        )
        return [Trouble(text, is_fault=True)]
    if found := list(dict.fromkeys(_unmended(trace))):
        return found
    if not any(each.kind in _DEEDS for each in trace):
        return [Trouble("The agent did nothing at all: it made no call, and gave no reply.")]
    return []


def has_troubles(case: CaseResult) -> bool:
    """Among the turns that have a trace."""
    return any(troubles(turn.trace) for turn in case.turns if turn.trace)


def _unmended(trace: Sequence[TraceStep]) -> Iterator[Trouble]:
    for index, step in enumerate(trace):
        if step.kind == "refused":
            yield Trouble(step.text)
        if not is_abnormal(step):
            continue
        # A second try mends a failure that left nothing behind, such as half a reply.
        own = (
            each
            for each in trace[index + 1 :]
            if step.failed and (each.author, each.question) == (step.author, step.question)
        )
        then = next((each.kind for each in own if each.kind in ("answer", "output", "text")), None)
        if then not in ("answer", "output"):
            yield Trouble(_cause(step), is_answered=then == "text")


def is_abnormal(step: TraceStep) -> bool:
    return step.kind == "error" or (step.kind == "answer" and step.name != NORMAL_FINISH)


def _cause(step: TraceStep) -> str:
    said = one_line(step.text, 400).rstrip(".")
    if step.kind == "error":
        return f"{_capital(step.author)} failed, and the run went on: {said}."
    told = f" ({said})" if said else ""
    way_out = _WAYS_OUT.get(step.name or "", "")
    return f"An answer of {step.author}'s model ended with {step.name}{told}. {way_out}".rstrip()


def _capital(author: str) -> str:
    return f"T{author[1:]}" if author.startswith("the ") else author


def tool_errors(trace: Sequence[TraceStep]) -> list[TraceStep]:
    """Of the tools that did not succeed later in the turn."""
    last = {each.name: each for each in trace if each.kind == "result"}
    return [each for each in last.values() if each.failed]


def tool_error_text(step: TraceStep) -> str:
    return f"{quoted(step.name or '')} gave an error: {one_line(step.text, 300).rstrip('.')}."


def ends_in_silence(trace: Sequence[TraceStep]) -> bool:
    """The model had the last word and said nothing, unlike a turn that a tool ends."""
    steps = [each for each in trace if not each.depth and each.kind not in ("thought", "state")]
    return bool(steps) and steps[-1].kind == "answer"


def shortened(trace: list[TraceStep]) -> list[TraceStep]:
    """The start of each step, and the start and the end of a very long trace."""
    half = _MAX_STEPS // 2
    kept = trace if len(trace) <= _MAX_STEPS else [*trace[:half], *trace[-half:]]
    return [
        each.model_copy(update={"text": each.text[:_MAX_TEXT] + "…"})
        if each.text[_MAX_TEXT:]
        else each
        for each in kept
    ]
