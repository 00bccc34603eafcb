"""Turns what a runner's process observes into a run's `Inputs`."""

import os
import re
import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from evalset_lsp.core.files import Files
from evalset_lsp.store import variables
from evalset_lsp.store.inputs import Inputs, Unobserved
from evalset_lsp.store.surroundings import (
    CODE,
    all_dotenvs,
    counted_variables,
    dotenv_digests,
    dotenv_paths,
    dotenv_values,
    environment_in,
    fingerprint_now,
    place_of,
    project_files,
    relative,
)
from evalset_lsp.worker.credentials import is_harmless
from evalset_lsp.worker.disclosing import is_env_file
from evalset_lsp.worker.protocol import Asked, Observed
from evalset_lsp.worker.redaction import Redactor

_MAY_NAME_VARIABLES = CODE | {".yaml", ".yml", ".toml", ".ini", ".cfg", ".j2", ".jinja"}
_SUBSTITUTED = re.compile(rb"\$\{(\w+)")


class Watch:
    """Made as a job starts."""

    def __init__(self, root: Path, dotenv_folder: Path, python: Path, secrets: Redactor) -> None:
        self._root = root
        self._started = time.time()
        self._dotenvs = {os.path.realpath(each) for each in dotenv_paths(dotenv_folder)}
        self._redactor = secrets
        self._files = Files()  # never refreshed, so each file stays as it was first seen
        self._dotenv_folder = relative(dotenv_folder, root)
        self._dotenv = dotenv_digests(self._files, root, dotenv_paths(dotenv_folder))
        self._environment = environment_in(self._files, dotenv_folder)
        self._python = relative(python.parent, root)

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
                for name in [relative(Path(path), root)]
                if found or path in observed["rewritten"] or not _is_named_after(secrets, name)
            }
            for aspect, seen in observed["paths"].items()
        }

        def counted(found: Iterable[str]) -> list[str]:
            names = (relative(Path(path), root) for path in found)
            return [name for name in names if any(name in seen for seen in paths.values())]

        reads_outside = any(v and Path(k).is_absolute() for k, v in paths["content"].items())
        inputs = Inputs(
            paths=paths,
            rewritten=counted(observed["rewritten"]),
            by_models=counted(observed["by_models"]),
            place=place_of(root) if reads_outside else None,
            metric_files={
                relative(Path(p), root): contents[p] for p in metric_files if p in contents
            },
            dotenv_folder=self._dotenv_folder,
            other_dotenvs=[relative(path, root) for path in others],
            dotenv=self._dotenv | dotenv_digests(self._files, root, others),
            model_versions=observed["model_versions"],
            python=self._python,
            packages={relative(Path(p), root): found for p, found in observed["packages"].items()},
            libraries={relative(Path(p), root): each for p, each in observed["libraries"].items()},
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
        is_as_read = fingerprint_now(self._files, "content", Path(path)) == contents[path]
        return is_as_read and bool(dotenv_values(self._files, Path(path)))

    def _add_variables(self, inputs: Inputs, asked: Asked, secrets: Iterable[str]) -> None:
        files, root, environment = self._files, self._root, self._environment
        named = [name for name in asked["by_project"] if not variables.is_session_noise(name)]
        for path in all_dotenvs(root, inputs):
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
        for name in sorted({*unset, *counted_variables(files, root, inputs, environment)}):
            value = environment.get(name)
            is_hidden = variables.holds_secret(name, value)
            digests = inputs.secret_variables if is_hidden else inputs.variables
            digests[name] = variables.variable_digest(name, value)

    def unobserved(self, why: str) -> Unobserved:
        return unobserved_in(self._root, why, self._started, time.time())


def unobserved_in(root: Path, why: str, started: float, ended: float | None = None) -> Unobserved:
    files = [relative(path, root) for path in project_files(Files(), root)]
    return Unobserved(why=why, started=started, ended=ended or started, files=files)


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


def _imports_by_python_path(root: Path, inputs: Inputs) -> bool:
    """The project's own folders are importable without it."""
    entries = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    folders = {Path(os.path.normpath(root / each)) for each in entries} - {root, root / "src"}
    read = (root / name for name in inputs.paths.get("content", ()) if name.endswith(".py"))
    return any(path.is_relative_to(folder) for path in read for folder in folders)
