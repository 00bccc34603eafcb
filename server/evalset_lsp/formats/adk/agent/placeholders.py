"""Finds the `{key}` marks that ADK fills in an instruction."""

import re

from evalset_lsp.core.location import Location
from evalset_lsp.formats.adk.agent.facts import Placeholder
from evalset_lsp.python.values import HOLE, Text, Value, options

# Doubled braces are no escape to ADK. A backslash is one, but only to newer releases.
_BRACED = re.compile(r"(?<![{\\])\{+([^{}]*)\}+")
_STATE_PREFIX = re.compile(r"^(app|user|temp):")
_MAX_PLACEHOLDERS = 200


def find_placeholders(instruction: Value) -> list[Placeholder]:
    """Those in every text the instruction may be. A function's result is never filled in."""
    first, *others = (_in_text(each) for each in options(instruction))
    return [found for key, found in first.items() if all(key in other for other in others)]


def left_unfilled(result: Value) -> list[Placeholder]:
    """Those in any text that a function may return as the instruction, `{key?}` too."""
    found = (_in_text(each, with_optional=True) for each in options(result))
    return [placeholder for each in found for placeholder in each.values()]


def _in_text(text: Value, *, with_optional: bool = False) -> dict[str, Placeholder]:
    found: dict[str, Placeholder] = {}
    if not isinstance(text, Text):
        return found
    for match in _BRACED.finditer(text.value):
        key = match[1].strip().removesuffix("?" if with_optional else "")
        if not _is_required(key) or len(found) >= _MAX_PLACEHOLDERS:
            continue
        after_dollar = text.value.endswith("$", 0, match.start())
        if key not in found or (found[key].after_dollar and not after_dollar):
            found[key] = Placeholder(key, _locate(text, key), after_dollar)
    return found


def _is_required(key: str) -> bool:
    if key.startswith("artifact."):
        return HOLE not in key and not key.endswith("?")
    return _STATE_PREFIX.sub("", key).isidentifier()


def _locate(text: Text, key: str) -> Location | None:
    written = re.compile(rf"(?<!\{{)\{{+\s*{re.escape(key)}\??\s*\}}+")
    places = (site.find(written) for site in text.sites)
    return next(filter(None, places), text.sites[0].location if text.sites else None)
