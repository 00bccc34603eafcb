"""Where the files show that an evaluator would give marks without comparing anything.

A check reports each gap before the run, and a result withholds the score after it.
"""

import csv
import io
from collections.abc import Iterator
from typing import Any, NamedTuple

from evalset_lsp.core.markup import quoted
from evalset_lsp.document.nodes import JsonPath
from evalset_lsp.document.ref import Ref
from evalset_lsp.formats.uipath.code import TRACING
from evalset_lsp.formats.uipath.contract import Field
from evalset_lsp.formats.uipath.kinds import CSV, EXACT, SIMILARITY
from evalset_lsp.formats.uipath.project import Evaluator
from evalset_lsp.formats.uipath.scoring import Expectation, Scoring, target_path


class Gap(NamedTuple):
    path: JsonPath
    cause: str
    effect: str  # what the evaluator then does
    remedy: str
    # False where full marks may still be earned, which only the run can tell.
    is_certain: bool = True

    @property
    def reason(self) -> str:
        return f"{self.cause}, so it {self.effect}."


def evaluator_gap(evaluator: Evaluator) -> Gap | None:
    """One that affects every case. Its path is in the evaluator's file."""
    key, kind = evaluator.option("targetOutputKey"), evaluator.kind
    if kind and kind.has_target and evaluator.flavour == "coded" and key.value == []:
        cause = '"targetOutputKey" is an empty list'
        return Gap(key.path, cause, "looks at no part of the output", 'Name a key, or write "*".')
    is_split = evaluator.flavour == "low-code" and evaluator.is_line_by_line
    if is_split and kind in (EXACT, SIMILARITY) and len(target_path(key.text or "")) > 1:
        return Gap(
            key.path,
            "Line by line, UiPath cannot follow a nested target key",
            "gives full marks to any output",
            "Target a top-level key, or compare the value whole.",
        )
    return None


def gaps(expectation: Expectation, scoring: Scoring) -> Iterator[Gap]:
    """Their paths are in the case, or in the evaluator's file for a default."""
    kind, evaluator = expectation.kind, expectation.evaluator
    if kind.method == "tools":
        yield from _in_tools(expectation, scoring)
    elif kind.method == "contains":
        yield from _in_search(expectation, scoring.output)
    elif evaluator.is_line_by_line or expectation.absent_targets():
        return
    elif kind is SIMILARITY:
        yield from _in_similarity(expectation)
    elif kind is EXACT and evaluator.flavour == "coded" and evaluator.is_on("negated"):
        yield from _in_negation(expectation, scoring.output)
    elif kind is CSV and not any(e.kind is CSV and e.is_line_by_line for e in scoring.evaluators):
        yield from _in_csv(expectation)


def certain_gap(expectation: Expectation, scoring: Scoring) -> Gap | None:
    """One that holds whatever the agent did."""
    evaluator, method, given = expectation.evaluator, expectation.kind.method, expectation.value
    if method in ("judge", "trajectory"):
        parts = compared_parts(expectation)
        is_empty = not given.present or all(is_blank(part.value) for part in parts)
    elif method == "contains":
        is_empty = given.value == "" and not evaluator.is_on("negated")
    else:
        is_empty = method == "similarity" and given.value == {} and not evaluator.is_line_by_line
    effect = "gives full marks without comparing anything"
    if is_empty:
        effect = "has nothing to judge by" if method in ("judge", "trajectory") else effect
        cause = f'"{expectation.kind.key}" is empty'
        return Gap(given.path, cause, effect, "Write what you expect.")
    is_strict = evaluator.flavour == "low-code" and not evaluator.is_line_by_line
    if is_strict and method in ("exact", "similarity") and (absent := expectation.absent_targets()):
        cause = f"The expected output has no {quoted(absent[0].value)}"
        return Gap(given.path, cause, effect, "Add that key.")
    certain = (each for each in gaps(expectation, scoring) if each.is_certain)
    return evaluator_gap(evaluator) or next(certain, None)


def is_blank(value: Any) -> bool:
    """Whether a judge is given no text to go by."""
    texts = value.values() if isinstance(value, dict) else [value]
    return all(isinstance(text, str) and not text.strip() for text in texts)


def compared_parts(expectation: Expectation) -> list[Ref]:
    """The parts of the expected output that the evaluator looks at, with their paths in it."""
    targets = [target_path(key.value) for key in expectation.evaluator.targets]
    whole = Ref(expectation.output if targets else expectation.value.value)
    return [whole.at(path) for path in targets or [()]]


def has_leaves(value: Any) -> bool:
    if isinstance(value, dict | list):
        return any(map(has_leaves, value.values() if isinstance(value, dict) else value))
    return True


