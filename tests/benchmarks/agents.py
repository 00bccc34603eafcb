"""What typing in an agent costs among many sets, and what a large agent makes others wait."""

import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

from tests.benchmarks.servers import SET, Server
from tests.benchmarks.sets import generated
from tests.benchmarks.tables import measured
from tests.support.projects import copy_example, write

TOOLS = "app/tools.py"
ROUNDS, KEYSTROKES, MODULES = 3, 20, 500
KEY_SECONDS = 0.15
IDLE_SECONDS = 20


def docstring_keystroke(root):
    """CPU time, with the work that is put off and the lenses that an editor asks for."""
    with Server(root) as server:
        server.open(SET)
        server.open(TOOLS)
        server.request("workspace/diagnostic", previousResultIds=[])
        start = server.text(TOOLS).index("Book seats")

        def press():
            server.splice(TOOLS, start, start, "a")
            server.diagnose()
            assert server.lenses(TOOLS)
            time.sleep(KEY_SECONDS)

        press()
        server.settle()
        before = server.cpu_seconds
        for _ in range(KEYSTROKES):
            press()
        server.settle()
        spent = server.cpu_seconds - before
        assert "a" * KEYSTROKES + "Book seats" in server.hover(SET, "book_flight")
        return spent / KEYSTROKES * 1000


def among_many_sets(folder):
    many, one = (copy_example("adk-travel", folder / name) for name in ("many", "one"))
    for root, count in ((many, 100), (one, 1)):
        (root / "tests/eval/evalsets/booking.evalset.json").unlink()
        names = [SET, *(SET.replace("generated", f"set_{n}") for n in range(1, count))]
        write(root, dict.fromkeys(names, generated(50)))
    rounds = [(docstring_keystroke(many), docstring_keystroke(one)) for _ in range(ROUNDS)]
    medians = map(statistics.median, zip(*rounds, strict=True))
    ratio = statistics.median(among / beside for among, beside in rounds)
    measure = "Keystroke in a docstring among 100 sets of 50 cases / beside one, CPU"
    measured("agents", measure, *medians, "ms", 3, ratio)


def large_agent(folder):
    root = copy_example("adk-travel", folder / "large")
    helpers = "".join(
        f"def helper_{n}(value):\n    return [each * {n} for each in value if each]\n\n"
        for n in range(30)
    )
    modules = {
        f"app/parts/part_{n}.py": f'{helpers}def tool_{n}(city: str) -> dict:\n    """A tool."""\n'
        for n in range(MODULES)
    }
    imports = "".join(f"from .parts import part_{n}\n" for n in range(MODULES))
    added = ", ".join(f"part_{n}.tool_{n}" for n in range(0, MODULES, 50))
    agent = (root / "app/agent.py").read_text().replace("tools=[", f"tools=[{added}, ")
    files = {"app/agent.py": imports + agent, "app/parts/__init__.py": "", SET: generated(20)}
    return write(root, modules | files)


def while_reading(folder):
    """Wall time. A keystroke in Python starts a reading, and each question is asked during it."""
    with Server(large_agent(folder)) as server:
        server.open(SET)
        server.open(TOOLS)
        server.request("workspace/diagnostic", previousResultIds=[])
        start, position = server.text(TOOLS).index("Book seats"), server.after('"book_fl')
        document = {"uri": server.uri(SET)}

        def wait(feature):
            time.sleep(0.02)
            started = time.perf_counter()
            answer = server.ask(feature, SET, position=position)
            seconds = time.perf_counter() - started
            assert "book_flight" in str(answer)
            return seconds * 1000

        for feature in ("hover", "completion"):
            idle, busy = [], []
            for _ in range(40):
                server.settle(0.25)
                idle += [wait(feature) for _ in range(3)]
                server.splice(TOOLS, start, start, "a")
                reading = server.start("textDocument/diagnostic", textDocument=document)
                while (waited := wait(feature)) and not server.has_answered(reading):
                    busy.append(waited)
                server.finish(reading)
                busy.append(waited)  # or a server that blocks would leave no figure
                if len(busy) > 100:
                    break
            measure = f"{feature.title()} while {MODULES} modules are read / when idle"
            measured("agents", measure, *map(statistics.median, (busy, idle)), "ms", 3)
            slow = (statistics.quantiles(each, n=20)[-1] for each in (busy, idle))
            measured("agents", "The same at the 95th percentile", *slow, "ms")


def idle_share(folder):
    """With more of ADK's result files than the cache keeps loose results."""
    root = copy_example("adk-travel", folder / "idle")
    for number in range(17):
        text = generated(5).replace('"generated"', f'"set_{number}"')
        results = {
            f"app/.adk/eval_history/app_set_{number}_{1000 + run}.evalset_result.json": json.dumps(
                {"eval_set_id": f"set_{number}", "eval_case_results": []}
            )
            for run in range(250)
        }
        write(root, {SET.replace("generated", f"set_{number}"): text, **results})
    with Server(root) as server:
        server.request("workspace/diagnostic", previousResultIds=[])
        time.sleep(3)
        before = server.cpu_seconds
        time.sleep(IDLE_SECONDS)
        spent = server.cpu_seconds - before
    measured("agents", "Idle beside 4,250 result files, CPU / wall", spent, IDLE_SECONDS, "s")


PARTS = {"sets": among_many_sets, "reading": while_reading, "idle": idle_share}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        for part in sys.argv[1:] or PARTS:
            PARTS[part](Path(temporary))
