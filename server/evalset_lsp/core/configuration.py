"""Merges settings from flags, the editor and `pyproject.toml`."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from evalset_lsp.core.files import Files, tracked
from evalset_lsp.core.findings import did_you_mean
from evalset_lsp.core.markup import quoted
from evalset_lsp.core.project import is_repository, read_toml
from evalset_lsp.core.settings import Settings
from evalset_lsp.document.spelling import nearest, snake

_NAMES = tuple(field.name for field in fields(Settings))
_PATHS = ("agent", "config")
_PROGRAMS = ("python", "uip")


@dataclass(frozen=True, eq=False)
class Layer:
    """Settings from one source. What was wrong with them is left out and listed."""

    values: Mapping[str, Any]
    complaints: tuple[str, ...] = ()


def parse_layer(raw: object, base: Path, origin: str) -> Layer:
    """Paths in `raw` are relative to `base`. An empty value means not set."""
    if not isinstance(raw, Mapping):
        return Layer(
            {}, (f"{origin}: settings must be a table of names and values.",) if raw else ()
        )
    given = {snake(str(k)).replace("-", "_"): v for k, v in raw.items() if v not in (None, "", {})}
    values, complaints = {}, []
    for name, value in given.items():
        if name not in _NAMES:
            advice = did_you_mean(nearest(name, _NAMES), _NAMES, "Settings")
            complaints.append(f"{origin}: there is no setting {quoted(name)}.{advice}")
            continue
        try:
            values[name] = _checked(name, value, base)
        except ValueError as error:
            complaints.append(f"{origin}: setting {quoted(name)} cannot be used: {error}")
    return Layer(values, tuple(complaints))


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
    for folder in path.parents:
        pyproject = folder / "pyproject.toml"
        tool = read_toml(files, pyproject).get("tool")
        table = tool.get("evalset-lsp") if isinstance(tool, dict) else None
        if isinstance(table, dict):
            return tuple(_table_layers(table, pyproject, path.relative_to(folder)))
        if table is None and tool is None and "[tool.evalset-lsp" in (files.text(pyproject) or ""):
            return (Layer({}, (f"{pyproject} is not valid TOML, so its settings are ignored.",)),)
        if is_repository(files, folder):
            break
    return ()


def _table_layers(table: dict[str, Any], pyproject: Path, relative: Path) -> list[Layer]:
    general = {name: value for name, value in table.items() if name != "overrides"}
    layers = [parse_layer(general, pyproject.parent, str(pyproject))]
    overrides = table.get("overrides", [])
    for override in overrides if isinstance(overrides, list) else [overrides]:
        try:
            applies = _matches(override["paths"], relative)
        except (KeyError, TypeError, ValueError):
            complaint = f'{pyproject}: each of "overrides" needs "paths", a list of globs.'
            layers.append(Layer({}, (complaint,)))
            continue
        if applies:
            specific = {name: value for name, value in override.items() if name != "paths"}
            layers.append(parse_layer(specific, pyproject.parent, str(pyproject)))
    return layers


def _matches(globs: str | list[str], relative: Path) -> bool:
    from pathspec import GitIgnoreSpec

    return GitIgnoreSpec.from_lines([globs] if isinstance(globs, str) else globs).match_file(
        relative
    )


def merged(*layers: Layer) -> Settings:
    """Later layers win; `rules` are merged code by code."""
    values = {name: value for layer in layers for name, value in layer.values.items()}
    values["rules"] = {k: v for layer in layers for k, v in layer.values.get("rules", {}).items()}
    return Settings(**values)
