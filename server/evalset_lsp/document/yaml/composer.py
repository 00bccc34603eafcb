"""Builds a tree from PyYAML's events, with the values that `yaml.safe_load` would give."""

import datetime
import re
from typing import Any

import yaml

from evalset_lsp.document.nodes import MAX_DEPTH, Node, Problem
from evalset_lsp.document.yaml.nodes import Form, YamlNode

MAX_NODES = 10_000
_CHARACTERS_PER_NODE = 256  # or aliases of one long string could stand for gigabytes
_MAX_NUMBER_LENGTH = 1000
_TAG = "tag:yaml.org,2002:"
_GAP = r"(?:\s|#[^\r\n]*+)*+"
_PROPERTIES = re.compile(rf"(?:{_GAP}[&!][^\s,\[\]{{}}]*)*")
_BLANKS = re.compile(_GAP)
_FORMS: dict[str | None, Form] = {'"': "quoted", "'": "quoted", "|": "block", ">": "block"}
_COLLECTION_TAGS = {"object": ("map", "set"), "array": ("seq", "omap", "pairs")}
_MERGE = object()
_TOO_DEEP = f"Nesting is deeper than {MAX_DEPTH} levels"


class RefusedError(Exception):
    def __init__(self, problem: Problem) -> None:
        self.problem = problem


def refusal(start: int, end: int, cause: str) -> Problem:
    return Problem(start, end, f"{cause}, so the runner refuses this file.")


def _past_limit(start: int, end: int, cause: str) -> RefusedError:
    return RefusedError(Problem(start, end, f"{cause}, so it is not checked.", kind="limit"))


class _Loader(yaml.SafeLoader):
    def fetch_flow_collection_start(self, token_class: Any) -> None:
        # The scanner reads far ahead of the events, at a cost that grows with each open bracket.
        if self.flow_level >= MAX_DEPTH:
            raise _past_limit(self.index, self.index + 1, _TOO_DEEP)
        super().fetch_flow_collection_start(token_class)


