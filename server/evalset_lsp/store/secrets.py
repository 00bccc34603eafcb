"""Which values are secret, and results, evidence and output with those values taken out."""

import codecs
import contextlib
import json
import os
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from dotenv import dotenv_values

from evalset_lsp.core.digest import digest
from evalset_lsp.results.model import CaseResult
from evalset_lsp.worker.redaction import MARK, Redactor

_SECRET_NAME = re.compile(r"(KEY|TOKEN|SECRET|CREDENTIAL)S?(_|$)|(^|_)(PAT|AUTH|DSN)$", re.I)
_PASSWORD_NAME = re.compile(r"PASS(WORD|WD|PHRASE)|_(PWD|PASS)$", re.I)
# Shorter values are flags and numbers, and replacing those would garble every message.
_SHORTEST_SECRET = 8
_SHORTEST_PASSWORD = 4
_STRUCTURAL_FIELDS = frozenset(
    {"id", "name", "label", "file", "path", "status", "subject", "call_matching"}
    | {"kind", "origin", "needs"}
)
_MASKED = re.compile(re.escape(MARK) + r"([^\]#]+)#([0-9a-f]{8})\]")
_MAX_OUTPUT = 1_000_000
_MAX_LINE = 64_000
_TAIL = 4_000


def env_files(folder: Path) -> dict[Path, bytes]:
    """Each `.env` in or above `folder`. A runner loads the nearest, and libraries the others."""
    found = {}
    for parent in (folder, *folder.parents):
        with contextlib.suppress(OSError):
            if (path := parent / ".env").is_file():
                found[path] = path.read_bytes()
    return found


def is_secret(name: str) -> bool:
    """Whether a variable is named like a key, a token or a password."""
    return bool(_SECRET_NAME.search(name) or _PASSWORD_NAME.search(name))


def value_digest(name: str, value: str | None) -> str:
    """Long enough to notice a change, and too short to confirm a guess at a key."""
    return digest([name, value])[:8]


def find_secrets(dotenvs: Iterable[Path], others: Iterable[tuple[str, str]] = ()) -> Redactor:
    """Hides every value in `dotenvs` and `others`, and our variables named like secrets."""
    variables: list[tuple[str, str | None]] = [
        (name, value) for name, value in os.environ.items() if is_secret(name)
    ]
    variables += others
    for path in dotenvs:
        # The runner reads the same file, and reports it if it cannot.
        with contextlib.suppress(OSError, UnicodeError):
            variables += dotenv_values(path).items()
    secrets: dict[str, str] = {}
    for name, value in variables:
        secrets |= _spellings(name, value or "")
    return Redactor(secrets)


def _spellings(name: str, value: str) -> Mapping[str, str]:
    shortest = _SHORTEST_PASSWORD if _PASSWORD_NAME.search(name) else _SHORTEST_SECRET
    forms = [value, json.dumps(value)[1:-1], repr(value)[1:-1], *value.splitlines()]
    return {form: name for form in forms if len(form.strip()) >= shortest}


def redact_result(result: CaseResult, redactor: Redactor) -> CaseResult:
    return CaseResult.model_validate(redactor.value(result.model_dump(), _STRUCTURAL_FIELDS))


class OutputStream:
    """Passes a process's bytes on as whole lines, so that no secret is split between two."""

    def __init__(self, redactor: Redactor, emit: Callable[[str], None]) -> None:
        self.tail = ""  # the end of the output, for explaining a crash
        self._redactor = redactor
        self._emit = emit
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._pending = ""
        self._emitted = 0

    def feed(self, data: bytes) -> None:
        lines, newline, self._pending = (self._pending + self._decoder.decode(data)).rpartition(
            "\n"
        )
        whole = self._redactor.text(lines + newline)
        # On Windows, each layer that a line passes through may add a carriage return.
        self._pass_on("\n".join(line.rstrip("\r") for line in whole.split("\n")))
        if len(self._pending) > _MAX_LINE:
            text = self._redactor.text(self._pending)
            held = max(map(len, self._redactor.secrets), default=1)
            self._pending = text[-held:]
            self._pass_on(text[:-held])

    def flush(self) -> None:
        text, self._pending = self._pending, ""
        self._pass_on(self._redactor.text(text))

    def _pass_on(self, text: str) -> None:
        self.tail = (self.tail + text)[-_TAIL:]
        if text and self._emitted <= _MAX_OUTPUT:
            self._emitted += len(text)
            self._emit(text)
            if self._emitted > _MAX_OUTPUT:
                self._emit("\n[The rest of this run's output is not shown.]\n")


def masked(value: Any, secrets: Redactor) -> Any:
    """Without secrets, in a way that `unmasked` can undo for as long as a variable is unchanged."""
    return secrets.replacing(lambda secret: _mark(secrets.secrets[secret], secret)).value(value)


def unmasked(value: Any, secrets: Redactor) -> tuple[Any, set[str]]:
    """The original, and the variables whose values are gone and so remain marks."""
    known = {_mark(name, secret): secret for secret, name in secrets.secrets.items()}
    lost: set[str] = set()

    def restore(match: re.Match[str]) -> str:
        # What a laptop has in `.env`, a CI job has in its environment.
        exported = os.environ.get(match[1], "")
        if secret := known.get(match[0]) or (_mark(match[1], exported) == match[0] and exported):
            return secret
        lost.add(match[1])
        return f"{MARK}{match[1]}]"

    def walk(item: Any) -> Any:
        if isinstance(item, dict):
            return {walk(key): walk(each) for key, each in item.items()}
        if isinstance(item, list):
            return [walk(each) for each in item]
        return _MASKED.sub(restore, item) if isinstance(item, str) else item

    return walk(value), lost


def _mark(name: str, secret: str) -> str:
    return f"{MARK}{name}#{value_digest(name, secret)}]"
