"""Names the cause when a run gives no results, and what to try next."""

import re
from functools import partial
from pathlib import Path

from evalset_lsp.core.files import Files
from evalset_lsp.core.packages import installing
from evalset_lsp.formats.uipath.setup import REQUIREMENTS
from evalset_lsp.processes.tracebacks import without_traceback

_LOGIN = "A judge needs UiPath's model gateway. Log in with `uipath auth`."
_HINTS = {
    "uipath auth": _LOGIN,
    "'same-as-agent' model": 'A coded agent has no such model. Set the evaluator\'s "model".',
    "Could not find the following evaluators": "A ref must be an evaluator's `id`.",
    "Invalid evaluation set format": "Checking the set shows the place.",
    "Failed to create evaluator": "Checking that file shows the place.",
}


def why_no_results(
    python: Path,
    exit_code: int,
    output: str,
    errors: str,
    root: Path,
    setting: str | None,
) -> str:
    install = partial(installing, Files(), root, setting)
    if re.search(r"No module named 'uipath(\._cli)?'", errors):
        return (
            f"uipath is not installed for {python}. {install(*REQUIREMENTS)} "
            "If another environment has it, point the `python` setting at that one."
        )
    if "ImportError" in errors and "LoggingHandler" in errors:
        return (
            "This install of uipath is broken: opentelemetry-sdk 1.46 removed the LoggingHandler "
            f"that it imports. {install(REQUIREMENTS[-1])}"
        )
    if "No module named debugpy" in errors:
        return f"Debugging needs debugpy. {install('debugpy', is_tool=True)}"
    if "Usage: uipath eval <entrypoint>" in output:
        return (
            "UiPath finds no entry point in this project, or several. Declare one under "
            '"functions" in uipath.json, or name it in the "entrypoint" setting.'
        )
    cause = without_traceback(errors) or f"It gave no reason (exit code {exit_code})."
    return f"`uipath eval` ended without results. {cause} {hint_for(cause) or ''}".rstrip()


def hint_for(text: str) -> str | None:
    return next((hint for sign, hint in _HINTS.items() if sign in text), None)
