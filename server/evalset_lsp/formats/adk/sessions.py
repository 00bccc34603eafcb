"""Reads a session that ADK saved as turns to record, and the state that it began with."""

import json
import sqlite3
from pathlib import Path
from typing import Any

from evalset_lsp.core.markup import counted, listed, quoted
from evalset_lsp.core.sqlite import connect
from evalset_lsp.formats.adk.running.shapes import snake_keys
from evalset_lsp.formats.adk.running.turns import read_turn
from evalset_lsp.formats.adk.versions import AdkVersion
from evalset_lsp.formats.interface.conversation import Transcript
from evalset_lsp.formats.interface.plan import ManageError
from evalset_lsp.results.model import TurnResult

_Json = dict[str, Any]

_MAX_BYTES = 50_000_000
_FRAMEWORK_CALLS = ("adk_request_confirmation", "adk_request_credential")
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


def as_transcript(name: str, session: Any, version: AdkVersion) -> Transcript:
    try:
        return _recording(name, snake_keys(session), version)
    except (AttributeError, KeyError, TypeError, ValueError, RecursionError):
        raise ManageError(
            "This is no ADK session. `adk run --save_session` writes one, and so does the "
            "export in `adk web`."
        ) from None


def _recording(name: str, session: _Json, version: AdkVersion) -> Transcript:
    events = _not_rewound(session["events"])
    starts = [i for i, each in enumerate(events) if each["author"] == "user" and _parts(each)]
    if not starts:
        raise ManageError("The user says nothing in this session, so it makes no case.")
    groups, unasked = _turns_and_others(events, starts)
    ignored = _FRAMEWORK_CALLS if version.has("hides framework calls") else ()
    state, notes = _initial_state(session, events, starts[0])
    if unasked:
        notes.append(
            f"The session has {counted(unasked, 'invocation')} without a message from the user. "
            "A case cannot start one, so what the agent did there is left out."
        )
    if any("function_response" in part for each in groups for part in _parts(each[0])):
        notes.append("The user answers a call by its id, which will be another in each run.")
    return Transcript(
        name,
        [_turn(each, ignored, version) for each in groups],
        state,
        session.get("user_id"),
        [each[0]["content"] for each in groups],
        notes,
        session,
    )


def _turns_and_others(events: list[_Json], starts: list[int]) -> tuple[list[list[_Json]], int]:
    """Each turn's events, and how many invocations in which the agent acted belong to none."""
    groups: list[list[_Json]] = []
    asked, others = set[str](), set[str | None]()
    is_open = False  # the last message names no invocation, so it takes the next one's
    for index, event in enumerate(events):
        invocation = event.get("invocation_id")
        if starts[len(groups) : len(groups) + 1] == [index]:
            groups.append([])
            is_open = True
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
    return read_turn({"actual_invocation": actual}, same_turn, ignored, version)


def _initial_state(session: _Json, events: list[_Json], first: int) -> tuple[_Json, list[str]]:
    """A session keeps only its last state, so what a written key held at first is lost."""
    written = {key for event in session["events"] for key in _delta(event)}
    state = {key: value for key, value in session.get("state", {}).items() if key not in written}
    shared = [key for key in state if key.startswith(("app:", "user:"))]
    for event in events[: first + 1]:
        state |= _delta(event)
    later = events[first + 1 :]
    unknown = {key for event in later for key in _delta(event) if key not in state}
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
