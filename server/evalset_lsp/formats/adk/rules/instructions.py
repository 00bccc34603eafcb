"""Instructions that tell an agent to use a tool which is not there."""

from collections.abc import Iterator

from evalset_lsp.core.findings import Finding, Fix, Replacement, Rule, did_you_mean
from evalset_lsp.core.markup import quoted
from evalset_lsp.document.spelling import nearest
from evalset_lsp.formats.adk.agent.builtin_tools import CODE_EXECUTION
from evalset_lsp.formats.adk.agent.facts import Agent, NamedTool
from evalset_lsp.formats.adk.project import ADKS_OWN, Project
from evalset_lsp.formats.adk.rules.examples import case, evalset_example, turn

INSTRUCTION_TOOL = Rule(
    "instruction-tool",
    "warning",
    what="An agent's instruction tells it to use a tool that no agent of its team has. It is shown "
    "in the instruction, and only for a name such as `find_order` that a sentence treats as a tool "
    "or that is listed among tools.",
    why="A model that calls the name gets an error. One that does not has to guess what was meant.",
    remedy="Correct the name, or give the agent the tool.",
    example=evalset_example(
        case(turn()),
        agent="""
            def search_flights(destination: str) -> dict:
                return {"flights": ["BA178"]}

            root_agent = Agent(
                name="travel", instruction="Call search_flight first.", tools=[search_flights]
            )
        """,
    ),
)


def tools_in_instructions(project: Project) -> Iterator[Finding]:
    team = project.all_agents
    known = _names_in(project)
    for agent in team:
        # An agent that writes code is told of functions too.
        is_told_of_code = any(tool.name == CODE_EXECUTION.name for tool in agent.tools)
        for named in () if is_told_of_code else agent.named_tools:
            if named.name not in known and not any(e.unlisted_tools(named.name) for e in team):
                yield from _findings(agent, named)


def _names_in(project: Project) -> set[str]:
    """All that an instruction may rightly name."""
    team = project.all_agents
    tools = [tool for agent in team for tool in (*agent.tools, *agent.node_tools)]
    names = [*(tool.name for tool in tools), *(agent.name for agent in team if agent.name)]
    return {
        *ADKS_OWN,
        *names,
        # A sentence says "the fetch_page tool" for `fetch_page_tool`.
        *(name.removesuffix(kind) for name in names for kind in ("_agent", "_tool")),
        *(each.name for tool in tools for each in tool.parameters or ()),
        *(key for tool in tools for sample in tool.samples for key in sample),
        *(each.key for agent in team for each in agent.placeholders),
        *(project.agent.state if project.agent else ()),
    }


def _findings(agent: Agent, named: NamedTool) -> Iterator[Finding]:
    names = [tool.name for tool in agent.tools]
    guess = nearest(named.name, names)
    owner = quoted(agent.name) if agent.name else "the agent"
    message = f"No tool {quoted(named.name)}: {owner} is told to use it, but lacks it."
    message += did_you_mean(guess, names, "Tools")
    changes = tuple(Replacement(place, guess or "") for place in named.locations)
    mend = Fix(f"Change to {quoted(guess)}", elsewhere=changes) if guess else None
    for place in named.locations:
        yield INSTRUCTION_TOOL.finding((), message, mend, location=place)
