"""The one way that a run starts, and the owner of the workers that runs share."""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Self

from evalset_lsp.core.errors import RunError
from evalset_lsp.engine.gate import Baseline, Gating
from evalset_lsp.engine.latest import Results
from evalset_lsp.engine.planning import NothingToDoError, Selection, plan
from evalset_lsp.engine.session import Listener, OnStored, Session, new_run
from evalset_lsp.formats.interface.evalfile import EvalFile
from evalset_lsp.formats.interface.job import Job
from evalset_lsp.processes.workers import Workers
from evalset_lsp.results.model import Evidence, Run
from evalset_lsp.store.history import Stored

_DRAFT_SECONDS = 60


def empty_run(error: str | None = None) -> Run:
    """One that had nothing to do, or could not start."""
    run = new_run()
    run.state, run.error = "failed" if error else "completed", error
    run.finished_at = run.started_at
    return run


class Engine:
    """`async with Engine() as engine`. Leaving the block ends every process that it started."""

    def __init__(self, results: Results | None = None, *, reused: bool = True) -> None:
        self.results = results or Results(lambda warning: None)
        self.workers = Workers(reused=reused)
        self._sessions: dict[Session, asyncio.Future[None]] = {}
        # A draft borrows the idle worker, for which a run must wait rather than start another.
        self.drafting = asyncio.Lock()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.close()

    async def close(self) -> None:
        self.cancel()  # first, or their unfinished cases would be stored as crashes
        await asyncio.gather(*self._sessions.values())
        await self.workers.close()

    def cancel(self) -> None:
        """Each run ends with what has finished."""
        for session in self._sessions:
            session.cancel()

    def session(
        self,
        jobs: Sequence[Job],
        listener: Listener | None = None,
        *,
        label: str | None = None,
        gating: Gating | None = None,
        instead_of_storing: OnStored | None = None,
    ) -> Session:
        """For `execute`. Raises `RunError`."""
        session = Session(
            jobs,
            self.workers,
            listener or Listener(),
            instead_of_storing or self._keep,
            gating,
            is_stored=instead_of_storing is None,
        )
        session.run.label = label
        return session

    async def execute(self, session: Session) -> Run:
        self._sessions[session] = ended = asyncio.get_running_loop().create_future()
        try:
            if any(job.options.mode != "in place" for job in session.jobs):
                async with self.drafting:
                    pass
            return await session.execute()
        finally:
            del self._sessions[session]
            ended.set_result(None)

    async def run(
        self,
        files: Sequence[EvalFile],
        selection: Selection | None = None,
        listener: Listener | None = None,
        *,
        label: str | None = None,
        baseline: Baseline | None = None,
        on_planned: Callable[[Run], object] = lambda run: None,
    ) -> Run:
        """With a `baseline`, the run is a gate. Raises `RunError` if nothing could start."""
        selection = selection or Selection()
        is_update = selection.among == "outdated"
        gating = Gating(baseline, self.results, files, selection) if baseline else None
        try:
            jobs = plan(self.results, files, selection)
        except NothingToDoError as error:
            if not is_update:
                raise
            (listener or Listener()).notice(str(error))
            run = empty_run()
        else:
            session = self.session(jobs, listener, label=label, gating=gating)
            on_planned(session.run)
            run = await self.execute(session)
        return self.results.completed(run, files, selection.ids_in) if is_update else run

    @property
    def can_draft(self) -> bool:
        return self.workers.has_idle

    async def draft(self, file: EvalFile, case_ids: Sequence[str]) -> None:
        """Score these cases again where that starts no process, project code or model call."""
        sources = {s.result.id: s.stored for s in self.results.of(file, drafts=False).values()}
        scored: dict[str, Stored] = {}

        def keep(job: Job, stored: Stored, evidence: Evidence | None) -> None:
            # A score that lacks a judge's answer says less than the stale one.
            if not (stored.result.needs or stored.result.says_nothing):
                scored[stored.result.id] = replace(stored, finished_at=time.time())

        await self._score_in_place(file, case_ids, keep)
        for case_id in case_ids:
            # Where there is no new draft, the stored result takes the place of the last one.
            if source := sources.get(case_id):
                self.results.draft(file, source, scored.get(case_id, source))

    def drafted(self, file: EvalFile) -> list[str]:
        """The cases whose current scores followed edits, and are not in the history."""
        shown, stored = self.results.of(file), self.results.of(file, drafts=False)
        return [s.result.id for i, s in shown.items() if stored[i].stale and not s.stale]

    async def store_drafts(self, file: EvalFile, case_ids: Sequence[str]) -> None:
        """Put them into the history, where other programs find them."""
        await self._score_in_place(file, case_ids, None)

    async def _score_in_place(
        self, file: EvalFile, case_ids: Sequence[str], instead_of_storing: OnStored | None
    ) -> None:
        wanted = Selection(tuple(case_ids), among="rescorable", origin="rescore", mode="in place")
        limits = replace(file.settings, timeout=_DRAFT_SECONDS, max_calls=None)
        async with self.drafting:
            with contextlib.suppress(RunError):
                if self.can_draft:
                    jobs = [replace(j, settings=limits) for j in plan(self.results, [file], wanted)]
                    await self.execute(self.session(jobs, instead_of_storing=instead_of_storing))

    def _keep(self, job: Job, stored: Stored, evidence: Evidence | None) -> None:
        self.results.keep(job.file, stored)
