"""A project's files and variables as they are now, measured alike during a run and after it."""

import contextlib
import os
from collections.abc import Collection, Iterable
from pathlib import Path

from evalset_lsp.core.digest import digest
from evalset_lsp.core.files import Files, tracked
from evalset_lsp.core.project import nearby_files
from evalset_lsp.store import variables
from evalset_lsp.store.inputs import Inputs
from evalset_lsp.worker.fingerprints import (
    DATABASE,
    STATE_FOLDERS,
    Aspect,
    fingerprint,
    write_ahead_log,
)
from evalset_lsp.worker.redaction import parse_env

CODE = frozenset({".py", ".js", ".mjs", ".ts", ".sh"})
_MAX_NAMING_BYTES = 1 << 20
_OUR_EXPORTS = "eval-results"


def project_files(files: Files, root: Path) -> list[Path]:
    """Hidden files are mostly editors' and tools' own, except for `.env`."""
    return [
        path
        for path in nearby_files(files, root)
        if not path.name.startswith((".", _OUR_EXPORTS)) or path.name.startswith(".env")
        if path.parent.name not in STATE_FOLDERS
    ]


@tracked
def fingerprint_now(files: Files, aspect: Aspect, path: Path) -> str:
    files.saved_at(path)
    if (found := fingerprint(aspect, str(path))).startswith(DATABASE):
        files.saved_at(Path(write_ahead_log(str(path))))
    return found


def dotenv_paths(folder: Path) -> list[Path]:
    folder = Path(os.path.normpath(folder))
    return [each / ".env" for each in (folder, *folder.parents)]


def all_dotenvs(root: Path, inputs: Inputs) -> list[Path]:
    usual = [] if inputs.dotenv_folder is None else dotenv_paths(root / inputs.dotenv_folder)
    return [*usual, *(root / name for name in inputs.other_dotenvs)]


@tracked
def dotenv_values(files: Files, path: Path) -> dict[str, str | None]:
    return parse_env(files.saved_bytes(path), interpolate=False)


def dotenv_digests(files: Files, root: Path, paths: Iterable[Path]) -> dict[str, str]:
    return {
        f"{name} in {relative(path, root)}": variables.variable_digest(name, value)
        for path in paths
        for name, value in dotenv_values(files, path).items()
    }


def environment_in(files: Files, dotenv_folder: Path) -> dict[str, str]:
    nearest = next((path for path in dotenv_paths(dotenv_folder) if files.saved_at(path)), None)
    return variables.exported(dotenv_values(files, nearest) if nearest else {})


def counted_variables(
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


def place_of(root: Path) -> str:
    return digest(str(root.resolve()))


def relative(path: Path, root: Path) -> str:
    """A process sees its working folder with links resolved."""
    base = root if path.is_relative_to(root) else root.resolve()
    return (path.relative_to(base) if path.is_relative_to(base) else path).as_posix()
