"""The change in tokens, model calls and time, as a table and in a sentence."""

from collections.abc import Sequence
from typing import get_args

from evalset_lsp.results.compare import Comparison
from evalset_lsp.results.costs import CostChange, Measure, Payer

HEADER = ("Cost", "Tokens", "Model calls", "Time")
_PAYERS: dict[Payer, str] = {
    "agent": "agent",
    "judge": "judges",
    "simulator": "simulated user",
    "case": "start to scores",
}
_Row = tuple[str, ...]


def overall_rows(comparison: Comparison) -> list[_Row]:
    return _rows("All cases", comparison.costs)


def case_rows(comparison: Comparison, *, only_notable: bool) -> list[_Row]:
    """The largest change in tokens first."""
    cases = [c for c in comparison.cases if not only_notable or any(e.is_notable for e in c.costs)]
    cases.sort(key=lambda case: -abs(_sum(case.costs, "tokens")[1] - _sum(case.costs, "tokens")[0]))
    return [row for case in cases for row in _rows(case.name or case.id, case.costs)]


def headline(costs: Sequence[CostChange]) -> str:
    """Empty unless the change is worth a reader's first look."""
    nouns: dict[Measure, str] = {"tokens": "Tokens", "calls": "Model calls"}
    for measure, noun in nouns.items():
        before, after = _sum(costs, measure)
        if CostChange(of="case", measure=measure, before=before, after=after).is_notable:
            verb = "rose" if after > before else "fell"
            return f"{noun} {verb} from {before:,.0f} to {after:,.0f}{_share(before, after)}."
    return ""


def _sum(costs: Sequence[CostChange], measure: str) -> tuple[float, float]:
    own = [each for each in costs if each.measure == measure]
    return sum(each.before for each in own), sum(each.after for each in own)


def _rows(name: str, costs: Sequence[CostChange]) -> list[_Row]:
    cells = {(each.of, each.measure): _cell(each) for each in costs}
    return [
        (f"{name}: {word}", *(cells.get((payer, measure), "") for measure in get_args(Measure)))
        for payer, word in _PAYERS.items()
        if any(each.of == payer for each in costs)
    ]


def _cell(cost: CostChange) -> str:
    form, unit = ("{:,.1f}", " s") if cost.measure == "seconds" else ("{:,.0f}", "")
    first, second = map(form.format, (cost.before, cost.after))
    if first == second:
        return first + unit
    return f"{first} → {second}{unit}{_share(cost.before, cost.after)}"


def _share(before: float, after: float) -> str:
    return f" ({after / before - 1:+.0%})" if before >= 1 else ""
