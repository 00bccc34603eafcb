"""Makes a conversation's earlier turns the events that a case's session starts with."""

from collections.abc import Callable, Sequence
from typing import Any

from evalset_lsp.core.errors import RunError
from evalset_lsp.core.markup import counted, quoted
from evalset_lsp.expectations.mocks import STATE, with_changes
from evalset_lsp.formats.adk.editing.copies import copy_with_turns
from evalset_lsp.formats.adk.files.evalset import EvalsetFile
from evalset_lsp.formats.adk.running.mocking import require_history
from evalset_lsp.formats.interface.manager import appending
from evalset_lsp.formats.interface.plan import Entry, ManageError, Plan
from evalset_lsp.results.model import Evidence

_Json = dict[str, Any]

# What decides which agent goes on, and what its model is shown.
_KEPT = ("invocation_id", "author", "branch", "isolation_scope", "long_running_tool_ids")
_KEPT_ACTIONS = ("transfer_to_agent", "agent_state", "end_of_agent")


def as_history(events: Sequence[_Json]) -> list[_Json]:
    return [slim for each in events if {"content", "actions"} & (slim := _slim(each)).keys()]


def _slim(event: _Json) -> _Json:
    actions, content = event.get("actions", {}), event.get("content", {})
    state = with_changes({}, actions.get("state_delta", {}), {}).get(STATE, {})
    lasting = {key: value for key, value in state.items() if not key.startswith("temp:")}
    parts = [
        {key: value for key, value in part.items() if key != "thought_signature"}
        for part in content.get("parts", ())
        if not part.get("thought")
    ]
    done = {key: actions.get(key) for key in _KEPT_ACTIONS} | {"state_delta": lasting}
    fields = {key: event.get(key) for key in _KEPT} | {
        "node_info": event.get("node_info", {}).get("path")
        and {"path": event["node_info"]["path"]},
        "content": parts and content | {"parts": parts},
        "actions": {key: value for key, value in done.items() if value},
    }
    return {key: value for key, value in fields.items() if value}


def require_seeding(file: EvalsetFile) -> None:
    try:
        require_history(file, "Earlier turns would become a session's events")
    except RunError as error:
        raise ManageError(str(error)) from None


def start_from_turn(
    file: EvalsetFile,
    index: int,
    number: int,
    evidence: Callable[[], Evidence],
    without_secrets: Callable[[Any], Any],
) -> Plan:
    """A copy of the case, whose history is what the agent did in its last run."""
    view, name = file.view(file.case(index)), quoted(file.cases[index].id or "")
    require_seeding(file)
    if not 1 < number <= len(view.turns):
        raise ManageError(
            f"{name} has {counted(len(view.turns), 'turn')}, so turn {number} has none before it "
            "or does not exist."
        )
    stored = evidence()
    behaviour = stored["behaviour"][stored["judgement"]["worst"]]
    events, turns = behaviour["session"].get("events", []), behaviour["trace"]
    ids = [each.get("invocation_id") for each in events]
    if not turns[number - 1 :] or (first := turns[number - 1]["invocation_id"]) not in ids:
        raise ManageError(f"The last run of {name} did not reach turn {number}. Mend that first.")
    case, notes = copy_with_turns(file, view, slice(number - 1, None), f"from_turn_{number}")
    assert view.session
    session = case.get(view.session.name) or view.new_session(file.project.app_name, "user", {})
    # A session that exists already gets no events.
    session = {k: v for k, v in session.items() if k not in ("session_id", "sessionId")}
    history = without_secrets(as_history(events[: ids.index(first)]))
    case[view.session.name] = session | {"events": history}
    new, earlier = case[view.id.name], counted(number - 1, "turn")
    entry = Entry(new, None, file.path, {"turns": len(case["conversation"])})
    message = f"Added {quoted(new)}, with {earlier} of the last run of {name} as its history."
    return Plan(message, [entry], (), [appending(file, [case])], notes=notes)
