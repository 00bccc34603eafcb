"""Changes to a JSON value, turned into the smallest edits to its text."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from evalset_lsp.document.document import Document
from evalset_lsp.document.nodes import JsonPath, Node
from evalset_lsp.document.ref import Ref
from evalset_lsp.document.text import Edit, indentation, starts_line


@dataclass(frozen=True)
class Put:
    """Give `path` this value, creating the objects on the way to it."""

    path: JsonPath
    value: Any


@dataclass(frozen=True)
class Insert:
    """Add an item to the list at `path`, at its end unless an index is given.

    A value there that is no list becomes the first item.
    """

    path: JsonPath
    value: Any
    index: int | None = None


@dataclass(frozen=True)
class Rename:
    path: JsonPath
    key: str


@dataclass(frozen=True)
class Remove:
    path: JsonPath


Change = Put | Insert | Rename | Remove | Edit
Entry = tuple[str | None, Any]  # a key, unless it is a list item, and a value
_BLANKS: tuple[Any, ...] = (None, "", [], {})


def in_the_way(root: Ref, change: Change) -> Ref | None:
    """A value that `change` overwrites because it needs an object in that place."""
    if isinstance(change, Put | Insert):
        for depth, step in enumerate(change.path):
            owner = root.at(change.path[:depth])
            if isinstance(step, str) and not owner.is_object:
                return None if owner.value in (*_BLANKS, change.value) else owner
    return None


def edits_for(document: Document, changes: Iterable[Change], base: JsonPath = ()) -> list[Edit]:
    """The edits for changes to different places, whose paths start at `base`."""
    if document.dialect:
        return document.dialect.edits_for(changes, base)
    editor = Editor(document)
    return [edit for change in changes for edit in editor.edits(change, base)]


class Editor:
    def __init__(self, document: Document) -> None:
        self._document = document
        self._text = document.text
        self._style = document.style

    def edits(self, change: Change, base: JsonPath) -> list[Edit]:
        if isinstance(change, Edit):
            return [change]
        path = base + change.path
        node = self._document.node(path)
        parent = self._document.node(path[:-1]) if path else None
        if isinstance(change, Put):
            return self._put(path, change.value)
        if isinstance(change, Insert):
            if node is None or node.kind != "array":
                kept = [node.value()] if node and node.value() not in _BLANKS else []
                return self._put(path, [*kept, change.value])
            index = len(node.children) if change.index is None else change.index
            return [self._splice(node, parent, index, index, [(None, change.value)])]
        if node is None or parent is None:
            return []
        if isinstance(change, Rename):
            return [self._renamed(node, change.key)]
        return [self._removed(node, parent)]

    def _renamed(self, node: Node, key: str) -> Edit:
        return Edit(*node.span("key"), json.dumps(key, ensure_ascii=False))

    def _removed(self, node: Node, parent: Node) -> Edit:
        index = parent.children.index(node)
        return self._splice(parent, None, index, index + 1, [])

    def _put(self, path: JsonPath, value: Any) -> list[Edit]:
        parent = self._document.node(path[:-1]) if path else None
        if node := self._document.node(path):
            return self._update(node, parent, value)
        key = path[-1]
        if isinstance(key, int):
            return self.edits(Insert(path[:-1], value), ())
        if parent is None or parent.kind != "object":
            return self._put(path[:-1], {key: value})
        end = len(parent.children)
        outer = self._document.node(path[:-2]) if len(path) > 1 else None
        return [self._splice(parent, outer, end, end, [(key, value)])]

    def _update(self, node: Node, parent: Node | None, value: Any) -> list[Edit]:
        if _same(node.value(), value):
            return []
        self._document.expanded(node)
        if node.kind == "array" and isinstance(value, list):
            return self._update_children(node, parent, [(None, item) for item in value])
        if node.kind == "object" and isinstance(value, dict):
            order = {child.name: index for index, child in enumerate(node.children)}
            entries = sorted(value.items(), key=lambda entry: order.get(entry[0], len(order)))
            return self._update_children(node, parent, entries)
        return [self._replaced(node, parent, value)]

    def _replaced(self, node: Node, parent: Node | None, value: Any) -> Edit:
        on_own_lines = parent is None or self._is_expanded(parent)
        indent = indentation(self._text, node.start) if on_own_lines else None
        return Edit(node.start, node.end, self._style.render(value, indent))

    def _update_children(
        self, node: Node, parent: Node | None, entries: Sequence[Entry]
    ) -> list[Edit]:
        """Keep the children that correspond at either end, and replace those between."""
        children = node.children

        def corresponds(child: Node, entry: Entry) -> bool:
            if child.key:
                return child.name == entry[0]
            return len(children) == len(entries) or _same(child.value(), entry[1])

        shared = min(len(children), len(entries))
        head = next((i for i in range(shared) if not corresponds(children[i], entries[i])), shared)
        tail = next(
            (i for i in range(shared - head) if not corresponds(children[~i], entries[~i])),
            shared - head,
        )
        kept = (*range(head), *range(-tail, 0))
        edits = [edit for i in kept for edit in self._update(children[i], node, entries[i][1])]
        last, added = len(children) - tail, entries[head : len(entries) - tail]
        if head < last or added:
            edits.append(self._splice(node, parent, head, last, added))
        return edits

    def _splice(
        self, node: Node, parent: Node | None, first: int, last: int, entries: Sequence[Entry]
    ) -> Edit:
        """Replace `node.children[first:last]`, keeping the commas right."""
        children, style = node.children, self._style
        if not children:
            return self._fill(node, parent, entries)
        if not entries:
            if last < len(children):
                return Edit(children[first].outer_start, children[last].outer_start, "")
            if first:
                return Edit(children[first - 1].end, children[-1].end, "")
            return Edit(node.start + 1, node.end - node.closed, "")
        expanded = self._is_expanded(node)
        indent = indentation(self._text, children[-1].outer_start) if expanded else None
        separator = style.comma if indent is None else f",{style.newline}{indent}"
        text = separator.join(self._entry(entry, indent) for entry in entries)
        if first < last:
            return Edit(children[first].outer_start, children[last - 1].end, text)
        if first:
            return Edit(children[first - 1].end, children[first - 1].end, separator + text)
        return Edit(children[0].outer_start, children[0].outer_start, text + separator)

    def _fill(self, node: Node, parent: Node | None, entries: Sequence[Entry]) -> Edit:
        style = self._style
        if style.minified or (parent and not self._is_expanded(parent)):
            text = style.comma.join(self._entry(entry, None) for entry in entries)
        else:
            outer = indentation(self._text, node.start)
            inner = outer + style.indent
            lines = ",".join(style.newline + inner + self._entry(e, inner) for e in entries)
            text = lines + style.newline + outer
        return Edit(node.start + 1, node.end - node.closed, text)

    def _entry(self, entry: Entry, indent: str | None) -> str:
        key, value = entry
        prefix = "" if key is None else self._style.render(key) + self._style.colon
        return prefix + self._style.render(value, indent)

    def _is_expanded(self, node: Node) -> bool:
        """Whether its children stand on lines of their own."""
        return bool(node.children) and starts_line(self._text, node.children[-1].outer_start)


def _same(left: Any, right: Any) -> bool:
    # Python's == would take 1 for true.
    return json.dumps(left, sort_keys=True) == json.dumps(right, sort_keys=True)
