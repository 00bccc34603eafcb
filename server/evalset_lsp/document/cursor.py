"""What stands at an offset, or could be typed there."""

import re
from bisect import bisect_right
from dataclasses import dataclass

from evalset_lsp.document.document import Document
from evalset_lsp.document.nodes import JsonPath, Node

_COMMA_AHEAD = re.compile(r"\s*,")


@dataclass(frozen=True)
class Cursor:
    # In a key, the path of the object; otherwise that of the value.
    path: JsonPath
    in_key: bool
    start: int  # of the token under the cursor, which a completion replaces
    end: int
    node: Node | None = None  # the member or item that the token belongs to
    container: Node | None = None
    comma_missing_at: int | None = None  # after the previous sibling
    needs_comma_after: bool = False
    may_open: bool = False  # in YAML: the value may yet turn out to be a first key, or item

    @property
    def target(self) -> JsonPath:
        """The path of the value that the token is, or is the key of."""
        return (*self.path, self.node.name) if self.in_key and self.node else self.path


def cursor_at(document: Document, offset: int) -> Cursor | None:
    """`None` where nothing can be typed, such as after the last bracket."""
    if document.dialect:
        return document.dialect.cursor_at(offset)
    node = document.root
    if node.kind == "missing" or (not node.is_container and node.start <= offset <= node.end):
        return Cursor(
            (), False, min(node.start, offset), max(node.end, offset) if node.scalar else offset
        )
    path: JsonPath = ()
    while _is_inside(document.expanded(node), offset):
        index = bisect_right(node.children, offset, key=lambda child: child.outer_start) - 1
        child = node.children[index] if index >= 0 else None
        if child is None or not _is_inside(document.expanded(child), offset):
            return _among_children(document.text, node, path, index, offset)
        path, node = (*path, child.name if child.key else index), child
    return None


def _is_inside(node: Node, offset: int) -> bool:
    return node.is_container and node.start < offset <= node.end - node.closed


def _among_children(
    text: str, container: Node, path: JsonPath, index: int, offset: int
) -> Cursor | None:
    """`index` is that of the last child to start at or before `offset`."""
    children, is_object = container.children, container.kind == "object"
    child = children[index] if index >= 0 else None
    followed = index + 1 < len(children)

    def cursor(path: JsonPath, in_key: bool, token: Node | None, own: Node | None) -> Cursor:
        start = token.start if token else offset
        end = token.end if token and token.closed else offset
        before = index - 1 if own else index
        previous = children[before] if before >= 0 else None
        lacks_comma = previous and "," not in text[previous.end : own.outer_start if own else start]
        rest = max(end, own.end) if own else end
        return Cursor(
            path,
            in_key,
            start,
            end,
            own,
            container,
            previous.end if previous and lacks_comma else None,
            followed and not _COMMA_AHEAD.match(text, rest),
        )

    if child:
        own_path = (*path, child.name if is_object else index)
        if child.key and offset <= child.key.end:
            return cursor(path, True, child.key, child)
        if child.kind == "missing":
            if child.closed and child.end <= offset and not text[child.end : offset].strip():
                return cursor(own_path, False, None, child)
        elif not child.is_container and child.start <= offset <= child.end:
            return cursor(own_path, False, child, child)
        elif offset <= child.start:
            return None
    return cursor(path if is_object else (*path, index + 1), is_object, None, None)


def path_at(document: Document, offset: int) -> JsonPath:
    """The path of the innermost member or item that covers `offset`."""
    node = document.root
    path: JsonPath = ()
    while children := document.expanded(node).children:
        index = bisect_right(children, offset, key=lambda child: child.outer_start) - 1
        if index < 0 or offset > children[index].end:
            break
        node = children[index]
        path = (*path, node.name if node.key else index)
    return path
