"""The change in tokens, model calls and time, as a table and in a sentence."""

import operator
from collections.abc import Sequence
from typing import get_args

from evalset_lsp.results.compare import CaseChange, Comparison
from evalset_lsp.results.costs import CostChange, Measure, Payer

HEADER = ("Cost", "Tokens", "Model calls", "Time")
_PAYERS: dict[Payer, str] = {
    "agent": "agent",
    "judge": "judges",
    "simulator": "simulated user",
    "case": "start to scores",
}
_MAX_NOTABLE = 10
_SHORTEST_SHOWN = 0.05  # seconds
_Row = tuple[str, ...]


def overall_rows(comparison: Comparison) -> list[_Row]:
    return _rows("All cases", comparison.costs)


def case_rows(comparison: Comparison) -> list[_Row]:
    return [row for c in _largest_first(comparison) for row in _rows(c.name or c.id, c.costs)]


def notable_rows(comparison: Comparison) -> list[_Row]:
    rows = []
    for case in _largest_first(comparison):
        payers = {each.of for each in case.costs if each.is_notable}
        rows += _rows(case.name or case.id, [each for each in case.costs if each.of in payers])
    if more := rows[_MAX_NOTABLE:]:
        rows[_MAX_NOTABLE:] = [(f"and {len(more)} more", "", "", "")]
    return rows


def _largest_first(comparison: Comparison) -> list[CaseChange]:
    return sorted(comparison.cases, key=lambda c: -abs(operator.sub(*_sum(c.costs, "tokens"))))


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
    costs = [each for each in costs if max(each.before, each.after) >= _SHORTEST_SHOWN]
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
    share = after / before - 1 if before >= 1 else 0
    return f" ({share:+.0%})" if round(share, 2) else ""
