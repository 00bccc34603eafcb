"""What a path looks like now. The run and whoever later asks if it is current both measure here."""

import hashlib
import os
import stat
from typing import Literal

# What was asked of a path: its bytes, the names in it, or only whether it is there.
Aspect = Literal["content", "listing", "presence"]

ABSENT = ""
# What tools write for themselves on every run.
STATE_FOLDERS = frozenset({".git", ".adk", ".evalset-lsp", ".uipath", "__uipath", "__pycache__"})
_MAX_HASHED_BYTES = 32 << 20
_stat = os.stat  # the real one, which a run replaces


def fingerprint(aspect: Aspect, path: str) -> str:
    try:
        status = _stat(path)
        is_folder = stat.S_ISDIR(status.st_mode)
        if aspect == "listing" and is_folder:
            names = sorted(set(os.listdir(path)) - STATE_FOLDERS)  # noqa: PTH208
            return _hashed(os.fsencode("/".join(n for n in names if not n.startswith("."))))
        if aspect != "content" or not stat.S_ISREG(status.st_mode):
            return "folder" if is_folder else "file"
        if status.st_size > _MAX_HASHED_BYTES:
            return f"{status.st_size} bytes at {status.st_mtime_ns}"
        with open(path, "rb") as file:  # noqa: PTH123
            return _hashed(file.read())
    except (OSError, ValueError):
        return ABSENT


def _hashed(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def packages_in(folder: str) -> list[str]:
    """Each as `name-version`."""
    try:
        names = os.listdir(folder)  # noqa: PTH208
    except OSError:
        return []
    return sorted(n.removesuffix(".dist-info") for n in names if n.endswith(".dist-info"))
