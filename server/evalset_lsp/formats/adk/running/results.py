"""Turns ADK's `EvalCaseResult`, as any version's JSON, into our results."""

import contextlib
import math
import statistics
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal

from evalset_lsp.formats.adk.metrics import METRICS, label
from evalset_lsp.formats.adk.running import advice, causes, judges, own_metrics
from evalset_lsp.formats.adk.running.gaps import Scored, close_gaps, unread_reply
from evalset_lsp.formats.adk.running.mocking import with_tools_named
from evalset_lsp.formats.adk.running.shapes import ADK_FAILED, snake_keys
from evalset_lsp.formats.adk.running.silent_turns import spare_silent_turns
from evalset_lsp.formats.adk.running.turns import read_turns, unfinished_turns
from evalset_lsp.formats.adk.running.usage import with_usage
from evalset_lsp.formats.adk.versions import AdkVersion
from evalset_lsp.formats.interface.job import Apart
from evalset_lsp.results.errors import error_text
from evalset_lsp.results.model import (
    CallMatching,
    CaseResult,
    MetricResult,
    MetricStatus,
    Repetitions,
    RubricVerdict,
    SourceLine,
    TurnResult,
    Vote,
)
from evalset_lsp.results.trace import troubles
from evalset_lsp.results.tries import repetitions_of
from evalset_lsp.results.verdict import CANNOT_FAIL, decided, leave_unchecked
from evalset_lsp.worker.protocol import Attempt, Behaviour, CaseReport, Raised

Json = dict[str, Any]

_STATUSES: dict[int, MetricStatus] = {1: "passed", 2: "failed", 4: "informational"}
_MATCHINGS: dict[str, CallMatching] = {
    "1": "in_order",
    "inorder": "in_order",
    "2": "any_order",
    "anyorder": "any_order",
}
_TRAJECTORY = "tool_trajectory_avg_score"
_SUBJECTS: dict[str, Literal["calls", "response"]] = {
    _TRAJECTORY: "calls",
    "tool_parameter_match": "calls",
    "response_match_score": "response",
    "final_response_match_v2": "response",
}
_WORST_FIRST = ("error", "failed", "incomplete", "passed")


def error_result(case_id: str, lead: str, raised: Raised) -> CaseResult:
    if raised.get("is_explained"):
        return CaseResult(id=case_id, status="error", error=raised["text"], needs="run")
    path, line = raised["path"], raised["line"]
    where = f" at {Path(path).name}:{line}" if path else ""
    return CaseResult(
        id=case_id,
        status="error",
        error=error_text(raised["text"], f"{lead}{where}.", advice.after_error(raised["text"])),
        error_at=SourceLine(path=path, line=line) if path and line else None,
    )


def crash_result(case_id: str, lead: str, raised: Raised, behaviour: Behaviour) -> CaseResult:
    """With what the agent had done by then. A turn that we stopped has failed, and not crashed."""
    turns = unfinished_turns(behaviour.get("trace", ()))
    if any(step.kind == "stop" for turn in turns for step in turn.trace):
        return decided(CaseResult(id=case_id, status="incomplete", turns=turns))
    result = error_result(case_id, lead, raised)
    # Without its toolset, a model calls a tool that is not there, and ADK blames the model.
    swallowed = (step for turn in turns[-1:] for step in turn.trace if step.kind == "error")
    if first := next((each for each in swallowed if each.text not in raised["text"]), None):
        result.error = f"{troubles([first])[0].text}\n{result.error}"
    return result.model_copy(update={"turns": turns})


def unscored_result(case_id: str, behaviours: list[Behaviour], version: AdkVersion) -> CaseResult:
    """It shows the turns of the first repetition."""
    first = behaviours[0]
    events = first["session"].get("events", [])
    invocations = snake_keys(first["inference"]).get("inferences", [])
    raw_turns = [{"actual_invocation": each} for each in invocations]
    result = CaseResult(
        id=case_id,
        status="incomplete",
        turns=read_turns(raw_turns, events, (), version, first["trace"]),
        repetitions=Repetitions(total=len(behaviours), passed=0) if behaviours[1:] else None,
        models=sorted({e["request"]["model"] for each in behaviours for e in each["exchanges"]}),
    )
    result = with_tools_named(result, behaviours)
    return with_usage(result, [{"behaviour": each} for each in behaviours], version)


def case_result(report: CaseReport) -> CaseResult:
    """One result for all repetitions. It shows the turns of the worst one."""
    return result_and_worst(report)[0]


