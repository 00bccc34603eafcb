"""Finds where ADK gave a metric its score without having checked all that the case asks."""

import math
import re
import statistics
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from evalset_lsp.core.markup import listed, one_line, quoted
from evalset_lsp.expectations.check_lines import RUBRIC_TYPE as CHECK
from evalset_lsp.formats.adk.metrics import (
    METRICS,
    OWN_METRICS,
    PARAMETER_MATCH,
    RESPONSE_MATCH,
    RUBRIC_TYPES,
    TRAJECTORY,
)
from evalset_lsp.formats.adk.running import judges
from evalset_lsp.formats.adk.running.turns import OTHER_OUTPUT, calls_of, has_thoughts, lost_calls
from evalset_lsp.formats.adk.versions import AdkVersion
from evalset_lsp.results.model import MetricResult, TurnResult
from evalset_lsp.results.verdict import leave_unchecked
from evalset_lsp.worker.protocol import Behaviour, Exchange
from evalset_lsp.worker.trace import CONFIRMATION_CALL

Json = dict[str, Any]

_READ_ONLY_THE_REPLY = (RESPONSE_MATCH, judges.MATCH, "safety_v1", "response_evaluation_score")
_TOOL_RUBRICS = "TOOL_USE_QUALITY"
_REPLY_LINE = re.compile(r"\s*reply\s+(contains|matches)", re.IGNORECASE)
_LETTER = re.compile(r"[^\W\d_]")


@dataclass(frozen=True)
class Scored:
    """One repetition."""

    turns: list[TurnResult]
    raw_turns: list[Json]
    raw_metrics: list[Json]
    events: list[Json]  # of the session
    case_rubrics: list[Json]
    answers: list[Exchange]
    version: AdkVersion
    behaviour: Behaviour  # empty where no worker of ours ran it

    def raw_metric(self, name: str) -> Json:
        return next(each for each in self.raw_metrics if each["metric_name"] == name)

    def written_rubrics(self) -> list[Json]:
        return _written_rubrics(self, self.raw_turns)

    def is_own(self, name: str) -> bool:
        return self.raw_metric(name).get("custom_function_path") in OWN_METRICS

    def is_built_in(self, name: str) -> bool:
        return name in METRICS and "custom_function_path" not in self.raw_metric(name)

    def reads_the_reply(self, metric: MetricResult) -> bool:
        """Any metric of the project's may."""
        if not self.is_built_in(metric.name):
            return not self.is_own(metric.name)
        return metric.subject != "calls" and METRICS[metric.name].rubric_type != _TOOL_RUBRICS


def close_gaps(metrics: list[MetricResult], scored: Scored, logged: Mapping[str, str]) -> None:
    """Takes the pass from each metric, and each of its turns, that missed something."""
    for metric in metrics:
        own = [m for turn in scored.turns for m in turn.metrics if m.name == metric.name]
        if metric.requested and metric.status == "not_evaluated":
            _name_unscored_turns(metric, own, scored)
        if not metric.requested or metric.status not in ("passed", "failed"):
            continue
        by_cause: dict[str, list[str]] = {}
        had_failed = any(each.status == "failed" for each in own)
        for index, each in enumerate(own if len(own) == len(scored.turns) else ()):
            lost = _lost_call(each, scored, index)
            if gap := lost or next(_turn_gaps(each, scored, index), None):
                leave_unchecked(each, f"{gap[0].upper()}{gap[1:]}.", even_if_failed=bool(lost))
                by_cause.setdefault(gap, []).append(str(index + 1))
        gaps = [
            f"On turn{'s' if numbers[1:] else ''} {listed(numbers, 12)}, {gap}."
            for gap, numbers in by_cause.items()
        ]
        if gaps and (cause := logged.get(metric.name)):
            gaps.append(one_line(cause, 300))
        if gaps := gaps or list(_case_gaps(metric, own, scored)):
            is_void = had_failed and all(each.status != "failed" for each in own)
            leave_unchecked(metric, " ".join(gaps), even_if_failed=is_void)


