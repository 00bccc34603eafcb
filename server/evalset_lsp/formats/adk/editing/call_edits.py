"""Edits that start from one call or reply of a case, whether or not it passes."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from evalset_lsp.core.markup import quoted
from evalset_lsp.document.edits import Change, Insert, Put, Remove
from evalset_lsp.document.nodes import JsonPath
from evalset_lsp.document.ref import Ref
from evalset_lsp.expectations.check_lines import DECISIONS, Check, is_tool_name, parsed
from evalset_lsp.expectations.matchers import FRAMEWORK_CALLS, matcher_name
from evalset_lsp.expectations.mocks import STEERING_TOOLS
from evalset_lsp.formats.adk.conversation import CaseView, TurnView, check_lines
from evalset_lsp.formats.adk.editing.copies import failing_copy
from evalset_lsp.formats.adk.editing.enabling import in_force
from evalset_lsp.formats.adk.editing.enforcing import changed, enforce
from evalset_lsp.formats.adk.files.evalset import EvalsetFile
from evalset_lsp.formats.adk.metrics import CALLS, CHECKS
from evalset_lsp.formats.adk.mocks import is_mocked
from evalset_lsp.formats.adk.rules.mocks import sample_result
from evalset_lsp.formats.interface.editing import Offer
from evalset_lsp.formats.interface.plan import ConfigEdit, Entry, ManageError, Plan, Rewrite
from evalset_lsp.formats.interface.viewing import CaseEdit, EditKind

_ANY = {"$any": True}
_REQUIRING = ("calls", "before", *DECISIONS)


def kinds(file: EvalsetFile, view: CaseView, number: int | None, tool: str | None) -> set[EditKind]:
    turn = None if number is None else view.turns[number]
    found: set[EditKind] = {"loosen"} if turn and tool else set()
    if view.turn_type is not TurnView or (tool and not is_tool_name(tool)):
        return found
    if tool is None:
        return {"require", "forbid"}
    if can_forbid(view, turn, tool):
        found.add("forbid")
    if turn and tool not in STEERING_TOOLS:
        has_result = any(each.name.text == tool for each in turn.results)
        found.add("fail")
        found |= set() if has_result and is_mocked(tool, view, turn, file.project) else {"mock"}
    return found


def can_forbid(view: CaseView, turn: TurnView | None, tool: str) -> bool:
    lines = (*check_lines(view.ref), *(check_lines(turn.ref) if turn else ()))
    can_name = view.turn_type is TurnView and is_tool_name(tool) and tool not in FRAMEWORK_CALLS
    return can_name and all(each.check != Check("never", (tool,)) for each in lines)


def where_to_forbid(view: CaseView, turn: TurnView | None, tool: str) -> tuple[Ref, str]:
    """The whole case, unless another turn expects the tool. With that in words."""
    others = (each for each in view.turns if each is not turn)
    if turn and any(call.name.text == tool for each in others for call in each.calls):
        return turn.ref, f"turn {int(turn.ref.name) + 1}"
    return view.ref, "this case"


def offers(file: EvalsetFile, view: CaseView, path: JsonPath) -> Iterator[Offer]:
    """For the expected call that `path` lies in."""
    number = view.turn_index(path)
    for position, call in enumerate(() if number is None else view.turns[number].calls):
        if (tool := call.name.text) and path[: len(call.ref.path)] == call.ref.path:
            about = {"caseId": view.id.text, "turn": number, "tool": tool, "call": position}
            possible = kinds(file, view, number, tool)
            strict = [each for each in call.args.members() if each.value != _ANY]
            here = [each for each in strict if path[: len(each.path)] == each.path]
            for each in () if matcher_name(call.args.value) else here or strict:
                loosen = about | {"kind": "loosen", "argument": each.name}
                yield Offer(f"Loosen {quoted(each.name)}: allow any value", "editCase", loosen)
            for kind in (each for each in ("forbid", "mock") if each in possible):
                yield Offer(f"{kind.title()} {quoted(tool)}", "editCase", about | {"kind": kind})


def plan(
    file: EvalsetFile, index: int, edit: CaseEdit, results: Callable[[], Sequence[Any]]
) -> Plan:
    view, tool = file.view(file.case(index)), edit.tool or ""
    turn = None if edit.turn is None else view.turns[edit.turn]
    if edit.kind == "fail" and edit.turn is not None:
        copy = failing_copy(file, view, edit.turn, tool)
        name, insert = copy[view.id.name], Insert(file.case_path(index)[:-1], copy, index + 1)
        return Plan(
            f"Added {quoted(name)}, in which {quoted(tool)} fails. Run it, and accept or "
            "correct what the agent does.",
            [Entry(name, None, file.path)],
            rewritten=[Rewrite.of(file.path, file.document, insert)],
        )
    config, notes = ConfigEdit(), list[str]()
    if edit.kind == "mock" and turn:
        message, case = _mocked(file, view, turn, tool, results())
    elif edit.kind == "loosen" and turn:
        _in_force(file, CALLS)
        message, case = _loosened(view, turn, edit)
        needed = enforce(file, {index: case})
        case, config, notes = (
            changed(case, needed.changes.get(index, ())),
            needed.config,
            [*needed.notes],
        )
    else:
        config = _in_force(file, CHECKS)
        message, case = _forbidden(file, view, turn, tool) if tool else _worded(view, turn, edit)
    rewrite = Rewrite.of(file.path, file.document, Put(file.case_path(index), case))
    entry = Entry(view.id.text, None, file.path)
    return Plan(message, [entry], rewritten=[rewrite]).along_with(config, *notes)


def _in_force(file: EvalsetFile, metric: str) -> ConfigEdit:
    if (edit := in_force(file.project, metric)) is None:
        raise ManageError("This needs ADK 1.24 or newer, and a config that can be read.")
    return edit


def _loosened(view: CaseView, turn: TurnView, edit: CaseEdit) -> tuple[str, Any]:
    calls = () if edit.call is None else turn.calls[edit.call :]
    if not calls or not (argument := calls[0].args.key(edit.argument or "")).present:
        raise ManageError("The case does not expect this argument. Accept the call first.")
    message = f"{quoted(argument.name)} may now have any value."
    return message, changed(view.ref.value, [Put(argument.path, _ANY)])


def _forbidden(
    file: EvalsetFile, view: CaseView, turn: TurnView | None, tool: str
) -> tuple[str, Any]:
    """What requires the call goes, or the case could never pass. Its mock stays, for safety."""
    owner, scope = where_to_forbid(view, turn, tool)
    owners = [view.ref, *(each.ref for each in view.turns)] if owner is view.ref else [owner]
    gone = [call.ref.path for call in (turn.calls if turn else ()) if call.name.text == tool]
    # A call among events stands in a part of its own.
    gone = [path if isinstance(path[-1], int) else path[:-1] for path in gone]
    gone += [
        line.rubric.path
        for each in owners
        for line in check_lines(each)
        if line.check and line.check.kind in _REQUIRING and line.check.tools[0] == tool
    ]
    shorter = Ref(changed(view.ref.value, [Remove(path) for path in reversed(gone)]))
    line = file.view(shorter).add_check(shorter.at(owner.path), f"never calls {tool}")
    rest = ", and no longer expected" if gone else ""
    return f"{quoted(tool)} is forbidden in {scope}{rest}.", changed(shorter.value, [line])


def _worded(view: CaseView, turn: TurnView | None, edit: CaseEdit) -> tuple[str, Any]:
    verb = "contains" if edit.kind == "require" else "does not contain"
    if not (edit.text.strip() and parsed(line := f'reply {verb} "{edit.text}"')):
        raise ManageError("Give the words, in one line.")
    added = view.add_check(turn.ref if turn else view.ref, line)
    return f"Added the check {line}.", changed(view.ref.value, [added])


def _mocked(
    file: EvalsetFile, view: CaseView, turn: TurnView, tool: str, results: Sequence[Any]
) -> tuple[str, Any]:
    project, message = file.project, f"{quoted(tool)} is mocked in turn {int(turn.ref.name) + 1}"
    changes: list[Change] = []
    if any(each.name.text == tool for each in turn.results):
        message += ", with the result that the case has."
    else:
        message += ", with its last result." if results else ". Fill in its result."
        times = sum(call.name.text == tool for call in turn.calls) or 1
        responses = results or [sample_result(project.every_tool.get(tool))] * times
        changes += [turn.add_result(tool, each) for each in responses]
    if not is_mocked(tool, view, turn, project):
        changes.append(view.add_check(turn.ref, f"mocks {tool}"))
    return message, changed(view.ref.value, changes)
