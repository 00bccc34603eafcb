"""What a repository sets up: the workflow, annotations, pre-commit and one shared environment."""

import shlex
import subprocess
import sys

import pytest
import yaml

from tests.ci import workflow
from tests.ci.harness import cli, commit
from tests.support.programs import EVALSET_LSP, INSTALLING_VARIABLES, REPOSITORY, missing
from tests.support.projects import copy_example, write

RUNNERS = sorted(p for p in REPOSITORY.glob("requirements/*.txt") if p.stem != "constraints")


def test_actionlint_accepts_the_workflow():
    tools = REPOSITORY / ".tools/actionlint/bin"
    if not (tools / "actionlint").exists():
        missing("actionlint is not installed: run .ci/install-editors")
    command = [tools / "actionlint", "-shellcheck", tools / "shellcheck", workflow.PATH]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")


def test_no_script_of_the_workflow_is_made_from_text_of_others():
    steps = [step for job in workflow.WORKFLOW["jobs"].values() for step in job["steps"]]
    assert not any("${{" in step.get("run", "") for step in steps)


@pytest.mark.parametrize(("folder", "path"), [(".", "."), ("adk-mistakes", "."), ("docs", "..")])
def test_annotations_and_sarif_name_files_from_the_top_of_the_repository(tmp_path, folder, path):
    copy_example("adk-mistakes", write(tmp_path, {"docs/index.md": ""}))
    commit(tmp_path)
    for format_, lead in (("github", " file="), ("sarif", '"uri": "')):
        printed = cli(tmp_path / folder, "check", "--format", format_, path).stdout
        assert printed.count(lead) == printed.count(f"{lead}adk-mistakes/") > 0


def test_the_pre_commit_hook_takes_other_arguments(tmp_path):
    (hook,) = yaml.safe_load((REPOSITORY / ".pre-commit-hooks.yaml").read_text())
    project = copy_example("adk-travel", tmp_path)
    config = project / "tests/eval/eval_config.json"
    config.write_text(sound := config.read_text(), "utf-8-sig")
    assert cli(project, *shlex.split(hook["entry"])[1:], "--fix").returncode == 0
    assert config.read_text() == sound


@pytest.mark.parametrize("runner", RUNNERS, ids=lambda path: path.stem)
def test_the_package_and_pytest_resolve_beside_each_runner(runner):
    uv = (EVALSET_LSP.with_name("uv"), "--system-certs", "pip", "compile")
    command = [*uv, "--python", sys.executable, REPOSITORY / "pyproject.toml", runner, "-"]
    done = subprocess.run(
        command, input="pytest>=8", env=INSTALLING_VARIABLES, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "\npygls==" in done.stdout and "\npytest==" in done.stdout
