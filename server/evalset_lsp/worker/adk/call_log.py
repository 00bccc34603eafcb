"""One repetition's model calls: those it makes, and stored ones that can answer them."""

import asyncio
import json
import os
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from .. import made_ids
from ..errors import shortened
from ..protocol import Exchange, Role
from ..redaction import Redactor
from ..trace import NO_ANSWER, NORMAL_FINISH, Turn, answer_step
from . import marks, volatile
from .exchanges import expanded

_MAX_DIFFERENCES = 5
_CONTEXT = 60
_MAX_QUOTE = 120
_TURN_POLL_SECONDS = 0.01
_TURN_POLLS = 200
_LACKS_A_SECRET = "The recorded answer holds a secret, which is not stored. Run the case."
# Lets an evaluator go on to the turns whose answers are stored. ADK 1.x raises on no answer at all.
NO_VERDICT: Exchange = {"responses": [{"content": {"role": "model", "parts": [{"text": "-"}]}}]}


class NotRecordedError(Exception):
    """A replay met a request that it has no answer to."""


def cut_short(exchange: Exchange) -> str | None:
    """Why a judge's answer is no verdict, whatever ADK makes of what is left of it."""
    ends = (
        answer_step("", each)["name"] for each in exchange["responses"] if not each.get("partial")
    )
    reasons = [each for each in ends if each != NORMAL_FINISH]
    if reason := next((each for each in reasons if each != NO_ANSWER), None):
        if reason == "MAX_TOKENS":
            return (
                "The judge's answer was cut off (MAX_TOKENS). "
                "Raise `max_output_tokens` in its `judge_model_config`."
            )
        return f"The judge's answer was blocked or broken off ({reason})."
    is_over = any(not each.get("partial") for each in exchange["responses"])
    has_said = any(any(part.values()) for part in _parts(exchange))
    return "The judge's answer was empty." if is_over and not has_said else None


def mark_unreadable(exchange: Exchange) -> None:
    text = " ".join(said(exchange).split()).rstrip(".")
    exchange.setdefault(
        "error",
        f'The judge gave no verdict that ADK could use. It wrote: "{shortened(text, _MAX_QUOTE)}".',
    )


def said(exchange: Exchange) -> str:
    return "".join(part.get("text", "") for part in _parts(exchange))


def _parts(exchange: Exchange) -> list[dict[str, Any]]:
    parts = (p for each in exchange["responses"] for p in each.get("content", {}).get("parts", ()))
    return [each for each in parts if not each.get("thought")]


def is_reusable(exchange: Exchange) -> bool:
    return bool(exchange["responses"]) and "error" not in exchange and not cut_short(exchange)


class CallLog:
    """Has no answers of its own, so every request is sent."""

    def __init__(self, stored: Sequence[Exchange] = ()) -> None:
        self.exchanges: list[Exchange] = []
        self.unused = list(stored)
        self.unanswered: dict[str, int] = {}  # by metric: the requests that were held back
        self.mismatch: str | None = None
        self.judge_mismatches: dict[str, str] = {}
        self.over_budget: Role | None = None
        self.contents: dict[str, Any] = {}  # by their JSON, since most are in every request

    def answer(self, exchange: Exchange) -> Exchange | None:
        """What to give in place of asking the model."""
        return None

    async def await_turn(self, stored: Exchange) -> None:
        """Returns when a stored answer is due."""

    def add_spared_time(self, inference: Any, turns: Sequence[Turn]) -> None:
        """To the durations in ADK's `InferenceResult`."""

    def start_again(self, metric: str | None) -> bool:
        """Whether a stored answer has proved useless. If so, the metric is to be computed anew."""
        return False

    def _hold_back(self, exchange: Exchange) -> Exchange:
        metric = exchange.get("metric", "")
        self.unanswered[metric] = self.unanswered.get(metric, 0) + 1
        return NO_VERDICT

    def _candidates(self, exchange: Exchange) -> list[Exchange]:
        kind = exchange["role"], exchange.get("metric")
        return [each for each in self.unused if (each["role"], each.get("metric")) == kind]

    def _take_equal(self, exchange: Exchange) -> Exchange | None:
        for each in self._candidates(exchange):
            if each["request"] == exchange["request"]:
                self.unused.remove(each)
                return each
        return None


class JudgeLog(CallLog):
    """Reuses each stored answer once, so that five samples stay five opinions."""

    def __init__(self, stored: Sequence[Exchange], may_ask: bool) -> None:
        super().__init__(list(filter(is_reusable, stored)))
        self.may_ask = may_ask
        self._reused: list[Exchange] = []

    def answer(self, exchange: Exchange) -> Exchange | None:
        if stored := self._take_equal(exchange):
            self._reused.append(exchange)
        return stored if stored or self.may_ask else self._hold_back(exchange)

    def start_again(self, metric: str | None) -> bool:
        reused, self._reused = self._reused, []
        if not any("error" in each for each in reused):
            return False
        own = [each for each in self.exchanges if each.get("metric") == metric]
        self.exchanges[:] = [each for each in self.exchanges if each.get("metric") != metric]
        self.unused[:0] = filter(is_reusable, own)
        self.unanswered.pop(metric or "", None)
        return True


