"""Rules, what they find, and how to mend it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from evalset_lsp.core.location import Location
from evalset_lsp.core.settings import Severity
from evalset_lsp.document.edits import Change
from evalset_lsp.document.nodes import Encoding, JsonPath, Part, Span

Reason = Encoding | Literal["unknown-key", "missing-key", "unchecked-tools"]


class Replacement(NamedTuple):
    """New text for a place in another file."""

    location: Location
    text: str

    @property
    def path(self) -> Path:
        return self.location.path


class NewFile(NamedTuple):
    path: Path
    text: str


@dataclass(frozen=True)
class Fix:
    title: str
    changes: tuple[Change, ...] = ()
    safe: bool = False  # `check --fix` may apply it unseen
    elsewhere: tuple[Replacement | NewFile, ...] = ()
    command: str = ""  # of the server's, which an editor runs on the file in place of any edit


def fix(title: str, *changes: Change, safe: bool = False) -> Fix:
    return Fix(title, changes, safe)


class Related(NamedTuple):
    location: Location
    message: str


RelatedPlaces = Iterable[tuple[Location | None, str]]


@dataclass(frozen=True)
class Finding:
    """Inside a case, its paths start at that case, so it stays valid when the case moves."""

    code: str
    severity: Severity
    message: str
    path: JsonPath = ()
    part: Part = "head"
    fixes: tuple[Fix, ...] = ()
    related: tuple[Related, ...] = ()
    location: Location | None = None  # for a finding in another file, such as the agent's
    reason: Reason | None = None  # for code that treats some findings of a rule differently
    within: Span | None = None  # a stretch of the string at `path`


@dataclass(frozen=True)
class Example:
    """A project in which a rule fires. The first file is the one to check."""

    files: Mapping[str, Any]  # text, or a JSON value
    settings: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Rule:
    """`evalset-lsp rule` and docs/rules.md are made from these fields."""

    code: str
    severity: Severity
    what: str
    why: str
    remedy: str
    example: Example | None

    def finding(
        self,
        path: JsonPath,
        message: str,
        *fixes: Fix | None,
        severity: Severity | None = None,
        part: Part = "head",
        related: RelatedPlaces = (),
        location: Location | None = None,
        reason: Reason | None = None,
    ) -> Finding:
        """Fixes and related places that are `None` are left out."""
        return Finding(
            self.code,
            severity or self.severity,
            message,
            path,
            part,
            tuple(each for each in fixes if each),
            tuple(Related(place, note) for place, note in related if place),
            location,
            reason,
        )


def did_you_mean(guess: str | None, known: Iterable[str] = (), noun: str = "Known") -> str:
    """The closing sentence of a message: the likely name, or else a short list of them."""
    if guess:
        return f' Did you mean "{guess}"?'
    names = list(dict.fromkeys(known))
    if not names:
        return ""
    return f" {noun}: {', '.join(names[:8])}{', …' if len(names) > 8 else '.'}"
