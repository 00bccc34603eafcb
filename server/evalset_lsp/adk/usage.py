"""Where a project's own tests, Makefile, scripts and workflows call one of ADK's runners."""

import ast
import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from evalset_lsp.adk.agent.python.source import Site, parse_python
from evalset_lsp.core.files import Files, tracked
from evalset_lsp.core.location import Location
from evalset_lsp.core.project import is_foreign

Runner = Literal["adk eval", "AgentEvaluator"]

# Each folder and file that is looked at is checked again on every keystroke, so they are few.
_MAX_FOLDERS, _MAX_FILES = 16, 32
_FOLDERS = ("tests", "test", "eval", "evals", "evaluation", "scripts", ".github/workflows")
_COMMAND_FILE = re.compile(r"(?i)(gnu)?makefile|justfile|pyproject\.toml|.*\.(sh|mk|ya?ml)")
_COMMAND = re.compile(r"""(?<![\w-])adk[ \t]+eval[ \t]+((?:\\\r?\n|[^\n;&|<>#`])+)""")
_ONLY_MENTIONS = re.compile(r"#|\b(echo|printf)\b[^;&|]*$|\b(name|description) *[:=]")
_VALUED_FLAG = re.compile(r"--(?!print_detailed_results$)[\w-]+")
_MAX_NESTING = 12


@dataclass(frozen=True)
class Use:
    """One call of a runner. What is computed at run time is left unknown."""

    runner: Runner
    location: Location
    agent: Path | None  # its folder
    sets: tuple[Path, ...]  # files or patterns; for AgentEvaluator, folders too
    config: Path | None = None  # given by flag
    config_is_known: bool = True
    names_module: bool = False  # "app.agent", which needs nothing of `__init__.py`
    extends_path: bool = False  # PYTHONPATH is set somewhere in its file

    def covers(self, path: Path) -> bool:
        if self.runner == "adk eval":
            return any(path == each or path.match(str(each)) for each in self.sets)
        found_in_folders = path.name.endswith(".test.json")
        return any(
            path == each or (found_in_folders and each in path.parents) for each in self.sets
        )


@tracked
def runner_uses(files: Files, root: Path) -> tuple[Use, ...]:
    """Relative paths are taken to start at `root`."""
    found: list[Use] = []
    for path in _likely_files(files, root):
        text = files.text(path) or ""
        if path.suffix != ".py":
            found += _commands(text, path, root)
        elif "AgentEvaluator" in text:
            found += _evaluator_calls(files, path, root)
    return tuple(found)


def _likely_files(files: Files, root: Path) -> list[Path]:
    top = files.listing(root).folders
    folders = [root, *(root / name for name in _FOLDERS if name.split("/")[0] in top)]
    found = []
    for folder in folders:
        listing = files.listing(folder)
        for name in listing.files:
            is_test = name.endswith(".py") and ("test" in name or "eval" in name)
            if is_test or _COMMAND_FILE.fullmatch(name):
                found.append(folder / name)
        if folder != root:
            inner = sorted(listing.folders, key=lambda name: "eval" not in name)
            below = [folder / name for name in inner if not is_foreign(name)]
            folders += below[: max(_MAX_FOLDERS - len(folders), 0)]

    def rank(path: Path) -> tuple[bool, bool, bool]:
        name = str(path.relative_to(root))
        return path.suffix != "", "eval" not in name, "agent" not in name

    return sorted(found, key=rank)[:_MAX_FILES]


def _commands(text: str, path: Path, root: Path) -> Iterator[Use]:
    for match in _COMMAND.finditer(text):
        before = text[text.rfind("\n", 0, match.start()) + 1 : match.start()]
        if _ONLY_MENTIONS.search(before):
            continue
        arguments = re.sub(r"\\\r?\n", " ", match[1]).strip()
        if quote := re.search("[\"']", before[-1:]):  # the whole command is a string
            arguments = arguments.partition(quote[0])[0]
        try:
            words = shlex.split(arguments)
        except ValueError:
            continue
        positional, flags = _split_flags(words)
        if len(positional) < 2:
            continue
        line, column = text.count("\n", 0, match.start()), len(before)
        config = flags.get("--config_file_path")
        # A variable may hold a flag, and after a `cd` the paths start elsewhere.
        moved = bool(re.search(r"\bcd\b", before))
        paths = [None if moved else _literal(root, word.partition(":")[0]) for word in positional]
        yield Use(
            "adk eval",
            Location(path, line, column, line, column + len("adk eval")),
            paths[0],
            tuple(filter(None, paths[1:])),
            _literal(root, config) if config else None,
            config_is_known=not re.search(r"\$|\{\{", config or arguments),
            extends_path="PYTHONPATH" in text,
        )


