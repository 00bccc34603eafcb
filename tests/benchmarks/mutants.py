"""All mutants of a suite without judges, beside one `adk eval` of it, and of ten times its cases.

Run from the repository as `python -m tests.benchmarks.mutants`.
"""

import json
import statistics
import subprocess
import tempfile
from pathlib import Path

from tests.benchmarks.rerun import timed
from tests.benchmarks.servers import Server
from tests.support.programs import EVALSET_LSP, adk_python
from tests.support.projects import copy_example, write
from tests.support.stand_in import judged_suite

ROUNDS = 3
CRITERIA = {"tool_trajectory_avg_score": 1.0, "response_match_score": 0.8}


def suite(folder, times):
    """On the example's own scripted model, which answers at once and so favours `adk eval`."""
    root = copy_example("adk-travel", folder)
    path = judged_suite(root, CRITERIA)
    whole = json.loads(path.read_text())
    cases = whole["eval_cases"]
    whole["eval_cases"] = [
        c | {"eval_id": f"{c['eval_id']}_{n}"} for n in range(times) for c in cases
    ]
    setting = f"[tool.evalset-lsp]\npython = {json.dumps(str(adk_python()))}\n"
    write(root, {"pyproject.toml": setting, path: whole})
    call(root, EVALSET_LSP, "run", path)
    return root, path


def call(root, *command):
    quiet = {"stdin": subprocess.DEVNULL, "capture_output": True}
    return timed(lambda: subprocess.run(command, cwd=root, check=True, **quiet))


def in_the_shell(root, path):
    seconds, done = call(root, EVALSET_LSP, "mutate", path, "--format", "json")
    return seconds, len(json.loads(done.stdout)["mutants"])


def in_the_editor(root, path):
    """After a run, which leaves ADK imported."""
    with Server(root) as server:
        uri = server.uri(server.open(path))
        server.command("runCase", uri=uri, caseIds=["london_search_0"])
        return timed(lambda: server.command("mutate", uri=uri, show=False))[0]


def main():
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        small, large = suite(Path(first), 1), suite(Path(second), 10)
        root, path = small
        adk = [adk_python().with_name("adk"), "eval", "app", path, "--config_file_path"]
        rounds = [
            (
                call(root, *adk, path.with_name("test_config.json"))[0],
                *in_the_shell(*small),
                *in_the_shell(*large),
                in_the_editor(*small),
                in_the_editor(*large),
            )
            for _ in range(ROUNDS)
        ]
    theirs, shell, few, longer, many, editor, larger = map(
        statistics.median, zip(*rounds, strict=True)
    )
    for place, ours, tenfold in (("shell", shell, longer), ("editor", editor, larger)):
        print(
            f"{few} mutants of 15 cases in the {place} {ours:.2f} s / adk eval {theirs:.2f} s = "
            f"{ours / theirs:.2f} (target: at most 1)\n"
            f"{many} mutants of 150 cases {tenfold:.2f} s / those of 15 = "
            f"{tenfold / ours:.1f} (target: at most 12)"
        )


if __name__ == "__main__":
    main()
