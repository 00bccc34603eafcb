"""Scores stored runs with UiPath's own runtime, which is handed them in place of an agent."""

import asyncio
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import uipath._cli  # noqa: F401  # loads `.env` and puts the project on the path, as for a run
from opentelemetry.sdk.trace import Event, ReadableSpan
from opentelemetry.trace import SpanContext, Status, StatusCode
from uipath.core.events import EventBus
from uipath.core.tracing import UiPathTraceManager
from uipath.eval.helpers import EvalHelpers
from uipath.eval.runtime import UiPathEvalContext, UiPathEvalRuntime
from uipath.eval.runtime._types import UiPathEvalRunExecutionOutput
from uipath.runtime import UiPathRuntimeResult

from ..errors import is_users_code
from ..offline import stop_calls_out

# UiPath's report leaves these out of a span.
_UNSTORED = frozenset(
    {"start_time", "end_time", "parent", "kind", "links", "resource", "instrumentation_scope"}
)


class _StoredSpan(ReadableSpan):  # type: ignore[misc]
    """Notes when the project's code asks for what was not stored."""

    def __init__(self, number: int, stored: Any, missed: set[str]) -> None:
        super().__init__(
            name=stored["name"],
            # Without distinct ids, a trajectory judge is shown only one call of each tool.
            context=SpanContext(1, number, is_remote=False),
            attributes=_attributes(stored),
            events=[Event(each["name"], _attributes(each)) for each in stored["events"] or ()],
            status=Status(StatusCode[stored["status"].upper()]),
        )
        self._missed = missed

    def __getattribute__(self, name: str) -> Any:
        if name in _UNSTORED and is_users_code(sys._getframe(1).f_code.co_filename):
            self._missed.add(name)
        return super().__getattribute__(name)


def _attributes(owner: Any) -> dict[str, Any]:
    """OpenTelemetry keeps a sequence as a tuple."""
    return {k: tuple(v) if isinstance(v, list) else v for k, v in owner["attributes"].items()}


class _Rescoring(UiPathEvalRuntime):  # type: ignore[misc]
    def __init__(self) -> None:
        context = UiPathEvalContext()
        context.execution_id = "rescore"
        super().__init__(context, None, UiPathTraceManager(), EventBus())
        self._missed: set[str] = set()
        self._evaluating: str | None = None
        self._stopped: set[str] = set()  # the evaluators that were kept from calling out

    def stops(self, is_network: bool) -> bool:
        self._stopped.update(filter(None, [self._evaluating]))
        return self._evaluating is not None

    async def score(self, item: Any, evaluators: list[Any], execution: Any) -> dict[str, Any]:
        self._execution = execution
        self._lacking: dict[str, list[str]] = {}
        item = item.model_copy(update={"input_mocking_strategy": None, "mocking_strategy": None})
        due = [each for each in evaluators if each.id not in self._stopped]
        report = await self._execute_eval(item, due)
        stopped = [each.id for each in evaluators if each.id in self._stopped]
        rows = [row.model_dump(by_alias=True) for row in report.evaluation_run_results]
        return {"rows": rows, "lacking": self._lacking, "stopped": stopped}

    async def execute_runtime(self, *arguments: Any, **options: Any) -> Any:
        spans = enumerate(self._execution["trace"]["spans"], 1)
        return UiPathEvalRunExecutionOutput(
            execution_time=self._execution["execution_time"],
            spans=[_StoredSpan(number, each, self._missed) for number, each in spans],
            logs=[],
            result=UiPathRuntimeResult(output=self._execution["result"]["output"]),
        )

    async def run_evaluator(self, evaluator: Any, *arguments: Any, **options: Any) -> Any:
        self._missed.clear()
        self._evaluating = evaluator.id
        try:
            return await super().run_evaluator(evaluator, *arguments, **options)
        finally:
            self._evaluating = None
            if self._missed:
                self._lacking[evaluator.id] = sorted(self._missed)


async def _score(request: Any, send: Callable[..., None]) -> None:
    try:
        eval_set, path = EvalHelpers.load_eval_set(request["set"])
        evaluators = await EvalHelpers.load_evaluators(path, eval_set)
    except ValueError as error:
        sys.exit(str(error))
    items = {item.id: item for item in reversed(eval_set.evaluations)}
    runtime = _Rescoring()
    if request["offline"]:
        stop_calls_out(runtime.stops)
    for case in request["cases"]:
        send("started", id=case["id"])
        due = [each for each in evaluators if each.id not in case["skipped"]]
        answers = [await runtime.score(items[case["id"]], due, e) for e in case["executions"]]
        send("case", id=case["id"], answers=answers)


def score(request_path: str, send: Callable[..., None]) -> None:
    """Sends the rows of each repetition, case by case."""
    asyncio.run(_score(json.loads(Path(request_path).read_bytes()), send))
