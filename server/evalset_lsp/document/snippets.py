"""Suggestions, and the text that accepting one inserts."""

import json
import re
from dataclasses import dataclass
from typing import Any

from evalset_lsp.document.cursor import Cursor
from evalset_lsp.document.document import Document
from evalset_lsp.document.text import indentation, starts_line

_MARKER = "\udfff"  # cannot occur in a parsed value
_MARKED_HOLE = re.compile(f'"{_MARKER}([0-9]+)"')


@dataclass(frozen=True)
class Hole:
    """A tab stop. The cursor lands inside an empty string, list or object."""

    default: Any = ""


@dataclass(frozen=True)
class Suggestion:
    """In a key position, `label` is the key and `value` its value."""

    label: str
    value: Any
    detail: str = ""
    documentation: str = ""  # Markdown
    is_snippet: bool = False
    # Members to add after this value, as a tool's name brings its arguments.
    siblings: tuple[tuple[str, Any], ...] = ()


def value_suggestion(value: Any, documentation: str = "") -> Suggestion:
    label = value if isinstance(value, str) else json.dumps(value)
    return Suggestion(label, value, documentation=documentation)


def insertion(
    document: Document, cursor: Cursor, suggestion: Suggestion, *, tab_stops: bool
) -> str:
    """With tab stops, later lines are indented relative to the first, as snippets are."""
    if document.dialect:
        return document.dialect.insertion(cursor, suggestion, tab_stops=tab_stops)
    style, text, node = document.style, document.text, cursor.node
    if cursor.in_key and node and (node.kind != "missing" or node.closed):
        key = style.render(suggestion.label)
        return escaped(key) if tab_stops else key
    holes: list[Hole] = []
    own_line = starts_line(text, node.outer_start if node else cursor.start)
    indent = "" if tab_stops else indentation(text, cursor.start)

    def member(key: str | None, value: Any) -> str:
        rendered = style.render(marked(value, holes, _MARKER), indent if own_line else None)
        return rendered if key is None else style.render(key) + style.colon + rendered

    members = [(suggestion.label if cursor.in_key else None, suggestion.value)]
    separator = f",{style.newline}{indent}" if own_line else style.comma
    result = separator.join(member(*each) for each in (*members, *suggestion.siblings))
    result += "," * cursor.needs_comma_after
    if not tab_stops:
        return _MARKED_HOLE.sub(
            lambda match: style.render(holes[int(match[1])].default, None), result
        )
    return _MARKED_HOLE.sub(lambda m: _tab_stop(int(m[1]) + 1, holes[int(m[1])]), escaped(result))


def filled(value: Any) -> Any:
    """`value` with each hole at its default."""
    return json.loads(json.dumps(value, default=lambda hole: hole.default))


def marked(value: Any, holes: list[Hole], marker: str) -> Any:
    """`value` with each hole moved to `holes`, and `marker` and its index in its place."""
    if isinstance(value, Hole):
        holes.append(value)
        return f"{marker}{len(holes) - 1}"
    if isinstance(value, dict):
        return {key: marked(item, holes, marker) for key, item in value.items()}
    return [marked(item, holes, marker) for item in value] if isinstance(value, list) else value


def _tab_stop(number: int, hole: Hole) -> str:
    return tab_stop(number, json.dumps(hole.default, ensure_ascii=False))


def tab_stop(number: int, text: str) -> str:
    is_enclosed = text.startswith(('"', "[", "{"))
    opener, inner, closer = (text[0], text[1:-1], text[-1]) if is_enclosed else ("", text, "")
    placeholder = escaped(inner).replace("}", "\\}")
    return opener + (f"${{{number}:{placeholder}}}" if inner else f"${number}") + closer


def escaped(text: str) -> str:
    return re.sub(r"[\\$]", r"\\\g<0>", text)
