"""The command that accepts what the agent did, after a preview."""

from typing import Any

from lsprotocol import types

from evalset_lsp.api import accepting
from evalset_lsp.core.markup import counted, printable
from evalset_lsp.formats.interface.evalfile import EvalFile
from evalset_lsp.formats.interface.plan import ManageError, Plan
from evalset_lsp.lsp import registry
from evalset_lsp.lsp.commands.applying import carry_out
from evalset_lsp.lsp.commands.arguments import Arguments
from evalset_lsp.lsp.commands.running import Runs
from evalset_lsp.lsp.commands.showing import confirmed, deliver
from evalset_lsp.lsp.editor import Editor

_ACCEPT = "Accept"


class _Arguments(Arguments):
    literal: bool = False
    dry_run: bool = False
    confirm: bool = True
    run: bool = False  # first, the cases that have no current behaviour


@registry.command("accept", _Arguments)
async def accept(editor: Editor, arguments: _Arguments) -> Any:
    uri = arguments.view(editor).uri

    def file() -> EvalFile:
        editor.files.refresh(changed=True)
        return arguments.view(editor).file

    def plan() -> tuple[Plan, list[str]]:
        return accepting.plan(editor.scores, file(), arguments.case_ids, literal=arguments.literal)

    async def run(name: str, ids: list[str]) -> None:
        await editor.shared(Runs).run(name, Arguments(uri=uri, case_ids=ids, offline=True), None)

    if arguments.run and (ids := _without_behaviour(editor, file(), arguments.case_ids)):
        await run("runCase", ids)
    planned, left = plan()
    diff = accepting.diff(planned, lambda path: path.name)
    if diff and (arguments.dry_run or arguments.confirm):
        notes = "".join(f"# {each}\n" for each in planned.notes)
        deliver(editor, "accept.diff", printable(notes + diff), arguments)
    is_wanted = bool(diff) and not arguments.dry_run
    if is_wanted and arguments.confirm:
        shown, is_wanted = planned.texts, await _confirmed(editor, planned)
        if arguments.show is not False and editor.can("window.show_document.support"):
            # Back from the preview.
            editor.window_show_document(types.ShowDocumentParams(uri, take_focus=True))
        if is_wanted and (planned := plan()[0]).texts != shown:
            raise ManageError("The set or its results changed meanwhile. Try again.")
    if is_wanted:
        await carry_out(editor, planned)
    accepted = [entry.id or "" for entry in planned.entries] if is_wanted else []
    if is_wanted or not diff:
        editor.tell(" ".join([planned.message, *planned.notes[:5]]))
    if accepted and arguments.run and file().running.can_rescore:
        await run("rescore", accepted)
    return {"accepted": accepted, "left": left, "notes": list(planned.notes), "diff": diff}


def _without_behaviour(editor: Editor, file: EvalFile, named: list[str]) -> list[str]:
    latest_results = editor.scores.of(file)
    return [
        case.id
        for index, case in enumerate(file.cases)
        if case.id
        and (case.id in named or not named)
        and accepting.why_not(latest_results.get(index))
    ]


async def _confirmed(editor: Editor, planned: Plan) -> bool:
    question = f"Accept what the agent did in {counted(len(planned.entries), 'case')}?"
    return await confirmed(editor, question, _ACCEPT)
