"""What a run was seen to read, and which of that has changed since."""

import io
import os
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from evalset_lsp.core.digest import digest
from evalset_lsp.core.files import Files, tracked
from evalset_lsp.core.project import nearby_files
from evalset_lsp.store.secrets import is_secret, project_secrets, value_digest
from evalset_lsp.worker.fingerprints import ABSENT, STATE_FOLDERS, Aspect, fingerprint, packages_in
from evalset_lsp.worker.protocol import Observed

# A run's programs write logs and data, but not code: a change to that in mid-run is an edit.
_CODE = frozenset({".py", ".js", ".mjs", ".ts", ".sh"})
_OUR_EXPORTS = "eval-results"


class Unobserved(BaseModel):
    """A run that may have read any of the project's files."""

    why: str  # completes "The run ..."
    started: float
    ended: float
    files: list[str] | None = None  # that there were

    @classmethod
    def of(cls, root: Path, why: str, started: float, ended: float | None = None) -> "Unobserved":
        files = [_relative(path, root) for path in _project_files(Files(), root)]
        return cls(why=why, started=started, ended=ended or started, files=files)


class Inputs(BaseModel):
    """Paths are relative to the project where they lie inside it. Values are digests."""

    paths: dict[Aspect, dict[str, str]] = {}
    metric_files: dict[str, str] = {}  # these change scores, but not behaviour
    dotenv_folder: str | None = None
    dotenv: dict[str, str] = {}  # by "NAME in FILE"
    variables: dict[str, str] = {}
    python: str | None = None  # the interpreter's folder
    packages: dict[str, list[str]] = {}
    unobserved: Unobserved | None = None
    choices: dict[str, Any] = {}  # the settings that chose the interpreter, agent and config

    @classmethod
    def unknown(cls, started: float) -> "Inputs":
        """Of a run that is known only by its time."""
        return cls(
            unobserved=Unobserved(why="took place elsewhere", started=started, ended=started)
        )

    @cached_property
    def key(self) -> str:
        return digest(self.model_dump())

    def rescored(
        self, read: "Inputs", choices: Mapping[str, Any], *, reuses_scores: bool
    ) -> "Inputs":
        """For new scores of this run's behaviour, made by a process that `read` these."""
        paths = {a: read.paths.get(a, {}) | self.paths.get(a, {}) for a in read.paths | self.paths}
        changed = {
            "paths": paths,
            "metric_files": (self.metric_files if reuses_scores else {}) | read.metric_files,
            "unobserved": self.unobserved or read.unobserved,
            "choices": dict(choices),
        }
        return Inputs.model_validate(self.model_dump() | changed)


class Watch:
    """Made as a job starts, it turns what the runner's process observes into `Inputs`."""

    def __init__(self, root: Path, dotenv_folder: Path, python: Path) -> None:
        self._root = root
        self._started = time.time()
        self._dotenvs = {os.path.realpath(each) for each in _dotenv_paths(dotenv_folder)}
        # Code that takes either a key or the name of its file looks for a file named like the key.
        self._secrets = [
            os.path.normpath(value)
            for value, name in project_secrets(root, dotenv_folder).secrets.items()
            if (is_secret(name) or "://" in value)
            and not fingerprint("presence", str(root / value))
        ]
        self._fixed: dict[str, Any] = {
            "dotenv_folder": _relative(dotenv_folder, root),
            "dotenv": _dotenv_digests(Files(), root, dotenv_folder),
            "python": _relative(python.parent, root),
        }

    def inputs(self, observed: Observed, metric_files: Collection[str] = ()) -> Inputs:
        root, why = self._root, observed["unobserved"]
        paths = {
            aspect: {
                _relative(Path(path), root): found
                for path, found in sorted(seen.items())
                if path not in metric_files and os.path.realpath(path) not in self._dotenvs
                if not any(secret in path for secret in self._secrets)
            }
            for aspect, seen in observed["paths"].items()
        }
        contents = observed["paths"]["content"]
        return Inputs(
            paths=paths,
            metric_files={
                _relative(Path(p), root): contents[p] for p in metric_files if p in contents
            },
            variables={n: _variable_digest(n) for n in observed["variables"] if not is_secret(n)},
            packages={_relative(Path(p), root): found for p, found in observed["packages"].items()},
            unobserved=self.unobserved(why) if why else None,
            **self._fixed,
        )

    def unobserved(self, why: str) -> Unobserved:
        return Unobserved.of(self._root, why, self._started, time.time())


