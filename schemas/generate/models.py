"""Describes what a pydantic model accepts as JSON.

Pydantic's own `model_json_schema` does not: it allows one spelling of each key, omits the
conversions of lax mode, and reports a deep typo on the outermost optional field.
"""

import copy
import enum
import json
import re
import types
import typing
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from evalset_lsp.schema.building import JsonSchema, refuse_unknown_keys, require


def any_case(*words: str) -> str:
    """A pattern for these words; JSON Schema has no flag to ignore case."""
    return "|".join(
        re.sub("[a-zA-Z]", lambda m: f"[{m[0].upper()}{m[0].lower()}]", w) for w in words
    )


def _base64(alphabet: str) -> str:
    # Written out, since JavaScript runs out of stack on megabytes of "(?:x{4})*".
    groups = f"(?:{alphabet * 4})*"
    # The bits left over in the last character must be zero.
    return f"{groups}(?:{alphabet}[AQgw]={{0,2}}|{alphabet}{{2}}[AEIMQUYcgkosw048]=?)?"


_DIGITS = "[0-9]+(?:_[0-9]+)*"
_FLOAT = rf"(?:{_DIGITS}\.?(?:{_DIGITS})?|\.{_DIGITS})(?:[eE][+-]?[0-9]+)?"
_BOOLEAN_WORDS = ("true", "false", "yes", "no", "on", "off", "t", "f", "y", "n", "0", "1")
_SCALARS: dict[Any, JsonSchema] = {
    str: {"type": ["string"]},
    float: {
        "type": ["number", "string", "boolean"],
        "pattern": rf"^\s*[+-]?(?:{_FLOAT}|{any_case('inf', 'infinity', 'nan')})\s*$",
        "x-lax": True,
    },
    int: {
        "type": ["integer", "string", "boolean"],
        "pattern": rf"^\s*[+-]?{_DIGITS}(?:\.0+)?\s*$",
        "x-lax": True,
    },
    bool: {
        "type": ["boolean", "string", "integer"],
        "pattern": f"^(?:{any_case(*_BOOLEAN_WORDS)})$",
        "minimum": 0,
        "maximum": 1,
        "x-lax": True,
    },
    bytes: {
        "type": ["string"],
        "pattern": f"^(?:{_base64('[A-Za-z0-9+/]')}|{_base64('[A-Za-z0-9_-]')})$",
        "errorMessage": "This is not base64, so the file is refused. "
        'Leave out any "data:…;base64," prefix and line breaks.',
    },
}
_BOUNDS = {"ge": "minimum", "le": "maximum", "gt": "exclusiveMinimum", "lt": "exclusiveMaximum"}


def reference(name: str, *, nullable: bool = False) -> JsonSchema:
    return {"type": ["object", "null"] if nullable else ["object"], "$ref": f"#/$defs/{name}"}


