"""The commands that ask a vendor's service about a set's runs."""

import asyncio
from typing import Any

from evalset_lsp.core.errors import RunError
from evalset_lsp.core.markup import printable
from evalset_lsp.formats.interface.cloud import Cloud, CloudRun, keep
from evalset_lsp.formats.interface.cloud_tables import render_pairs, render_runs
from evalset_lsp.formats.interface.evalfile import EvalFile
from evalset_lsp.lsp.arguments import Arguments
from evalset_lsp.lsp.editor import Editor
from evalset_lsp.lsp.progress import with_progress
from evalset_lsp.lsp.publisher import Publisher
from evalset_lsp.lsp.reports import deliver
from evalset_lsp.lsp.transport import RequestError
from evalset_lsp.reports.tables import render_run
from evalset_lsp.store.history import History


class _Arguments(Arguments):
    cloud_run_id: str | None = None
    compare_to: str | None = None


async def answer(editor: Editor, publisher: Publisher, name: str, given: Any) -> Any:
    arguments = _Arguments.parse(given)
    if not editor.is_trusted:
        raise RequestError("This starts a program with your login. Trust this workspace first.")
    editor.files.refresh(changed=True)
    file = arguments.views(editor)[0].file
    try:
        command = _Command(editor, file, file.setup.cloud(), arguments)
        handlers = {
            "cloudStart": command.start,
            "cloudStatus": command.status,
            "cloudRuns": command.runs,
            "cloudResults": command.results,
            "cloudCompare": command.compare,
        }
        work = asyncio.wait_for(handlers[name](), file.settings.timeout)
        result = await with_progress(editor, work, "Cloud", "Waiting for the service to answer")
    except RunError as error:
        raise RequestError(printable(str(error))) from None
    except (TimeoutError, asyncio.CancelledError) as stop:
        waited = "The wait for the service was cancelled."
        if isinstance(stop, TimeoutError):
            waited = f"The service did not answer within {file.settings.timeout:g} s."
        advice = f" {command.cloud.left_running(None)}" if name == "cloudStart" else ""
        raise RequestError(waited + advice) from None
    editor.files.refresh(changed=True)
    publisher.soon()
    return result


class _Command:
    def __init__(self, editor: Editor, file: EvalFile, cloud: Cloud, arguments: _Arguments) -> None:
        self._editor = editor
        self._file = file
        self.cloud = cloud
        self._arguments = arguments

    async def start(self) -> Any:
        notices: list[str] = []
        return self._told(await self.cloud.start(notices.append), *notices)

    async def status(self) -> Any:
        return self._told(await self.cloud.status(await self._run_id()))

    async def runs(self) -> Any:
        runs = await self.cloud.runs()
        if self._arguments.show:
            self._report("cloud-runs.md", render_runs(runs, markdown=True))
        return [_as_json(run) for run in runs]

    async def results(self) -> Any:
        run_id = await self._run_id()
        run = keep(History(self._file.root), await self.cloud.results(run_id), self._editor.tell)
        if self._arguments.only_failed:
            run = await self.cloud.only_failed(run, run_id)
        text = render_run(run, verbose=True, markdown=True)
        return self._report(f"run-{run.run_id}.md", text) | {"runId": run.run_id}

    async def compare(self) -> Any:
        run_a, run_b = await self._run_id(), self._arguments.compare_to
        if run_b is None:
            ids = [run.cloud_run_id for run in await self.cloud.runs()]
            if run_a not in ids[:-1]:
                raise RunError("There is no earlier cloud run to compare with.")
            run_b = ids[ids.index(run_a) + 1]
        comparison = await self.cloud.compare(run_a, run_b)
        return self._report("cloud-comparison.md", render_pairs(comparison, markdown=True))

    async def _run_id(self) -> str:
        if self._arguments.cloud_run_id:
            return self._arguments.cloud_run_id
        if runs := await self.cloud.runs():
            return runs[0].cloud_run_id
        raise RunError("This set has no run in the cloud.")

    def _told(self, run: CloudRun, *notices: str) -> dict[str, Any]:
        if self._arguments.show is not False:
            self._editor.tell(" ".join([f"{run.label}.", *notices]))
        return _as_json(run)

    def _report(self, name: str, text: str) -> dict[str, str]:
        return deliver(self._editor, name, text, self._arguments)


def _as_json(run: CloudRun) -> dict[str, Any]:
    return {
        "cloudRunId": run.cloud_run_id,
        "status": run.status,
        "score": run.score,
        "label": run.label,
    }
