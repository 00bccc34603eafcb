"""`mutate` through UiPath's real evaluators."""

import json

import pytest

from tests.ci.harness import as_json, cli
from tests.formats.uipath.harness import uipath_python
from tests.support.projects import copy_example


def example(name, folder):
    project = copy_example(name, folder)
    settings = (project / "pyproject.toml").read_text()
    (project / "pyproject.toml").write_text(f'{settings}python = "{uipath_python()}"\n')
    return project


def survivors(report):
    return [each for each in report["mutants"] if each["outcome"] == "survived"]


@pytest.mark.parametrize("name", ["uipath-coded", "uipath-low-code"])
def test_the_fixes_catch_the_wrong_outputs_that_survive(name, tmp_path):
    project = example(name, tmp_path)
    for path in project.glob("evals/eval-sets/*"):
        # A low-code evaluator applies to every case, so it has to suit them all.
        path.write_text(path.read_text().replace("for lunch", "for meals"))
    assert cli(project, "run").returncode == 0
    _, before = as_json(project, "mutate", "--fix")
    fixed = {each["description"] for each in survivors(before) if each["fix"]}
    assert fixed and 0 < before["score"] < 100, before
    _, after = as_json(project, "mutate")
    assert after["left_out"] == [] and after["score"] > before["score"]
    assert fixed.isdisjoint(each["description"] for each in survivors(after))
    assert cli(project, "check").returncode == 0


def test_an_evaluator_that_calls_out_is_not_let(tmp_path):
    project = example("uipath-coded", tmp_path)
    code = project / "evaluations/evaluators/custom/brevity.py"
    log = json.dumps(f"echo . >> {tmp_path / 'asked'}")
    asking = f"__import__('os').system({log})\n        words = "
    code.write_text(code.read_text().replace("words = ", asking))
    smoke = project / "evaluations/eval-sets/smoke.json"
    smoke.write_text(smoke.read_text().replace('"routing": null', '"brevity": {"maxWords": 10}'))
    assert cli(project, "run").returncode == 0
    asked = (tmp_path / "asked").read_text()
    _, report = as_json(project, "mutate")
    assert (tmp_path / "asked").read_text() == asked
    assert {each["outcome"] for each in report["mutants"]} == {"caught", "untried"}
