"""The newest result of each case: from this program, the history or the vendor's own tools."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from evalset_lsp.analysis.workspace import Workspace
from evalset_lsp.core.markup import listed
from evalset_lsp.document.reading import SUFFIXES
from evalset_lsp.engine.freshness import LatestResult, Present
from evalset_lsp.formats.interface.evalfile import EvalFile
from evalset_lsp.store.paths import store_path

if TYPE_CHECKING:
    from evalset_lsp.results.model import CaseResult, CaseStatus, Run
    from evalset_lsp.store.history import Stored


_Versions = tuple[float, list[str]]


class _Entry(NamedTuple):
    stored: Stored
    previous: CaseResult | None = None


class Results:
    """`warn` hears of a history that cannot be read."""

    def __init__(self, warn: Callable[[str], None], workspace: Workspace | None = None) -> None:
        self._warn = warn
        self._workspace = workspace
        # Kept here too, since a read-only project has no history.
        self._own: dict[Path, dict[str, _Entry]] = {}
        self._read: dict[Path, tuple[float, dict[str, _Entry]]] = {}
        # Scores that follow unsaved edits, each with the result that it was made from.
        self._drafts: dict[Path, dict[str, tuple[Stored, Stored]]] = {}
        # By project and model, the versions that last answered, with the time that they did.
        self._own_versions: dict[tuple[Path, str], _Versions] = {}
        self._read_versions: dict[tuple[Path, str], tuple[float, _Versions | None]] = {}
        self.running: dict[str, dict[Path, set[str]]] = {}  # the cases that each run still owes
        self._reads_vendors = True

    def own(self) -> Results:
        """The same results, less those of the vendor's tools, which come without behaviour."""
        own = copy.copy(self)
        own._reads_vendors = False
        return own

    def of(self, file: EvalFile, *, drafts: bool = True) -> dict[int, LatestResult]:
        """By the index of the case, so a result follows its id through edits."""
        entries = self._entries(file) if file.is_runnable else {}
        theirs = file.running.vendor_results() if file.is_runnable and self._reads_vendors else {}
        drafted = self._drafts.get(file.path, {}) if drafts else {}
        present, found = self.present(file), {}
        for index, case in enumerate(file.cases if entries or theirs else ()):
            if case.id is None:
                continue
            latest = present.held(index, *entries[case.id]) if case.id in entries else None
            if latest and latest.needs == "rescore" and case.id in drafted:
                latest = _with_draft(present, index, latest, *drafted[case.id])
            if case.id in theirs:
                latest = _with_vendors(present, index, latest, *theirs[case.id])
            if latest:
                found[index] = latest
        return found

    def status(self, file: EvalFile) -> CaseStatus | None:
        """The verdict on a whole set."""
        if not (latest_results := self.of(file).values()):
            return None
        from evalset_lsp.results.verdict import set_status

        stale = sum(each.stale for each in latest_results)
        return set_status([each.result for each in latest_results], len(file.cases), stale)

    def completed(
        self, run: Run, files: Sequence[EvalFile], ids_in: Callable[[EvalFile], Sequence[str]]
    ) -> Run:
        """`run` with the current results that it had no need to make again."""
        made = {(case.file, case.id): case for case in run.cases}
        cases, total = [], 0
        for file in files:
            latest_results, case_ids = self.of(file), ids_in(file)
            for index, case in enumerate(file.cases):
                if case.id is not None and (case.id in case_ids or not case_ids):
                    total += 1
                    if (key := (str(file.path), case.id)) in made:
                        cases.append(made[key])
                    elif (latest := latest_results.get(index)) and not latest.stale:
                        cases.append(latest.result.model_copy(update={"file": key[0]}))
                    elif latest and run.state == "completed":
                        cases.append(_gone_stale(latest, key[0]))
        return run.model_copy(update={"cases": cases, "total_cases": total})

    def present(self, file: EvalFile) -> Present:
        return Present(file, self._is_eval_file, lambda model: self._newest_versions(file, model))

    @property
    def files_run(self) -> list[Path]:
        return list(self._own)

    def running_cases(self, path: Path) -> set[str]:
        return {case_id for owed in self.running.values() for case_id in owed.get(path, ())}

    def previous(self, file: EvalFile, case_id: str) -> CaseResult | None:
        """What the newest result that this program made follows."""
        own = self._own.get(file.path, {}).get(case_id)
        return own.previous if own else None

    def shown(self, file: EvalFile, result: CaseResult) -> CaseResult:
        """One that was just kept, with the harmless values of `.env` put back."""
        from evalset_lsp.store.restoring import shown_result

        own = self._own.get(file.path, {}).get(result.id)
        return (
            shown_result(own.stored, file.root) if own and own.stored.result is result else result
        )

    def keep(self, file: EvalFile, stored: Stored) -> CaseResult | None:
        """Returns the result that this one follows."""
        result = stored.result
        known = (self._own.get(file.path, {}), self._read.get(file.path, (0, {}))[1])
        earlier = [entries[result.id] for entries in known if result.id in entries]
        newest = max(earlier, key=lambda entry: entry.stored.finished_at, default=None)
        if result.says_nothing:
            return None
        is_update = newest and newest.stored.result is result
        previous = newest and (newest.previous if is_update else newest.stored.result)
        self._own.setdefault(file.path, {})[result.id] = _Entry(stored, previous)
        if stored.inputs and result.origin == "run":
            for model, versions in stored.inputs.model_versions.items():
                before = self._own_versions.get((file.root, model))
                self._own_versions[file.root, model] = stored.finished_at, versions
                if not before or before[1] != versions:
                    file.files.announce(f"versions of {model}")
        self.changed(file)
        return previous

    def draft(self, file: EvalFile, source: Stored, rescored: Stored) -> None:
        self._drafts.setdefault(file.path, {})[source.result.id] = source, rescored
        self.changed(file)

    def changed(self, file: EvalFile) -> None:
        file.files.announce(f"scores {file.path}")

    def _is_eval_file(self, path: Path) -> bool:
        try:
            return bool(self._workspace and path.suffix in SUFFIXES and self._workspace.open(path))
        except OSError:
            return False

    def _newest_versions(self, file: EvalFile, model: str) -> list[str] | None:
        """A run of any of the project's sets can show that an alias has moved."""
        from evalset_lsp.core.errors import HistoryError
        from evalset_lsp.store.history import History

        file.files.depend_on(f"versions of {model}")
        key, saved_at = (file.root, model), file.files.saved_at(store_path(file.root))
        read_at, read = self._read_versions.get(key, (0.0, None))
        if saved_at != read_at and not (read_at and self.running_cases(file.path)):
            with contextlib.suppress(HistoryError):  # reading the results has said why
                read = History(file.root).model_versions(model)
            self._read_versions[key] = saved_at, read
        known = [each for each in (read, self._own_versions.get(key)) if each]
        return max(known)[1] if known else None

    def _entries(self, file: EvalFile) -> dict[str, _Entry]:
        file.files.depend_on(f"scores {file.path}")
        entries = dict(self._history(file))
        for case_id, own in self._own.get(file.path, {}).items():
            if (
                case_id not in entries
                or entries[case_id].stored.finished_at <= own.stored.finished_at
            ):
                entries[case_id] = own
        return entries

    def _history(self, file: EvalFile) -> dict[str, _Entry]:
        saved_at = file.files.saved_at(store_path(file.root))
        read_at, entries = self._read.get(file.path, (0.0, {}))
        # Our own run writes after every case, and we hold those results already.
        if saved_at != read_at and not self.running_cases(file.path):
            entries = self._read_history(file) if saved_at else {}
            self._read[file.path] = saved_at, entries
        return entries

    def _read_history(self, file: EvalFile) -> dict[str, _Entry]:
        from evalset_lsp.core.errors import HistoryError
        from evalset_lsp.store.history import History

        try:
            recent = History(file.root).recent(file.path)
        except HistoryError as error:
            self._warn(str(error))
            return {}
        return {
            case_id: _Entry(newest, older[0].result if older else None)
            for case_id, (newest, *older) in recent.items()
        }


