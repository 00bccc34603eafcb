"""Follows the editor's buffers, settings and files."""

import logging
from pathlib import Path

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from evalset_lsp.document.text import Edit, Text
from evalset_lsp.lsp.editor import Buffer, Editor
from evalset_lsp.lsp.publisher import Publisher

logger = logging.getLogger(__name__)

_SECTION = "evalset"
# Whatever else is read, such as a Makefile or a prompt, waits for the publisher's poll.
_WATCHED = ("**/*.{json,py,yaml,yml,toml,lock}", "**/{.gitignore,.env,requirements.txt}")


class Sync:
    def __init__(self, editor: Editor, publisher: Publisher) -> None:
        self._editor = editor
        self._publisher = publisher

    def initialize(self, params: types.InitializeParams) -> None:
        options = params.initialization_options
        if isinstance(options, dict):
            self._editor.is_trusted = options.get("trusted") is not False
            options = options.get(_SECTION, options)
        self._editor.set_settings("start", options)

    def initialized(self, params: types.InitializedParams) -> None:
        editor = self._editor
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
        self._ask_for_settings()
        self._publisher.start()

    def did_open(self, params: types.DidOpenTextDocumentParams) -> None:
        editor, item = self._editor, params.text_document
        path = editor.path(item.uri)
        is_json = item.language_id in ("json", "jsonc") or path.suffix == ".json"
        text = Text(item.text, editor.encoding)
        editor.buffers[path] = Buffer(item.uri, path, text, item.version, is_json)
        editor.files.set_buffer(path, item.text)
        self._publisher.edited(path)

    def did_change(self, params: types.DidChangeTextDocumentParams) -> None:
        editor = self._editor
        buffer = editor.buffers.get(editor.path(params.text_document.uri))
        if buffer is None:
            logger.warning("A document that is not open was changed.")
            return
        for change in params.content_changes:
            if isinstance(change, types.TextDocumentContentChangePartial):
                ends = (change.range.start, change.range.end)
                start, end = sorted(buffer.text.offset(each.line, each.character) for each in ends)
                buffer.text = buffer.text.edited(Edit(start, end, change.text))
            else:
                buffer.text = Text(change.text, editor.encoding)
        buffer.version = params.text_document.version
        editor.files.set_buffer(buffer.path, buffer.text.value)
        self._publisher.edited(buffer.path)

    def did_save(self, params: types.DidSaveTextDocumentParams) -> None:
        self._editor.files.refresh(changed=True)
        self._publisher.saved(self._editor.path(params.text_document.uri))

    def did_close(self, params: types.DidCloseTextDocumentParams) -> None:
        path = self._editor.path(params.text_document.uri)
        self._editor.files.set_buffer(path, None)
        self._publisher.closing(path)
        self._editor.buffers.pop(path, None)

    def did_change_files(self, params: types.DidChangeWatchedFilesParams) -> None:
        self._editor.files.refresh(changed=True)
        for change in params.changes:
            self._publisher.saved(self._editor.path(change.uri))

    def did_change_folders(self, params: types.DidChangeWorkspaceFoldersParams) -> None:
        self._ask_for_settings()
        self._publisher.rescan()

    def did_change_settings(self, params: types.DidChangeConfigurationParams) -> None:
        if isinstance(params.settings, dict) and _SECTION in params.settings:
            self._editor.set_settings("sent", params.settings[_SECTION])
        self._ask_for_settings()
        self._publisher.soon()

    def _ask_for_settings(self) -> None:
        if self._editor.can("workspace.configuration"):
            self._editor.fetching_settings = self._editor.spawn(self._fetch_settings())

    async def _fetch_settings(self) -> None:
        editor = self._editor
        scopes: dict[Path, str | None] = {folder: editor.uri(folder) for folder in editor.folders}
        scopes = scopes or {Path.cwd(): None}
        items = [types.ConfigurationItem(uri, _SECTION) for uri in scopes.values()]
        try:
            answers = await editor.workspace_configuration_async(types.ConfigurationParams(items))
        except JsonRpcException:
            return
        for folder, raw in zip(scopes, answers or (), strict=False):
            editor.set_settings(folder, raw)
        self._publisher.soon()
