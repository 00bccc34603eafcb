"""The tool names that an agent's code may come by without spelling them, going by its syntax.

A name that is built gives a pattern, with `*` for each unknown stretch. Tools from outside the
project give `*` alone.
"""

import ast
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from evalset_lsp.core.files import Files, tracked
from evalset_lsp.formats.adk.agent.builtin_tools import BUILTIN_TOOLS, RETRIEVAL_TOOLS
from evalset_lsp.formats.adk.agent.constructs import FUNCTION_TOOLS
from evalset_lsp.formats.adk.agent.facts import ANY_TOOL
from evalset_lsp.python.source import parse_python
from evalset_lsp.python.syntax import argument, dotted_name, last_name, own_nodes, string_of

_ANY = ANY_TOOL.name
# These are never the project's own, even if one of its folders is called so.
_LIBRARIES = frozenset({"google", "mcp", "a2a"})
_PLAIN_LIBRARY = re.compile(r"google\.genai|pydantic|\w+\.server\b")
_SUPPLIES_TOOLS = re.compile(
    r"(?<![a-z])(tool|mcp|plugin)|Tool|MCP|Mcp|Plugin|[Aa]gents?$|a2a\.client|agent_engines\.get"
)
_ADK_SUPPLIES_TOOLS = re.compile(
    r"(Tool|Toolset|_tool|_toolset|(Api|Agent)Registry|(A2[aA]|LangGraph|Managed)Agent)$"
)
# ADK's own whose tools are named by the project, or are among `OWN_NAMES`.
_ADK_PLAIN = frozenset(
    {*BUILTIN_TOOLS, *FUNCTION_TOOLS, *RETRIEVAL_TOOLS, "AgentTool", "GoogleSearchAgentTool"}
    | {"BaseTool", "BaseToolset", "SkillToolset"}
    | {"agent_tool", "base_tool", "function_tool", "long_running_tool", "google_search_tool"}
    | {"base_toolset", "skill_toolset"}
)
_HOLDS_TOOLS = re.compile(r"(.*_)?tool(set)?s|sub_agents|root_agent", re.IGNORECASE)
_NAME_TEMPLATE = re.compile(r"[\w*-]*(?:[a-zA-Z]{2}[_-]\*|\*[_-][a-zA-Z]{2})[\w*-]*")
_FIELD = re.compile(r"\{[^{}]*\}|%[sd]")
_YAML_REFERENCE = re.compile(r"""\b(?:name|code|agent_class|func|tool): *["']?([\w.]+)""")


class _Module(NamedTuple):
    patterns: frozenset[str]
    suppliers: frozenset[str]  # the top-level packages that it seems to take tools from


@tracked
def unwritten_names(files: Files, code: tuple[Path, ...]) -> list[str]:
    """`code` is all of an agent's files."""
    modules = [_read(files, path) for path in code]
    own = {part for path in code for part in path.with_suffix("").parts} - _LIBRARIES
    if any(each.suppliers - own for each in modules):
        return [_ANY]
    return sorted({pattern for each in modules for pattern in each.patterns})


@tracked
def _read(files: Files, path: Path) -> _Module:
    if path.suffix != ".py":
        references = _YAML_REFERENCE.findall(files.text(path) or "")
        dotted = (each if "." in each else f"google.adk.{each}" for each in references)
        return _Module(frozenset(), _suppliers(dict.fromkeys(dotted, True)))
    source = parse_python(files, path)
    if source.tree is None:
        return _Module(frozenset({_ANY}), frozenset())
    nodes = source.walk()
    patterns = frozenset(pattern for node in nodes for pattern in _built_names(node))
    return _Module(patterns, _suppliers(_imported(nodes)))


def _suppliers(used: dict[str, bool]) -> frozenset[str]:
    def supplies(dotted: str, is_among_tools: bool) -> bool:
        if _PLAIN_LIBRARY.match(dotted):
            return False
        if not dotted.startswith("google.adk."):
            return is_among_tools or bool(_SUPPLIES_TOOLS.search(dotted))
        last = dotted.rpartition(".")[2]
        return last not in _ADK_PLAIN and bool(_ADK_SUPPLIES_TOOLS.search(last))

    packages = (
        dotted.partition(".")[0] for dotted, among in used.items() if supplies(dotted, among)
    )
    return frozenset(packages) - sys.stdlib_module_names


