"""Coverage as a report, and on the definitions in the agent's code."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from lsprotocol import types

from evalset_lsp.api.coverage import Part, Usage, coverage, parts_of, usage_of
from evalset_lsp.api.renaming import Search, Successor
from evalset_lsp.core.location import Location
from evalset_lsp.core.markup import counted, quoted
from evalset_lsp.formats.interface.evalfile import EvalFile
from evalset_lsp.formats.interface.tools import Inventory, Subject
from evalset_lsp.lsp import renaming
from evalset_lsp.lsp.arguments import Arguments
from evalset_lsp.lsp.editor import Editor
from evalset_lsp.lsp.inline import command
from evalset_lsp.lsp.publisher import Publisher
from evalset_lsp.lsp.tools import is_at, project_files, subjects_in, target_in_code
from evalset_lsp.lsp.translation import location
from evalset_lsp.lsp.transport import RequestError

_MAX_SETS_OFFERED = 10


def project_sets(editor: Editor, arguments: Arguments) -> list[EvalFile]:
    if not arguments.uri:
        raise RequestError("This command needs the uri of a file or a folder.")
    editor.files.refresh(changed=True)
    files = project_files(editor, editor.path(arguments.uri))
    if not (sets := [file for file in files if file.is_runnable]):
        raise RequestError("This project has no eval set.")
    return sets


async def answer(editor: Editor, name: str, given: Any) -> dict[str, Any] | None:
    from evalset_lsp.lsp.reports import deliver

    if name == "renameTool":
        await _rename(editor, given)
        return None
    arguments = Arguments.parse(given)
    found = coverage(project_sets(editor, arguments), editor.scores)
    return found.json() | deliver(editor, "coverage.md", found.text(markdown=True), arguments)


class _Renaming(Arguments):
    tool: str
    argument: tuple[str, ...] = ()
    new_name: str


async def _rename(editor: Editor, given: Any) -> None:
    """For a lens, which cannot carry an edit."""
    arguments = _Renaming.parse(given)
    subject = Subject(arguments.tool, arguments.argument)
    sets, path = project_sets(editor, arguments), editor.path(arguments.uri or "")
    own = (i for f in sets if (i := f.tools.inventory()) and (f.path == path or path in i.sources))
    now = subject.renamed(arguments.new_name).tool
    inventory = max(own, key=lambda each: bool(each.named(now)), default=None)
    search = Search(project_files(editor, path), inventory)
    if not (edit := renaming.edit_for(editor, search, subject, arguments.new_name)):
        raise RequestError(f"No eval file names {quoted(subject.name)}.")
    label = f"Rename {quoted(subject.name)}"
    result = await editor.workspace_apply_edit_async(types.ApplyWorkspaceEditParams(edit, label))
    if not result.applied:
        raise RequestError(f"The editor did not apply the change. {result.failure_reason or ''}")


class Definitions:
    """The tools and agents that one source file defines, with the sets that are about them."""

    def __init__(self, editor: Editor, publisher: Publisher, path: Path) -> None:
        self._editor, self._path = editor, path
        usages = filter(None, (_usage(editor, each) for each in publisher.known_paths()))
        self._usages = [u for u in usages if any(part.place == path for part in u.parts)]
        self._inventories: list[tuple[Inventory, list[Usage]]] = []
        self._parts: dict[Location, list[Part]] = {}
        # Sets of one agent have equal parts, so opening one of them will do.
        alike: dict[tuple[Part, ...], list[Usage]] = {}
        for usage in self._usages:
            alike.setdefault(usage.parts, []).append(usage)
        for group in alike.values():
            file = self._open(group[0])
            if inventory := file.tools.inventory() if file else None:
                self._inventories.append((inventory, group))
                for part, known in parts_of(inventory).items():
                    if known.location and known.location.path == path:
                        self._parts.setdefault(known.location, []).append(part)

    def lenses(self) -> Iterator[types.CodeLens]:
        renamings = list(self._renamings())
        for place, parts in self._parts.items():
            # An agent in an AgentTool is both; a toolset is the place of several tools.
            names = dict.fromkeys(part.name for part in parts)
            for name in names:
                own = [part for part in parts if part.name == name]
                commands = self._commands(own, f"{name}: " if len(names) > 1 else "")
                fixes = [each for tool, each in renamings if tool == name]
                where = location(self._editor, place).range
                for each in (*commands, *fixes):
                    yield types.CodeLens(types.Range(where.start, where.start), each)

    def actions(self, params: types.CodeActionParams) -> Iterator[types.CodeAction]:
        editor, start = self._editor, params.range.start
        subjects = (
            subject
            for inventory, _ in self._inventories
            for subject, place in subjects_in(inventory, self._path)
            if is_at(editor, place, start)
        )
        if (subject := next(subjects, None)) is None:
            return
        if any(each.new == subject for each, _ in self._successors()) and (
            target := target_in_code(editor, self._path, start)
        ):
            yield from renaming.fixes_in_code(editor, target)
        part = [p for parts in self._parts.values() for p in parts if p.name == subject.tool]
        is_automatic = params.context.trigger_kind == types.CodeActionTriggerKind.Automatic
        if not subject.argument and not (is_automatic and self._count(part, "expected")):
            for _, each in zip(range(_MAX_SETS_OFFERED), self._additions(part), strict=False):
                yield types.CodeAction(each.title, types.CodeActionKind.Refactor, command=each)

    def _commands(self, parts: list[Part], prefix: str) -> Iterator[types.Command]:
        expected, called = self._count(parts, "expected"), self._count(parts, "called")
        title = f"Expected by {counted(expected, 'case')}" if expected else "No case expects this"
        if any(usage.cases_run for usage in self._sets_with(parts)):
            title += f" · called in {called or 'none'}"
        yield command(prefix + title, "coverage", uri=self._editor.uri(self._path))
        if not expected and (addition := next(self._additions(parts), None)):
            yield addition

    def _sets_with(self, parts: list[Part]) -> list[Usage]:
        groups = (group for _, group in self._inventories if set(parts) & set(group[0].parts))
        return [usage for group in groups for usage in group]

    def _count(self, parts: list[Part], what: str) -> int:
        counters = (getattr(usage, what) for usage in self._usages)
        return sum(max((each[part] for part in parts), default=0) for each in counters)

    def _additions(self, parts: list[Part]) -> Iterator[types.Command]:
        tools = [part for part in parts if part.kind == "tool"]
        for usage in sorted(self._sets_with(tools), key=lambda each: each.path):
            file = self._open(usage)
            if file and (options := file.tools.case_for(tools[0].name)):
                title = f"Add a case for {tools[0].name} to {file.path.name}"
                addition = command(title, "addCase")
                addition.arguments = [{"uri": self._editor.uri(file.path), **options}]
                yield addition

    def _successors(self) -> Iterator[tuple[Successor, int]]:
        for inventory, group in self._inventories:
            mentioned: Counter[Subject] = Counter()
            for usage in group:
                mentioned.update(usage.mentioned)
            for each in renaming.predecessors(inventory, dict.fromkeys(mentioned)):
                yield each, mentioned[each.old]

    def _renamings(self) -> Iterator[tuple[str | None, types.Command]]:
        cases: Counter[Successor] = Counter()
        for each, count in self._successors():
            cases[each] += count
        for (old, new, is_likely), count in cases.items():
            if is_likely:
                title = f"Rename {old.name} to {new.name} in {counted(count, 'case')}"
                what = {"tool": old.tool, "argument": old.argument, "newName": new.name}
                yield (
                    new.tool,
                    command(title, "renameTool", uri=self._editor.uri(self._path), **what),
                )

    def _open(self, usage: Usage) -> EvalFile | None:
        view = self._editor.view(self._editor.uri(usage.path))
        return view.file if view else None


def _usage(editor: Editor, path: Path) -> Usage | None:
    def compute() -> Usage | None:
        view = editor.view(editor.uri(path))
        return usage_of(view.file, editor.scores) if view and view.file.is_runnable else None

    return editor.files.cache.hold(path, "usage", compute)
