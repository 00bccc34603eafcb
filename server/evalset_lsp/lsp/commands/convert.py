"""The command that converts a set to another format, after listing what would be lost."""

from typing import Any

from evalset_lsp.core.markup import plain, printable
from evalset_lsp.formats.interface.plan import ManageError, Plan
from evalset_lsp.lsp import registry
from evalset_lsp.lsp.commands.applying import apply_plan, rescan
from evalset_lsp.lsp.commands.arguments import Arguments
from evalset_lsp.lsp.commands.manage import catalogue_at
from evalset_lsp.lsp.commands.showing import confirmed, deliver, reveal
from evalset_lsp.lsp.editor import Editor


class _Arguments(Arguments):
    dry_run: bool = False
    confirm: bool = True


@registry.command("convert", _Arguments)
async def convert(editor: Editor, arguments: _Arguments) -> Any:
    def plan() -> Plan:
        editor.files.refresh(changed=True)
        file = arguments.view(editor).file
        catalogue = catalogue_at(editor, file.path)
        return catalogue.conversion(file.root / arguments.path if arguments.path else None)

    planned = plan()
    target, is_wanted = planned.created[0].path, not arguments.dry_run
    if arguments.dry_run or arguments.confirm:
        lines = [f"# What {plain(target.name)} cannot hold\n"]
        lines += [f"- {plain(each)}" for each in planned.notes]
        deliver(editor, "convert.md", "\n".join(lines) + "\n", arguments)
    if is_wanted and arguments.confirm:
        question = f"Write {target.name}? The original stays as it is."
        is_wanted = await confirmed(editor, printable(question), "Convert")
        if is_wanted and plan().texts != planned.texts:
            raise ManageError("The set changed meanwhile. Try again.")
    if is_wanted:
        await apply_plan(editor, planned)
        rescan(editor)
        if arguments.show is not False:
            reveal(editor, planned)
    return {"uri": editor.uri(target), "written": is_wanted, "notes": list(planned.notes)}
