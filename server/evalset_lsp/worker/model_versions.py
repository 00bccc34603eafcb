"""Which version answered for each model's name in this process. A name may be an alias."""

from collections.abc import Mapping
from typing import Any

_seen: set[tuple[str, str]] = set()


def note(model: str, response: Mapping[str, Any]) -> None:
    """`response` has the fields of ADK's `LlmResponse`."""
    if version := response.get("model_version"):
        _seen.add((model, str(version)))


def forget() -> None:
    _seen.clear()


def seen() -> dict[str, list[str]]:
    versions: dict[str, list[str]] = {}
    for model, version in sorted(_seen):
        versions.setdefault(model, []).append(version)
    return versions
