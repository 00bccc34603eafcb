"""Requests to confirm that a case leaves unanswered, or answers in a way that cannot work."""

from collections.abc import Iterator

from evalset_lsp.core.findings import Finding, Fix, Rule, fix
from evalset_lsp.core.markup import quoted
from evalset_lsp.document.edits import Put
from evalset_lsp.document.ref import Ref
from evalset_lsp.expectations.check_lines import DECISIONS
from evalset_lsp.formats.adk.conversation import CaseView, TurnView, check_lines, parts_in
from evalset_lsp.formats.adk.mocks import is_mocked, named_for, shows_what_ran
from evalset_lsp.formats.adk.project import Project
from evalset_lsp.formats.adk.rules.examples import SEARCH, case, evalset_example, turn
from evalset_lsp.worker.trace import CONFIRMATION_CALL

_ASKS = """
    from google.adk.tools import FunctionTool

    def search_flights(destination: str) -> dict:
        return {"flights": ["BA178"]}

    root_agent = Agent(
        name="travel", tools=[FunctionTool(search_flights, require_confirmation=True)]
    )
"""
_ANSWER = {"id": "adk-1b9d6bcd", "name": CONFIRMATION_CALL, "response": {"confirmed": True}}

UNANSWERED_CONFIRMATION = Rule(
    "unanswered-confirmation",
    "warning",
    what="A turn expects a call that needs a confirmation, and no line answers it. It is "
    "information if a callback may answer the call first. A line that can get no request is an "
    "error: its tool is inside an `AgentTool`, or asks in a body that a mock replaces.",
    why="The turn ends at the request, and the case passes just as well once the agent no longer "
    "asks.",
    remedy="Write `approves TOOL` or `rejects TOOL`. To test the confirmation of a mocked tool, "
    "ask for it with `require_confirmation`.",
    example=evalset_example(case(turn(SEARCH)), agent=_ASKS),
)
FIXED_CALL_ID = Rule(
    "fixed-call-id",
    "error",
    what="A user's message answers a call by an id that is not among the session's events. It is a "
    "warning if ADK did not make the id, since a scripted model may always give the same.",
    why="A call gets a new id in each run, so the answer matches none.",
    remedy="For a confirmation, write `approves TOOL` or `rejects TOOL` on the turn that asks. For "
    "a long-running tool, mock it with its last result.",
    example=evalset_example(
        case(turn(SEARCH), turn(user_content={"parts": [{"function_response": _ANSWER}]})),
        agent=_ASKS,
    ),
)


def confirmations(view: CaseView, project: Project) -> Iterator[Finding]:
    for number, each in enumerate(view.turns):
        yield from _fixed_ids(view, number, project)
        is_answered_by_id = any(map(_answers, view.turns[number + 1 : number + 2]))
        is_listed = any(call.name.text == CONFIRMATION_CALL for call in each.calls)
        if not (is_answered_by_id or is_listed) and view.turn_type is TurnView:
            yield from _unanswered(view, each, project)
    for owner, turns in ((view.ref, view.turns), *((each.ref, [each]) for each in view.turns)):
        for line in check_lines(owner):
            name = line.check.tools[0] if line.check and line.check.kind in DECISIONS else None
            if name and (why := _why_never_asked(name, view, turns, project)):
                yield UNANSWERED_CONFIRMATION.finding(line.text.path, why, severity="error")


def _asking(each: TurnView, project: Project) -> dict[str, Ref]:
    """The expected calls that need a confirmation, by name."""
    return {
        call.name.value: call.name
        for call in reversed(each.calls)
        if (tools := project.tools_named(call.name.text))
        and all(tool.needs_confirmation for tool in tools)
    }


def _unanswered(view: CaseView, each: TurnView, project: Project) -> Iterator[Finding]:
    is_guarded = project.guards_tools
    if is_guarded and shows_what_ran(each):
        return  # recording would have written the line
    for name, call in _asking(each, project).items():
        if name not in named_for(view, each, *DECISIONS):
            lines = [f"{verb} {name}" for verb in reversed(DECISIONS)]
            yield UNANSWERED_CONFIRMATION.finding(
                call.path,
                f"Nothing answers the request to confirm {quoted(name)}, so the turn ends there, "
                f"and would pass without it too. Write `{lines[0]}` or `{lines[1]}`.",
                *(fix(f"Add `{line}`", view.add_check(each.ref, line)) for line in lines),
                severity="information" if is_guarded else None,
            )


def _why_never_asked(
    name: str, view: CaseView, turns: list[TurnView], project: Project
) -> str | None:
    tool = project.every_tool.get(name)
    if tool is None:
        return None
    if name not in project.tools:
        return (
            f"{quoted(name)} is inside an AgentTool, where ADK takes no answer to a confirmation."
        )
    is_replaced = turns and all(is_mocked(name, view, each, project) for each in turns)
    if is_replaced and tool.conduct.asks_to_confirm and not tool.needs_confirmation:
        return (
            f"{quoted(name)} asks in its own body, which the mock replaces, so this line cannot "
            "hold. Give the tool `require_confirmation` instead."
        )
    return None


def _answers(each: TurnView) -> list[Ref]:
    parts = each.ref.field("user_content").key("parts").items()
    return [found for part in parts if (found := part.field("function_response")).is_object]


def _fixed_ids(view: CaseView, number: int, project: Project) -> Iterator[Finding]:
    for answer in _answers(view.turns[number]):
        given = answer.key("id").text
        if given and all(
            c.key("id").text != given for c in parts_in(view.history, "function_call")
        ):
            is_confirmation = answer.key("name").text == CONFIRMATION_CALL
            way = (
                "Write `approves TOOL` or `rejects TOOL` on the turn that asks."
                if is_confirmation
                else "Mock the tool with this result instead."
            )
            yield FIXED_CALL_ID.finding(
                answer.key("id").path,
                f"This id cannot match a call of a new run, where each gets a new one. {way}",
                _as_line(view, number, answer, project) if is_confirmation and number else None,
                severity=None if is_confirmation or given.startswith("adk-") else "warning",
            )


def _as_line(view: CaseView, number: int, answer: Ref, project: Project) -> Fix | None:
    """The turn with the answer becomes the end of the one that asked."""
    from evalset_lsp.formats.adk.editing.enforcing import changed

    first, second = view.turns[number - 1 : number + 1]
    names = list(_asking(first, project)) or [call.name.value for call in first.calls[-1:]]
    confirmed = answer.at(("response", "confirmed")).value
    is_only_that = len(second.ref.field("user_content").key("parts").items()) == 1
    if len(names) != 1 or not (is_only_that and isinstance(confirmed, bool)):
        return None
    line = f"{'approves' if confirmed else 'rejects'} {names[0]}"
    calls = [c.ref.value for c in (*first.calls, *second.calls) if c.name.text != CONFIRMATION_CALL]
    results = [each.ref.value for each in (*first.results, *second.results)]
    data = {first.call_list.name: calls} | ({first.result_list.name: results} if results else {})
    rubrics = [each.value for t in (first, second) for each in t.ref.key("rubrics").items()]
    changes = [
        Put(first.data.path, data),
        *([Put(first.response.path, second.response.value)] if second.response.present else []),
        Put(first.ref.key("rubrics").path, [*rubrics, view.add_check(first.ref, line).value]),
    ]
    turns = changed(view.ref.value, changes)[view.conversation.name]
    del turns[number]
    return fix(
        f"Replace this message with `{line}` in turn {number}", Put(view.conversation.path, turns)
    )
