"""Descriptions, snippets and common slips for agents-cli's datasets and configs."""

from typing import Any

from evalset_lsp.schema.building import JsonSchema
from schemas.generate.adk_evalset_notes import CONTENT_NOTES, content, message, snippets
from schemas.generate.models import Definitions

_NOT_SENT = "\n\nPitfall: it never reaches the agent. Only metrics can read it."
_CASE = {"eval_case_id": "${1:new_case}", "prompt": content("user", "$2")}
_RUBRIC = {"rubric_id": "${1:concise}", "content": {"property": {"description": "$2"}}}
_CODE = """\
def evaluate(instance):
    reply = instance["response"]["parts"][0]["text"]
    return {"score": float(len(reply) <= 500), "explanation": f"{len(reply)} characters"}
"""
_PROMPT = """\
Give 1 if the reply settles the request, and otherwise 0.
Request: {prompt}
Reply: {response}
Answer in JSON, with the keys "score" and "explanation".
"""


def _event(author: str, text: str) -> dict[str, Any]:
    return {"author": author, "content": content(author, text)}


_HISTORY = {
    "turns": [
        {"turn_index": 0, "events": [_event("user", "$2"), _event("model", "$3")]},
        {"turn_index": 1, "events": [_event("user", "$4")]},
    ]
}
_NO_THRESHOLD = {
    "advice": "It has no thresholds, and exits with 0 whatever the scores are. "
    'evalset-lsp takes them from its "thresholds" setting.',
    "code": "ignored-threshold",
}
_NO_THRESHOLDS = dict.fromkeys(
    (
        *("threshold", "thresholds", "criteria", "pass_threshold", "passing_threshold"),
        *("min_score", "passing_score", "pass_rate", "target_pass_rate"),
    ),
    _NO_THRESHOLD,
)
_FOR_A_JUDGE = {"advice": 'It belongs in a judge\'s entry under "custom_metrics".'}
_NAME = "What `metrics_to_run` calls this metric. Results have it in lower case."
_FUNCTION = {
    "description": "Python that defines `evaluate(instance)`. It is given the case as a dict in "
    'snake_case, with the reply under `"response"`, and returns a number or '
    '`{"score": …, "explanation": …}`.\n\nPitfall: `response` and `prompt` are dicts with '
    "`parts`, not strings.",
    "x-excludes": ["custom_function_file"],
    **snippets(evaluate=_CODE),
}
_FUNCTION_FILE = {
    "description": "A file that defines `evaluate(instance)`, relative to this config.\n\n"
    "Pitfall: its text is run, not imported. It has no `__file__`, and cannot import the files "
    "beside it.",
    "x-excludes": ["custom_function"],
}

