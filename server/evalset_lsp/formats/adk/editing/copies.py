"""Copies of a case: as it is, with some of its turns, and with a tool that fails."""

import copy
from collections.abc import Iterator
from typing import Any

from evalset_lsp.core.findings import Fix, fix
from evalset_lsp.core.markup import listed, quoted
from evalset_lsp.core.naming import free_name
from evalset_lsp.document.edits import Change, Insert, Put, Remove
from evalset_lsp.document.nodes import JsonPath
from evalset_lsp.document.ref import Ref
from evalset_lsp.document.spelling import unused
from evalset_lsp.expectations.check_lines import DECISIONS, Check, is_tool_name, violations
from evalset_lsp.expectations.mocks import RAISE, STEERING_TOOLS
from evalset_lsp.formats.adk.agent.facts import Tool
from evalset_lsp.formats.adk.conversation import CaseView, TurnView, check_lines
from evalset_lsp.formats.adk.editing.enforcing import changed
from evalset_lsp.formats.adk.files.evalset import EvalsetFile
from evalset_lsp.formats.adk.mocks import is_mocked
from evalset_lsp.formats.adk.rules.contradictions import as_expected
from evalset_lsp.worker.trace import is_error

_Json = dict[str, Any]

_FAILURE = "The service answered 500."
_REQUIRING = ("calls", "before", "contains", "matches")


def duplicate_case(file: EvalsetFile, view: CaseView, index: int) -> Fix:
    fresh = unused(view.id.text or "case", {case.id for case in file.cases})
    insert = Insert(file.case_path(index)[:-1], _renamed(view, fresh), index + 1)
    return fix(f"Duplicate the case as {quoted(fresh)}", insert)


def _renamed(view: CaseView, name: str) -> Any:
    duplicate = Ref(copy.deepcopy(view.ref.value))
    if duplicate.is_object:
        duplicate.value[view.id.name] = name
    for number, turn in enumerate(view.turns, 1):
        if (label := turn.ref.field("invocation_id")).present:
            duplicate.at(turn.ref.path).value[label.name] = f"{name}_turn_{number}"
    return duplicate.value


def copy_with_turns(
    file: EvalsetFile, view: CaseView, kept: slice, suffix: str
) -> tuple[_Json, list[str]]:
    """With notes on the case's own lines that only the other turns could meet."""
    name = free_name(f"{view.id.text}_{suffix}", {case.id for case in file.cases}, "_")
    case = _renamed(view, name)
    case[view.conversation.name] = case[view.conversation.name][kept]
    lines = check_lines(view.ref)
    unmet = [each for each in lines if each.check and not _is_met(each.check, view.turns[kept])]
    case = changed(case, [Remove(each.rubric.path) for each in reversed(unmet)])
    texts = listed(quoted(each.text.value) for each in unmet)
    return case, [f"The copy leaves out {texts}, which its turns do not expect."] if unmet else []


def _is_met(check: Check, turns: list[TurnView]) -> bool:
    if check.kind in DECISIONS:
        check = Check("calls", check.tools)
    return check.kind not in _REQUIRING or not violations(check, [*map(as_expected, turns)])


def failing_copies(file: EvalsetFile, view: CaseView, index: int, path: JsonPath) -> Iterator[Fix]:
    """For the call at `path`, or else for each tool of the turn there, or of the whole case."""
    at, found = view.turn_index(path), dict[str, int]()
    for number, turn in enumerate(view.turns):
        names = turn.tool_names if at in (None, number) else []
        here = [each for each in names if path[: len(each.path) - 1] == each.path[:-1]]
        for each in here or names:
            if (name := each.text) and is_tool_name(name) and name not in STEERING_TOOLS:
                found.setdefault(name, number)
    for name, number in found.items():
        case = failing_copy(file, view, number, name)
        insert = Insert(file.case_path(index)[:-1], case, index + 1)
        yield fix(f"Copy the case, with {quoted(name)} failing", insert)


def failing_copy(file: EvalsetFile, view: CaseView, number: int, name: str) -> Any:
    """It ends with that turn, and expects nothing of what the agent then does."""
    turn, project = view.turns[number], file.project
    last = next((n for n, each in enumerate(turn.calls) if each.name.text == name), len(turn.calls))
    calls = turn.calls[: last + 1]
    results = [{"name": name, "response": failure_of(project.every_tool.get(name))}]
    results[:0] = [each.ref.value for each in turn.results if each.name.text != name]
    data = {turn.call_list.name: [c.ref.value for c in calls], turn.result_list.name: results}
    shorter = TurnView(Ref({"intermediate_data": data}))
    lines = (each for each in reversed(check_lines(turn.ref)) if each.check)
    changes: list[Change] = [
        Put(turn.data.path, data),
        Remove(turn.response.path),
        Remove(view.final_state.path),
        *(Remove(e.rubric.path) for e in lines if e.check and not _is_met(e.check, [shorter])),
    ]
    view = file.view(Ref(changed(view.ref.value, changes)))
    if not is_mocked(name, view, view.turns[number], project):
        line = view.add_check(view.turns[number].ref, f"mocks {name}")
        view = file.view(Ref(changed(view.ref.value, [line])))
    return copy_with_turns(file, view, slice(number + 1), f"{name}_fails")[0]


def failure_of(tool: Tool | None) -> _Json:
    """As the tool itself reports one. A function that shows no such way raises."""
    if own := next(
        filter(lambda each: is_error(_filled(each)), tool.samples if tool else ()), None
    ):
        return _filled(own)
    is_function = tool and tool.kind == "function" and tool.parameters is not None
    raises = is_function and tool and not tool.declared_in
    return {RAISE: f"RuntimeError: {_FAILURE}"} if raises else {"error": _FAILURE}


def _filled(sample: _Json) -> _Json:
    is_told = ("error", "message", "reason", "detail")
    return {
        key: _FAILURE
        if isinstance(value, str) and any(w in key.lower() for w in is_told)
        else value
        for key, value in sample.items()
    }