def unread_reply(metrics: list[MetricResult], scored: Scored) -> tuple[str, bool] | None:
    """If no metric compares the replies that the case expects: that, and if it expects no more."""
    able = [each for each in metrics if each.requested and each.status != "informational"]
    if any(each.subject == "response" and each.threshold for each in metrics) or any(
        each.subject == "other" and _may_compare_replies(each.name, scored) for each in able
    ):
        return None
    if not any(turn.expected_response and not _has_a_reply_line(turn) for turn in scored.turns):
        return None
    expects_calls = any(turn.expected_calls for turn in scored.turns)
    is_all = not expects_calls and all(each.subject == "calls" for each in able)
    text = (
        "No metric compares the reply with the expected one. "
        f"Add {RESPONSE_MATCH} or {judges.MATCH} to the config's criteria."
    )
    return text, is_all


def _has_a_reply_line(turn: TurnResult) -> bool:
    checks = (each for each in turn.metrics if each.subject == "checks")
    return any(_REPLY_LINE.match(line.text or "") for each in checks for line in each.rubrics)


def _may_compare_replies(name: str, scored: Scored) -> bool:
    return not scored.is_built_in(name) or METRICS[name].needs_reference


def _name_unscored_turns(metric: MetricResult, own: list[MetricResult], scored: Scored) -> None:
    """Where ADK gave up a whole metric over some of its turns."""
    if len(own) == len(scored.turns) and any(each.score is not None for each in own):
        numbers = [
            str(index + 1)
            for index, each in enumerate(own)
            if each.score is None and not _is_skipped_by_design(each, scored, index)
        ]
        if numbers:
            turns = f"turn{'s' if numbers[1:] else ''} {listed(numbers, 12)}"
            metric.reason = f"There is no score for {turns}. {metric.reason or ''}".rstrip()


def _lost_call(metric: MetricResult, scored: Scored, index: int) -> str | None:
    """This one can cause a failure as well as a pass."""
    actual = scored.raw_turns[index]["actual_invocation"]
    lost = lost_calls(actual, scored.events)
    if scored.is_own(metric.name):  # these also read the call that ends a turn
        closing = [
            part.get("function_call") for part in actual.get("final_response", {}).get("parts", [])
        ]
        lost = [call for call in lost if call not in closing]
    if not lost or (metric.name in _READ_ONLY_THE_REPLY and scored.is_built_in(metric.name)):
        return None
    names = listed(quoted(call.get("name", "")) for call in lost)
    return f"the agent called {names}, but this ADK left the call out of what it scores"


def _turn_gaps(metric: MetricResult, scored: Scored, index: int) -> Iterator[str]:
    name, turn, version = metric.name, scored.turns[index], scored.version
    is_draft = (turn.note or "").startswith(OTHER_OUTPUT)
    if is_draft and metric.status == "passed" and scored.reads_the_reply(metric):
        yield "the user got the workflow's output, and not the reply that ADK scored"
    # A custom metric chooses its own turns.
    if not scored.is_built_in(name) or _is_skipped_by_design(metric, scored, index):
        return
    verdicts = {rubric.id for rubric in metric.rubrics if rubric.score is not None}
    if missing := [each for each in _rubrics_due(name, scored, index) if each not in verdicts]:
        yield f"the judge gave no verdict that ADK could use on {listed(map(quoted, missing))}"
    if metric.score is None:
        yield "the judge gave no verdict that ADK could use" if METRICS[name].judge else "no score"
    if metric.status != "passed":
        return
    if misread := judges.misreading(turn, name, scored.answers, version):
        yield misread
    if metric.subject == "response":
        yield from _reply_gaps(name, turn, scored.raw_turns[index]["actual_invocation"], version)
    if metric.subject == "calls":
        yield from _call_gaps(name, turn, scored.raw_turns[index])


def _is_skipped_by_design(metric: MetricResult, scored: Scored, index: int) -> bool:
    turn = scored.turns[index]
    if "multi_turn" in metric.name:
        return index < len(scored.turns) - 1
    if metric.name == PARAMETER_MATCH:
        return not turn.expected_calls
    return metric.name == judges.GROUNDED and metric.score is None and not turn.actual_response


