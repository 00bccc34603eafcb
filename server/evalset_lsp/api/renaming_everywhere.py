"""One edit that renames a tool or an argument in the agent's code and in its eval files."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from evalset_lsp.analysis.workspace import Workspace
from evalset_lsp.api.renaming import Search, is_declared
from evalset_lsp.api.renaming_code import code_changes
from evalset_lsp.core.files import Files
from evalset_lsp.core.findings import Replacement
from evalset_lsp.core.location import Location
from evalset_lsp.core.markup import quoted
from evalset_lsp.document.text import Edit, Text, apply_edits
from evalset_lsp.formats.interface.evalfile import EvalFile
from evalset_lsp.formats.interface.tools import Subject


class Renamed(NamedTuple):
    replacements: list[Replacement]
    reaches_code: bool = False
    doubts: Sequence[Location] = ()  # where the old name stays, although it may mean the same


def rename_everywhere(workspace: Workspace, search: Search, subject: Subject, name: str) -> Renamed:
    """Raises `ValueError` if the name cannot be used, or a use could be missed."""
    if name == subject.name:
        return Renamed([])
    found = [each for other, same in search.alike(subject) for each in other.rename(same, name)]
    agents = search.agents(subject)
    if not agents:
        return Renamed(found)
    files, root = workspace.files, agents[0][0].root
    places, doubts = code_changes(files, root, [each for _, each in agents], subject, name)
    in_code = [Replacement(each, name) for each in places]
    changed = workspace.overlaid(texts_after(files, in_code))
    for file, inventory in agents:
        if is_declared(inventory, subject):
            _refuse_unless_renamed(changed, file, subject, name)
    doubts = [each for each in doubts if each.path not in search.paths]
    return Renamed(list(dict.fromkeys([*found, *in_code])), bool(places), doubts)


def _refuse_unless_renamed(changed: Workspace, file: EvalFile, old: Subject, name: str) -> None:
    """Code can name a tool in any way, so the agent is read again as it would be."""
    reopened = changed.open(file.path, previous=file.document)
    inventory = reopened.tools.inventory() if reopened else None
    if (
        not inventory
        or is_declared(inventory, old)
        or not is_declared(inventory, old.renamed(name))
    ):
        raise ValueError(
            f"The agent would not offer {quoted(name)} after this edit. Rename {quoted(old.name)} "
            "in its code by hand. A quick fix then updates the eval files."
        )


def texts_after(files: Files, replacements: Sequence[Replacement]) -> dict[Path, str]:
    texts = {}
    for path in {each.path for each in replacements}:
        text = Text(files.read(path))
        edits = (
            Edit(text.offset(at.line, at.column), text.offset(at.end_line, at.end_column), new)
            for at, new in replacements
            if at.path == path
        )
        texts[path] = apply_edits(text.value, edits)
    return texts
