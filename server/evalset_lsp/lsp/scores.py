"""The newest result of each case: from this editor, the history or the vendor's own tools."""

from __future__ import annotations

import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from evalset_lsp.interface.evalfile import EvalFile
from evalset_lsp.runs.store import store_path

if TYPE_CHECKING:
    from evalset_lsp.runs.model import CaseResult


class _Entry(NamedTuple):
    finished_at: float
    result: CaseResult
    previous: CaseResult | None = None


class Score(NamedTuple):
    result: CaseResult
    previous: CaseResult | None
    case_changed: bool
    stale: bool


class Scores:
    def __init__(self, warn: Callable[[str], None]) -> None:
        self._warn = warn
        # Kept here too, since a read-only project has no history.
        self._own: dict[Path, dict[str, _Entry]] = {}
        self._stored: dict[Path, tuple[float, dict[str, _Entry]]] = {}
        self.running: dict[str, dict[Path, set[str]]] = {}  # the cases that each run still owes

    def of(self, file: EvalFile) -> dict[int, Score]:
        """By the index of the case, so a score follows its id through edits."""
        entries = self._entries(file) if file.is_runnable else {}
        context = file.context_digest() if entries else ""
        scores = {}
        for index, case in enumerate(file.cases if entries else ()):
            if case.id is not None and (entry := entries.get(case.id)):
                result = entry.result
                changed = result.case_digest != file.case_digest(index)
                stale = changed or result.context_digest != context or bool(result.stale_reason)
                scores[index] = Score(result, entry.previous, changed, stale)
        return scores

    def running_cases(self, path: Path) -> set[str]:
        return {case_id for owed in self.running.values() for case_id in owed.get(path, ())}

    def add(self, file: EvalFile, result: CaseResult) -> CaseResult | None:
        """Returns the result that this one follows."""
        known = (self._own.get(file.path, {}), self._stored.get(file.path, (0, {}))[1])
        earlier = [entries[result.id] for entries in known if result.id in entries]
        previous = max(earlier, key=lambda entry: entry.finished_at).result if earlier else None
        self._own.setdefault(file.path, {})[result.id] = _Entry(time.time(), result, previous)
        file.files.announce(f"scores {file.path}")
        return previous

    def _entries(self, file: EvalFile) -> dict[str, _Entry]:
        file.files.depend_on(f"scores {file.path}")
        entries = dict(self._history(file))
        for case_id, entry in self._own.get(file.path, {}).items():
            if case_id not in entries or entries[case_id].finished_at <= entry.finished_at:
                entries[case_id] = entry
        for case_id, (finished_at, result) in file.vendor_results().items():
            known = entries.get(case_id)
            if known is None or known.finished_at < finished_at:
                entries[case_id] = _Entry(finished_at, result, known.result if known else None)
        return entries

    def _history(self, file: EvalFile) -> dict[str, _Entry]:
        saved_at = file.files.saved_at(store_path(file.root))
        read_at, entries = self._stored.get(file.path, (0.0, {}))
        # Our own run writes after every case, and we hold those results already.
        if saved_at != read_at and not self.running_cases(file.path):
            entries = self._read_history(file) if saved_at else {}
            self._stored[file.path] = saved_at, entries
        return entries

    def _read_history(self, file: EvalFile) -> dict[str, _Entry]:
        from evalset_lsp.runs.history import History, HistoryError

        try:
            recent = History(file.root).recent(file.path)
        except HistoryError as error:
            self._warn(str(error))
            return {}
        return {
            case_id: _Entry(newest.finished_at, newest.result, older[0].result if older else None)
            for case_id, (newest, *older) in recent.items()
        }
