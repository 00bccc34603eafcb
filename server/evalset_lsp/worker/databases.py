"""Tells a SQLite database that a run only adds rows to, as to a log, from one that it reads."""

import contextlib
import functools
import re
from pathlib import Path
from typing import Any

# The table, and then its columns, or a row that starts with NULL, or no values at all.
_INSERT = re.compile(
    r"\b(?:INSERT|REPLACE)(?:\s+OR\s+\w+)?\s+INTO\s+(?:\w+\.)?([^\s(]+)\s*"
    r"(?:\(([^)]*)\)|(VALUES\s*\(\s*NULL\s*,)|(DEFAULT\b))?",
    re.IGNORECASE,
)
_QUOTES = "\"'`[] \t\r\n"
# In place of a column's name.
_ALL, _ALL_BUT_FIRST, _NONE = "*", "*-1", ""


class DatabaseUse:
    """Of one database, over all connections."""

    def __init__(self, path: str) -> None:
        self._path = path
        self.unwatched = 0  # connections
        self.is_read = False
        self._added_to: frozenset[str] = frozenset()
        self._filled: frozenset[tuple[str, str]] = frozenset()  # tables and their columns

    def watch(self, connection: Any) -> None:
        import sqlite3

        reads = (sqlite3.SQLITE_READ, sqlite3.SQLITE_UPDATE, sqlite3.SQLITE_DELETE)

        def authorize(action: int, table: str | None, *details: Any) -> int:
            if table and not table.startswith("sqlite_"):
                self.is_read |= action in reads
                if action == sqlite3.SQLITE_INSERT:
                    self._added_to |= {table.lower()}
            return sqlite3.SQLITE_OK

        connection.set_authorizer(authorize)
        connection.set_trace_callback(self._note_columns)
        self.unwatched -= 1

    def _note_columns(self, statement: str) -> None:
        if insert := _INSERT.search(statement):
            table, named, starts_with_null, is_empty = insert.groups()
            columns = named or (_ALL_BUT_FIRST if starts_with_null else _NONE if is_empty else _ALL)
            table = table.strip(_QUOTES).lower()
            self._filled |= {(table, each.strip(_QUOTES).lower()) for each in columns.split(",")}

    @property
    def is_log(self) -> bool:
        if self.unwatched or self.is_read or not self._added_to:
            return False
        return _take_any_row(self._path, self._added_to, self._filled)


@functools.cache
def _take_any_row(path: str, tables: frozenset[str], filled: frozenset[tuple[str, str]]) -> bool:
    """Under a unique key, whether a row can be added depends on those that are there."""
    import sqlite3

    address = f"{Path(path).as_uri()}?mode=rw"
    try:
        with contextlib.closing(sqlite3.connect(address, timeout=1, uri=True)) as db:
            for table in tables:
                if db.execute(
                    'SELECT 1 FROM pragma_index_list(?) WHERE "unique"', [table]
                ).fetchall():
                    return False
                # A key without an index is the row's number, which SQLite picks unless it is given.
                given = {column for name, column in filled if name == table} or {_ALL}
                keys = db.execute("SELECT cid, name FROM pragma_table_info(?) WHERE pk", [table])
                for position, key in keys.fetchall():
                    if given & {key.lower(), "rowid", _ALL, _ALL_BUT_FIRST if position else _ALL}:
                        return False
    except sqlite3.Error:
        return False
    return True
