"""Shows that a command is waiting for another program."""

import uuid
from collections.abc import Coroutine
from typing import Any, TypeVar, cast

from lsprotocol import types

from evalset_lsp.lsp.editor import Editor

_T = TypeVar("_T")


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
    editor.cloud_requests.add(task)
    try:
        return cast(_T, await task)
    finally:
        editor.cloud_requests.discard(task)
