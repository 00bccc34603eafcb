"""`doctor`, and the steps that it gives for each package manager."""

import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

from evalset_lsp.cli import main
from tests.support.programs import adk_python
from tests.support.projects import copy_example, write

SET = {"eval_set_id": "a", "eval_cases": [{"eval_id": "a", "conversation": []}]}
AGENT = "from google.adk.agents import Agent\nroot_agent = Agent(name='a', model={})\n"
DECLARED = '[project]\nname = "a"\ndependencies = ["Google_ADK[a2a, eval]>=1"]\n'
VENV = {".venv/bin/python": "", ".venv/pyvenv.cfg": "home = /usr/bin\n"}
NEW = "python3 -m venv .venv"


@pytest.fixture
def doctor(tmp_path, monkeypatch):
    for name in ("VIRTUAL_ENV", "CONDA_PREFIX", "GOOGLE_API_KEY", "GEMINI_API_KEY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.chdir(tmp_path)

    def doctor(files, *arguments):
        usual = {"pyproject.toml": "", "a.evalset.json": SET, "app/agent.py": AGENT.format("m()")}
        write(tmp_path, usual | files)
        return CliRunner().invoke(main, ["doctor", *map(str, arguments)], catch_exceptions=False)

    return doctor


def missing(doctor, files, *arguments):
    result = doctor(files, "--format", "json", *arguments)
    [examined] = json.loads(result.stdout)["sets"]
    assert result.exit_code == bool(examined["missing"])
    return examined["missing"]


@pytest.mark.skipif(sys.platform == "win32", reason="the commands are spelt for POSIX")
@pytest.mark.parametrize(
    ("files", "kind", "commands"),
    [
        ({"uv.lock": "", "pyproject.toml": DECLARED}, "environment", ["uv sync"]),
        ({"uv.lock": ""} | VENV, "runner", ["uv add google-adk[eval]"]),
        ({"poetry.lock": "", "pyproject.toml": DECLARED}, "environment", [NEW, "poetry install"]),
        ({"pdm.lock": ""} | VENV, "runner", ["pdm add google-adk[eval]", "pdm install"]),
        (
            {"requirements.txt": ""},
            "environment",
            [NEW, ".venv/bin/python -m pip install -r requirements.txt google-adk[eval]"],
        ),
        (VENV, "runner", [".venv/bin/python -m pip install google-adk[eval]"]),
        (
            VENV | {".venv/pyvenv.cfg": "uv = 0.9\n"},
            "runner",
            ["uv pip install --python .venv/bin/python google-adk[eval]"],
        ),
    ],
)
def test_the_step_is_that_of_the_project_s_package_manager(doctor, files, kind, commands):
    [lack] = missing(doctor, files)

    assert (lack["kind"], [" ".join(each) for each in lack["commands"]]) == (kind, commands)
    assert sys.prefix not in lack["step"]


def test_a_run_with_no_environment_gives_the_same_step(doctor):
    [lack] = missing(doctor, {"uv.lock": ""})

    run = subprocess.run(
        [sys.executable, "-m", "evalset_lsp", "run"], capture_output=True, text=True
    )

    assert lack["step"] in run.stdout + run.stderr


def test_an_interpreter_whose_packages_cannot_be_listed_is_given_the_benefit(doctor, tmp_path):
    assert missing(doctor, {"shims/python": ""}, "--python", tmp_path / "shims/python") == []
    [lack] = missing(doctor, {}, "--python", tmp_path / "gone/python")
    assert "does not exist" in lack["problem"]


def test_a_member_of_a_uv_workspace_uses_its_environment(doctor, tmp_path):
    (tmp_path / ".venv").symlink_to(adk_python().parents[1])
    member = copy_example("adk-travel", tmp_path / "members")

    assert missing(doctor, {"pyproject.toml": "[tool.uv.workspace]\nmembers = []"}, member) == []


def test_a_key_is_missed_only_where_nothing_can_provide_it_and_is_never_shown(doctor):
    def problems(files):
        return [each["problem"] for each in missing(doctor, files, "--python", adk_python())]

    gemini = AGENT.format("'gemini-2.5-flash'")
    judged = {"eval_config.json": {"criteria": {"final_response_match_v2": 0.8}}}
    assert problems({}) == []
    assert problems({"app/agent.py": gemini}) == ["GOOGLE_API_KEY is not set."]
    assert problems({"app/agent.py": f"import os\nos.environ.update(load())\n{gemini}"}) == []
    assert problems(judged | {".env": "GOOGLE_API_KEY=\n"}) == ["GOOGLE_API_KEY is not set."]
    for switch, count in (("0", 1), ("FALSE", 1), ("1", 0)):
        assert len(problems({".env": f"GOOGLE_GENAI_USE_VERTEXAI={switch}\n"})) == count
    keyed = {"app/agent.py": gemini, ".env": "export GEMINI_API_KEY='a-secret-value'\r\n"}
    assert problems(keyed) == []
    assert all("secret" not in doctor(keyed, "--format", each).output for each in ("text", "json"))


def test_the_text_covers_every_format_with_reasons_and_refusals(doctor, tmp_path):
    copy_example("uipath-coded", tmp_path)

    result = doctor({"app/agent.py": ""} | VENV)

    assert result.exit_code == 1
    for part in (
        "✗ a.evalset.json (ADK evalset)",
        "interpreter: .venv/bin/python, because it is in the project",
        "Missing: This set cannot be run.",
        "✗ uipath-coded/evaluations/eval-sets/smoke.json",
        "'opentelemetry-sdk<1.46'",
    ):
        assert part in result.stdout


def test_a_folder_with_no_set_is_told_how_to_start(doctor):
    result = doctor({}, "app")

    assert (result.exit_code, "evalset-lsp init" in result.stdout) == (1, True)
