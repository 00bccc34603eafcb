"""The few shapes that a page of the panel is made of. docs/reference.md describes them."""

import json
from collections.abc import Iterable
from typing import Any, Literal, Required, TypedDict

from lsprotocol import types

from evalset_lsp.core.markup import printable
from evalset_lsp.lsp import registry
from evalset_lsp.reports.differences import marked
from evalset_lsp.results.labels import MARKS, STALE

Tone = Literal["passed", "failed", "incomplete", "scored", "stale"]
Style = Literal["dim", "expected", "actual"]  # the last two mark what differs
Kind = Literal["head", "turn", "message", "agent", "call", "value", "score", "note", "row"]

MAX_TEXT = 20_000
_TONES: dict[str, Tone] = {
    "passed": "passed",
    "failed": "failed",
    "error": "failed",
    "incomplete": "incomplete",
    "not_evaluated": "incomplete",
}
_MARKS = MARKS | {"stale": STALE}


class Span(TypedDict, total=False):
    text: Required[str]
    style: Style


class Ask(TypedDict):
    key: str  # of the argument that takes what the user types
    prompt: str
    value: str


class Action(TypedDict, total=False):
    title: Required[str]
    detail: str  # the title in full
    command: str
    argument: dict[str, Any]
    location: types.Location  # to go to, in place of a command
    ask: Ask
    confirm: str
    current: bool


class Block(TypedDict, total=False):
    kind: Required[Kind]
    key: str  # the same from one page to the next
    label: str
    link: Action  # of the label
    tone: Tone
    mark: str  # the tone, for those who do not see colours
    text: list[Span]
    markdown: list[Any]  # the text again, where it has markup
    image: str
    cells: list["Block"]
    actions: list[Action]
    children: list["Block"]


def block(kind: Kind, label: str = "", text: str | list[Span] = "", **rest: Any) -> Block:
    """What is empty is left out."""
    spans = [span(text)] if text and isinstance(text, str) else text
    whole = {
        "label": printable(label),
        "text": spans,
        **rest,
        "mark": _MARKS.get(rest.get("tone", "")),
    }
    made: Any = {"kind": kind} | {name: value for name, value in whole.items() if value}
    return made  # type: ignore[no-any-return]


def note(text: str, tone: Tone | None = None, **rest: Any) -> Block:
    return block("note", "", text, tone=tone, **rest)


def span(text: str, style: Style | None = None) -> Span:
    shown: Span = {"text": printable(cut(text))}
    return shown | {"style": style} if style else shown


def dim(text: str) -> list[Span]:
    return [span(text, "dim")] if text else []


def cut(text: str) -> str:
    more = len(text) - MAX_TEXT
    return f"{text[:MAX_TEXT]}… ({more:,} more characters)" if more > 0 else text


def tone_of(status: str, *, is_stale: bool) -> Tone:
    return "stale" if is_stale else _TONES.get(status, "scored")


def differing(text: str, other: str, style: Style) -> list[Span]:
    pieces = marked(cut(text), cut(other))
    return [span(each.text, style if each.differs else None) for each in pieces]


def compared(label: str, expected: str, actual: str, **rest: Any) -> Block:
    sides = [
        block("value", "expected", differing(expected, actual, "expected") or dim("none")),
        block("value", "actual", differing(actual, expected, "actual") or dim("none")),
    ]
    return block("value", label, children=sides, **rest)


def value_text(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def action(title: str, name: str, /, **argument: Any) -> Action:
    given = {key: value for key, value in argument.items() if value is not None}
    return {"title": printable(title), "command": registry.PREFIX + name, "argument": given}


def actions_of(commands: Iterable[types.Command]) -> list[Action]:
    """The lenses' commands, so that both say and cost the same."""
    return [
        {"title": each.title, "command": each.command, "argument": dict(*each.arguments or ())}
        for each in commands
        if each.command.removeprefix(registry.PREFIX) not in ("showPanel", "trace")
    ]
