"""Notes what ADK drops of its judges' answers: those without a verdict, and the outvoted ones."""

import functools
import inspect
import re
from collections.abc import Awaitable, Callable
from typing import Any

from ..protocol import Ballot, Exchange
from . import internals, logs, models
from .call_log import mark_unreadable, said

_LABEL = re.compile(r'"is_the_agent_response_(?:in)?valid":\s*(\[[^\]]*|"[^"]*|[\w /|]*)')


def install() -> None:
    for reader in internals.verdict_readers():
        _watch(reader)
    for owner, name in internals.vote_counters():
        _count_votes(owner, name)


def _count_votes(owner: type, name: str) -> None:
    aggregate = getattr(owner, name)

    @functools.wraps(aggregate)
    def counting(evaluator: Any, samples: list[Any]) -> Any:
        if samples and (asker := models.caller()) and asker.metric:
            scores: dict[str | None, list[float | None]] = {}
            for sample in samples:
                by_rubric = [(each.rubric_id, each.score) for each in sample.rubric_scores or ()]
                for rubric, score in by_rubric or [(None, sample.score)]:
                    scores.setdefault(rubric, []).append(score)
            turn = samples[0].actual_invocation.invocation_id
            logs.notes.get().ballots += [
                Ballot(metric=asker.metric, turn=turn, rubric=k, yes=v.count(1), no=v.count(0))
                for k, v in scores.items()
            ]
        return aggregate(evaluator, samples)

    setattr(owner, name, counting)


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
