"""Descriptions, snippets and common slips for eval configs."""

from evalset_lsp.formats.adk.metrics import DEFAULT_CRITERIA, JUDGE_PLACEHOLDER, METRICS, Metric
from evalset_lsp.schema.building import JsonSchema
from schemas.generate.adk_evalset_notes import RUBRIC, snippets
from schemas.generate.models import Definitions

_SCORE_METHODS = {
    "examples": ["mean_over_invocations", "mean_of_runs", "min_over_runs"],
    "enumDescriptions": [
        "The mean over every turn of every run.",
        "The mean of the runs' own scores.",
        "The worst run's score.",
    ],
}
_JUDGE = f"${{8:{JUDGE_PLACEHOLDER}}}"
_FUNCTION = {"code_config": {"name": "$1"}}

# By key, for every criterion or simulator model that has it.
_CRITERION_NOTES: dict[str, str | JsonSchema] = {
    "threshold": {
        "description": "The lowest score that passes.\n\n"
        "Pitfall: ADK does not check its range. 80 always fails and 0 always passes.",
        **snippets(threshold="^${1:0.8}"),
    },
    "include_intermediate_responses_in_final": "Lets a judge read what the agent said between "
    "tool calls as part of its reply.",
    "judge_model_options": {
        "description": "Which model judges, and how often it is asked.\n\n"
        "Pitfall: a typo in here gets the metric skipped, and ADK can still report a pass.",
        **snippets(judge={"judge_model": _JUDGE, "num_samples": "^${9:5}"}),
    },
    "rubrics": "The statements that the judge checks in every case.",
    "match_type": {
        "description": "How the actual calls must line up with the expected ones.",
        "enumDescriptions": [
            "The same calls in the same order, and no others.",
            "The expected calls in order; others may come between.",
            "The expected calls in any order; others may come between.",
        ],
    },
    "ignore_args": "Compares only the names of the calls.",
    "args_matcher": "How arguments are compared. Default: exactly, with extra arguments allowed.",
    "evaluate_intermediate_nl_responses": "Also checks what the agent said between tool calls.",
    "stop_signal": "The text with which the simulated user ends the conversation.",
}
_SIMULATOR_NOTES: dict[str, str | JsonSchema] = {
    "type": {
        "description": "How the simulated user speaks.",
        "default": "llm_backed",
        "enumDescriptions": ["In text.", "In synthesised speech, for live agents."],
    },
    "model": "The model that plays the user.",
    "model_configuration": "Generation options for that model, such as `temperature`.",
    "max_allowed_invocations": "The most turns that a conversation may take; -1 for no limit.",
    "custom_instructions": "Replaces the simulator's prompt. It must hold `{{ stop_signal }}`, "
    "`{{ conversation_plan }}` and `{{ conversation_history }}`.",
    "include_function_calls": "Shows the agent's tool calls to the simulated user.",
    "audio_model": "The model that turns the user's text into speech.",
    "audio_model_configuration": "Generation options for that model, such as its voice.",
    "include_text_with_audio": "Sends the text along with the speech.",
}
_NOTES: dict[str, str | JsonSchema] = {
    "EvalConfig": {
        **snippets(
            config={
                "criteria": {
                    k: f"^${{{n}:{v}}}" for n, (k, v) in enumerate(DEFAULT_CRITERIA.items(), 1)
                }
            }
        ),
        "x-renames": {"metrics": "criteria", "thresholds": "criteria"},
    },
    "EvalConfig.criteria": "The metrics to score, each with a threshold or an object of options."
    "\n\nPitfall: ADK skips a metric that it does not know, and can still report a pass.",
    "EvalConfig.custom_metrics": "Your own metrics, by name. One is scored only if `criteria` "
    "lists it too.",
    "EvalConfig.user_simulator_config": "The model that plays the user in `conversation_scenario` "
    "cases.",
    "EvalConfig.live_model_config": "Runs the agent through the streaming Live API.",
    "EvalConfig.multi_run_config": "Runs each case several times and judges the runs together.",
    "EvalConfig.parallelism": {"description": "How many cases run at once.", "default": 4},
    "ToolTrajectoryCriterion.match_type": {"default": "EXACT"},
    "ToolParameterMatchCriterion.match_type": {"default": "IN_ORDER"},
    "JudgeModelOptions": {"x-renames": {"model": "judge_model", "samples": "num_samples"}},
    "JudgeModelOptions.judge_model": "The judge, by a name that ADK's model registry knows.\n\n"
    "Pitfall: with an unknown name or no API key, the metric is skipped. Without a name, ADK takes "
    "a Gemini model that may be retired.",
    "JudgeModelOptions.judge_model_config": "Generation options for the judge, such as "
    "`temperature`.",
    "JudgeModelOptions.num_samples": "How often the judge is asked about each turn. The majority "
    "decides, and each answer is a paid call.",
    "JudgeModelOptions.parallelism_limit": "How many judge calls may be under way at once.",
    "GenerateContentConfig.temperature": "Randomness of the model's answers; 0 is the steadiest.",
    "GenerateContentConfig.max_output_tokens": "The longest answer allowed, in tokens.",
    "GenerateContentConfig.thinking_config": "How much the model reasons before it answers.",
    "ToolArgsMatcher.default_matcher": "How an argument is compared unless it has its own matcher.",
    "ToolArgsMatcher.per_arg_matchers": "Matchers for single arguments, by argument name.",
    "ToolArgsMatcher.allow_extra_args": "Accepts arguments that the expected call does not name.",
    "BaseArgMatcher.type": {
        "description": "The comparison. An agent may register more.",
        "examples": ["exact", "casefold", "numeric", "contains", "ignore", "semantic"],
        "enumDescriptions": [
            "Equal values.",
            "Equal text, whatever its case.",
            "Numbers within `tolerance` of each other.",
            "The actual value holds the expected one.",
            "Any value.",
            "The same meaning, as its `model` judges: a paid call for each unequal value.",
        ],
    },
    # Each kind of matcher has options of its own.
    "BaseArgMatcher": {"additionalProperties": True},
    "CustomMetricConfig": snippets(custom_metric=_FUNCTION),
    "CustomMetricConfig.code_config": "The function that computes the metric.",
    "CustomMetricConfig.metric_info": "The metric's range, for `adk web`. Default: 0 to 1.",
    "CustomMetricConfig.description": "What the metric measures.",
    "CodeConfig.name": "The function's import path, such as `app.metrics.is_polite`.\n\n"
    "Pitfall: `adk eval` does not add your project to the import path. Install it, or write "
    "`agent.` for the agent's own package.",
    "MetricInfo.metric_name": "Required, but replaced by the metric's key in `custom_metrics`.",
    "MetricInfo.description": "What the metric measures.",
    "MetricInfo.metric_value_info": "The values that the metric can take.",
    "MetricInfo.requires_threshold": "False for a figure that neither passes nor fails.",
    "MetricValueInfo.interval": "The lowest and highest score.",
    "Interval.min_value": "The lowest score.",
    "Interval.max_value": "The highest score.",
    "Interval.open_at_min": "Whether the lowest score itself cannot occur.",
    "Interval.open_at_max": "Whether the highest score itself cannot occur.",
    "LiveModelConfig.timeout_seconds": "How long to wait for the model to finish a turn.",
    "MultiRunConfig.num_runs": {"description": "How often each case runs.", "default": 1},
    "MultiRunConfig.max_crashed_runs": "How many runs may crash before the case fails for it.",
    "MultiRunConfig.cross_run_scoring": {
        "description": "How a metric's scores are combined over the runs: a method's name, or an "
        "object such as `pass_rate` with a threshold.",
        **_SCORE_METHODS,
    },
    "MultiRunConfig.cross_run_scoring_by_metric": "The same, for single metrics of `criteria`.",
    "MultiRunConfig.cross_run_criteria": "Conditions on how many runs of the whole case pass.",
    "MultiRunConfig.custom_methods": "Your own ways to combine runs, by name.",
    "MultiRunCriterion.method": {
        "description": "How passing runs are counted.",
        "examples": ["pass_rate", "pass_at_k", "pass_hat_k"],
        "enumDescriptions": [
            "The share of runs that pass.",
            "The chance that at least one of `k` runs passes.",
            "The chance that all of `k` runs pass.",
        ],
    },
    "MultiRunCriterion.threshold": "The lowest share that passes, from 0 to 1.",
    "PassKMultiRunCriterion.method": "`pass_at_k`: at least one of `k` runs passes. "
    "`pass_hat_k`: all of them do.",
    "PassKMultiRunCriterion.threshold": "The lowest chance that passes, from 0 to 1. Without it "
    "the value is only reported.",
    "PassKMultiRunCriterion.k": "How many runs are looked at together; at most `num_runs`.",
    "CustomCrossRunMethodConfig.code_config": "The function that combines the runs.",
    "CustomCrossRunMethodConfig.uses_scores": "True if it combines scores, false if it counts "
    "passing runs.",
}


