"""Runs, re-scores and replays cases, with workers that it owns."""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Self

from evalset_lsp.core.errors import RunError
from evalset_lsp.core.settings import Patience, Settings
from evalset_lsp.engine.gating import Gatekeeper
from evalset_lsp.engine.latest import Results
from evalset_lsp.engine.planning import NothingToDoError, Selection, plan
from evalset_lsp.engine.session import RunSession, new_run
from evalset_lsp.formats.interface.evalfile import EvalFile
from evalset_lsp.formats.interface.job import Job, Reporter
from evalset_lsp.processes.workers import Workers
from evalset_lsp.results.model import CaseResult, Run
from evalset_lsp.store.history import Stored

_DRAFT_SECONDS = 60


def empty_run(error: str | None = None) -> Run:
    """One that had nothing to do, or could not start."""
    run = new_run()
    run.state, run.error, run.finished_at = (
        "failed" if error else "completed",
        error,
        run.started_at,
    )
    return run


class Silent:
    def case_finished(self, result: CaseResult) -> None: ...
    def output(self, text: str) -> None: ...
    def notice(self, message: str) -> None: ...


class Runner:
    """`async with Runner() as runner`. Leaving the block ends every process that it started."""

    def __init__(self, results: Results | None = None, *, reused: bool = True) -> None:
        self.results = results or Results(lambda warning: None)
        self._workers = Workers(reused=reused)
        self._sessions: dict[RunSession, asyncio.Future[None]] = {}
        # A draft borrows the idle worker, for which a run must wait rather than start another.
        self._drafting = asyncio.Lock()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.close()

    async def close(self) -> None:
        self.cancel()  # first, or their unfinished cases would be stored as crashes
        await asyncio.gather(*self._sessions.values())
        await self._workers.close()

    def unlock_packages(self) -> None:
        """End the idle workers, if they would keep the user from upgrading a package."""
        self._workers.unlock_packages()

    async def run(
        self,
        files: Sequence[EvalFile],
        selection: Selection | None = None,
        reporter: Reporter | None = None,
        *,
        label: str | None = None,
        baseline: Run | None = None,
        on_planned: Callable[[Run], object] = lambda run: None,
    ) -> Run:
        """With a `baseline`, the run is a gate. Raises `RunError` if nothing could start."""
        selection = selection or Selection()
        is_update = selection.among == "outdated"
        if is_update and baseline:
            raise RunError("A gate needs a run of its own, not one of only what is out of date.")
        try:
            jobs = plan(self.results, files, selection)
        except NothingToDoError as error:
            if not is_update:
                raise
            (reporter or Silent()).notice(str(error))
            run = empty_run()
        else:
            session = self.session(files, jobs, reporter or Silent())
            session.run.label = label
            if baseline:
                session.keeper = Gatekeeper(baseline, self.results, files, selection)
            on_planned(session.run)
            run = await self.execute(session)
        return self.results.completed(run, files, selection.case_ids) if is_update else run

    def cancel(self) -> None:
        """Each run ends with what has finished."""
        for session in self._sessions:
            session.cancel()

    def session(
        self,
        files: Sequence[EvalFile],
        jobs: Sequence[Job],
        reporter: Reporter,
        limits: Settings | None = None,
    ) -> RunSession:
        """Its timeout and budget are the files' own, unless `limits` gives them."""
        settings = [limits] if limits else [file.settings for file in files]
        by_path = {str(file.path): file for file in files}
        budget = min((s.max_calls for s in settings if s.max_calls is not None), default=None)
        if budget is not None and (blind := [job for job in jobs if not job.counts_calls]):
            raise RunError(
                f"The model calls of {blind[0].runner} cannot be counted from here, so "
                "`max_calls` cannot be kept to. Unset it for this set."
            )

        def keep(stored: Stored) -> None:
            if file := by_path.get(stored.result.file):
                self.results.keep(file, stored)

        return RunSession(
            jobs,
            reporter,
            max(
                (each.timeout for each in settings), key=lambda t: (not isinstance(t, Patience), t)
            ),
            workers=self._workers,
            max_calls=budget,
            runs_with_evidence=max(each.keep_evidence for each in settings),
            on_stored=keep,
        )

    async def execute(self, session: RunSession) -> Run:
        self._sessions[session] = ended = asyncio.get_running_loop().create_future()
        try:
            async with self._drafting:
                pass
            return await session.execute()
        finally:
            del self._sessions[session]
            ended.set_result(None)

    @property
    def workers(self) -> Workers:
        return self._workers

    @property
    def can_draft(self) -> bool:
        return self._workers.has_idle

    async def draft(self, file: EvalFile, case_ids: Sequence[str]) -> None:
        """Score these cases again where that starts no process, project code or model call."""
        sources = {s.result.id: s.stored for s in self.results.of(file, drafts=False).values()}
        scored: dict[str, Stored] = {}

        def keep(stored: Stored) -> None:
            # A score that lacks a judge's answer says less than the stale one.
            if not (stored.result.needs or stored.result.says_nothing):
                scored[stored.result.id] = replace(stored, finished_at=time.time())

        await self._in_place(file, case_ids, keep, is_stored=False)
        for case_id in case_ids:
            # Where there is no new draft, the stored result takes the place of the last one.
            if source := sources.get(case_id):
                self.results.draft(file, source, scored.get(case_id, source))

    async def store_drafts(self, file: EvalFile) -> None:
        """Put the scores that followed edits into the history, where other programs find them."""
        shown, stored = self.results.of(file), self.results.of(file, drafts=False)
        if ids := [s.result.id for i, s in shown.items() if stored[i].stale and not s.stale]:
            await self._in_place(
                file, ids, lambda each: self.results.keep(file, each), is_stored=True
            )

    async def _in_place(
        self,
        file: EvalFile,
        case_ids: Sequence[str],
        keep: Callable[[Stored], object],
        *,
        is_stored: bool,
    ) -> None:
        selection = Selection(tuple(case_ids), "rescorable", "rescore", reach="nothing")
        async with self._drafting:
            with contextlib.suppress(RunError):
                if self.can_draft:
                    await RunSession(
                        plan(self.results, [file], selection),
                        Silent(),
                        _DRAFT_SECONDS,
                        workers=self._workers,
                        runs_with_evidence=file.settings.keep_evidence,
                        on_stored=keep,
                        is_stored=is_stored,
                    ).execute()
