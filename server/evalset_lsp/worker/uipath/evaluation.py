"""Runs `uipath eval`, and reports each case as it ends. UiPath writes nothing until the last."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any

import rich.console
from uipath._cli import cli

from .spans import STEPS
from .tracing import Follower, Recorder, recording


def evaluate(send: Callable[..., None], limits: dict[str, dict[str, int]]) -> None:
    """`limits` has those of a `Recorder`, by case."""
    # Into a pipe on Windows, rich flushes after each style, and UiPath makes a line of each flush.
    rich.console.detect_legacy_windows = lambda: False
    # Without this the server takes the same reports from UiPath's output file, at the end.
    with contextlib.suppress(ImportError, AttributeError):
        _report_cases(send, limits)
    cli(prog_name="uipath")


def _report_cases(send: Callable[..., None], limits: dict[str, dict[str, int]]) -> None:
    from uipath.eval.runtime import UiPathEvalRuntime

    run_agent, run_case = UiPathEvalRuntime.execute_runtime, UiPathEvalRuntime._execute_eval
    altered: dict[str, list[str]] = {}
    recorders: dict[str, Recorder] = {}

    @functools.cache
    def follow(provider: Any) -> None:
        provider.add_span_processor(Follower())

    async def noting(self: Any, item: Any, *arguments: Any, **options: Any) -> Any:
        follow(self.trace_manager.tracer_provider)
        recorder = recorders[item.id] = Recorder(limits[item.id])
        try:
            with recording(recorder, lambda steps: send("steps", id=item.id, steps=steps)):
                done = await run_agent(self, item, *arguments, **options)
        except BaseException:
            if not recorder.stop:
                raise
        if recorder.stop:  # so that no judge is paid for it
            raise RuntimeError(f"The agent kept calling {recorder.stop['name']}, and was stopped.")
        altered[item.id] = _altered_keys(done.result.output)
        return done

    async def reporting(self: Any, item: Any, *arguments: Any, **options: Any) -> Any:
        send("started", id=item.id)
        done = await run_case(self, item, *arguments, **options)
        report = done.model_dump(by_alias=True)
        if recorder := recorders.pop(item.id, None):
            report[STEPS] = recorder.steps()
        send("case", id=item.id, report=report, altered=altered.get(item.id, ["*"]))
        return done

    UiPathEvalRuntime.execute_runtime, UiPathEvalRuntime._execute_eval = noting, reporting


def _altered_keys(output: Any) -> list[str]:
    """A report holds a date or an enum as text. "*" is the whole output."""
    output = output.model_dump() if hasattr(output, "model_dump") else output
    parts = output if _is_object(output) else {"*": output}
    return [key for key, value in parts.items() if not _is_json(value)]


def _is_object(value: Any) -> bool:
    return type(value) is dict and all(type(key) is str for key in value)


def _is_json(value: Any) -> bool:
    if _is_object(value):
        return all(map(_is_json, value.values()))
    if type(value) is list:
        return all(map(_is_json, value))
    return value is None or type(value) in (str, int, float, bool)
