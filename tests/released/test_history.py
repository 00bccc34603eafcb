"""A history that the released version wrote still opens, whole."""

import json
import os

import pytest

from tests.released.release import HERE, Release, leaves, snapshot
from tests.support.programs import adk_python, program
from tests.support.projects import copy_example, write

STORE = ".evalset-lsp/history.sqlite"
RELEASED = (HERE / "history.sqlite").read_bytes()


@pytest.fixture
def project(tmp_path):
    return write(copy_example("adk-travel", tmp_path), {STORE: RELEASED})


def assert_whole(runs, project):
    listed = json.loads(json.dumps(runs).replace(str(project), "<project>"))
    today = dict(leaves(listed, indexed=True))
    lost = []
    for path, value in leaves(snapshot("history"), indexed=True):
        now = today.get(path, "<missing>")
        if isinstance(value, list) and isinstance(now, list):
            value, now = len(value), len(now)
        if not isinstance(value, dict) and value != now:
            lost.append(f"{path}: was {value!r}, is {now!r}")
    assert not lost, "\n".join(lost)


def test_the_store_holds_every_kind_of_result():
    runs = snapshot("history")
    cases = [case for run in runs for case in run["cases"]]
    assert {run["state"] for run in runs} == {"completed", "cancelled"}
    assert {case["status"] for case in cases} >= {"passed", "failed", "error"}
    assert any(case["error_at"] and "[redacted VOUCHER_SECRET]" in case["error"] for case in cases)
    assert any(case["repetitions"] for case in cases)
    assert any(case["actual_output"] for case in cases)
    assert any(metric["rubrics"] for case in cases for metric in case["metrics"])


def test_it_is_listed_with_every_value_before_and_after_a_new_run(project):
    today = Release()
    assert_whole(today.cli(project, "runs", "list"), project)
    evalset = "tests/eval/evalsets/booking.evalset.json"
    run = today.cli(project, "run", evalset, "--python", adk_python())
    newest, *older = today.cli(project, "runs", "list")
    assert newest["run_id"] == run["run_id"]
    assert_whole(older, project)


def test_it_is_listed_from_a_read_only_copy(project):
    today = Release()
    if os.geteuid() == 0:  # root ignores permissions until it gives up this capability
        today.command[:0] = [program("setpriv"), "--bounding-set=-dac_override"]
    for path in (project / STORE, (project / STORE).parent, project):
        path.chmod(0o555)
    assert_whole(today.cli(project, "runs", "list"), project)
    assert (project / STORE).read_bytes() == RELEASED
