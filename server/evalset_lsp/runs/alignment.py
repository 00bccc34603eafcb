"""Lines up a turn's expected calls with the actual ones, to tell what differed."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from evalset_lsp.runs.model import MetricResult, ToolCall, TurnResult

Kind = Literal["same", "arguments", "moved", "missing", "extra"]


@dataclass(frozen=True)
class Step:
    kind: Kind
    index: int | None  # into the expected calls
    expected: ToolCall | None
    actual: ToolCall | None

    @property
    def differing_arguments(self) -> list[str]:
        if self.kind != "arguments" or not self.expected or not self.actual:
            return []
        ours, theirs = self.expected.args or {}, self.actual.args or {}
        return [
            name
            for name in ours | theirs
            if name not in ours or name not in theirs or ours[name] != theirs[name]
        ]


def align(turn: TurnResult, *, ignore_args: bool = False) -> list[Step]:
    """A step for each actual call in order, with the missing ones where they were expected."""
    expected, actual = turn.expected_calls or [], turn.actual_calls

    def same_name(a: ToolCall, b: ToolCall) -> bool:
        return a.name == b.name

    def equal(a: ToolCall, b: ToolCall) -> bool:
        return a.name == b.name and (ignore_args or (a.args or {}) == (b.args or {}))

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
        steps.append(Step(kind, i, expected[i], call))
    return steps + [Step("missing", i, expected[i], None) for i in left]


def call_problems(turn: TurnResult, metric: MetricResult) -> list[Step]:
    """The differences that count under the metric's way of matching."""
    allowed = {"same"}
    if metric.call_matching != "exact":
        allowed.add("extra")
    if metric.call_matching in ("any_order", None):
        allowed.add("moved")
    # Older runners accept the option to ignore arguments, and then compare them anyway.
    for ignore_args in (metric.ignores_args, False):
        if problems := [s for s in align(turn, ignore_args=ignore_args) if s.kind not in allowed]:
            return problems
    return []


def call_text(call: ToolCall) -> str:
    arguments = ", ".join(f"{name}={value_text(v)}" for name, v in (call.args or {}).items())
    return f"{call.name}({arguments})"


def value_text(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, sort_keys=True)


_Test = Callable[[ToolCall, ToolCall], bool]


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
