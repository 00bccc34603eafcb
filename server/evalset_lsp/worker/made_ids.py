"""Ids that a tool makes up anew in each run, such as `T-39058` or `re_JLb4iAR4JmX2k6`.

`T-39058` could as well name something real, so it counts only in the result of a *maker*: a tool
that draws on chance or the clock, or creates things in the world.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any

_TOKEN = re.compile(r"[0-9A-Za-z]+(?:[-_][0-9A-Za-z]+)*")
_PREFIX = re.compile(r"(?:[A-Za-z]{1,10}[-_])*")
_ID_KEY = re.compile(r"(?i:(?:^|_)(?:id|ref|reference|number|confirmation_code))$|[a-z]Id$")
_SHORTEST, _SHORTEST_UNPREFIXED, _SHORTEST_RANDOM = 3, 6, 8


def ids_in(result: Any, *, is_maker: bool) -> list[str]:
    return [
        token
        for key, text in _leaves(result).values()
        for token in _TOKEN.findall(text)
        if _is_id(token, key if token == text else "", is_maker)
    ]


def pairs(old: Any, new: Any, *, is_maker: bool) -> dict[str, str]:
    """The ids that stand in the same place in two results of a tool, and differ."""
    found, now = dict[str, str](), _leaves(new)
    for path, (key, text) in _leaves(old).items():
        other = now.get(path, (key, text))[1]
        if text != other and _TOKEN.split(text) == _TOKEN.split(other):
            for a, b in zip(_TOKEN.findall(text), _TOKEN.findall(other), strict=True):
                is_one = any(_is_id(each, key if a == text else "", is_maker) for each in (a, b))
                is_alike = _prefix(a) == _prefix(b) and abs(len(a) - len(b)) <= 1
                found |= {a: b} if a != b and is_one and is_alike else {}
    return found


def pattern(made: str) -> str:
    """For the others of its kind."""
    prefix = _prefix(made)
    kinds = (r"\d+" if each.isdigit() else "[0-9A-Za-z]+" for each in _parts(made[len(prefix) :]))
    return prefix + "[-_]".join(kinds)


def swapped(value: Any, ids: Mapping[str, str]) -> Any:
    """A JSON value with each id replaced wherever it stands by itself."""
    if not ids:
        return value
    if isinstance(value, dict):
        return {ids.get(key, key): swapped(each, ids) for key, each in value.items()}
    if isinstance(value, list):
        return [swapped(each, ids) for each in value]
    if type(value) is int and ids.get(str(value), "").isdigit():
        return int(ids[str(value)])
    return _TOKEN.sub(lambda m: ids.get(m[0], m[0]), value) if isinstance(value, str) else value


def _is_id(token: str, key: str, is_maker: bool) -> bool:
    prefix = _prefix(token)
    rest = "".join(_parts(token[len(prefix) :]))
    is_mixed = not (rest.isdigit() or rest.isalpha())
    is_scrambled = len(re.findall("[a-z][A-Z]", rest)) > 1 and bool(_ID_KEY.search(key))
    if prefix and len(rest) >= _SHORTEST_RANDOM and (is_mixed or is_scrambled):
        return True
    if not is_maker or len(rest) < _SHORTEST:
        return False
    if _ID_KEY.search(key):
        return len(token) > _SHORTEST
    return not rest.isalpha() if prefix else is_mixed and _is_one_long_word(token)


def _is_one_long_word(token: str) -> bool:
    return token.isalnum() and len(token) >= _SHORTEST_UNPREFIXED


def _prefix(token: str) -> str:
    match = _PREFIX.match(token)
    return match[0] if match else ""


def _parts(token: str) -> list[str]:
    return re.split("[-_]", token)


def _leaves(value: Any) -> dict[tuple[Any, ...], tuple[str, str]]:
    """By path, each string and whole number, with the key that it stands under."""

    def walk(each: Any, path: tuple[Any, ...], key: str) -> Iterator[Any]:
        if isinstance(each, dict):
            for name, member in each.items():
                yield from walk(member, (*path, name), name)
        elif isinstance(each, list):
            for index, item in enumerate(each):
                yield from walk(item, (*path, index), key)
        elif type(each) in (str, int):
            yield path, (key, str(each))

    return dict(walk(value, (), ""))
