"""The tool or argument at the cursor, in an eval file or in the agent's code."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from lsprotocol import types

from evalset_lsp.analysis.editing import token_at
from evalset_lsp.api.renaming import Search, Use, definitions, use_at
from evalset_lsp.core.location import Location
from evalset_lsp.core.project import project_root
from evalset_lsp.formats.interface.evalfile import EvalFile
from evalset_lsp.formats.interface.tools import Inventory, Subject
from evalset_lsp.lsp.editor import Editor, View
from evalset_lsp.lsp.protocol_types import location

_WORD = re.compile(r"\w+")


class Target(NamedTuple):
    subject: Subject
    inventory: Inventory | None
    search: Search


def project_files(editor: Editor, near: Path) -> list[EvalFile]:
    """The eval files of a file's or a folder's project. Unsaved and ignored ones count if open."""
    from evalset_lsp.analysis.discovery import data_files

    root = project_root(editor.files, near if editor.files.is_dir(near) else near.parent)
    opened = (path for path in editor.buffers if path.is_relative_to(root))
    paths = dict.fromkeys([*data_files(root), *opened])
    return [view.file for view in editor.views(paths)]


def use_in(view: View, position: types.Position) -> Use | None:
    offset = view.offset(position)
    token = token_at(view.file, offset)
    return use_at(view.file, token[0], offset) if token else None


def target_of(editor: Editor, use: Use) -> Target:
    inventory = use.file.tools.inventory()
    files = project_files(editor, use.file.path)
    # One that is renamed from outside its agent's project is still among its own uses.
    files += [] if use.file.path in (file.path for file in files) else [use.file]
    return Target(use.mention.subject, inventory, Search(files, inventory))


def target_in_code(editor: Editor, path: Path, position: types.Position) -> Target | None:
    """On a definition, or else on a tool's name anywhere in the agent's source."""
    files = project_files(editor, path)
    inventories = [
        each for file in files if (each := file.tools.inventory()) and path in each.sources
    ]
    for inventory in inventories:
        for subject, place in subjects_in(inventory, path):
            if is_at(editor, place, position):
                return Target(subject, inventory, Search(files, inventory))
    subject = Subject(_word_at(editor, path, position))
    for inventory in inventories:
        if inventory.named(subject.tool):
            return Target(subject, inventory, Search(files, inventory))
    return None


def subjects_in(inventory: Inventory, path: Path) -> Iterator[tuple[Subject, Location]]:
    """The tools and arguments that are defined in a file."""
    for tool in inventory.tools:
        for argument, place in {(): tool.location, **(tool.arguments or {})}.items():
            if place and place.path == path:
                yield Subject(tool.name, argument), place


def is_at(editor: Editor, place: Location, position: types.Position) -> bool:
    # A toolset is the place of all its tools, and spans the names that tell them apart.
    where = location(editor, place).range if place.line == place.end_line == position.line else None
    return where is not None and where.start <= position <= where.end


def _word_at(editor: Editor, path: Path, position: types.Position) -> str:
    if (buffer := editor.buffers.get(path)) is None:
        return ""
    text = buffer.text
    offset = text.offset(position.line, position.character)
    for word in _WORD.finditer(text.value, text.offset(position.line, 0)):
        if word.end() >= offset:
            return word[0] if word.start() <= offset else ""
    return ""


def references(editor: Editor, params: types.ReferenceParams) -> list[Location] | None:
    uri = params.text_document.uri
    view, path = editor.view(uri), editor.path(uri)
    if view and (use := use_in(view, params.position)):
        target = target_of(editor, use)
    elif path.suffix == ".py" and (found := target_in_code(editor, path, params.position)):
        target = found
    else:
        return None
    # In Python, the definition is for that language's server to list.
    is_wanted = view and params.context.include_declaration
    declared = definitions(target.inventory, target.subject) if is_wanted else []
    return [*declared, *(use.location for use in target.search.uses(target.subject))]
