"""Makes a run a gate: it reruns what looks like a regression, and ends with a verdict."""

import contextlib
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from evalset_lsp.core.errors import RunError
from evalset_lsp.core.project import folders_up_to
from evalset_lsp.engine.latest import Results
from evalset_lsp.engine.planning import Selection, plan
from evalset_lsp.formats.interface.evalfile import EvalFile
from evalset_lsp.formats.interface.job import Job
from evalset_lsp.results import gate
from evalset_lsp.results.compare import Key, endings
from evalset_lsp.results.model import Gate, Run


@dataclass(frozen=True)
class Gating:
    baseline: Run
    results: Results
    files: Sequence[EvalFile]
    selection: Selection

    def reruns(self, run: Run, unsafe: Container[Key]) -> list[Job]:
        """Another try of an `unsafe` case might repeat what it did to the world."""
        return [replace(job, is_rerun=True) for job in self._jobs(run, unsafe)]

    def verdict(self, run: Run) -> Gate:
        return gate.judge(self.baseline, run, self._is_gone)

    def _jobs(self, run: Run, unsafe: Container[Key]) -> Iterator[Job]:
        suspects = [c for c in gate.suspects(self.baseline, run) if (c.file, c.id) not in unsafe]
        for file in self.files:
            if ids := tuple(case.id for case in suspects if case.file == str(file.path)):
                # A service that runs only whole sets gives no second try.
                with contextlib.suppress(RunError):
                    again = replace(self.selection, case_ids=ids, among="all")
                    yield from plan(self.results, [file], again)

    def _is_gone(self, key: Key) -> bool:
        name, case_id = key
        if file := next((each for each in self.files if str(each.path) == name), None):
            return all(case.id != case_id for case in file.cases)
        # A set that is still in the repository was only not selected.
        inner = next((c.file_in_project for c in self.baseline.cases if c.file == name), "")
        folders = {folder for each in self.files for folder in _up_to_repository(each.root)}
        return not any(
            (folder / end).is_file() for folder in folders for end in endings(name, inner)
        )


def _up_to_repository(root: Path) -> list[Path]:
    top = next((each for each in (root, *root.parents) if (each / ".git").exists()), root.parent)
    return folders_up_to(root, top)
