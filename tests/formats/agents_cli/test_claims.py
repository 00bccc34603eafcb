"""The real agents-cli does what our findings about a config say, and reports none of it."""

import json
import os
import subprocess

import pytest
import yaml

from evalset_lsp.formats.agents_cli.rules.examples import said
from tests.support.agents_cli import CONFIG
from tests.support.checking import Checked
from tests.support.projects import write

TRACE = {"prompt": said("Hello"), "responses": [{"response": said("I am sorry")}]}


def code(name, body, **more):
    return {"name": name, "custom_function": f"def evaluate(instance):\n    {body}\n", **more}


@pytest.fixture
def grade(tmp_path, agents_cli_variables):
    def grade(*definitions, listed=("mine",)):
        """Our findings, its exit code and its results."""
        config = {"metrics_to_run": list(listed), "custom_metrics": list(definitions)}
        files = {"agents-cli-manifest.yaml": "", "traces.json": {"eval_cases": [TRACE]}}
        write(tmp_path, files | {CONFIG: yaml.safe_dump(config)})
        command = ["agents-cli", "eval", "grade", "--traces", "traces.json", "--output", "out"]
        command += ["--config", CONFIG]
        ended = subprocess.run(command, cwd=tmp_path, env=os.environ | agents_cli_variables)
        results = {}
        for path in tmp_path.glob("out/*.json"):
            (case,) = json.loads(path.read_text())["eval_case_results"]
            results = case["response_candidate_results"][0]["metric_results"]
        return Checked(tmp_path / CONFIG).codes, ended.returncode, results

    return grade


@pytest.mark.parametrize(
    ("rule", "definitions", "score"),
    [
        ("metric-instance", [code("mine", 'return "sorry" not in instance["response"]')], 1),
        ("metric-instance", [code("mine", 'return len(instance["response"].lower())')], None),
        ("metric-instance", [code("mine", 'return len(instance["responses"])')], None),
        ("metric-return", [code("mine", 'return {"scor": 1}')], None),
        ("metric-return", [code("mine", "pass")], None),
        ("metric-return", [code("mine", 'return {"score": 1, "reason": "Lost"}')], 1),
        ("custom-metric", [code("mine", "return len(__file__)")], None),
        ("schema", [{"name": "mine", "custom_function": 3}], None),
        ("ignored-threshold", [code("mine", "return 0", threshold=0.5)], 0),
        ("duplicate-metric", [code("mine", "return 1"), code("mine", "return 2")], 2),
        ("unused-metric", [code("mine", "return 1"), code("other", "return 2")], 1),
        ("shadowed-metric", [code("mine", "return 3", prompt_template="Rate {response}")], 3),
    ],
)
def test_it_exits_with_0_all_the_same(grade, rule, definitions, score):
    codes, exit_code, results = grade(*definitions)
    assert (codes, exit_code, list(results)) == ([rule], 0, ["mine"])
    assert results["mine"].get("score") == score
    assert "Lost" not in str(results)


@pytest.mark.parametrize(
    ("rule", "definition", "listed"),
    [
        ("no-criteria", code("mine", "return 1"), []),
        ("custom-metric", code("mine", "return ("), ["mine"]),
        ("custom-metric", {"name": "mine", "custom_function": "def score(case): ..."}, ["mine"]),
        ("custom-metric", {"name": "mine", "custom_function_file": "none.py"}, ["mine"]),
        ("custom-metric", code("mine", "return 1", rubric_group_name="tone"), ["mine"]),
        ("custom-metric", code("safety_v1", "return 1"), ["safety_v1"]),
    ],
)
def test_it_stops(grade, rule, definition, listed):
    codes, exit_code, results = grade(definition, listed=listed)
    assert (codes[0], exit_code, results) == (rule, 1, {})
