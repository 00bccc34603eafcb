"""Keeps the editor up to date: with the open files first, then with the rest of the workspace."""

import asyncio
import itertools
import logging
from collections.abc import Callable
from pathlib import Path

from lsprotocol import types

from evalset_lsp.core.findings import Fix
from evalset_lsp.core.project import is_foreign
from evalset_lsp.document.reading import SUFFIXES
from evalset_lsp.lsp.diagnostics import report
from evalset_lsp.lsp.editor import Editor
from evalset_lsp.lsp.status import Fingerprint, fingerprint, is_eval_file

logger = logging.getLogger(__name__)

_SETTLE_SECONDS = 0.2
# Not every client watches files, and none watches an interpreter's packages.
_POLL_SECONDS = 2.0
_SCAN_DELAY_SECONDS = 0.3


class Publisher:
    def __init__(self, editor: Editor) -> None:
        self._editor = editor
        self._known: dict[Path, None] = {}  # eval files on disk
        self._listed: set[Path] = set()  # all JSON files that are not ignored
        self._candidates: list[Path] = []
        self._sent: dict[Path, tuple[str, list[types.Diagnostic]]] = {}
        self._elsewhere: dict[Path, list[tuple[types.Diagnostic, tuple[Fix, ...]]]] = {}
        self._fingerprints: dict[Path, Fingerprint | None] = {}
        self._result_ids = map(str, itertools.count())
        self._edited: set[Path] = set()
        self._wake = asyncio.Event()
        self._scan: asyncio.Task[None] | None = None
        self._is_due = False
        self.on_change: Callable[[], None] = lambda: None  # hears of edits, and of each sweep

    @property
    def is_pulled(self) -> bool:
        return self._editor.can("text_document.diagnostic") is not None

    def start(self) -> None:
        self.rescan()
        self._editor.spawn(self._watch())

    def edited(self, path: Path) -> None:
        """Publish a buffer's diagnostics once the edits that have already arrived are applied."""
        if not self.is_pulled:
            if not self._edited:
                asyncio.get_running_loop().call_soon(self._publish_edited)
            self._edited.add(path)
        self.on_change()
        self.soon()

    def now(self) -> None:
        self._wake.set()

    def soon(self) -> None:
        """Look for changes in everything, shortly."""
        if not self._is_due:
            self._is_due = True
            asyncio.get_running_loop().call_later(_SETTLE_SECONDS, self._wake.set)

    def saved(self, path: Path) -> None:
        """A file changed on disk: it may be new, or may have become an eval file."""
        if path in self._listed:
            self._candidates.append(path)
        elif path.suffix in SUFFIXES or path.name == ".gitignore":
            inside = (path.relative_to(f) for f in self._editor.folders if path.is_relative_to(f))
            # Only the scan knows which files are ignored.
            if any(not any(map(is_foreign, each.parts[:-1])) for each in inside):
                self.rescan()
        self.soon()

    def closing(self, path: Path) -> None:
        was_sent = path not in self._known and self._sent.pop(path, None) is not None
        if was_sent and not self.is_pulled:
            cleared = types.PublishDiagnosticsParams(self._editor.uri(path), [])
            self._editor.text_document_publish_diagnostics(cleared)
        self.soon()

    def rescan(self) -> None:
        if self._scan:
            self._scan.cancel()
        self._scan = self._editor.spawn(self._find_files())

    async def paths(self) -> list[Path]:
        """Every eval file of the workspace, and every open one."""
        while self._scan and not self._scan.done():
            await asyncio.wait([self._scan])
        await self._sort_candidates()
        return self._paths()

    def known_paths(self) -> list[Path]:
        """As `paths`, but only as far as the search has got."""
        return self._paths()

    def _paths(self) -> list[Path]:
        buffers = [path for path, buffer in self._editor.buffers.items() if buffer.is_data]
        return list(dict.fromkeys((*buffers, *self._known)))

    def current(self, path: Path) -> tuple[str, list[types.Diagnostic]]:
        """A file's diagnostics, and an id that changes when they do."""
        buffer = self._editor.buffers.get(path)
        own = (
            report(self._editor, path).own
            if path in self._known or (buffer and buffer.is_data)
            else []
        )
        found = own + [diagnostic for diagnostic, _ in self._elsewhere.get(path, ())]
        if path not in self._sent or self._sent[path][1] != found:
            self._sent[path] = next(self._result_ids), found
        return self._sent[path]

    def fixes_elsewhere(self, path: Path) -> list[tuple[types.Diagnostic, tuple[Fix, ...]]]:
        return self._elsewhere.get(path, [])

    async def sweep(self) -> list[Path]:
        """Bring everything up to date. Returns each file that has, or had, diagnostics."""
        editor = self._editor
        await self._sort_candidates()
        elsewhere: dict[Path, list[tuple[types.Diagnostic, tuple[Fix, ...]]]] = {}
        changed_status, must_pull, must_redraw = [], False, False
        for path in self._paths():
            for other, diagnostic, fixes in report(editor, path).elsewhere:
                if all(diagnostic != known for known, _ in elsewhere.get(other, ())):
                    elsewhere.setdefault(other, []).append((diagnostic, fixes))
            old, new = self._fingerprints.get(path), fingerprint(editor, path)
            if old != new:
                self._fingerprints[path] = new
                changed_status.append(path)
                must_redraw |= path in editor.buffers and (old and old.inline) != (
                    new and new.inline
                )
            must_pull |= self._update(path)
            await asyncio.sleep(0)
        self._elsewhere = elsewhere
        for path in self._fingerprints.keys() - self._paths():
            del self._fingerprints[path]
            changed_status.append(path)
        for path in {*self._sent, *elsewhere}.difference(self._paths()):
            must_pull |= self._update(path)
        if must_pull and editor.can("workspace.diagnostics.refresh_support"):
            editor.workspace_diagnostic_refresh(None)
        if changed_status:
            editor.notify("changed", {"uris": [editor.uri(path) for path in changed_status]})
        if must_redraw:
            self._redraw()
        elif changed_status and any(path.suffix == ".py" for path in editor.buffers):
            self._redraw_lenses()  # those on the agent's tools count the cases of every set
        return list(self._sent)

    def _update(self, path: Path) -> bool:
        """Returns whether the client should ask again."""
        before = self._sent.get(path, ("", []))[1]
        if self.current(path)[1] == before:
            return False
        if not self.is_pulled:
            self._push(path)
        return self.is_pulled

    def _redraw(self) -> None:
        self._redraw_lenses()
        if self._editor.can("workspace.inlay_hint.refresh_support"):
            self._editor.workspace_inlay_hint_refresh(None)

    def _redraw_lenses(self) -> None:
        if self._editor.can("workspace.code_lens.refresh_support"):
            self._editor.workspace_code_lens_refresh(None)

    def _publish_edited(self) -> None:
        while self._edited:
            path = self._edited.pop()
            buffer = self._editor.buffers.get(path)
            if buffer and buffer.is_data:
                self._push(path)

    def _push(self, path: Path) -> None:
        buffer = self._editor.buffers.get(path)
        params = types.PublishDiagnosticsParams(
            self._editor.uri(path), self.current(path)[1], buffer.version if buffer else None
        )
        self._editor.text_document_publish_diagnostics(params)

    async def _watch(self) -> None:
        loop = asyncio.get_running_loop()
        while True:
            timer = loop.call_later(_POLL_SECONDS, self._wake.set)
            await self._wake.wait()
            timer.cancel()
            self._wake.clear()
            self._is_due = False
            self._editor.files.refresh()
            try:
                await self.sweep()
                self.on_change()
            except Exception:
                logger.exception("Could not refresh the workspace's diagnostics")

    async def _find_files(self) -> None:
        await asyncio.sleep(_SCAN_DELAY_SECONDS)  # the file being opened comes first
        from evalset_lsp.analysis.discovery import data_files

        folders = self._editor.folders
        found = await asyncio.to_thread(lambda: [p for f in folders for p in data_files(f)])
        self._known = {path: None for path in found if path in self._known}
        self._candidates += reversed([path for path in found if path not in self._listed])
        self._listed = set(found)
        self._wake.set()

    async def _sort_candidates(self) -> None:
        while self._candidates:
            path = self._candidates.pop()
            if path not in self._known and is_eval_file(self._editor, path):
                self._known[path] = None
            await asyncio.sleep(0)
