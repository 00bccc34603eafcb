"""What changed between two runs, and whether that is more than noise."""

import statistics
from collections.abc import Iterator
from typing import Literal

from pydantic import BaseModel

from evalset_lsp.core.markup import one_line
from evalset_lsp.results import noise
from evalset_lsp.results.alignment import call_text
from evalset_lsp.results.costs import CostChange, cost_changes, total
from evalset_lsp.results.failures import output_text
from evalset_lsp.results.labels import change_text
from evalset_lsp.results.model import (
    MODEL_VERSION,
    UNKNOWN,
    CaseResult,
    CaseStatus,
    MetricStatus,
    Run,
    SuiteChange,
    TurnResult,
    Vote,
)
from evalset_lsp.results.pairing import by_key
from evalset_lsp.results.scores import Scores, mean_samples, shared_scores
from evalset_lsp.results.suite import suite_changes
from evalset_lsp.results.tries import newly_broken, tries_of

Outcome = Literal["regressed", "improved", "changed", "unchanged", "only after", "only before"]
Verdict = Literal["better", "worse", "within noise"]

# For one case by itself, shared among all the cases of a run.
_CASE_LEVEL = 0.005
_MAX_TEXT = 300


class MetricChange(BaseModel):
    name: str
    before: float | None
    after: float | None
    change: float | None
    status_before: MetricStatus | None
    status_after: MetricStatus | None
    vote_before: Vote | None = None
    vote_after: Vote | None = None


class CaseChange(BaseModel):
    id: str
    name: str | None
    file: str
    outcome: Outcome
    before: CaseStatus | None
    after: CaseStatus | None
    edited: bool  # the case itself differs between the runs
    metrics: list[MetricChange]
    flaky: bool = False  # it flipped, although nothing that it depends on differs
    beyond_noise: bool = False  # by its own repeats
    differences: list[str] = []  # in its calls and replies
    causes: list[str] = []  # why it regressed
    breaks_a_prohibition: bool = False  # that held before, so chance is no excuse
    costs: list[CostChange] = []


class Comparison(BaseModel):
    before: str  # run ids
    after: str
    cases: list[CaseChange]
    before_label: str | None = None
    after_label: str | None = None
    verdict: Verdict = "within noise"
    p_value: float = 1.0
    # Over the cases that both runs sampled: the mean pass rate, or score where none can pass.
    sampled: int = 0
    mean_before: float | None = None
    mean_after: float | None = None
    repeats_needed: int | None = None  # to tell a difference of this size from noise
    is_one_try_each: bool = False
    inputs_changed: list[str] = []
    suite_changes: list[SuiteChange] = []
    costs: list[CostChange] = []  # of the cases that both runs have

    @property
    def regressions(self) -> list[CaseChange]:
        regressed = (case for case in self.cases if case.outcome == "regressed")
        return [case for case in regressed if self.verdict == "worse" or not case.flaky]

    @property
    def has_regression(self) -> bool:
        return self.verdict == "worse" or bool(self.regressions)


def compare(before: Run, after: Run) -> Comparison:
    old, new = by_key(before, after)
    changed = list(_changed_inputs(before, after, same_cases=old.keys() == new.keys()))
    if any(_is_run_differently(old[key], new[key]) for key in old if key in new):
        changed.append("the choice of agent, or how it is run")
    sampled = {k: each for k in old if k in new and (each := paired_samples(old[k], new[k]))}
    cases = []
    for key, case in (old | new).items():
        change = _case_change(case, old.get(key), new.get(key))
        if key in sampled:
            change.beyond_noise = noise.p_value([sampled[key]]) <= _CASE_LEVEL / len(sampled)
            if change.beyond_noise:
                change.outcome = "improved" if sampled[key].gain > 0 else "regressed"
            elif change.outcome in ("regressed", "improved") and not changed:
                change.flaky = old[key].context_digest == new[key].context_digest
        if key in old and key in new:
            _explain(change, old[key], new[key])
        cases.append(change)
    if any(old[key].context_digest != new[key].context_digest for key in old if key in new):
        changed.append("the criteria")
    samples = list(sampled.values())
    comparison = Comparison(
        before=before.run_id,
        after=after.run_id,
        cases=cases,
        before_label=before.label,
        after_label=after.label,
        p_value=noise.p_value(samples),
        sampled=len(samples),
        is_one_try_each=all(len(each.pooled) == 2 for each in samples),
        inputs_changed=changed,
        suite_changes=[c for key in new if key in old for c in suite_changes(old[key], new[key])],
        costs=total(each for case in cases for each in case.costs),
    )
    if samples:
        means = (
            statistics.fmean(map(statistics.fmean, side)) for side in zip(*samples, strict=True)
        )
        comparison.mean_before, comparison.mean_after = means
    if comparison.p_value <= noise.LEVEL:
        comparison.verdict = "better" if noise.gain(samples) > 0 else "worse"
    else:
        comparison.repeats_needed = noise.repeats_needed(samples)
    return comparison


def _explain(change: CaseChange, before: CaseResult, after: CaseResult) -> None:
    change.costs = cost_changes(before, after)
    earlier, later = tries_of(before), tries_of(after)
    if broken := newly_broken(earlier, later):
        change.outcome, change.flaky, change.breaks_a_prohibition = "regressed", False, True
    if change.outcome != "unchanged":
        change.differences = list(_differences(before, after))
    if change.outcome == "regressed":
        faults = {fault.way: fault.message for each in later for fault in each.faults}
        fallen = [each.fall for each in _fallen(before, after)] or ["It scored lower."]
        change.causes = broken or list(faults.values()) or fallen


