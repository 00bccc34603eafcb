"""Writes a file so that neither a full disk, a crash nor another program's save loses text."""

import errno
import os
import shutil
import sys
import uuid
from pathlib import Path


class ChangedError(OSError):
    """The file no longer holds the text that was to be replaced."""


def write_atomically(path: Path, text: str, replacing: str | None = None) -> None:
    """Line ends, permissions, owner, links and bytes that were not UTF-8 are kept.

    Raises `OSError`, and `ChangedError` if the file's text is not `replacing`.
    """
    target, content = path.resolve(), _encoded(text)
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, "Permission denied", str(path))
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            can_rename = not target.exists() or _made_like(target, draft)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if replacing is not None:
            _require_content(target, _encoded(replacing))
        if can_rename:
            draft.replace(target)
        else:
            _overwrite(target, content)  # a crash in there leaves the draft, with the whole text
    finally:
        draft.unlink(missing_ok=True)


def _encoded(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def _made_like(target: Path, draft: Path) -> bool:
    """Whether `draft` can now take the place of `target` with no link or owner lost."""
    shutil.copymode(target, draft)
    status = target.stat()
    if sys.platform != "win32":
        try:
            os.chown(draft, status.st_uid, status.st_gid)
        except OSError:
            return False
    return status.st_nlink == 1


def _require_content(target: Path, expected: bytes) -> None:
    def stamp() -> tuple[int, ...]:
        status = target.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns

    before = stamp()  # a save may also come while a large file is being compared
    if target.read_bytes() != expected or stamp() != before:
        raise ChangedError("it was saved meanwhile, and is left as it is. Try again.")


def _overwrite(target: Path, content: bytes) -> None:
    """The file grows first, so a full disk stops the write before any old byte is touched."""
    with target.open("r+b", buffering=0) as file:
        old = file.readall()

        def put(offset: int, data: bytes) -> None:
            file.seek(offset)
            rest = memoryview(data)
            while rest:
                rest = rest[file.write(rest) :]
            os.fsync(file.fileno())

        try:
            put(len(old), content[len(old) :])
            put(0, content[: len(old)])
        except BaseException:
            file.truncate(len(old))
            put(0, old)
            raise
        file.truncate(len(content))
