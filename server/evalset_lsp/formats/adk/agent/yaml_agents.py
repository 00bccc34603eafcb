"""Reads agents written as YAML into the values that their Python twins would be."""

from __future__ import annotations

import ast
import os
from pathlib import Path
from typing import TYPE_CHECKING

from evalset_lsp.python import calls, modules, objects
from evalset_lsp.python.machine import Machine
from evalset_lsp.python.source import Code, CodeFile, Site, read_source
from evalset_lsp.python.values import (
    NONE,
    UNKNOWN,
    Arguments,
    Class,
    External,
    Instance,
    Items,
    Text,
    Value,
)

if TYPE_CHECKING:
    from yaml import Node

_TEXT_FIELDS = (
    *("name", "description", "instruction", "global_instruction"),
    *("output_key", "mode", "model"),
)
_STEPS_PER_FILE = 500


def load(machine: Machine, path: Path, loading: tuple[Path, ...] = ()) -> Value:
    import yaml

    machine.step(_STEPS_PER_FILE)
    path = Path(os.path.normpath(path))
    is_new_file = path not in loading and str(path).isprintable()
    source = read_source(machine.files, path) if is_new_file else None
    if source is None:
        return UNKNOWN
    machine.sources[path] = None
    machine.step(len(source.text) // 20)
    try:
        document = yaml.compose(source.text, yaml.SafeLoader)
    except (yaml.YAMLError, ValueError, OverflowError):
        return UNKNOWN
    if document is None or not _fields(document):
        return UNKNOWN
    return _Reader(machine, source, (*loading, path)).agent(document)


def _fields(node: Node | None) -> dict[str, Node]:
    if node is None or not node.tag.endswith(":map") or not isinstance(node.value, list):
        return {}
    pairs = (pair for pair in node.value if isinstance(pair, tuple))
    return {_scalar(key): value for key, value in pairs}


def _scalar(node: Node | None) -> str:
    is_text = node is not None and isinstance(node.value, str) and not node.tag.endswith(":null")
    return node.value if node and is_text else ""


def _sequence(node: Node) -> list[Node | None]:
    """Its items, or one that cannot be read."""
    if node.tag.endswith(":seq") and isinstance(node.value, list):
        return [None if isinstance(item, tuple) else item for item in node.value]
    return [] if node.tag.endswith(":null") else [None]


class _Reader:
    def __init__(self, machine: Machine, source: CodeFile, loading: tuple[Path, ...]) -> None:
        self.machine, self.source, self.loading = machine, source, loading

    def agent(self, document: Node) -> Value:
        fields = _fields(document)
        at = self.site(fields.get("name", document))
        given: dict[str, Value] = {}
        for name, node in fields.items():
            if name in _TEXT_FIELDS:
                given[name] = Text(_scalar(node), (self.site(node),)) if _scalar(node) else NONE
            elif name == "sub_agents":
                given[name] = Items([self.reference(each) for each in _sequence(node)])
            elif name == "tools":
                given[name] = Items([self.tool(each, at) for each in _sequence(node)])
            elif name.endswith("_callbacks"):
                callbacks = [self.code(_fields(each).get("name")) for each in _sequence(node)]
                given[name.removesuffix("s")] = Items(callbacks)
            elif name in ("input_schema", "output_schema"):
                given[name] = self.code(_fields(node).get("name"))
        named = _scalar(fields.get("agent_class")) or "LlmAgent"
        cls = self.resolve(named if "." in named else f"google.adk.agents.{named}", at)
        # A merge key or a graph's edges bring in more than is read here.
        arguments = Arguments((), given, open="<<" in fields or "edges" in fields)
        return calls.call(self.machine, cls, arguments, at)

    def reference(self, node: Node | None) -> Value:
        fields = _fields(node)
        if path := _scalar(fields.get("config_path")):
            return load(self.machine, self.source.path.parent / path, self.loading)
        return self.code(fields.get("code"))

    def tool(self, node: Node | None, at: Site) -> Value:
        fields = _fields(node)
        name, arguments = _scalar(fields.get("name")), _fields(fields.get("args"))
        tool = self.resolve(name if "." in name else f"google.adk.tools.{name}", at)
        if isinstance(tool, External) and tool.is_adk and tool.last[:1].isupper():
            given: dict[str, Value] = dict.fromkeys(arguments, UNKNOWN)
            if "agent" in arguments:
                given["agent"] = self.reference(arguments["agent"])
            if "func" in arguments:
                given["func"] = self.code(arguments["func"])
            return calls.call(self.machine, tool, Arguments((), given), at)
        if isinstance(tool, Class):
            return Instance(tool, at, open=True)
        return UNKNOWN if "args" in fields else tool  # with `args` it is a factory

    def code(self, node: Node | None) -> Value:
        return self.resolve(_scalar(node), self.site(node)) if node else UNKNOWN

    def resolve(self, dotted: str, at: Site) -> Value:
        module, _, name = dotted.rpartition(".")
        if not module:
            return UNKNOWN
        owner = modules.import_dotted(self.machine, module)
        return objects.get_attribute(self.machine, owner, name, at)

    def site(self, node: Node) -> Site:
        place = ast.Constant(None)
        place.lineno, place.col_offset = self._position(node.start_mark.index)
        place.end_lineno, place.end_col_offset = self._position(node.end_mark.index)
        return Site(self.source, place)

    def _position(self, index: int) -> tuple[int, int]:
        """As `ast` counts. YAML's own lines also end at U+2028."""
        before = Code(self.source.text[:index]).lines
        self.machine.step(len(before) // 16 + 1)
        return len(before), len(before[-1].encode(errors="replace"))
