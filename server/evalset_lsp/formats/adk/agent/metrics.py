"""Finds the project's custom metric functions."""

import ast
from contextlib import suppress
from pathlib import Path
from typing import Literal

from evalset_lsp.core.files import Files, tracked
from evalset_lsp.core.location import Location
from evalset_lsp.formats.adk.agent import signatures
from evalset_lsp.formats.adk.agent.framework import PACKAGE, adk_machine
from evalset_lsp.formats.adk.agent.walk import project_folders
from evalset_lsp.python import modules
from evalset_lsp.python.imports import module_name
from evalset_lsp.python.machine import GAVE_UP
from evalset_lsp.python.source import Site, parse_python
from evalset_lsp.python.syntax import Definition
from evalset_lsp.python.values import Class, Function

_MAX_FILES_READ = 400


@tracked
def find_function(
    files: Files, root: Path, agent_folder: Path | None, dotted: str
) -> Location | Literal["missing", "unknown"]:
    """Where the metric that a config names by this path is defined."""
    parts = dotted.split(".")
    if len(parts) > 1 and all(part.isidentifier() for part in parts):
        with suppress(*GAVE_UP):
            found = modules.find_callable(adk_machine(files, root, agent_folder), dotted)
            if isinstance(found, Function):
                return signatures.unwrapped(found).site.location
            if isinstance(found, Class):
                return Site(found.scope.source, found.node).location
            return found
    return "unknown"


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
            names = _metric_names(parse_python(files, path).body)
            found += [
                f"{m}.{name}" for m in _module_names(path, root, agent_folder) for name in names
            ]
    return sorted(found)


def _module_names(path: Path, root: Path, agent_folder: Path | None) -> set[str]:
    base = root / "src" if path.is_relative_to(root / "src") else root
    under_cli = module_name(path, agent_folder, PACKAGE) if agent_folder else None
    return set(filter(None, (under_cli, module_name(path, base))))


def _metric_names(body: list[ast.stmt]) -> list[str]:
    return [
        node.name
        for node in body
        if isinstance(node, Definition)
        and not node.name.startswith(("_", "test_"))
        and (len(node.args.args) >= 3 or node.args.vararg)
        and (
            any("invocations" in parameter.arg for parameter in node.args.args)
            or getattr(node.returns, "id", None) == "EvaluationResult"
        )
    ]
