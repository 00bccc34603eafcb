"""The shipped schemas."""

import functools

from evalset_lsp.schema.shape import Schema, Shape, read_schema


@functools.cache
def schema_for(name: str) -> Schema:
    return Schema(read_schema(f"agents-cli/{name}"), "agents-cli")


@functools.cache
def case_shape() -> Shape:
    return schema_for("dataset").root.along(None, ("eval_cases", 0))[-1]
