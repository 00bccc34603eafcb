"""What an edit to a judged suite costs, beside `adk eval`, with a model that takes a second a call.

Run from the repository as `python -m tests.benchmarks.rescoring`, or with `--quick` to try it.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from tests.benchmarks.endurance import growth
from tests.benchmarks.rerun import timed
from tests.benchmarks.servers import Server
from tests.formats.adk.running.desk import calls
from tests.support.programs import adk_python
from tests.support.projects import write
from tests.support.stand_in import StandIn, judged_suite, travel_project

IS_QUICK = "--quick" in sys.argv
CALL_SECONDS, ROUNDS, KEYSTROKES, RESCORES = (0.01, 1, 5, 30) if IS_QUICK else (1, 5, 40, 1000)
CASE = "london_search"  # the first, and of one turn, for which `adk eval` is quickest
TARGET = 0.01


class Session:
    def __init__(self, server, model, path):
        self.server, self.model, self.path = server, model, path
        self.config = path.with_name("test_config.json")
        self._destination = "LHR"

    def adk_eval(self, selection=""):
        """Its seconds and model calls."""
        command = [adk_python().with_name("adk"), "eval", "app", f"{self.path}{selection}"]
        command += ["--config_file_path", self.config]
        quiet = {"stdin": subprocess.DEVNULL, "capture_output": True}
        self.model.reset()
        seconds, _ = timed(
            lambda: subprocess.run(command, cwd=self.server.root, check=True, **quiet)
        )
        return seconds, calls(self.model.usage)

    def command(self, name):
        return self.server.command(name, uri=self.server.uri(self.path))

    def await_labels(self, condition):
        """Asks as an editor does: once, and again whenever the server says that hints changed."""
        server = self.server
        while True:
            server.received.clear()
            if condition(server.hints(self.path)):
                return
            server.wait_until(lambda: server.sent("workspace/inlayHint/refresh"))

    def await_current(self):
        self.await_labels(lambda labels: not any("stale" in each for each in labels))

    def expect_destination(self, code):
        old, self._destination = self._destination, code
        self.server.replace(self.path, f'"destination": "{old}"', f'"destination": "{code}"')

    def flip(self, number):
        """Makes the first case fail or pass, and waits for that score."""
        passes = self._destination != "LHR"
        self.expect_destination("LHR" if passes else f"X{number}")
        mark = "✓" if passes else "✗"
        self.await_labels(lambda labels: labels[1].startswith(mark) and "stale" not in labels[1])

    def calls_after(self, edit):
        """Until every score is current again."""
        self.model.reset()
        edit()
        self.command("runOutdated")
        self.await_current()
        return calls(self.model.usage)

    def keystroke(self):
        """Median seconds to diagnostics, typing at ten keys a second."""

        def press(number):
            self.expect_destination(f"K{number}")
            self.server.ask("diagnostic", self.path)

        times = []
        for number in range(KEYSTROKES):
            times.append(timed(lambda number=number: press(number))[0])
            time.sleep(0.1)
        self.expect_destination("LHR")
        return statistics.median(times)


def count_calls(session):
    server, (_, theirs) = session.server, session.adk_eval()
    edits = {
        "A threshold": lambda: server.replace(session.config, "0.8", "0.7"),
        "An expected call": lambda: server.replace(session.path, '"seats": 2', '"seats": 3'),
        "One expected reply": lambda: server.replace(session.path, "I booked 1", "I reserved 1"),
    }
    for name, edit in edits.items():
        print(f"{name} edited: {session.calls_after(edit)} model calls / adk eval {theirs}")


def time_edits(session):
    ours, theirs = [], []
    for number in range(ROUNDS):
        ours += [timed(lambda number=number: session.flip(number))[0] for _ in range(2)]
        theirs.append(session.adk_eval(f":{CASE}")[0])
        session.await_current()
    ours, theirs = statistics.median(ours), statistics.median(theirs)
    print(
        f"Edit to new inline score {ours * 1000:.0f} ms / adk eval of that case {theirs:.1f} s = "
        f"{ours / theirs:.4f} (target: at most {TARGET})"
    )


def main():
    with StandIn(seed=1) as model, tempfile.TemporaryDirectory() as folder:
        root = travel_project(Path(folder), model)
        path = judged_suite(root)
        setting = f"[tool.evalset-lsp]\npython = {json.dumps(str(adk_python()))}\n"
        write(root, {"pyproject.toml": setting})
        model.slow(CALL_SECONDS)
        with Server(root) as server:
            session = Session(server, model, server.open(path))
            server.open(session.config)
            without = session.keystroke()
            run = session.command("runSet")
            assert [case["status"] for case in run["cases"]] == ["passed"] * 15
            assert run["usage"] == model.usage
            during = session.keystroke()
            session.await_current()
            print(
                f"Keystroke to diagnostics with re-scoring {during * 1000:.1f} ms / before any run "
                f"{without * 1000:.1f} ms = {during / without:.2f}"
            )
            time_edits(session)
            count_calls(session)
            process = psutil.Process(server.process.pid)

            def with_worker():
                return sum(p.memory_info().rss for p in (process, *process.children(True))) / 2**20

            model.reset()
            growth("re-scores, with the worker,", RESCORES, session.flip, with_worker)
            assert not model.requests


if __name__ == "__main__":
    main()
