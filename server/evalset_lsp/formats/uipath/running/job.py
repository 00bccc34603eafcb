"""One set, ready for `uipath eval`."""

import json
import os
import re
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from evalset_lsp.core.digest import digest
from evalset_lsp.core.errors import RunError
from evalset_lsp.core.settings import Settings
from evalset_lsp.document.ref import Ref
from evalset_lsp.formats.interface.job import Job, PlannedCase, Recorder, RunOptions
from evalset_lsp.formats.uipath.detection import EVALUATORS_FOLDER, SETS_FOLDER
from evalset_lsp.formats.uipath.keys import loaded_id
from evalset_lsp.formats.uipath.project import Project
from evalset_lsp.formats.uipath.running import advice, evidence
from evalset_lsp.formats.uipath.running.output import WithoutReport
from evalset_lsp.formats.uipath.running.results import Reader, combined
from evalset_lsp.processes.children import run_to_end
from evalset_lsp.processes.programs import OUTPUT_STYLE
from evalset_lsp.processes.programs import take_json as take_json
from evalset_lsp.processes.workers import START_SCRIPT
from evalset_lsp.results.model import CaseResult
from evalset_lsp.store.inputs import Watch, merged
from evalset_lsp.store.masking import sealed
from evalset_lsp.store.secrets import OutputStream, Redactor, env_files, find_secrets, redact_result
from evalset_lsp.worker.protocol import Observed

# What the `uipath` script does. As there, the project's files must not shadow UiPath's imports.
PREAMBLE = (
    "import runpy, sys; sys.path[:] = filter(None, sys.path); "
    "load = runpy.run_path(sys.argv.pop(1))['load']; "
    "load('observing').observe_until_exit(sys.argv.pop(1)); "
)
# Into a pipe on Windows, rich flushes after each style, and UiPath makes a line of each flush.
_WHOLE_LINES = "import rich.console; rich.console.detect_legacy_windows = lambda: False; "
_UIPATH = PREAMBLE + (
    f"altered = sys.argv.pop(1); from uipath._cli import cli; {_WHOLE_LINES}"
    "load('uipath.outputs').note_altered(altered); cli(prog_name='uipath')"
)
_ALTERED = "altered.json"
OBSERVED = "observed.json"
# A user's own values win over these.
_DEFAULTS = {"UIPATH_TELEMETRY_ENABLED": "false", "PYDEVD_DISABLE_FILE_VALIDATION": "1"}