def _gone_stale(latest: LatestResult, file: str) -> CaseResult:
    """A run of other cases can change what this one reads, or show that its model has moved."""
    from evalset_lsp.results.model import CaseResult

    result, why = latest.result, listed(latest.changes, 3)
    return CaseResult(
        id=result.id,
        name=result.name,
        file=file,
        file_in_project=result.file_in_project,
        status="incomplete",
        error=f"Its result went stale during this run: {why}. Run it again.",
        needs=latest.needs,
    )


def _with_draft(
    present: Present, index: int, ours: LatestResult, source: Stored, draft: Stored
) -> LatestResult:
    if ours.stored is None or ours.stored.finished_at != source.finished_at or not ours.stale:
        return ours
    latest = present.held(index, draft, source.result)
    return ours if latest.stale else latest._replace(stored=ours.stored)


def _with_vendors(
    present: Present, index: int, ours: LatestResult | None, started_at: float, result: CaseResult
) -> LatestResult:
    """Theirs takes the place of ours only if it is newer, and known to be of the same thing."""
    from evalset_lsp.store.history import Stored
    from evalset_lsp.store.inputs import Inputs

    if ours and ours.stored and ours.stored.finished_at >= started_at:
        return ours
    stored = Stored(result, "", started_at, Inputs.unknown(started_at))
    theirs = present.held(index, stored, ours.result if ours else None)
    # A failure is worth showing in any case, unless it was by other criteria.
    is_news = not theirs.stale or not (result.has_no_failure or result.stale_reason)
    return theirs if is_news or ours is None else ours
