"""What sets and evaluators share: a format, a project, and keys whose value we know."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from evalset_lsp.core.findings import Finding, Replacement, fix
from evalset_lsp.core.location import Location
from evalset_lsp.document.edits import Put
from evalset_lsp.document.snippets import Suggestion
from evalset_lsp.formats.interface.evalfile import EvalFile, Place
from evalset_lsp.formats.interface.source import Source
from evalset_lsp.formats.interface.tools import Inventory
from evalset_lsp.formats.uipath import templates
from evalset_lsp.formats.uipath.code import agent_code
from evalset_lsp.formats.uipath.detection import Flavour
from evalset_lsp.formats.uipath.editing import mentions, usages
from evalset_lsp.formats.uipath.project import Evaluator, Project, evaluators, is_flow, project_of


class UiPathFile(EvalFile):
    noun = ""

    def __init__(self, source: Source, flavour: Flavour) -> None:
        super().__init__(source)
        self.flavour: Flavour = flavour
        self.kind = f"UiPath {flavour} {self.noun}"

    @cached_property
    def project(self) -> Project:
        return project_of(self.files, self.path)

    @cached_property
    def evaluators(self) -> tuple[Evaluator, ...]:
        """All of the project's."""
        return evaluators(self.files, self.project)

    @cached_property
    def is_flow(self) -> bool:
        return is_flow(self.files, self.project)

    def bookkeeping(self, *, in_case: bool) -> dict[str, str]:
        """Values for the keys that nobody wants to type, in a case or at the top level."""
        known = {"id": templates.new_id(), **templates.timestamps()}
        return known if in_case else known | {"fileName": self.path.name}

    def bookkeeping_suggestions(self, place: Place) -> Iterator[Suggestion]:
        known, path = self.bookkeeping(in_case=place.case is not None), place.inner
        if place.in_key and not path:
            keys = known if self.flavour == "low-code" else ("id",)
            yield from (Suggestion(key, known[key], known[key]) for key in keys)
        elif not place.in_key and len(path) == 1 and (value := known.get(str(path[0]))):
            yield Suggestion(value, value)

    def adjust(self, finding: Finding) -> Finding | None:
        if self.is_flow:
            return None  # the schemas are the Python loader's, which never sees a flow's files
        change = finding.fixes[0].changes[0] if finding.fixes else None
        if isinstance(change, Put) and change.value == "" and len(change.path) == 1:
            key = str(change.path[0])
            value = (self.bookkeeping(in_case=False) | self.bookkeeping(in_case=True)).get(key, "")
            return replace(finding, fixes=(fix(finding.fixes[0].title, Put(change.path, value)),))
        return finding

    def inventory(self) -> Inventory:
        root = self.project.root
        return mentions.inventory_of(
            agent_code(self.files, root, self.project.evaluators_folder), root
        )

    def evaluator_id_at(self, place: Place) -> str | None:
        return None

    def references(self, place: Place) -> Sequence[Location]:
        evaluator_id = self.evaluator_id_at(place)
        if evaluator_id is None:
            return ()
        return usages.find(self.files, self.project, evaluator_id)

    def rename(self, place: Place, new_name: str) -> Sequence[Replacement]:
        evaluator_id = self.evaluator_id_at(place)
        if evaluator_id is None:
            return ()
        return usages.rename(self.files, self.project, evaluator_id, new_name)
