"""Replaces secrets in text. Both sides of the worker's pipe store results, so both use it."""

import re
from collections.abc import Callable, Collection, Mapping
from typing import Any

MARK = "[redacted "


class Redactor:
    def __init__(self, secrets: Mapping[str, str]) -> None:
        """`secrets` maps each secret text to the name of its variable."""
        self.secrets = dict(secrets)
        longest_first = sorted(secrets, key=len, reverse=True)
        self._pattern = re.compile("|".join(map(re.escape, longest_first))) if secrets else None
        self._replace: Callable[[str], str] = lambda secret: f"{MARK}{self.secrets[secret]}]"

    def text(self, text: str) -> str:
        if self._pattern:
            text = self._pattern.sub(lambda match: self._replace(match[0]), text)
        # A lone surrogate could be neither stored nor sent to an editor.
        return text.encode("utf-8", "replace").decode()

    def replacing(self, replace: Callable[[str], str]) -> "Redactor":
        """Writes `replace(secret)` in place of each secret."""
        other = Redactor(self.secrets)
        other._replace = replace
        return other

    def value(self, value: Any, keep: Collection[str] = ()) -> Any:
        """A copy of a JSON value without secrets, except in strings under the keys in `keep`."""
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, (list, tuple)):
            return [self.value(item, keep) for item in value]
        if isinstance(value, dict):
            members = value.items()
            return {k if keep else self.text(k): self._member(k, v, keep) for k, v in members}
        return value

    def _member(self, key: str, item: Any, keep: Collection[str]) -> Any:
        if key in _USER_DATA:
            return self.value(item)
        return item if key in keep and isinstance(item, str) else self.value(item, keep)


# Below these keys every name is the user's own, so none of them is exempt.
_USER_DATA = ("args", "response", "state", "state_delta", "expected_output", "actual_output")
