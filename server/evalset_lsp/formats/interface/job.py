"""What a format hands over to have one file run, and how a runner reports back."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol

if TYPE_CHECKING:
    from evalset_lsp.processes.workers import Workers
    from evalset_lsp.results.model import CaseResult, Evidence, Origin
    from evalset_lsp.store.inputs import Inputs
    from evalset_lsp.worker.protocol import Role

# What a re-score may use beyond what is stored.
Reach = Literal["judges", "project", "nothing"]


class RunStoppedError(Exception):
    """A job ends the whole run early, as the user wished. The message says why."""


class Earlier(NamedTuple):
    """What a re-score or a replay starts from."""

    evidence: Evidence
    result: CaseResult | None = None
    inputs: Inputs | None = None


@dataclass(frozen=True)
class RunOptions:
    case_ids: tuple[str, ...] = ()  # none means every case
    repeat: int | None = None
    cloud: bool = False
    debug_port: int | None = None  # the run connects to a debugger that listens on loopback
    origin: Origin = "run"
    reach: Reach = "judges"
    earlier: Mapping[str, Earlier] = field(default_factory=dict, hash=False)  # by case
    only_failing_repetition: bool = False


@dataclass(frozen=True)
class PlannedCase:
    id: str
    digest: str
    name: str | None = None
    asked: str = ""  # a digest of the part that the agent sees
    judge_requests: Mapping[str, int] = field(default_factory=dict, hash=False)


class Reporter(Protocol):
    def case_finished(self, result: CaseResult) -> None: ...

    def output(self, text: str) -> None:
        """Whatever the agent printed or logged."""

    def notice(self, message: str) -> None:
        """A line of progress for the user."""


class Recorder(Reporter, Protocol):
    """What a job reports to."""

    @property
    def workers(self) -> Workers: ...

    @property
    def calls_left(self) -> int | None:
        """Of the run's budget, if it has one."""

    def case_finished(self, result: CaseResult, evidence: Evidence | None = None) -> None: ...

    def case_progressed(self, case_id: str) -> None:
        """It has begun, or one of its repetitions has ended."""

    def observed(self, inputs: Inputs) -> None:
        """What the job has read so far. Without this, any change in the project counts."""

    def spent(self, role: Role, calls: int, tokens: int) -> None: ...

    def remark(self, message: str) -> None:
        """A notice that is kept with the run."""

    def waiting(self, message: str) -> None:
        """A notice that would explain a timeout."""


@dataclass(frozen=True)
class Job(ABC):
    """A snapshot of one file's cases, which later edits do not affect."""

    file: Path
    root: Path  # the project, which holds the history
    cases: tuple[PlannedCase, ...]
    context_digest: str  # of what else decides the scores of given behaviour: the config
    runner: str  # becomes `Run.runner`
    # The settings that chose the interpreter, agent and config, to tell later if it is current.
    choices: Mapping[str, Any] = field(default_factory=dict, kw_only=True, hash=False)
    notices: tuple[str, ...] = field(default=(), kw_only=True)  # to keep with the run
    is_rerun: bool = field(default=False, kw_only=True)

    @property
    def debugging(self) -> bool:
        """Whether a person may hold the run at a breakpoint, so that no timeout applies."""
        return False

    @property
    def origin(self) -> Origin:
        return "run"

    @property
    def counts_calls(self) -> bool:
        """Whether it sees model calls, and so can keep to a budget."""
        return False

    def earlier(self, case_id: str) -> Earlier | None:
        """The result whose behaviour this job scores again."""
        return None

    def inputs_after(self, case_id: str, observed: Inputs | None) -> Inputs | None:
        """Of a re-score: what the behaviour came from, with what the metrics have now read."""
        inputs = earlier.inputs if (earlier := self.earlier(case_id)) else None
        return inputs and inputs.rescored(observed, self.choices)

    def stamp(self, result: CaseResult, planned: PlannedCase | None) -> None:
        """Say in a result what was run."""
        result.file, result.origin = str(self.file), self.origin
        result.context_digest, result.is_rerun = self.context_digest, self.is_rerun
        if self.file.is_relative_to(self.root):
            result.file_in_project = self.file.relative_to(self.root).as_posix()
        if planned:
            result.case_digest, result.asked_digest = planned.digest, planned.asked
            result.name = result.name or planned.name
            result.judge_requests = dict(planned.judge_requests)

    def left_running(self) -> str | None:
        """After a timeout or a cancel: what goes on regardless, and how to get its results."""
        return None

    @abstractmethod
    async def run(self, reporter: Recorder) -> None:
        """Report each case as it ends, or raise `RunError`.

        Cancelling the task ends every process it started. The caller fills in each result's
        file and digests.
        """
