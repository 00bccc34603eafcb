"""What a name, a check or a matcher in a case means: for hover and go to definition."""

from typing import Any

from evalset_lsp.core.location import Location
from evalset_lsp.core.markup import code, code_block, plain
from evalset_lsp.document.nodes import JsonPath
from evalset_lsp.document.ref import kind_phrase
from evalset_lsp.document.snippets import Hole
from evalset_lsp.expectations.check_lines import Check, Kind
from evalset_lsp.expectations.mocks import ACTIONS, RAISE, STATE
from evalset_lsp.formats.adk.agent.facts import Parameter, StateKey, Tool, ValueType
from evalset_lsp.formats.adk.conversation import CaseView, TurnView
from evalset_lsp.formats.adk.mocks import is_mocked
from evalset_lsp.formats.adk.project import TRANSFER, Project
from evalset_lsp.formats.adk.rules.state import expected_kind
from evalset_lsp.formats.interface.editing import Referent
from evalset_lsp.formats.interface.evalfile import Place

_MAX_SECTION = 2000

CHECK_MEANINGS: dict[Kind, str] = {
    "never": "Fails if the agent calls the tool.",
    "calls": "Fails unless the agent calls the tool. With `without error`, also if its last "
    "result is an error.",
    "at most": "Fails if the agent calls the tool more often than that.",
    "before": "Fails unless the first tool is called, and before any call of the second.",
    "contains": "Fails unless a final reply holds the text, in the same case.",
    "lacks": "Fails if a final reply holds the text, in the same case.",
    "matches": "Fails unless the regular expression is found in a final reply.",
    "match type": "How the `calls` metric lines up the calls here, whatever the config says.",
    "mocks": "The tool does not run here. Each call gets the turn's next result for it.",
    "approves": "The agent must ask to confirm the tool, and is told yes.",
    "rejects": "The agent must ask to confirm the tool, and is told no.",
}
INSTRUCTION_MEANINGS = {
    RAISE: "The mocked tool raises this exception, as in `TimeoutError: no answer`.",
    STATE: "The mocked tool sets these keys of the session's state.",
    ACTIONS: "The mocked tool hands over, escalates or ends the turn, as its body would.",
}
# Each with the value that completion starts it with.
MATCHER_MEANINGS: dict[str, tuple[Any, str]] = {
    "$any": (True, "Matches any value. The argument must still be sent."),
    "$regex": (
        Hole(),
        "Matches a string in which the pattern is found. Anchor it with `^` and `$`.",
    ),
    "$oneOf": (Hole([]), "Matches any of these values, each of which may be a matcher."),
    "$range": ([Hole(0), Hole(1)], "Matches a number from the first to the second, inclusive."),
}


def referent_at(view: CaseView, place: Place, project: Project) -> Referent | None:
    facts, path = project.agent, place.inner
    for line in view.check_lines:
        if path == line.text.path and not place.in_key and line.check:
            return _check_referent(line.check, project)
    if place.in_key and path and path[-1] in MATCHER_MEANINGS:
        return Referent(MATCHER_MEANINGS[str(path[-1])][1])
    if place.in_key and path[-2:-1] == ("response",) and path[-1] in INSTRUCTION_MEANINGS:
        return Referent(INSTRUCTION_MEANINGS[str(path[-1])])
    if facts is None or not path:
        return None
    if view.session and path[:-1] == view.state.path:
        return _state_referent(str(path[-1]), project)
    if view.session and path == view.app_name.path and not place.in_key and facts.root:
        return _agent_referent(facts.root.name, project)
    index = view.turn_index(path)
    if index is None:
        return None
    turn = view.turns[index]
    return _in_turn(turn, place, project) or _in_result(view, turn, place, project)


def _in_result(view: CaseView, turn: TurnView, place: Place, project: Project) -> Referent | None:
    for result in turn.results:
        tool, above = project.every_tool.get(result.name.text or ""), result.response.path
        if tool and place.inner == result.name.path and not place.in_key:
            use = "Not mocked here, so the real tool runs and this result is not used."
            if is_mocked(tool.name, view, turn, project):
                use = "Mocked here: its calls in this turn get these results, in order."
            return Referent(f"{use}\n\n{tool_markdown(tool)}", _known(tool.location))
        field = field_at(tool.returns, place.inner[len(above) :])[0] if tool else None
        if field and place.inner[: len(above)] == above:
            text = f"{code_block(field.declaration, 'python')}\n\n{plain(field.doc)}"
            return Referent(text.strip(), _known(field.location))
    return None


