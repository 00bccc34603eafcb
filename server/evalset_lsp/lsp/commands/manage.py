"""The commands that add, list and remove sets, cases and evaluators."""

from collections.abc import Iterator
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ConfigDict, Field, create_model

from evalset_lsp.analysis.formats import ANY_FORMAT
from evalset_lsp.analysis.managing import Catalogue
from evalset_lsp.analysis.workspace import Workspace
from evalset_lsp.core.markup import one_line
from evalset_lsp.formats.interface.evalfile import EvalFile
from evalset_lsp.formats.interface.listing import entry_json, render_entries
from evalset_lsp.formats.interface.manager import Manager
from evalset_lsp.formats.interface.plan import (
    Entry,
    ManageError,
    NewCase,
    NewEvaluator,
    NewSet,
    Plan,
    Request,
)
from evalset_lsp.lsp import registry
from evalset_lsp.lsp.commands.applying import apply_plan, editor_deletes, rescan
from evalset_lsp.lsp.commands.arguments import Arguments
from evalset_lsp.lsp.commands.showing import chosen, deliver, reveal
from evalset_lsp.lsp.editor import Editor

_Request = TypeVar("_Request", bound=Request)
_MAX_HEADERS = 12


class _Arguments(Arguments):
    model_config = ConfigDict(extra="allow")  # the options of a request, which declares them

    kind: str | None = None
    evaluator: str | None = None
    judge: bool = False


def _request(kind: type[_Request], arguments: _Arguments, catalogue: Catalogue) -> _Request:
    root = catalogue.scope.root
    declared: dict[str, Any] = {each.name: (each.type, each.default) for each in fields(kind)}
    model = create_model(kind.__name__, __base__=Arguments, **declared)
    options = model.parse({"draft": True} | arguments.model_dump())
    values = {name: getattr(options, name) for name in declared}
    values |= {name: root / value for name, value in values.items() if isinstance(value, Path)}
    return kind(**values)


@registry.command("addSet", _Arguments)
async def add_set(editor: Editor, arguments: _Arguments) -> Any:
    catalogue = _catalogue(editor, arguments)
    plan = catalogue.manager(arguments.kind).add_set(_request(NewSet, arguments, catalogue))
    return await _add(editor, plan, arguments)


@registry.command("init", _Arguments)
async def init(editor: Editor, arguments: _Arguments) -> Any:
    catalogue = _catalogue(editor, arguments)
    request = _request(NewSet, arguments, catalogue)
    request = replace(request, name=request.name or catalogue.first_set_name())
    plan = catalogue.manager(arguments.kind).init(request, judge=arguments.judge)
    return await _add(editor, plan, arguments)


@registry.command("listSets", _Arguments)
def list_sets(editor: Editor, arguments: _Arguments) -> Any:
    return _list(editor, "set", _catalogue(editor, arguments).sets(), arguments)


@registry.command("removeSet", _Arguments)
async def remove_set(editor: Editor, arguments: _Arguments) -> Any:
    manager, file = _given_set(_catalogue(editor, arguments))
    return await _change(editor, manager.remove_set(file))


@registry.command("addCase", _Arguments)
async def add_case(editor: Editor, arguments: _Arguments) -> Any:
    catalogue = _catalogue(editor, arguments)
    manager, file = _given_set(catalogue)
    plan = manager.add_case(file, _request(NewCase, arguments, catalogue))
    return await _add(editor, plan, arguments)


class _Importing(_Arguments):
    path: str
    columns: dict[str, str] = Field(default_factory=dict)
    encoding: str | None = None


@registry.command("importCases", _Importing)
async def import_cases(editor: Editor, arguments: _Importing) -> Any:
    from evalset_lsp.api import importing

    columns = dict(arguments.columns)
    while True:
        catalogue = _catalogue(editor, arguments)
        manager, file = _given_set(catalogue)
        path = catalogue.scope.root / arguments.path
        try:
            plan = importing.plan(manager, file, path, columns, arguments.encoding)
            break
        except importing.UnclearColumnError as error:
            choices = {one_line(each, 40): each for each in error.headers[:_MAX_HEADERS]}
            choices |= {} if error.field == "message" else {"None of them": ""}
            question = f"Which column of {path.name} holds the {error.field}?"
            answer = await chosen(editor, question, [*choices]) if choices else None
            if answer not in choices:
                raise
            columns[error.field] = choices[answer]
    return await _change(editor, plan, is_told=True)


@registry.command("listCases", _Arguments)
def list_cases(editor: Editor, arguments: _Arguments) -> Any:
    manager, file = _given_set(_catalogue(editor, arguments))
    return _list(editor, "case", manager.cases(file), arguments)


