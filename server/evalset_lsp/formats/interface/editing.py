"""What an editor shows and offers at a place in a file."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from evalset_lsp.core.findings import Fix, Replacement
from evalset_lsp.core.location import Location
from evalset_lsp.core.markup import code, counted, quoted
from evalset_lsp.document.nodes import JsonPath
from evalset_lsp.document.snippets import Suggestion
from evalset_lsp.formats.interface.evalfile import EvalFile, Place
from evalset_lsp.formats.interface.part import File, Part

_MAX_PLACES = 5


class Landmark(NamedTuple):
    path: JsonPath
    title: str
    detail: str


class Offer(NamedTuple):
    """A command of docs/reference.md, with its argument less the file's `uri`."""

    title: str
    command: str
    argument: dict[str, Any]


class Referent(NamedTuple):
    """What a name in a file refers to."""

    description: str  # Markdown
    locations: Sequence[Location] = ()
    verb: str = "Defined"

    def markdown(self, root: Path) -> str:
        places = [
            code(f"{Path(os.path.relpath(each.path, root)).as_posix()}:{each.line + 1}")
            for each in self.locations[:_MAX_PLACES]
        ]
        where = f"\n\n{self.verb} in {', '.join(places)}" if places else ""
        return self.description + where


class Editing(Part[File]):
    """The schema's own suggestions and descriptions are added to these."""

    placeholder_braces = 2

    def landmarks(self) -> Iterable[Landmark]:
        """What the outline shows besides the cases."""
        return ()

    def suggestions(self, place: Place) -> Iterable[Suggestion]:
        """These come first, and replace the schema's of the same label."""
        return ()

    def placeholders(self, place: Place) -> Mapping[str, str]:
        """The names that the string here may hold in braces, with their meanings."""
        return {}

    def referent(self, place: Place) -> Referent | None:
        """It answers both `hover` and `definitions`."""
        return None

    def hover(self, place: Place) -> str | None:
        """Markdown."""
        referent = self.referent(place)
        return referent.markdown(self.file.root) if referent else None

    def definitions(self, place: Place) -> Sequence[Location]:
        referent = self.referent(place)
        return referent.locations if referent else ()

    def references(self, place: Place) -> Sequence[Location]:
        return ()

    def rename(self, place: Place, new_name: str) -> Sequence[Replacement]:
        """Edits in every file, this one included. Raises `ValueError` for an unusable name."""
        return ()

    def refactors(self, place: Place) -> Iterable[Fix]:
        """Their paths start at the root of the file."""
        return ()

    def offers(self, place: Place) -> Iterable[Offer]:
        """Ways to add and remove sets, cases and evaluators from here."""
        return ()

    def annotations(self, cases: range) -> Iterable[tuple[JsonPath, str]]:
        """Short labels for values that do not explain themselves, in `cases` or outside all."""
        return ()


def set_offers(file: EvalFile, place: Place, naming_keys: Collection[str]) -> Iterator[Offer]:
    """Deleting the file is offered on its `naming_keys` alone, so that no slip picks it."""
    yield Offer("Add a case", "addCase", {})
    if place.case is None:
        yield Offer("Create another set", "addSet", {})
    elif (case := file.cases[place.case]).id is not None:
        title = f"Remove the case {quoted(case.name or case.id)}"
        yield Offer(title, "removeCase", {"caseId": case.id})
    if place.path and place.path[0] in naming_keys:
        title = f"Delete {file.path.name} with its {counted(len(file.cases), 'case')}"
        yield Offer(title, "removeSet", {})
