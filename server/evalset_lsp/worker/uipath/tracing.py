"""Follows the spans of each running case, and stops one that loops."""

import contextlib
import contextvars
import json
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from opentelemetry.sdk.trace import SpanProcessor

from ..contexts import set_to
from ..disclosing import abridged
from ..trace import Json, Step, step
from .spans import call_of, steps_of

_REPORT_SECONDS = 0.25


class Looping(BaseException):
    """Not an `Exception`, which a loop that retries would swallow."""


class Recorder:
    """Of one case. `limits` says how often a tool may get one call; "" is for the others."""

    def __init__(self, limits: Mapping[str, int]) -> None:
        self.spans: list[Any] = []
        self.stop: Step | None = None
        self._limits = limits
        self._made: Counter[str] = Counter()

    def count(self, span: Any) -> None:
        """At its end, since a span starts without its attributes."""
        name, arguments = call_of({"attributes": span.attributes}) or ("", None)
        if arguments is not None and not self.stop:
            self._made[key := json.dumps([name, arguments], sort_keys=True)] += 1
            if self._made[key] >= self._limits.get(name, self._limits[""]):
                self.stop = step("stop", "evalset-lsp", name, self._made[key], failed=True)

    def steps(self) -> list[Step]:
        spans = list(self.spans)
        places = {span.context.span_id: index for index, span in enumerate(spans)}
        found = steps_of([_plain(span, places) for span in spans])
        return [*found, self.stop] if self.stop else found

    def extent(self) -> list[Any]:
        """Changes whenever the steps may have."""
        return [(span.end_time, len(span.attributes)) for span in list(self.spans)]


def _plain(span: Any, places: Mapping[int, int]) -> Json:
    return {
        "name": span.name,
        "status": span.status.status_code.name.lower(),
        "attributes": dict(span.attributes),
        "events": [{"name": e.name, "attributes": dict(e.attributes or {})} for e in span.events],
        "parent": places.get(span.parent.span_id) if span.parent else None,
        "is_open": span.end_time is None,
    }


_recorder: contextvars.ContextVar[Recorder | None] = contextvars.ContextVar("case", default=None)


class Follower(SpanProcessor):  # type: ignore[misc]
    def __init__(self) -> None:
        self._owners: dict[int, Recorder] = {}  # by the id of a span that is open

    def on_start(self, span: Any, parent_context: Any = None) -> None:
        # A thread inherits no context, but a framework may still give its spans their parent.
        recorder = _recorder.get() or (span.parent and self._owners.get(span.parent.span_id))
        if recorder:
            if recorder.stop:
                raise Looping
            recorder.spans.append(span)
            self._owners[span.context.span_id] = recorder

    def on_end(self, span: Any) -> None:
        if recorder := self._owners.pop(span.context.span_id, None):
            recorder.count(span)


@contextlib.contextmanager
def recording(recorder: Recorder, report: Callable[[list[Step]], None]) -> Iterator[None]:
    """`report` hears the steps so far, from a thread, since a tool may block the event loop."""
    ended = threading.Event()

    def keep_reporting() -> None:
        seen: list[Any] = []
        told: list[Step] = []
        while not ended.wait(_REPORT_SECONDS):
            with contextlib.suppress(RuntimeError):  # a span changed while it was read
                if (extent := recorder.extent()) != seen:
                    if (steps := recorder.steps()) != told:
                        report([abridged(each) for each in steps])
                    seen, told = extent, steps

    reporter = threading.Thread(target=keep_reporting, daemon=True)
    reporter.start()
    try:
        with set_to(_recorder, recorder):
            yield
    finally:
        ended.set()
        reporter.join()
