"""An ADK agent's tools and sub-agents, for coverage and renaming."""

from collections.abc import Iterator, Sequence

from evalset_lsp.core.audience import worded
from evalset_lsp.core.location import Location
from evalset_lsp.core.markup import listed, quoted
from evalset_lsp.formats.adk.agent.facts import Agent, Parameter
from evalset_lsp.formats.adk.project import TRANSFER, Project, knows_all_tools
from evalset_lsp.formats.interface.tools import Argument, Inventory, KnownAgent, KnownTool

# ADK adds these by itself, so they are nothing that a project has to cover.
_ADKS_OWN = (TRANSFER, "set_model_response", "finish_task")


def inventory_of(project: Project) -> Inventory | None:
    facts, visible = project.agent, project.agents
    if facts is None:
        return None
    tools = tuple(
        KnownTool(
            tool.name,
            agent.name,
            tool.location,
            None if tool.parameters is None else dict(_arguments(tool.parameters)),
            agent in visible and tool.kind != "model",
            tool.takes_any_argument,
        )
        for agent in project.all_agents
        for tool in agent.tools
        if tool.name not in _ADKS_OWN and not tool.name.startswith("adk_")
    )
    unrecorded = dict.fromkeys(tool.name for tool in tools if not tool.is_recorded)
    remark = (
        f"Left out, as they run inside the model or an AgentTool, where ADK records no call: "
        f"{listed(unrecorded)}."
    )
    return Inventory(
        facts.folder,
        tools,
        tuple(_agents(visible)),
        facts.sources,
        *_gap(project, facts.folder.name),
        remarks=(remark,) if unrecorded else (),
    )


def _gap(project: Project, folder: str) -> tuple[str, bool]:
    if knows_all_tools(project.agents):
        return "", False
    unsure = [agent for agent in project.agents if not knows_all_tools([agent])]
    unlisted = [agent for agent in unsure if not agent.is_listed]
    names = listed(dict.fromkeys(quoted(agent.name or folder) for agent in unlisted or unsure))
    if unsure and not unlisted:
        return f"At other times {names} may have more tools than {project.basis} show.", False
    how = worded(shell="`evalset-lsp inspect`", editor="Inspect Agent")
    return (
        f"Not every tool of {names or quoted(folder)} can be read from {project.basis}. "
        f"{how} asks the agent itself."
    ), True


def _arguments(
    parameters: Sequence[Parameter], above: Argument = ()
) -> Iterator[tuple[Argument, Location | None]]:
    for each in parameters:
        yield (*above, each.name), each.location
        inner = each.type
        while inner and inner.items:
            inner = inner.items
        yield from _arguments((inner and inner.fields) or (), (*above, each.name))


def _agents(agents: list[Agent]) -> Iterator[KnownAgent]:
    parents = {child: parent for parent in reversed(agents) for child in parent.sub_agents}
    for agent in agents:
        parent = None if agent is agents[0] else parents.get(agent)
        if agent.name:
            follows = parent is None or (parent.kind == "workflow" and parent.name is not None)
            yield KnownAgent(agent.name, agent.location, parent.name if parent else None, follows)
