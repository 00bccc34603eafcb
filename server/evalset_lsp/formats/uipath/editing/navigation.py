"""What a name refers to in another file: for hover and go to definition."""

import json
import re

from evalset_lsp.core.location import Location
from evalset_lsp.core.markup import code, plain
from evalset_lsp.document.nodes import JsonPath
from evalset_lsp.document.ref import kind_phrase
from evalset_lsp.document.spelling import camel
from evalset_lsp.formats.interface.editing import Referent
from evalset_lsp.formats.interface.evalfile import Place
from evalset_lsp.formats.uipath.contract import Field
from evalset_lsp.formats.uipath.detection import CRITERIA_KEYS, REF_KEYS
from evalset_lsp.formats.uipath.files import EvaluatorFile, SetFile
from evalset_lsp.formats.uipath.kinds import OUTPUT
from evalset_lsp.formats.uipath.project import Evaluator, custom_code, custom_schema
from evalset_lsp.formats.uipath.scoring import Scoring, target_path

_MAX_CHOICES = 12


def is_ref(path: JsonPath) -> bool:
    """Whether a set holds an evaluator's id at `path`, outside its cases."""
    return len(path) > 1 and path[0] in REF_KEYS and path[2:] in ((), ("ref",))


def evaluator_id_in_set(place: Place) -> str | None:
    path = place.inner
    if place.case is None:
        return place.scope.at(path).text if is_ref(path) and not place.in_key else None
    return str(path[1]) if place.in_key and len(path) == 2 and path[0] in CRITERIA_KEYS else None


def referent_in_set(file: SetFile, place: Place) -> Referent | None:
    if evaluator := file.evaluator_named(evaluator_id_in_set(place)):
        return Referent(evaluator_markdown(evaluator), [evaluator.file.location(("id",))])
    field, rest = contract_at(file.scoring, place.inner) if place.case is not None else (None, ())
    return _field_referent(field.at(rest)) if field and rest and place.in_key else None


def contract_at(scoring: Scoring, path: JsonPath) -> tuple[Field | None, JsonPath]:
    """The user's schema that governs a place in a case, and the way from its top."""
    names = [camel(step) if isinstance(step, str) else step for step in path[:3]]
    if names[:1] == ["inputs"]:
        return scoring.inputs, path[1:]
    if names[:1] == [OUTPUT]:
        return scoring.output, path[1:]
    if len(path) > 1 and path[0] in CRITERIA_KEYS:
        if names[2:] == [OUTPUT]:
            return scoring.output, path[3:]
        return dict(scoring.custom_criteria).get(str(path[1])), path[2:]
    return None, ()


def referent_in_evaluator(file: EvaluatorFile, place: Place) -> Referent | None:
    evaluator = file.evaluator
    if place.in_key:
        field, rest = contract_in_evaluator(file, place.path)
        return _field_referent(field.at(rest)) if field and rest else None
    if place.path == ("evaluatorSchema",):
        return _custom_class(file)
    key = next((each.value for each in evaluator.targets if each.path == place.path), None)
    fields = (output.at(target_path(key)) for output in file.outputs if output and key)
    return _field_referent(next(filter(None, fields), None))


def contract_in_evaluator(file: EvaluatorFile, path: JsonPath) -> tuple[Field | None, JsonPath]:
    if file.flavour != "coded" or path[:1] != file.evaluator.config.path:
        return None, ()
    if [camel(str(step)) for step in path[1:3]] == ["defaultEvaluationCriteria", OUTPUT]:
        return next(iter(file.outputs), None), path[3:]
    return custom_schema(file.files, file.evaluator, "evaluatorConfigSchema"), path[1:]


def _custom_class(file: EvaluatorFile) -> Referent | None:
    source, path = file.evaluator.source, custom_code(file.files, file.project, file.evaluator)
    if source is None or path is None:
        return None
    text = file.files.text(path) or ""
    found = re.search(rf"^class {re.escape(source[1])}\b", text, re.MULTILINE)
    line = text.count("\n", 0, found.start()) if found else 0
    return Referent(f"Custom evaluator {code(source[1])}", [Location(path, line, 0, line, 0)])


def _field_referent(field: Field | None) -> Referent | None:
    return Referent(field_markdown(field), [field.location]) if field else None


def field_markdown(field: Field) -> str:
    choices = [code(json.dumps(each, ensure_ascii=False)) for each in field.choices[:_MAX_CHOICES]]
    paragraphs = (
        f"Takes {kind_phrase(*field.kinds) or 'any value'}.",
        plain(field.description),
        f"One of {', '.join(choices)}." if choices and field.kinds != ["boolean"] else "",
    )
    return "\n\n".join(filter(None, paragraphs))


def evaluator_markdown(evaluator: Evaluator) -> str:
    kind, source = evaluator.kind, evaluator.source
    sort = kind.title if kind else f"custom, {code(source[1])}" if source else "unknown type"
    facts = [f"It reads {code(kind.key)}."] if kind else []
    if evaluator.targets:
        facts.append(f"It compares only {', '.join(code(k.value) for k in evaluator.targets)}.")
    if evaluator.is_on("negated"):
        facts.append("It is negated.")
    if model := evaluator.option("model").text:
        facts.append(f"Its model is {code(model)}.")
    if default := evaluator.option("defaultEvaluationCriteria").value:
        facts.append(f"Default criteria: {code(json.dumps(default, ensure_ascii=False))}")
    paragraphs = (
        f"**{plain(evaluator.name, 120)}** ({sort})",
        plain(evaluator.description),
        kind.summary if kind else "",
        " ".join(facts),
    )
    return "\n\n".join(filter(None, paragraphs))
