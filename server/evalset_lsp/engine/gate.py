"""Makes a run a gate: it tries again what looks like a regression, and ends with a verdict."""

import contextlib
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from evalset_lsp.core.errors import RunError
from evalset_lsp.core.project import folders_up_to
from evalset_lsp.engine.latest import Results
from evalset_lsp.engine.planning import Selection, plan
from evalset_lsp.formats.interface.evalfile import EvalFile
from evalset_lsp.formats.interface.job import Job
from evalset_lsp.results import gate
from evalset_lsp.results.model import THE_MEAN, CaseResult, Gate, Run
from evalset_lsp.results.pairing import (
    IsGone,
    Key,
    endings,
    file_names,
    own_asked_digest,
    project_of,
)


@dataclass(frozen=True)
class Baseline:
    run: Run
    accept_weaker: bool = False
    folders: tuple[Path, ...] = ()  # all of whose sets were asked for


@dataclass(frozen=True)
class Gating:
    baseline: Baseline
    results: Results
    files: Sequence[EvalFile]
    selection: Selection

    def __post_init__(self) -> None:
        if self.selection.among == "outdated":
            raise RunError("A gate needs a run of its own, not one of only what is out of date.")

    def reruns(self, run: Run, unsafe: Container[Key]) -> list[Job]:
        """Another try of an `unsafe` case might repeat what it did to the world."""
        return [replace(job, is_rerun=True) for job in self._jobs(run, unsafe)]

    def verdict(self, run: Run) -> Gate:
        baseline, is_gone = self.baseline, self._absence(run)
        return gate.judge(baseline.run, run, is_gone, accept_weaker=baseline.accept_weaker)

    def _jobs(self, run: Run, unsafe: Container[Key]) -> Iterator[Job]:
        suspects = gate.suspects(self.baseline.run, run, self._absence(run))
        for file in self.files:
            own = [c for c in suspects if c.file == str(file.path) and (c.file, c.id) not in unsafe]
            if not own:
                continue
            # One try at a time, unless a rule of the user's own makes the repetitions one.
            is_ruled = any(c.repetitions and c.repetitions.decided_by != THE_MEAN for c in own)
            again = replace(
                self.selection,
                case_ids=tuple(case.id for case in own),
                among="all",
                repeat=self.selection.repeat if is_ruled else 1,
            )
            # A service that runs only whole sets gives no second try.
            with contextlib.suppress(RunError):
                yield from plan(self.results, [file], again)

    def _absence(self, run: Run) -> IsGone:
        gone_sets: dict[str, bool] = {}  # so that each is sought once, and not for each case

        def is_gone(key: Key, case: CaseResult) -> bool:
            name, case_id = key
            if name in self._ids:
                is_absent = case_id not in self._ids[name]
            elif name in gone_sets:
                is_absent = gone_sets[name]
            else:
                is_absent = gone_sets[name] = self._is_set_gone(run, case)
            return is_absent and not self._is_renamed_and_unselected(run, case)

        return is_gone

    @cached_property
    def _ids(self) -> dict[str, set[str | None]]:
        return {str(file.path): {case.id for case in file.cases} for file in self.files}

    def _is_set_gone(self, run: Run, case: CaseResult) -> bool:
        """One that is still there was only not selected, unless its whole folder was."""
        return all(
            any(map(place.is_relative_to, self.baseline.folders))
            for place in self._places(run, case)
            if place.is_file()
        )

    def _places(self, run: Run, case: CaseResult) -> list[Path]:
        """Where its set would be. Projects of one repository may name their sets alike."""
        roots = {str(file.path): file.root for file in self.files}
        names = file_names(self.baseline.run, run)
        for other in self.baseline.run.cases:
            root = roots.get(names.get(other.file, other.file))
            if root and case.file_in_project and project_of(other) == project_of(case):
                return [root / case.file_in_project]
        tops = {folder for root in roots.values() for folder in _up_to_repository(root)}
        return [top / end for top in tops for end in endings(case.file, case.file_in_project)]

    def _is_renamed_and_unselected(self, run: Run, case: CaseResult) -> bool:
        if sum(map(len, self._ids.values())) == len(run.cases):
            return False
        others = {each.id for each in self.baseline.run.cases} - {case.id}
        ran = {(each.file, each.id) for each in run.cases}
        wanted = case.input_digest or own_asked_digest(case)
        return any(
            file.running.input_digest(index) == wanted
            for file in self.files
            for index, each in enumerate(file.cases)
            if each.id not in others and (str(file.path), each.id) not in ran
        )


def _up_to_repository(root: Path) -> list[Path]:
    top = next((each for each in (root, *root.parents) if (each / ".git").exists()), root.parent)
    return folders_up_to(root, top)
