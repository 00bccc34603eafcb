"""Keeps users' text and agents' output inert in Markdown and in terminals."""

import json
import re
from collections.abc import Iterable

# An underscore inside a word is no syntax, and Neovim would show its backslash.
_MARKDOWN_SYNTAX = re.compile(
    r"[\\`*\[\]<>|#!~&$]|(?<![^\W_])_|_(?![^\W_])|(?<=\w):(?=//)|(?<=www)\."
)
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_COMMAND = re.compile(r"(?:\A|[\r\n])[^\S\r\n]*::(?=[A-Za-z]|\Z)|##(?:vso)?\[")


def printable(text: str) -> str:
    """`text` with escape sequences and other control characters, except tab and LF, spelt out."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def without_commands(text: str, escape: str = "\\u{:04x}", start: int = 0) -> str:
    """`text[start:]`, with one character of each command to a CI service spelt out.

    GitHub obeys `::name` at the start of a line, however indented, and `##[name]` anywhere.
    The default `escape` leaves JSON's meaning as it was.
    """
    pieces = []
    for match in _COMMAND.finditer(text):
        if (last := match.end() - 1) >= start:
            pieces += [text[start:last], escape.format(ord(text[last]))]
            start = last + 1
    return "".join([*pieces, text[start:]])


def without_links(text: str) -> str:
    """For notifications, where VS Code makes [text](target) a link that may run a command."""
    return printable(text).replace("](", "] (")


def one_line(text: str, limit: int = 200) -> str:
    line = printable(" ".join(text[: limit * 4].split()))
    return line if len(line) <= limit else line[: limit - 1] + "…"


def quoted(text: str) -> str:
    """A name or value as messages cite it."""
    return '"' + one_line(text.replace("\n", "\\n"), 80) + '"'


def as_json(value: object, limit: int = 60) -> str:
    return one_line(json.dumps(value, ensure_ascii=False), limit)


def plain(text: str, limit: int = 2000) -> str:
    """Markdown that shows `text` as one paragraph of prose."""
    return _MARKDOWN_SYNTAX.sub(lambda match: "\\" + match[0], one_line(text, limit))


def code(text: str, limit: int = 200) -> str:
    """Markdown that shows `text` as inline code."""
    line = one_line(text, limit) or " "
    ticks = "`" * (_longest_tick_run(line) + 1)
    return f"{ticks} {line} {ticks}" if "`" in line else f"`{line}`"


def code_block(text: str, language: str = "text") -> str:
    fence = "`" * max(3, _longest_tick_run(text) + 1)
    return f"{fence}{language}\n{printable(text)}\n{fence}"


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def percentage(percent: float) -> str:
    """Rounded down, so that 100% means all."""
    return f"{int(10 * percent) / 10:g}%"


def listed(items: Iterable[str], limit: int = 5) -> str:
    """Such as `a, b, c and 2 more`."""
    names = list(items)
    more = f" and {len(names) - limit} more" if names[limit:] else ""
    return ", ".join(names[:limit]) + more


def _longest_tick_run(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
