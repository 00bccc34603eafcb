"""Turns a message's JSON into lsprotocol's classes, with no code generated for them.

cattrs would compile a function for each of the hundred kinds of capability, to call it once.
"""

from collections.abc import Callable
from typing import Any

import attrs
from cattrs import Converter, override
from pygls.protocol import default_converter

from evalset_lsp.document.spelling import camel


def make_converter() -> Converter:
    converter: Converter = default_converter()  # type: ignore[no-untyped-call]
    converter.register_structure_hook_factory(attrs.has, lambda cls: _Reader(cls, converter))
    return converter


class _Reader:
    def __init__(self, cls: type, converter: Converter) -> None:
        self._cls = cls
        self._converter = converter
        self._fields = {camel(each.name.removesuffix("_")): each for each in attrs.fields(cls)}
        self._hooks: dict[str, Callable[[Any, Any], object]] = {}
        # cattrs tells the members of a union apart by these.
        self.overrides = {each.name: override(rename=key) for key, each in self._fields.items()}

    def __call__(self, data: Any, _: type) -> object:
        values = {}
        for key, field in self._fields.items():
            if key in data:  # which may be a list, since Lua has one value for `{}` and `[]`
                if key not in self._hooks:
                    self._hooks[key] = self._converter.get_structure_hook(field.type)
                values[field.name] = self._hooks[key](data[key], field.type)
        return self._cls(**values)
