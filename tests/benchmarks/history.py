"""How the history grows over runs of the judged suite: `python -m tests.benchmarks.history`."""

import asyncio
import tempfile
from pathlib import Path

from evalset_lsp.engine.engine import Engine
from evalset_lsp.store.history import History
from tests.api.harness import opened
from tests.support.programs import adk_python
from tests.support.stand_in import StandIn, judged_suite, travel_project

KEPT = 1


async def measure(project):
    suite, before = judged_suite(project), 0
    async with Engine() as engine:
        for number in range(1, KEPT + 3):
            file, _ = opened(project, suite, python=str(adk_python()), keep_evidence=KEPT)
            run = await engine.run([file])
            assert run.state == "completed", run.error
            size = History(project).path.stat().st_size
            print(f"run {number}: {(size - before) / 1000:.0f} kB more", flush=True)
            before = size


if __name__ == "__main__":
    with StandIn(seed=1) as model, tempfile.TemporaryDirectory() as folder:
        model.reword()
        asyncio.run(measure(travel_project(Path(folder), model)))
