"""`evalset-lsp run` and `evalset-lsp rescore`."""

from __future__ import annotations

import functools
import signal
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from evalset_lsp.api.project import absolute, open_selected
from evalset_lsp.cli.options import (
    Misuse,
    Paths,
    UserPath,
    misuse_on,
    open_workspace,
    project_options,
)
from evalset_lsp.cli.output import emit, file_option, note
from evalset_lsp.core.errors import RunError
from evalset_lsp.engine.latest import Results
from evalset_lsp.formats.interface.job import Job

if TYPE_CHECKING:
    from evalset_lsp.cli.report import ProgressReporter
    from evalset_lsp.engine.engine import Engine
    from evalset_lsp.engine.planning import Selection
    from evalset_lsp.results.model import Run

_T = TypeVar("_T")
_FORMATS = ("text", "json", "junit", "markdown", "html")
_COUNT = click.IntRange(min=1)


def _scoring_options(command: Callable[..., None]) -> Callable[..., None]:
    option = click.option
    options = (
        click.argument("paths", cls=Paths),
        option(
            "--case", "case_ids", metavar="ID", multiple=True, help="Only this case. Repeatable."
        ),
        option("--failed", is_flag=True, help="Only the cases whose last result was no pass."),
        option("--format", "format_", type=click.Choice(_FORMATS), default="text"),
        file_option,
        option("--verbose", "-v", is_flag=True, help="Show every turn, metric, rubric and step."),
        option("--label", metavar="TEXT", help="A name for the run."),
        option(
            "--baseline",
            type=UserPath(),
            metavar="[REF:]FILE",
            help="Fail only on what is worse than in this run. With REF, as git has it there.",
        ),
        option("--accept-weaker", is_flag=True, help="Let the gate pass a suite that checks less."),
        option("--repeat", type=_COUNT, metavar="N", help="Run each case N times."),
        settings_options,
    )
    return functools.reduce(lambda decorated, each: each(decorated), reversed(options), command)


def settings_options(command: Callable[..., None]) -> Callable[..., None]:
    """A result is current only under the settings that it was made with."""
    option = click.option
    options = (
        project_options,
        option("--max-calls", type=int, metavar="N", help="Stop before model call N + 1."),
        option("--max-repeats", type=_COUNT, metavar="N", help="Stop a turn at N equal calls."),
        option("--model", metavar="NAME", help="ADK: run every LLM agent on this model."),
        option("--mock-tools", metavar="A,B|all", help="ADK: never run these tools."),
        option("--timeout", type=float, metavar="SECONDS", help="Stop the run after this long."),
        option("--parallelism", type=_COUNT, metavar="N", help="Cases at a time."),
        option("--server-url", metavar="URL", help="ADK: run on this `adk web` server."),
        option("--eval-storage-uri", metavar="URI", help="ADK: where ADK stores its results."),
        option("--threshold", type=float, help="UiPath, agents-cli: the pass mark, 0 to 1."),
        option("--thresholds", metavar="NAME=N,...", help="agents-cli: each metric's pass mark."),
        option("--agents-cli", metavar="EXE", help="agents-cli: the program."),
        option("--qps", type=float, metavar="N", help="agents-cli: metric computations a second."),
        option(
            "--header",
            "headers",
            metavar="'NAME: VALUE'",
            multiple=True,
            help="agents-cli: send this to the agent's server. Repeatable.",
        ),
        option("--model-settings-id", metavar="ID", help="UiPath: the `modelSettings` to apply."),
        option("--entrypoint", metavar="NAME", help="UiPath: the entry point to evaluate."),
        option("--solution-id", metavar="ID", help="UiPath: the solution of a cloud run."),
    )
    return functools.reduce(lambda decorated, each: each(decorated), reversed(options), command)


@click.command("run")
@_scoring_options
@click.option("--outdated", is_flag=True, help="Only what needs it, reusing stored model answers.")
@click.option(
    "--replay",
    metavar="[RUN|FILE]",
    is_flag=False,
    flag_value="",
    help="Answer every model call from a run or a recording; by default each case's newest.",
)
@click.option("--with-effects", is_flag=True, help="In a replay, run tools that change the world.")
@click.option("--print-command", is_flag=True, help="Print the vendor's own command instead.")
@click.option("--cloud", is_flag=True, help="UiPath: run in the cloud service.")
def run(
    paths: tuple[str, ...],
    case_ids: tuple[str, ...],
    failed: bool,
    format_: str,
    verbose: bool,
    cloud: bool,
    outdated: bool = False,
    replay: str | None = None,
    with_effects: bool = False,
    print_command: bool = False,
    **flags: Any,
) -> None:
    """Run eval sets, or every one found in folders, and print their scores.

    PATH may be `set.json:a,b`, for those cases of that set.

    Exits with 0 if every case passed, 1 if not, and 2 if nothing could start.
    """
    from evalset_lsp.engine.planning import Selection

    if outdated and (failed or replay is not None):
        raise Misuse(
            "--outdated chooses its own cases, and goes with neither --failed nor --replay."
        )
    if cloud and replay is not None:
        raise Misuse("A cloud run cannot be replayed.")
    if with_effects and replay is None:
        raise Misuse("--with-effects is for --replay. A run runs every tool that is not mocked.")
    # In `run --replay PATH`, the path is no recording.
    if replay and _holds_sets(replay):
        paths, replay = (replay, *paths), ""
    is_file = replay and (Path(replay).exists() or Path(replay).suffix)
    selection = Selection(
        case_ids,
        among="outdated" if outdated else "failed" if failed else "all",
        origin="run" if replay is None else "replay",
        recording=absolute(replay) if replay and is_file else replay,
        cloud=cloud,
        with_effects=with_effects,
    )
    if print_command:
        ours = ("label", "baseline", "accept_weaker", "output")
        _print_commands(paths, case_ids, {k: v for k, v in flags.items() if k not in ours})
        return
    _score(paths, selection, format_, verbose, **flags)


