"""What the commands share: settings from flags, and opening the files they are given."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import click

from evalset_lsp.analysis.workspace import Workspace
from evalset_lsp.api import project
from evalset_lsp.api.project import absolute as absolute
from evalset_lsp.cli.paths import UserPath
from evalset_lsp.core.errors import RunError
from evalset_lsp.core.markup import printable
from evalset_lsp.formats.interface.evalfile import EvalFile

_Command = TypeVar("_Command", bound=Callable[..., Any])


class Misuse(click.ClickException):
    """The command could not start."""

    exit_code = 2

    def __init__(self, message: str) -> None:
        super().__init__(printable(message))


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


def open_file(workspace: Workspace, path: str | Path) -> EvalFile:
    with misuse_on(RunError):
        return project.open_file(workspace, path)


@contextlib.contextmanager
def misuse_on(*refusals: type[Exception]) -> Iterator[None]:
    try:
        yield
    except refusals as error:
        raise Misuse(str(error)) from None


def shown(path: Path) -> str:
    """A path as output names it: from the working folder if it lies below that."""
    return (path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path).as_posix()
