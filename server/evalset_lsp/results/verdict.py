"""When a case and a set count as passed, for every runner."""

from collections import Counter
from collections.abc import Iterable, Sequence

from evalset_lsp.results.model import CaseResult, CaseStatus, MetricResult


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
