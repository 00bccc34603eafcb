"""The command that asks the project's agents for their tools."""

import asyncio
from functools import partial
from typing import Any

from lsprotocol import types

from evalset_lsp.api.inspecting import inspect
from evalset_lsp.core.errors import RunError
from evalset_lsp.core.markup import printable
from evalset_lsp.engine.engine import Runner
from evalset_lsp.formats.interface.evalfile import EvalFile
from evalset_lsp.lsp.arguments import Arguments
from evalset_lsp.lsp.coverage import project_sets
from evalset_lsp.lsp.editor import Editor
from evalset_lsp.lsp.progress import with_progress
from evalset_lsp.lsp.publisher import Publisher
from evalset_lsp.lsp.reports import deliver
from evalset_lsp.lsp.transport import RequestError


class _Log:
    def __init__(self, editor: Editor) -> None:
        self._editor = editor

    def output(self, text: str) -> None:
        message = types.LogMessageParams(types.MessageType.Log, printable(text).rstrip("\n"))
        self._editor.window_log_message(message)

    def notice(self, message: str) -> None:
        self.output(message)


async def answer(editor: Editor, publisher: Publisher, runner: Runner, given: Any) -> Any:
    arguments = Arguments.parse(given)
    if not editor.is_trusted:
        raise RequestError(
            "Inspecting executes the project's code. Trust this workspace to allow it."
        )
    work = inspect(runner, partial(_sets_meant, editor, arguments), _Log(editor))
    try:
        found = await with_progress(editor, work, "Inspect agent", "Listing its tools")
    except RunError as error:
        raise RequestError(printable(str(error))) from None
    except asyncio.CancelledError:
        raise RequestError("The inspection was cancelled.") from None
    await publisher.sweep()
    return found.json() | deliver(editor, "tools.md", found.text(markdown=True), arguments)


def _sets_meant(editor: Editor, arguments: Arguments) -> list[EvalFile]:
    """From a set or an agent's source, no other agent's code is executed."""
    sets, path = project_sets(editor, arguments), editor.path(arguments.uri or "")
    own = [f for f in sets if f.path == path or ((i := f.tools.inventory()) and path in i.sources)]
    return own or sets
