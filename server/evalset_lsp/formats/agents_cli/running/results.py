"""Turns a trace and its grades into a case's result."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from evalset_lsp.core.settings import Settings
from evalset_lsp.document.ref import Ref
from evalset_lsp.formats.adk.conversation import text_of
from evalset_lsp.formats.adk.running.turns import OTHER_OUTPUT, has_other_output, unfinished_turns
from evalset_lsp.formats.agents_cli.cases import CaseView
from evalset_lsp.formats.agents_cli.running import advice
from evalset_lsp.formats.agents_cli.running.metrics import Metric
from evalset_lsp.formats.agents_cli.scales import Scale, how_to_mark, pass_mark
from evalset_lsp.results.errors import error_text
from evalset_lsp.results.model import (
    CaseResult,
    MetricResult,
    RubricVerdict,
    SourceLine,
    TurnResult,
)
from evalset_lsp.results.trace import is_abnormal, troubles
from evalset_lsp.results.verdict import decided, held_to_threshold, leave_unchecked
from evalset_lsp.worker.trace import Step, Turn, steps_of

Json = dict[str, Any]

STEPS = "steps"  # our trace, beside the keys that agents-cli adds to a case
_THOUGHTS = "agents-cli grades the model's thoughts as part of its reply."
_OTHER_OUTPUT = f"{OTHER_OUTPUT}, which is not the text that agents-cli grades."
_WAYS_OUT = {
    _THOUGHTS: "Turn off `include_thoughts` in the agent's thinking config.",
    _OTHER_OUTPUT: "Have the workflow's last node send its output as a message too.",
}
_UNREAD = (
    'No metric compares the reply with "reference". Add one that does, such as '
    "final_response_match, to the config's `metrics_to_run`."
)


def is_answer(row: Any) -> bool:
    score = Ref(row).key("score").value
    is_number = isinstance(score, int | float) and math.isfinite(score)
    return is_number and not row.get("error_message")


def turn_of(case: Json, generated: Json) -> TurnResult:
    """The one turn that the agent answered. Seeded events are not its doing."""
    view = CaseView(Ref(case))
    events = CaseView(Ref(generated)).events[len(view.events) :]
    as_adks = (
        each.value | {"actions": {"state_delta": each.value.get("state_delta", {})}}
        for each in events
    )
    steps = generated.get(STEPS) or [step for event in as_adks for step in steps_of(event)]
    # agents-cli grades all text of the last event that has some, and thoughts are text.
    texts = [
        [part for part in event.at(("content", "parts")).items() if part.key("text").text]
        for event in reversed(events)
    ]
    said = ("".join(p.value["text"] for p in each if not p.key("thought").value) for each in texts)
    turn = unfinished_turn(case, steps)
    turn.actual_response = next(filter(None, said), None)
    if has_other_output(steps, turn.actual_response or ""):
        turn.note = _OTHER_OUTPUT
    elif any(part.key("thought").value for part in next(filter(None, texts), [])):
        turn.note = _THOUGHTS
    return turn


def unfinished_turn(case: Json, steps: Sequence[Step]) -> TurnResult:
    view = CaseView(Ref(case))
    (turn,) = unfinished_turns(
        [Turn(user=text_of(view.message), invocation_id=None, steps=[*steps])]
    )
    turn.expected_response = text_of(view.reference) if view.reference.present else None
    return turn


def dropped_result(case_id: str, turn: TurnResult, error: str, at: SourceLine | None) -> CaseResult:
    """A turn that we stopped has failed. The trace says best how an answer ended."""
    result = CaseResult(id=case_id, status="error", turns=[turn] if turn.trace else [])
    if any(step.kind == "stop" for step in turn.trace):
        return decided(result)
    answers = [step for step in turn.trace if step.kind == "answer"]
    if not at and answers and turn.trace[-1].name == "ERROR":
        error = error_text(answers[-1].text)
    elif not at and answers and is_abnormal(answers[-1]) and answers[-1].name != "ERROR":
        error = f"{troubles(answers[-1:])[0].text} agents-cli dropped this case."
    return result.model_copy(update={"error": error, "error_at": at})


@dataclass(frozen=True)
class Reader:
    metrics: Sequence[Metric]
    settings: Settings

    def result(self, case_id: str, turn: TurnResult, rows: Mapping[str, Any]) -> CaseResult:
        result = CaseResult(id=case_id, status="incomplete", turns=[turn])
        for metric in self.metrics:
            result.metrics.append(scored := self._metric(metric, Ref(rows.get(metric.name))))
            if turn.note and scored.score is not None and metric.may_read("response"):
                leave_unchecked(scored, turn.note)
                scored.advice = _WAYS_OUT[turn.note]
        if turn.expected_response and not any(each.may_read("reference") for each in self.metrics):
            result.notes["reply not checked"] = _UNREAD
        return decided(result)

    def _metric(self, metric: Metric, row: Ref) -> MetricResult:
        name, score, settings = metric.name, row.key("score").value, self.settings
        if not is_answer(row.value):
            result = held_to_threshold(name, None, None, _why_unscored(row))
            if row.key("metric_name").present:
                result.advice = advice.for_failed_metric(str(row.value), is_local=metric.is_local)
            return result
        scale = metric.scale
        if score > (scale.highest or math.inf):
            scale = Scale()  # the score proves it wrong
        mark = pass_mark(name, scale, settings)
        # On any scale, a score below `threshold` fails.
        threshold = settings.threshold if mark is None else mark
        result = held_to_threshold(name, score, threshold, row.key("explanation").text)
        result.rubrics = [_rubric(n, v) for n, v in enumerate(row.key("rubric_verdicts").items())]
        if mark is None and result.status == "passed":
            result.status, result.threshold = "not_evaluated", None
            doubt = f"goes up to {scale.highest:g}" if scale.highest else "may go beyond 1"
            result.reason = f"Its score is {score:g}, on a scale that {doubt}."
        if mark is None and result.status != "failed":
            result.advice = how_to_mark(name, scale, settings)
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
        is_generated=True,
    )
