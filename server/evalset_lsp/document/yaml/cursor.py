"""What stands at an offset of a YAML file, or could be typed there, and how to type it."""

import re
from typing import cast

from evalset_lsp.document.cursor import Cursor
from evalset_lsp.document.nodes import JsonPath
from evalset_lsp.document.snippets import Hole, Suggestion, escaped, marked, tab_stop
from evalset_lsp.document.text import indentation, line_start, starts_line
from evalset_lsp.document.yaml.nodes import YamlNode, column
from evalset_lsp.document.yaml.writing import Layout, inline

_WORD = r"[\w$./-]*+"
_TYPED = re.compile(
    r"\ufeff? *+(?P<dash>- ++)?"
    r"(?:(?P<key>[\w$-]++): *+(?P<list>\[(?:[^\[\]{}#,]*+,)*+ *+)?)?"
    rf"(?P<token>[\"']?{_WORD})"
)
_REST = re.compile(_WORD)
_HOLE = "\ue000"  # of private use, and PyYAML writes it without quotes
_MARKED_HOLE = re.compile(f"{_HOLE}([0-9]+)")


def cursor_at(text: str, root: YamlNode, offset: int) -> Cursor | None:
    return _on_token(text, root, offset) or _on_open_line(text, root, offset)


def _on_token(text: str, node: YamlNode, offset: int) -> Cursor | None:
    path: JsonPath = ()
    while node.is_container and node.form != "alias":
        before = [child for child in node.written if child.outer_start <= offset]
        child = before[-1] if before else None
        if child and child.key and offset <= child.key.end:
            return Cursor(path, True, child.key.start, child.key.end, child, node)
        if child is None or offset > child.end - (child.is_container and child.closed):
            return None if node.is_block else _between_brackets(text, node, path, before, offset)
        path, node = (*path, child.name if child.key else len(before) - 1), child
    if node.is_empty or not node.start <= offset <= node.end:
        return None
    in_block = node.parent is None or node.parent.is_block
    may_open = in_block and node.form == "plain" and (not node.key or starts_line(text, node.start))
    return Cursor(path, False, node.start, node.end, node, node.parent, may_open=may_open)


def _between_brackets(
    text: str, node: YamlNode, path: JsonPath, before: list[YamlNode], offset: int
) -> Cursor | None:
    if offset <= node.start:
        return None
    if before and "," not in text[before[-1].end : offset]:
        if not (before[-1].is_empty and before[-1].key):
            return None
        return Cursor((*path, before[-1].name), False, offset, offset, None, node)
    in_key = node.kind == "object"
    return Cursor(path if in_key else (*path, len(before)), in_key, offset, offset, None, node)


def _on_open_line(text: str, node: YamlNode, offset: int) -> Cursor | None:
    """Where the tree has nothing, the line's indentation says whose entry is being typed."""
    line = line_start(text, offset)
    typed, rest = _TYPED.fullmatch(text, line, offset), _REST.match(text, offset)
    if typed is None or rest is None or typed["token"] == "-":
        return None
    start, end = typed.start("token"), rest.end()
    indent = column(
        text, next(typed.start(g) for g in ("dash", "key", "token") if typed[g] is not None)
    )
    path: JsonPath = ()
    earlier: list[YamlNode] = []
    while node.is_block:
        earlier = [child for child in node.written if child.entry_start < line]
        own = column(text, node.start) if earlier or not path else indent
        # A list may stand at the indentation of its key.
        is_entry = node.kind == "array" or not typed["dash"]
        if not earlier or (own == indent and is_entry):
            break
        if own > indent:
            return None
        node = earlier[-1]
        path, earlier = (*path, node.name if node.key else len(earlier) - 1), []
    if not (node.is_block or node.is_empty or node.start >= line):
        return None
    container = node if node.is_block else None
    if typed["dash"] or node.kind == "array":
        path = (*path, len(earlier))
    if typed["key"]:
        path = (*path, typed["key"])
        if typed["list"]:
            brackets = YamlNode("array", typed.start("list"), end, "flow")
            return Cursor((*path, typed["list"].count(",")), False, start, end, None, brackets)
        return Cursor(path, False, start, end)
    if node.kind == "object" and not typed["dash"]:
        return Cursor(path, True, start, end, None, container)
    return Cursor(path, False, start, end, None, container, may_open=True)


def insertion(
    text: str, layout: Layout, cursor: Cursor, suggestion: Suggestion, *, tab_stops: bool
) -> str:
    """With tab stops, later lines are indented relative to the first, as snippets are."""
    holes: list[Hole] = []
    value = marked(suggestion.value, holes, _HOLE)
    container = cast(YamlNode | None, cursor.container)
    before = text[line_start(text, cursor.start) : cursor.start].lstrip("\ufeff")
    given = len(indentation(text, cursor.start)) if tab_stops else 0
    if cursor.in_key:
        value = {suggestion.label: value}
    if cursor.in_key and cursor.node and text[cursor.end : cursor.end + 1] == ":":
        result = inline(suggestion.label)
    elif container and not container.is_block:
        result = inline(value)[1:-1] if cursor.in_key else inline(value)
    elif before.rstrip().endswith(":"):
        result = layout.after_key(value, len(before) - len(before.lstrip("- ")) - given)
        result = result if before.endswith(":") else result.removeprefix(" ")
    elif container and container.kind == "array" and not before.strip():
        result = layout.block([value], len(before) - given)
    else:
        result = layout.block(value, len(before) - given)
    if not tab_stops:
        return _MARKED_HOLE.sub(lambda match: inline(holes[int(match[1])].default), result)
    return _MARKED_HOLE.sub(lambda m: _stop(int(m[1]) + 1, holes[int(m[1])]), escaped(result))


def _stop(number: int, hole: Hole) -> str:
    return tab_stop(number, "" if hole.default == "" else inline(hole.default))
