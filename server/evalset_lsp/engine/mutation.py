"""Scores behaviour that is wrong on purpose, through the same step as any re-score."""

from __future__ import annotations

import itertools
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from random import Random
from typing import NamedTuple, get_args

from evalset_lsp.core.errors import RunError
from evalset_lsp.core.markup import counted, listed, one_line, quoted
from evalset_lsp.document.nodes import JsonPath
from evalset_lsp.engine.engine import Engine
from evalset_lsp.engine.freshness import LatestResult
from evalset_lsp.engine.mutant_outcomes import cause_of_survival, judge_objects, outcome_of
from evalset_lsp.engine.planning import Selection, chosen_cases, plan
from evalset_lsp.engine.session import Listener
from evalset_lsp.formats.interface.evalfile import EvalFile
from evalset_lsp.formats.interface.job import Apart, Context, Earlier, Job, ScoreMode, Steps
from evalset_lsp.formats.interface.mutating import Mutation, Remedy, Specimen, Suite
from evalset_lsp.results.failures import failures
from evalset_lsp.results.model import CaseResult, Evidence
from evalset_lsp.results.mutants import Kind, LeftOut, Mutant, Mutants
from evalset_lsp.store.secrets import redact_result

# Each mutant has all turns of its case scored, so a long case gets a sample of its mutants.
MAX_TURNS_SCORED, _MIN_MUTANTS = 2000, 16
CANCELLED = "It was cancelled."
_BATCH = 200  # cases, whose mutants are in memory at once
_KINDS = get_args(Kind)


class Trial(NamedTuple):
    """A mutant, with what an editor needs to show and to mend it."""

    mutant: Mutant
    change: str
    path: JsonPath
    remedy: Remedy | None = None
    unjudged: Sequence[str] = ()


@dataclass
class Tested:
    """One case."""

    control: CaseResult  # what the agent really did, scored like its mutants
    trials: list[Trial]
    is_sampled: bool


@dataclass
class Findings:
    """Of one or more sets."""

    tested: dict[tuple[Path, str], Tested] = field(default_factory=dict)
    left_out: list[LeftOut] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    error: str | None = None

    def of(self, file: EvalFile) -> dict[int, Tested]:
        """By the index of the case."""
        keys = ((file.path, case.id or "") for case in file.cases)
        return {index: self.tested[key] for index, key in enumerate(keys) if key in self.tested}

    @property
    def report(self) -> Mutants:
        sampled = [case_id for (_, case_id), each in self.tested.items() if each.is_sampled]
        long = [f"Only a sample of the mutants of a long case is tried: {listed(sampled)}."]
        return Mutants(
            mutants=[trial.mutant for each in self.tested.values() for trial in each.trials],
            left_out=self.left_out,
            notes=[*self.notes, *(long if sampled else ())],
            error=self.error,
        )


async def mutate(
    engine: Engine,
    files: Sequence[EvalFile],
    selection: Selection,
    listener: Listener | None = None,
    may_ask: Callable[[str], Awaitable[bool]] | None = None,
    found: Findings | None = None,
) -> Findings:
    """`may_ask` is told what the judges would cost. Without it, none is asked.

    It adds to `found`, whose cases are only put to the judges. Raises `RunError`.
    """
    found, listener = found or Findings(), listener or Listener()
    sets = [_Set(engine, file, ids, found) for file, ids in chosen_cases(files, selection)]
    mode: ScoreMode = "in place" if selection.mode == "in place" else "offline"
    await _execute(engine, [job for each in sets for job in each.jobs(mode)], listener, found)
    limits = [file.settings.max_calls for file in files if file.settings.max_calls is not None]
    if may_ask and not found.error and (due := _affordable(found, min(limits, default=None))):
        calls = sum(found.tested[key].trials[n].mutant.judge_calls for key, n in due)
        cost = f"about {counted(calls, 'model call')}"
        if await may_ask(f"Asking the judges about {counted(len(due), 'mutant')} takes {cost}."):
            jobs = [job for each in sets for job in each.jobs("online", due)]
            await _execute(engine, jobs, listener, found)
    return found


_Chosen = Sequence[tuple[tuple[Path, str], int]]  # cases, each with the number of a trial


def _affordable(found: Findings, budget: int | None) -> _Chosen:
    """Replies first, which judges are for, and the cases in turn."""
    queues = [
        [
            (key, number)
            for is_reply in (True, False)
            for number, (mutant, *_) in enumerate(case.trials)
            if mutant.outcome == "untried" and (mutant.kind == "wrong-reply") == is_reply
        ]
        for key, case in found.tested.items()
    ]
    due = [each for turn in itertools.zip_longest(*queues) for each in turn if each]
    costs = itertools.accumulate(found.tested[key].trials[n].mutant.judge_calls for key, n in due)
    chosen = [
        each for each, cost in zip(due, costs, strict=True) if budget is None or cost <= budget
    ]
    if len(chosen) < len(due):
        found.notes.append(
            f"`max_calls` is {budget}, which covers {len(chosen)} of the {len(due)} mutants that "
            "only a judge could notice."
        )
    return chosen


