"""Holds a run against a baseline: known failures pass, and a regression has to repeat itself."""

from collections.abc import Callable, Iterator, Sequence

from evalset_lsp.core.markup import counted
from evalset_lsp.results.compare import CaseChange, Key, by_key, compare, scores_of
from evalset_lsp.results.model import CaseResult, Gate, GateCase, GateFinding, Run
from evalset_lsp.results.trace import has_troubles

# A case that passes four times in five fails this often in a row once in 625.
TRIES = 4
# A score has fallen if the gap is this many times the spread of its new values.
_SPREADS = 4
_SMALLEST_DROP = 0.005
FAILING: tuple[GateFinding, ...] = ("regression", "new failure", "incomplete")


def suspects(baseline: Run, run: Run) -> list[CaseResult]:
    """The cases that have to run once more before they can be called regressions."""
    old, new = by_key(baseline, run)
    return [
        case
        for key, case in new.items()
        if key in old
        and case.origin == "run"
        and _looks_regressed(old[key], tries := _tries(run, case))
        and not any(map(_is_unchecked, tries))
        and _count(tries) < TRIES
    ]


def judge(baseline: Run, run: Run, is_gone: Callable[[Key], bool] = lambda key: True) -> Gate:
    """`is_gone` tells a case that was removed from one that was only not selected."""
    old, new = by_key(baseline, run)
    comparison = compare(baseline, run)
    cases = []
    for (key, case), change in zip((old | new).items(), comparison.cases, strict=True):
        if key in new:
            found = next(_findings(old.get(key), _tries(run, case), change), None)
        else:
            found = (
                ("vanished", "It is in the baseline, but no longer in its set.")
                if is_gone(key)
                else None
            )
        if found:
            finding, detail = found
            cases.append(
                GateCase(file=key[0], id=case.id, name=case.name, finding=finding, detail=detail)
            )
    is_worse = comparison.verdict == "worse"
    has_failure = is_worse or any(case.finding in FAILING for case in cases)
    return Gate(
        baseline=baseline.label or baseline.run_id,
        passed=run.state == "completed" and bool(run.cases) and not has_failure,
        worse_overall=is_worse,
        cases=cases,
    )


def _findings(
    before: CaseResult | None, tries: list[CaseResult], change: CaseChange
) -> Iterator[tuple[GateFinding, str]]:
    """The first one counts."""
    first, count = tries[0], _count(tries)
    if before is None:
        if not first.succeeded:
            yield "new failure", f"It is not in the baseline, and is {first.status}."
    elif not before.has_no_failure:
        if first.has_no_failure:
            yield "fixed", f"It was {before.status} in the baseline."
        yield "known failure", f"It was {before.status} in the baseline, and is {first.status}."
    elif any(map(_is_unchecked, tries)):
        yield "incomplete", "It was checked in the baseline, and now it is not."
    elif change.beyond_noise and change.outcome == "regressed":
        yield "regression", "Its repeats did worse than chance explains."
    elif _looks_regressed(before, tries):
        how = "scored lower" if first.status == "scored" else "failed"
        where = (
            f"{count} of {counted(count, 'run')}"
            if first.origin == "run"
            else "a replay or re-score"
        )
        is_cut_short = first.origin == "run" and count < TRIES
        unsure = " It could not be tried further, so this may be noise." if is_cut_short else ""
        yield "regression", f"It {how} in {where}.{unsure}"
    elif _looks_regressed(before, tries[:1]) or not first.has_no_failure:
        yield "flaky", f"It did as in the baseline in some of {count} runs, and worse in others."


def _is_unchecked(case: CaseResult) -> bool:
    """A turn that did not end normally may do so by chance, as one that failed may."""
    return case.status == "incomplete" and not (case.metrics and has_troubles(case))


def _tries(run: Run, case: CaseResult) -> list[CaseResult]:
    return [case, *(each for each in run.reruns if (each.file, each.id) == (case.file, case.id))]


def _count(tries: Sequence[CaseResult]) -> int:
    return sum(each.times_run for each in tries)


def _looks_regressed(before: CaseResult, tries: Sequence[CaseResult]) -> bool:
    if not before.has_no_failure:
        return False
    # Also where the baseline had a threshold, or taking that away would open the gate.
    if scored := [each for each in tries if each.status == "scored"]:
        scores = [score for each in scored for score in scores_of(each)]
        spread = max(scores) - min(scores)
        return min(scores_of(before)) - max(scores) > max(_SMALLEST_DROP, _SPREADS * spread)
    if tries[0].origin != "run":
        return not tries[0].has_no_failure
    return not any(
        each.has_no_failure or (each.repetitions and each.repetitions.passed) for each in tries
    )
