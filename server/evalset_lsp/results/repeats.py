"""Repetitions of a case, for runners that know none."""

import statistics
from collections.abc import Sequence

from evalset_lsp.results.model import CaseResult, MetricResult, Repetitions
from evalset_lsp.results.verdict import case_status, held_to_threshold

_WORST_FIRST = ("error", "failed", "incomplete", "passed", "scored")


def combined(attempts: Sequence[CaseResult]) -> CaseResult:
    """One result for all repetitions: mean scores, with the output of the worst."""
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


def _mean(shown: MetricResult, runs: list[MetricResult]) -> MetricResult:
    if skipped := next((each for each in runs if each.status == "not_evaluated"), None):
        return skipped
    scores = [each.score or 0 for each in runs]
    mean = held_to_threshold(shown.name, statistics.mean(scores), shown.threshold, shown.reason)
    return shown.model_copy(update={"score": mean.score, "status": mean.status, "scores": scores})
