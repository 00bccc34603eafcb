"""`evaluator`, `set` and `case` on UiPath's files."""

import json
import re
import uuid

import pytest

from evalset_lsp.analysis import applying
from tests.formats.uipath.harness import AGENT, ask_uipath
from tests.formats.uipath.manage.harness import (
    HOSTILE,
    answer,
    cli,
    errors,
    read,
    refusal,
    snapshot,
)
from tests.support.projects import copy_example, write

LOW_CODE = {"agent.json": {"type": "lowCode"}, "project.uiproj": {}}
CLASSES = {
    "binary-classification": ("--evaluator-config", '{"positiveClass": "a"}'),
    "multiclass-classification": ("--evaluator-config", '{"classes": ["a", "b"]}'),
}
TICKET = ("--inputs", '{"ticket": "返金"}')
BILLING = ("--expected", '{"team": "billing"}')
SIMULATED = (
    *("--expected-agent-behavior", "Routes it", "--simulate-input", "--simulate-tools"),
    *("--input-generation-instructions", "Angry", "--simulation-instructions", "Fail once"),
    *("--tools-to-simulate", "a, b"),
)


def add(root, *arguments):
    """The id of what was added."""
    return answer(root, arguments[0], "add", *arguments[1:])["entries"][0]["id"]


@pytest.fixture
def project(tmp_path):
    write(tmp_path, LOW_CODE)
    add(tmp_path, "evaluator", "exact", "--type", "exact-match")
    add(tmp_path, "set", "default")
    add(tmp_path, "case", "first", "--set", "default", *TICKET, *BILLING)
    return tmp_path


def test_uipath_loads_every_kind_of_file_we_write_and_scores_our_cases(tmp_path):
    probes = []
    for kind in ("low-code", "coded"):
        root = write(tmp_path / kind, AGENT)
        for each in answer(root, "evaluator", "types", "--kind", kind):
            name = each["type"]
            add(root, "evaluator", name, "--type", name, "--kind", kind, *CLASSES.get(name, ()))
        add(root, "evaluator", "own", "--type", "Trajectory", "--prompt", "Was it polite?")
        add(root, "set", "all")
        add(root, "case", "plain", "--set", "all", *TICKET)
        add(root, "case", "full", "--set", "all", *TICKET, *BILLING, *SIMULATED)
        add(root, "set", "offline", "--evaluators", "exact-match,json-similarity")
        add(root, "case", "scored", "--set", "offline", *TICKET, *BILLING)
        assert errors(root) == []
        whole, offline = (root / each["file"] for each in answer(root, "set", "list"))
        probes += [("refusal", {"path": whole}), ("run", {"root": root, "path": offline})]

    low_code_refusal, low_code, coded_refusal, coded = ask_uipath(probes)

    assert (low_code_refusal, coded_refusal) == (None, None)
    for run, full_marks in ((low_code, 100), (coded, 1)):
        rows = run["cases"][0]["evaluationRunResults"]
        assert [row["result"]["score"] for row in rows] == [full_marks] * 2


def test_the_defaults_are_those_of_the_reference(tmp_path):
    assert answer(write(tmp_path, LOW_CODE), "evaluator", "list") == []
    judge = add(tmp_path, "evaluator", "content-check", "--type", "SemanticSimilarity")
    steps = add(tmp_path, "evaluator", "steps", "--type", "Trajectory")
    set_id = add(tmp_path, "set", "smoke-tests")
    case_id = add(tmp_path, "case", "hello", "--set", set_id, "--inputs", '{"input": "hello"}')

    evaluator = read(tmp_path / "evals/evaluators/content-check.json")
    eval_set = read(tmp_path / "evals/eval-sets/smoke-tests.json")
    [case] = eval_set["evaluations"]
    assert len({uuid.UUID(each) for each in (judge, steps, set_id, case_id)}) == 4
    assert evaluator.items() >= {
        ("description", "Semantic Similarity"),
        *(("category", 1), ("type", 5), ("model", "same-as-agent"), ("targetOutputKey", "*")),
    }
    assert "{{ActualOutput}}" in evaluator["prompt"]
    assert (eval_set["evaluatorRefs"], eval_set["batchSize"]) == ([judge, steps], 10)
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT[\d:]{8}\.\d{3}Z", case["createdAt"])
    assert (case["expectedOutput"], case["source"], case["evalSetId"]) == ({}, "manual", set_id)
    assert (case["simulateInput"], case["simulateTools"]) == (False, False)
    assert answer(tmp_path / "evals/eval-sets", "evaluator", "list")[0]["id"] == judge
    [listed] = answer(tmp_path, "set", "list")
    assert (listed["name"], listed["cases"], listed["evaluators"]) == ("smoke-tests", 1, 2)
    assert '{"input": "hello"}' in cli(tmp_path, "case", "list", "--set", "smoke-tests").stdout


