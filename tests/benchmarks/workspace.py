"""`check` beside `adk eval`, and a huge workspace beside a small one."""

import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from tests.benchmarks.servers import SET, Server
from tests.benchmarks.sets import generated
from tests.support.programs import EVALSET_LSP, adk_python
from tests.support.projects import copy_example

ROUNDS = 5
BOOKING, CONFIG = "tests/eval/evalsets/booking.evalset.json", "tests/eval/eval_config.json"
CLUTTER = {"node_modules": 20_000, ".venv": 20_000, "data": 10_000}


def medians(*measures):
    rounds = [[measure() for measure in measures] for _ in range(ROUNDS)]
    return [statistics.median(column) for column in zip(*rounds, strict=True)]


def seconds(root, *command):
    started = time.perf_counter()
    subprocess.run(command, cwd=root, check=True, stdin=subprocess.DEVNULL, capture_output=True)
    return time.perf_counter() - started


def check_beside_adk_eval(root):
    adk = (adk_python().with_name("adk"), "eval", "app", BOOKING, "--config_file_path", CONFIG)
    ours, theirs = medians(
        lambda: seconds(root, EVALSET_LSP, "check", "."), lambda: seconds(root, *adk)
    )
    print(f"check {ours:.2f} s / adk eval {theirs:.2f} s = {ours / theirs:.3f}  target 0.1")


def waits(root):
    """Wall time to the first diagnostics, and of the slowest keystroke during the scan."""
    started = time.perf_counter()
    with Server(root) as server:
        server.open(SET)
        server.diagnose()
        first, slowest, place = time.perf_counter() - started, 0, server.after("Find me")
        for _ in range(30):
            time.sleep(0.1)
            started = time.perf_counter()
            server.type(place, "a")
            server.diagnose()
            slowest = max(slowest, time.perf_counter() - started)
    return first, slowest


def huge_beside_small(small, huge):
    for name, count in CLUTTER.items():
        for number in range(count):
            folder = huge / name / f"package_{number // 20}"
            folder.mkdir(parents=True, exist_ok=True)
            (folder / f"{number}.{('json', 'py')[number % 2]}").write_text('{"name": "x"}')
    for root in (small, huge):
        (root / SET).write_text(generated(20))
    rounds = [(*waits(huge), *waits(small)) for _ in range(ROUNDS)]
    first, slowest, small_first, small_slowest = map(statistics.median, zip(*rounds, strict=True))
    print(f"Wall time among {sum(CLUTTER.values()):,} files / in the example alone")
    print(f"  first diagnostics {first:.2f} / {small_first:.2f} s = {first / small_first:.2f}")
    print(f"  slowest keystroke {slowest * 1000:.0f} / {small_slowest * 1000:.0f} ms")


def main():
    os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
    with tempfile.TemporaryDirectory() as folder:
        example, small, huge = (copy_example("adk-travel", Path(folder, name)) for name in "abc")
        check_beside_adk_eval(example)
        huge_beside_small(small, huge)


if __name__ == "__main__":
    main()
