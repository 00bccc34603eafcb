"""`evalset-lsp convert`."""

import sys
from dataclasses import replace

import click

from evalset_lsp.analysis.managing import Catalogue
from evalset_lsp.api.project import absolute
from evalset_lsp.cli.manage import change
from evalset_lsp.cli.options import UserPath, open_workspace
from evalset_lsp.cli.output import Output, note, shown, with_output
from evalset_lsp.core.markup import printable


@click.command("convert")
@click.argument("source", type=UserPath(exists=True, dir_okay=False))
@click.argument("target", type=UserPath(), required=False)
@click.option("--dry-run", is_flag=True, help="List what would be lost, and write nothing.")
@click.option("--yes", "-y", is_flag=True, help="On a terminal, do not ask first.")
@with_output
def convert(output: Output, source: str, target: str | None, dry_run: bool, yes: bool) -> None:
    """Write an ADK evalset as a new agents-cli dataset, or a dataset as a new evalset.

    It first lists what TARGET cannot hold. SOURCE stays as it is, and no file is overwritten.
    """
    path = absolute(source)
    plan = Catalogue(open_workspace(), path).conversion(absolute(target) if target else None)
    name = shown(plan.created[0].path)
    if dry_run:
        message = f"{name} was not written."
        result = {"message": message, "notes": list(plan.notes), "created": [], "target": name}
        output.show("\n".join([*plan.notes, message]), result)
        return
    if not output.is_json:
        for each in plan.notes:
            note(each)
        plan = replace(plan, notes=())
        if sys.stdin.isatty() and not yes:
            click.confirm(printable(f"Write {name}?"), abort=True, err=True)
    change(output, path, lambda catalogue: plan)
