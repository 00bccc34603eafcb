"""Executes our commands. What they need is imported on first use, to keep start-up quick."""

from __future__ import annotations

import asyncio
import codecs
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lsprotocol import types

from evalset_lsp.analysis.discovery import data_files
from evalset_lsp.core.writing import write_atomically
from evalset_lsp.lsp.editor import Editor, View
from evalset_lsp.lsp.publisher import Publisher
from evalset_lsp.lsp.status import file_status
from evalset_lsp.lsp.transport import RequestError

if TYPE_CHECKING:
    from evalset_lsp.lsp.record import Recordings
    from evalset_lsp.lsp.running import Runs

_SETTINGS_SECONDS = 10  # for a client that never answers
_RUNS = ("runCase", "runSet", "runFailed", "runOutdated", "rescore", "replay")
_REPORTS = ("history", "showRun", "compare", "export", "diff", "trace", "runnerCommand")
_MANAGE = (
    *("addSet", "listSets", "removeSet", "addCase", "listCases", "removeCase"),
    *("addEvaluator", "listEvaluators", "removeEvaluator", "evaluatorTypes"),
)
_CLOUD = ("cloudStart", "cloudStatus", "cloudRuns", "cloudResults", "cloudCompare")
_RECORD = ("recordStart", "recordSay", "recordSave", "recordDiscard", "recordSession")
_SETUP = ("doctor", "choices", "choose", "saveChoices", "debuggerSteps")
NAMES = (
    *_SETUP,
    *_RECORD,
    "accept",
    "convert",
    "init",
    *_RUNS,
    *_REPORTS,
    *_MANAGE,
    *_CLOUD,
    "coverage",
    "inspectAgent",
    "renameTool",
    "cancel",
    "status",
    "sets",
    "configs",
    "removeBom",
    "applyEdit",
)


class Commands:
    def __init__(self, editor: Editor, publisher: Publisher) -> None:
        self._editor = editor
        self._publisher = publisher

    @cached_property
    def _runs(self) -> Runs:
        from evalset_lsp.lsp.running import Runs

        return Runs(self._editor, self._publisher)

    @cached_property
    def _recordings(self) -> Recordings:
        from evalset_lsp.lsp.record import Recordings

        return Recordings(self._editor, self._publisher, self._runs.runner)

    async def execute(self, params: types.ExecuteCommandParams) -> Any:
        # Or a run straight after a start would use the wrong interpreter, or no budget.
        if (fetching := self._editor.fetching_settings) and not fetching.done():
            await asyncio.wait([fetching], timeout=_SETTINGS_SECONDS)
        try:
            return await self._answer(params)
        except RequestError as error:
            raise RequestError(self._editor.shortened(error.message)) from None

    async def _answer(self, params: types.ExecuteCommandParams) -> Any:
        editor, name = self._editor, params.command.removeprefix("evalset.")
        given = params.arguments[0] if params.arguments else {}
        if name == "sets":
            folder = given.get("folder") if isinstance(given, dict) else None
            views = await self._views(Path(folder) if isinstance(folder, str) else None)
            with editor.pacing.patient():
                return [file_status(editor, view) for view in views if view.file.is_runnable]
        if name == "status" and isinstance(given, dict) and isinstance(given.get("uri"), str):
            with editor.pacing.patient():
                view = editor.view(given["uri"])
                return file_status(editor, view) if view and view.file.kind else None
        if name == "applyEdit":
            from evalset_lsp.lsp.manage import apply_offered

            return await apply_offered(editor, given)
        if name in _SETUP:
            from evalset_lsp.lsp import setup

            editor.files.refresh(changed=True)
            self._publisher.soon()
            return await setup.answer(editor, name, given, await self._views())
        if name in _CLOUD:
            from evalset_lsp.lsp import cloud

            return await cloud.answer(editor, self._publisher, name, given)
        if name in _RECORD:
            return await self._recordings.answer(name, given)
        if name in ("coverage", "renameTool"):
            from evalset_lsp.lsp import coverage

            return await coverage.answer(editor, name, given)
        if name == "inspectAgent":
            from evalset_lsp.lsp import inspecting

            return await inspecting.answer(editor, self._publisher, self._runs.runner, given)
        if name == "accept":
            from evalset_lsp.lsp.accept import accept

            return await accept(editor, self._publisher, self._runs, given)
        if name == "convert":
            from evalset_lsp.lsp.conversion import convert

            return await convert(editor, self._publisher, given)
        if name in (*_MANAGE, "init"):
            from evalset_lsp.lsp import manage

            return await manage.answer(editor, self._publisher, name, given)
        from evalset_lsp.lsp.arguments import Arguments

        arguments = Arguments.parse(given)
        if name in _RUNS:
            return await self._runs.run(name, arguments, params.work_done_token)
        if name == "cancel":
            return self._runs.cancel(arguments)
        if name in _REPORTS:
            from evalset_lsp.lsp.reports import answer

            return answer(editor, name, arguments)
        file = arguments.views(editor)[0].file
        if name == "configs":
            configs = [view.file.path for view in await self._views() if view.file.is_config]
            return sorted(str(path) for path in configs if path.is_relative_to(file.root))
        return self._remove_mark(arguments.views(editor)[0])

    def cancel_runs(self) -> None:
        from evalset_lsp.lsp.arguments import Arguments

        self._runs.cancel(Arguments())

    def user_left(self, _: object) -> None:
        if "_runs" in vars(self):
            self._runs.runner.unlock_packages()

    async def close(self) -> None:
        if "_runs" in vars(self):
            await self._runs.runner.close()

    async def _views(self, folder: Path | None = None) -> list[View]:
        """Those of the workspace, or of any folder."""
        listing = asyncio.to_thread(list, data_files(folder)) if folder else self._publisher.paths()
        uris = map(self._editor.uri, await listing)
        return list(filter(None, map(self._editor.view, uris)))

    def _remove_mark(self, view: View) -> None:
        path, files = view.file.path, self._editor.files
        saved = files.saved_bytes(path)
        if saved.startswith(codecs.BOM_UTF8):
            try:
                write_atomically(path, saved.decode("utf-8-sig", "surrogateescape"))
            except OSError as error:
                raise RequestError(f"Cannot write {path}: {error.strerror or error}.") from None
            files.refresh(changed=True)
            self._publisher.soon()
