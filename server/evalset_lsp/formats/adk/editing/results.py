"""Ties a run's results to the text of a case."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from evalset_lsp.core.findings import Fix
from evalset_lsp.document.nodes import JsonPath
from evalset_lsp.formats.adk.conversation import CaseView
from evalset_lsp.formats.adk.project import Project
from evalset_lsp.formats.interface.accepting import accept_fixes
from evalset_lsp.formats.interface.evalfile import EvalFile

if TYPE_CHECKING:
    from evalset_lsp.results.failures import Failure
    from evalset_lsp.results.model import CaseResult


def failure_path(view: CaseView, failure: Failure) -> JsonPath | None:
    if failure.turn is None or failure.turn >= len(view.turns):
        return None
    turn = view.turns[failure.turn]
    if failure.subject == "response":
        return turn.response.path
    if failure.subject != "calls":
        return turn.ref.path
    if failure.call is None or failure.call >= len(turn.calls):
        return (turn.events if turn.events.present else turn.call_list).path
    call = turn.calls[failure.call]
    return call.args.key(failure.argument).path if failure.argument else call.name.path


def accept_actions(view: CaseView, path: JsonPath, result: CaseResult) -> Iterator[Fix]:
    """Literal ones, for a result that may not be current."""
    from evalset_lsp.formats.adk.editing.accepting import differences

    # What the agent did is only an answer to this turn while the user's words are the same.
    pairs = enumerate(zip(view.turns, result.turns, strict=False))
    ran = {i: made for i, (turn, made) in pairs if turn.user_text.split() == made.user_text.split()}
    return accept_fixes(list(differences(view, ran)), view.turn_index(path))


def is_unanswered(view: CaseView) -> bool:
    stated = (t.call_list.present or t.is_recorded or t.response_text for t in view.turns)
    return bool(view.turns) and all(turn.user_text for turn in view.turns) and not any(stated)


def recorded_by_adk(
    file: EvalFile, project: Project, set_id: str | None
) -> dict[str, tuple[float, CaseResult]]:
    """What `adk eval` and `adk web` stored, each with the time at which it began."""
    agent = project.agent
    if (
        agent is None
        or set_id is None
        or not file.files.is_dir(agent.folder / ".adk" / "eval_history")
    ):
        return {}
    from evalset_lsp.formats.adk.running.attribution import attributed

    return attributed(file, project, agent.folder, set_id)
