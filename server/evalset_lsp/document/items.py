"""The objects of a file's top-level lists, and which of them an edit has left as they were."""

from bisect import bisect_left, bisect_right
from functools import cached_property
from operator import attrgetter
from typing import cast

from evalset_lsp.document.chunks import Chunk
from evalset_lsp.document.nodes import Node
from evalset_lsp.document.text import Kept

_START, _END = attrgetter("start"), attrgetter("end")
_SAMPLED = 2000  # characters at each end of a text, since an image would take long to hash


class Items:
    """In the order of the text. A row is a series of well-formed ones with only commas between."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.row_ends: list[int] = []
        self.broken: list[Chunk] = []

    def end_row(self) -> None:
        self.row_ends.append(len(self.nodes))


class Earlier:
    """The items of a text of `length`, for a newer one that is longer by `shift`."""

    def __init__(self, items: Items, length: int, shift: int, kept: Kept) -> None:
        self._items = items
        self._shift = shift
        self._head, self._tail_start = kept.head, length - kept.tail
        self._first_touched = bisect_right(items.nodes, self._head, key=_END)
        self._first_in_tail = bisect_left(items.nodes, self._tail_start, key=_START)

    def row_from(self, start: int, depth: int) -> list[Node]:
        """As much of a row as still stands at `start`, in the newer text's offsets."""
        nodes, row_ends = self._items.nodes, self._items.row_ends
        if start < self._head:
            shift, low, high = 0, 0, self._first_touched
        else:
            shift, low, high = self._shift, self._first_in_tail, len(nodes)
        first = bisect_left(nodes, start - shift, low, high, key=_START)
        if first == high or nodes[first].start != start - shift:
            return []
        chunk = chunk_of(nodes[first])
        if not chunk.well_formed or chunk.depth != depth:
            return []
        row = nodes[first : min(high, row_ends[bisect_right(row_ends, first)])]
        if not shift:
            return row
        return [Node("object", n.start + shift, n.end + shift, None, n.chunk) for n in row]

    def chunk(self, text: str, depth: int, *, well_formed: bool) -> Chunk:
        """For an object that is in no such row. It may have only moved, or be broken as before."""
        known = self._loose.get(_sample(text))
        if known and (known.text, known.depth, known.well_formed) == (text, depth, well_formed):
            return known
        return Chunk(text, depth, well_formed=well_formed)

    @cached_property
    def _loose(self) -> dict[tuple[int, str, str], Chunk]:
        touched = self._items.nodes[self._first_touched : self._first_in_tail]
        return {_sample(each.text): each for each in (*map(chunk_of, touched), *self._items.broken)}


def chunk_of(item: Node) -> Chunk:
    return cast(Chunk, item.chunk)


def _sample(text: str) -> tuple[int, str, str]:
    return len(text), text[:_SAMPLED], text[-_SAMPLED:]
