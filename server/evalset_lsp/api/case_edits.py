"""Edits to one call or reply of a case, and the stored behaviour that some of them draw on."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from evalset_lsp.api import accepting
from evalset_lsp.api.privacy import Secrets
from evalset_lsp.core.errors import HistoryError
from evalset_lsp.core.markup import quoted
from evalset_lsp.engine.freshness import LatestResult
from evalset_lsp.engine.latest import Results
from evalset_lsp.formats.interface.evalfile import EvalFile
from evalset_lsp.formats.interface.manager import require_json
from evalset_lsp.formats.interface.plan import ManageError, Plan
from evalset_lsp.formats.interface.viewing import Attachment, CaseEdit, WrittenTurn
from evalset_lsp.results.alignment import Step, align
from evalset_lsp.results.model import CaseResult, Evidence, ToolCall, TurnResult
from evalset_lsp.store.history import History
from evalset_lsp.store.secrets import unmasked


class Behaviour:
    """One repetition of a case's latest result, or by default the one that the result shows."""

    def __init__(
        self, file: EvalFile, index: int, latest: LatestResult, number: int | None
    ) -> None:
        self._file, self._index, self._latest, self._number = file, index, latest, number

    def result(self) -> CaseResult | None:
        """`None` if the history no longer has it."""
        if self._number is None:
            return self._latest.result
        if not (stored := self._stored()):
            return None
        found, secrets = self._file.viewing.repetition(self._index, *stored), Secrets(self._file)
        return found and secrets.hidden_result(found)

    def attachments(self) -> Sequence[Sequence[Attachment]]:
        stored = self._stored()
        return self._file.viewing.attachments(*stored) if stored else ()

    def responses(self, turn: int | None, tool: str | None, notes: list[str]) -> list[Any]:
        """Of a tool's body in a turn, as a set may hold them."""
        stored, secrets = self._stored(), Secrets(self._file)
        turns = self._file.viewing.tool_results(*stored) if stored else ()
        own = [e for n, given in enumerate(turns) if n == turn for e in given if e["name"] == tool]
        (kept,) = secrets.results_for_a_set([unmasked(own, secrets.redactor)], notes)
        return [each["response"] for each in kept]

    def _stored(self) -> tuple[Evidence, int] | None:
        if not (self._latest.stored and (row := self._latest.stored.number)):
            return None
        try:
            evidence = History(self._file.root).evidence([row]).get(row)
        except HistoryError:
            return None
        if not evidence:
            return None
        if self._number is None:
            return evidence, self._file.viewing.shown_repetition(evidence)
        # Repetitions that left no behaviour are counted first.
        number = self._number - (self._latest.result.times_run - len(evidence["behaviour"]))
        return (evidence, number) if number in range(len(evidence["behaviour"])) else None


def as_written(ran: TurnResult, written: WrittenTurn) -> TurnResult:
    """With the calls that the file expects now, which may not be those that it was scored by."""
    calls = [
        ToolCall(name=each.name, args=each.args.value if each.args.is_object else {})
        for each in written.calls or ()
    ]
    return ran.model_copy(update={"expected_calls": None if written.calls is None else calls})


def plan(
    results: Results, file: EvalFile, index: int, edit: CaseEdit, repetition: int | None
) -> Plan:
    """Raises `ManageError`."""
    require_json(file.path, file.document)
    viewing, latest = file.viewing, results.of(file).get(index)
    turns = viewing.script(index).turns
    if edit.turn is not None and edit.turn not in range(len(turns)):
        raise ManageError(f"The case has no turn {edit.turn + 1}.")
    behaviour, notes = latest and Behaviour(file, index, latest, repetition), list[str]()
    if edit.kind == "accept":
        if (reason := accepting.why_not(latest)) or not (latest and behaviour):
            raise ManageError(f"There is nothing to accept: {reason}.")
        if (result := behaviour.result()) is None:
            raise ManageError("The history no longer has this repetition. Run the case.")
        if edit.tool and edit.turn is not None and edit.turn < len(result.turns):
            result = result.model_copy(update={"turns": list(result.turns)})
            ran = as_written(result.turns[edit.turn], turns[edit.turn])
            result.turns[edit.turn] = _with_only_this_difference(ran, edit)
        part = latest._replace(result=result)
        return accepting.plan_part(results, file, index, part, edit.turn, bool(edit.tool))
    if edit.kind not in viewing.edit_kinds(index, edit.turn, edit.tool):
        what = quoted(edit.tool) if edit.tool else "the reply"
        raise ManageError(f"There is nothing to {edit.kind} about {what} here.")
    if edit.text:
        Secrets(file).refuse("This text", edit.text)

    def responses() -> list[Any]:
        return behaviour.responses(edit.turn, edit.tool, notes) if behaviour else []

    planned = viewing.edit(index, edit, responses)
    return replace(planned, notes=[*planned.notes, *notes])


def _with_only_this_difference(ran: TurnResult, edit: CaseEdit) -> TurnResult:
    """As if the agent had made every other call as expected. An order is accepted as a whole."""
    made = None if edit.made is None else ran.actual_calls[edit.made : edit.made + 1]

    def is_meant(step: Step) -> bool:
        return step.actual is made[0] if made else step.index == edit.call and not step.actual

    steps = align(ran)
    if ran.expected_calls is None or any(s.kind == "moved" and is_meant(s) for s in steps):
        return ran
    expected = sorted((s for s in steps if s.index is not None), key=lambda step: step.index or 0)
    for position, step in enumerate(steps):
        if step.kind == "extra" and is_meant(step):
            expected.insert(sum(s.index is not None for s in steps[:position]), step)
    calls = (step.actual if is_meant(step) else step.expected for step in expected)
    return ran.model_copy(update={"actual_calls": list(filter(None, calls))})
