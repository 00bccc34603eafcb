"""The commands that add, list and remove sets, cases and evaluators."""

from collections.abc import Iterator
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, TypeVar

from lsprotocol import types
from lsprotocol.converters import get_converter
from pydantic import ConfigDict, create_model
from pygls.exceptions import JsonRpcException

from evalset_lsp.analysis.applying import write
from evalset_lsp.analysis.managing import Catalogue
from evalset_lsp.analysis.workspace import Workspace
from evalset_lsp.core.markup import one_line, printable
from evalset_lsp.document.text import Text
from evalset_lsp.formats.interface.evalfile import EvalFile
from evalset_lsp.formats.interface.listing import entry_json, render_entries
from evalset_lsp.formats.interface.plan import (
    Entry,
    ManageError,
    NewCase,
    NewEvaluator,
    NewSet,
    Plan,
    Request,
)
from evalset_lsp.lsp.arguments import Arguments
from evalset_lsp.lsp.editor import Editor
from evalset_lsp.lsp.publisher import Publisher
from evalset_lsp.lsp.reports import deliver
from evalset_lsp.lsp.status import id_span
from evalset_lsp.lsp.translation import edit_of
from evalset_lsp.lsp.transport import RequestError

_Request = TypeVar("_Request", bound=Request)


class _Arguments(Arguments):
    model_config = ConfigDict(extra="allow")  # the options of a request, which declares them

    kind: str | None = None
    evaluator: str | None = None
    judge: bool = False


def _request(kind: type[_Request], arguments: _Arguments, root: Path) -> _Request:
    declared: dict[str, Any] = {each.name: (each.type, each.default) for each in fields(kind)}
    model = create_model(kind.__name__, __base__=Arguments, **declared)
    options = model.parse({"draft": True} | arguments.model_dump())
    values = {name: getattr(options, name) for name in declared}
    values |= {name: root / value for name, value in values.items() if isinstance(value, Path)}
    return kind(**values)


async def answer(editor: Editor, publisher: Publisher, name: str, given: Any) -> Any:
    arguments = _Arguments.parse(given)
    if not arguments.uri:
        raise RequestError("This command needs the uri of a file or a folder.")
    editor.files.refresh(changed=True)

    def open_file(path: Path) -> EvalFile | None:
        view = editor.open(path)
        return view.file if view else None

    try:
        catalogue = Catalogue(editor.analysis, editor.path(arguments.uri), open_file)
        if name == "evaluatorTypes":
            return _types(catalogue, arguments.kind)
        if name.startswith("list"):
            return _list(editor, catalogue, name, arguments)
        plan = _plan(catalogue, name, arguments)
        if name == "removeEvaluator":
            plan = replace(plan, notes=[*plan.notes, *_removal_notes(editor, plan)])
        await apply_plan(editor, plan)
    except ManageError as error:
        raise RequestError(printable(str(error))) from None
    editor.files.refresh(changed=True)
    publisher.rescan()
    if plan.notes or plan.deleted or not plan.entries:
        editor.tell(" ".join([plan.message, *plan.notes]))
    if name.startswith(("add", "init")) and plan.entries and arguments.show is not False:
        reveal(editor, plan)
    entries = [_entry(editor, entry) for entry in plan.entries]
    return {"message": plan.message, "notes": list(plan.notes), "entries": entries}


def _given_set(catalogue: Catalogue) -> EvalFile:
    if catalogue.near is None:
        raise ManageError("This command needs an ADK, agents-cli or UiPath eval set.")
    return catalogue.near


def _plan(catalogue: Catalogue, name: str, arguments: _Arguments) -> Plan:
    root, near = catalogue.scope.root, catalogue.near
    if name == "addSet":
        return catalogue.manager(arguments.kind).add_set(_request(NewSet, arguments, root))
    if name == "init":
        request = _request(NewSet, arguments, root)
        request = replace(request, name=request.name or catalogue.first_set_name())
        return catalogue.manager(arguments.kind).init(request, judge=arguments.judge)
    if name == "addEvaluator":
        manager = catalogue.manager(arguments.kind, of_evaluators=True)
        into = near if near and near.is_runnable and manager.owns(near) else None
        return manager.add_evaluator(_request(NewEvaluator, arguments, root), into)
    if name == "removeEvaluator":
        key = arguments.evaluator or (near.path if near else None)
        if key is None:
            raise ManageError("No evaluator was named.")
        return catalogue.manager(of_evaluators=True).remove_evaluator(key)
    file = _given_set(catalogue)
    manager = catalogue.manager_of(file)
    if name == "addCase":
        return manager.add_case(file, _request(NewCase, arguments, root))
    if name == "removeSet":
        return manager.remove_set(file)
    if arguments.case_id is None:
        raise ManageError("No case was named.")
    return manager.remove_case(file, arguments.case_id)


