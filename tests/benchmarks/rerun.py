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

from tests.adk.running.harness import CONFIG, SET, open_bench

CASE = "search_then_book"
ROUNDS = 5
TARGET = 0.05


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
    ours, theirs = [], []
    ending = "Shall I book it?"
    for _ in range(ROUNDS):
        bench.edit("app/model.py", ending, ending := ending + "?")
        seconds, result = timed(lambda: bench.one(CASE, config=config))
        assert result.status == "passed"
        assert result.turns[0].actual_response.endswith(ending)
        ours.append(seconds)
        theirs.append(timed(lambda: subprocess.run(adk, cwd=bench.root, check=True, **quiet))[0])
    return statistics.median(ours), statistics.median(theirs)


def main():
    os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
    with tempfile.TemporaryDirectory() as folder, open_bench(Path(folder)) as bench:
        ours, theirs = measure(bench.reset())
    print(f"Edit and rerun one case on google-adk {bench.version}, median wall time of {ROUNDS}")
    print(f"evalset-lsp {ours:.3f} s, adk eval {theirs:.2f} s")
    print(f"ratio {ours / theirs:.3f} (target: at most {TARGET})")


if __name__ == "__main__":
    main()
