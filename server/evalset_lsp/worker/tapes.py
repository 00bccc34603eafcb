"""One repetition's model calls: those it makes, and stored ones that can answer them."""

import json
import time
from collections.abc import Iterator, Sequence
from typing import Any

from . import volatile
from .protocol import Exchange, Role
from .redaction import Redactor

_MAX_DIFFERENCES = 5
_CONTEXT = 60


class NotRecordedError(Exception):
    """A replay met a request that it has no answer to."""


class Tape:
    """Sends every request."""

    def __init__(self, stored: Sequence[Exchange] = ()) -> None:
        self.exchanges: list[Exchange] = []
        self.unused = list(stored)
        self.unanswered: dict[str, int] = {}  # by metric: the requests that were held back
        self.mismatch: str | None = None
        self.over_budget: Role | None = None

    def answer(self, exchange: Exchange) -> Exchange | None:
        """What to give in place of asking the model."""
        return None

    def _candidates(self, exchange: Exchange) -> list[Exchange]:
        kind = exchange["role"], exchange.get("metric")
        return [each for each in self.unused if (each["role"], each.get("metric")) == kind]

    def _take_equal(self, exchange: Exchange) -> Exchange | None:
        for each in self._candidates(exchange):
            if each["request"] == exchange["request"]:
                self.unused.remove(each)
                return each
        return None


class JudgeTape(Tape):
    """Reuses each stored answer once, so that five samples stay five opinions."""

    def __init__(self, stored: Sequence[Exchange], may_ask: bool) -> None:
        super().__init__([each for each in stored if each["responses"]])
        self.may_ask = may_ask

    def answer(self, exchange: Exchange) -> Exchange | None:
        if (stored := self._take_equal(exchange)) or self.may_ask:
            return stored
        metric = exchange.get("metric", "")
        self.unanswered[metric] = self.unanswered.get(metric, 0) + 1
        # An empty answer lets the evaluator go on to the turns whose answers are stored.
        return {"responses": []}


class ReplayTape(Tape):
    """Sends nothing."""

    def __init__(self, stored: Sequence[Exchange], case_text: str, redactor: Redactor) -> None:
        super().__init__(stored)
        self._case_text = case_text
        self._redactor = redactor

    def answer(self, exchange: Exchange) -> Exchange:
        if stored := self._take_equal(exchange):
            return stored
        candidates = self._candidates(exchange)
        for each in candidates:
            if (swaps := self._swaps(each, each["request"], exchange["request"])) is not None:
                self.unused.remove(each)
                # A model repeats an id from a tool's result, and the next tool needs today's.
                responses = volatile.swapped(json.dumps(each["responses"]), swaps)
                return {**each, "responses": json.loads(responses)}
        self.mismatch = self.mismatch or self._describe(exchange, candidates)
        raise NotRecordedError("This request is not in the recording, so it was not sent.")

    def _swaps(self, stored: Exchange, old: Any, new: Any) -> dict[str, str] | None:
        # Spaces in place of escapes, or the "n" of a line break would join the value after it.
        a, b = (json.dumps(each, sort_keys=True).replace("\\n", "\\n ") for each in (old, new))
        return volatile.swaps(a, b, time.time() - stored["at"], self._case_text)

    def _describe(self, exchange: Exchange, candidates: list[Exchange]) -> str:
        asker = f"judge of {exchange['metric']}" if "metric" in exchange else exchange["role"]
        if not candidates:
            return f"The {asker} made more requests than the recording has."
        request = self._redactor.value(exchange["request"])
        differences = (
            list(self._differences(each, self._redactor.value(each["request"]), request, ""))
            for each in candidates
        )
        shown = min(differences, key=len)[:_MAX_DIFFERENCES]
        return "\n".join([f"The {asker}'s request differs from the recorded one:", *shown])

    def _differences(self, stored: Exchange, old: Any, new: Any, path: str) -> Iterator[str]:
        if isinstance(old, list) and isinstance(new, list):
            old, new = dict(enumerate(old)), dict(enumerate(new))
        if isinstance(old, dict) and isinstance(new, dict):
            for key in old | new:
                step = f"{path}[{key}]" if isinstance(key, int) else f"{path}.{key}".lstrip(".")
                yield from self._differences(stored, old.get(key), new.get(key), step)
        elif self._swaps(stored, old, new) is None:
            yield "{} was {}, and is now {}".format(path, *_where_they_part(old, new))


def _where_they_part(old: Any, new: Any) -> list[str]:
    texts = ["absent" if v is None else json.dumps(v, ensure_ascii=False) for v in (old, new)]
    same = next((i for i, (a, b) in enumerate(zip(*texts, strict=False)) if a != b), 0)
    start = max(same - _CONTEXT, 0)
    end = start + 3 * _CONTEXT
    return [("…" if start else "") + t[start:end] + ("…" if t[end:] else "") for t in texts]
