"""The mutants that this editor has had tried, for as long as they say something about a case."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from evalset_lsp.analysis.checking import Diagnostic, place
from evalset_lsp.core.findings import Finding
from evalset_lsp.engine.freshness import LatestResult
from evalset_lsp.formats.interface.evalfile import EvalFile
from evalset_lsp.lsp.editor import Editor

if TYPE_CHECKING:
    from evalset_lsp.engine.mutation import Findings, Tested, Trial
    from evalset_lsp.results.mutants import Mutants

SURVIVOR = "survivor"


class _Kept(NamedTuple):
    basis: object
    changes: tuple[str, ...]  # why its result was stale then, if it was
    tested: Tested | None  # none if the case was left out


class Survivors:
    def __init__(self, editor: Editor) -> None:
        self._editor = editor
        self._kept: dict[Path, dict[str, _Kept]] = {}

    @property
    def paths(self) -> list[Path]:
        return list(self._kept)

    def of(self, file: EvalFile) -> dict[int, Tested]:
        """By the index of the case."""
        return {index: each.tested for index, each in self._current(file).items() if each.tested}

    def by_id(self, file: EvalFile) -> dict[tuple[Path, str], Tested]:
        """As `Findings` holds them."""
        return {(file.path, file.cases[i].id or ""): each for i, each in self.of(file).items()}

    def report(self, file: EvalFile) -> Mutants | None:
        if not (tested := self.of(file)):
            return None
        from evalset_lsp.engine.mutation import Findings

        return Findings({(file.path, str(index)): each for index, each in tested.items()}).report

    def due(self, file: EvalFile) -> list[str]:
        """The cases of a mutated set that an edit or a run has changed since."""
        if file.path not in self._kept:
            return []
        current, latest = self._current(file), self._editor.scores.of(file)
        able = (i for i, each in latest.items() if each.needs != "run" and i not in current)
        return [latest[i].result.id for i in able if latest[i].stale or latest[i].result.succeeded]

    def expecting(self, file: EvalFile, case_ids: Iterable[str]) -> dict[str, _Kept]:
        """What these cases are now, for `keep`, since they may change while they are mutated."""
        latest, wanted = self._editor.scores.of(file), set(case_ids)
        return {
            each.result.id: _Kept(_basis(file, index, each), each.changes, None)
            for index, each in latest.items()
            if each.result.id in wanted
        }

    def keep(self, file: EvalFile, expected: dict[str, _Kept], found: Findings) -> None:
        kept = self._kept.setdefault(file.path, {})
        for case_id, each in expected.items():
            kept[case_id] = each._replace(tested=found.tested.get((file.path, case_id)))
        file.files.announce(f"mutants {file.path}")

    def _current(self, file: EvalFile) -> dict[int, _Kept]:
        file.files.depend_on(f"mutants {file.path}")
        if not (kept := self._kept.get(file.path)):
            return {}
        return {
            index: own
            for index, latest in self._editor.scores.of(file).items()
            if (own := kept.get(latest.result.id)) and own.basis == _basis(file, index, latest)
            if latest.is_green or (latest.stale and latest.changes == own.changes)
        }

    def placed(self, file: EvalFile, limit: int) -> list[tuple[Diagnostic, int, Trial]]:
        """Each survivor as a finding, with the index of its case. The worst first."""
        found = sorted(self._survivors(file), key=lambda each: each[1].mutant.rank)[:limit]
        return [
            (each, index, trial)
            for index, trial in found
            for each in place(file, [Diagnostic(_finding(trial), file.case_path(index))])
        ]

    def _survivors(self, file: EvalFile) -> Iterator[tuple[int, Trial]]:
        for index, tested in self.of(file).items():
            yield from ((index, t) for t in tested.trials if t.mutant.outcome == "survived")


def _basis(file: EvalFile, index: int, latest: LatestResult) -> object:
    running, inputs = file.running, latest.stored and latest.stored.inputs
    return running.case_digest(index), running.context_digest(), inputs and inputs.key


def _finding(trial: Trial) -> Finding:
    mutant = trial.mutant
    # The case and the turn are where it stands.
    return Finding(
        SURVIVOR, "warning", f"Would still pass if {trial.change}. {mutant.cause}", trial.path
    )
