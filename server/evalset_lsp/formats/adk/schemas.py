"""The shipped schemas describe the newest ADK. This takes them back to an older release."""

import functools

from evalset_lsp.document.spelling import camel
from evalset_lsp.formats.adk import versions
from evalset_lsp.formats.adk.versions import AdkVersion, Release, upgrade_advice
from evalset_lsp.schema.building import JsonSchema, refuse_unknown_keys, require
from evalset_lsp.schema.shape import Schema, read_schema


@functools.lru_cache(maxsize=32)
def schema_for(name: str, version: AdkVersion) -> Schema:
    document = read_schema(f"adk/{name}")
    models: dict[str, JsonSchema] = document["$defs"]

    def missing(table: dict[str, Release]) -> list[tuple[JsonSchema, str, Release]]:
        """The entries that this release predates: model, key and the release that changed it."""
        return [
            (model, key, since)
            for member, since in table.items()
            if version.release < since
            for owner, _, key in [member.partition(".")]
            for model_name, model in models.items()
            if model_name == owner or (owner == "*" and key in model["properties"])
        ]

    for model, key, since in missing(versions.KEYS_SINCE):
        _withdraw(model, key, since)
    for model, key, _ in missing(versions.KEYS_UNTIL):
        model["properties"][key] = {"doNotSuggest": True}
    for model, key, _ in missing(versions.OPTIONAL_SINCE):
        require(model, key)
    for model, _, _ in missing(versions.OPEN_SINCE):
        refuse_unknown_keys(model)
    if name == "config":
        _adapt_config(models, version)
    return Schema(document, f"ADK {version.text}" if version.is_known else "ADK")


def _withdraw(model: JsonSchema, key: str, since: Release) -> None:
    for spelling in (key, camel(key)):
        model["properties"].pop(spelling, None)
        note = {"advice": upgrade_advice(since), "code": "adk-version"}
        model.setdefault("x-misplaced", {})[spelling] = note


def _adapt_config(models: dict[str, JsonSchema], version: AdkVersion) -> None:
    options = models["EvalConfig"]["properties"]
    metrics = options["criteria"]["properties"]
    for metric in [name for name in metrics if not version.has_metric(name)]:
        del metrics[metric]
    if not version.has("checks simulator on load"):
        simulator = options["user_simulator_config"]
        simulator["then"] = simulator["else"]
        own = models["LlmBackedUserSimulatorConfig"]["properties"]
        own["type"] = {"doNotSuggest": True}
        for member in own.values():
            member |= {"x-code": "invalid-criterion", "x-outcome": "cannot simulate a user"}
    if not version.has("named match types"):
        match_type = models["ToolTrajectoryCriterion"]["properties"]["match_type"]
        match_type.update(examples=[0, 1, 2], default=0)
        for snippet in metrics["tool_trajectory_avg_score"]["defaultSnippets"][1:]:
            snippet["body"]["match_type"] = "^${1:1}"
