"""The turns of a conversation that is not saved yet, and the message box under them."""

from collections.abc import Iterator
from typing import Any

from evalset_lsp.core.markup import counted, listed, quoted
from evalset_lsp.lsp.conversations import OpenConversation
from evalset_lsp.lsp.editor import View
from evalset_lsp.lsp.panel.blocks import Action, Block, action, block, note
from evalset_lsp.lsp.panel.calls import Doings
from evalset_lsp.lsp.panel.messages import message_block
from evalset_lsp.lsp.panel.source import Place, Source
from evalset_lsp.results.model import TurnResult
from evalset_lsp.results.trace import shortened, troubles


def new_turn(source: Source, held: OpenConversation, number: int, first: int) -> Block:
    """`first` is the number of the draft's first turn, in the case."""
    turn, results, _ = held.draft.turns[number - first]
    mocked = {each["name"] for each in results if each.get("source") == "mock"}
    served = {quoted(each["name"]) for each in results if each.get("source") == "earlier"}
    notes = [note(each.text, "incomplete") for each in troubles(turn.trace)]
    notes += [note(f"{listed(sorted(served))} did not run again.")] if served else []
    reply = message_block("reply", turn.actual_response) if turn.actual_response else None
    doings = Doings(source, _brief(turn), mocked=mocked).blocks(reply)
    return _turn(number, "not saved", turn.user_text, [*doings, *notes])


def unanswered_turns(source: Source, held: OpenConversation, first: int) -> Iterator[Block]:
    underway = held.conversation.underway
    for position, message in enumerate(held.draft.unanswered):
        doings = Doings(source, _brief(underway)).blocks(None) if underway and not position else []
        state = "waiting" if position else "answering…" if held.is_busy else "not answered"
        back = action("Take back", "recordUndo", recordingId=held.draft.id, message=message)
        yield _turn(first + position, state, message, doings, [back])


def _turn(
    number: int, state: str, message: str, doings: list[Block], actions: list[Action] | None = None
) -> Block:
    children = [message_block("you", message), *doings]
    return block(
        "turn",
        f"Turn {number + 1}",
        state,
        key=f"turn {number}",
        children=children,
        actions=actions,
    )


def _brief(turn: TurnResult) -> TurnResult:
    return turn.model_copy(update={"trace": shortened(turn.trace)})


def reminder(view: View, held: OpenConversation) -> Block:
    """Of a conversation that is on another page."""
    draft = held.draft
    place = Place(uri=view.uri, case_id=held.case_id, is_new=held.case_id is None)
    about = f"of {quoted(held.case_id)}" if held.case_id else "of a new case"
    count = counted(len(draft.turns) + len(draft.unanswered), "turn")
    if held.case_id and view.file.index_of(held.case_id) is None:
        told = f"Not saved: {count} {about}, which is no longer in the set. Restore it to go on."
        return note(told, "incomplete", actions=[_discard(held)])
    return note(f"Not saved: {count} {about}.", "incomplete", actions=[place.to("Show")])


def _discard(held: OpenConversation) -> Action:
    lost = counted(len(held.draft.turns) + len(held.draft.unanswered), "turn")
    discard = action("Discard", "recordDiscard", recordingId=held.draft.id)
    return discard | {"confirm": f"Discard {lost} for good?"}


def message_box(
    view: View, place: Place, case_id: str | None, held: OpenConversation | None
) -> dict[str, Any]:
    file = view.file
    real = file.setup.real_effects(file.index_of(case_id))
    send = action("Send", "recordSend", uri=view.uri, caseId=case_id, name=place.name)
    prompt = f"Continue {quoted(case_id)}" if case_id else "Say something, to record a new case"
    send["ask"] = {"key": "message", "prompt": "Your next message" if held else prompt, "value": ""}
    blocks = [note(f"Runs for real if called: {listed(real)}.", "incomplete")] if real else []
    return {"send": send, "blocks": [*blocks, *(_controls(held) if held else ())]}


def _controls(held: OpenConversation) -> Iterator[Block]:
    draft, question = held.draft, held.conversation.question

    def do(title: str, name: str, **argument: Any) -> Action:
        return action(title, name, recordingId=draft.id, **argument)

    if question:
        # The harmless one first, where a stray key would land.
        answers = [
            do(each["label"], "recordAnswer", message=each["answer"], question=held.questions)
            for each in reversed(question.choices)
        ]
        if question.typed:
            typed = do("Type its result", "recordAnswer", question=held.questions)
            typed["ask"] = {"key": "message", "prompt": "The result, as JSON", "value": ""}
            answers.insert(0, typed)
        yield note(question.text, "incomplete", key="question", actions=answers)
    elif held.error:
        yield note(held.error, "failed")
    elif held.last_notice:
        yield note(held.last_notice)
    actions = []
    if held.is_busy:
        actions.append(do("Stop", "recordStop"))
    elif draft.unanswered:
        actions.append(do("Retry", "recordRetry"))
    if draft.turns and not held.is_busy:
        save = do("Save", "recordSave", show=False, wait=False)
        if not held.case_id:
            suggested = held.conversation.suggested_name
            save["ask"] = {"key": "name", "prompt": "The name of the case", "value": suggested}
        actions.append(save)
    if (turns := len(draft.turns)) and not draft.unanswered:
        actions += [
            do("Undo turn", "recordUndo", turns=turns),
            do("Retry turn", "recordRetry", turns=turns),
        ]
    yield block("note", key="controls", actions=[*actions, _discard(held)])