@click.command("rescore")
@_scoring_options
@click.option("--offline", is_flag=True, help="Ask no judge either.")
def rescore(
    paths: tuple[str, ...],
    case_ids: tuple[str, ...],
    failed: bool,
    format_: str,
    verbose: bool,
    offline: bool,
    **flags: Any,
) -> None:
    """Score what the agent last did against today's expectations, without running it.

    A judge is asked only what it has not answered before. Exits as `run` does.
    """
    from evalset_lsp.engine.planning import Selection

    selection = Selection(
        case_ids,
        among="failed" if failed else "all",
        origin="rescore",
        mode="offline" if offline else "online",
    )
    _score(paths, selection, format_, verbose, **flags)


def _print_commands(paths: Sequence[str], case_ids: Sequence[str], flags: dict[str, Any]) -> None:
    from evalset_lsp.api.runner_command import runner_command

    workspace = open_workspace(**flags)
    results = Results(note, workspace)
    with misuse_on(RunError):
        files, named = open_selected(workspace, paths or ["."], case_ids)
        for file in files:
            command, warnings = runner_command(results, file, named.get(file.path, case_ids))
            click.echo(command)
            for warning in warnings:
                note(f"warning: {warning}")


def _holds_sets(path: str) -> bool:
    try:
        return all(each.is_runnable for each in open_selected(open_workspace(), [path])[0])
    except RunError:
        return False


def _score(
    paths: Sequence[str],
    selection: Selection,
    format_: str,
    verbose: bool,
    label: str | None = None,
    baseline: str | None = None,
    accept_weaker: bool = False,
    output: str | None = None,
    **flags: Any,
) -> None:
    from evalset_lsp.api.baselines import read_baseline
    from evalset_lsp.core.errors import HistoryError
    from evalset_lsp.engine.engine import Engine
    from evalset_lsp.reports import REPORT_FORMATS, report
    from evalset_lsp.reports.export import EXPORTERS
    from evalset_lsp.reports.tables import render_run
    from evalset_lsp.store.history import History

    if accept_weaker and baseline is None:
        raise Misuse("--accept-weaker is for a run with a --baseline.")
    workspace = open_workspace(**flags)
    engine = Engine(Results(note, workspace), reused=False)
    with misuse_on(RunError, HistoryError):
        files, named = open_selected(workspace, paths or ["."], selection.case_ids)
        selection = replace(selection, named=named)
        held_to = None
        if baseline is not None:
            held_to = read_baseline(baseline, paths or ["."], accept_weaker=accept_weaker)
        result = until_interrupted(
            engine,
            lambda reporter: engine.run(
                files, selection, reporter, label=label, baseline=held_to, on_planned=reporter.begin
            ),
        )
    has_started = bool(result.cases) or result.state != "failed"
    before = held_to.run if held_to else None
    text = render_run(result, verbose=verbose, before=before) if has_started else ""
    if output or format_ == "text":
        click.echo(text, nl=False)
    if format_ in REPORT_FORMATS:
        histories = [History(root) for root in {file.root for file in files}]
        try:
            text = report(format_, result, histories, before=before)
        except HistoryError as error:
            note(f"The report has no earlier runs. {error}")
            text = report(format_, result, before=before)
    elif format_ != "text":
        text = EXPORTERS[format_](result)
    if output or format_ != "text":
        emit(text, format_, output)
    if not has_started:
        raise Misuse(result.error or "")
    raise SystemExit(0 if result.is_acceptable else 1)


def execute(job: Job) -> Run:
    """One in a vendor's service, whose model calls no budget of ours can limit."""
    from evalset_lsp.engine.engine import Engine

    engine = Engine(reused=False)

    def start(reporter: ProgressReporter) -> Awaitable[Run]:
        session = engine.session(
            [replace(job, settings=replace(job.settings, max_calls=None))], reporter
        )
        reporter.begin(session.run)
        return engine.execute(session)

    return until_interrupted(engine, start)


def until_interrupted(
    engine: Engine, start: Callable[[ProgressReporter], Awaitable[_T]], *, counts_cases: bool = True
) -> _T:
    import asyncio

    from evalset_lsp.cli.report import ProgressReporter

    reporter = ProgressReporter(counts_cases=counts_cases)

    async def work() -> _T:
        loop = asyncio.get_running_loop()
        handlers = {
            number: signal.signal(number, lambda *_: loop.call_soon_threadsafe(engine.cancel))
            for number in (signal.SIGINT, signal.SIGTERM)
        }
        try:
            async with engine:
                return await start(reporter)
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)

    with reporter.bar:
        return asyncio.run(work())
