"""Writes agents-cli's schemas into the folder given. Runs in an interpreter that has the tool."""

import copy
import datetime
import sys
from pathlib import Path
from typing import Any, get_args

from google.agents.cli._agent_platform_types import types
from google.agents.cli.eval.eval_utils import Execution

from evalset_lsp.schema.building import JsonSchema
from schemas.generate import agents_cli_notes
from schemas.generate.models import Definitions, reference, write

# Nobody writes these by hand, and they would make the schemas several times larger.
_OPAQUE = {"Tool", "GenerationConfigRoutingConfig", "SpeechConfig", "Transcription"}
_DAY = r"[0-9]{4}-[0-9]{2}-[0-9]{2}"
_TIME = {
    "type": ["string", "number"],
    "pattern": rf"^(?:{_DAY}(?:[Tt _][0-9]{{2}}:[0-9]{{2}}.*)?|[+-]?[0-9]+(?:\.[0-9]*)?)$",
    "errorMessage": 'This is no time, such as "2026-01-31T12:00:00Z", so the file is refused.',
}
_EMPTY = [None, False, 0, "", [], {}]


class _Definitions(Definitions):
    def describe(self, annotation: Any) -> JsonSchema:
        if annotation is datetime.datetime:
            return copy.deepcopy(_TIME)
        return super().describe(annotation)


def _filled(key: str) -> JsonSchema:
    return {"properties": {key: {"not": {"enum": _EMPTY}}}, "required": [key]}


def _add_datasets(definitions: Definitions) -> None:
    """`generate` reads the outer levels itself. `grade` leaves all of a file to the model."""
    definitions.add(types.EvaluationDataset)
    definitions["EvalCase"]["additionalProperties"] = True
    asks_something = {
        "anyOf": [{"not": {"type": "object"}}, _filled("prompt"), _filled("agent_data")],
        "errorMessage": 'This case has neither "prompt" nor "agent_data", spelt just so, and '
        "agents-cli refuses the whole file for it.",
    }
    cases = {"type": ["array"], "items": reference("EvalCase") | {"allOf": [asks_something]}}
    definitions["Dataset"] = {"properties": {"eval_cases": cases}, "required": ["eval_cases"]}


def _add_configs(definitions: Definitions) -> None:
    """The config's loader is written by hand, and hands only some entries to a model."""
    definitions.add(types.LLMMetric)
    own_keys: dict[str, JsonSchema] = {
        "name": {"type": ["string"]},
        "custom_function": {"type": ["string"]},
        "custom_function_file": {"type": ["string"]},
    }
    judge = definitions["LLMMetric"]["properties"]
    for key in ("customFunction", "rubric_group_name", "rubricGroupName"):
        del judge[key]
    # No file can hold a Python function.
    for key in ("parse_and_reduce_fn", "aggregate_summary_fn"):
        judge[key] = {"type": ["null"]}
    judge |= copy.deepcopy(own_keys)
    judge["prompt_template"] |= {
        "type": ["string"],
        "pattern": r"\S",
        "errorMessage": "The prompt is empty, so agents-cli refuses this metric.",
    }
    judge["judge_model_sampling_count"] |= {
        "minimum": 1,
        "maximum": 32,
        "not": {"enum": [False, "0"]},
    }
    execution = {"enum": list(get_args(Execution)), "default": "local"}
    # The loader lets anything through here.
    own_keys["custom_function"] = {
        "anyOf": [{"type": ["string"]}],
        "errorMessage": "This is no string of code, so the metric fails on every case.",
    }
    definitions["CodeMetric"] = {"properties": own_keys | {"execution": execution}}
    definitions["Metric"] = {
        "if": {
            "anyOf": [{"required": ["custom_function"]}, {"required": ["custom_function_file"]}]
        },
        "then": {"$ref": "#/$defs/CodeMetric"},
        "else": {"$ref": "#/$defs/LLMMetric"},
    }
    definitions["Config"] = {
        "properties": {
            "metrics_to_run": {"type": ["array"], "items": {"type": ["string"]}},
            "custom_metrics": {"type": ["array"], "items": reference("Metric")},
        }
    }


def main(folder: Path) -> None:
    definitions = _Definitions(_OPAQUE)
    _add_datasets(definitions)
    _add_configs(definitions)
    agents_cli_notes.annotate(definitions)
    roots = {
        "dataset": ("agents-cli dataset", reference("Dataset")),
        "traces": ("agents-cli traces", reference("EvaluationDataset")),
        "config": ("agents-cli eval config", reference("Config")),
    }
    write(folder, {name: definitions.document(*root) for name, root in roots.items()})


if __name__ == "__main__":
    main(Path(sys.argv[1]))