async def _execute(engine: Engine, jobs: list[Job], listener: Listener, found: Findings) -> None:
    if not jobs:
        return
    session = engine.session(jobs, listener, instead_of_storing=lambda *_: None)
    run = await engine.execute(session)
    found.error = run.error or (CANCELLED if run.state == "cancelled" else None)
    found.notes += run.notices
    found.left_out += [
        LeftOut(file=each.file_in_project or each.file, case=each.id, reason=each.error)
        for each in run.cases
        if each.error
    ]


class _Set:
    def __init__(
        self, engine: Engine, file: EvalFile, case_ids: Sequence[str], found: Findings
    ) -> None:
        self.file, self.found, self._results = file, found, engine.results.own()
        path = file.path
        self.name = (
            path.relative_to(file.root) if path.is_relative_to(file.root) else path
        ).as_posix()
        self._latest = latest = self._results.of(file, drafts=False)
        self.suite = Suite([each.result for each in latest.values() if each.result.succeeded])
        self.positions: dict[str, int] = {}
        for index, case_id in file.running.selected(case_ids) if file.cases else ():
            if reason := _why_not(file, latest.get(index)):
                is_current = index in latest and not latest[index].stale and not latest[index].needs
                self.leave_out(case_id, reason, is_unknown=not is_current)
            else:
                self.positions[case_id] = index

    def leave_out(self, case_id: str, reason: str, *, is_unknown: bool = True) -> None:
        left = LeftOut(file=self.name, case=case_id, reason=reason, is_unknown=is_unknown)
        self.found.left_out.append(left)

    def is_green(self, case_id: str) -> bool:
        return self._latest[self.positions[case_id]].is_green

    def jobs(self, mode: ScoreMode, chosen: _Chosen | None = None) -> Iterator[Job]:
        numbers: dict[str, list[int]] = {}
        for (path, case_id), number in chosen or ():
            if path == self.file.path:
                numbers.setdefault(case_id, []).append(number)
        new = (each for each in self.positions if (self.file.path, each) not in self.found.tested)
        if ids := tuple(new if chosen is None else numbers):
            wanted = Selection(ids, origin="rescore", mode=mode)
            for job in plan(self._results, [self.file], wanted):
                settings = job.settings if chosen else replace(job.settings, max_calls=None)
                steps = _Mutating(job.steps, self, numbers) if job.earlier else job.steps
                yield replace(job, steps=steps, settings=settings)


def _why_not(file: EvalFile, latest: LatestResult | None) -> str | None:
    if latest is None:
        return "It has not been run here."
    if not (latest.stale or latest.result.succeeded):
        return "It has to be scored first." if latest.needs == "rescore" else "It does not pass."
    if latest.result.lacks_a_secret and not latest.stale:
        return "Its scores rest on a secret, which is not stored."
    if not file.running.can_rescore:
        return f"A case of this {file.kind} has to run to be scored."
    if latest.needs == "run":
        return f"It has to run again, as {listed(latest.changes, 2) or 'its run was cut short'}."
    if not (latest.stored and latest.stored.has_evidence):
        return "What the agent did is not stored, so it has to run again."
    return None


class _Made(NamedTuple):
    mutations: list[Mutation]
    is_sampled: bool


