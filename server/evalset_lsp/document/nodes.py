"""The syntax tree of JSON text, and the problems met while reading it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from evalset_lsp.document.text import Edit

if TYPE_CHECKING:
    from evalset_lsp.document.chunks import Chunk

MAX_DEPTH = 128

JsonPath = tuple[str | int, ...]
Span = tuple[int, int]
# "head" is the shortest stretch that identifies a value: a scalar itself, or a container's key.
Part = Literal["head", "key", "value"]


class Repair(NamedTuple):
    title: str
    edit: Edit
    safe: bool = False


Encoding = Literal["byte-order-mark", "not-utf8"]


class Problem(NamedTuple):
    start: int
    end: int
    message: str
    repair: Repair | None = None
    kind: Literal["syntax", "lenient", "duplicate-key", "limit"] = "syntax"
    reason: Encoding | None = None

    @property
    def is_fatal(self) -> bool:
        return self.kind in ("syntax", "limit")


class Node:
    __slots__ = ("children", "chunk", "closed", "end", "key", "kind", "scalar", "start")

    def __init__(
        self,
        kind: Literal["object", "array", "string", "scalar", "missing"],
        start: int,
        end: int,
        scalar: Any = None,
        chunk: Chunk | None = None,
    ) -> None:
        self.kind = kind
        self.start = start
        self.end = end
        self.scalar = scalar
        self.chunk = chunk  # set in place of children until someone needs their positions
        self.key: Node | None = None
        self.children: Sequence[Node] = ()
        self.closed = True  # for a missing value: its colon is there

    @property
    def name(self) -> str:
        return str(self.key.scalar) if self.key else ""

    @property
    def outer_start(self) -> int:
        return self.key.start if self.key else self.start

    @property
    def is_container(self) -> bool:
        return self.kind in ("object", "array")

    def child(self, step: str | int) -> Node | None:
        if isinstance(step, int):
            return (
                self.children[step] if self.kind == "array" and step < len(self.children) else None
            )
        # As in every loader, the last of two equal keys wins.
        return next((c for c in reversed(self.children) if c.key and c.key.scalar == step), None)

    def span(self, part: Part) -> Span:
        if self.key and (part == "key" or (part == "head" and self.is_container)):
            return self.key.start, self.key.end
        if part != "value" and self.children:
            first = self.children[0].key
            return self.start, first.end if first else self.start + 1
        return self.start, self.end

    def value(self) -> Any:
        # A broken chunk would have to be parsed again.
        if self.chunk and (self.chunk.well_formed or not self.children):
            return self.chunk.value()
        if self.kind == "object":
            return {c.name: c.value() for c in self.children if c.kind != "missing"}
        if self.kind == "array":
            return [child.value() for child in self.children]
        return self.scalar


@dataclass
class Tree:
    root: Node
    problems: list[Problem] = field(default_factory=list)
    # Stretches whose meaning is a guess. Other findings there would only be echoes.
    damage: list[Span] = field(default_factory=list)

    def is_damaged(self, node: Node) -> bool:
        return any(start <= node.end and node.outer_start <= end for start, end in self.damage)


def keys_of(node: Node | None) -> frozenset[str]:
    """The keys of an object, and none of anything else."""
    if node and node.chunk:
        return frozenset(node.chunk.value())
    return frozenset(child.name for child in node.children if child.key) if node else frozenset()


def pointer(path: JsonPath) -> str:
    return "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in path)
