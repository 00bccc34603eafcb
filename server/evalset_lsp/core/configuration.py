"""Merges settings from flags, the editor and `pyproject.toml`."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, NamedTuple

from evalset_lsp.core.files import Files, tracked
from evalset_lsp.core.findings import did_you_mean
from evalset_lsp.core.markup import quoted
from evalset_lsp.core.project import is_repository, read_toml
from evalset_lsp.core.settings import Settings
from evalset_lsp.document.spelling import nearest, snake

_NAMES = tuple(field.name for field in fields(Settings))
_NOT_SET: tuple[object, ...] = (None, "", {}, [], ())
_MOCKS = "mock_tools"  # for which an empty list is a value: it takes back a wider setting
_PATHS = ("agent", "config")
_PROGRAMS = ("python", "uip", "agents_cli")
_OUR_HEADING = re.compile(r"^[^#\n]*\[tool\.evalset-lsp", re.MULTILINE)


@dataclass(frozen=True, eq=False)
class Layer:
    """Settings from one source. What was wrong with them is left out and listed."""

    values: Mapping[str, Any]
    complaints: tuple[str, ...] = ()
    sets: "tuple[Choice, ...]" = ()
    is_saved: bool = False  # in a file or in the editor, and not given for one command


class Choice(NamedTuple):
    """One entry of `sets`."""

    base: Path
    key: str  # a file, a folder or a glob
    layer: Layer

    def names(self, path: Path) -> bool:
        return Path(os.path.normpath(self.base / self.key)) == path

    def covers(self, path: Path) -> bool:
        if not re.search(r"[*?]", self.key):
            return path.is_relative_to(os.path.normpath(self.base / self.key))
        glob = "/" + self.key.replace("\\", "/").removeprefix("./").lstrip("/")
        return path.is_relative_to(self.base) and matches(glob, path.relative_to(self.base))


def parse_layer(raw: object, base: Path, origin: str, is_saved: bool = False) -> Layer:
    """Paths in `raw` are relative to `base`. An empty value means not set."""
    if not isinstance(raw, Mapping):
        return Layer(
            {}, (f"{origin}: settings must be a table of names and values.",) if raw else ()
        )
    spelt = {snake(str(k)).replace("-", "_"): v for k, v in raw.items()}
    given = {k: v for k, v in spelt.items() if v not in _NOT_SET or (k, v) == (_MOCKS, [])}
    values: dict[str, Any] = {}
    sets, complaints = _choices(given.pop("sets", {}), base, origin)
    for name, value in given.items():
        if name not in _NAMES:
            meant = nearest(name, (*_NAMES, "sets"))
            advice = did_you_mean(meant, _NAMES, "Settings")
            values = _if_unreadable(meant or "") | values
            complaints.append(f"{origin}: there is no setting {quoted(name)}.{advice}")
            continue
        try:
            values[name] = _checked(name, value, base)
        except ValueError as error:
            values |= _if_unreadable(name)
            complaints.append(f"{origin}: setting {quoted(name)} cannot be used: {error}")
    return Layer(values, tuple(complaints), tuple(sets), is_saved)


def _if_unreadable(text: str) -> dict[str, Any]:
    """An editor goes on without a wrong setting, which must not let a mocked tool run."""
    return {_MOCKS: "all"} if _MOCKS in text else {}


def _choices(raw: object, base: Path, origin: str) -> tuple[list[Choice], list[str]]:
    if not isinstance(raw, Mapping):
        return [], [f'{origin}: "sets" must map the path of each set to its settings.']
    choices = [
        Choice(base, str(key), parse_layer(table, base, f"{origin}, for {quoted(str(key))}", True))
        for key, table in raw.items()
    ]
    return choices, [complaint for each in choices for complaint in each.layer.complaints]


def _checked(name: str, value: Any, base: Path) -> Any:
    if name in (*_PATHS, *_PROGRAMS) and isinstance(value, str | Path):
        path = Path(os.path.normpath(base / os.path.expanduser(value)))  # noqa: PTH111 - never raises
        if name in _PATHS:
            return path
        return value if isinstance(value, str) and Path(value).name == value else str(path)
    # Imported here because it would slow the start of the many projects that set nothing else.
    from evalset_lsp.core.setting_types import validated

    return validated(name, value)


@tracked
def project_layers(files: Files, path: Path) -> tuple[Layer, ...]:
    """What the nearest `[tool.evalset-lsp]` says about one file, weakest first."""
    pyproject = settings_file(files, path)
    if pyproject is None:
        return ()
    if not (tables := read_toml(files, pyproject)):
        complaint = f"{pyproject} is not valid TOML, so its settings are ignored."
        return (Layer(_if_unreadable(files.text(pyproject) or ""), (complaint,)),)
    table = tables["tool"]["evalset-lsp"]
    return tuple(_table_layers(table, pyproject, path.relative_to(pyproject.parent)))


def settings_file(files: Files, path: Path) -> Path | None:
    """The nearest `pyproject.toml` that has our table."""
    for folder in path.parents:
        pyproject = folder / "pyproject.toml"
        tables = read_toml(files, pyproject)
        tool = tables.get("tool")
        if isinstance(tool, dict) and isinstance(tool.get("evalset-lsp"), dict):
            return pyproject
        if not tables and _OUR_HEADING.search(files.text(pyproject) or ""):
            return pyproject
        if is_repository(files, folder):
            break
    return None


def _table_layers(table: dict[str, Any], pyproject: Path, relative: Path) -> list[Layer]:
    general = {name: value for name, value in table.items() if name != "overrides"}
    layers = [parse_layer(general, pyproject.parent, str(pyproject), is_saved=True)]
    overrides = table.get("overrides", [])
    for override in overrides if isinstance(overrides, list) else [overrides]:
        try:
            applies = matches(override["paths"], relative)
        except (KeyError, TypeError, ValueError):
            complaint = f'{pyproject}: each of "overrides" needs "paths", a list of globs.'
            layers.append(Layer(_if_unreadable(str(override)), (complaint,)))
            continue
        if applies:
            specific = {name: value for name, value in override.items() if name != "paths"}
            layers.append(parse_layer(specific, pyproject.parent, str(pyproject), is_saved=True))
    return layers


def matches(globs: str | list[str], relative: Path) -> bool:
    from pathspec import GitIgnoreSpec

    return GitIgnoreSpec.from_lines([globs] if isinstance(globs, str) else globs).match_file(
        relative
    )


def for_file(layers: Sequence[Layer], path: Path) -> list[Layer]:
    """Weakest first. A choice for one set outranks all that is saved for every set."""
    choices = [each for layer in layers for each in layer.sets if each.covers(path)]
    return [
        *(layer for layer in layers if layer.is_saved),
        *(each.layer for each in sorted(choices, key=lambda each: each.names(path))),
        *(layer for layer in layers if not layer.is_saved),
    ]


def merged(*layers: Layer) -> Settings:
    """Later layers win; `rules` are merged code by code, and one command can only mock more."""
    values = {name: value for layer in layers for name, value in layer.values.items()}
    values["rules"] = {k: v for layer in layers for k, v in layer.values.get("rules", {}).items()}
    saved = [each.values[_MOCKS] for each in layers if each.is_saved and _MOCKS in each.values]
    if saved and (given := values[_MOCKS]) != "all":
        values[_MOCKS] = "all" if saved[-1] == "all" else tuple(dict.fromkeys((*saved[-1], *given)))
    return Settings(**values)