def merged(rounds: Sequence[Observed]) -> Observed:
    """Of several processes. What the first read, a later one may have seen after an edit."""
    whole: Observed = {**rounds[0], "paths": {}}
    for each in reversed(rounds):
        for aspect, seen in each["paths"].items():
            whole["paths"].setdefault(aspect, {}).update(seen)
        whole["variables"] = sorted({*whole["variables"], *each["variables"]})
        whole["unobserved"] = whole["unobserved"] or each["unobserved"]
    return whole


def changes_to_behaviour(
    files: Files, root: Path, inputs: Inputs, is_eval_file: Callable[[Path], bool]
) -> list[str]:
    """A phrase for each input that differs now, such as "app/tools.py changed"."""
    found = [
        change
        for aspect, seen in inputs.paths.items()
        for change in _changed_paths(files, root, aspect, seen)
    ]
    if inputs.dotenv_folder is not None:
        now = _dotenv_digests(files, root, root / inputs.dotenv_folder)
        names = inputs.dotenv | now
        found += [f"{name} changed" for name in names if inputs.dotenv.get(name) != now.get(name)]
    found += [
        f"the variable {name} differs"
        for name, before in inputs.variables.items()
        if _variable_digest(name) != before
    ]
    for folder, packages in inputs.packages.items():
        different = set(packages).symmetric_difference(_packages(files, root / folder))
        found += [f"the package {n} changed" for n in sorted({d.split("-")[0] for d in different})]
    if inputs.unobserved and not found:
        why = f" (the run {inputs.unobserved.why}, so any file counts)"
        touched = _touched(files, root, inputs.unobserved)
        found += [change + why for path, change in touched if not is_eval_file(path)][:1]
    return list(dict.fromkeys(found))


def changes_to_metrics(files: Files, root: Path, inputs: Inputs) -> list[str]:
    return list(_changed_paths(files, root, "content", inputs.metric_files))


def uses_other_python(root: Path, inputs: Inputs, python: Path) -> bool:
    return inputs.python not in (None, _relative(python.parent, root))


def _changed_paths(
    files: Files, root: Path, aspect: Aspect, seen: Mapping[str, str]
) -> Iterator[str]:
    for name, before in seen.items():
        if (now := _fingerprint(files, aspect, root / name)) != before:
            how = "was removed" if now == ABSENT else "was added" if before == ABSENT else "changed"
            yield f"{name} {how}"


def _touched(files: Files, root: Path, run: Unobserved) -> Iterator[tuple[Path, str]]:
    present = {_relative(path, root): path for path in _project_files(files, root)}
    for name, path in present.items():
        is_code = path.suffix in _CODE
        is_report = run.files is not None and name not in run.files and path.parent == root
        if files.changed_at(path) > (run.started if is_code else run.ended) and (
            is_code or not is_report or name.startswith(".env")
        ):
            yield path, f"{name} changed"
    for name in run.files or ():
        if name not in present:
            yield root / name, f"{name} was removed"


def _project_files(files: Files, root: Path) -> list[Path]:
    """Hidden files are mostly editors' and tools' own, except for `.env`."""
    return [
        path
        for path in nearby_files(files, root)
        if not path.name.startswith((".", _OUR_EXPORTS)) or path.name.startswith(".env")
        if path.parent.name not in STATE_FOLDERS
    ]


@tracked
def _fingerprint(files: Files, aspect: Aspect, path: Path) -> str:
    files.saved_at(path)
    return fingerprint(aspect, str(path))


@tracked
def _packages(files: Files, folder: Path) -> list[str]:
    files.saved_at(folder)
    return packages_in(str(folder))


def _dotenv_paths(folder: Path) -> list[Path]:
    return [each / ".env" for each in (folder, *folder.parents)]


@tracked
def _dotenv_digests(files: Files, root: Path, folder: Path) -> dict[str, str]:
    from dotenv import dotenv_values

    digests = {}
    for path in _dotenv_paths(Path(os.path.normpath(folder))):
        text = io.StringIO(files.saved_bytes(path).decode("utf-8", "replace"))
        for name, value in dotenv_values(stream=text, interpolate=False).items():
            digests[f"{name} in {_relative(path, root)}"] = value_digest(name, value)
    return digests


def _variable_digest(name: str) -> str:
    return value_digest(name, os.environ.get(name))


def _relative(path: Path, root: Path) -> str:
    """A process sees its working folder with links resolved."""
    base = root if path.is_relative_to(root) else root.resolve()
    return (path.relative_to(base) if path.is_relative_to(base) else path).as_posix()
