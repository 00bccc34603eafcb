"""Runs inside `agents-cli eval generate`, which by itself writes no trace until the last."""

import contextlib
import json
import os
import threading
from collections import Counter
from collections.abc import Iterator
from typing import Any

from ..event_file import EventFile


def report_cases(target: str, own_folder: str, max_repeats: int | None) -> None:
    """Where this fails, the server takes the same traces from agents-cli's file, at the end.

    `max_repeats` is for a server that does not stop a loop by itself.
    """
    try:
        from google.agents.cli.eval import cmd_generate

        run_case, run_sse = cmd_generate.run_case, cmd_generate.run_sse
    except (ImportError, AttributeError):
        return  # another release, or a launcher that has yet to start the program
    folders = os.environ["PYTHONPATH"].split(os.pathsep)
    os.environ["PYTHONPATH"] = os.pathsep.join(each for each in folders if each != own_folder)
    events, current = EventFile(target), threading.local()

    def listening(url: str, app: str, session: str, **options: Any) -> Iterator[Any]:
        """agents-cli keeps neither how an answer ended nor a workflow's output."""
        events.send("session", id=current.id, session=session)
        made: Counter[str] = Counter()
        with contextlib.closing(run_sse(url, app, session, **options)) as stream:
            for event in stream:
                events.send("heard", id=current.id, heard=event)
                yield event
                made.update(_calls(event))
                if max_repeats and max(made.values(), default=0) >= max_repeats:
                    raise RuntimeError("The agent kept making one call, so it was left.")

    def reporting(*, case: Any, **options: Any) -> Any:
        current.id = case.eval_case_id
        events.send("started", id=case.eval_case_id)
        answered, cause = run_case(case=case, **options)
        if cause is None:
            trace = json.loads(answered.model_dump_json(exclude_none=True))
            events.send("answered", id=case.eval_case_id, trace=trace)
        else:
            events.send("dropped", id=case.eval_case_id, cause=cause)
        return answered, cause

    cmd_generate.run_case, cmd_generate.run_sse = reporting, listening


def _calls(event: Any) -> Iterator[str]:
    for part in () if event.get("partial") else (event.get("content") or {}).get("parts") or ():
        if call := part.get("functionCall"):
            yield json.dumps([call.get("name"), call.get("args", {})], sort_keys=True)
