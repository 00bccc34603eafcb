"""Keeps what a worker says that the agents declare, and asks one for it without a run."""

import asyncio
import time
from dataclasses import dataclass
from pathlib import Path

from evalset_lsp.core.errors import RunError
from evalset_lsp.formats.adk.agent import declared_tools
from evalset_lsp.formats.adk.running import advice
from evalset_lsp.formats.adk.running.workers import WorkerKey, run_in_worker
from evalset_lsp.formats.interface.tools import Inspection, Listener
from evalset_lsp.processes.workers import Workers
from evalset_lsp.results.errors import error_text
from evalset_lsp.store.inputs import Inputs
from evalset_lsp.store.secrets import OutputStream, project_secrets
from evalset_lsp.store.watching import Watch
from evalset_lsp.worker.protocol import DeclaredAgent, Event, Request
from evalset_lsp.worker.redaction import Redactor

_INSPECTION_SECONDS = 300


def keep(
    key: WorkerKey,
    agent: Path,
    agents: list[DeclaredAgent],
    inputs: Inputs,
    secrets: Redactor,
    *,
    is_inspection: bool = False,
) -> None:
    """Raises `OSError`."""
    redacted = [{**secrets.value(each), "kind": each["kind"]} for each in agents]
    declared = declared_tools.DeclaredTools(
        is_inspection=is_inspection,
        at=time.time(),
        inputs=inputs,
        agents=[declared_tools.SeenAgent.model_validate(each) for each in redacted],
    )
    declared_tools.keep(key.root, agent, key.python, declared)


@dataclass(frozen=True)
class AdkInspection(Inspection):
    root: Path
    agent: Path
    python: Path

    async def run(self, workers: Workers, listener: Listener) -> list[str]:
        if not self.python.is_file():
            raise RunError(advice.no_python(self.python))
        key = WorkerKey.of(self.python, self.root)
        secrets = project_secrets(self.root, self.agent)
        watch = Watch(self.root, self.agent, self.python, secrets)
        events: list[Event] = []

        def handle(event: Event) -> None:
            events.append(event)
            if event["event"] == "starting":
                listener.notice(event["text"])

        output = OutputStream(secrets, listener.output)
        try:
            async with asyncio.timeout(_INSPECTION_SECONDS):
                await run_in_worker(key, self._request(), handle, output.feed, workers)
        except TimeoutError:
            raise RunError(
                f"The agent was not loaded and listed within {_INSPECTION_SECONDS} s."
            ) from None
        finally:
            output.flush()
        last = {event["event"]: event for event in events}
        if not {"declared", "observed"} <= last.keys():
            raise RunError(secrets.text(self._failure(events, output.tail)))
        inputs = watch.inputs(last["observed"]["observed"])
        try:
            keep(key, self.agent, last["declared"]["agents"], inputs, secrets, is_inspection=True)
        except OSError as error:
            raise RunError(f"The agent's tools cannot be stored: {error}.") from None
        return [secrets.text(problem) for problem in last["declared"]["problems"]]

    def _request(self) -> Request:
        root, agent = str(self.root), str(self.agent)
        return Request(root, agent, "", "", None, [], None, None, None, None, {}, task="inspect")

    def _failure(self, events: list[Event], output: str) -> str:
        for event in events:
            match event["event"]:
                case "refused":
                    return event["text"]
                case "unusable":
                    return advice.adk_unusable(self.python, event["error"]["text"])
                case "import_failed":
                    error = event["error"]
                    where = f" at {error['path']}:{error['line']}" if error["path"] else ""
                    return error_text(error["text"], f"The agent failed to import{where}.")
        last_lines = "\n".join(output.strip().splitlines()[-5:])
        return f"The process ended before the agent's tools were listed.\n{last_lines}".rstrip()
