"""A project's secrets, and results, evidence and output with those taken out."""

import codecs
import contextlib
import functools
import json
import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from evalset_lsp.core.digest import digest
from evalset_lsp.core.files import Files
from evalset_lsp.core.markup import listed
from evalset_lsp.core.project import nearby_files
from evalset_lsp.results.model import CaseResult
from evalset_lsp.results.trace import shortened
from evalset_lsp.worker.credentials import MARK, Credential, is_secret
from evalset_lsp.worker.disclosing import DISCLOSURE, is_env_file, loaded_env_files
from evalset_lsp.worker.fingerprints import SECRET_DIGITS
from evalset_lsp.worker.redaction import MASK, MET, MET_MARK, NUMBER, Redactor, stem, variables_in

_STRUCTURAL_FIELDS = frozenset(
    {"id", "name", "label", "file", "path", "status", "subject", "call_matching"}
    | {"kind", "origin", "needs"}
)
_DISCLOSED = re.compile(re.escape(DISCLOSURE) + r"(.*)\n")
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


def secret_digest(name: str, value: str | None, others: Iterable[str] = ()) -> str:
    """So short that countless values share it. It grows only to differ from those of `others`."""
    own = digest([name, value])
    rivals = [digest([name, each]) for each in others if each != value]
    starts = (own[:length] for length in range(SECRET_DIGITS, len(own)))
    return next((each for each in starts if not any(r.startswith(each) for r in rivals)), own)


def find_secrets(
    dotenvs: Iterable[Path],
    others: Iterable[tuple[str, str]] = (),
    more_files: Callable[[], Iterable[Path]] = tuple,
) -> Redactor:
    """Hides every value in `dotenvs` and `others`, and the secrets in all else that it is told."""
    redactor = Redactor({}, more_files)
    for name, value in os.environ.items():
        (redactor.add_variable if is_secret(name) else redactor.add_parts)(name, value)
    for name, value in (*others, *(each for path in dotenvs for each in variables_in(path))):
        redactor.add_variable(name, value)
    redactor.read_env_files()
    return redactor


def project_secrets(root: Path, agent: Path, others: Iterable[tuple[str, str]] = ()) -> Redactor:
    """For all that comes from the agent in that folder. It keeps up with what a run loads."""
    nearby = [path for path in nearby_files(Files(), root) if is_env_file(path.name)]
    return find_secrets(
        env_files(agent),
        others,
        lambda: [*nearby, *(path for each in {root, agent} for path in loaded_env_files(each))],
    )


def redact_result(result: CaseResult, redactor: Redactor) -> CaseResult:
    # A re-score quotes the marks of stored behaviour.
    plain = _unmarked(result.model_dump(), lambda mark: f"{MARK}{mark[1]}]")
    redacted = CaseResult.model_validate(redactor.value(plain, _STRUCTURAL_FIELDS))
    for trace in redacted.traces:
        trace[:] = shortened(trace)
    return redacted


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
        arrived = _DISCLOSED.sub(self._take_in, self._pending + self._decoder.decode(data))
        lines, newline, self._pending = arrived.rpartition("\n")
        whole = self._redactor.text(lines + newline)
        # On Windows, each layer that a line passes through may add a carriage return.
        self._pass_on("\n".join(line.rstrip("\r") for line in whole.split("\n")))
        if len(self._pending) > _MAX_LINE and DISCLOSURE not in self._pending:
            text = self._redactor.text(self._pending)
            held = max([len(DISCLOSURE), *map(len, self._redactor.secrets)])
            self._pending = text[-held:]
            self._pass_on(text[:-held])

    def flush(self) -> None:
        text, self._pending = self._pending.partition(DISCLOSURE)[0], ""
        self._pass_on(self._redactor.text(text))

    def _take_in(self, disclosure: re.Match[str]) -> str:
        self._redactor.read_env_files()  # first, since a value from there can be put back
        with contextlib.suppress(ValueError, TypeError):  # another thread wrote into the line
            self._redactor.remember(Credential(*json.loads(disclosure[1])))
        return ""

    def _pass_on(self, text: str) -> None:
        self.tail = (self.tail + text)[-_TAIL:]
        if text and self._emitted <= _MAX_OUTPUT:
            self._emitted += len(text)
            self._emit(text)
            if self._emitted > _MAX_OUTPUT:
                self._emit("\n[The rest of this run's output is not shown.]\n")


def masked(value: Any, secrets: Redactor) -> Any:
    """Without secrets, in a way that `unmasked` can undo for as long as a variable is unchanged."""

    @functools.cache
    def label(name: str, secret: str | None) -> str:
        if secret is None:
            return f"{name}#{MET}"
        return f"{name}#{secret_digest(stem(name), secret, _values_of(name, secrets))}"

    return secrets.value(value, label=label)


def unmasked(value: Any, secrets: Redactor) -> Any:
    """The original, but for the marks of values that are gone or cannot be told apart."""
    secrets.read_env_files()

    @functools.cache
    def original(name: str, wanted: str) -> str | None:
        known = _values_of(name, secrets)
        # What a laptop has in `.env`, a CI job has in its environment.
        if exported := os.environ.get(variable := stem(name).partition(":")[0]):
            there = Redactor({})
            there.add_variable(variable, exported)
            known |= {exported, *there.lasting}
        # Earlier releases wrote more digits.
        fitting = [each for each in known if digest([stem(name), each]).startswith(wanted)]
        return fitting[0] if len(fitting) == 1 else None

    return _unmarked(value, lambda mark: original(mark[1], mark[2]) or mark[0])


def _unmarked(value: Any, replace: Callable[[re.Match[str]], str]) -> Any:
    if isinstance(value, dict):
        return {_unmarked(key, replace): _unmarked(each, replace) for key, each in value.items()}
    if isinstance(value, list):
        return [_unmarked(each, replace) for each in value]
    if not isinstance(value, str):
        return value
    text, mark = MASK.sub(replace, value), MASK.fullmatch(value)
    return int(text) if mark and mark[1].endswith(NUMBER) and text.isdecimal() else text


def lacks_a_secret(behaviour: Any) -> bool:
    """Whether `masked` took out something that `unmasked` can never put back."""
    return bool(MET_MARK.search(json.dumps(behaviour, ensure_ascii=False)))


def why_unscorable(behaviour: Any) -> str | None:
    """For what `unmasked` gave. A score of a mark would say nothing of the value behind it."""
    marks = MASK.findall(json.dumps(behaviour, ensure_ascii=False))
    if met := sorted({stem(name) for name, how in marks if how == MET}):
        return f"The agent has to run again: what it did holds a secret ({listed(met)})."
    if names := sorted({stem(name) for name, _ in marks}):
        return f"What the agent did holds an earlier value of {listed(names)}."
    return None


def _values_of(name: str, secrets: Redactor) -> set[str]:
    """All that a mark of this name could stand for."""
    return {secret for secret, own in secrets.lasting.items() if stem(own) == stem(name)}
