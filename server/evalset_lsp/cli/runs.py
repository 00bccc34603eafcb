"""`evalset-lsp runs`: the history."""

import contextlib
import json
from collections.abc import Iterator

import click

from evalset_lsp.api.history import NoSuchRunError, PastRuns
from evalset_lsp.api.project import absolute
from evalset_lsp.cli.options import Misuse, UserPath
from evalset_lsp.cli.output import emit, file_option, format_option
from evalset_lsp.core.errors import HistoryError
from evalset_lsp.reports.export import (
    COMPARISON_FORMATS,
    FORMATS,
    exported,
    exported_comparison,
    to_json,
)
from evalset_lsp.reports.tables import render_comparison, render_list, render_run
from evalset_lsp.results.compare import compare

_path_option = click.option(
    "--path",
    type=UserPath(exists=True),
    default=".",
    help="A folder of the project, or one eval file. Default: the current project.",
)


@contextlib.contextmanager
def _opened(path: str) -> Iterator[PastRuns]:
    try:
        yield PastRuns(absolute(path))
    except NoSuchRunError as error:
        raise Misuse(f"{error} `evalset-lsp run` adds one.") from None
    except HistoryError as error:
        raise Misuse(str(error)) from None


@click.group("runs")
def runs() -> None:
    """Look at past runs. RUN is a run's label, its id, or the start of that."""


@runs.command("list")
@click.option("--limit", type=click.IntRange(1, 1_000_000), default=20, show_default=True)
@_path_option
@format_option
def list_runs(limit: int, path: str, format_: str) -> None:
    """List runs, newest first."""
    with _opened(path) as stored:
        found = stored.newest(limit)
    if format_ == "json":
        dumped = [run.model_dump(mode="json") for run in found]
        click.echo(json.dumps(dumped, indent=2))
    else:
        click.echo(render_list(found), nl=False)


@runs.command("show")
@click.argument("run_id", metavar="[RUN]", required=False)
@click.option("--only-failed", is_flag=True, help="Leave out the cases that passed.")
@click.option("--verbose", "-v", is_flag=True, help="Show every turn, metric and rubric.")
@_path_option
@format_option
def show(run_id: str | None, only_failed: bool, verbose: bool, path: str, format_: str) -> None:
    """Show a run, by default the newest."""
    with _opened(path) as stored:
        run = stored.shown(run_id)
    if format_ == "json":
        run.cases = [case for case in run.cases if not (only_failed and case.succeeded)]
        click.echo(to_json(run), nl=False)
    else:
        click.echo(render_run(run, only_failed=only_failed, verbose=verbose), nl=False)


@runs.command("compare")
@click.argument("before", required=False)
@click.argument("after", required=False)
@_path_option
@click.option(
    "--format", "format_", type=click.Choice(["text", *COMPARISON_FORMATS]), default="text"
)
@file_option
@click.option("--fail-on-regression", is_flag=True, help="Exit with 1 if something got worse.")
def compare_runs(
    before: str | None,
    after: str | None,
    path: str,
    format_: str,
    fail_on_regression: bool,
    output: str | None,
) -> None:
    """Say what got worse from BEFORE to AFTER. Each is a run's id, label, file or REF:FILE.

    By default they are the last two runs of the agent.
    """
    with _opened(path) as stored:
        earlier, later = stored.pair(before, after)
        comparison = compare(earlier, later)
        if format_ == "text":
            text = render_comparison(comparison)
        else:
            text = exported_comparison(earlier, later, format_, stored.history)
    emit(text, format_, output)
    raise SystemExit(int(fail_on_regression and comparison.has_regression))


@runs.command("export")
@click.argument("run_id", metavar="[RUN]", required=False)
@click.option("--format", "format_", type=click.Choice(FORMATS), default="json")
@file_option
@_path_option
def export(run_id: str | None, format_: str, output: str | None, path: str) -> None:
    """Write a run, by default the newest, for other programs or as a report."""
    with _opened(path) as stored:
        text = exported(stored.shown(run_id), format_, stored.history)
    emit(text, format_, output)
