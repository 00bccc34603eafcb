"""Which files an import may reach, going by its syntax and the folders. Nothing is evaluated."""

import ast
from collections.abc import Iterator
from pathlib import Path

from evalset_lsp.core.files import Files
from evalset_lsp.core.project import folders_up_to
from evalset_lsp.python.source import parse_python

MAX_REACHED = 100


def import_roots(root: Path, agent_folder: Path | None) -> list[Path]:
    """The folders that may be on `sys.path`, depending on how the agent is started."""
    around = [agent_folder.parent, *folders_up_to(agent_folder, root)] if agent_folder else []
    return list(dict.fromkeys([*around, root, root / "src"]))


def absolute_imports(node: ast.AST) -> list[str]:
    if isinstance(node, ast.ImportFrom):
        return [node.module] if node.module and not node.level else []
    return [alias.name for alias in node.names] if isinstance(node, ast.Import) else []


def reached_files(
    files: Files, start: Path, folder: Path, name: str, *, certain: bool
) -> list[Path]:
    """Those in the package `name`, at `folder`, that importing `start` may run, or surely does."""
    found = [start] if files.is_file(start) else []
    for path in found:
        source = parse_python(files, path)
        for node in source.body if certain else source.walk():
            for stem in _stems(node, path, folder, name):
                for each in (stem / "__init__.py", stem.with_name(f"{stem.name}.py")):
                    if each not in found and len(found) < MAX_REACHED and files.is_file(each):
                        found.append(each)
    return found


def _stems(node: ast.AST, importer: Path, folder: Path, name: str) -> Iterator[Path]:
    """The modules within `folder` that an import may run."""
    if not isinstance(node, ast.ImportFrom) or node.level > len(importer.parents):
        return
    parts = node.module.split(".") if node.module else []
    if node.level:
        base = importer.parents[node.level - 1]
    elif parts[0] == name:
        base, parts = folder, parts[1:]
    else:
        return
    if base.is_relative_to(folder):
        yield from (base.joinpath(*parts[:count]) for count in range(1, len(parts) + 1))
        yield from (base.joinpath(*parts, alias.name) for alias in node.names)


def holds_module(files: Files, base: Path, parts: list[str]) -> bool:
    listing = files.listing(base)
    if parts[0] not in listing.folders:
        return f"{parts[0]}.py" in listing.files
    return holds_module(files, base / parts[0], parts[1:] or ["__init__"])


def is_installed(files: Files, python: Path, name: str, root: Path) -> bool:
    """Whether the environment has a module `name`, or a link to the project at `root`."""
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


def module_name(path: Path, base: Path, *package: str) -> str | None:
    """What a file is imported as, if `base` is on `sys.path` or is itself `package`."""
    stem = path.parent if path.name == "__init__.py" else path.with_suffix("")
    parts = (*package, *stem.relative_to(base).parts) if stem.is_relative_to(base) else ()
    return ".".join(parts) if parts and all(map(str.isidentifier, parts)) else None
