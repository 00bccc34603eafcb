"""A parsed YAML file."""

from collections.abc import Iterable
from functools import cached_property
from typing import cast

from evalset_lsp.document.cursor import Cursor
from evalset_lsp.document.document import Document
from evalset_lsp.document.edits import Change
from evalset_lsp.document.items import Items
from evalset_lsp.document.nodes import JsonPath
from evalset_lsp.document.snippets import Suggestion
from evalset_lsp.document.text import Edit, apply_edits
from evalset_lsp.document.yaml import cursor
from evalset_lsp.document.yaml.edits import YamlEditor
from evalset_lsp.document.yaml.nodes import YamlNode
from evalset_lsp.document.yaml.parser import parse
from evalset_lsp.document.yaml.writing import Layout


class YamlDocument(Document):
    """It is parsed whole: YAML holds configs, which are small."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._tree = parse(text)
        self._items = Items()
        self.root = self._tree.root
        self.dialect = self

    @cached_property
    def _layout(self) -> Layout:
        return Layout.of(self.text, self.style.newline)

    def cursor_at(self, offset: int) -> Cursor | None:
        return cursor.cursor_at(self.text, cast(YamlNode, self.root), offset)

    def insertion(self, at: Cursor, suggestion: Suggestion, *, tab_stops: bool) -> str:
        return cursor.insertion(self.text, self._layout, at, suggestion, tab_stops=tab_stops)

    def edits_for(self, changes: Iterable[Change], base: JsonPath) -> list[Edit]:
        """None that would break the file, as removing an anchor that is in use would."""
        editor = YamlEditor(self, self._layout)
        edits = [edit for change in changes for edit in editor.edits(change, base)]
        if edits and self.is_valid() and not YamlDocument(apply_edits(self.text, edits)).is_valid():
            return []
        return edits
