"""Descriptions, snippets and common slips for UiPath's sets."""

from evalset_lsp.schema.building import JsonSchema
from schemas.generate.adk_evalset_notes import snippets
from schemas.generate.models import Definitions

Notes = dict[str, str | JsonSchema]
TIMESTAMPS = {
    "createdAt": "When it was made: UTC, such as `2026-01-31T09:00:00.000Z`.",
    "updatedAt": "When it was last changed. It does not affect a run.",
}
_SET_RENAMES = {
    **dict.fromkeys(("testCases", "test_cases", "cases", "tests", "evals"), "evaluations"),
    **dict.fromkeys(("evaluators", "evaluatorIds"), "evaluatorRefs"),
}
_SET: Notes = {
    "id": "Identifies the set.",
    "name": "The set's title. Commands take it in place of the id.",
    "evaluatorRefs": "The evaluators that score this set, each by the `id` in its file under "
    "`../evaluators/`.\n\nPitfall: a file name or a name does not resolve.",
    "evaluations": "The cases.",
    "modelSettings": "Other models to try. A run uses one only when it is asked for by id.",
    "agentMemoryEnabled": "Whether the agent may use its memory during a run.",
    "agentMemorySettings": "Variants of the memory's settings. The ids `default` and `NoMemory` "
    "are special.",
}
_CASE: Notes = {
    "id": "Identifies the case, and must be unique in the set.",
    "name": "The case's title. UiPath's results identify cases by it, so keep it unique.",
    "inputs": "What the agent is called with. It must fit the agent's input schema.",
}
_CASE_RENAMES = {"input": "inputs", "expected": "expectedOutput", "output": "expectedOutput"}
_SAME = "`same-as-agent` keeps the agent's own value."
_TOOLS = "The tools whose answers are made up rather than fetched."
_MESSAGE: Notes = {"role": "Who speaks.", "text": "What is said."}
_CALL: Notes = {"name": "The tool.", "arguments": "What the tool is called with."}

