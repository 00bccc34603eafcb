"""Follows the code that ADK calls during a run: callbacks, plugins and tools."""

from dataclasses import dataclass, field

from evalset_lsp.formats.adk.agent import builtin_tools, signatures
from evalset_lsp.formats.adk.agent.constructs import (
    FUNCTION_TOOLS,
    agent_kind,
    callbacks,
    listed,
    lists_all,
    own_methods,
    runs_own_code,
    setting,
)
from evalset_lsp.formats.adk.agent.facts import Tool
from evalset_lsp.formats.adk.agent.state import Ledger, State
from evalset_lsp.python import calls, objects
from evalset_lsp.python.machine import GAVE_UP, Condition, Machine
from evalset_lsp.python.source import Site
from evalset_lsp.python.syntax import parameters_of
from evalset_lsp.python.values import (
    NONE,
    UNKNOWN,
    Arguments,
    Class,
    External,
    Function,
    Handle,
    Instance,
    Probe,
    Text,
    Value,
    escape,
    options,
)

_STEPS_PER_ENTRY = 20_000
# Each callback's parameters, in the order ADK gives them.
_CALLBACKS = {
    "before_agent_callback": ("callback_context",),
    "before_model_callback": ("callback_context", "llm_request"),
    "after_model_callback": ("callback_context", "llm_response"),
    "on_model_error_callback": ("callback_context", "llm_request", "error"),
    "before_tool_callback": ("tool", "args", "tool_context"),
    "after_tool_callback": ("tool", "args", "tool_context", "tool_response"),
    "on_tool_error_callback": ("tool", "args", "tool_context", "error"),
    "after_agent_callback": ("callback_context",),
}
# The instruction is filled in before `before_model_callback` runs, so that one is too late.
_BEFORE_INSTRUCTION = ("on_user_message_callback", "before_run_callback", "before_agent_callback")
_BEFORE_MODEL = (*_BEFORE_INSTRUCTION, "before_model_callback")
_CONTEXT_NAMES = ("callback_context", "tool_context", "invocation_context", "ctx", "context")
_ADDED_BY_REQUEST = {
    "request_confirmation": builtin_tools.REQUEST_CONFIRMATION,
    "request_credential": builtin_tools.REQUEST_CREDENTIAL,
}