@registry.command("removeCase", _Arguments)
async def remove_case(editor: Editor, arguments: _Arguments) -> Any:
    manager, file = _given_set(_catalogue(editor, arguments))
    if arguments.case_id is None:
        raise ManageError("No case was named.")
    return await _change(editor, manager.remove_case(file, arguments.case_id))


@registry.command("addEvaluator", _Arguments)
async def add_evaluator(editor: Editor, arguments: _Arguments) -> Any:
    catalogue = _catalogue(editor, arguments)
    manager, near = catalogue.manager(arguments.kind, of_evaluators=True), catalogue.near
    into = near if near and near.is_runnable and manager.owns(near) else None
    plan = manager.add_evaluator(_request(NewEvaluator, arguments, catalogue), into)
    return await _add(editor, plan, arguments)


@registry.command("listEvaluators", _Arguments)
def list_evaluators(editor: Editor, arguments: _Arguments) -> Any:
    manager = _catalogue(editor, arguments).manager(of_evaluators=True)
    return _list(editor, "evaluator", [*manager.evaluators()], arguments)


@registry.command("removeEvaluator", _Arguments)
async def remove_evaluator(editor: Editor, arguments: _Arguments) -> Any:
    catalogue = _catalogue(editor, arguments)
    key = arguments.evaluator or (catalogue.near.path if catalogue.near else None)
    if key is None:
        raise ManageError("No evaluator was named.")
    plan = catalogue.manager(of_evaluators=True).remove_evaluator(key)
    return await _change(editor, replace(plan, notes=[*plan.notes, *_removal_notes(editor, plan)]))


@registry.command("evaluatorTypes", _Arguments)
def evaluator_types(editor: Editor, arguments: _Arguments) -> list[dict[str, str]]:
    manager = _catalogue(editor, arguments).manager(arguments.kind, of_evaluators=True)
    meanings = manager.evaluator_types(arguments.kind)
    return [{"type": name, "description": meaning} for name, meaning in meanings.items()]


def catalogue_at(editor: Editor, path: Path) -> Catalogue:
    return Catalogue(
        editor.analysis, path, lambda each: view.file if (view := editor.open(each)) else None
    )


def _catalogue(editor: Editor, arguments: _Arguments) -> Catalogue:
    editor.files.refresh(changed=True)
    return catalogue_at(editor, arguments.place(editor))


def _given_set(catalogue: Catalogue) -> tuple[Manager, EvalFile]:
    if catalogue.near is None:
        raise ManageError(f"This command needs an {ANY_FORMAT} eval set.")
    return catalogue.manager_of(catalogue.near), catalogue.near


async def _change(editor: Editor, plan: Plan, *, is_told: bool = False) -> Any:
    await apply_plan(editor, plan)
    rescan(editor)
    if is_told or plan.notes or plan.deleted or not plan.entries:
        editor.tell(" ".join([plan.message, *plan.notes]))
    entries = [_entry(editor, entry) for entry in plan.entries]
    return {"message": plan.message, "notes": list(plan.notes), "entries": entries}


async def _add(editor: Editor, plan: Plan, arguments: _Arguments) -> Any:
    answer = await _change(editor, plan)
    if plan.entries and arguments.show is not False:
        reveal(editor, plan)
    return answer


def _list(editor: Editor, noun: str, entries: list[Entry], arguments: _Arguments) -> Any:
    if arguments.show:
        text = render_entries(entries, noun, lambda path: path.name, markdown=True)
        deliver(editor, f"{noun}s.md", text, arguments)
    return [_entry(editor, entry) for entry in entries]


def _entry(editor: Editor, entry: Entry) -> dict[str, Any]:
    place = {"uri": editor.uri(entry.path), "label": one_line(entry.title)}
    return entry_json(entry, camel_case=True) | place


def _removal_notes(editor: Editor, plan: Plan) -> Iterator[str]:
    """The editor's undo reaches only open files, and a runner reads only saved ones."""
    closed = [each.path.name for each in plan.rewritten if each.path not in editor.buffers]
    if closed:
        yield (
            f"Undo will not bring its refs and criteria back to {', '.join(closed)}: "
            "a closed set is saved at once."
        )
    if not editor_deletes(editor):
        yield f"Undo will not bring back {plan.deleted[0].name}."
    try:  # a saved set may have a ref that its buffer has already lost
        saved = Catalogue(Workspace(lambda _: (), lambda _: None), plan.deleted[0])
        referring = saved.manager(of_evaluators=True).remove_evaluator(plan.deleted[0]).rewritten
    except ManageError:
        referring = plan.rewritten
    if unsaved := [each.path.name for each in referring if each.path in editor.buffers]:
        yield (
            f"Save {', '.join(unsaved)}: until then the refs are still on disk, where "
            "the runner refuses them."
        )
