"""Carries one request to a warm worker, and its events back."""

import asyncio
import contextlib
import dataclasses
import json
import os
from collections.abc import Callable
from pathlib import Path

from evalset_lsp.core.errors import RunError
from evalset_lsp.processes import children
from evalset_lsp.processes.workers import LOCKS_PACKAGES, START_SCRIPT, Worker, Workers
from evalset_lsp.store.secrets import env_files
from evalset_lsp.store.variables import is_session_noise
from evalset_lsp.worker.protocol import Event, Request

IDLE_SECONDS = 120.0 if LOCKS_PACKAGES else 900.0
_REAP_SECONDS = 5.0  # only a worker that hangs takes this long


@dataclasses.dataclass(frozen=True)
class WorkerKey:
    """What a worker cannot change once it has started. It can serve any of the project's agents."""

    python: Path
    root: Path
    env_files: tuple[tuple[Path, bytes], ...]
    environment: frozenset[tuple[str, str]] = dataclasses.field(repr=False)

    @classmethod
    def of(cls, python: Path, root: Path) -> "WorkerKey":
        own = frozenset(each for each in os.environ.items() if not is_session_noise(each[0]))
        return cls(python, root, tuple(env_files(root).items()), own)


async def run_in_worker(
    key: WorkerKey,
    request: Request,
    on_event: Callable[[Event], None],
    output: children.Sink,
    workers: Workers,
) -> int | None:
    """Carry out `request`. Returns the exit code if the process died before it was done."""
    if warm := workers.take(key):
        exchange = _Exchange(workers, key, warm, on_event)
        code = await exchange.carry_out(request, output)
        if exchange.answered:
            return code
        # The worker was out of date or has died. Nothing ran, so nothing is repeated.
    if request.task == "rescore in place":
        raise RunError("No worker is waiting.")
    text = "Starting ADK. Later runs reuse it." if workers.reused else "Starting ADK."
    on_event({"event": "starting", "text": text})
    worker = await _start(workers, key, request.agent)
    return await _Exchange(workers, key, worker, on_event).carry_out(request, output)


async def _start(workers: Workers, key: WorkerKey, agent: str) -> Worker:
    return await workers.start(key, key.root, [key.python, "-u", START_SCRIPT, agent], key.root)


class _Exchange:
    """One request to one worker, after which the worker is either kept or ended."""

    def __init__(
        self, workers: Workers, key: WorkerKey, worker: Worker, on_event: Callable[[Event], None]
    ) -> None:
        self.answered = False
        self._workers = workers
        self._key = key
        self._worker = worker
        self._on_event = on_event
        self._fork: int | None = None  # while it may be alive
        self._free = False
        self._libraries: list[str] = []

    async def carry_out(self, request: Request, output: children.Sink) -> int | None:
        worker = self._worker
        worker.output = output
        try:
            worker.child.write(json.dumps(vars(request)).encode() + b"\n")
            return await self._follow(request)
        finally:
            # A run that is already ending can be cancelled too, which must not cost the worker.
            release = asyncio.create_task(self._release())
            try:
                await asyncio.shield(release)
            finally:
                await release

    async def _release(self) -> None:
        worker = self._worker
        try:
            await self._end_fork()
        finally:
            if self._free:
                self._workers.keep(worker, IDLE_SECONDS)
            else:
                await worker.child.end()
            worker.output = None
            self._prepare_next()

    def _prepare_next(self) -> None:
        """The next run is likely to need the same of the deferred libraries."""
        if self._libraries and (waiting := self._workers.take(self._key)):
            waiting.child.write(json.dumps(self._libraries).encode() + b"\n")
            self._workers.keep(waiting, IDLE_SECONDS)

    async def _follow(self, request: Request) -> int | None:
        while True:
            event = await self._worker.events.get()
            if event["event"] in ("exited", "ended"):
                self._free = event["event"] == "exited"
                return None if self._free and self._fork is None else event["code"]
            self.answered = True
            if event["event"] == "done":
                self._libraries = event["libraries"]
                return None
            if event["event"] == "listening":
                event["write"] = self._worker.child.write
            if event["event"] != "started":
                self._on_event(event)
            elif event["forked"]:
                self._fork = event["pid"]
                children.watch_tree(event["pid"])
            elif self._workers.reused:
                # This worker is used up by the run, so the next one's imports start now.
                spare = await _start(self._workers, self._key, request.agent)
                self._workers.keep(spare, IDLE_SECONDS)

    async def _end_fork(self) -> None:
        if self._fork is None:
            return
        children.end_tree(self._fork)
        self._worker.child.end_orphans()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_REAP_SECONDS):
                while not self._free and self._worker.child.running:
                    self._free = (await self._worker.events.get())["event"] == "exited"
