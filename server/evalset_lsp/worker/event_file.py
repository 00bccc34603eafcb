"""How code inside a vendor's program reports: it cannot have the program's own output."""

import json
import threading
from pathlib import Path
from typing import Any


class EventFile:
    """One JSON object a line, which the server reads as the file grows."""

    def __init__(self, path: str) -> None:
        self._file = Path(path).open("ab")  # noqa: SIM115 - for the life of the process
        self._lock = threading.Lock()

    def send(self, event: str, **fields: Any) -> None:
        line = json.dumps({"event": event, **fields}, default=str) + "\n"
        with self._lock:
            self._file.write(line.encode())
            self._file.flush()
