"""One ADK eval file, ready to run, replay or score again."""

import contextlib
import signal
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from evalset_lsp.core.errors import RunError
from evalset_lsp.core.markup import listed
from evalset_lsp.core.settings import Settings
from evalset_lsp.document.document import Document
from evalset_lsp.document.ref import Ref
from evalset_lsp.formats.adk.metrics import FINAL_STATE
from evalset_lsp.formats.adk.running import advice, learning
from evalset_lsp.formats.adk.running.evidence import evidence_of, recorded, used_project_metrics
from evalset_lsp.formats.adk.running.results import error_result, result_and_worst
from evalset_lsp.formats.adk.running.workers import WorkerKey, run_in_worker
from evalset_lsp.formats.interface.job import (
    Earlier,
    Job,
    Reach,
    Recorder,
    Reporter,
    RunOptions,
    RunStoppedError,
)
from evalset_lsp.results.model import CaseResult, Evidence, Origin
from evalset_lsp.store.inputs import Inputs, Watch
from evalset_lsp.store.secrets import OutputStream, Redactor, env_files, find_secrets, redact_result
from evalset_lsp.worker.protocol import CaseReport, DeclaredAgent, Event, Recorded, Request, Task

_RESCORES: dict[Reach, Task] = {
    "judges": "rescore",
    "project": "rescore offline",
    "nothing": "rescore in place",
}


@dataclass(frozen=True)
class AdkJob(Job):
    text: str  # an eval set or a legacy list, as the editor has it
    agent: Path
    python: Path
    config_text: str | None  # none means ADK's defaults
    settings: Settings
    options: RunOptions
    needs_project: bool = True  # to score: for a metric that is not ADK's own, or not local
    agent_name: str | None = None  # of the sub-agent to evaluate

    @property
    def debugging(self) -> bool:
        return self.options.debug_port is not None

    @property
    def origin(self) -> Origin:
        return self.options.origin

    @property
    def counts_calls(self) -> bool:
        return not self._is_remote

    @property
    def repeat(self) -> int | None:
        return self.options.repeat or self.settings.repeat

    @property
    def _is_remote(self) -> bool:
        return bool(self.settings.server_url) and self.origin == "run"

    def expected_state(self, case_id: str) -> dict[str, Any]:
        return self._expected_states.get(case_id) or {} if self.settings.compare_final_state else {}

    @cached_property
    def _expected_states(self) -> dict[str | None, Any]:
        cases = Ref(Document(self.text).value()).key("eval_cases").items()
        return {each.field("eval_id").text: each.field(FINAL_STATE).value for each in cases}

    def earlier(self, case_id: str) -> Earlier | None:
        return self.options.earlier.get(case_id)

    async def run(self, reporter: Recorder) -> None:
        dotenvs = env_files(self.agent)
        redactor = find_secrets(dotenvs)
        try:
            if self._is_remote:
                from evalset_lsp.formats.adk.running.web import run_on_server

                redacting = _RedactingReporter(reporter, redactor)
                await run_on_server(self, self.settings.server_url or "", redacting)
            else:
                key = WorkerKey(self.python, self.root, self.agent, tuple(dotenvs.items()))
                await WorkerRun(self, reporter, redactor).run(key)
        except RunError as error:
            raise RunError(redactor.text(str(error))) from None


@dataclass(frozen=True)
class _RedactingReporter:
    reporter: Reporter
    redactor: Redactor

    def case_finished(self, result: CaseResult) -> None:
        self.reporter.case_finished(redact_result(result, self.redactor))

    def output(self, text: str) -> None:
        self.reporter.output(self.redactor.text(text))

    def notice(self, message: str) -> None:
        self.reporter.notice(self.redactor.text(message))


