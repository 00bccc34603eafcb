"""What the loaded agents declare to their models: seen in a run, or asked for without one."""

import ast
import asyncio
import contextlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from google.adk.agents import BaseAgent, LlmAgent
from google.adk.agents.invocation_context import InvocationContext
from google.adk.agents.readonly_context import ReadonlyContext
from google.adk.agents.run_config import RunConfig
from google.adk.artifacts import InMemoryArtifactService
from google.adk.models import LlmRequest
from google.adk.sessions import InMemorySessionService
from google.adk.tools import AgentTool, BaseTool, ToolContext
from google.adk.tools.base_toolset import BaseToolset

from ..errors import describe
from ..protocol import CaseReport, DeclaredAgent, DeclaredTool
from . import effects, tracing
from .bodies import is_adks
from .plain import plain

_TOOLSET_SECONDS = 30
# Code that names one of these may change an agent while it runs.
_CHANGING = frozenset({"tools", "sub_agents", "tools_dict", "append_tools", "transfer_to_agent"})


class Declarations:
    def __init__(self, root_agent: Any, app: Any) -> None:
        self._nodes = _tree(root_agent)
        self._has_plugins = bool(app and app.plugins)
        self._agents = {name: _outline(node) for name, node in self._nodes.items()}

    def agents(self, sources: Iterable[str]) -> list[DeclaredAgent]:
        """The root first. `sources` are the project's files that have been read."""
        agents = list(self._agents.values())
        if any(each["is_fixed"] for each in agents) and (
            self._has_plugins or any(map(_may_change_agents, sources))
        ):
            return [{**each, "is_fixed": False} for each in agents]
        return agents

    def note(self, report: CaseReport) -> bool:
        """Returns whether the case showed something new."""
        is_new = False
        for attempt in report["attempts"]:
            for turn in attempt.get("behaviour", {}).get("inference", {}).get("inferences") or ():
                for name, each in (turn.get("app_details") or {}).get("agent_details", {}).items():
                    if name in self._agents:
                        is_new |= self._add(name, each.get("tool_declarations", ()))
                        self._agents[name]["is_listed"] = _toolsets_answered(self._nodes[name])
        return is_new

    async def ask(self, app_name: str) -> list[str]:
        """Has each agent prepare a request that is never sent. Returns what went wrong."""
        problems = []
        for name, agent in self._nodes.items():
            if isinstance(agent, LlmAgent):
                request, errors = await _prepared(agent, app_name)
                self._add(name, plain(request.config).get("tools", ()))
                self._agents[name]["is_listed"] = not errors
                self._agents[name]["is_fixed"] &= not errors
                problems += [f'Not every tool of "{name}" was listed. {each}' for each in errors]
        return problems

    def _add(self, name: str, declared: Iterable[Any]) -> bool:
        agent = self._agents[name]
        known = agent["tools"]
        new = [tool for tool in _functions(declared) if tool not in (known or ())]
        agent["tools"] = [*(known or ()), *new]
        return bool(new) or known is None


def _tree(root: Any) -> dict[str, Any]:
    """By name. Of two that share one, a run can only be seeing the one outside an `AgentTool`."""
    found: dict[str, Any] = {}
    pending: list[Any] = [root]
    inside_tools: list[Any] = []
    while pending or inside_tools:
        node = (pending or inside_tools).pop(0)
        if node.name not in found:
            found[node.name] = node
            pending += _children(node)
            inside_tools += _wrapped(node).values()
    return found


def _children(node: Any) -> list[Any]:
    steps = getattr(getattr(node, "graph", None), "nodes", ())
    inner = (each for each in steps if isinstance(each, BaseAgent) or hasattr(each, "graph"))
    return [*getattr(node, "sub_agents", ()), *inner]


def _wrapped(node: Any) -> dict[str, Any]:
    tools = node.tools if isinstance(node, LlmAgent) else ()
    return {tool.name: tool.agent for tool in tools if isinstance(tool, AgentTool)}


