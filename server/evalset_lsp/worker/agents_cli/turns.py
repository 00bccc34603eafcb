"""Records the trace of each turn that the agent's server is asked for."""

import asyncio
import contextlib
import functools
import json
from collections.abc import AsyncGenerator
from pathlib import Path
from typing import Any

from google.adk.runners import Runner

from ..adk import models, tracing
from ..adk.call_log import CallLog
from ..adk.recorder import Trace
from ..event_file import EventFile
from .files import LIVE_STEPS, whole_trace


def record_turns(folder: Path, max_repeats: int) -> None:
    models.install()
    # Without a caller, the versions of the models that answer would go unseen.
    models.set_default_caller(models.Caller(models.Meter(None, lambda *spent: None), CallLog()))
    live, run = EventFile(str(folder / LIVE_STEPS)), Runner.run_async
    # A project's own server may answer one message with several runs.
    traces: dict[str, Trace] = {}

    beats: list[asyncio.Task[None]] = []

    async def show_life() -> None:
        while True:
            live.send("alive")
            await asyncio.sleep(1)

    async def recorded(*args: Any, **options: Any) -> AsyncGenerator[Any, None]:
        if not beats:
            beats.append(asyncio.create_task(show_life()))
        session = str(options.get("session_id"))
        report = functools.partial(live.send, "news", session=session)
        whole = traces.setdefault(session, Trace(lambda turn, tool: max_repeats, report))
        with tracing.recording(whole):
            events = run(*args, **options)
        try:
            async with contextlib.aclosing(events):
                async for event in events:
                    yield event
        finally:
            # Before the answer ends, so it is there when agents-cli reports the case.
            steps = [step for turn in whole.turns for step in turn["steps"]]
            whole_trace(folder, session).write_text(json.dumps(steps))

    @functools.wraps(run)
    def run_async(*args: Any, **options: Any) -> Any:
        return (run if tracing.is_recording() else recorded)(*args, **options)

    Runner.run_async = run_async
