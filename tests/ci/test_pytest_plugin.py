"""The plugin, in a real pytest."""

import json
from xml.etree import ElementTree

import pytest

import evalset_lsp
from tests.api import harness as desk
from tests.ci.harness import Clerk, front_desk, processes_in, python, router, tickets, tries
from tests.formats.uipath.harness import CODED_SET
from tests.support.projects import write
from tests.support.stand_in import StandIn


def run_pytest(project, *arguments):
    return python(project, "-m", "pytest", "-p", "no:hypothesispytest", *arguments)


def test_it_is_off_unless_asked_for(tmp_path):
    test = """
        import sys
        def test_imports():
            ours = {name for name in sys.modules if name.startswith("evalset_lsp")}
            assert ours == {"evalset_lsp", "evalset_lsp.pytest_plugin"}
    """
    project = write(router(tmp_path, "a"), {"test_own.py": test})
    assert "1 passed" in run_pytest(project).stdout

    write(project, {"pytest.ini": "[pytest]\nevalsets = true\n"})
    listed = run_pytest(project, "--collect-only", "-q", "--strict-markers").stdout
    assert listed.splitlines()[:3] == ["test_own.py::test_imports", f"{CODED_SET}::a", ""]
    assert (tries(project), (project / ".evalset-lsp").exists()) == ({}, False)


def test_selected_adk_cases_of_two_sets_are_one_run(tmp_path):
    other, clerk = "evals/other.evalset.json", Clerk(bank=1)
    with StandIn(clerk) as model:
        project = front_desk(tmp_path, model, "shop", "bank", "unwanted", "skipped")
        cases = {"shop": [desk.turn("again")], "pool": [desk.turn("pool")]}
        skip = """
            def pytest_collection_modifyitems(items):
                next(item for item in items if item.name == "skipped").add_marker("skip")
        """
        write(project, {other: desk.eval_set(**cases) | {"eval_set_id": "o"}, "conftest.py": skip})
        model.slow(0.2)
        choice = ("-k", "not unwanted", "--deselect", f"{other}::shop", "--evalset-label", "mine")
        done = run_pytest(project, "--evalsets", *choice, "--junitxml", "out.xml", "-rA")

    assert "1 failed, 2 passed, 1 skipped, 2 deselected" in done.stdout
    assert sorted(clerk.asked) == ["bank", "pool", "shop"]
    assert done.stdout.count("Starting ADK") == 1
    assert "pytest_cases.py" not in done.stdout
    failure = ElementTree.parse(project / "out.xml").find(".//testcase[@name='bank']/failure")
    assert failure.text.startswith('Turn 1: Argument "topic" of "look_up" was "weather"')
    (run,) = evalset_lsp.history(project)
    assert (run.state, run.label, len(run.cases), run.usage.calls) == ("completed", "mine", 3, 6)
    file, results = desk.opened(project)
    shown = {each.result.id: (each.result.status, each.stale) for each in results.of(file).values()}
    assert shown == {"shop": ("passed", False), "bank": ("failed", False)}
    assert not processes_in(tmp_path)


def test_x_stops_the_run_and_lf_takes_up_the_failure(tmp_path):
    clerk = Clerk(wrong=1)
    with StandIn(clerk) as model:
        project = front_desk(tmp_path, model, "wrong", "slow", "later")
        with model.hang(when=lambda request: request.message == "slow"):
            done = run_pytest(project, "--evalsets", "-x", "--evalset-setting", "parallelism=1")
        assert (done.returncode, "1 failed" in done.stdout) == (1, True), done.stdout
        assert "later" not in [request.message for request in model.requests]
        assert evalset_lsp.history(project)[0].state == "cancelled"
        assert not processes_in(tmp_path)

        model.reset()
        assert run_pytest(project, "--evalsets", "--lf").returncode == 0
        assert {request.message for request in model.requests} == {"wrong"}


def test_an_incomplete_case_fails(tmp_path):
    project, content = router(tmp_path), tickets("unchecked")
    content["evaluations"][0]["evaluationCriterias"] = {}
    done = run_pytest(write(project, {CODED_SET: content}), "--evalsets")
    assert (done.returncode, "\nincomplete: " in done.stdout) == (1, True), done.stdout


def test_an_empty_set_fails_and_stops_no_other(tmp_path):
    project = write(router(tmp_path, "a"), {"evaluations/eval-sets/later.json": tickets()})
    done = run_pytest(project, "--evalsets")
    assert (done.returncode, "1 failed, 1 passed" in done.stdout) == (1, True), done.stdout
    assert "later.json has no cases" in done.stdout


def test_a_set_that_cannot_load_is_a_collection_error(tmp_path):
    project = router(tmp_path, "a")
    sets = {
        "cut": json.dumps(tickets("a"))[:-20],
        "twice": tickets("a", "a"),
        "refused": tickets("a") | {"name": 5},
    }
    write(project, {f"evaluations/eval-sets/{name}.json": each for name, each in sets.items()})
    write(project, {"x.evalset.json": '{"eval_set_id": ', "data.json": "{", "list.json": [1]})

    done = run_pytest(project, "--evalsets")

    assert (done.returncode, "4 errors during collection" in done.stdout) == (2, True), done.stdout
    assert '2 cases have the id "a"' in done.stdout
    assert ("pytest_cases.py" in done.stdout, tries(project)) == (False, {})


@pytest.mark.parametrize(("given", "words"), [("repeat", "NAME=VALUE"), ("repeat=0", "cannot be")])
def test_a_wrong_setting_is_misuse(tmp_path, given, words):
    done = run_pytest(tmp_path, "--evalsets", "--evalset-setting", given)
    assert (done.returncode, words in done.stderr) == (4, True)
