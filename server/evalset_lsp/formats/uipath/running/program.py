"""The project's interpreter, running UiPath on copies of a set and its evaluators."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from evalset_lsp.core.errors import RunError
from evalset_lsp.formats.interface.job import Context
from evalset_lsp.formats.uipath.detection import EVALUATORS_FOLDER, SETS_FOLDER
from evalset_lsp.formats.uipath.project import Project
from evalset_lsp.formats.uipath.running import advice
from evalset_lsp.processes.children import run_to_end
from evalset_lsp.processes.programs import OUTPUT_STYLE, following, new_folder, worker_arguments
from evalset_lsp.store.secrets import OutputStream

# A user's own values win over these.
_DEFAULTS = {"UIPATH_TELEMETRY_ENABLED": "false", "PYDEVD_DISABLE_FILE_VALIDATION": "1"}
_SCORES_START = "▌ "
_DECORATION = re.compile(
    r"[─┏┃┡│├└]|→ (Running Evaluations|All evaluations completed)|Evaluation Results$"
    r"|  No execution logs$|No storage available, cannot persist|\s*$"
)


class Ending(NamedTuple):
    code: int  # says next to nothing
    output: str
    errors: str
    has_started: bool  # loading was over, and the agent had been called


@dataclass(frozen=True, kw_only=True)
class Program:
    python: Path
    python_setting: str | None
    debug_port: int | None
    project: Project
    file: Path
    text: str  # the set as the editor has it
    evaluators: Mapping[str, str]  # and each evaluator, by the name of its file

    def write_copy(self, folder: Path) -> Path:
        """Returns the set's."""
        own = Path(SETS_FOLDER, self.file.name)
        texts = {Path(EVALUATORS_FOLDER, name): text for name, text in self.evaluators.items()}
        for path, text in (texts | {own: self.text}).items():
            (folder / path).parent.mkdir(exist_ok=True)
            (folder / path).write_bytes(text.encode())
        return folder / own

    async def call(
        self,
        arguments: Sequence[str | Path],
        folder: Path,
        context: Context,
        on_event: Callable[[Any], None],
    ) -> Ending:
        """`worker/uipath/main.py` takes the arguments. `folder` holds the copy."""
        if not self.python.is_file():
            raise RunError(
                f"There is no Python at {self.python}. "
                "Point the `python` setting at the interpreter that has uipath."
            )
        command: list[str | Path] = [self.python]
        if port := self.debug_port:
            command += ["-m", "debugpy", "--connect", f"127.0.0.1:{port}", "--wait-for-client"]

        def emit(text: str) -> None:
            context.output(self._in_place(text, folder))

        events = new_folder(folder) / "events"
        console = _WithoutReport(emit, lambda: context.progressed(()))
        stdout = OutputStream(context.secrets, console.feed)
        stderr = OutputStream(context.secrets, _WithoutReport(emit).feed)
        process = run_to_end(
            [*command, *worker_arguments("uipath.main", events, *arguments)],
            cwd=self.project.root,
            stdout=stdout.feed,
            stderr=stderr.feed,
            env=_DEFAULTS | dict(os.environ) | OUTPUT_STYLE,
        )
        try:
            exit_code = await following(events, on_event, process)
        finally:
            stdout.flush()
            stderr.flush()
        errors = self._in_place(stderr.tail, folder)
        return Ending(exit_code, stdout.tail, errors, console.has_started)

    def why_no_results(self, ending: Ending) -> str:
        code, output, errors, _ = ending
        root, setting = self.project.root, self.python_setting
        return advice.why_no_results(self.python, code, output, errors, root, setting)

    def _in_place(self, text: str, folder: Path) -> str:
        """UiPath's messages, about the user's files rather than our copies."""
        text = text.replace(str(folder / SETS_FOLDER), str(self.file.parent))
        return text.replace(str(folder), str(self.project.evaluators_folder.parent))


class _WithoutReport:
    """Keeps the agent's logs and UiPath's errors from what `uipath eval` prints.

    Its tables only repeat the results, and wrongly: they leave out the cases that crashed.
    """

    def __init__(
        self, emit: Callable[[str], None], on_case: Callable[[], None] = lambda: None
    ) -> None:
        self._on_case = on_case
        self._emit = emit
        self._in_scores = False
        self.has_started = False

    def feed(self, text: str) -> None:
        if " - Running..." in text:
            self.has_started = True
            self._on_case()
        if kept := "".join(filter(self._keeps, text.splitlines(keepends=True))):
            self._emit(kept)

    def _keeps(self, line: str) -> bool:
        if not line.startswith("  "):
            self._in_scores = line.startswith(_SCORES_START)
        return not self._in_scores and not _DECORATION.match(line.rstrip("\r\n"))
