"""The commands that hold a conversation with the agent, and save it."""

import asyncio
import uuid
from dataclasses import replace
from typing import Any

from lsprotocol import types

from evalset_lsp.analysis.managing import Catalogue
from evalset_lsp.api.conversation import Conversation, from_session
from evalset_lsp.core.errors import RunError
from evalset_lsp.core.markup import printable
from evalset_lsp.engine.engine import Runner
from evalset_lsp.formats.interface.evalfile import EvalFile
from evalset_lsp.formats.interface.manager import Manager
from evalset_lsp.formats.interface.plan import ManageError, Plan
from evalset_lsp.lsp.arguments import Arguments
from evalset_lsp.lsp.editor import Editor
from evalset_lsp.lsp.manage import apply_plan, reveal
from evalset_lsp.lsp.publisher import Publisher
from evalset_lsp.lsp.transport import RequestError
from evalset_lsp.reports.turns import transcript
from evalset_lsp.results.model import TurnResult

_MAX_OPEN = 4  # each holds a process
_ECHO_POLLS, _ECHO_POLL_SECONDS = 100, 0.02


class _Arguments(Arguments):
    recording_id: str | None = None
    name: str | None = None
    state: Any = None
    message: str = ""
    session: str | None = None
    literal: bool = False


async def carry_out(editor: Editor, publisher: Publisher, plan: Plan) -> None:
    """Returns once the editor has told of the edit, which some do only after their answer."""
    versions = {p: editor.buffers[p].version for p in plan.texts if p in editor.buffers}
    await apply_plan(editor, plan)
    for _ in range(_ECHO_POLLS):
        if all(editor.buffers[p].version != v for p, v in versions.items() if p in editor.buffers):
            break
        await asyncio.sleep(_ECHO_POLL_SECONDS)
    editor.files.refresh(changed=True)
    publisher.rescan()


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
        message = types.LogMessageParams(types.MessageType.Log, printable(text).rstrip("\n"))
        self._editor.window_log_message(message)

    def _show(self, text: str) -> None:
        self.lines.append(text)
        self._editor.notify("transcript", {"recordingId": self.id, "text": text})


class Recordings:
    def __init__(self, editor: Editor, publisher: Publisher, runner: Runner) -> None:
        self._editor = editor
        self._publisher = publisher
        self._runner = runner
        self._open: dict[str, _Open] = {}

    async def answer(self, name: str, given: Any) -> Any:
        arguments = _Arguments.parse(given)
        if not self._editor.is_trusted and name in ("recordStart", "recordSay", "recordSave"):
            raise RequestError(
                "Recording executes the project's code. Trust this workspace to allow it."
            )
        try:
            if name == "recordStart":
                return await self._start(arguments)
            if name == "recordSession":
                return await self._from_session(arguments)
            if not (held := self._open.get(arguments.recording_id or "")):
                raise RequestError("This conversation has been saved or discarded.")
            if name == "recordSay":
                return await self._step(held, arguments.message)
            if name == "recordSave":
                return await self._save(held, arguments)
            return await self._open.pop(held.id).conversation.discard()
        except (ManageError, RunError) as error:
            raise RequestError(printable(str(error))) from None

    def _set(self, uri: str | None) -> tuple[Manager, EvalFile]:
        editor = self._editor
        editor.files.refresh(changed=True)
        file = Arguments(uri=uri).views(editor)[0].file
        return Catalogue(editor.analysis, file.path).manager_of(file), file

    async def _start(self, arguments: _Arguments) -> Any:
        if len(self._open) >= _MAX_OPEN:
            raise RequestError(f"{_MAX_OPEN} conversations are open. Save or discard one first.")
        held, (manager, file) = _Open(self._editor, arguments.uri or ""), self._set(arguments.uri)
        name = arguments.case_id or arguments.name
        held.conversation = Conversation(self._runner, manager, file, held, name, arguments.state)
        self._open[held.id] = held
        try:
            await held.conversation.start()
        except BaseException:
            await self._open.pop(held.id).conversation.discard()
            raise
        return self._state(held)

    async def _step(self, held: _Open, message: str) -> Any:
        """An agent's error is an answer, since the turns before it can still be saved."""
        try:
            await held.conversation.say(message)
        except (ManageError, RunError) as error:
            held.notice(str(error))
            return self._state(held) | {"error": printable(str(error))}
        return self._state(held)

    def _state(self, held: _Open) -> dict[str, Any]:
        return {
            "recordingId": held.id,
            "transcript": "\n".join(held.lines),
            "turns": len(held.conversation.new_turns),
            "listening": held.conversation.is_listening,
        }

    async def _save(self, held: _Open, arguments: _Arguments) -> Any:
        """If it fails, the conversation stays to be saved again."""
        conversation = held.conversation
        del self._open[held.id]  # or a double click would save it twice
        try:
            await conversation.end()
            plan = conversation.plan(*self._set(held.uri), literal=arguments.literal)
            await carry_out(self._editor, self._publisher, plan)
        except BaseException:
            self._open[held.id] = held
            raise
        verdict = await conversation.score(self._set(held.uri)[1])
        self._publisher.soon()
        return self._saved(plan, arguments, verdict)

    async def _from_session(self, arguments: _Arguments) -> Any:
        if not (arguments.name and arguments.session):
            raise RequestError("This command needs a name and a session.")
        manager, file = self._set(arguments.uri)
        path = file.root / arguments.session
        source = str(path) if file.files.is_file(path) else arguments.session
        plan = from_session(manager, file, arguments.name, source, literal=arguments.literal)
        await carry_out(self._editor, self._publisher, plan)
        return self._saved(plan, arguments)

    def _saved(self, plan: Plan, arguments: _Arguments, *verdict: str) -> dict[str, Any]:
        message = " ".join([plan.message, *verdict, *plan.notes])
        self._editor.tell(message)
        if arguments.show is not False and self._editor.can("window.show_document.support"):
            reveal(self._editor, replace(plan, created=()))
        return {"caseId": plan.entries[0].id, "message": message}
