"""The shipped schemas, and a coded set's with the criteria of its own evaluators put in."""

import functools

from evalset_lsp.formats.uipath.kinds import CODED, OUTPUT
from evalset_lsp.formats.uipath.project import Evaluator
from evalset_lsp.schema.building import JsonSchema
from evalset_lsp.schema.shape import Schema, read_schema

_LOADER = "UiPath"
_LOW_CODE = "low-code"
CRITERIA_OUTCOME = "stops scoring this case and records zeros"


@functools.cache
def shipped_schema(name: str) -> Schema:
    return Schema(read_schema(f"uipath/{name}"), _LOADER)


def criteria_type(evaluator: Evaluator) -> str | None:
    """Its entry in the schema's `x-criteria`; `None` for a custom or broken evaluator."""
    if evaluator.kind is None:
        return None
    if evaluator.flavour == _LOW_CODE:
        return _LOW_CODE
    return evaluator.file.ref.key("evaluatorTypeId").text


@functools.lru_cache(maxsize=16)
def coded_set_schema(types: tuple[tuple[str, str], ...]) -> Schema:
    """`types` gives each evaluator's id with its `criteria_type`."""
    document = read_schema("uipath/coded-set")
    schema = Schema(document, _LOADER)
    case = document["$defs"]["EvaluationItem"]
    entries: JsonSchema = {}
    unless_shared: JsonSchema = {}
    for evaluator_id, type_id in types:
        model = schema.follow(document["x-criteria"][type_id]["$ref"])
        # Empty criteria stand for the evaluator's default, so they need no key.
        complete = {"if": {"type": "object", "minProperties": 1}, "then": {"allOf": model["allOf"]}}
        entries[evaluator_id] = {
            "properties": model["properties"],
            "type": ["object", "null"],
            "x-code": "invalid-criterion",
            "x-outcome": CRITERIA_OUTCOME,
        }
        if type_id in CODED and CODED[type_id].key == OUTPUT:
            unless_shared[evaluator_id] = complete
        else:
            entries[evaluator_id] |= complete
    case["properties"]["evaluationCriterias"]["properties"] = entries
    case["if"] = {
        "anyOf": [
            {"required": [key], "properties": {key: {"not": {"type": "null"}}}}
            for key in (OUTPUT, "expected_output")
        ]
    }
    alias = {"x-alias-of": "evaluationCriterias", "doNotSuggest": True}
    case["else"] = {
        "properties": {
            "evaluationCriterias": {"properties": unless_shared},
            "evaluation_criterias": {"properties": unless_shared, **alias},
        }
    }
    return schema
