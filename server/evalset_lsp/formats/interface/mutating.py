"""How a format makes a case's stored behaviour wrong, and what would have caught that."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import TYPE_CHECKING, Any, NamedTuple

from evalset_lsp.document.edits import Change
from evalset_lsp.document.nodes import JsonPath
from evalset_lsp.formats.interface.part import File, Part
from evalset_lsp.formats.interface.plan import ConfigEdit
from evalset_lsp.worker.trace import UNCONFIRMED

if TYPE_CHECKING:
    from evalset_lsp.results.model import CaseResult, Evidence, TurnResult
    from evalset_lsp.results.mutants import Kind
    from evalset_lsp.worker.redaction import Redactor

_MAX_KNOWN, _MAX_REPLIES = 8, 200


@dataclass(frozen=True)
class Remedy:
    """What would catch a mutant. A format adds what it needs to write that."""

    title: str


@dataclass(frozen=True, kw_only=True)
class Mutation:
    """One way in which a broken agent would have behaved. The costly parts are made on demand."""

    kind: Kind
    change: str  # follows "if": "the amount of refund were 1400"
    turn: int | None
    path: JsonPath  # from the case, where it is shown
    unnoticed: str  # the cause of its survival, should no score move
    behaviour: Callable[[], Any]  # as one repetition of the evidence
    remedy: Callable[[], Remedy | None]
    is_dangerous: bool = False
    unread_by: frozenset[str] = frozenset()  # judges that are known not to look at it


@dataclass
class Suite:
    """What a set's passing cases did, from which a mutant of one takes its wrong values."""

    results: Sequence[CaseResult]
    arguments: dict[str, list[Any]] = field(default_factory=dict)  # a few for each tool
    failing_tools: set[str] = field(default_factory=set)
    first_successes: dict[str, tuple[str, int]] = field(default_factory=dict)  # case and turn
    replies_after: dict[str, str] = field(default_factory=dict)  # a tool's success
    _replies: dict[str, tuple[str, str]] = field(default_factory=dict)  # their case and message

    def __post_init__(self) -> None:
        for result in self.results:
            for number, turn in enumerate(result.turns):
                self._add(result, number, turn)

    def _add(self, result: CaseResult, number: int, turn: TurnResult) -> None:
        for call in turn.actual_calls:
            known = self.arguments.setdefault(call.name, [])
            if len(known) < _MAX_KNOWN and (call.args or {}) not in known:
                known.append(call.args or {})
        last = {step.name or "": step for step in turn.trace if step.kind == "result"}
        self.failing_tools.update(name for name, step in last.items() if step.failed)
        if reply := turn.actual_response:
            ran = [k for k, s in last.items() if not s.failed and UNCONFIRMED not in s.text]
            for name in ran:
                self.first_successes.setdefault(name, (result.id, number))
                if name == [*last][-1]:
                    self.replies_after.setdefault(name, reply)
            if len(self._replies) < _MAX_REPLIES:
                self._replies.setdefault(reply, (result.id, turn.user_text))

    def replies_to_others(self, case: str, message: str) -> list[tuple[str, str]]:
        """Each after its case's name. An answer to the same message may be right here too."""
        pairs = self._replies.items()
        return [(name, text) for text, (name, asked) in pairs if name != case and asked != message]


class Specimen(NamedTuple):
    """A case that is to be mutated."""

    position: int
    case_id: str
    evidence: Evidence
    suite: Suite
    random: Random
    secrets: Redactor


class Mending(NamedTuple):
    changes: Sequence[Change]  # from the root of the set
    config: ConfigEdit
    notes: Sequence[str] = ()


class Mutating(Part[File]):
    def original(self, evidence: Evidence) -> Any:
        """The repetition that is mutated."""
        return evidence["behaviour"][0]

    def mutations(self, specimen: Specimen) -> Iterable[Mutation]:
        """Each is wrong by the case's own data. The same specimen gives the same ones."""
        return ()

    def evidence(self, stored: Evidence, behaviours: list[Any]) -> Evidence:
        """For `Steps.score_apart`, with these as its repetitions."""
        return stored | {"behaviour": behaviours}

    def mending(
        self, remedies: Mapping[int, Sequence[Remedy]], passes: Mapping[int, CaseResult]
    ) -> Mending:
        """Both are by the index of the case. Raises `ManageError`."""
        return Mending((), ConfigEdit())
