"""Other ways to write a value, for fixes that change its type and keep what it says."""

import json
from collections.abc import Callable, Iterator
from typing import Any

from evalset_lsp.document.document import Document


def retyped(value: Any, fits: Callable[[Any], bool]) -> Any:
    """The most direct rewriting of `value` that `fits`, or `None`."""
    return next(filter(fits, _rewritings(value)), None)


def _rewritings(value: Any) -> Iterator[Any]:
    if value is None:
        return
    is_wrapped = isinstance(value, list) and len(value) == 1 and value[0] is not None
    if is_wrapped:
        yield value[0]
    readings = list(_readings(value[0] if is_wrapped else value))
    yield from readings
    yield from ([each] for each in (value, *readings))
    if isinstance(value, list) and value and all(isinstance(each, str) for each in value):
        yield ", ".join(value)
    elif value and isinstance(value, list | dict):
        yield json.dumps(value, ensure_ascii=False)


def _readings(value: Any) -> Iterator[Any]:
    if isinstance(value, str):
        text = value.strip()
        document = Document(text.lower() if text.isalpha() else text)
        # A repeated key would be lost, and an infinite number cannot be written.
        if text and not document.problems() and _is_storable(parsed := document.value()):
            yield parsed
    elif isinstance(value, int | float):
        yield json.dumps(value)
        if value in (0, 1):
            yield int(value) if isinstance(value, bool) else bool(value)


def _is_storable(value: Any) -> bool:
    try:
        json.dumps(value, allow_nan=False, ensure_ascii=False).encode()
    except ValueError:
        return False
    return value is not None
