"""A case that Add Case writes is scored by the real runner, or a finding says what it lacks."""

import json

import pytest

from evalset_lsp.analysis.applying import write as carry_out
from evalset_lsp.analysis.managing import Catalogue
from evalset_lsp.formats.interface.plan import NewCase, NewEvaluator
from evalset_lsp.formats.uipath.manage.evaluators import TYPES
from tests.formats.adk.running.harness import CONFIG, SET, open_bench
from tests.formats.uipath.manage.harness import answer, read
from tests.formats.uipath.test_gaps import login  # noqa: F401 (a fixture)
from tests.formats.uipath.test_running import cases, run
from tests.support.checking import Checked, workspace
from tests.support.projects import copy_example, write

PROJECTS = {
    "coded": ("uipath-coded", {"ticket": "Refund me"}, {"team": "billing"}),
    "low-code": ("uipath-low-code", None, {"category": "travel"}),
}
CLASSES = {
    "binary-classification": {"positiveClass": "billing"},
    "multiclass-classification": {"classes": ["billing", "technical"]},
}


def catalogue(path):
    return Catalogue(workspace(path.parent), path)


def add_draft(path):
    """As an editor's code action does."""
    found = catalogue(path)
    carry_out(found.manager_of(found.near).add_case(found.near, NewCase(draft=True)))


def complaints(path):
    """The errors and warnings in each case."""
    checked = Checked(path)
    found = [[] for _ in checked.file.cases]
    for finding, base, _ in checked.diagnostics:
        place = checked.file.place(base + finding.path)
        if finding.severity in ("error", "warning") and place.case is not None:
            found[place.case].append(finding.message)
    return found


def add_evaluators(root, flavour):
    """One of each type, and one as an editor drafts it where that leaves blanks."""
    for type_, kind in TYPES[flavour].items():
        options = ["--model", "m"] if kind.method in ("judge", "trajectory") else []
        if type_ in CLASSES:
            options = ["--target-key", "team", "--evaluator-config", json.dumps(CLASSES[type_])]
        answer(root, "evaluator", "add", type_, "--type", type_, *options)
        if options and flavour == "coded":
            request = NewEvaluator(f"draft-{type_}", draft=True, type=type_)
            carry_out(catalogue(root).manager().add_evaluator(request, None))
    return answer(root, "evaluator", "list")


def sets_with_added_cases(root, flavour, inputs, expected):
    """For each evaluator that is sound, a set with only that, and a case added in each way."""
    for evaluator in add_evaluators(root, flavour):
        own = next(root.rglob(f"evaluators/{evaluator['file'].rsplit('/', 1)[-1]}"))
        if any(each.severity in ("error", "warning") for each in Checked(own).findings):
            assert own.name.startswith("draft-")
            own.unlink()
            continue
        name = f"only-{own.stem}"
        answer(root, "set", "add", name, "--evaluators", evaluator["id"])
        path = own.parent.with_name("eval-sets") / f"{name}.json"
        given = ["--set", name, "--inputs", json.dumps(inputs)]
        answer(root, "case", "add", f"{name} bare", *given)
        given += ["--expected", json.dumps(expected), "--expected-agent-behavior", "It answers."]
        answer(root, "case", "add", f"{name} full", *given)
        add_draft(path)
        yield path


def was_scored(metric):
    """We withhold a judge's marks where the agent, not the case, gave it nothing to see."""
    return metric["score"] is not None or "judged an empty history" in (metric["reason"] or "")


@pytest.mark.parametrize("flavour", PROJECTS)
def test_in_uipath(tmp_path, login, flavour):  # noqa: F811
    name, inputs, expected = PROJECTS[flavour]
    root = copy_example(name, tmp_path)
    [example] = root.glob("*/eval-sets/*.json")
    inputs = inputs or read(example)["evaluations"][0]["inputs"]
    add_draft(example)
    wanted, refs, silent = {}, [], {}
    paths = [example, *sets_with_added_cases(root, flavour, inputs, expected)]
    names = {each["id"]: each["name"] for each in answer(root, "evaluator", "list")}
    for path in paths:
        value = read(path)
        for case, found in zip(value["evaluations"], complaints(path), strict=True):
            if not found:
                silent[case["id"]] = case | {"name": f"{path.stem}: {case['name']}"}
                asked = case.get("evaluationCriterias", value["evaluatorRefs"])
                wanted[case["id"]] = {names[ref] for ref in asked}
                refs += value["evaluatorRefs"]
    assert len(silent) >= len(TYPES[flavour])
    # One run serves them all, since each evaluator's result is reported apart.
    merged = {"evaluatorRefs": list(dict.fromkeys(refs)), "evaluations": list(silent.values())}
    if flavour == "coded":
        empty = {"id": "empty", "name": "Empty", "inputs": inputs}
        merged["evaluations"].append(empty | {"evaluationCriterias": {"brevity": {}}})
    example.write_text(json.dumps(read(example) | merged))

    results = cases(run(example, **login))

    unscored = [
        (case["name"], results[key]["error"], [m["reason"] for m in results[key]["metrics"]])
        for key, case in silent.items()
        if not wanted[key] <= {m["name"] for m in results[key]["metrics"] if was_scored(m)}
    ]
    assert not unscored, "\n".join(map(str, unscored))
    if flavour == "coded":
        assert '"brevity" has no default criteria' in results["empty"]["error"]


def test_in_adk(tmp_path):
    with open_bench(tmp_path) as bench:
        root, path = bench.reset().root, bench.root / SET
        scenario = {"starting_prompt": "Hello", "conversation_plan": "Book a flight."}
        session = read(path)["eval_cases"][0]["session_input"]
        write(root, {"scenarios.json": {"scenarios": [scenario]}, "session.json": session})
        write(root, {SET: read(path) | {"eval_cases": []}})
        message, reply = ["--message", "Hello"], ["--response", "Hello."]
        calls, state = ["--tool-uses", "[]"], ["--session-input-file", "session.json"]
        ways = [message, message + reply, message + calls, message + reply + calls]
        ways += [["--scenarios-file", "scenarios.json"], message + reply + calls + message]
        for number, options in enumerate([*ways, *(each + state for each in ways)]):
            answer(root, "case", "add", f"case_{number}", "--set", path, *options)
        add_draft(path)
        ids = [case["eval_id"] for case in read(path)["eval_cases"]]
        silent = [key for key, found in zip(ids, complaints(path), strict=True) if not found]
        assert 0 < len(silent) < len(ids)

        simulator = {
            "user_simulator_config": {"model": "scripted-user", "max_allowed_invocations": 2}
        }
        done = bench.run(*silent, config=read(root / CONFIG) | simulator, timeout=120)

    outcomes = {each.id: (each.status, each.error) for each in done.cases}
    assert len(outcomes) == len(silent), done.error
    assert all(status in ("passed", "failed") for status, _ in outcomes.values()), outcomes
