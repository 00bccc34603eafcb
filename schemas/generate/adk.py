"""Writes ADK's schemas into the folder given. Runs in an interpreter that has the newest ADK."""

import copy
import sys
from pathlib import Path

from google.adk.evaluation import eval_case, eval_config, eval_metrics
from google.adk.evaluation.conversation_scenarios import ConversationScenarios
from google.adk.evaluation.eval_set import EvalSet
from google.adk.evaluation.simulation.pre_built_personas import get_default_persona_registry

from evalset_lsp.formats.adk.metrics import METRICS, describe
from evalset_lsp.schema.building import JsonSchema, refuse_unknown_keys
from schemas.generate import adk_config_notes, adk_evalset_notes, adk_legacy
from schemas.generate.models import Definitions, any_case, reference, write

# Only ADK writes these, and they would make the schemas several times larger.
_OPAQUE = {
    "AudioTranscriptionConfig",
    "CacheMetadata",
    "CitationMetadata",
    "EventActions",
    "GenerationConfigRoutingConfig",
    "GroundingChunk",
    "GroundingSupport",
    "HttpOptions",
    "ImageConfig",
    "LogprobsResult",
    "Transcription",
}


def _if_type(kind: str, then: JsonSchema) -> JsonSchema:
    return {"if": {"type": kind}, "then": then}


def _with_rule(definition: JsonSchema, rule: JsonSchema) -> None:
    definition.setdefault("allOf", []).append(rule)


def _has(*keys: str) -> JsonSchema:
    """One of these keys is there and not null."""
    return {
        "anyOf": [{"required": [k], "properties": {k: {"not": {"type": "null"}}}} for k in keys]
    }


def _add_evalsets(definitions: Definitions) -> None:
    for model in (
        EvalSet,
        ConversationScenarios,
        eval_case.IntermediateData,
        eval_case.InvocationEvents,
    ):
        definitions.add(model)
    one_source = {
        "oneOf": [_has("conversation"), _has("conversation_scenario", "conversationScenario")],
        "errorMessage": 'A case needs either "conversation" or "conversation_scenario", not both '
        "and not neither, or ADK refuses the file.",
    }
    _with_rule(definitions["EvalCase"], one_source)
    definitions.member("EvalCase.conversation")["x-excludes"] = ["conversation_scenario"]
    definitions.member("EvalCase.conversation_scenario")["x-excludes"] = ["conversation"]
    _merge_intermediate_data(definitions)
    persona = definitions.member("ConversationScenario.user_persona")
    persona["type"].insert(0, "string")
    persona["examples"] = [p.id for p in get_default_persona_registry().get_registered_personas()]
    persona |= _if_type("string", {"enum": persona["examples"]})


def _merge_intermediate_data(definitions: Definitions) -> None:
    """ADK's union of two closed models, as one object whose two halves exclude each other."""
    written = definitions["IntermediateData"]["properties"]
    recorded = definitions["InvocationEvents"]["properties"]
    merged: JsonSchema = {"properties": written | recorded}
    refuse_unknown_keys(merged)
    for first in written:
        for second in recorded:
            _with_rule(merged, {"not": {"type": "object", "required": [first, second]}})
    written["tool_uses"]["x-excludes"] = ["invocation_events"]
    recorded["invocation_events"]["x-excludes"] = list(written)
    recorded["invocationEvents"]["$ref"] = "#/$defs/IntermediateData/properties/invocation_events"
    definitions["IntermediateData"] = merged
    definitions.member("Invocation.intermediate_data").update(
        reference("IntermediateData", nullable=True)
    )


