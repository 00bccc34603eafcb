"""A turn's trace as a tree: each call with what led to its result, and what was said between."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from evalset_lsp.results.model import TraceStep
from evalset_lsp.results.trace import is_abnormal
from evalset_lsp.worker.trace import UNCONFIRMED

_OF_A_CALL = ("result", "confirmation", "decision", "refused")


@dataclass(eq=False)
class Branch:
    step: TraceStep
    children: list["Branch"] = field(default_factory=list)

    def has(self, kind: str) -> bool:
        return any(each.step.kind == kind for each in self.children)

    @property
    def value(self) -> Any:
        """As JSON, unless it is plain text or was shortened."""
        try:
            return json.loads(self.step.text)
        except (ValueError, RecursionError):
            return self.step.text


def branches(trace: Sequence[TraceStep]) -> list[Branch]:
    top: list[Branch] = []
    waiting: list[Branch] = []  # the calls that have no result yet
    answered: list[Branch] = []  # by the latest results, whose changes to the state follow them
    for step in trace:
        is_held = step.kind == "result" and f"{UNCONFIRMED} requires" in step.text
        if is_held or (step.kind == "answer" and not is_abnormal(step)):
            answered = []
            continue
        owner = _call_of(step, waiting) if step.kind in _OF_A_CALL else None
        if owner and step.kind == "result":
            waiting.remove(owner)
            answered.append(owner)
        elif step.kind == "state" and len(answered) == 1:
            owner = answered[0]
        else:
            answered = answered if step.kind == "state" else []
        owner = owner or _call_around(step, waiting)
        (owner.children if owner else top).append(branch := Branch(step))
        waiting += [branch] if step.kind == "call" else []
    return top


def _call_of(step: TraceStep, waiting: list[Branch]) -> Branch | None:
    """Parallel calls of one tool are answered in their order."""
    own = [each for each in waiting if (each.step.name, each.step.depth) == (step.name, step.depth)]
    return min(own, key=lambda each: each.has(step.kind), default=None)


def _call_around(step: TraceStep, waiting: list[Branch]) -> Branch | None:
    """An agent that is used as a tool gives that tool its name."""
    outer = [each for each in reversed(waiting) if each.step.depth < step.depth]
    return max(outer, key=lambda e: (e.step.depth, e.step.name == step.author), default=None)
