"""Turns a trace and its grades into a case's result."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from evalset_lsp.document.ref import Ref
from evalset_lsp.formats.adk.conversation import text_of
from evalset_lsp.formats.agents_cli.cases import CaseView
from evalset_lsp.formats.agents_cli.running import advice
from evalset_lsp.formats.agents_cli.running.metrics import Metric
from evalset_lsp.results.model import CaseResult, MetricResult, RubricVerdict, ToolCall, TurnResult
from evalset_lsp.results.trace import shown
from evalset_lsp.results.verdict import decided, held_to_threshold
from evalset_lsp.worker.trace import steps_of

Json = dict[str, Any]


def is_answer(row: Any) -> bool:
    score = Ref(row).key("score").value
    is_number = isinstance(score, int | float) and math.isfinite(score)
    return is_number and not row.get("error_message")


def turn_of(case: Json, generated: Json) -> TurnResult:
    """The one turn that the agent answered. Seeded events are not its doing."""
    view = CaseView(Ref(case))
    events = CaseView(Ref(generated)).events[len(view.events) :]
    parts = [part for event in events for part in event.at(("content", "parts")).items()]
    calls = [part.value["function_call"] for part in parts if "function_call" in part.value]
    reply = Ref(generated).at(("responses", 0, "response"))
    as_adks = (
        each.value | {"actions": {"state_delta": each.value.get("state_delta", {})}}
        for each in events
    )
    return TurnResult(
        user_text=text_of(view.message),
        actual_calls=[ToolCall(name=c.get("name", ""), args=c.get("args")) for c in calls],
        expected_response=text_of(view.reference) if view.reference.present else None,
        actual_response=text_of(reply) if reply.present else None,
        trace=shown(step for event in as_adks for step in steps_of(event)),
    )


@dataclass(frozen=True)
class Reader:
    metrics: Sequence[Metric]
    thresholds: Mapping[str, float]  # by name in lower case
    threshold: float | None  # for the others, from 0 to 1

    def result(self, case_id: str, turn: TurnResult, rows: Mapping[str, Any]) -> CaseResult:
        metrics = [self._metric(each, Ref(rows.get(each.name))) for each in self.metrics]
        return decided(CaseResult(id=case_id, status="incomplete", metrics=metrics, turns=[turn]))

    def _metric(self, metric: Metric, row: Ref) -> MetricResult:
        name, score = metric.name, row.key("score").value
        if not is_answer(row.value):
            result = held_to_threshold(name, None, None, _why_unscored(row))
            if row.key("metric_name").present:
                result.advice = advice.for_failed_metric(str(row.value), is_local=metric.is_local)
            return result
        own = self.thresholds.get(name.lower())
        threshold = self.threshold if own is None else own
        result = held_to_threshold(name, score, threshold, row.key("explanation").text)
        result.rubrics = [_rubric(n, v) for n, v in enumerate(row.key("rubric_verdicts").items())]
        if own is None and result.status == "passed" and (score > 1 or metric.has_wider_scale):
            result.status, result.threshold = "not_evaluated", None
            result.reason = f"Its score is {score:g}, on a scale that seems to go beyond 1."
            result.advice = "Give it a pass mark of its own, in the `thresholds` setting."
        return result


def _why_unscored(row: Ref) -> str:
    error = row.key("error_message").text or ""
    if error.startswith("No response found"):
        return "The agent's turn has no text, and agents-cli grades only that."
    if "Returned unexpected type" in error:
        return '`evaluate` returned neither a number nor a dict with "score".'
    if error.startswith("CustomFunctionError("):
        said = error.partition("): ")[2]
        if re.fullmatch(r"'\w+'", said):  # the error's type is not reported
            return f"`evaluate` raised an error, probably for want of the key {said}."
        return f"`evaluate` raised an error: {said}"
    if row.is_object:
        return error or "Its score is not a number."
    return "agents-cli gave no result for it."


def _rubric(position: int, verdict: Ref) -> RubricVerdict:
    rubric = verdict.key("evaluated_rubric")
    return RubricVerdict(
        id=rubric.key("rubric_id").text or str(position + 1),
        text=rubric.at(("content", "property", "description")).text,
        score=float(verdict.key("verdict").value is True),  # the service leaves out `false`
        rationale=verdict.key("reasoning").text,
    )
