"""Calls `uip agent eval run`, and reads its envelopes and exit codes."""

import json
import re
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from evalset_lsp.core.audience import worded
from evalset_lsp.core.errors import RunError
from evalset_lsp.core.markup import one_line, quoted
from evalset_lsp.document.ref import Ref
from evalset_lsp.formats.interface.cloud import PassingError
from evalset_lsp.processes.children import run_to_end
from evalset_lsp.store.secrets import project_secrets
from evalset_lsp.worker.redaction import Redactor

UPLOAD = "Upload it once with `uip solution upload` (`uip agent push` in older releases)"
UPDATE = (
    "Add what is missing in Studio Web. `uip solution upload --force` would replace that copy "
    "too, but it erases the solution's version history there."
)

_MAX_OUTPUT = 64 << 20
_MAX_MESSAGE = 600
_ENVELOPE_START = re.compile(r'\{\s*"')
_LOGGED_OUT = re.compile(r"not logged in|uip login", re.IGNORECASE)
_NOT_PUSHED = re.compile(
    r"SolutionStorage|solution[- ]?id|\bpush(ed)?\b|\bupload(ed)?\b|solution.{0,60}not found",
    re.IGNORECASE,
)
# On Windows npm installs `uip.cmd`, and cmd.exe reads these even inside quotes or arguments.
_SHELL_SYNTAX = re.compile(r'[&|<>^%!"\r\n]')
# Exit codes and the `Result` that goes with each.
_AUTHENTICATION, _VALIDATION, _CANCELLED = 2, 3, 130
_EXIT_CODES = {"AuthenticationError": _AUTHENTICATION, "ValidationError": _VALIDATION}
_IDENTIFYING = ("EvalSetRunId", "Id", "TestCase", "Status", "StatusA", "StatusB", "Code", "Result")


def option(name: str, value: str | None) -> list[str]:
    """A value that starts with a dash is joined on, so that it cannot pass for an option."""
    if value is None:
        return []
    return [f"{name}={value}"] if value.startswith("-") else [name, value]


def solution_option() -> str:
    return worded(shell="--solution-id or ") + 'the "solution_id" setting'


def run_argument(run_id: str) -> str:
    if not re.fullmatch(r"\w[\w.:-]{0,199}", run_id, re.ASCII):
        raise RunError(f"{quoted(run_id)} is not the id of a cloud run.")
    return run_id


@dataclass(frozen=True)
class Uip:
    executable: Path
    root: Path
    redactor: Redactor

    @classmethod
    def find(cls, setting: str | None, root: Path) -> "Uip":
        found = shutil.which(setting or "uip")
        if found is None and setting:
            raise RunError(f'The "uip" setting names {setting}, which is no program.')
        if found is None:
            raise RunError(
                "A cloud run needs UiPath's `uip`, which is not on PATH. Install it with "
                '`npm install -g @uipath/cli`, or name it in the "uip" setting. It is not the '
                "`uipath` Python package."
            )
        return cls(Path(found).absolute(), root, project_secrets(root, root))

    async def ask(self, arguments: Sequence[str], code: str) -> Ref:
        """The `Data` of the envelope with that `Code`, without secrets."""
        is_batch = self.executable.suffix.lower() in (".cmd", ".bat")
        if is_batch and (unsafe := next(filter(_SHELL_SYNTAX.search, arguments), None)):
            raise RunError(f"{self.executable.name} would take {quoted(unsafe)} for a command.")
        place = ("--path", "." if is_batch else str(self.root), "--output", "json")
        command = [str(self.executable), "agent", "eval", "run", *arguments, *place]
        streams = bytearray(), bytearray()

        def collect(stream: bytearray, data: bytes) -> None:
            if len(stream) < _MAX_OUTPUT:
                stream += data

        exit_code = await run_to_end(
            command,
            cwd=self.root,
            stdout=lambda data: collect(streams[0], data),
            stderr=lambda data: collect(streams[1], data),
        )
        stdout, stderr = (stream.decode("utf-8", "replace") for stream in streams)
        envelopes = [*self._envelopes(stdout)]
        # The exit code for a run that failed is not documented, so an answer outranks it.
        for envelope in envelopes:
            if envelope.key("Code").text == code and envelope.key("Data").value is not None:
                return envelope.key("Data")
        envelopes += self._envelopes(stderr)
        log = self.redactor.text(stderr.strip() or stdout.strip())
        raise _failure(arguments[0], exit_code, envelopes, log)

    def _envelopes(self, text: str) -> Iterator[Ref]:
        """How several are framed is not documented, so anything between them is skipped."""
        decoder, position = json.JSONDecoder(), 0
        while start := _ENVELOPE_START.search(text, position):
            try:
                value, position = decoder.raw_decode(text, start.start())
                if value.keys() & {"Code", "Result"}:
                    yield Ref(self.redactor.value(value, _IDENTIFYING))
            except (ValueError, RecursionError):
                position = start.end()


def _failure(action: str, exit_code: int, envelopes: list[Ref], log: str) -> RunError:
    failed = (each for each in envelopes if each.key("Result").text not in (None, "Success"))
    envelope = next(failed, Ref(None))
    parts: list[Any] = [envelope.key(name).text for name in ("Message", "Instructions")]
    said = " ".join(filter(None, parts)) or " ".join(log.splitlines()[-5:])
    quote = f" uip said: {one_line(said, _MAX_MESSAGE)}" if said else ""
    result = envelope.key("Result").text
    kind = _EXIT_CODES.get(result or "", exit_code)
    if kind == _AUTHENTICATION or _LOGGED_OUT.search(parts[0] or said):
        return RunError(f"uip is not logged in, or its login has expired. Run `uip login`.{quote}")
    if exit_code == _CANCELLED:
        return RunError(f"`uip agent eval run {action}` was cancelled.")
    if re.search(r"unknown (command|option)", said, re.IGNORECASE):
        return RunError(
            f"This uip lacks `agent eval run {action}` as documented. Update it.{quote}"
        )
    if (exit_code or result) and _NOT_PUSHED.search(said):
        return RunError(
            f"The agent is not in Studio Web yet. {UPLOAD}, or give the solution with "
            f"{solution_option()}.{quote}"
        )
    if not exit_code and not result:
        return RunError(f"`uip agent eval run {action}` did not answer as documented.{quote}")
    message = f"`uip agent eval run {action}` failed ({result or f'exit code {exit_code}'}).{quote}"
    return (RunError if kind == _VALIDATION or result == "ConfigError" else PassingError)(message)
