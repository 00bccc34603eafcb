"""Completion, navigation, refactors and commands in an evalset, and in a session input."""

from collections.abc import Iterable, Iterator

from evalset_lsp.core.findings import Fix
from evalset_lsp.document.snippets import Suggestion
from evalset_lsp.formats.adk.conversation import CaseView
from evalset_lsp.formats.adk.editing import call_edits, copies, refactors
from evalset_lsp.formats.adk.editing.navigation import referent_at
from evalset_lsp.formats.adk.editing.suggestions import case_suggestions
from evalset_lsp.formats.adk.files.companions import SessionInputFile
from evalset_lsp.formats.adk.files.evalset import EvalsetFile
from evalset_lsp.formats.adk.rules import no_agent
from evalset_lsp.formats.interface.editing import Editing, Offer, Referent, set_offers
from evalset_lsp.formats.interface.evalfile import Place


class EvalsetEditing(Editing[EvalsetFile]):
    def suggestions(self, place: Place) -> Iterable[Suggestion]:
        if place.case is None:
            return ()
        return case_suggestions(self.file.view(place.scope), place, self.file.project)

    def referent(self, place: Place) -> Referent | None:
        return referent_at(self.file.view(place.scope), place, self.file.project)

    def refactors(self, place: Place) -> Iterator[Fix]:
        file = self.file
        if place.case is None:
            if file.project.config.path is None:
                yield from refactors.create_config(file.source, file.project.judge)
            yield from no_agent.sub_agent_choices(file.project, file.source, file.expected_tools())
        elif file.case_path(place.case):
            view = file.view(place.scope)
            yield copies.duplicate_case(file, view, place.case)
            if file.set_id.present and view.id.text:
                yield from copies.failing_copies(file, view, place.case, place.inner)

    def offers(self, place: Place) -> Iterator[Offer]:
        if place.case is not None:
            yield from call_edits.offers(self.file, self.file.view(place.scope), place.inner)
        if self.file.set_id.present:
            yield from set_offers(self.file, place, ("eval_set_id", "name"))
            if place.case is None:
                yield from _scenario_offers(self.file)
            else:
                yield from _later_starts(self.file.view(place.scope), place)


class SessionInputEditing(Editing[SessionInputFile]):
    def suggestions(self, place: Place) -> Iterable[Suggestion]:
        return case_suggestions(self.file.view, place, self.file.project)

    def referent(self, place: Place) -> Referent | None:
        return referent_at(self.file.view, place, self.file.project)


def _later_starts(view: CaseView, place: Place) -> Iterator[Offer]:
    """From the turn at the cursor, or else from the last."""
    index = view.turn_index(place.inner)
    if (number := len(view.turns) if index is None else index + 1) > 1 and view.id.text:
        title = f"Copy the case from turn {number}, with the earlier turns as history"
        yield Offer(title, "startFromTurn", {"caseId": view.id.text, "fromTurn": number})


def _scenario_offers(file: EvalsetFile) -> Iterator[Offer]:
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
