"""Takes what a job reports to the run, the history and the user."""

from __future__ import annotations

import time
from dataclasses import replace
from typing import TYPE_CHECKING

from evalset_lsp.core.markup import quoted
from evalset_lsp.formats.interface.job import Job
from evalset_lsp.processes.workers import Workers, unowned
from evalset_lsp.results.model import CaseResult, Evidence
from evalset_lsp.store import blobs
from evalset_lsp.store.history import Stored
from evalset_lsp.store.inputs import Inputs, Unobserved
from evalset_lsp.store.provenance import exportable, has_flipped
from evalset_lsp.worker.protocol import Role

if TYPE_CHECKING:
    from evalset_lsp.engine.session import RunSession

MAX_EVIDENCE_BYTES = 32 << 20  # of one case


class JobRecorder:
    """Stamps and stores one job's results on their way to the user."""

    def __init__(self, job: Job, session: RunSession) -> None:
        self.job = job
        self.awaited = {case.id: case for case in job.cases}
        self.last_wait: str | None = None
        self._session = session
        self._started_at = time.time()
        self._underway: set[str] = set()
        self._observed: Inputs | None = None
        self._stored: list[Stored] = []

    @property
    def workers(self) -> Workers:
        return self._session.workers or unowned()

    @property
    def calls_left(self) -> int | None:
        budget = self._session.max_calls
        return None if budget is None else max(budget - self._session.run.usage.calls, 0)

    def case_progressed(self, case_id: str) -> None:
        self._underway.add(case_id)
        self._session.progressed_at = time.monotonic()

    def observed(self, inputs: Inputs) -> None:
        self._observed = inputs.model_copy(update={"choices": dict(self.job.choices)})

    def spent(self, role: Role, calls: int, tokens: int) -> None:
        self._session.run.usage.add(role, calls, tokens)

    def case_finished(self, result: CaseResult, evidence: Evidence | None = None) -> None:
        session, job = self._session, self.job
        job.stamp(result, self.awaited.pop(result.id, None))
        (session.run.reruns if job.is_rerun else session.run.cases).append(result)
        session.run.models = sorted({*session.run.models, *result.models})
        if evidence and blobs.size(evidence) > MAX_EVIDENCE_BYTES:
            evidence = None
            self.remark(
                f"What {quoted(result.title)} did takes over {MAX_EVIDENCE_BYTES >> 20} MB, so "
                "only its scores are kept. It cannot be scored again or replayed."
            )
        session.progressed_at, self.last_wait = time.monotonic(), None
        now, inputs, position = time.time(), self._inputs(result), session.position(result)
        result.flaky = bool(session.store(job.root, lambda h: has_flipped(h, result, inputs)))
        number = session.store(
            job.root, lambda h: h.add_result(session.run, result, position, inputs, evidence, now)
        )
        stored = Stored(result, session.run.run_id, now, inputs, number, bool(number and evidence))
        self._stored.append(stored)
        session.on_stored(stored)
        session.reporter.case_finished(result)

    def output(self, text: str) -> None:
        self._session.reporter.output(text)

    def notice(self, message: str) -> None:
        self._session.reporter.notice(message)

    def remark(self, message: str) -> None:
        if message not in self._session.run.notices:
            self._session.run.notices.append(message)
            self.notice(message)

    def waiting(self, message: str) -> None:
        self.last_wait = message
        self.notice(message)

    def unfinished(self) -> list[str]:
        """Those that are under way. If the job has shown no sign of life, any may be."""
        if self._underway or self._stored:
            return [each for each in self.awaited if each in self._underway]
        return list(self.awaited)

    def give_up(self, reason: str) -> None:
        """Or an earlier pass would stand for a case that now hangs."""
        text = f"{reason} {self.last_wait or ''}".rstrip()
        for case_id in () if self.job.origin == "rescore" else self.unfinished():
            self.case_finished(CaseResult(id=case_id, status="incomplete", error=text, needs="run"))

    def close(self, runs_with_evidence: int) -> None:
        """Only now is it known which of the files that the run read it also writes."""
        session, job = self._session, self.job
        grown = [
            replace(stored, inputs=inputs)
            for stored in self._stored
            if (inputs := self._inputs(stored.result)) != stored.inputs
        ]
        final = {id(i): i for each in self._stored if (i := self._inputs(each.result))}
        for each in final.values():
            session.run.inputs |= exportable(each)
        if numbered := {each.number: each.inputs for each in grown if each.number and each.inputs}:
            session.store(job.root, lambda history: history.replace_inputs(numbered))
        session.store(job.root, lambda history: history.expire(job.file, runs_with_evidence))
        for stored in grown:
            session.on_stored(stored)

    def _inputs(self, result: CaseResult) -> Inputs | None:
        if self.job.origin == "rescore":
            return self.job.inputs_after(result.id, self._observed)
        if self._observed is None:
            blind = Unobserved.of(self.job.root, "could not be watched", self._started_at)
            self.observed(Inputs(unobserved=blind))
        return self._observed
