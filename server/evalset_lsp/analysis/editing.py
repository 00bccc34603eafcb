"""Completion and hover: what the file's format says, over what its schema says."""

import re
from collections.abc import Iterator
from dataclasses import replace

from evalset_lsp.core.cache import if_ready
from evalset_lsp.document.cursor import Cursor, cursor_at
from evalset_lsp.document.nodes import Span
from evalset_lsp.document.snippets import Suggestion
from evalset_lsp.formats.interface.evalfile import EvalFile, Place
from evalset_lsp.schema.completion import describe, key_suggestions, uses_aliases, value_suggestions
from evalset_lsp.schema.shape import Shape

_OPENED_PLACEHOLDER = re.compile(r"\{{1,2}\w*\Z")
_PLACEHOLDER_REST = re.compile(r"\w*\}{1,2}|")
_LONGEST_PLACEHOLDER = 60


def complete(file: EvalFile, cursor: Cursor) -> list[Suggestion]:
    if "\n" in file.document.text[cursor.start : cursor.end]:
        return []  # accepting one would replace a whole block of text
    place = file.place(cursor.path, in_key=cursor.in_key)
    siblings = cursor.container.children if cursor.container and cursor.in_key else ()
    present = {child.name for child in siblings if child is not cursor.node}
    by_label: dict[str, Suggestion] = {}
    openings = _openings(file, place) if cursor.may_open else ()
    for suggestion in (*_offered(file, place, present), *openings):
        if suggestion.label not in present:
            by_label.setdefault(suggestion.label, suggestion)
    return list(by_label.values())


def _offered(file: EvalFile, place: Place, present: set[str]) -> tuple[Suggestion, ...]:
    own = if_ready(lambda: list(file.editing.suggestions(place))) or ()
    return (*own, *_from_schema(file, place, present))


def _openings(file: EvalFile, place: Place) -> Iterator[Suggestion]:
    """Where no bracket need come first, a value starts with its first key or item."""
    shape = shape_at(file, place)
    if shape and "object" in shape.kinds:
        for key in _offered(file, place._replace(in_key=True), set()):
            yield replace(key, value={key.label: key.value})
    elif shape and "array" in shape.kinds:
        for item in _offered(file, file.place((*place.path, 0)), set()):
            yield replace(item, value=[item.value])


def complete_placeholder(
    file: EvalFile, cursor: Cursor, offset: int
) -> tuple[Span, dict[str, str]]:
    """Inside a string: the stretch to replace, and each placeholder with its meaning."""
    if cursor.in_key or cursor.node is None or cursor.node.kind != "string":
        return (offset, offset), {}
    if not cursor.start < offset <= cursor.end - cursor.node.closed:
        return (offset, offset), {}
    text, earliest = file.document.text, max(cursor.start, offset - _LONGEST_PLACEHOLDER)
    opened = _OPENED_PLACEHOLDER.search(text, earliest, offset)
    if file.document.dialect and not opened:
        return (offset, offset), {}  # editors ask at every word of an unquoted string
    rest = _PLACEHOLDER_REST.match(text, offset) if opened else None
    span = (opened.start() if opened else offset, rest.end() if rest else offset)
    known = file.editing.placeholders(file.place(cursor.path))
    opener, closer = "{" * file.editing.placeholder_braces, "}" * file.editing.placeholder_braces
    return span, {opener + name + closer: meaning for name, meaning in known.items()}


def _from_schema(file: EvalFile, place: Place, present: set[str]) -> Iterator[Suggestion]:
    if shape := shape_at(file, place):
        aliased = uses_aliases(shape.schema, file.document.text)
        if place.in_key:
            aliased |= any(shape.canonical(key) != key for key in present)
            yield from key_suggestions(shape, present, aliased)
        else:
            yield from value_suggestions(shape, aliased)


def token_at(file: EvalFile, offset: int) -> tuple[Place, Span] | None:
    """The key or scalar under the cursor."""
    cursor = cursor_at(file.document, offset)
    if cursor is None or cursor.node is None or cursor.start == cursor.end:
        return None
    return file.place(cursor.target, in_key=cursor.in_key), (cursor.start, cursor.end)


def hover(file: EvalFile, place: Place) -> str:
    paragraphs = [if_ready(lambda: file.editing.hover(place))]
    if (place.in_key or not paragraphs[0]) and (shape := shape_at(file, place)):
        paragraphs.append(
            describe(shape, None if place.in_key else place.scope.at(place.inner).value)
        )
    return "\n\n---\n\n".join(filter(None, paragraphs))


def shape_at(file: EvalFile, place: Place) -> Shape | None:
    shape = file.schema.root if file.schema else None
    if shape and place.case is not None and (case_path := file.case_path(place.case)):
        shape = shape.at(file.shell.value, case_path)
    return shape.at(place.scope.value, place.inner) if shape else None
