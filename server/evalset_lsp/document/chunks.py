"""The objects of a top-level list, each kept as its own text so an edit redoes only one."""

import functools
import json
import re
from typing import Any

from evalset_lsp.document.nodes import MAX_DEPTH, JsonPath, Node, Part, Problem, Span, Tree
from evalset_lsp.document.parser import Parser

_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")


class Chunk:
    """One object. Offsets count from its opening brace."""

    __slots__ = ("_problems", "_spans", "depth", "memo", "text", "well_formed")

    def __init__(self, text: str, depth: int, *, well_formed: bool) -> None:
        self.text = text
        self.depth = depth
        self.well_formed = well_formed
        self.memo: dict[Any, Any] = {}  # for whatever callers derive from this text
        self._problems: list[Problem] | None = None
        self._spans: dict[tuple[JsonPath, Part], tuple[Span, bool]] = {}

    def value(self) -> Any:
        """Shared with other callers: do not change it."""
        value, self._problems = _load(self)
        return value

    @property
    def problems(self) -> list[Problem]:
        if self._problems is None:
            self._problems = _load(self)[1]
        return self._problems

    def locate(self, path: JsonPath, part: Part) -> tuple[Span, bool]:
        """The span of `path`, or of as much of it as exists, and whether it is damaged."""
        if (path, part) not in self._spans:
            tree = _parse(self)
            node = deepest(tree.root, path)[0]
            self._spans[path, part] = node.span(part), tree.is_damaged(node)
        return self._spans[path, part]


def deepest(node: Node, path: JsonPath) -> tuple[Node, JsonPath]:
    """The last node that `path` reaches, and the steps left over."""
    for index, step in enumerate(path):
        child = node.child(step)
        if child is None:
            return node, path[index:]
        node = child
    return node, ()


# Values and trees are many times the size of their text, so only a few are kept.
@functools.lru_cache(maxsize=2)
def _parse(chunk: Chunk) -> Tree:
    return Parser(chunk.text, depth=chunk.depth).parse()


@functools.lru_cache(maxsize=2)
def _load(chunk: Chunk) -> tuple[Any, list[Problem]]:
    text = chunk.text
    if chunk.well_formed and not ("\\" in text and _SURROGATE_ESCAPE.search(text)):
        try:
            if not text.isascii():
                text.encode()  # raises on bytes that were not UTF-8
            value = _STRICT.decode(text)
            room = MAX_DEPTH - chunk.depth
            if _fits(value, room, text):
                return value, []
        except (ValueError, RecursionError):
            pass
    tree = _parse(chunk)
    return tree.root.value(), tree.problems


def _fits(value: Any, room: int, text: str) -> bool:
    if len(text) < 100_000 and text.count("{") + text.count("[") <= room:
        return True
    level = [value]
    for _ in range(room):
        inner = (each.values() if isinstance(each, dict) else each for each in level)
        level = [item for items in inner for item in items if isinstance(item, dict | list)]
        if not level:
            return True
    return False


def _without_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) != len(pairs):
        raise ValueError("duplicate key")
    return members


def _refuse(constant: str) -> None:
    raise ValueError(constant)


_STRICT = json.JSONDecoder(object_pairs_hook=_without_duplicates, parse_constant=_refuse)
