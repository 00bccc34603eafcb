"""An evaluator, low-code or coded."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial

from evalset_lsp.core.findings import Finding
from evalset_lsp.core.jsonfile import JsonFile
from evalset_lsp.core.location import Location
from evalset_lsp.document.nodes import JsonPath
from evalset_lsp.document.ref import Ref
from evalset_lsp.document.snippets import Suggestion
from evalset_lsp.formats.interface.evalfile import Check, Offer, Place
from evalset_lsp.formats.interface.tools import Mention
from evalset_lsp.formats.uipath.agent import choose_entry_point, entry_points
from evalset_lsp.formats.uipath.contract import Field
from evalset_lsp.formats.uipath.editing import mentions, navigation, suggestions
from evalset_lsp.formats.uipath.files.base import UiPathFile
from evalset_lsp.formats.uipath.kinds import CATEGORIES, PLACEHOLDERS, TYPES
from evalset_lsp.formats.uipath.project import Evaluator
from evalset_lsp.formats.uipath.rules.catalogue import EVALUATOR_CHECKS
from evalset_lsp.formats.uipath.rules.evaluators import is_about_placeholders, with_case_fix
from evalset_lsp.formats.uipath.schemas import shipped_schema
from evalset_lsp.schema.shape import Schema


class EvaluatorFile(UiPathFile):
    noun = "evaluator"

    @cached_property
    def evaluator(self) -> Evaluator:
        return Evaluator(JsonFile(self.path, self.document), self.flavour)

    @cached_property
    def outputs(self) -> list[Field | None]:
        """The output of each entry point that it may be used with."""
        known = entry_points(self.files, self.project.root)
        chosen = choose_entry_point(known, self.settings.entrypoint, None)
        return [each.output for each in ((chosen,) if chosen else known)]

    @property
    def schema(self) -> Schema:
        return shipped_schema(f"{self.flavour}-evaluator")

    def file_checks(self) -> Iterable[Check]:
        return () if self.is_flow else [partial(each, self) for each in EVALUATOR_CHECKS]

    def adjust(self, finding: Finding) -> Finding | None:
        if is_about_placeholders(finding, self.evaluator):
            return None
        return super().adjust(with_case_fix(finding, self.evaluator))

    def evaluator_id_at(self, place: Place) -> str | None:
        return self.evaluator.id if place.path == ("id",) and not place.in_key else None

    def suggestions(self, place: Place) -> Iterator[Suggestion]:
        yield from suggestions.in_evaluator(self, place)
        yield from self.bookkeeping_suggestions(place)

    def placeholders(self, place: Place) -> Mapping[str, str]:
        kind = self.evaluator.kind
        is_prompt = kind and place.path == self.evaluator.option("prompt").path
        return PLACEHOLDERS.get(kind.method, {}) if kind and is_prompt else {}

    def hover(self, place: Place) -> str | None:
        if self.evaluator_id_at(place):
            return navigation.evaluator_markdown(self.evaluator)
        subject = navigation.subject_in_evaluator(self, place)
        return subject.markdown(self.project.root) if subject else None

    def definitions(self, place: Place) -> Sequence[Location]:
        if self.evaluator_id_at(place):
            return [self.evaluator.file.location(("id",))]
        subject = navigation.subject_in_evaluator(self, place)
        return [subject.location] if subject else []

    def offers(self, place: Place) -> Iterable[Offer]:
        from evalset_lsp.formats.uipath.manage.offers import in_evaluator

        return in_evaluator(self, place)

    def mentions(self, scope: Ref) -> Iterable[Mention]:
        return mentions.in_evaluator(self.evaluator)

    def annotations(self, cases: range) -> Iterator[tuple[JsonPath, str]]:
        if self.flavour == "low-code":
            for key, meanings in (("category", CATEGORIES), ("type", TYPES)):
                number = self.shell.key(key).value
                if type(number) is int and 0 <= number < len(meanings):
                    yield (key,), meanings[number]
