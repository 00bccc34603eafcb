"""`evalset-lsp check`."""

from typing import Any

import click

from evalset_lsp.api.findings import PlacedFinding, check_all, entries_in, in_order
from evalset_lsp.cli.console import unguarded_stdout
from evalset_lsp.cli.findings import FORMATTERS
from evalset_lsp.cli.options import Paths, open_workspace, project_options
from evalset_lsp.cli.output import shown
from evalset_lsp.core.markup import counted, printable


@click.command("check")
@click.argument("paths", cls=Paths, type=click.Path(exists=True, readable=False))
@click.option("--format", "format_", type=click.Choice(list(FORMATTERS)), default="text")
@click.option("--fix", is_flag=True, help="Apply the fixes that are safe.")
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@click.option("--adk-version", metavar="X", help="Check for this release of google-adk.")
@project_options
def check(paths: tuple[str, ...], format_: str, fix: bool, strict: bool, **flags: Any) -> None:
    """Check eval files, or every one found in folders; by default the current one.

    Exits with 1 if there is an error, and with 2 on misuse.
    """
    entries: list[PlacedFinding] = []
    checked = 0
    for each in check_all(open_workspace(**flags), paths or ["."], fix=fix):
        name = printable(shown(each.path))
        if each.not_fixed:
            click.echo(f"Cannot fix {name}: {each.not_fixed}", err=True)
        elif each.fixed:
            click.echo(f"Fixed {counted(each.fixed, 'problem')} in {name}", err=True)
        entries += entries_in(each)
        checked += each.file is not None
    ordered = in_order(entries)
    if output := FORMATTERS[format_](ordered, checked):
        click.echo(output, unguarded_stdout() if format_ == "github" else None)
    failing = ("error", "warning") if strict else ("error",)
    raise SystemExit(int(any(entry.finding.severity in failing for entry in ordered)))
