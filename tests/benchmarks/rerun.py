"""Edit the agent and rerun one case: our time divided by `adk eval`'s, interleaved.

Run from the repository as `python -m tests.benchmarks.rerun`.
"""

import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from tests.benchmarks.tables import measured
from tests.formats.adk.running.harness import CONFIG, SET, open_bench
from tests.support.projects import write

CASE = "search_then_book"
ROUNDS = 5
PAUSE_SECONDS = 10  # in which a spare worker finishes its imports
TARGET = 0.02
# A worker that has a second thread does not fork, and so behaves as on macOS and Windows.
THREAD = "import threading as t\nt.Thread(target=t.Event().wait, daemon=True).start()"


def timed(action):
    started = time.perf_counter()
    outcome = action()
    return time.perf_counter() - started, outcome


def measure(bench):
    config = json.loads((bench.root / CONFIG).read_text())
    adk = [
        bench.python.with_name("adk"),
        "eval",
        "app",
        f"{SET}:{CASE}",
        "--config_file_path",
        CONFIG,
    ]
    quiet = {"stdin": subprocess.DEVNULL, "capture_output": True}
    bench.one(CASE, config=config)
    ending = "Shall I book it?"

    def rerun():
        nonlocal ending
        bench.edit("app/model.py", ending, ending := ending + "?")
        seconds, result = timed(lambda: bench.one(CASE, config=config))
        assert result.status == "passed"
        assert result.turns[0].actual_response.endswith(ending)
        return seconds

    rounds = []
    for _ in range(ROUNDS):
        time.sleep(PAUSE_SECONDS)
        theirs = timed(lambda: subprocess.run(adk, cwd=bench.root, check=True, **quiet))[0]
        rounds.append((rerun(), rerun(), theirs))
    return map(statistics.median, zip(*rounds, strict=True))


def main():
    os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with open_bench(folder) as bench:
            ours, _, theirs = measure(bench.reset())
        title = "Edit the agent and rerun one case / `adk eval` of that case"
        measured("rerun", title, ours, theirs, "s", TARGET)
        os.environ["PYTHONPATH"] = str(write(folder / "site", {"sitecustomize.py": THREAD}))
        with open_bench(folder) as bench:
            ours, at_once, theirs = measure(bench.reset())
        measured("rerun", "The same without fork, as on macOS and Windows", ours, theirs, "s")
        measured(
            "rerun", "The same without fork, straight after another run", at_once, theirs, "s", 0.4
        )


if __name__ == "__main__":
    main()
