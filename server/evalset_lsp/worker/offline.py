"""Keeps a metric from reaching a model by a client or a program of its own."""

import sys
from collections.abc import Callable
from typing import Any

_CONNECTS = ("socket.connect", "socket.getaddrinfo", "socket.sendto")
_STARTS = ("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.spawn")


class OfflineError(RuntimeError):
    """It is no `OSError`, after which a client would wait and try again."""

    def __init__(self) -> None:
        super().__init__("This re-score is offline.")


def stop_calls_out(stops: Callable[[bool], bool]) -> None:
    """For the rest of the process. `stops` is told whether it is the network, or else a program.

    It has to note who was stopped, since a metric may catch the error and make up a score.
    """

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event in (*_CONNECTS, *_STARTS) and stops(event in _CONNECTS):
            raise OfflineError

    sys.addaudithook(audit)
