"""From scores to verdicts, re-scoring, staleness, comparison and the gate."""

from tests.api.harness import OTHER_SHELL, tool
from tests.formats.agents_cli.running.harness import METRICS, RATING, case
from tests.support.agents_cli import CONFIG, DATASET
from tests.support.stand_in import MODEL, protocol

# Says which cases it grades, and calls a model for those that ask for it.
COUNTING = """
import os, urllib.request

def evaluate(instance):
    with open(os.environ["GRADED"], "a") as log:
        print(instance["eval_case_id"], file=log)
    if instance.get("judged"):
        try:
            urllib.request.urlopen(instance["judged"], timeout=1)
        except OSError:
            pass
    return 5
"""


def test_only_a_change_to_the_agent_makes_it_run_again(project_with, model, tmp_path):
    project = project_with(case("shop"), case("bank", "bank shut"))
    project.settings("")
    project.write({"tests/eval/rating.py": COUNTING})
    project.variables["GRADED"] = str(log := tmp_path / "graded")

    def update(*command):
        log.write_text("")
        model.reset()
        done = project.json(*command or ("run", "--outdated"))
        return done.statuses, sorted(log.read_text().split()), len(model.requests)

    assert update("run") == ({"shop": "scored", "bank": "failed"}, ["bank", "shop"], 4)

    project.settings("thresholds = { same = 1, rating = 4 }")
    assert update() == ({"shop": "passed", "bank": "failed"}, [], 0)

    assert project.cli("case", "accept", "bank", "--set", "basic-dataset").code == 0
    assert project.cases()[1] == case("bank")
    assert update() == ({"shop": "passed", "bank": "passed"}, ["bank"], 0)
    project.json("rescore", "-o", baseline := str(tmp_path / "baseline.json"))

    project.write({"tests/eval/rating.py": COUNTING.replace("return 5", "return 2")})
    assert update("rescore") == ({"shop": "failed", "bank": "failed"}, ["bank", "shop"], 0)

    project.write({"tests/eval/rating.py": COUNTING, "README.md": "Nothing reads this."})
    project.write({DATASET: {"eval_cases": [case("shop"), case("bank", judged=model.url)]}})
    assert update("rescore", "--offline")[0] == {"shop": "passed", "bank": "incomplete"}

    project.write({"desk_app/status.txt": "closed"})
    refused = project.json("rescore")
    assert "desk_app/status.txt changed" in refused.cases["shop"]["error"]
    assert refused.code == 1

    gated = project.json("run", "--baseline", baseline)
    assert gated.code == 1
    assert [each["finding"] for each in gated.run["gate"]["cases"]] == ["regression"] * 2
    compared = project.cli("runs", "compare", baseline, gated.run["run_id"])
    assert "regress" in compared.out


def test_variables_and_the_models_version_count(project_with, monkeypatch):
    project, respond = project_with(case("shop"), case("bank")), protocol.response
    project.write({"desk_app/tools.py": tool("os.environ.copy().get('DESK_SHIFT')")})
    project.write({"tests/eval/rating.py": f"import os\nos.getenv('STRICTNESS')\n{RATING}"})
    assert project.json("run").code == 0

    def changes(**variables):
        return project.json("runs", "show", **variables).cases["shop"]["changes"]

    assert changes(**OTHER_SHELL) == []
    assert changes(DESK_SHIFT="night", STRICTNESS="1") == [
        "the variable DESK_SHIFT differs",
        "the variable STRICTNESS differs",
    ]
    monkeypatch.setattr(protocol, "response", lambda *a: respond(*a) | {"modelVersion": "next"})
    project.json("run", "--case", "bank")
    error = project.json("rescore", "--case", "shop").cases["shop"]["error"]
    assert f"the model {MODEL} changed from {MODEL} to next" in error


def test_a_threshold_up_to_1_does_not_pass_a_wider_scale(project_with):
    project = project_with(case("worst", rating=1), case("best"))
    project.settings("threshold = 0.8")

    done = project.json("run", "--repeat", "2")

    assert done.statuses == {"worst": "incomplete", "best": "incomplete"}
    assert done.metric("worst", "Same")["scores"] == [1, 1]
    assert "`thresholds = { rating = 4 }`" in done.metric("worst", "rating")["advice"]

    project.write({"tests/eval/rating.py": 'def evaluate(case):\n    return case.get("rating", 5)'})
    assert project.json("rescore", "--case", "worst").statuses == {"worst": "incomplete"}


def test_the_projects_own_server_is_used_and_a_failed_grading_keeps_the_traces(project_with, model):
    project = project_with(case("shop"))
    app = """
        from google.adk.cli.fast_api import get_fast_api_app

        print("the project's own server")
        app = get_fast_api_app(agents_dir=".", web=False)
    """
    crashing = "import os\ndef evaluate(instance):\n    os._exit(3)\n"
    project.write({"desk_app/fast_api_app.py": app, "tests/eval/rating.py": crashing})

    done = project.json("run")
    assert "the project's own server" in done.err
    assert (done.code, done.statuses) == (1, {"shop": "incomplete"})
    assert "a re-score is enough" in done.cases["shop"]["error"]

    model.reset()
    project.write({"tests/eval/rating.py": RATING, CONFIG: METRICS})
    assert project.json("run", "--outdated").statuses == {"shop": "passed"}
    assert not model.requests


def test_an_agent_that_does_not_load_is_named(project_with):
    project = project_with(case("shop"))
    project.write({"desk_app/tools.py": "\nimport no_such_package\n"})

    done = project.json("run")

    assert done.statuses == {"shop": "error"}
    assert "no_such_package" in done.cases["shop"]["error"]
