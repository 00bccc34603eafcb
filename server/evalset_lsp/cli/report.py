"""Shows a run's progress on stderr, which leaves stdout to the result."""

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

from evalset_lsp.core.markup import printable
from evalset_lsp.engine.session import Listener
from evalset_lsp.results.labels import MARKS
from evalset_lsp.results.model import CaseResult, Run


class ProgressReporter(Listener):
    """A bar in a terminal, and a line for each case anywhere else."""

    def __init__(self, *, counts_cases: bool = True) -> None:
        self._counts_cases = counts_cases
        self._console = Console(stderr=True)
        self._total = self._finished = 0
        self._answered: set[tuple[str, str]] = set()
        self.bar = Progress(
            BarColumn(),
            MofNCompleteColumn(),
            TimeElapsedColumn(),
            console=self._console,
            transient=True,
            disable=not (self._console.is_terminal and counts_cases),
        )
        self._task = self.bar.add_task("", total=0)

    def begin(self, run: Run) -> None:
        self._total = run.total_cases
        self.bar.update(self._task, total=self._total)

    def case_answered(self, result: CaseResult) -> None:
        if not result.is_rerun:
            self._answered.add((result.file, result.id))
            self.notice(f"[{len(self._answered)}/{self._total} answered] {result.title}")

    def case_finished(self, result: CaseResult) -> None:
        if result.is_rerun:
            self.notice(f"[again] {MARKS[result.status]} {result.title}")
            return
        self._finished += 1
        self._answered.add((result.file, result.id))
        self.bar.advance(self._task)
        if self._counts_cases and not self._console.is_terminal:
            self.notice(f"[{self._finished}/{self._total}] {MARKS[result.status]} {result.title}")

    def output(self, text: str) -> None:
        self.notice(text.removesuffix("\n"))

    def notice(self, message: str) -> None:
        self._console.out(printable(message), highlight=False)
