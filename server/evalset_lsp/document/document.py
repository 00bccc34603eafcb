"""A parsed JSON file that is cheap to parse again after an edit."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

from evalset_lsp.document.chunks import deepest
from evalset_lsp.document.items import Earlier, Items
from evalset_lsp.document.nodes import JsonPath, Node, Part, Problem, Span, Tree, keys_of
from evalset_lsp.document.parser import Parser
from evalset_lsp.document.splitter import Splitter
from evalset_lsp.document.style import Style
from evalset_lsp.document.text import NOTHING_KEPT, Edit, Kept, Text

if TYPE_CHECKING:
    from evalset_lsp.document.cursor import Cursor
    from evalset_lsp.document.edits import Change
    from evalset_lsp.document.snippets import Suggestion

_UTF16_MARKS = ("\udcff\udcfe", "\udcfe\udcff")


class Dialect(Protocol):
    """All that differs when a tree is written in another syntax than JSON."""

    def cursor_at(self, offset: int) -> Cursor | None: ...

    def insertion(self, at: Cursor, suggestion: Suggestion, *, tab_stops: bool) -> str: ...

    def edits_for(self, changes: Iterable[Change], base: JsonPath) -> list[Edit]: ...


class Document:
    dialect: Dialect | None = None

    def __init__(
        self, text: str, previous: Document | None = None, kept: Kept = NOTHING_KEPT
    ) -> None:
        """Work done on `previous` is reused. What it has `kept` is not even read again."""
        self.text = text
        items, length = (previous._items, len(previous.text)) if previous else (Items(), 0)
        splitter = Splitter(text, Earlier(items, length, len(text) - length, kept))
        if text.startswith(_UTF16_MARKS) or "\0" in text[:2]:
            message = "The file looks like UTF-16, so the runner refuses it. Save it as UTF-8."
            self._tree = Tree(Node("missing", 0, 0), [Problem(0, 1, message)], [(0, len(text))])
        else:
            self._tree = splitter.parse()
        self._items: Items = splitter.found
        self.root = self._tree.root

    @cached_property
    def style(self) -> Style:
        return Style.of(self.text)

    @cached_property
    def keys(self) -> frozenset[str]:
        """The keys of the top-level object."""
        return keys_of(self.root)

    def problems(self) -> list[tuple[int, Problem]]:
        """Each problem, with the offset that its own offsets count from."""
        found = [(0, problem) for problem in self._tree.problems]
        for node in self._items.nodes:
            if node.chunk and (problems := node.chunk.problems):
                found += [(node.start, problem) for problem in problems]
        return found

    def is_valid(self) -> bool:
        """Whether a loader can read the text at all."""
        return not any(problem.is_fatal for _, problem in self.problems())

    def value(self, *, emptied: Node | None = None) -> Any:
        """The whole value, optionally with one top-level list left empty."""
        if emptied is self.root:
            return []
        if emptied is None:
            return self.root.value()
        return {
            child.name: [] if child is emptied else child.value()
            for child in self.root.children
            if child.kind != "missing"
        }

    def node(self, path: JsonPath) -> Node | None:
        node, rest = deepest(self.root, path)
        if node.chunk:
            node, rest = deepest(self.expanded(node), rest)
        return None if rest else node

    def expanded(self, node: Node) -> Node:
        """`node`, with its children in place."""
        if node.chunk and not node.children:
            parsed = Parser(self.text, node.start, node.end, node.chunk.depth).value()
            node.children, node.closed = parsed.children, parsed.closed
        return node

    @cached_property
    def lines(self) -> Text:
        """For positions whose columns count code points."""
        return Text(self.text)

    def locate(self, path: JsonPath, part: Part = "head") -> tuple[Span, bool]:
        """The span of `path`, or of as much of it as exists, and whether it is damaged."""
        node = self.root
        for index, step in enumerate(path):
            child = node.child(step)
            if child is None:
                break
            if child.chunk:
                (start, end), damaged = child.chunk.locate(path[index + 1 :], part)
                return (child.start + start, child.start + end), damaged
            node = child
        return node.span(part), self._tree.is_damaged(node)