def test_every_option_reaches_the_file(project):
    options = ("--description", "D", "--prompt", "P", "--target-key", "team", "--model", "M")
    add(project, "evaluator", "judge", "--type", "LLM-as-judge", *options)
    add(project, "case", "full", "--set", "default", *TICKET, *BILLING, *SIMULATED)

    evaluator = read(project / "evals/evaluators/judge.json")
    keys = ("description", "prompt", "targetOutputKey", "model")
    assert [evaluator[key] for key in keys] == ["D", "P", "team", "M"]
    case = read(project / "evals/eval-sets/default.json")["evaluations"][1]
    assert case == case | {
        "inputs": {"ticket": "返金"},
        "expectedOutput": {"team": "billing"},
        "expectedAgentBehavior": "Routes it",
        "simulateInput": True,
        "simulateTools": True,
        "inputGenerationInstructions": "Angry",
        "simulationInstructions": "Fail once",
        "toolsToSimulate": [{"name": "a"}, {"name": "b"}],
    }


def test_a_coded_case_gets_criteria_by_the_type_of_each_evaluator(tmp_path):
    write(tmp_path, AGENT)
    default = ("--evaluator-config", '{"defaultEvaluationCriteria": {"searchText": "x"}}')
    add(tmp_path, "evaluator", "same", "--type", "uipath-exact-match")
    add(tmp_path, "evaluator", "has", "--type", "contains", *default)
    add(tmp_path, "evaluator", "Call order", "--type", "tool-call-order")
    add(tmp_path, "evaluator", "count", "--type", "tool-call-count")
    add(tmp_path, "set", "s")
    given = ("--criteria", '{"Call order": {"toolCallsOrder": ["a"]}}')

    result = answer(
        tmp_path, "case", "add", "c", "--set", "s", *TICKET, *BILLING, *SIMULATED, *given
    )

    [case] = read(tmp_path / "evaluations/eval-sets/s.json")["evaluations"]
    assert case["evaluationCriterias"] == {
        "Call-order": {"toolCallsOrder": ["a"]},
        "has": None,
        "same": {"expectedOutput": {"team": "billing"}},
    }
    assert '"count" has no criteria' in result["notes"][0]
    assert case["expectedAgentBehavior"] == "Routes it"
    assert case["inputMockingStrategy"] == {"prompt": "Angry"}
    assert case["mockingStrategy"]["prompt"] == "Fail once"
    start = ("case", "add", "d", "--set", "s", *TICKET)
    assert "would not load" in refusal(tmp_path, *start, "--criteria", '{"has": {"text": "x"}}')
    assert "in the refs" in refusal(tmp_path, *start, "--criteria", '{"other": null}')
    assert "together" in refusal(tmp_path, *start, "--simulate-input")
    classifier = ("evaluator", "add", "k", "--type", "binary-classification")
    assert "positiveClass" in refusal(tmp_path, *classifier)


def test_a_coded_set_takes_a_low_code_evaluator_only_by_name(project):
    assert (
        "exact.json is left out"
        in answer(project, "set", "add", "a", "--kind", "coded")["notes"][0]
    )
    add(project, "set", "b", "--kind", "coded", "--evaluators", "exact")

    add(project, "case", "c", "--set", "b", *TICKET, *BILLING)

    [criteria] = read(project / "evals/eval-sets/b.json")["evaluations"][0][
        "evaluationCriterias"
    ].values()
    assert criteria == {"expectedOutput": {"team": "billing"}, "expectedAgentBehavior": ""}


