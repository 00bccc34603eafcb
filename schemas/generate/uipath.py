"""Writes UiPath's schemas into the folder given. Runs in an interpreter that has `uipath`."""

import re
import sys
import typing
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from pydantic.fields import FieldInfo
from uipath.eval import evaluators
from uipath.eval.evaluators import _aggregator_specs as aggregators
from uipath.eval.evaluators.base_legacy_evaluator import LegacyEvaluationCriteria
from uipath.eval.evaluators.evaluator import CodedEvaluator
from uipath.eval.mocks._types import LLMMockingStrategy, MockitoMockingStrategy
from uipath.eval.models import _conversational_utils as conversation
from uipath.eval.models.evaluation_set import EvaluationSet, LegacyEvaluationSet

from evalset_lsp.formats.uipath.kinds import CODED, PLACEHOLDERS
from evalset_lsp.schema.building import JsonSchema
from schemas.generate import uipath_evaluator_notes, uipath_set_notes
from schemas.generate.models import Definitions, reference, write

# Fields of an evaluator's class that are its own machinery rather than options.
_MACHINERY = re.compile(r"llm|\w+_type|\w+_placeholder")
_TEXT = {"type": ["string"]}


class _Definitions(Definitions):
    def _add_field(self, model: type[BaseModel], key: str, field: FieldInfo) -> None:
        if not (issubclass(model, evaluators.BaseLegacyEvaluator) and _MACHINERY.fullmatch(key)):
            super()._add_field(model, key, field)

    def spellings(self, model: type[BaseModel], key: str, field: FieldInfo) -> list[str]:
        by_name = any(map(model.model_config.get, ("populate_by_name", "validate_by_name")))
        return list(dict.fromkeys([field.alias or key] + [key] * by_name))

    def describe(self, annotation: Any) -> JsonSchema:
        schema = super().describe(annotation)
        options = set(typing.get_args(annotation))
        if not schema and str in options:  # a union of plain JSON types
            kinds = {
                dict[str, Any]: ["object"],
                float: ["number", "boolean"],
                str: ["string"],
                list[str]: ["array"],
                type(None): ["null"],
            }
            schema["type"] = [name for k, names in kinds.items() if k in options for name in names]
            if list[str] in options:
                schema["items"] = _TEXT
        return schema


def _when(key: str, test: JsonSchema, then: JsonSchema) -> JsonSchema:
    return {"if": {"type": "object", "required": [key], "properties": {key: test}}, "then": then}


def _model(name: str) -> JsonSchema:
    return {"$ref": f"#/$defs/{name}"}


def _add_sets(definitions: Definitions) -> None:
    definitions.add(EvaluationSet)
    definitions.add(LegacyEvaluationSet)
    definitions["EvaluationSet"]["required"].insert(0, "version")
    definitions.member("EvaluationSet.version").update(_TEXT)
    for name in ("EvaluationSet", "LegacyEvaluationSet"):
        definitions.member(f"{name}.evaluatorConfigs")["items"]["type"].insert(0, "string")
    _add_mocking(definitions)
    user = definitions.add(conversation.LegacyConversationalEvalUserMessage)
    agent = definitions.add(conversation.LegacyConversationalEvalInputAgentMessage)
    history = definitions.member("LegacyConversationalEvalInput.conversationHistory")
    history["items"]["items"] = {
        "type": ["object"],
        **_when("role", {"const": "agent"}, {"$ref": agent["$ref"]}),
        "else": {"$ref": user["$ref"]},
    }


def _add_mocking(definitions: Definitions) -> None:
    """The loader takes any object with a string `type`, and drops one that it cannot use."""
    dropped = {
        "x-code": "unusable-mock",
        "x-outcome": "drops the strategy and calls the real tools",
    }
    strategies = {"llm": LLMMockingStrategy, "mockito": MockitoMockingStrategy}
    branches = [_when("type", _TEXT, {**dropped, "properties": {"type": {"enum": [*strategies]}}})]
    for name, model in strategies.items():
        del definitions[definitions.add(model)["$ref"].split("/")[-1]]["properties"]["type"]
        branches.append(_when("type", {"const": name}, _model(model.__name__)))
    definitions.member("EvaluationItem.mockingStrategy").update(
        type=["object", "null"],
        required=["type"],
        properties={"type": _TEXT | {"examples": [*strategies]}},
        allOf=branches,
    )


def _add_coded_evaluators(definitions: Definitions) -> dict[str, JsonSchema]:
    """Returns the criteria of each type of evaluator."""
    union = typing.get_args(typing.get_args(CodedEvaluator)[0])
    classes = [typing.get_args(option)[0] for option in union[:-1]]  # the last is for unknown ids
    by_id = {each.get_evaluator_id(): each for each in classes}
    assert by_id.keys() == CODED.keys(), "uipath/kinds.py must list every built-in evaluator"
    criteria, built_in = {}, []
    for type_id in CODED:
        config = by_id[type_id]._extract_config_type()
        definitions.add(config)
        criteria[type_id] = definitions.add(by_id[type_id]._extract_evaluation_criteria_type())
        for name in ("name", "prompt"):  # UiPath's own wording
            definitions[config.__name__]["properties"].get(name, {}).pop("default", None)
        own = {"properties": {"evaluatorConfig": _model(config.__name__)}}
        built_in.append(_when("evaluatorTypeId", {"const": type_id}, own))
    is_custom = {"type": "string", "pattern": "^file://"}
    class_name = {
        "pattern": "^file://.*:",
        "errorMessage": 'UiPath refuses this without a class name: "file://my_file.py:MyClass".',
    }
    definitions["Evaluator"] = {
        "properties": {
            "version": _TEXT | {"enum": ["1.0"]},
            **{key: dict(_TEXT) for key in ("id", "name", "description")},
            "evaluatorTypeId": _TEXT | {"examples": [*CODED]},
            "evaluatorSchema": dict(_TEXT),
            "evaluatorConfig": {"type": ["object"]},
        },
        "required": ["version", "id", "evaluatorConfig"],
        **_when("evaluatorSchema", is_custom, {"properties": {"evaluatorSchema": class_name}}),
        "else": {
            "required": ["evaluatorTypeId"],
            "properties": {"evaluatorTypeId": {"enum": [*CODED]}},
            "allOf": built_in,
        },
    }
    _add_aggregators(definitions)
    return criteria | {"low-code": definitions.add(LegacyEvaluationCriteria)}


