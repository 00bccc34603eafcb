"""Each rule marks the right text, its fixes mend it, and it knows when to stay silent."""

import pytest

from evalset_lsp.formats.agents_cli.rules.catalogue import RULES
from evalset_lsp.formats.agents_cli.rules.examples import (
    CONFIG,
    DATASET,
    code_config,
    config_example,
    dataset_example,
    event,
    history,
    said,
)
from tests.support.checking import Checked, workspace
from tests.support.projects import copy_example, write

AGENT = """
    from google.adk.agents import Agent

    def count_copies(title: str) -> dict: ...

    root_agent = Agent(name="desk", model="gemini-2.5-flash", instruction={}, tools=[count_copies])
"""


def checked(root, example, files=()):
    write(root, example.files | dict(files))
    return Checked(root / next(iter(example.files)), within=workspace(root, **example.settings))


def with_agent(root, *cases, instruction="Help."):
    agent = {"app/agent.py": AGENT.format(repr(instruction)), "app/__init__.py": ""}
    marks = {"pyproject.toml": "[tool.evalset-lsp]\nthresholds = { mine = 1 }"}
    return checked(root, dataset_example(*cases), agent | marks)


def call(name):
    return {"author": "desk", "content": {"parts": [{"function_call": {"name": name}}]}}


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.code)
def test_an_example_fires_alone_and_every_fix_removes_the_finding(tmp_path, rule):
    before = checked(tmp_path, rule.example)
    diagnostic = before.first(rule.code)
    assert {each.code for each in before.findings if each.severity == "error"} <= {rule.code}
    for fix in (each for each in diagnostic.finding.fixes if each.changes):
        after = Checked(before.file.path, before.text_after(diagnostic, fix), workspace(tmp_path))
        assert not {rule.code, "syntax", "schema"} & set(after.codes), fix.title


@pytest.mark.parametrize("name", [DATASET, CONFIG])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_the_example_project_is_clean(tmp_path, name, newline):
    root = copy_example("agents-cli-library", tmp_path)
    (root / name).write_text((root / name).read_text(), newline=newline)
    assert Checked(root / name, within=workspace(root)).summary == []


@pytest.mark.parametrize(
    ("body", "code", "marked"),
    [
        ('return instance["response"].lower()', "metric-instance", 'instance["response"].lower'),
        ('return len(instance["responses"])', "metric-instance", '"responses"'),
        ('return "x" in instance["agentData"]', "metric-instance", '"agentData"'),
        ('return {"score": 1, "reason": "é"}', "metric-return", '"reason"'),
        ('é = "ü"; return "yes"', "metric-return", 'return "yes"'),
        ("return len(__file__)", "custom-metric", "__file__"),
        ("import google.adk\nreturn 1", "custom-metric", "import google.adk"),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_fault_in_code_is_marked_inside_the_block(tmp_path, body, code, marked, newline):
    text = code_config(body).replace("\n", newline)
    found = Checked(write(tmp_path, {CONFIG: text.encode()}) / CONFIG)
    assert [(each[0], each[2]) for each in found.summary] == [(code, marked)]


def test_a_fault_in_a_metrics_file_is_placed_there_and_the_file_is_not_run(tmp_path):
    config = "metrics_to_run: [a]\ncustom_metrics:\n- {name: a, custom_function_file: a.py}\n"
    code = (
        f"open({str(tmp_path / 'ran')!r}, 'w')\n\ndef evaluate(case):\n    return {{'scor': 1}}\n"
    )
    found = checked(tmp_path, config_example(config), {"tests/eval/a.py": code})
    place = found.first("metric-return").finding.location
    assert (place.path.name, place.line) == ("a.py", 3)
    found.save_fix("metric-return")
    assert (tmp_path / "tests/eval/a.py").read_text() == code.replace("scor", "score")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "body",
    [
        'reply = instance["response"]\nreturn "x" in (reply if isinstance(reply, str) else "")',
        'return "x" in str(instance.get("response"))',
        'return "parts" in instance["response"]',
        'return {"score": 1, "explanation": "", "reason": ""}',
        'return {**instance["own"]}',
        "try:\n    import google.adk\nexcept ImportError:\n    pass\nreturn 1",
        'p = instance["agent_data"]\nreturn bool(p.get("functionCall") or p["function_call"])',
    ],
)
def test_careful_code_is_left_alone(tmp_path, body):
    assert checked(tmp_path, config_example(code_config(body))).summary == []


def test_a_fix_keeps_comments_and_layout(tmp_path):
    text = "# Ours\nmetrics_to_run:\n    -   safety  # first\n\n    -   final_respons_match  # 2\n"
    found = checked(tmp_path, config_example(text))
    found.save_fix("unknown-metric")
    assert (tmp_path / CONFIG).read_text() == text.replace("respons_", "response_")


def test_only_a_key_that_seems_meant_for_the_tool_is_reported(tmp_path):
    own = {"difficulty": 3, "preference": "aisle", "expected_tools": ["count_copies"]}
    meant = {"refrence": {"response": said("Hi")}, "session_input": {"state": {"a": 1}}}
    found = with_agent(tmp_path, {"prompt": said("Hello"), **own, **meant})
    assert found.summary == [
        ("ignored-key", "warning", '"refrence"'),
        ("ignored-key", "warning", '"session_input"'),
    ]


def test_a_history_is_held_against_the_agent(tmp_path):
    earlier = [event("user", "Emma?"), call("count_copies"), call("count_copys")]
    earlier += [event("desk", "Two."), event("model", "Two."), event("dsek", "Two.")]
    found = with_agent(tmp_path, history(*earlier, event("user", "Thanks")))
    assert found.summary == [
        ("unknown-tool", "warning", '"count_copys"'),
        ("unknown-agent", "warning", '"dsek"'),
    ]


@pytest.mark.parametrize(("needed", "codes"), [("{tier}", ["unset-placeholder"]), ("{tier?}", [])])
def test_a_placeholder_that_no_dataset_can_set(tmp_path, needed, codes):
    cases = ({"eval_case_id": name, "prompt": said("Hello")} for name in "ab")
    assert with_agent(tmp_path, *cases, instruction=f"Serve {needed}.").codes == codes


def test_a_dataset_shows_that_its_config_stops_the_run(tmp_path):
    example = dataset_example({"prompt": said("Hello")}, config="metrics_to_run: [safty]\n")
    (finding,) = checked(tmp_path, example).findings
    assert (finding.code, finding.severity) == ("unusable-config", "error")
    assert "safty" in finding.message


@pytest.mark.parametrize(
    ("name", "makefile", "is_reported"),
    [
        ("demo.json", "", True),
        ("demo.evalset.json", "", False),
        ("demo.json", "eval:\n\tadk eval app tests/eval/datasets/demo.json\n", False),
    ],
)
def test_an_evalset_among_datasets(tmp_path, name, makefile, is_reported):
    name, evalset = f"tests/eval/datasets/{name}", {"eval_set_id": "demo", "eval_cases": []}
    write(tmp_path, dataset_example().files | {name: evalset, "Makefile": makefile})
    assert ("not-a-dataset" in Checked(tmp_path / name).codes) is is_reported


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("compose.yaml", "services: {web: {image: nginx}}\n"),
        ("broken.yml", "a: [\n"),
        ("sweep.yaml", "model: small\nmetrics_to_run: [loss]\n"),
        ("eval_config.yaml", "batch_size: 8\n"),
    ],
)
def test_unrelated_yaml_gets_nothing(tmp_path, name, text):
    write(tmp_path, {name: text, "pyproject.toml": ""})
    assert workspace(tmp_path).open(tmp_path / name) is None