def _imported(nodes: list[ast.AST]) -> dict[str, bool]:
    """The full name of all that is used of an import, and whether it stands for some tools."""
    imports: dict[str, str] = {}
    values: dict[str, list[ast.expr]] = {}  # by variable, attribute or keyword
    for node in nodes:
        match node:
            case ast.Import():
                for each in node.names:
                    top = each.name.partition(".")[0]
                    imports[each.asname or top] = each.name if each.asname else top
            case ast.ImportFrom(level=0):
                imports |= {a.asname or a.name: f"{node.module}.{a.name}" for a in node.names}
        for target, value in _bindings(node):
            values.setdefault(target, []).append(value)
    among_tools: set[ast.AST] = set()
    pending = [value for name in values if _HOLDS_TOOLS.fullmatch(name) for value in values[name]]
    while pending:
        if (node := pending.pop()) not in among_tools:
            among_tools.add(node)
            pending += values.get(node.id, ()) if isinstance(node, ast.Name) else _origins(node)
    used = dict.fromkeys(imports.values(), False)
    for node in nodes:
        if (path := dotted_name(node)) and path[0] in imports:
            dotted = ".".join((imports[path[0]], *path[1:]))
            used[dotted] = used.get(dotted, False) or node in among_tools
    return used


def _bindings(node: ast.AST) -> Iterator[tuple[str, ast.expr]]:
    match node:
        case ast.keyword(arg=str() as name):
            yield from [(name, node.value)] if _HOLDS_TOOLS.fullmatch(name) else ()
        case ast.Assign():
            targets = (e for each in node.targets for e in getattr(each, "elts", [each]))
            yield from ((last_name(each) or "", node.value) for each in targets)
        case ast.AnnAssign(value=ast.expr() as value) | ast.AugAssign(value=value):
            yield last_name(node.target) or "", value
        case ast.FunctionDef() | ast.AsyncFunctionDef() if _HOLDS_TOOLS.fullmatch(node.name):
            returns = (each for each in own_nodes(node) if isinstance(each, ast.Return))
            yield from ((node.name, each.value) for each in returns if each.value)
        case ast.For() | ast.comprehension():
            yield last_name(node.target) or "", node.iter
        case ast.Call(func=ast.Attribute(value=owner, attr="append" | "extend" | "insert")):
            yield from ((last_name(owner) or "", each) for each in node.args)


def _origins(node: ast.AST) -> list[ast.expr]:
    """The parts that an expression's tools come from. An agent's model is not one."""
    if isinstance(node, ast.Call):
        return [node.func, *node.args]
    return [each for each in ast.iter_child_nodes(node) if isinstance(each, ast.expr)]


def _built_names(node: ast.AST) -> Iterator[str]:
    match node:
        case ast.Call(func=ast.Name(id="exec" | "eval")):
            yield _ANY
        case ast.Call(func=ast.Name(id="setattr"), args=[_, ast.Constant(value="__name__"), name]):
            yield from _given(name)
        case ast.Assign(targets=[ast.Attribute(attr="__name__")]):
            yield from _given(node.value)
        case ast.Assign(targets=[ast.Attribute(attr="name", value=owner)]):
            yield from _given(node.value) if "tool" in (last_name(owner) or "").lower() else ()
        case ast.keyword(arg="tool_name_prefix"):
            yield f"{_template(node.value)}_*"
        case ast.ClassDef() if any((last_name(each) or "").endswith("Tool") for each in node.bases):
            for inner in ast.walk(node):
                if isinstance(inner, ast.Call) and last_name(inner) == "__init__":
                    yield from _given(argument(inner, None, "name"))
                elif isinstance(inner, ast.Assign) and last_name(inner.targets[0]) == "name":
                    yield from _given(inner.value)
        case ast.Call() if (last_name(node) or "").endswith(("Tool", "Declaration")):
            yield from _given(argument(node, None, "name"))
        case ast.Call() if (last_name(node) or "").endswith("Agent"):
            # An agent's name is mostly handed down from where it is spelt.
            own = argument(node, None, "name")
            is_looked_up = isinstance(own, ast.Name | ast.Attribute | ast.Subscript)
            yield from () if is_looked_up and last_name(own) != "environ" else _given(own)
    # Wherever it stands, `f"get_{kind}"` may end up as a name.
    if isinstance(node, ast.JoinedStr | ast.BinOp | ast.Call):
        yield from filter(_NAME_TEMPLATE.fullmatch, [_template(node)])


def _given(name: ast.expr | None) -> Iterator[str]:
    """For what is given as a name, unless it is a constant, a copy or a setting with a default."""
    if isinstance(name, ast.Call) and last_name(name) in ("get", "getenv") and name.args[1:]:
        name = name.args[1]
    last = last_name(name) or ""
    if name and not (isinstance(name, ast.Constant) or last.isupper() or last == "__name__"):
        yield _template(name)


def _template(node: ast.expr) -> str:
    match node:
        case ast.JoinedStr():
            return "".join(string_of(each) or _ANY for each in node.values)
        case ast.BinOp(op=ast.Add()):
            # Only the ends count, so that a long sum is neither deep nor costly.
            left = node.left.right if isinstance(node.left, ast.BinOp) else node.left
            head = "" if left is node.left else _ANY
            return head + (string_of(left) or _ANY) + (string_of(node.right) or _ANY)
        case (
            ast.BinOp(op=ast.Mod(), left=text)
            | ast.Call(func=ast.Attribute(value=text, attr="format"))
        ):
            return _FIELD.sub(_ANY, string_of(text) or _ANY)
    return string_of(node) or _ANY
