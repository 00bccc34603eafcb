"""JSON values in the history, compressed. A large part is stored once, however often it recurs."""

import hashlib
import json
import sqlite3
import zlib
from typing import Any

TABLES = (
    "blobs (digest TEXT PRIMARY KEY, data BLOB NOT NULL)",
    # A result holds a blob as one of its named parts, or, with no name, as a piece of one.
    "holdings (result INTEGER NOT NULL, part TEXT, digest TEXT NOT NULL)",
)
INDEXES = (
    "holdings_by_result ON holdings (result)",
    "holdings_by_digest ON holdings (digest)",
)
_SHARED_FROM = 4096  # characters: an image, a judge's prompt, a list of tool declarations
_REFERENCE = "\0blob"


def put(db: sqlite3.Connection, result: int, part: str, value: Any, *, whole: bool = False) -> None:
    pieces: set[str] = set()

    def split(item: Any) -> str:
        if isinstance(item, dict):
            text = "{" + ",".join(f"{json.dumps(k)}:{piece(v)}" for k, v in item.items()) + "}"
        elif isinstance(item, list):
            text = "[" + ",".join(map(piece, item)) + "]"
        else:
            text = json.dumps(item)
        return text

    def piece(item: Any) -> str:
        if len(text := split(item)) < _SHARED_FROM:
            return text
        pieces.add(digest := _store(db, text))
        return json.dumps({_REFERENCE: digest})

    top = _store(db, json.dumps(value) if whole else split(value))
    rows = [(result, part, top), *((result, None, digest) for digest in pieces)]
    db.executemany("INSERT INTO holdings VALUES (?, ?, ?)", rows)


def get(db: sqlite3.Connection, digest: str) -> Any:
    def resolve(members: dict[str, Any]) -> Any:
        return get(db, members[_REFERENCE]) if _REFERENCE in members else members

    row = db.execute("SELECT data FROM blobs WHERE digest = ?", (digest,)).fetchone()
    try:
        return json.loads(zlib.decompress(row[0]), object_hook=resolve)
    except (TypeError, ValueError, zlib.error) as error:
        raise sqlite3.DatabaseError("a record is unreadable") from error


def release(db: sqlite3.Connection, condition: str, values: dict[str, Any]) -> None:
    """Drop the holdings that meet `condition`, and the blobs that nobody else holds."""
    held = db.execute(f"SELECT DISTINCT digest FROM holdings WHERE {condition}", values).fetchall()
    db.execute(f"DELETE FROM holdings WHERE {condition}", values)
    unheld = "NOT EXISTS (SELECT 1 FROM holdings WHERE holdings.digest = blobs.digest)"
    db.executemany(f"DELETE FROM blobs WHERE digest = ? AND {unheld}", held)


def _store(db: sqlite3.Connection, text: str) -> str:
    data = text.encode()
    digest = hashlib.sha256(data).hexdigest()[:32]
    if not db.execute("SELECT 1 FROM blobs WHERE digest = ?", (digest,)).fetchone():
        db.execute("INSERT INTO blobs VALUES (?, ?)", (digest, zlib.compress(data)))
    return digest
