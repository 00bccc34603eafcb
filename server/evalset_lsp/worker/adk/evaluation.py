"""Drives ADK's `LocalEvalService` as `adk eval` does, but reports each case as it ends."""

import asyncio
import contextvars
import json
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from google.adk import version
from google.adk.cli import cli_eval
from google.adk.evaluation import eval_case, metric_evaluator_registry
from google.adk.evaluation.base_eval_service import (
    EvaluateConfig,
    EvaluateRequest,
    InferenceConfig,
    InferenceRequest,
    InferenceResult,
    InferenceStatus,
)
from google.adk.evaluation.eval_config import get_eval_metrics_from_config
from google.adk.evaluation.in_memory_eval_sets_manager import InMemoryEvalSetsManager
from google.adk.evaluation.local_eval_service import LocalEvalService
from google.adk.evaluation.simulation.user_simulator_provider import UserSimulatorProvider

from ..errors import describe
from ..protocol import Attempt, Behaviour, CaseReport, Raised, Role
from . import logs, models
from .logs import NoteTaker
from .models import Caller, Meter
from .registry import OWN_METRICS, provide_own_metrics
from .tapes import Tape

try:
    from google.adk.evaluation import _eval_case_result_multi_run_aggregator as multi_run
except ImportError:
    multi_run = None

__all__ = ["Evaluation", "NoteTaker"]

_BULKY = {"app_details": True}
_NOT_REPORTED = {
    "session_details": True,
    "eval_metric_result_per_invocation": {
        "__all__": {"actual_invocation": _BULKY, "expected_invocation": _BULKY}
    },
}
# ADK computes these in an instant, without a model.
_LOCAL_METRICS = frozenset(
    {
        "tool_trajectory_avg_score",
        "response_match_score",
        "tool_parameter_match",
        "tool_call_count_v1",
        "inference_call_count_v1",
        "invocation_duration_v1",
        "token_usage_v1",
    }
)
# Each repetition of the case that this task runs takes the next one.
_callers: contextvars.ContextVar[Iterator[Caller]] = contextvars.ContextVar("callers")


def _as(role: Role, metric: str | None = None) -> Any:
    asker = models.caller()
    assert asker
    return models.calling(replace(asker, role=role, metric=metric))


class _Simulators(UserSimulatorProvider):  # type: ignore[misc]
    def provide(self, eval_case: Any) -> Any:
        simulator = super().provide(eval_case)
        next_message = simulator.get_next_user_message

        async def as_simulator(*args: Any, **kwargs: Any) -> Any:
            with _as("simulator"):
                return await next_message(*args, **kwargs)

        simulator.get_next_user_message = as_simulator
        return simulator


class _Service(LocalEvalService):  # type: ignore[misc]
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.callers: dict[int, Caller] = {}  # by the id of each inference

    async def _perform_inference_single_eval_item(self, **request: Any) -> Any:
        with models.calling(asker := next(_callers.get())):
            try:
                inference = await super()._perform_inference_single_eval_item(**request)
            except SystemExit as error:
                logs.notes.get().crashes[str(error)] = describe(error)
                inference = InferenceResult(
                    app_name=request["app_name"],
                    eval_set_id=request["eval_set_id"],
                    eval_case_id=request["eval_case"].eval_id,
                    session_id="",
                    status=InferenceStatus.FAILURE,
                    error_message=str(error),
                )
        self.callers[id(inference)] = asker
        return inference

    async def _evaluate_metric(self, eval_metric: Any, *args: Any, **kwargs: Any) -> Any:
        with _as("judge", eval_metric.metric_name):
            try:
                return await super()._evaluate_metric(eval_metric, *args, **kwargs)
            except (Exception, SystemExit) as error:
                cause = logs.notes.get().reasons[eval_metric.metric_name] = describe(error)["text"]
                if isinstance(error, SystemExit):
                    raise RuntimeError(cause) from error
                raise

    async def session(self, case: Any, inference: Any) -> dict[str, Any]:
        """Before 2.15 ADK looks for it under the wrong app."""
        given = case.session_input
        session = await self._session_service.get_session(
            app_name=given.app_name if given else "EvaluationGenerator",
            user_id=given.user_id if given else "test_user_id",
            session_id=inference.session_id or "",
        )
        return models.plain(session) if session else {}


