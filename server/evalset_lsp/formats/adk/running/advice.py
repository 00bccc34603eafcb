"""What to try next, after a metric was skipped, or a run could not go on."""

import re
from collections.abc import Mapping
from pathlib import Path

from evalset_lsp.core.files import Files
from evalset_lsp.core.packages import installing
from evalset_lsp.formats.adk.setup import REQUIREMENTS

NO_STATUS = "It gave a score but no status, and ADK does not hold a custom score to its threshold."
_RATE_LIMITED = "The model's quota is used up. Lower `parallelism`, or try again later."
_FORBIDDEN = "Check that the key or account may use this model."
_KEY_NAME = re.compile(r"\b[A-Z_]+_API_KEY\b")
_UNKNOWN_MODEL = re.compile(r"ValueError: Model \S+ not found")
# The errors of ADK's models come explained. These are for others, such as a tool's own client.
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
    "Function call not found for function response ids": (
        "A call gets a new id in each run, so no message can answer it by id. For a confirmation, "
        "write `approves TOOL` or `rejects TOOL` on the turn that asks. For a long-running tool, "
        "mock it with its last result."
    ),
    "__llm_request_key__": (
        "That key is ADK's own: its evaluation writes it to the state. Declare it in the "
        "state_schema, or evaluate without the schema."
    ),
    "PERMISSION_DENIED": _FORBIDDEN,
    "DefaultCredentialsError": "Sign in with `gcloud auth application-default login`.",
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
}


def after_error(text: str) -> str | None:
    if _UNKNOWN_MODEL.search(text):
        return "ADK knows no model of this name. Correct the agent's or simulated user's `model`."
    return _first_match(_AFTER_ERROR, text) or _after_missing_key(text)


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


def after_skip(reason: str) -> str | None:
    if _UNKNOWN_MODEL.search(reason):
        return "ADK knows no model of this name. Correct `judge_model` in the config."
    return _first_match(_AFTER_SKIP, reason) or _after_missing_key(reason)


def _after_missing_key(text: str) -> str | None:
    if "API key" not in text and "api_key" not in text:
        return None
    named = _KEY_NAME.search(text)
    usual = "GOOGLE_API_KEY" if "google" in text.lower() else "the API key"
    return f"Put {named[0] if named else usual} in the agent's .env file."


def _first_match(hints: Mapping[str, str], text: str) -> str | None:
    return next((hint for sign, hint in hints.items() if sign in text), None)
