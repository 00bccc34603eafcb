"""Decides when each message is handled, so that slow analysis keeps no hover waiting.

All analysis runs on one thread. While it is slow it pauses often, and urgent messages are handled
in those pauses.
"""

import gc
import json
import sys
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from enum import Enum, auto

from lsprotocol import types

from evalset_lsp.core.cache import Cache

_SPARE_FRAMES = 500  # a pause may come at the very end of the stack


class Pace(Enum):
    """How a kind of message fares while slow work goes on."""

    IN_ORDER = auto()  # it waits its turn, and so does each edit behind it
    YIELDING = auto()  # an edit may overtake it, since it does no harm when it meets a newer text
    PATIENT = auto()  # the same, and an edit or a question may also interrupt its handler
    EDIT = auto()  # handled in a pause
    HASTY = auto()  # a question: answered in a pause, from slow results as they last were


class Pacing:
    """Only `put` is for the thread that reads messages."""

    def __init__(self, cache: Cache, paces: Mapping[object, Pace]) -> None:
        self._paces = paces
        self._cache = cache
        self.deliver: Callable[[bytes], None] = lambda body: None
        self._arrived: deque[bytes] = deque()
        self._overtaken: deque[tuple[Pace, bytes]] = deque()
        self.interrupting_edits = 0

    def put(self, body: bytes) -> None:
        self._arrived.append(body)

    def deliver_next(self) -> None:
        if self._overtaken:
            self.deliver(self._overtaken.popleft()[1])
        elif self._arrived:
            self.deliver(self._arrived.popleft())

    def patient(self) -> AbstractContextManager[None]:
        """For exact work that an edit or a question may interrupt."""
        return self._analysing(hasty=False, on_pause=self._deliver_urgent)

    def hasty(self) -> AbstractContextManager[None]:
        """For work that cannot wait, and so uses slow results as they last were."""
        return self._analysing(hasty=True, on_pause=None)

    @contextmanager
    def _analysing(self, *, hasty: bool, on_pause: Callable[[], None] | None) -> Iterator[None]:
        # A keystroke makes a node for each case before it frees the old ones. That is no garbage,
        # but in a large file it would start a collection every time.
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            with self._cache.paced(hasty=hasty, on_pause=on_pause):
                yield
        finally:
            if was_collecting:
                gc.enable()

    def _deliver_urgent(self) -> None:
        while self._arrived:
            body = self._arrived.popleft()
            if not self._may_overtake(pace := self._pace(body)):
                self._overtaken.append((pace, body))
                continue
            self.interrupting_edits += pace is Pace.EDIT
            sys.setrecursionlimit((limit := sys.getrecursionlimit()) + _SPARE_FRAMES)
            try:
                self.deliver(body)
            finally:
                sys.setrecursionlimit(limit)

    def _may_overtake(self, pace: Pace) -> bool:
        waiting = {each for each, _ in self._overtaken}
        if pace is Pace.EDIT:
            return waiting <= {Pace.YIELDING, Pace.PATIENT}
        return pace is Pace.HASTY and Pace.EDIT not in waiting

    def _pace(self, body: bytes) -> Pace:
        try:
            message = json.loads(body)
            method = message.get("method")
            if method in (None, types.CANCEL_REQUEST):  # without one, it answers a request of ours
                return Pace.YIELDING
            is_command = method == types.WORKSPACE_EXECUTE_COMMAND
            return self._paces[message["params"]["command"] if is_command else method]
        except (ValueError, RecursionError, AttributeError, LookupError, TypeError):
            return Pace.IN_ORDER
