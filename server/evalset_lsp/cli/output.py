"""What the commands print, and the options that choose its form and place."""

import functools
import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from evalset_lsp.cli.options import Misuse, UserPath
from evalset_lsp.core.errors import RunError
from evalset_lsp.core.markup import printable, without_commands
from evalset_lsp.formats.interface.plan import ManageError

format_option = click.option(
    "--format", "format_", type=click.Choice(["text", "json"]), default="text"
)
file_option = click.option(
    "--output", "-o", type=UserPath(dir_okay=False, writable=True), help="Default: stdout."
)


@dataclass(frozen=True)
class Output:
    is_json: bool
    select: Callable[[Any], Any]

    def show(self, text: str, value: Any) -> None:
        if not self.is_json:
            click.echo(printable(text).rstrip("\n"))
            return
        try:
            click.echo(json.dumps(self.select(value), indent=2))
        except ValueError as error:
            raise Misuse(f"The command succeeded, but --output-filter failed: {error}") from None


def with_output(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command its `output`, and turns refusals into exit code 2."""

    @click.option("--format", "--output", "format_", type=click.Choice(["text", "json"]))
    @click.option("--output-filter", metavar="JMESPATH", help="Print only this part of the JSON.")
    @functools.wraps(command)
    def wrapped(format_: str | None, output_filter: str | None, **arguments: Any) -> None:
        if output_filter and format_ == "text":
            raise Misuse("--output-filter applies to JSON, not to --format text.")
        output = Output(format_ == "json" or bool(output_filter), _selector(output_filter))
        try:
            command(output=output, **arguments)
        except (ManageError, RunError) as error:
            raise Misuse(str(error)) from None

    return wrapped


def _selector(expression: str | None) -> Callable[[Any], Any]:
    if not expression:
        return lambda value: value
    import jmespath

    try:
        return jmespath.compile(expression).search
    except ValueError as error:
        raise Misuse(f"--output-filter is not JMESPath: {error}") from None


def emit(text: str, format_: str, output: str | None) -> None:
    """To the file that `file_option` names, or else to stdout."""
    if output is None:
        if format_ in ("junit", "html", "markdown"):  # in a way that they read back unchanged
            text = without_commands(text, "&#{};")
        # A report is UTF-8, whatever the console's encoding.
        click.echo(text.encode() if format_ in ("markdown", "html") else text, nl=False)
        return
    try:
        Path(output).parent.mkdir(parents=True, exist_ok=True)
        Path(output).write_text(text, encoding="utf-8")
    except OSError as error:
        raise Misuse(f"Cannot write {output}: {error.strerror}.") from None


def note(message: str) -> None:
    click.echo(printable(message), err=True)


def shown(path: Path) -> str:
    """A path as output names it: from the working folder if it lies below that."""
    return (path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path).as_posix()
