"""The commands that ask a vendor's service about a set's runs."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from evalset_lsp.core.errors import RunError
from evalset_lsp.formats.interface.cloud import Cloud, CloudRun, keep, render_pairs, render_runs
from evalset_lsp.formats.interface.evalfile import EvalFile
from evalset_lsp.lsp import registry
from evalset_lsp.lsp.commands.arguments import Arguments
from evalset_lsp.lsp.commands.showing import deliver, with_progress
from evalset_lsp.lsp.editor import Editor
from evalset_lsp.lsp.publisher import Publisher
from evalset_lsp.lsp.transport import RequestError
from evalset_lsp.reports.tables import render_run
from evalset_lsp.store.history import History

_UNTRUSTED = "This starts a program with your login. Trust this workspace first."


class _Arguments(Arguments):
    cloud_run_id: str | None = None
    compare_to: str | None = None


class _Call(NamedTuple):
    editor: Editor
    file: EvalFile
    cloud: Cloud
    arguments: _Arguments


def _asks_service(
    handler: Callable[[_Call], Awaitable[Any]],
) -> Callable[[Editor, _Arguments], Awaitable[Any]]:
    """With progress, which the user can cancel, and within the set's timeout."""

    async def answer(editor: Editor, arguments: _Arguments) -> Any:
        editor.files.refresh(changed=True)
        file = arguments.view(editor).file
        cloud, timeout = file.setup.cloud(), file.settings.timeout
        work = asyncio.wait_for(handler(_Call(editor, file, cloud, arguments)), timeout)
        try:
            result = await with_progress(editor, work, "Cloud", "Waiting for the service to answer")
        except (TimeoutError, asyncio.CancelledError) as stop:
            waited = "The wait for the service was cancelled."
            if isinstance(stop, TimeoutError):
                waited = f"The service did not answer within {timeout:g} s."
            advice = f" {cloud.left_running(None)}" if arguments.command == "cloudStart" else ""
            raise RequestError(waited + advice) from None
        editor.files.refresh(changed=True)
        editor.shared(Publisher).soon()
        return result

    return answer


@registry.command("cloudStart", _Arguments, untrusted=_UNTRUSTED)
@_asks_service
async def start(call: _Call) -> Any:
    notices: list[str] = []
    return _told(call, await call.cloud.start(notices.append), *notices)


@registry.command("cloudStatus", _Arguments, untrusted=_UNTRUSTED)
@_asks_service
async def status(call: _Call) -> Any:
    return _told(call, await call.cloud.status(await _run_id(call)))


@registry.command("cloudRuns", _Arguments, untrusted=_UNTRUSTED)
@_asks_service
async def list_runs(call: _Call) -> Any:
    runs = await call.cloud.runs()
    if call.arguments.show:
        _report(call, "cloud-runs.md", render_runs(runs, markdown=True))
    return [_as_json(run) for run in runs]


@registry.command("cloudResults", _Arguments, untrusted=_UNTRUSTED)
@_asks_service
async def results(call: _Call) -> Any:
    run_id = await _run_id(call)
    run = keep(History(call.file.root), await call.cloud.results(run_id), call.editor.tell)
    if call.arguments.only_failed:
        run = await call.cloud.only_failed(run, run_id)
    text = render_run(run, verbose=True, markdown=True)
    return _report(call, f"run-{run.run_id}.md", text) | {"runId": run.run_id}


@registry.command("cloudCompare", _Arguments, untrusted=_UNTRUSTED)
@_asks_service
async def compare(call: _Call) -> Any:
    run_a, run_b = await _run_id(call), call.arguments.compare_to
    if run_b is None:
        ids = [run.cloud_run_id for run in await call.cloud.runs()]
        if run_a not in ids[:-1]:
            raise RunError("There is no earlier cloud run to compare with.")
        run_b = ids[ids.index(run_a) + 1]
    comparison = await call.cloud.compare(run_a, run_b)
    return _report(call, "cloud-comparison.md", render_pairs(comparison, markdown=True))


async def _run_id(call: _Call) -> str:
    if call.arguments.cloud_run_id:
        return call.arguments.cloud_run_id
    if runs := await call.cloud.runs():
        return runs[0].cloud_run_id
    raise RunError("This set has no run in the cloud.")


def _told(call: _Call, run: CloudRun, *notices: str) -> dict[str, Any]:
    if call.arguments.show is not False:
        call.editor.tell(" ".join([f"{run.label}.", *notices]))
    return _as_json(run)


def _report(call: _Call, name: str, text: str) -> dict[str, str]:
    return deliver(call.editor, name, text, call.arguments)


def _as_json(run: CloudRun) -> dict[str, Any]:
    return {
        "cloudRunId": run.cloud_run_id,
        "status": run.status,
        "score": run.score,
        "label": run.label,
    }
