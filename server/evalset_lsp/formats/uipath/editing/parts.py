"""Completion, navigation, refactors and commands in a set and in an evaluator."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

from evalset_lsp.core.findings import Fix, Replacement, fix
from evalset_lsp.core.location import Location
from evalset_lsp.core.markup import quoted
from evalset_lsp.core.naming import free_name
from evalset_lsp.document.edits import Insert
from evalset_lsp.document.nodes import JsonPath
from evalset_lsp.document.ref import Ref
from evalset_lsp.document.snippets import Suggestion
from evalset_lsp.formats.interface.editing import Editing, Offer, Referent, set_offers
from evalset_lsp.formats.interface.evalfile import Place
from evalset_lsp.formats.uipath.detection import Flavour
from evalset_lsp.formats.uipath.editing import navigation, suggestions, usages
from evalset_lsp.formats.uipath.files import EvaluatorFile, SetFile, UiPathFile
from evalset_lsp.formats.uipath.keys import is_guid
from evalset_lsp.formats.uipath.kinds import CATEGORIES, PLACEHOLDERS, TYPES
from evalset_lsp.formats.uipath.manage import evaluators
from evalset_lsp.formats.uipath.project import Evaluator
from evalset_lsp.formats.uipath.rules.criteria import score_with
from evalset_lsp.formats.uipath.scoring import (
    criteria_of,
    criteria_paths,
)
from evalset_lsp.formats.uipath.templates import new_id, timestamps

_File = TypeVar("_File", bound=UiPathFile, covariant=True)


class UiPathEditing(Editing[_File]):
    def evaluator_id_at(self, place: Place) -> str | None:
        return None

    def hover(self, place: Place) -> str | None:
        referent = self.referent(place)
        return referent.markdown(self.file.project.root) if referent else None

    def references(self, place: Place) -> Sequence[Location]:
        evaluator_id = self.evaluator_id_at(place)
        if evaluator_id is None:
            return ()
        return usages.find(self.file.files, self.file.project, evaluator_id)

    def rename(self, place: Place, new_name: str) -> Sequence[Replacement]:
        evaluator_id = self.evaluator_id_at(place)
        if evaluator_id is None:
            return ()
        return usages.rename(self.file.files, self.file.project, evaluator_id, new_name)

    def bookkeeping_suggestions(self, place: Place) -> Iterator[Suggestion]:
        known, path = self.file.bookkeeping(in_case=place.case is not None), place.inner
        if place.in_key and not path:
            keys = known if self.file.flavour == "low-code" else ("id",)
            yield from (Suggestion(key, known[key], known[key]) for key in keys)
        elif not place.in_key and len(path) == 1 and (value := known.get(str(path[0]))):
            yield Suggestion(value, value)


class SetEditing(UiPathEditing[SetFile]):
    def evaluator_id_at(self, place: Place) -> str | None:
        return navigation.evaluator_id_in_set(place)

    def suggestions(self, place: Place) -> Iterator[Suggestion]:
        yield from suggestions.in_set(self.file, place)
        yield from self.bookkeeping_suggestions(place)

    def referent(self, place: Place) -> Referent | None:
        return navigation.referent_in_set(self.file, place)

    def annotations(self, cases: range) -> Iterator[tuple[JsonPath, str]]:
        file = self.file
        ids = [(ref.path, ref.value) for ref in file.ref_ids]
        for index in cases:
            paths = criteria_paths(file.cases[index])
            ids += [(file.case_path(index) + path, path[-1]) for path in paths]
        for path, evaluator_id in ids:
            evaluator = file.evaluator_named(evaluator_id) if is_guid(evaluator_id) else None
            if evaluator and evaluator.name != evaluator_id:
                yield path, evaluator.name

    def refactors(self, place: Place) -> Iterable[Fix]:
        file, case = self.file, place.scope
        if place.case is not None and case.is_object:
            yield _duplicate_case(file, case, place.case)
            # With no criteria at all, `unscored-case` offers the same.
            if file.flavour == "coded" and criteria_of(case).value:
                yield from score_with(Ref(case.value, file.case_path(place.case)), file.scoring)

    def offers(self, place: Place) -> Iterable[Offer]:
        file = self.file
        yield from set_offers(file, place, ("id", "name"))
        if place.path[:1] == file.refs.path:
            yield from _additions(file.flavour, " to this set")
            evaluator = file.evaluator_named(self.evaluator_id_at(place))
            if evaluator and evaluator.id:
                yield _deletion(evaluator, {"evaluator": evaluator.id})
        elif place.case is None and file.setup.runs_in_cloud:
            yield Offer("☁ List the cloud runs", "cloudRuns", {"show": True})
            yield Offer("☁ Show the status of the last cloud run", "cloudStatus", {})
            yield Offer("☁ Fetch the scores of the last cloud run", "cloudResults", {})
            yield Offer("☁ Compare the last two cloud runs", "cloudCompare", {})


class EvaluatorEditing(UiPathEditing[EvaluatorFile]):
    def evaluator_id_at(self, place: Place) -> str | None:
        return self.file.evaluator.id if place.path == ("id",) and not place.in_key else None

    def suggestions(self, place: Place) -> Iterator[Suggestion]:
        yield from suggestions.in_evaluator(self.file, place)
        yield from self.bookkeeping_suggestions(place)

    def placeholders(self, place: Place) -> Mapping[str, str]:
        kind = self.file.evaluator.kind
        is_prompt = kind and place.path == self.file.evaluator.option("prompt").path
        return PLACEHOLDERS.get(kind.method, {}) if kind and is_prompt else {}

    def referent(self, place: Place) -> Referent | None:
        return navigation.referent_in_evaluator(self.file, place)

    def hover(self, place: Place) -> str | None:
        if self.evaluator_id_at(place):
            return navigation.evaluator_markdown(self.file.evaluator)
        return super().hover(place)

    def definitions(self, place: Place) -> Sequence[Location]:
        if self.evaluator_id_at(place):
            return [self.file.evaluator.file.location(("id",))]
        return super().definitions(place)

    def annotations(self, cases: range) -> Iterator[tuple[JsonPath, str]]:
        if self.file.flavour == "low-code":
            for key, meanings in (("category", CATEGORIES), ("type", TYPES)):
                number = self.file.shell.key(key).value
                if type(number) is int and 0 <= number < len(meanings):
                    yield (key,), meanings[number]

    def offers(self, place: Place) -> Iterable[Offer]:
        if place.path[-1:] in (("id",), ("name",)):
            yield _deletion(self.file.evaluator, {})
        elif place.path in (("type",), ("evaluatorTypeId",)):
            yield from _additions(self.file.flavour, "")
        yield Offer("Create a set", "addSet", {})


def _duplicate_case(file: SetFile, case: Ref, index: int) -> Fix:
    own = file.cases[index]
    name = free_name(own.name or "Case", {each.name for each in file.cases}, " ")
    numbered = free_name(own.id or "case", {each.id for each in file.cases})
    fresh = {"id": new_id() if is_guid(own.id or "") else numbered, "name": name}
    fresh |= {key: now for key, now in timestamps().items() if key in case.value}
    insert = Insert(file.cases_path, case.value | fresh, index + 1)
    return fix(f"Duplicate the case as {quoted(name)}", insert)


def _additions(flavour: Flavour, where: str) -> Iterator[Offer]:
    for name, kind in evaluators.TYPES[flavour].items():
        yield Offer(f"Add a new {kind.title} evaluator{where}", "addEvaluator", {"type": name})


def _deletion(evaluator: Evaluator, argument: dict[str, str]) -> Offer:
    title = f"Delete the evaluator {quoted(evaluator.name)} with its refs and criteria in every set"
    return Offer(title, "removeEvaluator", argument)
