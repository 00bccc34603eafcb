"""A tool's parameters from its declaration, which is JSON Schema or Gemini's dialect of it."""

import json
from typing import Any, get_args

from evalset_lsp.document.ref import Ref, kind_of
from evalset_lsp.formats.adk.agent.facts import JsonKind, Parameter, Tool, ValueType
from evalset_lsp.worker.credentials import MARK

_MAX_DEPTH = 6
_MAX_TYPES = 2000  # of one tool, since references can multiply
_WORDS = {"string": "str", "integer": "int", "number": "float", "boolean": "bool"}
_WORDS |= {"array": "list", "object": "dict", "null": "None"}
_COMBINING = ("anyOf", "any_of", "oneOf", "allOf", "patternProperties", "$ref")


def declared_tool(name: str, description: str, parameters: Any, occasion: str) -> Tool:
    schema = Ref(parameters)
    fields = _Reader(schema).fields(schema, 0)
    is_open = schema.field("additional_properties").value not in (None, False) or (
        parameters is not None and not schema.key("properties").is_object
    )
    if any(schema.key(each).present for each in _COMBINING) or any(MARK in f.name for f in fields):
        return Tool(name, doc=description, declared_in=occasion)
    return Tool(name, "function", fields, is_open, description, declared_in=occasion)


class _Reader:
    def __init__(self, root: Ref) -> None:
        self._root = root
        self._left = _MAX_TYPES

    def fields(self, schema: Ref, depth: int) -> tuple[Parameter, ...]:
        required = [each.value for each in schema.key("required").items()]
        found = []
        for each in schema.key("properties").members():
            wanted, default = self._type(each, depth + 1), each.key("default")
            declaration = each.name + (f": {_written(wanted)}" if wanted else "")
            if each.name not in required:
                declaration += f" = {json.dumps(default.value) if default.present else '...'}"
            doc = each.key("description").text or ""
            found.append(Parameter(each.name, each.name in required, wanted, declaration, doc))
        return tuple(found)

    def _type(self, schema: Ref, depth: int) -> ValueType | None:
        self._left -= 1
        if depth > _MAX_DEPTH or self._left < 0:
            return None
        if (target := schema.key("$ref").text) is not None:
            path = tuple(target.removeprefix("#/").split("/"))
            return self._type(self._root.at(path), depth + 1)
        named = schema.key("type")
        names = {(each.text or "").lower() for each in (named, *named.items())}
        kinds: set[JsonKind] = {kind for kind in get_args(JsonKind) if kind in names}
        nothing: set[JsonKind] = {"null"} if schema.key("nullable").value else set()
        if branches := [*schema.field("any_of").items(), *schema.key("oneOf").items()]:
            return _either([self._type(each, depth + 1) for each in branches], nothing)
        if not kinds:
            return None
        choices = tuple(each.value for each in schema.key("enum").items())
        # Gemini's dialect writes the choices of a number as text.
        is_usable = all(kind_of(c) in kinds for c in choices) and MARK not in repr(choices)
        return ValueType(
            frozenset(kinds | nothing),
            choices if choices and is_usable else None,
            self._type(schema.key("items"), depth + 1) if "array" in kinds else None,
            self.fields(schema, depth) or None,
        )


def _either(branches: list[ValueType | None], nothing: set[JsonKind]) -> ValueType | None:
    known = [each for each in branches if each]
    if len(known) < len(branches):
        return None
    kinds = frozenset(nothing).union(*(each.kinds for each in known))
    only, *others = [each for each in known if each.kinds != {"null"}] or known
    return ValueType(kinds) if others else ValueType(kinds, only.choices, only.items, only.fields)


def _written(wanted: ValueType) -> str:
    if wanted.choices:
        return f"Literal[{', '.join(json.dumps(c, ensure_ascii=False) for c in wanted.choices)}]"
    words = " | ".join(word for kind, word in _WORDS.items() if kind in wanted.kinds)
    return words.replace("list", f"list[{_written(wanted.items)}]") if wanted.items else words