@dataclass(frozen=True)
class _Mutating(Steps):
    """Has the format's own step score mutants in place of what the agent did."""

    real: Steps
    set: _Set
    chosen: Mapping[str, list[int]]  # the trials to ask the judges about, or else none

    async def generate(self, case_ids: Sequence[str], context: Context) -> None:
        raise NotImplementedError  # a re-score has no such step

    def scored_part(self, case_id: str, evidence: Evidence, is_judged: bool) -> object:
        return self.real.scored_part(case_id, evidence, is_judged)

    async def score(self, cases: Mapping[str, Earlier], context: Context) -> None:
        ids = list(cases)
        for start in range(0, len(ids), _BATCH):
            await self._score({each: cases[each] for each in ids[start : start + _BATCH]}, context)

    async def _score(self, cases: Mapping[str, Earlier], context: Context) -> None:
        mutating, made, wrong = self.set.file.mutating, dict[str, _Made](), {}
        for case_id, (evidence, result, inputs, _) in cases.items():
            position = self.set.positions[case_id]
            specimen = Specimen(
                position, case_id, evidence, self.set.suite, Random(case_id), context.secrets
            )
            every = list(mutating.mutations(specimen))
            mutations = _sample(every, len(result.turns) if result else 0, specimen.random)
            made[case_id] = _Made(mutations, len(mutations) < len(every))
            numbers = self.chosen.get(case_id, range(len(mutations)))
            if self.chosen and not self._is_unchanged(case_id, mutations, context):
                # Another run has come between, and the old outcomes are of other mutants.
                del self.set.found.tested[self.set.file.path, case_id]
                raise RunError(f"{quoted(case_id)} has changed since it was mutated. Try again.")
            control = [] if self.chosen else [mutating.original(evidence)]
            behaviours = [*control, *(mutations[n].behaviour() for n in numbers)]
            wrong[case_id] = Earlier(mutating.evidence(evidence, behaviours), None, inputs)

        def take(case_id: str, scored: list[Apart]) -> None:
            (self._take_judged if self.chosen else self._take)(
                case_id, made[case_id], scored, context
            )
            context.case_finished(CaseResult(id=case_id, status="incomplete", says_nothing=True))

        await self.real.score_apart(wrong, context, take)

    def _is_unchanged(self, case_id: str, mutations: list[Mutation], context: Context) -> bool:
        trials = self.set.found.tested[self.set.file.path, case_id].trials
        return [t.change for t in trials] == [context.secrets.text(m.change) for m in mutations]

    def _take(self, case_id: str, made: _Made, scored: list[Apart], context: Context) -> None:
        control, *others = scored
        outcome, owner = outcome_of(control), self.set
        if outcome == "untried" and not owner.is_green(case_id):
            owner.leave_out(case_id, "A judge has to score it again first.")
        elif outcome == "caught":
            why = context.secrets.text(failures(control.result)[0].message)
            is_green = owner.is_green(case_id)
            lead = (
                "It does not pass when it is scored offline." if is_green else "It does not pass."
            )
            owner.leave_out(case_id, f"{lead} {one_line(why)}", is_unknown=is_green)
        else:
            tested = Tested(redact_result(control.result, context.secrets), [], made.is_sampled)
            for mutation, each in zip(made.mutations, others, strict=True):
                tested.trials.append(self._trial(tested.control, mutation, each, context))
            owner.found.tested[owner.file.path, case_id] = tested

    def _take_judged(
        self, case_id: str, made: _Made, scored: list[Apart], context: Context
    ) -> None:
        tested = self.set.found.tested[self.set.file.path, case_id]
        for number, each in zip(self.chosen[case_id], scored, strict=True):
            mutation = made.mutations[number]
            asked = [name for name in tested.trials[number].unjudged if name not in each.unjudged]
            judges = {name: judge_objects(each.result, name, mutation.turn) for name in asked}
            tested.trials[number] = self._trial(tested.control, mutation, each, context, judges)
            silent = (m for m in each.result.metrics if m.name in each.unjudged and m.reason)
            for metric in itertools.islice(silent, 1):
                if not any(note.startswith(metric.name) for note in self.set.found.notes):
                    why = context.secrets.text(one_line(metric.reason or "", 400))
                    self.set.found.notes.append(f"{metric.name} left mutants untried. {why}")

    def _trial(
        self,
        control: CaseResult,
        mutation: Mutation,
        scored: Apart,
        context: Context,
        judges: Mapping[str, bool] | None = None,
    ) -> Trial:
        outcome = outcome_of(scored, mutation.unread_by)
        name = one_line(self.set.file.cases[self.set.positions[control.id]].name or control.id, 60)
        turn = None if mutation.turn is None else mutation.turn + 1
        where = f", in turn {turn}," if control.turns[1:] else ""
        lead = {
            "caught": f"{name} would fail",
            "survived": f"{name} would still pass",
            "untried": f"Only a judge of {name} could notice",
        }[outcome]
        change = context.secrets.text(mutation.change)
        remedy = mutation.remedy() if outcome == "survived" else None
        unjudged = {k: v for k, v in scored.unjudged.items() if k not in mutation.unread_by}
        mutant = Mutant(
            file=self.set.name,
            case=control.id,
            turn=turn,
            kind=mutation.kind,
            description=f"{lead} if{where} {change}.",
            outcome=outcome,
            cause=cause_of_survival(control, scored.result, mutation, judges or {})
            if outcome == "survived"
            else None,
            fix=remedy.title if remedy else None,
            judge_calls=sum(scored.unjudged.values()) if outcome == "untried" else 0,
            judges=dict(judges or {}),
            rank=_KINDS.index(mutation.kind) + (0 if mutation.is_dangerous else len(_KINDS)),
        )
        return Trial(mutant, change, mutation.path, remedy, list(unjudged))


def _sample(mutations: list[Mutation], turns: int, random: Random) -> list[Mutation]:
    """Of each kind in turn."""
    most = max(MAX_TURNS_SCORED // max(turns, 1), _MIN_MUTANTS)
    if len(mutations) <= most:
        return mutations
    shuffled = random.sample(range(len(mutations)), len(mutations))
    by_kind = ([n for n in shuffled if mutations[n].kind == kind] for kind in _KINDS)
    mixed = [n for each in itertools.zip_longest(*by_kind) for n in each if n is not None]
    return [mutations[n] for n in sorted(mixed[:most])]
