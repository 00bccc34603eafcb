"""Projects whose cases can be made to fail on chosen tries, and the programs that run them."""

import json
import subprocess
import sys

import psutil

from tests.api import harness as desk
from tests.formats.uipath.harness import CODED_SET, uipath_python
from tests.support.programs import adk_python, program, warm_evalset_lsp
from tests.support.projects import write
from tests.support.stand_in import Call

# Each try of a ticket takes the next answer from ../plan.json, and the last one stays.
ROUTER = """
import json, os, time
from pydantic import BaseModel

class Ticket(BaseModel):
    ticket: str

def main(given: Ticket) -> dict:
    with open(f"../{given.ticket}.tries", "a") as tries:
        done = tries.tell()
        tries.write(".")
    answers = json.load(open("../plan.json")).get(given.ticket, ["billing"])
    answer = answers[min(done, len(answers) - 1)]
    if answer == "hang":
        time.sleep(600)
    return {"team": answer}
"""
TEAM = {
    "version": "1.0",
    "id": "team",
    "evaluatorTypeId": "uipath-exact-match",
    "evaluatorConfig": {"name": "team", "targetOutputKey": "team"},
}


def tickets(*names):
    criteria = {"team": {"expectedOutput": {"team": "billing"}}}
    cases = [
        {"id": n, "name": n, "inputs": {"ticket": n}, "evaluationCriterias": criteria}
        for n in names
    ]
    head = {"version": "1.0", "id": "smoke", "name": "Smoke", "evaluatorRefs": ["team"]}
    return head | {"evaluations": cases}


def router(folder, *names, settings="threshold = 0.5"):
    files = {
        "pyproject.toml": f'[tool.evalset-lsp]\npython = "{uipath_python()}"\n{settings}\n',
        "uipath.json": {"functions": {"main": "main.py:main"}},
        "main.py": ROUTER,
        "evaluations/evaluators/team.json": TEAM,
        CODED_SET: tickets(*names),
    }
    answer(project := write(folder / "router", files))
    return project


def answer(project, **answers):
    write(project.parent, {"plan.json": answers})
    for tries in project.parent.glob("*.tries"):
        tries.unlink()


def tries(project):
    return {path.stem: path.stat().st_size for path in project.parent.glob("*.tries")}


def front_desk(folder, model, *names):
    files = {
        "pyproject.toml": f'[tool.evalset-lsp]\npython = "{adk_python()}"\n',
        "app/__init__.py": "from . import agent\n",
        "app/agent.py": desk.AGENT,
        "app/tools.py": desk.tool(""),
        "app/.env": model.dotenv,
        desk.SET: desk.eval_set(**{name: [desk.turn(name)] for name in names}),
        desk.CONFIG: {"criteria": desk.LOCAL},
    }
    return write(folder, files)


class Clerk:
    """A model that looks up the wrong topic for each message as often as `slips` says."""

    def __init__(self, **slips):
        self.slips, self.asked = slips, []

    def __call__(self, request):
        if not request.results:
            self.asked.append(request.message)
            if self.asked.count(request.message) <= self.slips.get(request.message, 0):
                return Call("look_up", {"topic": "weather"})
        return desk.desk_agent(request)


def _finished(folder, *command):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)
    assert "Traceback" not in done.stdout + done.stderr, done.stdout + done.stderr
    return done


def cli(folder, *arguments):
    return _finished(folder, warm_evalset_lsp(), *arguments)


def as_json(folder, *arguments):
    done = cli(folder, *arguments, "--format", "json")
    assert done.stdout, done.stderr
    return done.returncode, json.loads(done.stdout)


def python(folder, *arguments):
    return _finished(folder, sys.executable, *arguments)


def commit(folder):
    git = (program("git"), "-c", "user.name=Test", "-c", "user.email=test@localhost")
    for step in (("init", "-q"), ("add", "."), ("commit", "-q", "-m", "All")):
        subprocess.run([*git, *step], cwd=folder, check=True)
    return subprocess.check_output([*git, "rev-parse", "HEAD"], cwd=folder, text=True).strip()


def processes_in(folder):
    return [
        p for p in psutil.process_iter(["cwd"]) if (p.info["cwd"] or "").startswith(str(folder))
    ]
