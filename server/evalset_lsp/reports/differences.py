"""Which words of two texts differ."""

import difflib
import re
from typing import NamedTuple

_WORDS = re.compile(r"\s+|[A-Za-z0-9_]+|.")
_MAX_WORDS = 4000  # comparing takes their square at worst


class Piece(NamedTuple):
    text: str
    differs: bool


def marked(text: str, other: str) -> list[Piece]:
    """`text`, cut where it starts or stops to differ from `other`."""
    ours, theirs = _WORDS.findall(text), _WORDS.findall(other)
    changes = difflib.SequenceMatcher(None, ours[:_MAX_WORDS], theirs[:_MAX_WORDS]).get_opcodes()
    cuts = [("".join(ours[i:j]), tag != "equal") for tag, i, j, _, _ in changes]
    pieces: list[Piece] = []
    for words, differs in [*cuts, ("".join(ours[_MAX_WORDS:]), False)]:
        piece = Piece(words, differs and not words.isspace())
        if pieces and pieces[-1].differs == piece.differs:
            pieces[-1] = Piece(pieces[-1].text + words, piece.differs)
        elif words:
            pieces.append(piece)
    return pieces
