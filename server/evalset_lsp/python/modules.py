"""Finds the project's modules and follows their imports."""

import ast
import sys
from functools import partial
from pathlib import Path
from typing import Literal

from evalset_lsp.python import objects, statements, unfollowed
from evalset_lsp.python.machine import Condition, Frame, Machine
from evalset_lsp.python.source import CodeFile, parse_python
from evalset_lsp.python.values import (
    UNKNOWN,
    Class,
    Const,
    Entries,
    External,
    Function,
    Items,
    Module,
    Scope,
    Text,
    Value,
    members,
    options,
    string,
)

_MAX_MODULES = 600


def load(machine: Machine, stem: Path) -> Module | None:
    """The package or module at `stem`, a path without `.py`."""
    files = machine.files
    is_folder = files.is_dir(stem)
    if is_folder and files.is_file(stem / "__init__.py"):
        return _run(machine, stem / "__init__.py", stem)
    if files.is_file(script := stem.parent / f"{stem.name}.py"):
        return _run(machine, script, None)
    return load_package(machine, stem) if is_folder else None


def load_package(machine: Machine, folder: Path) -> Module:
    if machine.files.is_file(folder / "__init__.py"):
        return _run(machine, folder / "__init__.py", folder)
    return machine.modules.setdefault(folder, Module(Scope(CodeFile(folder, "")), folder))


def submodule(machine: Machine, parent: Module, name: str) -> Module | None:
    if parent.package is None or not name.isidentifier():
        return None
    known = len(machine.modules)
    module = load(machine, parent.package / name)
    if module and len(machine.modules) > known:
        parent.scope.names[name] = module
    return module


def _run(machine: Machine, path: Path, package: Path | None) -> Module:
    if module := machine.modules.get(path):
        return module
    is_late = machine.is_running and machine.releasing
    if is_late and not machine.framework.changes_agent.search(machine.files.text(path) or ""):
        return Module(Scope(CodeFile(path, ""), open=True), package)
    if len(machine.modules) >= _MAX_MODULES:
        machine.lost_track = True
        return Module(Scope(CodeFile(path, ""), open=True), package)
    source = parse_python(machine.files, path)
    scope = Scope(source, open=source.tree is None, on_escape=partial(unfollowed.release, machine))
    # Which name a module gets depends on the runner; it is only never "__main__".
    scope.names.update(__file__=Text(str(path)), __name__=External("__name__"))
    module = machine.modules[path] = Module(scope, package)
    machine.sources[path] = None
    if source.tree is None:
        # Only through an import can a module change what belongs to another.
        machine.lost_track |= "import" in source.text
        return module
    probes_only, machine.probes_only = machine.probes_only, False
    try:
        statements.run_module(Frame(machine, scope), source.tree)
    finally:
        machine.probes_only = probes_only
    return module


def top_level(machine: Machine, name: str) -> Module | None:
    """The project's module of that name. One that could be either of two is not found."""
    if name in sys.stdlib_module_names or name == "google":
        return None
    for root in machine.added_roots:
        if _offers(machine, root, name):
            return load(machine, root / name)
    folder = machine.agent_folder
    stems = [root / name for root in machine.roots if _offers(machine, root, name)]
    if folder and name == folder.name:
        # A thin entry folder may be named after the real package, which it imports.
        others = [s for s in stems if s.parent != folder and not folder.is_relative_to(s)]
        stems = [stem for stem in others if machine.files.is_file(stem / "__init__.py")]
        if not stems:
            return load_package(machine, folder)
    if folder and name == machine.framework.package_name and stems in ([], [folder / name]):
        return load_package(machine, folder)
    if len(stems) > 1:
        stems = [stem for stem in stems if _is_regular(machine, stem)]
    if len(stems) == 1:
        return load(machine, stems[0])
    for stem in stems:
        with machine.under(Condition()):
            load(machine, stem)  # for what importing it does to others
    return None


def _offers(machine: Machine, root: Path, name: str) -> bool:
    # One listing answers for every third-party import, where a probe each would add up.
    if root not in machine.listings:
        listing = machine.files.listing(root)
        scripts = (file.removesuffix(".py") for file in listing.files if file.endswith(".py"))
        machine.listings[root] = frozenset((*listing.folders, *scripts))
    return name in machine.listings[root]


def _is_regular(machine: Machine, stem: Path) -> bool:
    return any(map(machine.files.is_file, (stem / "__init__.py", stem.with_suffix(".py"))))


def import_dotted(machine: Machine, dotted: str) -> Value:
    first, *rest = dotted.split(".")
    return _descend(machine, top_level(machine, first), rest) or External(dotted)


def import_relative(machine: Machine, importer: Path, level: int, dotted: str) -> Value:
    if level > len(importer.parents):
        return UNKNOWN
    folder = importer.parents[level - 1]
    if not dotted:
        return load_package(machine, folder)
    # The importer's own packages have either run already or play no part.
    package = machine.modules.get(folder / "__init__.py")
    package = package or Module(Scope(CodeFile(folder, "")), folder)
    return _descend(machine, package, dotted.split(".")) or UNKNOWN


def _descend(machine: Machine, module: Module | None, names: list[str]) -> Module | None:
    for name in names:
        module = module and submodule(machine, module, name)
    return module


def run_import(frame: Frame, node: ast.Import) -> None:
    for alias in node.names:
        module = import_dotted(frame.machine, alias.name)
        first = alias.name.partition(".")[0]
        if alias.asname:
            frame.bind(alias.asname, module)
        elif isinstance(module, External):
            frame.bind(first, top_level(frame.machine, first) or External(first))
        else:
            frame.bind(first, import_dotted(frame.machine, first))


def run_import_from(frame: Frame, node: ast.ImportFrom) -> None:
    machine, at = frame.machine, frame.site(node)
    if node.level:
        module = import_relative(machine, frame.scope.source.path, node.level, node.module or "")
    else:
        module = import_dotted(machine, node.module or "")
    for alias in node.names:
        names = _public_names(frame, module) if alias.name == "*" else [alias.name]
        for name in names:
            frame.bind(alias.asname or name, objects.get_attribute(machine, module, name, at))


def _public_names(frame: Frame, module: Value) -> list[str]:
    if not isinstance(module, Module):
        frame.scope.open = True
        return []
    frame.scope.open |= module.scope.open
    listed, exact = members(module.scope.names.get("__all__", UNKNOWN))
    names = [name for each in listed if (name := string(each))]
    if not exact or len(names) < len(listed):
        names += [name for name in module.scope.names if not name.startswith("_")]
    return names


def find_callable(
    machine: Machine, dotted: str
) -> Function | Class | Literal["missing", "unknown"]:
    """Only a name that certainly points into the project, at nothing callable, is missing."""
    first, *path, name = dotted.split(".")
    module = top_level(machine, first)
    if module is None:
        return "unknown"
    # A folder without `__init__.py` gives way to an installed package of the same name.
    is_ours = False
    for part in (*path, None):
        is_ours |= module.scope.source.path != module.package
        if part is not None and (module := submodule(machine, module, part)) is None:
            return "missing" if is_ours else "unknown"
    names = module.scope.names
    if name not in names:
        is_closed = is_ours and not (module.scope.open or "__getattr__" in names)
        return "missing" if is_closed else "unknown"
    for value in options(names[name]):
        if isinstance(value, Function | Class):
            return value
    is_data = isinstance(names[name], Const | Text | Items | Entries | Module)
    return "missing" if is_data else "unknown"
