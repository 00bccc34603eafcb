"""The commands that install a package for a project, in the words of its package manager."""

import os
import re
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from evalset_lsp.core.files import Files
from evalset_lsp.core.project import find_environment, is_repository, read_toml
from evalset_lsp.document.ref import Ref

Command = tuple[str, ...]

_MARKERS = {
    "uv.lock": "uv",
    "poetry.lock": "poetry",
    "pdm.lock": "pdm",
    "Pipfile": "pipenv",
    "environment.yml": "conda",
}
_REQUIREMENT = re.compile(r"\s*(\w[\w.-]*)\s*(?:\[(.*?)\])?")
_IS_WINDOWS = sys.platform == "win32"
_NEW_ENVIRONMENT = ("py" if _IS_WINDOWS else "python3", "-m", "venv", ".venv")
_NEW_PYTHON = ".venv\\Scripts\\python.exe" if _IS_WINDOWS else ".venv/bin/python"


class Steps(NamedTuple):
    """Commands to run in turn, in the project's folder."""

    commands: tuple[Command, ...]
    afterwards: str = ""  # a sentence

    def __str__(self) -> str:
        lines = ", then ".join(f"`{' '.join(map(_word, each))}`" for each in self.commands)
        return f"Run {lines} in the project's folder. {self.afterwards}".rstrip()


def _word(text: str) -> str:
    if _IS_WINDOWS:  # the one quoting that both cmd and PowerShell read
        return text if re.fullmatch(r"[\w.:/\\-]+", text) else f'"{text}"'
    return shlex.quote(text)


def package_manager(files: Files, root: Path) -> str:
    tools = Ref(read_toml(files, root / "pyproject.toml")).key("tool")
    for folder in (root, *root.parents[:3]):  # a workspace's members share its lock file
        for marker, name in _MARKERS.items():
            if files.is_file(folder / marker) and (folder == root or name == "uv"):
                return name
        if folder == root:
            for name in ("poetry", "pdm", "uv"):
                if tools.key(name).present:
                    return name
        if is_repository(files, folder):
            break
    return "pip"


def is_isolated(files: Files, python: Path) -> bool:
    """Whether its packages are its own, so that they can be listed and added to."""
    if any(files.is_dir(prefix / "conda-meta") for prefix in python.parents[:2]):
        return True
    config = _environment_config(files, python)
    return bool(config) and not re.search(r"include-system-site-packages *= *true", config)


def _environment_config(files: Files, python: Path) -> str:
    return files.text(python.parent.parent / "pyvenv.cfg") or ""


def installing(
    files: Files, root: Path, setting: str | None, *requirements: str, is_tool: bool = False
) -> Steps:
    """Never into our own environment, nor the system's. A tool is not made a dependency."""
    python, _ = find_environment(files, root, setting)
    manager = package_manager(files, root)
    if python is None or not (is_isolated(files, python) or _environment_config(files, python)):
        choose = 'Then select that environment in the editor, or in the "python" setting.'
        return Steps(_anew(files, root, manager, requirements), choose if setting else "")
    prefix = python.parent.parent
    is_managed = (prefix.name == ".venv" and root.is_relative_to(prefix.parent)) or (
        manager != "uv" and prefix.parent.name == "virtualenvs"
    )
    if is_managed and manager not in ("pip", "conda") and not is_tool:
        return Steps(_managed(files, root, manager, requirements))
    name = str(python.relative_to(root) if python.is_relative_to(root) else python)
    if re.search(r"^uv *=", _environment_config(files, python), re.MULTILINE):  # it has no pip
        return Steps((("uv", "pip", "install", "--python", name, *requirements),))
    return Steps(((name, "-m", "pip", "install", *requirements),))


def _anew(files: Files, root: Path, manager: str, wanted: Sequence[str]) -> tuple[Command, ...]:
    """In `.venv`, where both we and each manager find it."""
    if manager == "uv":
        return _managed(files, root, manager, wanted)
    if manager == "conda":
        python = os.path.join(".venv", "python.exe") if _IS_WINDOWS else _NEW_PYTHON  # noqa: PTH118
        create = ("conda", "env", "create", "--prefix", ".venv", "--file", "environment.yml")
        return create, (python, "-m", "pip", "install", *wanted)
    if manager != "pip":
        return _NEW_ENVIRONMENT, *_managed(files, root, manager, wanted)
    declared = _dependencies(files, root)
    if files.is_file(root / "requirements.txt"):
        packages = ["-r", "requirements.txt", *wanted]
    elif "build-system" in read_toml(files, root / "pyproject.toml"):
        packages = ["-e", ".", *_lacking(wanted, declared)]
    else:
        packages = [*declared, *_lacking(wanted, declared)]
    return _NEW_ENVIRONMENT, (_NEW_PYTHON, "-m", "pip", "install", *packages)


def _managed(files: Files, root: Path, manager: str, wanted: Sequence[str]) -> tuple[Command, ...]:
    install = (manager, "sync" if manager == "uv" else "install")
    if not (lacking := _lacking(wanted, _dependencies(files, root))):
        return (install,)
    add = (manager, "install" if manager == "pipenv" else "add", *lacking)
    # The others skip a package that they list elsewhere, and then install nothing.
    return (add,) if manager == "uv" else (add, install)


def _dependencies(files: Files, root: Path) -> list[str]:
    listed = Ref(read_toml(files, root / "pyproject.toml")).at(("project", "dependencies"))
    return [each.text for each in listed.items() if each.text and _REQUIREMENT.match(each.text)]


def _lacking(wanted: Sequence[str], declared: Sequence[str]) -> list[str]:
    def parts(requirement: str) -> set[tuple[str, str]]:
        """The package by itself, and with each extra."""
        match = _REQUIREMENT.match(requirement.lower().replace("_", "-"))
        return (
            {(match[1], x.strip()) for x in ("", *(match[2] or "").split(","))} if match else set()
        )

    present = {part for each in declared for part in parts(each)}
    return [each for each in wanted if not parts(each) <= present]
