"""A project's past runs, in SQLite."""

import contextlib
import os
import sqlite3
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import psutil
from pydantic import ValidationError

from evalset_lsp.core.markup import quoted
from evalset_lsp.runs.model import CaseResult, Run
from evalset_lsp.runs.store import store_path

FORMAT_VERSION = 1
_LOCK_SECONDS = 5.0
_TABLES = (
    """CREATE TABLE runs (
        number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE,
        pid INTEGER NOT NULL, pid_started REAL NOT NULL, run TEXT NOT NULL)""",
    """CREATE TABLE results (
        number INTEGER PRIMARY KEY, run_id TEXT NOT NULL, position INTEGER NOT NULL,
        file TEXT NOT NULL, case_id TEXT NOT NULL, finished_at REAL NOT NULL,
        result TEXT NOT NULL)""",
    "CREATE INDEX results_by_run ON results (run_id, file)",
    "CREATE INDEX results_by_case ON results (file, case_id, number)",
)
_RECENT = """
    SELECT result, run_id, finished_at FROM results WHERE number IN (
        SELECT number FROM (
            SELECT number, row_number() OVER (PARTITION BY case_id ORDER BY number DESC) AS age
            FROM results WHERE file = ?)
        WHERE age <= 2)
    ORDER BY number DESC"""


class HistoryError(Exception):
    """The history cannot be read or written, or has no such run. The message is for the user."""


@dataclass(frozen=True)
class Stored:
    result: CaseResult
    run_id: str
    finished_at: float


