"""The commands that read the history."""

import tempfile
from functools import cache
from pathlib import Path
from typing import Any

from lsprotocol import types

from evalset_lsp.api.history import PastRuns
from evalset_lsp.core.errors import RunError
from evalset_lsp.core.writing import write_atomically
from evalset_lsp.engine.freshness import Standing
from evalset_lsp.lsp.arguments import Arguments
from evalset_lsp.lsp.editor import Editor, View
from evalset_lsp.lsp.transport import RequestError
from evalset_lsp.reports import report
from evalset_lsp.reports.export import FORMATS, exported
from evalset_lsp.reports.tables import (
    render_comparison,
    render_list,
    render_run,
    render_trace,
    run_summary,
)
from evalset_lsp.results.compare import compare
from evalset_lsp.results.failures import expected_and_actual
from evalset_lsp.results.model import Run
from evalset_lsp.store.history import HistoryError

_SUFFIXES = {"junit": "xml", "recording": "recording.json", "markdown": "md"}


def answer(editor: Editor, name: str, arguments: Arguments) -> Any:
    handlers = {
        "history": _list,
        "showRun": _show,
        "compare": _compare,
        "export": _export,
        "diff": _diff,
        "trace": _trace,
        "runnerCommand": _runner_command,
    }
    view = arguments.views(editor)[0]
    try:
        return handlers[name](editor, view, arguments)
    except (HistoryError, RunError) as error:
        raise RequestError(str(error)) from None


def _past(view: View) -> PastRuns:
    return PastRuns(view.file.path, view.file.files)


def _list(editor: Editor, view: View, arguments: Arguments) -> Any:
    runs = _past(view).newest()
    if arguments.show:
        deliver(editor, "history.md", render_list(runs, markdown=True), arguments)
    return [{"runId": run.run_id, "label": _label(run)} for run in runs]


def _label(run: Run) -> str:
    return f"{run.started_at.astimezone():%Y-%m-%d %H:%M:%S}  {run_summary(run)}"


def _show(editor: Editor, view: View, arguments: Arguments) -> Any:
    past = _past(view)
    run = past.shown(arguments.run_id)
    if arguments.format == "html":
        text = report("html", run, [past.history])
        return deliver(editor, f"run-{run.run_id}.html", text, arguments)
    text = render_run(run, only_failed=arguments.only_failed, verbose=True, markdown=True)
    return deliver(editor, f"run-{run.run_id}.md", text, arguments)


def _compare(editor: Editor, view: View, arguments: Arguments) -> Any:
    past = _past(view)
    before, after = past.pair(arguments.base_run_id, arguments.run_id)
    name = f"compare-{before.run_id}-{after.run_id}"
    if arguments.format == "html":
        text = report("html", after, [past.history], before=before, is_comparison=True)
        return deliver(editor, f"{name}.html", text, arguments)
    text = render_comparison(compare(before, after), markdown=True)
    return deliver(editor, f"{name}.md", text, arguments)


def _export(editor: Editor, view: View, arguments: Arguments) -> Any:
    if (format_ := arguments.format) not in FORMATS:
        raise RequestError(f"The command's format is wrong: it takes {', '.join(FORMATS)}.")
    past = _past(view)
    run = past.shown(arguments.run_id)
    name = arguments.path or f"eval-results-{run.run_id}.{_SUFFIXES.get(format_, format_)}"
    return deliver(editor, view.file.root / name, exported(run, format_, past.history), arguments)


def _diff(editor: Editor, view: View, arguments: Arguments) -> Any:
    texts = expected_and_actual(_standing(editor, view, arguments).result)
    return dict(zip(("expected", "actual"), texts, strict=True))


def _trace(editor: Editor, view: View, arguments: Arguments) -> Any:
    standing = _standing(editor, view, arguments)
    result = standing.result.model_copy(update={"changes": list(standing.changes)})
    return deliver(editor, "trace.md", render_trace(result), arguments)


def _runner_command(editor: Editor, view: View, arguments: Arguments) -> Any:
    command = view.file.setup.runner_command(arguments.case_ids)
    if arguments.show is not False:
        editor.tell(f"In {view.file.root.name}: {command}")
    return {"command": command, "cwd": str(view.file.root)}


def _standing(editor: Editor, view: View, arguments: Arguments) -> Standing:
    for standing in editor.scores.of(view.file).values():
        if standing.result.id == arguments.case_id:
            return standing
    raise RequestError("This case has not been run yet.")


@cache
def _report_folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="evalset-lsp-")


def deliver(editor: Editor, target: str | Path, text: str, arguments: Arguments) -> dict[str, str]:
    """A bare name is a report to read once, which goes when the server does."""
    path = target if isinstance(target, Path) else Path(_report_folder().name, target)
    try:
        write_atomically(path, text)
    except OSError as error:
        raise RequestError(f"Cannot write {path.name}: {error.strerror or error}.") from None
    if arguments.show is not False:
        if editor.can("window.show_document.support"):
            is_page = path.suffix == ".html" or None  # for the browser
            shown = types.ShowDocumentParams(editor.uri(path), external=is_page, take_focus=True)
            editor.window_show_document(shown)
        else:
            # Nobody would find a temporary file by its name alone.
            editor.tell(f"Wrote {path.name if isinstance(target, Path) else path}")
    return {"path": str(path), "text": text}
