"""Reads ADK's JSON in either key spelling, and tells when two copies of a case are the same."""

import re
from typing import Any

ADK_FAILED = 2  # as an `eval_status`
# Keys below these are the user's own, and every value there counts.
_USER_DATA = frozenset({"args", "response", "state", "state_delta", "final_session_state"})
# ADK fills these in, and no score depends on them.
_BOOKKEEPING = frozenset({"creation_timestamp", "invocation_id", "id", "role", "app_details"})
_CAPITAL = re.compile(r"(?<=[a-z0-9])[A-Z]")


def snake_keys(value: Any) -> Any:
    """A copy with ADK's keys in snake_case and its null fields left out."""
    if isinstance(value, list):
        return [snake_keys(item) for item in value]
    if not isinstance(value, dict):
        return value
    renamed = {_CAPITAL.sub(r"_\g<0>", key).lower(): item for key, item in value.items()}
    return {
        key: item if key in _USER_DATA else snake_keys(item)
        for key, item in renamed.items()
        if item is not None
    }


def essence(value: Any) -> Any:
    """What remains of a case, or part of one, whether or not ADK has loaded and rewritten it."""
    return _without_defaults(snake_keys(value))


def _without_defaults(value: Any) -> Any:
    if isinstance(value, list):
        return [_without_defaults(item) for item in value]
    if not isinstance(value, dict):
        return value
    fields = {key: _field(key, item) for key, item in value.items() if key not in _BOOKKEEPING}
    return {key: item for key, item in fields.items() if item not in ([], {})}


def _field(key: str, value: Any) -> Any:
    if key in _USER_DATA:
        return value
    if key in ("data", "thought_signature") and isinstance(value, str):
        return value.replace("+", "-").replace("/", "_").rstrip("=")  # ADK writes URL-safe base64
    if key == "user_persona" and isinstance(value, dict):
        return value.get("id")  # ADK expands a built-in persona's name
    return _without_defaults(value)
