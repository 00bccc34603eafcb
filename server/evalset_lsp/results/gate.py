"""Holds a run against a baseline: what fails the gate, and what has to be tried again first."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from evalset_lsp.core.markup import counted, one_line
from evalset_lsp.results import noise, reliability
from evalset_lsp.results.compare import paired_samples
from evalset_lsp.results.failures import failures
from evalset_lsp.results.model import CaseResult, Fault, Gate, GateCase, GateFinding, Run, Try
from evalset_lsp.results.pairing import IsGone, Key, by_key
from evalset_lsp.results.scores import Scores, shared_scores
from evalset_lsp.results.suite import suite_changes
from evalset_lsp.results.tries import newly_broken, tries_of

# A case without a threshold is held to its scores, for this many tries.
_TRIES_FOR_A_SCORE = 4
# A score has fallen if the gap is this many times the spread of its new values.
_SPREADS = 4
_SMALLEST_DROP = 0.005
_LOWEST_RATE = 0.5  # a case that passed less often in the baseline is a known failure
_BETTER_REPEAT = 3
_MAX_CAUSE = 300
_UNSURE = " It was not tried further, so this may be chance."

_Found = tuple[GateFinding, str]
_VANISHED: _Found = "vanished", "The baseline has it, and the suite no longer does."


def suspects(baseline: Run, run: Run, is_gone: IsGone = lambda *_: True) -> list[CaseResult]:
    """The cases that have to run once more before the gate can decide."""
    trials = _trials(baseline, run, is_gone)[0].values()
    if run.reruns and _is_worse_overall(trials):
        return []  # the gate has failed, and more tries would only cost
    return [each.first for each in trials if each.is_open]


def judge(
    baseline: Run, run: Run, is_gone: IsGone = lambda *_: True, *, accept_weaker: bool = False
) -> Gate:
    trials, absent = _trials(baseline, run, is_gone)
    gate = Gate(
        baseline=baseline.label or baseline.run_id, passed=False, accepts_weaker=accept_weaker
    )
    for key, trial in trials.items():
        if found := next(trial.findings(accept_weaker), None):
            gate.cases.append(_gate_case(key, trial.first, found))
        if trial.earlier:
            gate.suite_changes += suite_changes(trial.earlier[0], trial.first)
    gone = [key for key, case in absent.items() if is_gone(key, case)]
    gate.cases += [_gate_case(key, absent[key], _VANISHED) for key in gone]
    gate.worse_overall = _is_worse_overall(trials.values())
    gate.blind_spot = _blind_spot(run, list(trials.values()), len(absent) - len(gone))
    has_failed = gate.worse_overall or gate.failing or (gate.is_weaker and not accept_weaker)
    gate.passed = run.state == "completed" and bool(run.cases) and not has_failed
    return gate


@dataclass(frozen=True)
class _Trial:
    """One case: its result in each run, followed by those of its further tries."""

    earlier: Sequence[CaseResult]  # none for a new case
    later: Sequence[CaseResult]
    among: int

    @property
    def first(self) -> CaseResult:
        return self.later[0]

    @property
    def is_open(self) -> bool:
        if not self.earlier or self.first.origin != "run" or self._unchecked or self._broken:
            return False
        if self.is_scored:
            return bool(self._fallen(self.later)) and self._count < _TRIES_FOR_A_SCORE
        return self._test.decision(*self.tally) == "open"

    @property
    def is_scored(self) -> bool:
        """Also where the baseline had a threshold, or taking that away would open the gate."""
        is_held = bool(self.earlier) and self.earlier[0].has_no_failure
        return is_held and self.first.status == "scored"

    @property
    def is_a_sample(self) -> bool:
        """Of a case that is taken to pass at the usual rate."""
        is_fresh = self.first.origin == "run" and not (self._unchecked or self.is_scored)
        return bool(self.earlier) and is_fresh and (self._rate or 0) >= reliability.USUAL_RATE

    @cached_property
    def tally(self) -> tuple[int, int]:
        """The tries that were no worse than the baseline, and the others."""
        bad = sum(bool(self._new_faults(each)) for each in self._tries)
        return len(self._tries) - bad, bad

    def findings(self, accept_weaker: bool) -> Iterator[_Found]:
        """The first one counts."""
        first = self.first
        if not self.earlier:
            is_let_in = first.succeeded or (accept_weaker and first.status == "scored")
            if self._broken or not is_let_in:
                cause = self._broken[0] if self._broken else failures(first)[0].located_message
                yield "new failure", f"{_cause(cause)} The baseline does not have this case."
            return
        worse: GateFinding = "regression" if self._rate else "new failure"
        if self._broken:
            yield worse, f"{_cause(self._broken[0])} It held in the baseline, so once is enough."
        if case := self._unchecked:
            finding: GateFinding = "error" if case.status == "error" else "incomplete"
            yield finding, _cause(failures(case)[0].located_message)
        if self.is_scored:
            yield from self._by_score()
            return
        yield from self._by_tries(worse)
        if not self._rate and first.has_no_failure:
            yield "fixed", "It did not pass in the baseline."
        if not first.has_no_failure:
            counts = f"Passed {_passes(self._tries)}, and {_passes(self._earlier_tries)} before."
            if self._is_beyond_noise:
                yield "regression", counts
            more = f" {counts}" if any(each.passed for each in self._earlier_tries) else ""
            yield "known failure", f"It fails as it did in the baseline.{more}"

    def _by_tries(self, worse: GateFinding) -> Iterator[_Found]:
        good, bad = self.tally
        if not bad:
            return
        cause = _cause(next(f for each in self._tries for f in self._new_faults(each)).message)
        if self.first.origin != "run":
            if not self.first.has_no_failure:
                yield worse, cause
            return
        count = f"Passed {good} of {good + bad}."
        if not self._rate:
            count = f"It failed in the baseline too, but like this in {bad} of {good + bad} tries."
        decision = self._test.decision(good, bad)
        if decision == "worse" or self._is_beyond_noise:
            yield worse, f"{cause} {count}"
        if decision == "open" and self._test.evidence(good, bad) > 0:
            yield worse, f"{cause} {count}{_UNSURE}"
        yield "flaky" if self._rate else "known failure", f"{cause} {count}"

    def _by_score(self) -> Iterator[_Found]:
        if (fallen := self._fallen(self.later)) or self._is_beyond_noise:
            is_unsure = self.is_open and not self._is_beyond_noise
            unsure = _UNSURE if is_unsure else ""
            cause = fallen[0].fall if fallen else "Its scores fell by more than chance explains."
            yield "regression", cause + unsure
        if self._fallen(self.later[:1]):
            yield "flaky", f"It scored lower at first, but not in all of {self._count} tries."

    def _fallen(self, results: Sequence[CaseResult]) -> list[Scores]:
        return [
            each
            for each in shared_scores(self.earlier[0], results)
            if min(each.before) - max(each.after)
            > max(_SMALLEST_DROP, _SPREADS * (max(each.after) - min(each.after)))
        ]

    @property
    def _is_beyond_noise(self) -> bool:
        """Many repetitions in both runs show a smaller fall than the sequential test seeks."""
        samples = paired_samples(self.earlier[0], self.first)
        level = reliability.OVERALL_LEVEL / self.among
        return samples is not None and samples.gain < 0 and noise.p_value([samples]) <= level

    @cached_property
    def _earlier_tries(self) -> list[Try]:
        return [each for case in self.earlier for each in tries_of(case)]

    @cached_property
    def _tries(self) -> list[Try]:
        return [each for case in self.later for each in tries_of(case)]

    @property
    def _count(self) -> int:
        return sum(each.times_run for each in self.later)

    @cached_property
    def _rate(self) -> float | None:
        """At which it is taken to pass if nothing has changed. A known failure has none."""
        if self.first.origin != "run":  # nothing is left to chance
            return reliability.USUAL_RATE if self.earlier[0].has_no_failure else None
        passed, total = sum(each.passed for each in self._earlier_tries), len(self._earlier_tries)
        rate = min(passed / (total + 1) if passed < total else 1, reliability.USUAL_RATE)
        return rate if rate >= _LOWEST_RATE or (self.earlier[0].has_no_failure and rate) else None

    @property
    def _test(self) -> reliability.Test:
        return reliability.Test(self.among, self._rate or reliability.USUAL_RATE)

    @cached_property
    def _known_ways(self) -> set[str]:
        return {f.way for each in self._earlier_tries for f in each.faults if not self._rate}

    def _new_faults(self, attempt: Try) -> list[Fault]:
        if attempt.passed:
            return []
        # An earlier release kept no cause for a failed repetition of a case that passed.
        faults = attempt.faults or [Fault(way="", message="A repetition failed.")]
        return [each for each in faults if each.way not in self._known_ways]

    @cached_property
    def _broken(self) -> list[str]:
        return newly_broken(self._earlier_tries, self._tries)

    @cached_property
    def _unchecked(self) -> CaseResult | None:
        return next((each for each in self.later if each.status in ("error", "incomplete")), None)


def _trials(
    baseline: Run, run: Run, is_gone: IsGone
) -> tuple[dict[Key, _Trial], dict[Key, CaseResult]]:
    """With the baseline's cases that the run does not have."""
    old, new = by_key(baseline, run, is_gone)
    earlier, later = _with_reruns(baseline), _with_reruns(run)
    trials = {
        key: _Trial(earlier[old[key].file, old[key].id] if key in old else (), later[key], len(new))
        for key in new
    }
    return trials, {key: case for key, case in old.items() if key not in new}


