"""Parses a file's outer levels and splits its top-level lists into chunks."""

import json
import re

from evalset_lsp.document.chunks import Chunk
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
    """`known` holds the chunks of an earlier version of the text, by start offset."""

    def __init__(self, text: str, known: dict[int, Chunk], shift: int) -> None:
        super().__init__(text)
        self.chunks: dict[int, Chunk] = {}
        self._known = known
        self._known_by_text: dict[str, Chunk] | None = None
        self._shift = shift
        self._misses = 0
        self._broken: dict[int, Node] = {}  # as they were parsed to find their end

    def items(self, children: list[Node]) -> None:
        text, start, depth = self.text, self.position, self.depth
        if text[start] != "{" or depth > 2 or (depth == 2 and self._open[0] == "]"):
            super().items(children)
            return
        known, chunks, moved = self._known, self.chunks, 0
        while True:
            # A chunk has moved if it is past the edit, which it most likely is if the last one was.
            chunk = known.get(start - moved)
            if not (chunk and chunk.well_formed and text.startswith(chunk.text, start)):
                moved = self._shift - moved
                chunk = known.get(start - moved)
                if not (chunk and chunk.well_formed and text.startswith(chunk.text, start)):
                    chunk = None
            if chunk is None or chunk.depth != depth:
                chunk = self._read(start, children)
            end = start + len(chunk.text)
            separator = _NEXT_OBJECT.match(text, end)
            if not separator and chunk.well_formed and _SPILL.match(text, end):
                chunk = self._read_broken(start, children)
                end = start + len(chunk.text)
                separator = _NEXT_OBJECT.match(text, end)
            chunks[start] = chunk
            children.append(node := Node("object", start, end, None, chunk))
            if (
                not chunk.well_formed
                and (parsed := self._broken[start]).closed
                and parsed.end <= end
            ):
                node.children = parsed.children  # the cursor is probably here
            if not separator:
                self.position = end
                return
            start = separator.end()

    def _read(self, start: int, siblings: list[Node]) -> Chunk:
        # A window, since a decoding error counts every line before it.
        size = _FIRST_WINDOW
        while True:
            window = self.text[start : start + size]
            try:
                return self._chunk(window[: _DECODER.raw_decode(window)[1]], well_formed=True)
            except json.JSONDecodeError as error:
                cut_short = error.pos > size - 16 or error.msg.startswith("Unterminated")
                if not cut_short or len(window) < size:
                    break
            except (ValueError, RecursionError):
                break
            size *= 32
        return self._read_broken(start, siblings)

    def _read_broken(self, start: int, siblings: list[Node]) -> Chunk:
        bound = self._next_sibling(start, siblings)
        parser = Parser(self.text, start, bound or self.end, self.depth)
        node = self._broken[start] = parser.value()
        end = node.end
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
        return self._chunk(piece, well_formed=False)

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

    def _chunk(self, text: str, *, well_formed: bool) -> Chunk:
        # One miss is the object being typed in; more mean that objects have moved.
        self._misses += 1
        if self._misses > 1 and self._known:
            if self._known_by_text is None:
                self._known_by_text = {chunk.text: chunk for chunk in self._known.values()}
            known = self._known_by_text.get(text)
            if known and (known.depth, known.well_formed) == (self.depth, well_formed):
                return known
        return Chunk(text, self.depth, well_formed=well_formed)
