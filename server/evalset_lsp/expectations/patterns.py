"""Regular expressions that cannot hang.

Python's own engine backtracks, and no timeout can interrupt it on every platform. So it only
parses the pattern and tests single characters. Here all positions advance at once, as the bits
of one integer.
"""

import functools
import importlib
import re
import sys
import warnings
from collections.abc import Iterator
from typing import Any

_NAMES = (
    ("re._parser", "re._compiler") if sys.version_info >= (3, 11) else ("sre_parse", "sre_compile")
)
_parser, _compiler = map(importlib.import_module, _NAMES)

MAX_LENGTH = 1000
_MAX_WORK = 1_500_000  # steps on a short text: about a second
_CHARACTERS = ("LITERAL", "NOT_LITERAL", "ANY", "IN")
_UNSUPPORTED = {
    "GROUPREF": "a back-reference",
    "GROUPREF_EXISTS": "a conditional group",
    "ATOMIC_GROUP": "an atomic group",
    "POSSESSIVE_REPEAT": "a possessive repeat",
}


class PatternError(ValueError):
    """The message completes "The pattern ..."."""


@functools.lru_cache(maxsize=256)
def parsed(pattern: str) -> Any:
    """Raises `PatternError`."""
    if len(pattern) > MAX_LENGTH:
        raise PatternError(f"is longer than {MAX_LENGTH} characters")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = _parser.parse(pattern)
        names = {str(operation) for operation in _operations(tree)}
    except (re.error, OverflowError, RecursionError, ValueError) as error:
        raise PatternError(f"is not a regular expression: {error}") from None
    for name in sorted(names & _UNSUPPORTED.keys()):
        raise PatternError(f"holds {_UNSUPPORTED[name]}, which could take without end")
    return tree


def search(pattern: str, text: str) -> bool:
    """As `re.search`. Raises `PatternError`."""
    tree = parsed(pattern)
    scan = _Scan(text)
    return bool(scan.sequence(tree, scan.everywhere, tree.state.flags, forward=True))


def _operations(value: Any) -> Iterator[Any]:
    if isinstance(value, _parser.SubPattern):
        for operation, argument in value:
            yield operation
            yield from _operations(argument)
    elif isinstance(value, (tuple, list)):
        for each in value:
            yield from _operations(each)


class _Scan:
    """Bit `i` of a set of positions stands for the place before character `i`."""

    def __init__(self, text: str) -> None:
        self.everywhere = (1 << (len(text) + 1)) - 1
        self._text = text
        self._masks: dict[int, int] = {}
        self._work = 0

    def sequence(self, nodes: Any, positions: int, flags: int, forward: bool) -> int:
        for node in nodes.data if forward else reversed(nodes.data):
            if positions:
                positions = self._step(node, positions, flags, forward)
        return positions

    def _step(self, node: Any, positions: int, flags: int, forward: bool) -> int:
        self._spend(1 + len(self._text) // 5000)
        name, argument = str(node[0]), node[1]
        if name in _CHARACTERS:
            mask = self._mask(node, flags)
            return (positions & mask) << 1 if forward else (positions >> 1) & mask
        if name == "SUBPATTERN":
            _, added, removed, inner = argument
            kept = flags & ~re.UNICODE if added & re.ASCII else flags
            return self.sequence(inner, positions, (kept | added) & ~removed, forward)
        if name == "BRANCH":
            ends = (self.sequence(each, positions, flags, forward) for each in argument[1])
            return functools.reduce(int.__or__, ends)
        if name in ("MAX_REPEAT", "MIN_REPEAT"):
            return self._repeat(argument, positions, flags, forward)
        if name in ("ASSERT", "ASSERT_NOT"):
            if id(node) not in self._masks:
                is_behind = argument[0] < 0
                self._masks[id(node)] = self.sequence(
                    argument[1], self.everywhere, flags, is_behind
                )
            return positions & (
                self._masks[id(node)] if name == "ASSERT" else ~self._masks[id(node)]
            )
        return positions & self._mask(node, flags)  # an anchor

    def _repeat(self, argument: Any, positions: int, flags: int, forward: bool) -> int:
        least, most, inner = argument
        for _ in range(least):
            before, positions = positions, self.sequence(inner, positions, flags, forward)
            if positions == before:
                break
        reached, left = positions, most - least
        while positions and left:
            positions = self.sequence(inner, positions, flags, forward) & ~reached
            reached, left = reached | positions, left - 1
        return reached

    def _mask(self, node: Any, flags: int) -> int:
        """Where one character or anchor matches."""
        if id(node) not in self._masks:
            self._spend(len(self._text) // 8)
            state = _parser.State()
            state.flags = flags
            bits = bytearray(b"0" * (len(self._text) + 1))
            for match in _compiler.compile(_parser.SubPattern(state, [node])).finditer(self._text):
                bits[match.start()] = ord("1")
            self._masks[id(node)] = int(bits[::-1], 2)
        return self._masks[id(node)]

    def _spend(self, work: int) -> None:
        self._work += work
        if self._work > _MAX_WORK:
            raise PatternError("takes too long on this text")
