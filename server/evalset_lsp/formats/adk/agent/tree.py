"""Describes the agents and tools that the interpreter's objects stand for."""

import ast
from dataclasses import replace
from functools import partial

from evalset_lsp.formats.adk.agent import builtin_tools, signatures, toolsets
from evalset_lsp.formats.adk.agent.constructs import (
    FUNCTION_TOOLS,
    agent_kind,
    agents_among,
    callbacks,
    held_agents,
    held_values,
    listed,
    lists_all,
    own_methods,
    runs_own_code,
    setting,
)
from evalset_lsp.formats.adk.agent.custom_agents import relays_only
from evalset_lsp.formats.adk.agent.facts import ANY_TOOL, Agent, Parameter, Tool
from evalset_lsp.formats.adk.agent.models import read_model
from evalset_lsp.formats.adk.agent.placeholders import find_placeholders
from evalset_lsp.python import objects
from evalset_lsp.python.effects import Conduct, Conducts
from evalset_lsp.python.machine import Machine
from evalset_lsp.python.source import Site
from evalset_lsp.python.values import (
    HOLE,
    NONE,
    UNKNOWN,
    Class,
    Const,
    External,
    Function,
    Instance,
    Text,
    Value,
    join,
    options,
    string,
    truth,
)

# The tools that a value may stand for, and whether it is exactly those. It is never any other:
# a name with `*` stands in for those that cannot be read.
_Found = tuple[list[Tool], bool]
_TOOL_MODES = ("task", "single_turn")


def _names(value: Value) -> list[str]:
    return [name for each in options(value) if (name := string(each))]


def _patterns(name: Value) -> list[str]:
    """The names that `name` may be, with `*` for what is unknown."""
    texts = (each.value if isinstance(each, Text) else string(each) for each in options(name))
    return [(text or HOLE).replace(HOLE, "*") for text in texts]


def _is_pattern(tool: Tool) -> bool:
    return "*" in tool.name


