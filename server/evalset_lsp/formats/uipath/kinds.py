"""UiPath's built-in evaluators: what each reads from a case, and how it compares."""

from dataclasses import dataclass
from typing import Literal

Method = Literal["exact", "similarity", "csv", "contains", "class", "judge", "trajectory", "tools"]

OUTPUT = "expectedOutput"
BEHAVIOR = "expectedAgentBehavior"


@dataclass(frozen=True)
class Kind:
    title: str
    method: Method
    key: str  # the expectation that it reads
    summary: str

    @property
    def has_target(self) -> bool:
        """Whether `targetOutputKey` narrows what it looks at."""
        return self.method not in ("trajectory", "tools")


EXACT = Kind(
    "exact match",
    "exact",
    OUTPUT,
    "Passes only if the output equals the expected one as a whole, so a subset fails.",
)
SIMILARITY = Kind(
    "JSON similarity",
    "similarity",
    OUTPUT,
    "Averages over the expected values: strings by edit distance, numbers by relative error. "
    "Extra keys in the output cost nothing.",
)
JUDGE = Kind(
    "semantic similarity",
    "judge",
    OUTPUT,
    "A model judges whether the output means the same as the expected one. Needs a login.",
)
TRAJECTORY = Kind(
    "trajectory",
    "trajectory",
    BEHAVIOR,
    "A model judges the agent's steps against the expected behaviour. Needs a login.",
)
CSV = Kind("CSV columns", "csv", OUTPUT, "Compares the columns named in `targetSubOutputKey`.")
MULTICLASS = Kind(
    "multiclass classification",
    "class",
    "expectedClass",
    "Passes if the output is the expected one of `classes`, in any letter case.",
)

CODED = {
    "uipath-exact-match": EXACT,
    "uipath-contains": Kind(
        "contains", "contains", "searchText", "Passes if the output contains a text."
    ),
    "uipath-json-similarity": SIMILARITY,
    "uipath-llm-judge-output-semantic-similarity": JUDGE,
    "uipath-llm-judge-output-strict-json-similarity": Kind(
        "strict JSON judge",
        "judge",
        OUTPUT,
        "A model compares the output with the expected one key by key. Needs a login.",
    ),
    "uipath-llm-judge-trajectory-similarity": TRAJECTORY,
    "uipath-llm-judge-trajectory-simulation": Kind(
        "simulated trajectory",
        "trajectory",
        BEHAVIOR,
        "A model judges the agent's steps in a run whose tools are simulated. Needs a login.",
    ),
    "uipath-tool-call-order": Kind(
        "tool call order", "tools", "toolCallsOrder", "Checks the order of the tool calls."
    ),
    "uipath-tool-call-count": Kind(
        "tool call count", "tools", "toolCallsCount", "Checks how often each tool is called."
    ),
    "uipath-tool-call-args": Kind(
        "tool call arguments",
        "tools",
        "toolCalls",
        "Checks the arguments that you list. Others are ignored, even without `subset`.",
    ),
    "uipath-tool-call-output": Kind(
        "tool outputs", "tools", "toolOutputs", "Checks what the tools returned."
    ),
    "uipath-binary-classification": Kind(
        "binary classification",
        "class",
        "expectedClass",
        "Passes if the output is the expected class, in any letter case.",
    ),
    "uipath-multiclass-classification": MULTICLASS,
}
COMPARISONS = [">", "<", ">=", "<=", "=", "==", "!="]  # of a tool call count

# A low-code evaluator's `category` and `type` are indexes into these.
CATEGORIES = ("deterministic", "LLM judge", "agent scorer", "trajectory")
TYPES = (
    *("unknown", "exact match", "contains", "regex", "factuality", "semantic similarity"),
    *("JSON similarity", "trajectory", "context precision", "faithfulness", "CSV columns"),
)
# The pairs that `uip agent validate` and the Python loader both accept.
PORTABLE = {(0, 1): EXACT, (0, 6): SIMILARITY, (1, 5): JUDGE, (3, 7): TRAJECTORY}

# What a judge's prompt may hold. The first two of each are the ones it cannot do without.
PLACEHOLDERS = {
    "judge": {
        "ExpectedOutput": "The case's expected output.",
        "ActualOutput": "What the agent returned.",
    },
    "trajectory": {
        "ExpectedAgentBehavior": "The case's expected behaviour.",
        "AgentRunHistory": "The steps that the agent took.",
        "UserOrSyntheticInput": "The case's inputs. A local low-code run leaves it unfilled.",
        "SimulationInstructions": "How tools were simulated. Only the cloud fills it in.",
    },
}


def low_code_kind(category: object, type_: object) -> Kind | None:
    """As the Python loader decides: for a judge, the category alone counts."""
    if category == 0:
        return next((k for n, k in ((1, EXACT), (6, SIMILARITY), (10, CSV)) if type_ == n), None)
    return JUDGE if category == 1 else TRAJECTORY if category == 3 else None
