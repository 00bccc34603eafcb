"""What a YAML node knows besides its value: how it is written."""

from __future__ import annotations

from typing import Any, Literal

from evalset_lsp.document.nodes import Node, Part, Span
from evalset_lsp.document.text import line_start

# "block" is an indented list or object, or a string under | or >.
Form = Literal["plain", "quoted", "block", "flow", "alias"]


class YamlNode(Node):
    """`children` make its value, and may stand at an anchor. `written` are those in its text."""

    __slots__ = ("entry_start", "form", "height", "parent", "size", "target", "written")

    def __init__(
        self,
        kind: Literal["object", "array", "string", "scalar", "missing"],
        start: int,
        end: int,
        form: Form,
        scalar: Any = None,
    ) -> None:
        super().__init__(kind, start, end, scalar)
        self.form = form
        self.closed = form in ("quoted", "flow")
        self.written: list[YamlNode] = []
        self.parent: YamlNode | None = None
        self.target = self  # the anchored node, for an alias
        self.entry_start = start  # of its key, or of its dash
        self.size = self.height = 1  # with aliases expanded

    @property
    def is_empty(self) -> bool:
        return self.start == self.end

    @property
    def is_block(self) -> bool:
        return self.is_container and self.form == "block"

    def span(self, part: Part) -> Span:
        if self.is_empty or (self.form == "block" and self.key and part == "head"):
            return (self.key.start, self.key.end) if self.key else (self.entry_start, self.end)
        if self.form == "alias" and not (self.key and part == "key"):
            return self.start, self.end
        if part == "value" or self.key or not self.written:
            return super().span(part)
        first = self.written[0].key
        return self.start, first.end if first else self.start + 1


def column(text: str, offset: int) -> int:
    start = line_start(text, offset)
    return offset - start - (start == 0 and offset > 0 and text.startswith("\ufeff"))


def line_end(text: str, offset: int) -> int:
    ends = (text.find(mark, offset) for mark in "\r\n")
    return min((end for end in ends if end >= 0), default=len(text))
