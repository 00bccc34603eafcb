"""What the rules know besides the file itself: the ADK release, the config and the agent."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from evalset_lsp.core.digest import digest
from evalset_lsp.core.files import Files, tracked
from evalset_lsp.core.project import find_interpreter
from evalset_lsp.expectations.matchers import is_true
from evalset_lsp.formats.adk.agent.builtin_tools import TRANSFER_TO_AGENT
from evalset_lsp.formats.adk.agent.facts import Agent, AgentFacts, Model, Tool
from evalset_lsp.formats.adk.agent.learning import with_declarations
from evalset_lsp.formats.adk.agent.reader import read_agent
from evalset_lsp.formats.adk.conversation import CaseView, TurnView
from evalset_lsp.formats.adk.criteria import Config, Criterion, config_in_force
from evalset_lsp.formats.adk.metrics import CALLS, FINAL_STATE, PARAMETER_MATCH, TRAJECTORY
from evalset_lsp.formats.adk.models import Judge, agent_models, own_judge
from evalset_lsp.formats.adk.pairing import Pairing
from evalset_lsp.formats.adk.versions import AdkVersion
from evalset_lsp.formats.interface.evalfile import Source
from evalset_lsp.python.effects import Effect

TRANSFER = TRANSFER_TO_AGENT.name
ADKS_OWN = (TRANSFER, "set_model_response", "finish_task")  # it adds these tools by itself


@dataclass(frozen=True, eq=False)
class Project:
    """The same object for as long as nothing that it was made from changes."""

    version: AdkVersion
    config: Config
    candidates: tuple[Path, ...]  # agent folders; exactly one means that the agent is found
    agent: AgentFacts | None
    transfers_in_code: bool  # a tool or callback may hand over without a visible call
    folder: Path = Path()  # of the set
    compares_state: bool = False  # the `compare_final_state` setting
    agent_name: str | None = None  # of the sub-agent that is evaluated
    models: tuple[Model, ...] = ()  # the root agent's first
    registers_models: bool = False  # so that any name may resolve
    mock_tools: Sequence[str] = ()  # the setting, which may be `ALL`

    @cached_property
    def judge(self) -> Judge:
        return own_judge(self.models, self.version)

    @cached_property
    def trajectory(self) -> Criterion | None:
        """The criterion that compares tool calls, if one is in force."""
        config = self.config
        listed = (config.scoring(TRAJECTORY), config.own(CALLS), config.scoring(PARAMETER_MATCH))
        return next((criterion for criterion in listed if criterion and criterion.match_type), None)

    def match_type(self, case: CaseView, turn: TurnView) -> str | None:
        """Under `trajectory`. Only `calls` lets a case or a turn choose."""
        criterion = self.trajectory
        chosen = case.own_match_type(turn) if criterion and criterion.own else None
        return chosen or (criterion.match_type if criterion else None)

    @cached_property
    def wants_equal_arguments(self) -> bool:
        criterion = self.trajectory
        if criterion is None or not criterion.is_trajectory:
            return False
        can_ignore = criterion.own or self.version.has_key("ToolTrajectoryCriterion.ignore_args")
        return not (can_ignore and is_true(criterion.ref.field("ignore_args").value))

    @cached_property
    def compares_arguments(self) -> bool:
        by_parameter = self.config.scoring(PARAMETER_MATCH)
        exactly = by_parameter and by_parameter.ref.field("args_matcher").value is None
        return self.wants_equal_arguments or bool(exactly)

    @cached_property
    def agents(self) -> list[Agent]:
        """Those whose calls a run can see, beginning with the one that is evaluated."""
        tree = list(self.agent.root.tree()) if self.agent and self.agent.root else []
        if self.agent_name is None:
            return tree
        chosen = next((agent for agent in tree if agent.name == self.agent_name), None)
        if chosen is None:
            return []
        # A sub-agent keeps its parent, and may hand over to it.
        parents = [agent for agent in tree if chosen in agent.sub_agents]
        can_leave = chosen.kind == "llm" and any(each.kind == "llm" for each in parents)
        can_leave |= self.transfers_in_code
        return list(dict.fromkeys([*chosen.tree(), *(tree if can_leave else ())]))

    @cached_property
    def all_agents(self) -> list[Agent]:
        root = self.agent and self.agent.root
        return list(root.tree(inside_tools=True)) if root and self.agents else []

    @cached_property
    def tools(self) -> dict[str, list[tuple[Agent, Tool]]]:
        by_name: dict[str, list[tuple[Agent, Tool]]] = {}
        for agent in self.agents:
            for tool in agent.tools:
                by_name.setdefault(tool.name, []).append((agent, tool))
        return by_name

    @cached_property
    def inner_tools(self) -> dict[str, Tool]:
        """Those inside an `AgentTool`, at any depth. ADK records none of their calls."""
        return {tool.name: tool for agent in self.inner_agents for tool in agent.tools}

    @cached_property
    def inner_agents(self) -> list[Agent]:
        wrapped = (tool.agent for agent in self.agents for tool in agent.tools if tool.agent)
        return list(dict.fromkeys(a for each in wrapped for a in each.tree(inside_tools=True)))

    @cached_property
    def every_tool(self) -> dict[str, Tool]:
        """By name, at any depth. Of two that share one, that with an effect."""
        agents = (*self.agents, *self.inner_agents)
        tools = (tool for agent in agents for tool in (*agent.tools, *agent.node_tools))
        by_name: dict[str, Tool] = {}
        for tool in tools:
            if tool.name not in by_name or tool.conduct.effect:
                by_name[tool.name] = tool
        return by_name

    @cached_property
    def tools_with_effects(self) -> dict[str, Effect]:
        found = ((name, tool.conduct.effect) for name, tool in self.every_tool.items())
        return {name: effect for name, effect in found if effect and "*" not in name}

    @cached_property
    def guards_tools(self) -> bool:
        """Whether a callback or a plugin may answer a call before its tool does."""
        has_plugin = bool(self.agent and self.agent.own_plugin)
        return has_plugin or not self.agents or any(each.guards_tools for each in self.agents)

    @property
    def may_replace_results(self) -> bool:
        """Whether an event may hold a callback's or a plugin's answer in place of the tool's."""
        is_guarded = bool(self.agents) and self.guards_tools
        return is_guarded or any(each.edits_results for each in self.agents)

    @cached_property
    def is_read_in_full(self) -> bool:
        """Whether every tool is known, at any depth."""
        return knows_all_tools([*self.agents, *self.inner_agents])

    @property
    def calls_nothing(self) -> bool:
        return knows_all_tools(self.agents) and not self.tools and len(self.agents) == 1

    @property
    def callable_names(self) -> list[str]:
        return [name for name, owners in self.tools.items() if owners[0][1].kind != "model"]

    @property
    def app_name(self) -> str:
        """The conventional one for a session."""
        return self.agent.folder.name if self.agent else "app"

    @property
    def basis(self) -> str:
        """What the list of tools comes from."""
        occasions = (agent.declared_in for agent in self.agents if agent.declared_in)
        return " and ".join(["the source", *dict.fromkeys(occasions)])

    def tools_named(self, name: str | None) -> list[Tool]:
        own = [tool for _, tool in self.tools.get(name or "", ())]
        return [TRANSFER_TO_AGENT] if name == TRANSFER and not own else own

    def tool(self, name: str | None) -> Tool | None:
        return next(iter(self.tools_named(name)), None)

    def agent_named(self, name: str | None) -> Agent | None:
        return next((agent for agent in self.all_agents if name and agent.name == name), None)


