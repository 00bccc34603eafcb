"""Drives ADK's `LocalEvalService` as `adk eval` does, but reports each case as it ends."""

import asyncio
import contextvars
import functools
import json
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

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
from google.adk.evaluation.simulation.user_simulator_provider import UserSimulatorProvider

from ..errors import describe
from ..protocol import Attempt, Behaviour, CaseReport, Raised, Role
from . import internals, logs, metrics, models, offline, registry, release, tracing, verdicts
from .call_log import CallLog
from .exchanges import compacted
from .mocking import Mocker
from .models import Caller, Meter
from .plain import plain
from .recorder import Trace
from .tool_names import tool_names
from .tree import has_mcp_toolset

_BULKY = {"app_details": True}
_NOT_REPORTED = {
    "session_details": True,
    "eval_metric_result_per_invocation": {
        "__all__": {"actual_invocation": _BULKY, "expected_invocation": _BULKY}
    },
}
# Each repetition of the case that this task runs takes the next one.
_recorders: contextvars.ContextVar[Iterator[tuple[Caller, Trace]]] = contextvars.ContextVar("next")
_running_case: contextvars.ContextVar[Any] = contextvars.ContextVar("running_case")
_CUT_OFF = (
    "It was cut off at max_allowed_invocations, before it was done. "
    "Raise that, or see why the conversation does not end."
)


def _as(role: Role, metric: str | None = None) -> Any:
    asker = models.caller()
    assert asker
    return models.calling(replace(asker, role=role, metric=metric))


class _Simulators:
    """Attributes the model calls of the users that `provider` gives."""

    def __init__(self, provider: Any) -> None:
        self._provider = provider

    def provide(self, eval_case: Any) -> Any:
        simulator = self._provider.provide(eval_case)
        next_message = simulator.get_next_user_message

        async def as_simulator(*args: Any, **kwargs: Any) -> Any:
            with _as("simulator"):
                message = await next_message(*args, **kwargs)
            if (status := message.status.value) not in ("success", "stop_signal_detected"):
                cause = _CUT_OFF if status == "turn_limit_reached" else f"It ended with {status}."
                tracing.current().add_error("the simulated conversation", cause)
            return message

        simulator.get_next_user_message = as_simulator
        return simulator


class _Sets(InMemoryEvalSetsManager):  # type: ignore[misc]
    def get_eval_set(self, app_name: str, eval_set_id: str) -> Any:
        """With this task's case alone, or ADK would go through all of them for each."""
        whole, case = super().get_eval_set(app_name, eval_set_id), _running_case.get(None)
        return whole.model_copy(update={"eval_cases": [case]}) if case else whole


class _Service(internals.HookedService):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.records: dict[int, tuple[CallLog, Trace]] = {}  # by the id of each inference

    async def around_inference(self, ids: dict[str, str], infer: Callable[[], Any]) -> Any:
        asker, trace = next(_recorders.get())
        with models.calling(asker), tracing.recording(trace):
            try:
                inference = await infer()
            except SystemExit as error:
                logs.notes.get().crashes[str(error)] = describe(error)
                inference = InferenceResult(
                    **ids, session_id="", status=InferenceStatus.FAILURE, error_message=str(error)
                )
        self.records[id(inference)] = asker.call_log, trace
        return inference

    async def around_metric(self, name: str, compute: Callable[[], Any]) -> Any:
        with _as("judge", name):
            try:
                offline.skip_if_stopped()
                return await verdicts.judged(compute)
            except (Exception, SystemExit) as error:
                cause = logs.notes.get().reasons[name] = describe(error)["text"]
                if isinstance(error, SystemExit):
                    raise RuntimeError(cause) from error
                raise


@dataclass(frozen=True)
class _Repetition:
    """What the agent did, ready to be scored."""

    service: _Service  # that holds its session
    inference: Any
    behaviour: Behaviour
    call_log: CallLog


