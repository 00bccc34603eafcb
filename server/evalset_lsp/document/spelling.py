"""The two spellings of a key, and the nearest known word to a misspelt one."""

import difflib
import functools
import itertools
import re
from collections.abc import Container, Iterable


@functools.lru_cache(maxsize=1024)
def camel(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])_([a-z0-9])", lambda match: match[1].upper(), name)


@functools.lru_cache(maxsize=1024)
def snake(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])([A-Z])", r"_\1", name).lower()


def nearest(word: str, known: Iterable[str], cutoff: float = 0.75) -> str | None:
    """The known word that `word` is most likely a slip for. Case and separators do not count."""
    by_letters: dict[str, str] = {}
    for candidate in known:
        by_letters.setdefault(_letters(candidate), candidate)
    matches = difflib.get_close_matches(_letters(word[:200]), by_letters, n=1, cutoff=cutoff)
    return by_letters[matches[0]] if matches else None


def unused(name: str, taken: Container[str | None], numbers: Iterable[int] | None = None) -> str:
    """`name` with the first number that makes it new."""
    stem = re.sub(r"_\d+$", "", name)
    return next(new for n in numbers or itertools.count(2) if (new := f"{stem}_{n}") not in taken)


def _letters(word: str) -> str:
    return re.sub(r"[-_\s]", "", word).lower()
