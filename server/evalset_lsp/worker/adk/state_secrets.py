"""Discloses the secrets that an agent puts into its session's state."""

import contextlib
from typing import Any

from ..disclosing import disclose


def watch_state() -> None:
    with contextlib.suppress(ImportError):  # the runner says so
        from google.adk.sessions.state import State

        put, update = State.__setitem__, State.update

        def putting(self: Any, key: str, value: Any) -> None:
            disclose({key: value})
            put(self, key, value)

        def updating(self: Any, delta: dict[str, Any]) -> None:
            disclose(delta)
            update(self, delta)

        State.__setitem__, State.update = putting, updating
