"""Completion from the project's evaluators and the agent's schemas."""

from collections import Counter
from collections.abc import Iterator

from evalset_lsp.core.naming import free_name
from evalset_lsp.document.nodes import JsonPath
from evalset_lsp.document.ref import kind_phrase
from evalset_lsp.document.snippets import Suggestion, value_suggestion
from evalset_lsp.formats.interface.evalfile import Place
from evalset_lsp.formats.uipath import templates
from evalset_lsp.formats.uipath.agent import entry_points
from evalset_lsp.formats.uipath.contract import Field
from evalset_lsp.formats.uipath.detection import CRITERIA_KEYS, FOLDERS
from evalset_lsp.formats.uipath.editing.navigation import (
    contract_at,
    contract_in_evaluator,
    evaluator_markdown,
    field_markdown,
    is_ref,
)
from evalset_lsp.formats.uipath.files import EvaluatorFile, SetFile
from evalset_lsp.formats.uipath.keys import is_guid
from evalset_lsp.formats.uipath.kinds import OUTPUT, PLACEHOLDERS
from evalset_lsp.formats.uipath.project import Evaluator
from evalset_lsp.formats.uipath.scoring import Scoring, ids_in, target_keys


def in_set(file: SetFile, place: Place) -> Iterator[Suggestion]:
    path, is_value = place.path, not place.in_key
    if is_value and not path:
        for flavour in sorted(FOLDERS, key=lambda each: each != file.flavour):
            blank = templates.blank_set(file.path, flavour, file.evaluators)
            yield Suggestion(f"{flavour} eval set", blank, is_snippet=True)
    elif is_value and path[:-1] == file.cases_path:
        name = free_name("New case", {case.name for case in file.cases}, " ")
        blank = templates.blank_case(file.scoring, name)
        yield Suggestion("case", blank, "with a fresh id", is_snippet=True)
    elif place.case is not None:
        yield from _in_case(file.scoring, place)
    elif is_value and is_ref(path):
        yield from _refs(file, path)
    elif is_value and path == ("selectedEntrypoint",):
        known = entry_points(file.files, file.project.root)
        yield from (value_suggestion(each.name) for each in known)


def _refs(file: SetFile, path: JsonPath) -> Iterator[Suggestion]:
    """They go by name, since nobody remembers a UUID."""
    taken = {ref.value for ref in ids_in(file.shell.at(path[:1])) if ref.path != path}
    uses = Counter(each.name for each in file.evaluators)
    for each in file.evaluators:
        if each.id and each.id not in taken:
            is_clear = uses[each.name] == 1 and (each.name == each.id or is_guid(each.id))
            label = each.name if is_clear else f"{each.name} ({each.id})"
            yield Suggestion(label, each.id, _sort_of(each), evaluator_markdown(each))


def _sort_of(evaluator: Evaluator) -> str:
    return evaluator.kind.title if evaluator.kind else "custom"


def _in_case(scoring: Scoring, place: Place) -> Iterator[Suggestion]:
    path, readers = place.inner, templates.output_readers(scoring)
    if path and path[0] in CRITERIA_KEYS and scoring.flavour == "coded":
        yield from _in_criteria(scoring, place)
        readers = [each for each in readers if (each.id,) == path[1:2]]
    field, rest = contract_at(scoring, path)
    if place.in_key and not path:
        if scoring.inputs:
            yield Suggestion("inputs", scoring.inputs.skeleton(), "required")
        if scoring.output:
            yield Suggestion(OUTPUT, templates.blank_output(scoring.output, readers))
    elif field and field is scoring.output and not rest and not place.in_key:
        yield Suggestion("output", templates.blank_output(field, readers), is_snippet=True)
    elif field:
        yield from _from_contract(field.at(rest), place.in_key)


def _in_criteria(scoring: Scoring, place: Place) -> Iterator[Suggestion]:
    path = place.inner
    if len(path) == 1 and place.in_key:
        for key, each in reversed(scoring.by_id.items()):
            detail = _sort_of(each) if each.name == key else f"{each.name}: {_sort_of(each)}"
            blank = templates.blank_criteria(each, scoring)
            yield Suggestion(key or "", blank, detail, evaluator_markdown(each))
    evaluator = scoring.by_id.get(str(path[1])) if len(path) > 1 else None
    if evaluator is None or evaluator.kind is None:
        return
    blank = templates.blank_criteria(evaluator, scoring)
    if len(path) == 2 and place.in_key:
        yield from (Suggestion(key, value, "required") for key, value in blank.items())
    elif len(path) == 2:
        yield Suggestion("criteria", blank, evaluator.kind.key, is_snippet=True)
        yield value_suggestion(None, "Use the case's expected output, or the evaluator's default.")
    elif len(path) == 3 and not place.in_key and evaluator.kind.method == "class":
        labels = (*evaluator.option("classes").items(), evaluator.option("positiveClass"))
        yield from (value_suggestion(label.text) for label in labels if label.text)


def _from_contract(field: Field | None, in_key: bool) -> Iterator[Suggestion]:
    if field is None:
        return
    if in_key:
        for name in sorted(field.properties, key=lambda name: name not in field.required):
            inner = field.properties[name]
            detail = kind_phrase(*inner.kinds)
            if name in field.required:
                detail += ", required"
            yield Suggestion(name, inner.skeleton(), detail.lstrip(", "), field_markdown(inner))
    elif field.properties:
        yield Suggestion("every key", field.skeleton(complete=True), is_snippet=True)
    else:
        yield from map(value_suggestion, field.choices)


def in_evaluator(file: EvaluatorFile, place: Place) -> Iterator[Suggestion]:
    path, evaluator = place.path, file.evaluator
    target, kind = evaluator.option("targetOutputKey").path, evaluator.kind
    if not place.in_key and not path:
        for flavour in sorted(FOLDERS, key=lambda each: each != file.flavour):
            for each, blank in templates.blank_evaluators(file.path, flavour):
                yield Suggestion(f"{each.title} ({flavour})", blank, "", each.summary, True)
    elif not place.in_key and path[: len(target)] == target:
        for output in filter(None, file.outputs):
            for key, field in target_keys(output):
                yield Suggestion(key, key, kind_phrase(*field.kinds), field_markdown(field))
        if path == target:
            yield value_suggestion("*", "The whole output.")
    elif place.in_key and path == evaluator.config.path and kind and kind.method in PLACEHOLDERS:
        yield Suggestion("prompt", templates.blank_prompt(kind))
    else:
        contract, rest = contract_in_evaluator(file, path)
        yield from _from_contract(contract and contract.at(rest), place.in_key)
