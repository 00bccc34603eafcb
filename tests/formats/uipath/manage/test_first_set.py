"""What `init` and `case add` write can fail."""

import json
import shutil

from tests.formats.uipath.manage.harness import answer, cli, read
from tests.support.programs import runner_python
from tests.support.projects import copy_example

TICKET = ("--inputs", '{"ticket": "Please refund my order"}')


def test_a_wrong_output_fails_in_a_first_set_and_in_one_that_read_none(tmp_path):
    root = copy_example("uipath-coded", tmp_path)
    shutil.rmtree(root / "evaluations")
    (root / "pyproject.toml").write_text('[project]\nname = "a"\nversion = "0"\n')
    whole = {"team": "other", "urgent": False, "reply": "No."}

    assert "error" not in cli(root, "init").stderr
    answer(root, "set", "add", "bare", "--evaluators", "")
    for name, where, expected in (
        ("whole", "regression", whole),
        ("right", "bare", {"team": "billing"}),
        ("wrong", "bare", {"team": "other"}),
    ):
        given = ("--set", where, *TICKET, "--expected", json.dumps(expected))
        assert "error" not in str(answer(root, "case", "add", name, *given)["notes"])
    done = cli(root, "run", "--python", runner_python("uipath"), "--format", "json")

    statuses = {case["name"]: case["status"] for case in json.loads(done.stdout)["cases"]}
    assert statuses == {"whole": "failed", "right": "passed", "wrong": "failed"}


def test_an_agent_in_the_cloud_gets_a_judge_on_its_own_model(tmp_path):
    (tmp_path / "agent.json").write_text("{}")

    assert "one more model call" in cli(tmp_path, "init").stderr

    (evaluator,) = map(read, tmp_path.glob("evals/evaluators/*.json"))
    assert evaluator["model"] == "same-as-agent"
    assert read(tmp_path / "evals/eval-sets/regression.json")["evaluatorRefs"] == [evaluator["id"]]
    assert "threshold = 0.8" in (tmp_path / "pyproject.toml").read_text()
