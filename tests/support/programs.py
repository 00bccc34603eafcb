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
# As they were before tests/conftest.py changed them, for an installer that asks a registry.
INSTALLING_VARIABLES = dict(os.environ)
# The newest first. A test with any other as a parameter is marked `older_release`, and left to
# `make test-all`. `make test` installs the oldest ADK too, for a few tests that name it.
ADK_VERSIONS = ("2.17.1", "1.40.0", "1.20.0")
NEOVIM_VERSIONS = ("0.12", "0.11")
OLDER_RELEASES = (*ADK_VERSIONS[1:], *NEOVIM_VERSIONS[1:])


def missing(reason):
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


class Environments:
    """Where each runner is. Benchmarks and scripts get the real ones, as they are."""

    def __init__(self):
        self.warm = None  # gives a real environment's warm copy
        self.older_allowed = True

    def python(self, name, cold):
        if name.removeprefix("adk-") in ADK_VERSIONS[1:-1] and not self.older_allowed:
            pytest.fail(f"`make test` has no {name}: mark the test `older_release`")
        python = ENVIRONMENTS / name / ("Scripts/python.exe" if ON_WINDOWS else "bin/python")
        if not python.exists():
            missing(f"{name} is not installed: run `make setup-all`")
        if cold or not self.warm:
            return python
        return self.warm(name.rstrip("-.0123456789"), ENVIRONMENTS / name) / "bin/python"


environments = Environments()


def warm_evalset_lsp():
    """For a test that looks at neither the signals nor the children of `EVALSET_LSP`."""
    if not environments.warm:
        return EVALSET_LSP
    return environments.warm("evalset-lsp", Path(sys.prefix)) / "bin/evalset-lsp"


def runner_python(name, cold=False):
    """Unless `cold`, it has the runner imported already: see `tests.support.warm`."""
    return environments.python(name, cold)


def adk_python(version=ADK_VERSIONS[0], cold=False):
    return runner_python(f"adk-{version}", cold)


def environment_with(package, folder):
    """The interpreter of an environment that only seems to have `package`, as in "rates-1.0"."""
    (folder / f"lib/python3.11/site-packages/{package}.dist-info").mkdir(parents=True)
    (folder / "pyvenv.cfg").touch()
    (folder / "bin").mkdir()
    (folder / "bin/python").symlink_to(Path(sys.executable).resolve())
    return folder / "bin/python"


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
