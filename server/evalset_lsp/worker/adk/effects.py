"""Which of a toolset's tools change the world. No source shows that, but their descriptions do."""

import re
from collections.abc import Iterable
from typing import Any

from . import internals

_WRITING_METHODS = ("POST", "PUT", "PATCH", "DELETE")
# Most MCP servers give no hints, so a name has to do.
_WRITING_VERB = re.compile(
    r"(?i)(?:^|[_.-])(?:create|update|delete|remove|write|edit|move|send|post|insert|upload|push"
    r"|merge|cancel|pay|refund|charge|book|transfer|execute)(?:$|[_.-]|(?-i:[A-Z]))"
)
_READING_VERB = re.compile(r"(?i)(?:^|[_.-])(?:get|list|search|find|read|look_?up|check|show|view)")

# Of the tools that toolsets have given, by name.
noted: dict[str, str] = {}


def effect_of(tool: Any) -> str | None:
    if (method := internals.http_method(tool)) in _WRITING_METHODS:
        return f"sends an HTTP {method}"
    if (hints := internals.mcp_hints(tool)) is None or hints.get("readOnlyHint"):
        return None
    is_named_so = _WRITING_VERB.search(tool.name) and not _READING_VERB.search(tool.name)
    is_declared = hints.get("readOnlyHint") is False or hints.get("destructiveHint")
    return "writes through MCP" if is_declared or is_named_so else None


def note(tools: Iterable[Any]) -> None:
    noted.update((tool.name, effect) for tool in tools if (effect := effect_of(tool)))