class Tree:
    def __init__(self, machine: Machine, conducts: Conducts) -> None:
        self._machine = machine
        self._conducts = conducts
        self.agents: dict[Instance, Agent] = {}

    def root(self, candidates: list[Instance], certain: bool) -> Agent:
        """One agent that has whatever any of the candidates has."""
        described = [self._agent(each) for each in candidates]
        for instance, agent in zip(candidates, described, strict=True):
            shared = find_placeholders(setting(instance, "global_instruction"))
            own = {each.key for each in agent.placeholders}
            agent.placeholders += [each for each in shared if each.key not in own]
        first = described[0]
        if certain and len(described) == 1:
            return first
        tools = [tool for agent in described for tool in agent.tools]
        return replace(
            first,
            name=first.name if certain and len({a.name for a in described}) == 1 else None,
            tools=_distinct(tools if certain else [*map(_unsure, tools)]),
            sub_agents=list({sub: None for agent in described for sub in agent.sub_agents}),
            all_tools_known=False,
            all_sub_agents_known=False,
            placeholders=[],
            other_tools=tuple(
                tool
                for agent in described
                for tool in (agent.other_tools if agent.other_tools is not None else [ANY_TOOL])
            )
            if certain
            else None,
        )

    def _agent(self, instance: Instance) -> Agent:
        if instance in self.agents:
            return self.agents[instance]
        name = setting(instance, "name")
        is_literal = isinstance(name, Text) and len(name.sites) == 1
        site = name.sites[0] if isinstance(name, Text) and is_literal else instance.site
        site = site if site.source is instance.site.source else instance.site
        description = string(setting(instance, "description")) or ""
        kind = agent_kind(instance) or "custom"
        agent = self.agents[instance] = Agent(string(name), kind, site.location, description)
        if isinstance(schema := setting(instance, "state_schema"), Class):
            agent.state_schema = Site(schema.scope.source, schema.node).location
        agent.shows_thoughts = kind == "llm" and _shows_thoughts(instance)
        agent.guards_tools = bool(callbacks(instance, "before_tool_callback"))
        agent.edits_results = bool(callbacks(instance, "after_tool_callback"))
        agent.llm = read_model(instance) if kind == "llm" else None

        values, exact = listed(instance, "sub_agents")
        children = [child for value in values for child in agents_among(value)]
        agent.all_sub_agents_known = exact and len(children) == len(values)
        all_listed = all(agent_kind(each) or each == NONE for each in values)
        agent.other_tools = () if all_listed and lists_all(instance, "sub_agents") else None
        if runs_own_code(instance):
            children = list(dict.fromkeys([*children, *held_agents(instance)]))
        agent.sub_agents = [self._agent(child) for child in children]
        if kind == "llm":
            self._add_tools(agent, instance, children)
            if not runs_own_code(instance) and not instance.escaped:
                agent.placeholders = find_placeholders(setting(instance, "instruction"))
        if runs_own_code(instance):
            agent.all_tools_known = agent.all_sub_agents_known = False
            held = (each for each in held_values(instance) if _is_function_tool(each))
            agent.node_tools = [tool for each in held for tool in self._tools(each, None)[0]]
            if not relays_only(instance, children):
                agent.other_tools = None
        return agent

    def _add_tools(self, agent: Agent, instance: Instance, children: list[Instance]) -> None:
        values, known = listed(instance, "tools")
        # The transfer tool counts as another tool in some releases and not in others.
        several = True if known and len(values) > 1 else None if children or not known else False
        tools = [] if lists_all(instance, "tools") and not instance.open else [ANY_TOOL]
        for value in values:
            found, exact = self._tools(value, several)
            tools += found
            known &= exact
        for child in children:
            mode = setting(child, "mode")
            is_unknown = any(each != NONE and string(each) is None for each in options(mode))
            if is_unknown or any(each in _TOOL_MODES for each in _names(mode)):
                found, exact = self._agent_tools(child, setting(child, "name"))
                tools += found
                known &= exact
            known &= mode == NONE or string(mode) is not None
        mode = setting(instance, "mode")
        if "task" in _names(mode):
            tools.append(builtin_tools.FINISH_TASK)
        if (schema := setting(instance, "output_schema")) != NONE and (values or children):
            fields = signatures.model_fields(self._machine, schema)
            doc = "Gives the final answer in the shape of `output_schema`."
            tools.append(Tool("set_model_response", parameters=fields, doc=doc))
        if isinstance(setting(instance, "code_executor"), Instance):
            tools.append(builtin_tools.CODE_EXECUTION)
        agent.tools = _distinct([tool for tool in tools if not _is_pattern(tool)])
        if agent.other_tools is not None:
            agent.other_tools = tuple(filter(_is_pattern, tools))
        # An unknown sub-agent could be one of those that become a tool.
        agent.all_tools_known = known and agent.all_sub_agents_known and not instance.open

    def _tools(self, value: Value, several: bool | None) -> _Found:
        match value:
            case Function():
                return self._function_tools(value, value.name)
            case External() if value.is_adk and value.last in builtin_tools.BUILTIN_TOOLS:
                tool = builtin_tools.BUILTIN_TOOLS[value.last]
                return [tool] if tool else [], True
            case Instance() if value.adk_type:
                tools, exact = self._object_tools(value, several)
                if value.open or value.escaped:
                    return [*map(_unsure, tools), ANY_TOOL], False
                if own_methods(value) and not toolsets.is_toolset(value):
                    return [_unsure(tool) for tool in tools], False
                return tools, exact
        return [] if value == NONE else [ANY_TOOL], False

    def _object_tools(self, instance: Instance, several: bool | None) -> _Found:
        adk_type, name = instance.adk_type or "", setting(instance, "name")
        if adk_type in FUNCTION_TOOLS:
            function = setting(instance, "func")
            if isinstance(function, External):
                return self._tools(function, several)
            functions = [each for each in options(function) if isinstance(each, Function)]
            found = [self._function_tools(each, name) for each in functions]
            tools = [tool for each, _ in found for tool in each]
            if len(functions) < len(options(function)):
                tools += [Tool(each) for each in _patterns(name)]
            if adk_type == "LongRunningFunctionTool":
                ends = all(map(_returns_nothing, functions))
                tools = [replace(tool, is_long_running=True, ends_turn=ends) for tool in tools]
            if (confirms := setting(instance, "require_confirmation")) == Const(True):
                tools = [replace(tool, needs_confirmation=True) for tool in tools]
            if truth(confirms) is not False:
                tools.append(builtin_tools.REQUEST_CONFIRMATION)
            if adk_type == "AuthenticatedFunctionTool":
                tools = [*map(_unsure, tools), builtin_tools.REQUEST_CREDENTIAL]
            # ADK declares the function's name but dispatches on the tool's.
            if isinstance(function, Function) and function.name != name:
                tools += [Tool(each) for each in _patterns(function.name)]
            return tools, isinstance(function, Function) and function.name == name and found[0][1]
        if adk_type == "AgentTool":
            wrapped = setting(instance, "agent")
            found = [self._agent_tools(each, name) for each in agents_among(wrapped)]
            tools = [tool for each, _ in found for tool in each]
            if len(found) < len(options(wrapped)):
                tools += [Tool(each) for each in _patterns(name)]
            return tools, bool(agent_kind(wrapped)) and found[0][1]
        if agent_kind(instance):
            tools = self._agent_tools(instance, name)[0]
            return [replace(each, conduct=self._of_nodes(instance)) for each in tools], False
        if adk_type in builtin_tools.BUILTIN_TOOLS:
            return _builtin(instance, builtin_tools.BUILTIN_TOOLS[adk_type], several)
        if toolsets.is_toolset(instance):
            describe = partial(self._tools, several=several)
            return toolsets.offered(self._machine, instance, lambda each: describe(each)[0]), False
        tools, exact = _named_tool(instance)
        lineage = instance.type.lineage if isinstance(instance.type, Class) else []
        if isinstance(run := objects.class_member(lineage, "run_async"), Function):
            conduct = self._conducts.of(replace(run, bound=(instance,)))
            tools = [replace(tool, conduct=conduct) for tool in tools]
        return tools, exact

    def _of_nodes(self, workflow: Instance) -> Conduct:
        """A workflow's functions cannot be mocked one by one, so their effect is its own."""
        functions = (each for each in held_values(workflow) if isinstance(each, Function))
        return next((c for c in map(self._conducts.of, functions) if c.effect), Conduct())

    def _function_tools(self, function: Function, name: Value) -> _Found:
        original = signatures.unwrapped(function)
        parameters = signatures.function_parameters(self._machine, original)
        takes_any = original.node.args.kwarg is not None
        doc, location = string(function.doc) or "", original.site.location
        if function in self._machine.released and "__name__" in self._machine.loose_attributes:
            name = join(name, UNKNOWN)
        tool = Tool("", "function", parameters, takes_any, doc, location)
        tool = replace(
            tool,
            conduct=self._conducts.of(function),
            returns=signatures.return_type(self._machine, original),
            samples=signatures.result_samples(original),
        )
        return [replace(tool, name=each) for each in _patterns(name)], string(name) is not None

    def _agent_tools(self, instance: Instance, name: Value) -> _Found:
        agent, parameters = self._agent(instance), self._agent_inputs(instance)
        tools = [
            Tool(each, "agent", parameters, False, agent.description, agent.location, agent)
            for each in _patterns(name)
        ]
        return tools, string(name) is not None

    def _agent_inputs(
        self, instance: Instance, above: tuple[Instance, ...] = ()
    ) -> tuple[Parameter, ...] | None:
        schema = setting(instance, "input_schema")
        if isinstance(schema, Class):
            return signatures.model_fields(self._machine, schema)
        if schema != NONE or instance.escaped:
            return None
        request = (builtin_tools.text_parameter("request"),)
        if agent_kind(instance) == "llm":
            return request
        # Newer releases take the schema of the first sub-agent, and older ones do not.
        children, exact = listed(instance, "sub_agents")
        for child in children[:1]:
            if not isinstance(child, Instance) or child in above:
                return None
            if self._agent_inputs(child, (*above, instance)) != request:
                return None
        return request if exact else None


