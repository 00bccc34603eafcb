"""One audit hook for all listeners, since Python calls each hook even for every `id()`."""

import sys
from collections.abc import Callable, Iterable
from types import FrameType
from typing import Any

Listener = Callable[[FrameType, str, tuple[Any, ...]], None]  # given the frame that raised it

_listeners: dict[str, list[Listener]] = {}


def listen(events: Iterable[str], listener: Listener) -> None:
    """For the rest of the process."""
    if not _listeners:
        sys.addaudithook(_hook)
    for each in events:
        _listeners.setdefault(each, []).append(listener)


def _hook(event: str, arguments: tuple[Any, ...]) -> None:
    if event in _listeners:
        frame = sys._getframe()
        for listener in _listeners[event]:
            listener(frame.f_back or frame, event, arguments)
