"""How a page of the case panel, and a turn of a conversation, grow with what is in the set."""

import json
import statistics
import tempfile
import time
from pathlib import Path

from tests.api import harness as desk
from tests.benchmarks.tables import head, measured
from tests.support.lsp import Client
from tests.support.panel import CAPABILITIES, Panel
from tests.support.programs import adk_python
from tests.support.projects import write
from tests.support.stand_in import StandIn

ROUNDS = 15


def milliseconds(work):
    start = time.perf_counter()
    work()
    return (time.perf_counter() - start) * 1000


def after_a_run(client, name, cases):
    """The table and the middle turn of the middle case, with every case run."""
    path = f"evals/{name}.evalset.json"
    client.write({path: json.dumps(desk.eval_set(**cases) | {"eval_set_id": name}, indent=2)})
    client.open(path)
    request = {"command": "evalset.runSet", "arguments": [{"uri": client.uri(path)}]}
    run = client.finish(client.start("workspace/executeCommand", **request), timeout=1800)
    assert all(case["status"] == "passed" for case in run["cases"]), run["error"]
    case_id, turns = [*cases.items()][len(cases) // 2]
    pages = Panel(client, path), Panel(client, path, caseId=case_id, turn=len(turns) // 2)
    assert all("✓" in each.text for each in pages)
    times = [statistics.median(milliseconds(e.refresh) for _ in range(ROUNDS)) for e in pages]
    client.close(path)
    return times


def talking(client, count):
    """From a message to its reply on the page, for each turn."""
    panel = Panel(client, desk.SET)
    return [
        milliseconds(lambda n=n: panel.send(f"topic{n}").until(f"reply topic{n} open"))
        for n in range(count)
    ]


def main():
    with tempfile.TemporaryDirectory() as folder, StandIn(desk.desk_agent) as model:
        files = {
            "pyproject.toml": "",
            "app/__init__.py": "from . import agent\n",
            "app/agent.py": desk.AGENT,
            "app/tools.py": desk.tool(""),
            "app/.env": model.dotenv,
            desk.SET: desk.eval_set(),
            desk.CONFIG: {"criteria": desk.LOCAL},
        }
        settings = {"python": adk_python(cold=True), "timeout": 1800}
        with Client(write(Path(folder), files), settings, CAPABILITIES, cold=True) as client:
            few, many = (
                after_a_run(client, f"cases{n}", {f"c{i}": [desk.turn(f"t{i}")] for i in range(n)})
                for n in (20, 2000)
            )
            short, long = (
                after_a_run(client, f"turns{n}", {"c": [desk.turn(f"t{i}") for i in range(n)]})
                for n in (20, 200)
            )
            turns = talking(client, 200)
    head("Name", "Measure", "Ratio", "Target")
    measured("panel", "The table, 2,000 cases / 20", many[0], few[0], "ms")
    measured("panel", "A case, among 2,000 / 20", many[1], few[1], "ms")
    measured("panel", "A case of 200 turns / 20", long[1], short[1], "ms")
    late, early = statistics.median(turns[-10:]), statistics.median(turns[10:20])
    measured("panel", "Recording turn 200 / turn 20", late, early, "ms")


if __name__ == "__main__":
    main()
