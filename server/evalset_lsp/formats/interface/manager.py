"""Adds, lists and removes one format's sets, cases and evaluators. It plans; it never writes."""

from __future__ import annotations

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from evalset_lsp.core.configuration import for_file, merged, project_layers
from evalset_lsp.core.errors import RunError
from evalset_lsp.core.files import Files
from evalset_lsp.core.findings import NewFile, did_you_mean
from evalset_lsp.core.markup import counted, listed, one_line, quoted
from evalset_lsp.core.project import nearby_files
from evalset_lsp.core.settings import Settings
from evalset_lsp.document.document import Document
from evalset_lsp.document.edits import Insert, Put, Remove, edits_for
from evalset_lsp.document.nodes import pointer
from evalset_lsp.document.spelling import nearest
from evalset_lsp.formats.interface.conversation import Partner, Transcript
from evalset_lsp.formats.interface.evalfile import EvalFile, Source
from evalset_lsp.formats.interface.job import Job
from evalset_lsp.formats.interface.plan import (
    Entry,
    ManageError,
    NewCase,
    NewEvaluator,
    NewSet,
    Plan,
    Rewrite,
)
from evalset_lsp.formats.interface.running import refuse_broken
from evalset_lsp.schema.shape import Shape
from evalset_lsp.schema.validation import validate

if TYPE_CHECKING:
    from evalset_lsp.results.model import Evidence

_T = TypeVar("_T")
_NO_CONVERSATIONS = (
    "The cases of this set are no conversations. Add one with its inputs, run it, and accept "
    "its output."
)


@dataclass(frozen=True)
class Scope:
    """Where a command looks."""

    folder: Path
    near: EvalFile | None  # the file that the command was given; new ones are made like it
    root: Path
    files: Files
    settings: Settings
    open: Callable[[Path], EvalFile | None]
    eval_files: Callable[[], Sequence[EvalFile]]  # all under `folder`, searched on first use


class Row(NamedTuple):
    """Of a spreadsheet."""

    id: str
    message: str
    reply: str | None


class Manager(ABC):
    """Every method raises `ManageError` for what it cannot do."""

    preferred_to: Sequence[str] = ()  # the kinds that give way in a project that has both

    def __init__(self, scope: Scope) -> None:
        self.scope = scope

    @abstractmethod
    def owns(self, file: EvalFile) -> bool: ...

    @abstractmethod
    def is_present(self) -> bool:
        """Whether the folder holds a project of this format."""

    def sets(self) -> Sequence[EvalFile]:
        return [file for file in self.scope.eval_files() if self.owns(file) and file.is_runnable]

    @abstractmethod
    def set_entry(self, file: EvalFile) -> Entry: ...

    @abstractmethod
    def add_set(self, request: NewSet) -> Plan: ...

    @abstractmethod
    def case_entry(self, file: EvalFile, index: int) -> Entry: ...

    @abstractmethod
    def add_case(self, file: EvalFile, request: NewCase) -> Plan: ...

    @abstractmethod
    def evaluator_types(self, kind: str | None = None) -> dict[str, str]:
        """What `--type` takes, each with its meaning."""

    @abstractmethod
    def evaluators(self) -> Sequence[Entry]: ...

    @abstractmethod
    def add_evaluator(self, request: NewEvaluator, into: EvalFile | None) -> Plan:
        """`into` is a set that gets the ref."""

    @abstractmethod
    def remove_evaluator(self, key: str | Path) -> Plan: ...

    @abstractmethod
    def init(self, request: NewSet, *, judge: bool) -> Plan:
        """A first set, with whatever else it takes for a wrong answer to fail."""

    def blank_sets(self) -> Sequence[NewFile]:
        """An empty one for each agent, to tell of a project's tools before it has a set."""
        return self.add_set(NewSet()).created

    def import_cases(self, file: EvalFile, rows: Sequence[Row]) -> Plan:
        """A case that has a row's id gets its message and its reply, and keeps all else."""
        raise ManageError("The cases of this set are no messages and replies, so none is imported.")

    def talk(self, file: EvalFile, start: Transcript, partner: Partner) -> Job:
        """A conversation for the case that `start` names."""
        raise ManageError(_NO_CONVERSATIONS)

    def read_session(self, file: EvalFile, name: str, source: str, from_turn: int) -> Transcript:
        """The turns before `from_turn`, which counts from 1, become its history."""
        raise ManageError(_NO_CONVERSATIONS)

    def start_from_turn(
        self,
        file: EvalFile,
        index: int,
        number: int,
        evidence: Callable[[], Evidence],
        without_secrets: Callable[[Any], Any],
    ) -> Plan:
        """A copy of a case, whose earlier turns are history as they went in its last run."""
        raise ManageError("Only a case of an ADK evalset can start from a later turn.")

    def record(self, file: EvalFile, transcript: Transcript, *, literal: bool = False) -> Plan:
        raise ManageError(_NO_CONVERSATIONS)

    def conversion(self, file: EvalFile, target: Path | None) -> Plan | None:
        """To or from this format, if that is possible. Its notes say what is lost."""
        return None

    def remove_set(self, file: EvalFile) -> Plan:
        entry = self.set_entry(file)
        return Plan(f"Removed the set {quoted(entry.title)}.", [entry], deleted=[file.path])

    def cases(self, file: EvalFile) -> list[Entry]:
        require_json(file.path, file.document)
        return [self.case_entry(file, index) for index in range(len(file.cases))]

    def remove_case(self, file: EvalFile, key: str) -> Plan:
        entries = self.cases(file)
        index = pick(key, "case", f"in {file.path.name}", list(enumerate(entries)))
        if not file.case_path(index):
            raise ManageError(f"{file.path.name} is itself the case. Remove the set instead.")
        rewrite = Rewrite.of(file.path, file.document, Remove(file.case_path(index)))
        message = f"Removed the case {quoted(entries[index].title)}."
        return Plan(message, [entries[index]], rewritten=[rewrite])


