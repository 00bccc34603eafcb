"""Completion and hover in a case, from the project's metrics and its agent."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from evalset_lsp.core.location import Location
from evalset_lsp.core.markup import code
from evalset_lsp.document.ref import Ref
from evalset_lsp.document.snippets import Hole, Suggestion
from evalset_lsp.formats.adk.editing.mentions import in_case
from evalset_lsp.formats.adk.editing.navigation import Subject, subject_at
from evalset_lsp.formats.adk.editing.suggestions import agent_suggestions
from evalset_lsp.formats.adk.inventory import inventory_of
from evalset_lsp.formats.agents_cli.cases import CaseView
from evalset_lsp.formats.agents_cli.files.dataset import DatasetFile
from evalset_lsp.formats.agents_cli.needs import ALWAYS_GIVEN
from evalset_lsp.formats.agents_cli.schemas import case_shape
from evalset_lsp.formats.agents_cli.surroundings import Surroundings, as_adk_case
from evalset_lsp.formats.interface.editing import Editing, Offer, set_offers
from evalset_lsp.formats.interface.evalfile import (
    Place,
)
from evalset_lsp.formats.interface.tools import Inventory, Mention, Tools, call_mentions

if TYPE_CHECKING:
    from evalset_lsp.formats.interface.editing import Editing


def suggestions(place: Place, around: Surroundings) -> Iterator[Suggestion]:
    if place.in_key and not place.inner:
        for key, metric in around.needs.readers.items():
            if key not in (*ALWAYS_GIVEN, *case_shape().properties):
                yield Suggestion(key, Hole(), f"read by {metric}")
    yield from agent_suggestions(as_adk_case(CaseView(place.scope)), place, around.adk)


def _subject(place: Place, around: Surroundings) -> Subject | None:
    if place.case is None:
        return None
    if not (place.in_key and len(place.inner) == 1):
        return subject_at(as_adk_case(CaseView(place.scope)), place, around.adk)
    key, config = case_shape().canonical(str(place.inner[0])), around.project.config
    if name := around.needs.readers.get(key):
        entry = config.metric(name).definition
        places = [config.file.location(entry.path)] if config.file and entry.present else []
        return Subject(f"The metric {code(name)} reads this.", places)
    if key not in case_shape().keys:
        return Subject("A key of your own. Metrics are given it, and the agent is not.", ())
    return None


def mentions(view: CaseView, around: Surroundings) -> Iterator[Mention]:
    """A call in the history expects nothing. A key such as `expected_tools` does."""
    for mention in in_case(as_adk_case(view)):
        yield mention._replace(role="names") if mention.role == "expects" else mention
    for member in view.ref.members():
        if "expected" in member.name and "tool" in member.name.lower():
            for item in member.items() or [member]:
                name = item if item.text else item.key("tool_name")
                name = name if name.present else item.key("name")
                if name.text in around.adk.tools:
                    yield from call_mentions(name, item.key("args"), "expects")


class DatasetEditing(Editing[DatasetFile]):
    def suggestions(self, place: Place) -> Iterable[Suggestion]:
        return () if place.case is None else suggestions(place, self.file.around)

    def hover(self, place: Place) -> str | None:
        subject = _subject(place, self.file.around)
        return subject.markdown(self.file.root) if subject else None

    def definitions(self, place: Place) -> Sequence[Location]:
        subject = _subject(place, self.file.around)
        return subject.locations if subject else ()

    def offers(self, place: Place) -> Iterable[Offer]:
        yield from set_offers(self.file, place, ())
        if place.case is None and self.file.cases:
            yield Offer("Convert to an ADK evalset", "convert", {})


class DatasetTools(Tools[DatasetFile]):
    def inventory(self) -> Inventory | None:
        return inventory_of(self.file.around.adk)

    def mentions(self, scope: Ref) -> Iterable[Mention]:
        return mentions(CaseView(scope), self.file.around)
