"""What decides the results of a set's cases, and the job that runs some of them."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evalset_lsp.core.digest import digest
from evalset_lsp.core.errors import RunError
from evalset_lsp.document.document import Document
from evalset_lsp.document.ref import Ref
from evalset_lsp.formats.interface.job import Job, JudgeRequest, PlannedCase, RunOptions, Steps
from evalset_lsp.formats.interface.part import File, Part

if TYPE_CHECKING:
    from evalset_lsp.results.model import CaseResult


class Running(Part[File]):
    can_replay = False  # its evidence holds the models' answers
    can_reuse = False  # a run can take those in place of asking

    @property
    def can_rescore(self) -> bool:
        return True

    @property
    def repetitions(self) -> int:
        """How often a run plays each case."""
        return self.file.settings.repeat or 1

    @property
    def env_folder(self) -> Path:
        """Where the agent's `.env` is looked for."""
        return self.file.root

    @property
    def secrets(self) -> Sequence[tuple[str, str]]:
        """The name and the value of each that is among its settings."""
        return ()

    def context_digest(self) -> str:
        """Of what, besides the case, decides the scores of given behaviour: the config."""
        return ""

    @cached_property
    def setup_digest(self) -> str:
        """Of the settings that decide what the agent is, and how it is run."""
        return ""

    def asked(self, case: Ref) -> Any:
        """The part of a case that the agent sees, as JSON."""
        return case.value

    @property
    def asked_key(self) -> Hashable:
        """All that `asked` reads besides the case."""
        return None

    def judge_requests(self, index: int) -> Sequence[JudgeRequest]:
        return ()

    def agent_calls(self, index: int) -> int:
        """The model calls that the case's text leads one to expect of the agent."""
        return 0

    def expects(self, index: int) -> dict[str, Any]:
        """What the case demands that its result would not show, by a name for sentences.

        To a gate, a name, a key or an item less is a weaker case. So a strict option is given as
        present or absent, and not as true or false.
        """
        return {}

    def conditions(self, index: int) -> dict[str, str]:
        """The settings that decide what is put to the test. A gate lists each one that changes."""
        return {}

    @cached_property
    def definitions(self) -> dict[str, str]:
        """By a metric's name, a digest of its code and options, less what a result shows."""
        return {}

    def vendor_results(self) -> dict[str, tuple[float, CaseResult]]:
        """Results that the vendor's own tools stored, by case id, with their time."""
        return {}

    def job(self, options: RunOptions) -> Job:
        """Raises `RunError`. A format makes its steps, and hands them to `job_with`."""
        raise RunError(f"{self.file.path.name} is not a set of cases, so it cannot be run.")

    def job_with(
        self, steps: Steps, cases: tuple[PlannedCase, ...], options: RunOptions, **details: Any
    ) -> Job:
        return Job(
            file=self.file,
            cases=cases,
            context_digest=self.context_digest(),
            options=options,
            settings=self.file.settings,
            origin=options.origin,
            steps=steps,
            **details,
        )

    def asked_digest(self, index: int) -> str:
        return f"{self._own_asked_digest(index)} {self.setup_digest}"

    def input_digest(self, index: int) -> str:
        """Equal under another id or name."""
        return self._own_asked_digest(index)

    def _own_asked_digest(self, index: int) -> str:
        node, key = self.file.case_nodes[index], ("asked", self.asked_key)
        return self.file.per_case(node, key, lambda case: digest(self.asked(case)))

    def case_digest(self, index: int) -> str:
        node = self.file.case_nodes[index]
        return self.file.per_case(node, "digest", lambda case: digest(case.value))

    def selected(self, case_ids: Sequence[str] = ()) -> list[tuple[int, str]]:
        """The index and the id of the cases with these ids, or of all. Raises `RunError`."""
        file, wanted = self.file, set(case_ids)
        refuse_broken(file.path, file.document)
        known = {case.id for case in file.cases}
        if missing := [each for each in case_ids if each not in known]:
            raise RunError(f"{file.path.name} has no case {', '.join(map(repr, missing))}.")
        if not known - {None}:
            raise RunError(f"{file.path.name} has no case with an id, so there is nothing to run.")
        return [
            (index, case.id)
            for index, case in enumerate(file.cases)
            if case.id is not None and (not wanted or case.id in wanted)
        ]

    def planned_cases(self, case_ids: Sequence[str] = ()) -> tuple[PlannedCase, ...]:
        """Raises `RunError`."""
        return tuple(
            PlannedCase(
                case_id,
                self.case_digest(index),
                self.file.cases[index].name,
                self.asked_digest(index),
                tuple(self.judge_requests(index)),
                self.agent_calls(index),
                self.input_digest(index),
                self.expects(index),
                self.conditions(index),
                self.definitions,
            )
            for index, case_id in self.selected(case_ids)
        )


def refuse_broken(path: Path, document: Document) -> None:
    """Raise `RunError` for text that does not parse; our message says more than a runner's."""
    for offset, problem in document.problems():
        if problem.is_fatal:
            line = document.lines.position(offset + problem.start).line + 1
            raise RunError(f"{path.name}, line {line}: {problem.message}")
