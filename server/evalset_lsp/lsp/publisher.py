"""Keeps the editor up to date: with the open files first, then with the rest of the workspace."""

import asyncio
import itertools
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from lsprotocol import types

from evalset_lsp.core.findings import Fix
from evalset_lsp.core.project import is_foreign
from evalset_lsp.document.reading import SUFFIXES
from evalset_lsp.lsp.diagnostics import report
from evalset_lsp.lsp.editor import Editor, View
from evalset_lsp.lsp.status import Fingerprint, fingerprint, is_eval_file

logger = logging.getLogger(__name__)

PULLS = "text_document.diagnostic"  # the capability of a client that asks for diagnostics
_SETTLE_SECONDS, _LONGEST_SETTLE_SECONDS = 0.2, 1.0
# Not every client watches files, and none watches an interpreter's packages.
_POLL_SECONDS, _LONGEST_POLL_SECONDS = 2.0, 10.0
_IDLE_SHARE = 0.01  # of a core; a workspace that takes more to look at is polled less often
_TURN_SECONDS = 0.001  # of a sweep, before messages get theirs
_SCAN_DELAY_SECONDS = 0.3


@dataclass
class _News:
    """What the client has yet to hear of."""

    statuses: list[Path] = field(default_factory=list)
    must_pull: bool = False
    must_redraw: bool = False


def _poll_interval(cost: float) -> float:
    return min(max(_POLL_SECONDS, cost / _IDLE_SHARE), _LONGEST_POLL_SECONDS)


