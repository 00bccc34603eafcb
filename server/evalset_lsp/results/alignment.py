"""Lines up a turn's expected calls with the actual ones, to tell what differed."""

import json
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from evalset_lsp.expectations import matchers
from evalset_lsp.results.model import MetricResult, ToolCall, TurnResult

Kind = Literal["same", "arguments", "moved", "missing", "extra"]


@dataclass(frozen=True)
class Step:
    kind: Kind
    index: int | None  # into the expected calls
    expected: ToolCall | None
    actual: ToolCall | None
    reads_matchers: bool = False

    @property
    def differing_arguments(self) -> list[str]:
        if self.kind != "arguments" or not self.expected or not self.actual:
            return []
        ours, theirs = self.expected.args or {}, self.actual.args or {}
        if self.reads_matchers and matchers.matcher_name(ours):
            return list(theirs)  # one matcher for all of them
        fits = matchers.matches if self.reads_matchers else operator.eq
        return [
            name
            for name in ours | theirs
            if name not in ours or name not in theirs or not fits(ours[name], theirs[name])
        ]


def align(
    turn: TurnResult, *, ignore_args: bool = False, by: MetricResult | None = None
) -> list[Step]:
    """A step for each actual call in order, with the missing ones where they were expected.

    Matchers count if the metric `by` reads them, or without one, if any of the turn's does.
    """
    expected, actual = turn.expected_calls or [], turn.actual_calls
    by = by or next((each for each in turn.metrics if each.reads_matchers), None)
    reads_matchers = by is not None and by.reads_matchers
    fits = matchers.matches if reads_matchers else operator.eq

    def same_name(a: ToolCall, b: ToolCall) -> bool:
        return a.name == b.name

    def is_alike(a: ToolCall, b: ToolCall) -> bool:
        return a.name == b.name and (ignore_args or bool(fits(a.args or {}, b.args or {})))

    in_any_order = by is not None and reads_matchers and by.call_matching == "any_order"
    equal = _best_pairs(expected, actual, is_alike) if in_any_order else is_alike

    pairs: dict[int, tuple[Kind, int]] = {
        j: ("same", i) for i, j in _longest_common(expected, actual, equal)
    }
    left = sorted(set(range(len(expected))) - {i for _, i in pairs.values()})
    looser: list[tuple[Kind, _Test]] = [("moved", equal), ("arguments", same_name)]
    for kind, test in looser:
        for j, call in enumerate(actual):
            found = next((i for i in left if test(expected[i], call)), None)
            if j not in pairs and found is not None:
                pairs[j] = (kind, found)
                left.remove(found)
    steps = []
    for j, call in enumerate(actual):
        if j not in pairs:
            steps.append(Step("extra", None, None, call))
            continue
        kind, i = pairs[j]
        while left and left[0] < i:
            steps.append(Step("missing", left[0], expected[left.pop(0)], None))
        steps.append(Step(kind, i, expected[i], call, reads_matchers))
    return steps + [Step("missing", i, expected[i], None) for i in left]


def call_problems(turn: TurnResult, metric: MetricResult) -> list[Step]:
    """The differences that count under the metric's way of matching."""
    # A turn may have a match type of its own.
    metric = next((m for m in turn.metrics if m.name == metric.name and m.call_matching), metric)
    allowed = _allowed(metric)
    # Older runners accept the option to ignore arguments, and then compare them anyway.
    for ignore_args in (metric.ignores_args, False):
        steps = align(turn, ignore_args=ignore_args, by=metric)
        if problems := [step for step in steps if step.kind not in allowed]:
            return problems
    return []


def allowed_in(turn: TurnResult) -> set[str]:
    """The kinds of step that the turn's own match type lets pass, where `calls` scores it."""
    by = [each for each in turn.metrics if each.call_matching]
    is_own = any(each.reads_matchers for each in by)
    return set.intersection(*map(_allowed, by)) if is_own else {"same"}


def _allowed(metric: MetricResult) -> set[str]:
    allowed = {"same"}
    if metric.call_matching != "exact":
        allowed.add("extra")
    if metric.call_matching in ("any_order", None):
        allowed.add("moved")
    return allowed


def as_met(turn: TurnResult) -> list[ToolCall]:
    """The expected calls, with the actual value wherever it satisfies a matcher."""
    calls = list(turn.expected_calls or ())
    for step in align(turn):
        if step.reads_matchers and step.index is not None and step.expected and step.actual:
            ours, theirs = step.expected.args or {}, step.actual.args or {}
            met = {k: v for k, v in theirs.items() if k not in step.differing_arguments}
            args = ours | met if step.kind == "arguments" else theirs
            calls[step.index] = ToolCall(name=step.expected.name, args=args)
    return calls


def call_text(call: ToolCall) -> str:
    arguments = ", ".join(f"{name}={value_text(v)}" for name, v in (call.args or {}).items())
    return f"{call.name}({arguments})"


def value_text(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, sort_keys=True)


_Test = Callable[[ToolCall, ToolCall], bool]


def _best_pairs(expected: list[ToolCall], actual: list[ToolCall], is_alike: _Test) -> _Test:
    """A matcher may fit several calls, so the pairs must be those that the metric chose."""
    fits = [[j for j, made in enumerate(actual) if is_alike(call, made)] for call in expected]
    pairs = {(id(expected[i]), id(actual[j])) for j, i in matchers.in_any_order(fits).items()}
    return lambda a, b: (id(a), id(b)) in pairs


def _longest_common(a: list[ToolCall], b: list[ToolCall], equal: _Test) -> list[tuple[int, int]]:
    # difflib would do, except that it needs hashable items and may miss the longest match.
    lengths = [[0] * (len(b) + 1) for _ in range(len(a) + 1)]
    for i in reversed(range(len(a))):
        for j in reversed(range(len(b))):
            best_skip = max(lengths[i + 1][j], lengths[i][j + 1])
            lengths[i][j] = lengths[i + 1][j + 1] + 1 if equal(a[i], b[j]) else best_skip
    pairs, i, j = [], 0, 0
    while i < len(a) and j < len(b):
        if equal(a[i], b[j]):
            pairs.append((i, j))
            i, j = i + 1, j + 1
        elif lengths[i + 1][j] > lengths[i][j + 1]:
            i += 1
        else:
            j += 1
    return pairs