def _check_referent(check: Check, project: Project) -> Referent:
    tools = [
        t
        for name in dict.fromkeys(check.tools)
        if (t := project.tool(name) or project.every_tool.get(name))
    ]
    paragraphs = (CHECK_MEANINGS[check.kind], *map(tool_markdown, tools))
    return Referent("\n\n".join(paragraphs), _known(*(tool.location for tool in tools)))


def _in_turn(turn: TurnView, place: Place, project: Project) -> Referent | None:
    path = place.inner
    text = None if place.in_key else place.scope.at(path).text
    if text and (path[-1] == "author" or any(path == author.path for author in turn.authors)):
        return _agent_referent(text, project)
    for call in turn.calls:
        tool = project.tool(call.name.text)
        if text and call.name.text == TRANSFER and path == (*call.args.path, "agent_name"):
            return _agent_referent(text, project)
        if tool and text and path == call.name.path:
            return Referent(tool_markdown(tool), _known(tool.location))
        if tool and path[: len(call.args.path)] == call.args.path:
            parameter = parameter_at(tool, path[len(call.args.path) :])[0]
            if parameter:
                declaration = code_block(parameter.declaration or parameter.name, "python")
                description = f"{declaration}\n\n{plain(parameter.doc)}".strip()
                if tool.declared_in:
                    description += f"\n\nAs declared in {tool.declared_in}."
                return Referent(description, _known(parameter.location or tool.location))
    return None


def parameter_at(tool: Tool, path: JsonPath) -> tuple[Parameter | None, ValueType | None]:
    """The parameter or field that a path from `args` leads to, and the type at its end."""
    return field_at(ValueType(frozenset({"object"}), fields=tool.parameters), path)


def field_at(wanted: ValueType | None, path: JsonPath) -> tuple[Parameter | None, ValueType | None]:
    parameter = None
    for step in path:
        if wanted and isinstance(step, int):
            wanted = wanted.items
        elif wanted and wanted.fields is not None:
            parameter = next((field for field in wanted.fields if field.name == step), None)
            wanted = parameter.type if parameter else None
        else:
            wanted = None
    return parameter, wanted


def tool_markdown(tool: Tool) -> str:
    declarations = [each.declaration or each.name for each in tool.parameters or ()]
    declarations += ["**kwargs"] * tool.takes_any_argument + ["..."] * (tool.parameters is None)
    signature = f"{tool.name}({', '.join(declarations)})"
    if len(signature) > 70:
        signature = "".join((f"{tool.name}(\n", *(f"    {each},\n" for each in declarations), ")"))
    paragraphs = [_paragraph(each) for each in tool.doc.split("\n\n") if each.strip()]
    if effect := tool.conduct.effect:
        paragraphs.append(f"It seems to change the world: it {effect.what}.")
    if tool.kind == "model":
        paragraphs.append("It runs inside the model, so it never appears as a call.")
    if tool.declared_in:
        paragraphs.append(f"As declared in {tool.declared_in}.")
    return "\n\n".join((code_block(signature, "python"), *paragraphs))


def _paragraph(text: str) -> str:
    """Prose is reflowed. An indented section such as `Args:` keeps its lines."""
    return code_block(text[:_MAX_SECTION]) if "\n " in text else plain(text)


def _agent_referent(name: str | None, project: Project) -> Referent | None:
    agent = project.agent_named(name)
    if agent is None:
        return None
    tools = ", ".join(code(tool.name) for tool in agent.tools)
    lines = (
        f"Agent {code(agent.name or '')}",
        plain(agent.description),
        tools and f"Tools: {tools}",
    )
    return Referent("\n\n".join(filter(None, lines)), _known(agent.location))


def _state_referent(name: str, project: Project) -> Referent | None:
    key = (project.agent.state.get(name) if project.agent else None) or StateKey(name)
    filled = [p.location for a in project.all_agents for p in a.placeholders if p.key == name]
    locations = list(dict.fromkeys(_known(key.initial_location, *key.locations, *filled)))
    if not locations:
        return None
    kind = expected_kind(key)
    description = f"State key {code(name)}" + (f": {kind_phrase(kind)}" if kind else "")
    return Referent(description, locations, "Set and used" if key.written else "Used")


def _known(*locations: Location | None) -> list[Location]:
    return [location for location in locations if location]
