"""Finds a loop afterwards, in a turn that nothing stopped at `max_repeats`."""

import json
from collections import Counter
from collections.abc import Callable, Sequence

from evalset_lsp.worker.trace import Step, step


def with_stop(steps: Sequence[Step], allowed: Callable[[str], int]) -> list[Step]:
    """`allowed` says how many equal calls of a tool make a loop. A call without a value is none."""
    if not any(each["kind"] == "stop" for each in steps):
        calls = (each for each in steps if each["kind"] == "call" and each["value"] is not None)
        made = Counter((c["name"] or "", json.dumps(c["value"], sort_keys=True)) for c in calls)
        for (name, _), times in made.items():
            if times >= allowed(name):
                return [*steps, step("stop", "evalset-lsp", name, times, failed=True)]
    return [*steps]
