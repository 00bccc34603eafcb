"""One run from start to end: its jobs in turn, the timeout, cancelling, and the history."""

import asyncio
import logging
import uuid
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from pathlib import Path

from evalset_lsp.runs.history import History, HistoryError
from evalset_lsp.runs.job import Job, Reporter, RunError
from evalset_lsp.runs.model import CaseResult, Run, RunState

logger = logging.getLogger(__name__)


class RunSession:
    def __init__(self, jobs: Sequence[Job], reporter: Reporter, timeout: float | None) -> None:
        self.run = Run(
            run_id=uuid.uuid4().hex[:12],
            runner=", ".join(dict.fromkeys(job.runner for job in jobs)),
            started_at=datetime.now(UTC),
            total_cases=sum(len(job.cases) for job in jobs),
        )
        self._jobs = jobs
        self._reporter = reporter
        self._timeout = None if any(job.debugging for job in jobs) else timeout or None
        planned = [(str(job.file), case.id) for job in jobs for case in job.cases]
        self._positions = {key: position for position, key in enumerate(planned)}
        self._errors: list[str] = []
        self._stop_asked = asyncio.Event()
        self._stored_in: set[Path] = set()
        self._unwritable: set[Path] = set()

    def cancel(self) -> None:
        """Make `execute` end the runner's processes and return what has finished."""
        self._stop_asked.set()

    async def execute(self) -> Run:
        work = asyncio.create_task(self._run_jobs())
        stop = asyncio.create_task(self._stop_asked.wait())
        state: RunState = "cancelled"
        try:
            await asyncio.wait(
                (work, stop), timeout=self._timeout, return_when=asyncio.FIRST_COMPLETED
            )
            if self._stop_asked.is_set():
                state = "cancelled"
                self._errors += self._left_running()
            elif work.done():
                state = "failed" if self._errors else "completed"
            else:
                state = "timed_out"
                remote = self._left_running()
                self._errors.append(
                    f"{'Stopped waiting' if remote else 'The run was stopped'} after "
                    f"{self._timeout:g} s. Raise the `timeout` setting if it needs longer."
                )
                self._errors += remote
        finally:
            stop.cancel()
            work.cancel()
            try:
                await asyncio.wait((work,))
            finally:
                self._finish(state)
        return self.run

    def _left_running(self) -> list[str]:
        return [note for job in self._jobs if (note := job.left_running())]

    async def _run_jobs(self) -> None:
        if not self.run.total_cases:
            self._errors.append("There is no case to run.")
        for job in self._jobs:
            if job.cases and not self._stop_asked.is_set() and (error := await self._run_job(job)):
                self._errors.append(f"{job.file.name}: {error}" if self._jobs[1:] else error)

    async def _run_job(self, job: Job) -> str | None:
        reporter = _JobReporter(job, self._reporter, self._record)
        try:
            await job.run(reporter)
        except RunError as error:
            return str(error)
        except Exception as error:
            logger.exception("The runner failed")
            return f"evalset-lsp failed while running ({type(error).__name__}). See its log."
        for case_id in list(reporter.awaited):
            error_text = "The runner ended without a result for this case."
            reporter.case_finished(CaseResult(id=case_id, status="error", error=error_text))
        return None

    def _record(self, job: Job, result: CaseResult) -> None:
        self.run.cases.append(result)
        self._store(job.root, lambda h: h.add_result(self.run, result, self._position(result)))

    def _finish(self, state: RunState) -> None:
        self.run.state = state
        self.run.error = "\n".join(self._errors) or None
        self.run.finished_at = datetime.now(UTC)
        self.run.cases.sort(key=self._position)
        for root in list(self._stored_in):
            self._store(root, lambda history: history.save_run(self.run))

    def _position(self, result: CaseResult) -> int:
        return self._positions.get((result.file, result.id), len(self._positions))

    def _store(self, root: Path, write: Callable[[History], None]) -> None:
        if root in self._unwritable:
            return
        try:
            write(History(root))
            self._stored_in.add(root)
        except HistoryError as error:
            self._unwritable.add(root)
            self._reporter.notice(f"{error} This run goes on without being saved.")


class _JobReporter:
    """Stamps and records one job's results on their way to the user."""

    def __init__(
        self, job: Job, reporter: Reporter, record: Callable[[Job, CaseResult], None]
    ) -> None:
        self.awaited = {case.id: case for case in job.cases}
        self._job = job
        self._reporter = reporter
        self._record = record

    def case_finished(self, result: CaseResult) -> None:
        result.file = str(self._job.file)
        result.context_digest = self._job.context_digest
        if planned := self.awaited.pop(result.id, None):
            result.case_digest = planned.digest
            result.name = result.name or planned.name
        self._record(self._job, result)
        self._reporter.case_finished(result)

    def output(self, text: str) -> None:
        self._reporter.output(text)

    def notice(self, message: str) -> None:
        self._reporter.notice(message)
