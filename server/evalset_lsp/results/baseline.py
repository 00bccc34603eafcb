"""Whether an exported run can be believed, before a gate relies on it."""

from collections import Counter
from collections.abc import Iterator

from evalset_lsp.core.markup import counted, quoted
from evalset_lsp.results.model import THE_MEAN, CaseResult, MetricResult, Run


def contradictions(run: Run) -> Iterator[str]:
    """What no run writes, and so what an edit by hand has left."""
    if run.total_cases > len(run.cases):
        yield f"it ran {counted(run.total_cases, 'case')}, and lists {len(run.cases)}"
    for (_, name), count in Counter((case.file, case.id) for case in run.cases).items():
        if count > 1:
            yield f"it lists {quoted(name)} {count} times"
    for case in (*run.cases, *run.reruns):
        yield from (f"{quoted(case.title)} {text}" for text in _in_case(case))


def _in_case(case: CaseResult) -> Iterator[str]:
    metrics, runs = [each for each in case.metrics if each.requested], case.repetitions
    statuses = {each.status for each in metrics}
    if case.has_no_failure and (bad := statuses & {"failed", "not_evaluated"}):
        yield f"is marked {case.status}, and has a metric that is {min(bad).replace('_', ' ')}"
    elif case.status == "failed" and not ("failed" in statuses or case.error):
        yield "is marked failed, and nothing in it failed"
    elif case.status == "error" and not case.error:
        yield "is marked as an error, and has none"
    elif case.status == "incomplete" and statuses == {"passed"}:
        if not (case.error or case.stale_reason):
            yield "is marked incomplete, and all of its metrics passed"
    elif case.status == "scored" and metrics and not any(m.lacks_threshold for m in metrics):
        yield "is marked scored, and all of its metrics have a threshold"
    if runs and runs.tries and runs.passed != sum(each.passed for each in runs.tries):
        yield f"is said to have passed {runs.passed} of {runs.total} tries, which its tries do not"
    if not runs or runs.decided_by == THE_MEAN:
        for metric in filter(_is_at_odds, metrics):
            figures = f"{metric.score:g} and a threshold of {metric.threshold:g}"
            yield f"has {metric.name} marked {metric.status}, with a score of {figures}"


def _is_at_odds(metric: MetricResult) -> bool:
    """Other metrics may be the project's own, which give their status as they like."""
    if metric.subject == "other" or metric.score is None or metric.threshold is None:
        return False
    return metric.status == ("failed" if metric.score >= metric.threshold else "passed")
