"""Follows the editor's buffers, settings and files."""

import logging
import time
from pathlib import Path

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from evalset_lsp.document.text import Edit, Text
from evalset_lsp.lsp import registry
from evalset_lsp.lsp.editor import SETTINGS_SECTION, Buffer, Editor
from evalset_lsp.lsp.pacing import Pace
from evalset_lsp.lsp.publisher import Publisher

logger = logging.getLogger(__name__)

_TYPING_PAUSE_SECONDS = 0.2
_KEYSTROKE_LENGTH = 2  # a bracket or a quote comes with its partner
# Whatever else is read, such as a Makefile or a prompt, waits for the publisher's poll.
_WATCHED = ("**/*.{json,py,yaml,yml,toml,lock}", "**/{.gitignore,.env,requirements.txt}")


@registry.feature(types.INITIALIZED)
def initialized(editor: Editor, params: types.InitializedParams) -> None:
    registrations = []
    if editor.can("workspace.did_change_watched_files.dynamic_registration"):
        watchers = [{"globPattern": pattern} for pattern in _WATCHED]
        method = types.WORKSPACE_DID_CHANGE_WATCHED_FILES
        registrations.append(types.Registration("files", method, {"watchers": watchers}))
    if editor.can("workspace.did_change_configuration.dynamic_registration"):
        registrations.append(
            types.Registration("settings", types.WORKSPACE_DID_CHANGE_CONFIGURATION, {})
        )
    if registrations:
        editor.client_register_capability(types.RegistrationParams(registrations))
    _ask_for_settings(editor)
    editor.shared(Publisher).start()


@registry.feature(types.TEXT_DOCUMENT_DID_OPEN, pace=Pace.EDIT)
def did_open(editor: Editor, params: types.DidOpenTextDocumentParams) -> None:
    item = params.text_document
    path = editor.path(item.uri)
    is_json = item.language_id in ("json", "jsonc") or path.suffix == ".json"
    text = Text(item.text, editor.encoding)
    editor.buffers[path] = Buffer(item.uri, path, text, item.version, is_json)
    editor.files.set_buffer(path, item.text)
    editor.shared(Publisher).edited(path)


@registry.feature(types.TEXT_DOCUMENT_DID_CHANGE, pace=Pace.EDIT)
def did_change(editor: Editor, params: types.DidChangeTextDocumentParams) -> None:
    buffer = editor.buffers.get(editor.path(params.text_document.uri))
    if buffer is None:
        logger.warning("A document that is not open was changed.")
        return
    longest = 0
    for change in params.content_changes:
        if isinstance(change, types.TextDocumentContentChangePartial):
            ends = {(each.line, each.character) for each in (change.range.start, change.range.end)}
            offsets = [buffer.text.offset(*each) for each in ends]
            start, end = min(offsets), max(offsets)
        else:
            start, end = 0, len(buffer.text.value)
        buffer.edit(Edit(start, end, change.text))
        longest = max(longest, end - start, len(change.text))
    if longest > _KEYSTROKE_LENGTH:  # it may be a reload, and then other files have changed too
        editor.files.refresh(changed=True)
    editor.typing_until = time.monotonic() + _TYPING_PAUSE_SECONDS
    buffer.version = params.text_document.version
    editor.files.set_buffer(buffer.path, buffer.text.value)
    editor.shared(Publisher).edited(buffer.path)


@registry.feature(types.TEXT_DOCUMENT_DID_SAVE, pace=Pace.YIELDING)
def did_save(editor: Editor, params: types.DidSaveTextDocumentParams) -> None:
    editor.files.refresh(changed=True)
    editor.shared(Publisher).saved(editor.path(params.text_document.uri))


@registry.feature(types.TEXT_DOCUMENT_DID_CLOSE)
def did_close(editor: Editor, params: types.DidCloseTextDocumentParams) -> None:
    path = editor.path(params.text_document.uri)
    editor.files.set_buffer(path, None)
    editor.shared(Publisher).closing(path)
    editor.buffers.pop(path, None)


@registry.feature(types.WORKSPACE_DID_CHANGE_WATCHED_FILES, pace=Pace.YIELDING)
def did_change_files(editor: Editor, params: types.DidChangeWatchedFilesParams) -> None:
    editor.files.refresh(changed=True)
    for change in params.changes:
        editor.shared(Publisher).saved(editor.path(change.uri))


@registry.feature(types.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS)
def did_change_folders(editor: Editor, params: types.DidChangeWorkspaceFoldersParams) -> None:
    _ask_for_settings(editor)
    editor.shared(Publisher).rescan()


@registry.feature(types.WORKSPACE_DID_CHANGE_CONFIGURATION)
def did_change_settings(editor: Editor, params: types.DidChangeConfigurationParams) -> None:
    if isinstance(params.settings, dict) and SETTINGS_SECTION in params.settings:
        editor.set_settings("sent", params.settings[SETTINGS_SECTION])
    _ask_for_settings(editor)
    editor.shared(Publisher).soon()


@registry.feature("evalset/left")
def user_left(editor: Editor, params: object) -> None:
    for tell in editor.on_user_left:
        tell()


def _ask_for_settings(editor: Editor) -> None:
    if editor.can("workspace.configuration"):
        editor.fetching_settings = editor.spawn(_fetch_settings(editor))


async def _fetch_settings(editor: Editor) -> None:
    scopes: dict[Path, str | None] = {folder: editor.uri(folder) for folder in editor.folders}
    scopes = scopes or {Path.cwd(): None}
    items = [types.ConfigurationItem(uri, SETTINGS_SECTION) for uri in scopes.values()]
    try:
        answers = await editor.workspace_configuration_async(types.ConfigurationParams(items))
    except JsonRpcException:
        return
    for folder, raw in zip(scopes, answers or (), strict=False):
        editor.set_settings(folder, raw)
    editor.shared(Publisher).soon()
