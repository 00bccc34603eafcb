"""Fixes for names that resemble nothing, and criteria that are read from an evaluator's class."""

import json

import pytest

from evalset_lsp.analysis.editing import complete
from evalset_lsp.document.cursor import cursor_at
from evalset_lsp.document.snippets import filled
from evalset_lsp.formats.uipath.rules.examples import ENTRY_POINTS, coded_case, coded_evaluator
from evalset_lsp.formats.uipath.templates import blank_case
from tests.formats.uipath.harness import CODED_SET, after_fix, coded_project
from tests.support.checking import Checked
from tests.support.projects import copy_example

CODE = "evaluations/evaluators/custom/brevity.py"


def titles(path, code):
    return [each.title for each in Checked(path).first(code).finding.fixes]


def test_an_input_under_a_wrong_name_is_renamed_to_the_only_missing_one(tmp_path):
    path = coded_project(tmp_path, coded_case(inputs={"body": "Refund me"}), beside=ENTRY_POINTS)
    assert after_fix(path, "input-mismatch")["evaluations"][0]["inputs"] == {"ticket": "Refund me"}


@pytest.mark.parametrize("beside", [ENTRY_POINTS, {}])
def test_a_wrong_target_key_is_mended_from_the_set(tmp_path, beside):
    evaluator = coded_evaluator(targetOutputKey="department")
    path = coded_project(tmp_path, evaluators=[evaluator], beside=beside)
    retarget = 'Change the target key in exact.json to "team"'
    assert retarget in titles(path, "target-key")
    if beside:
        own = tmp_path / "evaluations/evaluators/exact.json"
        assert titles(own, "output-mismatch")[0] == 'Change to "team"'
        after_fix(path, "target-key")
        assert json.loads(own.read_text())["evaluatorConfig"]["targetOutputKey"] == "team"


@pytest.mark.parametrize("beside", [ENTRY_POINTS, {}])
def test_a_misspelt_target_key_is_not_passed_on_to_a_correct_set(tmp_path, beside):
    evaluator = coded_evaluator(targetOutputKey="teamm")
    checked = Checked(coded_project(tmp_path, evaluators=[evaluator], beside=beside))
    [finding] = checked.findings
    assert "Did you mean" not in finding.message and "exact.json" in finding.message
    offered = [each.title for each in finding.fixes]
    assert offered[0] == 'Change the target key in exact.json to "team"'
    if beside:  # the agent's schema tells which side is wrong
        assert len(offered) == 1
        assert "teamm" not in json.dumps(filled(blank_case(checked.file.scoring, "New")))


def test_a_misspelt_key_in_a_set_is_still_mended_there(tmp_path):
    case = coded_case(evaluationCriterias={"exact": {"expectedOutput": {"teamm": "billing"}}})
    evaluators = [coded_evaluator(targetOutputKey="team")]
    path = coded_project(tmp_path, case, evaluators=evaluators, beside=ENTRY_POINTS)
    assert titles(path, "target-key") == ['Rename to "team"']


def test_where_either_may_be_the_slip_both_are_offered(tmp_path):
    output = {"expectedOutput": {"items": [{"nam": "a"}]}}
    case = coded_case(evaluationCriterias={"exact": output})
    evaluators = [coded_evaluator(targetOutputKey="items[0].name")]
    assert titles(coded_project(tmp_path, case, evaluators=evaluators), "target-key") == [
        'Change the target key in exact.json to "items[0].nam"',
        'Rename to "name"',
    ]


def with_brevity(tmp_path, criteria, old="", new=""):
    root = copy_example("uipath-coded", tmp_path)
    (root / CODE).write_text((root / CODE).read_text().replace(old, new))
    value = json.loads((root / CODED_SET).read_text())
    value["evaluations"][0]["evaluationCriterias"]["brevity"] = criteria
    (root / CODED_SET).write_text(json.dumps(value))
    return root / CODED_SET


@pytest.mark.parametrize("criteria", [{}, None])
def test_empty_custom_criteria_are_reported_and_filled_in(tmp_path, criteria):
    path = with_brevity(tmp_path, criteria)
    [finding] = Checked(path).findings
    assert '"brevity" has no default' in finding.message and '"maxWords"' in finding.message
    case = after_fix(path, "invalid-criterion")["evaluations"][0]
    assert case["evaluationCriterias"]["brevity"] == {"maxWords": 0}


def test_custom_criteria_are_completed_and_lead_to_their_class(tmp_path):
    file = Checked(with_brevity(tmp_path, {})).file
    cursor = cursor_at(file.document, file.document.text.index("{}") + 1)
    assert [each.label for each in complete(file, cursor)] == ["maxWords"]
    path = ("evaluations", 0, "evaluationCriterias", "brevity", "maxWords")
    [place] = file.editing.definitions(file.place(path, in_key=True))
    assert place.path.read_text().splitlines()[place.line].strip() == "max_words: int"


@pytest.mark.parametrize(
    ("criteria", "old", "new", "count"),
    [
        ({"max_words": 3}, "", "", 0),
        ({"maxWords": "few"}, "", "", 1),
        ({"limit": 3}, "", "", 1),
        ({"limit": 3}, "words: int", 'words: int = Field(alias="limit")', 0),
        ({"maxWords": 3}, "words: int", "words: int\n    tone: str | None = None", 0),
        ({"maxWords": 3}, "words: int", "words: int\n    tone: str = Field(...)", 1),
        ({"other": 3}, "(BaseEvaluationCriteria)", "(Imported)", 0),
        ({}, '= "Brevity"', '= "B"\n    default_evaluation_criteria: object = SHORT', 0),
    ],
)
def test_only_what_the_class_plainly_says_is_reported(tmp_path, criteria, old, new, count):
    assert (
        Checked(with_brevity(tmp_path, criteria, old, new)).codes == ["invalid-criterion"] * count
    )
