"""Completion from the agent's own code."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from evalset_lsp.core.markup import one_line, plain
from evalset_lsp.core.naming import free_name
from evalset_lsp.document.ref import empty_value, kind_phrase
from evalset_lsp.document.snippets import Hole, Suggestion, value_suggestion
from evalset_lsp.formats.adk.agent.builtin_tools import TRANSFER_TO_AGENT
from evalset_lsp.formats.adk.agent.facts import Agent, Parameter, Tool, ValueType
from evalset_lsp.formats.adk.conversation import Call, CaseView, TurnView
from evalset_lsp.formats.adk.criteria import runs_own_metrics
from evalset_lsp.formats.adk.editing.mock_results import result_suggestions
from evalset_lsp.formats.adk.editing.navigation import parameter_at, tool_markdown
from evalset_lsp.formats.adk.editing.own_suggestions import line_suggestions, matcher_suggestions
from evalset_lsp.formats.adk.project import TRANSFER, Project
from evalset_lsp.formats.adk.rules.agents import route_to
from evalset_lsp.formats.adk.rules.arguments import sample_value
from evalset_lsp.formats.adk.rules.state import expected_kind
from evalset_lsp.formats.interface.evalfile import Place

_SESSION = "The session that this case starts from: its app, user and state."


def case_suggestions(view: CaseView, place: Place, project: Project) -> Iterator[Suggestion]:
    yield from agent_suggestions(view, place, project)
    has_metrics = runs_own_metrics(project.version)
    yield from line_suggestions(view, place, _checkable_tools(project), has_metrics)
    if has_metrics:
        yield from matcher_suggestions(view, place, project)


def case_for(name: str, project: Project, taken: set[str | None]) -> dict[str, Any]:
    """The options of `addCase`: a blank turn that expects the tool, and the hand-overs to it."""
    if name not in project.tools:
        return {}
    owner, tool = project.tools[name][0]
    route = route_to(project.agents[0], owner)
    calls: list[Any] = [{"name": TRANSFER, "args": {"agent_name": each.name}} for each in route]
    arguments = {p.name: sample_value(p.type) for p in tool.parameters or () if p.required}
    return {
        "name": free_name(re.sub(r"\W", "_", name), taken, "_"),
        "messages": [""],
        "responses": [""],
        "toolUses": [[*calls, {"name": name, "args": arguments}]],
    }


def agent_suggestions(view: CaseView, place: Place, project: Project) -> Iterator[Suggestion]:
    facts, path = project.agent, place.inner
    if facts is None:
        return
    if place.in_key and view.session and path == view.state.path:
        yield from _state_keys(project)
    elif place.in_key and not path and view.session and not view.session.present:
        session = view.new_session(Hole(facts.folder.name), Hole("user"), Hole({}))
        yield Suggestion(view.session.name, session, documentation=_SESSION)
    elif not place.in_key and view.session and path == view.app_name.path:
        names = dict.fromkeys(filter(None, (facts.folder.name, facts.app_name)))
        yield from map(value_suggestion, names)
    elif (index := view.turn_index(path)) is not None:
        yield from _in_turn(view.turns[index], place, project)
        yield from result_suggestions(view.turns[index], place, project)


def _state_keys(project: Project) -> Iterator[Suggestion]:
    keys = project.agent.state if project.agent else {}
    for name, key in keys.items():
        if not name.startswith("temp:"):
            kind = expected_kind(key)
            yield Suggestion(
                name, Hole(empty_value(kind or "string")), kind_phrase(kind) if kind else ""
            )
    for agent in project.agents:
        for placeholder in agent.placeholders:
            if not placeholder.key.startswith(("temp:", "artifact.")):
                yield Suggestion(placeholder.key, Hole(), "used in an instruction")


def _in_turn(turn: TurnView, place: Place, project: Project) -> Iterator[Suggestion]:
    path = place.inner
    if not place.in_key and path[:-1] == turn.call_list.path:
        for tool in _callable_tools(project):
            value = turn.call_value(tool.name, _skeleton(tool.parameters))
            yield Suggestion(tool.name, value, "tool call", tool_markdown(tool), is_snippet=True)
    elif not place.in_key and (path[-1] == "author" or any(path == a.path for a in turn.authors)):
        yield from _agent_names(project.all_agents)
    for call in turn.calls:
        if path == call.name.path and not place.in_key:
            for tool in _callable_tools(project):
                args = () if call.args.present else ((call.args.name, _skeleton(tool.parameters)),)
                yield Suggestion(tool.name, tool.name, "tool", tool_markdown(tool), siblings=args)
        elif path[: len(call.args.path)] == call.args.path:
            yield from _in_arguments(call, place, project)


def _callable_tools(project: Project) -> list[Tool]:
    tools = {name: owners[0][1] for name, owners in project.tools.items()}
    if any(agent.kind == "llm" and agent.sub_agents for agent in project.agents):
        names = tuple(
            agent.name for agent in (*project.agents[1:], project.agents[0]) if agent.name
        )
        target = ValueType(frozenset({"string"}), names)
        parameter = Parameter("agent_name", True, target, "agent_name: str")
        tools[TRANSFER] = replace(TRANSFER_TO_AGENT, parameters=(parameter,))
    return [tool for tool in tools.values() if tool.kind != "model"]


def _checkable_tools(project: Project) -> list[Tool]:
    inner = (t for t in project.inner_tools.values() if t.name not in project.tools)
    return [*_callable_tools(project), *(tool for tool in inner if tool.kind != "model")]


def _in_arguments(call: Call, place: Place, project: Project) -> Iterator[Suggestion]:
    tool = next((tool for tool in _callable_tools(project) if tool.name == call.name.text), None)
    if tool is None:
        return
    inner = place.inner[len(call.args.path) :]
    wanted = parameter_at(tool, inner)[1]
    if place.in_key:
        for parameter in (wanted.fields if wanted else None) or ():
            value = Hole(sample_value(parameter.type))
            yield Suggestion(
                parameter.name, value, one_line(parameter.declaration), plain(parameter.doc)
            )
    elif not inner:
        yield Suggestion("arguments", _skeleton(tool.parameters), is_snippet=True)
    elif wanted:
        yield from map(
            value_suggestion, wanted.choices or [True, False] * ("boolean" in wanted.kinds)
        )


def _agent_names(agents: list[Agent]) -> Iterator[Suggestion]:
    for agent in agents:
        if agent.name:
            yield Suggestion(agent.name, agent.name, "agent", plain(agent.description))


def _skeleton(parameters: Sequence[Parameter] | None) -> Any:
    required = {p.name: Hole(sample_value(p.type)) for p in parameters or () if p.required}
    return required or Hole({})
