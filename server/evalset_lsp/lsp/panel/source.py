"""Ties a page to its file: the place that it is of, and the links and edits that it offers."""

from collections.abc import Collection
from functools import cached_property
from typing import Any, Protocol

from lsprotocol import types
from pydantic import Field

from evalset_lsp.api.accepting import why_not
from evalset_lsp.core.digest import digest
from evalset_lsp.document.nodes import JsonPath
from evalset_lsp.engine.freshness import LatestResult
from evalset_lsp.formats.interface.evalfile import EvalFile
from evalset_lsp.formats.interface.tools import Inventory
from evalset_lsp.formats.interface.viewing import EditKind
from evalset_lsp.lsp.commands.arguments import Arguments
from evalset_lsp.lsp.editor import Editor, View
from evalset_lsp.lsp.panel.blocks import Action, action
from evalset_lsp.lsp.protocol_types import location


class Place(Arguments):
    """Which page is meant: a case's, that of a case to be recorded, or else the set's."""

    index: int | None = Field(default=None, ge=0)  # tells cases of one id apart
    turn: int | None = Field(default=None, ge=0)
    repetition: int | None = Field(default=None, ge=0)
    is_new: bool = False
    name: str | None = None  # for a new case
    filter: str = ""
    status: str | None = None
    first_row: int = Field(default=0, ge=0)

    def case_in(self, file: EvalFile) -> int | None:
        there = [] if self.index is None else file.cases[self.index : self.index + 1]
        return self.index if there and there[0].id == self.case_id else file.index_of(self.case_id)

    def dumped(self, **changes: Any) -> dict[str, Any]:
        own = Place.model_fields.keys() - Arguments.model_fields.keys() | {"uri", "case_id"}
        moved = self.model_copy(update=changes)
        return moved.model_dump(by_alias=True, exclude_defaults=True, include=own)

    def to(self, title: str, **changes: Any) -> Action:
        return action(title, "panel", **self.dumped(**changes))


def case_place(view: View, index: int) -> Place:
    return Place(uri=view.uri, case_id=view.file.cases[index].id, index=index)


def revision(file: EvalFile, index: int, latest: LatestResult | None) -> str:
    """An edit is meant for the case and the behaviour that its page showed."""
    behaviour = latest and [
        [turn.actual_calls, turn.actual_response] for turn in latest.result.turns
    ]
    output = latest and latest.result.actual_output
    return digest([file.running.case_digest(index), repr(behaviour), output])


class _Written(Protocol):
    @property
    def path(self) -> JsonPath: ...


class Source:
    """Without an `index`, the turns are not in the file yet, and only tools are linked."""

    def __init__(
        self,
        editor: Editor,
        view: View,
        place: Place,
        index: int | None = None,
        latest: LatestResult | None = None,
    ) -> None:
        self.editor, self.view, self.place, self.index = editor, view, place, index
        self.viewing = view.file.viewing
        self.is_stale = latest is not None and latest.stale
        self._latest = latest

    def to_json(self, part: _Written | None) -> Action | None:
        if self.index is None or part is None:
            return None
        file = self.view.file
        start = file.document.locate(file.case_path(self.index) + part.path, "value")[0][0]
        where = types.Location(self.view.uri, self.view.range(start, start))
        return {"title": "Go to the JSON", "location": where}

    def to_python(self, tool: str, agent: str) -> list[Action]:
        tools = [each for each in self._inventory.named(tool) if each.location]
        own = min(tools, key=lambda each: each.agent != agent, default=None)
        if not (own and own.location):
            return []
        title = "Python" if own.location.path.suffix == ".py" else "Source"
        where = location(self.editor, own.location)
        return [{"title": title, "detail": f"Go to the code of {tool}", "location": where}]

    def edit_kinds(self, turn: int | None, tool: str | None) -> Collection[EditKind]:
        if self.index is None:
            return ()
        accept: list[EditKind] = ["accept"] if self._can_accept else []
        return [*accept, *self.viewing.edit_kinds(self.index, turn, tool)]

    def edit(self, title: str, detail: str, kind: EditKind, **about: Any) -> Action:
        about |= self.place.dumped(turn=None) | {"revision": self._revision}
        return action(title, "editCase", kind=kind, **about) | {"detail": detail}

    @cached_property
    def _can_accept(self) -> bool:
        return not why_not(self._latest)

    @cached_property
    def _revision(self) -> str:
        assert self.index is not None
        return revision(self.view.file, self.index, self._latest)

    @cached_property
    def _inventory(self) -> Inventory:
        return self.view.file.tools.inventory() or Inventory(self.view.file.root)
