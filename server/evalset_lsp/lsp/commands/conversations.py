"""The commands that hold a conversation with the agent, and save it."""

import contextlib
from collections.abc import AsyncIterator
from dataclasses import replace
from typing import Any

from pydantic import Field

from evalset_lsp.api.drafts import Draft
from evalset_lsp.api.past_conversations import from_session, from_turn
from evalset_lsp.core.markup import listed, printable, quoted
from evalset_lsp.formats.interface.plan import ManageError, NewCase, Plan
from evalset_lsp.lsp import registry
from evalset_lsp.lsp.commands.applying import carry_out, saved_to_disk
from evalset_lsp.lsp.commands.arguments import Arguments
from evalset_lsp.lsp.commands.showing import reveal
from evalset_lsp.lsp.conversations import Conversations, OpenConversation, open_set, require_talk
from evalset_lsp.lsp.editor import Editor
from evalset_lsp.lsp.publisher import Publisher
from evalset_lsp.lsp.transport import RequestError

_OF_A_QUESTION = ("text", "how", "choices", "typed")
_UNTRUSTED = "A conversation executes the project's code. Trust this workspace to allow it."
_MOVED_ON = "The conversation has moved on. Look at it again."


class _Arguments(Arguments):
    conversation_id: str | None = Field(default=None, alias="recordingId")
    name: str | None = None
    state: Any = None
    message: str = ""
    session: str | None = None
    literal: bool = False
    asks: bool = False
    wait: bool = True  # for the saved case's scores
    from_turn: int = Field(default=1, ge=1)
    # What the user was looking at, so that a double click does not act twice.
    turns: int | None = None
    question: int | None = None

    def held(self, editor: Editor) -> OpenConversation:
        return editor.shared(Conversations).named(self.conversation_id)


@contextlib.asynccontextmanager
async def _changing(editor: Editor, arguments: _Arguments) -> AsyncIterator[OpenConversation]:
    async with arguments.held(editor).changing:
        held = arguments.held(editor)  # it may have been saved meanwhile
        if arguments.turns not in (None, len(held.draft.turns)):
            raise RequestError(_MOVED_ON)
        try:
            yield held
        finally:
            held.changed()


@registry.command("recordStart", _Arguments, untrusted=_UNTRUSTED)
async def start(editor: Editor, arguments: _Arguments) -> Any:
    conversations, file = editor.shared(Conversations), arguments.view(editor).file
    draft = Draft(arguments.case_id or arguments.name, arguments.state)
    held = conversations.add(open_set(editor, file.path)[1], draft, asks=arguments.asks)
    try:
        held.go_on()
        await held.settled()
        if held.error:
            raise RequestError(held.error)
    except BaseException:
        await held.pause()
        conversations.remove(held)
        raise
    return _state(held)


@registry.command("recordSend", _Arguments, untrusted=_UNTRUSTED)
async def send(editor: Editor, arguments: _Arguments) -> Any:
    """Answers at once. The set's page, and not the sender, follows what the agent does."""
    conversations, view = editor.shared(Conversations), arguments.view(editor)
    file, case_id = view.file, arguments.case_id
    if (index := file.index_of(case_id or arguments.name)) is None and case_id:
        raise RequestError(f"The set no longer has the case {quoted(case_id)}.")
    require_talk(file, index)
    held = conversations.about(file, None if index is None else file.cases[index].id)
    held = held or conversations.add(file, Draft(case_id or arguments.name))
    async with held.changing:
        conversations.named(held.draft.id).conversation.say(arguments.message)
        held.go_on()
    page = {"caseId": held.case_id} if held.case_id else {"isNew": True}
    return {"recordingId": held.draft.id, "place": {"uri": view.uri, **page}}


@registry.command("recordSay", _Arguments, untrusted=_UNTRUSTED)
@registry.command("recordAnswer", _Arguments, untrusted=_UNTRUSTED)
async def say(editor: Editor, arguments: _Arguments) -> Any:
    """An agent's error is an answer, since the turns before it can still be saved."""
    async with _changing(editor, arguments) as held:
        if arguments.question not in (None, held.questions):
            raise RequestError(_MOVED_ON)
        try:
            if arguments.command == "recordSay":
                held.conversation.say(arguments.message)
            else:
                held.conversation.answer(arguments.message)
                held.questions += 1
        except ManageError as error:
            held.notice(str(error))
            return _state(held) | {"error": printable(str(error))}
        held.go_on()
    await held.settled()
    is_stopped = held.draft.unanswered and not held.is_busy
    return _state(held) | ({"error": held.error or "It was stopped."} if is_stopped else {})


def _state(held: OpenConversation) -> dict[str, Any]:
    asked = held.conversation.question
    return {
        "recordingId": held.draft.id,
        "question": asked and {key: getattr(asked, key) for key in _OF_A_QUESTION},
        "transcript": "\n".join(held.lines),
        "turns": len(held.draft.turns),
        "listening": held.conversation.is_listening,
    }


