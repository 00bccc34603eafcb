"""What a run was seen to read, and which of that has changed since."""

import contextlib
import os
import re
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from evalset_lsp.core.digest import digest
from evalset_lsp.core.files import Files, tracked
from evalset_lsp.core.project import nearby_files
from evalset_lsp.store import variables
from evalset_lsp.worker.credentials import is_harmless
from evalset_lsp.worker.disclosing import is_env_file
from evalset_lsp.worker.fingerprints import (
    ABSENT,
    DATABASE,
    STATE_FOLDERS,
    Aspect,
    fingerprint,
    library_fingerprint,
    packages_in,
    write_ahead_log,
)
from evalset_lsp.worker.protocol import Asked, Observed
from evalset_lsp.worker.redaction import Redactor, parse_env

# Raise it when a result must show more to be green, or a run is watched more closely.
EDITION = 2
_CODE = frozenset({".py", ".js", ".mjs", ".ts", ".sh"})
# A run's programs write logs, which do not count. These are no logs, whoever changed them.
_CODE_OR_STATE = _CODE | {".db", ".sqlite", ".sqlite3", ".duckdb", ".json"}
_MAY_NAME_VARIABLES = _CODE | {".yaml", ".yml", ".toml", ".ini", ".cfg", ".j2", ".jinja"}
_MAX_NAMING_BYTES = 1 << 20
_MAX_NAMED_PACKAGES = 3
_SUBSTITUTED = re.compile(rb"\$\{(\w+)")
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

    edition: int = EDITION
    paths: dict[Aspect, dict[str, str]] = {}  # as they were when the run began
    rewritten: list[str] = []  # those of them that it changed
    by_models: list[str] = []  # those of them that a model's own code looked at as it answered
    redacted_names: dict[str, str] = {}  # what is shown of each path that holds a secret
    # Where the project was, if the run read files outside it. A copy may have other neighbours.
    place: str | None = None
    metric_files: dict[str, str] = {}  # these change scores, but not behaviour
    dotenv_folder: str | None = None
    other_dotenvs: list[str] = []  # such as `.env.local`, if the run read it
    dotenv: dict[str, str] = {}  # by "NAME in FILE"
    variables: dict[str, str] = {}
    secret_variables: dict[str, str] = {}  # never exported
    asked_variables: list[str] = []  # patterns. What matches and has no digest was not set.
    # Where the run took the environment as a whole, each variable that these mention counts.
    variables_named_in: list[str] = []
    model_versions: dict[str, list[str]] = {}  # that answered, by the name that was asked for
    python: str | None = None  # the interpreter's folder
    packages: dict[str, list[str]] = {}
    libraries: dict[str, str] = {}  # the source of small packages that the project imports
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

    def shown(self, path: str) -> str:
        return self.redacted_names.get(path, path)

    @cached_property
    def of_answers(self) -> "Inputs":
        """All that can make a model answer the same request differently."""
        own = set(self.by_models)
        paths = {a: {k: v for k, v in seen.items() if k in own} for a, seen in self.paths.items()}
        changed = {"paths": paths, "rewritten": sorted(own.intersection(self.rewritten))}
        left_out = {"metric_files", "place", "unobserved"}
        return Inputs.model_validate(self.model_dump(exclude=left_out) | changed)

    def rescored(
        self, read: "Inputs", choices: Mapping[str, Any], *, reuses_scores: bool
    ) -> "Inputs":
        """For new scores of this run's behaviour, made by a process that `read` these."""
        metric_files = (self.metric_files if reuses_scores else {}) | read.metric_files
        return self._joined(read, metric_files=metric_files, choices=dict(choices))

    def reusing(self, earlier: "Inputs") -> "Inputs":
        """For this run's results with that one's answers. A model reads nothing unless asked."""
        return self._joined(earlier.of_answers)

    def _joined(self, read: "Inputs", **others: Any) -> "Inputs":
        paths = {a: read.paths.get(a, {}) | self.paths.get(a, {}) for a in read.paths | self.paths}
        own = tuple(f" in {name}" for name in read.other_dotenvs if name not in self.other_dotenvs)
        changed = {
            "paths": paths,
            "rewritten": sorted({*self.rewritten, *read.rewritten}),
            "by_models": sorted({*self.by_models, *read.by_models}),
            "redacted_names": read.redacted_names | self.redacted_names,
            "other_dotenvs": sorted({*self.other_dotenvs, *read.other_dotenvs}),
            "dotenv": self.dotenv | {k: v for k, v in read.dotenv.items() if k.endswith(own)},
            "variables": read.variables | self.variables,
            "secret_variables": read.secret_variables | self.secret_variables,
            "asked_variables": sorted({*self.asked_variables, *read.asked_variables}),
            "variables_named_in": sorted({*self.variables_named_in, *read.variables_named_in}),
            "model_versions": read.model_versions | self.model_versions,
            "unobserved": self.unobserved or read.unobserved,
        }
        return Inputs.model_validate(self.model_dump() | changed | others)


