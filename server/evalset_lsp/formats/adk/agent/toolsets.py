"""The tools that a toolset may offer, as far as its filter, prefix or own code tell."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from evalset_lsp.formats.adk.agent.builtin_tools import BIGQUERY_TOOLS
from evalset_lsp.formats.adk.agent.constructs import listed, lists_all, own_methods, setting
from evalset_lsp.formats.adk.agent.facts import ANY_TOOL, Tool
from evalset_lsp.python import calls, objects
from evalset_lsp.python.machine import GAVE_UP, Condition, Machine
from evalset_lsp.python.values import (
    NONE,
    UNKNOWN,
    Arguments,
    External,
    Instance,
    Value,
    is_bounded,
    members,
    options,
    string,
    truth,
)

# Those that offer exactly the names that their `tool_filter` lets through.
_FILTERED = frozenset(
    {"McpToolset", "MCPToolset", "OpenAPIToolset", "APIHubToolset", "GoogleApiToolset"}
    | {"BigQueryToolset", "PubSubToolset", "DataAgentToolset", "CalendarToolset", "GmailToolset"}
    | {"DocsToolset", "SheetsToolset", "SlidesToolset", "YoutubeToolset"}
)
# Those that filter too, and then add to each name.
_RENAMING = frozenset(
    {"SpannerToolset", "SpannerAdminToolset", "BigtableToolset", "MongoDbToolset"}
    | {"GCSToolset", "GCSAdminToolset"}
)
_STEPS_PER_TOOLSET = 20_000

Describe = Callable[[Value], list[Tool]]


def is_toolset(instance: Instance) -> bool:
    return "toolset" in (instance.adk_type or "").lower()


def offered(machine: Machine, toolset: Instance, describe: Describe) -> list[Tool]:
    """Every tool that it may offer. A name with `*` stands in for those that cannot be read."""
    tools = _unprefixed(machine, toolset, describe)
    prefixes = [
        "" if truth(each) is False else f"{name}_" if (name := string(each)) else "*"
        for each in options(setting(toolset, "tool_name_prefix"))
    ]
    return [
        # ADK's own calls, such as the one that asks for a confirmation, get no prefix.
        tool if tool.name.startswith("adk_") else replace(tool, name=prefix + tool.name)
        for prefix in prefixes
        for tool in tools
    ]


def _unprefixed(machine: Machine, toolset: Instance, describe: Describe) -> list[Tool]:
    kind = toolset.adk_type
    if "get_tools" in own_methods(toolset):
        return _described(_own_tools(machine, toolset), describe)
    if kind == "SkillToolset":
        return [Tool("*_skill*"), *_described(setting(toolset, "additional_tools"), describe)]
    names = [string(each) for each in listed(toolset, "tool_filter")[0]]
    tools = [Tool(name, location=toolset.site.location) for name in names if name]
    # An empty filter lets everything through.
    is_closed = all(names) and truth(setting(toolset, "tool_filter")) and not own_methods(toolset)
    is_closed = is_closed and lists_all(toolset, "tool_filter")
    # Another class of this name is made from Google's API description.
    is_adks = isinstance(toolset.type, External) and "google_api_tool" not in toolset.type.name
    if kind == "BigQueryToolset" and is_adks:
        known = {tool.name: tool for tool in BIGQUERY_TOOLS}
        return [known.get(each.name, each) for each in tools] if is_closed else [*known.values()]
    if not (is_closed and kind in _FILTERED | _RENAMING):
        return [*tools, ANY_TOOL]
    if truth(setting(toolset, "use_mcp_resources")) is not False:
        tools.append(Tool("load_mcp_resource"))
    return [Tool(f"*{tool.name}*") for tool in tools] if kind in _RENAMING else tools


def _own_tools(machine: Machine, toolset: Instance) -> Value:
    probes_only, machine.probes_only = machine.probes_only, False
    result = UNKNOWN
    with suppress(*GAVE_UP), machine.budget(_STEPS_PER_TOOLSET), machine.under(Condition()):
        method = objects.get_attribute(machine, toolset, "get_tools", toolset.site)
        result = calls.call(machine, method, Arguments((UNKNOWN,)), toolset.site)
    machine.probes_only = probes_only
    return result


def _described(tools: Value, describe: Describe) -> list[Tool]:
    values = [each for item in members(tools)[0] for each in options(item) if each != NONE]
    found = [tool for value in values for tool in describe(value)]
    return found if is_bounded(tools) else [*found, ANY_TOOL]
