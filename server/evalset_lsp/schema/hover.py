"""What a schema says about a place, as Markdown."""

import json
from typing import Any

from evalset_lsp.core.markup import code
from evalset_lsp.schema.shape import Shape


def describe(shape: Shape, value: Any = None) -> str:
    """With a `value` that is one of the listed ones, its own meaning comes first."""
    options = shape.get("examples") or shape.get("enum") or ()
    meanings = [
        (option, f"{code(_shown(option))}: {meaning}")
        for option, meaning in zip(options, shape.get("enumDescriptions", ()), strict=False)
    ]
    chosen = [line for option, line in meanings if option == value]
    paragraphs = [
        *chosen,
        shape.get("description"),
        "" if chosen else "\n".join(f"- {line}" for _, line in meanings),
    ]
    if shape.get("default") is not None:
        paragraphs.append(f"Default: {code(_shown(shape.get('default')))}")
    return "\n\n".join(filter(None, paragraphs))


def _shown(value: Any) -> str:
    return value if isinstance(value, str) and value else json.dumps(value)
