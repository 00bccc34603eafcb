"""`set` and `case` on ADK's files."""

import json
import subprocess

import pytest

from tests.formats.uipath.manage.harness import (
    HOSTILE,
    answer,
    cli,
    errors,
    read,
    refusal,
    snapshot,
)
from tests.support.programs import EVALSET_LSP, adk_python
from tests.support.projects import copy_example, write

BOOKING = "tests/eval/evalsets/booking.evalset.json"
AGENT = 'from google.adk.agents import Agent\nroot_agent = Agent(name="app")\n'
PLAIN = {"starting_prompt": "飛行機を予約したい", "conversation_plan": "Book the cheapest."}
NOVICE = {"startingPrompt": "Hi", "conversationPlan": "Ask twice.", "userPersona": "NOVICE"}
SESSION = {"appName": "app", "userId": "u", "state": {"homeCity": "Oslo", "past_trips": []}}
FROM_FILES = ("--scenarios-file", "scenarios.json", "--session_input_file", "session.json")
HELLO = ("--message", "Hello")


@pytest.fixture
def travel(tmp_path):
    return copy_example("adk-travel", tmp_path)


@pytest.fixture
def bare(tmp_path):
    files = {
        "pyproject.toml": "",
        "app/__init__.py": "from . import agent\n",
        "app/agent.py": AGENT,
        "scenarios.json": {"scenarios": [PLAIN, NOVICE]},
        "session.json": {"$schema": "x", **SESSION},
    }
    return write(tmp_path, files)


def test_real_adk_loads_our_set_and_knows_our_scenario_as_its_own(bare):
    answer(bare, "set", "add", "smoke-tests")
    answer(bare, "case", "add", "--set", "smoke-tests", *FROM_FILES)
    turns = ("--message", "a", "--response", "b", "--tool-uses", "[]", "--message", "c")
    answer(bare, "case", "add", "chat", "--set", "smoke_tests", *turns)
    assert errors(bare) == []
    write(bare, {"session.json": SESSION, "scenarios.json": {"scenarios": [PLAIN]}})
    command = [adk_python().with_name("adk"), "eval_set", "add_eval_case", "app", "smoke_tests"]
    files = ["--scenarios_file", "scenarios.json", "--session_input_file", "session.json"]

    done = subprocess.run(
        command + files, cwd=bare, capture_output=True, text=True, stdin=subprocess.DEVNULL
    )

    assert "already exists in eval set" in done.stdout, done.stderr
    first, second, chat = read(bare / "app/smoke_tests.evalset.json")["eval_cases"]
    assert first["session_input"] == {"app_name": "app", "user_id": "u", "state": SESSION["state"]}
    assert second["conversation_scenario"]["user_persona"] == "NOVICE"
    assert ["final_response" in turn for turn in chat["conversation"]] == [True, False]


def test_scenarios_are_added_once_unless_they_get_a_name(bare):
    answer(bare, "set", "add", "s")
    first = answer(bare, "case", "add", "--set", "s", *FROM_FILES)
    before = snapshot(bare)

    again = answer(bare, "case", "add", "--set", "s", *FROM_FILES)

    assert (len(first["entries"]), again["entries"], snapshot(bare)) == (2, [], before)
    assert first["entries"][1]["id"] in again["notes"][1]
    named = answer(bare, "case", "add", "vip", "--set", "s", *FROM_FILES)
    assert [each["id"] for each in named["entries"]] == ["vip", "vip_2"]
    assert len(answer(bare, "case", "list", "--set", "s")) == 4


def test_a_new_set_goes_beside_the_others_and_can_be_removed(travel):
    before = snapshot(travel)

    added = answer(travel, "set", "add", "--", HOSTILE)

    assert added["created"] == ["tests/eval/evalsets/x_31m_a_b.evalset.json"]
    assert read(travel / added["created"][0])["name"] == HOSTILE
    listed = cli(travel, "set", "list").stdout
    assert "\\x1b[31m" in listed
    assert "Booking flights" in listed
    assert errors(travel) == []
    assert "\x1b" not in cli(travel, "set", "remove", "--", HOSTILE).output
    assert snapshot(travel) == before


CASE = {"evalId": "é", "conversation": [{"userContent": {"parts": [{"text": "日本語"}]}}]}
SET = {"eval_set_id": "s", "eval_cases": [CASE], "z": 1.50}


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(SET, indent="\t", ensure_ascii=False).replace("\n", "\r\n"),
        json.dumps(SET, indent=4) + "\n",
        json.dumps(SET, separators=(",", ":")),
    ],
)
def test_adding_and_removing_a_case_touches_nothing_else(tmp_path, text):
    path = write(tmp_path, {"s.evalset.json": text.encode()}) / "s.evalset.json"

    answer(tmp_path, "case", "add", "new", "--set", "s", "--message", "こんにちは")

    added = path.read_bytes().decode()
    assert "こんにちは" in added
    assert list(read(path)["eval_cases"][1]) == ["evalId", "conversation"]
    assert added.count("\n") == added.count("\r\n") or "\r" not in text
    assert ("\n" in added) == ("\n" in text)
    answer(tmp_path, "case", "remove", "new", "--set", "s.evalset.json")
    assert path.read_bytes() == text.encode()


