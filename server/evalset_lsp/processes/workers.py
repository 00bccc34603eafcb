"""Processes that wait between runs, so that only the first run pays for a runner's imports."""

import asyncio
import contextlib
import json
import os
import sys
from collections.abc import Hashable, Sequence
from pathlib import Path

from evalset_lsp import worker as worker_package
from evalset_lsp.processes import children
from evalset_lsp.worker.protocol import Event

START_SCRIPT = Path(worker_package.__file__).with_name("start.py")
# There a package cannot be upgraded while a process has its native modules loaded.
LOCKS_PACKAGES = sys.platform == "win32"
_MAX_IDLE = 2  # each holds up to 400 MB


class Worker:
    """A process that answers with one JSON event a line."""

    child: children.Child

    def __init__(self, key: Hashable, slot: Hashable) -> None:
        self.key = key  # all that it cannot change once started
        self.slot = slot  # one idle worker for each is enough
        self.output: children.Sink | None = None
        self.events: asyncio.Queue[Event] = asyncio.Queue()
        self._unfinished_line = bytearray()

    async def start(self, command: Sequence[str | Path], cwd: Path) -> None:
        self.child = await children.start(
            command,
            cwd=cwd,
            env={**os.environ, "PYTHONIOENCODING": "utf-8:backslashreplace"},
            stdout=self._read_events,
            stderr=self._read_output,
            writable=True,
        )
        self.ending = asyncio.create_task(self._report_end())

    async def _report_end(self) -> None:
        self.events.put_nowait({"event": "ended", "code": await self.child.wait()})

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


class Workers:
    """Those of one `Engine`. Without `reused`, no further run is expected."""

    def __init__(self, *, reused: bool = True) -> None:
        self.reused = reused
        self._alive: set[Worker] = set()
        self._idle: dict[Worker, asyncio.TimerHandle] = {}

    async def start(
        self, key: Hashable, slot: Hashable, command: Sequence[str | Path], cwd: Path
    ) -> Worker:
        worker = Worker(key, slot)
        await worker.start(command, cwd)
        self._alive.add(worker)
        worker.ending.add_done_callback(lambda _: self._forget(worker))
        return worker

    def take(self, key: Hashable) -> Worker | None:
        worker = next((w for w in self._idle if w.key == key and w.child.running), None)
        if worker:
            self._idle.pop(worker).cancel()
        return worker

    def keep(self, worker: Worker, seconds: float) -> None:
        for other in list(self._idle):
            if other.slot == worker.slot or len(self._idle) >= _MAX_IDLE:
                self._dismiss(other)
        self._idle[worker] = asyncio.get_running_loop().call_later(seconds, self._dismiss, worker)

    @property
    def has_idle(self) -> bool:
        return bool(self._idle)

    def unlock_packages(self) -> None:
        if LOCKS_PACKAGES:
            for worker in list(self._idle):
                self._dismiss(worker)

    async def close(self) -> None:
        await asyncio.gather(*(worker.child.end() for worker in list(self._alive)))

    def _dismiss(self, worker: Worker) -> None:
        self._idle.pop(worker).cancel()
        worker.child.kill()

    def _forget(self, worker: Worker) -> None:
        self._alive.discard(worker)
        if timer := self._idle.pop(worker, None):
            timer.cancel()
