"""A project's past runs, with the evidence behind their results."""

import json
import os
import sqlite3
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from evalset_lsp.core.audience import worded
from evalset_lsp.core.errors import HistoryError
from evalset_lsp.core.markup import quoted
from evalset_lsp.results.model import CaseResult, CaseStatus, Evidence, Run
from evalset_lsp.store import blobs
from evalset_lsp.store.database import reading, writing
from evalset_lsp.store.inputs import Inputs
from evalset_lsp.store.paths import store_path

_INPUTS = "inputs"
_ORIGIN = "coalesce(json_extract(result, '$.origin'), 'run')"
_HAS_EVIDENCE = f"EXISTS (SELECT 1 FROM holdings h WHERE h.result = number AND part != '{_INPUTS}')"
_SAYS_SOMETHING = "json_extract(result, '$.says_nothing') IS NOT 1"
# A case that was never scored lacks its judges' answers.
_WAS_SCORED = """(json_extract(result, '$.needs') IS NOT 'rescore'
    OR json_array_length(result, '$.metrics'))"""
_IS_RECORDING = f"{_ORIGIN} != 'replay' AND {_WAS_SCORED} AND {_HAS_EVIDENCE}"
_NEWEST_RUNS = """
    FROM runs WHERE :file IS NULL OR id IN (SELECT run_id FROM run_files WHERE file = :file)
    ORDER BY julianday(json_extract(run, '$.started_at')) DESC, number DESC LIMIT :limit"""
_RUNS_SEARCHED = 100


def _newest_results(condition: str, count: int = 1) -> str:
    """The numbers of each case's newest results in `:file`."""
    order = "PARTITION BY case_id ORDER BY finished_at DESC, number DESC"
    return f"""SELECT number FROM (
        SELECT number, row_number() OVER ({order}) AS age
        FROM results WHERE file = :file AND {condition}) WHERE age <= {count}"""


@dataclass(frozen=True)
class Stored:
    result: CaseResult
    run_id: str
    finished_at: float
    inputs: Inputs | None = None  # none from a version that did not record them
    number: int | None = None  # in the history
    has_evidence: bool = False
    # What is derived from it, since results are looked at on every keystroke.
    memo: dict[str, CaseResult] = field(default_factory=dict, init=False, compare=False, repr=False)


