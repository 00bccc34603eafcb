"""`evalset-lsp check`."""

from typing import Any

import click

from evalset_lsp.api.project import check_all
from evalset_lsp.cli.findings import FORMATTERS, Entry, entries_of
from evalset_lsp.cli.options import open_workspace, project_options, shown
from evalset_lsp.core.markup import counted, printable


@click.command("check")
@click.argument("paths", nargs=-1, required=True, type=click.Path(exists=True, readable=False))
@click.option("--format", "format_", type=click.Choice(list(FORMATTERS)), default="text")
@click.option("--fix", is_flag=True, help="Apply the fixes that are safe.")
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@click.option("--adk-version", metavar="X", help="Check for this release of google-adk.")
@project_options
def check(paths: tuple[str, ...], format_: str, fix: bool, strict: bool, **flags: Any) -> None:
    """Check eval files, or every one found in folders.

    Exits with 1 if there is an error, and with 2 on misuse.
    """
    entries: dict[Entry, None] = {}  # several evalsets may find the same thing in their agent
    checked = 0
    for each in check_all(open_workspace(**flags), paths, fix=fix):
        name = printable(shown(each.path))
        if each.not_fixed:
            click.echo(f"Cannot fix {name}: {each.not_fixed}", err=True)
        elif each.fixed:
            click.echo(f"Fixed {counted(each.fixed, 'problem')} in {name}", err=True)
        if each.file:
            entries |= dict.fromkeys(entries_of(each.file, each.diagnostics))
            checked += 1
        else:
            entries |= dict.fromkeys(Entry(found.finding, each.path) for found in each.diagnostics)
    ordered = sorted(entries, key=lambda entry: (entry.path, entry.start))
    if output := FORMATTERS[format_](ordered, checked):
        click.echo(output)
    failing = ("error", "warning") if strict else ("error",)
    raise SystemExit(int(any(entry.finding.severity in failing for entry in ordered)))
