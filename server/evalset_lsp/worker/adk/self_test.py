"""A tiny eval of our own, which shows that the worker's hooks into this ADK work.

It runs before any of the project's code, on scripted models. It also makes ADK do the imports
that it leaves until first use, so that no run has to.
"""

import asyncio
import json
import os
from collections.abc import AsyncGenerator
from typing import Any

from google.adk.agents import Agent
from google.adk.apps import App
from google.adk.evaluation.eval_case import IntermediateData, get_all_tool_calls
from google.adk.evaluation.eval_metrics import Interval, MetricInfo, MetricValueInfo
from google.adk.evaluation.evaluator import (
    EvalStatus,
    EvaluationResult,
    Evaluator,
    PerInvocationResult,
)
from google.adk.models import BaseLlm, LlmRequest, LlmResponse
from google.adk.plugins import BasePlugin
from google.genai import types

from ...expectations.matchers import FRAMEWORK_CALLS
from ...expectations.mocks import STATE, Mocks, Result, no_mocks
from ..errors import describe
from ..protocol import Attempt, CaseReport, Role
from . import internals, models, registry
from .call_log import CallLog
from .evaluation import Evaluation
from .inputs import load_config, load_eval_set
from .mocking import Mocker
from .release import IncompatibleError

_NAME = "self_test"
_JUDGED, _CUSTOM, _TRAJECTORY = "judged", "custom", "tool_trajectory_avg_score"
_TURN = {
    "query": "Ping.",
    "expected_tool_use": [{"tool_name": "ping", "tool_input": {"text": "hello"}}],
    "reference": "Done.",
}
_REPEAT = 2
# Of one repetition: the user is asked for a turn, the agent calls and replies, the user ends.
_CALLS: list[Role] = ["simulator", "agent", "agent", "simulator"]
_STEPS = ["answer", "call", "result", "state", "answer", "text"]
# The prefixes of variables that change how ADK runs an agent, such as ADK_MAX_LLM_CALLS.
_SETTINGS = ("ADK_", "GOOGLE_", "OTEL_")


def self_test() -> None:
    """Raises `IncompatibleError` unless everything works."""
    try:
        _test()
    except IncompatibleError:
        # The project's settings may be to blame. They are in place at first, since a module that
        # is imported on the way may read them once and for all.
        settings = {n: os.environ.pop(n) for n in list(os.environ) if n.startswith(_SETTINGS)}
        if not settings:
            raise
        try:
            _test()
        finally:
            os.environ.update(settings)


def _test() -> None:
    try:
        _check_ignored_calls()
        with registry.restored():
            known = internals.METRIC_REGISTRY.get_registered_metrics()
            _Trial().check()
        is_restored = internals.METRIC_REGISTRY.get_registered_metrics() == known
        _expect(is_restored, "one config's metrics would stay registered for the next")
    except IncompatibleError:
        raise
    except Exception as error:
        raise IncompatibleError(f"a trial case fails ({describe(error)['text']})") from error


def _expect(evidence: object, otherwise: str) -> None:
    if not evidence:
        raise IncompatibleError(otherwise)


def _check_ignored_calls() -> None:
    names = {"ping", *FRAMEWORK_CALLS, *internals.IGNORED_CALLS}
    made = IntermediateData(tool_uses=[types.FunctionCall(name=name) for name in names])
    ignored = names - {call.name for call in get_all_tool_calls(made)}
    _expect(ignored == set(internals.IGNORED_CALLS), "it leaves other calls out of trajectories")


class _Trial:
    """One case, repeated. The second time, the tool is mocked and the judge fails it."""

    def __init__(self) -> None:
        self._counted: list[Role] = []
        self._plugin = _Plugin(name=_NAME)

    def check(self) -> None:
        report = self._run()
        attempts = report["attempts"]
        _expect(len(attempts) == _REPEAT, "a case is not repeated as often as asked")
        for attempt in attempts:
            _check_attempt(attempt)
        steps = (step for each in attempts for step in each["behaviour"]["trace"][0]["steps"])
        results = sorted(step["value"]["result"] for step in steps if step["kind"] == "result")
        _expect(results == ["hello", "mock"], "a mocked tool is not answered by its mock")
        calls = [*_CALLS, "judge"] * _REPEAT
        _expect(sorted(self._counted) == sorted(calls), "model calls are not counted")
        _expect(report["project_metrics"] == [_JUDGED], "a project's own metric is not recognised")
        if internals.RUNS_THE_APP:
            _expect(self._plugin.has_run, "the App's plugins do not run")
        if internals.REPEATS:
            _check_verdict(report)

    def _run(self) -> CaseReport:
        agent = Agent(name=_NAME, model=_Model(model=_NAME), tools=[ping])
        app = App(name=_NAME, root_agent=agent, plugins=[self._plugin])
        internals.METRIC_REGISTRY.register_evaluator(_metric_info(), _judge())
        evaluation = Evaluation(
            _NAME,
            agent,
            app if internals.RUNS_THE_APP else None,
            load_eval_set(json.dumps([_TURN]), _NAME),
            load_config(json.dumps(_config())),
            repeat=_REPEAT,
            parallelism=1,
            meter=models.Meter(None, lambda role, calls, _: self._counted.extend([role] * calls)),
        )
        evaluation.simulators = _AskingUser(evaluation.simulators)
        return asyncio.run(
            evaluation.run_case(_NAME, 1, [(CallLog(), Mocker()), (CallLog(), _mocker())])
        )