class Publisher:
    def __init__(self, editor: Editor) -> None:
        self._editor = editor
        self._known: dict[Path, None] = {}  # eval files on disk
        self._listed: set[Path] = set()  # all JSON files that are not ignored
        self._candidates: list[Path] = []
        self._sent: dict[Path, tuple[str, list[types.Diagnostic]]] = {}
        self._elsewhere: dict[Path, list[tuple[types.Diagnostic, tuple[Fix, ...]]]] = {}
        self._fingerprints: dict[Path, Fingerprint | None] = {}
        self._swept: set[Path] = set()
        self._result_ids = map(str, itertools.count())
        self._edited: set[Path] = set()
        self._wake = asyncio.Event()
        self._scan: asyncio.Task[None] | None = None
        self._is_search_outdated: Callable[[], bool] = lambda: False
        self._is_due = False
        self.on_change: Callable[[], None] = lambda: None  # hears of edits, and of each sweep

    @property
    def is_pulled(self) -> bool:
        return self._editor.can(PULLS) is not None

    def start(self) -> None:
        self.rescan()
        self._editor.spawn(self._watch())
        self._editor.spawn(self._watch_folders())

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
            deadline = time.monotonic() + _LONGEST_SETTLE_SECONDS
            asyncio.get_running_loop().call_later(_SETTLE_SECONDS, self._wake_in_pause, deadline)

    def _wake_in_pause(self, deadline: float) -> None:
        wait = min(self._editor.typing_until, deadline) - time.monotonic()
        if wait > 0:
            asyncio.get_running_loop().call_later(wait, self._wake_in_pause, deadline)
        else:
            self._wake.set()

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
        self._swept.add(path)  # so that the next sweep lets go of its report
        was_sent = path not in self._known and self._sent.pop(path, None) is not None
        if was_sent and not self.is_pulled:
            cleared = types.PublishDiagnosticsParams(self._editor.uri(path), [])
            self._editor.text_document_publish_diagnostics(cleared)
        self.soon()

    def rescan(self) -> None:
        if self._scan:
            self._scan.cancel()
        self._scan = self._editor.spawn(self._find_files())

    async def scanned(self) -> None:
        while self._scan and not self._scan.done():
            await asyncio.wait([self._scan])

    async def paths(self) -> list[Path]:
        """Every eval file of the workspace, and every open one."""
        await self.scanned()
        await self._rescan_if_outdated()
        await self.scanned()
        await self._sort_candidates()
        return self.known_paths()

    async def views(self) -> list[View]:
        return self._editor.views(await self.paths())

    def known_paths(self) -> list[Path]:
        """As `paths`, but only as far as the search has got."""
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
        news, turn_ends, is_open = _News(), 0.0, True
        for path in (swept := self.known_paths()):
            if is_open and not (is_open := path in editor.buffers):
                news = self._tell(news)  # the open files do not wait for the others
            for other, diagnostic, fixes in report(editor, path).elsewhere:
                if all(diagnostic != known for known, _ in elsewhere.get(other, ())):
                    elsewhere.setdefault(other, []).append((diagnostic, fixes))
            old, new = self._fingerprints.get(path), fingerprint(editor, path)
            if old != new:
                self._fingerprints[path] = new
                news.statuses.append(path)
                news.must_redraw |= path in editor.buffers and (old and old.inline) != (
                    new and new.inline
                )
            news.must_pull |= self._update(path)
            if time.monotonic() > turn_ends:
                await asyncio.sleep(0)
                await asyncio.sleep(0)  # a message that came meanwhile is queued behind the first
                turn_ends = time.monotonic() + _TURN_SECONDS
        self._elsewhere = elsewhere
        paths = set(self.known_paths())
        for path in {*swept, *self._swept} - paths:
            editor.files.cache.release(path)
        self._swept = paths
        for path in self._fingerprints.keys() - paths:
            del self._fingerprints[path]
            news.statuses.append(path)
        for path in {*self._sent, *elsewhere} - paths:
            news.must_pull |= self._update(path)
        self._tell(news)
        with editor.pacing.patient():
            editor.files.cache.catch_up()
        return list(self._sent)

    def _tell(self, news: _News) -> _News:
        """Returns an empty one for what comes next."""
        editor = self._editor
        if news.must_pull and editor.can("workspace.diagnostics.refresh_support"):
            editor.workspace_diagnostic_refresh(None)
        if news.statuses:
            editor.notify("changed", {"uris": [editor.uri(path) for path in news.statuses]})
        if news.must_redraw:
            self._redraw()
        elif news.statuses and any(path.suffix == ".py" for path in editor.buffers):
            self._redraw_lenses()  # those on the agent's tools count the cases of every set
        return _News()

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
        version = buffer.version if buffer else None  # first: an edit may come in meanwhile
        found = self.current(path)[1]
        params = types.PublishDiagnosticsParams(self._editor.uri(path), found, version)
        self._editor.text_document_publish_diagnostics(params)

    async def _watch(self) -> None:
        loop, cache = asyncio.get_running_loop(), self._editor.files.cache
        interval = _POLL_SECONDS
        while True:
            timer = loop.call_later(interval, self._wake.set)
            await self._wake.wait()
            timer.cancel()
            self._wake.clear()
            self._is_due = False
            self._editor.files.refresh()
            computed, started = cache.computed, time.thread_time()
            try:
                await self.sweep()
                if cache.computed == computed:
                    interval = _poll_interval(time.thread_time() - started)
                self.on_change()
            except Exception:
                logger.exception("Could not refresh the workspace's diagnostics")

    async def _watch_folders(self) -> None:
        """A client may report no new files, a moved folder alone, or nothing while it starts."""
        while True:
            started = time.monotonic()
            await self._rescan_if_outdated()
            await asyncio.sleep(_poll_interval(time.monotonic() - started))

    async def _rescan_if_outdated(self) -> None:
        scan = self._scan
        is_idle = scan is not None and scan.done()
        if is_idle and await asyncio.to_thread(self._is_search_outdated) and scan is self._scan:
            self.rescan()

    async def _find_files(self) -> None:
        await asyncio.sleep(_SCAN_DELAY_SECONDS)  # the file being opened comes first
        from evalset_lsp.analysis.discovery import Search

        search = await asyncio.to_thread(Search, self._editor.folders)
        found, self._is_search_outdated = search.files, search.is_outdated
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
