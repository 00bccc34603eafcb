"""Starts a process for UiPath: `EVENTS eval LIMITS ARGUMENT...` or `EVENTS score REQUEST`."""

import atexit
import json
import sys
from pathlib import Path
from typing import Any

from ..disclosing import watch_secrets
from ..event_file import EventFile
from ..observing import Observer


def main() -> None:
    path = sys.argv.pop(1)
    events, observer = EventFile(path), Observer(".", [str(Path(path).parents[1])]).start()
    watch_secrets()
    told = None

    def send(event: str, **fields: Any) -> None:
        """What a case has read goes before it, since the process may be killed at any time."""
        nonlocal told
        if event == "case" and observer.extent != told:
            events.send("observed", observed=observer.observed())
            told = observer.extent
        events.send(event, **fields)

    atexit.register(lambda: events.send("observed", observed=observer.observed()))
    if sys.argv[1] == "score":
        from .scoring import score

        score(sys.argv[2], send)
    else:
        from .evaluation import evaluate

        evaluate(send, json.loads(Path(sys.argv.pop(2)).read_bytes()))
