"""Finds the sets in a folder, and the format that a management command is meant for."""

import functools
from collections.abc import Callable
from pathlib import Path

from evalset_lsp.analysis.discovery import data_files
from evalset_lsp.analysis.formats import FORMATS
from evalset_lsp.analysis.workspace import Workspace
from evalset_lsp.core.audience import worded
from evalset_lsp.core.markup import quoted
from evalset_lsp.core.project import project_root
from evalset_lsp.formats.interface.evalfile import EvalFile
from evalset_lsp.formats.interface.manager import Manager, Scope, pick
from evalset_lsp.formats.interface.plan import Entry, ManageError, Plan


class Catalogue:
    """What is at `path`: a folder, or a file, which stands for its project."""

    def __init__(
        self,
        workspace: Workspace,
        path: Path,
        open_file: Callable[[Path], EvalFile | None] | None = None,
    ) -> None:
        self._workspace, self._open_file = workspace, open_file or workspace.open
        files = workspace.files
        is_folder = files.is_dir(path)
        root = project_root(files, path if is_folder else path.parent)
        self.folder = path if is_folder else root
        self.near = None if is_folder else self._open(path)
        settings = workspace.settings(path / "new.json" if is_folder else path)
        search = functools.cache(lambda: [*filter(None, map(self._open, data_files(self.folder)))])
        self.scope = Scope(self.folder, self.near, root, files, settings, self._open, search)
        # Each with the kinds of its format.
        self._managers = {m: each.kinds for each in FORMATS if (m := each.manager(self.scope))}

    def sets(self) -> list[Entry]:
        return [entry for _, entry in self._sets()]

    def blank_sets(self) -> list[EvalFile]:
        """For a project that has none. They are not written."""
        try:
            made = self.manager().blank_sets()
        except ManageError:
            return []
        opened = (self._workspace.open(*each) for each in made)
        return [file for file in opened if file and file.is_runnable]

    def first_set_name(self) -> str:
        """For `init`, which has no business where there are sets, unless it is given a name."""
        if found := self.sets():
            raise ManageError(
                f"There is already the set {quoted(found[0].title)}. Record a case in it, or "
                "give another set a name."
            )
        return "regression"

    def find_set(self, key: str) -> EvalFile:
        """By id or name, or else by its file."""
        choices = self._sets()
        if not any(key in (entry.id, entry.name) for _, entry in choices):
            named = [file for file, _ in choices if file.path.name == key]
            paths = (Path(key).absolute(), self.folder / key) if key.endswith(".json") else ()
            for file in (*(named if len(named) == 1 else ()), *map(self._open, paths)):
                if file and file.is_runnable:
                    return file
        return pick(key, "set", f"in {self.folder}", choices)

    def manager_of(self, file: EvalFile) -> Manager:
        """For changing a set."""
        for manager in self._managers:
            if manager.owns(file) and file.is_runnable:
                return manager
        raise ManageError(f"{file.path.name} is not a set of cases.")

    def manager(self, kind: str | None = None, *, of_evaluators: bool = False) -> Manager:
        """The one that `kind` names, or else that of the project."""
        kinds = [each for own in self._managers.values() for each in own]
        if kind is not None:
            if kind not in kinds:
                raise ManageError(f"There is no kind {quoted(kind)}. Kinds: {', '.join(kinds)}.")
            return next(manager for manager, own in self._managers.items() if kind in own)
        found = [m for m in self._managers if self.near and m.owns(self.near)]
        found = found or [manager for manager in self._managers if manager.is_present()]
        found = [m for m in found if not any(self._managers[m][0] in o.preferred_to for o in found)]
        if of_evaluators and len(found) != 1:
            found = [manager for manager in self._managers if manager.evaluator_types()]
        if len(found) == 1:
            return found[0]
        holds = "projects of several kinds" if found else "no agent and no eval set"
        way = worded(
            shell=f"Name the project with --path, or choose with --kind: {', '.join(kinds)}.",
            editor="Open the agent's code or one of its eval files, and try again.",
        )
        raise ManageError(f"{self.folder} holds {holds}. {way}")

    def conversion(self, target: Path | None) -> Plan:
        """Of the file that this was made for."""
        for manager in self._managers:
            if self.near and (plan := manager.conversion(self.near, target)):
                return plan
        raise ManageError("Only an ADK evalset or an agents-cli dataset can be converted.")

    def _sets(self) -> list[tuple[EvalFile, Entry]]:
        return [(file, each.set_entry(file)) for each in self._managers for file in each.sets()]

    def _open(self, path: Path) -> EvalFile | None:
        try:
            return self._open_file(path)
        except (OSError, ValueError):
            return None
