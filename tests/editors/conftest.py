import os
import re
import shutil
import subprocess

import pytest
from filelock import FileLock

from tests.editors import vscode
from tests.editors.neovim import SETUP, Neovim
from tests.support.programs import NEOVIM_VERSIONS, REPOSITORY, missing
from tests.support.stand_in import StandIn


@pytest.fixture(scope="session")
def extensions(tmp_path_factory):
    """A folder of extensions that holds a newly packaged VSIX, of which a copy lies beside it."""
    if not (vscode.EXTENSION / "node_modules/ready").exists():
        missing("the extension's dependencies are not installed: run `.ci/install-editors`")
    base = tmp_path_factory.getbasetemp()
    home = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "vscode"
    build = ["make", "--old-file", ".venv/ready", "vscode"]
    with FileLock(vscode.EXTENSION / "node_modules/packaging.lock"):  # once for all workers
        if not (home / "ready").exists():
            subprocess.run(build, cwd=REPOSITORY, env=os.environ | {"UV_OFFLINE": "1"}, check=True)
            home.mkdir(exist_ok=True)
            vscode.install(home, home / "extensions", shutil.copy(vscode.VSIX, home))
            (home / "ready").touch()
    return home / "extensions"


@pytest.fixture(scope="module")
def browser():
    """Not for the whole session: its event loop would keep Neovim's from running."""
    with vscode.chromium() as browser:
        yield browser


@pytest.fixture
def model():
    with StandIn() as model:
        model.slow(0.5)
        yield model


@pytest.fixture(params=NEOVIM_VERSIONS)
def start_neovim(request, tmp_path, monkeypatch):
    started = []
    monkeypatch.chdir(tmp_path)  # pynvim changes this process's folder too

    def start(project, setup=SETUP):
        started.append(Neovim.start(request.param, tmp_path / "home", project, setup))
        return started[0]

    yield start
    for nvim in started:
        messages = nvim.messages()
        nvim.quit()
        assert not re.search("stack traceback|deprecated", messages), messages
