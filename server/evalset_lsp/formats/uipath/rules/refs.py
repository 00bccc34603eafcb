"""A set's refs, against the evaluators beside it and the criteria of its cases."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from evalset_lsp.core.findings import Finding, Fix, Rule, did_you_mean, fix
from evalset_lsp.core.location import Location
from evalset_lsp.core.markup import quoted
from evalset_lsp.core.rules import IGNORED_KEY
from evalset_lsp.document.edits import Insert, Put, Remove, Rename
from evalset_lsp.document.nodes import JsonPath, pointer
from evalset_lsp.document.ref import Ref
from evalset_lsp.document.spelling import nearest
from evalset_lsp.formats.uipath.detection import SETS_FOLDER
from evalset_lsp.formats.uipath.keys import is_guid, member
from evalset_lsp.formats.uipath.project import Evaluator
from evalset_lsp.formats.uipath.rules.evaluators import repeated_classes
from evalset_lsp.formats.uipath.rules.examples import (
    BILLING,
    coded_case,
    coded_evaluator,
    coded_example,
)
from evalset_lsp.formats.uipath.schemas import shipped_schema
from evalset_lsp.formats.uipath.scoring import criteria_paths
from evalset_lsp.schema.validation import validate

if TYPE_CHECKING:
    from evalset_lsp.formats.uipath.files import SetFile

UNKNOWN_EVALUATOR = Rule(
    "unknown-evaluator",
    "error",
    what="A ref matches the `id` of no evaluator in `../evaluators/`. Maestro flow projects, "
    "whose refs are file names, are left alone.",
    why="UiPath refuses the whole set. A file name or a name does not resolve, and letter case "
    "counts.",
    remedy="Use the evaluator's `id`. The fix changes the cases' criteria too.",
    example=coded_example(coded_case(), ref="exact.json"),
)


def unknown_evaluators(file: SetFile) -> Iterator[Finding]:
    if not _has_evaluators(file):
        return
    for ref in file.ref_ids:
        if ref.value in file.scoring.by_id:
            continue
        meant = _meant(ref.value, file.evaluators)
        remove = fix("Remove the ref", Remove(ref.path[: len(file.refs.path) + 1]))
        message = f"No evaluator has the id {quoted(ref.value)}, so UiPath refuses the set."
        if meant is None:
            names = (_title(each) for each in file.evaluators if each.id)
            advice = did_you_mean(None, names) or " There is none in ../evaluators/."
            # An evaluator that cannot be read may well be the one.
            if not any(_unreadable(each) for each in file.evaluators):
                yield UNKNOWN_EVALUATOR.finding(ref.path, message + advice, remove)
        else:
            yield UNKNOWN_EVALUATOR.finding(
                ref.path,
                f"{message} The id in {meant.path.name} is {quoted(meant.id or '')}.",
                _use_id(file, ref, meant.id or ""),
                remove,
                related=[(meant.file.location(("id",)), "Its id")],
            )


def _has_evaluators(file: SetFile) -> bool:
    """Of a set that lies outside any project, such as an untitled one, they are unknown."""
    return bool(file.evaluators) or file.path.parent.name == SETS_FOLDER


@functools.lru_cache(maxsize=256)
def _meant(ref: str, known: tuple[Evaluator, ...]) -> Evaluator | None:
    """By its file's name, by its name, or as a slip in any of them."""
    named = [each for each in known if each.id]
    names = {name: each for each in named for name in (each.name, each.path.stem)}
    names |= {each.id or "": each for each in named}
    wanted = PurePosixPath(ref).name.removesuffix(".json")
    guess = wanted if wanted in names else nearest(wanted, names, cutoff=0.85)
    return names[guess] if guess else None


def _title(evaluator: Evaluator) -> str:
    return quoted(evaluator.name if is_guid(evaluator.id or "") else evaluator.id or "")


def _use_id(file: SetFile, ref: Ref, right: str) -> Fix:
    keys = [
        Rename(file.case_path(index) + path, right)
        for index, case in enumerate(file.cases)
        for path in criteria_paths(case)
        if path[-1] == ref.value and (*path[:-1], right) not in criteria_paths(case)
    ]
    return fix(f"Change to {quoted(right)}", Put(ref.path, right), *keys)


