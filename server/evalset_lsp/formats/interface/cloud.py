"""One set's runs in a vendor's service, which go on whether or not we wait for them."""

import asyncio
import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Literal

from pydantic import BaseModel

from evalset_lsp.core.errors import HistoryError, RunError
from evalset_lsp.core.markup import counted, one_line, plain
from evalset_lsp.formats.interface.job import Job
from evalset_lsp.reports.tables import render_table
from evalset_lsp.results.labels import score_text
from evalset_lsp.results.model import Run
from evalset_lsp.store.history import History

Status = Literal["pending", "running", "completed", "failed"]
Notice = Callable[[str], None]

_FIRST_PAUSES = (0.5, 1.0, 2.0)
_PAUSE = 5.0  # as the vendor's own program waits
_MAX_MISSES = 3


class PassingError(RunError):
    """A failure that asking again may get past."""


class CloudRun(BaseModel):
    """Scores are from 0 to 1."""

    cloud_run_id: str
    status: Status
    score: float | None = None
    evaluator_scores: dict[str, float | None] = {}
    cases: int | None = None
    seconds: float | None = None
    created_at: datetime | None = None

    @property
    def is_over(self) -> bool:
        return self.status in ("completed", "failed")

    @property
    def scores_text(self) -> str:
        scores = self.evaluator_scores.items()
        return " · ".join(f"{one_line(name, 40)} {score_text(score)}" for name, score in scores)

    @property
    def label(self) -> str:
        parts = (
            f"Cloud run {self.cloud_run_id}: {self.status}",
            self.cases is not None and counted(self.cases, "case"),
            self.score is not None and f"score {score_text(self.score)}",
            self.scores_text,
            self.seconds is not None and f"{self.seconds:g} s",
        )
        return " · ".join(part for part in parts if part)


class Pair(BaseModel):
    """One case, or the whole set, in two runs."""

    name: str
    score_a: float | None
    score_b: float | None
    delta: float | None  # A minus B
    status_a: Status | None
    status_b: Status | None


class CloudComparison(BaseModel):
    run_a: str
    run_b: str
    overall: Pair
    cases: list[Pair]


class Cloud(ABC):
    """Every method raises `RunError` with the cause and the next step."""

    # For the vendor's program.
    log_level: str | None = None
    log_file: str | None = None

    @abstractmethod
    def job(self) -> Job:
        """Starts a run, waits for it and reports its cases."""

    @abstractmethod
    async def start(self, notice: Notice) -> CloudRun: ...

    @abstractmethod
    async def status(self, run_id: str) -> CloudRun: ...

    @abstractmethod
    async def runs(self) -> list[CloudRun]:
        """Newest first."""

    @abstractmethod
    async def results(self, run_id: str) -> Run:
        """As far as the run has got, matched to the cases that the set has now."""

    @abstractmethod
    async def failed_names(self, run_id: str) -> set[str]:
        """The cases that the service itself counts as failed."""

    @abstractmethod
    async def compare(self, run_a: str, run_b: str) -> CloudComparison: ...

    @abstractmethod
    def left_running(self, run_id: str | None) -> str:
        """Says that the run goes on, and how to get its results."""

    async def wait(self, run_id: str, notice: Notice) -> CloudRun:
        """Until the run is over. The caller sets the timeout."""
        misses, last = 0, None
        pauses = itertools.chain(_FIRST_PAUSES, itertools.repeat(_PAUSE))
        while True:
            try:
                run, misses = await self.status(run_id), 0
            except RunError as error:
                misses += 1
                if not isinstance(error, PassingError) or misses == _MAX_MISSES:
                    raise RunError(f"{error}\n{self.left_running(run_id)}") from None
                notice(f"{error} Asking again.")
            else:
                if run.label != last:
                    notice(last := run.label)
                if run.is_over:
                    return run
            await asyncio.sleep(next(pauses))

    async def only_failed(self, run: Run, run_id: str) -> Run:
        names = await self.failed_names(run_id)
        cases = [case for case in run.cases if not case.has_no_failure or case.title in names]
        return run.model_copy(update={"cases": cases, "total_cases": len(cases)})


def keep(history: History, run: Run, notice: Notice) -> Run:
    """Store a fetched run that is over, unless the history has it. Returns the stored one."""
    if run.state == "running" or not run.cases:
        return run
    try:
        return history.keep_fetched(run)
    except HistoryError as error:
        notice(f"{error} These results are not saved.")
        return run


def render_runs(runs: Sequence[CloudRun], *, markdown: bool = False) -> str:
    if not runs:
        return "This set has no run in the cloud.\n"
    rows = [
        (
            run.cloud_run_id,
            f"{run.created_at.astimezone():%Y-%m-%d %H:%M:%S}" if run.created_at else "-",
            run.status,
            "-" if run.cases is None else str(run.cases),
            "-" if run.seconds is None else f"{run.seconds:g} s",
            score_text(run.score),
            run.scores_text or "-",
        )
        for run in runs
    ]
    header = ("Cloud run", "Started", "Status", "Cases", "Took", "Score", "Evaluators")
    return render_table(header, rows, markdown) + "\n"


def render_pairs(comparison: CloudComparison, *, markdown: bool = False) -> str:
    rows = [
        (
            pair.name,
            score_text(pair.score_a),
            score_text(pair.score_b),
            "-" if pair.delta is None else f"{pair.delta:+.2f}",
            pair.status_a or "-",
            pair.status_b or "-",
        )
        for pair in (*comparison.cases, comparison.overall)
    ]
    heading = f"A is {comparison.run_a}, B is {comparison.run_b}"
    table = render_table(("Case", "A", "B", "A - B", "Status A", "Status B"), rows, markdown)
    return f"{f'# {plain(heading)}' if markdown else heading}\n\n{table}\n"