def _criterion_snippets(metric: Metric) -> JsonSchema:
    threshold = f"^${{9:{metric.usual_threshold}}}"
    options: JsonSchema = {"threshold": threshold}
    if metric.judge == "model":
        # A bare threshold would leave the judge to ADK's default model, which may be retired.
        options["judge_model_options"] = {"judge_model": _JUDGE}
        return snippets(criterion=options | ({"rubrics": [RUBRIC]} if metric.rubric_type else {}))
    if metric.criterion.startswith("Tool"):
        options["match_type"] = "${1:IN_ORDER}"
    return snippets(threshold=threshold, criterion=options)


def annotate(definitions: Definitions) -> None:
    criteria = {metric.criterion for metric in METRICS.values()}
    simulators = ("LlmBackedUserSimulatorConfig", "LlmAudioUserSimulatorConfig")
    for models, notes in ((criteria, _CRITERION_NOTES), (simulators, _SIMULATOR_NOTES)):
        for model in models:
            own = definitions[model]["properties"]
            definitions.annotate({f"{model}.{k}": note for k, note in notes.items() if k in own})
    definitions.annotate(_NOTES)
    # Completion would insert these names, and models are retired sooner than ADK's releases.
    definitions.member("JudgeModelOptions.judge_model").pop("default")
    for model in simulators:
        definitions.member(f"{model}.model").pop("default")
    definitions.member("RubricsBasedCriterion.rubrics")["items"].update(snippets(rubric=RUBRIC))
    for name, member in definitions.member("EvalConfig.criteria")["properties"].items():
        metric = METRICS[name]
        member.update(_criterion_snippets(metric) if metric.limits else {"doNotSuggest": True})
    for model in criteria:
        if "judge_model_options" in definitions[model]["properties"]:
            renames = dict.fromkeys(("judge_options", "judge"), "judge_model_options")
            definitions[model]["x-renames"] = renames
