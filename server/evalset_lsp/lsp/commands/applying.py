"""Changes files for a command: through the editor if they are open, or else on disk."""

import asyncio
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from lsprotocol import types
from lsprotocol.converters import get_converter
from pygls.exceptions import JsonRpcException

from evalset_lsp.analysis.applying import write
from evalset_lsp.core.markup import one_line
from evalset_lsp.formats.interface.plan import (
    ManageError,
    Plan,
)
from evalset_lsp.lsp import registry
from evalset_lsp.lsp.commands.arguments import Arguments
from evalset_lsp.lsp.editor import Editor
from evalset_lsp.lsp.protocol_types import edit_of, text_range
from evalset_lsp.lsp.publisher import Publisher
from evalset_lsp.lsp.transport import RequestError

_POLL_SECONDS, _ECHO_SECONDS, _SAVE_SECONDS = 0.02, 2, 10


def editor_deletes(editor: Editor) -> bool:
    operations = editor.can("workspace.workspace_edit.resource_operations") or ()
    return "delete" in operations and bool(editor.can("workspace.apply_edit"))


async def apply_plan(editor: Editor, plan: Plan) -> None:
    """Closed files are written here: left unsaved in an editor, they would break the next run."""
    in_buffers = [each for each in plan.rewritten if each.path in editor.buffers]
    handed_over = plan.deleted if editor_deletes(editor) else ()
    steps: list[Any] = []
    for rewrite in in_buffers:
        buffer = editor.buffers[rewrite.path]
        edits = [
            types.TextEdit(text_range(buffer.text, *each[:2]), each.text) for each in rewrite.edits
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
    # Such as a config in another tab, where nobody would see that it needs saving.
    meant = {each.path for each in plan.entries}
    beside = [e.path for e in in_buffers if meant and e.path not in meant]
    clean = [editor.uri(path) for path in beside if not editor.has_unsaved_edits(path)]
    undo = write(on_disk)
    editor.files.refresh(changed=True)  # the edited buffers are checked against what was written
    if steps and (reason := await _refusal(editor, edit_of(editor, steps), plan.message)):
        undo()
        rescan(editor)
        raise ManageError(f"The editor did not apply the change: {reason}")
    if clean and not plan.deleted:
        editor.notify("save", {"uris": clean})


@registry.command("applyEdit", None)
async def apply_offered(editor: Editor, given: Any) -> None:
    """The edit of a code action, for a client that takes only commands."""
    try:
        edit = get_converter().structure(given["edit"], types.WorkspaceEdit)
    except (ExceptionGroup, KeyError, TypeError):
        raise RequestError("The command's edit is wrong.") from None
    await apply_edit(editor, edit, "Quick fix")


@registry.command("saveFiles", Arguments)
def save_files(editor: Editor, arguments: Arguments) -> None:
    """Follows the edit of a code action. The protocol has no request to save."""
    editor.notify("save", {"uris": arguments.uris})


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


async def carry_out(editor: Editor, plan: Plan) -> None:
    """Returns once the editor has told of the edit, which some do only after their answer."""
    buffers = editor.buffers
    versions = {path: buffers[path].version for path in plan.texts if path in buffers}
    await apply_plan(editor, plan)
    await _until(lambda: all(buffers[p].version != v for p, v in versions.items() if p in buffers))
    rescan(editor)


async def saved_to_disk(editor: Editor, paths: Sequence[Path]) -> list[Path]:
    """Has the editor save these. Returns those that it did not."""

    def unsaved() -> list[Path]:
        editor.files.refresh(changed=True)
        return list(filter(editor.has_unsaved_edits, paths))

    if unsaved() and editor.notify("save", {"uris": list(map(editor.uri, unsaved()))}):
        await _until(lambda: not unsaved(), _SAVE_SECONDS)
    return unsaved()


async def _until(condition: Callable[[], bool], seconds: float = _ECHO_SECONDS) -> None:
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        await asyncio.sleep(_POLL_SECONDS)


def rescan(editor: Editor) -> None:
    editor.files.refresh(changed=True)
    editor.shared(Publisher).rescan()
