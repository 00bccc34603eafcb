"""When a case and a set count as passed, for every runner."""

import statistics
from collections import Counter
from collections.abc import Iterable, Sequence

from evalset_lsp.results.model import CaseResult, CaseStatus, MetricResult, Repetitions

_WORST_FIRST = ("error", "failed", "incomplete", "passed", "scored")


def case_status(metrics: Sequence[MetricResult], *, scores_suffice: bool = False) -> CaseStatus:
    """Runners pass a case whose other metrics were skipped. Green has to mean checked."""
    statuses = {metric.status for metric in metrics if metric.requested}
    if "failed" in statuses:
        return "failed"
    if not statuses or "not_evaluated" in statuses:
        return "incomplete"
    return "passed" if "passed" in statuses else "scored" if scores_suffice else "incomplete"


def held_to_threshold(
    name: str, score: float | None, threshold: float | None, reason: str | None, label: str = ""
) -> MetricResult:
    """For a runner that gives scores and no verdict."""
    metric = MetricResult(
        name=name, label=label or name, score=score, status="informational", reason=reason
    )
    if score is None:
        metric.status = "not_evaluated"
    elif threshold is not None:
        metric.status, metric.threshold = "passed" if score >= threshold else "failed", threshold
    return metric


def leave_unchecked(metric: MetricResult, gap: str, *, even_if_failed: bool = False) -> None:
    """Note that a metric missed something, which takes away its pass."""
    metric.gap = gap
    if metric.status != "failed" or even_if_failed:
        metric.status, metric.reason = "not_evaluated", gap


def set_status(results: Iterable[CaseResult], total: int, stale: int) -> CaseStatus | None:
    """`passed` only if every case has a current pass. `None` where nothing else can be said."""
    counts = Counter(result.status for result in results)
    if counts["failed"] or counts["error"]:
        return "failed"
    if counts["incomplete"]:
        return "incomplete"
    if not counts or counts.total() < total or stale:
        return None
    return "scored" if counts["scored"] else "passed"


def combined(attempts: Sequence[CaseResult]) -> CaseResult:
    """One result for all repetitions, for runners that know none: mean scores, the worst output."""
    worst = min(
        attempts,
        key=lambda each: (_WORST_FIRST.index(each.status), sum(m.score or 0 for m in each.metrics)),
    )
    if len(attempts) == 1:
        return worst
    result = worst.model_copy()
    if worst.status != "scored":  # where nothing can pass, a count of passes would mislead
        result.repetitions = Repetitions(
            total=len(attempts), passed=sum(each.succeeded for each in attempts)
        )
    if worst.metrics:
        runs = [metric for each in attempts for metric in each.metrics]
        result.metrics = [_mean(m, [r for r in runs if r.name == m.name]) for m in worst.metrics]
        result.status = case_status(result.metrics, scores_suffice=True)
        # A repetition that suspended has no score to bring the mean down.
        if result.succeeded and (unscored := [each for each in attempts if not each.metrics]):
            result.status, result.error = "incomplete", unscored[0].error
    return result


def cut_short(attempts: Sequence[CaseResult], total: int) -> CaseResult:
    """For a case whose other repetitions may never come. Some of them are no verdict."""
    result = combined(attempts).model_copy(update={"needs": "run"})
    if result.status != "error":
        result.status = "incomplete"
        result.error = f"The run ended after {len(attempts)} of this case's {total} repetitions."
    return result


def _mean(shown: MetricResult, runs: list[MetricResult]) -> MetricResult:
    if skipped := next((each for each in runs if each.status == "not_evaluated"), None):
        return skipped
    scores = [each.score or 0 for each in runs]
    mean = held_to_threshold(shown.name, statistics.mean(scores), shown.threshold, shown.reason)
    return shown.model_copy(update={"score": mean.score, "status": mean.status, "scores": scores})
