"""Notes each answer of a judge in which ADK itself finds no verdict, and goes on without it."""

import functools
import inspect
from collections.abc import Awaitable, Callable
from typing import Any

from . import internals, models
from .call_log import mark_unreadable


def install() -> None:
    for reader in internals.verdict_readers():
        _watch(reader)


def _watch(reader: internals.VerdictReader) -> None:
    read = getattr(reader.owner, reader.name)

    def checked(arguments: tuple[Any, ...], result: Any) -> Any:
        if (exchange := models.latest.get()) and not reader.has_verdict(arguments[0], result):
            mark_unreadable(exchange)
        return result

    def at_once(*arguments: Any, **options: Any) -> Any:
        return checked(arguments, read(*arguments, **options))

    async def later(*arguments: Any, **options: Any) -> Any:
        models.latest.set(None)
        return checked(arguments, await read(*arguments, **options))

    watched: Any = functools.wraps(read)(later if inspect.iscoroutinefunction(read) else at_once)
    is_static = isinstance(inspect.getattr_static(reader.owner, reader.name), staticmethod)
    setattr(reader.owner, reader.name, staticmethod(watched) if is_static else watched)


async def judged(compute: Callable[[], Awaitable[Any]]) -> Any:
    """A metric's result. Only ADK's reading shows that a stored answer has to be replaced."""
    asker = models.caller()
    assert asker
    while True:
        result = await compute()
        if not asker.call_log.start_again(asker.metric):
            return result
