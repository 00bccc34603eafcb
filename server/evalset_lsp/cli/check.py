"""`evalset-lsp check`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from evalset_lsp.analysis.checking import check as check_file
from evalset_lsp.analysis.checking import unreadable
from evalset_lsp.analysis.fixing import safe_edits
from evalset_lsp.analysis.workspace import Workspace, is_missed
from evalset_lsp.cli.findings import FORMATTERS, Entry, entries_of
from evalset_lsp.cli.options import absolute, open_workspace, project_options, shown
from evalset_lsp.core.markup import counted, printable
from evalset_lsp.core.writing import write_atomically
from evalset_lsp.document.text import apply_edits
from evalset_lsp.interface.evalfile import EvalFile

_MAX_FIX_ROUNDS = 5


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
    workspace = open_workspace(**flags)
    entries: dict[Entry, None] = {}  # several evalsets may find the same thing in their agent
    checked = 0
    for path, is_named in dict(sorted(_candidates(paths), key=lambda each: each[1])).items():
        try:
            file = workspace.open(path, expected=is_named)
        except OSError as error:
            if is_named or is_missed(path, error):
                entries[Entry(unreadable(error), path)] = None
            continue
        if file:
            file = _fixed(workspace, file) if fix else file
            entries |= dict.fromkeys(entries_of(file, check_file(file)))
            checked += 1
    ordered = sorted(entries, key=lambda entry: (entry.path, entry.start))
    if output := FORMATTERS[format_](ordered, checked):
        click.echo(output)
    failing = ("error", "warning") if strict else ("error",)
    raise SystemExit(int(any(entry.finding.severity in failing for entry in ordered)))


def _candidates(paths: tuple[str, ...]) -> Iterator[tuple[Path, bool]]:
    for path in map(absolute, paths):
        if path.is_dir():
            from evalset_lsp.analysis.discovery import json_files

            yield from ((each, False) for each in json_files(path))
        else:
            yield path, True


def _fixed(workspace: Workspace, original: EvalFile) -> EvalFile:
    file, count = original, 0
    for _ in range(_MAX_FIX_ROUNDS):
        if not (edits := safe_edits(file, check_file(file))):
            break
        text, count = apply_edits(file.document.text, edits), count + len(edits)
        file = workspace.open(file.path, text, previous=file.document, expected=True) or file
    if count:
        name = printable(shown(file.path))
        try:
            write_atomically(file.path, file.document.text)
        except OSError as error:
            click.echo(f"Cannot fix {name}: {error.strerror or error}", err=True)
            return original
        workspace.files.refresh(changed=True)
        click.echo(f"Fixed {counted(count, 'problem')} in {name}", err=True)
    return file
