"""Turns ADK's `EvalCaseResult`, as any version's JSON, into our results."""

import contextlib
import math
import statistics
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any, Literal

from evalset_lsp.adk.metrics import label
from evalset_lsp.adk.running import advice
from evalset_lsp.adk.running.shapes import snake_keys
from evalset_lsp.runs.model import (
    CallMatching,
    CaseResult,
    CaseStatus,
    MetricResult,
    MetricStatus,
    Repetitions,
    RubricVerdict,
    SourceLine,
    ToolCall,
    TurnResult,
)
from evalset_lsp.worker.protocol import Attempt, CaseReport, Raised

Json = dict[str, Any]

_STATUSES: dict[int, MetricStatus] = {1: "passed", 2: "failed", 4: "informational"}
_ADK_FAILED = 2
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
    path, line = raised["path"], raised["line"]
    where = f" at {Path(path).name}:{line}" if path else ""
    hint = advice.after_error(raised["text"])
    return CaseResult(
        id=case_id,
        status="error",
        error=f"{lead}{where}: {raised['text']}" + (f"\n{hint}" if hint else ""),
        error_at=SourceLine(path=path, line=line) if path and line else None,
    )


def case_result(report: CaseReport) -> CaseResult:
    """One result for all repetitions. It shows the turns of the worst one."""
    attempts = [_attempt(report, attempt) for attempt in report["attempts"]]
    verdict = snake_keys(report.get("verdict", {}))
    scored = [each for each in attempts if each.status != "error"]
    crashes = len(attempts) - len(scored)
    tolerated = bool(scored) and crashes <= verdict.get("max_crashed_runs", 0)
    worst = min(scored if tolerated else attempts, key=lambda a: _WORST_FIRST.index(a.status))
    result = worst.model_copy()
    if len(attempts) > 1:
        passed = sum(each.status == "passed" for each in attempts)
        result.repetitions = Repetitions(total=len(attempts), passed=passed)
        result.tokens = _total(each.tokens for each in attempts)
    result.seconds = report.get("seconds", result.seconds)
    if tolerated:
        judged = {raw["metric_name"]: raw for raw in verdict.get("overall_eval_metric_results", [])}
        result.metrics = [_combined(m, scored, judged.get(m.name)) for m in worst.metrics]
        result.metrics += [
            _cross_run_criterion(raw) for raw in verdict.get("cross_run_results", [])
        ]
        result.status = _status(result.metrics)
        for metric in result.metrics:
            metric.advice = advice.after_metric(metric, result.turns)
    return result


def _attempt(report: CaseReport, attempt: Attempt) -> CaseResult:
    if raised := attempt.get("error"):
        return error_result(report["id"], "The case raised", raised)
    raw = snake_keys(attempt["result"])
    events = raw.get("session_details", {}).get("events", [])
    overall = raw.get("overall_eval_metric_results", [])
    if not overall and raw["final_eval_status"] == _ADK_FAILED:
        logged = next((e["error_message"] for e in reversed(events) if "error_message" in e), None)
        text = logged or "ADK kept the cause only in its log."
        unlocated: Raised = {"text": text, "path": None, "line": None}
        return error_result(report["id"], "The case raised", unlocated)
    raw_turns = raw.get("eval_metric_result_per_invocation", [])
    rubrics = _rubric_texts(overall, raw_turns)
    reasons = attempt.get("reasons")
    turns = [
        _turn(turn, events, rubrics, reasons, report.get("ignored_calls", [])) for turn in raw_turns
    ]
    metrics = [_metric(each, rubrics, reasons) for each in overall]
    return CaseResult(
        id=report["id"],
        status=_status(metrics),
        metrics=metrics,
        turns=turns,
        seconds=_total(turn.seconds for turn in turns),
        tokens=_total(turn.tokens for turn in turns),
    )


def _status(metrics: list[MetricResult]) -> CaseStatus:
    """ADK passes a case whose other metrics were skipped. Green has to mean checked."""
    statuses = {metric.status for metric in metrics if metric.requested}
    if "failed" in statuses:
        return "failed"
    return "passed" if "passed" in statuses and "not_evaluated" not in statuses else "incomplete"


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
        metric.reason = advice.why_skipped(name, reasons)
    if "custom_function_path" not in raw:
        metric.subject = _SUBJECTS.get(name, "other")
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
        combined.scores = scores
    if judged:
        combined.score = _finite(judged.get("score"))
        combined.threshold = judged.get("threshold", shown.threshold)
        combined.status = _STATUSES.get(judged["eval_status"], "not_evaluated")
    elif len(runs) > 1 and scores:
        combined.score = statistics.mean(scores)
        if len({metric.status for metric in runs}) > 1 and shown.threshold is not None:
            combined.status = "passed" if combined.score >= shown.threshold else "failed"
    skipped = next((metric for metric in runs if metric.status == "not_evaluated"), None)
    if skipped and combined.status != "failed":
        combined.status, combined.reason = "not_evaluated", skipped.reason
    return combined


def _cross_run_criterion(raw: Json) -> MetricResult:
    return MetricResult(
        name=raw["name"],
        label=raw["name"],
        score=_finite(raw.get("value")),
        threshold=raw.get("threshold"),
        status=_STATUSES.get(raw["status"], "not_evaluated"),
        reason=raw.get("note"),
    )


def _turn(
    raw: Json,
    session_events: list[Json],
    rubrics: Mapping[str, str],
    reasons: Mapping[str, str] | None,
    ignored_calls: Collection[str],
) -> TurnResult:
    actual, expected = raw["actual_invocation"], raw.get("expected_invocation", {})
    # Before 2.x only the session's events carry token counts.
    events = [e for e in session_events if e.get("invocation_id") == actual.get("invocation_id")]
    events = events or actual.get("intermediate_data", {}).get("invocation_events", [])
    return TurnResult(
        user_text=_text(actual.get("user_content")) or "",
        expected_calls=_calls(expected, ignored_calls) if "intermediate_data" in expected else None,
        actual_calls=_calls(actual, ignored_calls),
        expected_response=_text(expected.get("final_response")),
        actual_response=_text(actual.get("final_response")),
        refusal=next(filter(None, map(_refusal, reversed(events))), None),
        metrics=[_metric(each, rubrics, reasons) for each in raw.get("eval_metric_results", [])],
        seconds=actual.get("duration"),
        tokens=_total(e.get("usage_metadata", {}).get("total_token_count") for e in events),
    )


def _refusal(event: Json) -> str:
    """Such as SAFETY or MAX_TOKENS, which ADK scores as an empty reply."""
    return ": ".join(event[key] for key in ("error_code", "error_message") if event.get(key))


def _calls(invocation: Json, ignored: Collection[str]) -> list[ToolCall]:
    data = invocation.get("intermediate_data", {})
    calls = data.get("tool_uses") or [
        part["function_call"]
        for event in data.get("invocation_events", [])
        for part in event.get("content", {}).get("parts", [])
        if "function_call" in part
    ]
    return [
        ToolCall(name=call.get("name", ""), args=call.get("args"))
        for call in calls
        if call.get("name") not in ignored
    ]


def _text(content: Json | None) -> str | None:
    if content is None:
        return None
    parts = content.get("parts", [])
    return "\n".join(part["text"] for part in parts if part.get("text") and not part.get("thought"))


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
