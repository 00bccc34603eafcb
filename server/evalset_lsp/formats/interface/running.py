"""What decides the results of a set's cases, and the job that runs some of them."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from evalset_lsp.core.digest import digest
from evalset_lsp.core.errors import RunError
from evalset_lsp.document.document import Document
from evalset_lsp.document.ref import Ref
from evalset_lsp.formats.interface.job import Job, PlannedCase, RunOptions

if TYPE_CHECKING:
    from evalset_lsp.results.model import CaseResult
from evalset_lsp.formats.interface.part import File, Part


class Running(Part[File]):
    can_replay = False  # its evidence holds the models' answers

    @property
    def can_rescore(self) -> bool:
        return True

    def context_digest(self) -> str:
        """Of what, besides the case, decides the scores of given behaviour: the config."""
        return ""

    @property
    def setup_digest(self) -> str:
        """Of the settings that decide what the agent is, and how it is run."""
        return ""

    def asked(self, case: Ref) -> Any:
        """The part of a case that the agent sees, as JSON."""
        return case.value

    def judge_requests(self, index: int) -> dict[str, int]:
        """The calls that judging a case takes, by a digest of the expectation that they carry.

        A key that starts with "*" counts for each turn that a simulated user brings about. One
        that ends with "!" is of a service whose answers cannot be stored.
        """
        return {}

    def asked_digest(self, index: int) -> str:
        own = self.file.per_case(
            self.file.case_nodes[index], "asked", lambda case: digest(self.asked(case))
        )
        return f"{own} {self.setup_digest}"

    def case_digest(self, index: int) -> str:
        return self.file.per_case(
            self.file.case_nodes[index], "digest", lambda case: digest(case.value)
        )

    def planned_cases(self, options: RunOptions) -> tuple[PlannedCase, ...]:
        """The cases that `options` select. Raises `RunError` if that is not possible."""
        refuse_broken(self.file.path, self.file.document)
        known = {case.id for case in self.file.cases}
        if missing := [each for each in options.case_ids if each not in known]:
            raise RunError(f"{self.file.path.name} has no case {', '.join(map(repr, missing))}.")
        if not known - {None}:
            raise RunError(
                f"{self.file.path.name} has no case with an id, so there is nothing to run."
            )
        return tuple(
            PlannedCase(
                case.id,
                self.case_digest(index),
                case.name,
                self.asked_digest(index),
                self.judge_requests(index),
            )
            for index, case in enumerate(self.file.cases)
            if case.id is not None and (not options.case_ids or case.id in options.case_ids)
        )

    @property
    def repetitions(self) -> int:
        """How often a run plays each case."""
        return self.file.settings.repeat or 1

    def job(self, options: RunOptions) -> Job:
        raise RunError(f"{self.file.path.name} is not a set of cases, so it cannot be run.")

    def vendor_results(self) -> dict[str, tuple[float, CaseResult]]:
        """Results that the vendor's own tools stored, by case id, with their time."""
        return {}


def refuse_broken(path: Path, document: Document) -> None:
    """Raise `RunError` for text that does not parse; our message says more than a runner's."""
    for offset, problem in document.problems():
        if problem.is_fatal:
            line = document.lines.position(offset + problem.start).line + 1
            raise RunError(f"{path.name}, line {line}: {problem.message}")
