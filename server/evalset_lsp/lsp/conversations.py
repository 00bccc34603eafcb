"""The conversations that this editor holds: each goes on by itself, and is kept on disk."""

import asyncio
from pathlib import Path

from evalset_lsp.analysis.managing import Catalogue
from evalset_lsp.api.conversation import Conversation
from evalset_lsp.api.drafts import Draft, DraftFile, read_draft
from evalset_lsp.api.privacy import Secrets
from evalset_lsp.api.questions import Answers
from evalset_lsp.core.errors import RunError
from evalset_lsp.core.markup import printable
from evalset_lsp.formats.interface.evalfile import EvalFile
from evalset_lsp.formats.interface.manager import Manager
from evalset_lsp.formats.interface.plan import ManageError
from evalset_lsp.lsp.commands.running import Runs
from evalset_lsp.lsp.editor import Editor
from evalset_lsp.lsp.publisher import Publisher
from evalset_lsp.lsp.transport import RequestError
from evalset_lsp.reports.tables import transcript
from evalset_lsp.results.model import TurnResult
from evalset_lsp.store.paths import stored_drafts

_MAX_ALIVE = 4  # each holds a process


def open_set(editor: Editor, path: Path) -> tuple[Manager, EvalFile]:
    """As it is now. Raises `ManageError`."""
    editor.files.refresh(changed=True)
    if (view := editor.view(editor.uri(path))) is None:
        raise ManageError(f"{path.name} is no eval set, or cannot be read.")
    return Catalogue(editor.analysis, path).manager_of(view.file), view.file


def require_talk(file: EvalFile, index: int | None) -> None:
    if not file.viewing.can_talk(None):
        raise RequestError("A conversation can be saved only in an ADK evalset or a dataset.")
    if not file.viewing.can_talk(index):
        raise RequestError("This case cannot be continued. Record a new one.")


class OpenConversation:
    def __init__(self, editor: Editor, file: EvalFile, draft: Draft, *, asks: bool) -> None:
        self.draft, self.path = draft, file.path
        self.lines: list[str] = []
        self.error: str | None = None
        self.last_notice: str | None = None
        self.questions = 0  # that were answered, so that a double click answers only one
        self.changing = asyncio.Lock()  # held by a command that has to wait for the process to end
        answers = Answers(asks=("confirmation", "result") if asks else ())
        self.conversation = Conversation(editor.shared(Runs).engine, file, self, draft, answers)
        self._editor = editor
        self._file = DraftFile(file, draft, self.conversation.secrets.redactor)
        self._work: asyncio.Task[None] | None = None

    @property
    def case_id(self) -> str | None:
        """Of the case that it continues."""
        return self.draft.name if self.draft.continues else None

    @property
    def is_busy(self) -> bool:
        return self._is_working or self.conversation.question is not None

    @property
    def is_taken_over(self) -> bool:
        return not (self.is_busy or self.conversation.is_alive) and self._file.is_taken_over

    @property
    def _is_working(self) -> bool:
        return self._work is not None and not self._work.done()

    def go_on(self) -> None:
        """Have the agent answer what is unanswered, in a new process if the last has ended."""
        self.error = None
        if not self._is_working:
            self._work = self._editor.spawn(self._answer())
            self._work.add_done_callback(lambda _: self.changed())
        self.changed()

    async def settled(self) -> None:
        if self._work:
            await asyncio.wait([self._work])

    async def pause(self) -> None:
        """Ends the process. A message that the agent was at work on stays unanswered."""
        if self._work:
            self._work.cancel()
        await self.conversation.end()
        await self.settled()

    def forget(self) -> None:
        self.draft.turns, self.draft.unanswered = [], []
        self.changed()

    def changed(self) -> None:
        try:
            self._file.update()
        except OSError as error:
            self._editor.warn_once(
                f"The conversation cannot be kept on disk: {error.strerror or error}. "
                "Save it before you close the editor."
            )
        self._editor.files.refresh()
        self._editor.notify("conversation", {"uri": self._editor.uri(self.path)})
        self._editor.shared(Publisher).soon()

    async def _answer(self) -> None:
        try:
            if not self.conversation.is_alive:
                self._editor.shared(Conversations).require_room()
                await self.conversation.start(*open_set(self._editor, self.path))
            await self.conversation.go_on()
        except (ManageError, RunError) as error:
            self.error = self._editor.shortened(printable(str(error)))
            self.notice(self.error)
        self.last_notice = None

    # What the conversation tells its audience.

    def stepped(self) -> None:
        self.last_notice = None
        self.changed()

    def turn_finished(self, turn: TurnResult) -> None:
        self._show(transcript(turn))

    def notice(self, message: str) -> None:
        self.last_notice = printable(message)
        self._show(f"({self.last_notice})")

    def output(self, text: str) -> None:
        self._editor.log(text)

    def _show(self, text: str) -> None:
        self.lines.append(text)
        self._editor.notify("transcript", {"recordingId": self.draft.id, "text": text})
        self.changed()


class Conversations:
    def __init__(self, editor: Editor) -> None:
        self._editor = editor
        self._open: dict[str, OpenConversation] = {}

    def add(self, file: EvalFile, draft: Draft, *, asks: bool = True) -> OpenConversation:
        held = self._open[draft.id] = OpenConversation(self._editor, file, draft, asks=asks)
        return held

    def remove(self, held: OpenConversation) -> None:
        self._open.pop(held.draft.id, None)
        held.forget()

    def named(self, draft_id: str | None) -> OpenConversation:
        if not (held := self._open.get(draft_id or "")):
            raise RequestError("This conversation has been saved or discarded.")
        return held

    def of(self, file: EvalFile) -> list[OpenConversation]:
        """Those of a set that hold something, also from before the editor was last closed."""
        self._open = {key: each for key, each in self._open.items() if not each.is_taken_over}
        for path in stored_drafts(file.files, file.root, file.path):
            try:
                if path.stem not in self._open:
                    self.add(file, read_draft(path, Secrets(file).redactor))
            except (OSError, ValueError, ManageError):
                self._editor.warn_once(f"The unsaved conversation in {path} cannot be read.")
        own = (each for each in self._open.values() if each.path == file.path)
        return [each for each in own if not each.draft.is_empty]

    def about(self, file: EvalFile, case_id: str | None) -> OpenConversation | None:
        """The one that continues this case, or without one the one for a new case."""
        return next((each for each in self.of(file) if each.case_id == case_id), None)

    def require_room(self) -> None:
        if sum(each.conversation.is_alive for each in self._open.values()) >= _MAX_ALIVE:
            raise ManageError(f"{_MAX_ALIVE} conversations are open. Save or discard one first.")
