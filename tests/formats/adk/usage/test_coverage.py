import shutil

import pytest

from tests.formats.adk.usage.shop import AGENT, FILES, ORDERS, case, cli, covered, eval_set
from tests.support.programs import adk_python, runner_python
from tests.support.projects import copy_example, write


@pytest.fixture
def shop(tmp_path):
    return write(tmp_path, FILES)


def counts(rows):
    return {row["name"]: (row["expected"], row["called"]) for row in rows}


def test_cases_are_counted_once_and_only_where_they_want_the_call(shop):
    found = covered(shop)
    assert found["tools"] == [
        {"name": "find_order", "agent": "shop", "expected": 3, "called": 0},
        {"name": "ship", "agent": "shop", "expected": 1, "called": 0},
        {"name": "rates", "agent": "shop", "expected": 0, "called": 0},
        {"name": "refund", "agent": "billing", "expected": 0, "called": 0},
    ]
    assert counts(found["agents"]) == {"shop": (4, 0), "billing": (0, 0)}
    assert found["complete"]
    text = cli("coverage", shop).stdout
    assert "Cases expect 2 of 4 tools (50%)." in text
    assert "No case expects: rates, refund, billing." in text
    assert "where ADK records no call: get_rate." in text
    assert covered(shop / "shop") == found


@pytest.mark.parametrize(
    "call", [("transfer_to_agent", {"agent_name": "billing"}), ("refund", {})], ids=lambda c: c[0]
)
def test_an_agent_is_expected_through_a_hand_over_or_its_tool(shop, call):
    write(shop, {ORDERS: eval_set(case("money", call))})
    assert counts(covered(shop / ORDERS)["agents"]) == {"shop": (1, 0), "billing": (1, 0)}


def test_the_gate_fails_below_its_share_and_where_tools_are_unknown(shop):
    cli("coverage", shop, "--fail-under", 50)
    assert "50% of the tools" in cli("coverage", shop, "--fail-under", 50.1, code=1).stderr
    for wrong in (101, "nan"):
        cli("coverage", shop, "--fail-under", wrong, code=2)
    cli("coverage", shop / "absent", code=2)

    toolset = "from elsewhere import kit\n" + AGENT.replace("[refund]", "[refund, kit]")
    write(shop, {"shop/agent.py": toolset})
    assert not covered(shop)["complete"]
    result = cli("coverage", shop, "--fail-under", 10, code=1)
    assert 'may be incomplete. Not every tool of "billing"' in result.stdout
    assert "Some tools are unknown" in result.stderr


def test_a_set_without_an_agent_is_no_full_coverage(tmp_path):
    write(tmp_path, {"pyproject.toml": "", ORDERS: eval_set(case("a"))})
    assert "No agent was found" in cli("coverage", tmp_path, "--fail-under", 1, code=1).stdout


def test_calls_come_from_what_adk_did_and_not_from_what_was_expected(tmp_path):
    project = copy_example("adk-travel", tmp_path)
    path = project / "tests/eval/evalsets/booking.evalset.json"
    before = counts(covered(project)["tools"])
    path.write_text(path.read_text().replace('"cancel_booking"', '"search_flights"'))
    cli("run", project, "--python", adk_python(), code=1)
    after = counts(covered(project)["tools"])
    assert after["cancel_booking"] == (0, before["cancel_booking"][0]) != (0, 0)
    assert after["book_flight"] == (before["book_flight"][0],) * 2


def test_uipath_counts_default_criteria_and_traced_calls(tmp_path):
    project = copy_example("uipath-coded", tmp_path)
    assert counts(covered(project)["tools"]) == {"look_up_plan": (1, 0), "pick_team": (1, 0)}
    cli("run", project, "--case", "refund", "--python", runner_python("uipath"))
    assert counts(covered(project)["tools"]) == {"look_up_plan": (1, 1), "pick_team": (1, 1)}


def test_a_shared_tool_is_counted_for_the_agent_that_calls_it(tmp_path):
    project = copy_example("adk-support", tmp_path)

    def shared():
        rows = (row for row in covered(project)["tools"] if row["name"] == "look_up_order")
        return {row["agent"]: (row["expected"], row["called"]) for row in rows}

    assert shared() == {"desk": (0, 0), "refunds": (1, 0)}
    cli("run", project, "--python", adk_python())
    assert shared() == {"desk": (0, 0), "refunds": (1, 1)}
    text = cli("coverage", project).stdout
    assert "5 of 6 tools" in text and "No case's latest run called: look_up_order of desk." in text


def test_a_blank_stub_covers_nothing_and_is_a_finding(shop):
    before = covered(shop)
    stub = ("--message", "", "--tool-uses", '[{"name": "rates"}]')
    assert (
        "blank-message"
        in cli("case", "add", "stub", "--set", shop / ORDERS, "--path", shop, *stub).stderr
    )
    after = covered(shop)
    assert (after["tools"], after["agents"]) == (before["tools"], before["agents"])
    assert "ask the agent nothing yet: 1 case" in after["notes"][-1]


@pytest.mark.parametrize(
    ("example", "sets", "tool"),
    [
        ("adk-travel", "tests/eval/evalsets", "book_flight"),
        ("agents-cli-library", "tests/eval/datasets", "count_copies"),
        ("uipath-coded", "evaluations/eval-sets", "pick_team"),
    ],
)
def test_a_project_without_a_set_has_its_tools_listed(example, sets, tool, tmp_path):
    project = copy_example(example, tmp_path)
    shutil.rmtree(project / sets)
    found = covered(project)
    assert counts(found["tools"])[tool] == (0, 0) and found["percent"] == 0
    assert "There is no eval set yet" in found["notes"][-1] and not (project / sets).exists()
    cli("coverage", project, "--fail-under", 1, code=1)