class Ending(NamedTuple):
    code: int
    output: str
    errors: str
    has_started: bool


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
    scoring_digest: str = ""  # of the evaluators and the refs
    # By evaluator: its Python file, and a digest of that.
    custom_code: Mapping[str | None, tuple[Path, str]] = field(default_factory=dict)

    @property
    def debugging(self) -> bool:
        return self.options.debug_port is not None

    @cached_property
    def written(self) -> dict[str | None, Ref]:
        listed = Ref(json.loads(self.text)).key("evaluations").items()
        return {case.key("id").text: Ref(case.value) for case in reversed(listed)}

    async def run(self, reporter: Recorder) -> None:
        self.require_python()
        redactor = find_secrets(env_files(self.project.root))
        repeat = self.options.repeat or self.settings.repeat or 1
        watch, rounds, seen = Watch(self.root, self.project.root, self.python), [], []
        notes = []
        with tempfile.TemporaryDirectory(prefix="evalset-", ignore_cleanup_errors=True) as name:
            self.write_copy(folder := Path(name).resolve())
            for _ in range(repeat):
                rounds.append(await self._round(folder, reporter, redactor))
                seen.append(take_json(folder / OBSERVED))
                notes.append(take_json(folder / _ALTERED) or {})
        if all(seen):  # a process that dies tells nothing
            whole = merged(seen)
            reporter.observed(watch.inputs(whole, self.metric_files(whole)))
        for attempts in zip(*rounds, strict=True):
            results, reports = zip(*attempts, strict=True)
            altered = {k for each in notes for k in each.get(loaded_id(results[0].id), ["*"])}
            self.finish(combined(results), reports, sorted(altered), reporter, redactor)

    def require_python(self) -> None:
        if not self.python.is_file():
            raise RunError(
                f"There is no Python at {self.python}. "
                "Point the `python` setting at the interpreter that has uipath."
            )

    def basis(self, case_id: str) -> dict[str, Any]:
        """Digests of what the case's scores rest on: all of it, and each evaluator's part."""
        case, scoring = self.written[case_id], self.reader.scoring
        code = {name: found for name, (_, found) in self.custom_code.items()}
        rows = {
            each.id: evidence.score_key(case, scoring, each, code.get(each.id, ""))
            for each in scoring.requested(case)
        }
        return {"whole": digest([case.value, self.scoring_digest, code]), "rows": rows}

    def metric_files(self, seen: Observed) -> list[str]:
        """The custom evaluators' files, unless the agent may use them too."""
        folder = self.project.evaluators_folder.resolve()
        read = {each: Path(each).resolve() for each in seen["paths"]["content"]}
        others = (p for p in read.values() if p.suffix == ".py" and p.is_file())
        code = b"\n".join(p.read_bytes() for p in others if not p.is_relative_to(folder))
        own = {path.resolve() for path, _ in self.custom_code.values()}
        return [
            name
            for name, path in read.items()
            if path in own and path.is_relative_to(folder)
            if not re.search(rb"\b%s\b" % re.escape(os.fsencode(path.stem)), code)
        ]

    def results(
        self, case_id: str, reports: Sequence[Any], unscored: Mapping[str, str]
    ) -> list[CaseResult]:
        return [self.reader.result(self.written[case_id], Ref(r), unscored) for r in reports]

    def finish(
        self,
        result: CaseResult,
        reports: Sequence[Any],
        altered: list[str],
        reporter: Recorder,
        redactor: Redactor,
    ) -> None:
        """`altered` are the keys of the output that the reports do not hold as they were."""
        kept = None
        if all(reports):
            basis = self.basis(result.id)
            basis["rows"] = evidence.answered(basis["rows"], reports)
            kept = {
                "behaviour": sealed(reports, redactor),
                "scored": basis,
                "altered": redactor.value(altered),
            }
            result.judge_requests = dict.fromkeys(basis["rows"].values(), 0)
        reporter.case_finished(redact_result(result, redactor), kept)

    def stamp(self, result: CaseResult, planned: PlannedCase | None) -> None:
        """Only the judges that answered, so that a re-score counts the others."""
        answered = result.judge_requests
        super().stamp(result, planned)
        result.judge_requests = {k: n for k, n in result.judge_requests.items() if k in answered}

    def write_copy(self, folder: Path) -> None:
        texts = {Path(EVALUATORS_FOLDER, name): text for name, text in self.evaluators.items()}
        for path, text in (texts | {Path(SETS_FOLDER, self.file.name): self.text}).items():
            (folder / path).parent.mkdir(exist_ok=True)
            (folder / path).write_bytes(text.encode())

    async def execute(
        self, arguments: Sequence[str | Path], folder: Path, reporter: Recorder, redactor: Redactor
    ) -> Ending:
        """Run the project's interpreter on the copy in `folder`."""
        command: list[str | Path] = [self.python]
        if port := self.options.debug_port:
            command += ["-m", "debugpy", "--connect", f"127.0.0.1:{port}", "--wait-for-client"]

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
                [*command, *arguments],
                cwd=self.project.root,
                stdout=stdout.feed,
                stderr=stderr.feed,
                env=_DEFAULTS | dict(os.environ) | OUTPUT_STYLE,
            )
        finally:
            stdout.flush()
            stderr.flush()
        errors = self._in_place(stderr.tail, folder)
        return Ending(exit_code, stdout.tail, errors, console.has_started)

    async def _round(
        self, folder: Path, reporter: Recorder, redactor: Redactor
    ) -> list[tuple[CaseResult, Any]]:
        """Each case's result and report, in order. The exit code says next to nothing."""
        target = folder / "results.json"
        exit_code, output, errors, has_started = await self.execute(
            self._arguments(folder, target), folder, reporter, redactor
        )
        reports = Ref(take_json(target)).key("evaluationSetResults").items()
        if len(reports) == len(self.cases):
            pairs = zip(self.cases, reports, strict=True)
            return [(self.reader.result(self.written[c.id], r), r.value) for c, r in pairs]
        if raised_at := advice.users_line(errors, self.project.root):
            error = f"The agent failed outside any case: {advice.without_traceback(errors)}"
        elif has_started:
            error = f"The run's process ended before UiPath saved results (exit code {exit_code})."
        else:
            raise RunError(
                advice.why_no_results(
                    self.python, exit_code, output, errors, self.project.root, self.settings.python
                )
            )
        return [
            (
                CaseResult(
                    id=case.id, status="error", error=error, error_at=raised_at, needs="run"
                ),
                None,
            )
            for case in self.cases
        ]

    def _arguments(self, folder: Path, target: Path) -> list[str | Path]:
        command: list[str | Path] = [
            "-c",
            _UIPATH,
            START_SCRIPT,
            folder / OBSERVED,
            folder / _ALTERED,
        ]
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
