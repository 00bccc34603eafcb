"""When a case and a set count as passed, for every runner."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from evalset_lsp.results import trace
from evalset_lsp.results.model import CaseResult, CaseStatus, MetricResult, TurnResult

CANNOT_FAIL = "No score lies below its threshold, so it cannot fail."
_MAX_NOTED = 3


def decided(result: CaseResult, repetitions: Sequence[CaseResult] = ()) -> CaseResult:
    """`result` with its status. Nothing else grants a pass, and this only on evidence for it.

    Every turn of every repetition ended normally, no metric left anything unchecked, each has a
    pass mark and met it, and at least one could have failed. Whether it is still current is for
    `engine/freshness.py` to say.
    """
    troubles = [found for each in repetitions or [result] for found in _troubles(each)]
    metrics = [metric for metric in result.metrics if metric.requested]
    statuses = {metric.status for metric in metrics}
    doubt = " ".join(dict.fromkeys(each.text for each in troubles)) or result.error
    status: CaseStatus
    if "failed" in statuses or any(each.is_fault for each in troubles):
        status = "failed"
    elif doubt or not statuses <= {"passed", "informational"}:
        status = "incomplete"
    elif any(metric.lacks_threshold for metric in metrics):
        status = "scored"
    else:
        status = "passed" if "passed" in statuses else "incomplete"
    notes = result.notes | _notes(result)
    return result.model_copy(update={"status": status, "error": doubt, "notes": notes})


def _troubles(result: CaseResult) -> Iterator[trace.Trouble]:
    if result.cloud_run_id:
        return  # the service sends no trace, and `error` is set unless it says "completed"
    for index, steps in enumerate(result.traces):
        # Such as the words with which a callback replaces a blocked answer.
        is_expected = bool(result.turns) and _has_expected_reply(result.turns[index])
        for each in trace.troubles(steps):
            if not (each.is_answered and is_expected):
                yield each._replace(text=_located(result, index, each.text))


def _has_expected_reply(turn: TurnResult) -> bool:
    is_same = bool(turn.expected_response) and turn.actual_response == turn.expected_response
    return is_same or any(m.subject == "response" and m.status == "passed" for m in turn.metrics)


def _notes(result: CaseResult) -> dict[str, str]:
    """An agent may rightly meet these, so they take no pass away."""
    found: dict[str, list[str]] = {}
    for index, steps in enumerate(result.traces):
        for text in map(trace.tool_error_text, trace.tool_errors(steps)):
            found.setdefault("tool error", []).append(_located(result, index, text))
        troubles = trace.troubles(steps)
        if result.turns and _has_expected_reply(result.turns[index]):
            for each in (each for each in troubles if each.is_answered):
                found.setdefault("fallback reply", []).append(_located(result, index, each.text))
        if trace.ends_in_silence(steps) and not troubles:
            text = "The model's last answer was empty."
            found.setdefault("no reply", []).append(_located(result, index, text))
    return {label: " ".join(texts[:_MAX_NOTED]) for label, texts in found.items()}


def _located(result: CaseResult, index: int, text: str) -> str:
    return f"Turn {index + 1}: {text}" if result.turns[1:] else text


def held_to_threshold(
    name: str, score: float | None, threshold: float | None, reason: str | None, label: str = ""
) -> MetricResult:
    """For a runner that gives scores and no verdict."""
    metric = MetricResult(
        name=name, label=label or name, score=score, status="informational", reason=reason
    )
    if score is None:
        metric.status = "not_evaluated"
    elif threshold is not None:
        metric.status, metric.threshold = "passed" if score >= threshold else "failed", threshold
        if threshold == 0 <= score:
            metric.status, metric.reason = "informational", CANNOT_FAIL
    return metric


def leave_unchecked(metric: MetricResult, gap: str, *, even_if_failed: bool = False) -> None:
    """Note that a metric missed something, which takes away its pass."""
    metric.gap = gap
    if metric.status != "failed" or even_if_failed:
        metric.status, metric.reason = "not_evaluated", gap


def set_status(results: Iterable[CaseResult], total: int, stale: int) -> CaseStatus | None:
    """`passed` only if every case has a current pass. `None` where nothing else can be said."""
    counts = Counter(result.status for result in results)
    if counts["failed"] or counts["error"]:
        return "failed"
    if counts["incomplete"]:
        return "incomplete"
    if not counts or counts.total() < total or stale:
        return None
    return "scored" if counts["scored"] else "passed"
