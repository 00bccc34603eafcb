"""Starts the server."""

import asyncio
import logging
import sys
from typing import cast

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from evalset_lsp.core.audience import speak_to_editor
from evalset_lsp.lsp import registry
from evalset_lsp.lsp.editor import Editor
from evalset_lsp.lsp.transport import Protocol, serve_stdio

# With the other imports, whose objects the caller exempts from garbage collection.
registry.load_features()


def _is_worth_logging(record: logging.LogRecord) -> bool:
    """pygls logs a traceback for each refused or malformed request, though it is answered."""
    is_refusal = record.exc_info and isinstance(record.exc_info[1], JsonRpcException)
    return not (is_refusal or record.funcName == "structure_message")


def serve() -> None:
    speak_to_editor()
    handler = logging.StreamHandler(sys.stderr)
    handler.addFilter(_is_worth_logging)
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    # The thread that reads messages would otherwise wait 5 ms for its turn during slow work.
    sys.setswitchinterval(0.0002)
    asyncio.run(_serve())


async def _serve() -> None:
    editor = Editor(registry.PACES)
    protocol = cast(Protocol, editor.protocol)

    @editor.feature(types.INITIALIZE)
    def initialize(params: types.InitializeParams) -> None:
        editor.start_with(params.initialization_options)
        if not protocol.fm.commands:
            registry.offer(editor)

    def look_at_disk(method: str | None) -> None:
        """A keystroke and what it makes the editor ask leave that to the pause in the typing."""
        is_keystroke = method == types.TEXT_DOCUMENT_DID_CHANGE
        can_wait = is_keystroke or (editor.is_typing and registry.only_shows(method))
        if not can_wait or editor.files.is_refresh_due:
            editor.files.refresh(changed=method == types.WORKSPACE_EXECUTE_COMMAND)

    async with editor.on_exit:
        await serve_stdio(protocol, look_at_disk, editor.pacing)
