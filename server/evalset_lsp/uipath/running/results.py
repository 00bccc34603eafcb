"""Reads one case's report from the output file of `uipath eval`."""

import json
import math
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from evalset_lsp.core.markup import quoted
from evalset_lsp.document.ref import Ref
from evalset_lsp.runs.model import CaseResult, MetricResult, Repetitions
from evalset_lsp.schema.shape import Shape
from evalset_lsp.schema.validation import validate
from evalset_lsp.uipath.kinds import EXACT, OUTPUT, SIMILARITY
from evalset_lsp.uipath.project import Evaluator
from evalset_lsp.uipath.rules.criteria import INVALID_CRITERION, custom_criteria, unusable_criteria
from evalset_lsp.uipath.running import advice
from evalset_lsp.uipath.scoring import (
    Expectation,
    Scoring,
    expectations,
    has_target,
    is_conversation,
)
from evalset_lsp.uipath.verdicts import case_status, metric_result

_THROWN = "Exception thrown by evaluator:"
_WORST_FIRST = ("error", "failed", "incomplete", "passed", "scored")


@dataclass(frozen=True)
class Reader:
    root: Path
    scoring: Scoring
    case_shape: Shape | None
    threshold: float | None

    def result(self, case: Ref, report: Ref) -> CaseResult:
        execution = report.key("agentExecutionOutput")
        outcome, state = execution.key("result"), execution.at(("result", "status")).value
        outputs = (e.value.value for e in expectations(case, self.scoring) if e.kind.key == OUTPUT)
        result = CaseResult(
            id=case.key("id").value,
            status="error",
            expected_output=max(outputs, key=lambda each: len(json.dumps(each)), default=None),
            actual_output=None if state == "faulted" else outcome.key("output").value,
            seconds=execution.key("execution_time").value,
        )
        rows = report.key("evaluationRunResults").items()
        rows = [row for row in rows if not row.key("isLineResult").value]
        if state == "faulted":
            detail = outcome.at(("error", "detail")).text or "UiPath kept no reason."
            result.error = advice.without_traceback(detail.removeprefix("Error: "))
            result.error_at = advice.users_line(detail, self.root)
        elif state == "suspended":
            result.status = "incomplete"
            result.error = "The agent suspended to wait for something, so nothing was scored."
        elif any(map(_is_filler, rows)):
            result.error = self._why_abandoned(case)
        else:
            result.metrics = list(self._metrics(case, rows, result.actual_output))
            result.status = case_status(result.metrics)
        return result

    def _metrics(self, case: Ref, rows: list[Ref], actual: object) -> Iterator[MetricResult]:
        known = () if is_conversation(case) else expectations(case, self.scoring)
        expected = {each.evaluator: each for each in known}
        for evaluator, row in _paired(rows, self.scoring):
            lack = _lack(expected.get(evaluator), actual)
            yield _metric(self.scoring.title(evaluator), evaluator, row, self.threshold, lack)

    def _why_abandoned(self, case: Ref) -> str:
        """UiPath's output file does not say, but our own checks usually can."""
        findings = validate(self.case_shape, case.value) if self.case_shape else []
        findings += (*unusable_criteria(case, self.scoring), *custom_criteria(case, self.scoring))
        causes = (each.message for each in findings if each.code == INVALID_CRITERION.code)
        usual = "Its criteria may not fit an evaluator. The run's output has UiPath's reason."
        return f"The case could not be scored. {next(causes, usual)}"


def _is_filler(row: Ref) -> bool:
    """The zero that each evaluator gets when scoring throws."""
    result = row.key("result")
    return result.key("evaluationTime").value is None and not result.key("details").present


def _paired(rows: list[Ref], scoring: Scoring) -> list[tuple[Evaluator, Ref]]:
    """In the order of the refs. Two files may have one id, and then the name decides."""
    pairs, left = [], list(rows)
    for evaluator in scoring.evaluators:
        own = [row for row in left if row.key("evaluatorId").value == evaluator.id]
        if own:
            row = max(own, key=lambda row: row.key("evaluatorName").value == evaluator.name)
            left.remove(row)
            pairs.append((evaluator, row.key("result")))
    return pairs


def _lack(expectation: Expectation | None, actual: object) -> str | None:
    """What is missing for an evaluator to have anything to compare."""
    if expectation is None:
        return None
    if absent := expectation.absent_targets():
        return f"The expected output has no {quoted(absent[0].value)}"
    if expectation.kind is SIMILARITY and expectation.output == {}:
        return "The expected output is empty"
    # A low-code similarity rightly scores 0 for what the agent left out.
    if expectation.kind is not SIMILARITY or expectation.evaluator.flavour == "coded":
        for key in expectation.evaluator.targets:
            if not has_target(actual, key.value):
                return f"The agent's output has no {quoted(key.value)}"
    return None


def _metric(
    title: str, evaluator: Evaluator, row: Ref, threshold: float | None, lack: str | None
) -> MetricResult:
    details, score = row.key("details"), row.key("score").value
    lines = details.key("line_by_line_results").items()
    texts = [each.key("details").text or "" for each in lines] or [details.text or ""]
    if all(text.startswith(_THROWN) for text in texts):
        reason = advice.without_traceback(texts[0].removeprefix(_THROWN))
        metric = metric_result(title, None, threshold, f"{lack}." if lack else reason)
        metric.advice = advice.hint_for(reason)
        return metric
    if lack and score and not lines and evaluator.kind in (EXACT, SIMILARITY):
        reason = f"{lack}, so UiPath gave full marks without comparing anything."
        return metric_result(title, None, threshold, reason)
    if not isinstance(score, int | float) or not math.isfinite(score):
        return metric_result(title, None, threshold, "Its score is not a number.")
    # Lines that pass or fail average to 0-1 in either format, and a custom evaluator's True is 100.
    counts_lines = lines and evaluator.kind and evaluator.kind.method in ("exact", "csv")
    is_percentage = score > 1 or (evaluator.flavour == "low-code" and not counts_lines)
    return metric_result(title, score / 100 if is_percentage else score, threshold, _told(details))


def _told(details: Ref) -> str | None:
    """An evaluator's details as prose."""
    if not details.is_object:
        return details.text
    if justification := details.key("justification").text:
        return justification
    if lines := details.key("line_by_line_results").items():
        return (
            "; ".join(
                f"line {line.key('line_number').value}: expected {_shown(line.key('expected'))}, "
                f"got {_shown(line.key('actual'))}"
                for line in lines
                if line.key("expected").value != line.key("actual").value
            )
            or None
        )
    return "; ".join(f"{each.name.replace('_', ' ')}: {_shown(each)}" for each in details.members())


def _shown(detail: Ref) -> str:
    return detail.text or json.dumps(detail.value, ensure_ascii=False)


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
        result.status = case_status(result.metrics)
    return result


def _mean(shown: MetricResult, runs: list[MetricResult]) -> MetricResult:
    if skipped := next((each for each in runs if each.score is None), None):
        return skipped
    scores = [each.score or 0 for each in runs]
    metric = metric_result(shown.name, statistics.mean(scores), shown.threshold, shown.reason)
    metric.scores = scores
    return metric
