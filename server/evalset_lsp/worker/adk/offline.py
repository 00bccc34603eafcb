"""Treats a metric that calls out by itself, as Vertex's do, like a judge that may not be asked."""

from collections.abc import Callable

from ..offline import OfflineError, stop_calls_out
from . import models

_stopped: set[str] = set()


def keep_in(applies_to: Callable[[str], bool]) -> None:
    def stops(is_network: bool) -> bool:
        asker = models.caller()
        # A thread that a metric starts does not tell whose it is.
        metric = asker.metric if asker else None
        if not (asker and metric):
            return is_network and applies_to("")
        if applies_to(metric):
            _stopped.add(metric)
            asker.call_log.unanswered.setdefault(metric, 1)
        return metric in _stopped

    stop_calls_out(stops)


def skip_if_stopped() -> None:
    if (asker := models.caller()) and asker.metric and asker.metric in _stopped:
        asker.call_log.unanswered.setdefault(asker.metric, 1)
        raise OfflineError
