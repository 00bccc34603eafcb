"""Commands from the shell, beside `adk eval` and beside a smaller job, on the scripted example.

Run from the repository as `python -m tests.benchmarks.shell`. Add `start` or `growth` for a part.
"""

import json
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.benchmarks.rerun import timed
from tests.benchmarks.tables import head, measured
from tests.formats.adk.running.harness import CONFIG, SET
from tests.support.programs import EVALSET_LSP, adk_python
from tests.support.projects import copy_example, write

ROUNDS = 5
CASE = "search_then_book"


def project(folder):
    root = copy_example("adk-travel", Path(tempfile.mkdtemp(dir=folder)))
    python = json.dumps(str(adk_python(cold=True)))
    return write(root, {"pyproject.toml": f"[tool.evalset-lsp]\npython = {python}\n"})


def seconds(root, *command):
    quiet = {"stdin": subprocess.DEVNULL, "capture_output": True}
    return timed(lambda: subprocess.run(command, cwd=root, check=True, **quiet))[0]


def adk_eval(root, selection=""):
    adk = adk_python(cold=True).with_name("adk")
    return seconds(root, adk, "eval", "app", SET + selection, "--config_file_path", CONFIG)


def with_cases(root, make):
    """`make` is given the example's case of one turn."""
    whole = json.loads((root / SET).read_text())
    return write(root, {SET: whole | {"eval_cases": make(whole["eval_cases"][1])}})


def agents(folder, count):
    """Each with a set of one case, and a `.env` of its own."""
    root = with_cases(project(folder), lambda case: [case])
    for number in range(count):
        agent = shutil.copytree(root / "app", root / f"agent{number}")
        shutil.copy(root / SET, agent)
        shutil.copy(root / CONFIG, agent / "test_config.json")
        write(agent, {".env": f"REGION=region{number}\n"})
    for name in ("app", "tests"):
        shutil.rmtree(root / name)
    return root


def medians(*actions):
    rounds = [[action() for action in actions] for _ in range(ROUNDS)]
    return [statistics.median(each) for each in zip(*rounds, strict=True)]


def start(folder):
    root, one, ten = project(folder), agents(folder, 1), agents(folder, 10)
    theirs, run, rescore, single, several = medians(
        lambda: adk_eval(root, f":{CASE}"),
        lambda: seconds(root, EVALSET_LSP, "run", f"{SET}:{CASE}"),
        lambda: seconds(root, EVALSET_LSP, "rescore", f"{SET}:{CASE}"),
        lambda: seconds(one, EVALSET_LSP, "run"),
        lambda: seconds(ten, EVALSET_LSP, "run"),
    )
    measured("shell", "`run` of one case / `adk eval`", run, theirs, "s", 0.4)
    measured("shell", "`rescore` of it / `adk eval`", rescore, theirs, "s", 0.4)
    measured("shell", "`run` over 10 agents / over 1", several, single, "s", 2)


def with_turns(folder, count):
    def lengthen(case):
        turns = [case["conversation"][0] | {"invocation_id": f"t{n}"} for n in range(count)]
        return [case | {"conversation": turns}]

    return with_cases(project(folder), lengthen)


def with_copies(folder, count):
    return with_cases(
        project(folder), lambda case: [case | {"eval_id": f"c{n}"} for n in range(count)]
    )


def growth(folder):
    for unit, make, count in (("cases", with_copies, 5000), ("turns", with_turns, 200)):
        roots = [make(folder, each) for each in (1, count // 10, count)]
        base, few, many = (seconds(e, EVALSET_LSP, "run", "--timeout", "3600") for e in roots)
        their_base, theirs = adk_eval(roots[0]), adk_eval(roots[2])
        title = f"`run` of {count:,} {unit}"
        measured("shell", f"{title} / of {count // 10}", many, few, "s")
        measured("shell", f"{title} / `adk eval`", many, theirs, "s")
        measured("shell", "The same, each less its start", many - base, theirs - their_base, "s")


def main():
    head("Name", "Measure", "Ratio", "Target")
    with tempfile.TemporaryDirectory() as folder:
        for part in (start, growth):
            if part.__name__ in sys.argv or not sys.argv[1:]:
                part(folder)


if __name__ == "__main__":
    main()