def _fallen(before: CaseResult, after: CaseResult) -> list[Scores]:
    moved = (each for each in shared_scores(before, [after]) if change_text(*each.means))
    return [each for each in moved if each.means[1] < each.means[0]]


def paired_samples(before: CaseResult, after: CaseResult) -> noise.Samples | None:
    """`None` unless both are fresh, whole results of the same case."""
    pair = (before, after)
    if before.case_digest != after.case_digest:
        return None
    if any(each.origin != "run" or each.status == "incomplete" for each in pair):
        return None
    if all(each.status != "scored" for each in pair):
        return noise.Samples(_passes(before), _passes(after))
    return mean_samples(before, after)


def _passes(case: CaseResult) -> list[float]:
    runs = case.repetitions
    return (
        [1.0] * runs.passed + [0.0] * (runs.total - runs.passed)
        if runs
        else [float(case.has_no_failure)]
    )


def _is_run_differently(before: CaseResult, after: CaseResult) -> bool:
    is_known = bool(before.asked_digest and after.asked_digest)
    is_same_case = before.case_digest == after.case_digest
    return is_known and is_same_case and before.asked_digest != after.asked_digest


def _changed_inputs(before: Run, after: Run, *, same_cases: bool) -> Iterator[str]:
    if before.runner != after.runner:
        yield f"the runner ({before.runner} → {after.runner})"
    if (
        before.models
        and after.models
        and not ({*before.models} <= {*after.models} or {*after.models} <= {*before.models})
    ):
        yield f"the models ({', '.join(before.models)} → {', '.join(after.models)})"
    # Runs of different cases read different files, so only those that both read can be compared.
    for name, old in before.inputs.items():
        if (new := after.inputs.get(name, old)) != old != UNKNOWN:
            yield f"{name} ({old} → {new})" if name.startswith(MODEL_VERSION) else name
    if same_cases and before.inputs and after.inputs:
        either = before.inputs | after.inputs
        yield from sorted(k for k in before.inputs.keys() ^ after.inputs if either[k] != UNKNOWN)
    if not all(run.inputs and UNKNOWN not in run.inputs.values() for run in (before, after)):
        is_same_commit = before.commit and before.commit == after.commit
        if not is_same_commit or before.dirty or after.dirty:
            yield "possibly others, which were not observed"


def _case_change(
    case: CaseResult, before: CaseResult | None, after: CaseResult | None
) -> CaseChange:
    metrics = _metric_changes(before, after)
    outcome = _outcome(before, after, metrics)
    return CaseChange(
        id=case.id,
        name=case.name,
        file=case.file,
        outcome=outcome,
        before=before.status if before else None,
        after=after.status if after else None,
        edited=bool(before and after and before.case_digest != after.case_digest),
        metrics=metrics,
    )


def _differences(before: CaseResult, after: CaseResult) -> Iterator[str]:
    def calls(turn: TurnResult) -> str:
        return one_line(", ".join(map(call_text, turn.actual_calls)), _MAX_TEXT) or "nothing"

    def reply(turn: TurnResult) -> str:
        return f'"{one_line(turn.actual_response or "", _MAX_TEXT)}"'

    if after.error and after.error != before.error:
        yield one_line(after.error, _MAX_TEXT)
    for number, (old, new) in enumerate(zip(before.turns, after.turns, strict=False), 1):
        if old.actual_calls != new.actual_calls:
            yield f"Turn {number} called {calls(old)}, and now {calls(new)}."
        if old.actual_response != new.actual_response:
            yield f"Turn {number} replied {reply(old)}, and now {reply(new)}."
    if before.actual_output != after.actual_output and not after.error:
        old_text, new_text = (
            one_line(output_text(c.actual_output), _MAX_TEXT) for c in (before, after)
        )
        yield f"The output was {old_text or 'none'}, and is now {new_text or 'none'}."


def _metric_changes(before: CaseResult | None, after: CaseResult | None) -> list[MetricChange]:
    old, new = (
        {metric.name: metric for metric in case.metrics if metric.requested} if case else {}
        for case in (before, after)
    )
    changes = []
    for name in old | new:
        first, second = (side[name].score if name in side else None for side in (old, new))
        changes.append(
            MetricChange(
                name=name,
                before=first,
                after=second,
                change=None if first is None or second is None else second - first,
                status_before=old[name].status if name in old else None,
                status_after=new[name].status if name in new else None,
                vote_before=old[name].vote if name in old else None,
                vote_after=new[name].vote if name in new else None,
            )
        )
    return changes


def _outcome(
    before: CaseResult | None, after: CaseResult | None, metrics: list[MetricChange]
) -> Outcome:
    if not before:
        return "only after"
    if not after:
        return "only before"
    if before.has_no_failure != after.has_no_failure:
        return "improved" if after.has_no_failure else "regressed"
    if before.has_no_failure and "scored" in (before.status, after.status):
        if _fallen(before, after):
            return "regressed"
        if any(change_text(*each.means) for each in shared_scores(before, [after])):
            return "improved"
    moved = any(
        change_text(m.before, m.after) or m.status_before != m.status_after for m in metrics
    )
    return "changed" if moved or before.status != after.status else "unchanged"
