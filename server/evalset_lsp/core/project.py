"""Where a project starts, which folders belong to it, and which Python it runs in."""

import os
import shutil
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from evalset_lsp.core.files import Files, tracked
from evalset_lsp.document.ref import Ref

_ROOT_MARKERS = ("agents-cli-manifest.yaml", "uipath.json", "project.uiproj")
_FOREIGN_FOLDERS = frozenset({"node_modules", "__pycache__", "site-packages", "venv"})


@tracked
def project_root(files: Files, folder: Path) -> Path:
    """The nearest folder with a project file, else the repository, else `folder` itself."""
    for candidate in (folder, *folder.parents):
        if is_marked_root(files, candidate):
            return candidate
    # Without any marker, the conventional eval folders still hang off the project.
    outermost = folder
    for candidate in (folder, *folder.parents[:3]):
        if candidate.name in ("tests", "eval", "evals", "evalsets", "evaluations"):
            outermost = candidate.parent
    return outermost


def is_marked_root(files: Files, folder: Path) -> bool:
    has_marker = any(files.is_file(folder / each) for each in _ROOT_MARKERS)
    return has_marker or is_repository(files, folder) or has_pyproject(files, folder)


def has_pyproject(files: Files, folder: Path) -> bool:
    pyproject = folder / "pyproject.toml"
    return files.is_file(pyproject) and not _holds_only_choices(read_toml(files, pyproject))


def _holds_only_choices(table: Any) -> bool:
    """Such a file was made by recording a choice, which must not move anyone's root."""
    for key in ("tool", "evalset-lsp", "sets"):
        if not isinstance(table, dict) or list(table) != [key]:
            return False
        table = table[key]
    return True


def is_repository(files: Files, folder: Path) -> bool:
    return files.is_dir(folder / ".git") or files.is_file(folder / ".git")


def is_foreign(folder_name: str) -> bool:
    """Whether a folder holds other people's code or a tool's state rather than the project's."""
    return folder_name.startswith(".") or folder_name in _FOREIGN_FOLDERS


def nearby_files(files: Files, folder: Path, limit: int = 300) -> Iterator[Path]:
    """The files under `folder`, shallowest first, from at most `limit` of its folders."""
    folders = [folder]
    for current in folders:
        listing = files.listing(current)
        if "pyvenv.cfg" not in listing.files:
            yield from (current / name for name in listing.files)
            inner = [current / name for name in listing.folders if not is_foreign(name)]
            folders += inner[: max(limit - len(folders), 0)]


def folders_up_to(folder: Path, root: Path) -> list[Path]:
    """`folder` and its parents, nearest first, ending with `root`."""
    return [each for each in (folder, *folder.parents) if each.is_relative_to(root)]


@tracked
def read_toml(files: Files, path: Path) -> dict[str, Any]:
    """The file's tables; none if it is missing or broken."""
    try:
        return tomllib.loads(files.text(path) or "")
    except (tomllib.TOMLDecodeError, RecursionError):
        return {}


@tracked
def find_interpreter(files: Files, root: Path, setting: str | None) -> Path:
    """The Python that runs the project's evals. Links stay unresolved: they select the venv."""
    return find_environment(files, root, setting)[0] or Path(sys.executable)


@tracked
def find_environment(files: Files, root: Path, setting: str | None) -> tuple[Path | None, str]:
    """The project's own interpreter, if it has one, and a clause on why it is that one."""
    if setting:
        why = 'the "python" setting names it, or the editor has selected it'
        return Path(shutil.which(setting) or setting).absolute(), why
    environments = dict.fromkeys((root / ".venv", root / "venv"), "it is in the project")
    for folder in root.parents[:3]:
        tools = Ref(read_toml(files, folder / "pyproject.toml")).key("tool")
        if tools.at(("uv", "workspace")).present:
            environments[folder / ".venv"] = "it is that of the uv workspace"
    for name in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        if active := os.getenv(name):
            environments.setdefault(Path(active), f"{name} names it")
    for environment, why in environments.items():
        for executable in ("bin/python", "Scripts/python.exe", "python.exe"):
            if files.is_file(environment / executable):
                return environment / executable, why
    return None, "the project has no environment, so this is the one of evalset-lsp itself"


def package_folders(files: Files, interpreter: Path) -> Iterator[Path]:
    """Where an interpreter's packages may be installed."""
    for prefix in (interpreter.parent.parent, interpreter.parent):
        libraries = [prefix / "lib" / name for name in files.listing(prefix / "lib").folders]
        yield from (library / "site-packages" for library in (*libraries, prefix / "Lib"))


@tracked
def installed_version(files: Files, interpreter: Path, distribution: str) -> str | None:
    """The version of `distribution` (spelt as in its dist-info) beside an interpreter."""
    for folder in package_folders(files, interpreter):
        for name in files.listing(folder).folders:
            if name.startswith(f"{distribution}-") and name.endswith(".dist-info"):
                return name.removeprefix(f"{distribution}-").removesuffix(".dist-info")
    return None
