"""Completion and hover in what a turn's tools return."""

from collections.abc import Iterator
from typing import Any

from evalset_lsp.core.markup import one_line, plain
from evalset_lsp.document.snippets import Hole, Suggestion, value_suggestion
from evalset_lsp.expectations.mocks import ACTION_TYPES, ACTIONS, RAISE, STATE, STEERING_TOOLS
from evalset_lsp.formats.adk.agent.facts import Tool
from evalset_lsp.formats.adk.conversation import Result, TurnView
from evalset_lsp.formats.adk.editing.navigation import (
    INSTRUCTION_MEANINGS,
    field_at,
    tool_markdown,
)
from evalset_lsp.formats.adk.project import Project
from evalset_lsp.formats.adk.rules.arguments import sample_value
from evalset_lsp.formats.adk.rules.mocks import sample_result
from evalset_lsp.formats.interface.evalfile import Place

_EXCEPTIONS = ("TimeoutError: no answer in time", "ConnectionError: refused", "RuntimeError: ")
_STARTS = {RAISE: Hole(_EXCEPTIONS[0]), STATE: Hole({}), ACTIONS: Hole({})}


def result_suggestions(turn: TurnView, place: Place, project: Project) -> Iterator[Suggestion]:
    path = place.inner
    tools = [
        tool
        for name, tool in project.every_tool.items()
        if tool.kind != "model" and name not in STEERING_TOOLS
    ]
    if not place.in_key and path[:-1] == turn.result_list.path:
        for tool in tools:
            value = {"name": tool.name, "response": _skeleton(tool)}
            yield Suggestion(tool.name, value, "result", tool_markdown(tool), is_snippet=True)
    for result in turn.results:
        if path == result.name.path and not place.in_key:
            for tool in tools:
                rest = () if result.response.present else (("response", _skeleton(tool)),)
                yield Suggestion(tool.name, tool.name, "tool", tool_markdown(tool), siblings=rest)
        elif path[: len(result.response.path)] == result.response.path:
            yield from _in_response(result, place, project)


def _skeleton(tool: Tool | None) -> Any:
    return {key: Hole(value) for key, value in sample_result(tool).items()} or Hole({})


def _in_response(result: Result, place: Place, project: Project) -> Iterator[Suggestion]:
    inner = place.inner[len(result.response.path) :]
    tool = project.every_tool.get(result.name.text or "")
    wanted = field_at(tool.returns if tool else None, inner)[1]
    if not place.in_key:
        if not inner:
            yield Suggestion("result", _skeleton(tool), is_snippet=True)
        given = _EXCEPTIONS if inner == (RAISE,) else (wanted and wanted.choices) or ()
        yield from map(value_suggestion, given)
    elif inner == (STATE,):
        keys = project.agent.state if project.agent else {}
        yield from (Suggestion(name, Hole(), "state key") for name in keys)
    elif inner == (ACTIONS,):
        yield from (Suggestion(k, Hole() if v is str else True) for k, v in ACTION_TYPES.items())
    else:
        fields = {each.name: each for each in (wanted.fields if wanted else None) or ()}
        for each in fields.values():
            value = Hole(sample_value(each.type))
            yield Suggestion(each.name, value, one_line(each.declaration), plain(each.doc))
        if not inner:
            samples = (sample_result(tool), *(tool.samples if tool else ()))
            returned = {key: value for each in reversed(samples) for key, value in each.items()}
            for key in (key for key in returned if key not in fields):
                yield Suggestion(key, Hole(returned[key]), "returned by the tool")
            for key, meaning in INSTRUCTION_MEANINGS.items():
                yield Suggestion(key, _STARTS[key], "mock", meaning)
