"""`evalset-lsp coverage` and `inspect`."""

import asyncio
import json
from typing import Any

import click

from evalset_lsp.api import coverage as covering
from evalset_lsp.api.project import open_agents_sets
from evalset_lsp.cli.options import (
    Paths,
    fail_under_option,
    misuse_on,
    open_workspace,
    project_options,
)
from evalset_lsp.cli.output import format_option, note
from evalset_lsp.core.errors import RunError
from evalset_lsp.engine.latest import Results

_paths = click.argument("paths", cls=Paths)


@click.command("coverage")
@_paths
@format_option
@fail_under_option("Fail unless cases expect N percent of the tools.")
@project_options
def coverage(paths: tuple[str, ...], format_: str, fail_under: float | None, **flags: Any) -> None:
    """Count, for each tool and agent, the cases that expect it and those whose run called it.

    Exits with 1 if --fail-under is not met, and with 2 on misuse.
    """
    workspace = open_workspace(**flags)
    with misuse_on(RunError):
        files = open_agents_sets(workspace, paths or ["."])
    found = covering.coverage(files, Results(note, workspace))
    click.echo(json.dumps(found.json(), indent=2) if format_ == "json" else found.text().rstrip())
    if fail_under is not None and (shortfall := found.shortfall(fail_under)):
        note(shortfall)
        raise SystemExit(1)


class _Stderr:
    def output(self, text: str) -> None:
        note(text.rstrip("\n"))

    def notice(self, message: str) -> None:
        note(message)


@click.command("inspect")
@_paths
@format_option
@project_options
def inspect(paths: tuple[str, ...], format_: str, **flags: Any) -> None:
    """Ask the sets' agents for their real tools, for checks, completion and coverage.

    This executes the project's code and starts its toolsets, but calls no model. Exits with 1 if
    some tools could not be listed, and with 2 if none could.
    """
    from evalset_lsp.api import inspecting
    from evalset_lsp.engine.engine import Engine

    workspace = open_workspace(**flags)

    async def ask() -> inspecting.Inspected:
        async with Engine(reused=False) as engine:
            return await inspecting.inspect(
                engine, lambda: open_agents_sets(workspace, paths or ["."]), _Stderr()
            )

    with misuse_on(RunError):
        found = asyncio.run(ask())
    click.echo(json.dumps(found.json(), indent=2) if format_ == "json" else found.text().rstrip())
    if found.problems:
        raise SystemExit(1)
