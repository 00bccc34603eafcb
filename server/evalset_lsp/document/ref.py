"""A JSON value together with its path. Any access is safe whatever the value's shape."""

from collections.abc import Iterator
from typing import Any

from evalset_lsp.document.nodes import JsonPath
from evalset_lsp.document.spelling import camel


class Ref:
    __slots__ = ("path", "present", "value")

    def __init__(self, value: Any, path: JsonPath = (), present: bool = True) -> None:
        self.value = value
        self.path = path
        self.present = present

    def key(self, name: str) -> "Ref":
        """The member spelt exactly `name`."""
        if isinstance(self.value, dict) and name in self.value:
            return Ref(self.value[name], (*self.path, name))
        return Ref(None, (*self.path, name), False)

    def field(self, snake_name: str) -> "Ref":
        """The member in either spelling. As in pydantic, camelCase wins if both are there."""
        if isinstance(value := self.value, dict):
            name = alias if (alias := camel(snake_name)) in value else snake_name
            if name in value:
                return Ref(value[name], (*self.path, name))
        return Ref(None, (*self.path, snake_name), False)

    def at(self, path: JsonPath) -> "Ref":
        ref = self
        for step in path:
            if isinstance(step, str):
                ref = ref.key(step)
            elif isinstance(ref.value, list) and step < len(ref.value):
                ref = Ref(ref.value[step], (*ref.path, step))
            else:
                ref = Ref(None, (*ref.path, step), False)
        return ref

    def items(self) -> list["Ref"]:
        if not isinstance(self.value, list):
            return []
        return [Ref(item, (*self.path, index)) for index, item in enumerate(self.value)]

    def members(self) -> list["Ref"]:
        if not isinstance(self.value, dict):
            return []
        return [Ref(value, (*self.path, name)) for name, value in self.value.items()]

    @property
    def name(self) -> str:
        """The key that this value stands under."""
        return str(self.path[-1]) if self.path else ""

    @property
    def text(self) -> str | None:
        return self.value if isinstance(self.value, str) else None

    @property
    def is_object(self) -> bool:
        return isinstance(self.value, dict)


def leaves(ref: Ref) -> Iterator[Ref]:
    if not isinstance(ref.value, dict | list):
        yield ref
    for child in (*ref.members(), *ref.items()):
        yield from leaves(child)


def replaced(value: Any, path: JsonPath, new: Any) -> Any:
    """A copy that shares all else with `value`."""
    if not path:
        return new
    copy = value.copy()
    copy[path[0]] = replaced(value[path[0]], path[1:], new)
    return copy


def name_of(path: JsonPath) -> str:
    """Such as `items[0].price`."""
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)
    return "".join(steps).removeprefix(".")


_KINDS = {
    str: "string",
    bool: "boolean",
    int: "integer",
    float: "number",
    list: "array",
    dict: "object",
    type(None): "null",
}
_KIND_PHRASES = {
    "string": "a string",
    "boolean": "true or false",
    "integer": "a whole number",
    "number": "a number",
    "array": "a list",
    "object": "an object",
    "null": "null",
}


def kind_of(value: Any) -> str:
    """The JSON Schema type of a value."""
    return _KINDS[type(value)]


def kind_phrase(*kinds: str) -> str:
    distinct = (kind for kind in kinds if kind != "integer" or "number" not in kinds)
    return " or ".join(_KIND_PHRASES[kind] for kind in distinct)


def empty_value(kind: str) -> Any:
    return next(python_type for python_type, name in _KINDS.items() if name == kind)()
