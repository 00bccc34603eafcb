"""Runs inside `agents-cli eval generate`, which by itself writes no trace until the last."""

import json
import os
from typing import Any

from ..event_file import EventFile


def report_cases(target: str, own_folder: str) -> None:
    """Where this fails, the server takes the same traces from agents-cli's file, at the end."""
    try:
        from google.agents.cli.eval import cmd_generate

        run_case = cmd_generate.run_case
    except (ImportError, AttributeError):
        return  # another release, or a launcher that has yet to start the program
    folders = os.environ["PYTHONPATH"].split(os.pathsep)
    os.environ["PYTHONPATH"] = os.pathsep.join(each for each in folders if each != own_folder)
    events = EventFile(target)

    def reporting(*, case: Any, **options: Any) -> Any:
        events.send("started", id=case.eval_case_id)
        answered, cause = run_case(case=case, **options)
        if cause is None:
            trace = json.loads(answered.model_dump_json(exclude_none=True))
            events.send("answered", id=case.eval_case_id, trace=trace)
        else:
            events.send("dropped", id=case.eval_case_id, cause=cause)
        return answered, cause

    cmd_generate.run_case = reporting
