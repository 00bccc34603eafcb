"""Carries out the run commands, and reports on them while they last."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from evalset_lsp.api.baselines import read_baseline
from evalset_lsp.core.configuration import parse_layer
from evalset_lsp.core.errors import HistoryError, RunError
from evalset_lsp.core.markup import counted, one_line, printable, without_links
from evalset_lsp.engine.engine import Engine, empty_run
from evalset_lsp.engine.freshness import LatestResult
from evalset_lsp.engine.gate import Baseline, Gating
from evalset_lsp.engine.planning import NothingToDoError, Selection, plan
from evalset_lsp.engine.session import Listener
from evalset_lsp.formats.interface.job import Job
from evalset_lsp.lsp import registry
from evalset_lsp.lsp.commands.arguments import Arguments
from evalset_lsp.lsp.commands.details import case_details
from evalset_lsp.lsp.commands.drafts import Drafts
from evalset_lsp.lsp.editor import Editor, View
from evalset_lsp.lsp.publisher import Publisher
from evalset_lsp.lsp.status import case_label
from evalset_lsp.results.model import CaseResult, Run

_SELECTIONS = {
    "runFailed": Selection(among="failed"),
    "runOutdated": Selection(among="outdated"),
    "rescore": Selection(origin="rescore"),
    "replay": Selection(origin="replay"),
}


@registry.command("runCase", Arguments)
@registry.command("runSet", Arguments)
@registry.command("runFailed", Arguments)
@registry.command("runOutdated", Arguments)
@registry.command("rescore", Arguments)
@registry.command("replay", Arguments)
async def run_cases(editor: Editor, arguments: Arguments) -> Any:
    return await editor.shared(Runs).run(arguments.command, arguments, arguments.work_done_token)


@registry.command("cancel", Arguments)
def cancel(editor: Editor, arguments: Arguments) -> None:
    editor.shared(Runs).cancel(arguments)


class Runs:
    def __init__(self, editor: Editor) -> None:
        self._editor = editor
        self._publisher = publisher = editor.shared(Publisher)
        self._active: dict[str, _ActiveRun] = {}
        self.engine = Engine(editor.scores)
        publisher.on_change = Drafts(editor, publisher, self.engine).soon
        editor.on_user_left.append(self.engine.workers.unlock_packages)
        editor.on_exit.push_async_callback(self.engine.close)

    async def run(
        self, name: str, arguments: Arguments, progress: types.ProgressToken | None
    ) -> Any:
        editor = self._editor
        editor.files.refresh(changed=True)
        views = arguments.views(editor)
        try:
            if arguments.model:
                views = [self._on_model(view, arguments.model) for view in views]
            files, selection = [view.file for view in views], self._selection(name, arguments)
            baseline = _baseline(arguments, views[0].file.root)
            gating = Gating(baseline, editor.scores, files, selection) if baseline else None
            jobs = plan(editor.scores, files, selection)
            # A double click must not pay twice.
            twins = (each for each in self._active.values() if each.covers(jobs, baseline))
            if twin := next(twins, None):
                await twin.ended.wait()
                return twin.session.run.model_dump(mode="json")
            active = _ActiveRun(editor, self._publisher, self.engine, views, jobs, gating)
            active.session.run.label = arguments.label
        except (RunError, HistoryError) as error:
            is_done = isinstance(error, NothingToDoError) and name != "runFailed"
            run = empty_run(None if is_done else str(error))
            if is_done:
                editor.tell(str(error))
            editor.notify(
                "runStarted", {"runId": run.run_id, "token": arguments.token, "cases": []}
            )
            self._announce_end(run)
            return run.model_dump(mode="json")
        self._active[active.id] = active
        try:
            await active.execute(arguments.token, progress)
            await self._publisher.sweep()
        finally:
            # Also when the client has cancelled the request.
            del self._active[active.id]
            active.ended.set()
            self._announce_end(active.session.run)
        return active.session.run.model_dump(mode="json")

    def cancel(self, arguments: Arguments) -> None:
        path = self._editor.path(arguments.uri) if arguments.uri else None
        for active in self._active.values():
            if arguments.run_id in (None, active.id) and (path is None or path in active.views):
                active.session.cancel()
        if path is None and arguments.run_id is None:
            for request in self._editor.waits:
                request.cancel()

    def _announce_end(self, run: Run) -> None:
        ending = {
            "runId": run.run_id,
            "state": run.state,
            "error": run.error and self._editor.shortened(run.error),
        }
        self._editor.notify("runFinished", ending | {"usage": run.usage.model_dump()})
        if run.error:
            is_fault = run.state != "cancelled"
            self._editor.tell(
                run.error, types.MessageType.Error if is_fault else types.MessageType.Warning
            )

    def _on_model(self, view: View, model: str) -> View:
        layer = parse_layer({"model": model}, view.file.root, "The command")
        if layer.complaints:
            raise RunError(layer.complaints[0])
        document, workspace = view.file.document, self._editor.analysis.overridden(layer)
        file = workspace.open(view.file.path, document.text, previous=document)
        return replace(view, file=file or view.file)

    def _selection(self, name: str, arguments: Arguments) -> Selection:
        if not self._editor.is_trusted:
            raise RunError("A run executes the project's code. Trust this workspace to allow it.")
        named = tuple(arguments.case_ids or filter(None, [arguments.case_id]))
        if name == "runCase" and not named:
            raise RunError("No case was named.")
        selection = replace(
            _SELECTIONS.get(name, Selection()),
            case_ids=() if name in ("runSet", "runFailed") else named,
            mode="offline" if arguments.offline else "online",
            recording=arguments.run_id,
            only_failing_repetition=arguments.failing_repetition,
            with_effects=arguments.with_effects,
            repeat=arguments.repeat,
            cloud=arguments.cloud,
            debug_port=arguments.debug_port,
        )
        if name == "rescore" and not named:
            selection = replace(selection, among="rescorable")
        return selection


def _baseline(arguments: Arguments, root: Path) -> Baseline | None:
    if not arguments.baseline:
        return None
    return read_baseline(arguments.baseline, accept_weaker=arguments.accept_weaker, folder=root)


def _manner(job: Job) -> object:
    """All about a job but which cases it takes."""
    options = replace(job.options, case_ids=())
    return job.file.path, job.origin, job.runner, job.context_digest, job.settings.model, options


class _ActiveRun(Listener):
    def __init__(
        self,
        editor: Editor,
        publisher: Publisher,
        engine: Engine,
        views: list[View],
        jobs: list[Job],
        gating: Gating | None,
    ) -> None:
        self._editor = editor
        self._publisher = publisher
        self._engine = engine
        self.views = {view.file.path: view for view in views}
        self._indexes = {
            path: {case.id: index for index, case in enumerate(view.file.cases)}
            for path, view in self.views.items()
        }
        self._owed: dict[Path, set[str]] = {}
        for job in jobs:
            self._owed.setdefault(job.file.path, set()).update(case.id for case in job.cases)
        self._planned = [
            {"uri": self.views[j.file.path].uri, "id": c.id} for j in jobs for c in j.cases
        ]
        self.session = engine.session(jobs, self, gating=gating)
        self._baseline = gating and gating.baseline
        self.id = self.session.run.run_id
        self._answered: set[tuple[str, str]] = set()
        self.ended = asyncio.Event()
        self._progress: types.ProgressToken | None = None

    def covers(self, jobs: list[Job], baseline: Baseline | None) -> bool:
        """Whether it has yet to give the very results that `jobs` would."""
        if baseline != self._baseline:
            return False
        owed = {
            (_manner(job), case)
            for job in self.session.jobs
            for case in job.cases
            if case.id in self._owed[job.file.path] and not job.waits_for_a_person
        }
        wanted = ((_manner(job), case) for job in jobs for case in job.cases)
        return not any(job.waits_for_a_person for job in jobs) and owed.issuperset(wanted)

    async def execute(self, token: str | None, progress: types.ProgressToken | None) -> Run:
        editor = self._editor
        editor.scores.running[self.id] = self._owed
        self._changed()
        editor.notify("runStarted", {"runId": self.id, "token": token, "cases": self._planned})
        self._mention_unsaved_code()
        opening = editor.spawn(self._begin_progress(progress))
        try:
            return await self._engine.execute(self.session)
        finally:
            opening.cancel()
            del editor.scores.running[self.id]
            self._note_unreached()
            self._changed()
            if self._progress is not None:
                editor.work_done_progress.end(self._progress, types.WorkDoneProgressEnd())

    def case_answered(self, result: CaseResult) -> None:
        self._answered.add((result.file, result.id))
        self._report(f"{one_line(result.title, 60)} is answered", len(self._answered))

    def case_finished(self, result: CaseResult) -> None:
        editor, view = self._editor, self.views[Path(result.file)]
        file = view.file
        if result.is_rerun:
            editor.scores.changed(file)
            self._publisher.soon()
            return
        self._owed[file.path].discard(result.id)
        self._answered.add((result.file, result.id))
        editor.scores.changed(file)
        shown = editor.scores.shown(file, result)
        score = LatestResult(shown, editor.scores.previous(file, result.id), False, False)
        self._publisher.soon()
        self._report(one_line(result.name or result.id, 60))
        index = self._indexes[file.path].get(result.id)
        details = {"label": case_label(score), **case_details(editor, view, index, score)}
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

    def _note_unreached(self) -> None:
        run, unreached = self.session.run, self._editor.unreached
        for job in self.session.jobs:
            if job.origin == "run":
                left = unreached.setdefault(job.file.path, set())
                left -= {case.id for case in job.cases} - self._owed[job.file.path]
                if run.state != "completed" and run.cases:
                    left |= self._owed[job.file.path]

    def _changed(self) -> None:
        for view in self.views.values():
            self._editor.scores.changed(view.file)
        self._publisher.soon()

    def _mention_unsaved_code(self) -> None:
        editor, roots = self._editor, {view.file.root for view in self.views.values()}
        for path, buffer in editor.buffers.items():
            if path.suffix == ".py" and any(path.is_relative_to(root) for root in roots):
                saved = editor.files.saved_text(path)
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

    def _report(self, message: str, count: int | None = None) -> None:
        if self._progress is not None:
            done, total = len(self.session.run.cases), max(len(self._planned), 1)
            inert = without_links(f"{count or done}/{total} {message}")
            share = (done + len(self._answered)) / 2 / total  # an answer is half of a case
            update = types.WorkDoneProgressReport(
                message=inert, percentage=min(int(100 * share), 100)
            )
            self._editor.work_done_progress.report(self._progress, update)