_MODELS: dict[str, Notes] = {
    "EvaluationSet": {
        **_SET,
        "": {
            "x-renames": _SET_RENAMES,
            "x-tolerated": [
                *("fileName", "selectedEntrypoint", "batchSize", "timeoutMinutes", *TIMESTAMPS),
                "lineByLineEvaluation",
            ],
        },
        "version": 'Marks the coded format, and must be the string `"1.0"`.',
        "evaluatorConfigs": "The evaluators, with weights. Unless it is empty, it replaces "
        "`evaluatorRefs`.",
    },
    "LegacyEvaluationSet": {
        **_SET,
        **TIMESTAMPS,
        "": {
            "x-renames": _SET_RENAMES,
            "x-tolerated": ["lineByLineEvaluation", "category", "selectedEntrypoint", "version"],
        },
        "fileName": "The name of this file.",
        "evaluatorConfigs": {
            "description": "A low-code set's is checked and then dropped. Use `evaluatorRefs`.",
            "doNotSuggest": True,
        },
        "batchSize": "How many cases the cloud runs at a time.",
        "timeoutMinutes": "How long a cloud run may take.",
    },
    "EvaluatorReference": {
        "ref": "The evaluator's `id`.",
        "weight": "Its share of the overall score. A local run does not use it.",
    },
    "EvaluationSetModelSettings": {
        "id": "Selects this entry: `uipath eval --model-settings-id`.",
        "modelName": f"The model for the agent. {_SAME}",
        "temperature": f"The agent's temperature. {_SAME}",
    },
    "EvaluationSetAgentMemorySettings": {
        "id": "Selects this entry: `uipath eval --agent-memory-settings-id`.",
        "resultCount": f"How many memories to fetch, as a string. {_SAME}",
        "searchMode": f"How memories are searched. {_SAME}",
        "threshold": f"How close a memory must be, as a string. {_SAME}",
    },
    "EvaluationItem": {
        **_CASE,
        "": {
            "x-renames": _CASE_RENAMES | {"criteria": "evaluationCriterias"},
            "x-tolerated": [*TIMESTAMPS, "evalSetId", "source"],
            "x-misplaced": {
                "simulateTools": {"advice": 'A coded case uses "mockingStrategy".'},
                "simulateInput": {"advice": 'A coded case uses "inputMockingStrategy".'},
            },
        },
        "expectedOutput": "The output to expect, for each of this case's output evaluators that "
        "gives none of its own. It comes before the evaluator's default criteria.",
        "evaluationCriterias": "What each evaluator expects, by evaluator id. `null` takes the "
        "evaluator's default criteria.\n\n"
        "Pitfall: an evaluator scores this case only if it is here **and** in the set's refs.",
        "expectedAgentBehavior": "Guides a simulated input.\n\n"
        "Pitfall: a trajectory evaluator reads the one in its own criteria, not this.",
        "mockingStrategy": {
            "description": "Replaces the answers of the agent's `@mockable` functions.",
            **snippets(
                fixed_answers={
                    "type": "mockito",
                    "config": [{"function": "$1", "then": [{"type": "return", "value": "$2"}]}],
                },
                answers_by_a_model={
                    "type": "llm",
                    "prompt": "$1",
                    "toolsToSimulate": [{"name": "$2"}],
                },
            ),
        },
        "inputMockingStrategy": "Has a model write the inputs. Needs a login.",
    },
    "LegacyEvaluationItem": {
        **_CASE,
        **TIMESTAMPS,
        "": {
            "x-renames": _CASE_RENAMES | {"expectedBehavior": "expectedAgentBehavior"},
            "x-tolerated": ["source"],
            "x-misplaced": {
                "evaluationCriterias": {
                    "advice": "In a low-code set, every evaluator in the refs scores every case "
                    'against "expectedOutput" and "expectedAgentBehavior".'
                }
            },
        },
        "expectedOutput": "The output to expect. `targetOutputKey` applies to it too, so keep "
        'the enclosing keys: `{"team": "billing"}`.',
        "expectedAgentBehavior": "What the agent should do, in prose, for a trajectory evaluator.",
        "evalSetId": "The `id` of this set.",
        "simulateInput": "Whether a model writes the inputs. Needs `inputGenerationInstructions`.",
        "inputGenerationInstructions": "What the made-up inputs should be like.",
        "simulateTools": "Whether a model makes up the answers of `toolsToSimulate`.",
        "simulationInstructions": "How the simulated tools should answer.",
        "toolsToSimulate": _TOOLS,
        "conversationalInputs": "For a conversational agent. It becomes `inputs.messages`.",
        "conversationalExpectedOutput": "The reply to expect from a conversational agent.",
    },
    "ToolSimulation": {"name": "The tool."},
    "LLMMockingStrategy": {
        "prompt": "How the simulated tools should answer.",
        "toolsToSimulate": _TOOLS,
        "model": "The model that answers; the agent's own if left out.",
    },
    "InputMockingStrategy": {
        "prompt": "What the made-up inputs should be like.",
        "model": "The model that writes them; the agent's own if left out.",
    },
    "ModelSettings": {
        "model": "The model's name.",
        "temperature": "Higher is more varied.",
        "topP": "Samples among the likeliest tokens that add up to this probability.",
        "topK": "Samples among this many of the likeliest tokens.",
        "frequencyPenalty": "Discourages a token the more often it has been used.",
        "presencePenalty": "Discourages a token that has been used at all.",
        "maxTokens": "The longest answer allowed.",
    },
    "MockitoMockingStrategy": {"config": "The functions to replace, with their answers."},
    "MockingBehavior": {
        "function": "The name of a `@mockable` function.",
        "arguments": "Only calls with these arguments get the answers.",
        "then": "The answers, in the order of the calls.",
    },
    "MockingArgument": {"args": "Positional arguments.", "kwargs": "Keyword arguments."},
    "MockingAnswer": {"type": "Whether the call returns or raises.", "value": "The answer."},
    "LegacyConversationalEvalInput": {
        "conversationHistory": "Earlier exchanges, each a list of messages.",
        "currentUserPrompt": "The message that the agent is to answer.",
    },
    "LegacyConversationalEvalOutput": {"agentResponse": "The agent's messages."},
    "LegacyConversationalEvalUserMessage": _MESSAGE | {"attachments": "Files sent with it."},
    "LegacyConversationalEvalInputAgentMessage": _MESSAGE | {"toolCalls": "The calls it made."},
    "LegacyConversationalEvalOutputAgentMessage": _MESSAGE | {"toolCalls": "The calls to expect."},
    "LegacyConversationalEvalInputToolCall": _CALL | {"result": "What the tool answered."},
    "LegacyConversationalEvalOutputToolCall": _CALL,
    "LegacyConversationalEvalInputToolCallResult": {
        "value": "The answer.",
        "isError": "Whether the call failed.",
    },
    "LegacyConversationalEvalJobAttachmentReference": {
        "ID": "The attachment's id in Orchestrator.",
        "FullName": "Its file name.",
        "MimeType": "Its media type.",
    },
}


def annotate_models(definitions: Definitions, models: dict[str, Notes]) -> None:
    """The key "" stands for the model itself."""
    for model, notes in models.items():
        definitions.annotate({f"{model}.{key}": note for key, note in notes.items()})


def annotate(definitions: Definitions) -> None:
    annotate_models(definitions, _MODELS)
