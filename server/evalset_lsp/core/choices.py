"""Records settings in `pyproject.toml`."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from evalset_lsp.core.configuration import settings_file
from evalset_lsp.core.files import Files
from evalset_lsp.core.findings import NewFile, Replacement
from evalset_lsp.core.location import Location
from evalset_lsp.core.project import project_root
from evalset_lsp.document.text import Text, shared_ends

Value = str | float | list[str] | Mapping[str, float] | None  # a mapping adds to its table
Values = Mapping[str, Path | Value]


def record_choice(
    files: Files, path: Path, values: Values, *, for_all: bool = False
) -> NewFile | Replacement:
    """The edit that gives the set at `path`, or all sets, these settings. `None` takes one away.

    Raises `ValueError`, with a message for the user, if the file cannot take them.
    """
    pyproject = settings_file(files, path) or project_root(files, path.parent) / "pyproject.toml"
    try:
        old = files.read(pyproject) if files.is_file(pyproject) else None
    except OSError as error:
        raise ValueError(f"Cannot read {pyproject}: {error.strerror or error}.") from None

    def written(value: Path | Value) -> Value:
        if isinstance(value, Path) and value.anchor == pyproject.anchor:
            value = Path(os.path.relpath(value, pyproject.parent))
        return value.as_posix() if isinstance(value, Path) else value

    key, given = str(written(path)), {name: written(value) for name, value in values.items()}
    try:
        new = _with_choice(old or "", None if for_all else key, given)
    except (ValueError, TypeError, AttributeError) as error:
        raise ValueError(f"{pyproject} cannot take the choice. Mend it first: {error}") from None
    return NewFile(pyproject, new) if old is None else _difference(pyproject, old, new)


def _with_choice(text: str, key: str | None, values: Mapping[str, Value]) -> str:
    import tomlkit  # slow to import, and only an edit needs it
    from tomlkit.items import InlineTable

    is_crlf = 0 < text.count("\r\n") == text.count("\n")
    document = tomlkit.parse(text.replace("\r\n", "\n") if is_crlf else text)
    steps = ("tool", "evalset-lsp", "sets", key) if key else ("tool", "evalset-lsp")
    tables: list[Any] = [document]
    for step in steps:
        if step not in tables[-1]:
            is_inline = isinstance(tables[-1], InlineTable)
            is_above = step != steps[-1]
            tables[-1][step] = tomlkit.inline_table() if is_inline else tomlkit.table(is_above)
        tables.append(tables[-1][step])
    for name, value in values.items():
        if value is None:
            tables[-1].pop(name, None)
        elif isinstance(value, Mapping):
            if name not in tables[-1]:
                tables[-1][name] = tomlkit.inline_table()
            tables[-1][name].update(value)
        else:
            tables[-1][name] = value
    # tomlkit misplaces a table below a dotted key.
    if tomllib.loads(tomlkit.dumps(document)) != document.unwrap():
        raise ValueError("give [tool.evalset-lsp] a heading of its own.")
    if not tables[-1]:
        del tables[-2][key]
    new = tomlkit.dumps(document) or "[tool.evalset-lsp.sets]\n"  # an empty file would mark a root
    return new.replace("\n", "\r\n") if is_crlf else new


def _difference(path: Path, old: str, new: str) -> Replacement:
    """Whole lines, and only those that differ."""
    before, after = old.splitlines(keepends=True), new.splitlines(keepends=True)
    head, tail = shared_ends(before, after)
    start, end = (len("".join(before[:count])) for count in (head, len(before) - tail))
    lines = Text(old)
    place = Location(path, *lines.position(start), *lines.position(end))
    return Replacement(place, "".join(after[head : len(after) - tail]))
