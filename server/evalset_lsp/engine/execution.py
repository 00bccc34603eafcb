"""One job under way: its two steps, and all that they report on its way to the history and user."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from evalset_lsp.core.errors import HistoryError, RunError
from evalset_lsp.core.files import Files
from evalset_lsp.core.markup import listed, one_line, quoted
from evalset_lsp.engine.planning import choices_of
from evalset_lsp.engine.underway import Underway
from evalset_lsp.formats.interface.evalfile import EvalFile
from evalset_lsp.formats.interface.job import Earlier, Job
from evalset_lsp.processes.workers import Workers
from evalset_lsp.results.model import CaseResult, Evidence, TurnResult
from evalset_lsp.store import blobs
from evalset_lsp.store.changes import changes_to_metrics, changes_to_models, own_changes
from evalset_lsp.store.history import History, Stored
from evalset_lsp.store.inputs import Inputs
from evalset_lsp.store.provenance import exportable, has_flipped
from evalset_lsp.store.secrets import (
    lacks_a_secret,
    masked,
    project_secrets,
    redact_result,
    unmasked,
    why_unscorable,
)
from evalset_lsp.store.watching import Watch, unobserved_in
from evalset_lsp.worker.protocol import Role
from evalset_lsp.worker.redaction import Redactor

if TYPE_CHECKING:
    from evalset_lsp.engine.session import Session

MAX_EVIDENCE_BYTES = 32 << 20  # of one case
_NOT_SCORED = "The run ended before this case was scored."


class _Kept(NamedTuple):
    """A case that is not finished, as far as it has got."""

    result: CaseResult
    evidence: Evidence | None
    number: int | None  # of its row in the history, which a killed program leaves behind


class Execution:
    """The `Context` of the job's steps."""

    def __init__(self, job: Job, session: Session) -> None:
        self.job = job
        self.secrets = job.secrets or secrets_of(job.file)
        file = job.file
        self.watch = Watch(file.root, file.running.env_folder, file.interpreter, self.secrets)
        self.awaited = {case.id: case for case in job.cases}
        self.last_wait: str | None = None
        self.underway = Underway()
        self._session = session
        self._choices = choices_of(job.file)
        self._started_at = time.time()
        self._generating: asyncio.Task[None] | None = None
        self._slow: dict[str, str] = {}  # the cases that `generate` was ended for, and why
        self._kept: dict[str, _Kept] = {}
        self._stored: list[Stored] = []
        self._scoring: dict[str, Earlier] = {}  # the cases of the score step, once it has begun
        self._reusing: set[str] = set()
        self._generate_read: Inputs | None = None
        self._score_read = Inputs()
        self._reusing_inputs: dict[int, Inputs] = {}  # by the id of the earlier run's
        self._scored_inputs: dict[tuple[int, bool], Inputs] = {}  # most cases share theirs

    async def run(self) -> list[str]:
        """Returns the cases that still have to run, since a slow one was stopped.

        Raises `RunError` and `RunStoppedError`. What was kept then waits for `settle`.
        """
        job = self.job
        for notice in job.notices:
            self.remark(notice)
        try:
            if job.options.origin == "rescore":
                self._scoring = self._stored_behaviour()
            else:
                await self._generate()
                self._scoring = {
                    case_id: Earlier(kept.evidence, kept.result, self._inputs(kept.result))
                    for case_id, kept in self._kept.items()
                    if kept.evidence
                }
            if self._scoring:
                await job.steps.score(self._scoring, self)
        except RunError as error:
            raise RunError(self.secrets.text(str(error))) from None
        self.settle()
        for case_id in () if self._slow else list(self.awaited):
            text = "The runner ended without a result for this case."
            self.case_finished(CaseResult(id=case_id, status="error", error=text, needs="run"))
        return list(self.awaited)

    async def _generate(self) -> None:
        work = self._generating = asyncio.create_task(
            self.job.steps.generate(list(self.awaited), self)
        )
        try:
            await asyncio.wait([work])
        except asyncio.CancelledError:
            work.cancel()
            await asyncio.wait([work])
            raise
        finally:
            self._generating = None
        if not work.cancelled():
            work.result()
        for case_id, reason in self._slow.items():
            self._give_up(case_id, reason)
        self.underway = Underway()

    def stop(self, slow: Collection[str], reason: str) -> bool:
        """Give up these cases alone, which can only be done while the agent runs."""
        if self._generating is None or self._slow:
            return False
        self._slow = {each: self._explained(each, reason) for each in slow}
        self._generating.cancel()
        return True

    def settle(self, reason: str = _NOT_SCORED) -> None:
        """Make what was kept of each unfinished case its result."""
        for case_id in list(self._kept):
            self._settle(case_id, reason)

    def give_up(self, reason: str) -> None:
        """After a timeout. Or an earlier pass would stand for a case that now hangs."""
        hung = self.unfinished() if self.job.options.origin != "rescore" else ()
        for case_id, text in [(each, self._explained(each, reason)) for each in hung]:
            self._give_up(case_id, text)

    def _explained(self, case_id: str, reason: str) -> str:
        doing = "" if self._is_answered(case_id) else self.underway.doing(case_id)
        return f"{reason} {self.last_wait or self.underway.looping(case_id) or doing}".rstrip()

    def _give_up(self, case_id: str, text: str) -> None:
        if self._is_answered(case_id):
            self._settle(case_id, text)
        elif case_id in self.awaited:
            result = CaseResult(id=case_id, status="incomplete", error=text, needs="run")
            self._finish(result, None, ())

    def show_life(self) -> None:
        for case_id, seconds in self.underway.due_a_mention():
            if case_id in self.awaited and not (self.last_wait or self.job.waits_for_a_person):
                title = one_line(self.awaited[case_id].name or case_id, 60)
                self.notice(f"{title}: {seconds:.0f} s so far. {self._doing(case_id)}".rstrip())

    def _doing(self, case_id: str) -> str:
        is_answered = self._is_answered(case_id) or case_id in self._scoring
        return "It waits for its scores." if is_answered else self.underway.doing(case_id)

    def unfinished(self) -> list[str]:
        """Those that are under way. If the job has shown no sign of life, any may be."""
        if self.underway or self._stored or self._kept:
            return [each for each in self.awaited if each in self.underway]
        return list(self.awaited)

    def close(self) -> None:
        """Only now is it known which of the files that the run read it also writes."""
        session, job = self._session, self.job
        final = [replace(each, inputs=self._inputs(each.result)) for each in self._stored]
        grown = [new for new, old in zip(final, self._stored, strict=True) if new != old]
        for inputs in {id(each.inputs): each.inputs for each in final}.values():
            session.run.inputs |= exportable(inputs)
        if self._generate_read and (
            own := own_changes(Files(), job.file.root, self._generate_read)
        ):
            self.remark(
                f"These results are stale at once: {own[0]}. To keep them current, let the agent "
                "work on a temporary copy, or reset the data when it is imported."
            )

        def revise(history: History) -> None:
            for each in grown:
                each.result.flaky = has_flipped(history, each.result, each.inputs)
            history.revise(grown)

        if grown:
            session.store(job, revise)
        kept = job.settings.keep_evidence
        session.store(job, lambda history: history.expire(job.file.path, kept))
        for stored in grown:
            session.on_stored(job, stored, None)

    # What the steps see. `Context` describes each.

    @property
    def workers(self) -> Workers:
        return self._session.workers

    @property
    def calls_left(self) -> int | None:
        budget = self._session.max_calls
        return None if budget is None else max(budget - self._session.run.usage.calls, 0)

    @property
    def has_scored_before(self) -> bool:
        try:
            recent = History(self.job.file.root).recent(self.job.file.path).values()
        except HistoryError:
            return False
        results, wanted = (s.result for each in recent for s in each), self.job.context_digest
        return any(r.context_digest == wanted and r.metrics and not r.needs for r in results)

    def recording(self, case_id: str) -> Evidence | None:
        """A replay finds out by itself whether a value that cannot be put back matters."""
        earlier = self.job.earlier.get(case_id)
        return unmasked(earlier.evidence, self.secrets) if earlier else None

    def earlier_tries(self, case_id: str) -> Sequence[Evidence]:
        return self._session.tries.get((str(self.job.file.path), case_id), ())

    def is_metric_code_current(self, case_id: str) -> bool:
        inputs = self._scoring[case_id].inputs
        return inputs is not None and not changes_to_metrics(self._disk, self.job.file.root, inputs)

    def progressed(self, case_ids: Iterable[str]) -> None:
        self.underway.begin(each for each in case_ids if each in self.awaited)
        self._session.progressed()

    def stepped(self, case_id: str, turns: Sequence[TurnResult]) -> None:
        if case_id in self.awaited:
            self.underway.stepped(case_id, turns)

    def alive(self) -> None:
        self.underway.alive()

    def keep(self, result: CaseResult, evidence: Evidence | None = None) -> None:
        shown, stored = self._prepared(_unscored(result, _NOT_SCORED), evidence, ())
        self._kept[result.id] = _Kept(result, evidence, self._write(shown, stored).number)
        self._session.progressed()
        if not self.job.steps.scores_as_it_goes or evidence is None:
            self.underway.end(result.id)
        if evidence and not self.job.steps.scores_as_it_goes:
            self._session.listener.case_answered(shown)

    def case_finished(
        self,
        result: CaseResult,
        evidence: Evidence | None = None,
        *,
        judged: Collection[str] | None = None,
        reuses_scores: bool = False,
    ) -> None:
        case_id = result.id
        self._session.slow_in_a_row = 0
        # Trouble in scoring takes nothing away from what the agent did.
        if evidence is None and self._is_answered(case_id):
            self._settle(case_id, result.error or _NOT_SCORED)
            return
        result.says_nothing |= evidence is None and self.job.options.origin == "rescore"
        earlier = self.job.earlier.get(case_id)
        if earlier and earlier.result and evidence and self.job.options.origin != "run":
            result.seconds = earlier.result.seconds
        if reuses_scores:
            self._reusing.add(case_id)
        self._finish(result, evidence, judged)

    def observed(self, inputs: Inputs) -> None:
        if self._scoring:
            self._score_read, self._scored_inputs = inputs, {}
        else:
            self._generate_read = inputs.model_copy(update={"choices": self._choices})
            self._reusing_inputs = {}

    def spent(self, role: Role, calls: int, tokens: int) -> None:
        self._session.run.usage.add(role, calls, tokens)

    def output(self, text: str) -> None:
        self._session.listener.output(self.secrets.text(text))

    def notice(self, message: str) -> None:
        self._session.listener.notice(self.secrets.text(message))

    def remark(self, message: str) -> None:
        if (message := self.secrets.text(message)) not in self._session.run.notices:
            self._session.run.notices.append(message)
            self._session.listener.notice(message)

    def waiting(self, message: str) -> None:
        self.last_wait = self.secrets.text(message)
        self._session.listener.notice(self.last_wait)

    @cached_property
    def _disk(self) -> Files:
        return Files()

    def _stored_behaviour(self) -> dict[str, Earlier]:
        found = {}
        for case_id, earlier in self.job.earlier.items():
            evidence = unmasked(earlier.evidence, self.secrets)
            if text := why_unscorable(self._scored_part(case_id, evidence)):
                self.case_finished(CaseResult(id=case_id, status="incomplete", error=text))
            else:
                found[case_id] = earlier._replace(evidence=evidence)
        return found

    def _scored_part(self, case_id: str, evidence: Evidence) -> object:
        is_judged = case_id in self.awaited and bool(self.awaited[case_id].judge_requests)
        return self.job.steps.scored_part(case_id, evidence, is_judged)

    def _is_answered(self, case_id: str) -> bool:
        return case_id in self._kept and bool(self._kept[case_id].evidence)

    def _settle(self, case_id: str, reason: str) -> None:
        result, evidence, _ = self._kept[case_id]
        self._finish(_unscored(result, reason), evidence, ())

    def _finish(
        self, result: CaseResult, evidence: Evidence | None, judged: Collection[str] | None
    ) -> None:
        session, job = self._session, self.job
        if not any(result.traces):
            result = _with_trace(result, self.underway.turns(result.id))
        self.underway.end(result.id)
        real, (result, evidence) = evidence, self._prepared(result, evidence, judged)
        session.note_try(result, real)
        (session.run.reruns if job.is_rerun else session.run.cases).append(result)
        session.run.models = sorted({*session.run.models, *result.models})
        self._stored.append(stored := self._write(result, evidence))
        self.awaited.pop(result.id, None)
        self._kept.pop(result.id, None)
        self.last_wait = None
        session.progressed()
        session.on_stored(job, stored, evidence)
        session.listener.case_finished(result)

    def _prepared(
        self, result: CaseResult, evidence: Evidence | None, judged: Collection[str] | None
    ) -> tuple[CaseResult, Evidence | None]:
        """Both as they may be shown and stored."""
        # The evidence first: only there is a value whole, and beside the name that marks it out.
        evidence = evidence and masked(evidence, self.secrets)
        if planned := self.awaited.get(result.id):
            result = result.model_copy(
                update={"expects": dict(planned.expects), "conditions": dict(planned.conditions)}
            )
        result = redact_result(result, self.secrets)
        if result.served_tools and not self._vouching_inputs(result):
            names = listed(map(quoted, result.served_tools))
            result.stale_reason = f"Only a run shows what {names} would return now."
        if (earlier := self._reused_from(result)) and self._generate_read:
            moved = changes_to_models(earlier, self._generate_read.model_versions)
            result.stale_reason = next((f"Since its reused answers, {m}." for m in moved), None)
        if evidence:
            result.lacks_a_secret = lacks_a_secret(self._scored_part(result.id, evidence))
        self.job.stamp(result, planned, judged)
        if evidence and blobs.exceeds(evidence, MAX_EVIDENCE_BYTES):
            self.remark(
                f"What {quoted(result.title)} did takes over {MAX_EVIDENCE_BYTES >> 20} MB, so "
                "only its scores are kept. It cannot be scored again or replayed."
            )
            return result, None
        return result, evidence

    def _write(self, result: CaseResult, evidence: Evidence | None) -> Stored:
        session, now, inputs = self._session, time.time(), self._inputs(result)
        position, kept = session.position(result), self._kept.get(result.id)

        def write(history: History) -> int:
            result.flaky = has_flipped(history, result, inputs)
            replaced = kept.number if kept else None
            return history.add_result(
                session.run, result, position, inputs, evidence, now, replaced
            )

        number = session.store(self.job, write)
        return Stored(result, session.run.run_id, now, inputs, number, bool(number and evidence))

    def _inputs(self, result: CaseResult) -> Inputs | None:
        if result.says_nothing:
            return None
        if earlier := self._scoring.get(result.id):
            return earlier.inputs and self._after_scoring(
                earlier.inputs, result.id in self._reusing
            )
        if result.served_tools and (inputs := self._vouching_inputs(result)):
            return inputs
        if self._generate_read is None:
            blind = unobserved_in(self.job.file.root, "could not be watched", self._started_at)
            self._generate_read = Inputs(unobserved=blind, choices=self._choices)
        if (before := self._reused_from(result)) is None:
            return self._generate_read
        if id(before) not in self._reusing_inputs:
            self._reusing_inputs[id(before)] = self._generate_read.reusing(before)
        return self._reusing_inputs[id(before)]

    def _reused_from(self, result: CaseResult) -> Inputs | None:
        earlier = self.job.earlier.get(result.id)
        is_reuse = (result.origin, self.job.options.origin) == ("reuse", "run")
        return earlier.inputs if earlier and is_reuse else None

    def _vouching_inputs(self, result: CaseResult) -> Inputs | None:
        """Only the run in which a tool did run has seen all that it reads."""
        earlier = self.job.earlier.get(result.id)
        is_good = earlier and (earlier.is_current or self.job.options.origin == "rescore")
        return earlier.inputs if earlier and is_good else None

    def _after_scoring(self, before: Inputs, reuses: bool) -> Inputs:
        if (key := (id(before), reuses)) not in self._scored_inputs:
            read, choices = self._score_read, self._choices
            self._scored_inputs[key] = before.rescored(read, choices, reuses_scores=reuses)
        return self._scored_inputs[key]


def secrets_of(file: EvalFile) -> Redactor:
    running = file.running
    secrets = project_secrets(file.root, running.env_folder, running.secrets)
    secrets.learn(file.document.value(), lasting=True)
    return secrets


def _with_trace(result: CaseResult, turns: list[TurnResult]) -> CaseResult:
    """For a case that was stopped, or whose process died."""
    if turns and not (turns[1:] or turns[0].user_text):
        return result.model_copy(update={"trace": turns[0].trace})
    return result.model_copy(update={"turns": turns}) if turns else result


def _unscored(result: CaseResult, reason: str) -> CaseResult:
    """One that has to run again has its own reason."""
    if result.needs == "run":
        return result
    error = f"{reason} What the agent did is kept, so a re-score is enough."
    return result.model_copy(update={"status": "incomplete", "needs": "rescore", "error": error})
