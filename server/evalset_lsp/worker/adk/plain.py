"""ADK's objects as JSON, whatever a tool has put into them."""

import base64
import enum
import json
from typing import Any


def plain(value: Any, exclude: Any = None) -> dict[str, Any]:
    fields: dict[str, Any] = as_json(
        value.model_dump(exclude_none=True, exclude=exclude, warnings=False)
    )
    return fields


def plain_once(value: Any, known: dict[str, Any]) -> dict[str, Any]:
    """Equal values share one copy, which nobody may change."""
    try:
        text = value.model_dump_json(exclude_none=True, warnings=False)
    except ValueError:
        return plain(value)
    fields: dict[str, Any] = known.get(text) or known.setdefault(text, plain(value))
    return fields


def as_json(value: Any) -> Any:
    return json.loads(json.dumps(value, default=_json_for, skipkeys=True))


def _json_for(value: Any) -> Any:
    if isinstance(value, bytes):
        return base64.urlsafe_b64encode(value).decode()
    if isinstance(value, (set, frozenset)):
        return sorted(value, key=str)
    if isinstance(value, type) and hasattr(value, "model_json_schema"):
        return value.model_json_schema()
    return value.value if isinstance(value, enum.Enum) else str(value)
