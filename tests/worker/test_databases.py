"""A database is a log only if no insert can fail over the rows that are there."""

import contextlib
import sqlite3

import pytest

from evalset_lsp.worker.databases import DatabaseUse

NUMBERED = "(id INTEGER PRIMARY KEY, m)"


@pytest.mark.parametrize(
    ("columns", "insert", "is_log"),
    [
        (NUMBERED, "insert into log(m) values ('x')", True),
        (NUMBERED, 'INSERT OR IGNORE INTO "Log"\n("m") VALUES (1)', True),
        (NUMBERED, "INSERT INTO log VALUES (NULL, 'x')", True),
        (NUMBERED, "INSERT INTO log DEFAULT VALUES", True),
        ("(id, m)", "INSERT INTO log VALUES (1, 'x')", True),
        (NUMBERED, "INSERT INTO log VALUES (1, 'x')", False),
        (NUMBERED, "INSERT INTO log (m, [ID]) VALUES ('x', 1)", False),
        ("(m, id INTEGER PRIMARY KEY)", "INSERT INTO log VALUES (NULL, 1)", False),
        ("(id INTEGER PRIMARY KEY AUTOINCREMENT)", "INSERT INTO log (id) VALUES (1)", False),
        ("(id INTEGER PRIMARY KEY, m UNIQUE)", "INSERT INTO log (m) VALUES (1)", False),
        ("(id TEXT PRIMARY KEY DEFAULT 'a', m)", "INSERT INTO log (m) VALUES (1)", False),
    ],
)
def test_a_log_leaves_its_keys_to_sqlite(tmp_path, columns, insert, is_log):
    use = DatabaseUse(path := str(tmp_path / "audit.db"))
    use.unwatched += 1
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as db:
        use.watch(db)
        db.executescript(f"PRAGMA synchronous = OFF; CREATE TABLE IF NOT EXISTS log {columns}")
        db.execute(insert)
    assert use.is_log == is_log
