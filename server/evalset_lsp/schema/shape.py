"""A JSON Schema, seen from one place in a document.

Beside the standard keywords, and VS Code's `defaultSnippets`, `doNotSuggest`, `enumDescriptions`
and `errorMessage`, our schemas use:

- `x-alias-of`: this key is another spelling of that one.
- `x-excludes`: keys not to offer once this one is there.
- `x-lax`: the first of `type` is meant; the loader converts the others.
- `x-wrap`: what a bare string here should become, with "$1" in its place.
- `x-code`, `x-outcome`: the rule code for faults at or below this place, and what the runner
  does about them if it does not refuse the file.
- `x-renames`: keys that people write, each with the key they mean.
- `x-misplaced`: keys that do nothing here, each with `advice` and perhaps a `code`.
- `x-tolerated`: keys that the loader drops but the vendor's own tools write.
"""

import json
from functools import cached_property
from pathlib import Path
from typing import Any

import jsonschema_rs

from evalset_lsp.document.nodes import JsonPath
from evalset_lsp.document.ref import Ref
from evalset_lsp.schema.building import JsonSchema


def read_schema(name: str) -> JsonSchema:
    """A shipped schema, such as "adk/evalset"."""
    folder = Path(__file__).parents[1] / "schemas"
    if not folder.is_dir():  # only a built package holds them
        folder = Path(__file__).parents[3] / "schemas"
    schema: JsonSchema = json.loads((folder / f"{name}.schema.json").read_bytes())
    return schema


class Schema:
    def __init__(self, document: JsonSchema, loader: str) -> None:
        self.document = document
        self.loader = loader  # who refuses or drops a key, for messages: "ADK"
        self._shapes: dict[tuple[int, ...], Shape] = {}
        self._validators: dict[int, jsonschema_rs.Validator] = {}
        self.root = self.shape(document)

    def shape(self, *subschemas: JsonSchema) -> "Shape":
        identity = tuple(map(id, subschemas))
        if identity not in self._shapes:
            self._shapes[identity] = Shape(self, subschemas)
        return self._shapes[identity]

    def validator(self, subschema: JsonSchema) -> jsonschema_rs.Validator:
        if id(subschema) not in self._validators:
            whole = {"$defs": self.document.get("$defs", {}), **subschema}
            self._validators[id(subschema)] = jsonschema_rs.Draft202012Validator(
                whole if "$ref" in json.dumps(subschema) else subschema,
                offline=True,
                validate_formats=False,
                pattern_options=jsonschema_rs.RegexOptions(),
            )
        return self._validators[id(subschema)]

    def follow(self, reference: str) -> JsonSchema:
        target = self.document
        for step in reference.split("/")[1:]:
            target = target[step]
        return target

    @cached_property
    def aliases(self) -> dict[str, str]:
        """Every key that has a second spelling, with that spelling."""
        owners = (self.document, *self.document.get("$defs", {}).values())
        return {
            member["x-alias-of"]: name
            for owner in owners
            for name, member in owner.get("properties", {}).items()
            if "x-alias-of" in member
        }


class Shape:
    """All the subschemas that apply to one value."""

    def __init__(self, schema: Schema, subschemas: tuple[JsonSchema, ...]) -> None:
        self.schema = schema
        self.subschemas = subschemas
        self.parts: list[JsonSchema] = []
        for subschema in subschemas:
            self._flatten(subschema)
        self._conditions = [
            part
            for part in self.parts
            if "if" in part
            and not any(part.get(k) is s for s in subschemas for k in ("then", "else"))
        ]
        self._children: dict[str | int | None, Shape | None] = {}
        self._positions = len(self.get("prefixItems", ()))

    def _flatten(self, subschema: JsonSchema) -> None:
        self.parts.append(subschema)
        if "$ref" in subschema:
            self._flatten(self.schema.follow(subschema["$ref"]))
        for part in subschema.get("allOf", ()):
            self._flatten(part)

    def get(self, keyword: str, default: Any = None) -> Any:
        return next((part[keyword] for part in self.parts if keyword in part), default)

    @cached_property
    def properties(self) -> dict[str, JsonSchema]:
        return {k: v for part in self.parts for k, v in part.get("properties", {}).items()}

    @cached_property
    def keys(self) -> list[str]:
        """The declared keys, each in its first spelling."""
        return [name for name in self.properties if self.canonical(name) == name]

    @cached_property
    def required(self) -> list[str]:
        either = [
            o for part in self.parts for o in part.get("anyOf", ())[:1] if set(o) == {"required"}
        ]
        return [name for part in (*self.parts, *either) for name in part.get("required", ())]

    @cached_property
    def drops_unknown_keys(self) -> bool:
        return bool(self.properties) and self.get("additionalProperties") is None

    @property
    def kinds(self) -> list[str]:
        """The types that users are meant to write here."""
        kinds = self.get("type", [])
        kinds = [kinds] if isinstance(kinds, str) else [k for k in kinds if k != "null"]
        return kinds[:1] if self.get("x-lax") else kinds

    def canonical(self, key: str) -> str:
        return str(self.properties.get(key, {}).get("x-alias-of", key))

    def alias(self, key: str) -> str:
        alias = self.schema.aliases.get(key, key)
        return alias if alias in self.properties else key

    def narrowed(self, value: Any) -> "Shape":
        """This shape with the branches of `if` that `value` takes."""
        if not self._conditions:
            return self
        taken = [
            branch
            for part in self._conditions
            if (branch := part.get("then" if self._passes(part["if"], value) else "else"))
        ]
        return self.schema.shape(*self.subschemas, *taken).narrowed(value) if taken else self

    def _passes(self, condition: JsonSchema, value: Any) -> bool:
        return self.schema.validator(condition).is_valid(value)

    def child(self, step: str | int) -> "Shape | None":
        # Undeclared keys and later items share an entry, so users' text cannot grow the cache.
        slot: str | int | None
        if isinstance(step, int):
            slot = min(step, self._positions)
        else:
            slot = step if step in self.properties else None
        if slot not in self._children:
            found = [each for part in self.parts if (each := _child_schema(part, slot))]
            self._children[slot] = self.schema.shape(*found) if found else None
        return self._children[slot]

    def along(self, value: Any, path: JsonPath) -> list["Shape"]:
        """The narrowed shapes from `value` down `path`, as far as the schema goes."""
        shapes, ref = [self.narrowed(value)], Ref(value)
        for step in path:
            child, ref = shapes[-1].child(step), ref.at((step,))
            if child is None:
                break
            shapes.append(child.narrowed(ref.value))
        return shapes

    def at(self, value: Any, path: JsonPath) -> "Shape | None":
        shapes = self.along(value, path)
        return shapes[-1] if len(shapes) > len(path) else None

    def accepts(self, value: Any) -> bool:
        return all(self.schema.validator(each).is_valid(value) for each in self.subschemas)


def _child_schema(part: JsonSchema, slot: str | int | None) -> JsonSchema | None:
    if isinstance(slot, int):
        positions = part.get("prefixItems", ())
        child = positions[slot] if slot < len(positions) else part.get("items")
    else:
        child = part.get("properties", {}).get(slot, part.get("additionalProperties"))
    return child if isinstance(child, dict) else None
