"""Memory late in a long session divided by memory early in it, and what is left afterwards."""

import tempfile
from pathlib import Path

import psutil

from tests.benchmarks.servers import SET, Server
from tests.benchmarks.sets import generated
from tests.support.programs import adk_python
from tests.support.projects import copy_example, write

EDITS, RUNS = 10_000, 200


def growth(name, times, step, memory):
    for number in range(times):
        step(number)
        if number == times // 10:
            early = memory()
    late = memory()
    print(
        f"After {times:,} {name} {late:.1f} MB / after a tenth {early:.1f} MB = {late / early:.3f}"
    )


def main():
    with tempfile.TemporaryDirectory() as folder:
        root = copy_example("adk-travel", Path(folder))
        settings = f'[tool.evalset-lsp]\npython = "{adk_python()}"\n'
        write(root, {SET: generated(200), "pyproject.toml": settings})
        with Server(root) as server:
            server.open(SET)
            places = [server.after(f"flight number {number} to ") for number in range(200)]
            process = psutil.Process(server.process.pid)

            def edit(number):
                # One edit breaks a case, and the next mends it with text it never had.
                place = places[1 + number // 2 % 199]
                server.type(place, chr(0x4E00 + number) if number % 2 else '"', over=1)
                server.diagnose()
                server.ask("completion", SET, position=place)

            def run(number):
                result = server.command("runCase", uri=booking, caseIds=["cancel_booking"])
                assert result["cases"][0]["status"] == "passed"

            def with_worker():
                return sum(p.memory_info().rss for p in (process, *process.children(True))) / 2**20

            growth("edits", EDITS, edit, lambda: server.memory("VmRSS"))
            booking = server.uri(server.open("tests/eval/evalsets/booking.evalset.json"))
            growth("runs, with the worker,", RUNS, run, with_worker)
            children = process.children(recursive=True)
        _, left = psutil.wait_procs(children, timeout=5)
        print(f"Processes left behind: {len(left)} of {len(children)}")


if __name__ == "__main__":
    main()
