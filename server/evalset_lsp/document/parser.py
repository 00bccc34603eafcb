"""A JSON parser that never fails: it reports each fault once and keeps what it can."""

import re

from evalset_lsp.document.nodes import MAX_DEPTH, Node, Problem, Repair, Span, Tree
from evalset_lsp.document.scanner import Scanner
from evalset_lsp.document.text import Edit, indentation, starts_line

_KEY_AHEAD = re.compile(r'"[^"\\\r\n]{0,500}"[ \t]*:')
_CLOSERS = {"{": "}", "[": "]"}


class Parser(Scanner):
    def __init__(self, text: str, start: int = 0, end: int | None = None, depth: int = 0) -> None:
        super().__init__(text, start, len(text) if end is None else end)
        self._outer_depth = depth
        self._open: list[str] = []
        self._closed: list[Span] = []
        self.unsure_end = -1  # of a broken item, which may have swallowed its comma

    def parse(self) -> Tree:
        """One value, which must be all there is."""
        first = self.peek()
        if not first or first in "}],:":
            root = Node("missing", self.position, self.position)
            what = f"A value must come before this {first}" if first else "The file is empty"
            self.lose_track(self.position, self.position + len(first), f"{what}; this is not JSON.")
        else:
            root = self.value()
            if self.peek():
                message = "Text follows the end of the value. Look for a bracket too many above."
                self.lose_track(self.position, self.position + 1, message)
        return Tree(root, self.problems, self.damage)

    def value(self) -> Node:
        opener = self.text[self.position]
        if opener not in _CLOSERS:
            return self.atom()
        node = Node("object" if opener == "{" else "array", self.position, self.end)
        if self._outer_depth + len(self._open) >= MAX_DEPTH:
            self._give_up(node)
            return node
        self.position += 1
        self._open.append(_CLOSERS[opener])
        node.children = self._children(node)
        self._open.pop()
        return node

    def items(self, children: list[Node]) -> None:
        """Read the next item of an array. A subclass may read several at once."""
        children.append(self.value())

    @property
    def depth(self) -> int:
        return len(self._open)

    def _children(self, node: Node) -> list[Node]:
        children: list[Node] = []
        names: set[str] = set()
        comma = None
        while (character := self.peek()) != self._open[-1]:
            if self._cannot_continue(node, character):
                self._report_unclosed(node)
                node.closed, node.end = False, self.position
                return children
            if character in ",:}]":
                if character == "," and children and comma is None:
                    comma = self.position
                else:
                    self._report_stray(character)
                self.position += 1
                continue
            if children and comma is None and self._is_complete(children[-1]):
                self._report_no_comma(children[-1])
            comma = None
            if node.kind == "object":
                children.append(self._member(names))
            else:
                self.items(children)
        if comma is not None and self._is_complete(children[-1]):
            repair = Repair("Remove the trailing comma", Edit(comma, comma + 1, ""), safe=True)
            message = "JSON allows no trailing comma, so the runner refuses this file."
            self.report(comma, comma + 1, message, repair)
        self.position = node.end = self.position + 1
        self._closed.append((node.start, node.end))
        return children

    def _is_complete(self, previous: Node) -> bool:
        return previous.kind != "missing" and previous.end != self.unsure_end

    def _cannot_continue(self, node: Node, character: str) -> bool:
        if not character or character in self._open:
            return True
        if node.kind == "object":
            return character in "{["
        return "}" in self._open and self._key_is_next()

    def _key_is_next(self) -> bool:
        return bool(_KEY_AHEAD.match(self.text, self.position, self.end))

    def _member(self, names: set[str]) -> Node:
        key = self.atom(is_key=True)
        if key.scalar in names:
            message = "This key appears twice. The runner keeps the last value and drops the first."
            self.problems.append(Problem(key.start, key.end, message, kind="duplicate-key"))
        names.add(key.scalar)
        has_colon = self.peek() == ":"
        self.position += has_colon
        after = self.position if has_colon else key.end
        character = self.peek()
        if character in ("", ",", "}", "]", ":") or self._key_is_next():
            node = Node("missing", after, after)
            node.closed = has_colon
            if not self.problems or self.problems[-1].start != key.start:
                self.report(key.start, key.end, "This key has no value.")
            self.damage.append((key.start, after))
        else:
            if not has_colon:
                message = "A colon must follow this key."
                self.lose_track(key.start, key.end, message, damaged_from=key.start)
            node = self.value()
        node.key = key
        return node

    def _report_no_comma(self, previous: Node) -> None:
        end = previous.end
        if self.text[end - 1] == '"' and self.text[end].isalnum():
            message = 'This quote ends the string early. Inside a string, write it as \\".'
            self.lose_track(end - 1, end, message)
        else:
            repair = Repair("Insert a comma", Edit(end, end, ","))
            self.report(end - 1, end, "A comma is missing after this.", repair)

    def _report_stray(self, character: str) -> None:
        start = self.position
        message = f"This {character} does not belong here."
        if character == ",":
            self.report(start, start + 1, message, Repair("Remove it", Edit(start, start + 1, "")))
        else:
            self.lose_track(start, start + 1, message)

    def _report_unclosed(self, node: Node) -> None:
        if self.lost:
            return
        # A container that took its parent's closer is the one that lacks its own.
        outdented = (
            start
            for start, end in self._closed
            if start > node.start
            and starts_line(self.text, end - 1)
            and len(indentation(self.text, end - 1)) < len(indentation(self.text, start))
        )
        start = next(outdented, node.start)
        opener = self.text[start]
        self.lose_track(start, start + 1, f"This {opener} has no closing {_CLOSERS[opener]}.")

    def _give_up(self, node: Node) -> None:
        message = f"Nesting is deeper than {MAX_DEPTH} levels, so nothing past here is checked."
        self.problems.append(Problem(node.start, node.start + 1, message, kind="limit"))
        self.damage.append((0, self.end))
        self.lost, node.closed, self.position = True, False, self.end
