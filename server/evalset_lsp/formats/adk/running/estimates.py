"""How many judge calls a case takes, worked out from the files so that a lens can say it."""

from collections import Counter
from collections.abc import Callable
from typing import Any

from evalset_lsp.core.digest import digest
from evalset_lsp.formats.adk.conversation import CaseView, TurnView
from evalset_lsp.formats.adk.criteria import Config, Criterion
from evalset_lsp.formats.adk.running.shapes import snake_keys

_DEFAULT_SAMPLES = 5
# One call splits the reply into sentences and one labels them, whatever `num_samples` says.
_FIXED_CALLS = {"hallucinations_v1": 2}


def judge_requests(config: Config, view: Callable[[], CaseView]) -> dict[str, int]:
    """See `Running.judge_requests`."""
    judged = [each for each in config.criteria.values() if each.metric and each.metric.judge]
    if not judged:
        return {}
    case, requests = view(), Counter[str]()
    for criterion in judged:
        options, calls = _options(criterion)
        is_once = "multi_turn" in criterion.name
        turns: list[TurnView | None] = [*case.turns] or [None]
        for number, turn in list(enumerate(turns))[-1 if is_once else 0 :]:
            key = digest([criterion.name, options, number, _carried(criterion, case, turn)])[:8]
            kept = "!" if criterion.metric and criterion.metric.judge == "vertex" else ""
            requests[f"{'' if turn or is_once else '*'}{key}{kept}"] += calls
    return dict(requests)


def _options(criterion: Criterion) -> tuple[Any, int]:
    """Those that reach the judge, and the calls for each turn."""
    assert criterion.metric
    options = snake_keys(criterion.ref.value) if criterion.ref.is_object else {}
    if criterion.metric.judge == "vertex":
        return options, 1
    options.pop("threshold", None)
    model = options.get("judge_model_options")
    samples = model.pop("num_samples", None) if isinstance(model, dict) else None
    calls = samples if isinstance(samples, int) else _DEFAULT_SAMPLES
    return {k: v for k, v in options.items() if v}, _FIXED_CALLS.get(criterion.name, calls)


def _carried(criterion: Criterion, case: CaseView, turn: TurnView | None) -> Any:
    assert criterion.metric
    if criterion.metric.needs_reference:
        return turn.response_text if turn else None
    owners = [case.ref, turn.ref] if turn else [case.ref]
    rubrics = (rubric for owner in owners for rubric in owner.key("rubrics").items())
    kind = criterion.metric.rubric_type
    return [each.value for each in rubrics if kind and each.key("type").value == kind]
