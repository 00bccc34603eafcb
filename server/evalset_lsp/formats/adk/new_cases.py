"""New cases: from messages, or from a scenarios file and a session-input file."""

import hashlib
import itertools
import json
import time
from pathlib import Path
from typing import Any

from evalset_lsp.core.markup import quoted
from evalset_lsp.core.naming import free_name
from evalset_lsp.document.document import Document
from evalset_lsp.document.ref import Ref
from evalset_lsp.document.spelling import snake
from evalset_lsp.formats.adk.conversation import TurnView, with_text
from evalset_lsp.formats.adk.files.evalset import EvalsetFile
from evalset_lsp.formats.adk.schemas import schema_for
from evalset_lsp.formats.interface.manager import Row, require_json, require_loadable
from evalset_lsp.formats.interface.plan import ManageError, NewCase, option

_Json = dict[str, Any]


def scripted_case(file: EvalsetFile, request: NewCase) -> _Json:
    options = ("messages", "responses", "tool_uses", "scenarios_file", "session_input_file")
    request.allow_only("an ADK case", *options)
    if not (request.draft or (request.name and request.messages)):
        raise ManageError(
            f"An ADK case needs a {option('name')} and {option('messages')}, or else "
            f"{option('scenarios_file')}."
        )
    if max(len(request.responses), len(request.tool_uses)) > len(request.messages):
        raise ManageError(
            f"Each {option('responses')} and {option('tool_uses')} needs a "
            f"{option('messages')} for its turn."
        )
    parts = itertools.zip_longest(request.messages, request.responses, request.tool_uses)
    return {
        "eval_id": request.name or free_name("new_case", {case.id for case in file.cases}, "_"),
        "conversation": list(itertools.starmap(_turn, parts)) or [TurnView.blank()],
        **_session(file, request.session_input_file),
    }


def imported_case(file: EvalsetFile, row: Row, index: int | None) -> _Json:
    """A row is the first turn of the case at `index`, or else a new case."""
    if index is None:
        return {"eval_id": row.id, "conversation": [_turn(row.message, row.reply, None)]}
    view = file.view(file.case(index))
    if not (view.turns and view.turns[0].ref.is_object):
        raise ManageError(f"The case {quoted(row.id)} has no turn that its row could update.")
    turn, *later = view.turns
    message = turn.field(turn.ref, "user_content")
    first = turn.ref.value | {message.name: with_text(message, "user", row.message)}
    if row.reply:
        first[turn.response.name] = with_text(turn.response, "model", row.reply)
    return {**view.ref.value, "conversation": [first, *(each.ref.value for each in later)]}


def _turn(message: str, response: str | None, calls: Any) -> _Json:
    turn: _Json = {"user_content": {"role": "user", "parts": [{"text": message}]}}
    if calls is not None:
        if not isinstance(calls, list) or not all(Ref(call).key("name").text for call in calls):
            raise ManageError(
                option("tool_uses") + ' takes a list such as [{"name": "search", "args": {}}].'
            )
        # Before 2.15, a call without `args` never matches.
        turn["intermediate_data"] = {"tool_uses": [c | {"args": c.get("args", {})} for c in calls]}
    if response is not None:
        turn["final_response"] = {"role": "model", "parts": [{"text": response}]}
    return turn


def scenario_cases(
    file: EvalsetFile, request: NewCase, path: Path
) -> tuple[list[_Json], list[str]]:
    """A case for each scenario, and a note for each that the set has already."""
    request.allow_only("cases made from scenarios", "scenarios_file", "session_input_file")
    scenarios = _read(file, path, "scenarios").key("scenarios").items()
    if not scenarios:
        raise ManageError(f'{path.name} has no "scenarios".')
    session = _session(file, request.session_input_file)
    taken = {case.id for case in file.cases}
    known = {
        _identity(file.case(index).field("conversation_scenario")): case.id or ""
        for index, case in enumerate(file.cases)
    }
    cases, notes = [], []
    for scenario in scenarios:
        # With a name, a scenario may come again: it can start from another session.
        if not request.name and (twin := known.get(_identity(scenario))) is not None:
            notes.append(f"Skipped a scenario that is already the case {quoted(twin)}.")
            continue
        case_id = free_name(request.name or _id_from_content(file, scenario), taken, "_")
        taken.add(case_id)
        known[_identity(scenario)] = case_id
        stamp = {"creation_timestamp": round(time.time(), 3)}
        cases.append(
            {"eval_id": case_id, "conversation_scenario": _snaked(scenario), **session, **stamp}
        )
    return cases, notes


def _identity(scenario: Ref) -> tuple[str | None, ...]:
    """ADK writes a built-in persona out in full, so only its id is compared."""
    persona = scenario.field("user_persona")
    texts = (scenario.field(name).text for name in ("starting_prompt", "conversation_plan"))
    return (*texts, persona.text or persona.key("id").text)


def _id_from_content(file: EvalsetFile, scenario: Ref) -> str:
    """The id that ADK gives a scenario without a persona, so that neither adds it twice."""
    has_personas = file.version.has_key("ConversationScenario.user_persona")
    dumped = ({"user_persona": None} if has_personas else {}) | _snaked(scenario)
    return hashlib.sha256(json.dumps(dumped, sort_keys=True).encode()).hexdigest()[:8]


def _session(file: EvalsetFile, path: Path | None) -> _Json:
    return {"session_input": _snaked(_read(file, path, "session-input"))} if path else {}


def _snaked(ref: Ref) -> _Json:
    return {snake(member.name): member.value for member in ref.members()}


def _read(file: EvalsetFile, path: Path, schema_name: str) -> Ref:
    try:
        document = Document(file.files.read(path, keep_mark=True))
    except OSError as error:
        raise ManageError(f"Cannot read {path}: {error.strerror or error}.") from None
    require_json(path, document)
    value = document.value()
    if isinstance(value, dict):
        value = {key: member for key, member in value.items() if key != "$schema"}
    require_loadable(schema_for(schema_name, file.version).root, value, path.name)
    return Ref(value)