class History:
    """Holds no connection between calls, so any number of programs can share one project."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.path = store_path(root)

    def runs(self, file: Path | None = None, limit: int = 20) -> list[Run]:
        """Newest first. With `file`, the runs that included it, holding only its cases."""
        name = self._relative(str(file)) if file else None
        query = f"SELECT run, pid, pid_started {_NEWEST_RUNS}"
        with reading(self.path) as db:
            rows = db.execute(query, {"file": name, "limit": limit}).fetchall() if db else []
            return [self._load(db, *row, file=name) for row in rows if db]

    def get(self, run_id: str) -> Run:
        """The one run whose id starts with `run_id`."""
        query = "SELECT run, pid, pid_started FROM runs WHERE instr(id, ?) = 1 LIMIT 2"
        with reading(self.path) as db:
            rows = db.execute(query, (run_id,)).fetchall() if db else []
            if db and len(rows) == 1:
                return self._load(db, *rows[0])
        if rows:
            raise HistoryError(f"Several runs start with {quoted(run_id)}. Give more of the id.")
        raise HistoryError(
            f"No run {quoted(run_id)} in {self.root}. "
            + worded(shell="`evalset-lsp runs list` shows the ids.", editor="See the history.")
        )

    def recent(self, file: Path) -> dict[str, list[Stored]]:
        """For each case id, its newest result and then the one before, if there is one."""
        found: dict[str, list[Stored]] = {}
        newest = f"number IN ({_newest_results(_SAYS_SOMETHING, 2)})"
        for stored in self._stored(newest, file=self._relative(str(file))):
            found.setdefault(stored.result.id, []).append(stored)
        return found

    def recordings(self, file: Path) -> list[Stored]:
        """Each case's newest result whose model answers came from a model."""
        newest = f"number IN ({_newest_results(_IS_RECORDING)})"
        return self._stored(newest, file=self._relative(str(file)))

    def samples(self, file: Path, case_id: str, limit: int, status: CaseStatus) -> list[Stored]:
        """Those of a case's newest results from running the agent that have this status."""
        fresh = _newest_results(f"case_id = :case_id AND {_ORIGIN} = 'run'", limit)
        wanted = f"number IN ({fresh}) AND json_extract(result, '$.status') = :status"
        return self._stored(wanted, file=self._relative(str(file)), case_id=case_id, status=status)

    def model_versions(self, model: str) -> tuple[float, list[str]] | None:
        """When a model of that name last answered a run, and as which versions."""
        query = f"""SELECT finished_at, (
                SELECT digest FROM holdings WHERE holdings.result = number AND part = '{_INPUTS}')
            FROM results WHERE {_ORIGIN} = 'run' ORDER BY number DESC"""
        tried = {None}
        with reading(self.path) as db:
            for finished_at, key in db.execute(query) if db else ():
                if db and key not in tried:
                    if versions := _inputs(db, key).model_versions.get(model):
                        return finished_at, versions
                    tried.add(key)
        return None

    def labelled(self, label: str) -> Run | None:
        """The newest run of that name."""
        query = """SELECT run, pid, pid_started FROM runs WHERE json_extract(run, '$.label') = ?
            ORDER BY number DESC LIMIT 1"""
        with reading(self.path) as db:
            row = db.execute(query, (label,)).fetchone() if db else None
            return self._load(db, *row) if db and row else None

    def of_run(self, run_id: str) -> list[Stored]:
        return self._stored("run_id = :run_id", run_id=run_id)

    def evidence(self, numbers: Iterable[int]) -> dict[int, Evidence]:
        """Empty where it has expired."""
        query = f"SELECT part, digest FROM holdings WHERE result = ? AND part != '{_INPUTS}'"
        with reading(self.path) as db:
            return {
                number: {part: blobs.get(db, key) for part, key in db.execute(query, (number,))}
                for number in numbers
                if db
            }

    def begin(self, run: Run, file: Path) -> None:
        """Store that the run includes `file`, whether or not it gets as far as a result."""
        with writing(self.path) as db:
            _save_run(db, run, self._relative(str(file)))

    def add_result(
        self,
        run: Run,
        result: CaseResult,
        position: int = 0,
        inputs: Inputs | None = None,
        evidence: Evidence | None = None,
        finished_at: float | None = None,
        replaced: int | None = None,
    ) -> int:
        """Store one case at once, and return its number. `position` orders the run's cases."""
        stored = _with_paths(result, self._relative)
        when, text = finished_at or time.time(), stored.model_dump_json()
        with writing(self.path) as db:
            _save_run(db, run, stored.file)
            row = (run.run_id, position, stored.file, stored.id, when, text)
            number = db.execute(
                "INSERT INTO results VALUES (NULL, ?, ?, ?, ?, ?, ?)", row
            ).lastrowid
            assert number
            if inputs:
                blobs.put(db, number, _INPUTS, inputs.model_dump(), whole=True)
            for part, value in (evidence or {}).items():
                blobs.put(db, number, part, value)
            # Last, so that what the two share is stored once.
            if replaced and replaced != number and _is_row_of(db, replaced, run.run_id, result):
                blobs.release(db, "result = :number", {"number": replaced})
                db.execute("DELETE FROM results WHERE number = ?", (replaced,))
        return number

    def revise(self, results: Iterable[Stored]) -> None:
        """Store what became known after their cases ended: the inputs, and so `flaky`."""
        marking = (
            "UPDATE results SET result = json_set(result, '$.flaky', json(?)) WHERE number = ?"
        )
        with writing(self.path) as db:
            for each in results:
                if (
                    each.inputs
                    and each.number
                    and _is_row_of(db, each.number, each.run_id, each.result)
                ):
                    held = {"number": each.number}
                    blobs.release(db, f"result = :number AND part = '{_INPUTS}'", held)
                    blobs.put(db, each.number, _INPUTS, each.inputs.model_dump(), whole=True)
                    db.execute(marking, (json.dumps(each.result.flaky), each.number))

    def expire(self, file: Path, runs_kept: int) -> None:
        """Drop the evidence of older runs, except what a latest result or a replay rests on."""
        expired = f"""part IS NOT '{_INPUTS}' AND result IN (
            SELECT number FROM results WHERE file = :file AND {_HAS_EVIDENCE}
            AND run_id NOT IN (SELECT id {_NEWEST_RUNS})
            AND number NOT IN ({_newest_results(_SAYS_SOMETHING)})
            AND number NOT IN ({_newest_results(_IS_RECORDING)}))"""
        with writing(self.path) as db:
            blobs.release(db, expired, {"file": self._relative(str(file)), "limit": runs_kept})

    def save_run(self, run: Run) -> None:
        """Store the run's own state, without its cases."""
        with writing(self.path) as db:
            _save_run(db, run)

    def keep_fetched(self, run: Run) -> Run:
        """Store a run that took place elsewhere, in its place in time, unless it is known."""

        def essence(each: Run) -> list[object]:
            return [(c.cloud_run_id, c.id, c.status, c.error, c.metrics) for c in each.cases]

        for known in self.runs(limit=_RUNS_SEARCHED):
            if essence(known) == essence(run):
                return known
        started = run.started_at.timestamp()
        for position, case in enumerate(run.cases):
            self.add_result(run, case, position, Inputs.unknown(started), finished_at=started)
        return run

    def _stored(self, condition: str, **values: str) -> list[Stored]:
        query = f"""
            SELECT result, run_id, finished_at, number, {_HAS_EVIDENCE}, (
                SELECT digest FROM holdings WHERE holdings.result = number AND part = '{_INPUTS}')
            FROM results WHERE {condition} ORDER BY finished_at DESC, number DESC"""
        with reading(self.path) as db:
            rows = db.execute(query, values).fetchall() if db else []
            keys = {row[-1] for row in rows} - {None}
            inputs = {key: _inputs(db, key) for key in keys if db}
            return [
                Stored(self._result(text), run_id, finished_at, inputs.get(key), number, bool(kept))
                for text, run_id, finished_at, number, kept, key in rows
            ]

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
            "SELECT file, result FROM results WHERE run_id = ? ORDER BY position, number",
            (run.run_id,),
        ).fetchall()
        results = [(name, self._result(result)) for name, result in rows]
        own = [result for name, result in results if file in (None, name)]
        run.cases = [each for each in own if not each.is_rerun]
        run.reruns = [each for each in own if each.is_rerun]
        run.total_cases -= sum(not each.is_rerun for _, each in results) - len(run.cases)
        if run.state == "running" and not _is_alive(pid, started):
            run.state = "interrupted"
        return run

    def _result(self, text: str) -> CaseResult:
        return _with_paths(CaseResult.model_validate_json(text), lambda path: str(self.root / path))

    def _relative(self, path: str) -> str:
        inside = Path(path).is_relative_to(self.root)
        return Path(path).relative_to(self.root).as_posix() if inside else path


def _inputs(db: sqlite3.Connection, key: str) -> Inputs:
    return Inputs.model_validate({"edition": 1} | blobs.get(db, key))  # the first had no number


def _is_row_of(db: sqlite3.Connection, number: int, run_id: str, result: CaseResult) -> bool:
    """Numbers start again if the history is deleted in mid-run."""
    query = "SELECT 1 FROM results WHERE number = ? AND run_id = ? AND case_id = ?"
    return bool(db.execute(query, (number, run_id, result.id)).fetchone())


def _save_run(db: sqlite3.Connection, run: Run, file: str | None = None) -> None:
    if file is not None:
        db.execute("INSERT OR IGNORE INTO run_files VALUES (?, ?)", (run.run_id, file))
    db.execute(
        "INSERT INTO runs VALUES (NULL, ?, ?, ?, ?)"
        " ON CONFLICT (id) DO UPDATE SET run = excluded.run",
        (
            run.run_id,
            os.getpid(),
            psutil.Process().create_time(),
            run.model_dump_json(exclude={"cases", "reruns"}),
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
