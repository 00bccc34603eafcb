"""Whether a score from a run rests on a comparison, given what the agent was seen to do."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from evalset_lsp.core.markup import quoted
from evalset_lsp.document.nodes import pointer
from evalset_lsp.document.ref import Ref
from evalset_lsp.formats.uipath import gaps
from evalset_lsp.formats.uipath.code import TRACING
from evalset_lsp.formats.uipath.gaps import Gap
from evalset_lsp.formats.uipath.kinds import EXACT, SIMILARITY
from evalset_lsp.formats.uipath.scoring import Expectation, Scoring


class Behaviour(NamedTuple):
    output: Any
    calls: list[Ref]  # the attributes of each span that UiPath takes for a tool call


def behaviour_of(execution: Ref) -> Behaviour:
    spans = (each.key("attributes") for each in execution.at(("trace", "spans")).items())
    calls = [s for s in spans if s.key("tool.name").value and not s.key("tool.synthesized").value]
    return Behaviour(execution.at(("result", "output")).value, calls)


def gap_in_run(expected: Expectation, scoring: Scoring, seen: Behaviour, row: Ref) -> Gap | None:
    observed = _observed(expected, scoring, seen, row)
    return gaps.certain_gap(expected, scoring) or next(observed, None)


def _observed(expected: Expectation, scoring: Scoring, seen: Behaviour, row: Ref) -> Iterator[Gap]:
    kind, evaluator = expected.kind, expected.evaluator
    if kind.key == "toolCalls":
        yield from _unchecked_arguments(row)
    elif kind.key == "toolOutputs":
        for call in expected.value.items():
            if call.key("output").value == "" and _returned_object(call, seen):
                yield gaps.unread_output(call)
    elif kind.key == "toolCallsCount" and row.key("score").value < 1:
        yield from gaps.gaps(expected, scoring)  # a count that always holds has raised the mean
    elif kind.method == "trajectory" and not seen.calls and scoring.code.traces_nothing:
        cause = "The judge is shown only tool calls, and the agent traces no tool"
        yield Gap((), cause, "judged an empty history", f"Mark tools {TRACING}.")
    elif evaluator.is_line_by_line or expected.absent_targets():
        return
    elif kind is SIMILARITY:
        yield from _unchecked_emptiness(expected, Ref(seen.output))
    elif kind is EXACT and evaluator.flavour == "coded" and evaluator.is_on("negated"):
        yield from _other_shape(expected, scoring, Ref(seen.output))


def _unchecked_arguments(row: Ref) -> Iterator[Gap]:
    """Only UiPath's own account says which call it paired with which expectation."""
    for pairing in row.at(("details", "explained_tool_calls_args")).members():
        text, name = pairing.text or "", pairing.name.rpartition("_")[0]
        actual = text.removeprefix("Actual: ").removesuffix(", Expected: {}, Score: 1.0")
        if text.endswith(", Expected: {}, Score: 1.0") and actual != "{}":
            cause = f'"args" is empty although {quoted(name)} was called with {actual}'
            yield Gap((), cause, "checked no argument", "Give the arguments that matter.")


def _returned_object(expected: Ref, seen: Behaviour) -> bool:
    names = {expected.key("name").text, expected.key("id").text} - {None}
    for call in seen.calls:
        if names & {call.key("tool.name").text, call.key("tool.id").text}:
            try:
                result = json.loads(call.key("output.value").text or "")
            except (ValueError, RecursionError):
                continue
            if result and isinstance(result, dict) and "content" not in result:
                return True
    return False


def _unchecked_emptiness(expected: Expectation, output: Ref) -> Iterator[Gap]:
    """JSON similarity counts the expected leaves, and an empty list or object has none."""
    pending = gaps.compared_parts(expected)
    is_hollow = not any(gaps.has_leaves(each.value) for each in pending)
    for part in pending:
        pending += part.members() or part.items()
        actual = output.at(part.path).value
        is_unmet = (is_hollow and actual != part.value) or (part.value == [] and actual)
        if part.value in ([], {}) and is_unmet:
            cause = f"The expected output is empty at {pointer(part.path)} and the agent's is not"
            remedy = "Use an exact match to expect an empty one."
            yield Gap((), cause, "gave marks without comparing them", remedy)


def _other_shape(expected: Expectation, scoring: Scoring, output: Ref) -> Iterator[Gap]:
    part, *others = gaps.compared_parts(expected)
    actual = output.at(part.path)
    if others or not actual.is_object or not part.value:
        return
    field = scoring.output.at(part.path) if scoring.output else None
    if part.text and not part.text.startswith("{"):
        yield gaps.never_equal(expected, "is text where the agent returns an object")
    elif part.is_object:
        surplus = [name for name in part.value if name not in actual.value]
        absent = [name for name in actual.value if name not in part.value]
        # Keys that the agent declares are another form of its answer, such as an error.
        if surplus and not (field and set(surplus) <= field.properties.keys()):
            yield gaps.never_equal(expected, f"has {quoted(surplus[0])}, which the agent's has not")
        elif absent and not surplus:
            yield gaps.never_equal(expected, f"lacks the agent's {quoted(absent[0])}")
