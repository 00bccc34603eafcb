"""The commands that hold a conversation with the agent, and save it."""

import uuid
from dataclasses import replace
from typing import Any

from pydantic import Field

from evalset_lsp.analysis.managing import Catalogue
from evalset_lsp.api.conversation import Conversation
from evalset_lsp.api.past_conversations import from_session, from_turn
from evalset_lsp.api.questions import Answers
from evalset_lsp.core.errors import RunError
from evalset_lsp.core.markup import printable
from evalset_lsp.formats.interface.evalfile import EvalFile
from evalset_lsp.formats.interface.manager import Manager
from evalset_lsp.formats.interface.plan import ManageError, Plan
from evalset_lsp.lsp import registry
from evalset_lsp.lsp.commands.applying import carry_out
from evalset_lsp.lsp.commands.arguments import Arguments
from evalset_lsp.lsp.commands.running import Runs
from evalset_lsp.lsp.commands.showing import reveal
from evalset_lsp.lsp.editor import Editor
from evalset_lsp.lsp.publisher import Publisher
from evalset_lsp.lsp.transport import RequestError
from evalset_lsp.reports.tables import transcript
from evalset_lsp.results.model import TurnResult

_MAX_OPEN = 4  # each holds a process
_OF_A_QUESTION = ("text", "how", "choices", "typed")
_UNTRUSTED = "A conversation executes the project's code. Trust this workspace to allow it."


class _Arguments(Arguments):
    conversation_id: str | None = Field(default=None, alias="recordingId")
    name: str | None = None
    state: Any = None
    message: str = ""
    session: str | None = None
    literal: bool = False
    asks: bool = False
    from_turn: int = Field(default=1, ge=1)


class _Open:
    """A conversation, and all that has been shown of it."""

    conversation: Conversation

    def __init__(self, editor: Editor, uri: str) -> None:
        self.id, self.uri = uuid.uuid4().hex[:12], uri
        self.lines: list[str] = []
        self._editor = editor

    def turn_finished(self, turn: TurnResult) -> None:
        self._show(transcript(turn))

    def notice(self, message: str) -> None:
        self._show(f"({printable(message)})")

    def output(self, text: str) -> None:
        self._editor.log(text)

    def _show(self, text: str) -> None:
        self.lines.append(text)
        self._editor.notify("transcript", {"recordingId": self.id, "text": text})


class _Conversations(dict[str, _Open]):
    """The open ones, by id."""

    def __init__(self, editor: Editor) -> None:
        super().__init__()

    def named(self, arguments: _Arguments) -> _Open:
        if not (held := self.get(arguments.conversation_id or "")):
            raise RequestError("This conversation has been saved or discarded.")
        return held


def _set(editor: Editor, uri: str | None) -> tuple[Manager, EvalFile]:
    editor.files.refresh(changed=True)
    file = Arguments(uri=uri).view(editor).file
    return Catalogue(editor.analysis, file.path).manager_of(file), file


@registry.command("recordStart", _Arguments, untrusted=_UNTRUSTED)
async def start(editor: Editor, arguments: _Arguments) -> Any:
    conversations = editor.shared(_Conversations)
    if len(conversations) >= _MAX_OPEN:
        raise RequestError(f"{_MAX_OPEN} conversations are open. Save or discard one first.")
    held, (manager, file) = _Open(editor, arguments.uri or ""), _set(editor, arguments.uri)
    name = arguments.case_id or arguments.name
    answers = Answers(asks=("confirmation", "result") if arguments.asks else ())
    held.conversation = Conversation(
        editor.shared(Runs).engine, manager, file, held, name, arguments.state, answers
    )
    conversations[held.id] = held
    try:
        await held.conversation.start()
    except BaseException:
        await conversations.pop(held.id).conversation.discard()
        raise
    return _state(held)


@registry.command("recordSay", _Arguments, untrusted=_UNTRUSTED)
@registry.command("recordAnswer", _Arguments, untrusted=_UNTRUSTED)
async def say(editor: Editor, arguments: _Arguments) -> Any:
    """An agent's error is an answer, since the turns before it can still be saved."""
    held = editor.shared(_Conversations).named(arguments)
    step = held.conversation.say if arguments.command == "recordSay" else held.conversation.answer
    try:
        await step(arguments.message)
    except (ManageError, RunError) as error:
        held.notice(str(error))
        return _state(held) | {"error": printable(str(error))}
    return _state(held)


def _state(held: _Open) -> dict[str, Any]:
    asked = held.conversation.question
    return {
        "recordingId": held.id,
        "question": asked and {key: getattr(asked, key) for key in _OF_A_QUESTION},
        "transcript": "\n".join(held.lines),
        "turns": len(held.conversation.new_turns),
        "listening": held.conversation.is_listening,
    }


@registry.command("recordSave", _Arguments, untrusted=_UNTRUSTED)
async def save(editor: Editor, arguments: _Arguments) -> Any:
    """If it fails, the conversation stays to be saved again."""
    conversations = editor.shared(_Conversations)
    held = conversations.named(arguments)
    conversation = held.conversation
    del conversations[held.id]  # or a double click would save it twice
    try:
        await conversation.end()
        plan = conversation.plan(*_set(editor, held.uri), literal=arguments.literal)
        await carry_out(editor, plan)
    except BaseException:
        conversations[held.id] = held
        raise
    obstacle = await conversation.score(_set(editor, held.uri)[1])
    editor.shared(Publisher).soon()
    return _saved(editor, plan, arguments, obstacle)


@registry.command("recordDiscard", _Arguments)
async def discard(editor: Editor, arguments: _Arguments) -> None:
    conversations = editor.shared(_Conversations)
    await conversations.pop(conversations.named(arguments).id).conversation.discard()


@registry.command("recordSession", _Arguments)
async def save_session(editor: Editor, arguments: _Arguments) -> Any:
    if not (arguments.name and arguments.session):
        raise RequestError("This command needs a name and a session.")
    manager, file = _set(editor, arguments.uri)
    path = file.root / arguments.session
    source = str(path) if file.files.is_file(path) else arguments.session
    first, literal = arguments.from_turn, arguments.literal
    plan = from_session(manager, file, arguments.name, source, first, literal=literal)
    await carry_out(editor, plan)
    return _saved(editor, plan, arguments)


@registry.command("startFromTurn", _Arguments)
async def start_from_turn(editor: Editor, arguments: _Arguments) -> Any:
    manager, file = _set(editor, arguments.uri)
    plan = from_turn(editor.scores, manager, file, arguments.case_id or "", arguments.from_turn)
    await carry_out(editor, plan)
    return _saved(editor, plan, arguments)


def _saved(
    editor: Editor, plan: Plan, arguments: _Arguments, obstacle: str | None = None
) -> dict[str, Any]:
    message = " ".join(filter(None, [plan.message, obstacle, *plan.notes]))
    editor.tell(message)
    if arguments.show is not False and editor.can("window.show_document.support"):
        reveal(editor, replace(plan, created=()))
    return {"caseId": plan.entries[0].id, "message": message}
