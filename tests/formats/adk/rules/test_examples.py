"""Each example shows its rule and nothing worse, and each rule knows when to stay silent."""

import json

import pytest

from evalset_lsp.core import rules as common
from evalset_lsp.formats.adk.rules.catalogue import RULES
from evalset_lsp.formats.adk.rules.examples import (
    SEARCH,
    case,
    config_example,
    evalset_example,
    turn,
)
from tests.support.checking import Checked
from tests.support.projects import write

WITH_EXAMPLES = [rule for rule in (*common.RULES, *RULES) if rule.example]
TRAJECTORY, RESPONSE = "tool_trajectory_avg_score", "response_match_score"
JUDGED = {"hallucinations_v1": 0.8}


def checked(root, example):
    write(root, example.files)
    return Checked(root / next(iter(example.files)), **example.settings)


@pytest.mark.parametrize("rule", WITH_EXAMPLES, ids=lambda rule: rule.code)
def test_an_example_fires_and_every_fix_removes_the_finding(tmp_path, rule):
    before = checked(tmp_path, rule.example)
    diagnostic = before.first(rule.code)
    assert diagnostic.finding.severity in (rule.severity, "error")
    assert {each.code for each in before.findings if each.severity == "error"} <= {rule.code}
    for fix in diagnostic.finding.fixes:
        if fix.changes:
            text = before.text_after(diagnostic, fix)
            json.loads(text)
            after = Checked(before.file.path, text, **rule.example.settings)
            # A reply cannot be guessed, so its fix leaves a blank that is reported in its turn.
            left = [each.message for each in after.findings if each.code == rule.code]
            assert all("reply is empty" in each for each in left), fix.title


def call(name, **args):
    return {"name": name, "args": args}


def one_call(name, *, agent=None, criteria=None, **args):
    given = {"agent": agent} if agent else {}
    return evalset_example(case(turn(call(name, **args))), criteria=criteria, **given)


MCP = """
    from google.adk.tools.mcp_tool import McpToolset

    def search_flights() -> dict: ...

    root_agent = Agent(name="travel", tools=[search_flights, McpToolset(connection_params=None)])
"""
BIGQUERY = """
    from google.adk.tools.bigquery import BigQueryToolset

    root_agent = Agent(name="travel", tools=[BigQueryToolset()])
"""
RETRIEVAL = """
    from google.adk.tools.retrieval import VertexAiRagRetrieval

    root_agent = Agent(name="travel", tools=[VertexAiRagRetrieval(name="docs", description="")])
"""
EITHER_ROOT = """
    import os

    def book(seat: str) -> dict: ...

    root_agent = Agent(name="a", tools=[book]) if os.getenv("A") else Agent(name="b", tools=[book])
"""
OPEN_TOOL = """
    def search(**filters) -> dict: ...

    root_agent = Agent(name="travel", tools=[search])
"""
WORKFLOW = """
    from google.adk.agents import SequentialAgent

    def refund() -> dict: ...

    root_agent = SequentialAgent(name="flow", sub_agents=[Agent(name="billing", tools=[refund])])
"""
COUNTER = """
    def count(callback_context):
        callback_context.state.setdefault("total", 0.5)

    root_agent = Agent(name="travel", before_agent_callback=count)
"""
OVERWRITTEN = """
    def reset(callback_context):
        callback_context.state["seen"] = []

    def note(tool_context):
        tool_context.state["seen"].append(1)

    root_agent = Agent(name="travel", tools=[note], before_agent_callback=reset)
"""
FOREIGN_CALLBACK = """
    from elsewhere import load_profile

    root_agent = Agent(name="travel", instruction="{user}", before_agent_callback=load_profile)
"""
SINGLE_TURN = """
    def refund() -> dict: ...

    billing = Agent(name="billing", mode="single_turn", tools=[refund])
    root_agent = Agent(name="travel", sub_agents=[billing])
"""
TEAM = 'root_agent = Agent(name="travel", sub_agents=[Agent(name="billing")])'
RECORDED = {"intermediate_data": {"invocation_events": []}}
GOLD = {"user:tier": "gold"}

