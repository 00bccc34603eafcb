"""ADK's two list-shaped formats, and their conversion to an evalset."""

from collections.abc import Iterable, Iterator
from typing import Any

from evalset_lsp.core.findings import Example, Rule
from evalset_lsp.document.ref import Ref
from evalset_lsp.formats.adk.conversation import CaseView, TurnView
from evalset_lsp.formats.adk.rules.examples import agent_files

LEGACY_FORMAT = Rule(
    "legacy-format",
    "warning",
    what="The file is a list, in one of ADK's two older formats.",
    why="Only pytest's `AgentEvaluator` reads a list of turns, and only `adk eval` reads a list of "
    "named cases. Each crashes on the other form.",
    remedy="Convert it to an evalset with the code action.",
    example=Example(
        {
            "search.test.json": [{"query": "Hello", "expected_tool_use": [], "reference": "Done."}],
            **agent_files(),
        }
    ),
)


def as_evalset(set_id: str, app_name: str, cases: Iterable[tuple[str, CaseView]]) -> dict[str, Any]:
    """The evalset that ADK would make of these legacy cases, but with no session unnamed."""
    converted = [_case(name, app_name, view) for name, view in cases]
    return {"eval_set_id": set_id, "eval_cases": converted}


def left_behind(view: CaseView) -> Iterator[str]:
    """The keys of a legacy case that an evalset has no place for."""
    responses = "expected_intermediate_agent_responses"
    owners = [(view.ref, ["name", "data", "initial_session"])]
    for turn in view.turns:
        owners.append((turn.ref, ["query", "expected_tool_use", "reference", responses]))
        owners += [(call.ref, ["tool_name", "tool_input"]) for call in turn.calls]
        owners += [(each, ["author", "text"]) for each in turn.ref.key(responses).items()]
    for owner, kept in owners:
        yield from (each.name for each in owner.members() if each.name not in kept)


def _case(name: str, app_name: str, view: CaseView) -> dict[str, Any]:
    converted = {"eval_id": name, "conversation": [_turn(turn) for turn in view.turns]}
    if view.session and view.session.members():
        session = {"app_name": app_name, "user_id": "user", **view.session.value}
        return converted | {"session_input": session}
    return converted


def _turn(turn: TurnView) -> dict[str, Any]:
    data: dict[str, Any] = {
        "tool_uses": [
            {"name": call.name.value, "args": call.args.value or {}} for call in turn.calls
        ]
    }
    responses: list[Ref] = turn.ref.key("expected_intermediate_agent_responses").items()
    if responses:
        pairs = [[r.key("author").value, [{"text": r.key("text").value}]] for r in responses]
        data["intermediate_responses"] = pairs
    converted = {
        "user_content": {"role": "user", "parts": [{"text": turn.user_text}]},
        "intermediate_data": data,
    }
    if turn.response.present:
        converted["final_response"] = {"role": "model", "parts": [{"text": turn.response_text}]}
    return converted
