"""Asks a copy of the server, released or today's, what it offers and what it answers."""

import json
import os
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

from tests.support.lsp import Client, ResponseError
from tests.support.programs import REPOSITORY, adk_python, warm_evalset_lsp
from tests.support.projects import copy_example, write
from tests.support.stand_in import JUDGED_CRITERIA, StandIn, judged_suite, travel_project

HERE = Path(__file__).parent
SECRET = "voucher-7f3a9c41"
PASSING, FAILING, RAISING = "london_search", "paris_search", "tokyo_book"
# From the entry point and the package's `__all__`, which are the same in every release.
FLAGS_AND_PYTHON_NAMES = """
import json, click, evalset_lsp
from evalset_lsp.cli import main

def flags(command, path):
    yield path
    for position, each in enumerate(p for p in command.params if isinstance(p, click.Argument)):
        yield f"{path} <argument {position + 1}>"
    for option in (p for p in command.params if isinstance(p, click.Option)):
        for flag in option.opts + option.secondary_opts:
            yield f"{path} {flag}" + ("" if option.is_flag else " <value>")
            yield from (f"{path} {flag} {value}" for value in getattr(option.type, "choices", ()))
    for name in command.list_commands(None) if isinstance(command, click.Group) else ():
        yield from flags(command.get_command(None, name), f"{path} {name}")

print(json.dumps({
    "flags": sorted(flags(main, "evalset-lsp")),
    "Python names": sorted(each for each in evalset_lsp.__all__ if getattr(evalset_lsp, each)),
}))
"""


def snapshot(name):
    return json.loads((HERE / f"{name}.json").read_text())


class Release:
    """Today's code, or that in `checkout`. It is asked only in ways that a user can ask."""

    def __init__(self, checkout=None):
        self.checkout = checkout or REPOSITORY
        self._start = f"import sys; sys.path.insert(0, {str(self.checkout / 'server')!r})\n"
        released = [sys.executable, "-c", f"{self._start}from evalset_lsp.cli import main; main()"]
        self.command = released if checkout else [warm_evalset_lsp()]

    def shell(self, folder, *arguments, **variables):
        return subprocess.run(
            [*self.command, *arguments],
            cwd=folder,
            env=os.environ | variables,
            capture_output=True,
            text=True,
            timeout=300,
        )

    def cli(self, folder, *arguments, **variables):
        done = self.shell(folder, *arguments, "--format", "json", **variables)
        assert done.returncode in (0, 1) and done.stdout, done.stderr
        return json.loads(done.stdout)

    def editor(self, folder, **settings):
        capabilities = {"experimental": {"evalset": True}}
        return Client(folder, settings, capabilities, [*self.command, "server", "--stdio"])

    def names(self, folder, settings, arguments):
        """Nothing lists the settings or the commands' arguments, so those given are tried."""
        with self.editor(folder, trusted=False) as client:
            commands = sorted(client.capabilities["executeCommandProvider"]["commands"])
            read = [each for each in arguments if any(_reads(client, c, each) for c in commands)]
        listed = subprocess.check_output(
            [sys.executable, "-c", self._start + FLAGS_AND_PYTHON_NAMES]
        )
        rules = re.findall(r"^  (\S+)", self.shell(folder, "rule").stdout, re.MULTILINE)
        offered = self.manifest["contributes"]
        project = copy_example("adk-travel", folder)
        return json.loads(listed) | {
            "rules": sorted(set(rules)),
            "settings": [each for each in settings if self._knows(project, each)],
            "LSP commands": commands,
            "LSP arguments": read,
            "VS Code commands": sorted(each["command"] for each in offered["commands"]),
            "VS Code settings": sorted(offered["configuration"]["properties"]),
        }

    @property
    def manifest(self):
        return json.loads((self.checkout / "editors/vscode/package.json").read_text())

    def _knows(self, project, setting):
        write(project, {"pyproject.toml": f"[tool.evalset-lsp]\n'{setting}' = [[]]"})
        return "there is no setting" not in self.shell(project, "check", ".").stderr

    def outputs(self, folder):
        """The shape of each JSON answer in one session with a shell and an editor."""
        with StandIn() as model:
            project, evalset = mixed_project(folder, model)
            answers = self._shell(project, evalset) | self._editing(project, evalset)
        answers["check"] = self.cli(copy_example("adk-mistakes", folder), "check", ".")
        coded = copy_example("uipath-coded", folder)
        answers["UiPath set list"] = self.cli(coded, "set", "list")
        answers["UiPath case list"] = self.cli(coded, "case", "list", "--set", "smoke")
        answers["UiPath evaluator list"] = self.cli(coded, "evaluator", "list")
        return {name: shape(answer) for name, answer in answers.items()}

    def _shell(self, project, evalset):
        run = ["run", evalset, "--python", adk_python()]
        first, baseline = self.cli(project, *run), project.with_name("baseline.json")
        baseline.write_text(json.dumps(first))
        return {
            "run": first,
            "run --repeat": self.cli(project, *run, "--repeat", "2"),
            "runs list": self.cli(project, "runs", "list"),
            "runs show": self.cli(project, "runs", "show"),
            "runs compare": self.cli(project, "runs", "compare"),
            "runs export": self.cli(project, "runs", "export"),
            "run --baseline": self.cli(project, *run, "--replay", "--baseline", baseline),
            "rescore": self.cli(project, "rescore", *run[1:]),
            "coverage": self.cli(project, "coverage"),
            "inspect": self.cli(project, "inspect", *run[2:]),
            "doctor": self.cli(project, "doctor", *run[2:]),
            "set list": self.cli(project, "set", "list"),
            "case list": self.cli(project, "case", "list", "--set", "judged"),
        }

    def _editing(self, project, evalset):
        with self.editor(project, python=adk_python()) as client:
            uri = client.uri(client.open(evalset))
            commands = {
                "runSet": {"token": "mine"},
                "status": {},
                "sets": {},
                "history": {},
                "diff": {"caseId": FAILING},
                "showRun": {"show": False},
                "compare": {"show": False},
                "export": {"format": "json", "show": False},
                "configs": {},
                "listSets": {},
                "listCases": {},
            }
            answers = {
                f"evalset.{name}": client.command(name, uri=uri, **arguments)
                for name, arguments in commands.items()
            }
            answers["evalset.export text"] = json.loads(answers["evalset.export"]["text"])
            for name in ("runStarted", "caseFinished", "output", "runFinished", "changed"):
                answers[f"evalset/{name}"] = client.sent(f"evalset/{name}")
        return answers