_DATASET_NOTES: dict[str, str | JsonSchema] = {
    "Dataset": {
        **snippets(dataset={"eval_cases": [_CASE]}),
        "x-renames": dict.fromkeys(("evalCases", "cases", "test_cases", "examples"), "eval_cases"),
        "x-misplaced": {
            **_NO_THRESHOLDS,
            "metrics_to_run": {"advice": "Metrics belong in eval_config.yaml."},
        },
    },
    "Dataset.eval_cases": "The cases. Each runs in a session of its own, and every metric of the "
    "config scores each.",
    "EvaluationDataset.eval_cases": "The cases, each with what the agent did.",
    "EvalCase": {
        **snippets(
            case=_CASE,
            case_with_expected_reply=_CASE | {"reference": {"response": content("model", "$3")}},
            case_with_history={"eval_case_id": "${1:new_case}", "agent_data": _HISTORY},
        ),
        "x-renames": dict.fromkeys(("input", "query", "question", "user_content"), "prompt"),
    },
    "EvalCase.eval_case_id": "Names the case in results. It may be left out.",
    "EvalCase.prompt": {
        **message(
            "user",
            "The one message that the agent answers. For a longer conversation, "
            "use `agent_data` instead.",
        ),
        "x-excludes": ["agent_data"],
    },
    "EvalCase.agent_data": {
        "description": "A conversation so far. It must end with an event by `user`, which the "
        "agent answers. The earlier events are its history.",
        "x-excludes": ["prompt"],
        **snippets(history=_HISTORY),
    },
    "EvalCase.reference": {
        "description": "The expected reply.\n\nPitfall: it is compared only by a metric that "
        "reads it, such as `final_response_match`.",
        "x-wrap": {"response": content("model", "$1")},
        **snippets(expected_reply={"response": content("model", "$1")}),
    },
    "EvalCase.responses": {
        "description": "What the agent replied, as `generate` adds it to a trace.\n\nPitfall: in a "
        "dataset, the first of these is graded and the agent's new reply is not.",
        "doNotSuggest": True,
    },
    "EvalCase.rubric_groups": {
        "description": "This case's own rubrics, in named groups, for built-in judges.",
        **snippets(rubric_group={"criteria": {"rubrics": [_RUBRIC]}}),
    },
    **{
        f"EvalCase.{key}": {"description": meaning + _NOT_SENT, "doNotSuggest": True}
        for key, meaning in {
            "system_instruction": "The instruction under which a reply was made.",
            "conversation_history": "Earlier messages of a chat.",
            "intermediate_events": "The steps between a prompt and its reply.",
            "agent_info": "A description of the agents.",
            "user_scenario": "What a simulated user was told to do.",
            "interactions_data_source": "Where Google Cloud holds a recorded conversation.",
        }.items()
    },
    "ResponseCandidate.response": message("model", "The reply."),
    "AgentData.turns": "The conversation, in order.",
    "AgentData.agents": {
        "description": "The agents and their tools, by name. `generate` writes it anew.",
        "doNotSuggest": True,
    },
    "ConversationTurn": snippets(
        last_turn={"events": [_event("user", "$1")]},
        answered_turn={"events": [_event("user", "$1"), _event("model", "$2")]},
    ),
    "ConversationTurn.turn_index": "The turn's number, from 0. The order of the list decides.",
    "ConversationTurn.turn_id": "A label for the turn.",
    "ConversationTurn.events": "What the user, the agents and their tools said, in order.",
    "AgentEvent": {
        **snippets(user_message=_event("user", "$1"), agent_reply=_event("model", "$1")),
        "x-renames": {"role": "author"},
    },
    "AgentEvent.author": {
        "description": "Who speaks: the user, or an agent by its name.",
        "examples": ["user", "model"],
        "enumDescriptions": ["The user.", "The root agent, whatever its name is."],
    },
    "AgentEvent.content": message("user", "The event's text, tool calls or tool results."),
    "AgentEvent.event_time": {"description": "When it happened.", "doNotSuggest": True},
    "AgentEvent.state_delta": {
        "description": "Changes to the session's state.\n\nPitfall: ADK refuses them from 2.8 on "
        "(and from 1.39), and the case is dropped.",
        "doNotSuggest": True,
    },
    "AgentEvent.active_tools": {
        "description": "The tools that the agent had at the time.",
        "doNotSuggest": True,
    },
    "RubricGroup.group_id": "A label for the group.",
    "RubricGroup.display_name": "A title for people.",
    "RubricGroup.rubrics": "What a good reply does, one point each.",
    "Rubric": snippets(rubric=_RUBRIC),
    "Rubric.rubric_id": "Names the rubric in results.",
    "Rubric.content": {
        "description": "The point to judge.",
        "x-wrap": {"property": {"description": "$1"}},
        **snippets(rubric_text={"property": {"description": "$1"}}),
    },
    "Rubric.type": "A category of your own.",
    "Rubric.importance": "How much the point matters.",
    "RubricContent.property": "A statement that is true of a good reply.",
    "RubricContentProperty.description": "The statement, in a sentence.",
    "Part.inline_data": "An image, sound or file, embedded as base64.",
    "Part.file_data": "An image, sound or file, by URI.",
    "Part.function_call": "A tool call that is already made. It is history, not an expectation."
    "\n\nPitfall: metrics find it in the trace, as if the agent had just made it.",
    "FunctionCall.args": "The arguments that were sent.",
    "FunctionCall.id": "Pairs the call with its response.",
}

