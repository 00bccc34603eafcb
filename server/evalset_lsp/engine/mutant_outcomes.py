"""What a mutant's scores say: whether it was caught, and if not, why."""

from collections.abc import Mapping

from evalset_lsp.core.markup import listed
from evalset_lsp.formats.interface.job import Apart
from evalset_lsp.formats.interface.mutating import Mutation
from evalset_lsp.results.model import CaseResult, MetricResult
from evalset_lsp.results.mutants import Outcome


def outcome_of(scored: Apart, unread_by: frozenset[str] = frozenset()) -> Outcome:
    """Caught is whatever would not be green, even if every judge that is lacking said yes."""
    result, unjudged = scored
    if not unjudged:
        return "survived" if result.succeeded else "caught"
    others = (m for m in result.metrics if m.requested and m.name not in unjudged)
    if (
        result.status != "incomplete"
        or result.error
        or any(m.status == "not_evaluated" for m in others)
    ):
        return "caught"
    return "untried" if unjudged.keys() - unread_by else "survived"


def judge_objects(result: CaseResult, name: str, turn: int | None) -> bool:
    """Whether a judge saw the fault, though the mean over the turns may hide that."""
    own = result.turns[turn].metrics if turn is not None and result.turns[turn:] else []
    return any(m.name == name and m.status == "failed" for m in (*own, *result.metrics))


def cause_of_survival(
    control: CaseResult, mutant: CaseResult, mutation: Mutation, judges: Mapping[str, bool]
) -> str:
    before = {each.name: each.score for each in control.metrics}

    def has_dropped(metric: MetricResult) -> bool:
        is_lower = (metric.score or 0) < (before.get(metric.name) or 0) or judges.get(metric.name)
        return metric.status == "passed" and bool(is_lower)

    if metric := next(filter(has_dropped, mutant.metrics), None):
        return f"{metric.name} drops, but not below its threshold of {metric.threshold:g}."
    if judges and mutation.kind in ("wrong-reply", "tool-error"):
        return f"No judge objects: {listed(judges)}."
    return mutation.unnoticed
