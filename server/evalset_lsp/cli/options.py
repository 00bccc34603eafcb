"""What the commands take: paths, settings from flags, and misuse of either."""

import contextlib
import functools
import glob
import os
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import click

from evalset_lsp.analysis.workspace import Workspace
from evalset_lsp.api import project
from evalset_lsp.api.project import absolute
from evalset_lsp.core.markup import printable

_Command = TypeVar("_Command", bound=Callable[..., Any])


class UserPath(click.Path):
    """Windows' shells leave `~` and patterns to the program."""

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


class Misuse(click.ClickException):
    """The command could not start."""

    exit_code = 2

    def __init__(self, message: str) -> None:
        super().__init__(printable(message))


path_option = click.option(
    "--path",
    type=UserPath(exists=True),
    default=".",
    callback=lambda _context, _parameter, value: absolute(value),
    help="The project's folder. Default: the current one.",
)
set_option = click.option(
    "--set", "set_key", metavar="SET", required=True, help="The set's id, name or file."
)


def fail_under_option(help_: str) -> Callable[[_Command], _Command]:
    def percentage(_context: Any, _parameter: Any, value: float | None) -> float | None:
        if value is not None and not 0 <= value <= 100:
            raise Misuse("--fail-under takes a number from 0 to 100.")
        return value

    return click.option("--fail-under", type=float, metavar="N", callback=percentage, help=help_)


def project_options(command: _Command) -> _Command:
    options = (
        click.option("--python", metavar="EXE", help="The project's interpreter."),
        click.option(
            "--config", type=UserPath(exists=True, dir_okay=False), help="The eval config."
        ),
        click.option(
            "--agent", type=UserPath(exists=True, file_okay=False), help="The agent's folder."
        ),
    )
    return functools.reduce(lambda decorated, option: option(decorated), options, command)


def open_workspace(**flags: Any) -> Workspace:
    """`flags` are named like the settings; those that are `None` were not given."""
    return project.open_workspace(flags, "Command line", Misuse)


@contextlib.contextmanager
def misuse_on(*refusals: type[Exception]) -> Iterator[None]:
    try:
        yield
    except refusals as error:
        raise Misuse(str(error)) from None
