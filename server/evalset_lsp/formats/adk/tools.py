"""An ADK agent's tools and sub-agents, and every place where a case or a config names one."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeVar

from evalset_lsp.core.audience import worded
from evalset_lsp.core.location import Location
from evalset_lsp.core.markup import listed, quoted
from evalset_lsp.document.ref import Ref
from evalset_lsp.expectations.check_lines import tool_spans
from evalset_lsp.formats.adk.agent.facts import Agent, Parameter
from evalset_lsp.formats.adk.conversation import CaseView, CheckLine, parts_in
from evalset_lsp.formats.adk.editing.suggestions import case_for
from evalset_lsp.formats.adk.files.base import AdkFile
from evalset_lsp.formats.adk.files.config import ConfigFile
from evalset_lsp.formats.adk.files.evalset import EvalsetFile
from evalset_lsp.formats.adk.project import ADKS_OWN, TRANSFER, Project, knows_all_tools
from evalset_lsp.formats.interface.evalfile import EvalFile
from evalset_lsp.formats.interface.tools import (
    Argument,
    Inspection,
    Inventory,
    KnownAgent,
    KnownTool,
    Mention,
    Role,
    Subject,
    Tools,
    call_mentions,
    prose_mentions,
)

_File = TypeVar("_File", bound=AdkFile, covariant=True)


class AdkTools(Tools[_File]):
    def inventory(self) -> Inventory | None:
        return inventory_of(self.file.project)


class EvalsetTools(AdkTools[EvalsetFile]):
    def inspection(self) -> Inspection | None:
        return inspection_of(self.file, self.file.project)

    def mentions(self, scope: Ref) -> Iterable[Mention]:
        return mentions_in(self.file.view(scope))

    def is_blank(self, case: Ref) -> bool:
        view = self.file.view(case)
        has_scenario = case.field("conversation_scenario").is_object
        return not has_scenario and all(turn.is_blank for turn in view.turns)

    def agents_expected(self, case: Ref) -> Iterable[str]:
        names = []
        for turn in self.file.view(case).turns:
            transfers = (call for call in turn.calls if call.name.text == TRANSFER)
            names += [call.args.key("agent_name") for call in transfers]
            names += [*turn.authors, *(event.key("author") for event in turn.events.items())]
        return {name.text for name in names if name.text}

    def case_for(self, tool: str) -> dict[str, Any]:
        taken = {case.id for case in self.file.cases}
        return case_for(tool, self.file.project, taken) if self.file.set_id.present else {}


class ConfigTools(AdkTools[ConfigFile]):
    def mentions(self, scope: Ref) -> Iterable[Mention]:
        for criterion in self.file.criteria:
            for rubric in criterion.ref.key("rubrics").items():
                yield from _in_rubric(rubric)
            for matcher in criterion.ref.field("args_matcher").field("per_arg_matchers").members():
                yield Mention(Subject(None, (matcher.name,)), matcher.path, in_key=True)


def inspection_of(file: EvalFile, project: Project) -> Inspection | None:
    from evalset_lsp.formats.adk.running.learning import AdkInspection

    agent = project.agent
    return AdkInspection(file.root, agent.folder, file.interpreter) if agent else None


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
        if tool.name not in ADKS_OWN and not tool.name.startswith("adk_")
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
        prompts=tuple(place for agent in project.all_agents for place in agent.prompts),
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


def mentions_in(view: CaseView) -> Iterator[Mention]:
    caller = None
    for turn in view.turns:
        for call in turn.calls:
            caller = turn.author_of(call) or caller
            role: Role = "names" if turn.is_blank else "expects"
            yield from (
                e._replace(caller=caller) for e in call_mentions(call.name, call.args, role)
            )
            if call.name.text == TRANSFER:
                caller = call.args.key("agent_name").text
            if call.name.text == "adk_request_confirmation":
                yield from _named(call.args.field("original_function_call"))
        for response in (*turn.result_list.items(), *parts_in(turn.events, "function_response")):
            yield from _named(response)
    for kind in ("function_call", "function_response"):
        for part in parts_in(view.history, kind):
            yield from _named(part)
    checks = {line.rubric.path: line for line in view.check_lines if line.check}
    for rubric in view.rubrics:
        yield from _in_check(checks[rubric.path]) if rubric.path in checks else _in_rubric(rubric)


def _named(call: Ref) -> Iterator[Mention]:
    return call_mentions(call.key("name"), call.key("args"), "names")


def _in_rubric(rubric: Ref) -> Iterator[Mention]:
    return prose_mentions(rubric.field("rubric_content").field("text_property"))


def _in_check(line: CheckLine) -> Iterator[Mention]:
    check = line.check
    if check is None:
        return
    spans = tool_spans(line.text.value)
    for number, (name, span) in enumerate(zip(check.tools, spans, strict=False)):
        role: Role = "expects" if check.kind in ("calls", "before") and not number else "names"
        yield Mention(Subject(name), line.text.path, role, span=span)
