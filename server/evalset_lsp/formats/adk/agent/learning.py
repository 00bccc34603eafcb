"""Fills what the source leaves unknown with what the agent itself was seen to declare."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from evalset_lsp.core.files import Files
from evalset_lsp.formats.adk.agent.builtin_tools import TRANSFER_TO_AGENT
from evalset_lsp.formats.adk.agent.declared_types import declared_tool
from evalset_lsp.formats.adk.agent.facts import Agent, AgentFacts, Tool
from evalset_lsp.python.effects import Conduct, Effect
from evalset_lsp.store.paths import declared_tools_path

if TYPE_CHECKING:
    from evalset_lsp.formats.adk.agent.declared_tools import DeclaredTools, SeenAgent


def with_declarations(files: Files, facts: AgentFacts, root: Path, python: Path) -> AgentFacts:
    if not files.is_file(declared_tools_path(root, facts.folder)):
        return facts
    from evalset_lsp.formats.adk.agent.declared_tools import is_current, stored_tools

    # Holding them against the project costs more than seeing that they tell nothing new.
    news = [each for each in stored_tools(files, root, facts.folder) if _tells_more(each, facts)]
    current = [each for each in news if is_current(files, root, python, each)]
    if not current:
        return facts
    top = _copied(facts.root) if facts.root else _unread(current[0].agents[0])
    for declared in current:
        _Merger(top, declared).merge()
    return replace(facts, root=top)


def _tells_more(declared: DeclaredTools, facts: AgentFacts) -> bool:
    agents = list(facts.root.tree(inside_tools=True)) if facts.root else []
    read = {t.name for agent in agents for t in agent.tools if t.parameters is not None}
    seen = {tool.name for agent in declared.agents for tool in agent.tools or ()}
    is_whole = agents and all(
        a.name and a.all_tools_known and a.all_sub_agents_known for a in agents
    )
    return not (is_whole and seen <= {*read, TRANSFER_TO_AGENT.name})


def _copied(root: Agent) -> Agent:
    copies = {agent: replace(agent) for agent in root.tree(inside_tools=True)}
    for copy in copies.values():
        copy.sub_agents = [copies[each] for each in copy.sub_agents]
        copy.tools = [replace(t, agent=copies[t.agent]) if t.agent else t for t in copy.tools]
    return copies[root]


def _unread(seen: SeenAgent) -> Agent:
    return Agent(
        seen.name,
        seen.kind,
        description=seen.description,
        all_tools_known=False,
        all_sub_agents_known=False,
    )


class _Merger:
    """Adds what one run or inspection saw to a tree. What the source says stays."""

    def __init__(self, root: Agent, declared: DeclaredTools) -> None:
        self._root = root
        self._occasion = declared.occasion
        self._seen = {each.name: each for each in declared.agents}
        tree = reversed(list(root.tree(inside_tools=True)))
        self._agents = {agent.name: agent for agent in tree if agent.name}

    def merge(self) -> None:
        top = next(iter(self._seen))
        if top not in self._agents and self._root.name not in self._seen:
            self._agents[top] = self._root
        for name, seen in self._seen.items():  # each comes after the one that holds it
            if agent := self._agents.get(name):
                agent.name = agent.name or name
                self._add_sub_agents(agent, seen)
                if seen.tools is not None:
                    self._add_tools(agent, seen)

    def _agent(self, name: str, nameless: list[Agent]) -> Agent | None:
        if name not in self._agents and name in self._seen:
            self._agents[name] = nameless.pop(0) if nameless else _unread(self._seen[name])
        return self._agents.get(name)

    def _add_sub_agents(self, agent: Agent, seen: SeenAgent) -> None:
        nameless = [each for each in agent.sub_agents if each.name is None]
        if len(nameless) != sum(name not in self._agents for name in seen.sub_agents):
            nameless = []
        for name in seen.sub_agents:
            if (child := self._agent(name, nameless)) and child not in agent.sub_agents:
                agent.sub_agents.append(child)

    def _add_tools(self, agent: Agent, seen: SeenAgent) -> None:
        for each in seen.tools or ():
            tool = declared_tool(each.name, each.description, each.parameters, self._occasion)
            if each.effect:
                tool = replace(tool, conduct=Conduct(Effect(each.effect)))
            if inner := seen.wrapped.get(tool.name):
                tool = replace(tool, kind="agent", agent=self._agent(inner, []))
            if tool.name != TRANSFER_TO_AGENT.name:
                _add_tool(agent.tools, tool)
        if not (agent.all_tools_known and agent.all_sub_agents_known):
            agent.declared_in = agent.declared_in or self._occasion
            agent.is_listed |= seen.is_listed
            if seen.is_fixed:
                agent.all_tools_known = agent.all_sub_agents_known = True


def _add_tool(tools: list[Tool], new: Tool) -> None:
    same = [each for each in tools if each.name == new.name]
    for old in same:
        if old.parameters is None and not old.declared_in:
            tools[tools.index(old)] = replace(
                old,
                parameters=new.parameters,
                takes_any_argument=new.takes_any_argument,
                doc=old.doc or new.doc,
                declared_in=new.declared_in,
                conduct=old.conduct if old.conduct.effect else new.conduct,
            )
            return
    # A toolset may declare one name in several ways, and a call need only fit one of them.
    if all(old.declared_in and old.parameters != new.parameters for old in same):
        tools.append(new)
