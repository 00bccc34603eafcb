"""A short fingerprint of a JSON value."""

import hashlib
import json
from typing import Any


def digest(value: Any) -> str:
    """Layout and key order do not change it."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
