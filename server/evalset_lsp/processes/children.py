"""Starts the runners' processes, and sees that none outlives its run or this program."""

import asyncio
import contextlib
import os
import subprocess
import sys
import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, cast

from evalset_lsp.core.errors import RunError
from evalset_lsp.processes import guard

Sink = Callable[[bytes], None]

# Out of our process group, a child gets neither the terminal's Ctrl-C nor its input.
if sys.platform == "win32":
    _APART: dict[str, Any] = {
        "creationflags": subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW
    }
else:
    _APART: dict[str, Any] = {"start_new_session": True}
_DRAIN_SECONDS = 0.5
# Start times are derived from the boot time, which drifts a little.
_CLOCK_SLACK_SECONDS = 5


class _Guard:
    """The process that ends our children if we are killed. It lives while there are any."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._watched: set[int] = set()

    def watch(self, pid: int, mark: str = "") -> None:
        if self._process is None:
            self._process = subprocess.Popen(
                [sys.executable, "-P", guard.__file__],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                bufsize=0,
                **_APART,
            )
        self._watched.add(pid)
        self._tell(f"+{pid} {mark}\n")

    def watches(self, pid: int) -> bool:
        return pid in self._watched

    def release(self, pid: int) -> None:
        self._watched.discard(pid)
        self._tell(f"-{pid}\n")
        if self._process and not self._watched:
            with self._process:
                self._process.kill()
            self._process = None

    def _tell(self, line: str) -> None:
        if self._process and self._process.stdin:
            with contextlib.suppress(OSError):
                self._process.stdin.write(line.encode())


_guard = _Guard()


def watch_tree(pid: int) -> None:
    """Have a group leader that one of our children started ended if we are killed.

    A child in a container reports a number that here belongs to a stranger, which is left alone.
    """
    import psutil

    with contextlib.suppress(psutil.Error):
        if psutil.Process() in psutil.Process(pid).parents():
            _guard.watch(pid)


def end_tree(pid: int) -> None:
    """Kill a watched process and everything it started."""
    if _guard.watches(pid):
        guard.kill_tree(pid)
        _guard.release(pid)


class Child(asyncio.SubprocessProtocol):
    """A process made by `start`. When it exits, whatever it left running is ended too."""

    def __init__(self, stdout: Sink, stderr: Sink) -> None:
        self._sinks = {1: stdout, 2: stderr}
        self._closed = asyncio.Event()
        self.mark = uuid.uuid4().hex
        self._since = time.time() - _CLOCK_SLACK_SECONDS

    @property
    def pid(self) -> int:
        return self._transport.get_pid()

    @property
    def running(self) -> bool:
        return self._transport.get_returncode() is None

    def write(self, data: bytes) -> None:
        cast(asyncio.WriteTransport, self._transport.get_pipe_transport(0)).write(data)

    async def wait(self) -> int:
        """The exit code, once all output has been delivered."""
        await self._closed.wait()
        return cast(int, self._transport.get_returncode())

    def kill(self) -> None:
        if self.running:
            guard.kill_tree(self.pid)

    def end_orphans(self) -> None:
        """End all that it started, wherever that has gone."""
        guard.kill_marked(self.mark, self._since, spared=self.pid)

    async def end(self) -> None:
        self.kill()
        await self.wait()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.SubprocessTransport, transport)
        _guard.watch(self.pid, self.mark)

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self._sinks[fd](data)

    def process_exited(self) -> None:
        self.end_orphans()
        end_tree(self.pid)
        # A daemon that escaped the tree would hold the pipes open for ever.
        asyncio.get_running_loop().call_later(_DRAIN_SECONDS, self._transport.close)

    def connection_lost(self, exc: Exception | None) -> None:
        self._transport.close()
        self._closed.set()


async def start(
    command: Sequence[str | Path],
    *,
    cwd: Path,
    stdout: Sink,
    stderr: Sink,
    env: Mapping[str, str] | None = None,
    writable: bool = False,
) -> Child:
    """Start `command`, whose stdin is empty unless `writable`. Raises `RunError`."""
    child = Child(stdout, stderr)
    try:
        await asyncio.get_running_loop().subprocess_exec(
            lambda: child,
            *map(str, command),
            cwd=cwd,
            env={**(os.environ if env is None else env), guard.MARK_VARIABLE: child.mark},
            stdin=subprocess.PIPE if writable else subprocess.DEVNULL,
            **_APART,
        )
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise RunError(f"Cannot start {command[0]}: {cause}.") from error
    return child


async def run_to_end(
    command: Sequence[str | Path],
    *,
    cwd: Path,
    stdout: Sink,
    stderr: Sink,
    env: Mapping[str, str] | None = None,
) -> int:
    """Run `command` and return its exit code. Cancelling ends its whole tree."""
    child = await start(command, cwd=cwd, stdout=stdout, stderr=stderr, env=env)
    try:
        return await child.wait()
    finally:
        await child.end()
