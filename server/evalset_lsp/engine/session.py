"""One run from start to end: its jobs in turn, the timeout, the budget and cancelling."""

import asyncio
import logging
import math
import time
import uuid
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar

from evalset_lsp.core.errors import HistoryError, RunError
from evalset_lsp.core.markup import listed
from evalset_lsp.core.settings import IdleTimeout
from evalset_lsp.engine.execution import Execution
from evalset_lsp.engine.gate import Gating
from evalset_lsp.formats.interface.job import Job, RunStoppedError
from evalset_lsp.processes.workers import Workers
from evalset_lsp.results.model import CaseResult, Evidence, Run, RunState
from evalset_lsp.store.git import commit_of
from evalset_lsp.store.history import History, Stored

logger = logging.getLogger(__name__)
_T = TypeVar("_T")
_FIRST = asyncio.FIRST_COMPLETED
_TICK_SECONDS = 1
# When this many cases in a row are slow, so is the model, and the rest would be too.
_MAX_SLOW_IN_A_ROW = 3
# Hears of each result before the listener does, and again, without evidence, if its inputs grow.
OnStored = Callable[[Job, Stored, Evidence | None], object]


class Listener:
    """Hears how a run goes. Nothing that it is given holds a secret."""

    def case_answered(self, result: CaseResult) -> None:
        """By the agent, where scoring has to wait for the other cases."""

    def case_finished(self, result: CaseResult) -> None: ...

    def output(self, text: str) -> None:
        """Whatever the agent printed or logged."""

    def notice(self, message: str) -> None:
        """A line of progress for the user."""


def new_run(jobs: Sequence[Job] = ()) -> Run:
    origins = {job.origin for job in jobs}
    return Run(
        run_id=uuid.uuid4().hex[:12],
        runner=", ".join(dict.fromkeys(job.runner for job in jobs if job.runner)),
        started_at=datetime.now(UTC),
        total_cases=sum(len(job.cases) for job in jobs),
        origin=origins.pop() if len(origins) == 1 else "run",
    )


