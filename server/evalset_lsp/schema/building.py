"""Steps shared by the schema generator and the code that adapts a schema to an older runner."""

from typing import Any

JsonSchema = dict[str, Any]


def require(definition: JsonSchema, key: str) -> None:
    aliases = [
        n for n, member in definition["properties"].items() if member.get("x-alias-of") == key
    ]
    if aliases:
        either = {"anyOf": [{"required": [name]} for name in (key, *aliases)]}
        definition.setdefault("allOf", []).append(either)
    else:
        definition.setdefault("required", []).append(key)


def refuse_unknown_keys(model: JsonSchema) -> None:
    """Make an object's schema that of a pydantic model with `extra="forbid"`."""
    model["additionalProperties"] = False
    for name, member in model["properties"].items():
        if "x-alias-of" in member:
            both = {"not": {"type": "object", "required": [member["x-alias-of"], name]}}
            model.setdefault("allOf", []).append(both)