def knows_all_tools(agents: list[Agent]) -> bool:
    return bool(agents) and all(a.all_tools_known and a.all_sub_agents_known for a in agents)


def knows_all_names(agents: list[Agent]) -> bool:
    return bool(agents) and all(a.name is not None and a.all_sub_agents_known for a in agents)


def paired_project(source: Source, version: AdkVersion, pairing: Pairing) -> Project:
    return load_project(
        source.files,
        source.path.parent,
        source.root,
        pairing.config,
        version,
        pairing.candidates,
        source.settings.compare_final_state,
        pairing.agent_name,
        find_interpreter(source.files, source.root, source.settings.python),
        source.settings.mock_tools,
    )


@tracked
def load_project(
    files: Files,
    folder: Path,
    root: Path,
    config_setting: Path | None,
    version: AdkVersion,
    candidates: tuple[Path, ...],
    compares_state: bool,
    agent_name: str | None,
    python: Path | None = None,
    mock_tools: Sequence[str] = (),
) -> Project:
    config = config_in_force(files, folder, root, config_setting, version)
    agent = read_agent(files, candidates[0]) if len(candidates) == 1 else None
    if agent and python:
        agent = with_declarations(files, agent, root, python)
    if agent and agent_name and agent.root and agent.root.name != agent_name:
        # What is set before the first model call was worked out for the root.
        agent = replace(agent, all_early_state_known=False)
    sources = agent.sources if agent else ()
    transfers = _mentions(files, sources, f"actions.{TRANSFER}")
    registers = _mentions(files, sources, "LLMRegistry")
    models = agent_models(files, agent) if agent else ()
    return Project(
        *(version, config, candidates, agent, transfers),
        *(folder, compares_state, agent_name, models, registers),
        mock_tools=mock_tools,
    )


@tracked
def _mentions(files: Files, sources: tuple[Path, ...], text: str) -> bool:
    return any(text in (files.text(path) or "") for path in sources)


def context_digest(files: Files, project: Project) -> str:
    """Of what decides the scores. What the agent is made of is observed when it runs."""
    config = project.config.digest
    return digest([config, FINAL_STATE]) if project.compares_state else config
