"""What a path looks like now. The run and whoever later asks if it is current both measure here."""

import contextlib
import hashlib
import itertools
import os
import re
import stat
from collections.abc import Collection
from pathlib import Path
from typing import Literal

# What was asked of a path: its bytes, the names in it, or only whether it is there.
Aspect = Literal["content", "listing", "presence"]

ABSENT = ""
DATABASE = "sqlite "  # starts the fingerprint of one
# What tools write for themselves on every run.
STATE_FOLDERS = frozenset({".git", ".adk", ".evalset-lsp", ".uipath", "__uipath", "__pycache__"})
_MAX_HASHED_BYTES = 32 << 20
_MAX_QUERIED_BYTES = 4 << 20
_MAX_LIBRARY_FILES = 100
_MAX_SECRET_BYTES = 128
_SECRET_FILE = re.compile(r"(secret|passw|token|key|credential)[^/\\]*([/\\][^/\\]*)?$", re.I)
SECRET_DIGITS = 4  # one value in 65,536 has the same, so a search for the secret finds countless
_SQLITE_HEADER = b"SQLite format 3\0"
_stat = os.stat  # the real one, which a run replaces


def fingerprint(aspect: Aspect, path: str) -> str:
    try:
        status = _stat(path)
        is_folder = stat.S_ISDIR(status.st_mode)
        if aspect == "listing" and is_folder:
            return listing_without(path, ())
        if aspect != "content" or not stat.S_ISREG(status.st_mode):
            return "folder" if is_folder else "file"
        with open(path, "rb") as file:  # noqa: PTH123
            is_large = status.st_size > _MAX_HASHED_BYTES
            content = file.read(len(_SQLITE_HEADER) if is_large else -1)
        if content.startswith(_SQLITE_HEADER):
            return DATABASE + (last_write(path) if is_large else _database(path, content))
        if is_large:
            return last_write(path)
        is_secret = len(content) <= _MAX_SECRET_BYTES and _SECRET_FILE.search(path)
        return _hashed(content)[: SECRET_DIGITS if is_secret else None]
    except (OSError, ValueError):
        return ABSENT


def listing_without(folder: str, left_out: Collection[str]) -> str:
    names = sorted(set(os.listdir(folder)).difference(STATE_FOLDERS, left_out))  # noqa: PTH208
    return _hashed(os.fsencode("/".join(n for n in names if not n.startswith("."))))


def write_ahead_log(database: str) -> str:
    return os.path.realpath(database) + "-wal"


def last_write(path: str) -> str:
    """Opens nothing: to close a database's file is to give up the process's locks on it."""
    stamps = []
    for each in (path, write_ahead_log(path)):
        with contextlib.suppress(OSError):
            if (status := _stat(each)).st_size:
                stamps.append(f"{status.st_size} bytes at {status.st_mtime_ns}")
    return ", ".join(stamps)


def _database(path: str, content: bytes) -> str:
    """By its rows where that is quick, since a checkpoint changes the bytes and nothing else."""
    import sqlite3
    import tempfile

    log = b""
    with contextlib.suppress(FileNotFoundError), Path(write_ahead_log(path)).open("rb") as file:
        log = file.read(_MAX_HASHED_BYTES + 1)
    if len(log) > _MAX_HASHED_BYTES:
        return last_write(path)
    if len(content) <= _MAX_QUERIED_BYTES:
        # A copy, so that we take no lock and leave no file beside the user's.
        with contextlib.suppress(OSError, sqlite3.Error), tempfile.TemporaryDirectory() as folder:
            Path(folder, "copy").write_bytes(content)
            Path(folder, "copy-wal").write_bytes(log)
            with contextlib.closing(sqlite3.connect(Path(folder, "copy"))) as db:
                db.text_factory = bytes
                schema = db.execute("SELECT type, name, sql, rootpage > 0 FROM sqlite_master")
                found = [db.execute("PRAGMA user_version").fetchall(), sorted(schema)]
                for kind, name, _, is_stored in found[1]:
                    if kind == b"table" and is_stored:
                        quoted = name.decode(errors="replace").replace('"', '""')
                        found.append(db.execute(f'SELECT * FROM "{quoted}"').fetchall())
                return _hashed(repr(found).encode())
    return _hashed(content + log)


def _hashed(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def packages_in(folder: str) -> list[str]:
    """Each as `name-version`, with its build where the version does not tell."""
    try:
        names = os.listdir(folder)  # noqa: PTH208
    except OSError:
        return []
    return sorted(
        name.removesuffix(".dist-info") + _build(f"{folder}{os.sep}{name}{os.sep}")
        for name in names
        if name.endswith(".dist-info")
    )


def library_fingerprint(path: str) -> str:
    """Of an installed module's or package's source. None for one too large to read each time."""
    found = Path(path).rglob("*.py") if Path(path).is_dir() else iter([Path(path)])
    try:
        sources = sorted(itertools.islice(found, _MAX_LIBRARY_FILES + 1))
        if len(sources) <= _MAX_LIBRARY_FILES:
            return _hashed(b"\0".join(each.read_bytes() for each in sources))
    except OSError:
        pass
    return ABSENT


def _build(metadata: str) -> str:
    """A package that comes from a folder or a repository changes under the same version."""
    try:
        _stat(metadata + "direct_url.json")
        lines = Path(metadata, "RECORD").read_bytes().splitlines()
    except OSError:
        return ""
    # Scripts, links and the installer's notes hold this machine's paths.
    local = (b"../", b".dist-info/", b".pth,", b".pyc,", b"__editable__")
    files = sorted(line for line in lines if not any(each in line for each in local))
    return "+" + _hashed(b"\n".join(files))[:8] if files else ""
