"""A conversation in which each turn is a case for agents-cli, with those before it as history."""

import asyncio
import time
from dataclasses import dataclass

from evalset_lsp.core.errors import RunError
from evalset_lsp.formats.agents_cli.manage.new_cases import asking, exchanges_of
from evalset_lsp.formats.agents_cli.running.grading import Attempts
from evalset_lsp.formats.agents_cli.running.job import DatasetJob
from evalset_lsp.formats.agents_cli.running.results import turn_of
from evalset_lsp.formats.interface.conversation import Partner
from evalset_lsp.formats.interface.job import Job, Recorder
from evalset_lsp.results.model import CaseResult, TurnResult


@dataclass(frozen=True, kw_only=True)
class TalkJob(Job):
    """It ends with a result that has no scores."""

    job: DatasetJob
    partner: Partner

    async def run(self, reporter: Recorder) -> None:
        if reporter.calls_left is not None:
            raise RunError(
                f"The model calls of {self.runner} cannot be counted from here, so `max_calls` "
                "cannot be kept to. Unset it for this set."
            )
        job, (planned,) = self.job, self.cases
        watch, started = job.watch(), time.time()
        messages: asyncio.Queue[str | None] = asyncio.Queue()
        turns: list[TurnResult] = []
        with job.calling(reporter) as program:
            async with job.server.running(program.folder, reporter, program.redactor) as served:
                self.partner.listening(messages.put_nowait)
                while (message := await messages.get()) is not None:
                    case = asking(exchanges_of([*turns, TurnResult(user_text=message)]))
                    (outcome,) = (await job.generate(program, served, {planned.id: case})).values()
                    if isinstance(outcome, CaseResult):
                        raise RunError(outcome.error or "")
                    last = Attempts(planned.id, case, [outcome])
                    turns.append(turn_of(case, outcome))
                    shown = program.redactor.value(turns[-1].model_dump(), ("kind",))
                    self.partner.turn_finished(TurnResult.model_validate(shown))
                    self.partner.listening(messages.put_nowait)
            reporter.observed(job.behaviour_inputs(watch, [served], started))
            # After a first turn the server may remember what a run of the case would not know.
            evidence = last.evidence((), program.redactor) if len(turns) == 1 else None
            reporter.case_finished(CaseResult(id=planned.id, status="incomplete"), evidence)
