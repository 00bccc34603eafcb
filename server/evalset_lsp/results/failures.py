"""Why a case did not pass: one cause at a time, and as two texts to compare."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from evalset_lsp.core.markup import listed, one_line, printable, quoted
from evalset_lsp.results.alignment import Step, as_met, call_problems, call_text, value_text
from evalset_lsp.results.labels import score_and_threshold, score_text
from evalset_lsp.results.model import (
    CaseResult,
    MetricResult,
    RubricVerdict,
    Subject,
    ToolCall,
    TurnResult,
)
from evalset_lsp.worker.model_errors import without_payload

_MAX_MESSAGE = 900
_Kind = Literal["failed", "skipped", "error"]
_KINDS: dict[str, _Kind] = {"failed": "failed", "incomplete": "skipped"}


@dataclass(frozen=True)
class Failure:
    message: str
    kind: _Kind = "failed"
    subject: Subject = "other"
    turn: int | None = None
    call: int | None = None  # index into the turn's expected calls
    argument: str | None = None
    metric: str | None = None  # set where no turn shows the cause
    rubric: str | None = None  # the id of a check, or a key of the state
    way: str = field(default="", compare=False)  # the same whenever it fails like this
    detail: str | None = field(
        default=None, compare=False
    )  # where the message is too long for a label

    @property
    def reason(self) -> str:
        """To follow the metric's score."""
        return self.detail or self.message

    @property
    def located_message(self) -> str:
        """For reports, where nothing else shows the turn."""
        return self.message if self.turn is None else f"Turn {self.turn + 1}: {self.message}"


def failures(result: CaseResult) -> list[Failure]:
    """Only metrics that failed for the whole case count, whatever single turns scored."""
    if result.succeeded:
        return []
    kind = _KINDS.get(result.status, "error")
    found = [Failure(result.error, kind, way=f"ends as {result.status}")] if result.error else []
    for metric in result.metrics:
        if metric.status == "failed":
            found += metric_failures(result, metric)
            if metric.gap:
                found.append(_gap_failure(result, metric.gap))
        elif metric.status == "not_evaluated" and metric.requested and metric.gap:
            found.append(_gap_failure(result, metric.gap))
        elif metric.status == "not_evaluated" and metric.requested:
            found.append(Failure(_skip_message(metric), "skipped", metric=metric.name))
        elif metric.lacks_threshold and result.status == "scored":
            found.append(Failure(_no_threshold_message(metric), "skipped", metric=metric.name))
    if result.stale_reason:
        found.append(Failure(result.stale_reason, "skipped"))
    if not found and result.status == "incomplete":
        found.append(Failure(why_unchecked(result), "skipped"))
    elif not found:
        found.append(Failure("The runner gave no reason for this result.", kind))
    return list(dict.fromkeys(replace(f, message=one_line(f.message, _MAX_MESSAGE)) for f in found))


def metric_failures(result: CaseResult, metric: MetricResult) -> list[Failure]:
    found = _turn_failures(result, metric) or _general_failures(metric)
    return [replace(each, message=one_line(each.message, _MAX_MESSAGE)) for each in found]


def why_unchecked(result: CaseResult) -> str:
    if idle := [metric for metric in result.metrics if metric.is_idle]:
        return " ".join(["Nothing was checked.", *(f"{m.name}: {m.reason}" for m in idle)])
    if any(metric.requested for metric in result.metrics):
        return "No metric can fail under its threshold, so nothing was checked."
    return "No metric was requested, so nothing was checked."


def _no_threshold_message(metric: MetricResult) -> str:
    way_out = metric.advice or "Give it one in the `threshold` setting."
    return (
        f"{metric.name} has no pass mark, so its {score_text(metric.score)} is no pass. {way_out}"
    )


def _gap_failure(result: CaseResult, gap: str) -> Failure:
    """One for all the metrics that share it."""
    alike = [each for each in result.metrics if each.gap == gap]
    names, advice = listed(each.name for each in alike), alike[0].advice or ""
    text = f"{gap} So {names} did not check everything. {advice}"
    return Failure(text, "skipped", metric=alike[0].name)


def _skip_message(metric: MetricResult) -> str:
    reason = without_payload(metric.reason or "the runner gave no reason").rstrip(".")
    return f"{metric.name} was not evaluated: {one_line(reason, 400)}. {metric.advice or ''}"


def _turn_failures(result: CaseResult, overall: MetricResult) -> list[Failure]:
    return [
        replace(failure, turn=index, message=f"{failure.message} {turn.note or ''}")
        for index, turn in enumerate(result.turns)
        for metric in turn.metrics
        if metric.name == overall.name and metric.status == "failed"
        for failure in _causes(turn, metric)
    ]


