"""The commands that examine a set's set-up, choose its config or its agent, or mend its bytes."""

import os
from pathlib import Path
from typing import Any

from lsprotocol import types

from evalset_lsp.api import doctor
from evalset_lsp.core.choices import record_choice
from evalset_lsp.core.files import BOM
from evalset_lsp.core.findings import NewFile, Replacement
from evalset_lsp.core.markup import one_line
from evalset_lsp.core.packages import installing
from evalset_lsp.core.writing import write_atomically
from evalset_lsp.document.text import Text
from evalset_lsp.formats.interface.evalfile import EvalFile
from evalset_lsp.formats.interface.setup import ChoiceKind, Choosable
from evalset_lsp.lsp import registry
from evalset_lsp.lsp.commands.applying import apply_edit
from evalset_lsp.lsp.commands.arguments import Arguments
from evalset_lsp.lsp.commands.showing import deliver, writing
from evalset_lsp.lsp.editor import Editor, View
from evalset_lsp.lsp.protocol_types import workspace_edit
from evalset_lsp.lsp.publisher import Publisher
from evalset_lsp.lsp.transport import RequestError


class _Arguments(Arguments):
    subject: ChoiceKind = "config"
    value: str | None = None
    save: bool = False


@registry.command("debuggerSteps", _Arguments)
def debugger_steps(editor: Editor, arguments: _Arguments) -> str:
    _look_again(editor)
    file = arguments.view(editor).file
    return str(installing(file.files, file.root, file.settings.python, "debugpy", is_tool=True))


@registry.command("configs", Arguments)
async def configs(editor: Editor, arguments: Arguments) -> list[str]:
    root = arguments.view(editor).file.root
    return sorted(str(f.path) for f in await _configs(editor) if f.path.is_relative_to(root))


@registry.command("removeBom", Arguments)
def remove_mark(editor: Editor, arguments: Arguments) -> None:
    path = arguments.view(editor).file.path
    saved = editor.files.saved_bytes(path).decode("utf-8", "surrogateescape")
    if saved.startswith(BOM):
        with writing(path):
            write_atomically(path, saved.removeprefix(BOM))
        _look_again(editor)


@registry.command("doctor", _Arguments)
async def examine(editor: Editor, arguments: _Arguments) -> dict[str, Any]:
    _look_again(editor)
    is_named = arguments.uri or arguments.uris
    named = arguments.views(editor) if is_named else await editor.shared(Publisher).views()
    views = [each for each in named if each.file.is_runnable]
    report = doctor.summary([doctor.examine(view.file) | {"uri": view.uri} for view in views])
    for each in report["sets"]:
        for fact in each["found"]:
            fact["label"] = editor.shortened(doctor.fact_line(fact))
        for lack in each["missing"]:
            lack |= {key: editor.shortened(lack[key]) for key in ("problem", "step")}
    text = editor.shortened(doctor.render(report, (editor.folders or [Path.cwd()])[0]))
    return report | deliver(editor, "doctor.txt", text, arguments)


@registry.command("choices", _Arguments)
async def choices(editor: Editor, arguments: _Arguments) -> list[dict[str, Any]]:
    view, choosable = await _choosable(editor, arguments)

    def entry(value: Path | str) -> dict[str, Any]:
        is_near = isinstance(value, Path) and value.anchor == view.file.root.anchor
        label = Path(os.path.relpath(value, view.file.root)).as_posix() if is_near else str(value)
        return {"label": one_line(label), "value": str(value), "current": value == current}

    current = choosable.current
    values = dict.fromkeys([*([current] if current else []), *sorted(choosable.values, key=str)])
    return [*map(entry, values), {"label": "Automatic", "value": None, "current": False}]


@registry.command("choose", _Arguments)
async def choose(editor: Editor, arguments: _Arguments) -> None:
    view, choosable = await _choosable(editor, arguments)
    path, setting, value = view.file.path, choosable.setting, arguments.value
    editor.choose(path, {k: v for k, v in editor.chosen.get(path, {}).items() if k != setting})
    saved = getattr(editor.analysis.settings(path), setting)
    if (saved and str(saved)) != (value or None):
        editor.choose(path, editor.chosen.get(path, {}) | {setting: value or None})
    if arguments.save:
        await _save(editor, view)


@registry.command("saveChoices", _Arguments)
async def save_choices(editor: Editor, arguments: _Arguments) -> None:
    _look_again(editor)
    await _save(editor, arguments.view(editor))


def _look_again(editor: Editor) -> None:
    editor.files.refresh(changed=True)
    editor.shared(Publisher).soon()


async def _configs(editor: Editor) -> list[EvalFile]:
    return [view.file for view in await editor.shared(Publisher).views() if view.file.is_config]


async def _choosable(editor: Editor, arguments: _Arguments) -> tuple[View, Choosable]:
    _look_again(editor)
    found, view = await _configs(editor), arguments.view(editor)
    own = [each for each in found if each.root == view.file.root]
    if (choosable := view.file.setup.choosable(arguments.subject, own)) is None:
        raise RequestError(f"A {view.file.kind} has no {arguments.subject} to choose.")
    return view, choosable


async def _save(editor: Editor, view: View) -> None:
    path, files = view.file.path, editor.files
    settings = editor.analysis.settings(path)
    wanted = {name: getattr(settings, name) for name in editor.chosen.get(path, ())}
    if not wanted:
        editor.tell(f"Nothing has been chosen for {path.name} that is not saved.")
        return
    files.refresh(changed=True)
    try:
        edit = record_choice(files, path, wanted)
        target = edit.path
        if target in editor.buffers and (change := workspace_edit(editor, None, elsewhere=[edit])):
            await apply_edit(editor, change, "Save the choice")
        else:
            _write(editor, edit)
    except ValueError as error:
        raise RequestError(str(error)) from None
    except OSError as error:
        raise RequestError(f"Cannot write {target}: {error.strerror or error}.") from None
    files.refresh(changed=True)
    editor.choose(path, {})
    settings = editor.analysis.settings(path)
    if target in editor.buffers:
        editor.tell(f"Save {target}, so that the command line gets the choice too.")
    elif outranked := [name for name, value in wanted.items() if getattr(settings, name) != value]:
        message = f'{target} is saved, but another "{outranked[0]}" setting applies to {path.name}.'
        editor.tell(message, types.MessageType.Warning)
    else:
        editor.tell(f"Saved the choice for {path.name} in {target}.")


def _write(editor: Editor, edit: NewFile | Replacement) -> None:
    if isinstance(edit, NewFile):
        write_atomically(edit.path, edit.text)
        return
    at = edit.location
    old = editor.files.read(at.path, keep_mark=True)
    text = Text(old.removeprefix(BOM))
    mark = len(old) - len(text.value)
    start, end = (
        mark + text.offset(at.line, at.column),
        mark + text.offset(at.end_line, at.end_column),
    )
    write_atomically(at.path, old[:start] + edit.text + old[end:], replacing=old)
