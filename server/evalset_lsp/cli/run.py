"""`evalset-lsp run`."""

from __future__ import annotations

import signal
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from evalset_lsp.cli.options import Misuse, open_file, open_workspace, project_options
from evalset_lsp.core.markup import quoted
from evalset_lsp.interface.evalfile import EvalFile
from evalset_lsp.runs.job import Job, RunError, RunOptions

if TYPE_CHECKING:
    from evalset_lsp.runs.model import Run
    from evalset_lsp.runs.session import RunSession


@click.command("run")
@click.argument("paths", metavar="FILE...", nargs=-1, required=True)
@click.option("--case", "case_ids", metavar="ID", multiple=True, help="Only this case. Repeatable.")
@click.option("--failed", is_flag=True, help="Only the cases whose last result was no pass.")
@click.option("--format", "format_", type=click.Choice(["text", "json", "junit"]), default="text")
@click.option("--verbose", "-v", is_flag=True, help="Show every turn, metric and rubric.")
@project_options
@click.option("--repeat", type=click.IntRange(min=1), metavar="N", help="Run each case N times.")
@click.option("--timeout", type=float, metavar="SECONDS", help="Stop the run after this long.")
@click.option("--parallelism", type=click.IntRange(min=1), metavar="N", help="Cases at a time.")
@click.option("--server-url", metavar="URL", help="ADK: run on this `adk web` server.")
@click.option("--eval-storage-uri", metavar="URI", help="ADK: where ADK stores its results.")
@click.option("--cloud", is_flag=True, help="UiPath: run in the cloud service.")
@click.option("--threshold", type=float, help="UiPath: the score, 0 to 1, that passes.")
@click.option("--entrypoint", metavar="NAME", help="UiPath: the entry point to evaluate.")
@click.option("--solution-id", metavar="ID", help="UiPath: the solution of a cloud run.")
def run(
    paths: tuple[str, ...],
    case_ids: tuple[str, ...],
    failed: bool,
    format_: str,
    verbose: bool,
    cloud: bool,
    **flags: Any,
) -> None:
    """Run eval sets and print their scores.

    Exits with 0 if every case passed or was scored, 1 if not, and 2 if nothing could start.
    """
    from evalset_lsp.runs.export import EXPORTERS
    from evalset_lsp.runs.tables import render_run

    workspace = open_workspace(**flags)
    files = list({file.path: file for file in (open_file(workspace, p) for p in paths)}.values())
    try:
        jobs = [
            file.job(RunOptions(case_ids=ids, repeat=file.settings.repeat, cloud=cloud))
            for file, ids in _selection(files, case_ids, failed)
        ]
    except RunError as error:
        raise Misuse(str(error)) from None
    result = execute(jobs, max(file.settings.timeout for file in files))
    if format_ != "text":
        click.echo(EXPORTERS[format_](result), nl=False)
    if result.state == "failed" and not result.cases:
        raise Misuse(result.error or "")
    if format_ == "text":
        click.echo(render_run(result, verbose=verbose), nl=False)
    raise SystemExit(0 if result.succeeded else 1)


def _selection(
    files: Sequence[EvalFile], case_ids: tuple[str, ...], only_failed: bool
) -> list[tuple[EvalFile, tuple[str, ...]]]:
    """Each file to run, with its case ids; none means all."""
    if not only_failed and (not case_ids or len(files) == 1):
        return [(file, case_ids) for file in files]
    known = {case.id for file in files for case in file.cases}
    if unknown := [each for each in case_ids if each not in known]:
        raise Misuse(f"None of the files has a case {quoted(unknown[0])}.")
    selection = []
    for file in files:
        ids = [case.id for case in file.cases if case.id and case.id in (case_ids or known)]
        if only_failed:
            failed = _last_failed(file)
            ids = [each for each in ids if each in failed]
        if ids:
            selection.append((file, tuple(ids)))
    if not selection:
        raise Misuse("No case failed in its last run, so there is nothing to run.")
    return selection


def _last_failed(file: EvalFile) -> set[str]:
    from evalset_lsp.runs.history import History, HistoryError

    try:
        recent = History(file.root).recent(file.path)
    except HistoryError as error:
        raise Misuse(str(error)) from None
    results = [(newest.finished_at, newest.result) for newest, *_ in recent.values()]
    results += file.vendor_results().values()
    last = {result.id: result for _, result in sorted(results, key=lambda dated: dated[0])}
    return {case_id for case_id, result in last.items() if not result.succeeded}


def execute(jobs: Sequence[Job], timeout: float) -> Run:
    import asyncio

    from evalset_lsp.cli.report import ProgressReporter
    from evalset_lsp.runs.session import RunSession

    reporter = ProgressReporter(sum(len(job.cases) for job in jobs))
    with reporter.bar:
        return asyncio.run(_until_interrupted(RunSession(jobs, reporter, timeout)))


async def _until_interrupted(session: RunSession) -> Run:
    import asyncio

    from evalset_lsp.runs import processes

    loop = asyncio.get_running_loop()
    handlers = {
        number: signal.signal(number, lambda *_: loop.call_soon_threadsafe(session.cancel))
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        return await session.execute()
    finally:
        await processes.shutdown()
        for number, handler in handlers.items():
            signal.signal(number, handler)
