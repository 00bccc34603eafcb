import contextlib
import sqlite3
import subprocess
import sys

import pytest

from evalset_lsp.core.errors import HistoryError
from evalset_lsp.results.model import SourceLine
from evalset_lsp.store.history import History
from evalset_lsp.store.paths import store_path
from tests.support.programs import REPOSITORY
from tests.support.results import case, run_of

WRITER = """
import os, sqlite3, sys
from pathlib import Path
from evalset_lsp.store.history import History
from tests.support.results import case, run_of

history = History(Path(sys.argv[1]))
for number in range(20):
    history.add_result(run_of(run_id=sys.argv[2], state="running"), case(str(number), file="f"))
db = sqlite3.connect(history.path, isolation_level=None, timeout=30)
db.executescript("PRAGMA cache_size = 1; BEGIN IMMEDIATE;")
db.execute("UPDATE results SET result = zeroblob(9999)")
os._exit(0)
"""


def add(root, run_id, case_id="a", name="set.json", **fields):
    result = case(case_id, file=str(root / name), **fields)
    History(root).add_result(run_of(result, run_id=run_id), result)


def test_reading_creates_nothing(tmp_path):
    assert (History(tmp_path).runs(), History(tmp_path).recent(tmp_path / "set.json")) == ([], {})
    with pytest.raises(HistoryError, match="No run"):
        History(tmp_path).get("abc")
    assert list(tmp_path.iterdir()) == []


def test_recent_gives_each_cases_last_two_results(tmp_path):
    for run_id, case_id in [("r1", "a"), ("r1", "b"), ("r2", "a"), ("r3", "a")]:
        add(tmp_path, run_id, case_id)
    add(tmp_path, "x4", name="other.json")
    history = History(tmp_path)

    recent = history.recent(tmp_path / "set.json")

    assert {id: [s.run_id for s in stored] for id, stored in recent.items()} == {
        "a": ["r3", "r2"],
        "b": ["r1"],
    }
    assert [run.run_id for run in history.runs(tmp_path / "set.json", limit=2)] == ["r3", "r2"]
    assert history.get("x").run_id == "x4"
    with pytest.raises(HistoryError, match="Several runs"):
        history.get("r")


def test_the_history_ignores_itself_and_moves_with_its_project(tmp_path):
    (old := tmp_path / "old #1 é?").mkdir()
    add(old, "r1", status="error", error_at=SourceLine(path=str(old / "tools.py"), line=3))
    new = old.rename(tmp_path / "new")

    (stored,) = History(new).recent(new / "set.json")["a"]

    assert stored.result.error_at.path == str(new / "tools.py")
    assert (new / ".evalset-lsp" / ".gitignore").read_text() == "*\n"


def test_every_write_changes_the_files_time(tmp_path):
    times = set()
    for _ in range(20):
        add(tmp_path, "r1")
        times.add(store_path(tmp_path).stat().st_mtime_ns)

    assert len(times) == 20


def test_two_writers_that_die_in_mid_write_lose_no_finished_result(tmp_path):
    command = [sys.executable, "-c", WRITER, tmp_path]
    writers = [subprocess.Popen([*command, name], cwd=REPOSITORY) for name in ("one", "two")]

    assert [writer.wait() for writer in writers] == [0, 0]
    assert [(r.state, len(r.cases)) for r in History(tmp_path).runs()] == [("interrupted", 20)] * 2


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("PRAGMA user_version = 99", "newer"),
        ("PRAGMA user_version = 0", "damaged"),
        (None, "damaged"),
    ],
)
def test_a_damaged_or_newer_store_is_left_alone(tmp_path, statement, message):
    add(tmp_path, "r1")
    path = store_path(tmp_path)
    if statement:
        with contextlib.closing(sqlite3.connect(path)) as db:
            db.execute(statement)
    else:
        path.write_bytes(b"not a database" * 100)
    before = path.read_bytes()

    with pytest.raises(HistoryError, match=message):
        History(tmp_path).runs()
    with pytest.raises(HistoryError, match=message):
        add(tmp_path, "r2")
    assert path.read_bytes() == before
