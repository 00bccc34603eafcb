"""The results of a run, the same for every runner. `run --format json` prints a `Run`."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel

from evalset_lsp.worker.protocol import Role
from evalset_lsp.worker.trace import Kind

# Where a result's behaviour came from: the agent now, an earlier run, the agent on a recording, or
# the agent now with some of an earlier run's model answers.
Origin = Literal["run", "rescore", "replay", "reuse"]
Needs = Literal["rescore", "run"]
# What a runner keeps of one case beside its scores, by part, as JSON.
Evidence = dict[str, Any]
CaseStatus = Literal["passed", "failed", "incomplete", "error", "scored"]
MetricStatus = Literal["passed", "failed", "not_evaluated", "informational"]
CallMatching = Literal["exact", "in_order", "any_order"]
Subject = Literal["calls", "response", "checks", "state", "other"]
RunState = Literal["running", "completed", "cancelled", "timed_out", "interrupted", "failed"]
GateFinding = Literal[
    "regression",
    "new failure",
    "error",
    "incomplete",
    "vanished",
    "flaky",
    "known failure",
    "fixed",
]
UNKNOWN = "?"
THE_MEAN = "the mean"
MODEL_VERSION = "the version of "  # starts the name of an input that is given in place of a digest


class Spend(BaseModel):
    calls: int = 0  # that a model answered
    tokens: int = 0


class Usage(BaseModel):
    agent: Spend = Spend()
    judge: Spend = Spend()
    simulator: Spend = Spend()

    def add(self, role: Role, calls: int, tokens: int) -> None:
        spend = getattr(self, role)
        setattr(self, role, Spend(calls=spend.calls + calls, tokens=spend.tokens + tokens))

    @property
    def calls(self) -> int:
        return self.agent.calls + self.judge.calls + self.simulator.calls

    @property
    def tokens(self) -> int:
        return self.agent.tokens + self.judge.tokens + self.simulator.tokens


class ToolCall(BaseModel):
    name: str
    args: dict[str, Any] | None = None


class Vote(BaseModel):
    """Of a judge whose samples disagreed."""

    yes: int
    samples: int

    def __str__(self) -> str:
        return f"{self.yes} of {self.samples}"

    @staticmethod
    def closest(votes: "Iterable[Vote | None]") -> "Vote | None":
        return min(filter(None, votes), key=lambda v: abs(v.yes / v.samples - 0.5), default=None)


class RubricVerdict(BaseModel):
    id: str
    text: str | None = None
    score: float | None = None
    rationale: str | None = None
    is_generated: bool = False  # by the judge, afresh in each run
    vote: Vote | None = None


class MetricResult(BaseModel):
    name: str
    label: str  # short, for inline scores: "trajectory"
    score: float | None = None
    threshold: float | None = None
    status: MetricStatus
    reason: str | None = None  # why it was not evaluated, or the evaluator's own details
    advice: str | None = None  # what to try next, on a failure
    # What a failure is about, so that it can be shown on the calls or on the response.
    subject: Subject = "other"
    requested: bool = True  # false for figures the runner adds by itself
    rubrics: list[RubricVerdict] = []
    scores: list[float] = []  # one for each repetition, when there were several
    vote: Vote | None = None  # the closest, over its rubrics, turns and repetitions
    # How the metric compares calls, which decides the differences that count as causes.
    call_matching: CallMatching | None = None
    ignores_args: bool = False
    gap: str | None = None  # what it should have checked and did not, whatever its score
    reads_matchers: bool = False  # in expected arguments, such as {"$any": true}
    definition: str = ""  # a digest of its code and options

    @property
    def lacks_threshold(self) -> bool:
        return self.requested and self.status == "informational" and self.threshold is None

    @property
    def is_idle(self) -> bool:
        """One of our own, whose full marks only mean that the case gave it nothing to compare."""
        is_own = self.reads_matchers or self.subject == "checks"
        return is_own and self.status == "informational" and (self.threshold or 0) > 0


class TraceStep(BaseModel):
    """One thing that happened in a turn."""

    kind: Kind
    author: str
    name: str | None = None  # the tool, the state's key, or a model's finish reason
    text: str  # shortened; the evidence has all of it
    depth: int = 0  # 1 is inside a tool
    failed: bool = False  # an answer that holds nothing, or a tool's error
    question: str = ""  # a digest, which tells a second try from another request


class TurnResult(BaseModel):
    user_text: str = ""
    expected_calls: list[ToolCall] | None = None
    actual_calls: list[ToolCall] = []
    expected_response: str | None = None
    actual_response: str | None = None
    refusal: str | None = None  # what the model reported in place of an answer
    note: str | None = None  # why the runner scored something else than what happened
    trace: list[TraceStep] = []
    metrics: list[MetricResult] = []
    seconds: float | None = None
    tokens: int | None = None


class SourceLine(BaseModel):
    path: str
    line: int  # from 1


class Fault(BaseModel):
    way: str  # the same whenever a case fails like this
    message: str


class Try(BaseModel):
    """One playing of a case."""

    passed: bool
    faults: list[Fault] = []  # why it did not pass
    broken: list[Fault] = []  # prohibitions, which a low threshold lets even a pass break


class Repetitions(BaseModel):
    total: int
    passed: int
    decided_by: str = THE_MEAN
    tries: list[Try] = []


class CaseResult(BaseModel):
    id: str
    name: str | None = None  # where the format names cases apart from their ids
    file: str = ""
    status: CaseStatus
    error: str | None = None
    error_at: SourceLine | None = None  # the project's line that raised
    metrics: list[MetricResult] = []
    turns: list[TurnResult] = []
    notes: dict[str, str] = {}  # what its status does not tell, by a label of two or three words
    mocked_tools: list[str] = []  # those of them that were called
    real_effects: list[str] = []  # the tools that seem to change the world, and did run
    served_tools: list[str] = []  # such tools, for which an earlier run's results were served
    trace: list[TraceStep] = []  # for formats without turns
    expected_output: Any = None  # for formats without turns
    actual_output: Any = None
    expects: dict[str, Any] = {}  # by name, what it demands that its metrics and turns do not show
    conditions: dict[str, str] = {}  # by name, the settings that decide what was put to the test
    repetitions: Repetitions | None = None
    seconds: float | None = None
    tokens: int | None = None
    origin: Origin = "run"  # only a run is a new sample of the agent
    usage: Usage | None = None  # what it takes to run and judge this case afresh
    model_seconds: dict[Role, float] = {}  # how long those calls took, added up
    calls_lacking: dict[Role, int] = {}  # those in `usage` that it has no usable answer to
    needs: Needs | None = None  # to finish a result that was cut short
    says_nothing: bool = False  # there was nothing to score or replay, so the last result stands
    lacks_a_secret: bool = False  # which scoring reads and is not stored, so only a run will do
    # What was run. A result is stale once one differs from the project's present one.
    case_digest: str = ""
    asked_digest: str = ""  # of the part that the agent sees
    input_digest: str = ""  # of that part without the case's id, to know it under a new one
    context_digest: str = ""
    judge_requests: dict[str, int] = {}  # the calls behind its stored judgements, by key
    changes: list[str] = []  # since then, filled in when a past run is shown
    stale_reason: str | None = None  # set when it is known not to be of today's case or tools
    cloud_run_id: str | None = None  # the service's id of the run, if it ran there
    file_in_project: str = ""  # the same on every machine
    models: list[str] = []  # that were asked
    flaky: bool = False  # it has both passed and failed with these very inputs
    is_rerun: bool = False  # a gate's further try
    tools_called: list[str] | None = None  # for formats without turns

    @property
    def succeeded(self) -> bool:
        return self.status == "passed"

    @property
    def has_no_failure(self) -> bool:
        """It passed, or lacks only a pass mark, for which a baseline can stand in."""
        return self.status in ("passed", "scored")

    @property
    def traces(self) -> list[list[TraceStep]]:
        return [turn.trace for turn in self.turns] or [self.trace]

    @property
    def is_unscored(self) -> bool:
        """The agent answered, and the run ended before any metric was computed."""
        return self.status == "incomplete" and self.needs == "rescore" and not self.metrics

    @property
    def has_failed(self) -> bool:
        return not (self.has_no_failure or self.is_unscored)

    @property
    def title(self) -> str:
        return self.name or self.id

    @property
    def times_run(self) -> int:
        """A case that has no threshold counts no passes, but has a score for each repetition."""
        if self.repetitions:
            return self.repetitions.total
        return max([1, *(len(metric.scores) for metric in self.metrics)])


class GateCase(BaseModel):
    file: str
    id: str
    name: str | None = None
    finding: GateFinding
    detail: str


class SuiteChange(BaseModel):
    """One way in which a case asks or demands something else than in an earlier run."""

    file: str
    id: str
    name: str | None = None
    detail: str
    is_weaker: bool = False


class Gate(BaseModel):
    """How a run did against a baseline. Cases that passed in both are not listed."""

    baseline: str  # its label, or else its id
    passed: bool
    worse_overall: bool = False  # beyond chance, whatever can be said of single cases
    cases: list[GateCase] = []
    suite_changes: list[SuiteChange] = []
    accepts_weaker: bool = False
    blind_spot: str | None = None  # what this run could not have detected

    @property
    def is_weaker(self) -> bool:
        """Whether the suite checks less than the baseline's did."""
        has_vanished = any(case.finding == "vanished" for case in self.cases)
        return has_vanished or any(each.is_weaker for each in self.suite_changes)

    @property
    def failing(self) -> list[GateCase]:
        """The cases that fail it by what the agent did."""
        kinds = ("regression", "new failure", "error", "incomplete")
        return [case for case in self.cases if case.finding in kinds]


