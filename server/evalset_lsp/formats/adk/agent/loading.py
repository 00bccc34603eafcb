"""What happens when `adk eval` imports an agent.

It runs the folder's `__init__.py` as a package called `agent`, and adds nothing to `sys.path`.
"""

import ast
import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from evalset_lsp.core.files import Files, tracked
from evalset_lsp.core.location import Location
from evalset_lsp.core.project import installed_version, read_toml
from evalset_lsp.formats.adk.agent.framework import PACKAGE
from evalset_lsp.python.imports import (
    MAX_REACHED,
    absolute_imports,
    holds_module,
    import_roots,
    is_installed,
    reached_files,
)
from evalset_lsp.python.source import Site, parse_python

_CHANGES_PATH = re.compile(r"\bsys\.path\b|\baddsitedir\b|\bfrom sys import\b")
_BINDS_ANY_NAME = re.compile(r"\b(importlib|__import__|__getattr__|globals|sys\.modules)\b")


class Import(NamedTuple):
    module: str
    location: Location


@dataclass(frozen=True)
class Package:
    names: frozenset[str] | None  # what `__init__.py` may bind; none if that cannot be known
    imports: tuple[Import, ...]  # the absolute ones that are sure to run
    changes_path: bool
    # `__init__.py` imports the package by its real name, which works for all but `adk eval`.
    imports_itself: bool


@tracked
def read_package(files: Files, folder: Path) -> Package:
    """Follows the relative imports of `__init__.py`, and of the `agent.py` that it should have."""
    init, script = folder / "__init__.py", folder / "agent.py"
    reached = reached_files(files, init, folder, PACKAGE, certain=False)
    sources = [parse_python(files, path) for path in reached]
    own = parse_python(files, init)
    nodes = own.walk()
    names = {name for node in nodes for name in _bound(node)}
    if script in reached or folder / "agent" / "__init__.py" in reached:
        names.add("agent")
    is_unsure = "*" in names or len(reached) >= MAX_REACHED
    is_unsure |= any(not each.tree or _BINDS_ANY_NAME.search(each.text) for each in sources)
    certain = reached_files(
        files, init if "agent" in names else script, folder, PACKAGE, certain=True
    )
    imports = [
        Import(module, Site(source, node).location)
        for source in (parse_python(files, path) for path in certain)
        for node in source.body
        for module in absolute_imports(node)
    ]
    return Package(
        None if is_unsure else frozenset(names),
        tuple(imports),
        any(_CHANGES_PATH.search(files.text(path) or "") for path in {*reached, *certain}),
        any(folder.name in each.split(".") for node in nodes for each in absolute_imports(node)),
    )


def _bound(node: ast.AST) -> list[str]:
    match node:
        case ast.alias(name, asname):
            return [asname or name.rpartition(".")[2]]
        case ast.Name(name, ast.Store()) | ast.AsyncFunctionDef(name) | ast.FunctionDef(name):
            return [name]
    return []


@tracked
def missing_root(files: Files, root: Path, folder: Path, python: Path, module: str) -> Path | None:
    """The folder that `sys.path` lacks, if `module` is the project's and surely not importable."""
    parts = module.split(".")
    first = parts[0]
    if first in (PACKAGE, "google") or first in sys.stdlib_module_names:
        return None
    holders = (each for each in import_roots(root, folder) if holds_module(files, each, parts))
    holder = next(holders, None)
    on_path = filter(None, os.getenv("PYTHONPATH", "").split(os.pathsep))
    if holder is None or any(root / each == holder for each in on_path):
        return None
    if installed_version(files, python, "google_adk"):
        return None if is_installed(files, python, first, root) else holder
    # Without an environment to look at, a package may be installed or be someone else's.
    is_packaged = "build-system" in read_toml(files, root / "pyproject.toml")
    is_packaged |= files.is_file(root / "setup.py")
    return holder if folder.is_relative_to(holder / first) and not is_packaged else None


@tracked
def first_unresolved(
    files: Files, root: Path, folder: Path, python: Path
) -> tuple[Import, Path] | None:
    """The import at which `adk eval` stops, and the folder that it needs on `sys.path`."""
    package = read_package(files, folder)
    for each in () if package.changes_path else package.imports:
        if holder := missing_root(files, root, folder, python, each.module):
            return each, holder
    return None