def _outline(node: Any) -> DeclaredAgent:
    is_llm = isinstance(node, LlmAgent)
    is_plain = isinstance(node, BaseAgent) and is_adks(type(node))
    is_workflow = is_plain and type(node).__name__.startswith(("Sequential", "Parallel", "Loop"))
    return {
        "name": node.name,
        "kind": "llm" if is_llm else "workflow" if is_workflow else "custom",
        "description": str(node.description or ""),
        "sub_agents": [each.name for each in _children(node)],
        "wrapped": {name: agent.name for name, agent in _wrapped(node).items()},
        "tools": None if is_llm else [],
        "is_listed": not is_llm,
        "is_fixed": is_workflow or (is_llm and is_plain and _has_fixed_tools(node)),
    }


def _toolsets_answered(node: Any) -> bool:
    """In a run, ADK goes on without a toolset that fails."""
    tools = node.tools if isinstance(node, LlmAgent) else ()
    return all(id(each) in tracing.listed_tools for each in tools if isinstance(each, BaseToolset))


def _has_fixed_tools(agent: Any) -> bool:
    """Whether every request declares the same ones, unless the project's code changes them."""
    adds_own = agent.output_schema or any(
        getattr(each, "mode", None) not in (None, "chat") for each in (agent, *agent.sub_agents)
    )
    varies = (
        isinstance(tool, BaseToolset)
        or (isinstance(tool, BaseTool) and not is_adks(type(tool).process_llm_request))
        for tool in agent.tools
    )
    return not (adds_own or agent.before_model_callback or any(varies))


def _may_change_agents(path: str) -> bool:
    try:
        source = Path(path).read_bytes() if path.endswith(".py") else b""
        is_mentioned = any(each.encode() in source for each in _CHANGING)
        nodes = ast.walk(ast.parse(source)) if is_mentioned else ()
        return any(
            getattr(node, "attr" if isinstance(node, ast.Attribute) else "value", "") in _CHANGING
            for node in nodes
            if isinstance(node, (ast.Attribute, ast.Constant))
        )
    except (OSError, SyntaxError, ValueError, RecursionError):
        return True


def _functions(declared: Iterable[Any]) -> Iterator[DeclaredTool]:
    for group in declared:
        for each in group.get("function_declarations") or () if isinstance(group, dict) else ():
            yield {
                "name": each.get("name") or "",
                "description": each.get("description") or "",
                "parameters": each.get("parameters_json_schema") or each.get("parameters"),
                "effect": effects.noted.get(each.get("name") or ""),
            }


class _Listed(BaseToolset):  # type: ignore[misc]
    """Stands in for a toolset that was asked already. ADK would only log that one fails."""

    def __init__(self, tools: list[Any]) -> None:
        super().__init__()
        self.listed = tools

    async def get_tools(self, readonly_context: Any = None) -> list[Any]:
        return self.listed


async def _prepared(agent: Any, app_name: str) -> tuple[Any, list[str]]:
    """A request as at the start of an empty session."""
    sessions, errors = InMemorySessionService(), []
    context = InvocationContext(
        session_service=sessions,
        artifact_service=InMemoryArtifactService(),
        invocation_id="inspection",
        agent=agent,
        session=await sessions.create_session(app_name=app_name, user_id="user"),
        run_config=RunConfig(),
    )

    @contextlib.contextmanager
    def attempt(what: Any) -> Iterator[None]:
        try:
            yield
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            is_late = isinstance(error, asyncio.TimeoutError) and not str(error)
            cause = f"no answer in {_TOOLSET_SECONDS} s" if is_late else describe(error)["text"]
            errors.append(f"{getattr(what, 'name', type(what).__name__)} failed: {cause}")

    request, readonly = LlmRequest(), ReadonlyContext(context)
    for index, each in enumerate(agent.tools):
        if isinstance(each, BaseToolset):
            agent.tools[index] = _Listed([])
            with attempt(each):
                listing = each.get_tools_with_prefix(readonly)
                agent.tools[index] = _Listed(await asyncio.wait_for(listing, _TOOLSET_SECONDS))
    with attempt(agent):
        request.model = agent.canonical_model.model
        for tool in await agent.canonical_tools(readonly):
            with attempt(tool):
                tool_context = ToolContext(context)
                await tool.process_llm_request(tool_context=tool_context, llm_request=request)
    return request, errors
