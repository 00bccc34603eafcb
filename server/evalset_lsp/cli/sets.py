"""`evalset-lsp init` and `set`."""

from pathlib import Path
from typing import Any

import click

from evalset_lsp.analysis.managing import Catalogue
from evalset_lsp.cli.logs import with_logging
from evalset_lsp.cli.manage import change, change_set, comma_list, kind_option, show_entries
from evalset_lsp.cli.options import open_workspace, path_option
from evalset_lsp.cli.output import Output, with_output
from evalset_lsp.formats.interface.plan import NewSet, Plan


@click.command("init")
@click.argument("name", required=False)
@click.option(
    "--judge", is_flag=True, help="Have a judge compare replies, even if its model must be named."
)
@kind_option
@path_option
@with_logging
@with_output
def init(output: Output, path: Path, name: str | None, kind: str | None, judge: bool) -> None:
    """Create a project's first set, and a config under which a wrong reply fails."""

    def plan(catalogue: Catalogue) -> Plan:
        request = NewSet(name or catalogue.first_set_name(), kind=kind)
        return catalogue.manager(kind).init(request, judge=judge)

    change(output, path, plan)


@click.group("set")
def sets() -> None:
    """Add, list and remove eval sets."""


@sets.command("add")
@click.argument("name")
@click.option(
    "--evaluators", metavar="A,B", callback=comma_list, help="UiPath: ids or names. Default: all."
)
@kind_option
@path_option
@with_logging
@with_output
def add_set(output: Output, path: Path, **options: Any) -> None:
    """Create an empty set."""
    request = NewSet(**options)
    change(output, path, lambda catalogue: catalogue.manager(request.kind).add_set(request))


@sets.command("list")
@path_option
@with_logging
@with_output
def list_sets(output: Output, path: Path) -> None:
    """List the project's sets."""
    show_entries(output, "set", Catalogue(open_workspace(), path).sets())


@sets.command("remove")
@click.argument("key", metavar="SET")
@path_option
@with_logging
@with_output
def remove_set(output: Output, path: Path, key: str) -> None:
    """Delete a set's file. SET is its id, name or file."""
    change_set(output, path, key, lambda manager, file: manager.remove_set(file))
