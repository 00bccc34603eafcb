"""The real UiPath, and small projects for it."""

import json
import subprocess
import tempfile
from pathlib import Path

from evalset_lsp.document.ref import Ref
from evalset_lsp.document.spelling import snake
from evalset_lsp.formats.uipath.rules.examples import coded_case, coded_evaluator, coded_example
from tests.support.checking import Checked
from tests.support.programs import runner_python
from tests.support.projects import write

CODED_SET = "evaluations/eval-sets/smoke.json"
LOW_CODE_SET = "evals/eval-sets/smoke.json"
REPLACEMENTS = (None, True, 0, 1, 2, -1, 1.5, "", "1", "x", [], ["x"], [{}], {}, {"x": 1})
AGENT = {
    "uipath.json": {"functions": {"main": "main.py:main"}},
    "main.py": """
        from pydantic import BaseModel
        from uipath.eval.mocks import mockable
        from uipath.tracing import traced

        class Ticket(BaseModel):
            ticket: str

        @traced(name="pick_team", span_type="tool")
        @mockable()
        def pick_team():
            return "billing"

        def main(given: Ticket) -> dict:
            return {"team": pick_team()}
    """,
}


def uipath_python():
    return runner_python("uipath")


def ask_uipath(probes):
    """Each probe is the name of a function in probe.py, with its arguments."""
    with tempfile.TemporaryDirectory() as folder:
        answers = Path(folder, "answers.json")
        subprocess.run(
            [uipath_python(), "-P", Path(__file__).with_name("probe.py"), answers],
            input=json.dumps(probes, default=str).encode(),
            cwd=folder,
            check=True,
        )
        return json.loads(answers.read_text())


def refusals(paths, *, alone=False):
    """The loader's complaint about each file, or `None`. `alone` leaves out a set's evaluators."""
    return ask_uipath([("refusal", {"path": path, "alone": alone}) for path in paths])


def coded_project(root, *cases, evaluators=(), beside=None, **fields):
    """Writes a set whose refs are `evaluators`, or else one exact match. Returns its path."""
    files = dict(coded_example(*(cases or [coded_case()])).files)
    for evaluator in evaluators:
        files[f"evaluations/evaluators/{evaluator['id']}.json"] = evaluator
    refs = [each["id"] for each in evaluators or [coded_evaluator()]]
    files[CODED_SET] = files[CODED_SET] | {"evaluatorRefs": refs} | fields
    return write(root, files | (beside or {})) / CODED_SET


def low_code_project(root, *cases, evaluators, beside=None, **fields):
    dates = {"createdAt": "", "updatedAt": ""}
    eval_set = {"fileName": "smoke.json", "id": "smoke", "name": "Smoke", **dates}
    eval_set |= {"evaluatorRefs": [each["id"] for each in evaluators], "evaluations": list(cases)}
    files = {f"evals/evaluators/{each['id']}.json": each for each in evaluators}
    return write(root, files | {LOW_CODE_SET: eval_set | fields} | (beside or {})) / LOW_CODE_SET


def after_fix(path, code):
    """The file's value after the first fix of a finding, which must then be gone."""
    Checked(path).save_fix(code)
    assert code not in Checked(path).codes
    return json.loads(path.read_text())


def changes(value):
    """Every single slip in a value: each a path, and what to do there."""
    pending = [Ref(value)]
    for ref in pending:
        pending += ref.members() or ref.items()
        if ref.path:
            names = sorted({snake(ref.name), f"{ref.name}x"}) if ref.name in ref.path else ()
            yield ref.path, ("remove", None)
            yield from ((ref.path, ("rename", name)) for name in names)
            yield from ((ref.path, ("put", other)) for other in REPLACEMENTS)


def mutated(original, path, change):
    value = json.loads(json.dumps(original))
    owner, (action, argument) = Ref(value).at(path[:-1]).value, change
    if action == "put":
        owner[path[-1]] = argument
    elif action == "rename":
        owner[argument] = owner.pop(path[-1])
    else:
        del owner[path[-1]]
    return value
