"""Renames a tool or an argument from an eval file, and follows a rename made in Python."""

import asyncio
from collections.abc import Iterable, Iterator
from pathlib import Path

from lsprotocol import types

from evalset_lsp.api.renaming import Search, Successor, Use, is_gone, successors, uses_in
from evalset_lsp.core.findings import Replacement
from evalset_lsp.core.markup import counted, listed, quoted
from evalset_lsp.formats.interface.tools import Inventory, Subject
from evalset_lsp.lsp.editor import Editor, View
from evalset_lsp.lsp.protocol_types import command, workspace_edit
from evalset_lsp.lsp.tools import Target, target_of, use_in
from evalset_lsp.lsp.transport import RequestError

_FIXED_RULES = ("unknown-tool", "unknown-argument")
_ECHO_POLLS, _ECHO_POLL_SECONDS = 600, 0.05


def rename(editor: Editor, use: Use, name: str) -> types.WorkspaceEdit | None:
    return answer_with(editor, replacements_for(editor, target_of(editor, use), name))


def replacements_for(editor: Editor, target: Target, name: str) -> list[Replacement]:
    from evalset_lsp.api.renaming_everywhere import rename_everywhere  # jedi is slow to import

    subject, inventory, search = target
    editor.files.refresh(changed=True)
    try:
        found, reaches_code, doubts = rename_everywhere(editor.analysis, search, subject, name)
    except ValueError as error:
        raise RequestError(str(error)) from None
    old = quoted(subject.name)
    if doubts:
        places = listed(dict.fromkeys(f"{each.path}:{each.line + 1}" for each in doubts), 8)
        message = f"{old} stays where it may mean something else. Check {places}."
        editor.tell(message, types.MessageType.Warning)
    elif found and not reaches_code and (inventory is None or inventory.gap):
        editor.tell(f"{old} is renamed in the eval files only. Its definition was not found.")
    return found


def answer_with(editor: Editor, replacements: list[Replacement]) -> types.WorkspaceEdit | None:
    if not replacements:
        return None
    paths = {each.path for each in replacements}
    versions = {path: editor.buffers[path].version for path in paths & editor.buffers.keys()}
    editor.spawn(_save_once_applied(editor, versions, without_unsaved_work(editor, replacements)))
    return workspace_edit(editor, None, elsewhere=replacements)


async def _save_once_applied(editor: Editor, versions: dict[Path, int], uris: list[str]) -> None:
    """A run reads the disk. A rename can carry no command, but the editor tells of its edit."""
    for _ in range(_ECHO_POLLS):
        await asyncio.sleep(_ECHO_POLL_SECONDS)
        if any(each.version != versions.get(p, each.version) for p, each in editor.buffers.items()):
            editor.notify("save", {"uris": uris})
            return


def without_unsaved_work(editor: Editor, replacements: list[Replacement]) -> list[str]:
    files = editor.files
    return [
        editor.uri(path)
        for path in dict.fromkeys(each.path for each in replacements)
        if files.read(path).rstrip().splitlines() == files.saved_text(path).rstrip().splitlines()
    ]


def fixes_in_file(
    editor: Editor, view: View, params: types.CodeActionParams
) -> Iterator[types.CodeAction]:
    """On a name that the agent does not have any more."""
    context, start = params.context, params.range.start
    shown = [each for each in context.diagnostics if each.code in _FIXED_RULES]
    positions = (start, *(each.range.start for each in shown))
    use = next(filter(None, (use_in(view, each) for each in positions)), None)
    inventory = view.file.tools.inventory() if use else None
    if not (use and inventory and is_gone(inventory, use.mention.subject)):
        return
    is_automatic = context.trigger_kind == types.CodeActionTriggerKind.Automatic
    if is_automatic and inventory.gap and not shown:
        return  # it may well be a tool that the source does not show
    subject, _, search = target_of(editor, use)
    found = successors(inventory, subject, _mentioned(search, subject))
    for action in _fixes(editor, search, found):
        action.diagnostics = shown or None
        yield action


def fixes_in_code(editor: Editor, target: Target) -> Iterator[types.CodeAction]:
    """On the definition that has the new name."""
    new, inventory, search = target
    if inventory:
        found = predecessors(inventory, _mentioned(search, new))
        yield from _fixes(editor, search, (each for each in found if each.new == new))


def predecessors(inventory: Inventory, mentioned: dict[Subject, None]) -> list[Successor]:
    return [each for old in mentioned for each in successors(inventory, old, mentioned)]


def _mentioned(search: Search, subject: Subject) -> dict[Subject, None]:
    uses = (use for file in search.related(subject) for use in uses_in(file, None))
    return dict.fromkeys(use.mention.subject for use in uses if use.mention.role != "prose")


def _fixes(
    editor: Editor, search: Search, found: Iterable[Successor]
) -> Iterator[types.CodeAction]:
    for old, new, _ in found:
        try:
            replacements = search.rename(old, new.name)
        except ValueError:
            continue
        files = len({each.location.path for each in replacements})
        title = (
            f"Rename {quoted(old.name)} to {quoted(new.name)} everywhere "
            f"({counted(len(replacements), 'place')} in {counted(files, 'file')})"
        )
        edit = workspace_edit(editor, None, elsewhere=replacements)
        uris = without_unsaved_work(editor, replacements)
        save = command("Save", "saveFiles", uris=uris) if editor.takes_notifications else None
        yield types.CodeAction(title, types.CodeActionKind.QuickFix, edit=edit, command=save)
