"""The command that converts a set to another format, after listing what would be lost."""

from typing import Any

from evalset_lsp.analysis.managing import Catalogue
from evalset_lsp.core.markup import plain, printable
from evalset_lsp.formats.interface.plan import ManageError, Plan
from evalset_lsp.lsp.accept import confirmed
from evalset_lsp.lsp.arguments import Arguments
from evalset_lsp.lsp.editor import Editor
from evalset_lsp.lsp.manage import apply_plan, reveal
from evalset_lsp.lsp.publisher import Publisher
from evalset_lsp.lsp.reports import deliver
from evalset_lsp.lsp.transport import RequestError


class _Arguments(Arguments):
    dry_run: bool = False
    confirm: bool = True


async def convert(editor: Editor, publisher: Publisher, given: Any) -> Any:
    arguments = _Arguments.parse(given)

    def plan() -> Plan:
        editor.files.refresh(changed=True)
        file = arguments.views(editor)[0].file
        catalogue = Catalogue(
            editor.analysis,
            file.path,
            lambda path: view.file if (view := editor.open(path)) else None,
        )
        return catalogue.conversion(file.root / arguments.path if arguments.path else None)

    try:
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
            editor.files.refresh(changed=True)
            publisher.rescan()
            if arguments.show is not False:
                reveal(editor, planned)
    except ManageError as error:
        raise RequestError(printable(str(error))) from None
    return {"uri": editor.uri(target), "written": is_wanted, "notes": list(planned.notes)}
