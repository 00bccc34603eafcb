"""The config that a project's first set gets."""

from typing import Any

from evalset_lsp.formats.adk.metrics import TRAJECTORY
from evalset_lsp.formats.adk.project import Project, knows_all_tools

_JUDGE = "final_response_match_v2"


def first_config(project: Project, judge: bool) -> tuple[dict[str, Any], str]:
    """With a note on what it checks. A real model rewords its replies, so no words are counted."""
    if knows_all_tools(project.agents) and not project.tools and len(project.agents) == 1:
        note = "The agent has no tools, so a Gemini judge compares the meaning of its replies."
        return {"criteria": {_JUDGE: 0.8}}, note
    if judge:
        note = "Calls must be as expected, and a Gemini judge compares the meaning of replies."
        return {"criteria": {TRAJECTORY: 1.0, _JUDGE: 0.8}}, note
    note = (
        f'Calls must be as expected. Replies are not compared until you add "{_JUDGE}", '
        "which asks a judge."
    )
    return {"criteria": {TRAJECTORY: 1.0}}, note
