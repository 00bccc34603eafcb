"""Results that know what they were made from, and are made again only when that has changed.

A result that comes out the same as before stops a change from reaching those made from it.
"""

import time
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple, TypeVar, cast
from weakref import WeakSet, WeakValueDictionary

from evalset_lsp.core.difference import Detail, difference

# Of the results that nothing else holds. One that a kept result was made from is always kept.
MAX_LOOSE_RESULTS = 4096
# A result is slow if it takes this much CPU time itself, or looks at this many things.
_SLOW_SECONDS, _SLOW_INPUTS = 0.15, 300
# Work that is not known to be slow is waited for this long before anything may interrupt it.
_UNINTERRUPTED_SECONDS = 0.3
_NEVER = -1
_MIXED = object()  # in place of the stamp of what changed while it was being used
_T = TypeVar("_T")


class UnfinishedError(Exception):
    """An interruption asked for a result that is just being made for the first time."""


def if_ready(ask: Callable[[], _T]) -> _T | None:
    try:
        return ask()
    except UnfinishedError:
        return None


class _Result:
    __slots__ = (
        *("__weakref__", "checked", "compute", "glanced", "inputs", "settled"),
        *("is_held", "is_input", "is_slow", "is_underway", "value", "versions"),
    )

    def __init__(self, compute: Callable[[], Any], *, is_held: bool = False) -> None:
        self.compute = compute
        self.value: Any = None
        # In the order of their use: each probe's stamp, and each other result's versions.
        self.inputs: dict[Any, Any] = {}
        self.versions: tuple[int, ...] = ()  # by detail; none while there is no value
        self.checked = [_NEVER] * len(Detail)  # the epoch in which it was last known to hold
        self.glanced = _NEVER  # the same, taking slow results on trust
        self.settled = _NEVER  # the spell in which it holds throughout
        self.is_held = is_held
        self.is_input = self.is_slow = self.is_underway = False


class _Work(NamedTuple):
    result: _Result
    inputs: dict[Any, Any]
    pauses_from: float  # in CPU time