@dataclass(frozen=True)
class _Repetition:
    """What the agent did, ready to be scored."""

    service: _Service  # that holds its session
    inference: Any
    behaviour: Behaviour
    tape: Tape


class Evaluation:
    def __init__(
        self,
        app_name: str,
        root_agent: Any,
        app: Any,
        eval_set: Any,
        config: Any,
        repeat: int | None = None,
        parallelism: int | None = None,
        meter: Meter | None = None,
    ) -> None:
        models.install()
        self.results: list[Any] = []  # ADK's `EvalCaseResult`s
        self.meter = meter or Meter()
        self.cases = {case.eval_id: case for case in eval_set.eval_cases}
        self._ids = {"app_name": app_name, "eval_set_id": eval_set.eval_set_id}
        self._live = getattr(config, "live_model_config", None)
        self._multi_run_config = getattr(config, "multi_run_config", None)
        self._repeat = repeat or getattr(self._multi_run_config, "num_runs", None) or 1
        self._parallelism = (
            parallelism or getattr(config, "parallelism", None) or InferenceConfig().parallelism
        )
        if multi_run:
            multi_run.load_aggregation_methods(self._multi_run_config)
        if check := getattr(multi_run, "check_pass_k_criteria_against_num_runs", None):
            check(self._multi_run_config, self._repeat)
        self._metrics = get_eval_metrics_from_config(config)
        self._custom_metrics = getattr(config, "custom_metrics", None) or {}
        _register_custom_metrics(config)
        sets = InMemoryEvalSetsManager()
        sets.create_eval_set(**self._ids)
        for case in eval_set.eval_cases:
            sets.add_eval_case(**self._ids, eval_case=case)
        self.simulators: Any = _Simulators(config.user_simulator_config)
        self._new_service: Callable[[], _Service] = lambda: _Service(
            root_agent=root_agent,
            eval_sets_manager=sets,
            user_simulator_provider=self.simulators,
            **({"app": app} if app else {}),
        )
        self._services: list[_Service] = []

    async def run(self, case_ids: list[str], report: Callable[[CaseReport], None]) -> None:
        async def run_case(case_id: str) -> None:
            report(await self.run_case(case_id, len(case_ids)))

        await self.each(case_ids, run_case)

    async def each(self, case_ids: list[str], work: Callable[[str], Any]) -> None:
        """Some cases at a time. Under a budget, no more than are likely to finish within it."""
        meter, costliest = self.meter, None
        running: dict[asyncio.Task[None], int] = {}  # with the calls made before each began
        waiting = list(case_ids)

        def has_room() -> bool:
            if meter.limit is None or not running:
                return len(running) < self._parallelism
            needed = None if costliest is None else costliest * (len(running) + 1)
            affordable = needed is not None and needed <= meter.limit - meter.made
            return affordable and len(running) < self._parallelism

        while running or (waiting and not meter.has_refused):
            while waiting and not meter.has_refused and has_room():
                running[asyncio.create_task(work(waiting.pop(0)))] = meter.made
            sharing = len(running)
            done, _ = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
            for task in done:
                task.result()
                costliest = max(costliest or 0, (meter.made - running.pop(task)) // sharing)

    async def run_case(
        self,
        case_id: str,
        among: int,
        tapes: Sequence[Tape] | None = None,
        progress: Callable[[], None] = lambda: None,
        keep: Callable[[list[Behaviour]], None] = lambda behaviours: None,
    ) -> CaseReport:
        """Runs the agent once for each tape, and then scores that.

        In between, `keep` is given what the agent did, if it is whole and scoring could lose it.
        """
        logs.notes.set(logs.Notes())
        started = time.monotonic()
        tapes = tapes or [Tape() for _ in range(self._repeat)]
        repetitions = await self._generate(case_id, among, tapes, progress)
        is_whole = not any(tape.over_budget or tape.mismatch for tape in tapes)
        if is_whole and not self._scores_at_once():
            keep([each.behaviour for each in repetitions])
        scored = []
        for repetition in repetitions:
            scored.append(await self._score(repetition))
            progress()
        self.results += [result for _, result in scored if result]
        return self._report(case_id, scored) | {"seconds": time.monotonic() - started}

    async def score_case(
        self, case_id: str, stored: Sequence[tuple[Behaviour, Tape]]
    ) -> CaseReport:
        """Scores what the agent did earlier."""
        logs.notes.set(logs.Notes())
        service, scored = self._new_service(), []
        for behaviour, tape in stored:
            fields = behaviour["inference"] | self._ids | {"eval_case_id": case_id}
            inference = InferenceResult.model_validate_json(json.dumps(fields))
            scored.append(await self._score(_Repetition(service, inference, behaviour, tape)))
        return self._report(case_id, scored)

    async def _generate(
        self, case_id: str, among: int, tapes: Sequence[Tape], progress: Callable[[], None]
    ) -> list[_Repetition]:
        _callers.set(iter([Caller(self.meter, tape) for tape in tapes]))
        # An ADK that cannot repeat gets a new service, and so new sessions, for each round.
        rounds = 1 if multi_run else len(tapes)
        self._services += [self._new_service() for _ in range(rounds - len(self._services))]
        options = self._inference(max(1, self._parallelism // among), len(tapes))
        request = InferenceRequest(**self._ids, eval_case_ids=[case_id], inference_config=options)
        repetitions = []
        for service in self._services[:rounds]:
            progress()
            for inference in [each async for each in service.perform_inference(request)]:
                tape = service.callers.pop(id(inference)).tape
                behaviour: Behaviour = {
                    "inference": models.plain(inference),
                    "session": await service.session(self.cases[case_id], inference),
                    "exchanges": list(tape.exchanges),
                }
                if inference.inferences is None:
                    message = inference.error_message or ""
                    unlogged: Raised = {"text": message, "path": None, "line": None}
                    behaviour["error"] = logs.notes.get().crashes.get(message, unlogged)
                repetitions.append(_Repetition(service, inference, behaviour, tape))
        return repetitions

    def _scores_at_once(self) -> bool:
        """Whether scoring asks no judge and runs none of the project's code."""

        def is_local(metric: Any) -> bool:
            if custom := self._custom_metrics.get(metric.metric_name):
                return custom.code_config.name in OWN_METRICS
            return metric.metric_name in _LOCAL_METRICS and not _is_projects(metric)

        has_own_aggregation = getattr(self._multi_run_config, "custom_methods", None)
        return all(map(is_local, self._metrics)) and not has_own_aggregation

    def summaries(self) -> list[Any]:
        """Of the repeated cases, as `adk eval` saves them."""
        if not (multi_run and (self._multi_run_config or self._repeat > 1)):
            return []
        config = self._multi_run_config
        return list(multi_run.summarize_eval_case_results(self.results, multi_run_config=config))

    def _inference(self, parallelism: int, repeat: int) -> Any:
        options: dict[str, Any] = {"num_runs": repeat} if multi_run else {}
        if self._live:
            options.update(use_live=True, live_timeout_seconds=self._live.timeout_seconds)
        return InferenceConfig(parallelism=parallelism, **options)

    async def _score(self, repetition: _Repetition) -> tuple[Attempt, Any]:
        behaviour, tape = repetition.behaviour, repetition.tape
        attempt: Attempt = {"behaviour": behaviour}
        if "error" in behaviour:
            attempt["error"] = behaviour["error"]
        notes, asked_before, result = logs.notes.get(), len(tape.exchanges), None
        notes.reasons = {}
        request = EvaluateRequest(
            inference_results=[repetition.inference],
            evaluate_config=EvaluateConfig(eval_metrics=self._metrics),
        )
        try:
            with models.calling(Caller(self.meter, tape)):
                (found,) = [each async for each in repetition.service.evaluate(request)]
            dumped = found.model_dump(mode="json", exclude_none=True, exclude=_NOT_REPORTED)
            attempt["result"], attempt["reasons"], result = dumped, notes.reasons, found
        except Exception as error:
            # Older releases also raise here when they are given a failed inference.
            attempt.setdefault("error", describe(error))
        attempt["answers"], attempt["unanswered"] = tape.exchanges[asked_before:], tape.unanswered
        attempt["spare_answers"] = [each for each in tape.unused if each["role"] == "judge"]
        if tape.mismatch:
            attempt["mismatch"] = tape.mismatch
        if tape.judge_mismatches:
            attempt["judge_mismatches"] = tape.judge_mismatches
        if tape.over_budget:
            attempt["over_budget"] = tape.over_budget
        return attempt, result

    def _report(self, case_id: str, scored: list[tuple[Attempt, Any]]) -> CaseReport:
        report: CaseReport = {
            "id": case_id,
            "attempts": [attempt for attempt, _ in scored],
            "ignored_calls": list(getattr(eval_case, "_FRAMEWORK_FUNCTION_CALL_NAMES", ())),
            "project_metrics": [m.metric_name for m in self._metrics if _is_projects(m)],
            "rubrics": _dumped(self.cases[case_id].rubrics or []),
            "release": version.__version__,
        }
        results = [result for _, result in scored]
        if multi_run and all(results):
            report["verdict"] = self._verdict(results)
            given: set[str] = getattr(self._multi_run_config, "model_fields_set", set())
            report["has_own_rule"] = bool(given - {"num_runs"})
        return report

    def _verdict(self, results: list[Any]) -> dict[str, Any]:
        (case,) = multi_run.aggregate_eval_case_results(
            results, multi_run_config=self._multi_run_config
        )
        return {
            "overall_eval_metric_results": _dumped(case.overall_eval_metric_results),
            "cross_run_results": _dumped(case.cross_run_results),
            "max_crashed_runs": case.max_crashed_runs,
        }


def _dumped(values: list[Any]) -> list[Any]:
    return [value.model_dump(mode="json") for value in values]


def _is_projects(metric: Any) -> bool:
    """Whether the project's code has registered an evaluator of its own under this name."""
    registered = metric_evaluator_registry.DEFAULT_METRIC_EVALUATOR_REGISTRY._registry
    entry = registered.get(metric.metric_name)
    return bool(entry) and not entry[0].__module__.startswith("google.adk")


def _register_custom_metrics(config: Any) -> None:
    if not getattr(config, "custom_metrics", None):
        return
    provide_own_metrics()
    if hasattr(metric_evaluator_registry, "register_custom_metrics_from_config"):
        metric_evaluator_registry.register_custom_metrics_from_config(config)
        return
    # Before 2.6 the `adk eval` command does this itself.
    from google.adk.evaluation.custom_metric_evaluator import _CustomMetricEvaluator

    registry = metric_evaluator_registry.DEFAULT_METRIC_EVALUATOR_REGISTRY
    for name, metric in config.custom_metrics.items():
        info = metric.metric_info or cli_eval.get_default_metric_info(metric_name=name)
        info = info.model_copy(update={"metric_name": name})
        if hasattr(registry, "_register"):
            registry._register(info, _CustomMetricEvaluator, metric.code_config.name)
        else:
            registry.register_evaluator(info, _CustomMetricEvaluator)