def _is_function_tool(value: Value) -> bool:
    return isinstance(value, Instance) and value.adk_type in FUNCTION_TOOLS


def _shows_thoughts(agent: Instance) -> bool:
    planner = setting(agent, "planner")
    owner = planner if isinstance(planner, Instance) else agent
    keywords = (each for each in ast.walk(owner.site.node) if isinstance(each, ast.keyword))
    return owner.adk_type == "PlanReActPlanner" or any(
        each.arg == "include_thoughts" and getattr(each.value, "value", None) is True
        for each in keywords
    )


def _returns_nothing(function: Function) -> bool:
    node = signatures.unwrapped(function).node
    returned = (each.value for each in ast.walk(node) if isinstance(each, ast.Return))
    return not isinstance(node, ast.Lambda) and all(
        value is None or (isinstance(value, ast.Constant) and value.value is None)
        for value in returned
    )


def _builtin(instance: Instance, tool: Tool | None, several: bool | None) -> _Found:
    if tool is None:
        return [], True
    bypass = truth(setting(instance, "bypass_multi_tools_limit"))
    if tool.name not in builtin_tools.BYPASSED or False in (bypass, several):
        return [tool], True
    return [builtin_tools.BYPASSED[tool.name]], bool(bypass and several)


def _named_tool(instance: Instance) -> _Found:
    """What the arguments of any other tool give away."""
    name, location = setting(instance, "name"), instance.site.location
    doc = string(setting(instance, "description")) or ""
    retrieves = instance.adk_type in builtin_tools.RETRIEVAL_TOOLS
    exact = retrieves and string(name) is not None
    # Only some releases declare the query as required.
    query = (replace(builtin_tools.text_parameter("query"), required=False),) if retrieves else None
    tools = [Tool(each, parameters=query, doc=doc, location=location) for each in _patterns(name)]
    keeps_name = instance.adk_type in (*builtin_tools.RETRIEVAL_TOOLS, "BaseTool", "LangchainTool")
    return tools if keeps_name else [*tools, ANY_TOOL], exact


def _unsure(tool: Tool) -> Tool:
    return replace(tool, parameters=None, returns=None)


def _distinct(tools: list[Tool]) -> list[Tool]:
    """One tool for each name. Where two share it, nobody knows whose parameters count."""
    by_name: dict[str, Tool] = {}
    for tool in tools:
        first = by_name.setdefault(tool.name, tool)
        if tool.conduct.effect and not first.conduct.effect:
            by_name[tool.name] = replace(first, conduct=tool.conduct)
        if first.parameters != tool.parameters:
            by_name[tool.name] = _unsure(by_name[tool.name])
    return list(by_name.values())
