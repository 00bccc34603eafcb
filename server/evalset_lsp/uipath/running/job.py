"""One set, ready for `uipath eval`."""

import json
import os
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from evalset_lsp.core.settings import Settings
from evalset_lsp.document.ref import Ref
from evalset_lsp.runs.inputs import Watch, merged
from evalset_lsp.runs.job import Job, Recorder, RunError, RunOptions
from evalset_lsp.runs.model import CaseResult
from evalset_lsp.runs.processes import run_to_end
from evalset_lsp.runs.sealing import sealed
from evalset_lsp.runs.secrets import OutputStream, Redactor, env_files, find_secrets, redact_result
from evalset_lsp.runs.workers import START_SCRIPT
from evalset_lsp.uipath.detection import EVALUATORS_FOLDER, SETS_FOLDER
from evalset_lsp.uipath.project import Project
from evalset_lsp.uipath.running import advice
from evalset_lsp.uipath.running.output import WithoutReport
from evalset_lsp.uipath.running.results import Reader, combined

# What the `uipath` script does. As there, the project's files must not shadow UiPath's imports.
_UIPATH = (
    "import runpy, sys; sys.path[:] = filter(None, sys.path); "
    "runpy.run_path(sys.argv.pop(1))['load']('observing').observe_until_exit(sys.argv.pop(1)); "
    "from uipath._cli import cli; cli(prog_name='uipath')"
)
_OBSERVED = "observed.json"
# A user's own values win over these.
_DEFAULTS = {"UIPATH_TELEMETRY_ENABLED": "false", "PYDEVD_DISABLE_FILE_VALIDATION": "1"}
# The width keeps UiPath from breaking a line inside a secret, where we would not know it.
_OUTPUT_STYLE = {
    "PYTHONUNBUFFERED": "1",
    "PYTHONIOENCODING": "utf-8",
    "NO_COLOR": "1",
    "COLUMNS": "8000",
}


@dataclass(frozen=True)
class LocalJob(Job):
    project: Project
    text: str  # the set as the editor has it
    evaluators: Mapping[str, str]  # and each evaluator, by the name of its file
    reader: Reader
    entry_point: str
    python: Path
    settings: Settings
    options: RunOptions

    @property
    def debugging(self) -> bool:
        return self.options.debug_port is not None

    async def run(self, reporter: Recorder) -> None:
        if not self.python.is_file():
            raise RunError(
                f"There is no Python at {self.python}. "
                "Point the `python` setting at the interpreter that has uipath."
            )
        redactor = find_secrets(env_files(self.project.root))
        repeat = self.options.repeat or self.settings.repeat or 1
        watch, rounds, seen = Watch(self.root, self.project.root, self.python), [], []
        with tempfile.TemporaryDirectory(prefix="evalset-", ignore_cleanup_errors=True) as name:
            self._write_copy(folder := Path(name).resolve())
            for _ in range(repeat):
                rounds.append(await self._round(folder, reporter, redactor))
                seen.append(_take_json(folder / _OBSERVED))
        if all(seen):  # a process that dies tells nothing
            reporter.observed(watch.inputs(merged(seen)))
        for attempts in zip(*rounds, strict=True):
            results, reports = zip(*attempts, strict=True)
            evidence = {"behaviour": sealed(reports, redactor)} if all(reports) else None
            reporter.case_finished(redact_result(combined(results), redactor), evidence)

    def _write_copy(self, folder: Path) -> None:
        texts = {Path(EVALUATORS_FOLDER, name): text for name, text in self.evaluators.items()}
        for path, text in (texts | {Path(SETS_FOLDER, self.file.name): self.text}).items():
            (folder / path).parent.mkdir(exist_ok=True)
            (folder / path).write_bytes(text.encode())

    async def _round(
        self, folder: Path, reporter: Recorder, redactor: Redactor
    ) -> list[tuple[CaseResult, Any]]:
        """Each case's result and report, in order. The exit code says next to nothing."""
        target = folder / "results.json"

        def emit(text: str) -> None:
            reporter.output(self._in_place(text, folder))

        def progress() -> None:
            for case in self.cases:  # no result is known before the last one
                reporter.case_progressed(case.id)

        console = WithoutReport(emit, progress)
        stdout = OutputStream(redactor, console.feed)
        stderr = OutputStream(redactor, WithoutReport(emit).feed)
        try:
            exit_code = await run_to_end(
                self._command(folder, target),
                cwd=self.project.root,
                stdout=stdout.feed,
                stderr=stderr.feed,
                env=_DEFAULTS | dict(os.environ) | _OUTPUT_STYLE,
            )
        finally:
            stdout.flush()
            stderr.flush()
        reports = Ref(_take_json(target)).key("evaluationSetResults").items()
        if len(reports) == len(self.cases):
            listed = Ref(json.loads(self.text)).key("evaluations").items()
            written = {case.key("id").text: Ref(case.value) for case in reversed(listed)}
            pairs = zip(self.cases, reports, strict=True)
            return [(self.reader.result(written[c.id], r), r.value) for c, r in pairs]
        errors = self._in_place(stderr.tail, folder)
        if raised_at := advice.users_line(errors, self.project.root):
            error = f"The agent failed outside any case: {advice.without_traceback(errors)}"
        elif console.has_started:
            error = f"The run's process ended before UiPath saved results (exit code {exit_code})."
        else:
            raise RunError(advice.why_no_results(self.python, exit_code, stdout.tail, errors))
        return [
            (
                CaseResult(
                    id=case.id, status="error", error=error, error_at=raised_at, needs="run"
                ),
                None,
            )
            for case in self.cases
        ]

    def _command(self, folder: Path, target: Path) -> list[str | Path]:
        command: list[str | Path] = [self.python]
        if port := self.options.debug_port:
            command += ["-m", "debugpy", "--connect", f"127.0.0.1:{port}", "--wait-for-client"]
        command += ["-c", _UIPATH, START_SCRIPT, folder / _OBSERVED]
        command += ["eval", "--no-report", "--verbose", "--output-file", target]
        if self.options.case_ids:
            command.append(f"--eval-ids={[case.id for case in self.cases]!a}")
        if self.settings.parallelism:
            command.append(f"--workers={self.settings.parallelism}")
        return [*command, "--", self.entry_point, folder / SETS_FOLDER / self.file.name]

    def _in_place(self, text: str, folder: Path) -> str:
        """UiPath's messages, about the user's files rather than our copies."""
        text = text.replace(str(folder / SETS_FOLDER), str(self.file.parent))
        return text.replace(str(folder), str(self.project.evaluators_folder.parent))


def _take_json(path: Path) -> Any:
    """Removed once read, so that no round is given the one before's."""
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError):
        return None
    finally:
        path.unlink(missing_ok=True)
