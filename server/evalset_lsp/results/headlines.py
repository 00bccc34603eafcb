"""The one short line that an editor shows for a case, a turn or a set. A hover has the rest."""

import re
from collections import Counter
from collections.abc import Sequence

from evalset_lsp.core.markup import counted, one_line
from evalset_lsp.results.failures import failures, metric_failures
from evalset_lsp.results.labels import (
    MARKS,
    SEPARATOR,
    STALE,
    change_text,
    mocked_labels,
    origin_labels,
    repetition_labels,
    score_labels,
    shown_metrics,
)
from evalset_lsp.results.model import CaseResult, MetricResult
from evalset_lsp.results.verdict import set_status

_WIDTH = 72  # after a case's id, this still fits a laptop's window
_SHORTEST_REASON = 32
_MAX_SCORES = 2
_TONES = {"✓": "passed", "✗": "failed", "?": "incomplete", "•": "scored", STALE: "stale"}
# Neither a full stop in a quotation ends it, nor one that comes too early for a sentence.
_SENTENCE = re.compile(r'(?:"[^"\n]*"|.)*?(?=(?<=.{16})(?<!e\.g|i\.e)\.\s|\.?\s*$)', re.MULTILINE)
_WORST_FIRST = ("failed", "not_evaluated", "informational", "passed")


def case_label(result: CaseResult, previous: CaseResult | None, stale: bool) -> str:
    """Such as `✓ trajectory 1.00 · response 0.91 (+0.05)`, or `✗ team 0.00: expected sales`."""
    stale = stale or result.stale_reason is not None
    before = previous.metrics if previous else []
    rest = [*result.notes, *origin_labels(result)]
    if result.has_no_failure:
        scores = _telling_scores(shown_metrics(result.metrics), before)
        parts = [*repetition_labels(result), *scores, *result.notes, *mocked_labels(result)]
        return _label(MARKS[result.status], [*parts, *origin_labels(result)], stale)
    lead, reason = "", ""
    failed, skipped = (_having(each, result.metrics) for each in ("failed", "not_evaluated"))
    if result.error or not (failed or skipped):
        reason = result.error or failures(result)[0].message
    else:
        first, *others = failed or skipped
        lead = score_labels([first], before)[0]
        rest[:0] = [f"{len(others)} more {'failed' if failed else 'unchecked'}"] * bool(others)
        if not stale:  # or it may quote what the case no longer expects
            reason = metric_failures(result, first)[0].reason if failed else first.reason or ""
    rest[:0] = repetition_labels(result) if result.status == "failed" else []
    room = max(_WIDTH - len(SEPARATOR.join([lead, *rest])), _SHORTEST_REASON)
    cause = ": ".join(filter(None, [lead, one_line(_first_sentence(reason), room)]))
    return _label(MARKS[result.status], [cause, *rest], stale)


def turn_label(result: CaseResult, number: int, stale: bool) -> str:
    """Tells which turns are to blame. Empty where the case's own label says it all."""
    metrics = shown_metrics(result.turns[number].metrics)
    # A metric with a pass mark is informational on a turn that it has no say about.
    metrics = [m for m in metrics if m.status != "informational" or m.lacks_threshold]
    if stale or not result.turns[1:] or all(each.score is None for each in metrics):
        return ""
    worst = next(status for status in _WORST_FIRST if _having(status, metrics))
    if worst == "passed":
        return "" if result.error else MARKS[worst]  # it may be the turn that did not end normally
    return _label(MARKS[worst], _telling_scores(_having(worst, metrics), []), stale=False)


def set_label(current: Sequence[CaseResult], stale: int, total: int) -> str:
    """Counts each case once. It has a mark only if the `current` results give a verdict."""
    statuses = Counter[str](result.status for result in current)
    if statuses["passed"] == total:
        return f"{MARKS['passed']} {total}/{total} passed"
    counts = {
        word: statuses[word] for word in ("passed", "scored", "failed", "error", "incomplete")
    }
    counts |= {"stale": stale, "not run": total - len(current) - stale}
    text = SEPARATOR.join(
        counted(count, word) if word == "error" else f"{count} {word}"
        for word, count in counts.items()
        if count
    )
    status = set_status(current, total, stale)
    return f"{MARKS[status]} {text}" if status else text


def tone(label: str) -> str:
    """What an editor colours a label by."""
    return _TONES.get(label[0], "stale" if "stale" in label else "scored")


def _having(status: str, metrics: Sequence[MetricResult]) -> list[MetricResult]:
    return [each for each in metrics if each.requested and each.status == status]


def _telling_scores(metrics: Sequence[MetricResult], previous: Sequence[MetricResult]) -> list[str]:
    """Those that lack a pass mark, moved, split their judge or fell short come before the rest."""
    before = {metric.name: metric.score for metric in previous}

    def dullness(metric: MetricResult) -> tuple[bool, ...]:
        has_moved = change_text(before.get(metric.name), metric.score)
        return not metric.lacks_threshold, not has_moved, not metric.vote, metric.score == 1

    telling = sorted(metrics, key=dullness)[:_MAX_SCORES]
    labels = score_labels([each for each in metrics if each in telling], previous)
    hidden = len(metrics) - len(labels)
    return [*labels, f"{hidden} more"] if hidden else labels


def _first_sentence(text: str) -> str:
    found = _SENTENCE.match(text.strip()[: 10 * _WIDTH])
    return found[0] if found else text


def _label(mark: str, parts: list[str], stale: bool) -> str:
    text = f"{mark} {SEPARATOR.join(parts)}".rstrip()
    return f"{STALE} stale{SEPARATOR}{text}" if stale else text