def _reads(client, command, argument):
    """An argument that a command reads is named when it has the wrong type."""
    try:
        client.command(command.removeprefix("evalset."), **{argument: [[]]})
    except ResponseError as error:
        return bool(re.search(rf"'s {argument}\b", str(error)))
    return False


def mixed_project(folder, model):
    """A judged set whose three cases pass, fail and raise. The error quotes a secret."""
    project = travel_project(folder, model)
    kept = ("tool_trajectory_avg_score", "rubric_based_final_response_quality_v1")
    criteria = {name: JUDGED_CRITERIA[name] for name in kept} | {"response_match_score": 0.8}
    evalset = judged_suite(project, criteria)
    content = json.loads(evalset.read_text().replace('"CDG"', '"ORY"'))
    cases = [
        case for case in content["eval_cases"] if case["eval_id"] in (PASSING, FAILING, RAISING)
    ]
    booking = "    bookings.append(flight_id)\n"
    raising = (
        '    print("Booking", flight_id)\n'
        '    raise ValueError("Refused " + __import__("os").environ["VOUCHER_SECRET"])\n'
    )
    files = {
        evalset: content | {"eval_cases": cases},
        "app/tools.py": (project / "app/tools.py").read_text().replace(booking, raising),
        "app/.env": f"{model.dotenv}VOUCHER_SECRET={SECRET}\n",
    }
    return write(project, files), evalset


def leaves(value, path="", indexed=False):
    """Each (path, value) in a JSON value, containers included."""
    yield path, value
    if isinstance(value, dict):
        for key, item in value.items():
            yield from leaves(item, f"{path}.{key}", indexed)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from leaves(item, f"{path}[{index if indexed else ''}]", indexed)


def shape(answer):
    """The types found at each path, such as `{".cases[].error": "null|string"}`."""
    names = {dict: "object", list: "list", str: "string", bool: "boolean", type(None): "null"}
    types = defaultdict(set)
    for path, value in leaves(answer):
        types[path].add(names.get(type(value), "number"))
    return {path: "|".join(sorted(types[path])) for path in sorted(types)}