class Watch:
    """Made as a job starts, it turns what the runner's process observes into `Inputs`."""

    def __init__(self, root: Path, dotenv_folder: Path, python: Path, secrets: Redactor) -> None:
        self._root = root
        self._started = time.time()
        self._dotenvs = {os.path.realpath(each) for each in _dotenv_paths(dotenv_folder)}
        self._redactor = secrets
        self._files = Files()  # never refreshed, so each file stays as it was first seen
        self._dotenv_folder = _relative(dotenv_folder, root)
        self._dotenv = _dotenv_digests(self._files, root, _dotenv_paths(dotenv_folder))
        self._environment = _environment(self._files, dotenv_folder)
        self._python = _relative(python.parent, root)

    def inputs(self, observed: Observed, metric_files: Collection[str] = ()) -> Inputs:
        root, why, contents = self._root, observed["unobserved"], observed["paths"]["content"]
        others = [Path(path) for path in sorted(contents) if self._is_other_dotenv(path, contents)]
        self._redactor.read_env_files()
        secrets = {
            Path(os.path.normpath(value)).as_posix(): name
            for value, name in self._redactor.secrets.items()
            if variables.holds_secret(name, value)
        }
        apart = {*metric_files, *map(str, others)}
        paths = {
            aspect: {
                name: found
                for path, found in sorted(seen.items())
                if path not in apart and os.path.realpath(path) not in self._dotenvs
                for name in [_relative(Path(path), root)]
                if found or path in observed["rewritten"] or not _is_named_after(secrets, name)
            }
            for aspect, seen in observed["paths"].items()
        }

        def counted(found: Iterable[str]) -> list[str]:
            names = (_relative(Path(path), root) for path in found)
            return [name for name in names if any(name in seen for seen in paths.values())]

        reads_outside = any(v and Path(k).is_absolute() for k, v in paths["content"].items())
        inputs = Inputs(
            paths=paths,
            rewritten=counted(observed["rewritten"]),
            by_models=counted(observed["by_models"]),
            place=_place(root) if reads_outside else None,
            metric_files={
                _relative(Path(p), root): contents[p] for p in metric_files if p in contents
            },
            dotenv_folder=self._dotenv_folder,
            other_dotenvs=[_relative(path, root) for path in others],
            dotenv=self._dotenv | _dotenv_digests(self._files, root, others),
            model_versions=observed["model_versions"],
            python=self._python,
            packages={_relative(Path(p), root): found for p, found in observed["packages"].items()},
            libraries={_relative(Path(p), root): each for p, each in observed["libraries"].items()},
            unobserved=self.unobserved(why) if why else None,
        )
        names = [*inputs.metric_files, *(name for seen in paths.values() for name in seen)]
        names += inputs.unobserved.files or () if inputs.unobserved else ()
        shown = zip(names, Redactor(secrets).value(names), strict=True)
        inputs.redacted_names = {name: each for name, each in shown if name != each}
        self._add_variables(inputs, observed["variables"], secrets)
        return inputs

    def _is_other_dotenv(self, path: str, contents: Mapping[str, str]) -> bool:
        """One that has changed since it was read stays a plain file, and so shows as changed."""
        if not is_env_file(Path(path).name) or os.path.realpath(path) in self._dotenvs:
            return False
        is_as_read = _fingerprint(self._files, "content", Path(path)) == contents[path]
        return is_as_read and bool(_dotenv_values(self._files, Path(path)))

    def _add_variables(self, inputs: Inputs, asked: Asked, secrets: Iterable[str]) -> None:
        files, root, environment = self._files, self._root, self._environment
        named = [name for name in asked["by_project"] if not variables.is_session_noise(name)]
        for path in _all_dotenvs(root, inputs):
            named += [n.decode().upper() for n in _SUBSTITUTED.findall(files.saved_bytes(path))]
        if _imports_by_python_path(root, inputs):
            named.append("PYTHONPATH")
        patterns = {
            name
            for name in (*named, *(n for n in asked["by_libraries"] if not variables.is_noise(n)))
            if not variables.is_session_noise(name)
        }
        # Code that takes either a key or the name of a variable asks for one named like the key.
        patterns -= {secret.upper() for secret in secrets} - {name.upper() for name in os.environ}
        inputs.asked_variables = sorted(patterns)
        if asked["whole"] or inputs.unobserved:
            sources = {*inputs.paths.get("content", ()), *inputs.metric_files}
            unread = inputs.unobserved.files or () if inputs.unobserved else ()
            sources.update(name for name in unread if Path(name).suffix in _MAY_NAME_VARIABLES)
            inputs.variables_named_in = sorted(sources)
        # The project's own are listed even if unset, for a comparison with a run that had them.
        unset = (name for name in patterns.intersection(named) if not name.endswith("*"))
        for name in sorted({*unset, *_counted_variables(files, root, inputs, environment)}):
            value = environment.get(name)
            is_hidden = variables.holds_secret(name, value)
            digests = inputs.secret_variables if is_hidden else inputs.variables
            digests[name] = variables.variable_digest(name, value)

    def unobserved(self, why: str) -> Unobserved:
        return Unobserved.of(self._root, why, self._started, time.time())


