"""A dataset's cases as an evalset's."""

from collections.abc import Callable, Sequence

from evalset_lsp.document.ref import Ref
from evalset_lsp.formats.agents_cli.cases import CaseView
from evalset_lsp.formats.agents_cli.manage.losses import EXPECTED_CALLS, Losses, plain_content
from evalset_lsp.formats.agents_cli.manage.new_cases import Json

_HANDLED = ("eval_case_id", "prompt", "agent_data", "reference", "rubric_groups")


def evalset_case(case: Ref, case_id: str, losses: Losses, app_name: str) -> Json | None:
    view, lose = CaseView(case), losses.of(case_id)
    is_turn_based = bool(view.events) and view.events[-1].key("author").value == "user"
    if not view.message.is_object or (view.events and (view.prompt.value or not is_turn_based)):
        lose("Left out, as agents-cli itself finds no one message to send")
        return None
    first = next((n for n, each in enumerate(view.events) if _is_message(each)), 0)
    turns = _turns(view.events[first:], lose)
    turns = turns or [{"user_content": plain_content(view.prompt, "user")}]
    if turns[1:]:
        lose("History becomes turns that the agent answers, with the seeded events as expected")
    if any(each.key("content").value for each in view.events[:first]):
        lose("Lost: events before the user's first message")
    if view.reference.is_object:
        turns[-1]["final_response"] = plain_content(view.reference, "model")
    calls, handled = case.key(EXPECTED_CALLS), [*_HANDLED]
    if isinstance(calls.value, list) and all(each.key("name").text for each in calls.items()):
        turns[-1]["intermediate_data"] = {"tool_uses": [_call(each) for each in calls.items()]}
        handled.append(EXPECTED_CALLS)
    else:
        lose("No expected calls are known, so ADK's trajectory metric will expect none")
    value: Json = {"eval_id": case_id, "conversation": turns}
    deltas = [event.field("state_delta") for event in view.events]
    if state := {m.name: m.value for each in deltas[: first + 1] for m in each.members()}:
        value["session_input"] = {"app_name": app_name, "user_id": "user", "state": state}
    if any(each.value for each in deltas[first + 1 :]):
        lose("Lost: changes to the state after the first message")
    if rubrics := _rubrics(case, losses, case_id):
        value["rubrics"] = rubrics
        lose("Rubric groups become one list, from which ADK's judges pick by `type`")
    losses.others(case_id, case, handled)
    losses.others(case_id, view.data, ("turns",))
    for event in view.events:
        losses.others(case_id, event, ("author", "content", "state_delta", "event_time"))
    return value


def _is_message(event: Ref) -> bool:
    parts = event.at(("content", "parts")).items()
    is_result = any(part.field("function_response").value for part in parts)
    return event.key("author").value == "user" and bool(parts) and not is_result


def _turns(events: Sequence[Ref], lose: Callable[[str], None]) -> list[Json]:
    turns: list[Json] = []
    for event in events:
        parts = event.at(("content", "parts")).items()
        calls = [call for part in parts if (call := part.field("function_call")).is_object]
        if _is_message(event):
            turns.append({"user_content": plain_content(event.key("content"), "user")})
        elif not turns or any(part.field("function_response").value for part in parts):
            lose("Lost: seeded tool results")
        elif calls:
            data = turns[-1].setdefault("intermediate_data", {"tool_uses": []})
            data["tool_uses"] += map(_call, calls)
        elif parts:
            if "final_response" in turns[-1]:
                lose("Lost: all but the last seeded reply of a turn")
            turns[-1]["final_response"] = plain_content(event.key("content"), "model")
    return turns


def _call(call: Ref) -> Json:
    return {"name": call.key("name").value, "args": call.key("args").value or {}}


def _rubrics(case: Ref, losses: Losses, case_id: str) -> list[Json]:
    found: list[Json] = []
    for group in case.field("rubric_groups").members():
        for rubric in group.key("rubrics").items():
            text = rubric.at(("content", "property", "description")).value
            name = rubric.field("rubric_id").text or f"{group.name}_{len(found) + 1}"
            kind = {"type": rubric.key("type").value} if rubric.key("type").value else {}
            found.append({"rubric_id": name, "rubric_content": {"text_property": text}, **kind})
            losses.others(case_id, rubric, ("rubric_id", "content", "type"))
    return found
