"""examples/adk-orders, from no set to a suite that passes with its services gone."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.formats.adk.conversations.desk import cli, edit
from tests.support.programs import ADK_VERSIONS, EXAMPLES, adk_python
from tests.support.projects import copy_example
from tests.support.terminal import Terminal

SET = "orders/regression.evalset.json"
REFUND = ("--message", "Refund A100, please.")
FAILS = 'issue_refund={"error": "The payment service answered 500."}'


def recording(name):
    return "case", "record", name, "--set", "regression"


@pytest.fixture(scope="module", params=ADK_VERSIONS[:2])
def recorded(request, tmp_path_factory):
    root = copy_example("adk-orders", tmp_path_factory.mktemp("orders"))
    for name in (SET, "orders/test_config.json"):
        (root / name).unlink()
    python = json.dumps(str(adk_python(request.param)))
    edit(
        root, "pyproject.toml", 'mock_tools = ["open_ticket", "issue_refund"]', f"python = {python}"
    )
    assert "open_ticket (writes to a database), issue_refund (writes" in cli(root, "init").stderr

    command = [sys.executable, "payments.py"]
    with subprocess.Popen(command, cwd=root, stdout=subprocess.PIPE, text=True) as service:
        try:
            environment = {**os.environ, "PAYMENTS_URL": service.stdout.readline().strip()}
            with Terminal(root, *recording("long_talk"), env=environment) as terminal:
                for message in ("Hello.", "What is A100?", "And A200?"):
                    terminal.answer("you: ", message)
                terminal.answer("you: ", "It is damaged.\nyes")  # the second line is typed ahead
                terminal.answer("answer: ", "run")
                terminal.answer("you: ", "Refund it instead.")
                terminal.answer("answer: ", "maybe")
                terminal.answer("answer: ", "approve")
                terminal.answer("answer: ", "run")
                terminal.answer("you: ", "")
            assert terminal.exit_code == 0, terminal.output
        finally:
            service.terminate()
        assert service.stdout.read().count("Paid") == 1
    assert "was rejected" in cli(root, *recording("rejected"), *REFUND).stderr
    cli(root, *recording("over_the_limit"), "--message", "Refund A300, please.")
    cli(root, *recording("fails"), *REFUND, "--approve", "issue_refund", "--result", FAILS)
    return root, request.param


@pytest.fixture
def root(recorded, tmp_path):
    return shutil.copytree(recorded[0], tmp_path / "orders")


def run(root, *arguments):
    cases = json.loads(cli(root, "run", "--format", "json", *arguments).stdout)["cases"]
    return {each["id"]: each for each in cases}


def failing(root):
    return sorted(name for name, each in run(root).items() if each["status"] != "passed")


def test_ten_runs_and_a_replay_pass_and_change_nothing(root):
    before = (root / "desk.sqlite").read_bytes()

    repeated, replayed = run(root, "--repeat", "10"), run(root, "--replay")

    assert [each["repetitions"]["passed"] for each in repeated.values()] == [10] * 4
    assert [each["status"] for each in replayed.values()] == ["passed"] * 4
    assert repeated["long_talk"]["mocked_tools"] == ["open_ticket", "issue_refund"]
    assert repeated["long_talk"]["turns"][4]["user_text"] == "yes"
    assert (root / "desk.sqlite").read_bytes() == before
    assert cli(root, "check", "--strict").returncode == 0
    assert '"issue_refund" would run there' in cli(root, "run", "--print-command").stderr


def test_removing_the_confirmation_or_the_limit_fails_a_case(root):
    edit(root, "orders/agent.py", "require_confirmation=True", "require_confirmation=False")
    assert failing(root) == ["fails", "long_talk", "rejected"]

    edit(root, "orders/agent.py", "require_confirmation=False", "require_confirmation=True")
    edit(root, "orders/agent.py", "before_tool_callback=limit_refunds,", "")
    assert failing(root) == ["over_the_limit"]


def test_without_a_terminal_a_mocked_tool_does_not_run(root):
    before = (root / "desk.sqlite").read_bytes()

    done = cli(root, *recording("damaged"), typed="A100 is damaged.\nrun\n\n")

    assert "nobody gave its result" in done.stderr
    assert "It does not pass" in done.stderr
    assert (root / "desk.sqlite").read_bytes() == before


def test_a_late_turn_costs_one_turns_calls(root, recorded):
    run(root, "--case", "long_talk")

    done = cli(root, *recording("long_talk"), "--from-turn", "6")

    if recorded[1] != ADK_VERSIONS[0]:
        assert (done.returncode, "cannot seed" in done.stderr) == (2, True)
        return
    (late,) = run(root, "--case", "long_talk_from_turn_6").values()
    # The order is named only in the history.
    assert (late["status"], late["usage"]["agent"]["calls"]) == ("passed", 3)


def test_the_example_passes_as_it_is(tmp_path):
    root = copy_example("adk-orders", tmp_path)

    cases = run(root, "--python", adk_python())

    assert len(cases) == len(json.loads((EXAMPLES / "adk-orders" / SET).read_text())["eval_cases"])
    assert {each["status"] for each in cases.values()} == {"passed"}
    assert not (root / "desk.sqlite").exists()
