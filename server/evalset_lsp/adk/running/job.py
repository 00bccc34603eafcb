"""One ADK eval file, ready to run."""

import signal
from dataclasses import dataclass
from pathlib import Path

from evalset_lsp.adk.running import advice
from evalset_lsp.adk.running.results import case_result, error_result
from evalset_lsp.adk.running.workers import Event, WorkerKey, run_in_worker
from evalset_lsp.core.settings import Settings
from evalset_lsp.runs.job import Job, Reporter, RunError, RunOptions
from evalset_lsp.runs.model import CaseResult
from evalset_lsp.runs.secrets import OutputStream, Redactor, env_files, find_secrets, redact_result
from evalset_lsp.worker.protocol import Request


@dataclass(frozen=True)
class AdkJob(Job):
    text: str  # an eval set or a legacy list, as the editor has it
    agent: Path
    python: Path
    config_text: str | None  # none means ADK's defaults
    settings: Settings
    options: RunOptions

    @property
    def debugging(self) -> bool:
        return self.options.debug_port is not None

    @property
    def repeat(self) -> int | None:
        return self.options.repeat or self.settings.repeat

    async def run(self, reporter: Reporter) -> None:
        dotenvs = env_files(self.agent)
        redactor = find_secrets(dotenvs)
        redacting = _RedactingReporter(reporter, redactor)
        try:
            if self.settings.server_url:
                from evalset_lsp.adk.running.web import run_on_server

                await run_on_server(self, self.settings.server_url, redacting)
            else:
                key = WorkerKey(self.python, self.root, self.agent, tuple(dotenvs.items()))
                await _WorkerRun(self, redacting, redactor).run(key)
        except RunError as error:
            raise RunError(redactor.text(str(error))) from None


@dataclass(frozen=True)
class _RedactingReporter:
    reporter: Reporter
    redactor: Redactor

    def case_finished(self, result: CaseResult) -> None:
        self.reporter.case_finished(redact_result(result, self.redactor))

    def output(self, text: str) -> None:
        self.reporter.output(text)  # already through an `OutputStream`

    def notice(self, message: str) -> None:
        self.reporter.notice(self.redactor.text(message))


class _WorkerRun:
    def __init__(self, job: AdkJob, reporter: Reporter, redactor: Redactor) -> None:
        self._job = job
        self._reporter = reporter
        self._redactor = redactor
        self._awaited = [case.id for case in job.cases]
        self._refusal: str | None = None

    async def run(self, key: WorkerKey) -> None:
        job = self._job
        if not job.python.is_file():
            raise RunError(
                f"There is no Python at {job.python}. "
                "Point the `python` setting at the interpreter that has google-adk."
            )
        request = Request(
            root=str(job.root),
            agent=str(job.agent),
            file=str(job.file),
            text=job.text,
            config_text=job.config_text,
            case_ids=list(self._awaited),
            repeat=job.repeat,
            parallelism=job.settings.parallelism,
            eval_storage_uri=job.settings.eval_storage_uri,
            debug_port=job.options.debug_port,
            secrets=self._redactor.secrets,
        )
        output = OutputStream(self._redactor, self._reporter.output)
        try:
            exit_code = await run_in_worker(key, request, self._handle, output.feed)
        finally:
            output.flush()
        if self._refusal:
            raise RunError(self._refusal)
        if exit_code is not None:
            self._report_death(exit_code, output.tail)

    def _handle(self, event: Event) -> None:
        match event["event"]:
            case "notice":
                self._reporter.notice(event["text"])
            case "refused":
                self._refusal = event["text"]
            case "unusable":
                self._refusal = advice.adk_unusable(self._job.python, event["error"]["text"])
            case "import_failed":
                while self._awaited:
                    lead = "The agent failed to import"
                    self._finish(error_result(self._awaited[0], lead, event["error"]))
            case "case":
                self._finish(case_result(event["report"]))

    def _finish(self, result: CaseResult) -> None:
        self._awaited.remove(result.id)
        self._reporter.case_finished(result)

    def _report_death(self, exit_code: int, output: str) -> None:
        how = (-exit_code in signal.valid_signals() and signal.strsignal(-exit_code)) or (
            f"exit code {exit_code}"
        )
        last_lines = "\n".join(output.strip().splitlines()[-5:])
        text = f"The run's process ended before this case did ({how})."
        if last_lines:
            text += f" Its last output:\n{last_lines}"
        while self._awaited:
            self._finish(CaseResult(id=self._awaited[0], status="error", error=text))
