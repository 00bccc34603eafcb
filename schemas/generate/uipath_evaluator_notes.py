"""Descriptions and common slips for UiPath's evaluators and their criteria."""

from evalset_lsp.formats.uipath.kinds import CATEGORIES, CODED, COMPARISONS, TYPES
from schemas.generate.adk_evalset_notes import snippets
from schemas.generate.models import Definitions
from schemas.generate.uipath_set_notes import TIMESTAMPS, Notes, annotate_models

_TARGET = (
    "The part of the output to compare: `*` for all of it, or a path such as `items[0].name`.\n\n"
    "Pitfall: it is applied to the expected output too."
)
_IDENTITY: Notes = {
    "id": "What sets refer to this evaluator by.",
    "name": "The evaluator's title in results.",
    "description": "What it checks.",
}
# The same option means the same in every config that has it.
_OPTIONS: Notes = {
    "name": "The evaluator's title in results. One at the top level wins.",
    "description": "What it checks. One at the top level wins.",
    "defaultEvaluationCriteria": "Used for a case whose criteria are `null` or `{}`.",
    "targetOutputKey": f"{_TARGET} A list compares several parts.",
    "lineByLineEvaluator": "Scores each line by itself, then averages.",
    "lineDelimiter": "What separates the lines.",
    "caseSensitive": "Whether letter case counts. It always does inside an object or a list.",
    "negated": "Passes when the comparison fails.",
    "classes": "Every label that can occur.",
    "aggregators": "Figures over the whole set. They need `classes`.",
    "prompt": "What the judge is asked. Type `{{` for the placeholders; UiPath appends the two "
    "that it needs if they are missing.",
    "model": "The judge's model. The cloud refuses an empty one.",
    "temperature": "The judge's temperature.",
    "maxTokens": "The longest answer that the judge may give.",
    "strict": "All or nothing, instead of partial credit.",
    "subset": "Lets a call have more arguments than the expected ones.",
    "positiveClass": "The label that counts as positive.",
    "metricType": "The figure for the whole set. A single case still scores 0 or 1.",
    "averaging": "`macro` weighs each class alike, and `micro` each case.",
    "fValue": "The beta of the F-score.",
}
_TOOL = {"name": "The tool.", "id": "The tool's id, which is matched in place of its name."}
_CLASS: Notes = {"expectedClass": "The label to expect. Letter case does not count."}

_MODELS: dict[str, Notes] = {
    "Evaluator": {
        **_IDENTITY,
        "": {"x-tolerated": ["fileName", *TIMESTAMPS], "x-renames": {"type": "evaluatorTypeId"}},
        "version": 'Marks the coded format, and must be the string `"1.0"`.',
        "evaluatorTypeId": {
            "description": "Which built-in evaluator this is. For a custom one, it may point to "
            "the file with its schemas: `file://types/my-types.json`.",
            "enumDescriptions": [kind.summary for kind in CODED.values()],
        },
        "evaluatorSchema": "A custom evaluator's class: `file://my_file.py:MyClass`. The file is "
        "sought in the project, in `evaluators/` and in `evaluators/custom/`.",
        "evaluatorConfig": "The options. Which there are depends on the type.",
    },
    "LegacyEvaluator": {
        **_IDENTITY,
        **TIMESTAMPS,
        "": {
            "x-tolerated": ["maxTokens", "temperature", "version"],
            "x-renames": {"lineByLineEvaluator": "lineByLineEvaluation"},
        },
        "fileName": "The name of this file.",
        "category": {
            "description": "How it scores. For a judge, a local run goes by this alone.",
            "enumDescriptions": [CATEGORIES[number] for number in (0, 1, 3)],
        },
        "type": {
            "description": "What it checks. The pairs of category and type that work everywhere "
            "are 0/1, 0/6, 1/5 and 3/7.",
            "enumDescriptions": list(TYPES),
        },
        "targetOutputKey": _TARGET,
        "targetSubOutputKey": "For type 10, the CSV columns to compare, with commas between.",
        "lineByLineEvaluation": _OPTIONS["lineByLineEvaluator"],
        "lineDelimiter": _OPTIONS["lineDelimiter"],
        "prompt": "What the judge is asked. Type `{{` for the placeholders.",
        "model": {
            "description": "The judge's model. `same-as-agent` needs a low-code agent, so name "
            "one for a local run.",
            "default": "same-as-agent",
        },
    },
    "OutputEvaluationCriteria": {
        "expectedOutput": "The output to expect. `targetOutputKey` applies to it too, so keep "
        'the enclosing keys: `{"team": "billing"}`.'
    },
    "ContainsEvaluationCriteria": {"searchText": "The text that the output must contain."},
    "TrajectoryEvaluationCriteria": {
        "expectedAgentBehavior": "What the agent should do, in prose."
    },
    "LegacyEvaluationCriteria": {
        "expectedOutput": "The output to expect. A low-code evaluator needs both keys.",
        "expectedAgentBehavior": "What the agent should do. A low-code evaluator needs both keys.",
    },
    "ToolCallOrderEvaluationCriteria": {"toolCallsOrder": "The tools' names, in order."},
    "ToolCallCountEvaluationCriteria": {
        "toolCallsCount": {
            "description": 'For each tool, a comparison and a number: `{"search": [">=", 1]}`.',
            **snippets(count={"tool": ["${1:=}", "^${2:1}"]}),
        }
    },
    "ToolCallArgsEvaluationCriteria": {"toolCalls": "The calls to expect."},
    "ToolCallOutputEvaluationCriteria": {"toolOutputs": "The answers to expect from the tools."},
    "ToolCall": {**_TOOL, "args": "The arguments to expect."},
    "ToolOutput": {**_TOOL, "output": "What it should return, as a string."},
    "BinaryClassificationEvaluationCriteria": _CLASS,
    "MulticlassClassificationEvaluationCriteria": _CLASS,
}


def annotate(definitions: Definitions) -> None:
    annotate_models(definitions, _MODELS)
    count = definitions.member("ToolCallCountEvaluationCriteria.toolCallsCount")
    count["additionalProperties"]["prefixItems"][0]["examples"] = COMPARISONS
    for name, model in definitions.items():
        if name.endswith(("EvaluatorConfig", "AggregatorSpec")):
            own = {k: v for k, v in _OPTIONS.items() if k in model["properties"]}
            annotate_models(definitions, {name: own})
        if "caseSensitive" in model["properties"]:
            advice = 'Letter case is already ignored, unless "caseSensitive" is true.'
            model["x-misplaced"] = {
                key: {"advice": advice} for key in ("ignoreCase", "ignore_case")
            }
