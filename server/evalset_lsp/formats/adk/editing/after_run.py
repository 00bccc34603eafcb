"""Ties a run's results to checks and matchers: where one failed, and which to add."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterator
from typing import TYPE_CHECKING

from evalset_lsp.core.findings import Fix, fix
from evalset_lsp.core.markup import listed, quoted
from evalset_lsp.document.edits import Put
from evalset_lsp.document.nodes import JsonPath
from evalset_lsp.document.ref import Ref
from evalset_lsp.expectations import matchers
from evalset_lsp.expectations.mocks import is_held_back
from evalset_lsp.formats.adk.conversation import CaseView, TurnView, check_lines
from evalset_lsp.formats.adk.editing.call_edits import can_forbid, where_to_forbid
from evalset_lsp.formats.adk.editing.enabling import in_force
from evalset_lsp.formats.adk.editing.loosening import Origins, Volatile, loosened
from evalset_lsp.formats.adk.metrics import CALLS, CHECKS
from evalset_lsp.formats.adk.mocks import is_mocked, seems_the_tools
from evalset_lsp.formats.adk.project import Project
from evalset_lsp.worker.credentials import MARK

if TYPE_CHECKING:
    from evalset_lsp.results.alignment import Step
    from evalset_lsp.results.failures import Failure
    from evalset_lsp.results.model import CaseResult, TurnResult


def failure_path(view: CaseView, failure: Failure) -> JsonPath | None:
    if failure.rubric is None:
        return None
    if failure.subject == "state":
        return view.final_state.key(failure.rubric).path
    turns = [] if failure.turn is None else view.turns[failure.turn : failure.turn + 1]
    lines = (line for owner in (*(t.ref for t in turns), view.ref) for line in check_lines(owner))
    named = (line for line in lines if line.rubric.field("rubric_id").text == failure.rubric)
    return next((line.text.path for line in named), None)


def actions(view: CaseView, path: JsonPath, result: CaseResult, project: Project) -> Iterator[Fix]:
    """For the turn that `path` lies in, or from the case's id for every turn."""
    from evalset_lsp.results.alignment import align

    ran = [(turn, align(actual)) for turn, actual in _turns_at(view, path, result)]
    if not ran:
        return
    yield from _loosen(ran, project, Origins.of(view, project, result.turns))
    forbidden = {}
    for turn, steps in ran:
        for name in (s.actual.name for s in steps if s.kind == "extra" and s.actual):
            if can_forbid(view, turn, name) and all(c.name.text != name for c in turn.calls):
                owner, scope = where_to_forbid(view, turn, name)
                forbidden[name, scope] = owner
    for (name, scope), owner in forbidden.items():
        if edit := in_force(project, CHECKS):
            title = f"Forbid this call: never call {quoted(name)} in {scope}"
            yield edit.fix(title, view.add_check(owner, f"never calls {name}"))


def _turns_at(
    view: CaseView, path: JsonPath, result: CaseResult
) -> Iterator[tuple[TurnView, TurnResult]]:
    index = view.turn_index(path)
    if index is not None or path in ((), view.id.path):
        for number, (turn, actual) in enumerate(zip(view.turns, result.turns, strict=False)):
            if index in (None, number) and turn.user_text.split() == actual.user_text.split():
                yield turn, actual


def results_to_keep(
    view: CaseView, path: JsonPath, result: CaseResult, project: Project
) -> Iterator[Fix]:
    """For a tool that has been mocked since it last ran."""
    if view.turn_index(path) is not None:
        for turn, actual in _turns_at(view, path, result):
            yield from _results_to_keep(view, turn, actual, project)


def _results_to_keep(
    view: CaseView, turn: TurnView, actual: TurnResult, project: Project
) -> Iterator[Fix]:
    from evalset_lsp.store.restoring import withheld

    lacking = {each.name for each in actual.trace if each.kind == "result"}
    lacking -= {each.name for each in actual.trace if each.kind == "refused"}
    lacking -= {each.name.text for each in turn.results}
    for name in sorted(e for e in lacking if e and is_mocked(e, view, turn, project)):
        texts = (each.text for each in actual.trace if (each.kind, each.name) == ("result", name))
        with contextlib.suppress(ValueError):  # it raised, or is too long to be shown whole
            responses = [each for each in map(json.loads, texts) if not is_held_back(each)]
            responses = [each for each in responses if seems_the_tools(name, each, project)]
            if responses and not withheld("", responses) and not turn.events.present:
                kept = [each.value for each in turn.result_list.items()]
                kept += [{"name": name, "response": each} for each in responses]
                title = f"Mock {quoted(name)} with its result from the last run"
                yield fix(title, Put(turn.result_list.path, kept))


def _loosen(
    ran: list[tuple[TurnView, list[Step]]], project: Project, origins: Origins
) -> Iterator[Fix]:
    puts, reasons = [], []
    for turn, steps in ran:
        for step in (each for each in steps if each.kind == "arguments"):
            call = (
                turn.calls[step.index]
                if step.index is not None and step.index < len(turn.calls)
                else None
            )
            if not (call and step.actual and call.name.text == step.actual.name):
                continue
            for found in loosened(step.actual, (), project, origins, True).replaced:
                written = call.args.at(found.path)
                if _differs_by_chance(written, found, origins):
                    puts.append(Put(written.path, found.matcher))
                    reasons.append(f"{quoted(found.name)} ({found.why.partition(' ')[2]})")
    if puts and (edit := in_force(project, CALLS)):
        yield edit.fix(f"Replace {listed(dict.fromkeys(reasons))} with a matcher", *puts)


def _differs_by_chance(written: Ref, found: Volatile, origins: Origins) -> bool:
    """An expected value of another shape, or one that the case gives, shows a real fault."""
    value = written.value
    if not written.present or value == found.value or matchers.matcher_name(value):
        return False
    is_given = "$any" not in found.matcher and str(value) in origins.written
    return matchers.matches(found.matcher, value) and not is_given and MARK not in str(found.value)
