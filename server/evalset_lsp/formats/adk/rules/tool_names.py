"""Tool names that the agent's known tools neither confirm nor rule out.

Each is either reported as unlikely, or named in the set's one notice.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple

from evalset_lsp.core.files import Files, tracked
from evalset_lsp.core.findings import Finding, Rule, did_you_mean, fix
from evalset_lsp.core.markup import listed, quoted
from evalset_lsp.core.settings import Severity
from evalset_lsp.document.edits import Put
from evalset_lsp.document.nodes import JsonPath
from evalset_lsp.document.ref import Ref
from evalset_lsp.document.spelling import nearest
from evalset_lsp.formats.adk.agent.facts import Agent
from evalset_lsp.formats.adk.conversation import CaseView
from evalset_lsp.formats.adk.project import ADKS_OWN, Project
from evalset_lsp.formats.adk.rules.checks import renamed_in
from evalset_lsp.formats.adk.rules.examples import case, evalset_example, turn
from evalset_lsp.formats.adk.rules.no_agent import INSPECT
from evalset_lsp.formats.adk.rules.tools import (
    UNKNOWN_TOOL,
    given_arguments,
    is_impossible,
    is_no_tool,
)
from evalset_lsp.formats.interface.evalfile import EvalFile

_NEAR_MISS = 0.92

UNCHECKED_TOOLS = Rule(
    "unchecked-tools",
    "information",
    what="A set names tools that the agent's source neither shows nor rules out, as with an MCP "
    "server and no `tool_filter`. It is said once for the set. If the agent itself is not found, "
    "`agent-not-found` says it instead.",
    why="A misspelt or outdated name among them would not be reported.",
    remedy="Run `evalset-lsp inspect`, which is also the quick fix, or run a case.",
    example=evalset_example(
        case(turn({"name": "search_flights", "args": {}})),
        agent="""
            from google.adk.tools.mcp_tool import McpToolset, SseConnectionParams

            flights = McpToolset(connection_params=SseConnectionParams(url="http://localhost/sse"))
            root_agent = Agent(name="travel", tools=[flights])
        """,
    ),
)


class Use(NamedTuple):
    """How a case names a tool."""

    name: str
    is_expected: bool = True  # the case wants a call of it
    arguments: tuple[str, ...] | None = None  # if it is a written call

    @property
    def is_call(self) -> bool:
        """Checks and mocks also see inside an `AgentTool`, and a written call does not."""
        return self.arguments is not None


Uses = dict[Use, list[tuple[JsonPath, str]]]  # with the path and the text of each string
# "absent" is certain, and so reported by the rules about single cases.
_Standing = Literal["known", "absent", "never offered", "unwritten", "unchecked"]


class _Doubt(NamedTuple):
    is_unchecked: bool
    severity: Severity | None = None  # if it gets a finding of its own
    message: str = ""
    guess: str | None = None


class Doubts(NamedTuple):
    findings: list[Finding]
    unchecked: list[Use]

    @property
    def sentence(self) -> str:
        names = listed(map(quoted, dict.fromkeys(use.name for use in self.unchecked)))
        return f"Tool names are unchecked: {names}." if names else ""


def uses_in(view: CaseView) -> Iterator[tuple[Use, Ref]]:
    for each in view.turns:
        for call in (call for call in each.calls if call.name.text):
            yield Use(call.name.value, arguments=given_arguments(call)), call.name
        for result in (result for result in each.results if not each.is_kept(result)):
            if result.name.text:
                yield Use(result.name.value, is_expected=False), result.name
    for line in view.check_lines:
        if check := line.check:
            yield from ((Use(name, check.requires(name)), line.text) for name in check.tools)


def doubts(
    file: EvalFile, meant: Sequence[Project], uses: Callable[[Ref], Iterator[tuple[Use, Ref]]]
) -> Doubts:
    """`meant` has a project for each agent that the set may be about."""
    if len(meant) == 1 and meant[0].is_read_in_full:
        return Doubts([], [])

    def grouped(each: Ref) -> Uses:
        found: Uses = {}
        for use, text in uses(each):
            found.setdefault(use, []).append((text.path, text.value))
        return found

    by_case = [file.per_case(node, "tool uses", grouped) for node in file.case_nodes]
    distinct = sorted(set[Use]().union(*by_case), key=lambda use: use.name)
    found = {use: doubt for use in distinct if (doubt := _doubt(file.files, tuple(meant), use))}
    reported = {use for use, doubt in found.items() if doubt.severity}
    findings = [
        _finding(file.case_path(index) + path, text, use.name, found[use])
        for index, of_case in enumerate(by_case if reported else ())
        for use in reported.intersection(of_case)
        for path, text in of_case[use]
    ]
    return Doubts(findings, [use for use, doubt in found.items() if doubt.is_unchecked])


def notice(anchor: JsonPath, project: Project, found: Doubts) -> Iterator[Finding]:
    if not found.unchecked:
        return
    agents = dict.fromkeys(agent for use in found.unchecked for agent in _may_have(project, use))
    unsure = [agent for agent in agents if not _has_answered(agent)] or list(agents)
    names = listed(dict.fromkeys(quoted(each.name) for each in unsure if each.name)) or "the agent"
    can_ask = project.agent is not None and not (agents and all(a.is_listed for a in agents))
    if project.agent is None:
        cause = "No ADK agent was found for this set."
    elif can_ask:
        cause = f"Not every tool of {names} can be read from {project.basis}. Inspect the agent."
    else:
        cause = f"At other times {names} may have more tools than {project.basis} show."
    yield UNCHECKED_TOOLS.finding(
        anchor,
        f"{found.sentence} {cause}",
        INSPECT if can_ask else None,
        part="key",
        related=[(each.location, "Its tools are not all known") for each in unsure[:1]],
        reason="unchecked-tools",
    )


def _finding(path: JsonPath, text: str, name: str, doubt: _Doubt) -> Finding:
    rename = None
    if guess := doubt.guess:
        new = guess if text == name else renamed_in(text, name, guess)
        rename = fix(f"Change to {quoted(guess)}", Put(path, new))
    return UNKNOWN_TOOL.finding(path, doubt.message, rename, severity=doubt.severity)


@tracked
def _doubt(files: Files, meant: tuple[Project, ...], use: Use) -> _Doubt | None:
    if use.name in ADKS_OWN or use.name.startswith("adk_"):
        return None
    standings = [_standing(files, project, use) for project in meant]
    name, basis = quoted(use.name), meant[0].basis
    known = [each for project in meant for each in (*project.callable_names, *project.inner_tools)]
    match standings:
        case ["absent"]:
            return None
        case _ if set(standings) == {"known"}:
            return None
        case ["unchecked"] if guess := nearest(use.name, known, cutoff=_NEAR_MISS):
            message = f"{name} is not among the tools that can be read from {basis}."
            return _Doubt(True, "hint", message + did_you_mean(guess), guess)
        case _ if "known" in standings or "unchecked" in standings:
            return _Doubt(True)
        case ["never offered"]:
            message = f"{name} was never offered by the agent, going by {basis}."
        case ["unwritten"]:
            message = f"{name} is nowhere in the project's source, so it is probably no tool."
        case _:
            message = f"{name} is a tool of none of the agents that could be meant."
    guess = nearest(use.name, known)
    message += did_you_mean(guess, known, "Known tools")
    if standings == ["never offered"]:
        message += " If only some sessions or a callback add it, run a case that gets it."
    return _Doubt(False, "warning", message, guess)


def _standing(files: Files, project: Project, use: Use) -> _Standing:
    name = use.name
    if name in project.every_tool:
        return "known"
    if project.agents and (
        is_impossible(name, use.arguments or (), project)
        if use.is_call
        else is_no_tool(name, project)
    ):
        return "absent"
    from evalset_lsp.formats.adk.agent.vocabulary import could_name, is_written, whole_project

    facts = project.agent or whole_project(files, project.folder)
    if facts is None or facts.unparsed:  # half-typed code may hold anything
        return "unchecked"
    agents = _may_have(project, use)
    # To forbid or to mock a tool that only other sessions get is no mistake.
    if agents and all(map(_has_answered, agents)):
        is_elsewhere = not use.is_expected and is_written(files, facts, name)
        return "unchecked" if is_elsewhere else "never offered"
    return "unchecked" if could_name(files, facts, name) else "unwritten"


def _may_have(project: Project, use: Use) -> list[Agent]:
    inner = () if use.is_call else project.inner_agents
    return [agent for agent in (*project.agents, *inner) if agent.unlisted_tools(use.name)]


def _has_answered(agent: Agent) -> bool:
    """A custom agent declares nothing: it may run any other, here or on a server."""
    return agent.is_listed and agent.kind != "custom"
