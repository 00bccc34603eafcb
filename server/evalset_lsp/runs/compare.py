"""What changed between two runs, by case and by metric."""

from typing import Literal

from pydantic import BaseModel

from evalset_lsp.runs.inline import change_text
from evalset_lsp.runs.model import CaseResult, CaseStatus, MetricStatus, Run

Outcome = Literal["regressed", "improved", "changed", "unchanged", "only after", "only before"]


class MetricChange(BaseModel):
    name: str
    before: float | None
    after: float | None
    change: float | None
    status_before: MetricStatus | None
    status_after: MetricStatus | None


class CaseChange(BaseModel):
    id: str
    name: str | None
    file: str
    outcome: Outcome
    before: CaseStatus | None
    after: CaseStatus | None
    edited: bool  # the case itself differs between the runs
    metrics: list[MetricChange]


class Comparison(BaseModel):
    before: str  # run ids
    after: str
    cases: list[CaseChange]


def compare(before: Run, after: Run) -> Comparison:
    old, new = ({(case.file, case.id): case for case in run.cases} for run in (before, after))
    cases = [_case_change(case, old.get(key), new.get(key)) for key, case in (old | new).items()]
    return Comparison(before=before.run_id, after=after.run_id, cases=cases)


def _case_change(
    case: CaseResult, before: CaseResult | None, after: CaseResult | None
) -> CaseChange:
    metrics = _metric_changes(before, after)
    return CaseChange(
        id=case.id,
        name=case.name,
        file=case.file,
        outcome=_outcome(before, after, metrics),
        before=before.status if before else None,
        after=after.status if after else None,
        edited=bool(before and after and before.case_digest != after.case_digest),
        metrics=metrics,
    )


def _metric_changes(before: CaseResult | None, after: CaseResult | None) -> list[MetricChange]:
    old, new = (
        {metric.name: metric for metric in case.metrics if metric.requested} if case else {}
        for case in (before, after)
    )
    changes = []
    for name in old | new:
        first, second = (side[name].score if name in side else None for side in (old, new))
        changes.append(
            MetricChange(
                name=name,
                before=first,
                after=second,
                change=None if first is None or second is None else second - first,
                status_before=old[name].status if name in old else None,
                status_after=new[name].status if name in new else None,
            )
        )
    return changes


def _outcome(
    before: CaseResult | None, after: CaseResult | None, metrics: list[MetricChange]
) -> Outcome:
    if not before:
        return "only after"
    if not after:
        return "only before"
    if before.succeeded != after.succeeded:
        return "improved" if after.succeeded else "regressed"
    moved = any(
        change_text(m.before, m.after) or m.status_before != m.status_after for m in metrics
    )
    return "changed" if moved or before.status != after.status else "unchanged"
