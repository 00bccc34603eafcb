"""What the interpreter has to know of ADK."""

import re
from dataclasses import replace
from pathlib import Path

from evalset_lsp.core.files import Files
from evalset_lsp.formats.adk.agent import yaml_agents
from evalset_lsp.formats.adk.agent.constructs import FUNCTION_TOOLS, LEADS_TO_AGENTS
from evalset_lsp.python import objects, strings
from evalset_lsp.python.imports import import_roots
from evalset_lsp.python.machine import Framework, Machine
from evalset_lsp.python.source import Site
from evalset_lsp.python.values import NONE, UNKNOWN, Arguments, External, Instance, Value

PACKAGE = "agent"  # the name under which `adk eval` imports an agent's folder
# In every release. Whatever runs an agent has ADK, so importing these cannot fail.
_ALWAYS_THERE = {
    "google.adk": {"Agent", "Runner"},
    "google.adk.agents": {
        *("Agent", "BaseAgent", "LlmAgent"),
        *("LoopAgent", "ParallelAgent", "SequentialAgent"),
    },
    "google.adk.runners": {"InMemoryRunner", "Runner"},
    "google.adk.sessions": {"InMemorySessionService", "Session"},
    "google.adk.tools": {"AgentTool", "BaseTool", "FunctionTool", "ToolContext"},
    "google.genai": {"types"},
}


def _call(machine: Machine, callee: External, arguments: Arguments, at: Site) -> Value:
    first = arguments.get(0, "config_path")
    if callee.last == "from_config":
        path = strings.as_path(first)
        return yaml_agents.load(machine, path) if path and path.is_absolute() else UNKNOWN
    if callee.last == "__init__" and isinstance(first, Instance):
        objects.initialise(machine, first, replace(arguments, positional=()), at)
        return NONE
    if callee.last == "inject_session_state":
        return UNKNOWN
    instance = Instance(callee, at)
    objects.initialise(machine, instance, arguments, at)
    return instance


_ADK = Framework(
    call=_call,
    package_name=PACKAGE,
    always_there=_ALWAYS_THERE,
    changes_agent=re.compile(r"\.(?:tools|sub_agents)(?:\.(?:append|extend|insert)| *\+?=)"),
    list_fields=("tools", "sub_agents", "plugins"),
    wrapped_fields={"AgentTool": "agent", **dict.fromkeys(FUNCTION_TOOLS, "func")},
    harmless_methods=("run", "run_async", "run_live", "close"),
    leads_to_agents=LEADS_TO_AGENTS,
)


def adk_machine(files: Files, root: Path, agent_folder: Path | None) -> Machine:
    return Machine(files, _ADK, import_roots(root, agent_folder), agent_folder)
