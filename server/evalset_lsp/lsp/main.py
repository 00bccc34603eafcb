"""Wires the features to the protocol, and serves."""

import asyncio
import logging
import sys
from collections.abc import Callable
from functools import partial
from typing import Any, cast

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from evalset_lsp.core.audience import speak_to_editor
from evalset_lsp.lsp import actions, commands, inline, language, symbols
from evalset_lsp.lsp.editor import Editor
from evalset_lsp.lsp.publisher import Publisher
from evalset_lsp.lsp.pull import document_report, workspace_report
from evalset_lsp.lsp.sync import Sync
from evalset_lsp.lsp.transport import Protocol, serve_stdio

_Handler = Callable[..., Any]


def _hasty(handler: _Handler) -> _Handler:
    def answer(editor: Editor, *rest: Any) -> Any:
        with editor.pacing.hasty():
            return handler(editor, *rest)

    return answer


def _patient(handler: _Handler, *, makes_edits: bool = False) -> _Handler:
    def answer(editor: Editor, *rest: Any) -> Any:
        before = editor.pacing.interrupting_edits
        with editor.pacing.patient():
            found = handler(editor, *rest)
        if makes_edits and editor.pacing.interrupting_edits != before:
            raise JsonRpcException("The text has changed.", types.LSPErrorCodes.ContentModified)
        return found

    return answer


def _wire(editor: Editor) -> commands.Commands:
    publisher = Publisher(editor)
    sync = Sync(editor, publisher)

    def on(method: str, handler: Callable[..., Any], *bound: Any, options: Any = None) -> None:
        editor.feature(method, options)(partial(handler, *bound))

    def initialize(params: types.InitializeParams) -> None:
        sync.initialize(params)
        if publisher.is_pulled:
            options = types.DiagnosticOptions(True, True, identifier="evalset")
            on(types.TEXT_DOCUMENT_DIAGNOSTIC, document_report, editor, publisher, options=options)
            on(types.WORKSPACE_DIAGNOSTIC, workspace_report, editor, publisher)

    on(types.INITIALIZE, initialize)
    on(types.INITIALIZED, sync.initialized)
    on(types.TEXT_DOCUMENT_DID_OPEN, sync.did_open)
    on(types.TEXT_DOCUMENT_DID_CHANGE, sync.did_change)
    on(types.TEXT_DOCUMENT_DID_SAVE, sync.did_save)
    on(types.TEXT_DOCUMENT_DID_CLOSE, sync.did_close)
    on(types.WORKSPACE_DID_CHANGE_WATCHED_FILES, sync.did_change_files)
    on(types.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS, sync.did_change_folders)
    on(types.WORKSPACE_DID_CHANGE_CONFIGURATION, sync.did_change_settings)
    on(
        types.TEXT_DOCUMENT_COMPLETION,
        _hasty(language.completion),
        editor,
        options=types.CompletionOptions(['"', "{"]),
    )
    on(types.TEXT_DOCUMENT_HOVER, _hasty(language.hover), editor)
    on(types.TEXT_DOCUMENT_DEFINITION, language.definition, editor)
    on(types.TEXT_DOCUMENT_REFERENCES, language.references, editor)
    on(types.TEXT_DOCUMENT_PREPARE_RENAME, language.prepare_rename, editor)
    on(types.TEXT_DOCUMENT_RENAME, language.rename, editor)
    on(types.TEXT_DOCUMENT_DOCUMENT_SYMBOL, symbols.document_symbols, editor)
    on(types.WORKSPACE_SYMBOL, symbols.workspace_symbols, editor, publisher)
    on(types.TEXT_DOCUMENT_CODE_LENS, _patient(actions.code_lenses), editor, publisher)
    on(types.TEXT_DOCUMENT_INLAY_HINT, _patient(inline.inlay_hints), editor)
    kinds = types.CodeActionOptions(actions.KINDS)
    code_actions = _patient(actions.code_actions, makes_edits=True)
    on(types.TEXT_DOCUMENT_CODE_ACTION, code_actions, editor, publisher, options=kinds)
    executor = commands.Commands(editor, publisher)
    on("evalset/left", executor.user_left)
    for name in commands.NAMES:
        editor.command(f"evalset.{name}")(partial(executor.execute))
    return executor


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
    editor = Editor()
    executor = _wire(editor)
    try:
        await serve_stdio(cast(Protocol, editor.protocol), editor.files.refresh, editor.pacing)
    finally:
        await executor.close()
