"""Finds the project's custom metric functions."""

import ast
from contextlib import suppress
from pathlib import Path
from typing import Literal

from evalset_lsp.core.files import Files, tracked
from evalset_lsp.core.location import Location
from evalset_lsp.formats.adk.agent import signatures
from evalset_lsp.formats.adk.agent.walk import project_folders
from evalset_lsp.python import modules
from evalset_lsp.python.machine import GAVE_UP, Machine
from evalset_lsp.python.source import Site, parse_python
from evalset_lsp.python.values import Class, Const, Entries, Function, Items, Module, Text, options

_MAX_FILES_READ = 400


@tracked
def find_function(
    files: Files, root: Path, agent_folder: Path | None, dotted: str
) -> Location | Literal["missing", "unknown"]:
    """Only a path that certainly points into the project, at nothing callable, is missing."""
    parts = dotted.split(".")
    if len(parts) > 1 and all(part.isidentifier() for part in parts):
        machine = Machine(files, modules.import_roots(root, agent_folder), agent_folder)
        with suppress(*GAVE_UP):
            return _find(machine, parts)
    return "unknown"


def _find(machine: Machine, parts: list[str]) -> Location | Literal["missing", "unknown"]:
    first, *path, name = parts
    module = modules.top_level(machine, first)
    if module is None:
        return "unknown"
    # A folder without `__init__.py` gives way to an installed package of the same name.
    is_ours = False
    for part in (*path, None):
        is_ours |= module.scope.source.path != module.package
        if part is not None and (module := modules.submodule(machine, module, part)) is None:
            return "missing" if is_ours else "unknown"
    names = module.scope.names
    if name not in names:
        return (
            "missing"
            if is_ours and not (module.scope.open or "__getattr__" in names)
            else "unknown"
        )
    for value in options(names[name]):
        if isinstance(value, Function):
            return signatures.unwrapped(value).site.location
        if isinstance(value, Class):
            return Site(value.scope.source, value.node).location
    is_data = isinstance(names[name], Const | Text | Items | Entries | Module)
    return "missing" if is_data else "unknown"


@tracked
def metric_functions(files: Files, root: Path, agent_folder: Path | None) -> list[str]:
    """Dotted paths of the functions that take invocations or return an `EvaluationResult`."""
    folders = project_folders(files, root)[0]
    if agent_folder:
        folders = project_folders(files, agent_folder)[0] | folders
    scripts = [f / name for f, names in folders.items() for name in names if name.endswith(".py")]
    scripts.sort(key=lambda path: "metric" not in path.name and "eval" not in str(path.parent))
    found = []
    for path in scripts[:_MAX_FILES_READ]:
        text = files.text(path) or ""
        if "EvaluationResult" in text or "actual_invocations" in text:
            tree = parse_python(files, path).tree
            names = _metric_names(tree.body if tree else [])
            found += [
                f"{m}.{name}" for m in _module_names(path, root, agent_folder) for name in names
            ]
    return sorted(found)


def _module_names(path: Path, root: Path, agent_folder: Path | None) -> set[str]:
    stem = path.parent if path.name == "__init__.py" else path.with_suffix("")
    spellings = []
    if agent_folder and stem.is_relative_to(agent_folder):
        spellings.append(("agent", *stem.relative_to(agent_folder).parts))
    if base := next((each for each in (root / "src", root) if stem.is_relative_to(each)), None):
        spellings.append(stem.relative_to(base).parts)
    return {".".join(parts) for parts in spellings if parts and all(map(str.isidentifier, parts))}


def _metric_names(body: list[ast.stmt]) -> list[str]:
    return [
        node.name
        for node in body
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
        and not node.name.startswith(("_", "test_"))
        and (len(node.args.args) >= 3 or node.args.vararg)
        and (
            any("invocations" in parameter.arg for parameter in node.args.args)
            or getattr(node.returns, "id", None) == "EvaluationResult"
        )
    ]
