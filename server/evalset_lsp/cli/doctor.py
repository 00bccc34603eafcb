"""`evalset-lsp doctor`."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from evalset_lsp.api.doctor import examine, render, summary
from evalset_lsp.api.project import NoSetError, open_sets
from evalset_lsp.cli.options import Paths, misuse_on, open_workspace, project_options
from evalset_lsp.cli.output import format_option
from evalset_lsp.core.errors import RunError
from evalset_lsp.formats.interface.evalfile import EvalFile


@click.command("doctor")
@click.argument("paths", cls=Paths, type=click.Path(exists=True))
@format_option
@project_options
def doctor(paths: tuple[str, ...], format_: str, **flags: Any) -> None:
    """Say what each set would run with and why, and what is missing. Nothing is run.

    Exits with 1 if something is missing or there is no set, and with 2 on misuse.
    """
    workspace = open_workspace(**flags)
    files: dict[Path, EvalFile] = {}
    for path in paths or ["."]:
        with misuse_on(RunError), suppress(NoSetError):
            files |= {each.path: each for each in open_sets(workspace, [path]) if each.is_runnable}
    report = summary([examine(file) for file in files.values()])
    if format_ == "json":
        click.echo(json.dumps(report, indent=2))
    else:
        advice = "" if files else "`evalset-lsp init` creates the first one.\n"
        click.echo(render(report, Path.cwd()) + advice, nl=False)
    raise SystemExit(int(not report["ready"]))
