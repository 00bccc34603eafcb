"""Finds lines that no editor pins to the top of its window.

Sticky scroll keeps a picture of each line that opens a block, and VS Code does not redraw the
hints in it. A verdict there would outlast its result.
"""

import re

from evalset_lsp.document.text import line_start

_LINE = re.compile(r"[^\r\n]*")
_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"?|[\[\]{}]')
_NEXT_LINE = re.compile(r"[^\r\n]*[\r\n]\s*")
_LINE_REST = re.compile(r"(?:[ \t]*,)?(?=[ \t]*(?:[\r\n]|\Z))")


def after_comma(text: str, offset: int) -> int:
    """A label reads best at the end of its line, if only a comma lies between."""
    rest = _LINE_REST.match(text, offset)
    return rest.end() if rest else offset


class UnpinnedLines:
    def __init__(self, text: str) -> None:
        self._text = text
        self._opens: dict[int, bool] = {}  # by a line's start, since one line may hold every case

    def place(self, offset: int, limit: int) -> int | None:
        """`offset`, or else the end of the first such line that starts before `limit`."""
        text = self._text
        if not self._opens_a_block(line_start(text, offset)):
            return after_comma(text, offset)
        while (skipped := _NEXT_LINE.match(text, offset)) and (offset := skipped.end()) < limit:
            if not self._opens_a_block(offset):
                return offset + len(self._line(offset))
        return None

    def _line(self, start: int) -> str:
        match = _LINE.match(self._text, start)
        return match[0].rstrip() if match else ""

    def _opens_a_block(self, start: int) -> bool:
        if start not in self._opens:
            line, depth = self._line(start), 0
            for token in _TOKEN.findall(line):
                depth = max(depth + (token in ("{", "[")) - (token in ("}", "]")), 0)
            self._opens[start] = depth > 0 or line.endswith(":")
        return self._opens[start]
