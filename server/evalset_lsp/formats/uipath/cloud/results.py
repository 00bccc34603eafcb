"""Turns the service's rows, which know a case only by its name, into results."""

import json
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from evalset_lsp.core.markup import counted, quoted
from evalset_lsp.core.naming import free_name
from evalset_lsp.document.ref import Ref
from evalset_lsp.formats.interface.job import PlannedCase
from evalset_lsp.formats.interface.pass_marks import YES
from evalset_lsp.formats.uipath.cloud import answers
from evalset_lsp.formats.uipath.cloud.program import UPDATE
from evalset_lsp.formats.uipath.gaps import certain_gap
from evalset_lsp.formats.uipath.metrics import (
    metric_result,
    scaled,
    skipped_criteria,
    unless_gap,
)
from evalset_lsp.formats.uipath.scales import ScoreRange
from evalset_lsp.formats.uipath.scoring import Scoring, written_expectations
from evalset_lsp.results.model import CaseResult, CaseStatus
from evalset_lsp.results.verdict import decided

NO_TRACE = "The service sends no trace, so these verdicts rest on its status and scores alone."


def case_results(
    rows: Sequence[Ref],
    cases: Sequence[PlannedCase],
    evaluator_names: Collection[str],
    threshold: float | None,
    *,
    run_id: str,
    is_over: bool = True,
    yes_or_no: Collection[str] = (),
    own_scales: Mapping[str, ScoreRange | None] | None = None,
) -> list[CaseResult]:
    """One for each of `cases`, then one for each row that is not certainly one of them."""
    scales = own_scales or {}
    scored = zip(rows, answers.scores_by_row(rows, evaluator_names, scales), strict=True)
    marks = dict.fromkeys(yes_or_no if threshold is None else (), YES)
    results = [
        _result(row, score, named, lambda name: marks.get(name, threshold), scales, run_id)
        for row, (score, named) in scored
    ]
    theirs, ours = Counter(r.name for r in results), Counter(case.name for case in cases)
    paired = {r.name: r for r in results if theirs[r.name] == ours[r.name] == 1}
    found = []
    for case in cases:
        if result := paired.get(case.name):
            result.id = case.id
        else:
            reason = _why_unpaired(case, theirs[case.name], ours[case.name], is_over)
            result = CaseResult(id=case.id, name=case.name, status="incomplete", error=reason)
            result.cloud_run_id = run_id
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


def withhold_unchecked(result: CaseResult, case: Ref, scoring: Scoring) -> None:
    """The service sends no output or trace, so only the gaps that the files show count here."""
    if not result.has_no_failure:
        return
    expected = written_expectations(case, scoring)
    gaps = {e.evaluator.name: gap for e in expected if (gap := certain_gap(e, scoring))}
    reported = {metric.name for metric in result.metrics}
    result.metrics = [unless_gap(each, gaps.get(each.name)) for each in result.metrics]
    # Under names that are not ours, there is no telling which evaluator is missing.
    if reported <= {each.name for each in scoring.evaluators}:
        absent = (each.name for each in scoring.requested(case) if each.name not in reported)
        reason = "The service gave no score for it."
        result.metrics += [metric_result(name, None, None, reason) for name in absent]
    result.metrics += skipped_criteria(case, scoring)
    result.status = decided(result).status


def _why_unpaired(case: PlannedCase, rows: int, namesakes: int, is_over: bool) -> str:
    name = quoted(case.name or "")
    if rows:
        return (
            f"The service identifies cases by name, and gave {counted(rows, 'result')} for the "
            f"{counted(namesakes, 'case')} named {name}. They are listed on their own."
        )
    if not is_over:
        return "The service has not finished this case."
    return f"The run had no case named {name}, so the uploaded set lacks it. {UPDATE}"


def _result(
    row: Ref,
    score: float | None,
    named: dict[str, float | None],
    mark_of: Callable[[str], float | None],
    scales: Mapping[str, ScoreRange | None],
    run_id: str,
) -> CaseResult:
    state, error = answers.status_of(row.key("Status")), answers.text_of(row.key("Error"))
    if not named and score is not None:
        named = {"score": score}
        if scales:  # a mean over different scales has none
            scales = {"score": None}
    reasons = _justifications(row.key("Justifications"), named)
    metrics = [
        scaled(name, each, scales[name], mark_of(name), reasons.get(name))
        if name in scales and each is not None
        else metric_result(name, each, mark_of(name), reasons.get(name))
        for name, each in named.items()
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
        status = "incomplete"
    result = CaseResult(
        id="",
        name=row.key("TestCase").text or "",
        status=status,
        error=error,
        metrics=metrics,
        seconds=answers.seconds_of(row.key("Duration")),
        tokens=answers.count_of(row.key("Tokens")),
        cloud_run_id=run_id,
    )
    return result if error else decided(result)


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
