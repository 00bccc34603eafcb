"""One run from start to end: its jobs in turn, the timeout, cancelling, and the history."""

import asyncio
import logging
import time
import uuid
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Protocol, TypeVar

from evalset_lsp.core.errors import RunError
from evalset_lsp.core.markup import listed
from evalset_lsp.core.settings import Patience, Settings
from evalset_lsp.engine.recorder import JobRecorder
from evalset_lsp.formats.interface.job import Job, Reporter, RunStoppedError
from evalset_lsp.processes.workers import Workers
from evalset_lsp.results.model import CaseResult, Gate, Run, RunState
from evalset_lsp.store.history import History, HistoryError, Stored
from evalset_lsp.store.provenance import commit_of

logger = logging.getLogger(__name__)
_T = TypeVar("_T")
_FIRST = asyncio.FIRST_COMPLETED


def new_run(jobs: Sequence[Job] = ()) -> Run:
    origins = {job.origin for job in jobs}
    return Run(
        run_id=uuid.uuid4().hex[:12],
        runner=", ".join(dict.fromkeys(job.runner for job in jobs if job.runner)),
        started_at=datetime.now(UTC),
        total_cases=sum(len(job.cases) for job in jobs),
        origin=origins.pop() if len(origins) == 1 else "run",
    )


class Keeper(Protocol):
    """Of a gate."""

    def reruns(self, run: Run) -> list[Job]: ...
    def verdict(self, run: Run) -> Gate: ...


class RunSession:
    """`on_stored` hears of each result before the reporter, and again if its inputs grow."""

    def __init__(
        self,
        jobs: Sequence[Job],
        reporter: Reporter,
        timeout: float | None,
        *,
        workers: Workers | None = None,
        max_calls: int | None = None,
        runs_with_evidence: int = Settings.keep_evidence,
        on_stored: Callable[[Stored], object] = lambda stored: None,
        is_stored: bool = True,
    ) -> None:
        self.run = new_run(jobs)
        self.jobs = jobs
        self.reporter = reporter
        self.workers = workers
        self.max_calls = max_calls
        self.on_stored = on_stored
        self.keeper: Keeper | None = None
        self.progressed_at = time.monotonic()
        self._runs_with_evidence = runs_with_evidence
        self._timeout = None if any(job.debugging for job in jobs) else timeout or None
        planned = [(str(job.file), case.id) for job in jobs for case in job.cases]
        self._positions = {key: position for position, key in enumerate(planned)}
        self._errors: list[str] = []
        self._stop_asked = asyncio.Event()
        self._begun: list[JobRecorder] = []
        self._unwritable: set[Path] = set() if is_stored else {job.root for job in jobs}

    def cancel(self) -> None:
        """Make `execute` end the runner's processes and return what has finished."""
        self._stop_asked.set()

    async def execute(self) -> Run:
        work = asyncio.create_task(self._run_jobs())
        state: RunState = "cancelled"
        try:
            await self._wait_for(work)
            if self._stop_asked.is_set():
                self._errors += self._left_running()
            elif work.done():
                state = "failed" if self._errors else "completed"
            else:
                state = "timed_out"
                self._errors += self._explain_timeout()
        finally:
            work.cancel()
            try:
                await asyncio.wait((work,))
                if state == "timed_out" and self._begun:
                    self._begun[-1].give_up(f"This case did not finish in {self._timeout:g} s.")
            finally:
                self._finish(state)
        return self.run

    async def _wait_for(self, work: asyncio.Task[None]) -> None:
        stop = asyncio.create_task(self._stop_asked.wait())
        self.progressed_at, seconds = time.monotonic(), self._timeout
        try:
            while not (await asyncio.wait((work, stop), timeout=seconds, return_when=_FIRST))[0]:
                if not isinstance(self._timeout, Patience):
                    return
                if (seconds := self.progressed_at + self._timeout - time.monotonic()) <= 0:
                    return
        finally:
            stop.cancel()

    def _explain_timeout(self) -> list[str]:
        remote, current = self._left_running(), self._begun[-1] if self._begun else None
        lead = f"{'Stopped waiting' if remote else 'The run was stopped'} after {self._timeout:g} s"
        sentences = [
            f"{lead} in which no case ended." if isinstance(self._timeout, Patience) else f"{lead}."
        ]
        if current and (hung := current.unfinished()):
            sentences.append(
                f"Unfinished: {listed(current.awaited[each].name or each for each in hung)}."
            )
        if current and current.last_wait:
            sentences.append(
                f"It was waiting: {current.last_wait} Lower `parallelism`, or check the quota."
            )
        else:
            sentences.append("Raise the `timeout` setting if it needs longer.")
        return [" ".join(sentences), *remote]

    def _left_running(self) -> list[str]:
        return [note for job in self.jobs if (note := job.left_running())]

    async def _run_jobs(self) -> None:
        if not self.run.total_cases:
            self._errors.append("There is no case to run.")
        # Not for a re-score, which typing may bring about, and whose behaviour is older anyway.
        elif self.run.origin != "rescore":
            self.run.commit, self.run.dirty = await asyncio.to_thread(commit_of, self.jobs[0].root)
        await self._run_each(self.jobs)
        while self.keeper and not (self._errors or self._stop_asked.is_set()):
            if not (reruns := self.keeper.reruns(self.run)):
                break
            names = (case.name or case.id for job in reruns for case in job.cases)
            self.reporter.notice(f"Trying again, to tell a regression from noise: {listed(names)}.")
            await self._run_each(reruns)

    async def _run_each(self, jobs: Sequence[Job]) -> None:
        several_files = len({job.file for job in self.jobs}) > 1
        for job in jobs:
            if job.cases and not self._stop_asked.is_set() and (error := await self._run_job(job)):
                self._errors.append(f"{job.file.name}: {error}" if several_files else error)

    async def _run_job(self, job: Job) -> str | None:
        self._begun.append(recorder := JobRecorder(job, self))
        self.store(job.root, lambda history: history.begin(self.run, job.file))
        for notice in job.notices:
            recorder.remark(notice)
        try:
            await job.run(recorder)
        except RunStoppedError as reason:
            self.cancel()
            return str(reason) or None
        except RunError as error:
            return str(error)
        except Exception as error:
            logger.exception("The runner failed")
            return f"evalset-lsp failed while running ({type(error).__name__}). See its log."
        for case_id in list(recorder.awaited):
            text = "The runner ended without a result for this case."
            result = CaseResult(id=case_id, status="error", error=text, needs="run")
            result.says_nothing = job.origin == "rescore"
            recorder.case_finished(result)
        return None

    def _finish(self, state: RunState) -> None:
        self.run.state = state
        self.run.error = "\n".join(self._errors) or None
        self.run.finished_at = datetime.now(UTC)
        self.run.cases.sort(key=self.position)
        for recorder in self._begun:
            recorder.close(self._runs_with_evidence)
        if self.keeper:
            self.run.reruns.sort(key=self.position)
            self.run.gate = self.keeper.verdict(self.run)
        for root in {recorder.job.root for recorder in self._begun}:
            self.store(root, lambda history: history.save_run(self.run))

    def position(self, result: CaseResult) -> int:
        return self._positions.get((result.file, result.id), len(self._positions))

    def store(self, root: Path, write: Callable[[History], _T]) -> _T | None:
        try:
            return None if root in self._unwritable else write(History(root))
        except HistoryError as error:
            self._unwritable.add(root)
            self.reporter.notice(f"{error} This run goes on without being saved.")
            return None