class WorkerRun:
    def __init__(self, job: AdkJob, recorder: Recorder, redactor: Redactor) -> None:
        self._job = job
        self._recorder = recorder
        self._redactor = redactor
        self._watch = Watch(job.root, job.agent, job.python)
        self._awaited = [case.id for case in job.cases]
        self._ending: Exception | None = None
        self._inputs: Inputs | None = None
        self._declared: list[DeclaredAgent] = []

    async def run(self, key: WorkerKey) -> None:
        job = self._job
        if not job.python.is_file():
            raise RunError(advice.no_python(job.python))
        request = self._request()
        if not request.case_ids:
            return
        if request.task == "rescore in place" and request.needs_project:
            raise RunError("Scoring this needs the project's code or a service.")
        output = OutputStream(self._redactor, self._recorder.output)
        try:
            workers = self._recorder.workers
            exit_code = await run_in_worker(key, request, self._handle, output.feed, workers)
        finally:
            output.flush()
            if self._declared and self._inputs:
                with contextlib.suppress(OSError):  # the history says why it cannot be written
                    learning.keep(key, self._declared, self._inputs, self._redactor)
        if self._ending:
            raise self._ending
        if exit_code is not None:
            self._report_death(exit_code, output.tail)

    def _request(self) -> Request:
        job, options = self._job, self._job.options
        stored = {each: found for each in list(self._awaited) if (found := self._recorded(each))}
        earlier = (each.evidence for each in options.earlier.values())
        return Request(
            root=str(job.root),
            agent=str(job.agent),
            file=str(job.file),
            text=job.text,
            config_text=job.config_text,
            case_ids=list(self._awaited),
            repeat=max(map(len, stored.values()), default=job.repeat),
            parallelism=job.settings.parallelism,
            eval_storage_uri=job.settings.eval_storage_uri,
            debug_port=options.debug_port,
            secrets=self._redactor.secrets,
            task=_RESCORES[options.reach] if options.origin == "rescore" else options.origin,
            recorded=stored,
            needs_project=job.needs_project or any(map(used_project_metrics, earlier)),
            max_calls=self._recorder.calls_left,
            agent_name=job.agent_name,
        )

    def _recorded(self, case_id: str) -> list[Recorded]:
        job = self._job
        if job.origin == "run":
            return []
        evidence, only_worst = (
            job.options.earlier[case_id].evidence,
            job.options.only_failing_repetition,
        )
        found, lost = recorded(evidence, self._redactor, only_worst=only_worst)
        # A replay finds out by itself whether the value matters.
        if lost and job.origin == "rescore":
            text = f"What the agent did holds an earlier value of {listed(sorted(lost))}."
            self._finish(CaseResult(id=case_id, status="incomplete", error=text, says_nothing=True))
            return []
        return found

    def _handle(self, event: Event) -> None:
        recorder, redacted = self._recorder, self._redactor.text
        match event["event"]:
            case "starting":
                recorder.notice(event["text"])
            case "notice":
                recorder.remark(redacted(event["text"]))
            case "retrying":
                recorder.waiting(redacted(event["text"]))
            case "progress":
                recorder.case_progressed(event["id"])
            case "spent":
                recorder.spent(event["role"], event["calls"], event["tokens"])
            case "observed":
                self._inputs = self._watch.inputs(event["observed"], event["metric_files"])
                recorder.observed(self._inputs)
            case "declared":
                self._declared = event["agents"]
            case "refused":
                self._ending = RunError(event["text"])
            case "unusable":
                job, cause = self._job, event["error"]["text"]
                self._ending = RunError(
                    advice.adk_unusable(job.python, cause, job.root, job.settings.python)
                )
            case "over_budget":
                self._ending = RunStoppedError("The run has spent its budget of model calls.")
            case "debugger_left" if self._awaited:
                raise RunStoppedError
            case "import_failed":
                for case_id in list(self._awaited):
                    result = error_result(case_id, "The agent failed to import", event["error"])
                    self._finish(result.model_copy(update={"needs": "run"}))
            case "case":
                self._finish_case(event["report"])

    def _finish_case(self, report: CaseReport) -> None:
        # An agent that the budget cut short has done nothing wrong.
        if any(each.get("over_budget") in ("agent", "simulator") for each in report["attempts"]):
            return
        report["expected_state"] = self._job.expected_state(report["id"])
        result, worst = result_and_worst(report)
        if (earlier := self._job.earlier(result.id)) and earlier.result:
            result.seconds = earlier.result.seconds
        # One repetition of several is no verdict on the case.
        if self._job.options.only_failing_repetition and earlier:
            result.says_nothing = len(earlier.evidence["behaviour"]) > 1
        self._finish(result, evidence_of(report, worst, self._redactor))

    def _finish(self, result: CaseResult, evidence: Evidence | None = None) -> None:
        self._awaited.remove(result.id)
        # Trouble with a re-score takes nothing away from the behaviour that is stored.
        result.says_nothing |= self._job.origin == "rescore" and evidence is None
        self._recorder.case_finished(redact_result(result, self._redactor), evidence)

    def _report_death(self, exit_code: int, output: str) -> None:
        how = (-exit_code in signal.valid_signals() and signal.strsignal(-exit_code)) or (
            f"exit code {exit_code}"
        )
        last_lines = "\n".join(output.strip().splitlines()[-5:])
        text = f"The run's process ended before this case did ({how})."
        if last_lines:
            text += f" Its last output:\n{last_lines}"
        while self._awaited:
            self._finish(CaseResult(id=self._awaited[0], status="error", error=text, needs="run"))
