"""Lets code that cannot await drive a runner, even if its thread has an event loop already."""

import asyncio
from collections.abc import Coroutine
from concurrent import futures
from typing import Any, TypeVar

_T = TypeVar("_T")


class PrivateLoop:
    """It turns on another thread, and only during `run`, so the two threads never race."""

    def __init__(self) -> None:
        self._owner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        self._thread = futures.ThreadPoolExecutor(1, "evalset-lsp")

    def run(self, work: Coroutine[Any, Any, _T]) -> _T:
        """Ctrl-C cancels the work, and is raised once that has ended."""
        loop = self._owner.get_loop()
        task = loop.create_task(work)
        done = self._thread.submit(loop.run_until_complete, task)
        try:
            return done.result()
        finally:
            loop.call_soon_threadsafe(task.cancel)
            futures.wait([done])

    def close(self) -> None:
        with self._thread:
            self._thread.submit(self._owner.close).result()