class Cache:
    """`stamp` tells how something outside stands. It must not change until `advance`."""

    def __init__(self, stamp: Callable[[Any], Hashable]) -> None:
        self._stamp = stamp
        self._results: WeakValueDictionary[Hashable, _Result] = WeakValueDictionary()
        self._loose: OrderedDict[Hashable, _Result] = OrderedDict()
        self._held: dict[Hashable, dict[str, _Result]] = {}
        self._work: list[_Work] = []
        self._epoch = self._glance = 0
        # A spell is a series of epochs in which only one thing moves, such as the text being typed.
        self._spell = 0
        self._moving: Hashable = None
        self._is_hasty = False
        self._on_pause: Callable[[], None] | None = None
        self._trusted: WeakSet[_Result] = WeakSet()  # used in haste, without being checked
        self._seconds = 0.0  # spent on making results
        self._interrupted_seconds = 0.0
        self.computed = 0  # how many were made

    def advance(self, only: Hashable = None) -> None:
        """Any stamp may have changed, or `only` that of one probe."""
        if only is None or only != self._moving:
            self._spell, self._moving = self._spell + 1, only
        self._epoch += 1
        self._glance += 1

    def clock(self) -> float:
        """This thread's CPU time, less that of interruptions."""
        return time.thread_time() - self._interrupted_seconds

    def observe(self, probe: Hashable) -> Hashable:
        stamp = self._stamp(probe)
        if self._work and self._work[-1].inputs.setdefault(probe, stamp) != stamp:
            self._work[-1].inputs[probe] = _MIXED
        return stamp

    def get(self, key: Hashable, compute: Callable[[], Any]) -> Any:
        self.pause()
        result = self._results.get(key)
        if result is None:
            result = self._results[key] = _Result(compute)
        result.compute = compute
        try:
            self._update(result, Detail.PROSE)
        finally:
            if self._work:
                result.is_input = True
                self._work[-1].inputs.setdefault(result, result.versions)
        if not self._work:
            self._loose[key] = result
            self._loose.move_to_end(key)
            if len(self._loose) > MAX_LOOSE_RESULTS:
                self._loose.popitem(last=False)
        return result.value

    def hold(
        self,
        owner: Hashable,
        name: str,
        compute: Callable[[], _T],
        shows: Callable[[_T], Detail] = lambda value: Detail.FACTS,
    ) -> _T:
        """As `get`, but kept until `release`, and through changes to details that it lacks.

        No other result may be made from it.
        """
        held = self._held.setdefault(owner, {})
        result = held.get(name)
        if result is None:
            result = held[name] = _Result(compute, is_held=True)
        self._update(result, shows(result.value) if result.versions else Detail.PROSE)
        return cast(_T, result.value)

    def release(self, owner: Hashable) -> None:
        self._held.pop(owner, None)

    def catch_up(self) -> None:
        """Or a slow result that only hasty work asks for would stay as it is for good."""
        while self._trusted:
            with suppress(Exception):  # whoever asks for it next hears why
                self._update(self._trusted.pop(), Detail.PROSE)

    @contextmanager
    def paced(self, *, hasty: bool, on_pause: Callable[[], None] | None) -> Iterator[None]:
        """If `hasty`, slow results are used as they last were. Slow work calls `on_pause`."""
        outer = self._is_hasty, self._on_pause
        self._is_hasty, self._on_pause = hasty, on_pause
        try:
            yield
        finally:
            self._is_hasty, self._on_pause = outer

    def pause(self) -> None:
        on_pause, work = self._on_pause, self._work
        if on_pause and work and (now := self.clock()) >= work[-1].pauses_from:
            seconds = self._seconds
            self._work, self._on_pause, self._is_hasty = [], None, True
            try:
                on_pause()
            finally:
                self._work, self._on_pause, self._is_hasty = work, on_pause, False
                self._seconds, self._interrupted_seconds = seconds, time.thread_time() - now

    def _update(self, result: _Result, detail: Detail) -> None:
        epoch, glance = self._epoch, self._glance
        if result.checked[detail] == epoch or result.settled == self._spell:
            return
        if self._is_hasty:
            if result.is_underway and not result.versions:
                raise UnfinishedError
            if result.versions and (result.is_slow or result.is_underway):
                self._trusted.add(result)
                return
            if result.versions and result.glanced == glance:
                return
        inputs = result.inputs  # an interruption may make it again, from other ones
        if not (result.versions and self._holds(result, detail) and result.inputs is inputs):
            self._compute(result)
            detail = Detail.PROSE
        if self._is_hasty:
            result.glanced = glance
        else:
            result.checked[: detail + 1] = [epoch] * (detail + 1)
            if detail is Detail.PROSE and epoch == self._epoch and self._is_settled(result):
                result.settled = self._spell

    def _is_settled(self, result: _Result) -> bool:
        return self._moving not in result.inputs and all(
            source.settled == self._spell for source in result.inputs if type(source) is _Result
        )

    def _holds(self, result: _Result, detail: Detail) -> bool:
        stamp = self._stamp
        for source, seen in result.inputs.items():
            if type(source) is not _Result:
                if stamp(source) != seen:
                    return False
                continue
            if source.checked[detail] != self._epoch:
                try:
                    self._update(source, detail)
                except Exception:
                    return False  # whoever asks for it hears why
            if not (seen and source.versions) or source.versions[detail] != seen[detail]:
                return False
        return True

    def _compute(self, result: _Result) -> None:
        started, nested = self.clock(), self._seconds
        if result.is_slow:
            pauses_from = started
        elif self._work and not self._work[-1].result.is_held:
            pauses_from = self._work[-1].pauses_from
        else:  # nothing waits for a held result, so its time does not count
            pauses_from = started + _UNINTERRUPTED_SECONDS
        self._work.append(work := _Work(result, {}, pauses_from))
        result.is_underway, result.checked = True, [_NEVER] * len(Detail)
        try:
            value = result.compute()
        except BaseException:
            result.versions, result.inputs = (), {}
            raise
        finally:
            self._work.pop()
            result.is_underway = False
        own_seconds = self.clock() - started - (self._seconds - nested)
        self._seconds += own_seconds
        self.computed += 1
        is_compared = result.versions and result.is_input
        least = difference(result.value, value) if is_compared else Detail.FACTS
        if least is not None:
            result.value = value
            result.versions = result.versions[:least] + (self.computed,) * (len(Detail) - least)
        self._glance += not self._is_hasty  # what took this on trust must look again
        result.is_slow = own_seconds > _SLOW_SECONDS or len(work.inputs) > _SLOW_INPUTS
        result.inputs = work.inputs
