"""What a conversation asks the person in it: to confirm a call, or what a mocked tool returns."""

import json
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any

from evalset_lsp.core.audience import worded
from evalset_lsp.core.markup import one_line, quoted
from evalset_lsp.document.document import Document
from evalset_lsp.expectations import mocks
from evalset_lsp.formats.interface.plan import ManageError, NewCase
from evalset_lsp.worker.protocol import Answer, Question

# The first word of each is the one that is shown. The last choice lets nothing happen.
_CHOICES = {
    "confirmation": (
        ("Approve", ("approve", "a", "yes", "y"), True),
        ("Reject", ("reject", "no", "n"), False),
    ),
    "result": (
        ("Run it once, for real", ("run",), True),
        ("Refuse the call", ("refuse", "no", "n"), False),
    ),
}


@dataclass(frozen=True)
class Prompt:
    question: Question

    @property
    def typed(self) -> bool:
        """Whether JSON is an answer too."""
        return self.question["about"] == "result"

    @property
    def text(self) -> str:
        args = json.dumps(self.question["args"], ensure_ascii=False)
        call = one_line(f"{self.question['tool']} {args}", 1000)
        return f"{call} is mocked. What does it return?" if self.typed else f"Confirm {call}?"

    @property
    def how(self) -> str:
        if self.typed:
            return 'Type its result as JSON, "run" to run it once for real, or "refuse".'
        return 'Type "approve" or "reject".'

    @property
    def choices(self) -> list[dict[str, str]]:
        own = _CHOICES[self.question["about"]]
        return [{"label": label, "answer": words[0]} for label, words, _ in own]

    def read(self, text: str) -> Answer:
        """Raises `ManageError`."""
        for _, words, answer in _CHOICES[self.question["about"]]:
            if text.strip().lower() in words:
                return answer
        if self.typed and text.strip():
            return typed_result(text)
        raise ManageError(f"{quoted(text)} is no answer. {self.how}")


def typed_result(text: str) -> dict[str, Any]:
    """As a case holds it. Raises `ManageError`."""
    document = Document(text)
    for _, problem in document.problems():
        raise ManageError(f"This is not JSON, in which even a text needs quotes. {problem.message}")
    value = document.value()
    NewCase(inputs=value)  # refuses what a set cannot hold
    response = value if isinstance(value, dict) else {"result": value}
    if fault := mocks.fault(response):
        raise ManageError(fault[1])
    return response


@dataclass(frozen=True)
class Answers:
    """Those that were given beforehand, and the kinds of question that the person can be asked."""

    asks: Collection[str] = ()
    approved: Collection[str] = ()
    results: dict[str, list[Any]] = field(default_factory=dict)  # by tool, used up in order

    def to(self, question: Question, tell: Callable[[str], None]) -> Answer | None:
        """`None` if the person is to be asked. Otherwise what nobody allowed does not happen."""
        tool, is_result = question["tool"], question["about"] == "result"
        if is_result and self.results.get(tool):
            result: Answer = self.results[tool].pop(0)
            return result
        if not is_result and tool in self.approved:
            return True
        if question["about"] in self.asks:
            return None
        if is_result:
            how = worded(shell=f" Record in a terminal, or pass --result '{tool}={{…}}'.")
            tell(f"{quoted(tool)} is mocked and nobody gave its result, so it did not run.{how}")
        else:
            how = worded(shell=f" To approve it, pass --approve {tool}.")
            tell(f"The request to confirm {quoted(tool)} was rejected.{how}")
        return False
