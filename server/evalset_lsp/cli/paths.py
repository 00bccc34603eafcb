"""Paths as arguments. Windows' shells leave `~` and patterns to the program."""

import glob
import os
from typing import Any

import click


class UserPath(click.Path):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return super().convert(_at_home(value), param, ctx)


class Paths(click.Argument):
    """Any number of files and folders."""

    def __init__(self, names: list[str], **options: Any) -> None:
        super().__init__(names, metavar="[PATH]...", nargs=-1, **options)

    def type_cast_value(self, ctx: click.Context, value: Any) -> Any:
        given = value if isinstance(value, (list, tuple)) else ()
        return super().type_cast_value(ctx, [path for each in given for path in _matches(each)])


def _at_home(path: str) -> str:
    return path if os.path.lexists(path) else os.path.expanduser(path)  # noqa: PTH111 (never raises)


def _matches(pattern: str) -> list[str]:
    if os.path.lexists(pattern := _at_home(pattern)):
        return [pattern]
    return sorted(glob.glob(pattern, recursive=True)) or [pattern]  # noqa: PTH207 (may be absolute)
