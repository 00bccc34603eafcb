"""What the server and the worker say to each other: one JSON object a line.

The server sends a `Request`. The worker answers with `Event`s. A worker that waits may also be sent
a list of libraries to import meanwhile.
"""

import json
import os
import sys
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypedDict

from ..expectations.mocks import CaseMocks, Result
from .fingerprints import Aspect
from .trace import Step, Turn

# Marks the results we save for `adk web`, in their otherwise deprecated `eval_set_file` field.
OWN_RESULT = "evalset-lsp"

Role = Literal["agent", "judge", "simulator"]
Task = Literal[
    "run",
    "replay",
    "talk",  # one case, whose further messages come one by one
    "inspect",  # lists the agents' tools, with no case and no model
    "rescore",
    "rescore offline",  # may import the project, but asks no judge
    "rescore in place",  # by the waiting worker itself: no new process, project code or model
]


class _Explained(TypedDict, total=False):
    is_explained: bool  # a model's failure, whose text has the cause and the way out


class Raised(_Explained):
    """An exception, and the innermost line of the user's own code that it passed through."""

    text: str
    path: str | None
    line: int | None


class Exchange(TypedDict, total=False):
    """One model call."""

    role: Role
    metric: str  # that asked, for a judge
    at: float
    utc_offset: int  # of that machine's clock, in seconds
    answered_at: float
    identity: str  # a digest of the model that answered
    request: dict[str, Any]
    continues: int  # the exchange whose request has the first of this one's `contents`
    responses: list[dict[str, Any]]  # ADK's `LlmResponse`s
    reused_seconds: float  # if a run took the answer from an earlier one: how long it took then
    error: str  # also for an answer of a judge that is no verdict


class ToolNames(TypedDict):
    """Of the agent's tools, at any depth."""

    names: list[str]
    is_whole: bool  # or else a toolset was not asked for all that it has


class ToolResult(Result, total=False):
    """What a tool's body gave, before any callback changed it."""

    args: dict[str, Any]
    source: Literal["tool", "mock", "earlier"]  # the last is an earlier run's, served again
    has_effect: bool
    is_binary: bool
    asks_to_confirm: bool  # the body itself did


class Question(TypedDict):
    """For the person in a conversation, who answers with an `Answer`."""

    about: Literal["confirmation", "result"]
    tool: str
    args: dict[str, Any]


# True approves a call, or lets a mocked tool run once. False does not. An object is its result.
Answer = bool | dict[str, Any]


class Behaviour(TypedDict, total=False):
    """What the agent did in one repetition."""

    inference: dict[str, Any]  # ADK's `InferenceResult`
    session: dict[str, Any]  # every event, and the final state
    exchanges: list[Exchange]  # of the agent and the simulated user
    trace: list[Turn]
    results: list[list[ToolResult]]  # by turn
    tools: ToolNames
    error: Raised


class Recorded(TypedDict):
    """One stored repetition."""

    behaviour: Behaviour
    answers: list[Exchange]  # of the judges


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
    task: Task = "run"
    # By case. A run reuses the answers, and the other tasks start from these.
    recorded: dict[str, list[Recorded]] = field(default_factory=dict)
    needs_project: bool = True  # to score, whatever judge answers are stored
    max_calls: int | None = None
    agent_name: str | None = None  # of the sub-agent to evaluate
    max_repeats: int | None = None
    model: str | None = None  # in place of each agent's own
    mock_tools: Sequence[str] | Literal["all"] = ()
    mocks: dict[str, CaseMocks] = field(default_factory=dict)  # by case
    # By the source, the tools that change the world, and those that draw on chance or the clock.
    tools_with_effects: Sequence[str] = ()
    random_tools: Sequence[str] = ()
    # By case, repetition and turn: what is served in place of repeating a tool's effect.
    earlier_results: dict[str, list[list[list[ToolResult]]]] = field(default_factory=dict)
    # By case and turn: what the case itself has for its expected calls of those tools.
    expected_results: dict[str, list[list[ToolResult]]] = field(default_factory=dict)
    repeats_effects: bool = False
    simulated: Sequence[str] = ()  # the cases with a scenario in place of turns
    # The repetitions are scored one by one, all with the first one's stored answers.
    is_apart: bool = False


class Ballot(TypedDict):
    """How a judge's samples voted on one turn, or on one rubric of it."""

    metric: str
    turn: str  # the invocation's id
    rubric: str | None
    yes: int
    no: int


class Attempt(TypedDict, total=False):
    """One repetition of a case: ADK's `EvalCaseResult`, or the error that prevented it."""

    result: dict[str, Any]
    error: Raised
    reasons: dict[str, str]  # what ADK logged while it computed each metric
    ballots: list[Ballot]
    behaviour: Behaviour
    answers: list[Exchange]  # the judges' that the scores rest on
    spare_answers: list[Exchange]  # stored ones that today's expectations did not call for
    unanswered: dict[str, int]  # by metric, the judge calls that were needed and not made
    mismatch: str  # how a request of a replay differs from the recording
    judge_mismatches: dict[str, str]  # the same by metric, which leaves the behaviour whole
    over_budget: Role  # whose call was the first that the budget or a quota refused


