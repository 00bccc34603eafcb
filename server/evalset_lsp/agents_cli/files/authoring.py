"""The side of a dataset that serves writing it: checks, completion and navigation."""

from collections.abc import Iterable, Sequence
from functools import cached_property, partial

from evalset_lsp.adk.inventory import inventory_of
from evalset_lsp.agents_cli.cases import CaseView
from evalset_lsp.agents_cli.editing import dataset as editing
from evalset_lsp.agents_cli.rules import configs, datasets
from evalset_lsp.agents_cli.rules.catalogue import CASE_CHECKS
from evalset_lsp.agents_cli.schemas import schema_for
from evalset_lsp.agents_cli.surroundings import Surroundings, find_surroundings
from evalset_lsp.core.location import Location
from evalset_lsp.document.ref import Ref
from evalset_lsp.document.snippets import Suggestion
from evalset_lsp.interface.evalfile import Check, EvalFile, Place
from evalset_lsp.interface.tools import Inventory, Mention
from evalset_lsp.schema.shape import Schema


class AuthoredDataset(EvalFile):
    @cached_property
    def _around(self) -> Surroundings:
        return find_surroundings(self.source)

    @property
    def schema(self) -> Schema:
        return schema_for("dataset")

    @property
    def case_context(self) -> object:
        return self._around

    def case_checks(self, case: Ref) -> Iterable[Check]:
        view = CaseView(case)
        return [partial(check, view, self._around) for check in CASE_CHECKS]

    def file_checks(self) -> Iterable[Check]:
        if not self.cases:
            return [partial(datasets.no_cases, self.shell)]
        return (
            partial(datasets.missing_fields, self.cases, self._around),
            partial(datasets.unset_placeholders, self.cases, self._around),
            partial(configs.unusable_config, self._around.project, self.files, self.interpreter),
        )

    def suggestions(self, place: Place) -> Iterable[Suggestion]:
        return () if place.case is None else editing.suggestions(place, self._around)

    def hover(self, place: Place) -> str | None:
        subject = editing.subject(place, self._around)
        return subject.markdown(self.root) if subject else None

    def definitions(self, place: Place) -> Sequence[Location]:
        subject = editing.subject(place, self._around)
        return subject.locations if subject else ()

    def inventory(self) -> Inventory | None:
        return inventory_of(self._around.adk)

    def mentions(self, scope: Ref) -> Iterable[Mention]:
        return editing.mentions(CaseView(scope), self._around)
