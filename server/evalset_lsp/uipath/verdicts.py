"""UiPath gives scores and no verdict. The `threshold` setting makes one of them."""

from collections.abc import Sequence

from evalset_lsp.runs.model import CaseStatus, MetricResult


def metric_result(
    name: str, score: float | None, threshold: float | None, reason: str | None
) -> MetricResult:
    """`score` is from 0 to 1, or `None` if the evaluator gave none."""
    label = name.removesuffix("Evaluator").rstrip() or name
    metric = MetricResult(
        name=name, label=label, score=score, status="informational", reason=reason
    )
    if score is None:
        metric.status = "not_evaluated"
    elif threshold is not None:
        metric.status, metric.threshold = "passed" if score >= threshold else "failed", threshold
    return metric


def case_status(metrics: Sequence[MetricResult]) -> CaseStatus:
    statuses = {metric.status for metric in metrics}
    if "failed" in statuses:
        return "failed"
    if not statuses or "not_evaluated" in statuses:
        return "incomplete"
    return "passed" if "passed" in statuses else "scored"
