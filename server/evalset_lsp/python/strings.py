"""Methods of strings and paths."""

from pathlib import Path
from string import Formatter

from evalset_lsp.python.values import (
    HOLE,
    UNKNOWN,
    Arguments,
    Const,
    FilePath,
    Method,
    Text,
    Value,
    concatenate,
    members,
    string,
)

_SAFE_WITH_HOLES = frozenset({"strip", "lstrip", "rstrip", "lower", "upper"})
_NEEDS_WHOLE_TEXT = frozenset({"title", "capitalize", "removeprefix", "removesuffix"})
_MAX_REPLACEMENTS = 1000


def call_on_text(text: Text, name: str, arguments: Arguments) -> Value:
    if name == "format":
        return _format(text, arguments)
    if name == "join":
        items, exact = members(arguments.get(0))
        return _joined(text, items) if exact else Text(HOLE)
    if arguments.open or arguments.keywords:
        return UNKNOWN
    given = [string(each) for each in arguments.positional]
    if name == "replace" and len(given) == 2 and given[0]:
        pieces = text.value.split(given[0], _MAX_REPLACEMENTS)
        if len(pieces) <= _MAX_REPLACEMENTS:
            return _joined(arguments.get(1), [Text(piece, text.sites) for piece in pieces])
    whole = HOLE not in text.value
    if None in given:
        return UNKNOWN
    try:
        if name in _SAFE_WITH_HOLES or (whole and name in _NEEDS_WHOLE_TEXT):
            return Text(getattr(text.value, name)(*given), text.sites)
        if whole and name in ("startswith", "endswith"):
            return Const(getattr(text.value, name)(*given))
    except TypeError:
        pass
    return UNKNOWN


def _joined(separator: Value, items: list[Value]) -> Value:
    return concatenate([part for item in items for part in (separator, item)][1:])


def _format(template: Text, arguments: Arguments) -> Value:
    parts: list[Value] = [Text("", template.sites)]
    automatic = 0
    try:
        for literal, name, specification, conversion in Formatter().parse(template.value):
            parts.append(Text(literal))
            if name is None:
                continue
            if not name:
                name, automatic = str(automatic), automatic + 1
            value = arguments.get(int(name)) if name.isdecimal() else arguments.keywords.get(name)
            parts.append(UNKNOWN if value is None or specification or conversion else value)
    except ValueError:
        return UNKNOWN
    return concatenate(parts)


def as_path(value: Value) -> Path | None:
    if isinstance(value, FilePath):
        return value.path
    text = string(value)
    return None if text is None else Path(text)


def path_attribute(owner: FilePath, name: str) -> Value:
    if name == "parent":
        return FilePath(owner.path.parent)
    return Text(getattr(owner.path, name)) if name in ("name", "stem") else Method(owner, name)


def call_on_path(owner: FilePath, name: str, arguments: Arguments) -> Value:
    if name in ("resolve", "absolute") and owner.path.is_absolute():
        return owner
    parts = [path for each in arguments.positional if (path := as_path(each))]
    if arguments.open or len(parts) < len(arguments.positional):
        return UNKNOWN
    if name == "joinpath":
        return FilePath(owner.path.joinpath(*parts))
    return FilePath(owner.path.parent.joinpath(*parts)) if name == "with_name" else UNKNOWN
