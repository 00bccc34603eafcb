"""A conversation with an agent, while it lasts and when it is saved."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

if TYPE_CHECKING:
    from evalset_lsp.results.model import TurnResult
    from evalset_lsp.worker.protocol import Answer, Question, ToolResult


class Played(NamedTuple):
    """A turn, with what it takes to play it again without a model or a tool's effect."""

    turn: TurnResult
    results: Sequence[ToolResult] = ()
    answers: Sequence[Any] = ()  # of the models, in the format's own shape


class Partner(Protocol):
    """The person's side of a conversation."""

    def stepped(self, so_far: Played) -> None: ...

    def turn_finished(self, played: Played) -> None: ...

    def asking(self, question: Question, answer: Callable[[Answer], None]) -> None:
        """The turn waits for one call of `answer`."""

    def listening(self, say: Callable[[str | None], None]) -> None:
        """The agent waits for one call of `say`. `None` ends the conversation."""


@dataclass(frozen=True)
class Transcript:
    """Turns to save, as a new case or at the end of the one with this name."""

    name: str
    turns: Sequence[TurnResult] = ()
    state: dict[str, Any] | None = None  # that a new case starts from
    user_id: str | None = None
    messages: Sequence[Any] = ()  # each turn's, in the format's own shape, if not just its text
    notes: Sequence[str] = ()
    source: Any = None  # the whole session that it was read from, in which to look for secrets
    results: Sequence[Sequence[ToolResult]] = ()  # each turn's
    history: Sequence[Any] = ()  # the events that a new case starts with
    before: Sequence[TurnResult] = ()  # how the turns that a case has already went this time
    # To take a conversation up again: all of its turns, and last what an unfinished one has done.
    played: Sequence[Played] = ()