def test_a_camel_case_set_respells_adks_keys_but_not_the_users(bare):
    write(bare, {"s.evalset.json": SET, "session.json": SESSION | {"state": {"user_id": 1}}})
    calls = ("--tool-uses", '[{"name": "find", "args": {"app_name": 1}}]')

    answer(bare, "case", "add", "new", "--set", "s", *HELLO, *calls, *FROM_FILES[2:])

    case = read(bare / "s.evalset.json")["eval_cases"][1]
    assert case["sessionInput"] == {"appName": "app", "userId": "u", "state": {"user_id": 1}}
    assert case["conversation"][0]["intermediateData"]["toolUses"][0]["args"] == {"app_name": 1}


def test_what_a_new_case_gets_wrong_is_said_at_once(travel):
    calls = ("--tool-uses", '[{"name": "serch_flights"}]')

    done = cli(travel, "case", "add", "typo", "--set", "booking", *HELLO, *calls)

    assert done.exit_code == 0
    assert 'Did you mean "search_flights"? [unknown-tool]' in done.stderr


def test_lists_can_be_filtered(travel):
    done = cli(travel, "case", "list", "--set", "booking", "--output-filter", "[?turns > `1`].id")

    assert json.loads(done.stdout) == ["search_then_book"]
    assert "not JMESPath" in refusal(travel, "set", "add", "x", "--output-filter", "[")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["set", "add", "booking"], "already a set"),
        (["set", "add", " "], "name is empty"),
        (["set", "add", "x", "--evaluators", "a"], "--evaluators does not apply to an ADK"),
        (["set", "add", "x", "--kind", "other"], "Kinds: agents-cli, adk"),
        (["set", "remove", "boking"], "There is no set"),
        (["set", "remove", "tests/eval/eval_config.json"], "There is no set"),
        (["case", "add", "cancel_booking", "--set", "booking", *HELLO], "already has a case"),
        (["case", "add", "a:b", "--set", "booking", *HELLO], "cannot select"),
        (["case", "add", "x", "--set", "booking"], "needs a NAME and --message"),
        (["case", "add", "x", "--set", "booking", "--inputs", "{}"], "It takes --message"),
        (["case", "add", "x", "--set", "booking", "--message", "\udcff"], "not Unicode"),
        (["case", "add", "x", "--set", "booking", *HELLO, "--tool-uses", "[1"], "not valid JSON"),
        (["case", "add", "x", "--set", "booking", *HELLO, "--tool-uses", "{}"], "takes a list"),
        (
            ["case", "add", "x", "--set", "booking", *HELLO, "--tool-uses", '[{"name":"a","b":1}]'],
            "would not load",
        ),
        (["case", "add", "--set", "booking", "--scenarios-file", BOOKING], "would not load"),
        (["case", "add", "--set", "booking", "--scenarios-file", "app/agent.py"], "line 1"),
        (["case", "remove", "cancel_bookin", "--set", "booking"], 'Did you mean "cancel_booking"'),
        (["evaluator", "list"], "ADK has no evaluator files"),
    ],
)
def test_a_refused_command_changes_nothing(travel, arguments, message):
    assert message in refusal(travel, *arguments)


def test_broken_ambiguous_and_legacy_sets_are_left_alone(tmp_path):
    files = {
        "broken.evalset.json": '{"eval_set_id": "broken", "eval_cases": [,]}',
        "twice.evalset.json": {"eval_set_id": "twice", "eval_cases": [CASE, CASE]},
        "a/s.evalset.json": SET,
        "b/s.evalset.json": SET,
        "old.evalset.json": [{"name": "one", "data": [{"query": "Hi"}]}],
    }
    write(tmp_path, files)

    assert "line 1" in refusal(tmp_path, "case", "add", "x", "--set", "broken", *HELLO)
    assert "2 cases go by" in refusal(tmp_path, "case", "remove", "é", "--set", "twice")
    assert "2 sets go by" in refusal(tmp_path, "set", "remove", "s")
    assert "Convert" in refusal(tmp_path, "case", "add", "x", "--set", "old.evalset.json", *HELLO)
    assert answer(tmp_path, "set", "remove", "b/s.evalset.json")["deleted"] == ["b/s.evalset.json"]


def test_a_set_needs_one_agent(tmp_path):
    assert "holds no agent" in refusal(tmp_path, "set", "add", "s")
    write(
        tmp_path, {"one/agent.py": AGENT, "two/agent.py": AGENT, "two/agent.json": {"skills": []}}
    )

    assert "Several agents" in refusal(tmp_path, "set", "add", "s")
    assert answer(tmp_path, "set", "add", "s", "--path", "two")["created"] == ["two/s.evalset.json"]


def test_commands_at_the_same_time_lose_no_case(travel):
    names = [f"case_{number}" for number in range(5)]
    commands = [[EVALSET_LSP, "case", "add", name, "--set", "booking", *HELLO] for name in names]

    processes = [subprocess.Popen(command, cwd=travel) for command in commands]

    assert [process.wait() for process in processes] == [0] * 5
    assert {case["eval_id"] for case in read(travel / BOOKING)["eval_cases"]} > set(names)
    assert not list(travel.rglob("*.lock"))
