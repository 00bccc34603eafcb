"""Reads one case's report from the output file of `uipath eval`."""

import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from evalset_lsp.core.markup import quoted
from evalset_lsp.document.ref import Ref
from evalset_lsp.formats.uipath.code import TRACING
from evalset_lsp.formats.uipath.kinds import EXACT, OUTPUT, SIMILARITY
from evalset_lsp.formats.uipath.metrics import (
    metric_result,
    scaled,
    skipped_criteria,
    unless_gap,
)
from evalset_lsp.formats.uipath.project import Evaluator
from evalset_lsp.formats.uipath.rules.criteria import (
    INVALID_CRITERION,
    custom_criteria,
    unusable_criteria,
)
from evalset_lsp.formats.uipath.running import advice
from evalset_lsp.formats.uipath.running.evidence import THROWN, is_filler
from evalset_lsp.formats.uipath.running.gaps import Behaviour, behaviour_of, gap_in_run
from evalset_lsp.formats.uipath.running.traces import call_limits, trace_of
from evalset_lsp.formats.uipath.scoring import (
    Expectation,
    Scoring,
    expectations,
    has_target,
    written_expectations,
)
from evalset_lsp.processes.tracebacks import users_line, without_traceback
from evalset_lsp.results.errors import error_text
from evalset_lsp.results.model import CaseResult, MetricResult
from evalset_lsp.results.verdict import decided
from evalset_lsp.schema.shape import Shape
from evalset_lsp.schema.validation import validate
from evalset_lsp.worker.uipath.mocks import mock_failure


@dataclass(frozen=True)
class Reader:
    root: Path
    scoring: Scoring
    case_shape: Shape | None
    threshold: float | None
    max_repeats: int

    def limits(self, case: Ref) -> dict[str, int]:
        return call_limits(case, self.scoring, self.max_repeats)

    def result(self, case: Ref, report: Ref, unscored: Mapping[str, str]) -> CaseResult:
        """`unscored` says, by evaluator, why the report has no row for it."""
        execution = report.key("agentExecutionOutput")
        outcome, state = execution.key("result"), execution.at(("result", "status")).value
        outputs = (e.value.value for e in expectations(case, self.scoring) if e.kind.key == OUTPUT)
        result = CaseResult(
            id=case.key("id").value,
            status="error",
            expected_output=max(outputs, key=lambda each: len(json.dumps(each)), default=None),
            actual_output=None if state == "faulted" else outcome.key("output").value,
            seconds=execution.key("execution_time").value,
            trace=trace_of(report, self.limits(case)),
        )
        if execution.key("trace").is_object:
            calls = behaviour_of(execution).calls
            result.tools_called = [str(each.key("tool.name").value) for each in calls]
        rows = report.key("evaluationRunResults").items()
        rows = [row for row in rows if not row.key("isLineResult").value]
        if state != "successful" and any(each.kind == "stop" for each in result.trace):
            result.tools_called = [each.name or "" for each in result.trace if each.kind == "call"]
            result.seconds = None
            return decided(result)
        if state == "faulted":
            detail = outcome.at(("error", "detail")).text or "UiPath kept no reason."
            raised = without_traceback(detail.removeprefix("Error: "))
            result.error = mock_failure(detail) or error_text(raised)
            result.error_at = users_line(detail, self.root)
        elif state == "suspended":
            result.status = "incomplete"
            result.error = "The agent suspended to wait for something, so nothing was scored."
        elif state != "successful":
            result.status = "incomplete"
            result.error = f"UiPath does not say that the agent succeeded: its status is {state}."
        elif any(map(is_filler, rows)):
            result.error = self._why_abandoned(case)
        else:
            result.metrics = list(self._metrics(case, rows, behaviour_of(execution), unscored))
            return decided(result)
        return result

    def _metrics(
        self, case: Ref, rows: list[Ref], seen: Behaviour, unscored: Mapping[str, str]
    ) -> Iterator[MetricResult]:
        """One for each evaluator that the case asks for, whether or not UiPath ran it."""
        scoring = self.scoring
        expected = {each.evaluator: each for each in written_expectations(case, scoring)}
        scored = dict(_paired(rows, scoring))
        for evaluator in dict.fromkeys((*scored, *scoring.requested(case))):
            if evaluator in scored:
                yield self._metric(evaluator, expected.get(evaluator), scored[evaluator], seen)
            else:
                reason = unscored.get(evaluator.id or "", "UiPath gave no result for it.")
                yield _unscored(scoring.title(evaluator), reason)
        yield from skipped_criteria(case, scoring)

    def _metric(
        self, evaluator: Evaluator, expected: Expectation | None, row: Ref, seen: Behaviour
    ) -> MetricResult:
        title, lack = self.scoring.title(evaluator), _lack(expected, seen.output)
        details, score = row.key("details"), row.key("score").value
        lines = details.key("line_by_line_results")
        if failure := _failure(title, details, lack):
            return failure
        if lines.value == []:
            return _unscored(title, "Neither output has a line, so nothing was compared.")
        if lack and score and not lines.present and evaluator.kind in (EXACT, SIMILARITY):
            return _unscored(
                title, f"{lack}, so UiPath gave full marks without comparing anything."
            )
        if not isinstance(score, int | float) or not math.isfinite(score):
            return _unscored(title, "Its score is not a number.")
        scale = self.scoring.range_of(evaluator)
        metric = scaled(title, score, scale, self.threshold, _told(details))
        if expected is None:
            return metric
        if expected.kind.method == "tools" and not seen.calls and not score:
            metric.reason = _why_no_calls(self.scoring)
        return unless_gap(metric, gap_in_run(expected, self.scoring, seen, row))

    def _why_abandoned(self, case: Ref) -> str:
        """UiPath's output file does not say, but our own checks usually can."""
        findings = validate(self.case_shape, case.value) if self.case_shape else []
        findings += (*unusable_criteria(case, self.scoring), *custom_criteria(case, self.scoring))
        causes = (each.message for each in findings if each.code == INVALID_CRITERION.code)
        # Our checks know every built-in evaluator, which leaves the custom ones.
        custom = [quoted(each.name) for each in self.scoring.requested(case) if each.source]
        suspects = " or ".join(custom) or "an evaluator"
        usual = f"Its criteria may not fit {suspects}. The run's output has UiPath's reason."
        return f"The case could not be scored. {next(causes, usual)}"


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


def _unscored(title: str, reason: str) -> MetricResult:
    return metric_result(title, None, None, reason)


def _failure(title: str, details: Ref, lack: str | None) -> MetricResult | None:
    """UiPath records 0 for an evaluator that raised, and for each line on which it did."""
    lines = details.key("line_by_line_results").items()
    texts = [each.key("details").text or "" for each in lines] or [details.text or ""]
    thrown = [text for text in texts if text.startswith(THROWN)]
    if not thrown:
        return None
    cause = without_traceback(thrown[0].removeprefix(THROWN))
    if len(thrown) < len(texts):
        metric = _unscored(title, f"It failed on {len(thrown)} of {len(texts)} lines: {cause}")
    else:
        metric = _unscored(title, f"{lack}." if lack else cause)
    metric.advice = advice.hint_for(cause)
    return metric


def _why_no_calls(scoring: Scoring) -> str:
    """The zero stands: an agent that traces its tools may really have called none."""
    cause = "The trace has no tool call, for which UiPath gives 0 unless the criteria are empty."
    if scoring.code.traces_nothing:
        return f"{cause} The agent traces no tool: mark each with {TRACING}."
    return f"{cause} A plain function counts as a tool only with {TRACING}."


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
