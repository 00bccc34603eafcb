"""Runs inside `agents-cli eval grade`, just before it loads the first code metric."""

import atexit
import json
import sys
import traceback
from pathlib import Path

from ..observing import Observer
from ..offline import stop_calls_out

_METRIC_FILE = "<custom_metric:"


def watch(target: str, is_offline: bool) -> None:
    """Writes what the metrics read, and which of them were kept from calling out ("*": any)."""
    observer = Observer(".", [str(Path(target).parent)]).start()
    stopped: set[str] = set()

    def stops(is_network: bool) -> bool:
        files = [frame.f_code.co_filename for frame, _ in traceback.walk_stack(sys._getframe())]
        names = [each[len(_METRIC_FILE) : -1] for each in files if each.startswith(_METRIC_FILE)]
        stopped.update(names or (["*"] if is_network else []))
        return bool(names) or is_network

    def report() -> None:
        found = {"observed": observer.observed(), "stopped": sorted(stopped)}
        Path(target).write_text(json.dumps(found))

    if is_offline:
        stop_calls_out(stops)
    atexit.register(report)