def pick(key: str, noun: str, where: str, choices: Sequence[tuple[_T, Entry]]) -> _T:
    """The one choice whose id or name is `key`."""
    found = [(item, entry) for item, entry in choices if key in (entry.id, entry.name)]
    if len(found) == 1:
        return found[0][0]
    if found:
        names = ", ".join(f"{quoted(e.id or '')} in {e.path.name}" for _, e in found[:8])
        # An id that is also another's name could otherwise never be told apart.
        by_id = [item for item, entry in found if entry.id == key]
        if len(by_id) == 1:
            return by_id[0]
        advice = "Make their ids differ." if by_id else "Give the id instead."
        raise ManageError(f"{len(found)} {noun}s go by {quoted(key)}: {names}. {advice}")
    titles = [one_line(entry.title, 80) for _, entry in choices]
    advice = did_you_mean(nearest(key, titles), titles)
    raise ManageError(f"There is no {noun} {quoted(key)} {where}.{advice}")


def require_json(path: Path, document: Document) -> None:
    try:
        refuse_broken(path, document)
    except RunError as error:
        raise ManageError(str(error)) from None


def require_loadable(shape: Shape | None, value: Any, what: str) -> None:
    """Refuse a value that the vendor's loader would."""
    for finding in validate(shape, value) if shape else ():
        if finding.severity == "error":
            place = f" at {pointer(finding.path)}" if finding.path else ""
            raise ManageError(f"{what} would not load{place}: {finding.message}")


def appending(file: EvalFile, cases: Sequence[Any]) -> Rewrite:
    """`cases` added at the end of a set."""
    path = file.cases_path or ()
    present = file.shell.at(path)
    if not file.shell.is_object or (present.present and present.value != []):
        raise ManageError(f"{file.path.name} has no list of cases at {pointer(path)}.")
    shape = file.schema.root.at(file.shell.value, file.case_path(0)) if file.schema else None
    for case in cases:
        require_loadable(shape, case, "The new case")
    old = [node.value() for node in file.case_nodes] if cases[1:] else []
    change = Insert(path, cases[0]) if len(cases) == 1 else Put(path, [*old, *cases])
    return Rewrite.of(file.path, file.document, *([change] if cases else []))


def changed_by(
    file: EvalFile, rows: Sequence[Row], case_of: Callable[[Row, int | None], Any]
) -> dict[int, Any]:
    """The cases that `rows` change or add, by place. `case_of` gets the place of the row's id."""
    places = {case.id: index for index, case in reversed([*enumerate(file.cases)])}
    cases, free = {}, itertools.count(len(file.cases))
    for row in rows:
        case = case_of(row, index := places.get(row.id))
        if index is None or case != file.case(index).value:
            cases[next(free) if index is None else index] = case
    return cases


def imported(file: EvalFile, cases: Mapping[int, Any], entries: Sequence[Entry], rows: int) -> Plan:
    """`cases` are those that are changed or new, by their place. New ones come last."""
    old = {index: case for index, case in cases.items() if index < len(file.cases)}
    added = appending(file, [case for index, case in cases.items() if index not in old])
    edits = edits_for(file.document, [Put(file.case_path(i), case) for i, case in old.items()])
    counts = {"added": len(cases) - len(old), "updated": len(old), "unchanged": rows - len(cases)}
    told = ", ".join(f"{count} {word}" for word, count in counts.items() if count)
    rewritten = [Rewrite(file.path, file.document, [*edits, *added.edits])] if cases else []
    notes = [f"Updated: {listed(file.cases[i].id or '' for i in old)}."] if old else []
    return Plan(f"Imported {counted(rows, 'case')}: {told}.", entries, (), rewritten, notes=notes)


def sets_beside(file: EvalFile, marker: str) -> Iterator[Source]:
    """The project's other JSON files that hold `marker`, each with its saved settings."""
    files = file.files
    for path in nearby_files(files, file.root):
        text = files.text(path) if path.suffix == ".json" and path != file.path else None
        if text and marker in text:
            settings = merged(*for_file(project_layers(files, path), path))
            yield Source(path, Document(text), files, file.root, settings)