def _is_named_after(secrets: Iterable[str], path: str) -> bool:
    """Code that takes either a key or the name of its file looks for a file named like the key."""
    # A password such as "orders" is part of many a path by chance.
    return any(each == path or not is_harmless("", each) for each in secrets if each in path)


def merged(rounds: Sequence[Observed]) -> Observed:
    """Of several processes. What the first read, a later one may have seen after an edit."""
    whole: Observed = {**rounds[0], "paths": {}, "model_versions": {}}
    for each in reversed(rounds):
        for aspect, seen in each["paths"].items():
            whole["paths"].setdefault(aspect, {}).update(seen)
        ours, theirs = whole["variables"], each["variables"]
        whole["variables"] = {
            "by_project": sorted({*ours["by_project"], *theirs["by_project"]}),
            "by_libraries": sorted({*ours["by_libraries"], *theirs["by_libraries"]}),
            "whole": ours["whole"] or theirs["whole"],
        }
        whole["rewritten"] = sorted({*whole["rewritten"], *each["rewritten"]})
        whole["by_models"] = sorted({*whole["by_models"], *each["by_models"]})
        for model, versions in each["model_versions"].items():
            known = whole["model_versions"].get(model, ())
            whole["model_versions"][model] = sorted({*known, *versions})
        whole["unobserved"] = whole["unobserved"] or each["unobserved"]
    return whole


def changes_to_behaviour(
    files: Files, root: Path, inputs: Inputs, is_eval_file: Callable[[Path], bool]
) -> list[str]:
    """A phrase for each input that differs now, such as "app/tools.py changed"."""
    found = [
        f"{inputs.shown(name)} {how}"
        for aspect, seen in inputs.paths.items()
        for name, how in _changed_paths(files, root, aspect, seen)
        if name not in inputs.rewritten
    ]
    if inputs.place and not found and inputs.place != _place(root):
        found.append("the project has moved, and the run read files outside it")
    if inputs.dotenv_folder is not None:
        now = _dotenv_digests(files, root, _all_dotenvs(root, inputs))
        names = inputs.dotenv | now
        # Earlier releases stored more digits of a secret's digest.
        same = (n for n in now if inputs.dotenv.get(n, "").startswith(now[n]))
        found += [f"{name} changed" for name in sorted(names.keys() - same)]
    environment = _environment(files, root / (inputs.dotenv_folder or ""))
    counted = _counted_variables(files, root, inputs, environment)
    differing = variables.differing(
        inputs.variables | inputs.secret_variables, counted, environment
    )
    found += [f"the variable {name} differs" for name in differing]
    packages = {
        each.split("-")[0]
        for folder, before in inputs.packages.items()
        for each in set(before).symmetric_difference(_packages(files, root / folder))
    }
    if len(packages) > _MAX_NAMED_PACKAGES:
        found.append(f"{len(packages)} packages changed")
    else:
        found += [f"the package {name} changed" for name in sorted(packages)]
    for name, before in inputs.libraries.items() if not found else ():
        if _library(files, root / name) != before:
            found.append(f"the package {Path(name).stem} changed")
    if inputs.unobserved and not found:
        why = f" (the run {inputs.unobserved.why}, so any file counts)"
        touched = _touched(files, root, inputs.unobserved)
        found += [
            f"{inputs.shown(name)} {how}{why}"
            for name, how in touched
            if not is_eval_file(root / name)
        ][:1]
    return list(dict.fromkeys(found))


def own_changes(files: Files, root: Path, inputs: Inputs) -> list[str]:
    """What the run read and then changed, so that the next one starts from something else."""
    changed = (
        inputs.shown(name)
        for aspect, seen in inputs.paths.items()
        for name, _ in _changed_paths(
            files, root, aspect, {name: seen[name] for name in inputs.rewritten if name in seen}
        )
    )
    return [f"the run itself changed {name}, which it also reads" for name in sorted({*changed})]


