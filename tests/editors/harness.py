"""What the tests of both editors share: the programs, a project with mistakes, and waiting."""

import colorsys
import json
import shutil
import subprocess
import time

from tests.api import harness as desk
from tests.ci.harness import cli, front_desk
from tests.formats.adk.conversations.desk import without_evals
from tests.formats.uipath.cloud import harness as cloud
from tests.support import agents_cli, stand_in
from tests.support.programs import EVALSET_LSP, REPOSITORY, adk_python, missing, runner_python
from tests.support.projects import copy_example, write

TIMEOUT = 90  # seconds; reached only by a failing test
EVALSET = "tests/eval/evalsets/booking.evalset.json"
_COMMENT = "# Keep this comment.\n"


def tool(folder, name):
    """A program that `.ci/install-editors` puts in `.tools`, or else the one on PATH."""
    found = shutil.which(name, path=REPOSITORY / ".tools" / folder / "bin") or shutil.which(name)
    return found or missing(f"{name} is not installed: run `.ci/install-editors`")


def replace(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new, 1))


def line_of(path, text):
    """Counted from 1."""
    whole = path.read_text()
    return whole[: whole.index(text)].count("\n") + 1


def travel_project(parent):
    """The travel example with its own environment. Its first case expects a seat too many."""
    return _with_a_failure(copy_example("adk-travel", parent))


def slow_project(parent, model):
    """The same, on the stand-in for a model."""
    return _with_a_failure(stand_in.travel_project(parent, model))


def recording_project(parent):
    """The support example, before it has any set."""
    project = without_evals(parent)
    (project / ".venv").symlink_to(adk_python().parents[1])
    return project


def orders_project(parent):
    project = copy_example("adk-orders", parent)
    (project / ".venv").symlink_to(adk_python().parents[1])
    return project


def _with_a_failure(project):
    (project / ".venv").symlink_to(adk_python().parents[1])
    replace(project / EVALSET, '"seats": 2', '"seats": 3')
    return project


def uipath_projects(parent):
    """A coded set with a misspelt evaluator and a wrong team, and a set for a fake cloud."""
    coded = copy_example("uipath-coded", parent)
    (coded / ".venv").symlink_to(runner_python("uipath").parents[1])
    smoke = coded / "evaluations/eval-sets/smoke.json"
    replace(smoke, '"tools": null', '"tols": null')
    replace(smoke, '"billing"', '"sales"')
    solution = cloud.project(parent / "solution").parent
    return smoke, solution / cloud.SET, cloud.FakeUip(parent / "bin").path


def library_project(parent):
    """The agents-cli example, with a misspelt metric and a wrong reply."""
    project = agents_cli.library_project(parent)
    replace(project / agents_cli.CONFIG, "  - brevity\n", "  - brevty  # short\n")
    replace(project / agents_cli.DATASET, "We have 2", "We have 3")
    return project


def repository(folder, model):
    """Two projects whose sets have one name. The first has a second set and a second config."""
    first, second = slow_project(folder / "first", model), travel_project(folder / "second")
    strict = {"tests/eval/strict.json": {"criteria": {"response_match_score": 1.0}}}
    other = {"tests/eval/evalsets/other.evalset.json": {"eval_set_id": "other", "eval_cases": []}}
    write(first, strict | other)
    replace(first / "pyproject.toml", "[project]", f"{_COMMENT}[project]")
    (folder / ".git").mkdir()
    return first, second


def assert_saved(project):
    """The command line runs one set with the chosen config, and the other as before."""
    eventually(lambda: "strict.json" in (project / "pyproject.toml").read_text())
    assert (project / "pyproject.toml").read_text().startswith(_COMMENT)
    doctor = subprocess.run([EVALSET_LSP, "doctor", "--format=json", project], capture_output=True)
    sets = json.loads(doctor.stdout)["sets"]
    configs = [each["value"] for one in sets for each in one["found"] if each["name"] == "config"]
    assert configs == ["strict.json", "eval_config.json"]


def hold_runs(project):
    """Make `cancel_booking` print and then wait, until the returned file is deleted."""
    gate = project / "gate"
    gate.touch()
    waiting = (
        '    print("\\x1b[31mwaiting at the gate", flush=True)\n'
        '    while __import__("os").path.exists("gate"):\n'
        '        __import__("time").sleep(0.05)\n'
    )
    last_change = '    tool_context.state["bookings"] = [booked'
    replace(project / "app/tools.py", last_change, waiting + last_change)
    return gate


def hue(colour):
    """The name of a red, green and blue from 0 to 255."""
    angle, saturation, _ = colorsys.rgb_to_hsv(*colour[:3])
    names = {20: "red", 70: "amber", 170: "green", 340: "blue", 361: "red"}
    return "grey" if saturation < 0.2 else next(n for end, n in names.items() if angle * 360 < end)


def contrast(*colours):
    """As WCAG defines it for two colours. It asks for 4.5."""

    def luminance(colour):
        parts = (each / 255 for each in colour[:3])
        linear = (p / 12.92 if p <= 0.04045 else ((p + 0.055) / 1.055) ** 2.4 for p in parts)
        return sum(p * weight for p, weight in zip(linear, (0.2126, 0.7152, 0.0722), strict=True))

    darker, lighter = sorted(map(luminance, colours))
    return (lighter + 0.05) / (darker + 0.05)


def assert_told_apart(editor):
    hues = {"response 0.82": "green", "✗ trajectory": "red", "~ stale": "amber"}
    eventually(lambda: {text: hue(editor.colours(text)[0]) for text in hues} == hues)
    eventually(lambda: all(contrast(*editor.colours(text)) >= 4.5 for text in hues))


def eventually(condition, describe=lambda: ""):
    """The condition's first true value."""
    deadline = time.monotonic() + TIMEOUT
    while not (value := condition()):
        assert time.monotonic() < deadline, f"The condition never held.\n{describe()}"
        time.sleep(0.05)
    return value


def cheaper_model_is_worse(folder, model):
    """A project with a baseline, which has since lost a case."""
    model.agent = lambda request: "No." if "cheap" in request.model else desk.desk_agent(request)
    project = front_desk(folder, model, "shop", "bank")
    cli(project, "run", "--label", "main", "--format", "json", "-o", "evals-baseline.json")
    return write(project, {desk.SET: desk.eval_set(shop=[desk.turn("shop")])})


def gates_project(folder, model):
    """An empty set, and a spreadsheet whose case a wrong number would pass."""
    model.agent = lambda request: f"{request.message} open"
    files = {
        "gates.csv": "Question,Ideal\nGate 7 is,Gate 7 is open\n",
        desk.CONFIG: {"criteria": {"response_match_score": 0.7}},
    }
    return write(front_desk(folder, model), files)
