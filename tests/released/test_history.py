"""What a release stored or exported still opens, whole, and can still be used."""

import functools
import json
import os
import shutil

import pytest

from tests.released import stored
from tests.released.release import HERE, Release, leaves, snapshot
from tests.support.programs import EVALSET_LSP, adk_python, program
from tests.support.projects import copy_example, write
from tests.support.stand_in import StandIn

HISTORY = f"{stored.STORE}/history.sqlite"
EXPORTED = HERE / "9a6cebd/run.json"


def with_format_1(folder):
    content = (HERE / "dfcb27a/history.sqlite").read_bytes()
    return write(copy_example("adk-travel", folder), {HISTORY: content})


@pytest.fixture
def project(tmp_path):
    return stored.restore("9a6cebd", tmp_path / "project")


@pytest.fixture
def model():
    """Every test here ends without having asked it."""
    with StandIn() as model:
        yield model
        assert model.requests == []


@pytest.fixture
def today(project, model):
    return functools.partial(Release().cli, project, **stored.model_variables(model))


def statuses(run):
    return {case["id"]: case["status"] for case in run["cases"]}


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def assert_whole(runs, project, commit):
    listed = json.loads(json.dumps(runs).replace(str(project), "<project>"))
    assert_holds(listed, snapshot(f"{commit}/history"))


def assert_holds(answer, released):
    today = dict(leaves(answer, indexed=True))
    lost = []
    for path, value in leaves(released, indexed=True):
        now = today.get(path, "<missing>")
        if isinstance(value, list) and isinstance(now, list):
            value, now = len(value), len(now)
        if not isinstance(value, dict) and value != now:
            lost.append(f"{path}: was {value!r}, is {now!r}")
    assert not lost, "\n".join(lost)


def test_the_store_of_format_1_holds_every_kind_of_result():
    runs = snapshot("dfcb27a/history")
    cases = [case for run in runs for case in run["cases"]]
    assert {run["state"] for run in runs} == {"completed", "cancelled"}
    assert {case["status"] for case in cases} >= {"passed", "failed", "error"}
    assert any(case["error_at"] and "[redacted VOUCHER_SECRET]" in case["error"] for case in cases)
    assert any(case["repetitions"] for case in cases)
    assert any(case["actual_output"] for case in cases)
    assert any(metric["rubrics"] for case in cases for metric in case["metrics"])


def test_format_1_is_listed_with_every_value_before_and_after_a_new_run(tmp_path):
    today, project = Release(), with_format_1(tmp_path)
    assert_whole(today.cli(project, "runs", "list"), project, "dfcb27a")
    evalset = "tests/eval/evalsets/booking.evalset.json"
    run = today.cli(project, "run", evalset, "--python", adk_python())
    newest, *older = today.cli(project, "runs", "list")
    assert newest["run_id"] == run["run_id"]
    assert_whole(older, project, "dfcb27a")


@pytest.mark.parametrize("commit", ["dfcb27a", "9a6cebd"])
def test_it_is_listed_from_a_read_only_copy(tmp_path, commit):
    project = with_format_1(tmp_path) if commit == "dfcb27a" else stored.restore(commit, tmp_path)
    today, before = Release(), (project / HISTORY).read_bytes()
    if os.geteuid() == 0:  # root ignores permissions until it gives up this capability
        today.command = [program("setpriv"), "--bounding-set=-dac_override", EVALSET_LSP]
    for path in (project / HISTORY, project / stored.STORE, project):
        path.chmod(0o555)
    assert_whole(today.cli(project, "runs", "list"), project, commit)
    assert (project / HISTORY).read_bytes() == before


@pytest.mark.parametrize(
    ("name", "wrong", "right"),
    [
        ("adk", "bank shut", "bank open"),
        ("agents-cli", "bank shut", "bank open"),
        ("uipath", '"billing"', '"sales"'),
    ],
)
def test_stored_behaviour_is_scored_again_and_the_history_stays_whole(
    request, project, today, name, wrong, right
):
    variables = request.getfixturevalue("agents_cli_variables") if name == "agents-cli" else {}
    edit(project / stored.SETS[name], wrong, right)
    run = today("rescore", *stored.arguments(name), **variables)

    assert statuses(run) == {"shop": "failed" if name == "uipath" else "passed", "bank": "passed"}
    assert {case["origin"] for case in run["cases"]} == {"rescore"}
    assert_whole(today("runs", "list")[-3:], project, "9a6cebd")


def test_stored_results_show_as_stale_since_their_release_saw_less(project):
    def labels(name):
        python = project / stored.arguments(name)[-1]
        with Release().editor(project, python=python) as client:
            return client.hints(client.open(stored.SETS[name]))

    for name in stored.SETS:
        shown = labels(name)
        assert "2 stale" in shown and all("stale" in each for each in shown), shown


@pytest.mark.parametrize("source", ["history", "recording"])
def test_a_replay_is_gated_against_the_exported_run(project, today, source):
    given = [HERE / "9a6cebd/recording.json"] * (source == "recording")
    if given:
        shutil.rmtree(project / stored.STORE)
    gated = ("run", *stored.arguments("adk"), "--baseline", EXPORTED, "--replay", *given)

    same = today(*gated)
    assert (statuses(same), same["gate"]["passed"]) == ({"shop": "passed", "bank": "failed"}, True)

    edit(project / stored.SETS["adk"], '"topic": "shop"', '"topic": "mall"')
    worse = today(*gated)
    assert (statuses(worse)["shop"], worse["gate"]["passed"]) == ("failed", False)


def test_the_exported_run_is_compared_with_a_new_one(project, today):
    edit(project / stored.SETS["adk"], "bank shut", "bank open")
    run = today("run", *stored.arguments("adk"), "--replay")
    compared = today("runs", "compare", EXPORTED, run["run_id"])
    outcomes = {case["id"]: case["outcome"] for case in compared["cases"]}
    assert outcomes == {"shop": "unchanged", "bank": "improved"}


def test_the_exported_run_is_written_again_with_every_value(project, today):
    exported = json.loads(json.dumps(today("runs", "export")).replace(str(project), "/project"))
    for case in exported["cases"]:
        assert "an earlier version" in case["changes"].pop()
    assert_holds(exported, snapshot("9a6cebd/run"))
