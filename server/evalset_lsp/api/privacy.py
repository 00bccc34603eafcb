"""What of a conversation must stay out of a set, and what its author should know is going in."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from evalset_lsp.core.markup import listed, quoted
from evalset_lsp.engine.execution import secrets_of
from evalset_lsp.formats.interface.conversation import Transcript
from evalset_lsp.formats.interface.evalfile import EvalFile
from evalset_lsp.formats.interface.plan import ManageError, Plan
from evalset_lsp.results.model import CaseResult, TurnResult
from evalset_lsp.store.restoring import harmless_values, restored, with_placeholders, withheld
from evalset_lsp.store.secrets import redact_result
from evalset_lsp.worker.protocol import ToolResult
from evalset_lsp.worker.trace import as_text

MAX_RESULT_BYTES = 64 << 10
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

    def hidden_result(self, result: CaseResult) -> CaseResult:
        """For one that was read from stored behaviour."""
        shown = redact_result(result, self.redactor).model_dump()
        return CaseResult.model_validate(restored(shown, self._harmless))

    def refuse(self, what: str, value: Any) -> None:
        if reason := withheld(what, self.hidden(value)):
            raise ManageError(f"{reason} and would be saved in the set.")

    def for_a_set(self, what: str, value: Any, notes: list[str]) -> Any:
        """With a placeholder for each secret, and a note on those."""
        hidden = self.hidden(value)
        if reason := withheld(what, hidden):
            notes.append(f"{reason}, so a placeholder stands there.")
        return with_placeholders(hidden)

    def results_for_a_set(
        self, turns: Sequence[Sequence[ToolResult]], notes: list[str]
    ) -> list[list[ToolResult]]:
        self.redactor.learn([list(each) for each in turns])
        return [list(self._kept(each, notes)) for each in turns]

    def _kept(self, results: Sequence[ToolResult], notes: list[str]) -> Iterator[ToolResult]:
        """A turn's results are served in order, so none of a tool follows one that is left out."""
        lost = set()
        for each in (each for each in results if each["name"] not in lost):
            what, text = f"A result of {quoted(each['name'])}", as_text(each["response"])
            if each.get("is_binary") or len(text.encode(errors="replace")) > MAX_RESULT_BYTES:
                lost.add(each["name"])
                why = "binary" if each.get("is_binary") else f"over {MAX_RESULT_BYTES >> 10} KB"
                notes.append(f"{what} is {why}, so it is not kept. To mock it, write a short one.")
            else:
                yield each | {"response": self.for_a_set(what, each["response"], notes)}

    def left_out_of(self, session: Transcript) -> Transcript:
        """With a note for each. A message keeps its other words, since a turn needs one."""
        self.redactor.learn([session.source, [each.model_dump() for each in session.turns]])
        notes = [*session.notes]
        given = session.state or {}
        # As a whole, since a value is known for a secret by the keys above it.
        state = _without_marks(given, self.hidden({"state": given})["state"], "", notes)
        numbered = enumerate(session.messages, 1)
        messages = [self.for_a_set(f"Message {n}", message, notes) for n, message in numbered]
        history = self.for_a_set("The history", session.history, notes)
        return replace(
            session,
            history=history,
            results=self.results_for_a_set(session.results, notes),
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
    places["its history"] = list(session.history)
    for index, turn in enumerate(session.turns):
        places[f"turn {len(session.before) + index + 1}"] = [
            list(session.messages[index : index + 1]),
            [each["response"] for own in session.results[index : index + 1] for each in own],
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
    return replace(plan, notes=list(dict.fromkeys([*plan.notes, *notes])))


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
