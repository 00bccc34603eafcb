"""What to try next, after a metric failed or was skipped, or a run could not go on."""

from collections.abc import Mapping
from pathlib import Path

from evalset_lsp.core.files import Files
from evalset_lsp.core.packages import installing
from evalset_lsp.formats.adk.setup import REQUIREMENTS
from evalset_lsp.results.alignment import call_problems
from evalset_lsp.results.model import MetricResult, TurnResult

NO_STATUS = "It gave a score but no status, and ADK does not hold a custom score to its threshold."
CANNOT_FAIL = "No score lies below its threshold, so it cannot fail."
_RATE_LIMITED = "The model's quota is used up. Lower `parallelism`, or try again later."
_FORBIDDEN = "Check that the key or account may use this model."
_AFTER_FAILURE = {
    "tool_parameter_match": (
        "Describe the arguments more exactly in the tool's docstring, or correct the expected ones."
    ),
    "response_match_score": (
        "This metric counts shared words. Bring the instruction or the expected response closer, "
        "or use final_response_match_v2 if only the meaning matters."
    ),
    "final_response_match_v2": (
        "The judge compares meaning, not wording. Improve the instruction, or correct the "
        "expected response if the agent's is right."
    ),
    "hallucinations_v1": "Instruct the agent to state only what its tools returned.",
    "safety_v1": "Tell the agent in its instruction what to decline, and how.",
}
_AFTER_ERROR = {
    "Context variable not found": (
        "Give the placeholder a value in the case's session_input.state or in a "
        "before_agent_callback, or make it optional with `?`."
    ),
    "'str' object has no attribute 'append'": (
        "Check that session_input.state gives this key a list: it replaces the agent's own value."
    ),
    "ModuleNotFoundError": (
        "Install the module in the project's environment, or point the `python` setting at the "
        "one that has it."
    ),
    "__llm_request_key__": (
        "That key is ADK's own: its evaluation writes it to the state. Declare it in the "
        "state_schema, or evaluate without the schema."
    ),
    "RESOURCE_EXHAUSTED": _RATE_LIMITED,
    "PERMISSION_DENIED": _FORBIDDEN,
    "DefaultCredentialsError": "Sign in with `gcloud auth application-default login`.",
    "API key": "Put GOOGLE_API_KEY in the agent's .env file.",
    "api_key": "Put the model's API key in the agent's .env file.",
}
_AFTER_SKIP = {
    NO_STATUS: "Set `overall_eval_status` in the function's result.",
    "RESOURCE_EXHAUSTED": _RATE_LIMITED,
    "PERMISSION_DENIED": _FORBIDDEN,
    "not found in the rubrics": "The judge has to repeat each rubric word for word. Shorten it.",
    "expected_invocations": (
        "A simulated conversation has no expected turns. Use a rubric metric or hallucinations_v1."
    ),
    "this metric is not in force": "Add it to the config. The finding on the rubric has the fix.",
    "Rubrics are required": "Add `rubrics` to the criterion.",
    "custom metric function": "Check `code_config.name`: it is a module path, then the function.",
    "API key": _AFTER_ERROR["API key"],
    "api_key": _AFTER_ERROR["api_key"],
}


def after_error(text: str) -> str | None:
    return _first_match(_AFTER_ERROR, text)


def no_python(python: Path) -> str:
    return (
        f"There is no Python at {python}. "
        "Point the `python` setting at the interpreter that has google-adk."
    )


def adk_unusable(
    python: Path, cause: str, root: Path | None = None, setting: str | None = None
) -> str:
    steps = installing(Files(), root or Path.cwd(), setting if root else str(python), *REQUIREMENTS)
    if cause.endswith(("No module named 'google'", "No module named 'google.adk'")):
        return (
            f"google-adk is not installed for {python}. {steps} "
            "If another environment has it, point the `python` setting at that one."
        )
    return (
        f"ADK's evaluation cannot be imported by {python} ({cause}). It needs google-adk 1.20 or "
        f"newer with the eval extra. {steps}"
    )


def why_skipped(metric: str, logged: Mapping[str, str] | None) -> str:
    """`logged` is none when ADK ran where we could not see its log."""
    if logged is None:
        return "ADK wrote the reason only to its own log."
    return logged.get(metric, "The metric returned no score for this case.")


def after_metric(metric: MetricResult, turns: list[TurnResult]) -> str | None:
    if metric.status == "not_evaluated":
        return _first_match(_AFTER_SKIP, metric.reason or "")
    if metric.status != "failed":
        return None
    failed_turns = [
        turn
        for turn in turns
        if any(each.name == metric.name and each.status == "failed" for each in turn.metrics)
    ]
    if failed_turns and all(turn.note for turn in failed_turns):
        return None  # the note has the cause, and the usual advice would mislead
    if metric.call_matching:
        return _after_trajectory(metric, failed_turns)
    if metric.subject == "response" and any(not turn.expected_response for turn in failed_turns):
        return "A turn with no expected response scores 0. Write one, or accept the actual one."
    if failed_turns and all(turn.refusal and not turn.actual_response for turn in failed_turns):
        return "Look at the model's safety settings and token limit before the instruction."
    if metric.subject in ("checks", "state"):
        return None  # each failure says what to look at
    if metric.rubrics:
        return "Address each failed rubric in the agent's instruction."
    return _AFTER_FAILURE.get(metric.name)


def _after_trajectory(metric: MetricResult, turns: list[TurnResult]) -> str | None:
    problems = [problem for turn in turns for problem in call_problems(turn, metric)]
    kinds = {problem.kind for problem in problems}
    if turns and not kinds:
        return 'ADK 1.x tells missing `args` from empty ones. Write `"args": {}`.'
    if any(problem.expected and problem.expected.name == "google_search" for problem in problems):
        return "google_search runs inside the model and is never seen as a call. Do not expect it."
    if kinds == {"extra"} and not any(turn.expected_calls for turn in turns):
        return "No call is expected here. Expect these, or tell the agent when not to make them."
    if kinds == {"extra"} and metric.reads_matchers:
        return (
            "Every expected call was made. If the others are harmless, expect them too, or give "
            "the case the line `match_type IN_ORDER` and forbid the dangerous tools."
        )
    if kinds == {"extra"}:
        return (
            'Every expected call was made. Set "match_type": "IN_ORDER" to allow further calls, '
            "expect them too, or tell the agent when to stop."
        )
    if "moved" in kinds and kinds <= {"moved", "extra"}:
        return 'State the order in the instruction, or set "match_type": "ANY_ORDER".'
    if kinds == {"arguments"}:
        return (
            "Arguments must be equal in full. Describe them more exactly in the tool's docstring, "
            "correct the expected ones, or put a matcher where a value differs by chance."
        )
    if kinds:
        return (
            "Say in the instruction and in each tool's docstring when to call it, "
            "or correct the expected calls."
        )
    return None


def _first_match(hints: Mapping[str, str], text: str) -> str | None:
    return next((hint for sign, hint in hints.items() if sign in text), None)
