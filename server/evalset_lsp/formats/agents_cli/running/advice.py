"""Names the cause when agents-cli or the agent's server fails, and what to try next."""

import re
from collections.abc import Sequence
from pathlib import Path

from evalset_lsp.core.markup import listed, one_line
from evalset_lsp.formats.agents_cli.setup import LOG_IN, login_step
from evalset_lsp.processes.tracebacks import TRACEBACK, users_line, without_traceback
from evalset_lsp.results.errors import error_text
from evalset_lsp.results.model import SourceLine

_SEE_FINDINGS = "Checking the dataset shows the place."
_HINTS = {
    "No such option": "Running needs a newer release: `uv tool upgrade google-agents-cli`.",
    "malformed eval case": _SEE_FINDINGS,
    "Failed to parse trace": f"A case does not load. {_SEE_FINDINGS}",
    "ustom metric": "Correct it in the config.",
    "custom_function": "Correct it in the config.",
}
_NO_CREDENTIALS = re.compile(
    r"default credentials|DefaultCredentialsError|RefreshError|Reauthentication|UNAUTHENTICATED"
    r"|determine GCP project|Project or API key must be set|Could not resolve project"
    r"|Authentication failed using Compute Engine"
)
# These repeat the results, wrongly where cases were dropped, or name our copies.
_NOISE = re.compile(
    r"INFO: |\d{4}-\S+ \S+ - INFO - |\[generate\] case\[\d+\] |\r?Computing Metrics|\s*$"
    r"|(Target|Running inference on dataset): |Discovered root_agent|Traces saved|Saved \w+ results"
    r"|Load(ed|ing) (\d+|trace) |Running evaluation for|Evaluation Summary|\w+:$"
    r"|  (num_cases_\w+|mean_score|stdev_score|pass_rate): "
    r"|  \(no summary metrics|No results found for metric|.* by ADK_DISABLE_LOCAL_STORAGE"
    r"|Inference summary: |Failed cases:|  - case\[|.*Artifact contains only|.*Scores average only"
)
_AGENT_ERROR = "Agent returned an error: "


def without_noise(text: str) -> str:
    return "".join(f"{line}\n" for line in text.splitlines() if not _NOISE.match(line))


def why_no_server(python: Path, errors: str, how_to_install: str) -> str:
    if re.search(r"No module named '(uvicorn|google|google\.adk)'", errors):
        return f"google-adk is not installed for {python}. {how_to_install}"
    return error_text(one_line(without_traceback(errors), 600), "The agent's server did not start.")


def why_not(action: str, errors: str, cloud_metrics: Sequence[str] = ()) -> str:
    _, marker, said = errors.rpartition("❌ Error:")
    cause = one_line(without_traceback(said if marker else errors), 600) or "It gave no reason."
    if _NO_CREDENTIALS.search(errors):
        return f"agents-cli has no Google credentials, or no project. {login_step(cloud_metrics)}"
    if cause == "Evaluation failed.":  # it hides the exception
        names = "a metric's name that it does not know, or " if cloud_metrics else ""
        return (
            f"agents-cli could not grade, and does not say why. The usual cause is {names}the lack "
            f"of Google credentials or a project. {login_step(cloud_metrics)}"
        )
    hint = next((hint for sign, hint in _HINTS.items() if sign in cause), "")
    if cloud_metrics and not hint:
        hint = f"Google Cloud computes {listed(cloud_metrics)}: check the names, and your access."
    return f"agents-cli could not {action}: {cause} {hint}".rstrip()


def for_failed_metric(error: str, *, is_local: bool) -> str | None:
    if _NO_CREDENTIALS.search(error):
        return f"{LOG_IN}, and re-score."
    return None if is_local else "Google Cloud computes it. Check your project's access and quota."


def why_dropped(cause: str, log: str, root: Path) -> tuple[str, SourceLine | None]:
    """agents-cli says only "500" where the server's log has the exception and its line."""
    said = cause.removeprefix(_AGENT_ERROR).strip()
    for block in reversed(log.split(TRACEBACK)[1:]):
        if line := users_line(block, root):
            raised = next((each for each in block.splitlines() if each[:1].strip()), "")
            message = raised.partition(": ")[2] or raised
            if message and message in said:
                return error_text(raised, "The agent raised this."), line
            if "HTTPError" in said and "Session create" not in said:
                return error_text(raised, "The agent's server failed with this."), line
    if "Session create failed" in said and "400" in said:
        said = "ADK refuses its seeded events, as it does any with a `state_delta`."
    elif "Read timed out" in said:
        said = "The agent was silent for longer than the 120 s that agents-cli waits."
    return error_text(said, "agents-cli dropped this case."), None
