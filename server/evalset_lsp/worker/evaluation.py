"""Drives ADK's `LocalEvalService` as `adk eval` does, but reports each case as it ends."""

import asyncio
import contextvars
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from google.adk.cli import cli_eval
from google.adk.evaluation import eval_case, metric_evaluator_registry
from google.adk.evaluation.base_eval_service import (
    EvaluateConfig,
    EvaluateRequest,
    InferenceConfig,
    InferenceRequest,
)
from google.adk.evaluation.eval_config import get_eval_metrics_from_config
from google.adk.evaluation.in_memory_eval_sets_manager import InMemoryEvalSetsManager
from google.adk.evaluation.local_eval_service import LocalEvalService
from google.adk.evaluation.simulation.user_simulator_provider import UserSimulatorProvider

from .errors import describe
from .protocol import Attempt, CaseReport, Raised

try:
    from google.adk.evaluation import _eval_case_result_multi_run_aggregator as multi_run
except ImportError:
    multi_run = None

_BULKY = {"app_details": True}
_NOT_REPORTED = {
    "session_details": {"state": True, "events": {"__all__": {"content", "actions"}}},
    "eval_metric_result_per_invocation": {
        "__all__": {"actual_invocation": _BULKY, "expected_invocation": _BULKY}
    },
}


@dataclass
class _Notes:
    """What ADK only logs about one case."""

    crashes: dict[str, Raised] = field(default_factory=dict)  # by ADK's `error_message`
    reasons: dict[str, str] = field(default_factory=dict)  # by metric


_notes: contextvars.ContextVar[_Notes] = contextvars.ContextVar("notes")
_metric: contextvars.ContextVar[str | None] = contextvars.ContextVar("metric", default=None)


class NoteTaker(logging.Handler):
    """Files ADK's log records under the case and metric that were being computed."""

    def emit(self, record: logging.LogRecord) -> None:
        if (notes := _notes.get(None)) is None:
            return
        if metric := _metric.get():
            notes.reasons.setdefault(metric, record.getMessage())
        elif record.exc_info and (error := record.exc_info[1]):
            notes.crashes[str(error)] = describe(error)


class _Service(LocalEvalService):  # type: ignore[misc]
    async def _evaluate_metric(self, eval_metric: Any, *args: Any, **kwargs: Any) -> Any:
        token = _metric.set(eval_metric.metric_name)
        try:
            return await super()._evaluate_metric(eval_metric, *args, **kwargs)
        except Exception as error:
            _notes.get().reasons[eval_metric.metric_name] = describe(error)["text"]
            raise
        finally:
            _metric.reset(token)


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
    ) -> None:
        self.results: list[Any] = []  # ADK's `EvalCaseResult`s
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
        _register_custom_metrics(config)
        sets = InMemoryEvalSetsManager()
        sets.create_eval_set(**self._ids)
        for case in eval_set.eval_cases:
            sets.add_eval_case(**self._ids, eval_case=case)
        self._new_service: Callable[[], Any] = lambda: _Service(
            root_agent=root_agent,
            eval_sets_manager=sets,
            user_simulator_provider=UserSimulatorProvider(config.user_simulator_config),
            **({"app": app} if app else {}),
        )

    async def run(self, case_ids: list[str], report: Callable[[CaseReport], None]) -> None:
        # An ADK that cannot repeat gets a new service, and so new sessions, for each round.
        services = [self._new_service() for _ in range(1 if multi_run else self._repeat)]
        slots = asyncio.Semaphore(self._parallelism)
        within_case = max(1, self._parallelism // len(case_ids))

        async def run_case(case_id: str) -> None:
            async with slots:
                report(await self._case(services, case_id, within_case))

        await asyncio.gather(*map(run_case, case_ids))

    async def _case(self, services: list[Any], case_id: str, parallelism: int) -> CaseReport:
        _notes.set(notes := _Notes())
        started = time.monotonic()
        attempts: list[Attempt] = []
        results = []
        request = InferenceRequest(
            **self._ids, eval_case_ids=[case_id], inference_config=self._inference(parallelism)
        )
        for service in services:
            for inference in [each async for each in service.perform_inference(request)]:
                attempt, result = await self._score(service, inference, notes)
                attempts.append(attempt)
                results += [result] if result else []
        self.results += results
        report: CaseReport = {
            "id": case_id,
            "attempts": attempts,
            "seconds": time.monotonic() - started,
            "ignored_calls": list(getattr(eval_case, "_FRAMEWORK_FUNCTION_CALL_NAMES", ())),
        }
        if multi_run and len(results) == len(attempts):
            report["verdict"] = self._verdict(results)
        return report

    def _inference(self, parallelism: int) -> Any:
        options: dict[str, Any] = {"num_runs": self._repeat} if multi_run else {}
        if self._live:
            options.update(use_live=True, live_timeout_seconds=self._live.timeout_seconds)
        return InferenceConfig(parallelism=parallelism, **options)

    async def _score(self, service: Any, inference: Any, notes: _Notes) -> tuple[Attempt, Any]:
        attempt: Attempt = {}
        if inference.inferences is None:
            message = inference.error_message or ""
            unlogged: Raised = {"text": message, "path": None, "line": None}
            attempt["error"] = notes.crashes.get(message, unlogged)
        notes.reasons = {}
        request = EvaluateRequest(
            inference_results=[inference],
            evaluate_config=EvaluateConfig(eval_metrics=self._metrics),
        )
        try:
            (result,) = [each async for each in service.evaluate(request)]
            dumped = result.model_dump(mode="json", exclude_none=True, exclude=_NOT_REPORTED)
        except Exception as error:
            # Older releases also raise here when they are given a failed inference.
            attempt.setdefault("error", describe(error))
            return attempt, None
        attempt["result"], attempt["reasons"] = dumped, notes.reasons
        return attempt, result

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


def _register_custom_metrics(config: Any) -> None:
    if not getattr(config, "custom_metrics", None):
        return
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