class Session:
    """`Engine.session` makes one, and raises its `RunError` for a budget that cannot be kept."""

    def __init__(
        self,
        jobs: Sequence[Job],
        workers: Workers,
        listener: Listener,
        on_stored: OnStored,
        gating: Gating | None,
        *,
        is_stored: bool,
    ) -> None:
        self.run = new_run(jobs)
        self.jobs = jobs
        self.workers = workers
        self.listener = listener
        self.on_stored = on_stored
        self.max_calls = _budget(jobs)
        self._timeout = _timeout(jobs)
        self._gating = gating
        self._is_stored = is_stored
        self.slow_in_a_row = 0
        # By file and case, what the agent did in the tries that a gate may follow with another.
        self.tries: dict[tuple[str, str], list[Evidence]] = {}
        self._unknown_effects: set[tuple[str, str]] = set()  # of tries whose process died
        self._deadline = math.inf
        self._timed_out: list[str] = []  # a sentence for each time that slow cases were stopped
        planned = [(str(job.file.path), case.id) for job in jobs for case in job.cases]
        self._positions = {key: position for position, key in enumerate(planned)}
        self._errors: list[str] = []
        self._stop_asked = asyncio.Event()
        self._begun: list[Execution] = []
        self._unwritable: set[Path] = set()

    @property
    def last_wait(self) -> str | None:
        """Why the job that is under way stands still, if it has said."""
        return self._begun[-1].last_wait if self._begun else None

    def cancel(self) -> None:
        """Make `execute` end the runner's processes and return what has finished."""
        self._stop_asked.set()

    async def execute(self) -> Run:
        work = asyncio.create_task(self._run_jobs())
        state: RunState = "cancelled"
        has_expired = False
        try:
            await self._wait_for(work)
            if self._stop_asked.is_set():
                self._errors += self._left_running()
            elif work.done():
                if error := work.exception():
                    self._errors.append(_our_fault(error))
                state = (
                    "failed" if self._errors else "timed_out" if self._timed_out else "completed"
                )
            else:
                state, has_expired = "timed_out", True
                self._errors += self._explain_timeout()
        finally:
            work.cancel()
            try:
                await asyncio.wait((work,))
                if has_expired and self._begun:
                    self._begun[-1].give_up(self._too_slow)
            finally:
                self._finish(state)
        return self.run

    def progressed(self) -> None:
        if isinstance(self._timeout, IdleTimeout):
            self._deadline = time.monotonic() + self._timeout

    def note_try(self, result: CaseResult, evidence: Evidence | None) -> None:
        if not evidence and any(s.kind == "call" for steps in result.traces for s in steps):
            self._unknown_effects.add((result.file, result.id))
        may_be_followed = result.is_rerun or result.repetitions or not result.succeeded
        if self._gating and evidence and may_be_followed:
            self.tries.setdefault((result.file, result.id), []).append(evidence)

    def position(self, result: CaseResult) -> int:
        return self._positions.get((result.file, result.id), len(self._positions))

    def store(self, job: Job, write: Callable[[History], _T]) -> _T | None:
        root = job.file.root
        try:
            return (
                write(History(root)) if self._is_stored and root not in self._unwritable else None
            )
        except HistoryError as error:
            self._unwritable.add(root)
            self.listener.notice(f"{error} This run goes on without being saved.")
            return None

    async def _wait_for(self, work: asyncio.Task[None]) -> None:
        """Returns before it is done if the user stops it, or its time is up."""
        stop = asyncio.create_task(self._stop_asked.wait())
        self._deadline = time.monotonic() + (self._timeout or math.inf)
        try:
            while time.monotonic() < self._deadline or self._stop_slow_cases():
                seconds = min(self._deadline - time.monotonic(), _TICK_SECONDS)
                if (await asyncio.wait((work, stop), timeout=seconds, return_when=_FIRST))[0]:
                    return
                for execution in self._begun[-1:]:
                    execution.show_life()
        finally:
            stop.cancel()

    def _stop_slow_cases(self) -> bool:
        """If some have taken up most of the time, the others get that time back."""
        if not (self._begun and self._timeout) or self._left_running():
            return False
        current = self._begun[-1]
        slow = current.underway.slower_than(self._timeout / 2)
        has_others = len(self.run.cases) + len(slow) < self.run.total_cases
        self.slow_in_a_row += 1
        is_worth_it = slow and has_others and self.slow_in_a_row < _MAX_SLOW_IN_A_ROW
        if not (is_worth_it and current.stop(slow, self._too_slow)):
            return False
        names = listed(current.awaited[each].name or each for each in slow)
        text = f"Stopped after {self._timeout:g} s, so that the other cases could run: {names}."
        self._timed_out.append(text)
        self.listener.notice(text)
        self._deadline = time.monotonic() + max(slow.values())
        return True

    @property
    def _too_slow(self) -> str:
        return f"This case did not finish in {self._timeout:g} s."

    def _explain_timeout(self) -> list[str]:
        remote, current = self._left_running(), self._begun[-1] if self._begun else None
        lead = f"{'Stopped waiting' if remote else 'The run was stopped'} after {self._timeout:g} s"
        is_idle = isinstance(self._timeout, IdleTimeout)
        sentences = [f"{lead} in which no case ended." if is_idle else f"{lead}."]
        hung = current.unfinished() if current else []
        if current and hung:
            names = (current.awaited[each].name or each for each in hung)
            sentences.append(f"Unfinished: {listed(names)}.")
        if wait := self.last_wait:
            sentences.append(f"It was waiting: {wait} Lower `parallelism`, or check the quota.")
        elif loops := [s for each in hung if current and (s := current.underway.looping(each))]:
            sentences.append(loops[0])
        else:
            sentences.append("Raise the `timeout` setting if it needs longer.")
        return [" ".join(sentences), *remote]

    def _left_running(self) -> list[str]:
        return [note for job in self.jobs if (note := job.steps.left_running())]

    async def _run_jobs(self) -> None:
        if not self.jobs:
            self._errors.append("There is no case to run.")
        # Not for a re-score, which typing may bring about, and whose behaviour is older anyway.
        elif self._is_stored and self.run.origin != "rescore":
            root = self.jobs[0].file.root
            self.run.commit, self.run.dirty = await asyncio.to_thread(commit_of, root)
        await self._run_each(self.jobs)
        while self._gating and not (self._errors or self._timed_out or self._stop_asked.is_set()):
            if not (reruns := self._gating.reruns(self.run, self._unknown_effects)):
                break
            names = (case.name or case.id for job in reruns for case in job.cases)
            self.listener.notice(f"Trying again, to tell a regression from noise: {listed(names)}.")
            await self._run_each(reruns)

    async def _run_each(self, jobs: Sequence[Job]) -> None:
        several_files = len({job.file.path for job in self.jobs}) > 1
        for job in jobs:
            if not self._stop_asked.is_set() and (error := await self._run_job(job)):
                self._errors.append(
                    f"{job.file.path.name}: {error}" if several_files and job.cases else error
                )

    async def _run_job(self, job: Job) -> str | None:
        self._begun.append(execution := Execution(job, self))
        self.store(job, lambda history: history.begin(self.run, job.file.path))
        try:
            left = await execution.run()
        except RunStoppedError as reason:
            self.cancel()
            return str(reason) or None
        except RunError as error:
            failure = str(error)
        except Exception as error:
            failure = _our_fault(error)
        else:
            cases = tuple(case for case in job.cases if case.id in left)
            return await self._run_job(replace(job, cases=cases)) if cases else None
        execution.settle(failure)
        return failure

    def _finish(self, state: RunState) -> None:
        for execution in self._begun:
            execution.settle()
            execution.close()
        self.run.state = state
        self.run.error = "\n".join([*self._timed_out, *self._errors]) or None
        self.run.finished_at = datetime.now(UTC)
        self.run.cases.sort(key=self.position)
        if self._gating:
            self.run.reruns.sort(key=self.position)
            self.run.gate = self._gating.verdict(self.run)
        for job in {each.job.file.root: each.job for each in self._begun}.values():
            self.store(job, lambda history: history.save_run(self.run))


def _our_fault(error: BaseException) -> str:
    logger.error("The run failed", exc_info=error)
    return f"evalset-lsp failed while running ({type(error).__name__}). See its log."


def _timeout(jobs: Sequence[Job]) -> float | None:
    """The longest of those that were set, or else the default."""
    if any(job.waits_for_a_person for job in jobs):
        return None
    timeouts = (job.settings.timeout for job in jobs)
    return max(timeouts, key=lambda each: (not isinstance(each, IdleTimeout), each), default=None)


def _budget(jobs: Sequence[Job]) -> int | None:
    limits = (job.settings.max_calls for job in jobs)
    budget = min((each for each in limits if each is not None), default=None)
    if budget is not None and (blind := [job for job in jobs if not job.counts_calls]):
        raise RunError(
            f"The model calls of {blind[0].runner} cannot be counted from here, so "
            "`max_calls` cannot be kept to. Unset it for this set."
        )
    return budget
