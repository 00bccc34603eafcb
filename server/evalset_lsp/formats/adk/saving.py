"""Cases from conversations: the job that holds one, and the edit that saves it."""

import json
from dataclasses import replace
from typing import Any

from evalset_lsp.core.markup import counted, listed, quoted
from evalset_lsp.document.document import Document
from evalset_lsp.document.edits import Put
from evalset_lsp.document.ref import Ref
from evalset_lsp.expectations.mocks import STEERING_TOOLS, returned
from evalset_lsp.formats.adk.editing.enforcing import changed, enforce, what_is_checked
from evalset_lsp.formats.adk.editing.expecting import differences
from evalset_lsp.formats.adk.files.evalset import EvalsetFile
from evalset_lsp.formats.adk.mocks import RECORDED, seems_the_tools
from evalset_lsp.formats.adk.project import Project
from evalset_lsp.formats.interface.accepting import explanations
from evalset_lsp.formats.interface.conversation import Partner, Transcript
from evalset_lsp.formats.interface.job import Job, RunOptions
from evalset_lsp.formats.interface.manager import appending
from evalset_lsp.formats.interface.plan import Entry, ManageError, Plan, Rewrite
from evalset_lsp.schema.completion import respelt, uses_aliases
from evalset_lsp.worker.protocol import ToolResult
from evalset_lsp.worker.trace import APPROVED

_ORDER = ("user_content", "intermediate_data", "tool_uses", "tool_responses", "final_response")


def talk(file: EvalsetFile, start: Transcript, partner: Partner) -> Job:
    from evalset_lsp.formats.adk.running.mocking import real_effects_notice
    from evalset_lsp.formats.adk.running.steps import AdkSteps
    from evalset_lsp.formats.adk.running.talk import Talk

    index = file.index_of(start.name)
    if index is not None and start.state is not None:
        raise ManageError(f"{quoted(start.name)} exists, and keeps the state that it starts from.")
    case = _asked(file, start)
    if index is None:
        longer, index = appending(file, [case]), len(file.cases)
    else:
        longer = Rewrite.of(file.path, file.document, Put(file.case_path(index), case))
    local = replace(file.settings, server_url=None)
    file = EvalsetFile(replace(file.source, document=Document(longer.text), settings=local))
    job = file.running.job(RunOptions((start.name,)))
    assert isinstance(job.steps, AdkSteps)
    # Nothing is scored while talking, and no other case can get in the way.
    alone = {"eval_set_id": file.set_id.value, "eval_cases": [case]}
    live = {k: v for k, v in file.project.config.options.items() if k == "live_model_config"}
    steps = replace(
        job.steps, text=json.dumps(alone), config_text=json.dumps({"criteria": {}} | live)
    )
    notices = tuple(real_effects_notice(file, [index]))
    return replace(
        job, steps=Talk(steps, partner, start.played), counts_calls=True, notices=notices
    )


def _asked(file: EvalsetFile, transcript: Transcript) -> Any:
    """The case, with all of the new turns that reaches the agent: words, results and decisions."""
    index = file.index_of(transcript.name)
    case = _empty_case(file, transcript) if index is None else file.case(index).value
    known = case.get("conversation")
    if not isinstance(known, list):
        raise ManageError(f"{quoted(transcript.name)} has no written turns to continue from.")
    messages = transcript.messages or [
        {"role": "user", "parts": [{"text": turn.user_text}]} for turn in transcript.turns
    ]
    asked = case | {"conversation": known + [{"user_content": each} for each in messages]}
    answers = dict(enumerate(transcript.turns, len(known)))
    for number, results in enumerate(transcript.results, len(known)):
        kept = [{"name": e["name"], "response": e["response"], "id": RECORDED} for e in results]
        # An empty list shows that no call reached its tool.
        if kept or any(call.name not in STEERING_TOOLS for call in answers[number].actual_calls):
            asked["conversation"][number]["intermediate_data"] = {"tool_responses": kept}
    for number, turn in answers.items():
        for step in (each for each in turn.trace if each.kind == "decision"):
            view, verb = file.view(Ref(asked)), "approves" if step.text == APPROVED else "rejects"
            asked = changed(asked, [view.add_check(view.turns[number].ref, f"{verb} {step.name}")])
    return asked


def record(file: EvalsetFile, transcript: Transcript, *, literal: bool) -> Plan:
    if transcript.source and file.project.may_replace_results:
        transcript = _without_callbacks_answers(transcript, file.project)
    index, asked = file.index_of(transcript.name), _asked(file, transcript)
    known = asked["conversation"][: -len(transcript.turns)]
    answers = dict(enumerate(transcript.turns, len(known)))
    project = None if literal else file.project
    found = list(differences(file.view(Ref(asked)), answers, project, before=transcript.before))
    answered = changed(asked, [change for each in found for change in each.changes])
    answered["conversation"][len(known) :] = map(_in_order, answered["conversation"][len(known) :])
    place = len(file.cases) if index is None else index
    needed = enforce(file, {place: answered})
    answered = changed(answered, needed.changes.get(place, ()))
    shape = file.schema.root.at(file.shell.value, file.case_path(0))
    whole = respelt(shape, answered, uses_aliases(file.schema, file.document.text))
    turns = counted(len(transcript.turns), "turn")
    if index is None:
        rewrite, message = appending(file, [whole]), f"Saved {turns} as {quoted(transcript.name)}."
    else:
        path = (*file.case_path(index), "conversation")
        longer = Put(path, known + whole["conversation"][len(known) :])
        rewrite = Rewrite.of(file.path, file.document, longer)
        message = f"Added {turns} to {quoted(transcript.name)}."
    entry = Entry(transcript.name, None, file.path, {"turns": len(whole["conversation"])})
    plan = Plan(message, [entry], (), [rewrite], notes=[*transcript.notes, *explanations(found)])
    return plan.along_with(needed.config, *needed.notes, what_is_checked(file, answered, needed))


def _without_callbacks_answers(session: Transcript, project: Project) -> Transcript:
    def is_the_tools(result: ToolResult) -> bool:
        return seems_the_tools(result["name"], returned(result["response"]), project)

    results = [list(filter(is_the_tools, turn)) for turn in session.results]
    doubted = {e["name"]: None for turn in session.results for e in turn if not is_the_tools(e)}
    note = "A session holds results as the agent's callbacks left them. " + (
        f"What seems a callback's answer for {listed(map(quoted, doubted))} is not kept."
        if doubted
        else "Check that each one kept is the tool's own."
    )
    notes = [*session.notes, note] if any(session.results) else session.notes
    return replace(session, results=results, notes=notes)


def _in_order(value: Any) -> Any:
    """A turn's keys, in the order in which things happen."""
    keys = sorted(value, key=lambda key: (*_ORDER, key).index(key))
    return {k: _in_order(value[k]) if k == "intermediate_data" else value[k] for k in keys}


def _empty_case(file: EvalsetFile, transcript: Transcript) -> dict[str, Any]:
    user = transcript.user_id or "user"
    session: dict[str, Any] = {
        "app_name": file.project.app_name,
        "user_id": user,
        "state": transcript.state or {},
    }
    session |= {"events": transcript.history} if transcript.history else {}
    return {"eval_id": transcript.name, "conversation": [], "session_input": session}
