"""`evalset-lsp mutate`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import click

from evalset_lsp.api.project import open_selected
from evalset_lsp.cli.options import (
    Misuse,
    Paths,
    fail_under_option,
    misuse_on,
    open_workspace,
)
from evalset_lsp.cli.output import format_option, note
from evalset_lsp.cli.run import settings_options, until_interrupted
from evalset_lsp.core.errors import HistoryError, RunError
from evalset_lsp.engine.latest import Results
from evalset_lsp.formats.interface.plan import ManageError


@click.command("mutate")
@click.argument("paths", cls=Paths)
@click.option("--case", "case_ids", metavar="ID", multiple=True, help="Only this case. Repeatable.")
@click.option("--judge", is_flag=True, help="Ask the judges about what only they could notice.")
@click.option("--fix", is_flag=True, help="Tighten the sets so that they catch the survivors.")
@format_option
@fail_under_option("Fail unless the suite catches N percent of the mutants.")
@settings_options
def mutate(
    paths: Sequence[str],
    case_ids: tuple[str, ...],
    judge: bool,
    fix: bool,
    format_: str,
    fail_under: float | None,
    **flags: Any,
) -> None:
    """Find what a suite would not notice, by scoring its last run's behaviour made wrong.

    It runs no agent and no tool, and without --judge it asks no model. Exits with 1 if
    --fail-under is not met or it was cut short, and with 2 if no case could be mutated.
    """
    from evalset_lsp.api import mutating
    from evalset_lsp.engine import mutation
    from evalset_lsp.engine.engine import Engine
    from evalset_lsp.engine.planning import Selection
    from evalset_lsp.reports.mutants import mutants_text

    async def announce(cost: str) -> bool:
        note(cost)
        return True

    workspace = open_workspace(**flags)
    engine = Engine(Results(note, workspace), reused=False)
    with misuse_on(RunError, HistoryError):
        files, named = open_selected(workspace, paths or ["."], case_ids)
        selection, may_ask = Selection(case_ids, named=named), announce if judge else None
        found = until_interrupted(
            engine,
            lambda reporter: mutation.mutate(engine, files, selection, reporter, may_ask),
            counts_cases=False,
        )
    report = found.report
    text = report.model_dump_json(indent=2) if format_ == "json" else mutants_text(report, fix)
    click.echo(text.rstrip("\n"))
    if not found.tested:
        raise Misuse(report.error or "No case has a current pass to mutate. Run the suite first.")
    if fix:
        with misuse_on(ManageError):
            for each in mutating.fix_on_disk(found, files, lambda: open_workspace(**flags)):
                note(each)
    if shortfall := fail_under is not None and report.shortfall(fail_under):
        note(shortfall)
    raise SystemExit(1 if shortfall or report.error else 0)
