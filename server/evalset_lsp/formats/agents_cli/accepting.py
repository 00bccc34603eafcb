"""Makes the agent's reply a case's reference. A dataset has no place for expected calls."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from evalset_lsp.document.edits import Change, Put
from evalset_lsp.formats.adk.conversation import text_of
from evalset_lsp.formats.agents_cli.cases import CaseView
from evalset_lsp.formats.agents_cli.files import DatasetFile
from evalset_lsp.formats.agents_cli.manage.new_cases import content
from evalset_lsp.formats.agents_cli.manage.replies import enforce
from evalset_lsp.formats.interface.accepting import Accepting, Difference, Enforcement
from evalset_lsp.store.restoring import withheld

if TYPE_CHECKING:
    from evalset_lsp.results.model import CaseResult


class DatasetAccepting(Accepting[DatasetFile]):
    def differences(
        self,
        index: int,
        result: CaseResult,
        earlier: Sequence[CaseResult] = (),
        *,
        literal: bool = False,
    ) -> Sequence[Difference]:
        view = CaseView(self.file.case(index))
        reply = result.turns[-1].actual_response if result.turns else None
        if not reply:
            remark = "The agent gave no reply, and a dataset holds no other expectation."
            return [Difference("response", None, (), remark=remark)]
        if reply == text_of(view.reference):
            return []
        if reason := withheld("The reply", reply):
            return [Difference("response", None, (), remark=f"{reason}, so it is not accepted.")]
        parts = view.reference.key("parts")
        if not parts.items():
            put = Put(view.ref.key("reference").path, {"response": content("model", reply)})
        else:
            others = [each.value for each in parts.items() if not each.key("text").present]
            put = Put(parts.path, [{"text": reply}, *others])
        return [Difference("response", None, (put,))]

    def enforcement(self, changes: Mapping[int, Sequence[Change]]) -> Enforcement:
        return enforce(self.file, changes)

    def unsettled(self, index: int, result: CaseResult) -> CaseResult:
        """Any metric may read any key, so an edit may have satisfied them all."""
        return result.model_copy(update={"metrics": []})
