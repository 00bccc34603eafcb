"""Writes this folder's snapshots from a released commit's own code.

python -m tests.released.regenerate dfcb27a
"""

import json
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import tests.conftest  # noqa: F401  (turns the vendors' telemetry off)
from tests.released.release import HERE, PASSING, SECRET, Release, mixed_project
from tests.support.programs import REPOSITORY, adk_python, runner_python
from tests.support.projects import copy_example
from tests.support.stand_in import StandIn


def check_out(commit, folder):
    archive = subprocess.check_output(
        ["git", "archive", commit, "server", "schemas"], cwd=REPOSITORY
    )
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    return Release(folder)


def history(release, folder):
    """Writes history.sqlite, and gives the release's own listing of it."""
    coded = copy_example("uipath-coded", folder)
    release.cli(
        coded, "run", "evaluations/eval-sets/smoke.json", "--python", runner_python("uipath")
    )
    with StandIn() as model:
        project, evalset = mixed_project(folder, model)
        shutil.move(coded / ".evalset-lsp", project)
        run = ["run", evalset, "--python", adk_python()]
        release.cli(project, *run)
        release.cli(project, *run, "--case", PASSING, "--repeat", "2")
        model.hang(when=lambda request: "Paris" in request.message)
        quietly = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen([*release.command, *run], **quietly) as held:
            next(line for line in held.stderr if line.startswith("[2/3]"))
            held.send_signal(signal.SIGINT)
            held.communicate()
    listed = json.dumps(release.cli(project, "runs", "list"))
    stored = (project / ".evalset-lsp/history.sqlite").read_bytes()
    for private in (folder, REPOSITORY, sys.base_prefix, SECRET):
        assert str(private).encode() not in stored, private
    (HERE / "history.sqlite").write_bytes(stored)
    return json.loads(listed.replace(str(project), "<project>"))


def main(commit):
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary).resolve()
        release = check_out(commit, folder)
        snapshots = {
            "names": release.names(folder),
            "outputs": release.outputs(folder / "outputs"),
            "history": history(release, folder / "history"),
        }
    for name, content in snapshots.items():
        (HERE / f"{name}.json").write_text(json.dumps(content, indent=1) + "\n")


if __name__ == "__main__":
    main(sys.argv[1])
