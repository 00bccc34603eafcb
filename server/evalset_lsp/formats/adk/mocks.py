"""Which tools a case mocks, and with what: for the rules, the lens and the worker alike."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from evalset_lsp.document.ref import Ref
from evalset_lsp.expectations.check_lines import DECISIONS, RUBRIC_TYPE, parsed
from evalset_lsp.expectations.mocks import ALL, STEERING_TOOLS, CaseMocks, Mocks
from evalset_lsp.formats.adk.conversation import CaseView, Result, TurnView, check_lines
from evalset_lsp.formats.adk.project import Project
from evalset_lsp.worker.trace import is_error

if TYPE_CHECKING:
    from evalset_lsp.formats.adk.files.evalset import EvalsetFile

# The id of a result that a recording kept, which may lie unused.
RECORDED = "recorded"
_LIKE_A_MOCK = re.compile(r"(?i)\s*(mock|moc|mok)(s|ed)?\b")


def named_in(owner: Ref, *kinds: str) -> list[str]:
    """The tools that the lines of these kinds name, on a case or a turn."""
    checks = (line.check for line in check_lines(owner))
    return [check.tools[0] for check in checks if check and check.kind in kinds]


def named_for(view: CaseView, turn: TurnView, *kinds: str) -> set[str]:
    """The same, by the lines that hold in a turn: its own and its case's."""
    return {*named_in(view.ref, *kinds), *named_in(turn.ref, *kinds)}


def is_mocked(name: str, view: CaseView, turn: TurnView, project: Project) -> bool:
    if name in named_for(view, turn, "mocks"):
        return True
    if project.mock_tools != ALL:
        return name in project.mock_tools
    tool = project.every_tool.get(name)
    if tool is None or tool.agent is None:
        return name not in STEERING_TOOLS
    given = {each.name.text for each in turn.results}
    inner = (each.name for agent in tool.agent.tree(inside_tools=True) for each in agent.tools)
    return name in given and given.isdisjoint(inner)


def served(view: CaseView, turn: TurnView, project: Project) -> list[Result]:
    """The turn's results that belong to mocked tools."""
    return [e for e in turn.results if e.name.text and is_mocked(e.name.text, view, turn, project)]


def seems_the_tools(name: str, response: Any, project: Project) -> bool:
    """Of a result in an event. As a mock, a callback's answer would hide that callback's loss."""
    if not project.may_replace_results:
        return True
    tool = project.every_tool.get(name)
    usual = [each for each in (tool.samples if tool else ()) if not is_error(each)]
    keys = response.keys() if isinstance(response, dict) else set()
    return not is_error(response) and (not usual or any(each.keys() <= keys for each in usual))


def shows_what_ran(turn: TurnView) -> bool:
    """A recording does: a call without a result there never reached its tool."""
    is_ours = any(each.ref.key("id").text == RECORDED for each in turn.results)
    return is_ours or turn.result_list.value == []


def case_mocks(view: CaseView, project: Project) -> CaseMocks | None:
    """All that the case gives the agent in this way. `None` if it gives nothing."""
    if not (view.check_lines or project.mock_tools):
        return None
    whole = _mocks(view.ref, ())
    turns = [_mocks(turn.ref, served(view, turn, project)) for turn in view.turns]
    is_empty = not any(part for each in (whole, *turns) for part in each.values())
    return None if is_empty else {"case": whole, "turns": turns}


def _mocks(owner: Ref, results: Iterable[Result]) -> Mocks:
    checks = (line.check for line in check_lines(owner))
    decided = (check for check in checks if check and check.kind in DECISIONS)
    return {
        "tools": sorted(set(named_in(owner, "mocks"))),
        "decisions": [(each.tools[0], each.kind == "approves") for each in decided],
        "results": [{"name": e.name.value, "response": _object(e.response)} for e in results],
    }


def _object(ref: Ref) -> dict[str, Any]:
    return ref.value if ref.is_object else {}


def failed_mock_lines(view: CaseView) -> Iterator[Ref]:
    """The texts of rubrics that are meant to mock a tool, and would let it run."""
    for rubric in view.rubrics:
        text, kind = rubric.field("rubric_content").field("text_property"), rubric.key("type").text
        check = parsed(text.text or "")
        is_untyped = kind != RUBRIC_TYPE and check and check.kind == "mocks"
        is_garbled = kind == RUBRIC_TYPE and not check and _LIKE_A_MOCK.match(text.text or "")
        if is_untyped or is_garbled:
            yield text


def unmocked_effects(file: EvalsetFile, indexes: Iterable[int]) -> list[str]:
    """The tools that seem to change the world, and that one of these cases would let run."""
    project = file.project
    names = [name for name in project.tools_with_effects if name not in project.mock_tools]
    if project.mock_tools == ALL or not names:
        return []
    nodes = [file.case_nodes[index] for index in indexes]

    def throughout(case: Ref) -> set[str]:
        view = file.view(case)
        by_turn = [set(named_in(turn.ref, "mocks")) for turn in view.turns]
        return set(named_in(case, "mocks")) | (set.intersection(*by_turn) if by_turn else set())

    return [
        name
        for name in names
        if not nodes or any(name not in file.per_case(each, "mocks", throughout) for each in nodes)
    ]


def named_in_set(file: EvalsetFile, *kinds: str) -> set[str]:
    """The tools that lines of these kinds name, in any case of the set."""
    lines = (line for case in file.cases for line in case.facts.lines_for_the_run)
    return {line.tools[0] for line in lines if line.kind in kinds}
