"""The commands that read the history."""

from typing import Any

from lsprotocol import types

from evalset_lsp.api.baselines import read_run
from evalset_lsp.api.history import PastRuns
from evalset_lsp.api.runner_command import runner_command
from evalset_lsp.engine.freshness import LatestResult
from evalset_lsp.lsp import registry
from evalset_lsp.lsp.commands.arguments import Arguments
from evalset_lsp.lsp.commands.details import case_details
from evalset_lsp.lsp.commands.showing import deliver
from evalset_lsp.lsp.editor import Editor, View
from evalset_lsp.lsp.transport import RequestError
from evalset_lsp.reports import report
from evalset_lsp.reports.export import COMPARISON_FORMATS, FORMATS, exported, exported_comparison
from evalset_lsp.reports.tables import (
    render_comparison,
    render_list,
    render_run,
    render_trace,
    run_summary,
)
from evalset_lsp.results.compare import compare
from evalset_lsp.results.model import Run

_SUFFIXES = {"junit": "xml", "recording": "recording.json", "markdown": "md"}


def _past(view: View) -> PastRuns:
    return PastRuns(view.file.path, view.file.files, view.file.root)


@registry.command("history", Arguments)
def history(editor: Editor, arguments: Arguments) -> Any:
    view = arguments.view(editor)
    runs = _past(view).newest()
    if arguments.show:
        deliver(editor, "history.md", render_list(runs, markdown=True), arguments)
    return [{"runId": run.run_id, "label": _label(run)} for run in runs]


def _label(run: Run) -> str:
    return f"{run.started_at.astimezone():%Y-%m-%d %H:%M:%S}  {run_summary(run)}"


@registry.command("showRun", Arguments)
def show_run(editor: Editor, arguments: Arguments) -> Any:
    view = arguments.view(editor)
    past = _past(view)
    run = past.shown(arguments.run_id)
    before = read_run(arguments.baseline, view.file.root) if arguments.baseline else None
    if arguments.format == "html":
        text = report("html", run, [past.history], before=before)
        return deliver(editor, f"run-{run.run_id}.html", text, arguments)
    only_failed = arguments.only_failed
    text = render_run(run, only_failed=only_failed, verbose=True, markdown=True, before=before)
    return deliver(editor, f"run-{run.run_id}.md", text, arguments)


@registry.command("compare", Arguments)
def compare_runs(editor: Editor, arguments: Arguments) -> Any:
    view = arguments.view(editor)
    past = _past(view)
    before, after = past.pair(arguments.base_run_id, arguments.run_id)
    name = f"compare-{before.run_id}-{after.run_id}"
    if arguments.path:
        if (format_ := arguments.format) not in COMPARISON_FORMATS:
            formats = ", ".join(COMPARISON_FORMATS)
            raise RequestError(f"The command's format is wrong: it takes {formats}.")
        text = exported_comparison(before, after, format_, past.history)
        return deliver(editor, view.file.root / arguments.path, text, arguments)
    if arguments.format == "html":
        text = exported_comparison(before, after, "html", past.history)
        return deliver(editor, f"{name}.html", text, arguments)
    text = render_comparison(compare(before, after), markdown=True)
    return deliver(editor, f"{name}.md", text, arguments)


@registry.command("export", Arguments)
def export(editor: Editor, arguments: Arguments) -> Any:
    view = arguments.view(editor)
    if (format_ := arguments.format) not in FORMATS:
        raise RequestError(f"The command's format is wrong: it takes {', '.join(FORMATS)}.")
    past = _past(view)
    run = past.shown(arguments.run_id)
    name = arguments.path or f"eval-results-{run.run_id}.{_SUFFIXES.get(format_, format_)}"
    return deliver(editor, view.file.root / name, exported(run, format_, past.history), arguments)


@registry.command("diff", Arguments)
def diff(editor: Editor, arguments: Arguments) -> Any:
    view = arguments.view(editor)
    latest = _latest(editor, view, arguments)
    index = [case.id for case in view.file.cases].index(latest.result.id)
    return case_details(editor, view, index, latest)


@registry.command("trace", Arguments)
def trace(editor: Editor, arguments: Arguments) -> Any:
    view = arguments.view(editor)
    latest = _latest(editor, view, arguments)
    result = latest.result.model_copy(update={"changes": list(latest.changes)})
    return deliver(editor, "trace.md", render_trace(result), arguments)


@registry.command("runnerCommand", Arguments)
def show_command(editor: Editor, arguments: Arguments) -> Any:
    view = arguments.view(editor)
    command, warnings = runner_command(editor.scores, view.file, arguments.case_ids)
    if warnings:
        editor.tell(" ".join(warnings), types.MessageType.Warning)
    if arguments.show is not False:
        editor.tell(f"In {view.file.root.name}: {command}")
    return {"command": command, "cwd": str(view.file.root), "warnings": warnings}


def _latest(editor: Editor, view: View, arguments: Arguments) -> LatestResult:
    for latest in editor.scores.of(view.file).values():
        if latest.result.id == arguments.case_id:
            return latest
    raise RequestError("This case has not been run yet.")
