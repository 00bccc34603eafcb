"""Ties a run's results to the text of a case."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from evalset_lsp.core.findings import Fix
from evalset_lsp.document.edits import Change
from evalset_lsp.document.nodes import JsonPath
from evalset_lsp.document.ref import Ref
from evalset_lsp.formats.adk.conversation import CaseView
from evalset_lsp.formats.adk.editing import after_run
from evalset_lsp.formats.adk.files.evalset import EvalsetFile
from evalset_lsp.formats.interface.accepting import Accepting, Difference, Enforcement, accept_fixes
from evalset_lsp.formats.interface.evalfile import Place

if TYPE_CHECKING:
    from evalset_lsp.results.failures import Failure
    from evalset_lsp.results.model import CaseResult


class EvalsetAccepting(Accepting[EvalsetFile]):
    def failure_path(self, case: Ref, failure: Failure) -> JsonPath | None:
        view = self.file.view(case)
        return after_run.failure_path(view, failure) or _failure_path(view, failure)

    def accept_actions(self, place: Place, result: CaseResult) -> Iterable[Fix]:
        from evalset_lsp.formats.adk.editing.expecting import differences

        view = self.file.view(place.scope)
        yield from after_run.actions(view, place.inner, result, self.file.project)
        # The result may not be current. What the agent did is only an answer to a turn while the
        # user's words are the same, and it is accepted literally.
        pairs = enumerate(zip(view.turns, result.turns, strict=False))
        ran = {i: made for i, (t, made) in pairs if t.user_text.split() == made.user_text.split()}
        case = None if place.case is None else (self, place.case)
        yield from accept_fixes(list(differences(view, ran)), view.turn_index(place.inner), case)

    def mock_actions(self, place: Place, result: CaseResult) -> Iterable[Fix]:
        view = self.file.view(place.scope)
        return after_run.results_to_keep(view, place.inner, result, self.file.project)

    def differences(
        self,
        index: int,
        result: CaseResult,
        earlier: Sequence[CaseResult] = (),
        *,
        literal: bool = False,
    ) -> Sequence[Difference]:
        from evalset_lsp.formats.adk.editing.expecting import differences

        view = self.file.view(self.file.case(index))
        turns = dict(enumerate(result.turns)) if len(result.turns) == len(view.turns) else {}
        return list(differences(view, turns, None if literal else self.file.project, earlier))

    def enforcement(self, changes: Mapping[int, Sequence[Change]]) -> Enforcement:
        from evalset_lsp.formats.adk.editing.enforcing import changed, enforce

        file = self.file
        return enforce(file, {i: changed(file.case(i).value, own) for i, own in changes.items()})

    def unsettled(self, index: int, result: CaseResult) -> CaseResult:
        from evalset_lsp.formats.adk.editing.expecting import unsettled

        return unsettled(self.file.view(self.file.case(index)), result)

    def is_unanswered(self, index: int) -> bool:
        file, node = self.file, self.file.case_nodes[index]
        return file.per_case(node, "unanswered", lambda case: _is_unanswered(file.view(case)))


def _failure_path(view: CaseView, failure: Failure) -> JsonPath | None:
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


def _is_unanswered(view: CaseView) -> bool:
    stated = (t.call_list.present or t.is_recorded or t.response_text for t in view.turns)
    return bool(view.turns) and all(turn.user_text for turn in view.turns) and not any(stated)
