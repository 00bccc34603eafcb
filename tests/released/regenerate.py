"""Writes this folder's snapshots, and a folder of stored data, with a released commit's own code.

python -m tests.released.regenerate 9a6cebd
"""

import json
import re
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import zlib
from contextlib import closing
from pathlib import Path

import tests.conftest  # noqa: F401  (turns the vendors' telemetry off)
from tests.api import harness as desk
from tests.ci.harness import TEAM, tickets
from tests.formats.agents_cli.running import harness as agents_cli
from tests.released import stored
from tests.released.release import HERE, SECRET, Release
from tests.released.stored import SETS, STORE
from tests.support.agents_cli import CONFIG, offline_environment
from tests.support.programs import REPOSITORY, adk_python, runner_python
from tests.support.projects import write
from tests.support.stand_in import StandIn

# In each set, the first case passes and the second fails.
FILES = {
    "pyproject.toml": "[tool.evalset-lsp]\nthreshold = 1\n",
    "app/__init__.py": "from . import agent\n",
    "app/agent.py": desk.AGENT,
    "app/tools.py": (
        "import os\n\n\ndef look_up(topic: str) -> dict:\n"
        '    return {"found": "open", "voucher": os.environ["VOUCHER_SECRET"]}\n'
    ),
    SETS["adk"]: desk.eval_set(shop=[desk.turn("shop")], bank=[desk.turn("bank", "shut")]),
    desk.CONFIG: {
        "criteria": desk.LOCAL | {"rubric_based_final_response_quality_v1": desk.judged("alas")}
    },
    "agents-cli-manifest.yaml": "name: desk\nagent_directory: app\n",
    CONFIG: agents_cli.METRICS.replace(", rating]", "]").partition("  - name: rating")[0],
    SETS["agents-cli"]: {
        "eval_cases": [agents_cli.case("shop"), agents_cli.case("bank", "bank shut")]
    },
    "uipath.json": {"functions": {"main": "main.py:main"}},
    "main.py": (
        "from pydantic import BaseModel\n\n\nclass Ticket(BaseModel):\n    ticket: str\n\n\n"
        "def main(given: Ticket) -> dict:\n"
        '    return {"team": "billing" if given.ticket == "shop" else "sales"}\n'
    ),
    "evaluations/evaluators/team.json": TEAM,
    SETS["uipath"]: tickets("shop", "bank"),
}


def check_out(commit, folder):
    parts = ("server", "schemas", "docs/*.md", "editors/vscode/package.json")
    archive = subprocess.check_output(["git", "archive", commit, *parts], cwd=REPOSITORY)
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    return Release(folder)


def names(release, folder):
    offered = release.manifest["contributes"]["configuration"]["properties"]
    pages = (path.read_text() for path in release.checkout.glob("docs/*.md"))
    docs = "".join(page for page in pages if "runSet" in page)
    settings = sorted(each.removeprefix("evalset.") for each in offered)
    words = sorted(set(re.findall(r"[`{, ]([a-z][a-zA-Z]+)[`},?]", docs)))
    return release.names(folder, settings, words)


def stored_data(release, folder, target):
    """Runs each set, and keeps the project, its store, and the ADK run's two exports."""
    project = write(folder / "project", FILES)
    files = {name: (project / name).read_text() for name in FILES}
    write(project, stored.DOTENV)
    packages = {}
    for name, python in {"adk": adk_python(), "uipath": runner_python("uipath")}.items():
        (link := project / stored.ENVIRONMENTS[name]).symlink_to(python.parents[1])
        (site,) = link.glob("lib/*/site-packages")
        found = sorted(each.stem for each in site.glob("*.dist-info"))
        packages[site.relative_to(project).as_posix()] = " ".join(found)
    with StandIn(desk.desk_agent, seed=1) as model:
        variables = offline_environment(folder / "home") | stored.model_variables(model)
        for name in ("uipath", "agents-cli", "adk"):
            run = release.cli(project, "run", *stored.arguments(name), "--label", name, **variables)
            assert [case["status"] for case in run["cases"]] == ["passed", "failed"], run
    shutil.rmtree(target, ignore_errors=True)
    shutil.copytree(project / STORE, target / "store", ignore=shutil.ignore_patterns(".gitignore"))
    listed = json.dumps(release.cli(project, "runs", "list")).replace(str(project), "<project>")
    save(target / "history.json", json.loads(listed))
    save(target / "project.json", {"files": files, "packages": packages})
    for name, kind in {"run.json": "json", "recording.json": "recording"}.items():
        exported = release.shell(project, "runs", "export", "--format", kind).stdout
        (target / name).write_text(exported.replace(str(project), "/project"))
    for private in (folder, REPOSITORY, adk_python().parents[1].resolve(), sys.base_prefix, SECRET):
        assert not any(str(private).encode() in each for each in contents(target)), private


def contents(folder):
    yield from (path.read_bytes() for path in folder.rglob("*") if path.is_file())
    with closing(sqlite3.connect(folder / "store/history.sqlite")) as history:
        yield from (zlib.decompress(data) for (data,) in history.execute("SELECT data FROM blobs"))


def save(path, content):
    path.write_text(json.dumps(content, indent=1) + "\n")


def main(commit):
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary).resolve()
        release = check_out(commit, folder)
        stored_data(release, folder, HERE / commit)
        save(HERE / "names.json", names(release, folder))
        save(HERE / "outputs.json", release.outputs(folder / "outputs"))


if __name__ == "__main__":
    main(sys.argv[1])
