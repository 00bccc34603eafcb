"""Recognises ADK's objects among the interpreter's values."""

from typing import Literal

from evalset_lsp.python import objects
from evalset_lsp.python.values import (
    NONE,
    UNKNOWN,
    Class,
    Function,
    Instance,
    Items,
    Value,
    is_bounded,
    join,
    members,
    options,
    reachable,
)

AgentKind = Literal["llm", "workflow", "custom"]

_AGENT_KINDS: dict[str, AgentKind] = {
    **dict.fromkeys(("Agent", "LlmAgent"), "llm"),
    **dict.fromkeys(("SequentialAgent", "ParallelAgent", "LoopAgent", "Workflow"), "workflow"),
}
FUNCTION_TOOLS = ("FunctionTool", "LongRunningFunctionTool", "AuthenticatedFunctionTool")
LEADS_TO_AGENTS = ("find_agent", "find_sub_agent", "parent_agent", "root_agent")


def agent_kind(value: Value) -> AgentKind | None:
    """ADK's other agents, such as `BaseAgent` and `RemoteA2aAgent`, count as custom."""
    adk_type = (isinstance(value, Instance) and value.adk_type) or ""
    return _AGENT_KINDS.get(adk_type, "custom" if adk_type.endswith("Agent") else None)


def agents_among(value: Value) -> list[Instance]:
    return [each for each in options(value) if isinstance(each, Instance) and agent_kind(each)]


def setting(instance: Instance, name: str) -> Value:
    """A field as given, as its class presets it, or `None`."""
    if name in instance.attributes:
        return instance.attributes[name]
    cls = instance.type
    preset = (objects.class_member(cls.lineage, name) if isinstance(cls, Class) else None) or NONE
    return join(preset, UNKNOWN) if instance.open else preset


def listed(instance: Instance, name: str) -> tuple[list[Value], bool]:
    """Everything that may be in a list field, and whether exactly that is."""
    value = setting(instance, name)
    items, exact = ([], True) if value == NONE else members(value)
    found = [each for item in items for each in options(item)]
    return found, exact and len(found) == len(items) and not instance.escaped


def lists_all(instance: Instance, name: str) -> bool:
    """Whether the field holds nothing besides what `listed` gives, though perhaps less."""
    return is_bounded(setting(instance, name)) and not instance.escaped


def callbacks(instance: Instance, name: str) -> list[Value]:
    """Each callback that may be set, with `UNKNOWN` for any others."""
    found: list[Value] = [UNKNOWN] if instance.escaped else []
    for value in options(setting(instance, name)):
        if isinstance(value, Items):
            found += value.items if is_bounded(value) else [*value.items, UNKNOWN]
        elif value != NONE:
            found.append(value)
    return found


def own_methods(instance: Instance) -> list[str]:
    """What the project's subclass defines or overrides, other than how it is built."""
    lineage = instance.type.lineage if isinstance(instance.type, Class) else []
    names = (
        name
        for cls in lineage
        for name, member in cls.scope.names.items()
        if any(isinstance(each, Function) for each in options(member))
    )
    return [name for name in dict.fromkeys(names) if name != "__init__"]


def runs_own_code(agent: Instance) -> bool:
    """Whether the agent may do more than its `tools` and `sub_agents` say."""
    return agent_kind(agent) == "custom" or agent.adk_type == "Workflow" or bool(own_methods(agent))


def held_values(agent: Instance) -> list[Value]:
    """What is in any field, such as a custom agent's steps or a workflow's edges."""
    fields = [value for name, value in agent.attributes.items() if name != "tools"]
    return list(reachable(fields, stop=lambda value: agent_kind(value) is not None))


def held_agents(agent: Instance) -> list[Instance]:
    held = held_values(agent)
    found = {each: None for value in held for each in agents_among(value) if each is not agent}
    return sorted(found, key=lambda each: each.serial)
