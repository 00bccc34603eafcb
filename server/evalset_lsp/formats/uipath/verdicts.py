"""UiPath gives scores and no verdict. The `threshold` setting makes one of them."""

from collections.abc import Sequence

from evalset_lsp.results import verdict
from evalset_lsp.results.model import CaseStatus, MetricResult


def metric_result(
    name: str, score: float | None, threshold: float | None, reason: str | None
) -> MetricResult:
    """`score` is from 0 to 1, or `None` if the evaluator gave none."""
    label = name.removesuffix("Evaluator").rstrip() or name
    return verdict.held_to_threshold(name, score, threshold, reason, label)


def case_status(metrics: Sequence[MetricResult]) -> CaseStatus:
    return verdict.case_status(metrics, scores_suffice=True)
