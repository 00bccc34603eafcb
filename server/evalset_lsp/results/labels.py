"""The short labels that stand beside a case, a turn and a set."""

from collections import Counter
from collections.abc import Iterable, Sequence

from evalset_lsp.core.markup import listed, one_line
from evalset_lsp.results.model import CaseResult, MetricResult, TurnResult, Vote
from evalset_lsp.results.verdict import set_status

MARKS = {
    "passed": "✓",
    "failed": "✗",
    "error": "✗",
    "incomplete": "?",
    "not_evaluated": "?",
    "scored": "•",
    "informational": "•",
}
ORIGINS = {"rescore": "re-scored", "replay": "replayed"}
_SEPARATOR = " · "
_STALE = "~"
_TONES = {"✓": "passed", "✗": "failed", "?": "incomplete", "•": "scored", _STALE: "stale"}


def case_label(result: CaseResult, previous: CaseResult | None, stale: bool) -> str:
    """Such as `✓ trajectory 1.00 · response 0.91 (+0.05)`."""
    parts = outcome_labels(result, previous)
    if result.status == "error" and result.error:
        parts[0] = f"error: {one_line(result.error.splitlines()[0], 80)}"
    return _label(MARKS[result.status], parts, stale or result.stale_reason is not None)


def outcome_labels(result: CaseResult, previous: CaseResult | None = None) -> list[str]:
    parts: list[str] = [result.status] if result.status in ("incomplete", "error") else []
    if (runs := result.repetitions) and not result.is_unscored:
        is_split = 0 < runs.passed < runs.total and result.status in ("passed", "failed")
        rule = f" ({runs.decided_by} decides)" if is_split else ""
        parts.append(f"{runs.passed}/{runs.total} passed{rule}")
    if result.flaky and not result.repetitions:
        parts.append("flaky")
    parts += [*score_labels(result.metrics, previous.metrics if previous else []), *result.notes]
    parts += [f"mocked {one_line(listed(result.mocked_tools, 3))}"] if result.mocked_tools else []
    return (
        parts if result.origin == "run" or result.says_nothing else [*parts, ORIGINS[result.origin]]
    )


def turn_label(turn: TurnResult, previous_turn: TurnResult | None, stale: bool) -> str:
    """Empty for a turn that no metric scored."""
    scored = [metric for metric in turn.metrics if metric.requested and metric.score is not None]
    if not scored:
        return ""
    statuses = {metric.status for metric in turn.metrics if metric.requested}
    worst = next(s for s in ("failed", "not_evaluated", "passed", "informational") if s in statuses)
    parts = score_labels(turn.metrics, previous_turn.metrics if previous_turn else [])
    return _label(MARKS[worst], parts, stale)


def set_label(results: Iterable[CaseResult], total_cases: int, stale_count: int) -> str:
    """Ticked only when every case has a current pass. Empty when nothing has run."""
    results = list(results)
    counts: Counter[str] = Counter(result.status for result in results)
    if not counts:
        return ""
    not_run = total_cases - counts.total()
    status = set_status(results, total_cases, stale_count)
    mark = _STALE if stale_count and not status else MARKS[status or "scored"]
    lead = "scored" if counts["scored"] and not counts["passed"] else "passed"
    rest = {status: counts[status] for status in ("scored", "failed", "error", "incomplete")}
    rest |= {"not run": not_run, lead: 0}
    parts = [f"{stale_count} stale"] if stale_count else []  # first, or a narrow view cuts it off
    parts.append(f"{counts[lead]}/{total_cases} {lead}")
    parts += [f"{count} {word}" for word, count in rest.items() if count > 0]
    return _label(mark, parts, stale=False)


def score_labels(metrics: Sequence[MetricResult], previous: Sequence[MetricResult]) -> list[str]:
    before = {metric.name: metric.score for metric in previous}
    return [_score_label(m, before.get(m.name)) for m in metrics if m.requested]


def score_text(score: float | None, vote: Vote | None = None) -> str:
    return "-" if score is None else f"{score:.2f}" + (f" ({vote})" if vote else "")


def score_and_threshold(metric: MetricResult) -> tuple[str, str]:
    """With as many decimals as it takes to show a score below its threshold."""
    score, threshold = metric.score, metric.threshold
    if score is None or threshold is None or score >= threshold:
        return score_text(score), score_text(threshold)
    digits = next((n for n in range(2, 17) if round(score, n) != round(threshold, n)), 17)
    return f"{score:.{digits}f}", score_text(threshold) if digits == 2 else f"{threshold:g}"


def change_text(before: float | None, after: float | None) -> str:
    """Empty when a score is missing, or the change would not show in two decimals."""
    if before is None or after is None:
        return ""
    change = round(after, 2) - round(before, 2)
    return f"{change:+.2f}" if change else ""


def spread_text(metric: MetricResult) -> str:
    low, high = (score_text(edge(metric.scores, default=None)) for edge in (min, max))
    return "" if low == high else f"{low}–{high}"


def _score_label(metric: MetricResult, before: float | None) -> str:
    name = one_line(metric.label, 40)
    if metric.status == "not_evaluated":
        return f"{name} {'skipped' if metric.score is None else 'unchecked'}"
    if metric.is_idle:
        return f"{name} {score_text(None)}"
    text = f"{name} {score_and_threshold(metric)[0]}"
    if metric.vote:
        text += f" ({metric.vote})"
    if spread := spread_text(metric):
        text += f" [{spread}]"
    if change := change_text(before, metric.score):
        text += f" ({change})"
    return text


def _label(mark: str, parts: list[str], stale: bool) -> str:
    text = f"{mark} {_SEPARATOR.join(parts)}".rstrip()
    return f"{_STALE} stale{_SEPARATOR}{text}" if stale else text


def tone(label: str) -> str:
    """What an editor colours a label by."""
    return _TONES[label[0]]