SILENT = {
    "an explicit empty list": evalset_example(case(turn(), turn(SEARCH))),
    "turns that adk web recorded": evalset_example(case(turn(**RECORDED), turn(**RECORDED))),
    "no tool_uses, and calls unscored": evalset_example(
        case(turn(intermediate_data=None), turn(intermediate_data=None)), criteria=JUDGED
    ),
    "no arguments under a judge": one_call("search_flights", criteria=JUDGED),
    "a wrong type under a judge": one_call("search_flights", criteria=JUDGED, seats="2"),
    "any argument under ignore_args": one_call(
        "search_flights", criteria={TRAJECTORY: {"threshold": 1, "ignore_args": True}}, town="LHR"
    ),
    "no arguments under ignore_args": one_call(
        "search_flights", criteria={TRAJECTORY: {"threshold": 1, "ignore_args": True}}
    ),
    "a subset under tool_parameter_match": one_call(
        "search_flights", criteria={"tool_parameter_match": 1}, seats=2
    ),
    "any argument for **kwargs": one_call("search", agent=OPEN_TOOL, colour="red"),
    "2.0 for a whole number": one_call("search_flights", destination="LHR", seats=2.0),
    "a workflow needs no transfer": one_call("refund", agent=WORKFLOW),
    "a sub-agent that is a tool needs no transfer": evalset_example(
        case(turn(call("billing", request="Refund"), call("refund"))), agent=SINGLE_TURN
    ),
    "a transfer with more than its target": one_call(
        "transfer_to_agent", agent=TEAM, agent_name="billing", question="A refund?"
    ),
    "a whole number for a float": evalset_example(case(turn(), state={"total": 1}), agent=COUNTER),
    "state that is overwritten first": evalset_example(
        case(turn(), state={"seen": ""}), agent=OVERWRITTEN
    ),
    "an optional placeholder": evalset_example(
        case(turn()), agent='root_agent = Agent(name="travel", instruction="{user?}")'
    ),
    "a callback that cannot be followed": evalset_example(case(turn()), agent=FOREIGN_CALLBACK),
    "the same user state in both cases": evalset_example(
        case(turn(), state=GOLD), case(turn(), eval_id="other", state=GOLD)
    ),
    "notes": config_example({RESPONSE: 0.8}, _comment="x", description="x", **{"$schema": "x"}),
    "a built-in's name as a custom metric": config_example(
        {RESPONSE: 80}, custom_metrics={RESPONSE: {"code_config": {"name": "library.score"}}}
    ),
    "a threshold in quotes": config_example({RESPONSE: "0.8"}),
}


@pytest.mark.parametrize("name", SILENT)
def test_what_is_sound_or_unknown_is_silent(tmp_path, name):
    assert checked(tmp_path, SILENT[name]).summary == []


GRADED = {
    "an unknown tool, calls unscored": (
        one_call("serch_flights", criteria=JUDGED),
        ("unknown-tool", "warning", '"serch_flights"'),
    ),
    "an unknown argument, calls unscored": (
        one_call("search_flights", criteria=JUDGED, town="LHR"),
        ("unknown-argument", "warning", '"town"'),
    ),
    "an argument that a retrieval tool lacks": (
        one_call("docs", agent=RETRIEVAL, question="Why?"),
        ("unknown-argument", "warning", '"question"'),
    ),
    "an argument that neither possible root takes": (
        one_call("book", agent=EITHER_ROOT, place="1A"),
        ("unknown-argument", "warning", '"place"'),
    ),
    "a tool that a toolset may have": (
        one_call("list_hotels", agent=MCP),
        ("unchecked-tools", "information", '"eval_set_id"'),
    ),
    "a transfer's argument in camelCase": (
        one_call("transfer_to_agent", agent=TEAM, agentName="billing"),
        ("unknown-argument", "warning", '"agentName"'),
    ),
    "a transfer to nobody": (
        one_call("transfer_to_agent", agent=TEAM),
        ("missing-argument", "warning", '"args"'),
    ),
    "a single turn without tool_uses": (
        evalset_example(case(turn(intermediate_data=None))),
        ("missing-tool-uses", "information", '{\n          "user_content"'),
    ),
    "a threshold that is not a number": (
        config_example({RESPONSE: float("inf")}),
        ("syntax", "warning", "Infinity"),
    ),
    "a threshold of zero": (config_example({RESPONSE: 0}), ("threshold-range", "warning", "0")),
    "a threshold on an informational metric": (
        config_example({"tool_call_count_v1": 3}),
        ("invalid-criterion", "error", '"tool_call_count_v1"'),
    ),
    "a typo in the judge's options": (
        config_example(
            {
                "safety_v1": 1,
                "hallucinations_v1": {"threshold": 1, "judge_model_options": {"num_sample": 1}},
            }
        ),
        ("invalid-criterion", "error", '"num_sample"'),
    ),
    "a key far from any real one": (
        config_example({RESPONSE: 0.8}, owner="me"),
        ("ignored-key", "hint", '"owner"'),
    ),
    "a key that belongs elsewhere": (
        config_example({RESPONSE: 0.8}, num_runs=3),
        ("ignored-key", "warning", '"num_runs"'),
    ),
}


