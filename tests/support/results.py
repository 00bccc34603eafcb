"""What the tests of running share: a reporter that listens, and sample results."""

import time
from datetime import UTC, datetime

import psutil

from evalset_lsp.results.model import CaseResult, MetricResult, Run, ToolCall, TurnResult


class Listener:
    def __init__(self, on_event=lambda: None):
        self.results, self.notices, self.printed = [], [], ""
        self.answered = []
        self.on_event = on_event

    def case_answered(self, result):
        self.answered.append(result)
        self.on_event()

    def case_finished(self, result):
        self.results.append(result)
        self.on_event()

    def output(self, text):
        self.printed += text
        self.on_event()

    def notice(self, message):
        self.notices.append(message)


def is_gone(pid, patience=10):
    deadline = time.monotonic() + patience
    while time.monotonic() < deadline:
        try:
            if psutil.Process(pid).status() == psutil.STATUS_ZOMBIE:
                return True
        except psutil.NoSuchProcess:
            return True
        time.sleep(0.02)
    return False


def call(name, **args):
    return ToolCall(name=name, args=args)


def metric(label="response", score=1.0, threshold=0.8, **fields):
    status = "not_evaluated" if score is None else "passed" if score >= threshold else "failed"
    defaults = {"name": f"{label}_score", "status": status}
    return MetricResult(label=label, score=score, threshold=threshold, **defaults | fields)


def trajectory(score, matching="exact", **fields):
    return metric("trajectory", score, 1.0, subject="calls", call_matching=matching, **fields)


def case(id="first", status="passed", **fields):
    return CaseResult(id=id, status=status, **fields)


def failed_calls(expected, actual, matching="exact", **fields):
    failed = [trajectory(0.0, matching, **fields)]
    turn = TurnResult(expected_calls=expected, actual_calls=actual, metrics=failed)
    return case(status="failed", metrics=failed, turns=[turn])


def run_of(*cases, run_id="abc123", state="completed", **fields):
    fields.setdefault("total_cases", len(cases))
    started = datetime(2025, 1, 2, 3, 4, 5, tzinfo=UTC)
    return Run(run_id=run_id, state=state, started_at=started, cases=list(cases), **fields)