class Definitions(dict[str, JsonSchema]):
    """Object schemas by model name. Their `type` is stated where they are used."""

    def __init__(self, opaque: Collection[str] = ()) -> None:
        self._opaque = opaque  # models that nobody writes by hand; any object passes for them

    def add(self, model: type[BaseModel]) -> JsonSchema:
        name = model.__name__
        if name in self._opaque:
            return {"type": ["object"]}
        if name not in self:
            self[name] = {"properties": {}}
            for key, field in model.model_fields.items():
                self._add_field(model, key, field)
            if model.model_config.get("extra") == "forbid":
                refuse_unknown_keys(self[name])
        return reference(name)

    def _add_field(self, model: type[BaseModel], key: str, field: FieldInfo) -> None:
        definition = self[model.__name__]
        spellings = self.spellings(model, key, field)
        first = spellings[0]
        member = definition["properties"][first] = self.describe(field.annotation)
        for constraint in field.metadata:
            member |= {
                v: getattr(constraint, k) for k, v in _BOUNDS.items() if hasattr(constraint, k)
            }
        if member.get("x-lax") and member.get("minimum", 0) > 0:
            member["not"] = {"enum": [False, "0"]}
        if isinstance(field.default, str | int | float) and field.default != "":
            member["default"] = field.default
        for other in spellings[1:]:
            definition["properties"][other] = {
                "$ref": f"#/$defs/{model.__name__}/properties/{first}",
                "x-alias-of": first,
                "doNotSuggest": True,
            }
        if field.is_required():
            require(definition, first)

    def spellings(self, model: type[BaseModel], key: str, field: FieldInfo) -> list[str]:
        """The keys that fill a field, the usual one first."""
        by_name = model.model_config.get("populate_by_name") or not field.alias
        return list(dict.fromkeys([key] * bool(by_name) + [field.alias or key]))

    def describe(self, annotation: Any) -> JsonSchema:
        origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
        if origin is typing.Annotated:
            return self.describe(arguments[0])
        if origin in (typing.Union, types.UnionType):
            options = [each for each in arguments if each is not type(None)]
            # A real union needs a way to tell its members apart, which the caller supplies.
            schema = self.describe(options[0]) if len(options) == 1 else {}
            if len(options) < len(arguments):
                for keyword, null in (("type", "null"), ("enum", None)):
                    if keyword in schema:
                        schema[keyword].append(null)
            return schema
        if origin is typing.Literal:
            return {"enum": list(arguments)}
        if origin is tuple:
            items = [self.describe(each) for each in arguments]
            return {
                "type": ["array"],
                "prefixItems": items,
                "minItems": len(items),
                "maxItems": len(items),
            }
        if (origin or annotation) in (list, set, Sequence):
            return {"type": ["array"], "items": self.describe(arguments[0]) if arguments else {}}
        if (origin or annotation) in (dict, Mapping):
            values = self.describe(arguments[1]) if arguments else {}
            return {"type": ["object"], "additionalProperties": values or True}
        if isinstance(annotation, type) and issubclass(annotation, BaseModel):
            return self.add(annotation)
        if isinstance(annotation, type) and issubclass(annotation, enum.Enum):
            values = [member.value for member in annotation]
            takes_any = "_missing_" in {
                name for base in annotation.__mro__[:2] for name in vars(base)
            }
            if takes_any and issubclass(annotation, str):
                return {"type": ["string"], "examples": values}
            return {"enum": values}
        return copy.deepcopy(_SCALARS.get(annotation, {}))

    def member(self, name: str) -> JsonSchema:
        """A model's schema, or with "Model.key" that of one of its keys."""
        model, _, key = name.partition(".")
        member: JsonSchema = self[model]["properties"][key] if key else self[model]
        return member

    def annotate(self, notes: Mapping[str, str | JsonSchema]) -> None:
        """Add a description, or other keywords, to each named member."""
        for name, note in notes.items():
            self.member(name).update({"description": note} if isinstance(note, str) else note)

    def document(self, title: str, root: JsonSchema) -> JsonSchema:
        """A schema that stands alone, with just the definitions that `root` needs."""
        used: dict[str, JsonSchema] = {}
        pending = [root]
        while pending:
            for name in re.findall(r"#/\$defs/(\w+)", json.dumps(pending.pop())):
                if name not in used:
                    used[name] = self[name]
                    pending.append(self[name])
        dialect = "https://json-schema.org/draft/2020-12/schema"
        return {"$schema": dialect, "title": title, **root, "$defs": dict(sorted(used.items()))}


def write(folder: Path, schemas: Mapping[str, JsonSchema]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, schema in schemas.items():
        text = json.dumps(schema, indent=1, ensure_ascii=False)
        # Short lists and objects stay on one line, which keeps the files and their diffs readable.
        text = re.sub(
            r"(?<=: )\[\n[^\[\]{}]{1,120}\]",
            lambda m: json.dumps(json.loads(m[0]), ensure_ascii=False),
            text,
        )
        (folder / f"{name}.schema.json").write_bytes(f"{text}\n".encode())