def _split_flags(words: list[str]) -> tuple[list[str], dict[str, str]]:
    positional, flags = [], {}
    remaining = iter(words)
    for word in remaining:
        if _VALUED_FLAG.fullmatch(word):
            flags[word] = next(remaining, "")
        elif word.startswith("-"):
            name, _, value = word.partition("=")
            flags[name] = value
        else:
            positional.append(word)
    return positional, flags


def _literal(root: Path, word: str) -> Path | None:
    return None if re.search(r"[$({\x00]", word) else Path(os.path.normpath(root / word))


def _evaluator_calls(files: Files, path: Path, root: Path) -> Iterator[Use]:
    source = parse_python(files, path)
    nodes = list(ast.walk(source.tree)) if source.tree else []
    names: dict[str, ast.expr | None] = {"__file__": ast.Constant(str(path))}
    for node in nodes:
        if isinstance(node, ast.Assign) and isinstance(target := node.targets[0], ast.Name):
            names[target.id] = None if target.id in names else node.value
    for node in nodes:
        match node:
            case ast.Call(func=ast.Attribute(ast.Name("AgentEvaluator"), method)) if method in (
                "evaluate",
                "evaluate_eval_set",
            ):
                given: dict[object, ast.expr] = dict(enumerate(node.args))
                given |= {each.arg: each.value for each in node.keywords}
                module = _text(given.get(0) or given.get("agent_module"), names) or ""
                data = _text(given.get(1) or given.get("eval_dataset_file_path_or_dir"), names)
                yield Use(
                    "AgentEvaluator",
                    Site(source, node.func).location,
                    _package(files, root, module),
                    tuple(filter(None, [_literal(root, data) if data else None])),
                    config_is_known=method == "evaluate",
                    names_module=module.endswith(".agent"),
                )


def _package(files: Files, root: Path, module: str) -> Path | None:
    parts = module.removesuffix(".agent").split(".")
    if not all(part.isidentifier() for part in parts):
        return None
    folders = (base.joinpath(*parts) for base in (root, root / "src"))
    return next(filter(files.is_dir, folders), None)


def _text(node: ast.expr | None, names: dict[str, ast.expr | None], depth: int = 0) -> str | None:
    """A string or path, if it is built from constants and `__file__` in one of the usual ways."""

    def joined(*parts: ast.expr | None) -> str | None:
        texts = [_text(part, names, depth + 1) for part in parts]
        return str(Path(*filter(None, texts))) if all(texts) else None

    def above(child: ast.expr, levels: int = 1) -> str | None:
        text = joined(child)
        return text and os.path.normpath(Path(text, *[".."] * min(levels, _MAX_NESTING)))

    match node if depth < _MAX_NESTING else None:
        case ast.Constant(str(text)):
            return text
        case ast.Name(name):
            return _text(names.get(name), names, depth + 1)
        case ast.BinOp(left, ast.Div(), right):
            return joined(left, right)
        case ast.Attribute(child, "parent") | ast.Call(ast.Attribute(attr="dirname"), [child]):
            return above(child)
        case ast.Subscript(ast.Attribute(child, "parents"), ast.Constant(int(index))):
            return above(child, index + 1)
        case ast.Call(ast.Attribute(child, "resolve" | "absolute" | "as_posix"), []):
            return joined(child)
        case ast.Call(
            ast.Name("str" | "Path") | ast.Attribute(attr="Path" | "abspath" | "realpath"), parts
        ) | ast.Call(ast.Attribute(ast.Attribute(attr="path"), "join"), parts):
            return joined(*parts)
    return None