class CaseReport(TypedDict, total=False):
    id: str
    attempts: list[Attempt]
    verdict: dict[str, Any]  # shaped like ADK's `MultiRunCaseSummary`, where it has one
    has_own_rule: bool  # for repetitions, in place of the mean
    ignored_calls: list[str]  # the framework's calls, which this ADK leaves out of trajectories
    project_metrics: list[str]  # those that the project's code has put into ADK's registry
    rubrics: list[dict[str, Any]]  # the case's own, which ADK 1.20 passes on to no turn
    expected_state: dict[str, Any]  # added by the server, if it is to be compared
    release: str  # of ADK
    seconds: float


class TurnReport(TypedDict):
    """One turn of a conversation that goes on."""

    invocation: dict[str, Any]  # ADK's `Invocation`
    events: list[dict[str, Any]]
    steps: list[Step]
    results: list[ToolResult]
    exchanges: list[Exchange]
    ignored_calls: list[str]
    release: str


class DeclaredTool(TypedDict):
    name: str
    description: str
    parameters: dict[str, Any] | None  # a schema
    effect: str | None  # how it changes the world, if its toolset tells


class DeclaredAgent(TypedDict):
    name: str
    kind: Literal["llm", "workflow", "custom"]
    description: str
    sub_agents: list[str]
    wrapped: dict[str, str]  # the agent inside each `AgentTool`
    tools: list[DeclaredTool] | None  # none until it has prepared a request
    is_listed: bool  # every source of its tools is known to have answered
    is_fixed: bool  # it can have no other tools at another time


class Asked(TypedDict):
    """Variables, in capitals, whether or not they are set. One that ends in `*` is a prefix."""

    by_project: list[str]
    by_libraries: list[str]
    whole: bool  # it was copied or gone through, so the names that mattered were not seen


class Observed(TypedDict):
    """What a run has read so far."""

    paths: dict[Aspect, dict[str, str]]  # each with its fingerprint
    rewritten: list[str]  # those of them that the run has changed
    by_models: list[str]  # those of them that a model's own code looked at as it answered
    variables: Asked
    model_versions: dict[str, list[str]]  # by the name that was asked for
    packages: dict[str, list[str]]  # by folder
    libraries: dict[str, str]  # the small ones that the project imports, each with its fingerprint
    unobserved: str | None  # what it did that hides further reading


class Event(TypedDict, total=False):
    event: Literal[
        "unusable",  # `error`: ADK cannot be imported, and the worker exits
        "started",  # `pid` of the process that does this run, and whether it is `forked`
        "notice",  # `text`
        "retrying",  # `text`: a model refused, and its client waits
        "refused",  # `text`: ADK does not accept the set, the config or an option
        "import_failed",  # `error`: the agent cannot be loaded
        "progress",  # the case `id` has begun, or one of its repetitions has ended
        "step",  # of the case `id`: a turn begins with `text`, or has a `step`, or asks a model
        "alive",  # every second, unless the project's code holds up all cases
        "spent",  # `calls` and `tokens` to add to a `role`
        "observed",  # `observed`, and among its paths the `metric_files`
        "generated",  # the `behaviours` of the case `id`, before scoring that may be slow or crash
        "case",  # `report`
        "declared",  # all `agents` so far; after an inspection, with its `problems`
        "turn",  # `turn`
        # For a message as a JSON string, or null, or for the answer to a `question`. The server
        # adds how to `write` it.
        "listening",
        "stopped",  # `text`: the budget or a quota is used up
        "debugger_left",
        "done",  # it used these deferred `libraries`, and waits to be killed with all it started
        "exited",  # `code`: the request is over, and the worker is free
        # The server says these two to itself.
        "starting",  # `text`
        "ended",  # `code`: the worker has gone
    ]
    error: Raised
    pid: int
    forked: bool
    text: str
    id: str
    role: Role
    calls: int
    tokens: int
    observed: Observed
    metric_files: list[str]
    behaviours: list[Behaviour]
    report: CaseReport
    code: int
    agents: list[DeclaredAgent]
    problems: list[str]
    libraries: list[str]
    turn: TurnReport
    question: Question
    step: Step
    results: list[ToolResult]  # in a conversation: those of the turn that have changed the world
    repetition: int
    write: Callable[[bytes], None]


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

    def receive(self) -> Request | list[str] | None:
        message = self.receive_reply()
        return Request(**message) if isinstance(message, dict) else message

    def receive_reply(self) -> Any:
        return json.loads(self._requests.readline() or "null")

    def send(self, event: str, **fields: Any) -> None:
        # The first line break ends whatever a killed process left half written.
        line = "\n" + json.dumps({"event": event, **fields}) + "\n"
        with self._lock:
            self._events.write(line.encode())
            self._events.flush()
