"""What of a conversation must stay out of a set, and what its author should know is going in."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from evalset_lsp.core.markup import listed, quoted
from evalset_lsp.engine.execution import secrets_of
from evalset_lsp.formats.interface.conversation import Transcript
from evalset_lsp.formats.interface.evalfile import EvalFile
from evalset_lsp.formats.interface.plan import ManageError, Plan
from evalset_lsp.results.model import TurnResult
from evalset_lsp.store.restoring import harmless_values, restored, with_placeholders, withheld

_EMAIL = re.compile(r"(?<![\w.+-])[\w.+-]{1,64}@[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)*\.[A-Za-z]{2,}")
_CARD = re.compile(
    r"(?<![\w-])(?<!\d\.)[2-6]\d{3}([ -]?)(?:\d{4}\1\d{4}\1\d{1,7}|\d{6}\1\d{4,5})(?![\w-])"
)


class Secrets:
    """It remembers what it has hidden, so a token from one turn is known in the next."""

    def __init__(self, file: EvalFile) -> None:
        self._harmless = harmless_values(file.running.env_folder)
        self.redactor = secrets_of(file)

    def hidden(self, value: Any) -> Any:
        return restored(self.redactor.value(value, ("kind",)), self._harmless)

    def hidden_turn(self, turn: TurnResult) -> TurnResult:
        return TurnResult.model_validate(self.hidden(turn.model_dump()))

    def refuse(self, what: str, value: Any) -> None:
        if reason := withheld(what, self.hidden(value)):
            raise ManageError(f"{reason} and would be saved in the set.")

    def left_out_of(self, session: Transcript) -> Transcript:
        """With a note for each. A message keeps its other words, since a turn needs one."""
        self.redactor.learn([session.source, [each.model_dump() for each in session.turns]])
        notes, messages = [*session.notes], []
        given = session.state or {}
        # As a whole, since a value is known for a secret by the keys above it.
        state = _without_marks(given, self.hidden({"state": given})["state"], "", notes)
        for number, message in enumerate(map(self.hidden, session.messages), 1):
            if reason := withheld(f"Message {number}", message):
                notes.append(f"{reason}, so a placeholder stands there.")
            messages.append(with_placeholders(message))
        return replace(
            session,
            turns=[self.hidden_turn(each) for each in session.turns],
            state=state,
            user_id=with_placeholders(self.hidden(session.user_id)),
            messages=messages,
            notes=notes,
        )


def _without_marks(
    real: dict[str, Any], hidden: dict[str, Any], above: str, notes: list[str]
) -> dict[str, Any]:
    kept = {}
    for key, value in real.items():
        if key not in hidden:
            notes.append("A key of the state is a secret itself, so it is left out.")
        elif isinstance(value, dict):
            kept[key] = _without_marks(value, hidden[key], f"{above}{key}.", notes)
        elif reason := withheld(f"The state's {quoted(above + key)}", hidden[key]):
            notes.append(f"{reason}, so it is left out.")
        else:
            kept[key] = value
    return kept


def with_personal_data_noted(plan: Plan, session: Transcript) -> Plan:
    """Only what the plan writes counts. The note does not repeat it."""
    written = "".join(edit.text for each in plan.rewritten for edit in each.edits)
    places: dict[str, Any] = {"the user's id": session.user_id}
    places |= {f"the state's {quoted(key)}": each for key, each in (session.state or {}).items()}
    for number, (message, turn) in enumerate(zip(session.messages, session.turns, strict=True), 1):
        places[f"turn {number}"] = [
            message,
            turn.actual_response,
            [call.args for call in turn.actual_calls],
        ]
    notes = []
    for kind, find in (("a card number", _card_numbers), ("an email address", _EMAIL.findall)):
        where = [
            name
            for name, value in places.items()
            if any(each in written for text in _texts(value) for each in find(text))
        ]
        if where:
            notes.append(
                f"The case holds {kind}, in {listed(where)}. If it is a real person's, "
                "replace it before you share the set."
            )
    return replace(plan, notes=[*plan.notes, *notes])


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _texts(each)
    elif isinstance(value, str | int):
        yield str(value)


def _card_numbers(text: str) -> list[str]:
    return [each[0] for each in _CARD.finditer(text) if _has_check_digit(each[0])]


def _has_check_digit(number: str) -> bool:
    """Luhn's, which nine in ten other numbers lack."""
    digits = [int(each) for each in reversed(number) if each.isdigit()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * each, 10)) for each in digits[1::2])) % 10 == 0