class Evaluation:
    def __init__(
        self,
        app_name: str,
        root_agent: Any,
        app: Any,
        eval_set: Any,
        config: Any,
        repeat: int | None,
        parallelism: int | None,
        meter: Meter,
        max_repeats: int | None = None,
    ) -> None:
        self.results: list[Any] = []  # ADK's `EvalCaseResult`s
        self.meter = meter
        self.cases = {case.eval_id: case for case in eval_set.eval_cases}
        self._ids = {"app_name": app_name, "eval_set_id": eval_set.eval_set_id}
        self._config = config
        self._root_agent = root_agent
        self._max_repeats = max_repeats
        self._rules = internals.option(config, "multi_run_config")  # for repetitions
        self.repeat: int = repeat or (self._rules and self._rules.num_runs) or 1
        # Cases share a toolset, and ADK closes its connection as soon as any of them ends.
        usual = 1 if has_mcp_toolset(root_agent) else InferenceConfig().parallelism
        self._parallelism = parallelism or internals.option(config, "parallelism") or usual
        internals.check_rules(self._rules, self.repeat)
        self._metrics = get_eval_metrics_from_config(config)
        registry.register_custom_metrics(config)
        sets = _Sets()
        sets.create_eval_set(**self._ids)
        for case in eval_set.eval_cases:
            sets.add_eval_case(**self._ids, eval_case=case)
        self.simulators: Any = UserSimulatorProvider(config.user_simulator_config)
        self._new_service: Callable[[], _Service] = lambda: _Service(
            root_agent=root_agent,
            eval_sets_manager=sets,
            user_simulator_provider=_Simulators(self.simulators),
            **({"app": app} if app else {}),
        )
        self._services: list[_Service] = []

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
        plays: Sequence[tuple[CallLog, Mocker]],
        progress: Callable[[], None] = lambda: None,
        keep: Callable[[list[Behaviour]], None] = lambda behaviours: None,
        report_step: Callable[..., None] = lambda **news: None,
    ) -> CaseReport:
        """Runs the agent once for each call log and mocker, and then scores that.

        In between, `keep` is given what the agent did, if it is whole and scoring could lose it.
        """
        logs.notes.set(logs.Notes())
        started = time.monotonic()
        allowed = functools.partial(self._allowed, self.cases[case_id])
        call_logs = [call_log for call_log, _ in plays]
        limit = allowed if self._max_repeats else None
        traces = [
            Trace(limit, functools.partial(report_step, repetition=n), mocker)
            for n, (_, mocker) in enumerate(plays)
        ]
        history = internals.history_of(self.cases[case_id])
        for each in traces:
            each.earlier_calls = {c.id for event in history for c in event.get_function_calls()}
            each.is_live = bool(internals.option(self._config, "live_model_config"))
        callers = (Caller(self.meter, call_log) for call_log in call_logs)
        _recorders.set(zip(callers, traces, strict=True))
        repetitions = await self._generate(case_id, among, len(call_logs), progress)
        is_whole = not any(each.over_budget or each.mismatch for each in call_logs)
        if is_whole and not self._scores_at_once():
            keep([each.behaviour for each in repetitions])
        scored = []
        for repetition in repetitions:
            scored.append(await self._score(repetition))
            progress()
        self.results += [result for _, result in scored if result]
        return self._report(case_id, scored) | {"seconds": time.monotonic() - started}

    async def score_case(
        self, case_id: str, stored: Sequence[tuple[Behaviour, CallLog]], *, is_combined: bool = True
    ) -> CaseReport:
        """Scores what the agent did earlier."""
        logs.notes.set(logs.Notes())
        service, scored = self._new_service(), []
        for behaviour, call_log in stored:
            fields = behaviour["inference"] | self._ids | {"eval_case_id": case_id}
            inference = InferenceResult.model_validate_json(json.dumps(fields))
            scored.append(await self._score(_Repetition(service, inference, behaviour, call_log)))
        return self._report(case_id, scored, is_combined=is_combined)

    async def _generate(
        self, case_id: str, among: int, repeat: int, progress: Callable[[], None]
    ) -> list[_Repetition]:
        _running_case.set(case := self.cases[case_id])
        # An ADK that cannot repeat gets a new service, and so new sessions, for each round.
        rounds = 1 if internals.REPEATS else repeat
        self._services += [self._new_service() for _ in range(rounds - len(self._services))]
        options = self._inference(max(1, self._parallelism // among), repeat)
        request = InferenceRequest(**self._ids, eval_case_ids=[case_id], inference_config=options)
        repetitions = []
        for service in self._services[:rounds]:
            progress()
            for inference in [each async for each in service.perform_inference(request)]:
                if (record := service.records.pop(id(inference), None)) is None:
                    raise release.IncompatibleError("it runs the agent without our hook")
                call_log, trace = record
                call_log.add_spared_time(inference, trace.turns)
                session = await service.session(case, inference)
                named = {tool for check in metrics.checks_of(case) for tool in check.tools}
                behaviour: Behaviour = {
                    "inference": plain(inference),
                    "session": trace.by_turns(plain(session)) if session else {},
                    "exchanges": compacted(call_log.exchanges),
                    "trace": trace.turns,
                    "results": trace.results,
                    "tools": await tool_names(self._root_agent, call_log.exchanges, named),
                }
                if inference.inferences is None:
                    message = inference.error_message or ""
                    unlogged: Raised = {"text": message, "path": None, "line": None}
                    behaviour["error"] = logs.notes.get().crashes.get(message, unlogged)
                repetitions.append(_Repetition(service, inference, behaviour, call_log))
        return repetitions

    def _allowed(self, case: Any, turn: int, tool: str) -> int:
        """How often the turn may call the tool with equal arguments."""
        return metrics.times_expected(case, turn, tool) + (self._max_repeats or 0)

    def _scores_at_once(self) -> bool:
        """Whether scoring asks no judge and runs none of the project's code."""
        are_local = all(registry.is_local(m.metric_name, self._config) for m in self._metrics)
        return are_local and not (self._rules and self._rules.custom_methods)

    def summaries(self) -> list[Any]:
        """Of the repeated cases, as `adk eval` saves them."""
        is_repeated = self._rules or self.repeat > 1
        return internals.summaries(self.results, self._rules) if is_repeated else []

    def _inference(self, parallelism: int, repeat: int) -> Any:
        options: dict[str, Any] = {"num_runs": repeat} if internals.REPEATS else {}
        if live := internals.option(self._config, "live_model_config"):
            options.update(use_live=True, live_timeout_seconds=live.timeout_seconds)
        return InferenceConfig(parallelism=parallelism, **options)

    async def _score(self, repetition: _Repetition) -> tuple[Attempt, Any]:
        behaviour, call_log = repetition.behaviour, repetition.call_log
        attempt: Attempt = {"behaviour": behaviour}
        if "error" in behaviour:
            attempt["error"] = behaviour["error"]
        notes, asked_before, result = logs.notes.get(), len(call_log.exchanges), None
        notes.reasons, notes.ballots = {}, []
        request = EvaluateRequest(
            inference_results=[repetition.inference],
            evaluate_config=EvaluateConfig(eval_metrics=self._metrics),
        )
        try:
            with models.calling(Caller(self.meter, call_log)), metrics.reading(behaviour):
                (found,) = [each async for each in repetition.service.evaluate(request)]
            dumped = found.model_dump(mode="json", exclude_none=True, exclude=_NOT_REPORTED)
            attempt["result"], attempt["reasons"], result = dumped, notes.reasons, found
        except Exception as error:
            # Older releases also raise here when they are given a failed inference.
            attempt.setdefault("error", describe(error))
        attempt["answers"] = call_log.exchanges[asked_before:]
        attempt["unanswered"], attempt["ballots"] = call_log.unanswered, notes.ballots
        attempt["spare_answers"] = [each for each in call_log.unused if each["role"] == "judge"]
        if call_log.mismatch:
            attempt["mismatch"] = call_log.mismatch
        if call_log.judge_mismatches:
            attempt["judge_mismatches"] = call_log.judge_mismatches
        if call_log.over_budget:
            attempt["over_budget"] = call_log.over_budget
        return attempt, result

    def _report(
        self, case_id: str, scored: list[tuple[Attempt, Any]], *, is_combined: bool = True
    ) -> CaseReport:
        names = (metric.metric_name for metric in self._metrics)
        report: CaseReport = {
            "id": case_id,
            "attempts": [attempt for attempt, _ in scored],
            "ignored_calls": internals.IGNORED_CALLS,
            "project_metrics": list(filter(registry.is_projects, names)),
            "rubrics": [each.model_dump(mode="json") for each in self.cases[case_id].rubrics or ()],
            "release": release.INSTALLED,
        }
        results = [result for _, result in scored]
        if internals.REPEATS and is_combined and all(results):
            report["verdict"] = internals.aggregate(results, self._rules)
            given = self._rules.model_fields_set if self._rules else set()
            report["has_own_rule"] = bool(given - {"num_runs"})
        return report
