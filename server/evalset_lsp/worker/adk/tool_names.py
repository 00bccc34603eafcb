"""The names of the agent's real tools, so that a line that forbids a misspelt one is no pass."""

import ast
import asyncio
import contextlib
import functools
import sys
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from google.adk.agents import BaseAgent, LlmAgent
from google.adk.tools import AgentTool, BaseTool
from google.adk.tools.base_toolset import BaseToolset

from ..errors import is_users_code
from ..protocol import Exchange, ToolNames
from . import tracing

_TOOLSET_SECONDS = 30


async def tool_names(
    root: Any, exchanges: Iterable[Exchange], wanted: Collection[str]
) -> ToolNames:
    """A toolset is asked for all that it has only while one of `wanted` is missing."""
    nodes = list(_nodes(getattr(root, "root_agent", root), set()))
    held = [tool for node in nodes for tool in _tools(node)]
    toolsets = [each for each in held if isinstance(each, BaseToolset)]
    names = {getattr(each, "name", None) or getattr(each, "__name__", "") for each in held}
    names |= set(_declared(exchanges))
    if any(isinstance(each, LlmAgent) and each.sub_agents for each in nodes):
        names |= {"transfer_to_agent", *(each.name for each in nodes)}
    unasked = list(toolsets)
    while True:
        names = names.union(*(tracing.listed_tools.get(id(each), ()) for each in toolsets))
        if not unasked or names.issuperset(wanted):
            break
        await _ask(unasked.pop())
    if any(map(_may_hide_tools, [*nodes, *toolsets])):
        names |= set(_possible_tools()) - {each.name for each in nodes}
    return {"names": sorted(filter(None, names)), "is_whole": not unasked}


def has_mcp_toolset(root: Any) -> bool:
    kinds = (kind for node in _nodes(root, set()) for t in _tools(node) for kind in type(t).__mro__)
    return any(kind.__name__.lower() == "mcptoolset" for kind in kinds)


async def _ask(toolset: Any) -> None:
    """With no context, a toolset lists every tool, whichever a user may have."""
    with contextlib.suppress(Exception):  # then its tools stay unknown
        await asyncio.wait_for(toolset.get_tools_with_prefix(None), _TOOLSET_SECONDS)


def _nodes(node: Any, seen: set[int]) -> Iterator[Any]:
    if id(node) in seen:
        return
    seen.add(id(node))
    yield node
    fields = vars(node).values()  # a custom agent keeps its helpers in fields of its own
    inner = [
        *(each for each in fields if isinstance(each, BaseAgent)),
        *getattr(node, "sub_agents", ()),
        *getattr(getattr(node, "graph", None), "nodes", ()),
        *(tool.agent for tool in _tools(node) if isinstance(tool, AgentTool)),
    ]
    for each in inner:
        yield from _nodes(each, seen)


def _tools(node: Any) -> list[Any]:
    if isinstance(node, LlmAgent):
        return list(node.tools)
    return [each for each in vars(node).values() if isinstance(each, BaseTool)]


def _may_hide_tools(node: Any) -> bool:
    """Its own code may add a tool, or run an agent that is not in the tree."""
    if isinstance(node, LlmAgent):
        return bool(node.before_model_callback or node.before_agent_callback)
    is_adks = type(node).__module__.startswith("google.adk.")
    return not (is_adks and isinstance(node, (BaseAgent, BaseToolset)))


def _declared(exchanges: Iterable[Exchange]) -> Iterator[str]:
    for exchange in exchanges:
        for group in exchange["request"]["config"].get("tools", ()):
            functions = group.get("function_declarations", ()) if isinstance(group, dict) else ()
            yield from (each.get("name", "") for each in functions)


def _possible_tools() -> Iterator[str]:
    """The project's functions that it hands to something, as it would a tool, and does not call."""
    modules = [vars(each) for each in list(sys.modules.values()) if type(each) is ModuleType]
    own = {path: names for names in modules if is_users_code(path := str(names.get("__file__")))}
    handed_on = {name for path in own for name in _handed_on(path)}
    for each in (value for names in own.values() for value in list(names.values())):
        if isinstance(each, BaseTool):
            yield each.name
        elif isinstance(each, FunctionType) and each.__name__ in handed_on:
            yield each.__name__


@functools.cache
def _handed_on(path: str) -> set[str]:
    try:
        nodes = list(ast.walk(ast.parse(Path(path).read_bytes())))
    except (OSError, SyntaxError, ValueError, RecursionError):
        return set()
    called = {each.func for each in nodes if isinstance(each, ast.Call)}
    return {getattr(each, "id", getattr(each, "attr", "")) for each in nodes if each not in called}
