"""What a command shows the user: progress, a question, a report or a place in a file."""

import contextlib
import tempfile
import uuid
from collections.abc import Coroutine, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from evalset_lsp.core.markup import without_links
from evalset_lsp.core.writing import write_atomically
from evalset_lsp.document.text import Text
from evalset_lsp.engine.session import Listener
from evalset_lsp.formats.interface.plan import (
    Plan,
)
from evalset_lsp.lsp.commands.arguments import Arguments
from evalset_lsp.lsp.editor import Editor
from evalset_lsp.lsp.protocol_types import text_range
from evalset_lsp.lsp.status import id_span
from evalset_lsp.lsp.transport import RequestError

_T = TypeVar("_T")


class Log(Listener):
    """Passes what a runner says on to the editor's log."""

    def __init__(self, editor: Editor) -> None:
        self._editor = editor

    def output(self, text: str) -> None:
        self._editor.log(text)

    def notice(self, message: str) -> None:
        self.output(message)


async def with_progress(
    editor: Editor, work: Coroutine[Any, Any, _T], title: str, message: str
) -> _T:
    """The user can cancel it, which ends the program that it waits for."""
    task, progress, token = editor.spawn(work), editor.work_done_progress, str(uuid.uuid4())

    async def show() -> None:
        await progress.create_async(token)
        begin = types.WorkDoneProgressBegin(title, cancellable=True, message=message)
        progress.begin(token, begin)
        task.add_done_callback(lambda _: progress.end(token, types.WorkDoneProgressEnd()))
        progress.tokens[token].add_done_callback(lambda _: task.cancel())

    if editor.can("window.work_done_progress"):
        editor.spawn(show())
    editor.waits.add(task)
    try:
        return cast(_T, await task)
    finally:
        editor.waits.discard(task)


async def confirmed(editor: Editor, question: str, yes: str) -> bool:
    return await chosen(editor, question, [yes, "Cancel"]) == yes


async def chosen(editor: Editor, question: str, titles: Sequence[str]) -> str | None:
    choices = [types.MessageActionItem(title) for title in titles]
    with contextlib.suppress(JsonRpcException):
        answer = await editor.window_show_message_request_async(
            types.ShowMessageRequestParams(types.MessageType.Info, without_links(question), choices)
        )
        return answer.title if answer else None
    return None


@cache
def _report_folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="evalset-lsp-")


@contextlib.contextmanager
def writing(name: str | Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RequestError(f"Cannot write {name}: {error.strerror or error}.") from None


def deliver(editor: Editor, target: str | Path, text: str, arguments: Arguments) -> dict[str, str]:
    """A bare name is a report to read once, which goes when the server does."""
    path = target if isinstance(target, Path) else Path(_report_folder().name, target)
    with writing(path.name):
        write_atomically(path, text)
    if arguments.show is not False:
        if editor.can("window.show_document.support"):
            is_page = path.suffix == ".html" or None  # for the browser
            shown = types.ShowDocumentParams(editor.uri(path), external=is_page, take_focus=True)
            editor.window_show_document(shown)
        else:
            # Nobody would find a temporary file by its name alone.
            editor.tell(f"Wrote {path.name if isinstance(target, Path) else path}")
    return {"path": str(path), "text": text}


def reveal(editor: Editor, plan: Plan) -> None:
    entry = plan.entries[0]
    if not editor.can("window.show_document.support"):
        editor.tell(plan.message)
        return
    selection = None
    if not plan.created:
        # From the plan, since the editor may not have told us of its edit yet.
        text = plan.texts[entry.path]
        if file := editor.analysis.open(entry.path, text):
            index = [case.id for case in file.cases].index(entry.id)
            selection = text_range(Text(text, editor.encoding), *id_span(file, index))
    editor.window_show_document(
        types.ShowDocumentParams(editor.uri(entry.path), take_focus=True, selection=selection)
    )