def result_and_worst(report: CaseReport) -> tuple[CaseResult, int]:
    """With the index of the repetition that is shown."""
    attempts = [_attempt(report, attempt) for attempt in report["attempts"]]
    verdict = snake_keys(report.get("verdict", {}))
    scored = [each for each in attempts if each.status != "error"]
    crashes = len(attempts) - len(scored)
    tolerated = bool(scored) and crashes <= verdict.get("max_crashed_runs", 0)
    worst = min(scored if tolerated else attempts, key=lambda a: _WORST_FIRST.index(a.status))
    result = worst.model_copy()
    if len(attempts) > 1:
        result.repetitions = repetitions_of(attempts)
        if report.get("has_own_rule"):
            result.repetitions.decided_by = "multi_run_config"
        result.tokens = _total(each.tokens for each in attempts)
    result.seconds = report.get("seconds", result.seconds)
    result = with_usage(result, report["attempts"], AdkVersion.parse(report.get("release")))
    asked = (
        e
        for a in report["attempts"]
        if "behaviour" in a
        for e in (*a["behaviour"]["exchanges"], *a["answers"])
    )
    result.models = sorted({each["request"]["model"] for each in asked})
    result = with_tools_named(result, (each.get("behaviour", {}) for each in report["attempts"]))
    result.needs = next((each.needs for each in attempts if each.needs), None)
    if tolerated:
        judged = {raw["metric_name"]: raw for raw in verdict.get("overall_eval_metric_results", [])}
        result.metrics = [_combined(m, scored, judged.get(m.name)) for m in worst.metrics]
        result.metrics += [
            _cross_run_criterion(raw) for raw in verdict.get("cross_run_results", [])
        ]
        result = decided(result, scored)
    if mismatch := next((a["mismatch"] for a in report["attempts"] if "mismatch" in a), None):
        result.status, result.error, result.error_at = "incomplete", mismatch, None
        result.needs, result.metrics = "run", []
    return result, attempts.index(worst)


def results_apart(report: CaseReport) -> list[Apart]:
    version, found = AdkVersion.parse(report.get("release")), []
    for attempt in report["attempts"]:
        faulty = (each["metric"] for each in attempt["answers"] if judges.fault(each, version))
        unjudged = Counter(attempt["unanswered"]) + Counter(faulty)
        # Its second question follows from the answer to its first.
        unjudged[judges.GROUNDED] *= 2
        found.append(Apart(_attempt(report, attempt), +unjudged))
    return found


def _attempt(report: CaseReport, attempt: Attempt) -> CaseResult:
    behaviour = attempt.get("behaviour", {})
    if raised := attempt.get("error"):
        return crash_result(report["id"], "The case raised this", raised, behaviour)
    raw = snake_keys(attempt["result"])
    session = behaviour.get("session") or raw.get("session_details", {})
    events = session.get("events", [])
    overall = raw.get("overall_eval_metric_results", [])
    if not overall and raw["final_eval_status"] == ADK_FAILED:
        logged = next((e["error_message"] for e in reversed(events) if "error_message" in e), None)
        text = logged or "ADK kept the cause only in its log."
        unlocated: Raised = {"text": text, "path": None, "line": None}
        return error_result(report["id"], "The case raised this", unlocated)
    raw_turns = raw.get("eval_metric_result_per_invocation", [])
    rubrics = _rubric_texts(overall, raw_turns)
    answers, version = attempt.get("answers", []), AdkVersion.parse(report.get("release"))
    reasons = attempt.get("reasons")
    ignored = report.get("ignored_calls", [])
    turns = read_turns(raw_turns, events, ignored, version, behaviour.get("trace", ()))
    for turn, raw_turn in zip(turns, raw_turns, strict=True):
        turn.metrics = [
            _metric(m, rubrics, reasons) for m in raw_turn.get("eval_metric_results", [])
        ]
    metrics = [_metric(each, rubrics, reasons) for each in overall]
    scored = Scored(
        turns, raw_turns, overall, events, report.get("rubrics", []), answers, version, behaviour
    )
    judges.add_reasoning(turns, answers)
    ids = (each["actual_invocation"].get("invocation_id", "") for each in raw_turns)
    judges.add_votes(metrics, dict(zip(ids, turns, strict=True)), attempt.get("ballots", []))
    _lift_rationales(metrics, turns)
    close_gaps(metrics, scored, reasons or {})
    notes = spare_silent_turns(metrics, turns)
    own_metrics.interpret(metrics, scored)
    metrics += own_metrics.final_state(report.get("expected_state", {}), session)
    for metric in metrics:
        metric.advice = causes.advice_for(metric, scored)
    metrics += own_metrics.confirmations(scored)
    is_mendable = judges.leave_unjudged(metrics, turns, attempt, version)
    result = CaseResult(
        id=report["id"],
        status="incomplete",
        metrics=metrics,
        turns=turns,
        notes=notes,
        seconds=_total(turn.seconds for turn in turns),
        tokens=_total(turn.tokens for turn in turns),
        needs="rescore" if is_mendable else None,
    )
    if own_metrics.unknown_tools(scored) and not behaviour["tools"]["is_whole"]:
        result.needs = "run"
    if unread := unread_reply(metrics, scored):
        text, is_all = unread
        result.notes["reply not checked"], result.error = text, text if is_all else None
    return decided(result)


