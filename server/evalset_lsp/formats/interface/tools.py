"""An agent's tools and where eval files name them, whatever the format."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol

from evalset_lsp.core.location import Location
from evalset_lsp.core.prose import code_words
from evalset_lsp.document.nodes import JsonPath, Span
from evalset_lsp.document.ref import Ref
from evalset_lsp.formats.interface.part import File, Part

if TYPE_CHECKING:
    from evalset_lsp.processes.workers import Workers

# The keys that lead from a call's arguments to one of them, or to a field within one.
Argument = tuple[str, ...]
# "expects": the case wants the call. "names": it only refers to the tool. "prose": it may.
Role = Literal["expects", "names", "prose"]

_MAX_NESTING = 6


@dataclass(frozen=True)
class KnownTool:
    name: str
    agent: str | None
    location: Location | None = None
    arguments: Mapping[Argument, Location | None] | None = None  # none if they are unknown
    is_recorded: bool = True  # a run shows its calls, so a case can expect them
    takes_any_argument: bool = False


@dataclass(frozen=True)
class KnownAgent:
    name: str
    location: Location | None = None
    parent: str | None = None
    follows_parent: bool = False  # it runs whenever its parent does, or always if it has none


@dataclass(frozen=True)
class Inventory:
    """What the agent of one file is known to consist of."""

    home: Path  # the agent's folder
    tools: tuple[KnownTool, ...] = ()
    agents: tuple[KnownAgent, ...] = ()
    sources: tuple[Path, ...] = ()
    gap: str = ""  # a sentence on why there may be more, with the way out if there is one
    has_unlisted: bool = False  # some source of tools has never been listed at all
    remarks: tuple[str, ...] = ()
    prompts: tuple[Location, ...] = ()  # the strings in its source that a model reads

    def named(self, name: str | None) -> list[KnownTool]:
        return [tool for tool in self.tools if tool.name == name]


class Subject(NamedTuple):
    """A tool, or one of its arguments. An argument with no tool is that of any tool."""

    tool: str | None
    argument: Argument = ()

    @property
    def name(self) -> str:
        return self.argument[-1] if self.argument else self.tool or ""

    def renamed(self, name: str) -> Subject:
        return Subject(self.tool, (*self.argument[:-1], name)) if self.argument else Subject(name)


class Mention(NamedTuple):
    subject: Subject
    path: JsonPath | None  # from the case; none if it is written in another file
    role: Role = "names"
    in_key: bool = False
    span: Span | None = None  # within the string, unless it is all of it
    caller: str | None = None  # the agent that is expected to make the call, if the case tells


class Listener(Protocol):
    def output(self, text: str) -> None: ...

    def notice(self, message: str) -> None: ...


class Inspection(ABC):
    """Asks an agent for its tools, which executes its code. Equal for all sets of one agent."""

    @abstractmethod
    async def run(self, workers: Workers, listener: Listener) -> list[str]:
        """Stores what it learns. Returns what could not be listed, or raises `RunError`."""


class Tools(Part[File]):
    """For coverage, references and renaming."""

    def inventory(self) -> Inventory | None:
        """`None` if it is not known which agent the file is about."""
        return None

    def inspection(self) -> Inspection | None:
        """`None` if the agent is not known, or cannot be asked for its tools."""
        return None

    def mentions(self, scope: Ref) -> Iterable[Mention]:
        """Of tools and arguments, in one case of a set, or in the whole of any other file."""
        return ()

    def is_blank(self, case: Ref) -> bool:
        """Whether it is a stub that asks the agent nothing yet, and so covers nothing."""
        return False

    def agents_expected(self, case: Ref) -> Iterable[str]:
        """Those that a case names. The owners of its tools count anyway."""
        return ()

    def case_for(self, tool: str) -> dict[str, Any]:
        """The options of `addCase` for a case that expects a tool, if the set can have one."""
        return {}


def call_mentions(name: Ref, arguments: Ref, role: Role) -> Iterator[Mention]:
    if name.text:
        yield Mention(Subject(name.text), name.path, role)
        yield from _argument_mentions(Subject(name.text), arguments, _MAX_NESTING)


def _argument_mentions(owner: Subject, value: Ref, depth: int) -> Iterator[Mention]:
    for item in value.items() if depth else ():
        yield from _argument_mentions(owner, item, depth - 1)
    for member in value.members() if depth else ():
        subject = owner
        if not member.name.startswith("$"):  # a matcher stands for the value that holds it
            subject = Subject(owner.tool, (*owner.argument, member.name))
            yield Mention(subject, member.path, in_key=True)
        yield from _argument_mentions(subject, member, depth - 1)


def prose_mentions(text: Ref) -> Iterator[Mention]:
    """Each is given as a tool. Only the agent and the case tell which of them are arguments."""
    for word in code_words(text.text or ""):
        yield Mention(Subject(word[0]), text.path, "prose", span=word.span())
