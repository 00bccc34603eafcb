"""Hand-overs between agents."""

from collections.abc import Iterator

from evalset_lsp.core.findings import Finding, Rule, did_you_mean, fix
from evalset_lsp.core.markup import quoted
from evalset_lsp.core.settings import Severity
from evalset_lsp.document.edits import Insert, Put
from evalset_lsp.document.ref import Ref
from evalset_lsp.document.spelling import nearest
from evalset_lsp.formats.adk.agent.facts import Agent
from evalset_lsp.formats.adk.conversation import CaseView
from evalset_lsp.formats.adk.project import TRANSFER, Project, knows_all_names
from evalset_lsp.formats.adk.rules.examples import case, evalset_example, turn

_TEAM = """
    def refund(booking: str) -> dict:
        return {"refunded": booking}

    billing = Agent(name="billing", tools=[refund])
    root_agent = Agent(name="travel", sub_agents=[billing])
"""
_REFUND = {"name": "refund", "args": {"booking": "B1"}}

UNKNOWN_AGENT = Rule(
    "unknown-agent",
    "error",
    what="`transfer_to_agent` names an agent that does not exist. It is a warning when calls are "
    "not scored, and for the author of an intermediate response or of an event in a dataset.",
    why="The turn can never match. A dataset's history is shown to the agent as a stranger's "
    "words.",
    remedy="Use the agent's `name`, which may differ from its variable or folder.",
    example=evalset_example(
        case(turn({"name": TRANSFER, "args": {"agent_name": "biling"}}, _REFUND)), agent=_TEAM
    ),
)


def unknown_agents(view: CaseView, project: Project) -> Iterator[Finding]:
    scored = project.compares_arguments
    for each in view.turns:
        for call in each.calls:
            if call.name.value == TRANSFER:
                outcome = ", so this turn can never match" if scored else ""
                target = call.args.key("agent_name")
                yield from unknown_agent(
                    target, project.agents, outcome, "error" if scored else "warning"
                )
        for author in each.authors:
            yield from unknown_agent(author, project.all_agents, "", "warning")


def unknown_agent(
    name: Ref, agents: list[Agent], outcome: str, severity: Severity
) -> Iterator[Finding]:
    if name.text is None or not knows_all_names(agents):
        return
    names = [agent.name for agent in agents if agent.name]
    if name.text not in names:
        guess = nearest(name.text, names, cutoff=0.7)
        yield UNKNOWN_AGENT.finding(
            name.path,
            f"No agent {quoted(name.text)} under {quoted(names[0])}{outcome}."
            + did_you_mean(guess, names, "Agents"),
            fix(f"Change to {quoted(guess)}", Put(name.path, guess)) if guess else None,
            severity=severity,
            related=[(agents[names.index(guess or names[0])].location, "Defined here")],
        )


MISSING_TRANSFER = Rule(
    "missing-transfer",
    "warning",
    what="Under EXACT, a first turn expects a sub-agent's tool with no hand-over before it.",
    why="The root agent must call `transfer_to_agent` first, and EXACT counts that as "
    "an extra call.",
    remedy="Expect the transfer too, or use IN_ORDER.",
    example=evalset_example(case(turn(_REFUND)), agent=_TEAM),
)


def missing_transfer(view: CaseView, project: Project) -> Iterator[Finding]:
    criterion = project.trajectory
    if not (criterion and criterion.is_trajectory and view.turns):
        return
    if project.match_type(view, view.turns[0]) != "EXACT":
        return
    if not (project.agents and project.agents[0].all_tools_known):
        return
    if project.transfers_in_code or (view.session and not view.starts_fresh):
        return
    first, root = view.turns[0], project.agents[0]
    for index, call in enumerate(first.calls):
        if call.name.value == TRANSFER:
            return
        routes = [route_to(root, owner) for owner, _ in project.tools.get(call.name.text or "", ())]
        if routes and all(routes) and (route := routes[0]):
            transfers = [
                Insert(
                    first.call_list.path,
                    first.call_value(TRANSFER, {"agent_name": agent.name}),
                    index,
                )
                for agent in route
            ]
            yield MISSING_TRANSFER.finding(
                call.name.path,
                f"{quoted(call.name.value)} belongs to the sub-agent "
                f"{quoted(route[-1].name or '')}. "
                f'Under EXACT the "{TRANSFER}" call before it must be expected too.',
                fix("Expect the transfer", *transfers) if first.call_list.present else None,
                related=[(route[-1].location, "The sub-agent is defined here")],
            )
            return


def route_to(root: Agent, target: Agent) -> list[Agent]:
    """The agents that take over in turn; none unless a model decides on every step."""
    routes: list[list[Agent]] = [[root]]
    for route in routes:
        if route[-1] is target:
            return route[1:]
        if route[-1].kind == "llm":
            # A sub-agent in `task` or `single_turn` mode is called as a tool instead.
            seen = {each[-1] for each in routes} | {tool.agent for tool in route[-1].tools}
            routes += [[*route, a] for a in route[-1].sub_agents if a.name and a not in seen]
    return []
