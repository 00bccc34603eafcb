"""What a format hands over to have one file run, and how a runner reports back."""

from __future__ import annotations

import hashlib
import json
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from evalset_lsp.runs.model import CaseResult


class RunError(Exception):
    """A run cannot start or go on. The message gives the cause and the next step."""


@dataclass(frozen=True)
class RunOptions:
    case_ids: tuple[str, ...] = ()  # none means every case
    repeat: int | None = None
    cloud: bool = False
    debug_port: int | None = None  # the run connects to a debugger that listens on loopback


@dataclass(frozen=True)
class PlannedCase:
    id: str
    digest: str
    name: str | None = None


class Reporter(Protocol):
    def case_finished(self, result: CaseResult) -> None: ...

    def output(self, text: str) -> None:
        """Whatever the agent printed or logged."""

    def notice(self, message: str) -> None:
        """A line of progress for the user."""


@dataclass(frozen=True)
class Job(ABC):
    """A snapshot of one file's cases, which later edits do not affect."""

    file: Path
    root: Path  # the project, which holds the history
    cases: tuple[PlannedCase, ...]
    context_digest: str  # of everything else that decides the scores: config, agent
    runner: str  # becomes `Run.runner`

    @property
    def debugging(self) -> bool:
        """Whether a person may hold the run at a breakpoint, so that no timeout applies."""
        return False

    def left_running(self) -> str | None:
        """After a timeout or a cancel: what goes on regardless, and how to get its results."""
        return None

    @abstractmethod
    async def run(self, reporter: Reporter) -> None:
        """Report each case as it ends, or raise `RunError`.

        Cancelling the task ends every process it started. The caller fills in each result's
        file and digests.
        """


def digest(value: Any) -> str:
    """A fingerprint of a JSON value that layout and key order do not change."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
