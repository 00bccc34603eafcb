"""Tells a SQLite database that a run only adds rows to, as to a log, from one that it reads."""

import contextlib
import functools
import re
from pathlib import Path
from typing import Any


class DatabaseUse:
    """Of one database, over all connections."""

    def __init__(self, path: str) -> None:
        self._path = path
        self.unwatched = 0  # connections
        self.is_read = False
        self._added_to: frozenset[str] = frozenset()

    def watch(self, connection: Any) -> None:
        import sqlite3

        reads = (sqlite3.SQLITE_READ, sqlite3.SQLITE_UPDATE, sqlite3.SQLITE_DELETE)

        def authorize(action: int, table: str | None, *details: Any) -> int:
            if table and not table.startswith("sqlite_"):
                self.is_read |= action in reads
                if action == sqlite3.SQLITE_INSERT:
                    self._added_to |= {table}
            return sqlite3.SQLITE_OK

        connection.set_authorizer(authorize)
        self.unwatched -= 1

    @property
    def is_log(self) -> bool:
        if self.unwatched or self.is_read or not self._added_to:
            return False
        return _take_any_row(self._path, self._added_to)


@functools.cache
def _take_any_row(path: str, tables: frozenset[str]) -> bool:
    """Under a unique key, whether a row can be added depends on those that are there."""
    import sqlite3

    address = f"{Path(path).as_uri()}?mode=rw"
    try:
        with contextlib.closing(sqlite3.connect(address, timeout=1, uri=True)) as db:
            rows = db.execute("SELECT tbl_name, sql FROM sqlite_master").fetchall()
    except sqlite3.Error:
        return False
    key = re.compile(r"\bUNIQUE\b|\bPRIMARY\s+KEY\b(?!\s+AUTOINCREMENT)", re.IGNORECASE)
    return not any(table in tables and key.search(sql or "") for table, sql in rows)
