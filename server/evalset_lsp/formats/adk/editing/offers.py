"""The management commands offered in an evalset."""

from collections.abc import Iterator

from evalset_lsp.formats.adk.files.base import AdkFile
from evalset_lsp.formats.interface.evalfile import Offer, Place
from evalset_lsp.formats.interface.offers import set_offers


def evalset_offers(file: AdkFile, place: Place) -> Iterator[Offer]:
    yield from set_offers(file, place, ("eval_set_id", "name"))
    if place.case is not None:
        return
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
