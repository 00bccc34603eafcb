"""Asks a copy of the server, released or today's, what it offers and what it answers."""

import json
import os
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

from tests.support.lsp import Client
from tests.support.programs import REPOSITORY, adk_python
from tests.support.projects import copy_example, write
from tests.support.stand_in import JUDGED_CRITERIA, StandIn, judged_suite, travel_project

HERE = Path(__file__).parent
SECRET = "voucher-7f3a9c41"
PASSING, FAILING, RAISING = "london_search", "paris_search", "tokyo_book"
NAMES = """
import dataclasses, json, click
from evalset_lsp.analysis.formats import rule_codes
from evalset_lsp.cli import main
from evalset_lsp.core.settings import Settings
from evalset_lsp.lsp.arguments import Arguments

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
    "rules": sorted(rule_codes()),
    "settings": sorted(field.name for field in dataclasses.fields(Settings)),
    "LSP arguments": sorted(field.alias for field in Arguments.model_fields.values()),
}))
"""


def snapshot(name):
    return json.loads((HERE / f"{name}.json").read_text())


class Release:
    def __init__(self, checkout=REPOSITORY):
        self.source = checkout / "server"
        start = f"import sys; sys.path.insert(0, {str(self.source)!r}); import evalset_lsp.cli as c"
        self.command = [sys.executable, "-c", f"{start}; c.main()"]

    def cli(self, folder, *arguments):
        command = [*self.command, *arguments, "--format", "json"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)
        assert done.returncode in (0, 1) and done.stdout, done.stderr
        return json.loads(done.stdout)

    def editor(self, folder, **settings):
        capabilities = {"experimental": {"evalset": True}}
        return Client(folder, settings, capabilities, [*self.command, "server", "--stdio"])

    def _python(self, python, *arguments, given=None):
        printed = subprocess.check_output(
            [python, *arguments],
            input=json.dumps(given),
            env=os.environ | {"PYTHONPATH": str(self.source)},
            text=True,
            timeout=300,
        )
        return json.loads(printed)

    def names(self, folder):
        with self.editor(folder) as client:
            commands = client.capabilities["executeCommandProvider"]["commands"]
        return self._python(sys.executable, "-c", NAMES) | {"LSP commands": sorted(commands)}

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
        return {
            "run": self.cli(project, *run),
            "run --repeat": self.cli(project, *run, "--repeat", "2"),
            "runs list": self.cli(project, "runs", "list"),
            "runs show": self.cli(project, "runs", "show"),
            "runs compare": self.cli(project, "runs", "compare"),
            "runs export": self.cli(project, "runs", "export"),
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