def always_holds(count: Ref) -> bool:
    """Whether every number of calls meets a comparison such as `[">=", 0]`."""
    match count.value:
        case [">=", int() | float() as bound]:
            return bound <= 0
        case [">" | "!=", int() | float() as bound]:
            return bound < 0
    return False


def allows_none(count: Ref) -> bool:
    match count.value:
        case ["=" | "==", 0] | ["<" | "<=", _]:
            return True
    return False


def _in_tools(expectation: Expectation, scoring: Scoring) -> Iterator[Gap]:
    given, key, code = expectation.value, expectation.kind.key, scoring.code
    # An empty list does fail an agent that calls a tool, as long as calls are traced.
    if (
        given.value in ([], {})
        and code.traces_nothing
        and not expectation.evaluator.is_on("strict")
    ):
        cause = "No call is expected and the agent traces no tool"
        yield Gap(given.path, cause, "passes whatever the agent calls", f"Mark tools {TRACING}.")
    for count in given.members() if key == "toolCallsCount" else ():
        if always_holds(count):
            yield Gap(
                count.path,
                f"Every number of calls to {quoted(count.name)} meets this comparison",
                "gives marks for it whatever the agent calls",
                'Write a comparison that can fail, such as [">=", 1].',
                is_certain=all(map(always_holds, given.members())),
            )
        elif allows_none(count) and (why := code.why_never_traced(count.name)):
            cause = f"{quoted(count.name)} {why}"
            remedy = "Count a tool by the name in its trace."
            yield Gap(count.path, cause, "counts no call however many there are", remedy)
    for call in given.items():
        tool = code.tool(call.key("name").text)
        if tool and key == "toolCalls" and call.key("args").value == {} and tool.parameters:
            yield Gap(
                call.key("args").path,
                f'"args" is empty although {quoted(call.key("name").value)} takes arguments',
                "accepts any",
                f"Give those that matter: {', '.join(tool.parameters)}.",
                is_certain=False,
            )
        elif tool and tool.returns_object and call.key("output").value == "":
            yield unread_output(call)._replace(is_certain=False)


def unread_output(call: Ref) -> Gap:
    return Gap(
        call.key("output").path,
        f"{quoted(call.key('name').text or '')} returns an object, which UiPath reads as empty "
        'text unless it has a "content" key',
        "accepts any",
        'Return text, or put it under "content".',
    )


def _in_search(expectation: Expectation, output: Field | None) -> Iterator[Gap]:
    """Without a target it searches the whole output as text, the names of its keys included."""
    evaluator, text = expectation.evaluator, expectation.value.text
    if text and output and not (evaluator.targets or evaluator.is_on("negated")):
        fold = str if evaluator.is_on("caseSensitive") else str.lower
        if key := next((each for each in output.required if fold(text) in fold(each)), None):
            cause = f"The search text is in the name of the output's key {quoted(key)}"
            remedy = 'Set the evaluator\'s "targetOutputKey".'
            yield Gap(expectation.value.path, cause, "gives full marks to any output", remedy)


def _in_similarity(expectation: Expectation) -> Iterator[Gap]:
    if not any(has_leaves(part.value) for part in compared_parts(expectation)):
        yield Gap(
            expectation.value.path,
            "The expected output holds only empty lists and objects",
            "gives full marks to any output",
            "Use an exact match to expect an empty one.",
            is_certain=False,
        )


def never_equal(expectation: Expectation, difference: str) -> Gap:
    return Gap(
        expectation.value.path,
        f"The expected output {difference}",
        "differs whatever the values are, and being negated always passes",
        'Set the evaluator\'s "targetOutputKey" to the value that must differ.',
    )


def _in_negation(expectation: Expectation, output: Field | None) -> Iterator[Gap]:
    """An empty object is left alone: it says that the agent must return something."""
    parts = compared_parts(expectation)
    field = output.at(parts[0].path) if output and len(parts) == 1 else None
    if field is None or not field.properties:
        return
    if parts[0].text and not parts[0].text.startswith("{"):
        yield never_equal(expectation, "is text where the agent returns an object")
    elif parts[0].is_object and (keys := parts[0].value):
        if absent := [name for name in field.required if name not in keys]:
            yield never_equal(expectation, f"lacks the agent's {quoted(absent[0])}")
        elif foreign := [name for name in keys if field.rules_out((name,))]:
            yield never_equal(expectation, f"has {quoted(foreign[0])}, which the agent's has not")


def _in_csv(expectation: Expectation) -> Iterator[Gap]:
    part = compared_parts(expectation)[0]
    try:
        rows = list(filter(None, csv.reader(io.StringIO(part.text or part.key("content").text))))
    except csv.Error:
        return
    if len(rows) > 2:
        cause = f'The expected CSV has {len(rows) - 1} rows and "lineByLineEvaluation" is off'
        remedy = "Turn it on in the evaluator."
        yield Gap(expectation.value.path, cause, "compares only the first", remedy)
