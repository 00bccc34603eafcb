"""The history's file: opening it, its tables, and bringing an older format up to date."""

import contextlib
import os
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from evalset_lsp.core.errors import HistoryError
from evalset_lsp.core.sqlite import connect
from evalset_lsp.store import blobs
from evalset_lsp.store.paths import make_store_folder

FORMAT_VERSION = 3
_LOCK_SECONDS = 5.0
_RUN_FILES = "run_files (run_id TEXT NOT NULL, file TEXT NOT NULL, PRIMARY KEY (file, run_id))"
_LIST_RUN_FILES = "INSERT INTO run_files SELECT DISTINCT run_id, file FROM results"
# What takes a store to each format from the one before. None changes a stored row.
_STEPS = {
    1: (
        """CREATE TABLE runs (
            number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE,
            pid INTEGER NOT NULL, pid_started REAL NOT NULL, run TEXT NOT NULL)""",
        """CREATE TABLE results (
            number INTEGER PRIMARY KEY, run_id TEXT NOT NULL, position INTEGER NOT NULL,
            file TEXT NOT NULL, case_id TEXT NOT NULL, finished_at REAL NOT NULL,
            result TEXT NOT NULL)""",
        "CREATE INDEX results_by_run ON results (run_id, file)",
        "CREATE INDEX results_by_case ON results (file, case_id, number)",
    ),
    2: (
        *(f"CREATE TABLE {table}" for table in (_RUN_FILES, *blobs.TABLES)),
        *(f"CREATE INDEX {index}" for index in blobs.INDEXES),
        _LIST_RUN_FILES,
    ),
    3: (),  # rows may have reused results and shortened requests, which earlier releases misread
}


@contextlib.contextmanager
def reading(path: Path) -> Iterator[sqlite3.Connection | None]:
    """`None` where nothing is stored. An older store is upgraded in memory only."""
    with _explained(path, "read"):
        if not path.exists():
            yield None
            return
        # Not `ro`: after a kill in mid-write, the first reader has to roll the journal back.
        with _connect(path, "rw") as db:
            db.execute("BEGIN")
            if (version := _version(db, path)) in (0, FORMAT_VERSION):
                yield db if version else None
                return
            with contextlib.closing(sqlite3.connect(":memory:", isolation_level=None)) as copy:
                db.backup(copy)
                _upgrade(copy, version)
                yield copy


@contextlib.contextmanager
def writing(path: Path) -> Iterator[sqlite3.Connection]:
    with _explained(path, "write"):
        make_store_folder(path.parent)
        with _connect(path, "rwc") as db:
            db.execute("BEGIN IMMEDIATE")
            _upgrade(db, _version(db, path))
            before = path.stat().st_mtime_ns
            yield db
            db.execute("COMMIT")
        # File times move in ticks, and two commits can fall within one.
        if path.stat().st_mtime_ns <= before:
            os.utime(path, ns=(before, before + 1000))


def _connect(path: Path, mode: Literal["rw", "rwc"]) -> contextlib.closing[sqlite3.Connection]:
    return connect(path, mode, timeout=_LOCK_SECONDS, isolation_level=None)


def _version(db: sqlite3.Connection, path: Path) -> int:
    (version,) = db.execute("PRAGMA user_version").fetchone()
    if version > FORMAT_VERSION:
        raise HistoryError(
            f"The history {path} was written by a newer evalset-lsp and is left as it is. "
            "Upgrade evalset-lsp to use it."
        )
    if version < 1 and db.execute("SELECT 1 FROM sqlite_master").fetchone():
        raise sqlite3.DatabaseError("it holds another program's tables")
    return max(int(version), 0)


def _upgrade(db: sqlite3.Connection, version: int) -> None:
    for step in range(version + 1, FORMAT_VERSION + 1):
        for statement in (*_STEPS[step], f"PRAGMA user_version = {step}"):
            db.execute(statement)


@contextlib.contextmanager
def _explained(path: Path, action: str) -> Iterator[None]:
    try:
        yield
    except (OSError, UnicodeError, sqlite3.OperationalError) as error:
        cause = getattr(error, "strerror", None) or error
        raise HistoryError(f"Cannot {action} the history {path}: {cause}.") from error
    except (sqlite3.DatabaseError, ValidationError) as error:
        cause = error if isinstance(error, sqlite3.Error) else "a record is unreadable"
        raise HistoryError(
            f"The history {path} is damaged ({cause}) and is left as it is. "
            "Move or delete it to start a new one."
        ) from error
