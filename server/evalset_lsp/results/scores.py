"""What stands in for passing where a case has no threshold: its scores."""

from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from evalset_lsp.results.labels import score_text
from evalset_lsp.results.model import CaseResult, MetricResult
from evalset_lsp.results.noise import Samples
from evalset_lsp.results.pairing import successor


class Scores(NamedTuple):
    """One metric's, for each try in two runs."""

    name: str
    before: list[float]
    after: list[float]

    @property
    def means(self) -> tuple[float, float]:
        return fmean(self.before), fmean(self.after)

    @property
    def fall(self) -> str:
        return "{} fell from {} to {}.".format(self.name, *map(score_text, self.means))


def shared_scores(before: CaseResult, after: Sequence[CaseResult]) -> list[Scores]:
    """Each by itself, since a mean would let one metric's rise hide another's fall."""
    found = []
    for old in before.metrics:
        later = [score for each in after for score in _series(successor(old, each.metrics))]
        if later and _series(old):
            found.append(Scores(old.name, _series(old), later))
    return found


def mean_score(case: CaseResult) -> float:
    return fmean([fmean(each) for each in map(_series, case.metrics) if each] or [0])


def mean_samples(before: CaseResult, after: CaseResult) -> Samples:
    """For each try, the mean of the shared metrics, from 0 to 1. A crash counts as 0."""
    shared = shared_scores(before, [after])
    sides = ([each.before for each in shared], [each.after for each in shared])
    first, second = (
        [fmean(scores) for scores in zip(*series, strict=False)]
        or [mean_score(case) if not (before.metrics and after.metrics) else 0]
        for series, case in zip(sides, (before, after), strict=True)
    )
    scale = max(1.0, *map(abs, (*first, *second)))
    return Samples([each / scale for each in first], [each / scale for each in second])


def _series(metric: MetricResult | None) -> list[float]:
    if metric is None or not metric.requested or metric.score is None:
        return []
    return metric.scores or [metric.score]