def changes_to_metrics(files: Files, root: Path, inputs: Inputs) -> list[str]:
    changed = _changed_paths(files, root, "content", inputs.metric_files)
    return [f"{inputs.shown(name)} {how}" for name, how in changed]


def changes_to_models(inputs: Inputs, newest: Mapping[str, Sequence[str]]) -> list[str]:
    """`newest` has the versions that last answered for each name."""
    return [
        f"the model {name} changed from {', '.join(gone)} to {', '.join(newest[name])}"
        for name, versions in inputs.model_versions.items()
        if (gone := [each for each in versions if each not in newest.get(name, versions)])
    ]


def uses_other_python(root: Path, inputs: Inputs, python: Path) -> bool:
    return inputs.python not in (None, _relative(python.parent, root))


def _changed_paths(
    files: Files, root: Path, aspect: Aspect, seen: Mapping[str, str]
) -> Iterator[tuple[str, str]]:
    for name, before in seen.items():
        if (now := _fingerprint(files, aspect, root / name)) != before:
            how = "was removed" if now == ABSENT else "was added" if before == ABSENT else "changed"
            yield name, how


def _touched(files: Files, root: Path, run: Unobserved) -> Iterator[tuple[str, str]]:
    present = {_relative(path, root): path for path in _project_files(files, root)}
    for name, path in present.items():
        is_code = path.suffix in _CODE
        is_report = run.files is not None and name not in run.files and path.parent == root
        since = run.started if path.suffix in _CODE_OR_STATE else run.ended
        if files.changed_at(path) > since and (is_code or not is_report or name.startswith(".env")):
            yield name, "changed"
    for name in run.files or ():
        if name not in present:
            yield name, "was removed"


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
    if (found := fingerprint(aspect, str(path))).startswith(DATABASE):
        files.saved_at(Path(write_ahead_log(str(path))))
    return found


@tracked
def _packages(files: Files, folder: Path) -> list[str]:
    files.saved_at(folder)
    return packages_in(str(folder))


@tracked
def _library(files: Files, path: Path) -> str:
    """An editor is not made to watch every file of it, so there an edit can show late."""
    files.saved_at(path)
    return library_fingerprint(str(path))


def _dotenv_paths(folder: Path) -> list[Path]:
    folder = Path(os.path.normpath(folder))
    return [each / ".env" for each in (folder, *folder.parents)]


def _all_dotenvs(root: Path, inputs: Inputs) -> list[Path]:
    usual = [] if inputs.dotenv_folder is None else _dotenv_paths(root / inputs.dotenv_folder)
    return [*usual, *(root / name for name in inputs.other_dotenvs)]


@tracked
def _dotenv_values(files: Files, path: Path) -> dict[str, str | None]:
    return parse_env(files.saved_bytes(path), interpolate=False)


def _dotenv_digests(files: Files, root: Path, paths: Iterable[Path]) -> dict[str, str]:
    return {
        f"{name} in {_relative(path, root)}": variables.variable_digest(name, value)
        for path in paths
        for name, value in _dotenv_values(files, path).items()
    }


def _environment(files: Files, dotenv_folder: Path) -> dict[str, str]:
    nearest = next((path for path in _dotenv_paths(dotenv_folder) if files.saved_at(path)), None)
    return variables.exported(_dotenv_values(files, nearest) if nearest else {})


def _counted_variables(
    files: Files, root: Path, inputs: Inputs, environment: Collection[str]
) -> set[str]:
    """Those of `environment` that the run would read."""
    counted = set(variables.matching(inputs.asked_variables, environment))
    if words := frozenset[str]().union(
        *(_mentions(files, root / n) for n in inputs.variables_named_in)
    ):
        counted.update(name for name in environment if variables.is_mentioned(name, words))
    return counted


@tracked
def _mentions(files: Files, path: Path) -> frozenset[str]:
    files.saved_at(path)
    with contextlib.suppress(OSError):
        if path.is_file() and path.stat().st_size <= _MAX_NAMING_BYTES:
            text = files.saved_bytes(path)
            return variables.mentions(b"" if b"\0" in text else text)
    return frozenset()


def _imports_by_python_path(root: Path, inputs: Inputs) -> bool:
    """The project's own folders are importable without it."""
    entries = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    folders = {Path(os.path.normpath(root / each)) for each in entries} - {root, root / "src"}
    read = (root / name for name in inputs.paths.get("content", ()) if name.endswith(".py"))
    return any(path.is_relative_to(folder) for path in read for folder in folders)


def _place(root: Path) -> str:
    return digest(str(root.resolve()))


def _relative(path: Path, root: Path) -> str:
    """A process sees its working folder with links resolved."""
    base = root if path.is_relative_to(root) else root.resolve()
    return (path.relative_to(base) if path.is_relative_to(base) else path).as_posix()
