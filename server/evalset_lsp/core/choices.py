"""Records and changes settings in `pyproject.toml`."""

import json
import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from evalset_lsp.core.configuration import Choice, Layer, matches, settings_file
from evalset_lsp.core.files import Files
from evalset_lsp.core.findings import NewFile, Replacement
from evalset_lsp.core.location import Location
from evalset_lsp.core.project import project_root, read_toml
from evalset_lsp.document.ref import Ref
from evalset_lsp.document.spelling import snake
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


def renamed_mocks(files: Files, sets: Mapping[Path, bool], old: str, new: str) -> list[Replacement]:
    """In `mock_tools`. `sets` tells of each set whether the renamed tool is its agent's.

    Raises `ValueError` if one list serves agents of both kinds, since no run would take it.
    """
    found = []
    for place, covered in _written(files, list(sets), "mock_tools", old):
        kinds = {sets[each] for each in covered}
        if len(kinds) > 1:
            raise ValueError(
                f'Another agent\'s "{old}" is mocked by the same setting. In {place.path.name}, '
                "set `mock_tools` for each folder under `sets`, then rename."
            )
        found += [Replacement(place, new)] if True in kinds else []
    return found


def renamed_mark(files: Files, sets: list[Path], old: str, new: str) -> list[Replacement]:
    """In the `thresholds` that hold for these sets."""
    found = []
    for place, covered in _written(files, sets, "thresholds", old):
        line = (files.text(place.path) or "").split("\n")[place.line]
        is_bare = not line[: place.column].endswith(("'", '"'))
        found += [Replacement(place, toml_key(new) if is_bare else new)] if covered else []
    return found


def toml_key(name: str) -> str:
    return name if re.fullmatch(r"[\w-]+", name, re.ASCII) else json.dumps(name)


def _written(
    files: Files, sets: list[Path], setting: str, name: str
) -> Iterator[tuple[Location, list[Path]]]:
    """Each place of a name in a setting, with the sets that its table is for."""
    for pyproject in dict.fromkeys(filter(None, (settings_file(files, each) for each in sets))):
        text = Text(files.text(pyproject) or "")
        own = [each for each in sets if settings_file(files, each) == pyproject]
        before = list(_values(read_toml(files, pyproject), setting, pyproject.parent, own))
        for word in re.finditer(rf"(?<![\w-]){re.escape(name)}(?![\w-])", text.value):
            # No TOML parser gives positions, so each place is changed to see what it belongs to.
            try:
                tables = tomllib.loads(f"{text.value[: word.end()]}_{text.value[word.end() :]}")
            except tomllib.TOMLDecodeError:
                continue
            after = _values(tables, setting, pyproject.parent, own)
            for (was, covered), (now, _) in zip(before, after, strict=False):
                if isinstance(was, list | dict) and was != now and f"{name}_" in (now or ()):
                    start, end = map(text.position, word.span())
                    yield Location(pyproject, *start, *end), covered


def _values(
    tables: dict[str, Any], setting: str, base: Path, sets: list[Path]
) -> Iterator[tuple[Any, list[Path]]]:
    """What each of our tables gives a setting, with the sets that it is for."""
    ours = Ref(tables).at(("tool", "evalset-lsp"))
    layers = [(ours, sets)]
    for each in ours.key("overrides").items():
        globs = [e.text for e in each.key("paths").items() or [each.key("paths")] if e.text]
        layers.append((each, [path for path in sets if matches(globs, path.relative_to(base))]))
    for each in ours.key("sets").members():
        layers.append((each, list(filter(Choice(base, each.name, Layer({})).covers, sets))))
    for table, covered in layers:
        given = (e.value for e in table.members() if snake(e.name).replace("-", "_") == setting)
        yield next(given, None), covered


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
