"""Lenses and code actions on the definitions in the agent's code."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from lsprotocol import types

from evalset_lsp.api.coverage import Part, Usage, parts_of, usage_of
from evalset_lsp.api.renaming import Successor
from evalset_lsp.core.location import Location
from evalset_lsp.core.markup import counted
from evalset_lsp.formats.interface.evalfile import EvalFile
from evalset_lsp.formats.interface.tools import Inventory, Subject
from evalset_lsp.lsp import renaming
from evalset_lsp.lsp.editor import Editor
from evalset_lsp.lsp.protocol_types import command, location
from evalset_lsp.lsp.publisher import Publisher
from evalset_lsp.lsp.tools import is_at, subjects_in, target_in_code

_MAX_SETS_OFFERED = 10


class Definitions:
    """The tools and agents that one source file defines, with the sets that are about them."""

    def __init__(self, editor: Editor, path: Path) -> None:
        self._editor, self._path = editor, path
        usages = filter(
            None, (_usage(editor, each) for each in editor.shared(Publisher).known_paths())
        )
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
        is_stubbed = any(parts[0].name in usage.stubbed for usage in self._sets_with(parts))
        lack = "Its case asks nothing yet" if is_stubbed else "No case expects this"
        title = f"Expected by {counted(expected, 'case')}" if expected else lack
        if any(usage.cases_run for usage in self._sets_with(parts)):
            title += f" · called in {called or 'none'}"
        yield command(prefix + title, "coverage", uri=self._editor.uri(self._path))
        if not (expected or is_stubbed) and (addition := next(self._additions(parts), None)):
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