class Run(BaseModel):
    run_id: str
    state: RunState = "running"
    runner: str = ""  # for people: "google-adk 2.17.1", "adk web"
    started_at: datetime
    finished_at: datetime | None = None
    error: str | None = None  # why the run could not start or did not finish
    cases: list[CaseResult] = []
    total_cases: int = 0  # planned; a run that was cut short has fewer results
    origin: Origin = "run"
    is_conversation: bool = False  # one case, as it was recorded
    usage: Usage = Usage()  # as spent by this run
    notices: list[str] = []
    label: str | None = None
    commit: str | None = None
    dirty: bool | None = None  # whether a tracked file differed from the commit
    models: list[str] = []
    inputs: dict[str, str] = {}  # a digest for each thing that it read, or `UNKNOWN`
    reruns: list[CaseResult] = []
    gate: Gate | None = None

    @property
    def succeeded(self) -> bool:
        finished = self.state == "completed" and bool(self.cases)
        return finished and all(case.succeeded for case in self.cases)

    @property
    def real_effects(self) -> list[str]:
        ran = (case for case in (*self.cases, *self.reruns) if case.origin != "rescore")
        return list(dict.fromkeys(name for case in ran for name in case.real_effects))

    @property
    def is_acceptable(self) -> bool:
        """To its gate, or without one, as a whole."""
        return self.gate.passed if self.gate else self.succeeded
