"""Renames a tool or an argument in the eval files. Python is left to its own server."""

from collections.abc import Iterable, Iterator

from lsprotocol import types

from evalset_lsp.api.renaming import (
    Search,
    Successor,
    Use,
    definitions,
    is_gone,
    successors,
    uses_in,
)
from evalset_lsp.core.markup import counted, quoted
from evalset_lsp.formats.interface.tools import Inventory, Subject
from evalset_lsp.lsp.editor import Editor, View
from evalset_lsp.lsp.protocol_types import workspace_edit
from evalset_lsp.lsp.tools import Target, target_of, use_in
from evalset_lsp.lsp.transport import RequestError

_FIXED_RULES = ("unknown-tool", "unknown-argument")


def rename(editor: Editor, use: Use, name: str) -> types.WorkspaceEdit | None:
    subject, inventory, search = target_of(editor, use)
    edit = edit_for(editor, search, subject, name)
    if edit and (places := definitions(inventory, subject)):
        editor.tell(
            f"{quoted(subject.name)} is renamed in the eval files only. Rename it in "
            f"{places[0].path.name} too."
        )
    return edit


def edit_for(
    editor: Editor, search: Search, subject: Subject, name: str
) -> types.WorkspaceEdit | None:
    try:
        replacements = search.rename(subject, name)
    except ValueError as error:
        raise RequestError(str(error)) from None
    return workspace_edit(editor, None, elsewhere=replacements) if replacements else None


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
    uses = (use for file in search.related(subject) for use in uses_in(file))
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
        yield types.CodeAction(title, types.CodeActionKind.QuickFix, edit=edit)
