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
_text = json.JSONEncoder(separators=(",", ":")).encode


def put(db: sqlite3.Connection, result: int, part: str, value: Any, *, whole: bool = False) -> None:
    top, pieces = (json.dumps(value), {}) if whole else _split(value)
    rows = [(result, part, _store(db, top))]
    shared = [(result, None, _store(db, text)) for text in pieces.values()]
    db.executemany("INSERT INTO holdings VALUES (?, ?, ?)", [*rows, *shared])


def exceeds(value: Any, limit: int) -> bool:
    """In bytes before compression, with each repeated piece counted once."""
    if len(_text(value)) <= limit:
        return False
    top, pieces = _split(value)
    return len(top) + sum(map(len, pieces.values())) > limit


def _split(value: Any) -> tuple[str, dict[str, str]]:
    """The value's text, and by digest the large pieces to which that refers."""
    pieces: dict[str, str] = {}

    def text_of(item: Any) -> str:
        if isinstance(item, dict):
            return "{" + ",".join(f"{json.dumps(k)}:{piece(v)}" for k, v in item.items()) + "}"
        if isinstance(item, list):
            return "[" + ",".join(map(piece, item)) + "]"
        return _text(item)

    def piece(item: Any) -> str:
        if len(text := _text(item)) < _SHARED_FROM or len(text := text_of(item)) < _SHARED_FROM:
            return text
        pieces[digest := _digest(text)] = text
        return json.dumps({_REFERENCE: digest})

    return text_of(value), pieces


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
    digest = _digest(text)
    if not db.execute("SELECT 1 FROM blobs WHERE digest = ?", (digest,)).fetchone():
        db.execute("INSERT INTO blobs VALUES (?, ?)", (digest, zlib.compress(text.encode())))
    return digest


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]
