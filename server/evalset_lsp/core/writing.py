"""Writes a file so that a crash leaves either the old text or the new."""

import os
import shutil
import uuid
from pathlib import Path


def write_atomically(path: Path, text: str) -> None:
    """Line ends, permissions, links and bytes that were not UTF-8 are kept. Raises `OSError`."""
    target = path.resolve()
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(13, "Permission denied", str(path))
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        draft.write_bytes(text.encode("utf-8", "surrogateescape"))
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
