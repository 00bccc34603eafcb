"""A project with a set of each format, as a release left it after running them.

A result is current only while all that its run read is the same. So the project's files are kept
beside the history, and its environments claim the packages of that day, whatever runs them today.
"""

import shlex
import shutil

from tests.released.release import HERE, SECRET, snapshot
from tests.support.programs import adk_python, runner_python
from tests.support.projects import write

STORE = ".evalset-lsp"
SETS = {
    "adk": "evals/desk.evalset.json",
    "agents-cli": "tests/eval/datasets/basic-dataset.json",
    "uipath": "evaluations/eval-sets/smoke.json",
}
ENVIRONMENTS = {"adk": ".venv", "agents-cli": ".venv", "uipath": ".venv-uipath"}
DOTENV = {"app/.env": f"VOUCHER_SECRET={SECRET}\n"}


def arguments(name):
    return SETS[name], "--python", f"{ENVIRONMENTS[name]}/bin/python"


def model_variables(model):
    """Not in `.env`, where the port would be among what a run depends on."""
    return dict(line.split("=", 1) for line in model.dotenv.splitlines())


def restore(commit, root):
    kept = snapshot(f"{commit}/project")
    write(root, kept["files"] | DOTENV)
    for folder, packages in kept["packages"].items():
        for package in packages.split():
            (root / folder / f"{package}.dist-info").mkdir(parents=True)
    for name, python in {"adk": adk_python(), "uipath": runner_python("uipath")}.items():
        script = f'#!/bin/sh\nexec {shlex.quote(str(python))} "$@"\n'
        write(root / ENVIRONMENTS[name], {"bin/python": script, "pyvenv.cfg": ""})
        (root / ENVIRONMENTS[name] / "bin/python").chmod(0o755)
    shutil.copytree(HERE / commit / "store", root / STORE)
    return root
