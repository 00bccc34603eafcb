"""Reads a session that ADK saved as turns to record, and the state that it began with."""

import json
import sqlite3
from pathlib import Path
from typing import Any

from evalset_lsp.core.markup import counted, listed, quoted
from evalset_lsp.core.sqlite import connect
from evalset_lsp.expectations.matchers import FRAMEWORK_CALLS
from evalset_lsp.expectations.mocks import STEERING_TOOLS, is_held_back, with_changes
from evalset_lsp.formats.adk.history import as_history
from evalset_lsp.formats.adk.running.shapes import snake_keys
from evalset_lsp.formats.adk.running.turns import read_turn
from evalset_lsp.formats.adk.versions import AdkVersion
from evalset_lsp.formats.interface.conversation import Transcript
from evalset_lsp.formats.interface.plan import ManageError
from evalset_lsp.results.model import TurnResult
from evalset_lsp.worker.protocol import ToolResult
from evalset_lsp.worker.trace import (
    CONFIRMATION_CALL,
    Step,
    decision_step,
    requests_to_confirm,
    steps_of,
)

_Json = dict[str, Any]

_MAX_BYTES = 50_000_000
_NOT_STATE = ("temp:", "__", "_adk")


def load_session(source: str, agent: Path | None) -> Any:
    """`source` is a file, or the id of a session in the agent's own database."""
    path, database = Path(source), agent / ".adk" / "session.db" if agent else None
    try:
        if not path.exists() and database and database.is_file():
            return _from_database(database, source)
        if path.stat().st_size > _MAX_BYTES:
            raise ManageError(f"{path.name} is larger than 50 MB, which no session may be.")
        return json.loads(path.read_bytes())
    except OSError as error:
        raise ManageError(f"Cannot read {source}: {error.strerror or error}.") from None
    except (ValueError, RecursionError, sqlite3.Error) as error:
        raise ManageError(f"Cannot read the session {source}: {error}.") from None


def _from_database(path: Path, session_id: str) -> _Json:
    with connect(path, "ro") as db:
        query = "SELECT app_name, user_id, state FROM sessions WHERE id = ?"
        found = db.execute(query, (session_id,)).fetchall()
        if len(found) != 1:
            how_many = "several users have a" if found else "there is no"
            raise ManageError(
                f"{quoted(session_id)} is no file, and {how_many} session of that id."
            )
        ((app, user, own),) = found
        state = json.loads(own)
        for prefix, query, keys in (
            ("app:", "SELECT state FROM app_states WHERE app_name = ?", (app,)),
            (
                "user:",
                "SELECT state FROM user_states WHERE app_name = ? AND user_id = ?",
                (app, user),
            ),
        ):
            for (shared,) in db.execute(query, keys):
                state |= {prefix + key: value for key, value in json.loads(shared).items()}
        query = "SELECT event_data FROM events WHERE session_id = ? ORDER BY timestamp, rowid"
        events = [json.loads(text) for (text,) in db.execute(query, (session_id,))]
    return {"user_id": user, "state": state, "events": events}


def as_transcript(name: str, session: Any, version: AdkVersion, from_turn: int = 1) -> Transcript:
    try:
        return _transcript(name, snake_keys(session), version, from_turn)
    except (AttributeError, KeyError, TypeError, ValueError, RecursionError):
        raise ManageError(
            "This is no ADK session. `adk run --save_session` writes one, and so does the "
            "export in `adk web`."
        ) from None


def _transcript(name: str, session: _Json, version: AdkVersion, from_turn: int) -> Transcript:
    events = _not_rewound(session["events"])
    if not (starts := _starts(events)):
        raise ManageError("The user says nothing in this session, so it makes no case.")
    if from_turn > len(starts):
        raise ManageError(
            f"The session has {counted(len(starts), 'turn')}, and no turn {from_turn}."
        )
    start = starts[from_turn - 1]
    state, notes = _initial_state(session, events, starts[0], start)
    history = as_history(events[:start]) if from_turn > 1 else []
    groups, unasked = _turns_and_others(events[start:])
    # A request to confirm becomes a line, and is then no call in any release.
    ignored = FRAMEWORK_CALLS if version.has("hides framework calls") else (CONFIRMATION_CALL,)
    if unasked:
        notes.append(
            f"The session has {counted(unasked, 'invocation')} without a message from the user. "
            "A case cannot start one, so what the agent did there is left out."
        )
    if any(answer.get("payload") for each in events[start:] for answer in _answers(each).values()):
        notes.append("A confirmation came with a payload, which a line cannot give.")
    return Transcript(
        name,
        [_turn(each, ignored, version) for each in groups],
        state,
        session.get("user_id"),
        [each[0]["content"] for each in groups],
        notes,
        session,
        [_results(each) for each in groups],
        history,
    )


def results_by_turn(events: list[_Json]) -> list[list[ToolResult]]:
    return [_results(each) for each in _turns_and_others(events)[0]]


def _starts(events: list[_Json]) -> list[int]:
    """Where the user speaks. An answer to a request to confirm goes on with the turn that asked."""
    starts, requests = [], set[str]()
    for index, event in enumerate(events):
        is_user = event["author"] == "user"
        if is_user and len(_parts(event)) > len(requests.intersection(_answers(event))):
            starts.append(index)
            requests.clear()
        requests.update(call_id for call_id, _ in requests_to_confirm(event))
    return starts


