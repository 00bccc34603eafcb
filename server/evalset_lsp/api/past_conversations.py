"""Cases from conversations that are over: a saved session, or a case's last run."""

from dataclasses import replace
from typing import Any

from evalset_lsp.api.privacy import Secrets, with_personal_data_noted
from evalset_lsp.core.errors import HistoryError
from evalset_lsp.core.markup import quoted
from evalset_lsp.engine.latest import Results
from evalset_lsp.formats.interface.conversation import Transcript
from evalset_lsp.formats.interface.evalfile import EvalFile
from evalset_lsp.formats.interface.manager import Manager
from evalset_lsp.formats.interface.plan import ManageError, NewCase, Plan
from evalset_lsp.results.model import Evidence
from evalset_lsp.store.history import History
from evalset_lsp.store.secrets import unmasked


def from_session(
    manager: Manager,
    file: EvalFile,
    name: str,
    source: str,
    first_turn: int = 1,
    *,
    literal: bool = False,
) -> Plan:
    """A case that expects what happened in a saved session. Raises `ManageError`."""
    NewCase(name=name)
    if file.index_of(name) is not None:
        raise ManageError(f"{file.path.name} already has a case {quoted(name)}.")
    found = Secrets(file).left_out_of(manager.read_session(file, name, source, first_turn))
    return with_personal_data_noted(manager.record(file, found, literal=literal), found)


def from_turn(results: Results, manager: Manager, file: EvalFile, name: str, number: int) -> Plan:
    """A copy of a case that starts from this turn. Raises `ManageError`."""
    if (index := file.index_of(name)) is None:
        raise ManageError(f"{file.path.name} has no case {quoted(name)}.")
    secrets, notes, history = Secrets(file), list[str](), list[Any]()

    def evidence() -> Evidence:
        if found := current_evidence(results, file, index):
            return found
        raise ManageError(
            f"Run {quoted(name)} first. Its history is what the agent does in the earlier turns, "
            "and no current run shows that."
        )

    def without_secrets(events: Any) -> Any:
        history[:] = secrets.for_a_set("The history", unmasked(events, secrets.redactor), notes)
        return history

    plan = manager.start_from_turn(file, index, number, evidence, without_secrets)
    plan = replace(plan, notes=[*plan.notes, *notes])
    return with_personal_data_noted(plan, Transcript(name, history=history))


def current_evidence(results: Results, file: EvalFile, index: int) -> Evidence | None:
    """Of the case's last run, if the agent has not changed since."""
    latest = results.of(file, drafts=False).get(index)
    if not latest or latest.behaviour_changed or not latest.result.turns:
        return None
    number = latest.stored.number if latest.stored else None
    try:
        return History(file.root).evidence([number]).get(number) if number else None
    except HistoryError:
        return None
