"""The command that tests the tests."""

import asyncio
from typing import Any

from evalset_lsp.api import mutating
from evalset_lsp.core.markup import counted
from evalset_lsp.engine import mutation
from evalset_lsp.engine.planning import Selection
from evalset_lsp.formats.interface.evalfile import EvalFile
from evalset_lsp.lsp import registry
from evalset_lsp.lsp.commands.applying import carry_out
from evalset_lsp.lsp.commands.arguments import Arguments
from evalset_lsp.lsp.commands.running import Runs
from evalset_lsp.lsp.commands.showing import Log, confirmed, deliver, with_progress
from evalset_lsp.lsp.editor import Editor
from evalset_lsp.lsp.publisher import Publisher
from evalset_lsp.lsp.survivors import Survivors
from evalset_lsp.lsp.transport import RequestError
from evalset_lsp.reports.mutants import mutants_markdown, summary


class _Arguments(Arguments):
    judge: bool = False
    confirm: bool = True
    fix: bool = False


class _Turns:
    """A second click waits, and then finds nothing left to pay for."""

    def __init__(self, editor: Editor) -> None:
        self.lock = asyncio.Lock()


@registry.command(
    "mutate",
    _Arguments,
    untrusted="Scoring may execute the project's code. Trust this workspace to allow it.",
)
async def mutate(editor: Editor, arguments: _Arguments) -> Any:
    survivors = editor.shared(Survivors)
    async with editor.shared(_Turns).lock:
        editor.files.refresh(changed=True)
        file = arguments.view(editor).file
        if not file.is_runnable:
            raise RequestError(f"{file.path.name} is not a set of cases.")
        found = await _try_what_is_new(editor, file, arguments)
    await editor.shared(Publisher).sweep()
    file = arguments.view(editor).file
    found.tested = survivors.by_id(file)
    if not found.tested:
        reason = next((f" {each.case}: {each.reason}" for each in found.left_out), "")
        raise RequestError(found.error or f"No case has a current pass to mutate.{reason}")
    report = found.report
    if arguments.fix:
        await carry_out(editor, plan := mutating.plan(file, survivors.of(file)))
        editor.tell(" ".join([plan.message, *plan.notes]))
    elif arguments.show is None:
        editor.tell(" ".join(summary(report)))
    page = arguments.model_copy(update={"show": bool(arguments.show)})
    return report.model_dump(mode="json") | deliver(
        editor, "mutants.md", mutants_markdown(report), page
    )


async def _try_what_is_new(
    editor: Editor, file: EvalFile, arguments: _Arguments
) -> mutation.Findings:
    survivors = editor.shared(Survivors)
    known = survivors.by_id(file)
    done = {
        case_id
        for (_, case_id), each in known.items()
        if not (arguments.judge and any(t.mutant.outcome == "untried" for t in each.trials))
    }
    ids = [case_id for _, case_id in file.running.selected() if case_id not in done]
    if not ids:
        return mutation.Findings()

    async def may_ask(cost: str) -> bool:
        return not arguments.confirm or await confirmed(editor, cost, "Ask the judges")

    expected, found = survivors.expecting(file, ids), mutation.Findings(known)
    work = mutation.mutate(
        editor.shared(Runs).engine,
        [file],
        Selection(tuple(ids)),
        Log(editor),
        may_ask if arguments.judge else None,
        found,
    )
    try:
        await with_progress(editor, work, "Test the tests", f"Mutating {counted(len(ids), 'case')}")
    except asyncio.CancelledError:
        found.error = mutation.CANCELLED
    finally:
        survivors.keep(file, expected, found)  # with the judges' answers that were paid for
    return found
