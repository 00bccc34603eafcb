"""A set's own bookkeeping: its cases' names and ids, and what points back at the set."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING

from evalset_lsp.core.findings import Finding, Rule, fix
from evalset_lsp.core.markup import quoted
from evalset_lsp.core.rules import DUPLICATE_ID, EMPTY_SET
from evalset_lsp.document.edits import Insert, Put
from evalset_lsp.document.ref import Ref
from evalset_lsp.document.snippets import filled
from evalset_lsp.formats.uipath.keys import distinct_id, loaded_id, member
from evalset_lsp.formats.uipath.rules.examples import (
    coded_case,
    coded_example,
    low_code_case,
    low_code_evaluator,
    low_code_example,
)
from evalset_lsp.formats.uipath.scoring import Scoring
from evalset_lsp.formats.uipath.templates import blank_case
from evalset_lsp.schema.keys import intent_of

if TYPE_CHECKING:
    from evalset_lsp.formats.uipath.files import SetFile, UiPathFile

# What `uip agent init` and Studio Web call the empty set that they make.
_DEFAULT_NAMES = {"evaluation-set-default.json", "Default Evaluation Set"}
REPEATED_ID_OUTCOME = "UiPath runs both, but can select only the first."

STALE_REFERENCE = Rule(
    "stale-reference",
    "information",
    what="A case's `evalSetId` is not its set's `id`, or `fileName` is not the file's name.",
    why="A local run reads neither, but UiPath's tools expect them to match. It is usually left "
    "over from a copy.",
    remedy="Apply the fix, or run `check --fix`.",
    example=low_code_example(low_code_case(evalSetId="old-set"), low_code_evaluator()),
)


def stale_set_id(case: Ref, scoring: Scoring) -> Iterator[Finding]:
    if scoring.set_id:
        yield from _stale(member(case, "evalSetId"), scoring.set_id, "This set's id")


def stale_file_name(file: UiPathFile) -> Iterator[Finding]:
    if file.path.suffix == ".json":  # an untitled buffer has no name yet
        yield from _stale(member(file.shell, "fileName"), file.path.name, "This file's name")


def _stale(given: Ref, right: str, subject: str) -> Iterator[Finding]:
    if given.text not in (None, right):
        yield STALE_REFERENCE.finding(
            given.path,
            f"{subject} is {quoted(right)}. A local run does not mind the difference.",
            fix(f"Change to {quoted(right)}", Put(given.path, right), safe=True),
        )


DUPLICATE_NAME = Rule(
    "duplicate-name",
    "warning",
    what="Two cases have the same name.",
    why="UiPath's results identify cases by name. Both run, but its averages count them as one, "
    "and a cloud run's rows cannot be told apart.",
    remedy="Make the name unique.",
    example=coded_example(coded_case(), coded_case(id="refund-again")),
)


def repeated_names(file: SetFile) -> Iterator[Finding]:
    names = [case.name for case in file.cases]
    taken, seen, numbers = set(names), set(), itertools.count(2)
    for index, name in enumerate(names if len(taken) < len(names) else ()):
        if name in seen and name is not None:
            path = (*file.case_path(index), "name")
            fresh = next(new for n in numbers if (new := f"{name} {n}") not in taken)
            yield DUPLICATE_NAME.finding(
                path,
                f"An earlier case is also named {quoted(name)}, and UiPath's results go by name.",
                fix(f"Change to {quoted(fresh)}", Put(path, fresh)),
            )
        seen.add(name)


def repeated_guids(file: SetFile) -> Iterator[Finding]:
    """Ids that differ only until the loader turns them to lower case."""
    ids = {case.id for case in file.cases if case.id}
    if len({each.lower() for each in ids}) == len(ids):
        return
    first: dict[str, str] = {}
    for index, case in enumerate(file.cases):
        if case.id and first.setdefault(loaded_id(case.id), case.id) != case.id:
            path, fresh = (
                (*file.case_path(index), "id"),
                distinct_id(case.id, f"{case.id}{index}"),
            )
            yield DUPLICATE_ID.finding(
                path,
                f"An earlier case has this id in another letter case. {REPEATED_ID_OUTCOME}",
                fix(f"Change to {quoted(fresh)}", Put(path, fresh)),
            )


def no_cases(file: SetFile) -> Iterator[Finding]:
    listed = file.shell.at(file.cases_path)
    is_empty = listed.value == [] or not (listed.present or is_misspelt(file, listed))
    if is_empty and file.shell.value and not file.cases:
        names = {file.path.name, file.shell.key("name").text}
        first = filled(blank_case(file.scoring, "First case"))
        yield EMPTY_SET.finding(
            listed.path,
            "This set has no cases, so nothing is checked, yet UiPath reports success.",
            fix("Insert a case", Insert(listed.path, first)),
            severity="information" if names & _DEFAULT_NAMES else None,
        )


def is_misspelt(file: SetFile, wanted: Ref) -> bool:
    """Whether another top-level key stands for this absent one, which `ignored-key` reports."""
    root = file.schema.root
    unknown = (each.name for each in file.shell.members() if each.name not in root.properties)
    intents = (intent_of([root], file.shell, key) for key in unknown)
    return any(intent and intent.key == wanted.name for intent in intents)
