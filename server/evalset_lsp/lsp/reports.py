"""The commands that read the history."""

import tempfile
from functools import cache
from pathlib import Path
from typing import Any

from lsprotocol import types

from evalset_lsp.core.writing import write_atomically
from evalset_lsp.lsp.arguments import Arguments
from evalset_lsp.lsp.editor import Editor, View
from evalset_lsp.lsp.transport import RequestError
from evalset_lsp.runs.compare import compare
from evalset_lsp.runs.export import EXPORTERS
from evalset_lsp.runs.failures import expected_and_actual
from evalset_lsp.runs.history import History, HistoryError
from evalset_lsp.runs.inline import set_label
from evalset_lsp.runs.model import Run
from evalset_lsp.runs.tables import render_comparison, render_list, render_run


def answer(editor: Editor, name: str, arguments: Arguments) -> Any:
    handlers = {
        "history": _list,
        "showRun": _show,
        "compare": _compare,
        "export": _export,
        "diff": _diff,
    }
    try:
        return handlers[name](editor, arguments.views(editor)[0], arguments)
    except HistoryError as error:
        raise RequestError(str(error)) from None


def _list(editor: Editor, view: View, arguments: Arguments) -> Any:
    runs = History(view.file.root).runs(view.file.path)
    if arguments.show:
        deliver(editor, "history.md", render_list(runs, markdown=True), arguments)
    return [{"runId": run.run_id, "label": _label(run)} for run in runs]


def _label(run: Run) -> str:
    outcome = set_label(run.cases, len(run.cases), 0) or run.state
    return f"{run.started_at.astimezone():%Y-%m-%d %H:%M:%S}  {outcome}"


def _show(editor: Editor, view: View, arguments: Arguments) -> Any:
    run = _run(view, arguments.run_id)
    text = render_run(run, only_failed=arguments.only_failed, verbose=True, markdown=True)
    return deliver(editor, f"run-{run.run_id}.md", text, arguments)


def _compare(editor: Editor, view: View, arguments: Arguments) -> Any:
    after = _run(view, arguments.run_id)
    before = _run(view, arguments.base_run_id, before=after)
    text = render_comparison(compare(before, after), markdown=True)
    return deliver(editor, f"compare-{before.run_id}-{after.run_id}.md", text, arguments)


def _export(editor: Editor, view: View, arguments: Arguments) -> Any:
    run = _run(view, arguments.run_id)
    text = EXPORTERS[arguments.format](run)
    target = view.file.root / (arguments.path or f"eval-results-{run.run_id}.{arguments.format}")
    return deliver(editor, target, text, arguments)


def _diff(editor: Editor, view: View, arguments: Arguments) -> Any:
    for score in editor.scores.of(view.file).values():
        if score.result.id == arguments.case_id:
            return dict(zip(("expected", "actual"), expected_and_actual(score.result), strict=True))
    raise RequestError("This case has not been run yet.")


def _run(view: View, run_id: str | None, before: Run | None = None) -> Run:
    """The run of that id; by default the file's newest, or its newest before another."""
    history = History(view.file.root)
    if run_id:
        return history.get(run_id)
    for run in history.runs(view.file.path):
        if before is None or run.started_at < before.started_at:
            return run
    raise RequestError(
        "There is no earlier run to compare with." if before else "This file has not been run yet."
    )


@cache
def _report_folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="evalset-lsp-")


def deliver(editor: Editor, target: str | Path, text: str, arguments: Arguments) -> dict[str, str]:
    """A bare name is a report to read once, which goes when the server does."""
    path = target if isinstance(target, Path) else Path(_report_folder().name, target)
    try:
        write_atomically(path, text)
    except OSError as error:
        raise RequestError(f"Cannot write {path}: {error.strerror or error}.") from None
    if arguments.show is not False:
        if editor.can("window.show_document.support"):
            editor.window_show_document(types.ShowDocumentParams(editor.uri(path), take_focus=True))
        else:
            editor.tell(f"Wrote {path}")
    return {"path": str(path), "text": text}
