"""Every place where a case or a config names a tool, an argument or an agent."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from evalset_lsp.document.ref import Ref
from evalset_lsp.formats.adk.conversation import CaseView, CheckLine
from evalset_lsp.formats.adk.criteria import Criterion
from evalset_lsp.formats.adk.editing.suggestions import case_for
from evalset_lsp.formats.adk.files.base import AdkFile
from evalset_lsp.formats.adk.files.config import ConfigFile
from evalset_lsp.formats.adk.files.evalset import EvalsetFile
from evalset_lsp.formats.adk.inventory import inventory_of
from evalset_lsp.formats.adk.project import TRANSFER
from evalset_lsp.formats.interface.tools import (
    Inventory,
    Mention,
    Role,
    Subject,
    Tools,
    call_mentions,
    prose_mentions,
)

if TYPE_CHECKING:
    from evalset_lsp.formats.interface.tools import Inspection


_AFTER_KEYWORD = re.compile(r"(?:calls|before)[ \t]+([\w.:-]*[\w:-])", re.IGNORECASE)


def in_case(view: CaseView) -> Iterator[Mention]:
    for turn in view.turns:
        for call in turn.calls:
            yield from call_mentions(call.name, call.args, "expects")
            if call.name.text == "adk_request_confirmation":
                yield from _named(call.args.field("original_function_call"))
        for response in turn.data.field("tool_responses").items():
            yield from _named(response)
        for part in _parts(turn.events):
            yield from _named(part.field("function_response"))
    for part in _parts((view.session or Ref(None)).key("events")):
        yield from _named(part.field("function_call"))
        yield from _named(part.field("function_response"))
    checks = {line.rubric.path: line for line in view.check_lines if line.check}
    for rubric in view.rubrics:
        yield from _in_check(checks[rubric.path]) if rubric.path in checks else _in_rubric(rubric)


def in_config(criteria: Sequence[Criterion]) -> Iterator[Mention]:
    for criterion in criteria:
        for rubric in criterion.ref.key("rubrics").items():
            yield from _in_rubric(rubric)
        for matcher in criterion.ref.field("args_matcher").field("per_arg_matchers").members():
            yield Mention(Subject(None, (matcher.name,)), matcher.path, in_key=True)


def agents_in_case(view: CaseView) -> set[str]:
    names = []
    for turn in view.turns:
        names += [call.args.key("agent_name") for call in turn.calls if call.name.text == TRANSFER]
        names += [*turn.authors, *(event.key("author") for event in turn.events.items())]
    return {name.text for name in names if name.text}


def _parts(events: Ref) -> Iterator[Ref]:
    return (part for event in events.items() for part in event.key("content").key("parts").items())


def _named(call: Ref) -> Iterator[Mention]:
    return call_mentions(call.key("name"), call.key("args"), "names")


def _in_rubric(rubric: Ref) -> Iterator[Mention]:
    return prose_mentions(rubric.field("rubric_content").field("text_property"))


def _in_check(line: CheckLine) -> Iterator[Mention]:
    check = line.check
    if check is None:
        return
    words = _AFTER_KEYWORD.finditer(line.text.value)
    for number, (name, word) in enumerate(zip(check.tools, words, strict=False)):
        role: Role = "expects" if check.kind in ("calls", "before") and not number else "names"
        yield Mention(Subject(name), line.text.path, role, span=word.span(1))


_File = TypeVar("_File", bound=AdkFile, covariant=True)


class AdkTools(Tools[_File]):
    def inventory(self) -> Inventory | None:
        return inventory_of(self.file.project)


class EvalsetTools(AdkTools[EvalsetFile]):
    def inspection(self) -> Inspection | None:
        from evalset_lsp.formats.adk.running.learning import AdkInspection

        agent = self.file.project.agent
        return AdkInspection(self.file.root, agent.folder, self.file.interpreter) if agent else None

    def mentions(self, scope: Ref) -> Iterable[Mention]:
        return in_case(self.file.view(scope))

    def agents_expected(self, case: Ref) -> Iterable[str]:
        return agents_in_case(self.file.view(case))

    def case_for(self, tool: str) -> dict[str, Any]:
        taken = {case.id for case in self.file.cases}
        return case_for(tool, self.file.project, taken) if self.file.set_id.present else {}


class ConfigTools(AdkTools[ConfigFile]):
    def mentions(self, scope: Ref) -> Iterable[Mention]:
        return in_config(self.file.criteria)
