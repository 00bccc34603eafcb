"""How much two values differ, so that work which a difference cannot affect is not redone."""

import dataclasses
from collections.abc import Iterable
from enum import IntEnum
from typing import Annotated, Any

from evalset_lsp.core.location import Location

# The type of a dataclass's field that people read, and that no finding may depend on.
Prose = Annotated[str, "prose"]


class Detail(IntEnum):
    """Each includes those before it."""

    FACTS = 0
    POSITIONS = 1  # the lines and columns of each `Location`
    PROSE = 2


def difference(old: object, new: object) -> Detail | None:
    """The least detail in which the two differ. Dataclasses are compared field by field."""
    found: Detail | None = None
    pending: list[tuple[Any, Any]] = [(old, new)]
    # Agents refer to each other, and it counts whether two of them are one object.
    partners: dict[int, int] = {}
    reverse: dict[int, int] = {}
    while pending:
        a, b = pending.pop()
        if a is b:
            continue
        if type(a) is not type(b):
            return Detail.FACTS
        if isinstance(a, Location):
            if a.path != b.path:
                return Detail.FACTS
            found = found if a == b else Detail.POSITIONS
        elif isinstance(a, tuple | list | dict):
            if len(a) != len(b):
                return Detail.FACTS
            pending += zip(_items(a), _items(b), strict=True)
        elif dataclasses.is_dataclass(a) and not isinstance(a, type) and not _reads_later(a):
            if type(a).__eq__ is object.__eq__:
                if partners.get(id(a)) == id(b):
                    continue
                if id(a) in partners or id(b) in reverse:
                    return Detail.FACTS
                partners[id(a)], reverse[id(b)] = id(b), id(a)
            for field in dataclasses.fields(a):
                pair = getattr(a, field.name), getattr(b, field.name)
                if field.type is not Prose:
                    pending.append(pair)
                elif found is None and pair[0] != pair[1]:
                    found = Detail.PROSE
        elif a != b:
            return Detail.FACTS
    return found


def _items(container: Any) -> Iterable[object]:
    return container.items() if isinstance(container, dict) else container


def _reads_later(value: object) -> bool:
    """What can still read the project holds more than its fields say."""
    return hasattr(value, "files")
