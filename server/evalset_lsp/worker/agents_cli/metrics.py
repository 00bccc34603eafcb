"""Runs inside `agents-cli eval grade`, just before it loads the first code metric."""

import atexit
import json
import sys
import traceback
from pathlib import Path
from typing import Any

from ..observing import Observer

_CONNECTS = ("socket.connect", "socket.getaddrinfo", "socket.sendto")
_STARTS = ("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.spawn")
_METRIC_FILE = "<custom_metric:"


def watch(target: str, is_offline: bool) -> None:
    """Writes what the metrics read, and which of them were kept from calling out ("*": any)."""
    observer = Observer(".", [str(Path(target).parent)]).start()
    stopped: set[str] = set()

    def stop_calls(event: str, arguments: tuple[Any, ...]) -> None:
        if event not in (*_CONNECTS, *_STARTS):
            return
        files = [frame.f_code.co_filename for frame, _ in traceback.walk_stack(sys._getframe())]
        names = [each[len(_METRIC_FILE) : -1] for each in files if each.startswith(_METRIC_FILE)]
        if names or event in _CONNECTS:
            # A metric may catch the error and make up a score, so it is noted as well.
            stopped.update(names or ["*"])
            raise PermissionError("This re-score is offline.")

    def report() -> None:
        found = {"observed": observer.observed(), "stopped": sorted(stopped)}
        Path(target).write_text(json.dumps(found))

    if is_offline:
        sys.addaudithook(stop_calls)
    atexit.register(report)
