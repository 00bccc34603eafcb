"""The names of the agent's real tools, so that no misspelt one is forbidden or mocked in vain."""

import ast
import asyncio
import contextlib
import difflib
import functools
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from types import FunctionType
from typing import Any

from google.adk.agents import BaseAgent, LlmAgent
from google.adk.tools import BaseTool
from google.adk.tools.base_toolset import BaseToolset

from ..callers import users_modules
from ..errors import RefusedError
from ..protocol import Exchange, ToolNames
from . import tracing, tree

_TOOLSET_SECONDS = 30


async def tool_names(
    root: Any, exchanges: Iterable[Exchange], wanted: Collection[str]
) -> ToolNames:
    """A toolset is asked for all that it has only while one of `wanted` is missing."""
    root = getattr(root, "root_agent", root)
    nodes = list(tree.nodes(root))
    toolsets = [each for each in tree.held(root) if isinstance(each, BaseToolset)]
    names = tree.held_names(root) | set(_declared(exchanges))
    below = _sub_agents(nodes)
    names |= {"transfer_to_agent"} if below else set()
    # ADK makes a tool of a sub-agent that takes a task, and of no other.
    names |= {each.name for each in below if getattr(each, "mode", None) not in (None, "chat")}
    unasked = list(toolsets)
    while True:
        names = names.union(*(tracing.listed_tools.get(id(each), ()) for each in toolsets))
        if not unasked or names.issuperset(wanted):
            break
        await _ask(unasked.pop())
    if any(map(_may_hide_tools, [*nodes, *toolsets])):
        names |= set(_possible_tools()) - {each.name for each in nodes}
    return {"names": sorted(filter(None, names)), "is_whole": not unasked}


async def require_tools(root: Any, mocked: Collection[str]) -> None:
    """Or the tool that was meant would run."""
    names = (await tool_names(root, (), mocked))["names"] if mocked else []
    for node in _sub_agents(tree.nodes(getattr(root, "root_agent", root))):
        if getattr(node, "mode", None) == "task" and node.name in mocked:
            raise RefusedError(
                f'"{node.name}" cannot be mocked: ADK hands a task to it, and calls no tool. '
                "Mock the tools that it has. Nothing ran."
            )
    for name in sorted(set(mocked).difference(names))[:1]:
        by_lower_case = {each.lower(): each for each in names}
        close = difflib.get_close_matches(name.lower(), by_lower_case, 1)
        toolsets = (each for each in tree.held(root) if isinstance(each, BaseToolset))
        if unlisted := [each for each in toolsets if id(each) not in tracing.listed_tools]:
            advice = f"Its {type(unlisted[0]).__name__} did not answer, and may have that tool."
        elif close:
            advice = f'Did you mean "{by_lower_case[close[0]]}"?'
        else:
            advice = "If it is another agent's, set `mock_tools` for each folder under `sets`."
        raise RefusedError(
            f'"{name}" is mocked, but is no tool of the agent. {advice} Nothing ran.'
        )


def _sub_agents(nodes: Iterable[Any]) -> list[Any]:
    return [child for each in nodes if isinstance(each, LlmAgent) for child in each.sub_agents]


async def _ask(toolset: Any) -> None:
    """With no context, a toolset lists every tool, whichever a user may have."""
    with contextlib.suppress(Exception):  # then its tools stay unknown
        await asyncio.wait_for(toolset.get_tools_with_prefix(None), _TOOLSET_SECONDS)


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
    own = users_modules()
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