def _causes(turn: TurnResult, metric: MetricResult) -> list[Failure]:
    if metric.subject == "calls" and (problems := call_problems(turn, metric)):
        return [failure for step in problems for failure in _call_failures(step)]
    if metric.subject == "response":
        facts = "" if turn.expected_response else "This turn has no expected response. "
        if turn.actual_response:
            facts += f"The agent answered {quoted(turn.actual_response)}"
        else:
            facts += "The agent said nothing."
        judged = None if metric.gap else metric.reason
        message = f"{_shortfall(metric)} {facts}" + (f" The judge: {judged}" if judged else "")
        return [Failure(message, subject="response", way=metric.name, detail=judged or facts)]
    return _general_failures(metric)


def _general_failures(metric: MetricResult) -> list[Failure]:
    if metric.subject in ("checks", "state") and (unmet := list(_unmet(metric))):
        return unmet
    whole = Failure("", subject=metric.subject, metric=metric.name, way=metric.name)
    detail = metric.reason or f"The threshold is {score_and_threshold(metric)[1]}."
    return [
        replace(
            whole,
            message=f"Rubric {quoted(rubric.id)} failed"
            f"{f' (yes in {rubric.vote})' if rubric.vote else ''}: "
            f"{rubric.rationale or 'the judge gave no rationale.'}",
            way=whole.way if rubric.is_generated else f"{whole.way} {rubric.id}",
        )
        for rubric in metric.rubrics
        if rubric.score is not None and rubric.score < 1
    ] or [replace(whole, message=f"{_shortfall(metric)} {metric.reason or ''}", detail=detail)]


def check_message(verdict: RubricVerdict) -> str:
    return f"Check failed: {one_line(verdict.text or verdict.id, 200)}. {verdict.rationale}"


def _unmet(metric: MetricResult) -> Iterator[Failure]:
    for each in (rubric for rubric in metric.rubrics if rubric.score == 0):
        if metric.subject == "state":
            difference = one_line(each.rationale or "", 400)
            message = f"The final state's {quoted(each.id)} differs. {difference} {metric.reason}"
        else:
            message = check_message(each)
        yield Failure(message, subject=metric.subject, rubric=each.id, way=each.text or each.id)


def _shortfall(metric: MetricResult) -> str:
    if metric.score is None or metric.threshold is None:
        return f"{metric.name} failed."
    score, threshold = score_and_threshold(metric)
    vote = f" (yes in {metric.vote})" if metric.vote else ""
    return f"{metric.name} is {score}{vote}, and the threshold is {threshold}."


def _call_failures(step: Step) -> Iterator[Failure]:
    def failure(message: str, argument: str | None = None) -> Failure:
        call = step.expected or step.actual
        way = " ".join(filter(None, [step.kind, call.name if call else None, argument]))
        return Failure(message, subject="calls", call=step.index, argument=argument, way=way)

    if step.expected and step.actual:
        if step.kind == "moved":
            yield failure(f"The agent called {quoted(step.actual.name)} in another order.")
        for name in step.differing_arguments:
            whole = failure(argument_difference(step.expected, step.actual, name), name)
            yield replace(whole, detail=f"{quoted(name)} {_how(step.expected, step.actual, name)}")
    elif step.expected:
        yield failure(f"The agent did not call {quoted(step.expected.name)}.")
    elif step.actual:
        yield failure(
            f"The agent called {one_line(call_text(step.actual))}, which is not expected."
        )


def argument_difference(expected: ToolCall, actual: ToolCall, name: str) -> str:
    return f"Argument {quoted(name)} of {quoted(expected.name)} {_how(expected, actual, name)}"


def _how(expected: ToolCall, actual: ToolCall, name: str) -> str:
    wanted, sent = (
        one_line(value_text(call.args[name]), 120) if call.args and name in call.args else None
        for call in (expected, actual)
    )
    if sent is None:
        return f"was not sent; expected {wanted}."
    return f"was {sent}; expected {wanted or 'none'}."


def expected_and_actual(result: CaseResult) -> tuple[str, str]:
    """Two texts in one layout, so that a diff view shows only what differed."""
    if not result.turns:
        actual = result.error if result.actual_output is None else result.actual_output
        return output_text(result.expected_output) + "\n", output_text(actual) + "\n"
    turns = list(enumerate(result.turns, 1))
    return (
        "\n".join(_turn_text(n, t, as_met(t), t.expected_response) for n, t in turns),
        "\n".join(_turn_text(n, t, t.actual_calls, t.actual_response) for n, t in turns),
    )


def output_text(output: Any) -> str:
    if output is None or isinstance(output, str):
        return printable(output or "")
    return printable(json.dumps(output, indent=2, ensure_ascii=False, sort_keys=True))


def _turn_text(
    number: int, turn: TurnResult, calls: list[ToolCall] | None, response: str | None
) -> str:
    lines = [f"Turn {number}", f"User: {turn.user_text}"]
    for call in calls or []:
        lines.append(f"Call: {call.name}")
        lines += [f"  {name}: {value_text(v)}" for name, v in sorted((call.args or {}).items())]
    if response:
        lines.append(f"Response: {response}")
    return printable("\n".join(lines)) + "\n"
