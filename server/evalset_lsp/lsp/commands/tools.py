"""The commands about the agent's tools: coverage, inspecting and renaming."""

import asyncio
from functools import partial
from typing import Any

from evalset_lsp.api.coverage import coverage
from evalset_lsp.api.inspecting import inspect
from evalset_lsp.api.renaming import Search
from evalset_lsp.core.markup import quoted
from evalset_lsp.formats.interface.evalfile import EvalFile
from evalset_lsp.formats.interface.tools import Subject
from evalset_lsp.lsp import registry, renaming
from evalset_lsp.lsp.commands.applying import apply_edit
from evalset_lsp.lsp.commands.arguments import Arguments
from evalset_lsp.lsp.commands.manage import catalogue_at
from evalset_lsp.lsp.commands.running import Runs
from evalset_lsp.lsp.commands.showing import Log, deliver, with_progress
from evalset_lsp.lsp.editor import Editor
from evalset_lsp.lsp.protocol_types import workspace_edit
from evalset_lsp.lsp.publisher import Publisher
from evalset_lsp.lsp.tools import Target, project_files
from evalset_lsp.lsp.transport import RequestError


def _project_sets(editor: Editor, arguments: Arguments) -> list[EvalFile]:
    editor.files.refresh(changed=True)
    files = project_files(editor, arguments.place(editor))
    sets = [file for file in files if file.is_runnable]
    if not (sets := sets or catalogue_at(editor, arguments.place(editor)).blank_sets()):
        raise RequestError("This project has no agent and no eval set.")
    return sets


@registry.command("coverage", Arguments)
def report_coverage(editor: Editor, arguments: Arguments) -> dict[str, Any]:
    found = coverage(_project_sets(editor, arguments), editor.scores)
    return found.json() | deliver(editor, "coverage.md", found.text(markdown=True), arguments)


class _Renaming(Arguments):
    tool: str
    argument: tuple[str, ...] = ()
    new_name: str


@registry.command("renameTool", _Renaming)
async def rename_tool(editor: Editor, arguments: _Renaming) -> None:
    """For a lens, which cannot carry an edit."""
    subject = Subject(arguments.tool, arguments.argument)
    sets, path = _project_sets(editor, arguments), arguments.place(editor)
    own = (i for f in sets if (i := f.tools.inventory()) and (f.path == path or path in i.sources))
    now = subject.renamed(arguments.new_name).tool
    inventory = max(own, key=lambda each: bool(each.named(now)), default=None)
    search = Search(project_files(editor, path), inventory)
    found = renaming.replacements_for(
        editor, Target(subject, inventory, search), arguments.new_name
    )
    if not (found and (edit := workspace_edit(editor, None, elsewhere=found))):
        raise RequestError(f"No eval file names {quoted(subject.name)}.")
    uris = renaming.without_unsaved_work(editor, found)
    await apply_edit(editor, edit, f"Rename {quoted(subject.name)}")
    editor.notify("save", {"uris": uris})


@registry.command(
    "inspectAgent",
    Arguments,
    untrusted="Inspecting executes the project's code. Trust this workspace to allow it.",
)
async def inspect_agent(editor: Editor, arguments: Arguments) -> Any:
    work = inspect(editor.shared(Runs).engine, partial(_sets_meant, editor, arguments), Log(editor))
    try:
        found = await with_progress(editor, work, "Inspect agent", "Listing its tools")
    except asyncio.CancelledError:
        raise RequestError("The inspection was cancelled.") from None
    await editor.shared(Publisher).sweep()
    return found.json() | deliver(editor, "tools.md", found.text(markdown=True), arguments)


def _sets_meant(editor: Editor, arguments: Arguments) -> list[EvalFile]:
    """From a set or an agent's source, no other agent's code is executed."""
    sets, path = _project_sets(editor, arguments), arguments.place(editor)
    own = [f for f in sets if f.path == path or ((i := f.tools.inventory()) and path in i.sources)]
    return own or sets