def _answers(event: _Json) -> dict[str, _Json]:
    """By the id of the request to confirm. `adk web` sends each as JSON inside a text."""
    given = (each for each in _responses(event) if each.get("name") == CONFIRMATION_CALL)
    found = {each.get("id", ""): each.get("response", {}) for each in given}
    return {k: json.loads(v["response"]) if [*v] == ["response"] else v for k, v in found.items()}


def _responses(event: _Json) -> list[_Json]:
    return [part["function_response"] for part in _parts(event) if "function_response" in part]


def _results(events: list[_Json]) -> list[ToolResult]:
    """An event does not tell which of its calls, or which callback, changed the session."""
    results: list[ToolResult] = []
    for event in (each for each in events if each["author"] != "user"):
        own = (each for each in _responses(event) if each["name"] not in STEERING_TOOLS)
        found: list[ToolResult] = [
            {
                "name": e["name"],
                "response": e.get("response", {}),
                "is_binary": bool(e.get("parts")),
            }
            for e in own
            if not is_held_back(e.get("response"))
        ]
        if found:
            is_alone = len(found) == len(_responses(event))
            actions = event.get("actions", {}) if is_alone else {}
            found[-1]["response"] = with_changes(found[-1]["response"], _delta(event), actions)
        results += found
    return results


def _turns_and_others(events: list[_Json]) -> tuple[list[list[_Json]], int]:
    """Each turn's events, and how many invocations in which the agent acted belong to none."""
    groups: list[list[_Json]] = []
    starts = _starts(events)
    asked, others = set[str](), set[str | None]()
    is_open = False  # the last message names no invocation, so it takes the next one's
    for index, event in enumerate(events):
        invocation = event.get("invocation_id")
        if starts[len(groups) : len(groups) + 1] == [index]:
            groups.append([])
        is_open |= bool(groups and event["author"] == "user" and _parts(event))
        if is_open and invocation:
            asked.add(invocation)
            is_open = False
        # An answer to a call may resume an earlier invocation.
        if groups and (not invocation or invocation in asked):
            groups[-1].append(event)
        elif _parts(event):
            others.add(invocation)
    return groups, len(others)


def _not_rewound(events: list[_Json]) -> list[_Json]:
    kept: list[_Json] = []
    for event in events:
        if target := event.get("actions", {}).get("rewind_before_invocation_id"):
            ids = [each.get("invocation_id") for each in kept]
            del kept[ids.index(target) if target in ids else len(kept) :]
        elif not event.get("partial"):
            kept.append(event)
    return kept


def _parts(event: _Json) -> list[_Json]:
    parts: list[_Json] = event.get("content", {}).get("parts", [])
    return parts


def _delta(event: _Json) -> _Json:
    delta: _Json = event.get("actions", {}).get("state_delta", {})
    return delta


def _turn(events: list[_Json], ignored: tuple[str, ...], version: AdkVersion) -> TurnResult:
    def is_reply(event: _Json) -> bool:
        keys = {key for part in _parts(event) for key in part}
        return "text" in keys and not keys & {"function_call", "function_response"}

    actual = {
        "user_content": events[0]["content"],
        "intermediate_data": {"invocation_events": events[1:]},
    }
    if replies := list(filter(is_reply, events[1:])):
        actual["final_response"] = replies[-1]["content"]
    same_turn = [event | {"invocation_id": None} for event in events]
    return read_turn({"actual_invocation": actual}, same_turn, ignored, version, _steps(events))


def _steps(events: list[_Json]) -> list[Step]:
    steps, tools = list[Step](), dict[str, str | None]()
    for event in events:
        tools |= {call_id: call.get("name") for call_id, call in requests_to_confirm(event)}
        answered = ((key, each) for key, each in _answers(event).items() if key in tools)
        steps += [decision_step(tools[key], bool(each.get("confirmed"))) for key, each in answered]
        steps += steps_of(event)
    return steps


def _initial_state(
    session: _Json, events: list[_Json], first: int, start: int
) -> tuple[_Json, list[str]]:
    """A session keeps only its last state, so what a written key held at first is lost.

    The events from `first` up to `start` become history, which sets what they set.
    """
    written = {key for event in session["events"] for key in _delta(event)}
    state = {key: value for key, value in session.get("state", {}).items() if key not in written}
    shared = [key for key in state if key.startswith(("app:", "user:"))]
    for event in events[: first + 1]:
        state |= _delta(event)
    later, known = events[start + 1 :], {key for event in events[:start] for key in _delta(event)}
    unknown = {key for event in later for key in _delta(event)} - known - set(state)
    by_hand = {key for event in later if event["author"] == "user" for key in _delta(event)}
    caveats = (
        (
            unknown,
            "The session overwrote whatever {} held at first, so the case starts without.",
        ),
        (by_hand, "The user changed {} in mid-conversation, which a case cannot do."),
        (shared, "Other sessions share {}, and may have written there since."),
    )
    notes = [
        text.format(listed(names))
        for keys, text in caveats
        if (names := [quoted(key) for key in sorted(keys) if not key.startswith(_NOT_STATE)])
    ]
    return {key: value for key, value in state.items() if not key.startswith(_NOT_STATE)}, notes
