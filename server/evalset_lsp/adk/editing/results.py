"""Ties a run's results to the text of a case."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from evalset_lsp.adk.conversation import CaseView, TurnView
from evalset_lsp.adk.project import Project
from evalset_lsp.core.findings import Fix, fix
from evalset_lsp.document.edits import Put
from evalset_lsp.document.nodes import JsonPath
from evalset_lsp.interface.evalfile import EvalFile
from evalset_lsp.worker.redaction import MARK

if TYPE_CHECKING:
    from evalset_lsp.runs.failures import Failure
    from evalset_lsp.runs.model import CaseResult, TurnResult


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
    # What the agent did is only an answer to this turn while the user's words are the same.
    ran = {
        index: (_accept_calls(turn, actual), _accept_response(turn, actual))
        for index, (turn, actual) in enumerate(zip(view.turns, result.turns, strict=False))
        if turn.user_text.split() == actual.user_text.split()
    }
    index = view.turn_index(path)
    calls, response = ran[index] if index is not None and index in ran else (None, None)
    if calls:
        yield fix("Accept the actual calls as expected", calls)
    if response:
        yield fix("Accept the actual response as expected", response)
    everything = [change for changes in ran.values() for change in changes if change]
    if len(everything) > (1 if calls or response else 0):
        yield fix("Accept all that the agent did in this case", *everything)


def _accept_calls(turn: TurnView, actual: TurnResult) -> Put | None:
    made = [(call.name, call.args or {}) for call in actual.actual_calls]
    expected = [(call.name.value, call.args.value or {}) for call in turn.calls]
    if MARK in repr(made) or (made == expected and (turn.call_list.present or turn.is_recorded)):
        return None
    # A call that is kept keeps its other members too, such as a recorded id.
    kept = {repr(call.name.value): call.ref.value for call in turn.calls if turn.call_list.present}
    return turn.put_calls(
        [kept.pop(repr(name), {}) | turn.call_value(name, args) for name, args in made]
    )


def _accept_response(turn: TurnView, actual: TurnResult) -> Put | None:
    text = actual.actual_response
    # Text with a secret taken out is not what the agent said.
    return (
        turn.put_response(text)
        if text and MARK not in text and text != turn.response_text
        else None
    )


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
    from evalset_lsp.adk.running.attribution import attributed

    return attributed(file, project, agent.folder, set_id)