def coded_set(*refs):
    criteria = {ref: {"expectedOutput": {"price": 1.5, "name": "é"}} for ref in refs}
    value = {
        "version": "1.0",
        "id": "s",
        "name": "s",
        "evaluator_refs": [*refs, *refs[1:]],
        "evaluator_configs": [{"ref": ref, "weight": 2} for ref in refs],
        "evaluations": [{"id": "c", "name": "c", "inputs": {}, "evaluation_criterias": criteria}],
    }
    text = json.dumps(value, indent="\t").replace("1.5", "1.50")
    return text.replace("\n", "\r\n").encode()


def test_removing_an_evaluator_takes_out_its_refs_and_criteria_and_nothing_else(tmp_path):
    write(tmp_path, AGENT)
    for name in ("kept", "gone"):
        add(tmp_path, "evaluator", name, "--type", "exact-match")
    sets = {"a.json": coded_set("kept", "gone"), "b.json": coded_set("kept")}
    folder = write(tmp_path / "evaluations/eval-sets", sets)

    result = answer(tmp_path, "evaluator", "remove", "gone")

    assert result["changed"] == ["evaluations/eval-sets/a.json"]
    assert (folder / "a.json").read_bytes() == coded_set("kept")
    assert [each["id"] for each in answer(tmp_path, "evaluator", "list")] == ["kept"]
    add(tmp_path, "case", "new", "--set", "a.json", *TICKET, *BILLING)
    assert "evaluation_criterias" in read(folder / "a.json")["evaluations"][1]


def test_emptying_the_weighted_refs_is_pointed_out(tmp_path):
    write(tmp_path, AGENT)
    for name in ("weighted", "dormant"):
        add(tmp_path, "evaluator", name, "--type", "exact-match")
    eval_set = json.loads(coded_set("weighted")) | {"evaluator_refs": ["dormant"]}
    write(tmp_path, {"evaluations/eval-sets/s.json": eval_set})

    notes = answer(tmp_path, "evaluator", "remove", "weighted")["notes"]

    assert notes[0] == "s.json is now scored by its evaluatorRefs."


def test_a_flow_refers_to_evaluators_by_file_name(tmp_path):
    write(tmp_path, {"project.uiproj": {}, "Main.flow": {}})
    add(tmp_path, "evaluator", "same", "--type", "exact-match")
    path = tmp_path / answer(tmp_path, "set", "add", "s")["created"][0]
    assert read(path)["evaluatorRefs"] == ["same.json"]

    answer(tmp_path, "evaluator", "remove", "same")

    assert read(path)["evaluatorRefs"] == []


def test_a_ref_stays_while_a_copy_of_the_evaluator_does(project):
    original = project / "evals/evaluators/exact.json"
    write(original.parent, {"copy.json": read(original) | {"name": "copy"}})

    assert "Make their ids differ" in refusal(project, "evaluator", "remove", read(original)["id"])
    assert answer(project, "evaluator", "remove", "copy")["changed"] == []


def test_a_removal_that_cannot_be_completed_changes_nothing(project, monkeypatch):
    add(project, "set", "second")
    write(project, {"evals/eval-sets/broken.json": '{"evaluatorRefs": ['})
    assert "broken.json, line 1" in refusal(project, "evaluator", "remove", "exact")
    answer(project, "set", "remove", "broken.json")
    really_write = applying.write_atomically

    def write_unless_second(path, *texts):
        if path.name == "second.json":
            raise OSError(28, "No space left on device")
        really_write(path, *texts)

    monkeypatch.setattr(applying, "write_atomically", write_unless_second)
    assert "No space left" in refusal(project, "evaluator", "remove", "exact")


