"""Turns the service's rows, which know a case only by its name, into results."""

import json
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

from evalset_lsp.core.markup import counted, quoted
from evalset_lsp.core.naming import free_name
from evalset_lsp.document.ref import Ref
from evalset_lsp.runs.job import PlannedCase
from evalset_lsp.runs.model import CaseResult, CaseStatus
from evalset_lsp.uipath.cloud import answers
from evalset_lsp.uipath.cloud.program import UPLOAD
from evalset_lsp.uipath.verdicts import case_status, metric_result


def case_results(
    rows: Sequence[Ref],
    cases: Sequence[PlannedCase],
    evaluator_names: Collection[str],
    threshold: float | None,
    *,
    is_over: bool = True,
) -> list[CaseResult]:
    """One for each of `cases`, then one for each row that is not certainly one of them."""
    scored = zip(rows, answers.scores_by_row(rows, evaluator_names), strict=True)
    results = [_result(row, score, named, threshold) for row, (score, named) in scored]
    theirs, ours = Counter(r.name for r in results), Counter(case.name for case in cases)
    paired = {r.name: r for r in results if theirs[r.name] == ours[r.name] == 1}
    found = []
    for case in cases:
        if result := paired.get(case.name):
            result.id = case.id
        else:
            reason = _why_unpaired(case, theirs[case.name], ours[case.name], is_over)
            result = CaseResult(id=case.id, name=case.name, status="incomplete", error=reason)
        found.append(result)
    taken = {case.id for case in cases}
    for result in results:
        if result.name not in paired:
            result.id = free_name(f"cloud/{result.name}", taken)
            taken.add(result.id)
            if not ours[result.name]:
                result.stale_reason = "Only the uploaded copy of the set has this case."
            found.append(result)
    return found


def _why_unpaired(case: PlannedCase, rows: int, namesakes: int, is_over: bool) -> str:
    name = quoted(case.name or "")
    if rows:
        return (
            f"The service identifies cases by name, and gave {counted(rows, 'result')} for the "
            f"{counted(namesakes, 'case')} named {name}. They are listed on their own."
        )
    if not is_over:
        return "The service has not finished this case."
    return f"The run had no case named {name}, so the uploaded set lacks it. {UPLOAD}."


def _result(
    row: Ref, score: float | None, named: dict[str, float | None], threshold: float | None
) -> CaseResult:
    state, error = answers.status_of(row.key("Status")), answers.text_of(row.key("Error"))
    if not named and score is not None:
        named = {"score": score}
    reasons = _justifications(row.key("Justifications"), named)
    metrics = [
        metric_result(name, each, threshold, reasons.get(name)) for name, each in named.items()
    ]
    status: CaseStatus
    if state == "failed":
        # Its zeros are not scores.
        metrics = [metric for metric in metrics if metric.score]
        status, error = "error", error or "The service reports a failure, and gives no reason."
    elif error:
        status = "error"
    elif state != "completed":
        status, error = "incomplete", "The service has not finished this case."
    else:
        status = case_status(metrics)
    return CaseResult(
        id="",
        name=row.key("TestCase").text or "",
        status=status,
        error=error,
        metrics=metrics,
        seconds=answers.seconds_of(row.key("Duration")),
        tokens=answers.count_of(row.key("Tokens")),
    )


def _justifications(given: Ref, names: Collection[str]) -> dict[str, str]:
    """Their shape is not documented. What cannot be told apart goes with the first evaluator."""
    if not given.value or not answers.text_of(given) or not names:
        return {}
    by_name = {each.name: _as_text(each.value) for each in given.members()}
    if by_name and by_name.keys() <= set(names):
        return by_name
    parts = [each.value for each in given.items()] or [given.value]
    return {next(iter(names)): "\n".join(map(_as_text, parts))}


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
