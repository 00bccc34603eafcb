"""The management commands that an editor offers at the cursor."""

from collections.abc import Collection, Iterator

from evalset_lsp.core.markup import counted, quoted
from evalset_lsp.formats.interface.evalfile import EvalFile, Offer, Place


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