def _rubrics_due(name: str, scored: Scored, index: int) -> list[str]:
    if (kind := METRICS[name].rubric_type) is None:
        return []
    turns = scored.raw_turns if "multi_turn" in name else scored.raw_turns[index : index + 1]
    configured = scored.raw_metric(name).get("criterion", {}).get("rubrics", [])
    own = [each for each in _written_rubrics(scored, turns) if each.get("type") == kind]
    return list(dict.fromkeys(each["rubric_id"] for each in (*configured, *own)))


def _written_rubrics(scored: Scored, raw_turns: list[Json]) -> list[Json]:
    invocations = (
        t.get(side, {}) for t in raw_turns for side in ("expected_invocation", "actual_invocation")
    )
    return [*scored.case_rubrics, *(r for each in invocations for r in each.get("rubrics", []))]


def _reply_gaps(name: str, turn: TurnResult, actual: Json, version: AdkVersion) -> Iterator[str]:
    expected = (turn.expected_response or "").strip()
    if not expected:
        yield "there is no expected reply to compare with"
    if expected == (turn.actual_response or "").strip():
        return
    ignores = version.has(
        "rouge ignores thoughts" if name == RESPONSE_MATCH else "judges ignore thoughts"
    )
    if has_thoughts(actual.get("final_response")) and not ignores:
        yield f"ADK {version.text} counted the model's thoughts as its reply"
    letters = _LETTER.findall(expected)
    is_mostly_lost = 2 * sum(not each.isascii() for each in letters) > len(letters)
    if name == RESPONSE_MATCH and is_mostly_lost and not version.has("scores non-Latin text"):
        yield f"ADK {version.text} compared only the Latin letters and digits"


def _call_gaps(name: str, turn: TurnResult, raw: Json) -> Iterator[str]:
    made = {
        CONFIRMATION_CALL if step.kind == "confirmation" else step.name
        for step in turn.trace
        if step.kind in ("call", "confirmation")
    }
    compared = {call.name for call in turn.expected_calls or ()}
    for call in calls_of(raw.get("expected_invocation", {})):
        if call.get("name") not in compared | made:
            yield f"{quoted(call.get('name', ''))} was not called, and ADK does not compare it"
    with_arguments = {call.name for call in turn.actual_calls if call.args}
    for expected in (turn.expected_calls or ()) if name == PARAMETER_MATCH else ():
        if not expected.args and expected.name in with_arguments:
            yield f"{quoted(expected.name)} expects no argument, so any scored full marks"


def _case_gaps(metric: MetricResult, own: list[MetricResult], scored: Scored) -> Iterator[str]:
    if metric.status != "passed" or not scored.is_built_in(metric.name):
        return
    turns, built_in = scored.turns, METRICS[metric.name]
    made = [quoted(call.name) for turn in turns for call in turn.actual_calls]
    if metric.name == TRAJECTORY and made and not any(turn.expected_calls for turn in turns):
        yield (
            f"No turn expects a call, so this match type passes anything. The agent called "
            f"{listed(dict.fromkeys(made))}."
        )
    scores = [each.score for each in own if each.score is not None]
    if (
        built_in.judge == "vertex"
        and 0 in scores
        and metric.score is not None
        and (not math.isclose(metric.score, statistics.mean(scores)))
    ):
        yield "ADK left the turns that scored 0 out of the mean."
    # A custom metric may read rubrics of any type.
    if built_in.rubric_type and all(
        scored.is_built_in(m["metric_name"]) or scored.is_own(m["metric_name"])
        for m in scored.raw_metrics
    ):
        rubrics = _written_rubrics(scored, scored.raw_turns)
        untyped = {r["rubric_id"] for r in rubrics if r.get("type") not in (*RUBRIC_TYPES, CHECK)}
        if untyped:
            yield f"No judge read {listed(map(quoted, sorted(untyped)))}, for want of a known type."