def _types(catalogue: Catalogue, kind: str | None) -> list[dict[str, str]]:
    meanings = catalogue.manager(kind, of_evaluators=True).evaluator_types(kind)
    return [{"type": name, "description": meaning} for name, meaning in meanings.items()]


def _list(editor: Editor, catalogue: Catalogue, name: str, arguments: _Arguments) -> Any:
    if name == "listSets":
        noun, entries = "set", catalogue.sets()
    elif name == "listEvaluators":
        noun, entries = "evaluator", [*catalogue.manager(of_evaluators=True).evaluators()]
    else:
        file = _given_set(catalogue)
        noun, entries = "case", catalogue.manager_of(file).cases(file)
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
    if not _editor_deletes(editor):
        yield f"Undo will not bring back {plan.deleted[0].name}."
    try:  # a saved set may have a ref that its buffer has already lost
        saved = Catalogue(Workspace(lambda _: (), lambda _: None), plan.deleted[0])
        referring = saved.manager(of_evaluators=True).remove_evaluator(plan.deleted[0]).rewritten
    except ManageError:
        referring = plan.rewritten
    if unsaved := [each.path.name for each in referring if each.path in editor.buffers]:
        yield (
            f"Save {', '.join(unsaved)}: until then the refs are still on disk, where "
            "`uipath eval` refuses them."
        )


def _editor_deletes(editor: Editor) -> bool:
    operations = editor.can("workspace.workspace_edit.resource_operations") or ()
    return "delete" in operations and bool(editor.can("workspace.apply_edit"))


async def apply_plan(editor: Editor, plan: Plan) -> None:
    """Closed files are written here: left unsaved in an editor, they would break the next run."""
    in_buffers = [each for each in plan.rewritten if each.path in editor.buffers]
    handed_over = plan.deleted if _editor_deletes(editor) else ()
    steps: list[Any] = []
    for rewrite in in_buffers:
        buffer = editor.buffers[rewrite.path]
        edits = [
            types.TextEdit(_range(buffer.text, *each[:2]), each.text) for each in rewrite.edits
        ]
        document = types.OptionalVersionedTextDocumentIdentifier(buffer.uri, buffer.version)
        steps.append(types.TextDocumentEdit(document, edits))
    steps += [types.DeleteFile(editor.uri(path)) for path in handed_over]
    if steps and not editor.can("workspace.apply_edit"):
        raise ManageError("This editor lets no server edit an open file. Use the command line.")
    on_disk = replace(
        plan,
        rewritten=[each for each in plan.rewritten if each.path not in editor.buffers],
        deleted=() if handed_over else plan.deleted,
    )
    undo = write(on_disk)
    if steps and (reason := await _refusal(editor, edit_of(editor, steps), plan.message)):
        undo()
        raise ManageError(f"The editor did not apply the change: {reason}")


async def apply_offered(editor: Editor, given: Any) -> None:
    """The edit of a code action, for a client that takes only commands."""
    try:
        edit = get_converter().structure(given["edit"], types.WorkspaceEdit)
    except (ExceptionGroup, KeyError, TypeError):
        raise RequestError("The command's edit is wrong.") from None
    await apply_edit(editor, edit, "Quick fix")


async def apply_edit(editor: Editor, edit: types.WorkspaceEdit, label: str) -> None:
    if reason := await _refusal(editor, edit, label):
        raise RequestError(f"The editor did not apply the change: {reason}")


async def _refusal(editor: Editor, edit: types.WorkspaceEdit, label: str) -> str | None:
    try:
        result = await editor.workspace_apply_edit_async(
            types.ApplyWorkspaceEditParams(edit, one_line(label))
        )
    except JsonRpcException as error:
        return str(error)
    return None if result.applied else result.failure_reason or "it gave no reason."


def _range(text: Text, start: int, end: int) -> types.Range:
    return types.Range(*(types.Position(*text.position(offset)) for offset in (start, end)))


def reveal(editor: Editor, plan: Plan) -> None:
    entry = plan.entries[0]
    if not editor.can("window.show_document.support"):
        editor.tell(plan.message)
        return
    selection = None
    if not plan.created:
        # From the plan, since the editor may not have told us of its edit yet.
        text = plan.texts[entry.path]
        if file := editor.analysis.open(entry.path, text):
            index = [case.id for case in file.cases].index(entry.id)
            selection = _range(Text(text, editor.encoding), *id_span(file, index))
    editor.window_show_document(
        types.ShowDocumentParams(editor.uri(entry.path), take_focus=True, selection=selection)
    )