_CONFIG_NOTES: dict[str, str | JsonSchema] = {
    "Config": {
        "x-misplaced": {
            **_NO_THRESHOLDS,
            "judge_model": _FOR_A_JUDGE,
            "dataset": {"advice": "A config names no dataset; each run is given one."},
        }
    },
    "Config.metrics_to_run": {
        "description": "The metrics that score every case: built-in ones, and names from "
        "`custom_metrics`.",
        **snippets(list_of_metrics=["$1"]),
    },
    "Config.custom_metrics": {
        "description": "Your own metrics, and parameters for built-in ones.\n\nPitfall: an entry "
        "does nothing until `metrics_to_run` names it.",
        **snippets(list_of_definitions=[{"name": "${1:short_reply}", "custom_function": _CODE}]),
    },
    "Metric": snippets(
        code_metric={"name": "${1:short_reply}", "custom_function": _CODE},
        code_metric_in_a_file={"name": "${1:my_metric}", "custom_function_file": "$2"},
        judge={"name": "${1:settles_it}", "prompt_template": _PROMPT},
    ),
    "CodeMetric": {
        "x-misplaced": {
            **_NO_THRESHOLDS,
            "prompt_template": {
                "advice": "The code runs, and no judge is asked. Keep one of the two.",
                "code": "shadowed-metric",
            },
            "judge_model": {"advice": "Code chooses its own model, if it uses one."},
            **{
                key: {"advice": 'It always calls the function named "evaluate".'}
                for key in ("custom_function_name", "function_name", "function")
            },
        }
    },
    "CodeMetric.name": _NAME,
    "CodeMetric.custom_function": _FUNCTION,
    "CodeMetric.custom_function_file": _FUNCTION_FILE,
    "CodeMetric.execution": {
        "description": "Where the code runs.",
        "enumDescriptions": [
            "Inside agents-cli's own process and Python environment.",
            "In a sandbox of Google's service.",
        ],
    },
    "LLMMetric": {
        "x-misplaced": _NO_THRESHOLDS,
        "x-renames": {"model": "judge_model", "num_samples": "judge_model_sampling_count"},
    },
    "LLMMetric.name": _NAME,
    "LLMMetric.custom_function": _FUNCTION,
    "LLMMetric.custom_function_file": _FUNCTION_FILE,
    "LLMMetric.prompt_template": {
        "description": "What a judge in Google's service is asked. `{prompt}`, `{response}`, "
        "`{agent_data}` and any key of the case, in braces, are filled in.",
        "x-excludes": ["custom_function", "custom_function_file", "metric_spec_parameters"],
        **snippets(prompt=_PROMPT),
    },
    "LLMMetric.judge_model": "The model that judges. Without it, the service chooses.",
    "LLMMetric.judge_model_sampling_count": "How often the judge is asked about each case, from 1 "
    "to 32.",
    "LLMMetric.judge_model_system_instruction": "The judge's system instruction.",
    "LLMMetric.judge_model_generation_config": "How the judge generates, such as its "
    "`temperature`.",
    "LLMMetric.metric_spec_parameters": {
        "description": "Parameters of the built-in metric that this entry is named after. "
        "`rubric_group_key` picks one of a case's `rubric_groups`.",
        **snippets(rubric_group={"rubric_group_key": "${1:criteria}"}),
    },
}


def annotate(definitions: Definitions) -> None:
    definitions.annotate(CONTENT_NOTES | _DATASET_NOTES | _CONFIG_NOTES)
    # The rest of these models serves other users of Google's SDK, and would crowd completion.
    for model in ("EvaluationDataset", "LLMMetric", "Part", "FunctionCall", "FunctionResponse"):
        for member in definitions[model]["properties"].values():
            if member.get("description", "Recorded").startswith("Recorded"):
                member["doNotSuggest"] = True
