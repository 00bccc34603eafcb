"""The agents and tools that a loaded agent holds, at any depth."""

from collections.abc import Iterator
from typing import Any

from google.adk.agents import BaseAgent, LlmAgent
from google.adk.tools import AgentTool, BaseTool


def nodes(node: Any, seen: set[int] | None = None) -> Iterator[Any]:
    seen = set() if seen is None else seen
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
        yield from nodes(each, seen)


def _tools(node: Any) -> list[Any]:
    if isinstance(node, LlmAgent):
        return list(node.tools)
    return [each for each in vars(node).values() if isinstance(each, BaseTool)]


def held(root: Any) -> list[Any]:
    """Functions, tools and toolsets."""
    return [tool for node in nodes(root) for tool in _tools(node)]


def held_names(root: Any) -> set[str]:
    return {getattr(each, "name", None) or getattr(each, "__name__", "") for each in held(root)}


def has_mcp_toolset(root: Any) -> bool:
    return _has_class(held(root), "mcptoolset")


def has_remote_agent(root: Any) -> bool:
    return _has_class(list(nodes(root)), "remotea2aagent")


def _has_class(objects: list[Any], name: str) -> bool:
    """By name, since importing it takes a package that may be missing."""
    return any(kind.__name__.lower() == name for each in objects for kind in type(each).__mro__)