def _add_configs(definitions: Definitions) -> None:
    definitions.add(eval_config.EvalConfig)
    definitions.add(eval_metrics.BaseCriterion)
    for criterion in {metric.criterion for metric in METRICS.values()}:
        definitions.add(getattr(eval_metrics, criterion))
        # The loader reads any criterion as the base model. The metric checks the rest later.
        for key, member in definitions[criterion]["properties"].items():
            if key not in definitions["BaseCriterion"]["properties"]:
                member["x-code"] = "invalid-criterion"
                member["x-outcome"] = "skips this metric and can still report a pass"
    definitions.member("EvalConfig.criteria").update(
        additionalProperties=_criterion(definitions, "AnyCriterion"),
        properties={
            name: _criterion(definitions, metric.criterion) | {"description": describe(metric)}
            for name, metric in METRICS.items()
        },
    )
    for criterion in ("ToolTrajectoryCriterion", "ToolParameterMatchCriterion"):
        names = [member.name for member in eval_metrics.ToolTrajectoryCriterion.MatchType]
        match_type = definitions.member(f"{criterion}.match_type")
        pattern = any_case(*names).replace("_", "[-_ ]")
        match_type["anyOf"] = [
            {"enum": [*match_type.pop("enum"), False, True]},
            {"type": "string", "pattern": rf"^\s*(?:{pattern})\s*$"},
        ]
        match_type["examples"] = names
    _add_simulator(definitions)
    _add_multi_run(definitions)


def _criterion(definitions: Definitions, model: str) -> JsonSchema:
    """A bare threshold, or an object of options."""
    if model not in definitions:  # for custom metrics, which may read options of their own
        base = definitions["BaseCriterion"]
        definitions[model] = base | {"additionalProperties": True}
    threshold = definitions.describe(float)
    threshold["type"].insert(1, "object")
    return threshold | _if_type("object", {"$ref": f"#/$defs/{model}"})


def _add_simulator(definitions: Definitions) -> None:
    text, audio = eval_config.LlmBackedUserSimulatorConfig, eval_config.LlmAudioUserSimulatorConfig
    for model in (text, audio):
        definitions.add(model)
        definitions.member(f"{model.__name__}.type")["enum"] = ["llm_backed", "llm_audio", None]
        definitions.member(f"{model.__name__}.custom_instructions")["allOf"] = [
            {"pattern": name, "errorMessage": f"ADK refuses instructions without {{{{ {name} }}}}."}
            for name in ("stop_signal", "conversation_plan", "conversation_history")
        ]
    definitions.member("EvalConfig.user_simulator_config").update(
        {
            "type": ["object", "null"],
            "if": {
                "type": "object",
                "required": ["type"],
                "properties": {"type": {"const": "llm_audio"}},
            },
            "then": {"$ref": f"#/$defs/{audio.__name__}"},
            "else": {"$ref": f"#/$defs/{text.__name__}"},
        }
    )


def _add_multi_run(definitions: Definitions) -> None:
    definitions.add(eval_config.MultiRunCriterion)
    definitions.add(eval_config.PassKMultiRunCriterion)
    rule = {"type": ["string", "object"], "$ref": "#/$defs/MultiRunCriterion"}
    definitions.member("MultiRunConfig.cross_run_scoring").update(rule)
    by_metric = definitions.member("MultiRunConfig.cross_run_scoring_by_metric")
    by_metric["additionalProperties"] = copy.deepcopy(rule)
    pass_k = definitions.member("PassKMultiRunCriterion.method")
    definitions.member("MultiRunConfig.cross_run_criteria")["items"] = {
        "type": ["object"],
        "if": {"required": ["method"], "properties": {"method": {"enum": pass_k["enum"]}}},
        "then": {"$ref": "#/$defs/PassKMultiRunCriterion"},
        "else": {"$ref": "#/$defs/MultiRunCriterion"},
    }


def main(folder: Path) -> None:
    definitions = Definitions(_OPAQUE)
    _add_evalsets(definitions)
    _add_configs(definitions)
    adk_evalset_notes.annotate(definitions)
    adk_config_notes.annotate(definitions)
    definitions.update(adk_legacy.DEFINITIONS)
    roots = {
        "evalset": ("ADK evalset", reference("EvalSet")),
        "config": ("ADK eval config", reference("EvalConfig")),
        "scenarios": ("ADK conversation scenarios", reference("ConversationScenarios")),
        "session-input": ("ADK session input", reference("SessionInput")),
        "legacy-flat": ("ADK legacy list of turns", adk_legacy.FLAT),
        "legacy-named": ("ADK legacy list of cases", adk_legacy.NAMED),
    }
    write(folder, {name: definitions.document(*root) for name, root in roots.items()})


if __name__ == "__main__":
    main(Path(sys.argv[1]))
