"""The commands behind the case panel: its pages, and the edits that it offers."""

from dataclasses import fields
from typing import Any

from lsprotocol import types
from pydantic import BaseModel, Field

from evalset_lsp.api import case_edits
from evalset_lsp.document.cursor import path_at
from evalset_lsp.document.nodes import JsonPath
from evalset_lsp.formats.interface.viewing import CaseEdit, EditKind
from evalset_lsp.lsp import registry
from evalset_lsp.lsp.commands.applying import carry_out
from evalset_lsp.lsp.conversations import require_talk
from evalset_lsp.lsp.editor import Editor, View
from evalset_lsp.lsp.panel.pages import page
from evalset_lsp.lsp.panel.source import Place, case_place, revision
from evalset_lsp.lsp.transport import RequestError


class _Position(BaseModel):
    line: int = Field(ge=0)
    character: int = Field(ge=0)


class _Asked(Place):
    position: _Position | None = None  # of the cursor, which then decides the case and the turn
    talk: bool = False  # the user is about to type a message


@registry.command("showPanel", _Asked)
def show_panel(editor: Editor, asked: _Asked) -> None:
    view = asked.view(editor)
    file, place = view.file, _at_cursor(view, asked)[0]
    if not file.is_runnable:
        raise RequestError(f"{file.path.name} is not a set of cases.")
    if asked.talk:
        if (index := place.case_in(file)) is None and not place.is_new:
            raise RequestError("There is no case at the cursor.")
        require_talk(file, index)
    editor.notify("showPanel", {"place": place.dumped(), "talk": asked.talk})


@registry.command("panel", _Asked)
def panel(editor: Editor, asked: _Asked) -> dict[str, Any] | None:
    view = editor.view(asked.uri) if asked.uri else None
    if view is None or not view.file.is_runnable:
        return None
    with editor.pacing.patient():
        return page(editor, view, *_at_cursor(view, asked))


def _at_cursor(view: View, asked: _Asked) -> tuple[Place, JsonPath | None]:
    """With the path within the case. What was chosen on a page stays while the cursor is there."""
    if asked.position is None:
        return asked, None
    line = asked.position.line
    offset, text = view.offset(types.Position(line, asked.position.character)), view.text.value
    if text[offset : offset + 1] in (" ", "\t"):  # in the indentation, the line's text is meant
        offset = len(text) - len(text[offset:].lstrip(" \t"))
    path = path_at(view.file.document, offset + (text[offset : offset + 1] == "{"))
    if (found := view.file.place(path)).case is None:
        return asked.model_copy(update={"case_id": None, "index": None, "is_new": False}), None
    place = case_place(view, found.case)
    place.repetition = asked.repetition if asked.case_id == place.case_id else None
    return place, found.inner


class _Editing(Place):
    kind: EditKind
    tool: str | None = None
    call: int | None = Field(default=None, ge=0)
    made: int | None = Field(default=None, ge=0)
    argument: str | None = None
    text: str = ""
    revision: str | None = None


@registry.command("editCase", _Editing)
async def edit_case(editor: Editor, asked: _Editing) -> dict[str, Any]:
    editor.files.refresh(changed=True)
    view = asked.view(editor)
    file = view.file
    if (index := asked.case_in(file)) is None:
        raise RequestError("The set no longer has this case.")
    if asked.revision not in (None, revision(file, index, editor.scores.of(file).get(index))):
        raise RequestError("The case or its result has changed. Look at it again.")
    edit = CaseEdit(**{each.name: getattr(asked, each.name) for each in fields(CaseEdit)})
    plan = case_edits.plan(editor.scores, file, index, edit, asked.repetition)
    await carry_out(editor, plan)
    status, made = " ".join([plan.message, *plan.notes]), plan.entries[0].id
    if asked.revision is None:  # from a code action, which has no panel to say it
        editor.tell(status)
    is_copy = made != file.cases[index].id
    return {"status": status, "place": {"uri": view.uri, "caseId": made} if is_copy else None}
