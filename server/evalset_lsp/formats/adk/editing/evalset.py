"""Completion, navigation, refactors and commands in an evalset, and in a session input."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from evalset_lsp.core.findings import Fix
from evalset_lsp.core.location import Location
from evalset_lsp.document.snippets import Suggestion
from evalset_lsp.formats.adk.editing import navigation, refactors
from evalset_lsp.formats.adk.editing.navigation import subject_at
from evalset_lsp.formats.adk.editing.suggestions import case_suggestions
from evalset_lsp.formats.adk.files.companions import SessionInputFile
from evalset_lsp.formats.adk.files.evalset import EvalsetFile
from evalset_lsp.formats.adk.rules import no_agent
from evalset_lsp.formats.interface.editing import Editing, Offer, set_offers
from evalset_lsp.formats.interface.evalfile import Place

if TYPE_CHECKING:
    pass


class EvalsetEditing(Editing[EvalsetFile]):
    def suggestions(self, place: Place) -> Iterable[Suggestion]:
        if place.case is None:
            return ()
        return case_suggestions(self.file.view(place.scope), place, self.file.project)

    def hover(self, place: Place) -> str | None:
        subject = navigation.subject_at(self.file.view(place.scope), place, self.file.project)
        return subject.markdown(self.file.root) if subject else None

    def definitions(self, place: Place) -> Sequence[Location]:
        subject = navigation.subject_at(self.file.view(place.scope), place, self.file.project)
        return subject.locations if subject else ()

    def refactors(self, place: Place) -> Iterable[Fix]:
        if place.case is not None and self.file.case_path(place.case):
            yield refactors.duplicate_case(self.file, self.file.view(place.scope), place.case)
        if place.case is None and self.file.project.config.path is None:
            yield from refactors.create_config(self.file.source)
        if place.case is None:
            yield from no_agent.sub_agent_choices(
                self.file.project, self.file.source, self.file.expected_tools()
            )

    def offers(self, place: Place) -> Iterable[Offer]:
        return _offers(self.file, place) if self.file.set_id.present else ()


class SessionInputEditing(Editing[SessionInputFile]):
    def suggestions(self, place: Place) -> Iterable[Suggestion]:
        return case_suggestions(self.file.view, place, self.file.project)

    def hover(self, place: Place) -> str | None:
        subject = subject_at(self.file.view, place, self.file.project)
        return subject.markdown(self.file.root) if subject else None

    def definitions(self, place: Place) -> Sequence[Location]:
        subject = subject_at(self.file.view, place, self.file.project)
        return subject.locations if subject else ()


def _offers(file: EvalsetFile, place: Place) -> Iterator[Offer]:
    yield from set_offers(file, place, ("eval_set_id", "name"))
    if place.case is not None:
        return
    above = [file.path.parent.parent] if file.path.parent != file.root else []
    for folder in dict.fromkeys([file.path.parent, *above, *file.project.candidates[:1]]):
        names = file.files.listing(folder).files
        sessions = [name for name in names if name.endswith("session_input.json")]
        for name in names:
            if name.endswith("scenarios.json"):
                title, files = f"Add cases from {name}", {"scenariosFile": str(folder / name)}
                for session in sessions:
                    start = {"sessionInputFile": str(folder / session)}
                    yield Offer(f"{title} and {session}", "addCase", files | start)
                if not sessions:
                    yield Offer(title, "addCase", files)