def _mocker() -> Mocker:
    """It does what `ping` would."""
    result: Result = {"name": "ping", "response": {"result": "mock", STATE: {"pinged": "hello"}}}
    turn: Mocks = {"tools": ["ping"], "decisions": [], "results": [result]}
    return Mocker({"case": no_mocks(), "turns": [turn]})


def _check_attempt(attempt: Attempt) -> None:
    if error := attempt.get("error"):
        raise IncompatibleError(f"a trial case fails ({error['text']})")
    behaviour = attempt["behaviour"]
    answered = [each["role"] for each in behaviour["exchanges"] if each["responses"]]
    _expect("agent" in answered, "the agent's model calls are not seen")
    _expect(answered == _CALLS, "a simulated user's model calls are not told from the agent's")
    steps = [each["kind"] for turn in behaviour["trace"] for each in turn["steps"]]
    _expect(steps == _STEPS, "what the agent does is not traced")
    state = behaviour["session"].get("state", {})
    _expect(state.get("pinged") == "hello", "a case's session is not found")

    results = attempt["result"]["overall_eval_metric_results"]
    scores = {each["metric_name"]: each.get("score") for each in results}
    _expect(scores.get(_TRAJECTORY) == 1, "a matching trajectory does not pass")
    _expect(scores.get(_JUDGED) is not None, "a registered metric is not computed")
    askers = [(each["role"], each.get("metric")) for each in attempt["answers"]]
    _expect(askers == [("judge", _JUDGED)], "a judge's model calls are not told from the agent's")
    if internals.HAS_CUSTOM_METRICS:
        _expect(scores.get(_CUSTOM) == 1, "a config's custom metric is not computed")


def _check_verdict(report: CaseReport) -> None:
    verdict = report["verdict"]
    scores = {each["metric_name"]: each["score"] for each in verdict["overall_eval_metric_results"]}
    rules = [(each["value"], each["status"]) for each in verdict["cross_run_results"]]
    _expect(
        scores[_JUDGED] == 1 / _REPEAT
        and rules == [(1 / _REPEAT, EvalStatus.FAILED.value)]
        and verdict["max_crashed_runs"] == 1,
        "repetitions are not aggregated by the config's rules",
    )


def _config() -> dict[str, Any]:
    criteria = {_TRAJECTORY: 1, "response_match_score": 0, _JUDGED: 1}
    config: dict[str, Any] = {"criteria": criteria}
    if internals.HAS_CUSTOM_METRICS:
        criteria[_CUSTOM] = 1
        config["custom_metrics"] = {_CUSTOM: {"code_config": {"name": f"{__name__}.passes"}}}
    if internals.REPEATS:
        rule = {"method": "pass_rate", "threshold": 1}
        config["multi_run_config"] = {"max_crashed_runs": 1, "cross_run_criteria": [rule]}
    return config


def ping(text: str, tool_context: Any) -> str:
    """Returns the text."""
    tool_context.state["pinged"] = text
    return text


async def passes(*arguments: Any) -> Any:
    """A custom metric. Its third argument from the end is the turns, in every release."""
    return _scored(arguments[-3], 1)


def _scored(turns: list[Any], score: float) -> Any:
    status = EvalStatus.PASSED if score else EvalStatus.FAILED
    return EvaluationResult(
        overall_score=score,
        overall_eval_status=status,
        per_invocation_results=[
            PerInvocationResult(actual_invocation=each, score=score, eval_status=status)
            for each in turns
        ],
    )


class _Model(BaseLlm):  # type: ignore[misc]
    async def generate_content_async(
        self, llm_request: Any, stream: bool = False
    ) -> AsyncGenerator[Any, None]:
        answered = not llm_request.contents or llm_request.contents[-1].parts[-1].function_response
        call = types.Part.from_function_call(name="ping", args={"text": "hello"})
        part = types.Part(text="Done.") if answered else call
        yield LlmResponse(content=types.Content(role="model", parts=[part]))


async def _ask(model: Any) -> None:
    async for _ in model.generate_content_async(LlmRequest()):
        pass


class _Plugin(BasePlugin):  # type: ignore[misc]
    has_run = False

    async def before_run_callback(self, **context: Any) -> None:
        self.has_run = True


class _AskingUser:
    """Has ADK's static user ask a model before each message, as a simulated one does."""

    def __init__(self, simulators: Any) -> None:
        self._simulators = simulators

    def provide(self, case: Any) -> Any:
        simulator = self._simulators.provide(case)
        scripted = simulator.get_next_user_message

        async def next_message(*args: Any, **kwargs: Any) -> Any:
            await _ask(_Model(model=_NAME))
            return await scripted(*args, **kwargs)

        simulator.get_next_user_message = next_message
        return simulator


def _metric_info() -> Any:
    values = MetricValueInfo(interval=Interval(min_value=0, max_value=1))
    return MetricInfo(metric_name=_JUDGED, description="", metric_value_info=values)


def _judge() -> type:
    scores = iter([1, 0])

    # Defined after `models.install`, as a project's models are.
    class Model(BaseLlm):  # type: ignore[misc]
        async def generate_content_async(self, llm_request: Any) -> Any:
            yield LlmResponse()

    class Judge(Evaluator):  # type: ignore[misc]
        def __init__(self, eval_metric: Any) -> None:
            self.model = Model(model=_NAME)

        async def evaluate_invocations(self, actual_invocations: list[Any], **rest: Any) -> Any:
            await _ask(self.model)
            return _scored(actual_invocations, next(scores))

    return Judge