@dataclass
class Runtime:
    machine: Machine
    ledger: Ledger
    # Agents whose tools may change during a run; `None` stands for all of them.
    changing: set[Instance | None] = field(default_factory=set)
    added_tools: dict[Instance | None, list[Tool]] = field(default_factory=dict)
    agents_may_change: bool = False  # in more than their tools
    # What each agent's instructions return, if they are functions.
    instructions: dict[Instance, list[Value]] = field(default_factory=dict)
    follows_everything: bool = False
    owner: Instance | None = None  # the agent whose code is being followed

    def follow(self, roots: list[Instance], agents: list[Instance], apps: list[Instance]) -> None:
        texts = (module.scope.source.text for module in self.machine.modules.values())
        # Code that may give an agent more tools is worth following even where it has no context.
        self.follows_everything = any(map(self.machine.framework.changes_agent.search, texts))
        self.machine.is_running = True
        # Below a workflow, any agent may have run before the one whose instruction matters.
        all_early = any(agent_kind(root) != "llm" for root in roots)
        for app in apps:
            plugins = [each for each in listed(app, "plugins")[0] if each != NONE]
            for plugin in plugins if lists_all(app, "plugins") else [*plugins, UNKNOWN]:
                self._plugin(plugin, all_early)
        for agent in agents:
            self.owner = agent
            for name, parameters in _CALLBACKS.items():
                self.ledger.early = all_early or (agent in roots and name in _BEFORE_INSTRUCTION)
                self.ledger.first = agent in roots and name in _BEFORE_MODEL
                for callback in callbacks(agent, name):
                    self._enter(callback, Arguments(tuple(map(self._stand_in, parameters))))
            self.ledger.early, self.ledger.first = all_early or agent in roots, False
            self._own_code(agent)
            self.ledger.early = all_early
            self._output(agent)
        self.ledger.first = False
        for agent in agents:
            self.owner = agent
            for tool in listed(agent, "tools")[0]:
                self._tool(tool)

    def _stand_in(self, parameter: str) -> Value:
        if parameter in _CONTEXT_NAMES:
            return _Context(self)
        if parameter == "agent":
            return _RunningAgent(self)
        return _Request(self) if parameter == "llm_request" else UNKNOWN

    def _enter(self, callee: Value, arguments: Arguments) -> Value:
        machine = self.machine
        machine.probes_only = not (self.follows_everything or self.ledger.first)
        self.ledger.begin_call()
        sites = [each.site for each in options(callee) if isinstance(each, Function | Instance)]
        if not sites:
            escape(*arguments.values)
            return UNKNOWN
        try:
            with machine.budget(_STEPS_PER_ENTRY), machine.under(Condition()):
                return calls.call(machine, callee, arguments, sites[0])
        except GAVE_UP:
            escape(callee, *arguments.values)
            return UNKNOWN

    def _method(self, instance: Instance, name: str) -> None:
        """Call a method that ADK calls, telling its parameters by their names."""
        cls = instance.type
        member = objects.class_member(cls.lineage, name) if isinstance(cls, Class) else None
        for each in options(member or UNKNOWN):
            if not isinstance(each, Function):
                escape(_Context(self), _Request(self))
                continue
            signature = signatures.unwrapped(each).node.args
            names = [node.arg for node, _ in parameters_of(signature)][1:]
            if signature.kwarg:
                names += ["callback_context", "invocation_context", "tool_context", "llm_request"]
            self._enter(each, Arguments((instance,), {n: self._stand_in(n) for n in names}))

    def _plugin(self, plugin: Value, all_early: bool) -> None:
        self.ledger.early = self.ledger.first = True
        if not isinstance(plugin, Instance) or not plugin.adk_type:
            escape(_Context(self), _Request(self))
            return
        if plugin.adk_type not in (*builtin_tools.INERT_PLUGINS, "BasePlugin"):
            self.ledger.lose_track()
        names = [name for name in own_methods(plugin) if name.endswith("_callback")]
        for name in sorted(names, key=lambda each: each not in _BEFORE_MODEL):
            self.ledger.first = name in _BEFORE_MODEL
            self.ledger.early = name in _BEFORE_INSTRUCTION or all_early
            self._method(plugin, name)

    def _own_code(self, agent: Instance) -> None:
        children, exact = listed(agent, "sub_agents")
        if runs_own_code(agent):
            self.ledger.lose_track()
        elif not exact or not all(map(agent_kind, children)):
            # An LLM agent's sub-agents run only after its own first model call.
            self.ledger.early &= agent_kind(agent) != "llm"
            self.ledger.lose_track()
        if "_run_async_impl" in own_methods(agent):
            self._method(agent, "_run_async_impl")
        for name in ("global_instruction", "instruction"):
            if isinstance(provider := setting(agent, name), Function):
                text = self._enter(provider, Arguments((_Context(self),)))
                self.instructions.setdefault(agent, []).append(text)

    def _output(self, agent: Instance) -> None:
        key = setting(agent, "output_key")
        if key != NONE:
            at = key.sites[0] if isinstance(key, Text) and key.sites else agent.site
            value = Text("") if setting(agent, "output_schema") == NONE else UNKNOWN
            self.ledger.write(key, value, at)

    def _tool(self, tool: Value) -> None:
        if isinstance(tool, Instance):
            for name in own_methods(tool):
                if name in ("run_async", "process_llm_request"):
                    self._method(tool, name)
            if tool.adk_type in FUNCTION_TOOLS:
                for function in options(setting(tool, "func")):
                    self._tool(function)
        elif isinstance(tool, Function):
            original = signatures.unwrapped(tool)
            contexts = signatures.context_parameters(self.machine, original)
            if contexts or self.follows_everything:
                parameters = parameters_of(original.node.args)[len(original.bound) :]
                given = {
                    node.arg: UNKNOWN for node, _ in parameters if node.arg not in tool.keywords
                }
                self._enter(tool, Arguments((), given | dict.fromkeys(contexts, _Context(self))))
            else:
                escape(tool)
        elif not (isinstance(tool, External) and tool.is_adk):
            self.ledger.lose_track()


@dataclass(eq=False)
class _Context(Probe):
    """A callback, tool or invocation context, or the session or actions that it leads to."""

    runtime: Runtime

    def attribute(self, name: str, at: Site) -> Value:
        if name in ("state", "_state", "state_delta"):
            return State(self.runtime.ledger)
        if name in ("session", "actions", "_event_actions") or name.endswith("invocation_context"):
            return self
        if name in _ADDED_BY_REQUEST:
            runtime = self.runtime
            runtime.added_tools.setdefault(runtime.owner, []).append(_ADDED_BY_REQUEST[name])
        elif name in ("save_artifact", "artifact_service", "session_service", "run_node"):
            self.escape()
        return _RunningAgent(self.runtime) if name == "agent" else UNKNOWN

    def set_attribute(self, name: str) -> None:
        if name in ("state", "_state", "state_delta", "session"):
            self.runtime.ledger.lose_track()

    def escape(self) -> None:
        self.runtime.ledger.lose_track()


@dataclass(eq=False)
class _Request(Handle):
    """The request about to go to the model, or its `config`."""

    runtime: Runtime

    def attribute(self, name: str, at: Site) -> Value:
        self.set_attribute(name if name != "config" else "")
        return self if name == "config" else UNKNOWN

    def set_attribute(self, name: str) -> None:
        if name in ("tools", "tools_dict", "append_tools", "config"):
            self.escape()

    def escape(self) -> None:
        self.runtime.changing.add(self.runtime.owner)


@dataclass(eq=False)
class _RunningAgent(Probe):
    runtime: Runtime

    def attribute(self, name: str, at: Site) -> Value:
        if name in ("tools", "sub_agents", "find_agent", "find_sub_agent"):
            self.escape()
        return self if name in ("parent_agent", "root_agent") else UNKNOWN

    def set_attribute(self, name: str) -> None:
        if name.endswith("instruction"):
            self.runtime.ledger.all_early_known = False  # so is what its placeholders need
        elif name not in ("model", "description"):
            self.escape()

    def escape(self) -> None:
        self.runtime.agents_may_change = True
