"""A case read as a conversation, and the edits that can be made from one of its calls."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from evalset_lsp.document.nodes import JsonPath
from evalset_lsp.document.ref import Ref
from evalset_lsp.formats.interface.part import File, Part
from evalset_lsp.formats.interface.plan import ManageError, Plan

if TYPE_CHECKING:
    from evalset_lsp.results.model import CaseResult, Evidence
    from evalset_lsp.worker.protocol import ToolResult

EditKind = Literal["accept", "loosen", "forbid", "require", "mock", "fail"]


class Attachment(NamedTuple):
    mime_type: str
    data: str = ""  # in base64, unless it is elsewhere
    uri: str = ""


class Message(NamedTuple):
    text: str
    path: JsonPath  # all paths start at the case
    attachments: Sequence[Attachment] = ()
    author: str = "user"


class WrittenCall(NamedTuple):
    name: str
    args: Ref
    path: JsonPath


class Fact(NamedTuple):
    """Anything else that a case gives or demands, such as a mock's result or a rubric."""

    label: str
    value: Ref


@dataclass(frozen=True)
class WrittenTurn:
    path: JsonPath
    message: Message
    reply: Message | None = None
    calls: Sequence[WrittenCall] | None = None  # none if it does not say
    mocks: Sequence[Fact] = ()  # each result under its tool's name, in the order of serving
    rubrics: Sequence[Fact] = ()  # each text under its id
    is_mocked: Callable[[str], bool] = field(default=lambda tool: False)
    can_expect_calls: bool = True


@dataclass(frozen=True)
class Script:
    """What a case says."""

    given: Sequence[Fact] = ()
    history: Sequence[Message] = ()
    turns: Sequence[WrittenTurn] = ()
    output: Ref | None = None  # that is expected, in a format without turns
    demands: Sequence[Fact] = ()  # of the whole case
    rubrics: Sequence[Fact] = ()


@dataclass(frozen=True)
class CaseEdit:
    """About a call of `tool`, or without one about the reply."""

    kind: EditKind
    turn: int | None = None
    tool: str | None = None
    call: int | None = None  # among those that the turn expects
    made: int | None = None  # among those that the agent made
    argument: str | None = None
    text: str = ""  # that a reply must or must not contain


class Viewing(Part[File]):
    def script(self, index: int) -> Script:
        return Script()

    def repetition(self, index: int, evidence: Evidence, number: int) -> CaseResult | None:
        """What the agent did in it, without scores."""
        return None

    def shown_repetition(self, evidence: Evidence) -> int:
        """The one whose turns a result has, where that matters to the two below."""
        return 0

    def attachments(self, evidence: Evidence, number: int) -> Sequence[Sequence[Attachment]]:
        """What the agent sent in each turn of a repetition, besides text."""
        return ()

    def tool_results(self, evidence: Evidence, number: int) -> Sequence[Sequence[ToolResult]]:
        """What the tools' bodies gave in each turn of a repetition."""
        return ()

    def can_talk(self, index: int | None) -> bool:
        """Whether a conversation can continue this case, or without one make a new case."""
        return False

    def edit_kinds(self, index: int, turn: int | None, tool: str | None) -> Collection[EditKind]:
        """Those that suit a call of this tool, or the reply. Accepting is for `Accepting`."""
        return ()

    def edit(self, index: int, edit: CaseEdit, results: Callable[[], Sequence[Any]]) -> Plan:
        """`results` gives what the tool last returned in that turn. Raises `ManageError`."""
        raise ManageError(f"That cannot be written in {self.file.path.name}.")
