"""What happens when `adk eval` imports an agent.

It runs the folder's `__init__.py` as a package called `agent`, and adds nothing to `sys.path`.
"""

import ast
import os
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from evalset_lsp.core.files import Files, tracked
from evalset_lsp.core.location import Location
from evalset_lsp.core.project import installed_version, read_toml
from evalset_lsp.python.modules import import_roots
from evalset_lsp.python.source import Site, parse_python

_MAX_MODULES = 100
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
    reached = _reached(files, init, folder, certain=False)
    sources = [parse_python(files, path) for path in reached]
    own = parse_python(files, init)
    nodes = list(ast.walk(own.tree)) if own.tree else []
    names = {name for node in nodes for name in _bound(node)}
    if script in reached or folder / "agent" / "__init__.py" in reached:
        names.add("agent")
    is_unsure = "*" in names or len(reached) >= _MAX_MODULES
    is_unsure |= any(not each.tree or _BINDS_ANY_NAME.search(each.text) for each in sources)
    certain = _reached(files, init if "agent" in names else script, folder, certain=True)
    imports = [
        Import(module, Site(source, node).location)
        for source in (parse_python(files, path) for path in certain)
        for node in (source.tree.body if source.tree else ())
        for module in _absolute_modules(node)
    ]
    return Package(
        None if is_unsure else frozenset(names),
        tuple(imports),
        any(_CHANGES_PATH.search(files.text(path) or "") for path in {*reached, *certain}),
        any(folder.name in each.split(".") for node in nodes for each in _absolute_modules(node)),
    )


def _reached(files: Files, start: Path, folder: Path, *, certain: bool) -> list[Path]:
    found = [start] if files.is_file(start) else []
    for path in found:
        tree = parse_python(files, path).tree
        for node in () if tree is None else tree.body if certain else ast.walk(tree):
            for stem in _stems(node, path, folder):
                for each in (stem / "__init__.py", stem.with_name(f"{stem.name}.py")):
                    if each not in found and len(found) < _MAX_MODULES and files.is_file(each):
                        found.append(each)
    return found


def _stems(node: ast.AST, importer: Path, folder: Path) -> Iterator[Path]:
    """The modules within `folder` that an import may run."""
    if not isinstance(node, ast.ImportFrom) or node.level > len(importer.parents):
        return
    parts = node.module.split(".") if node.module else []
    if node.level:
        base = importer.parents[node.level - 1]
    elif parts[0] == "agent":
        base, parts = folder, parts[1:]
    else:
        return
    if base.is_relative_to(folder):
        yield from (base.joinpath(*parts[:count]) for count in range(1, len(parts) + 1))
        yield from (base.joinpath(*parts, alias.name) for alias in node.names)


def _bound(node: ast.AST) -> list[str]:
    match node:
        case ast.alias(name, asname):
            return [asname or name.rpartition(".")[2]]
        case ast.Name(name, ast.Store()) | ast.AsyncFunctionDef(name) | ast.FunctionDef(name):
            return [name]
    return []


def _absolute_modules(node: ast.AST) -> list[str]:
    if isinstance(node, ast.ImportFrom):
        return [node.module] if node.module and not node.level else []
    return [alias.name for alias in node.names] if isinstance(node, ast.Import) else []


@tracked
def missing_root(files: Files, root: Path, folder: Path, python: Path, module: str) -> Path | None:
    """The folder that `sys.path` lacks, if `module` is the project's and surely not importable."""
    parts = module.split(".")
    first = parts[0]
    if first in ("agent", "google") or first in sys.stdlib_module_names:
        return None
    holders = (each for each in import_roots(root, folder) if _holds(files, each, parts))
    holder = next(holders, None)
    on_path = filter(None, os.getenv("PYTHONPATH", "").split(os.pathsep))
    if holder is None or any(root / each == holder for each in on_path):
        return None
    if installed_version(files, python, "google_adk"):
        return None if _is_installed(files, python, first, root) else holder
    # Without an environment to look at, a package may be installed or be someone else's.
    is_packaged = "build-system" in read_toml(files, root / "pyproject.toml")
    is_packaged |= files.is_file(root / "setup.py")
    return holder if folder.is_relative_to(holder / first) and not is_packaged else None


def _holds(files: Files, base: Path, parts: list[str]) -> bool:
    listing = files.listing(base)
    if parts[0] not in listing.folders:
        return f"{parts[0]}.py" in listing.files
    return _holds(files, base / parts[0], parts[1:] or ["__init__"])


def _is_installed(files: Files, python: Path, name: str, root: Path) -> bool:
    for prefix in (python.parent.parent, python.parent):
        libraries = [prefix / "lib" / each for each in files.listing(prefix / "lib").folders]
        for packages in (each / "site-packages" for each in (*libraries, prefix / "Lib")):
            listing = files.listing(packages)
            if name in listing.folders or f"{name}.py" in listing.files:
                return True
            # An editable install names the project's folder in a path file or in its finder.
            for link in listing.files:
                if link.endswith(".pth") or link.startswith(("__editable__", "_editable")):
                    text = (files.text(packages / link) or "").replace("\\\\", "\\")
                    if str(root) in text or str(root.resolve()) in text:
                        return True
    return False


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