@pytest.mark.parametrize("name", GRADED)
def test_one_cause_gives_one_finding_of_the_right_weight(tmp_path, name):
    example, expected = GRADED[name]
    assert checked(tmp_path, example).summary == [expected]


@pytest.mark.parametrize(
    ("code", "severity"),
    [
        ("(state.get('k') or []).append(1)", None),
        ("if state.get('k'): state['k'].append(1)", None),
        ("if state['k'] is not None: state['k'].append(1)", None),
        ("state.get('k').lower() if state.get('k') else ''", None),
        ("if state.get('k') is None: state['k'] = []", None),
        ("if state.get('k', False): pass", None),
        ("state.get('k', []).append(1)", "error"),
        ("state['k'].append(1); bool(state['k'] or 0)", "error"),
        ("'a' in state.get('k', [])", "warning"),
        ("print(state.setdefault('k', []))", "warning"),
    ],
)
def test_null_state_is_sound_where_the_code_tests_for_it(tmp_path, code, severity):
    agent = f"""
        def note(tool_context):
            state = tool_context.state
            {code}

        root_agent = Agent(name="travel", tools=[note])
    """
    found = checked(tmp_path, evalset_example(case(turn(), state={"k": None}), agent=agent))
    assert found.summary == ([("state-type-mismatch", severity, "null")] if severity else [])


@pytest.mark.parametrize(
    ("args", "claim"),
    [
        ({}, 'requires "a", "b" and "c".'),
        ({"a": 1.5, "b": 1, "c": []}, "takes a whole number, not 1.5,"),
        ({"a": 1, "b": "1", "c": []}, "takes a number, not a string,"),
        ({"a": 1, "b": 1, "c": [1]}, "takes a string for each item, not a whole number,"),
    ],
)
def test_a_wrong_argument_is_put_in_plain_words(tmp_path, args, claim):
    agent = """
        def order(a: int, b: float, c: list[str]): ...

        root_agent = Agent(name="travel", tools=[order])
    """
    (finding,) = checked(tmp_path, one_call("order", agent=agent, **args)).findings
    assert claim in finding.message


@pytest.mark.parametrize(
    ("name", "code", "later"),
    [("run_sql", "unknown-tool", ["unchecked-tools"]), ("execute_sql", "unknown-argument", [])],
)
def test_a_toolset_of_adks_is_known_up_to_the_newest_release(tmp_path, name, code, later):
    example = one_call(name, agent=BIGQUERY, project_id="p", sql="SELECT 1")
    assert checked(tmp_path, example).codes == [code]
    assert Checked(tmp_path / "demo.evalset.json", adk_version="9.0.0").codes == later


def test_a_converted_case_gets_a_session_that_can_run(tmp_path):
    turns = [{"query": "Hello", "expected_tool_use": [], "reference": "Done."}]
    named = [{"name": "a", "data": turns, "initial_session": {"state": {"seats": 1}}}]
    write(tmp_path, evalset_example().files | {"old.json": named})
    Checked(tmp_path / "old.json").save_fix("legacy-format")
    after = Checked(tmp_path / "old.json")
    session = after.file.document.value()["eval_cases"][0]["session_input"]
    assert session == {"app_name": "app", "user_id": "user", "state": {"seats": 1}}
    assert after.codes == ["metric-not-in-force"]  # its reply


def test_an_unknown_key_is_only_a_warning_under_a_newer_adk(tmp_path):
    write(tmp_path, evalset_example(case(turn(SEARCH, audio_hint=1))).files)
    path = tmp_path / "demo.evalset.json"
    assert Checked(path).summary == [("schema", "error", '"audio_hint"')]
    newer = Checked(path, adk_version="9.0.0")
    assert newer.summary == [("schema", "warning", '"audio_hint"')]
    assert "Your newer 9.0.0 may accept it" in newer.findings[0].message


@pytest.mark.parametrize(
    "evidence",
    [
        {"uv.lock": '[[package]]\nname = "google-adk"\nversion = "1.31.1"\n'},
        {"requirements.txt": "google-adk[eval]==1.31.1\n"},
        {
            ".venv/bin/python": "",
            ".venv/lib/python3.12/site-packages/google_adk-1.31.1.dist-info/METADATA": "",
            "uv.lock": '[[package]]\nname = "google-adk"\nversion = "2.17.1"\n',
        },
    ],
    ids=["lock file", "requirements", "environment over lock file"],
)
def test_the_release_is_read_from_the_project(tmp_path, evidence):
    write(tmp_path, evidence)
    (finding,) = checked(tmp_path, config_example({"tool_parameter_match": 1})).findings
    assert finding.message.startswith('ADK 1.31.1 has no metric "tool_parameter_match"')