class Composer:
    """After an error, `root` holds what was read before it."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._loader: Any = _Loader(text)
        self._anchors: dict[str, YamlNode] = {}
        self._open: list[YamlNode] = []
        self._count = 0
        self.root: YamlNode | None = None
        self.problems: list[Problem] = []

    def compose(self) -> None:
        """Raises `yaml.MarkedYAMLError` or `RefusedError`."""
        loader = self._loader
        loader.get_event()
        if loader.check_event(yaml.StreamEndEvent):
            return
        loader.get_event()
        self._node(None)
        loader.get_event()
        if not loader.check_event(yaml.StreamEndEvent):
            start = loader.get_event().start_mark.index
            raise RefusedError(refusal(start, start + 3, "A second document starts here"))

    def _node(
        self, parent: YamlNode | None, key: YamlNode | None = None, *, is_key: bool = False
    ) -> YamlNode:
        event = self._loader.get_event()
        start, end = event.start_mark.index, event.end_mark.index
        if isinstance(event, yaml.AliasEvent):
            node = self._alias(event.anchor, start, end)
        elif isinstance(event, yaml.ScalarEvent):
            node = self._scalar(event, is_key)
        else:
            node = self._collection(event)
        node.entry_start = start
        self._count += node.size
        if self._count > MAX_NODES:
            raise _past_limit(
                start, end, f"With its aliases, the file has more than {MAX_NODES} values"
            )
        if len(self._open) + node.height > MAX_DEPTH:
            raise _past_limit(start, end, _TOO_DEEP)
        if event.anchor and node.form != "alias":
            if event.anchor in self._anchors:
                raise RefusedError(refusal(start, start + 1, "This anchor is defined twice"))
            self._anchors[event.anchor] = node
        if not is_key:
            self._attach(node, parent, key)
        if isinstance(event, yaml.CollectionStartEvent):
            self._fill(node)
        return node

    def _attach(self, node: YamlNode, parent: YamlNode | None, key: YamlNode | None) -> None:
        node.parent, node.key = parent, key
        if parent is None:
            self.root = node
            return
        if key:
            node.entry_start = key.entry_start
        elif parent.is_block:
            node.entry_start = self._skip(
                parent.written[-1].end if parent.written else parent.start
            )
        parent.written.append(node)

    def _alias(self, anchor: str | None, start: int, end: int) -> YamlNode:
        target = self._anchors.get(anchor or "")
        if target is None:
            raise RefusedError(refusal(start, end, "No anchor above has this name"))
        node = YamlNode(target.kind, start, end, "alias", target.scalar)
        if target in self._open:
            raise _past_limit(start, end, "This alias stands inside its own anchor")
        node.target, node.children = target, target.children
        node.size, node.height = target.size, target.height
        return node

    def _scalar(self, event: Any, is_key: bool) -> YamlNode:
        end = event.end_mark.index
        start = min(self._content_start(event), end)
        form = _FORMS.get(event.style, "plain")
        if form == "block":
            end = start + len(self._text[start:end].rstrip())
        node = YamlNode("scalar", start, end, form)
        node.size += len(event.value) // _CHARACTERS_PER_NODE
        tag = event.tag
        if tag in (None, "!"):
            tag = self._loader.resolve(yaml.ScalarNode, event.value, event.implicit)
        if is_key and tag in (f"{_TAG}merge", f"{_TAG}value"):
            node.scalar = _MERGE if tag.endswith("merge") else event.value
            return node
        if tag == f"{_TAG}int" and len(event.value) > _MAX_NUMBER_LENGTH:
            raise _past_limit(start, end, f"This number has more than {_MAX_NUMBER_LENGTH} digits")
        try:
            value = self._loader.construct_object(yaml.ScalarNode(tag, event.value), deep=True)
        except (yaml.YAMLError, ValueError, LookupError, AttributeError, OverflowError):
            cause = f"YAML reads this as {tag.replace(_TAG, '!!')[:80]!r} and cannot load it"
            raise RefusedError(refusal(event.start_mark.index, end, cause)) from None
        node.scalar = _as_json(value)
        if isinstance(node.scalar, str):
            node.kind = "string"
        return node

    def _collection(self, event: Any) -> YamlNode:
        start = self._content_start(event)
        form: Form = "flow" if event.flow_style else "block"
        is_object = isinstance(event, yaml.MappingStartEvent)
        node = YamlNode("object" if is_object else "array", start, start + 1, form)
        node.children = node.written
        if event.tag not in (None, "!", *(_TAG + each for each in _COLLECTION_TAGS[node.kind])):
            cause = f"YAML's safe loader does not take the tag {event.tag[:80]!r} here"
            raise RefusedError(refusal(event.start_mark.index, start, cause))
        return node

    def _content_start(self, event: Any) -> int:
        start: int = event.start_mark.index
        if not (event.anchor or event.tag):
            return start
        properties = _PROPERTIES.match(self._text, start, event.end_mark.index)
        return self._skip(properties.end() if properties else start)

    def _skip(self, offset: int) -> int:
        blanks = _BLANKS.match(self._text, offset)
        return blanks.end() if blanks else offset

    def _fill(self, node: YamlNode) -> None:
        loader, names = self._loader, set()
        merges: list[YamlNode] = []
        self._open.append(node)
        try:
            while not loader.check_event(yaml.CollectionEndEvent):
                key = self._node(node, is_key=True) if node.kind == "object" else None
                is_merge = key is not None and key.scalar is _MERGE
                if key:
                    self._name(key)
                    if key.scalar in names:
                        self.problems.append(_duplicate(key))
                    names.add(key.scalar)
                child = self._node(node, key)
                node.size += child.size
                node.height = max(node.height, child.height + 1)
                if is_merge:
                    merges.append(child)
            closer = loader.get_event().end_mark.index
        finally:
            node.end = node.written[-1].end if node.written else node.end
        self._open.pop()
        # `[key: value]` holds an object without braces.
        node.closed &= self._text[node.start] in "[{"
        node.end = closer if node.closed else node.end
        if merges:
            _merge(node, merges)

    def _name(self, key: YamlNode) -> None:
        if key.is_container:
            cause = "A list or an object cannot be a key. Quote text that starts with { or ["
            raise RefusedError(Problem(key.start, key.end, f"{cause}, or the runner refuses it."))
        if not isinstance(key.scalar, str):
            key.scalar = self._text[key.start : key.end]


def _merge(node: YamlNode, merges: list[YamlNode]) -> None:
    """Its own keys win, then those earlier in a list. Only the last `<<` counts."""
    merge = merges[-1]
    merged: dict[str, Node] = {}
    for source in reversed(merge.children) if merge.kind == "array" else [merge]:
        if source.kind != "object":
            cause = "Only an object, or a list of objects, can be merged"
            raise RefusedError(refusal(*merge.span("key"), cause))
        merged |= {child.name: child for child in source.children}
    own = [child for child in node.written if child not in merges]
    for child in own:
        merged.pop(child.name, None)
    node.children = [*sorted(merged.values(), key=lambda child: child.start), *own]


def _duplicate(key: YamlNode) -> Problem:
    message = "This key appears twice. The runner keeps the last value and drops the first."
    return Problem(key.start, key.end, message, kind="duplicate-key")


def _as_json(value: Any) -> Any:
    if isinstance(value, datetime.date):
        return value.toordinal()  # like the date itself, it is refused where text is needed
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, str) and not value.isascii():
        return value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return value
