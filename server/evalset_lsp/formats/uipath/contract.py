"""A user's own JSON Schema: the agent's inputs or output, or a custom evaluator's criteria.

It is walked here, one step for each step of the value, and a validator only ever sees the
keywords of one place. So no `$ref` is fetched, and no cycle or fan-out can make a check slow.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import jsonschema_rs

from evalset_lsp.core.jsonfile import JsonFile
from evalset_lsp.core.location import Location
from evalset_lsp.document.nodes import JsonPath
from evalset_lsp.document.ref import Ref, empty_value
from evalset_lsp.document.snippets import Hole

_ASSERTIONS = (
    *("type", "enum", "const", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
    *("minLength", "maxLength", "minItems", "maxItems"),
)
_KINDS = ("string", "integer", "number", "boolean", "array", "object")
_COMBINERS = ("anyOf", "oneOf", "allOf")
_MAX_HOPS = 16
_MAX_SKELETON_DEPTH = 2


class Field:
    """One place in the schema. Whatever it does not understand, it allows."""

    def __init__(self, file: JsonFile, declared: Ref, top: Field | None = None) -> None:
        self.file = file
        self._declared = declared
        self._top: Field = top or self
        self._fields: dict[JsonPath, Field] = top._fields if top else {}

    @property
    def location(self) -> Location:
        return self.file.location(self._declared.path, "key")

    @property
    def description(self) -> str:
        return self._own("description").text or ""

    @cached_property
    def kinds(self) -> list[str]:
        given = self._schema.key("type")
        return [each.value for each in given.items() or [given] if each.value in _KINDS]

    @cached_property
    def choices(self) -> list[Any]:
        listed = [each.value for each in self._schema.key("enum").items()]
        return [True, False] if not listed and self.kinds == ["boolean"] else listed

    @cached_property
    def properties(self) -> dict[str, Field]:
        return {each.name: self._field(each) for each in self._schema.key("properties").members()}

    @cached_property
    def required(self) -> list[str]:
        return [each.value for each in self._schema.key("required").items() if each.text]

    @cached_property
    def is_closed(self) -> bool:
        """Whether it lists every key that means something."""
        others = (self._schema.key(k).value for k in ("patternProperties", "$ref", *_COMBINERS))
        extra = self._schema.key("additionalProperties").value
        return bool(self.properties) and extra in (None, False) and not any(others)

    def child(self, step: str | int) -> Field | None:
        if isinstance(step, str) and step in self.properties:
            return self.properties[step]
        if self._schema.key("prefixItems").present or self._schema.key("patternProperties").present:
            return None
        inner = self._schema.key("items" if isinstance(step, int) else "additionalProperties")
        return self._field(inner) if inner.is_object else None

    def at(self, path: JsonPath) -> Field | None:
        field: Field | None = self
        for step in path:
            field = field and field.child(step)
        return field

    def rules_out(self, path: JsonPath) -> bool:
        """Whether no value that fits has anything at `path`."""
        owners = ((self.at(path[:depth]), step) for depth, step in enumerate(path))
        return any(
            (owner.is_closed and step not in owner.properties)
            or (owner.kinds and not {"array", "object"} & set(owner.kinds))
            for owner, step in owners
            if owner
        )

    def skeleton(self, *, complete: bool = False, depth: int = 0) -> Any:
        """A value to fill in: with the required keys, or with all of them if `complete`."""
        names = [name for name in self.properties if complete or name in self.required]
        if names and depth <= _MAX_SKELETON_DEPTH:
            return {name: self.properties[name].skeleton(depth=depth + 1) for name in names}
        options = (self._own("default").value, *self.choices)
        blank = empty_value((self.kinds or ["object" if self.properties else "string"])[0])
        return Hole(next((option for option in options if option is not None), blank))

    def broken_keywords(self, value: Any) -> Iterator[Ref]:
        """The keywords that `value` itself breaks, its contents aside."""
        if not self._admits(value):
            from jsonschema import Draft202012Validator  # slow to import, and rarely needed

            errors = Draft202012Validator(self._assertions).iter_errors(value)
            yield from (self._schema.key(str(error.validator)) for error in errors)
        if self._pattern and not self._pattern.is_valid(value):
            yield self._schema.key("pattern")
        for name in ("anyOf", "oneOf"):
            options = [self._field(each) for each in self._schema.key(name).items()]
            if options and not any(each._admits(value) for each in options):
                yield self._schema.key(name)

    def _admits(self, value: Any) -> bool:
        return self._gate is None or self._gate.is_valid(value)

    @cached_property
    def _schema(self) -> Ref:
        """Past `$ref`, and past the wrapping that only makes a type optional."""
        schema = self._declared
        for _ in range(_MAX_HOPS):
            if schema.key("properties").present:
                break
            options = [each for name in _COMBINERS for each in schema.key(name).items()]
            options = [each for each in options if each.key("type").value != "null"]
            if (target := schema.key("$ref").text) and target.split("/")[0] == "#":
                steps = (s.replace("~1", "/").replace("~0", "~") for s in target.split("/")[1:])
                schema = self._top._declared.at(tuple(steps))
            elif len(options) == 1:
                schema = options[0]
            else:
                break
        return schema

    @cached_property
    def _assertions(self) -> dict[str, Any]:
        return {k: given.value for k in _ASSERTIONS if (given := self._schema.key(k)).present}

    @cached_property
    def _gate(self) -> jsonschema_rs.Validator | None:
        return _compiled(self._assertions)

    @cached_property
    def _pattern(self) -> jsonschema_rs.Validator | None:
        """Kept from `jsonschema`, whose regular expressions can backtrack for ever."""
        pattern = self._schema.key("pattern").text
        return _compiled({"pattern": pattern}) if pattern else None

    def _own(self, keyword: str) -> Ref:
        declared = self._declared.key(keyword)
        return declared if declared.present else self._schema.key(keyword)

    def _field(self, declared: Ref) -> Field:
        if declared.path not in self._fields:
            self._fields[declared.path] = Field(self.file, declared, self._top)
        return self._fields[declared.path]


def _compiled(keywords: dict[str, Any]) -> jsonschema_rs.Validator | None:
    """`None` for keywords that are malformed, or a pattern that takes more than linear time."""
    try:
        return jsonschema_rs.Draft202012Validator(
            keywords, pattern_options=jsonschema_rs.RegexOptions()
        )
    except ValueError:
        return None


def contract(file: JsonFile | None, path: JsonPath) -> Field | None:
    """The schema of an object at `path`, if the file is sound and has one."""
    if file is None or not file.document.is_valid():  # which includes its depth
        return None
    field = Field(file, file.ref.at(path))
    return field if field.properties else None
