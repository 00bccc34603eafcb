"""What keeps a dataset from running is said, with the next step, before the model is asked."""

import json
import sys

import pytest
from click.testing import CliRunner

from evalset_lsp.cli import main
from tests.formats.agents_cli.running.harness import METRICS, case
from tests.support.agents_cli import CONFIG, DATASET

NO_LOGIN = dict.fromkeys(("GOOGLE_APPLICATION_CREDENTIALS", "GOOGLE_CLOUD_PROJECT"))
CLOUD = {CONFIG: METRICS.replace("[Same,", "[safety, Same,")}


@pytest.fixture
def project(project_with, model, monkeypatch):
    monkeypatch.chdir((project := project_with(case("shop"))).root)
    yield project
    assert not model.requests


def invoke(project, *arguments, **variables):
    environment = project.variables | variables
    return CliRunner().invoke(main, arguments, env=environment, catch_exceptions=False)


@pytest.mark.parametrize(
    ("files", "options", "said"),
    [
        ({}, ["--agents-cli", "nowhere/agents-cli"], "uv tool install google-agents-cli"),
        ({}, ["--thresholds", "ratng=4"], '"rating"'),
        ({}, ["--max-calls", "5"], "cannot be counted"),
        ({}, ["--replay"], "not recorded"),
        ({}, ["--mock-tools", "refund"], "cannot mock tools"),
        ({"agents-cli-manifest.yaml": "agent_directory: gone"}, [], "`agent_directory`"),
        ({"agents-cli-manifest.yaml": None}, [], "There is no agents-cli-manifest.yaml"),
        ({CONFIG: None}, [], "There is no config"),
        ({CONFIG: "metrics_to_run: [a"}, [], "eval_config.yaml, line 1"),
        ({CONFIG: "metrics_to_run: []"}, [], "one or more names"),
        ({CONFIG: "metrics_to_run: [a, A]"}, [], "keeps one score"),
        ({"tests/eval/rating.py": None}, [], "rating.py"),
        ({DATASET: {"evalCases": [case("shop")]}}, [], "eval_cases"),
        ({DATASET: {"eval_cases": [case("a"), case("a")]}}, [], "Make the ids unique"),
        ({DATASET: {"eval_cases": [case("a"), 3]}}, [], "no objects"),
        ({DATASET: "\ufeff" + json.dumps({"eval_cases": [case("a")]})}, [], "byte order mark"),
    ],
)
def test_what_can_be_seen_in_the_files(project, files, options, said):
    for name, content in files.items():
        (project.root / name).unlink() if content is None else project.write({name: content})

    result = invoke(project, "run", DATASET, *options)

    assert (result.exit_code, said in result.output) == (2, True), result.output


@pytest.mark.parametrize(
    ("files", "variables", "said"),
    [
        ({}, NO_LOGIN, "even for code metrics. Log in with `gcloud auth"),
        ({}, {"GOOGLE_CLOUD_PROJECT": None}, "set GOOGLE_CLOUD_PROJECT"),
        (CLOUD, NO_LOGIN, "Google Cloud computes safety. Log in"),
        ({CONFIG: METRICS.replace("def evaluate", "def other")}, {}, "Correct it in the config"),
        ({"tests/eval/rating.py": "import desk_app"}, {}, "No module named 'desk_app'"),
        ({"desk_app/fast_api_app.py": "1 / 0"}, {}, "by zero.\nThe agent's server did not"),
        ({"pyproject.toml": f"tool.evalset-lsp.python = '{sys.executable}'"}, {}, "google-adk is"),
    ],
)
def test_what_only_the_programs_can_tell(project, files, variables, said):
    project.write(files)

    done = project.json("run", **variables)

    assert said in done.run["error"]
    assert (done.code, done.run["cases"]) == (2, [])


def test_doctor_names_each_thing_that_is_missing_once(project):
    def missing(**variables):
        (report,) = json.loads(invoke(project, "doctor", "--format", "json", **variables).stdout)[
            "sets"
        ]
        return [each["problem"] for each in report["missing"]]

    no_login = "agents-cli has no Google credentials."
    assert "agent: desk_app, because" in invoke(project, "doctor").output
    assert missing() == []
    assert missing(PATH="") == ["There is no agents-cli in the project or on PATH."]
    assert missing(**NO_LOGIN) == [no_login]

    (project.root / "desk_app/.env").unlink()
    assert missing() == ["GOOGLE_API_KEY is not set."]
    project.write({".env": "GOOGLE_API_KEY=made-up\nGOOGLE_APPLICATION_CREDENTIALS=login.json"})
    assert missing(**NO_LOGIN) == []


def test_the_vendors_own_command(project):
    printed = invoke(project, "run", "--print-command").stdout

    assert printed == f"agents-cli eval run --dataset {DATASET} --config {CONFIG}\n"