@registry.command("recordStop", _Arguments)
async def stop(editor: Editor, arguments: _Arguments) -> None:
    async with _changing(editor, arguments) as held:
        await held.pause()


@registry.command("recordRetry", _Arguments, untrusted=_UNTRUSTED)
async def retry(editor: Editor, arguments: _Arguments) -> None:
    """The first message without an answer, or with `turns` the last one that has."""
    async with _changing(editor, arguments) as held:
        if arguments.turns and not held.draft.unanswered:
            await held.pause()
            held.conversation.forget_the_answer()
        if held.draft.unanswered:
            held.go_on()


@registry.command("recordUndo", _Arguments)
async def undo(editor: Editor, arguments: _Arguments) -> Any:
    """The last turn, or with `message` one that has no answer yet. The user gets the words back."""
    async with _changing(editor, arguments) as held:
        draft, message = held.draft, arguments.message
        if not message or (message in draft.unanswered and message not in draft.unanswered[1:]):
            await held.pause()
        if not message and draft.turns and not draft.unanswered:
            held.conversation.forget_the_answer()
            message = draft.unanswered[0]
        if message not in draft.unanswered:
            raise RequestError(_MOVED_ON)
        position = max(n for n, each in enumerate(draft.unanswered) if each == message)
        done = [] if position else list(dict.fromkeys(each["name"] for each in draft.effects))
        held.conversation.take_back(position)
        held.error = held.error if position else None
        status = f"What {listed(done)} did to the world is not undone." if done else None
        return {"draft": message, "status": status}


@registry.command("recordSave", _Arguments, untrusted=_UNTRUSTED)
async def save(editor: Editor, arguments: _Arguments) -> Any:
    """If it fails, the conversation stays to be saved again."""
    async with _changing(editor, arguments) as held:
        conversation, name = held.conversation, NewCase(name=arguments.name).name
        await held.pause()
        manager, file = open_set(editor, held.path)
        plan = conversation.plan(manager, file, name, literal=arguments.literal)
        lead = await _written(editor, plan)
        editor.shared(Conversations).remove(held)

    async def score() -> dict[str, Any]:
        obstacle = await conversation.score(open_set(editor, held.path)[1])
        editor.shared(Publisher).soon()
        return _told(editor, plan, arguments, lead, obstacle)

    scoring = editor.spawn(score())
    return await scoring if arguments.wait else {"place": _place_of(editor, plan)}


@registry.command("recordDiscard", _Arguments)
async def discard(editor: Editor, arguments: _Arguments) -> None:
    async with _changing(editor, arguments) as held:
        await held.pause()
        editor.shared(Conversations).remove(held)


@registry.command("recordSession", _Arguments)
async def save_session(editor: Editor, arguments: _Arguments) -> Any:
    if not (arguments.name and arguments.session):
        raise RequestError("This command needs a name and a session.")
    manager, file = open_set(editor, arguments.view(editor).file.path)
    path = file.root / arguments.session
    source = str(path) if file.files.is_file(path) else arguments.session
    first, literal = arguments.from_turn, arguments.literal
    plan = from_session(manager, file, arguments.name, source, first, literal=literal)
    return _told(editor, plan, arguments, await _written(editor, plan))


@registry.command("startFromTurn", _Arguments)
async def start_from_turn(editor: Editor, arguments: _Arguments) -> Any:
    manager, file = open_set(editor, arguments.view(editor).file.path)
    plan = from_turn(editor.scores, manager, file, arguments.case_id or "", arguments.from_turn)
    await carry_out(editor, plan)
    return _told(editor, plan, arguments, plan.message)


async def _written(editor: Editor, plan: Plan) -> str:
    """What to tell the user, who hears "saved" only of what is on disk."""
    title = quoted(plan.entries[0].title)
    await carry_out(editor, replace(plan, message=f"Write {title}"))  # Neovim prints this at once
    if unsaved := await saved_to_disk(editor, list(plan.texts)):
        names = listed(each.name for each in unsaved)
        return f"{title} is not on disk yet: save {names}."
    return plan.message


def _told(
    editor: Editor, plan: Plan, arguments: _Arguments, lead: str, obstacle: str | None = None
) -> dict[str, Any]:
    message = " ".join(filter(None, [lead, obstacle, *plan.notes]))
    editor.tell(message)
    if arguments.show is not False and editor.can("window.show_document.support"):
        reveal(editor, replace(plan, created=()))
    return {"caseId": plan.entries[0].id, "message": message}


def _place_of(editor: Editor, plan: Plan) -> dict[str, Any]:
    return {"uri": editor.uri(plan.entries[0].path), "caseId": plan.entries[0].id}
