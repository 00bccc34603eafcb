"""The real programs that tests run. A missing one skips the test locally and fails it in CI."""

import os
import shutil
import sys
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[2]
EXAMPLES = REPOSITORY / "examples"
ON_WINDOWS = sys.platform == "win32"
EVALSET_LSP = Path(sys.executable).with_name("evalset-lsp.exe" if ON_WINDOWS else "evalset-lsp")
ENVIRONMENTS = Path(os.environ.get("EVALSET_TEST_ENVIRONMENTS", REPOSITORY / ".envs"))
ADK_VERSIONS = ("2.17.1", "1.40.0", "1.20.0")


def missing(reason):
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def runner_python(name):
    python = ENVIRONMENTS / name / ("Scripts/python.exe" if ON_WINDOWS else "bin/python")
    if not python.exists():
        missing(f"{name} is not installed: run `make setup`")
    return python


def adk_python(version=ADK_VERSIONS[0]):
    return runner_python(f"adk-{version}")


def program(name):
    found = shutil.which(name)
    if not found:
        missing(f"{name} is not on PATH")
    return Path(found)


def corpus(vendor):
    """Other people's eval files, which are not distributed with the project."""
    folder = REPOSITORY.parent / "shared" / "corpus" / vendor
    if not folder.is_dir():
        pytest.skip(f"no corpus of real files at {folder}")
    return folder
