"""The keys, values and snippets that a schema offers at a place, and what it says of them."""

import json
import re
from collections.abc import Collection, Iterator
from typing import Any

from evalset_lsp.core.markup import code
from evalset_lsp.document.ref import empty_value
from evalset_lsp.document.snippets import Hole, Suggestion, value_suggestion
from evalset_lsp.schema.shape import Schema, Shape

# A tab stop in `defaultSnippets`. A leading ^ marks one that is not a string.
_TAB_STOP = re.compile(r"(\^?)\$(?:\d+|\{\d+:(.*)\})")
_KEY = re.compile(r'"(\w+)"\s*:')
_SPELLING_SAMPLE = 4000


def uses_aliases(schema: Schema, text: str) -> bool:
    """Whether a file mostly writes its keys in their second spelling."""
    keys, aliases = _KEY.findall(text, 0, _SPELLING_SAMPLE), set(schema.aliases.values())
    return sum(key in aliases for key in keys) > sum(key in schema.aliases for key in keys)


def key_suggestions(shape: Shape, present: Collection[str], aliased: bool) -> Iterator[Suggestion]:
    taken = {shape.canonical(key) for key in present}
    excluded = {
        name for key in taken for name in shape.properties.get(key, {}).get("x-excludes", ())
    }
    for name in sorted(shape.keys, key=lambda name: name not in shape.required):
        if name in taken or name in excluded or shape.properties[name].get("doNotSuggest"):
            continue
        member = shape.child(name)
        yield Suggestion(
            shape.alias(name) if aliased else name,
            respelt(member, starting_value(member), aliased),
            "required" if name in shape.required else "",
            describe(member) if member else "",
        )


def value_suggestions(shape: Shape, aliased: bool) -> Iterator[Suggestion]:
    for option, meaning in choices(shape):
        yield value_suggestion(option, meaning)
    for snippet in shape.get("defaultSnippets", ()):
        body = respelt(shape, _with_holes(snippet["body"]), aliased)
        yield Suggestion(snippet["label"], body, snippet.get("description", ""), is_snippet=True)


def choices(shape: Shape) -> list[tuple[Any, str]]:
    """The values worth offering, each with its meaning."""
    options = shape.get("examples") or shape.get("enum") or []
    if not options and shape.get("const") is not None:
        options = [shape.get("const")]
    if not options and shape.kinds == ["boolean"]:
        options = [True, False]
    meanings = [*shape.get("enumDescriptions", ()), *[""] * len(options)]
    return [each for each in zip(options, meanings, strict=False) if each[0] is not None]


def starting_value(shape: Shape | None) -> Any:
    """What to write after a key that was just completed."""
    if shape is None:
        return Hole()
    if snippets := shape.get("defaultSnippets"):
        return _with_holes(snippets[0]["body"])
    for value in (shape.get("default"), *(option for option, _ in choices(shape)[:1])):
        if value is not None:
            return Hole(value)
    kind = (shape.kinds or ["string"])[0]
    if kind == "object" and shape.required:
        return {name: starting_value(shape.child(name)) for name in shape.required}
    return Hole(shape.get("minimum", empty_value(kind)))


def respelt(shape: Shape | None, value: Any, aliased: bool) -> Any:
    """`value` with its declared keys in the file's spelling."""
    if shape is None or not aliased:
        return value
    if isinstance(value, dict):
        shape = shape.narrowed({})
        return {shape.alias(k): respelt(shape.child(k), v, aliased) for k, v in value.items()}
    if isinstance(value, list):
        return [respelt(shape.child(i), item, aliased) for i, item in enumerate(value)]
    return value


def _with_holes(body: Any) -> Any:
    if isinstance(body, str) and (stop := _TAB_STOP.fullmatch(body)):
        return Hole(json.loads(stop[2]) if stop[1] else stop[2] or "")
    if isinstance(body, dict):
        return {key: _with_holes(item) for key, item in body.items()}
    return [_with_holes(item) for item in body] if isinstance(body, list) else body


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
