"""What the commands share: settings from flags, and opening the files they are given."""

import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from evalset_lsp.analysis.workspace import UnknownFile, Workspace
from evalset_lsp.core.configuration import parse_layer
from evalset_lsp.core.markup import printable
from evalset_lsp.interface.evalfile import EvalFile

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
            "--config", type=click.Path(exists=True, dir_okay=False), help="The eval config."
        ),
        click.option(
            "--agent", type=click.Path(exists=True, file_okay=False), help="The agent's folder."
        ),
    )
    return functools.reduce(lambda decorated, option: option(decorated), options, command)


def open_workspace(**flags: Any) -> Workspace:
    """`flags` are named like the settings; those that are `None` were not given."""
    layer = parse_layer(flags, Path.cwd(), "Command line")

    def complain(message: str) -> None:
        raise Misuse(message)

    return Workspace(lambda _: (layer,), complain)


def open_file(workspace: Workspace, path: str | Path) -> EvalFile:
    try:
        file = workspace.open(absolute(path), expected=True)
    except OSError as error:
        raise Misuse(f"Cannot read {path}: {error.strerror or error}") from None
    if file is None or (isinstance(file, UnknownFile) and file.document.is_valid()):
        raise Misuse(f"{path} is no ADK or UiPath eval file.")
    return file


def absolute(path: str | Path) -> Path:
    """Without "..", but with links kept, as an editor would name the file."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def shown(path: Path) -> str:
    """A path as output names it: from the working folder if it lies below that."""
    return (path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path).as_posix()
