"""A dataset's case as a conversation: its history, and the one turn that the agent answers."""

from __future__ import annotations

from typing import TYPE_CHECKING

from evalset_lsp.formats.adk.viewing import message_of, messages_in
from evalset_lsp.formats.agents_cli.cases import CaseView
from evalset_lsp.formats.agents_cli.files import DatasetFile
from evalset_lsp.formats.interface.viewing import Fact, Script, Viewing, WrittenTurn

if TYPE_CHECKING:
    from evalset_lsp.results.model import CaseResult, Evidence


class DatasetViewing(Viewing[DatasetFile]):
    def script(self, index: int) -> Script:
        view = CaseView(self.file.case(index))
        message, reply = message_of(view.message), message_of(view.reference)
        has_reply = reply.text or reply.attachments
        shown = {view.own_id.name, view.prompt.name, view.data.name, "reference"}
        turn = WrittenTurn(
            message.path, message, reply if has_reply else None, can_expect_calls=False
        )
        return Script(
            history=[each for each in messages_in(view.events) if each.path != message.path],
            turns=[turn],
            demands=[
                Fact(each.name, each) for each in view.ref.members() if each.name not in shown
            ],
        )

    def repetition(self, index: int, evidence: Evidence, number: int) -> CaseResult | None:
        from evalset_lsp.formats.agents_cli.running.results import turn_of
        from evalset_lsp.results.model import CaseResult

        turn = turn_of(self.file.case(index).value, evidence["behaviour"][number])
        return CaseResult(id=self.file.cases[index].id or "", status="incomplete", turns=[turn])

    def can_talk(self, index: int | None) -> bool:
        return index is None
