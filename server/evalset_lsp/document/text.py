"""Text with conversions between offsets and editor positions."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

Encoding = Literal["utf-8", "utf-16", "utf-32"]

# Only these end a line in LSP. U+2028 and its kin are ordinary characters.
_LINE_BREAK = re.compile(r"\r\n|\r|\n")
_MARK_SPACING = 8192


class Position(NamedTuple):
    line: int
    column: int


class Edit(NamedTuple):
    start: int
    end: int
    text: str


class Kept(NamedTuple):
    """How many characters at each end of a text its edits have left alone."""

    head: int
    tail: int

    def after(self, edit: Edit, length: int) -> "Kept":
        """`length` is that of the text which `edit` is made in."""
        return Kept(min(self.head, edit.start), min(self.tail, length - edit.end))


NOTHING_KEPT = Kept(0, 0)


class _Mark(NamedTuple):
    offset: int
    line: int
    column: int


class Text:
    """An immutable string. Known positions every few kilobytes keep conversions short."""

    def __init__(self, value: str, encoding: Encoding = "utf-32") -> None:
        self.value = value
        self.encoding = encoding
        self._marks = [_Mark(0, 0, 0)]

    def position(self, offset: int) -> Position:
        while self._marks[-1].offset + _MARK_SPACING < offset and self._add_mark():
            pass
        mark = self._marks[bisect_right(self._marks, offset, key=lambda m: m.offset) - 1]
        return Position(*self._advance(mark, offset)[1:])

    def offset(self, line: int, column: int) -> int:
        """The offset of a position, held to the end of its line and of the text."""
        while self._marks[-1][1:] < (line, column) and self._add_mark():
            pass
        index = bisect_right(self._marks, (line, column), key=lambda m: m[1:])
        offset, at_line, at_column = self._marks[max(index - 1, 0)]
        if line > at_line:
            end = self._marks[index].offset if index < len(self._marks) else len(self.value)
            piece = self.value[offset:end]
            if "\r" in piece:
                piece = piece.replace("\r\n", " \n").replace("\r", "\n")
            lines = piece.split("\n", min(line - at_line, len(piece)))
            if len(lines) <= line - at_line:
                return len(self.value)
            offset, at_column = end - len(lines[-1]), 0
        remaining = max(column - at_column, 0)
        piece = _LINE_BREAK.split(self.value[offset : offset + remaining], maxsplit=1)[0]
        if piece.isascii():
            return offset + len(piece)
        for character in piece:
            remaining -= self._width(character)
            if remaining < 0:
                break
            offset += 1
        return offset

    def edited(self, edit: Edit) -> "Text":
        start, end, inserted = edit
        text = Text("".join((self.value[:start], inserted, self.value[end:])), self.encoding)
        text._marks += self._marks[1 : bisect_left(self._marks, start, key=lambda m: m.offset)]
        later = self._marks[bisect_right(self._marks, end, key=lambda m: m.offset) :]
        if later and len(inserted) < _MARK_SPACING:
            shift, old = len(inserted) - (end - start), later[0]
            new = text._advance(text._marks[-1], old.offset + shift)
            lines, columns = new.line - old.line, new.column - old.column
            text._marks += [
                _Mark(offset + shift, line + lines, column + columns * (line == old.line))
                for offset, line, column in later
            ]
        return text

    def _add_mark(self) -> bool:
        offset = self._marks[-1].offset + _MARK_SPACING
        if offset >= len(self.value):
            return False
        offset += self.value.startswith("\r\n", offset - 1)
        self._marks.append(self._advance(self._marks[-1], offset))
        return True

    def _advance(self, mark: _Mark, offset: int) -> _Mark:
        piece = self.value[mark.offset : offset]
        breaks = piece.count("\n")
        if "\r" in piece:
            breaks += piece.count("\r") - piece.count("\r\n")
        if not breaks:
            return _Mark(offset, mark.line, mark.column + self._width(piece))
        last_line = piece[max(piece.rfind("\n"), piece.rfind("\r")) + 1 :]
        return _Mark(offset, mark.line + breaks, self._width(last_line))

    def _width(self, piece: str) -> int:
        if self.encoding == "utf-32" or piece.isascii():
            return len(piece)
        if self.encoding == "utf-8":
            return len(piece.encode("utf-8", "surrogatepass"))
        return len(piece.encode("utf-16-le", "surrogatepass")) // 2


def apply_edits(text: str, edits: Iterable[Edit]) -> str:
    """`text` after edits that do not overlap."""
    pieces, position = [], 0
    for start, end, inserted in sorted(edits, key=lambda edit: edit[:2]):
        pieces += [text[position:start], inserted]
        position = end
    return "".join((*pieces, text[position:]))


def shared_ends(old: Sequence[object], new: Sequence[object]) -> tuple[int, int]:
    """How many characters or lines both start with, and how many of the rest both end with."""

    def shared(one: Sequence[object], other: Sequence[object]) -> int:
        differing = (i for i, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
        return next(differing, min(len(one), len(other)))

    head = shared(old, new)
    return head, shared(old[head:][::-1], new[head:][::-1])


def line_start(text: str, offset: int) -> int:
    after_newline = text.rfind("\n", 0, offset) + 1
    return text.rfind("\r", after_newline, offset) + 1 or after_newline


_INDENT = re.compile(r"[ \t]*")


def indentation(text: str, offset: int) -> str:
    """The leading blanks of the line that holds `offset`."""
    start = line_start(text, offset)
    match = _INDENT.match(text, start, offset)
    return match[0] if match else ""


def starts_line(text: str, offset: int) -> bool:
    """Whether only blanks precede `offset` on its line."""
    while offset and text[offset - 1] in " \t":
        offset -= 1
    return not offset or text[offset - 1] in "\r\n"