def _add_aggregators(definitions: Definitions) -> None:
    specs = typing.get_args(typing.get_args(aggregators.AggregatorSpec)[0])
    by_type = {spec.model_fields["type"].default: spec for spec in specs}
    for spec in specs:
        definitions.add(spec)
        del definitions[spec.__name__]["properties"]["type"]
    definitions.member("ExactMatchEvaluatorConfig.aggregators")["items"] = {
        "type": ["object"],
        "required": ["type"],
        "properties": {"type": {"enum": [*by_type]}},
        "allOf": [_when("type", {"const": k}, _model(v.__name__)) for k, v in by_type.items()],
    }
    off = {
        "enum": [False, 0, "false"],
        "errorMessage": 'UiPath refuses this option together with "aggregators".',
    }
    labels = {
        "type": ["array"],
        "minItems": 1,
        "items": {
            "pattern": r"^\S([\s\S]*\S)?$",
            "errorMessage": 'With "aggregators", UiPath refuses a class that is blank or padded.',
        },
    }
    excluded = dict.fromkeys(("caseSensitive", "negated", "lineByLineEvaluator"), off)
    definitions["ExactMatchEvaluatorConfig"] |= _when(
        "aggregators",
        {"type": "array", "minItems": 1},
        {"required": ["classes"], "properties": {"classes": labels, **excluded}},
    )


def _add_low_code_evaluator(definitions: Definitions) -> None:
    """One object with every option, and conditions for what each category requires."""
    merged: JsonSchema = {"properties": {}}
    for model in (evaluators.LegacyLlmAsAJudgeEvaluator, evaluators.LegacyCSVExactMatchEvaluator):
        definitions.add(model)
        merged["properties"] |= definitions[model.__name__]["properties"]
    csv = definitions[evaluators.LegacyCSVExactMatchEvaluator.__name__]
    merged["required"] = [key for key in csv["required"] if key != "targetSubOutputKey"]
    # A class without such a field ignores it, whatever it holds.
    own = {key: merged["properties"][key] for key in ("prompt", "model", "targetSubOutputKey")}
    merged["properties"] |= {key: {} for key in own}
    columns = own.pop("targetSubOutputKey") | {
        "pattern": r"\S",
        "errorMessage": "Name the columns to compare, or UiPath refuses the file.",
    }
    # The loader compares with Python's ==, to which true is 1.
    merged["properties"]["category"] |= {"enum": [0, 1, 3, False, True], "examples": [0, 1, 3]}
    merged["properties"]["category"]["errorMessage"] = (
        "UiPath's loader takes only the categories 0 (deterministic), 1 (LLM judge) and "
        "3 (trajectory), as numbers."
    )
    deterministic = {
        "properties": {
            "type": {
                "enum": [1, 6, 10, True],
                "errorMessage": "In category 0, UiPath's loader takes only the types "
                "1 (exact match), 6 (JSON similarity) and 10 (CSV columns), as numbers.",
            }
        },
        **_when(
            "type",
            {"const": 10},
            {"required": ["targetSubOutputKey"], "properties": {"targetSubOutputKey": columns}},
        ),
    }
    placeholders = [
        {"pattern": rf"\{{\{{{name}\}}\}}", "errorMessage": f"The prompt needs {{{{{name}}}}}."}
        for name in list(PLACEHOLDERS["trajectory"])[:2]
    ]
    # Once the category has chosen a class, pydantic converts a numeral.
    numbers = merged["properties"]["type"].pop("enum")
    merged["properties"]["type"]["examples"] = numbers
    own["type"] = {"enum": [*numbers, *map(str, numbers), False, True]}
    merged["allOf"] = [
        _when("category", {"enum": [0, False]}, deterministic),
        _when("category", {"enum": [1, 3, True]}, {"required": ["prompt"], "properties": own}),
        _when("category", {"const": 3}, {"properties": {"prompt": {"allOf": placeholders}}}),
    ]
    definitions["LegacyEvaluator"] = merged


def main(folder: Path) -> None:
    definitions = _Definitions()
    _add_sets(definitions)
    criteria = _add_coded_evaluators(definitions)
    _add_low_code_evaluator(definitions)
    uipath_set_notes.annotate(definitions)
    uipath_evaluator_notes.annotate(definitions)
    roots = {
        # Which criteria apply depends on other files, so only the server can choose among them.
        "coded-set": (
            "UiPath coded eval set",
            reference("EvaluationSet") | {"x-criteria": criteria},
        ),
        "low-code-set": ("UiPath low-code eval set", reference("LegacyEvaluationSet")),
        "coded-evaluator": ("UiPath coded evaluator", reference("Evaluator")),
        "low-code-evaluator": ("UiPath low-code evaluator", reference("LegacyEvaluator")),
    }
    write(folder, {name: definitions.document(*root) for name, root in roots.items()})


if __name__ == "__main__":
    main(Path(sys.argv[1]))
