"""Expected calls that the agent cannot make."""

from collections.abc import Iterator

from evalset_lsp.core.findings import Finding, Rule, did_you_mean, fix
from evalset_lsp.core.markup import quoted
from evalset_lsp.document.edits import Put, Remove
from evalset_lsp.document.spelling import nearest
from evalset_lsp.formats.adk.agent.facts import ANY_TOOL, Agent, Tool
from evalset_lsp.formats.adk.conversation import Call, CaseView, TurnView
from evalset_lsp.formats.adk.project import TRANSFER, Project
from evalset_lsp.formats.adk.rules.examples import case, evalset_example, turn
from evalset_lsp.formats.adk.rules.matchers import meant_matcher

_FRAMEWORK_PREFIX = "adk_"  # of the calls that ADK makes to ask for confirmation or credentials

UNKNOWN_TOOL = Rule(
    "unknown-tool",
    "error",
    what="No agent in the tree has a tool that is expected, or named in a check. It is a warning "
    "when the call or the check is not scored, and for a call in a dataset's history. Where not "
    "every tool can be read, it is a warning if no run or inspection saw the tool, if its name is "
    "nowhere in the project's source and no tools come from outside, or if none of the agents that "
    "could be meant has it. Otherwise only a name very near a known one gets a hint.",
    why="The turn can never match, and a check that names no real tool leaves its case incomplete.",
    remedy="Use the tool's present name.",
    example=evalset_example(case(turn({"name": "serch_flights", "args": {"destination": "LHR"}}))),
)
HIDDEN_TOOL = Rule(
    "hidden-tool",
    "warning",
    what="A scored call is to a tool that exists only inside an `AgentTool`. For a check it is "
    "information: runs made here see such calls, and only ADK's own runners do not.",
    why="ADK records the call to the `AgentTool`, but not the calls made inside it.",
    remedy="Expect the `AgentTool`'s call, and name the inner tool in a check: `calls TOOL`.",
    example=evalset_example(
        case(turn({"name": "get_fare", "args": {}})),
        agent="""
            from google.adk.tools.agent_tool import AgentTool

            def get_fare() -> int:
                return 540

            fares = Agent(name="fares", tools=[get_fare])
            root_agent = Agent(name="travel", tools=[AgentTool(fares)])
        """,
    ),
)
BUILTIN_TOOL = Rule(
    "builtin-tool",
    "error",
    what="Calls are scored, and a tool that runs inside the model is expected, such as "
    "`google_search`.",
    why="It never appears as a call, so the turn always scores 0.",
    remedy="Remove it from the expected calls, and judge the reply instead.",
    example=evalset_example(
        case(turn({"name": "google_search", "args": {}})),
        agent="""
            from google.adk.tools import google_search

            root_agent = Agent(name="travel", tools=[google_search])
        """,
    ),
)


def impossible_calls(view: CaseView, project: Project) -> Iterator[Finding]:
    for each in view.turns if project.agents else ():
        for call in each.calls:
            name = call.name.text
            if name is None or name == TRANSFER or name.startswith(_FRAMEWORK_PREFIX):
                continue
            if owners := project.tools.get(name):
                if project.trajectory and all(tool.kind == "model" for _, tool in owners):
                    yield _builtin(each, call, owners[0][1])
            elif inner := _inside_agent_tool(project, name):
                if project.trajectory and not unlisted_tools(project, name):
                    yield _hidden(call, *inner)
            elif is_impossible(name, given_arguments(call), project):
                yield _unknown(call, name, project)


def _builtin(owner: TurnView, call: Call, tool: Tool) -> Finding:
    listed = call.ref.path if owner.call_list.present else call.ref.path[:-1]
    return BUILTIN_TOOL.finding(
        call.name.path,
        f"{quoted(tool.name)} runs inside the model and is never recorded as a call, so this turn "
        "can never match. Remove it.",
        fix("Remove this call", Remove(listed)),
        related=[(tool.location, "The agent is given it here")],
    )


