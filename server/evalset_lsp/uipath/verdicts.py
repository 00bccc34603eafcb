"""UiPath gives scores and no verdict. The `threshold` setting makes one of them."""

from collections.abc import Sequence

from evalset_lsp.runs import verdict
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
    return verdict.case_status(metrics, scores_suffice=True)
