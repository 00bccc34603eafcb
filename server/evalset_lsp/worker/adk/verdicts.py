"""Notes each answer of a judge that holds no verdict, which ADK goes on without."""

import functools
import inspect
import re
from collections.abc import Awaitable, Callable
from typing import Any

from ..protocol import Exchange
from . import internals, models
from .call_log import mark_unreadable, said

_LABEL = re.compile(r'"is_the_agent_response_(?:in)?valid":\s*(\[[^\]]*|"[^"]*|[\w /|]*)')


def install() -> None:
    for reader in internals.verdict_readers():
        _watch(reader)


def _watch(reader: internals.VerdictReader) -> None:
    read = getattr(reader.owner, reader.name)

    def checked(arguments: tuple[Any, ...], result: Any) -> Any:
        exchange = models.latest.get()
        if exchange and (_says_both(exchange) or not reader.has_verdict(arguments[0], result)):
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


def _says_both(exchange: Exchange) -> bool:
    """A small model may answer `["True", "False"]`, of which ADK reads the first word."""
    label = _LABEL.search(said(exchange))
    words = set(re.findall("[a-z]+", label[1].lower())) if label else set()
    return bool(words & {"valid", "true"} and words & {"invalid", "false"})


async def judged(compute: Callable[[], Awaitable[Any]]) -> Any:
    """A metric's result. Only ADK's reading shows that a stored answer has to be replaced."""
    asker = models.caller()
    assert asker
    while True:
        result = await compute()
        if not asker.call_log.start_again(asker.metric):
            return result
