"""The agent's traced tools, and where criteria name them."""

from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

from evalset_lsp.document.ref import Ref, leaves
from evalset_lsp.formats.interface.tools import (
    Inventory,
    KnownTool,
    Mention,
    Role,
    Subject,
    Tools,
    call_mentions,
    prose_mentions,
)
from evalset_lsp.formats.uipath.code import agent_code
from evalset_lsp.formats.uipath.files import EvaluatorFile, SetFile, UiPathFile
from evalset_lsp.formats.uipath.keys import member
from evalset_lsp.formats.uipath.rules.criteria import mock_behaviours, mocked_names
from evalset_lsp.formats.uipath.running.evidence import has_simulated_input
from evalset_lsp.formats.uipath.scoring import expectations

_GAP = "The agent may have tools that its source does not show: a package or the cloud adds them."
_PROSE = ("expectedAgentBehavior", "simulationInstructions", "prompt")
_File = TypeVar("_File", bound=UiPathFile, covariant=True)


class UiPathTools(Tools[_File]):
    def inventory(self) -> Inventory:
        project = self.file.project
        code = agent_code(self.file.files, project.root, project.evaluators_folder)
        traced = [each for each in code.functions if each.tool_name]
        tools = tuple(
            KnownTool(
                each.tool_name or "",
                None,
                each.location,
                {(name,): at for name, at in each.parameter_locations if name in each.parameters},
            )
            for each in traced
        )
        sources = tuple(dict.fromkeys(each.location.path for each in traced if each.location))
        gap = "" if code.is_complete else _GAP
        return Inventory(
            project.root, tools, (), sources, gap, has_unlisted=bool(gap) and not tools
        )


class SetTools(UiPathTools[SetFile]):
    def mentions(self, scope: Ref) -> Iterable[Mention]:
        for each in expectations(scope, self.file.scoring):
            for mention in _in_criteria(each.value) if each.kind.method == "tools" else ():
                yield mention._replace(path=None) if each.is_default else mention
        yield from self._in_mocks(scope)
        for text in leaves(scope):
            if text.name in _PROSE and text.path[0] != "inputs":
                yield from prose_mentions(text)

    def _in_mocks(self, case: Ref) -> Iterator[Mention]:
        """A mock goes by a name of its own, which most often is the tool's too."""
        functions = self.file.scoring.code.functions
        others = {each.mock_name for each in functions if each.mock_name != each.tool_name}
        given = {each.key("function").path: each.key("arguments") for each in mock_behaviours(case)}
        for name in mocked_names(case):
            if name.text not in others:
                keywords = given.get(name.path, Ref(None)).key("kwargs")
                yield from call_mentions(name, keywords, "names")

    def is_blank(self, case: Ref) -> bool:
        given = [each.value for each in leaves(member(case, "inputs"))]
        return "" in given and not any(given) and not has_simulated_input(case)

    def case_for(self, tool: str) -> dict[str, Any]:
        """The criteria of the set's first evaluator that can expect a call."""
        scoring = self.file.scoring
        function = scoring.code.tool(tool)
        arguments = dict.fromkeys(function.parameters if function else (), "")
        values = {
            "toolCallsOrder": [tool],
            "toolCallsCount": {tool: [">=", 1]},
            "toolCalls": [{"name": tool, "args": arguments}],
        }
        for each in scoring.evaluators if scoring.flavour == "coded" else ():
            if each.id and each.kind and each.kind.key in values:
                return {"criteria": {each.id: {each.kind.key: values[each.kind.key]}}}
        return {}


class EvaluatorTools(UiPathTools[EvaluatorFile]):
    def mentions(self, scope: Ref) -> Iterable[Mention]:
        evaluator = self.file.evaluator
        if evaluator.kind and evaluator.kind.method == "tools":
            default = evaluator.option("defaultEvaluationCriteria")
            yield from _in_criteria(member(default, evaluator.kind.key))
        yield from prose_mentions(evaluator.option("prompt"))


def _in_criteria(value: Ref) -> Iterator[Mention]:
    for call in value.items():
        name = call.key("name") if call.is_object else call
        yield from call_mentions(name, call.key("args"), "expects")
    for count in value.members():
        role: Role = "names" if _allows_no_call(count) else "expects"
        yield Mention(Subject(count.name), count.path, role, in_key=True)


def _allows_no_call(count: Ref) -> bool:
    comparison, number = count.at((0,)).text, count.at((1,)).value
    if comparison == "!=":
        return bool(number)
    return comparison in ("<", "<=") or (comparison != ">" and not number)
