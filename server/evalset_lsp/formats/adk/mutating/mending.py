"""Writes the remedies for survivors into their cases, the config and the settings."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from evalset_lsp.document.edits import Change, Put
from evalset_lsp.document.ref import Ref, leaves, replaced
from evalset_lsp.expectations.check_lines import is_for_checks
from evalset_lsp.expectations.matchers import FRAMEWORK_CALLS, in_any_order, matcher_name, matches
from evalset_lsp.expectations.mocks import STEERING_TOOLS
from evalset_lsp.formats.adk.conversation import CaseView, TurnView, check_lines
from evalset_lsp.formats.adk.editing.enabling import Strictness, in_force
from evalset_lsp.formats.adk.editing.enforcing import changed, enforce
from evalset_lsp.formats.adk.editing.loosening import Origins, loosened
from evalset_lsp.formats.adk.files.evalset import EvalsetFile
from evalset_lsp.formats.adk.metrics import CALLS
from evalset_lsp.formats.adk.mutating.subject import AddLine, CompareCalls, ExpectState
from evalset_lsp.formats.adk.project import Project
from evalset_lsp.formats.interface.mutating import Mending, Remedy
from evalset_lsp.formats.interface.plan import ConfigEdit
from evalset_lsp.formats.interface.setting_edits import setting_edit
from evalset_lsp.formats.interface.wrong_values import mentions
from evalset_lsp.results.model import CaseResult, ToolCall, TurnResult
from evalset_lsp.store.restoring import withheld

_ANY = {"$any": True}


def mending(
    file: EvalsetFile, remedies: Mapping[int, Sequence[Remedy]], passes: Mapping[int, CaseResult]
) -> Mending:
    project, every = file.project, [each for own in remedies.values() for each in own]
    compared = [each for each in every if isinstance(each, CompareCalls)]
    strict = Strictness(
        checks=any(isinstance(each, AddLine) and is_for_checks(each.line) for each in every),
        calls=bool(compared),
        arguments=any(each.with_arguments for each in compared),
    )
    # Once arguments count, they do in every case, so those that list none need theirs.
    is_new = strict.calls and (strict.arguments or not project.trajectory)
    fills_all = is_new and not project.compares_arguments
    values = {}
    for index in passes if fills_all else remedies:
        own = remedies.get(index, ())
        value = _tightened(file, file.case(index).value, own, passes[index], fills_all)
        if own or value != file.case(index).value:
            values[index] = value
    needed = enforce(file, values, strict)
    changes = [
        Put(file.case_path(index), changed(value, needed.changes.get(index, ())))
        for index, value in values.items()
    ]
    setting = ConfigEdit()
    if any(isinstance(each, ExpectState) for each in every) and not project.compares_state:
        setting = setting_edit(file.files, file.path, {"compare_final_state": True}, for_all=False)
    return Mending(changes, needed.config + setting, needed.notes)


def _tightened(
    file: EvalsetFile, case: Any, remedies: Sequence[Remedy], result: CaseResult, fills_all: bool
) -> Any:
    view, project = file.view(Ref(case)), file.project
    origins = Origins.of(view, project, result.turns)
    named = {each.turn for each in remedies if isinstance(each, CompareCalls)}
    for number, (turn, ran) in enumerate(zip(view.turns, result.turns, strict=False)):
        if number in named or (fills_all and turn.calls):
            made = [call for call in ran.actual_calls if call.name not in FRAMEWORK_CALLS]
            case = changed(case, [*_expect(turn, made, project, origins)])
            if _can_be_lenient(view, turn, project):
                remedies = [*remedies, AddLine("", f"match_type {_match_type(ran)}", number)]
    for each in remedies:
        case = changed(case, [*_write(file.view(Ref(case)), each, project, origins)])
    return case


def _can_be_lenient(view: CaseView, turn: TurnView, project: Project) -> bool:
    """A turn that listed no calls has so far allowed any, so it goes on allowing more."""
    is_open = not (turn.call_list.present or turn.is_recorded or project.match_type(view, turn))
    return is_open and view.turn_type is TurnView and in_force(project, CALLS) is not None


def _match_type(ran: TurnResult) -> str:
    """Calls in one answer, and those of several agents, may come in another order next time."""
    steps = [each for each in ran.trace if each.kind in ("call", "result") and not each.depth]
    at_once = any(a.kind == b.kind == "call" for a, b in itertools.pairwise(steps))
    authors = {each.author for each in steps if each.name not in STEERING_TOOLS}
    return "ANY_ORDER" if at_once or len(authors) > 1 else "IN_ORDER"


def _expect(
    turn: TurnView, made: list[ToolCall], project: Project, origins: Origins
) -> Iterator[Change]:
    """What the turn has written stays. Only what it leaves open is filled in."""
    if not (turn.call_list.present or turn.is_recorded):
        calls = [turn.call_value(each.name, _steady(each, project, origins)) for each in made]
        yield turn.put_calls(calls)
    written: list[Any] = [call.args.value if call.args.is_object else {} for call in turn.calls]
    fits = [
        [n for n, each in enumerate(made) if each.name == call.name.text and _has(each, args)]
        for call, args in zip(turn.calls, written, strict=True)
    ]
    for number, index in in_any_order(fits).items():
        if not matcher_name(written[index]):
            args = _steady(made[number], project, origins) | written[index]
            yield Put(turn.calls[index].args.path, args)


def _has(call: ToolCall, args: dict[str, Any]) -> bool:
    sent = call.args or {}
    is_part = all(key in sent and matches(value, sent[key]) for key, value in args.items())
    return is_part or matches(args, sent)


def _steady(call: ToolCall, project: Project, origins: Origins) -> Any:
    """Its arguments, with matchers for ids, times, secrets and the model's own words."""
    can_match = in_force(project, CALLS) is not None
    args = loosened(call, (), project, origins, True).args if can_match else call.args or {}
    for leaf in leaves(Ref(call.args or {})):
        is_prose = " " in (leaf.text or "") and not mentions(origins.written, leaf.value)
        if (can_match and is_prose) or withheld("", {leaf.name: leaf.value}):
            args = replaced(args, leaf.path, _ANY)
    return args


def _write(view: CaseView, remedy: Remedy, project: Project, origins: Origins) -> Iterator[Change]:
    if isinstance(remedy, AddLine):
        owner = view.ref if remedy.turn is None else view.turns[remedy.turn].ref
        if all(each.text.text != remedy.line for each in check_lines(owner)):
            yield view.add_check(owner, remedy.line)
    elif isinstance(remedy, ExpectState):
        written = view.final_state.key(remedy.key)
        state = ToolCall(name="", args={remedy.key: remedy.value})
        if not written.present:
            yield Put(written.path, loosened(state, (), project, origins, False).args[remedy.key])
