"""Evidence with its secrets taken out, in a way that today's environment can undo."""

import os
import re
from typing import Any

from evalset_lsp.store.secrets import Redactor, value_digest
from evalset_lsp.worker.redaction import MARK

_SEALED = re.compile(re.escape(MARK) + r"([^\]#]+)#([0-9a-f]{8})\]")


def sealed(value: Any, secrets: Redactor) -> Any:
    """Each mark holds a digest, so that a variable's new value is never taken for the old."""
    return secrets.replacing(lambda secret: _mark(secrets.secrets[secret], secret)).value(value)


def unsealed(value: Any, secrets: Redactor) -> tuple[Any, set[str]]:
    """The original, and the variables whose values are gone and so remain marks."""
    known = {_mark(name, secret): secret for secret, name in secrets.secrets.items()}
    lost: set[str] = set()

    def restore(match: re.Match[str]) -> str:
        # What a laptop has in `.env`, a CI job has in its environment.
        exported = os.environ.get(match[1], "")
        if secret := known.get(match[0]) or (_mark(match[1], exported) == match[0] and exported):
            return secret
        lost.add(match[1])
        return f"{MARK}{match[1]}]"

    def walk(item: Any) -> Any:
        if isinstance(item, dict):
            return {walk(key): walk(each) for key, each in item.items()}
        if isinstance(item, list):
            return [walk(each) for each in item]
        return _SEALED.sub(restore, item) if isinstance(item, str) else item

    return walk(value), lost


def _mark(name: str, secret: str) -> str:
    return f"{MARK}{name}#{value_digest(name, secret)}]"
