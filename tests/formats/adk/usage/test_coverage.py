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
