"""`evalset-lsp cloud`."""

import asyncio
import functools
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, TypeVar

import click

from evalset_lsp.analysis.managing import Catalogue
from evalset_lsp.cli.options import Misuse, UserPath, open_workspace, path_option, set_option
from evalset_lsp.cli.output import Output, note, with_output
from evalset_lsp.cli.run import execute
from evalset_lsp.core.markup import counted
from evalset_lsp.core.naming import free_stem
from evalset_lsp.core.writing import write_atomically
from evalset_lsp.formats.interface.cloud import Cloud, keep, render_pairs, render_runs
from evalset_lsp.formats.interface.evalfile import EvalFile
from evalset_lsp.formats.interface.pass_marks import SET_THRESHOLD
from evalset_lsp.reports.export import EXPORTERS
from evalset_lsp.reports.tables import render_run
from evalset_lsp.results.model import Run
from evalset_lsp.store.history import History

_T = TypeVar("_T")
_SETTINGS = ("uip", "timeout", "threshold", "solution_id")
_run_argument = click.argument("run_id", metavar="CLOUD_RUN")
_verbose_option = click.option("--verbose", "-v", is_flag=True, help="Show the justifications.")
_threshold_option = click.option("--threshold", type=float, help="The score, 0 to 1, that passes.")


@dataclass(frozen=True)
class _Target:
    file: EvalFile
    cloud: Cloud
    output: Output

    def within_timeout(self, work: Coroutine[Any, Any, _T], advice: str = "") -> _T:
        seconds = self.file.settings.timeout
        try:
            return asyncio.run(asyncio.wait_for(work, seconds))
        except TimeoutError:
            raise click.ClickException(f"Stopped waiting after {seconds:g} s. {advice}") from None

    def show(self, run: Run, verbose: bool) -> None:
        self.output.show(render_run(run, verbose=verbose), run.model_dump(mode="json"))


def _with_target(command: Callable[..., None]) -> Callable[..., None]:
    @set_option
    @path_option
    @click.option(
        "--timeout", type=float, metavar="SECONDS", help="How long to wait. Default: 600."
    )
    @click.option("--uip", metavar="EXE", help="UiPath's program. Default: `uip` on PATH.")
    @click.option("--log-level", metavar="LEVEL", help="Passed to uip.")
    @click.option("--log-file", type=UserPath(resolve_path=True), help="Passed to uip.")
    @with_output
    @functools.wraps(command)
    def wrapped(output: Output, path: Path, set_key: str, **arguments: Any) -> None:
        workspace = open_workspace(**{name: arguments.pop(name, None) for name in _SETTINGS})
        file = Catalogue(workspace, path).find_set(set_key)
        service = file.setup.cloud()
        service.log_level, service.log_file = arguments.pop("log_level"), arguments.pop("log_file")
        command(_Target(file, service, output), **arguments)

    return wrapped


@click.group("cloud")
def cloud() -> None:
    """Run UiPath sets in the cloud, through your `uip`.

    The service runs the copy that you uploaded, and whole sets only.
    """


@cloud.command("start")
@click.option("--solution-id", metavar="ID", help="Default: from SolutionStorage.json.")
@click.option("--wait", is_flag=True, help="Wait for the scores, and exit as `run` does.")
@_threshold_option
@_verbose_option
@_with_target
def start(target: _Target, wait: bool, verbose: bool) -> None:
    """Start a run. Neither a timeout nor Ctrl-C stops it."""
    if not wait:
        started = target.within_timeout(target.cloud.start(note), target.cloud.left_running(None))
        target.output.show(started.label, started.model_dump(mode="json"))
        return
    run = execute(target.cloud.job())
    if run.state == "failed" and not run.cases:
        raise Misuse(run.error or "")
    target.show(run, verbose)
    raise SystemExit(0 if run.succeeded else 1)


@cloud.command("status")
@_run_argument
@click.option("--wait", is_flag=True, help="Wait until the run is over.")
@_with_target
def status(target: _Target, run_id: str, wait: bool) -> None:
    """Show how far a run is. Exits with 1 if it failed."""
    asked = target.cloud.wait(run_id, note) if wait else target.cloud.status(run_id)
    run = target.within_timeout(asked, target.cloud.left_running(run_id))
    target.output.show(run.label, run.model_dump(mode="json"))
    raise SystemExit(int(run.status == "failed"))


@cloud.command("results")
@_run_argument
@click.option("--only-failed", is_flag=True, help="Leave out the cases that went well.")
@click.option(
    "--export-format",
    type=click.Choice(["json", "csv"]),
    help="Write eval-results-<timestamp>.json or .csv instead.",
)
@_threshold_option
@_verbose_option
@_with_target
def results(
    target: _Target, run_id: str, only_failed: bool, export_format: str | None, verbose: bool
) -> None:
    """Fetch a run's scores, and add them to the history. Exits as `run` does."""
    fetched = target.within_timeout(target.cloud.results(run_id))
    run = whole = keep(History(target.file.root), fetched, note)
    if only_failed:
        run = target.within_timeout(target.cloud.only_failed(whole, run_id))
    if export_format:
        _export(target, run, export_format)
    elif whole.cases and not run.cases:
        unmarked = sum(case.status == "scored" for case in whole.cases)
        doubt = f" No pass mark is set for {counted(unmarked, 'case')}. {SET_THRESHOLD}"
        target.output.show(
            f"No case failed.{doubt if unmarked else ''}", run.model_dump(mode="json")
        )
    else:
        target.show(run, verbose)
    raise SystemExit(0 if whole.succeeded else 1)


def _export(target: _Target, run: Run, format_: str) -> None:
    stem = f"eval-results-{datetime.now():%Y%m%d-%H%M%S}"
    name = f"{free_stem(target.file.files, Path.cwd(), stem, f'.{format_}')}.{format_}"
    try:
        write_atomically(Path(name), EXPORTERS[format_](run))
    except OSError as error:
        raise Misuse(f"Cannot write {name}: {error.strerror or error}.") from None
    summary = {"format": format_, "file": name, "records": len(run.cases)}
    target.output.show(f"Wrote {counted(len(run.cases), 'case')} to {name}", summary)


@cloud.command("list")
@_with_target
def list_runs(target: _Target) -> None:
    """List the set's runs, newest first."""
    runs = target.within_timeout(target.cloud.runs())
    target.output.show(render_runs(runs), [run.model_dump(mode="json") for run in runs])


@cloud.command("compare")
@_run_argument
@click.option("--compare-to", metavar="CLOUD_RUN", required=True, help="Run B.")
@_with_target
def compare(target: _Target, run_id: str, compare_to: str) -> None:
    """Compare run A with run B, case by case. Deltas are A minus B."""
    comparison = target.within_timeout(target.cloud.compare(run_id, compare_to))
    target.output.show(render_pairs(comparison), comparison.model_dump(mode="json"))
