"""What a format hands over to have cases run: a snapshot of them, and its two steps."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol

from evalset_lsp.core.errors import RunError

if TYPE_CHECKING:
    from evalset_lsp.core.settings import Settings
    from evalset_lsp.formats.interface.evalfile import EvalFile
    from evalset_lsp.processes.workers import Workers
    from evalset_lsp.results.model import CaseResult, Evidence, Origin, TurnResult
    from evalset_lsp.store.inputs import Inputs
    from evalset_lsp.store.watching import Watch
    from evalset_lsp.worker.protocol import Role
    from evalset_lsp.worker.redaction import Redactor

# "offline" asks no model. "in place" also starts no process, and runs none of the project's code.
ScoreMode = Literal["online", "offline", "in place"]


class RunStoppedError(Exception):
    """A step ends the whole run early, for the user or a quota. The message says why."""


class Earlier(NamedTuple):
    """What the agent did before: the start of a score step or a replay, or answers to reuse."""

    evidence: Evidence
    result: CaseResult | None = None
    inputs: Inputs | None = None
    is_current: bool = False  # for a replay: today's agent and tools are those that did it


@dataclass(frozen=True)
class RunOptions:
    case_ids: tuple[str, ...] = ()  # none means every case
    _: KW_ONLY
    origin: Origin = "run"
    mode: ScoreMode = "online"
    repeat: int | None = None
    cloud: bool = False
    debug_port: int | None = None  # the run connects to a debugger that listens on loopback
    only_failing_repetition: bool = False
    with_effects: bool = False  # a replay also runs the tools that change the world


class JudgeRequest(NamedTuple):
    """The calls that it takes to judge one expectation."""

    key: str  # a digest of that expectation
    calls: int = 1
    is_per_turn: bool = False  # for each turn that a simulated user brings about
    is_storable: bool = True  # or else every re-score pays for it again

    def total(self, turns: int) -> int:
        return self.calls * turns if self.is_per_turn else self.calls


@dataclass(frozen=True)
class PlannedCase:
    id: str
    digest: str
    name: str | None = None
    asked: str = ""  # a digest of the part that the agent sees
    judge_requests: tuple[JudgeRequest, ...] = ()
    agent_calls: int = 0
    input_digest: str = ""
    expects: Mapping[str, Any] = field(default_factory=dict, compare=False)
    conditions: Mapping[str, str] = field(default_factory=dict, compare=False)
    definitions: Mapping[str, str] = field(default_factory=dict, compare=False)


class Apart(NamedTuple):
    """One repetition, scored by itself."""

    result: CaseResult
    unjudged: Mapping[str, int]  # by metric, the model calls that its verdict lacks


TakeApart = Callable[[str, list[Apart]], None]  # for a case, by its id


class Context(Protocol):
    """What a step works with and reports to. It takes the secrets out of all that it is given."""

    @property
    def workers(self) -> Workers: ...

    @property
    def watch(self) -> Watch: ...

    @property
    def secrets(self) -> Redactor:
        """For text that a step cuts short, after which a secret would not be recognised."""

    @property
    def calls_left(self) -> int | None:
        """Of the run's budget, if it has one."""

    @property
    def has_scored_before(self) -> bool:
        """Whether some case of the set has a whole result under this very config."""

    def recording(self, case_id: str) -> Evidence | None:
        """Whose model answers the case is to be given. A run asks for those that it lacks."""

    def earlier_tries(self, case_id: str) -> Sequence[Evidence]:
        """In this very run, by a gate. Their tools have had their effects."""

    def is_metric_code_current(self, case_id: str) -> bool:
        """Whether the project's files behind a case's earlier scores are as they were."""

    def progressed(self, case_ids: Iterable[str]) -> None:
        """A sign of life: these have begun, or one of their repetitions has ended."""

    def stepped(self, case_id: str, turns: Sequence[TurnResult]) -> None:
        """What a case has done so far: shown as progress, and kept if it never finishes.

        A format without turns gives one that holds only the trace.
        """

    def alive(self) -> None:
        """A step that says so every second can be told from one that a single case holds up."""

    def keep(self, result: CaseResult, evidence: Evidence | None = None) -> None:
        """What stands for a case unless it is finished later. With evidence, it can be scored."""

    def case_finished(
        self,
        result: CaseResult,
        evidence: Evidence | None = None,
        *,
        judged: Collection[str] | None = None,
        reuses_scores: bool = False,
    ) -> None:
        """`judged` has the keys of the judge requests that were answered; by default all."""

    def observed(self, inputs: Inputs) -> None:
        """What the step has read so far. Without this, any change in the project counts."""

    def spent(self, role: Role, calls: int, tokens: int) -> None: ...

    def output(self, text: str) -> None:
        """Whatever the agent printed or logged, in whole lines."""

    def notice(self, message: str) -> None:
        """A line of progress for the user."""

    def remark(self, message: str) -> None:
        """A notice that is kept with the run."""

    def waiting(self, message: str) -> None:
        """A notice that would explain a timeout."""


