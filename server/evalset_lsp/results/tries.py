"""A case that is played several times: how each try went, and one result for them all."""

import statistics
from collections import Counter
from collections.abc import Iterator, Sequence

from evalset_lsp.expectations import check_lines
from evalset_lsp.results.failures import Failure, check_message, failures
from evalset_lsp.results.model import THE_MEAN, CaseResult, Fault, MetricResult, Repetitions, Try
from evalset_lsp.results.verdict import decided, held_to_threshold

_WORST_FIRST = ("error", "failed", "incomplete", "scored", "passed")


def repetitions_of(attempts: Sequence[CaseResult]) -> Repetitions:
    tries = [_tried(each) for each in attempts]
    return Repetitions(total=len(tries), passed=sum(each.passed for each in tries), tries=tries)


def tries_of(case: CaseResult) -> list[Try]:
    """Repetitions that a rule of the user's own decides are one try together."""
    whole, runs = _tried(case), case.repetitions
    if runs is None:
        return [whole]
    if runs.decided_by != THE_MEAN:
        whole.broken += [fault for each in runs.tries for fault in each.broken]
        return [whole]
    # Earlier releases kept only the worst repetition.
    worst = whole.model_copy(update={"passed": False})
    tries = runs.tries or [Try(passed=True)] * runs.passed + [worst] * (runs.total - runs.passed)
    # A rule across the repetitions can fail although each of them passes.
    return tries if whole.passed or not all(each.passed for each in tries) else [whole]


def newly_broken(before: Sequence[Try], after: Sequence[Try]) -> list[str]:
    """A message for each prohibition that held in every try before, and did not in one after."""
    known = {fault.way for each in before for fault in each.broken}
    found = {f.way: f.message for each in after for f in each.broken if f.way not in known}
    return list(found.values())


def _tried(result: CaseResult) -> Try:
    found = [] if result.has_no_failure else failures(result)
    # A wrong call comes before what followed from it, such as a mock that had no result.
    causes = sorted([f for f in found if f.way] or found, key=lambda each: each.subject != "calls")
    return Try(
        passed=result.has_no_failure,
        faults=[_fault(each, f"{each.turn} {each.way}", result) for each in causes],
        broken=[_fault(each, each.way, result) for each in _broken_prohibitions(result)],
    )


def _fault(failure: Failure, way: str, result: CaseResult) -> Fault:
    return Fault(way=way, message=failure.located_message if result.turns[1:] else failure.message)


def _broken_prohibitions(result: CaseResult) -> Iterator[Failure]:
    for index, turn in enumerate(result.turns):
        for verdict in (r for m in turn.metrics if m.subject == "checks" for r in m.rubrics):
            check = check_lines.parsed(verdict.text or "") if verdict.score == 0 else None
            if check and _is_forbidden(check, result):
                yield Failure(check_message(verdict), turn=index, way=repr(tuple(check)))


def _is_forbidden(failed: check_lines.Check, result: CaseResult) -> bool:
    """Some lines also fail where the agent did nothing, and that is no forbidden deed."""
    steps = Counter((step.kind, step.name) for trace in result.traces for step in trace)
    if failed.kind == "before":
        calls = (call.name for turn in result.turns for call in turn.actual_calls)
        return ("call", failed.tools[1]) in steps or failed.tools[1] in calls
    if failed.kind in check_lines.DECISIONS:
        return steps["call", failed.tools[0]] > steps["confirmation", failed.tools[0]]
    return failed.kind in check_lines.PROHIBITIONS


def combined(attempts: Sequence[CaseResult]) -> CaseResult:
    """One result for all repetitions, for runners that know none: mean scores, the worst output."""
    worst = min(
        attempts,
        key=lambda each: (_WORST_FIRST.index(each.status), sum(m.score or 0 for m in each.metrics)),
    )
    if len(attempts) == 1:
        return worst
    result = worst.model_copy()
    if worst.status != "scored":  # where nothing can pass, a count of passes would mislead
        result.repetitions = repetitions_of(attempts)
    if worst.metrics:
        runs = [metric for each in attempts for metric in each.metrics]
        result.metrics = [_mean(m, [r for r in runs if r.name == m.name]) for m in worst.metrics]
        # A repetition that suspended has no score to bring the mean down.
        result.error = next((each.error for each in attempts if not each.metrics), None)
        return decided(result, [each for each in attempts if each.metrics])
    return result


def cut_short(attempts: Sequence[CaseResult], total: int) -> CaseResult:
    """For a case whose other repetitions may never come. Some of them are no verdict."""
    result = combined(attempts).model_copy(update={"needs": "run"})
    if result.status != "error":
        result.status = "incomplete"
        result.error = f"The run ended after {len(attempts)} of this case's {total} repetitions."
    return result


def _mean(shown: MetricResult, runs: list[MetricResult]) -> MetricResult:
    if skipped := next((each for each in runs if each.status == "not_evaluated"), None):
        return skipped
    scores = [each.score or 0 for each in runs]
    mean = held_to_threshold(shown.name, statistics.mean(scores), shown.threshold, shown.reason)
    return shown.model_copy(update={"score": mean.score, "status": mean.status, "scores": scores})
