"""Edits that leave the other lines of a YAML file, and its comments, as they are."""

import json
import re
from collections.abc import Sequence
from typing import Any, cast

from evalset_lsp.document.document import Document
from evalset_lsp.document.edits import Editor, Entry
from evalset_lsp.document.nodes import Node
from evalset_lsp.document.text import Edit, line_start, starts_line
from evalset_lsp.document.yaml.nodes import YamlNode, column, line_end
from evalset_lsp.document.yaml.writing import Layout, inline

_LINE_BREAK = re.compile(r"\r\n|\r|\n|")
_COMMA = re.compile(r"\s*,|")


class YamlEditor(Editor):
    """Between brackets, JSON's edits hold. What an alias or a merge brings is edited at home."""

    def __init__(self, document: Document, layout: Layout) -> None:
        super().__init__(document)
        self._layout = layout

    def _renamed(self, node: Node, key: str) -> Edit:
        edit = super()._renamed(node, key)
        return edit if self._text[edit.start] == '"' else edit._replace(text=inline(key))

    def _removed(self, node: Node, parent: Node) -> Edit:
        home = _yaml(node).parent or _yaml(parent)
        index = home.children.index(node)
        return self._splice(home, None, index, index + 1, [])

    def _update_children(
        self, node: Node, parent: Node | None, entries: Sequence[Entry]
    ) -> list[Edit]:
        if node.children is _yaml(node).written:
            return super()._update_children(node, parent, entries)
        return [self._replaced(node, parent, _value_of(node, entries))]

    def _replaced(self, node: Node, parent: Node | None, value: Any) -> Edit:
        node, text, layout = _yaml(node), self._text, self._layout
        is_retyped = node.kind == "scalar" and node.form == "plain" and not node.is_empty
        if is_retyped and value == json.dumps(node.scalar):
            value = text[node.start : node.end]  # `1.10` and `yes` as typed, not as read
        if node.parent is None:
            lead = "" if starts_line(text, node.start) or not node.is_empty else layout.newline
            return self._with_comment(node.start, node.end, lead + layout.block(value, 0))
        if not node.parent.is_block:
            return Edit(
                node.start, node.end, " " * node.is_empty + self._entry((None, value), None)
            )
        indent = column(text, node.parent.start)
        after = text.find(":", node.key.end) + 1 if node.key else node.entry_start + 1
        gap = text[after : node.start]
        if "#" not in gap and "&" not in gap:
            tail = (
                layout.after_key(value, indent) if node.key else layout.block([value], indent)[1:]
            )
            if gap and not gap.strip(" ") and layout.newline not in tail:
                tail = gap + tail.lstrip(" ")  # values may be lined up
            return self._with_comment(after, node.end, tail)
        if "#" not in gap and not (value and isinstance(value, dict | list)):
            return Edit(after + len(gap.rstrip()), node.end, " " + inline(value))
        below = layout.newline + " " * (indent + 2) + layout.block(value, indent + 2)
        return self._with_comment(after + len(gap.rstrip()), node.end, below)

    def _with_comment(self, start: int, end: int, new: str) -> Edit:
        """A comment after the old text moves to the first line, where no string can take it in."""
        newline = self._layout.newline
        first, _, rest = new.partition(newline)
        if not rest:
            return Edit(start, end, new)
        stop = line_end(self._text, end)
        ending = newline if stop == len(self._text) else ""
        return Edit(start, stop, first + self._text[end:stop].rstrip() + newline + rest + ending)

    def _splice(
        self, node: Node, parent: Node | None, first: int, last: int, entries: Sequence[Entry]
    ) -> Edit:
        node = _yaml(node).target
        old = [_yaml(child) for child in node.children[first:last]]
        in_block = node.parent is None or node.parent.is_block
        is_emptied = node.is_block and not entries and len(old) == len(node.written)
        if is_emptied or (in_block and not node.written):
            return self._replaced(node, parent, _value_of(node, entries))
        if not node.is_block:
            return self._between_brackets(node, first, last, entries)
        if not entries:
            return self._without_lines(node, old)
        text, indent = self._text, column(self._text, node.start)
        new = self._layout.block(_value_of(node, entries), indent)
        separator = self._layout.newline + " " * indent
        if old:
            return self._with_comment(old[0].entry_start, old[-1].end, new)
        if first == 0 and node.kind == "array":
            return Edit(node.start, node.start, new + separator)
        before = node.written[-1] if first >= len(node.children) else node.children[first - 1]
        end = line_end(text, before.end)
        return Edit(end, end, separator + new + (self._layout.newline if end == len(text) else ""))

    def _without_lines(self, node: YamlNode, old: list[YamlNode]) -> Edit:
        text = self._text
        start, end = old[0].entry_start, line_end(text, old[-1].end)
        if starts_line(text, start) or not column(text, start):
            line_break = _LINE_BREAK.match(text, end)
            start = max(line_start(text, start), start - column(text, start))
            return Edit(start, line_break.end() if line_break else end, "")
        # It shares its line with a dash, which the next entry takes over.
        following = node.written[node.written.index(old[-1]) + 1].entry_start
        return Edit(start, end if "#" in text[end:following] else following, "")

    def _between_brackets(
        self, node: YamlNode, first: int, last: int, entries: Sequence[Entry]
    ) -> Edit:
        if node.children is not node.written or not node.closed:
            members = [
                (child.name if child.key else None, child.value()) for child in node.children
            ]
            members[first:last] = entries
            return self._replaced(node, None, _value_of(node, members))
        edit = super()._splice(node, node.parent, first, last, entries)
        if entries:
            return edit
        start, end = node.written[first].entry_start, node.written[last - 1].end
        if "#" not in self._text[edit.start : start] + self._text[end : edit.end]:
            return edit
        comma = _COMMA.match(self._text, end)
        return Edit(start, comma.end() if comma else end, "")

    def _entry(self, entry: Entry, indent: str | None) -> str:
        if self._text.lstrip().startswith("{"):  # JSON under a YAML name stays JSON
            return super()._entry(entry, indent)
        key, value = entry
        return inline(value) if key is None else inline({key: value})[1:-1]


def _yaml(node: Node) -> YamlNode:
    return cast(YamlNode, node)


def _value_of(node: Node, entries: Sequence[Entry]) -> Any:
    return dict(entries) if node.kind == "object" else [value for _, value in entries]