class Steps(ABC):
    """Each raises `RunError` if it cannot go on. Cancelling one ends every process it started."""

    scores_as_it_goes = True  # or else `generate` only keeps its cases, for `score`

    @abstractmethod
    async def generate(self, case_ids: Sequence[str], context: Context) -> None:
        """Run the agent. Keep or finish each case as soon as it is answered."""

    async def score(self, cases: Mapping[str, Earlier], context: Context) -> None:
        """Hold what the agent did against the job's expectations, and finish each case."""
        raise RunError("These cases have to run to be scored.")

    async def score_apart(
        self, cases: Mapping[str, Earlier], context: Context, take: TakeApart
    ) -> None:
        """As `score`, for repetitions that have nothing to do with each other. It finishes no case.

        Unless it is online, no metric gets to reach a model in any way.
        """
        raise RunError("These cases have to run to be scored.")

    def scored_part(self, case_id: str, evidence: Evidence, is_judged: bool) -> object:
        """All of the behaviour that a score can depend on. A secret elsewhere is not missed."""
        return evidence["behaviour"]

    def left_running(self) -> str | None:
        """After a timeout or a cancel: what goes on regardless, and how to get its results."""
        return None


@dataclass(frozen=True, kw_only=True, eq=False)
class Job:
    """Some cases of one version of a file, which later edits do not affect."""

    file: EvalFile
    cases: tuple[PlannedCase, ...]
    context_digest: str  # of what else decides the scores of given behaviour: the config
    options: RunOptions
    settings: Settings
    origin: Origin  # of its results
    steps: Steps
    runner: str  # becomes `Run.runner`
    counts_calls: bool = False  # it sees model calls, and so can keep to a budget
    notices: tuple[str, ...] = ()  # to keep with the run
    earlier: Mapping[str, Earlier] = field(default_factory=dict)  # by case, as stored
    is_conversation: bool = False
    is_rerun: bool = False
    secrets: Redactor | None = None  # the caller's, who has to know all that the run meets

    @property
    def waits_for_a_person(self) -> bool:
        """At a breakpoint or for the next message, so that no timeout applies."""
        return self.is_conversation or self.options.debug_port is not None

    def stamp(
        self, result: CaseResult, planned: PlannedCase | None, judged: Collection[str] | None = None
    ) -> None:
        """Say in a result what was run."""
        path, root = self.file.path, self.file.root
        result.file = str(path)
        if (result.origin, self.origin) != ("reuse", "run"):
            result.origin = self.origin
        result.context_digest, result.is_rerun = self.context_digest, self.is_rerun
        if path.is_relative_to(root):
            result.file_in_project = path.relative_to(root).as_posix()
        if planned:
            result.case_digest, result.asked_digest = planned.digest, planned.asked
            result.name, result.input_digest = result.name or planned.name, planned.input_digest
            for metric in result.metrics:
                metric.definition = planned.definitions.get(metric.name, "")
            result.judge_requests = {
                each.key: each.total(len(result.turns))
                for each in planned.judge_requests
                if each.is_storable and (judged is None or each.key in judged)
            }
            if self.counts_calls:
                from evalset_lsp.results.estimates import complete_usage

                turns = max(len(result.turns), 1)
                due = sum(each.total(turns) for each in planned.judge_requests if each.is_storable)
                complete_usage(result, planned.agent_calls, due)
