"""Files are told apart by content."""

import json

import pytest

from tests.formats.adk.samples import SAMPLES
from tests.support.checking import Checked, workspace
from tests.support.projects import write

TURNS = [{"query": "Hi", "expected_tool_use": [], "reference": "Hello"}]
NAMES_ONLY = [{"query": "Hi", "expected_tool_use": ["greet"], "reference": "Hello"}]
REPORT = {"criteria": {"response_match_score": 1}, "status": "ok", "runs": 3, "from": 1, "to": 2}
DATASET = {"eval_cases": [{"eval_case_id": "a", "prompt": {"parts": [{"text": "Hi"}]}}]}


def kind(root, name, value):
    text = value if isinstance(value, str) else json.dumps(value)
    file = workspace(root).open(root / name, text)
    return file and file.kind


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (SAMPLES["evalset"], "ADK evalset"),
        ({"evalSetId": "a", "evalCases": []}, "ADK evalset"),
        ({"eval_set_id": "a", "testCases": []}, "ADK evalset"),
        (SAMPLES["config"], "ADK eval config"),
        ({"critera": {"response_match_score": 1}}, "ADK eval config"),
        (SAMPLES["scenarios"], "ADK conversation scenarios"),
        (SAMPLES["session-input"], "ADK session input"),
        (TURNS, "ADK legacy list of turns"),
        ([{"name": "a", "data": TURNS}], "ADK legacy list of cases"),
        ([{"query": "Hi", "expected_tool_use": [{"tool_inputs": {}}]}], "ADK legacy list of turns"),
        (DATASET, "agents-cli dataset"),
        ('{"eval_set_id": "a", "eval_cases": [{"eval_id": ', "ADK evalset"),
    ],
)
def test_the_name_does_not_matter(tmp_path, value, expected):
    assert kind(tmp_path, "anything.json", value) == expected


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("package.json", {"name": "app", "version": "1.0.0"}),
        ("tsconfig.json", '{"compilerOptions": {}, // a comment\n}'),
        ("login.test.json", {"steps": [{"click": "#login"}]}),
        ("search.test.json", [{"query": "SELECT 1", "rows": 1}]),
        ("test_config.json", {"browser": "firefox"}),
        ("grading.json", {"criteria": {"spelling": 10, "style": 5}}),
        ("manifest.json", {"app_name": "Notes", "icon": "a.png", "version": 2}),
        ("result.json", {"eval_set_id": "a", "eval_case_results": []}),
        ("report.json", {"eval_set_id": "a", "passed": 3, "cases": []}),
        ("vertex.json", [{"prompt": "Hi", "reference": "Hello", "expected_tool_use": []}]),
        ("own.json", NAMES_ONLY),
        ("own.json", [{"query": "Hi", "expected_tool_use": [{"tool_name": "greet"}]}]),
        ("traces.json", [{"name": "a", "data": [{"query": "Hi", "expected_output": ""}]}]),
        ("results.json", REPORT),
        ("empty.json", ""),
    ],
)
def test_unrelated_json_gets_nothing(tmp_path, name, value):
    assert kind(tmp_path, name, value) is None


def test_a_look_alike_is_adks_if_its_name_or_the_project_says_so(tmp_path):
    assert kind(tmp_path, "quick_config.json", REPORT) == "ADK eval config"
    assert kind(tmp_path, "own.test.json", NAMES_ONLY) == "ADK legacy list of turns"
    write(tmp_path, {"test_own.py": "AgentEvaluator.evaluate('app', 'own.json')", "own.json": ""})
    assert kind(tmp_path, "own.json", NAMES_ONLY) == "ADK legacy list of turns"


def test_the_name_decides_for_an_empty_file(tmp_path):
    assert kind(tmp_path, "new.evalset.json", "") == "ADK evalset"
    assert kind(tmp_path, "eval_config.json", "{") == "ADK eval config"


def test_camel_case_is_refused_at_the_top_of_an_evalset_only(tmp_path):
    text = json.dumps({"evalSetId": "a", "eval_cases": SAMPLES["evalset"]["eval_cases"]})
    errors = [s for s in Checked(tmp_path / "a.json", text).summary if s[1] == "error"]
    assert errors == [("schema", "error", '"evalSetId"')]
