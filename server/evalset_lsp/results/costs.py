"""What the same cases cost in two runs."""

from collections.abc import Iterable, Iterator
from typing import Literal, get_args

from pydantic import BaseModel

from evalset_lsp.results.model import CaseResult
from evalset_lsp.worker.protocol import Role

Payer = Role | Literal["case"]  # the last is the time from a case's start to its scores
Measure = Literal["tokens", "calls", "seconds"]
_NOTABLE_SHARE = 0.1


class CostChange(BaseModel):
    of: Payer
    measure: Measure
    before: float  # for as many repetitions as the later run had
    after: float

    @property
    def is_notable(self) -> bool:
        """Never for time, which differs from run to run whatever the agent is."""
        is_far = abs(self.after - self.before) > _NOTABLE_SHARE * self.before
        return self.measure != "seconds" and is_far


def cost_changes(before: CaseResult, after: CaseResult) -> list[CostChange]:
    """Only of what both results know in full."""
    if any(each.calls_lacking or each.status == "error" for each in (before, after)):
        return []
    old, new, scale = dict(_costs(before)), dict(_costs(after)), after.times_run / before.times_run
    if scale != 1:  # repetitions overlap, so their time does not scale
        old.pop(("case", "seconds"), None)
    return [
        CostChange(of=key[0], measure=key[1], before=old[key] * scale, after=value)
        for key, value in new.items()
        if key in old and (value or old[key])
    ]


def total(changes: Iterable[CostChange]) -> list[CostChange]:
    sums: dict[tuple[Payer, Measure], CostChange] = {}
    for each in changes:
        nothing = CostChange(of=each.of, measure=each.measure, before=0, after=0)
        so_far = sums.setdefault((each.of, each.measure), nothing)
        so_far.before += each.before
        so_far.after += each.after
    return list(sums.values())


def _costs(case: CaseResult) -> Iterator[tuple[tuple[Payer, Measure], float]]:
    is_timed = case.origin == "run"
    if case.usage:
        for role in get_args(Role):
            spend = getattr(case.usage, role)
            yield (role, "tokens"), spend.tokens
            yield (role, "calls"), spend.calls
            if is_timed and case.model_seconds:
                yield (role, "seconds"), case.model_seconds.get(role, 0)
    elif case.tokens is not None:
        yield ("agent", "tokens"), case.tokens
    if is_timed and case.seconds is not None:
        yield ("case", "seconds"), case.seconds
