"""What is known about an agent from its source. `None` always means unknown."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Literal

from evalset_lsp.core.difference import Prose
from evalset_lsp.core.location import Location
from evalset_lsp.python.effects import Conduct

JsonKind = Literal["string", "integer", "number", "boolean", "array", "object", "null"]
OtherExport = Literal["app", "get_agent_async"]


@dataclass(frozen=True)
class ValueType:
    """The JSON values that fit an annotation."""

    kinds: frozenset[JsonKind]
    choices: tuple[Any, ...] | None = None  # Literal or enum values
    items: "ValueType | None" = None
    fields: "tuple[Parameter, ...] | None" = None  # of a pydantic model


@dataclass(frozen=True)
class Parameter:
    name: str
    required: bool
    type: ValueType | None = None
    declaration: str = ""  # as written: `cabin: Cabin = "economy"`
    doc: Prose = ""
    location: Location | None = None


@dataclass(frozen=True, eq=False)
class Tool:
    name: str
    # "agent" is an AgentTool; "model" runs inside the model and never appears as a call.
    kind: Literal["function", "agent", "model"] = "function"
    parameters: tuple[Parameter, ...] | None = None  # less tool_context
    takes_any_argument: bool = False  # **kwargs
    doc: Prose = ""
    location: Location | None = None
    agent: "Agent | None" = None  # inside an AgentTool
    is_long_running: bool = False
    ends_turn: bool = False  # long-running, and with no result for the model to answer
    varies_by_release: bool = False  # from a toolset of ADK's, to which a newer one may add
    declared_in: str = ""  # the run or inspection that its parameters come from, if any
    conduct: Conduct = field(default_factory=Conduct)
    needs_confirmation: bool = False  # for every call
    returns: ValueType | None = None
    samples: tuple[Any, ...] = ()  # of its results, as far as its `return` statements spell them


ANY_TOOL = Tool("*")


@dataclass(frozen=True)
class Placeholder:
    """A `{key}` that ADK must fill from the session state. `{key?}` is not one."""

    key: str
    location: Location | None = None
    after_dollar: bool = False  # written `${key}`, which newer ADK leaves alone


@dataclass(frozen=True)
class NamedTool:
    """A name that an instruction speaks of as that of a tool."""

    name: str
    locations: tuple[Location, ...]


@dataclass(frozen=True)
class Connection:
    """An option of a model that may decide where requests go, or with which key."""

    option: str  # "**" for any that cannot be read
    variable: str | None = None  # of the environment, if the value is read from one
    address: str | None = None


@dataclass(frozen=True)
class Model:
    name: str
    variable: str | None = None  # of the environment, which replaces the name if it is set
    is_lite_llm: bool = False
    connections: tuple[Connection, ...] = ()


@dataclass(eq=False)
class Agent:
    name: str | None
    kind: Literal["llm", "workflow", "custom"]
    location: Location | None = None
    description: Prose = ""
    tools: list[Tool] = field(default_factory=list)
    all_tools_known: bool = True
    node_tools: list[Tool] = field(default_factory=list)  # that it runs itself, as a workflow does
    sub_agents: "list[Agent]" = field(default_factory=list)
    all_sub_agents_known: bool = True
    placeholders: list[Placeholder] = field(default_factory=list)
    prompts: list[Location] = field(default_factory=list)  # the strings that a model reads
    named_tools: list[NamedTool] = field(default_factory=list)
    state_schema: Location | None = None
    guards_tools: bool = False  # a callback may answer a call before its tool does
    edits_results: bool = False  # a callback may change what a tool returned
    shows_thoughts: bool = False  # its replies hold parts marked as thought
    declared_in: str = ""  # the run or inspection that added to what its source shows, if any
    is_listed: bool = False  # on such an occasion, every source of its tools answered
    llm: Model | None = None  # none too if the project has a model class of its own
    # In what an instruction that is a function returns, where ADK fills in nothing.
    unfilled_placeholders: list[Placeholder] = field(default_factory=list)
    # Where its tools or sub-agents are not all known: the only further tools that they may bring,
    # with `*` for each unknown stretch of a name.
    other_tools: tuple[Tool, ...] | None = None

    @property
    def model(self) -> str | None:
        return self.llm.name if self.llm and not self.llm.variable else None

    def unlisted_tools(self, name: str) -> list[Tool]:
        """Those that may have this name, although `tools` lacks it."""
        if self.all_tools_known and self.all_sub_agents_known:
            return []
        others = [ANY_TOOL] if self.other_tools is None else self.other_tools
        return [tool for tool in others if fnmatchcase(name, tool.name)]

    def tree(self, *, inside_tools: bool = False) -> "Iterator[Agent]":
        """This agent and those below it, each once."""
        pending, seen = [self], {self}
        while pending:
            agent = pending.pop(0)
            yield agent
            wrapped = [t.agent for t in agent.tools if t.agent] if inside_tools else []
            for child in (*agent.sub_agents, *wrapped):
                if child not in seen:
                    seen.add(child)
                    pending.append(child)


@dataclass(frozen=True)
class StateUse:
    """Something the code does with a state value that only some types allow."""

    operation: str  # for messages: ".append()"
    kinds: frozenset[JsonKind]  # the types it works on
    location: Location
    certain: bool  # nothing checks, converts or catches, so any other type raises


@dataclass
class StateKey:
    name: str
    locations: list[Location] = field(default_factory=list)  # writes first, then reads
    initial_kind: JsonKind | None = None  # from a guarded assignment, setdefault or .get default
    initial_location: Location | None = None
    uses: list[StateUse] = field(default_factory=list)
    written: bool = False  # by a callback, a tool or output_key
    set_before_model: bool = False  # may be set before the root agent's first model call
    overwritten_first: bool = False  # always replaced before anything can read it
    expects_null: bool = False  # the code tests it for truth, or against None


@dataclass(eq=False)
class AgentFacts:
    folder: Path
    root: Agent | None = None
    app_name: str | None = None  # App(name=...)
    app_name_location: Location | None = None  # its string literal, quotes included
    state: dict[str, StateKey] = field(default_factory=dict)
    # False when something that runs before the first model call could not be followed.
    all_early_state_known: bool = True
    sources: tuple[Path, ...] = ()  # every project file these facts came from
    unparsed: Path | None = None  # the first of them that is broken, or too new for this Python
    # What the module offers in place of a `root_agent`, which older releases insist on.
    only_export: OtherExport | None = None
    own_plugin: Location | None = None  # the first of the App's plugins that the project wrote