BROKEN_EVALUATOR = Rule(
    "broken-evaluator",
    "error",
    what="An evaluator file beside this set does not load: it is not a JSON object, or the set "
    "uses it and the loader refuses it.",
    why="UiPath reads every file in `evaluators/`, used or not, and stops the run at the first "
    "that fails.",
    remedy="Mend the evaluator, or move it out of the folder.",
    example=coded_example(
        coded_case(), beside={"evaluations/evaluators/draft.json": '{"id": "draft",}\n'}
    ),
)


def broken_evaluators(file: SetFile) -> Iterator[Finding]:
    for evaluator in file.evaluators:
        ref = next((each for each in file.ref_ids if each.value == evaluator.id), None)
        if fault := _unreadable(evaluator) or (ref and _refused(evaluator)):
            cause, location = fault
            anchor = ref or (file.refs if file.refs.present else file.shell.key("id"))
            yield BROKEN_EVALUATOR.finding(
                anchor.path,
                f"{evaluator.path.name} does not load, so this set cannot run. {cause}",
                related=[(location, "The cause")],
            )


def _unreadable(evaluator: Evaluator) -> tuple[str, Location] | None:
    document = evaluator.file.document
    for offset, problem in document.problems():
        if problem.is_fatal:
            start = document.lines.position(offset + problem.start)
            return problem.message, Location(evaluator.path, *start, *start)
    if document.root.kind != "object":
        return "It holds no JSON object.", Location(evaluator.path)
    return None


@functools.lru_cache(maxsize=256)
def _refused(evaluator: Evaluator) -> tuple[str, Location] | None:
    shape = shipped_schema(f"{evaluator.flavour}-evaluator").root
    findings = (*validate(shape, evaluator.file.ref.value), *repeated_classes(evaluator))
    for finding in findings:
        if finding.severity == "error":
            place = f"At {pointer(finding.path)}: " if finding.path else ""
            return place + finding.message, evaluator.file.location(finding.path, finding.part)
    return None


UNUSED_CRITERIA = Rule(
    "unused-criteria",
    "warning",
    what="A case has criteria for an evaluator that is not in the set's refs.",
    why="UiPath skips them without a word, so the case is not checked as it seems to be.",
    remedy="Add the evaluator to the refs, or correct or remove the key.",
    example=coded_example(
        coded_case(
            evaluationCriterias={
                "exact": {"expectedOutput": BILLING},
                "mentions": {"searchText": "billing"},
            }
        ),
        beside={"evaluations/evaluators/mentions.json": coded_evaluator("mentions", "contains")},
    ),
)


def unused_criteria(file: SetFile) -> Iterator[Finding]:
    listed = {ref.value for ref in file.ref_ids}
    if not listed:
        return  # which `unscored-case` reports once
    dangling = listed - file.scoring.by_id.keys()
    listed |= {each.id for ref in dangling if (each := _meant(ref, file.evaluators))}
    unlisted = {
        paths: [path for path in paths if path[-1] not in listed]
        for paths in {criteria_paths(case) for case in file.cases}
    }
    for index, case in enumerate(file.cases if any(unlisted.values()) else ()):
        for path in unlisted[criteria_paths(case)]:
            yield _unused(
                file, file.case_path(index) + path, {each[-1] for each in criteria_paths(case)}
            )


def _unused(file: SetFile, path: JsonPath, taken: set[str | int]) -> Finding:
    key, mend, advice = str(path[-1]), None, ""
    if file.evaluator_named(key):
        mend = fix(f'Add it to "{file.refs.name}"', Insert(file.refs.path, key))
    elif (meant := _meant(key, file.evaluators)) and meant.id and meant.id not in taken:
        mend = fix(f"Rename to {quoted(meant.id)}", Rename(path, meant.id))
        advice = did_you_mean(meant.id)
    return UNUSED_CRITERIA.finding(
        path,
        f'{quoted(key)} is not in "{file.refs.name}", so UiPath skips these criteria.{advice}',
        mend,
        fix("Remove the criteria", Remove(path)),
        part="key",
    )


def dropped_configs(file: SetFile) -> Iterator[Finding]:
    weighted = member(file.shell, "evaluatorConfigs")
    if file.flavour == "low-code" and weighted.items():
        message = 'In a low-code set, `uipath eval` ignores this and goes by "evaluatorRefs".'
        yield IGNORED_KEY.finding(weighted.path, message, part="key")