def _with_reruns(run: Run) -> dict[Key, list[CaseResult]]:
    found = defaultdict[Key, list[CaseResult]](list)
    for each in (*run.cases, *run.reruns):
        found[each.file, each.id].append(each)
    return found


def _is_worse_overall(trials: Collection[_Trial]) -> bool:
    """Cases that each fell a little. One that has failed by itself says nothing of the others."""
    tallies = [each.tally for each in trials if each.is_a_sample]
    is_broad = sum(bool(bad) for _, bad in tallies) > 1
    if is_broad and reliability.is_worse_overall(*map(sum, zip(*tallies, strict=True))):
        return True
    pairs = (paired_samples(each.earlier[0], each.first) for each in trials if each.is_scored)
    samples = list(filter(None, pairs))
    return noise.gain(samples) < 0 and noise.p_value(samples) <= reliability.OVERALL_LEVEL


def _blind_spot(run: Run, trials: Sequence[_Trial], unselected: int) -> str | None:
    if not trials:
        return None
    tries = min(each.first.times_run for each in trials)
    if run.origin == "rescore":
        text = "This run only scored stored behaviour, so it could not detect a change in the agent"
    elif run.origin == "replay":
        text = "This run asked no model, so it could not detect a change in what a model does"
    elif all(each.first.status == "scored" for each in trials):
        text = "With no threshold, this run could not detect a score that is lower only at times"
    else:
        test = reliability.Test(len(trials))
        text = (
            f"With {'one try' if tries == 1 else f'{tries} tries'} of each case, "
            f"this run would miss a case that now passes only {test.rate / 2:.0%} of the time "
            f"in {test.chance_of_a_miss(tries) * 100:.0f} of 100 gates"
        )
        if tries < _BETTER_REPEAT:
            fewer = test.chance_of_a_miss(_BETTER_REPEAT) * 100
            text += f" ({fewer:.0f} with {_BETTER_REPEAT} repeats)"
        text += ", and a rarer fault more often"
    left_out = f"; it left out {counted(unselected, 'case')} of the baseline" if unselected else ""
    return f"{text}{left_out}."


def _passes(tries: Sequence[Try]) -> str:
    return f"{sum(each.passed for each in tries)} of {len(tries)}"


def _cause(message: str) -> str:
    text = one_line(message, _MAX_CAUSE)
    return text if text.rstrip('"').endswith((".", "…", "?", "!")) else f"{text}."


def _gate_case(key: Key, case: CaseResult, found: _Found) -> GateCase:
    return GateCase(file=key[0], id=case.id, name=case.name, finding=found[0], detail=found[1])
