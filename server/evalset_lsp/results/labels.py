"""The words for scores and outcomes, which editors, tables and reports share."""

from collections import Counter
from collections.abc import Sequence

from evalset_lsp.core.markup import listed, one_line
from evalset_lsp.results.model import CaseResult, MetricResult, Vote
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
ORIGINS = {"rescore": "re-scored", "replay": "replayed", "reuse": "reused answers"}
SEPARATOR = " · "
STALE = "~"


def outcome_labels(result: CaseResult) -> list[str]:
    """With every score, for a row of a table."""
    return [
        *([result.status] if result.status in ("incomplete", "error") else []),
        *repetition_labels(result),
        *score_labels(result.metrics, []),
        *result.notes,
        *mocked_labels(result),
        *origin_labels(result),
    ]


def repetition_labels(result: CaseResult) -> list[str]:
    if not (runs := result.repetitions):
        return ["flaky"] if result.flaky else []
    is_split = 0 < runs.passed < runs.total and result.status in ("passed", "failed")
    rule = f" ({runs.decided_by} decides)" if is_split else ""
    return [] if result.is_unscored else [f"{runs.passed}/{runs.total} passed{rule}"]


def mocked_labels(result: CaseResult) -> list[str]:
    return [f"mocked {one_line(listed(result.mocked_tools, 3))}"] if result.mocked_tools else []


def origin_labels(result: CaseResult) -> list[str]:
    return [] if result.origin == "run" or result.says_nothing else [ORIGINS[result.origin]]


def run_label(results: Sequence[CaseResult], total_cases: int, stale_count: int) -> str:
    """What a run found at the time. Ticked only while all of it passed and is current."""
    counts: Counter[str] = Counter(result.status for result in results)
    if not counts:
        return ""
    not_run = total_cases - counts.total()
    status = set_status(results, total_cases, stale_count)
    mark = STALE if stale_count and not status else MARKS[status or "scored"]
    lead = "scored" if counts["scored"] and not counts["passed"] else "passed"
    rest = {status: counts[status] for status in ("scored", "failed", "error", "incomplete")}
    rest |= {"not run": not_run, lead: 0}
    parts = [f"{stale_count} stale"] if stale_count else []  # first, or a narrow view cuts it off
    parts.append(f"{counts[lead]}/{total_cases} {lead}")
    parts += [f"{count} {word}" for word, count in rest.items() if count > 0]
    return f"{mark} {SEPARATOR.join(parts)}"


def shown_metrics(metrics: Sequence[MetricResult]) -> list[MetricResult]:
    """Less those that nobody asked for, and those that the case gave nothing to compare."""
    return [each for each in metrics if each.requested and not each.is_idle]


def score_labels(metrics: Sequence[MetricResult], previous: Sequence[MetricResult]) -> list[str]:
    before = {metric.name: metric.score for metric in previous}
    return [_score_label(each, before.get(each.name)) for each in shown_metrics(metrics)]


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
    text = f"{name} {score_and_threshold(metric)[0]}"
    if metric.vote:
        text += f" ({metric.vote})"
    if spread := spread_text(metric):
        text += f" [{spread}]"
    if change := change_text(before, metric.score):
        text += f" ({change})"
    return text
