"""The results of a run, the same for every runner. `run --format json` prints a `Run`."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel

CaseStatus = Literal["passed", "failed", "incomplete", "error", "scored"]
MetricStatus = Literal["passed", "failed", "not_evaluated", "informational"]
CallMatching = Literal["exact", "in_order", "any_order"]
RunState = Literal["running", "completed", "cancelled", "timed_out", "interrupted", "failed"]


class ToolCall(BaseModel):
    name: str
    args: dict[str, Any] | None = None


class RubricVerdict(BaseModel):
    id: str
    text: str | None = None
    score: float | None = None
    rationale: str | None = None


class MetricResult(BaseModel):
    name: str
    label: str  # short, for inline scores: "trajectory"
    score: float | None = None
    threshold: float | None = None
    status: MetricStatus
    reason: str | None = None  # why it was not evaluated, or the evaluator's own details
    advice: str | None = None  # what to try next, on a failure
    # What a failure is about, so that it can be shown on the calls or on the response.
    subject: Literal["calls", "response", "other"] = "other"
    requested: bool = True  # false for figures the runner adds by itself
    rubrics: list[RubricVerdict] = []
    scores: list[float] = []  # one for each repetition, when there were several
    # How the metric compares calls, which decides the differences that count as causes.
    call_matching: CallMatching | None = None
    ignores_args: bool = False


class TurnResult(BaseModel):
    user_text: str = ""
    expected_calls: list[ToolCall] | None = None
    actual_calls: list[ToolCall] = []
    expected_response: str | None = None
    actual_response: str | None = None
    refusal: str | None = None  # what the model reported in place of an answer
    metrics: list[MetricResult] = []
    seconds: float | None = None
    tokens: int | None = None


class SourceLine(BaseModel):
    path: str
    line: int  # from 1


class Repetitions(BaseModel):
    total: int
    passed: int


class CaseResult(BaseModel):
    id: str
    name: str | None = None  # where the format names cases apart from their ids
    file: str = ""
    status: CaseStatus
    error: str | None = None
    error_at: SourceLine | None = None  # the project's line that raised
    metrics: list[MetricResult] = []
    turns: list[TurnResult] = []
    expected_output: Any = None  # for formats without turns
    actual_output: Any = None
    repetitions: Repetitions | None = None
    seconds: float | None = None
    tokens: int | None = None
    # What was run. A result is stale once either differs from the project's present one.
    case_digest: str = ""
    context_digest: str = ""
    stale_reason: str | None = None  # set when the runner is known to have used another copy
    cloud_run_id: str | None = None  # the service's id of the run, if it ran there

    @property
    def succeeded(self) -> bool:
        return self.status in ("passed", "scored")

    @property
    def title(self) -> str:
        return self.name or self.id


class Run(BaseModel):
    run_id: str
    state: RunState = "running"
    runner: str = ""  # for people: "google-adk 2.17.1", "adk web"
    started_at: datetime
    finished_at: datetime | None = None
    error: str | None = None  # why the run could not start or did not finish
    cases: list[CaseResult] = []
    total_cases: int = 0  # planned; a run that was cut short has fewer results

    @property
    def succeeded(self) -> bool:
        finished = self.state == "completed" and bool(self.cases)
        return finished and all(case.succeeded for case in self.cases)
