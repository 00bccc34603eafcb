"""The command that accepts what the agent did, after a preview."""

import contextlib
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from evalset_lsp.api import accepting
from evalset_lsp.core.markup import counted, printable
from evalset_lsp.formats.interface.evalfile import EvalFile
from evalset_lsp.formats.interface.plan import ManageError, Plan
from evalset_lsp.lsp.arguments import Arguments
from evalset_lsp.lsp.editor import Editor
from evalset_lsp.lsp.publisher import Publisher
from evalset_lsp.lsp.record import carry_out
from evalset_lsp.lsp.reports import deliver
from evalset_lsp.lsp.running import Runs
from evalset_lsp.lsp.transport import RequestError

_ACCEPT = "Accept"


class _Arguments(Arguments):
    literal: bool = False
    dry_run: bool = False
    confirm: bool = True
    run: bool = False  # first, the cases that have no current behaviour


async def accept(editor: Editor, publisher: Publisher, runs: Runs, given: Any) -> Any:
    arguments = _Arguments.parse(given)
    uri = arguments.views(editor)[0].uri

    def file() -> EvalFile:
        editor.files.refresh(changed=True)
        return arguments.views(editor)[0].file

    def plan() -> tuple[Plan, list[str]]:
        return accepting.plan(editor.scores, file(), arguments.case_ids, literal=arguments.literal)

    async def run(name: str, ids: list[str]) -> None:
        await runs.run(name, Arguments(uri=uri, case_ids=ids, offline=True), None)

    try:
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
            await carry_out(editor, publisher, planned)
    except ManageError as error:
        raise RequestError(printable(str(error))) from None
    accepted = [entry.id or "" for entry in planned.entries] if is_wanted else []
    if is_wanted or not diff:
        editor.tell(" ".join([planned.message, *planned.notes[:5]]))
    if accepted and arguments.run and file().running.can_rescore:
        await run("rescore", accepted)
    return {"accepted": accepted, "left": left, "notes": list(planned.notes), "diff": diff}


def _without_behaviour(editor: Editor, file: EvalFile, named: list[str]) -> list[str]:
    standings = editor.scores.of(file)
    return [
        case.id
        for index, case in enumerate(file.cases)
        if case.id and (case.id in named or not named) and accepting.why_not(standings.get(index))
    ]


async def _confirmed(editor: Editor, planned: Plan) -> bool:
    question = f"Accept what the agent did in {counted(len(planned.entries), 'case')}?"
    return await confirmed(editor, question, _ACCEPT)


async def confirmed(editor: Editor, question: str, yes: str) -> bool:
    choices = [types.MessageActionItem(title) for title in (yes, "Cancel")]
    with contextlib.suppress(JsonRpcException):
        chosen = await editor.window_show_message_request_async(
            types.ShowMessageRequestParams(types.MessageType.Info, question, choices)
        )
        return chosen is not None and chosen.title == yes
    return False
