"""Makes scores and survivors follow edits, while a worker that the user started waits."""

import asyncio
import contextlib
from pathlib import Path

from evalset_lsp.core.errors import RunError
from evalset_lsp.engine.engine import Engine
from evalset_lsp.engine.mutation import Findings, mutate
from evalset_lsp.engine.planning import Selection
from evalset_lsp.formats.interface.evalfile import EvalFile
from evalset_lsp.lsp.editor import Editor
from evalset_lsp.lsp.publisher import Publisher
from evalset_lsp.lsp.survivors import Survivors

_PAUSE_SECONDS = 0.03  # a burst of keystrokes is scored once, and after its diagnostics
_BATCH, _MUTATED_BATCH = 20, 8  # a run that starts meanwhile waits for one batch at most


class Drafts:
    def __init__(self, editor: Editor, publisher: Publisher, engine: Engine) -> None:
        self._editor = editor
        self._publisher = publisher
        self._engine = engine
        self._timer: asyncio.TimerHandle | None = None
        self._working = asyncio.Lock()
        self._tried: dict[Path, dict[str, object]] = {}  # what each case was when last tried

    def soon(self) -> None:
        if self._timer:
            self._timer.cancel()
        if self._engine.can_draft:
            loop = asyncio.get_running_loop()
            self._timer = loop.call_later(
                _PAUSE_SECONDS, lambda: self._editor.spawn(self._update())
            )

    async def _update(self) -> None:
        async with self._working:
            survivors = self._editor.shared(Survivors)
            for path in dict.fromkeys([*self._editor.scores.files_run, *survivors.paths]):
                while (file := self._open(path)) and (ids := self._due(file)):
                    await self._engine.draft(file, ids)
                    self._publisher.now()
                if file and (ids := self._to_store(file)):
                    await self._engine.store_drafts(file, ids)
                while (file := self._open(path)) and (ids := survivors.due(file)):
                    await self._mutate(survivors, file, ids[:_MUTATED_BATCH])
                    self._publisher.now()

    async def _mutate(self, survivors: Survivors, file: EvalFile, ids: list[str]) -> None:
        expected, found = survivors.expecting(file, ids), Findings()
        async with self._engine.drafting:
            with contextlib.suppress(RunError):
                await mutate(self._engine, [file], Selection((*ids,), mode="in place"), found=found)
        survivors.keep(file, expected, found)

    def _open(self, path: Path) -> EvalFile | None:
        view = self._editor.view(self._editor.uri(path)) if self._engine.can_draft else None
        return view.file if view and view.file.document.is_valid() else None

    def _due(self, file: EvalFile) -> list[str]:
        tried, due = self._tried.setdefault(file.path, {}), list[str]()
        running = file.running
        with self._editor.pacing.patient():
            latest_results = self._editor.scores.of(file)
        for index, each in latest_results.items():
            if each.result.is_unscored or not (
                each.stale and each.needs == "rescore" and each.stored
            ):
                tried.pop(each.result.id, None)
            elif len(due) < _BATCH:
                state = (
                    running.case_digest(index),
                    running.context_digest(),
                    each.stored.finished_at,
                )
                if tried.get(each.result.id) != state:
                    tried[each.result.id] = state
                    due.append(each.result.id)
        return due

    def _to_store(self, file: EvalFile) -> list[str]:
        """The drafts, once the disk has all that they were scored by. Other edits do not matter."""
        editor = self._editor
        if editor.has_unsaved_edits(file.path) or not (ids := self._engine.drafted(file)):
            return []
        if not any(map(editor.has_unsaved_edits, editor.buffers)):
            return ids
        saved = editor.analysis.saved().open(file.path, file.document.text, previous=file.document)
        is_same = saved and saved.running.context_digest() == file.running.context_digest()
        return ids if is_same else []
