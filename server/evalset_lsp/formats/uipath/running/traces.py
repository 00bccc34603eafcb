"""A case's trace, and how many equal calls make it a loop."""

from collections import Counter

from evalset_lsp.document.ref import Ref
from evalset_lsp.formats.uipath.scoring import Expectation, Scoring, expectations
from evalset_lsp.results.model import TraceStep
from evalset_lsp.results.repeats import with_stop
from evalset_lsp.results.trace import shown
from evalset_lsp.worker.trace import step
from evalset_lsp.worker.uipath.spans import AGENT, STEPS, steps_of, with_parents


def trace_of(report: Ref, limits: dict[str, int]) -> list[TraceStep]:
    execution = report.key("agentExecutionOutput")
    steps = report.key(STEPS).value
    if steps is None:  # our hook was not in the process
        steps = steps_of(with_parents(execution.at(("trace", "spans")).value or []))
    if execution.at(("result", "status")).value == "successful":
        steps = [*steps, step("output", AGENT, value=execution.at(("result", "output")).value)]
    # A re-score may expect fewer calls than the run did.
    return shown(with_stop(steps, lambda tool: limits.get(tool, limits[""])))


def call_limits(case: Ref, scoring: Scoring, max_repeats: int) -> dict[str, int]:
    """By tool, and under "" for those of which the case expects no call."""
    expected: Counter[str] = Counter()
    for each in expectations(case, scoring):
        if each.kind.method == "tools":
            expected |= _times(each)
    return {name: times + max_repeats for name, times in expected.items()} | {"": max_repeats}


def _times(expected: Expectation) -> Counter[str]:
    counts = {each.name: each.at((1,)).value for each in expected.value.members()}
    times = Counter({name: count for name, count in counts.items() if isinstance(count, int)})
    times.update(each.text or each.key("name").text or "" for each in expected.value.items())
    return times
