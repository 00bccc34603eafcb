"""What a run is told of mocks, and what its result says of the tools that did or did not run."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from evalset_lsp.core.audience import worded
from evalset_lsp.core.errors import RunError
from evalset_lsp.core.markup import listed, quoted
from evalset_lsp.expectations.mocks import CaseMocks, fault
from evalset_lsp.formats.adk import mocks
from evalset_lsp.formats.adk.versions import KEYS_SINCE, upgrade_advice

if TYPE_CHECKING:
    from evalset_lsp.formats.adk.conversation import TurnView
    from evalset_lsp.formats.adk.files.evalset import EvalsetFile
    from evalset_lsp.results.model import CaseResult
    from evalset_lsp.worker.protocol import Behaviour, ToolResult

_HISTORY = "SessionInput.events"


@dataclass(frozen=True)
class Mocking:
    """As the worker's `Request` has it."""

    mocks: Mapping[str, CaseMocks] = field(default_factory=dict)
    tools_with_effects: Sequence[str] = ()
    random_tools: Sequence[str] = ()
    expected_results: Mapping[str, list[list[ToolResult]]] = field(default_factory=dict)
    simulated: Sequence[str] = ()


def mocking_of(file: EvalsetFile, indexes: Sequence[int], elsewhere: str | None) -> Mocking:
    """`elsewhere` names a way of running that no mock reaches. Raises `RunError`."""
    project, given, expected, simulated = file.project, {}, {}, []
    for index in indexes:
        view, name = file.view(file.case(index)), file.cases[index].id or ""
        for line in mocks.failed_mock_lines(view):
            raise RunError(
                f"{quoted(line.value)} in {quoted(name)} mocks nothing, so the tool would run. "
                'Write `mocks TOOL`, in a rubric of type "CHECK" for each tool.'
            )
        if view.history.items() and file.version.is_known:
            require_history(file, f"The case {quoted(name)} starts with earlier events")
        if found := mocks.case_mocks(view, project):
            given[name] = found
        if view.ref.field("conversation_scenario").value:
            simulated.append(name)
        if project.tools_with_effects:
            expected[name] = [_with_arguments(t, project.tools_with_effects) for t in view.turns]
    if elsewhere and (given or project.mock_tools):
        raise RunError(
            f"Tools cannot be mocked, nor confirmations answered, {elsewhere}. Nothing ran."
        )
    conducts = {name: tool.conduct for name, tool in project.every_tool.items()}
    random = [name for name, each in conducts.items() if each.is_random or each.reads_the_clock]
    return Mocking(given, list(project.tools_with_effects), random, expected, simulated)


def _with_arguments(turn: TurnView, tools: Iterable[str]) -> list[ToolResult]:
    """The results of these tools, where it is clear which expected call each belongs to."""
    paired: list[ToolResult] = []
    for name in tools:
        calls = [each.args.value or {} for each in turn.calls if each.name.text == name]
        results = [each.response.value for each in turn.results if each.name.text == name]
        if len(calls) == len(results) and all(
            isinstance(r, dict) and not fault(r) for r in results
        ):
            pairs = zip(calls, results, strict=True)
            paired += [{"name": name, "args": args, "response": each} for args, each in pairs]
    return paired


def require_history(file: EvalsetFile, what: str) -> None:
    if not file.version.has_key(_HISTORY):
        raise RunError(
            f"{what}, and ADK {file.version.text} cannot seed those. "
            + upgrade_advice(KEYS_SINCE[_HISTORY])
        )


def real_effects_notice(file: EvalsetFile, indexes: Iterable[int]) -> list[str]:
    names = mocks.unmocked_effects(file, indexes)
    told = (f"{name} ({file.project.tools_with_effects[name].what})" for name in names)
    return [f"Not mocked, so run for real if called: {listed(told, 8)}."] if names else []


def results_of(behaviour: Behaviour) -> list[list[ToolResult]]:
    """By turn. Of an earlier version's run, only those that the session's events show."""
    if "results" in behaviour:
        return behaviour["results"]
    from evalset_lsp.formats.adk.sessions import results_by_turn

    return results_by_turn(behaviour.get("session", {}).get("events", []))


def effects_in(behaviours: Sequence[Behaviour]) -> list[list[ToolResult]]:
    """By turn, the calls that have changed the world in any of these."""
    turns = itertools.zip_longest(*map(results_of, behaviours), fillvalue=[])
    return [
        [call for each in turn for call in each if call["has_effect"] and call["source"] == "tool"]
        for turn in turns
    ]


def with_tools_named(result: CaseResult, behaviours: Iterable[Behaviour]) -> CaseResult:
    calls = [call for each in behaviours for turn in each.get("results", ()) for call in turn]

    def named(source: str, *, with_effect: bool = False) -> list[str]:
        own = (each for each in calls if each["source"] == source)
        return list(dict.fromkeys(e["name"] for e in own if e["has_effect"] or not with_effect))

    result.mocked_tools, result.real_effects = named("mock"), named("tool", with_effect=True)
    result.served_tools = named("earlier")
    if names := listed(map(quoted, result.served_tools)):
        how = worded(shell=" --with-effects runs it in a replay.")
        result.notes = result.notes | {
            "effect not repeated": f"{names} did not run again, since that would change the "
            f"world. The earlier result was served.{how}"
        }
    return result