def _inside_agent_tool(project: Project, name: str) -> tuple[Tool, Tool] | None:
    """The visible `AgentTool`, and the tool of that name within it."""
    for outer in (tool for agent in project.agents for tool in agent.tools):
        agents: Iterator[Agent] = outer.agent.tree(inside_tools=True) if outer.agent else iter(())
        if inner := next((t for agent in agents for t in agent.tools if t.name == name), None):
            return outer, inner
    return None


def unlisted_tools(project: Project, name: str) -> list[Tool]:
    """The tools that could not be read, may have this name, and whose calls a run can see."""
    tools = [tool for agent in project.agents for tool in agent.unlisted_tools(name)]
    if project.version.is_newer_than_known and any(
        tool.varies_by_release for agent in project.agents for tool in agent.tools
    ):
        tools.append(ANY_TOOL)
    return tools


def is_no_tool(name: str, project: Project) -> bool:
    """Whether the agent certainly lacks it, at any depth."""
    if not project.agents or name in project.every_tool or name == TRANSFER:
        return False
    unread = (tool for agent in project.inner_agents for tool in agent.unlisted_tools(name))
    wrapped = (t for a in (*project.agents, *project.inner_agents) for t in a.tools)
    has_unread_agent = any(t.kind == "agent" and t.agent is None for t in wrapped)
    return not (unlisted_tools(project, name) or any(unread) or has_unread_agent)


def learned_from(project: Project) -> str:
    is_learned = any(agent.declared_in for agent in project.agents)
    return f" The tools are known from {project.basis}." if is_learned else ""


def given_arguments(call: Call) -> tuple[str, ...]:
    """None if a matcher stands for them all."""
    return () if meant_matcher(call.args.value) else tuple(e.name for e in call.args.members())


def is_impossible(name: str, given: tuple[str, ...], project: Project) -> bool:
    """Whether no tool that could not be read can make such a call either."""
    unlisted = unlisted_tools(project, name)
    return all(project.compares_arguments and _takes_none_of(given, each) for each in unlisted)


def _takes_none_of(given: tuple[str, ...], tool: Tool) -> bool:
    if tool.parameters is None or tool.takes_any_argument:
        return False
    return bool(given) and not any(each.name in given for each in tool.parameters)


def _hidden(call: Call, outer: Tool, inner: Tool) -> Finding:
    return HIDDEN_TOOL.finding(
        call.name.path,
        f"{quoted(inner.name)} is called inside the AgentTool {quoted(outer.name)}, where ADK does "
        f"not record it, so this turn cannot match. Expect {quoted(outer.name)} instead.",
        related=[(outer.location, f"{outer.name} is defined here")],
    )


def _unknown(call: Call, name: str, project: Project) -> Finding:
    root, callable_names = project.agents[0], project.callable_names
    guess = nearest(name, callable_names)
    rename = fix(f"Change to {quoted(guess)}", Put(call.name.path, guess)) if guess else None
    meant = project.tool(guess)
    related = [(meant.location, f"{guess} is defined here")] if meant else []
    related = related or [(root.location, "The agent is defined here")]
    owner = f"agent {quoted(root.name)}" if root.name else "the agent"
    outcome = ", so this turn can never match" if project.trajectory else ""
    advice = did_you_mean(guess, callable_names, "Its tools")
    if any(agent.name == name for agent in project.agents[1:]):
        advice, rename = f' That is a sub-agent; a hand-over is a call to "{TRANSFER}".', None
    which = " with these arguments" if unlisted_tools(project, name) else ""
    return UNKNOWN_TOOL.finding(
        call.name.path,
        f"No tool {quoted(name)}{which} in {owner}{outcome}.{advice}{learned_from(project)}",
        rename,
        severity=None if project.trajectory else "warning",
        related=related,
    )