class Replay(CallLog):
    """Sends nothing."""

    def __init__(
        self,
        stored: Sequence[Exchange],
        case_text: str,
        redactor: Redactor,
        new_ids: Callable[[], dict[str, str]] = dict,
    ) -> None:
        super().__init__(expanded(stored))
        self._new_ids = new_ids
        self._case_text = case_text
        self._redactor = redactor
        self._began = min((each["at"] for each in stored), default=0.0), time.time()
        self._due = sorted(each["answered_at"] for each in stored if _is_ordered(each))

    async def await_turn(self, stored: Exchange) -> None:
        """Parallel agents finish in the recorded order, which later requests quote them in."""
        if not _is_ordered(stored):
            return
        for _ in range(_TURN_POLLS):
            if self.mismatch or not self._due or self._due[0] >= stored["answered_at"]:
                break
            await asyncio.sleep(_TURN_POLL_SECONDS)
        self._due = [each for each in self._due if each > stored["answered_at"]]

    def answer(self, exchange: Exchange) -> Exchange | None:
        if stored := self._find(exchange):
            return stored
        candidates = made_ids.swapped(self._candidates(exchange), self._swapped_ids())
        if "metric" in exchange:
            if exchange["metric"] not in self.judge_mismatches:
                self.judge_mismatches[exchange["metric"]] = self._describe(exchange, candidates)
            return self._hold_back(exchange)
        self.mismatch = self.mismatch or self._describe(exchange, candidates)
        raise NotRecordedError("This request is not in the recording, so it was not sent.")

    def _find(self, exchange: Exchange) -> Exchange | None:
        request, ids = exchange["request"], self._swapped_ids()
        allowed = (each for each in self._candidates(exchange) if self._may_answer(each, exchange))
        alike = (each for each in allowed if _length(each) == _length(exchange))
        for stored in sorted(alike, key=lambda each: each["request"] != request):
            each = marks.filled(made_ids.swapped(stored, ids), request)
            swaps = self._swaps(each, each["request"], request)
            if swaps is not None and self._may_swap(swaps):
                if "metric" not in exchange and marks.lacks_a_secret(each):
                    self._lacks_a_secret()
                    break
                self.unused.remove(stored)
                # A model repeats an id from a tool's result, and the next tool needs today's.
                responses = volatile.swapped(json.dumps(each["responses"]), swaps)
                return {**each, "responses": json.loads(responses)}
        return None

    def _swapped_ids(self) -> dict[str, str]:
        made = ((old, new) for old, new in self._new_ids().items() if new not in self._case_text)
        return {old: new for old, new in made if self._may_swap({old: new})}

    def _may_answer(self, stored: Exchange, exchange: Exchange) -> bool:
        """Whatever their requests are."""
        return True

    def _may_swap(self, values: dict[str, str]) -> bool:
        """Whether these, by their recorded value, are taken to differ by accident."""
        return True

    def _lacks_a_secret(self) -> None:
        self.mismatch = self.mismatch or _LACKS_A_SECRET

    def _swaps(self, stored: Exchange, old: Any, new: Any) -> dict[str, str] | None:
        if old == new:
            return {}
        # Spaces in place of escapes, or the "n" of a line break would join the value after it.
        a, b = (json.dumps(each, sort_keys=True).replace("\\n", "\\n ") for each in (old, new))
        return volatile.swaps(a, b, volatile.Since.of(stored, *self._began), self._case_text)

    def _describe(self, exchange: Exchange, candidates: list[Exchange]) -> str:
        asker = f"judge of {exchange['metric']}" if "metric" in exchange else exchange["role"]
        if not candidates:
            return f"The {asker} made more requests than the recording has."
        request = self._redactor.value(exchange["request"])
        # Of those that differ in equally few places, the one that starts most alike is meant.
        text = json.dumps(exchange["request"], sort_keys=True)
        candidates.sort(key=lambda c: -_same_start(text, json.dumps(c["request"], sort_keys=True)))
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


def _length(exchange: Exchange) -> int:
    return len(exchange["request"].get("contents", ()))


def _is_ordered(exchange: Exchange) -> bool:
    return "answered_at" in exchange and exchange["role"] == "agent"


def _same_start(*texts: str) -> int:
    return len(os.path.commonprefix(texts))  # noqa: RUF071 (these are no paths)


def _where_they_part(old: Any, new: Any) -> list[str]:
    texts = ["absent" if v is None else json.dumps(v, ensure_ascii=False) for v in (old, new)]
    start = max(_same_start(*texts) - _CONTEXT, 0)
    end = start + 3 * _CONTEXT
    return [("…" if start else "") + t[start:end] + ("…" if t[end:] else "") for t in texts]
