"""Keeps workers warm between runs, and carries one run's events."""

import asyncio
import contextlib
import dataclasses
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from evalset_lsp import worker as worker_package
from evalset_lsp.runs import processes
from evalset_lsp.worker.protocol import Request

IDLE_SECONDS = 900.0
_MAX_IDLE = 2  # each holds some 400 MB
_REAP_SECONDS = 1.0
_SCRIPT = Path(worker_package.__file__).with_name("start.py")

Event = dict[str, Any]


@dataclasses.dataclass(frozen=True)
class WorkerKey:
    """Everything that a worker cannot change once it has started."""

    python: Path
    root: Path
    agent: Path
    env_files: tuple[tuple[Path, bytes], ...]


class _Worker:
    def __init__(self, key: WorkerKey) -> None:
        self.key = key
        self.output: processes.Sink | None = None
        self.events: asyncio.Queue[Event] = asyncio.Queue()
        self.idle_timer: asyncio.TimerHandle | None = None
        self._unfinished_line = bytearray()

    async def start(self) -> "_Worker":
        self.child = await processes.start(
            [self.key.python, "-u", _SCRIPT, self.key.agent],
            cwd=self.key.root,
            env={**os.environ, "PYTHONIOENCODING": "utf-8:backslashreplace"},
            stdout=self._read_events,
            stderr=self._read_output,
            writable=True,
        )
        self._watcher = asyncio.create_task(self._report_end())
        return self

    async def _report_end(self) -> None:
        code = await self.child.wait()
        self.events.put_nowait({"event": "ended", "code": code})
        if self in _idle:
            _take(self)

    def _read_output(self, data: bytes) -> None:
        if self.output:
            self.output(data)

    def _read_events(self, data: bytes) -> None:
        self._unfinished_line += data
        if b"\n" not in data:
            return
        *lines, self._unfinished_line = self._unfinished_line.split(b"\n")
        for line in lines:
            # Other lines are a start-up script's prints, or were cut short by a kill.
            if line.startswith(b'{"event"'):
                with contextlib.suppress(ValueError):
                    self.events.put_nowait(json.loads(line))


_idle: list[_Worker] = []


def _take(worker: _Worker) -> _Worker:
    _idle.remove(worker)
    if worker.idle_timer:
        worker.idle_timer.cancel()
    return worker


def _keep(worker: _Worker) -> None:
    _idle.append(worker)
    worker.idle_timer = asyncio.get_running_loop().call_later(IDLE_SECONDS, _dismiss, worker)
    for other in _idle[:-1]:
        if other.key.agent == worker.key.agent or len(_idle) > _MAX_IDLE:
            _dismiss(other)


def _dismiss(worker: _Worker) -> None:
    _take(worker).child.kill()


async def run_in_worker(
    key: WorkerKey, request: Request, on_event: Callable[[Event], None], output: processes.Sink
) -> int | None:
    """Carry out `request`. Returns the exit code if the process died before it was done."""
    if warm := next((each for each in _idle if each.key == key and each.child.running), None):
        exchange = _Exchange(_take(warm), on_event)
        code = await exchange.carry_out(request, output)
        if exchange.answered:
            return code
        # The worker was out of date or has died. Nothing ran, so nothing is repeated.
    on_event({"event": "notice", "text": "Starting ADK. Later runs reuse it."})
    return await _Exchange(await _Worker(key).start(), on_event).carry_out(request, output)


class _Exchange:
    """One request to one worker, after which the worker is either kept or ended."""

    def __init__(self, worker: _Worker, on_event: Callable[[Event], None]) -> None:
        self.answered = False
        self._worker = worker
        self._on_event = on_event
        self._fork: int | None = None  # while it may be alive
        self._free = False

    async def carry_out(self, request: Request, output: processes.Sink) -> int | None:
        worker = self._worker
        worker.output = output
        try:
            worker.child.write(json.dumps(vars(request)).encode() + b"\n")
            return await self._follow()
        finally:
            try:
                await self._end_fork()
            finally:
                if self._free:
                    _keep(worker)
                else:
                    await worker.child.end()
                worker.output = None

    async def _follow(self) -> int | None:
        while True:
            event = await self._worker.events.get()
            if event["event"] in ("exited", "ended"):
                self._free = event["event"] == "exited"
                return int(event["code"])
            self.answered = True
            if event["event"] == "done":
                return None
            if event["event"] != "started":
                self._on_event(event)
            elif event["forked"]:
                self._fork = event["pid"]
                processes.watch_tree(event["pid"])
            else:
                # This worker is used up by the run, so the next one's imports start now.
                _keep(await _Worker(self._worker.key).start())

    async def _end_fork(self) -> None:
        if self._fork is None:
            return
        processes.end_tree(self._fork)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_REAP_SECONDS):
                while not self._free and self._worker.child.running:
                    self._free = (await self._worker.events.get())["event"] == "exited"
