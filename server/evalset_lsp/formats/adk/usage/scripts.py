"""`AgentEvaluator`, and `adk eval` as a subprocess, in a project's Python."""

import ast
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from evalset_lsp.core.files import Files
from evalset_lsp.formats.adk.agent.walk import project_folders
from evalset_lsp.formats.adk.usage.commands import use_of
from evalset_lsp.formats.adk.usage.use import Use, literal_path, starting_points
from evalset_lsp.python.constants import Bound, Scope, Script
from evalset_lsp.python.source import CodeFile, Site, parse_python
from evalset_lsp.python.syntax import argument

_MAY_RUN_EVALS = re.compile(r"""AgentEvaluator|["']eval["'],""")
_SET_NAME = re.compile(r"[\w./*-]*\w\.json")


def script_uses(files: Files, path: Path, root: Path) -> Iterator[Use]:
    if not _MAY_RUN_EVALS.search(files.text(path) or ""):
        return
    source = parse_python(files, path)
    if source.tree is None:
        return
    script, bases = Script(source.tree, path), starting_points(path, root)
    found = []
    for call in script.calls:
        match call.func:
            case ast.Attribute(ast.Name("AgentEvaluator"), "evaluate" | "evaluate_eval_set"):
                scopes = script.scopes(call)
                found += [_evaluation(files, source, script, call, each, bases) for each in scopes]
            case ast.Attribute(ast.Name("subprocess")) if call.args:
                for scope in script.scopes(call):
                    items = script.items(Bound(call.args[0], scope))
                    words = [script.text(each) or "$_" for each in items]
                    rest = words[words.index("eval") + 1 :] if "eval" in words else []
                    if use := use_of(files, rest, Site(source, call.func).location, bases):
                        found.append(replace(use, is_certain=False))
    yield from found
    # A script for one agent that loads its sets by itself still names them somewhere.
    if len({(use.agent, use.agent_name) for use in found}) == 1 and not found[0].sets:
        names = dict.fromkeys(Path(each).name for each in _SET_NAME.findall(source.text))
        patterns = tuple(Path("*", name) for name in names if "*" not in name)
        yield replace(found[0], sets=patterns, is_certain=False, config_is_known=False)


def _evaluation(
    files: Files, source: CodeFile, script: Script, call: ast.Call, scope: Scope, bases: list[Path]
) -> Use:
    def given(position: int | None, name: str) -> str | None:
        node = argument(call, position, name)
        return script.text(Bound(node, scope)) if node else None

    takes_path = getattr(call.func, "attr", "") == "evaluate"
    module = given(0, "agent_module") or ""
    data = given(1, "eval_dataset_file_path_or_dir")
    places = [place for base in bases if data and (place := literal_path(base, data))]
    existing = [each for each in places if files.is_file(each) or files.is_dir(each)]
    return Use(
        "AgentEvaluator",
        Site(source, call.func).location,
        _package(files, bases, module),
        tuple((existing or places)[:1]),
        config_is_known=takes_path,
        names_module=module.endswith(".agent"),
        agent_name=given(3 if takes_path else None, "agent_name"),
    )


def _package(files: Files, bases: list[Path], module: str) -> Path | None:
    root, parts = bases[0], module.removesuffix(".agent").split(".")
    if not all(re.fullmatch(r"[\w-]+", part) for part in parts):
        return None
    for base in (root, root / "src", *bases):
        if module == "agent" and files.is_file(base / "agent.py"):
            return base
        folder = base.joinpath(*parts)
        if any(files.is_file(folder / name) for name in ("agent.py", "__init__.py")):
            return folder
    # The test's settings, or the test itself, put another folder on `sys.path`.
    ends = [
        folder
        for folder, names in project_folders(files, root)[0].items()
        if "agent.py" in names and list(folder.parts[-len(parts) :]) == parts
    ]
    return ends[0] if len(ends) == 1 else None