class History:
    """Holds no connection between calls, so any number of programs can share one project."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.path = store_path(root)

    def runs(self, file: Path | None = None, limit: int = 20) -> list[Run]:
        """Newest first. With `file`, the runs that included it, holding only its cases."""
        name = self._relative(str(file)) if file else None
        query = """
            SELECT run, pid, pid_started FROM runs
            WHERE :file IS NULL OR id IN (SELECT run_id FROM results WHERE file = :file)
            ORDER BY number DESC LIMIT :limit"""
        with self._reading() as db:
            rows = db.execute(query, {"file": name, "limit": limit}).fetchall() if db else []
            return [self._load(db, *row, file=name) for row in rows if db]

    def get(self, run_id: str) -> Run:
        """The one run whose id starts with `run_id`."""
        query = "SELECT run, pid, pid_started FROM runs WHERE instr(id, ?) = 1 LIMIT 2"
        with self._reading() as db:
            rows = db.execute(query, (run_id,)).fetchall() if db else []
            if db and len(rows) == 1:
                return self._load(db, *rows[0])
        if rows:
            raise HistoryError(f"Several runs start with {quoted(run_id)}. Give more of the id.")
        raise HistoryError(
            f"No run {quoted(run_id)} in {self.root}. `evalset-lsp runs list` shows the ids."
        )

    def recent(self, file: Path) -> dict[str, list[Stored]]:
        """For each case id, its newest result and then the one before, if there is one."""
        found: dict[str, list[Stored]] = {}
        with self._reading() as db:
            rows = db.execute(_RECENT, (self._relative(str(file)),)).fetchall() if db else []
            for text, run_id, finished_at in rows:
                result = self._result(text)
                found.setdefault(result.id, []).append(Stored(result, run_id, finished_at))
        return found

    def add_result(self, run: Run, result: CaseResult, position: int = 0) -> None:
        """Store one case at once. `position` orders the run's cases."""
        stored = _with_paths(result, self._relative)
        with self._writing() as db:
            _save_run(db, run)
            db.execute(
                "INSERT INTO results VALUES (NULL, ?, ?, ?, ?, ?, ?)",
                (
                    run.run_id,
                    position,
                    stored.file,
                    stored.id,
                    time.time(),
                    stored.model_dump_json(),
                ),
            )

    def save_run(self, run: Run) -> None:
        """Store the run's own state, without its cases."""
        with self._writing() as db:
            _save_run(db, run)

    def _load(
        self,
        db: sqlite3.Connection,
        text: str,
        pid: int,
        started: float,
        *,
        file: str | None = None,
    ) -> Run:
        run = Run.model_validate_json(text)
        rows = db.execute(
            "SELECT file, result FROM results WHERE run_id = ? ORDER BY position", (run.run_id,)
        ).fetchall()
        run.cases = [self._result(result) for name, result in rows if file in (None, name)]
        run.total_cases -= len(rows) - len(run.cases)
        if run.state == "running" and not _is_alive(pid, started):
            run.state = "interrupted"
        return run

    def _result(self, text: str) -> CaseResult:
        return _with_paths(CaseResult.model_validate_json(text), lambda path: str(self.root / path))

    def _relative(self, path: str) -> str:
        inside = Path(path).is_relative_to(self.root)
        return Path(path).relative_to(self.root).as_posix() if inside else path

    @contextlib.contextmanager
    def _reading(self) -> Iterator[sqlite3.Connection | None]:
        with self._explained("read"):
            if not self.path.exists():
                yield None
                return
            # Not `ro`: after a kill in mid-write, the first reader has to roll the journal back.
            with self._connect("rw") as db:
                db.execute("BEGIN")
                yield db if self._has_tables(db) else None

    @contextlib.contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with self._explained("write"):
            self.path.parent.mkdir(exist_ok=True)
            if not (ignore := self.path.with_name(".gitignore")).exists():
                ignore.write_text("*\n")
            with self._connect("rwc") as db:
                db.execute("BEGIN IMMEDIATE")
                if not self._has_tables(db):
                    for statement in (*_TABLES, f"PRAGMA user_version = {FORMAT_VERSION}"):
                        db.execute(statement)
                before = self.path.stat().st_mtime_ns
                yield db
                db.execute("COMMIT")
            # File times move in ticks, and two commits can fall within one.
            if self.path.stat().st_mtime_ns <= before:
                os.utime(self.path, ns=(before, before + 1000))

    def _connect(self, mode: str) -> contextlib.closing[sqlite3.Connection]:
        uri = f"{self.path.absolute().as_uri()}?mode={mode}"
        return contextlib.closing(
            sqlite3.connect(uri, uri=True, timeout=_LOCK_SECONDS, isolation_level=None)
        )

    def _has_tables(self, db: sqlite3.Connection) -> bool:
        (version,) = db.execute("PRAGMA user_version").fetchone()
        if version > FORMAT_VERSION:
            raise HistoryError(
                f"The history {self.path} was written by a newer evalset-lsp and is left as it is. "
                "Upgrade evalset-lsp to use it."
            )
        if version < FORMAT_VERSION and db.execute("SELECT 1 FROM sqlite_master").fetchone():
            raise sqlite3.DatabaseError("it holds another program's tables")
        return bool(version == FORMAT_VERSION)

    @contextlib.contextmanager
    def _explained(self, action: str) -> Iterator[None]:
        try:
            yield
        except (OSError, UnicodeError, sqlite3.OperationalError) as error:
            cause = getattr(error, "strerror", None) or error
            raise HistoryError(f"Cannot {action} the history {self.path}: {cause}.") from error
        except (sqlite3.DatabaseError, ValidationError) as error:
            cause = error if isinstance(error, sqlite3.Error) else "a record is unreadable"
            raise HistoryError(
                f"The history {self.path} is damaged ({cause}) and is left as it is. "
                "Move or delete it to start a new one."
            ) from error


def _save_run(db: sqlite3.Connection, run: Run) -> None:
    db.execute(
        "INSERT INTO runs VALUES (NULL, ?, ?, ?, ?)"
        " ON CONFLICT (id) DO UPDATE SET run = excluded.run",
        (
            run.run_id,
            os.getpid(),
            psutil.Process().create_time(),
            run.model_dump_json(exclude={"cases"}),
        ),
    )


def _with_paths(result: CaseResult, convert: Callable[[str], str]) -> CaseResult:
    line = result.error_at
    error_at = line.model_copy(update={"path": convert(line.path)}) if line else None
    return result.model_copy(update={"file": convert(result.file), "error_at": error_at})


def _is_alive(pid: int, started: float) -> bool:
    try:
        process = psutil.Process(pid)
        # Start times are derived from the boot time, which drifts a little.
        return abs(process.create_time() - started) < 2 and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
