"""What the server and the worker say to each other: one JSON object a line.

The server sends a `Request`. The worker answers with events, named by their `event` key:

    unusable       error      ADK cannot be imported, and the worker exits
    started        pid        the process that does this run, and whether it is `forked`
    notice         text
    refused        text       ADK does not accept the set, the config or an option
    import_failed  error      the agent cannot be loaded
    case           report     a `CaseReport`
    done                      the run's process now waits to be killed, with all it started
    exited         code       a forked process has gone, and the worker is free
"""

import json
import os
import sys
import threading
from dataclasses import dataclass
from typing import Any, TypedDict

# Marks the results we save for `adk web`, in their otherwise deprecated `eval_set_file` field.
OWN_RESULT = "evalset-lsp"


@dataclass(frozen=True)
class Request:
    root: str
    agent: str
    file: str
    text: str
    config_text: str | None
    case_ids: list[str]
    repeat: int | None
    parallelism: int | None
    eval_storage_uri: str | None
    debug_port: int | None
    secrets: dict[str, str]


class Raised(TypedDict):
    """An exception, and the innermost line of the user's own code that it passed through."""

    text: str
    path: str | None
    line: int | None


class Attempt(TypedDict, total=False):
    """One repetition of a case: ADK's `EvalCaseResult`, or the error that prevented it."""

    result: dict[str, Any]
    error: Raised
    reasons: dict[str, str]  # what ADK logged while it computed each metric


class CaseReport(TypedDict, total=False):
    id: str
    attempts: list[Attempt]
    verdict: dict[str, Any]  # shaped like ADK's `MultiRunCaseSummary`, where it has one
    ignored_calls: list[str]  # the framework's calls, which this ADK leaves out of trajectories
    seconds: float


class Channel:
    """Takes stdin and stdout for the protocol. The agent reads nothing and prints to stderr."""

    def __init__(self) -> None:
        self._requests = os.fdopen(os.dup(0), "rb")
        self._events = os.fdopen(os.dup(1), "wb")
        self._lock = threading.Lock()
        nothing = os.open(os.devnull, os.O_RDONLY)
        os.dup2(nothing, 0)
        os.close(nothing)
        sys.stdout.flush()
        os.dup2(2, 1)

    def receive(self) -> Request | None:
        line = self._requests.readline()
        return Request(**json.loads(line)) if line else None

    def send(self, event: str, **fields: Any) -> None:
        # The first line break ends whatever a killed process left half written.
        line = "\n" + json.dumps({"event": event, **fields}) + "\n"
        with self._lock:
            self._events.write(line.encode())
            self._events.flush()
