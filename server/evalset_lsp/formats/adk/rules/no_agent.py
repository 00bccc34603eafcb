"""A set whose agent is not settled, and the ways to settle it."""

from collections.abc import Collection, Iterator
from pathlib import Path

from evalset_lsp.core.findings import Example, Finding, Fix, Reason, Rule, did_you_mean
from evalset_lsp.core.location import Location
from evalset_lsp.core.markup import quoted
from evalset_lsp.document.nodes import JsonPath
from evalset_lsp.document.spelling import nearest
from evalset_lsp.formats.adk.agent.locate import is_agent_folder, rootless_folder, unexported_agents
from evalset_lsp.formats.adk.differences import appended
from evalset_lsp.formats.adk.pairing import choice_fix, shown
from evalset_lsp.formats.adk.project import Project, knows_all_names
from evalset_lsp.formats.adk.rules.examples import case, turn
from evalset_lsp.formats.interface.evalfile import Source

_MAX_NAMED, _MAX_OFFERED = 5, 12
INSPECT = Fix("Inspect the agent's tools", command="inspectAgent")

AGENT_NOT_FOUND = Rule(
    "agent-not-found",
    "information",
    what="No agent was found for this file, or several were, or its source cannot be read.",
    why="The checks against the agent's code are off. Without an agent, no case can be run.",
    remedy="Among several, a quick fix records the choice for this set. Otherwise give `agent.py` "
    "a `root_agent`, or set `agent` to the agent's folder.",
    example=Example({"demo.evalset.json": {"eval_set_id": "demo", "eval_cases": [case(turn())]}}),
)


def agent_not_found(
    anchor: JsonPath, project: Project, source: Source, unchecked: str = ""
) -> Iterator[Finding]:
    """`unchecked` is a sentence on the tool names that go unchecked, if the set has any."""
    facts, inspect = project.agent, None
    reason: Reason | None = "unchecked-tools" if unchecked else None
    if facts is None:
        cause, advice = why_no_agent(project, source)
        script = _rootless_script(project, source)
        message = f"{cause}, so the checks against the agent's code are off. {advice}"
        yield AGENT_NOT_FOUND.finding(
            anchor,
            f"{message} {unchecked}".strip(),
            *(_exports(source, script) if script else _choices(project, source)),
            part="key",
            related=[(Location(script) if script else None, "The agent's module")],
            reason=reason,
        )
        return
    if facts.unparsed:
        name = quoted(facts.unparsed.name)
        message = f"{name} is not valid Python, so the checks that depend on it are off."
    elif facts.root is None:
        message = (
            f"The root agent in {quoted(facts.folder.name)} cannot be made out without running "
            "it, so the checks against its code are off. Run a case, or inspect the agent."
        )
        inspect = INSPECT
    elif not project.agents:
        wanted, tree = project.agent_name or "", list(facts.root.tree())
        names = [agent.name for agent in tree if agent.name]
        message = f"This set is for the sub-agent {quoted(wanted)}, which "
        if knows_all_names(tree):
            message += f"{quoted(facts.folder.name)} lacks, so it cannot be run. Correct "
            message += f'"agent_name".{did_you_mean(nearest(wanted, names), names, "Agents")}'
        else:
            message += "cannot be made out, so the checks against its code are off."
    else:
        return
    message = f"{message} {unchecked}".strip()
    yield AGENT_NOT_FOUND.finding(anchor, message, inspect, part="key", reason=reason)


def why_no_agent(project: Project, source: Source) -> tuple[str, str]:
    """The cause, and the way out."""
    if script := _rootless_script(project, source):
        variable = "".join(unexported_agents(source.files, script.parent)[-1:]) or "..."
        cause = f"{shown(source, script)} defines no root_agent, which is the name that ADK loads"
        return cause, f"Add `root_agent = {variable}` to it."
    if source.settings.agent:
        cause = f'The "agent" setting names {source.settings.agent}, which holds no ADK agent'
        return cause, "Point it at the folder with agent.py or root_agent.yaml."
    if project.candidates:
        names = [shown(source, folder) for folder in project.candidates[:_MAX_NAMED]]
        more = ", …" if project.candidates[_MAX_NAMED:] else ""
        cause = f"Several agents could be meant ({', '.join(names)}{more})"
        return cause, 'Choose one for this set with the "agent" setting.'
    return (
        "No agent was found",
        'ADK needs a folder whose agent.py defines root_agent. Name it in the "agent" setting.',
    )


def _rootless_script(project: Project, source: Source) -> Path | None:
    files, given = source.files, source.settings.agent
    if project.candidates:
        return None
    folder = given or rootless_folder(files, source.path.parent, source.root)
    if folder and files.is_file(folder / "agent.py") and not is_agent_folder(files, folder):
        return folder / "agent.py"
    return None


def _exports(source: Source, script: Path) -> Iterator[Fix]:
    # An agent is built after its sub-agents, so the last is the likeliest.
    for variable in unexported_agents(source.files, script.parent)[::-1][:_MAX_OFFERED]:
        line = f"root_agent = {variable}"
        edit = appended(script, source.files.text(script), line)
        yield Fix(f"Add `{line}` to {shown(source, script)}", elsewhere=(edit,))


def _choices(project: Project, source: Source) -> Iterator[Fix | None]:
    for folder in project.candidates[:_MAX_OFFERED]:
        yield choice_fix(source, f"Use {shown(source, folder)} for this set", agent=folder)


def sub_agent_choices(project: Project, source: Source, tools: Collection[str]) -> Iterator[Fix]:
    """For each sub-agent that could make all of the set's calls by itself."""
    for agent in project.agents[1:] if tools and not project.agent_name else ():
        own = {tool.name for each in agent.tree() for tool in each.tools}
        if agent.name and own.issuperset(tools):
            title = f"Evaluate the sub-agent {quoted(agent.name)} with this set"
            if fix := choice_fix(source, title, agent_name=agent.name):
                yield fix
