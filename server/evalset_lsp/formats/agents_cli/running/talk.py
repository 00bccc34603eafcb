"""A conversation in which each turn is a case for agents-cli, with those before it as history."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from evalset_lsp.core.errors import RunError
from evalset_lsp.formats.agents_cli.manage.new_cases import asking, exchanges_of
from evalset_lsp.formats.agents_cli.running.program import Json
from evalset_lsp.formats.agents_cli.running.results import turn_of
from evalset_lsp.formats.agents_cli.running.steps import (
    DatasetSteps,
    report_reading,
    ungraded_evidence,
)
from evalset_lsp.formats.interface.conversation import Partner, Played
from evalset_lsp.formats.interface.job import Context, Steps
from evalset_lsp.results.model import CaseResult, TurnResult


@dataclass(frozen=True)
class Talk(Steps):
    """Of one case. It ends with a result that has no scores."""

    steps: DatasetSteps
    partner: Partner
    earlier: Sequence[TurnResult]  # of a conversation that is taken up again

    async def generate(self, case_ids: Sequence[str], context: Context) -> None:
        (case_id,) = case_ids
        messages: asyncio.Queue[str | None] = asyncio.Queue()
        turns = list(self.earlier)
        generated: list[Json] = []

        def take(_: str, outcome: Json | CaseResult) -> None:
            if isinstance(outcome, CaseResult):
                raise RunError(outcome.error or "")
            generated.append(outcome)

        def show(turn: TurnResult) -> None:
            self.partner.stepped(Played(turn))

        with self.steps.calling(context) as program:
            async with self.steps.server.running(program.folder, context) as served:
                for each in turns:
                    self.partner.turn_finished(Played(each))
                self.partner.listening(messages.put_nowait)
                while (message := await messages.get()) is not None:
                    case = asking(exchanges_of([*turns, TurnResult(user_text=message)]))
                    await program.generate({case_id: case}, served, take, on_step=show)
                    turns.append(turn_of(case, generated[-1]))
                    self.partner.turn_finished(Played(turns[-1]))
                    self.partner.listening(messages.put_nowait)
        report_reading([served], context)
        # After a first turn the server may remember what a run of the case would not know.
        evidence = ungraded_evidence(generated) if len(turns) == len(generated) == 1 else None
        context.case_finished(CaseResult(id=case_id, status="incomplete"), evidence)
