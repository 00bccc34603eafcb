"""The agent's server for one round of cases."""

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from pathlib import Path

import httpx

from evalset_lsp.core.errors import RunError
from evalset_lsp.formats.agents_cli.running import advice
from evalset_lsp.formats.interface.job import Context
from evalset_lsp.processes.children import start
from evalset_lsp.processes.programs import OUTPUT_STYLE, new_folder, worker_arguments, written_json
from evalset_lsp.store.secrets import OutputStream
from evalset_lsp.worker.agents_cli.files import OBSERVED, PORT
from evalset_lsp.worker.protocol import Observed

# The first is agents-cli's own. The second keeps sessions, and so `user:` state, off the disk.
_VARIABLES = {"USE_IN_MEMORY_SESSION": "false", "ADK_DISABLE_LOCAL_STORAGE": "1"}
_POLL_SECONDS = 0.05
_ENDING_SECONDS = 10  # only a server that hangs takes this long


@dataclass
class Served:
    url: str
    folder: Path  # where our own server writes
    log: list[str] = field(default_factory=list)
    observed: Observed | None = None  # once it has ended, unless it died


@dataclass(frozen=True)
class Server:
    root: Path
    agent_folder: Path
    python: Path
    url: str | None  # of one that the user runs
    how_to_install: str
    max_repeats: int

    @property
    def app_name(self) -> str:
        return Path(os.path.relpath(self.agent_folder, self.root)).as_posix()

    @contextlib.asynccontextmanager
    async def running(self, parent: Path, context: Context) -> AsyncIterator[Served]:
        served = Served(self.url or "", folder := new_folder(parent))
        if self.url:
            yield served
            return

        def emit(text: str) -> None:
            served.log.append(text)
            if shown := advice.without_noise(text):
                context.output(shown)

        port, observed = folder / PORT, folder / OBSERVED
        arguments = (self.app_name, folder, str(self.max_repeats))
        stdout, stderr = OutputStream(context.secrets, emit), OutputStream(context.secrets, emit)
        child = await start(
            [self.python, *worker_arguments("agents_cli.server", *arguments)],
            cwd=self.root,
            stdout=stdout.feed,
            stderr=stderr.feed,
            env=os.environ | OUTPUT_STYLE | _VARIABLES,
            writable=True,
        )
        try:
            while not port.exists():
                if not child.running:
                    await child.wait()
                    raise RunError(
                        advice.why_no_server(self.python, stderr.tail, self.how_to_install)
                    )
                await asyncio.sleep(_POLL_SECONDS)
            served.url = f"http://127.0.0.1:{written_json(port)}"
            await self._load_agent(served.url)
            yield served
        finally:
            try:
                # After a cancel too, for the cases that were answered.
                if served.url and child.running:
                    child.write(b"\n")
                    with contextlib.suppress(TimeoutError):
                        await asyncio.wait_for(child.wait(), _ENDING_SECONDS)
            finally:
                await child.end()
            served.observed = written_json(observed)
            stdout.flush()
            stderr.flush()

    async def _load_agent(self, url: str) -> None:
        """agents-cli waits 10 s for this answer, and then grades without the agent's tools."""
        with contextlib.suppress(httpx.HTTPError):
            async with httpx.AsyncClient(trust_env=False, timeout=None) as client:
                await client.get(f"{url}/apps/{self.app_name}/app-info")
