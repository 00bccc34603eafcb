"""Parses a file's outer levels and splits its top-level lists into chunks."""

import json
import re

from evalset_lsp.document.items import Earlier, Items, chunk_of
from evalset_lsp.document.nodes import Node
from evalset_lsp.document.parser import Parser
from evalset_lsp.document.text import indentation, starts_line

_DECODER = json.JSONDecoder()
_FIRST_WINDOW = 8192
_NEXT_OBJECT = re.compile(r"[ \t\r\n]*,[ \t\r\n]*(?=\{)")
# What follows an object that a stray brace closed too early.
_SPILL = re.compile(r'\s*(?:[}\[:]|,?\s*"[^"\r\n]*"\s*:)')
_FIRST_KEY = re.compile(r'\{\s*("\w+")\s*:')
_FIRST_INNER_INDENT = re.compile(r"[^\r\n]{0,2000}[\r\n]+([ \t]*)(\S)")


class Splitter(Parser):
    def __init__(self, text: str, earlier: Earlier) -> None:
        super().__init__(text)
        self.found = Items()
        self._earlier = earlier

    def items(self, children: list[Node]) -> None:
        text, start, depth = self.text, self.position, self.depth
        if text[start] != "{" or depth > 2 or (depth == 2 and self._open[0] == "]"):
            super().items(children)
            return
        found = self.found
        while True:
            if row := self._earlier.row_from(start, depth):
                node = row.pop()  # what follows this one may have changed
                children += row
                found.nodes += row
            else:
                node = self._read(start, children)
            separator = _NEXT_OBJECT.match(text, node.end)
            if not separator and chunk_of(node).well_formed and _SPILL.match(text, node.end):
                node = self._read_broken(node.start, children)
                separator = _NEXT_OBJECT.match(text, node.end)
            if not chunk_of(node).well_formed:
                found.end_row()
                found.broken.append(chunk_of(node))
            children.append(node)
            found.nodes.append(node)
            if not separator:
                found.end_row()
                self.position = node.end
                return
            start = separator.end()

    def _read(self, start: int, siblings: list[Node]) -> Node:
        # A window, since a decoding error counts every line before it.
        size = _FIRST_WINDOW
        while True:
            window = self.text[start : start + size]
            try:
                return self._item(start, window[: _DECODER.raw_decode(window)[1]], well_formed=True)
            except json.JSONDecodeError as error:
                cut_short = error.pos > size - 16 or error.msg.startswith("Unterminated")
                if not cut_short or len(window) < size:
                    break
            except (ValueError, RecursionError):
                break
            size *= 32
        return self._read_broken(start, siblings)

    def _read_broken(self, start: int, siblings: list[Node]) -> Node:
        bound = self._next_sibling(start, siblings)
        parser = Parser(self.text, start, bound or self.end, self.depth)
        parsed = parser.value()
        end = parsed.end
        if bound and (parser.damage or _SPILL.match(self.text, end, bound)):
            end, parser.lost = bound, True
        elif parser.lost:
            self.lost = True
            self.damage.append((0, self.end))
        piece = self.text[start:end]
        if parser.lost and bound:
            # The comma before the next object separates the two, unless the user is typing there.
            trimmed = piece.rstrip()
            piece = trimmed[:-1] if trimmed.endswith(",") and self.text[bound] == "{" else piece
            self.unsure_end = start + len(piece)
        node = self._item(start, piece, well_formed=False)
        if parsed.closed and parsed.end <= node.end:
            node.children = parsed.children  # the cursor is probably here
        return node

    def _next_sibling(self, start: int, siblings: list[Node]) -> int | None:
        """Where a broken object must end, so that it cannot damage the ones after it."""
        indent = indentation(self.text, start) if starts_line(self.text, start) else None
        below = _FIRST_INNER_INDENT.match(self.text, start)
        if indent is not None and below and (len(below[1]) > len(indent) or below[2] in "{}]"):
            sibling = rf'{indent}(?:\}},\s*)?(?=\{{(?:[ \t]*[\r\n]| ?["}}]))'
            closer = r"[\]}]" if indent else r"\]"
            list_end = rf"[ \t]{{0,{max(len(indent) - 1, 0)}}}(?={closer}[\]}},]*[ \t]*\r?$)"
            pattern = re.compile(rf"\n(?:{sibling}|{list_end})", re.MULTILINE)
            found = pattern.search(self.text, start)
            return found.end() if found else None
        for candidate in (*(sibling.start for sibling in siblings[-1:]), start):
            if key := _FIRST_KEY.match(self.text, candidate):
                found = re.compile(rf"\{{\s*{key[1]}\s*:").search(self.text, start + 1)
                return found.start() if found else None
        return None

    def _item(self, start: int, text: str, *, well_formed: bool) -> Node:
        chunk = self._earlier.chunk(text, self.depth, well_formed=well_formed)
        return Node("object", start, start + len(text), None, chunk)
