"""Completion and hover in a case, from the project's metrics and its agent."""

from collections.abc import Iterator

from evalset_lsp.core.markup import code
from evalset_lsp.document.snippets import Hole, Suggestion
from evalset_lsp.formats.adk.editing.navigation import referent_at
from evalset_lsp.formats.adk.editing.suggestions import agent_suggestions
from evalset_lsp.formats.agents_cli.cases import CaseView
from evalset_lsp.formats.agents_cli.files.dataset import DatasetFile
from evalset_lsp.formats.agents_cli.needs import ALWAYS_GIVEN
from evalset_lsp.formats.agents_cli.schemas import case_shape
from evalset_lsp.formats.agents_cli.surroundings import as_adk_case
from evalset_lsp.formats.interface.editing import Editing, Offer, Referent, set_offers
from evalset_lsp.formats.interface.evalfile import Place


class DatasetEditing(Editing[DatasetFile]):
    def suggestions(self, place: Place) -> Iterator[Suggestion]:
        if place.case is None:
            return
        around = self.file.around
        if place.in_key and not place.inner:
            for key, metric in around.needs.readers.items():
                if key not in (*ALWAYS_GIVEN, *case_shape().properties):
                    yield Suggestion(key, Hole(), f"read by {metric}")
        yield from agent_suggestions(as_adk_case(CaseView(place.scope)), place, around.adk)

    def referent(self, place: Place) -> Referent | None:
        if place.case is None:
            return None
        around = self.file.around
        if not (place.in_key and len(place.inner) == 1):
            return referent_at(as_adk_case(CaseView(place.scope)), place, around.adk)
        key, config = case_shape().canonical(str(place.inner[0])), around.project.config
        if name := around.needs.readers.get(key):
            entry = config.metric(name).definition
            places = [config.file.location(entry.path)] if config.file and entry.present else []
            return Referent(f"The metric {code(name)} reads this.", places)
        if key not in case_shape().keys:
            return Referent("A key of your own. Metrics are given it, and the agent is not.")
        return None

    def offers(self, place: Place) -> Iterator[Offer]:
        yield from set_offers(self.file, place, ())
        if place.case is None and self.file.cases:
            yield Offer("Convert to an ADK evalset", "convert", {})
