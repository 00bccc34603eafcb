"""The management and cloud commands offered in UiPath's files."""

from collections.abc import Iterator

from evalset_lsp.core.markup import quoted
from evalset_lsp.formats.interface.editing import Offer, set_offers
from evalset_lsp.formats.interface.evalfile import Place
from evalset_lsp.formats.uipath.detection import Flavour
from evalset_lsp.formats.uipath.editing.navigation import evaluator_id_in_set
from evalset_lsp.formats.uipath.files.evalset import SetFile
from evalset_lsp.formats.uipath.files.evaluator import EvaluatorFile
from evalset_lsp.formats.uipath.manage.evaluator_types import TYPES
from evalset_lsp.formats.uipath.project import Evaluator


def in_set(file: SetFile, place: Place) -> Iterator[Offer]:
    yield from set_offers(file, place, ("id", "name"))
    if place.path[:1] == file.refs.path:
        yield from _additions(file.flavour, " to this set")
        evaluator = file.evaluator_named(evaluator_id_in_set(place))
        if evaluator and evaluator.id:
            yield _deletion(evaluator, {"evaluator": evaluator.id})
    elif place.case is None and file.setup.runs_in_cloud:
        yield Offer("☁ List the cloud runs", "cloudRuns", {"show": True})
        yield Offer("☁ Show the status of the last cloud run", "cloudStatus", {})
        yield Offer("☁ Fetch the scores of the last cloud run", "cloudResults", {})
        yield Offer("☁ Compare the last two cloud runs", "cloudCompare", {})


def in_evaluator(file: EvaluatorFile, place: Place) -> Iterator[Offer]:
    if place.path[-1:] in (("id",), ("name",)):
        yield _deletion(file.evaluator, {})
    elif place.path in (("type",), ("evaluatorTypeId",)):
        yield from _additions(file.flavour, "")
    yield Offer("Create a set", "addSet", {})


def _additions(flavour: Flavour, where: str) -> Iterator[Offer]:
    for name, kind in TYPES[flavour].items():
        yield Offer(f"Add a new {kind.title} evaluator{where}", "addEvaluator", {"type": name})


def _deletion(evaluator: Evaluator, argument: dict[str, str]) -> Offer:
    title = f"Delete the evaluator {quoted(evaluator.name)} with its refs and criteria in every set"
    return Offer(title, "removeEvaluator", argument)
