"""Carries out the run commands, and reports on them while they last."""

import uuid
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from evalset_lsp.core.markup import counted, one_line, printable, without_links
from evalset_lsp.lsp.arguments import Arguments
from evalset_lsp.lsp.diagnostics import failures_of
from evalset_lsp.lsp.editor import Editor, View
from evalset_lsp.lsp.publisher import Publisher
from evalset_lsp.lsp.scores import Score
from evalset_lsp.lsp.status import case_label
from evalset_lsp.runs.failures import expected_and_actual
from evalset_lsp.runs.job import Job, RunError, RunOptions
from evalset_lsp.runs.model import CaseResult, Run
from evalset_lsp.runs.session import RunSession


class Runs:
    def __init__(self, editor: Editor, publisher: Publisher) -> None:
        self._editor = editor
        self._publisher = publisher
        self._active: dict[str, _ActiveRun] = {}

    async def run(
        self, name: str, arguments: Arguments, progress: types.ProgressToken | None
    ) -> Any:
        editor = self._editor
        editor.files.refresh(changed=True)
        views = arguments.views(editor)
        try:
            jobs = self._jobs(name, arguments, views)
        except RunError as error:
            run = _unstarted(str(error))
            editor.notify(
                "runStarted", {"runId": run.run_id, "token": arguments.token, "cases": []}
            )
        else:
            active = _ActiveRun(editor, self._publisher, views, jobs)
            self._active[active.id] = active
            try:
                run = await active.execute(arguments.token, progress)
            finally:
                del self._active[active.id]
        await self._publisher.sweep()
        editor.notify("runFinished", {"runId": run.run_id, "state": run.state, "error": run.error})
        if run.error:
            editor.tell(run.error, types.MessageType.Error)
        return run.model_dump(mode="json")

    def cancel(self, arguments: Arguments) -> None:
        path = self._editor.path(arguments.uri) if arguments.uri else None
        for active in self._active.values():
            if arguments.run_id in (None, active.id) and (path is None or path in active.views):
                active.session.cancel()

    def _jobs(self, name: str, arguments: Arguments, views: list[View]) -> list[Job]:
        if not self._editor.is_trusted:
            raise RunError("A run executes the project's code. Trust this workspace to allow it.")
        jobs = []
        for view in views:
            file = view.file
            case_ids: tuple[str, ...] = ()
            scores = self._editor.scores.of(file)
            if name == "runCase":
                case_ids = tuple(arguments.case_ids or filter(None, [arguments.case_id]))
            elif name == "runFailed":
                case_ids = tuple(s.result.id for s in scores.values() if not s.result.succeeded)
            if case_ids or name == "runSet":
                options = RunOptions(
                    case_ids, arguments.repeat, arguments.cloud, arguments.debug_port
                )
                jobs.append(file.job(options))
        if not jobs:
            raise RunError("No case has failed." if name == "runFailed" else "No case was named.")
        return jobs


def _unstarted(reason: str) -> Run:
    now = datetime.now(UTC)
    return Run(
        run_id=uuid.uuid4().hex[:12], state="failed", started_at=now, finished_at=now, error=reason
    )


class _ActiveRun:
    def __init__(
        self, editor: Editor, publisher: Publisher, views: list[View], jobs: list[Job]
    ) -> None:
        self._editor = editor
        self._publisher = publisher
        self.views = {view.file.path: view for view in views}
        self._indexes = {
            path: {case.id: index for index, case in enumerate(view.file.cases)}
            for path, view in self.views.items()
        }
        self._owed = {job.file: {case.id for case in job.cases} for job in jobs}
        self._planned = [{"uri": self.views[j.file].uri, "id": c.id} for j in jobs for c in j.cases]
        self.session = RunSession(jobs, self, max(view.file.settings.timeout for view in views))
        self.id = self.session.run.run_id
        self._progress: types.ProgressToken | None = None

    async def execute(self, token: str | None, progress: types.ProgressToken | None) -> Run:
        editor = self._editor
        editor.scores.running[self.id] = self._owed
        self._changed()
        editor.notify("runStarted", {"runId": self.id, "token": token, "cases": self._planned})
        self._mention_unsaved_code()
        opening = editor.spawn(self._begin_progress(progress))
        try:
            return await self.session.execute()
        finally:
            opening.cancel()
            del editor.scores.running[self.id]
            self._changed()
            if self._progress is not None:
                editor.work_done_progress.end(self._progress, types.WorkDoneProgressEnd())

    def case_finished(self, result: CaseResult) -> None:
        editor, view = self._editor, self.views[Path(result.file)]
        file = view.file
        self._owed[file.path].discard(result.id)
        score = Score(result, editor.scores.add(file, result), case_changed=False, stale=False)
        self._publisher.soon()
        self._report(one_line(result.name or result.id, 60))
        failures = []
        if (index := self._indexes[file.path].get(result.id)) is not None:
            for failure in failures_of(file, index, score):
                span = file.document.locate(file.case_path(index) + failure.path)[0]
                failures.append({"range": view.range(*span), "message": failure.message})
        expected, actual = expected_and_actual(result)
        details = {
            "label": case_label(score),
            "expected": expected,
            "actual": actual,
            "failures": failures,
        }
        editor.notify(
            "caseFinished",
            {
                "runId": self.id,
                "uri": view.uri,
                "result": result.model_dump(mode="json"),
                **details,
            },
        )

    def output(self, text: str) -> None:
        if not self._editor.notify("output", {"runId": self.id, "text": printable(text)}):
            message = types.LogMessageParams(types.MessageType.Log, printable(text).rstrip("\n"))
            self._editor.window_log_message(message)

    def notice(self, message: str) -> None:
        self.output(message + "\n")
        self._report(one_line(message))

    def _changed(self) -> None:
        for path in self.views:
            self._editor.files.announce(f"scores {path}")
        self._publisher.soon()

    def _mention_unsaved_code(self) -> None:
        editor, roots = self._editor, {view.file.root for view in self.views.values()}
        for path, buffer in editor.buffers.items():
            if path.suffix == ".py" and any(path.is_relative_to(root) for root in roots):
                saved = editor.files.saved_bytes(path).decode("utf-8-sig", "replace")
                if saved.split() != buffer.text.value.split():
                    message = f"{path.name} has unsaved changes. The run uses the saved file."
                    editor.tell(message, types.MessageType.Warning)

    async def _begin_progress(self, token: types.ProgressToken | None) -> None:
        progress = self._editor.work_done_progress
        if token is None:
            if not self._editor.can("window.work_done_progress"):
                return
            token = self.id
            with suppress(JsonRpcException):
                await progress.create_async(token)
        title = f"Running {counted(len(self._planned), 'eval case')}"
        progress.begin(token, types.WorkDoneProgressBegin(title, cancellable=True, percentage=0))
        progress.tokens[token].add_done_callback(lambda _: self.session.cancel())
        self._progress = token

    def _report(self, message: str) -> None:
        if self._progress is not None:
            done, total = len(self.session.run.cases), max(len(self._planned), 1)
            inert = without_links(f"{done}/{total} {message}")
            update = types.WorkDoneProgressReport(
                message=inert, percentage=min(100 * done // total, 100)
            )
            self._editor.work_done_progress.report(self._progress, update)
