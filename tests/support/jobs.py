"""Jobs with given steps, for a file of no format."""

import asyncio

from evalset_lsp.core.files import Files
from evalset_lsp.core.settings import Settings
from evalset_lsp.document.document import Document
from evalset_lsp.engine.engine import Engine
from evalset_lsp.formats.interface.evalfile import EvalFile, Source
from evalset_lsp.formats.interface.job import PlannedCase, RunOptions
from evalset_lsp.formats.interface.running import Running


def job_of(root, name, steps, ids, *, options=None, env_folder=None, settings=None, **details):
    class BareRunning(Running):
        def context_digest(self):
            return "context"

    class BareFile(EvalFile):
        running = property(BareRunning)

    BareRunning.env_folder = env_folder or root
    file = BareFile(Source(root / name, Document("{}"), Files(), root, settings or Settings()))
    cases = tuple(PlannedCase(each, f"digest of {each}") for each in ids)
    details.setdefault("runner", "scripted")
    return file.running.job_with(steps, cases, options or RunOptions(), **details)


def with_engine(work):
    """The result of `await work(engine)`."""

    async def main():
        async with Engine() as engine:
            return await asyncio.wait_for(work(engine), 120)

    return asyncio.run(main())


def execute(*jobs, listener=None):
    return with_engine(lambda engine: engine.execute(engine.session(jobs, listener)))
