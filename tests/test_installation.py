"""Installed away from the checkout, the product checks and runs, and brings no runner with it."""

import json
import shutil
import subprocess
import sys

import pytest

from evalset_lsp import __version__
from tests.support.programs import (
    EVALSET_LSP,
    INSTALLING_VARIABLES,
    REPOSITORY,
    adk_python,
    program,
)
from tests.support.projects import copy_example

UV = (EVALSET_LSP.with_name("uv"), "--system-certs", "--quiet")
SET = "tests/eval/evalsets/booking.evalset.json"


def run(*command, cwd=None):
    variables = INSTALLING_VARIABLES if command[0] == UV[0] else None
    return subprocess.check_output(command, cwd=cwd, env=variables, text=True)


def from_wheel(folder):
    run(*UV, "build", "--wheel", "--out-dir", folder, REPOSITORY)
    return next(folder.glob("*.whl"))


def from_git(folder):
    """A repository of the tracked files as they are now, committed or not."""
    git = (program("git"), "-c", "user.name=Test", "-c", "user.email=test@localhost")
    for name in run(*git, "ls-files", "-z", cwd=REPOSITORY).split("\0"):
        if (REPOSITORY / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(REPOSITORY / name, folder / name)
    for step in (("init", "--quiet"), ("add", "."), ("commit", "--quiet", "--message", "All")):
        run(*git, *step, cwd=folder)
    return f"git+{folder.as_uri()}"


@pytest.mark.parametrize("source", [from_wheel, from_git])
def test_an_installed_copy_checks_and_runs(tmp_path, source):
    python, command = tmp_path / "env/bin/python", tmp_path / "env/bin/evalset-lsp"
    run(*UV, "venv", "--python", sys.executable, tmp_path / "env")
    pins = ("--constraint", REPOSITORY / "requirements/constraints.txt")
    run(*UV, "pip", "install", "--python", python, *pins, source(tmp_path / "source"))
    assert not list(tmp_path.glob("env/lib/*/site-packages/google*"))

    project = copy_example("adk-travel", tmp_path)
    copy_example("uipath-coded", tmp_path)
    assert run(command, "check", "--strict", "adk-travel", "uipath-coded", cwd=tmp_path)
    options = ("--case", "cancel_booking", "--format", "json", "--python", adk_python())
    result = json.loads(run(command, "run", SET, *options, cwd=project))
    assert [case["status"] for case in result["cases"]] == ["passed"]


def test_the_extension_has_the_servers_version():
    manifest = json.loads((REPOSITORY / "editors/vscode/package.json").read_text())
    assert manifest["version"] == __version__
