"""Finds past runs, and says how they stand against today's files."""

import json
import os
from pathlib import Path
from typing import Any

from evalset_lsp.analysis.workspace import Workspace
from evalset_lsp.api.baselines import read_run
from evalset_lsp.core.configuration import parse_layer
from evalset_lsp.core.errors import HistoryError
from evalset_lsp.core.files import Files
from evalset_lsp.core.project import project_root
from evalset_lsp.engine.latest import Results
from evalset_lsp.formats.interface.evalfile import EvalFile
from evalset_lsp.results.compare import Comparison, compare
from evalset_lsp.results.model import Run
from evalset_lsp.results.pairing import by_key
from evalset_lsp.store.history import History, Stored

_RUNS_SEARCHED = 50
Named = Run | str | Path | None


class NoSuchRunError(HistoryError):
    """There are not that many runs."""


class PastRuns:
    """Those of a project, or of one of its files. Every method raises `HistoryError`."""

    def __init__(self, path: Path, files: Files | None = None, folder: Path = Path()) -> None:
        """Exported runs are named from `folder`."""
        self._folder = folder
        self._files = files or Files()
        self._file = None if self._files.is_dir(path) else path
        self.history = History(project_root(self._files, path.parent if self._file else path))

    def newest(self, limit: int = 20) -> list[Run]:
        return self.history.runs(self._file, limit)

    def get(self, key: str | None = None) -> Run:
        """By its label, its id or the start of that; by default the newest."""
        if key:
            return self.history.labelled(key) or self.history.get(key)
        if runs := self.newest(1):
            return runs[0]
        raise NoSuchRunError(f"There is no run of {self._file or self.history.root} yet.")

    def before(self, run: Run) -> Run:
        """Of the earlier runs of the same files, the newest that shares the most cases."""
        files, cases = {case.file for case in run.cases}, {(c.file, c.id) for c in run.cases}
        earlier = [
            other
            for other in self._samples()
            if other.started_at < run.started_at and files & {case.file for case in other.cases}
        ]
        if not earlier:
            raise NoSuchRunError("There is no earlier run of the same file to compare with.")
        return max(earlier, key=lambda other: len(cases & {(c.file, c.id) for c in other.cases}))

    def _samples(self) -> list[Run]:
        """Those that ran the agent on a set's cases, unlike a re-score or a recording."""
        runs = self.newest(_RUNS_SEARCHED)
        return [
            run for run in runs if run.origin == "run" and run.cases and not run.is_conversation
        ]

    def pair(self, before: Named, after: Named) -> tuple[Run, Run]:
        """Each may be an exported file too. By default, the last two that ran the agent."""
        earlier = self._named(before) if before else None
        later = self._named(after) if after else next(iter(self._samples()), None) or self.get()
        earlier = earlier or self.before(later)
        old, new = by_key(earlier, later)
        if not {file for file, _ in old} & {file for file, _ in new}:
            raise HistoryError("These two runs have no eval set in common.")
        return earlier, later

    def compare(self, before: Named = None, after: Named = None) -> Comparison:
        return compare(*self.pair(before, after))

    def _named(self, key: Run | str | Path) -> Run:
        if not isinstance(key, str):
            return key if isinstance(key, Run) else read_run(key, self._folder)
        is_file = os.path.isfile(self._folder / key)  # noqa: PTH113 (never raises)
        if is_file or (key.endswith(".json") and not self.history.labelled(key)):
            return read_run(key, self._folder)
        return self.get(key)

    def shown(self, key: str | None) -> Run:
        """With what has changed since, under the settings that the run itself was given."""
        run = self.get(key)
        cases = {(case.file, case.id): case for case in run.cases}
        groups: dict[tuple[str, str], list[Stored]] = {}
        for stored in self.history.of_run(run.run_id):
            if stored.inputs and (stored.result.file, stored.result.id) in cases:
                choices = json.dumps(stored.inputs.choices)
                groups.setdefault((stored.result.file, choices), []).append(stored)
        for (path, choices), group in groups.items():
            for case_id, changes in self._changes(Path(path), json.loads(choices), group).items():
                cases[path, case_id].changes = changes
        return run

    def _changes(
        self, path: Path, choices: dict[str, Any], group: list[Stored]
    ) -> dict[str, list[str]]:
        layer = parse_layer(choices, self.history.root, "History")
        workspace = Workspace(lambda _: (layer,), lambda complaint: None, self._files)
        try:
            file: EvalFile | None = workspace.open(path)
        except OSError:
            file = None
        changes = {each.result.id: ["the case is no longer in its file"] for each in group}
        if file:
            present = Results(lambda warning: None, workspace).present(file)
            indexes = {case.id: index for index, case in enumerate(file.cases)}
            for each in group:
                if (index := indexes.get(each.result.id)) is not None:
                    changes[each.result.id] = list(present.held(index, each).changes)
        return changes
