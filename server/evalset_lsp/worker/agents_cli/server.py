"""Serves an agent as agents-cli would, but watched, and on a port that the system assigns."""

import contextlib
import importlib.util
import json
import logging
import os
import sys
import threading
from pathlib import Path
from typing import Any

from ..adk.state_secrets import watch_state
from ..disclosing import watch_secrets
from ..errors import describe
from ..observing import Observer
from .files import OBSERVED, PORT


def main() -> None:
    """Serves until a line on stdin, at which it writes what it has read and ends."""
    agent_directory, folder, max_repeats = sys.argv[1], Path(sys.argv[2]), int(sys.argv[3])
    observer = Observer(".", [str(folder.parent)]).start()
    commands = os.fdopen(os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def await_the_end() -> None:
        commands.readline()
        try:
            (folder / OBSERVED).write_text(json.dumps(observer.observed()))
        finally:
            os._exit(0)

    threading.Thread(target=await_the_end, daemon=True).start()
    _on_startup(folder, max_repeats)
    _log_briefly()
    watch_secrets()
    watch_state()
    address = ["--host", "127.0.0.1", "--port", "0"]
    if Path(agent_directory, "fast_api_app.py").is_file():
        from uvicorn import main as serve

        sys.argv[:] = ["uvicorn", f"{agent_directory}.fast_api_app:app", *address]
    else:
        from google.adk.cli import main as serve

        sys.argv[:] = ["adk", "api_server", *address, "--no-reload", "."]
    serve()


class _Brief(logging.Filter):
    """Each message once, with a traceback only where it passes through the user's code."""

    def __init__(self) -> None:
        super().__init__()
        self._seen: set[str] = set()

    def filter(self, record: logging.LogRecord) -> bool:
        error = record.exc_info[1] if record.exc_info else None
        raised = describe(error) if error else None
        key = str(raised) if raised else record.getMessage()
        is_new = key not in self._seen
        self._seen.add(key)
        if raised and not raised["path"]:
            record.msg, record.args, record.exc_info = raised["text"], None, None
        return is_new


def _log_briefly() -> None:
    """ADK prints a failed call to a model three times over, in hundreds of lines."""
    brief, handler, adk = _Brief(), logging.StreamHandler(), logging.getLogger("google_adk")
    handler.setLevel(logging.WARNING)
    handler.addFilter(brief)
    adk.addHandler(handler)
    adk.propagate = False
    logging.getLogger("uvicorn.error").addFilter(brief)


def _has_adk() -> bool:
    """A project's own server may only speak ADK's protocol."""
    with contextlib.suppress(ModuleNotFoundError):
        return importlib.util.find_spec("google.adk") is not None
    return False


def _on_startup(folder: Path, max_repeats: int) -> None:
    """Our hooks come after the project's own imports, and the port once it is open."""
    from uvicorn import Server

    startup = Server.startup

    async def announcing(self: Any, *arguments: Any, **options: Any) -> None:
        Server.startup = startup  # the agent may start servers of its own
        if _has_adk():
            from .turns import record_turns

            record_turns(folder, max_repeats)
        await startup(self, *arguments, **options)
        if self.started:
            target = folder / PORT
            partial = target.with_suffix(".partial")
            partial.write_text(str(self.servers[0].sockets[0].getsockname()[1]))
            partial.replace(target)

    Server.startup = announcing
