"""One run of chosen cases from several files, whose results are taken one by one."""

import asyncio
from collections.abc import Mapping, Sequence

from evalset_lsp.core.errors import RunError
from evalset_lsp.engine.engine import Engine
from evalset_lsp.engine.gate import Baseline, Gating
from evalset_lsp.engine.planning import Selection, plan
from evalset_lsp.engine.session import Listener
from evalset_lsp.formats.interface.evalfile import EvalFile
from evalset_lsp.results.model import CaseResult, Run


class Batch(Listener):
    """It starts when a result is first awaited. Raises `RunError` if it cannot be planned."""

    def __init__(
        self,
        engine: Engine,
        cases: Mapping[EvalFile, Sequence[str]],
        label: str | None = None,
        baseline: Baseline | None = None,
    ) -> None:
        """With a `baseline`, a file without cases is one that only has none selected."""
        selection = Selection(named={file.path: tuple(ids) for file, ids in cases.items()})
        jobs = plan(engine.results, [file for file, ids in cases.items() if ids], selection)
        gating = Gating(baseline, engine.results, [*cases], selection) if baseline else None
        self._session = engine.session(jobs, self, label=label, gating=gating)
        self._is_gate = baseline is not None
        self.run: Run = self._session.run
        self._engine = engine
        self._task: asyncio.Task[Run] | None = None
        self._untaken = self.run.total_cases
        self._results: dict[tuple[str, str], CaseResult] = {}
        self._output: list[str] = []
        self._changed = asyncio.Event()

    async def take(self, file: EvalFile, case_id: str) -> CaseResult:
        """Raises `RunError` if the run ends without a result for the case."""
        task, key = self._started(), (str(file.path), case_id)
        self._untaken -= 1
        # The last one waits for the run's own end, or closing the runner would cancel it.
        may_be_early = self._untaken and not self._is_gate
        while not (task.done() or (key in self._results and may_be_early)):
            self._changed.clear()
            await self._changed.wait()
        if key in self._results:
            return self._results[key]
        ended = task.result()
        raise RunError(f"This case has no result. {ended.error or f'The run was {ended.state}.'}")

    async def ended(self) -> Run:
        return await self._started()

    def _started(self) -> asyncio.Task[Run]:
        if self._task is None:
            self._task = asyncio.create_task(self._engine.execute(self._session))
            self._task.add_done_callback(lambda _: self._changed.set())
        return self._task

    def take_output(self) -> str:
        """What the agent has printed since the last call."""
        taken, self._output = self._output, []
        return "".join(taken)

    def case_finished(self, result: CaseResult) -> None:
        self._results.setdefault((result.file, result.id), result)  # and not a gate's further try
        self._changed.set()

    def output(self, text: str) -> None:
        self._output.append(text)

    def notice(self, message: str) -> None:
        self.output(f"{message}\n")
