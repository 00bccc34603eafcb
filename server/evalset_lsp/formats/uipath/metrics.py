"""An evaluator's number as a metric, for local and cloud runs alike."""

from collections.abc import Iterator

from evalset_lsp.document.ref import Ref
from evalset_lsp.formats.interface.pass_marks import SET_THRESHOLD, YES
from evalset_lsp.formats.uipath.gaps import Gap
from evalset_lsp.formats.uipath.scales import RANGE_KEY, ScoreRange
from evalset_lsp.formats.uipath.scoring import Scoring, criteria_of
from evalset_lsp.results import verdict
from evalset_lsp.results.model import MetricResult


def scaled(
    name: str, raw: float, scale: ScoreRange | None, threshold: float | None, told: str | None
) -> MetricResult:
    """Without a known range the score stays as it is. It can then fail, but never pass."""
    if threshold is None and scale and scale.is_yes_or_no:
        threshold = YES
    if scale and (fraction := scale.fraction(raw)) is not None:
        if not scale.is_usual:
            told = f"{raw:g} on a scale from {scale.low:g} to {scale.high:g}. {told or ''}".strip()
        return metric_result(name, fraction, threshold, told)
    metric = metric_result(name, raw, threshold, told)
    if metric.status == "passed":
        doubt = "on a scale that is not known"
        if scale:
            doubt = f"outside its scale from {scale.low:g} to {scale.high:g}"
        metric.status, metric.threshold = "not_evaluated", None
        metric.reason = f"Its score is {raw:g}, {doubt}. {told or ''}".strip()
        metric.advice = (
            'A custom evaluator declares its lowest and highest score in "evaluatorConfig", as '
            f'in "{RANGE_KEY}": [0, 1].'
        )
    return metric


def skipped_criteria(case: Ref, scoring: Scoring) -> Iterator[MetricResult]:
    """UiPath passes over criteria for an evaluator that is not in the refs, without a word."""
    for each in criteria_of(case).members() if scoring.flavour == "coded" else ():
        if each.name not in scoring.by_id:
            reason = "It is not in the set's refs, so UiPath skipped its criteria."
            yield metric_result(each.name, None, None, reason)


def unless_gap(metric: MetricResult, gap: Gap | None) -> MetricResult:
    """A failure stands, since marks that were given for nothing could only have helped."""
    if gap is None or metric.status == "failed" or not (metric.score or metric.status == "passed"):
        return metric
    withheld = metric_result(metric.name, None, None, gap.reason)
    withheld.advice = gap.remedy
    return withheld


def metric_result(
    name: str, score: float | None, threshold: float | None, reason: str | None
) -> MetricResult:
    """`score` is from 0 to 1, or `None` if the evaluator gave none."""
    label = name.removesuffix("Evaluator").rstrip() or name
    metric = verdict.held_to_threshold(name, score, threshold, reason, label)
    if metric.lacks_threshold:
        metric.advice = SET_THRESHOLD
    return metric