def _lift_rationales(metrics: list[MetricResult], turns: list[TurnResult]) -> None:
    """For a whole case, ADK gives one stock sentence. The worst turn's says more."""
    for metric in metrics:
        own = [
            r for turn in turns for m in turn.metrics if m.name == metric.name for r in m.rubrics
        ]
        for rubric in metric.rubrics:
            told = (each for each in own if each.id == rubric.id and each.rationale)
            rubric.rationale = min(told, key=lambda each: each.score or 0, default=rubric).rationale


def _metric(
    raw: Json, rubrics: Mapping[str, str], reasons: Mapping[str, str] | None
) -> MetricResult:
    name = raw["metric_name"]
    criterion = raw.get("criterion") or {}
    threshold = raw.get("threshold", criterion.get("threshold"))
    metric = MetricResult(
        name=name,
        label=label(name),
        score=_finite(raw.get("score")),
        threshold=threshold,
        status=_STATUSES.get(raw["eval_status"], "not_evaluated"),
        requested=threshold is not None,
        rubrics=[
            RubricVerdict(
                id=verdict["rubric_id"],
                text=rubrics.get(verdict["rubric_id"]),
                score=verdict.get("score"),
                rationale=verdict.get("rationale"),
            )
            for verdict in raw.get("details", {}).get("rubric_scores", [])
        ],
    )
    if metric.status == "not_evaluated":
        has_score = metric.score is not None
        metric.reason = advice.NO_STATUS if has_score else advice.why_skipped(name, reasons)
    if "custom_function_path" not in raw:
        metric.subject = _SUBJECTS.get(name, "other")
        limits = METRICS[name].limits if name in METRICS else None
        if (
            metric.status == "passed"
            and limits
            and threshold is not None
            and threshold <= limits[0]
        ):
            metric.status, metric.reason = "informational", CANNOT_FAIL
    if name == _TRAJECTORY and metric.subject == "calls":
        match_type = "".join(filter(str.isalnum, str(criterion.get("match_type")).lower()))
        metric.call_matching = _MATCHINGS.get(match_type, "exact")
        metric.ignores_args = bool(criterion.get("ignore_args"))
    return metric


def _combined(shown: MetricResult, attempts: list[CaseResult], judged: Json | None) -> MetricResult:
    """A metric over the repetitions: by ADK's verdict, or else by its default rule, the mean."""
    runs = [metric for each in attempts for metric in each.metrics if metric.name == shown.name]
    scores = [metric.score for metric in runs if metric.score is not None]
    combined = shown.model_copy()
    if len(runs) > 1:
        combined.scores, combined.vote = scores, Vote.closest(each.vote for each in runs)
    if judged and scores:
        combined.score = _finite(judged.get("score"))
        combined.threshold = judged.get("threshold", shown.threshold)
        if shown.status != "informational" or combined.threshold != shown.threshold:
            combined.status = _STATUSES.get(judged["eval_status"], "not_evaluated")
    elif len(runs) > 1 and scores:
        combined.score = statistics.mean(scores)
        if len({metric.status for metric in runs}) > 1 and shown.threshold is not None:
            combined.status = "passed" if combined.score >= shown.threshold else "failed"
    if unchecked := next((m for m in runs if m.gap or m.status == "not_evaluated"), None):
        # A failure that only the unchecked repetitions gave is no failure.
        is_void = all(metric.status != "failed" for metric in runs)
        leave_unchecked(combined, unchecked.gap or unchecked.reason or "", even_if_failed=is_void)
        combined.gap = unchecked.gap
    alike = (each.advice for each in (shown, *runs) if each.status == combined.status)
    combined.advice = next(alike, None)
    return combined


def _cross_run_criterion(raw: Json) -> MetricResult:
    return MetricResult(
        name=raw["name"],
        label=raw["name"],
        score=_finite(raw.get("value")),
        threshold=raw.get("threshold"),
        status=_STATUSES.get(raw["status"], "not_evaluated"),
        reason=raw.get("note"),
        requested=raw.get("threshold") is not None
        or _STATUSES.get(raw["status"]) != "informational",
    )


def _rubric_texts(metrics: list[Json], turns: list[Json]) -> dict[str, str]:
    owners = [metric.get("criterion", {}) for metric in metrics]
    owners += [turn["actual_invocation"] for turn in turns]
    texts = {}
    for owner in owners:
        # ADK passes a criterion's options through unchecked, so they may have any shape.
        with contextlib.suppress(KeyError, TypeError):
            for rubric in owner["rubrics"]:
                texts[rubric["rubric_id"]] = str(rubric["rubric_content"]["text_property"])
    return texts


def _finite(score: float | None) -> float | None:
    return score if score is not None and math.isfinite(score) else None


def _total(values: Iterable[Any]) -> Any:
    known = [value for value in values if value is not None]
    return sum(known) if known else None