@pytest.mark.parametrize("name", [HOSTILE, "..", "CON", "Exact", "長" * 300])
def test_any_name_stays_in_its_folder_and_can_be_removed_again(project, name):
    before = snapshot(project)
    commands = (
        ("evaluator", "add", "--type", "json-similarity"),
        ("set", "add"),
        ("case", "add", "--set", "default", *TICKET, *BILLING),
    )

    printed = [cli(project, *command, "--", name).output for command in commands]

    evaluator, eval_set = sorted(snapshot(project).keys() - before.keys(), reverse=True)
    assert re.fullmatch(r"evals/evaluators/\w[\w-]*\.json", evaluator)
    assert re.fullmatch(r"evals/eval-sets/\w[\w-]*\.json", eval_set)
    assert evaluator.lower() not in ("evals/evaluators/con.json", "evals/evaluators/exact.json")
    assert errors(project) == []
    for noun, *options in (("case", "--set", "default"), ("set",), ("evaluator",)):
        printed.append(cli(project, noun, "list", *options).output)
        printed.append(cli(project, noun, "remove", *options, "--", name).output)
    assert "\x1b" not in "".join(printed)
    assert snapshot(project) == before


NEW_CASE = ("case", "add", "x", "--set", "default")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([*NEW_CASE, "--inputs", "{'a': 1}"], "not valid JSON"),
        ([*NEW_CASE, *TICKET, "--expected", '{"a": 1,}'], "not valid JSON"),
        ([*NEW_CASE, "--inputs", '{"a": NaN}'], "JSON"),
        ([*NEW_CASE, "--inputs", '{"a": 1e999}'], "not finite"),
        ([*NEW_CASE, "--inputs", '{"a":' * 127 + "1" + "}" * 127], "would not load"),
        ([*NEW_CASE, "--inputs", "[1]"], "would not load at /inputs"),
        ([*NEW_CASE, *TICKET, "--expected", '"text"'], "would not load at /expectedOutput"),
        ([*NEW_CASE], "needs a NAME and --inputs"),
        ([*NEW_CASE, *TICKET, "--criteria", "{}"], "does not apply to a low-code case"),
        (["case", "add", "first", "--set", "default", *TICKET], "already goes by"),
        (["case", "remove", "frist", "--set", "default"], 'Did you mean "first"?'),
        (["set", "add", "default"], "already goes by"),
        (["set", "add", "x", "--evaluators", "exact,nope"], 'no evaluator "nope"'),
        (["set", "remove", "evals/evaluators/exact.json"], "There is no set"),
        (["evaluator", "add", "exact", "--type", "equals"], "already goes by"),
        (["evaluator", "add", "x", "--type", "contains"], "Types: exact-match, json-similarity"),
        (["evaluator", "add", "x", "--type", "equals", "--prompt", "P"], "--prompt does not apply"),
        (["evaluator", "remove", "../../agent.json"], "There is no evaluator"),
    ],
)
def test_a_refused_command_changes_nothing(project, arguments, message):
    assert message in refusal(project, *arguments)


def test_an_ambiguous_name_is_refused_and_the_id_works(project):
    path = project / "evals/eval-sets/default.json"
    eval_set = read(path)
    eval_set["evaluations"].append(eval_set["evaluations"][0] | {"id": "twin"})
    write(path.parent, {path.name: eval_set})

    assert "Give the id" in refusal(project, "case", "remove", "first", "--set", "default")
    answer(project, "case", "remove", "twin", "--set", "default")
    assert len(read(path)["evaluations"]) == 1


def test_a_folder_of_several_projects_is_listed_but_not_guessed_at(tmp_path):
    for name in ("uipath-coded", "uipath-low-code"):
        copy_example(name, tmp_path)
    assert "Several projects" in refusal(tmp_path, "set", "add", "x")
    copy_example("adk-travel", tmp_path)

    assert len(answer(tmp_path, "set", "list")) == 3
    assert "several kinds" in refusal(tmp_path, "set", "add", "x")
    created = answer(tmp_path, "set", "add", "x", "--path", "uipath-low-code")["created"]
    assert created == ["uipath-low-code/evals/eval-sets/x.json"]
