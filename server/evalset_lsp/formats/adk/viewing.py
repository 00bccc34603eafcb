"""An evalset's case as a conversation."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from evalset_lsp.document.ref import Ref
from evalset_lsp.formats.adk.conversation import CaseView, TurnView, text_of
from evalset_lsp.formats.adk.editing import call_edits
from evalset_lsp.formats.adk.files.evalset import EvalsetFile
from evalset_lsp.formats.adk.mocks import is_mocked, served
from evalset_lsp.formats.interface.plan import Plan
from evalset_lsp.formats.interface.viewing import (
    Attachment,
    CaseEdit,
    EditKind,
    Fact,
    Message,
    Script,
    Viewing,
    WrittenCall,
    WrittenTurn,
)

if TYPE_CHECKING:
    from evalset_lsp.results.model import CaseResult, Evidence
    from evalset_lsp.worker.protocol import ToolResult


class EvalsetViewing(Viewing[EvalsetFile]):
    @cached_property
    def _views(self) -> dict[int, CaseView]:
        return {}

    def _view(self, index: int) -> CaseView:
        if index not in self._views:
            self._views[index] = self.file.view(self.file.case(index))
        return self._views[index]

    def script(self, index: int) -> Script:
        view = self._view(index)
        scenario = view.ref.field("conversation_scenario")
        given = {
            "state": view.state,
            "opens with": scenario.field("starting_prompt"),
            "the user's plan": scenario.field("conversation_plan"),
        }
        return Script(
            given=[Fact(label, each) for label, each in given.items() if each.value],
            history=messages_in(view.history.items()),
            turns=[self._turn(view, each) for each in view.turns],
            demands=[Fact("final state", view.final_state)] if view.final_state.value else [],
            rubrics=_rubrics(view.ref),
        )

    def _turn(self, view: CaseView, turn: TurnView) -> WrittenTurn:
        content = turn.ref.field("user_content")
        asked = content if content.present else turn.ref
        reply = Message(turn.response_text, turn.response.path, attachments_of(turn.response))
        calls = [WrittenCall(each.name.text or "", each.args, each.ref.path) for each in turn.calls]
        mocks = served(view, turn, self.file.project)
        return WrittenTurn(
            turn.ref.path,
            Message(turn.user_text, asked.path, attachments_of(content)),
            reply if reply.text or reply.attachments else None,
            calls if turn.call_list.present or turn.is_recorded else None,
            [Fact(each.name.value, each.response) for each in mocks],
            _rubrics(turn.ref),
            lambda tool: is_mocked(tool, view, turn, self.file.project),
        )

    def repetition(self, index: int, evidence: Evidence, number: int) -> CaseResult | None:
        from evalset_lsp.formats.adk.running.results import crash_result, unscored_result

        behaviour, case_id = evidence["behaviour"][number], self.file.cases[index].id or ""
        if "error" in behaviour:
            return crash_result(case_id, "The case raised", behaviour["error"], behaviour)
        return unscored_result(case_id, [{"trace": []} | behaviour], self.file.version)

    def shown_repetition(self, evidence: Evidence) -> int:
        worst: int = evidence["judgement"]["worst"]
        return worst

    def attachments(self, evidence: Evidence, number: int) -> list[list[Attachment]]:
        behaviour = evidence["behaviour"][number]
        events = behaviour.get("session", {}).get("events", ())
        sent: dict[str | None, list[Attachment]] = {}
        for event in (each for each in events if each.get("author") != "user"):
            own = attachments_of(Ref(event).key("content"))
            sent.setdefault(event.get("invocation_id"), []).extend(own)
        return [sent.get(turn["invocation_id"], []) for turn in behaviour.get("trace", ())]

    def tool_results(self, evidence: Evidence, number: int) -> list[list[ToolResult]]:
        from evalset_lsp.formats.adk.running.mocking import results_of

        return results_of(evidence["behaviour"][number])

    def can_talk(self, index: int | None) -> bool:
        has_turns = index is None or isinstance(self._view(index).conversation.value, list)
        return self.file.set_id.present and has_turns

    def edit_kinds(self, index: int, turn: int | None, tool: str | None) -> Collection[EditKind]:
        return call_edits.kinds(self.file, self._view(index), turn, tool)

    def edit(self, index: int, edit: CaseEdit, results: Callable[[], Sequence[Any]]) -> Plan:
        return call_edits.plan(self.file, index, edit, results)


def messages_in(events: Sequence[Ref]) -> list[Message]:
    found = (message_of(e.key("content"), e.key("author").text or "agent") for e in events)
    return [each for each in found if each.text or each.attachments]


def message_of(content: Ref, author: str = "user") -> Message:
    return Message(text_of(content), content.path, attachments_of(content), author)


def attachments_of(content: Ref) -> list[Attachment]:
    parts = content.key("parts").items()
    files = (part.field(key) for part in parts for key in ("inline_data", "file_data"))
    return [
        Attachment(*(each.field(key).text or "" for key in ("mime_type", "data", "file_uri")))
        for each in files
        if each.is_object
    ]


def _rubrics(owner: Ref) -> list[Fact]:
    return [
        Fact(
            each.field("rubric_id").text or "", each.field("rubric_content").field("text_property")
        )
        for each in owner.key("rubrics").items()
    ]
