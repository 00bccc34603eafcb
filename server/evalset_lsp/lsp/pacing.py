"""Decides when each message is handled, so that slow analysis keeps no hover waiting.

All analysis runs on one thread. While it is slow it pauses often, and urgent messages are handled
in those pauses.
"""

import gc
import json
import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from lsprotocol import types

from evalset_lsp.core.cache import Cache

_QUESTIONS = (types.TEXT_DOCUMENT_HOVER, types.TEXT_DOCUMENT_COMPLETION)
_EDITS = (types.TEXT_DOCUMENT_DID_OPEN, types.TEXT_DOCUMENT_DID_CHANGE)
# An edit may overtake these, since they do no harm when they meet a newer text.
_PATIENT = (
    types.CANCEL_REQUEST,
    types.TEXT_DOCUMENT_CODE_ACTION,
    types.TEXT_DOCUMENT_CODE_LENS,
    types.TEXT_DOCUMENT_DIAGNOSTIC,
    types.TEXT_DOCUMENT_DID_SAVE,
    types.TEXT_DOCUMENT_DOCUMENT_SYMBOL,
    types.TEXT_DOCUMENT_INLAY_HINT,
    types.WORKSPACE_DIAGNOSTIC,
    types.WORKSPACE_DID_CHANGE_WATCHED_FILES,
    "evalset.sets",
    "evalset.status",
    None,  # an answer to a request of ours
)
_SPARE_FRAMES = 500  # a pause may come at the very end of the stack


class Pacing:
    """Only `put` is for the thread that reads messages."""

    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self.deliver: Callable[[bytes], None] = lambda body: None
        self._arrived: deque[bytes] = deque()
        self._overtaken: deque[tuple[object, bytes]] = deque()  # each with its method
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
            if not self._may_overtake(method := _method(body)):
                self._overtaken.append((method, body))
                continue
            self.interrupting_edits += method in _EDITS
            sys.setrecursionlimit((limit := sys.getrecursionlimit()) + _SPARE_FRAMES)
            try:
                self.deliver(body)
            finally:
                sys.setrecursionlimit(limit)

    def _may_overtake(self, method: object) -> bool:
        waiting = (each for each, _ in self._overtaken)
        if method in _EDITS:
            return all(each in _PATIENT for each in waiting)
        return method in _QUESTIONS and not any(each in _EDITS for each in waiting)


def _method(body: bytes) -> object:
    """A command goes by its own name."""
    try:
        message = json.loads(body)
        method = message.get("method")
        return message["params"]["command"] if method == types.WORKSPACE_EXECUTE_COMMAND else method
    except (ValueError, RecursionError, AttributeError, LookupError, TypeError):
        return ""
