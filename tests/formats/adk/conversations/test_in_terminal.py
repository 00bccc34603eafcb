"""`init`, `case record` and `case accept`."""

import json
import signal
import subprocess

import pytest

from tests.formats.adk.conversations.desk import (
    CONFIG,
    SET,
    calls,
    cases,
    cli,
    edit,
    support_agent,
    support_project,
    without_evals,
)
from tests.support.programs import ADK_VERSIONS, EVALSET_LSP, adk_python, runner_python
from tests.support.projects import copy_example, write
from tests.support.stand_in import StandIn

RECORD = ("case", "record", "one", "--set", "regression")


@pytest.fixture
def root(tmp_path):
    root = without_evals(tmp_path)
    assert cli(root, "init").returncode == 0
    return root


def test_init_overwrites_nothing(root):
    write(root, {CONFIG: {"criteria": {"safety_v1": 1}}})
    assert "already the set" in cli(root, "init").stderr
    assert cli(root, "init", "second").returncode == 0
    assert "safety_v1" in (root / CONFIG).read_text()


@pytest.mark.parametrize("version", ADK_VERSIONS[:2])
def test_typed_messages_are_saved_at_an_empty_line_and_can_be_accepted_again(root, version):
    python = ("--python", adk_python(version))
    done = cli(root, *RECORD, *python, typed="A100 is broken.\nWhere is A200?\n\nunsaid\n")

    assert done.returncode == 0
    assert done.stderr.endswith("right or wrong, so review it.\n")
    assert "warning" not in done.stderr
    assert "desk: Your lamp is on its way." in done.stdout
    recorded = (root / SET).read_text()
    assert len(cases(root)["one"]["conversation"]) == 2

    (root / SET).write_text(recorded.replace('"order_id": "A200"', '"order_id": "A2"', 1))
    preview = cli(root, "case", "accept", "--set", "regression", "--dry-run", *python)
    changed = [line.split() for line in preview.stdout.splitlines() if line[:2] in ("- ", "+ ")]
    assert changed == [["-", '"order_id":', '"A2"'], ["+", '"order_id":', '"A200"']]
    assert (root / SET).read_text() != recorded
    assert cli(root, "case", "accept", "one", "--set", "regression", *python).returncode == 0
    assert (root / SET).read_text() == recorded

    edit(root, "support/tools.py", "lamp", "torch")
    stale = cli(root, "case", "accept", "--set", "regression", *python)
    assert (stale.returncode, "tools.py changed" in stale.stderr) == (1, True)


def test_ctrl_c_saves_the_turns_so_far_and_an_old_adk_gets_no_matchers(tmp_path):
    with StandIn(support_agent) as model, model.hang(when=lambda r: "A200" in r.message) as hung:
        root = support_project(tmp_path, model)
        cli(root, "init")
        said = ("--message", "A100 is broken.", "--message", "Where is A200?")
        command = [EVALSET_LSP, *RECORD, *said, "--python", adk_python("1.20.0")]
        with subprocess.Popen(command, cwd=root, stderr=subprocess.PIPE, text=True) as process:
            hung.wait()
            process.send_signal(signal.SIGINT)
            errors = process.communicate(timeout=60)[1]

    assert process.returncode == 1
    assert "needs ADK 1.24" in errors
    (turn,) = cases(root)["one"]["conversation"]
    assert [name for name, _ in calls(turn)] == ["open_ticket", "schedule_callback"]


def test_a_session_that_adk_saved_becomes_a_case(root):
    adk = [adk_python(), "-m", "google.adk.cli", "run", "support", "--save_session"]
    options = ["--session_id", "bad", "--state", '{"tier": "gold"}']
    typed = "A100 is broken.\nRefund it.\nexit\n"
    subprocess.run(adk + options, cwd=root, input=typed, text=True, check=True, capture_output=True)
    saved = root / "support/bad.session.json"
    no_python = ("--python", root / "absent")

    assert cli(root, *RECORD, "--from-session", saved, *no_python).returncode == 0
    stored_id = json.loads(saved.read_text())["id"]
    by_id = cli(root, "case", "record", "two", "--set", "regression", "--from-session", stored_id)

    assert by_id.returncode == 0, by_id.stderr
    one, two = cases(root).values()
    assert one | {"eval_id": "two"} == two
    assert one["session_input"]["state"] == {"tier": "gold"}
    broken, refund = one["conversation"]
    assert "$regex" in calls(broken)[1][1]["ticket_id"]
    assert refund["final_response"]["parts"] == [{"text": "Shall I refund $35 for the kettle?"}]


def test_the_initial_state_of_a_session_holds_only_what_is_known(root):
    def event(author, text, **delta):
        content = {"content": {"parts": [{"text": text}]}} if text else {}
        return {"author": author, **content, "actions": {"stateDelta": delta}}

    events = [
        event("user", None, cart=[]),
        event("user", "Hi"),
        event("desk", "Hello", cart=[1], n=2),
    ]
    state = {"cart": [1], "n": 2, "tier": "gold", "link": "k3J9xQ7mZp2LwV8tRb41"}
    write(root, {"s.json": {"state": state, "events": events}, ".env": f"LINK={state['link']}"})

    done = cli(root, *RECORD, "--from-session", "s.json")

    assert cases(root)["one"]["session_input"]["state"] == {"tier": "gold", "cart": []}
    assert '"n" held at first' in done.stderr
    assert "value of LINK" in done.stderr


def said(author, text, invocation):
    return {"author": author, "invocationId": invocation, "content": {"parts": [{"text": text}]}}


def test_an_invocation_that_no_user_began_is_left_out(root):
    events = [
        *(said("user", "Hi", "1"), said("desk", "Hello.", "1"), said("desk", "It is ready.", "2")),
        *(said("user", "Thanks", "3"), said("desk", "It is ready again.", "4")),
        *(said("user", "Bye", ""), said("desk", "Bye.", "5")),
    ]
    write(root, {"s.json": {"events": events}})

    done = cli(root, *RECORD, "--from-session", "s.json")

    replies = [each.get("final_response") for each in cases(root)["one"]["conversation"]]
    assert [each and each["parts"][0]["text"] for each in replies] == ["Hello.", None, "Bye."]
    assert "2 invocations without a message" in done.stderr


def test_a_sessions_credentials_are_left_out_and_personal_data_is_pointed_out(root):
    token, card = "k3J9xQ7mZp2LwV8tRb41", "4111 1111 1111 1111"
    login = {"name": "Ann", "password": "swordfish7"}
    state = {"oauth_access_token": token, "login": login, "card": card, "sort_key": "a1b2c3d4e5"}
    events = [
        said("user", "I am ann@example.org, with swordfish7. Order 4111111111111112.", "1"),
        said("desk", f"Your link is /{token}", "1"),
    ]
    write(root, {"s.json": {"state": state, "events": events}})

    done = cli(root, *RECORD, "--from-session", "s.json")

    kept = {"login": {"name": "Ann"}, "card": card, "sort_key": "a1b2c3d4e5"}
    assert cases(root)["one"]["session_input"]["state"] == kept
    everything = (root / SET).read_text() + done.stdout + done.stderr
    assert "with <password>." in everything
    assert not any(each in everything for each in (token, "swordfish7", "redacted"))
    for words in ('"login.password"', '"oauth_access_token"', "Message 1", "The reply holds"):
        assert words in done.stderr
    assert 'a card number, in the state\'s "card". ' in done.stderr
    assert "an email address, in turn 1. " in done.stderr


@pytest.mark.parametrize("text", ["[", "[]", '{"events": 3}', '{"events": [{"author": "user"}]}'])
def test_what_is_no_session_is_refused(root, text):
    write(root, {"s.json": text})
    done = cli(root, *RECORD, "--from-session", "s.json")
    assert (done.returncode, "session" in done.stderr, cases(root)) == (2, True, {})


def test_uipath_accepts_a_harmless_value_of_the_env_and_records_nothing(tmp_path):
    root, smoke = copy_example("uipath-coded", tmp_path), "evaluations/eval-sets/smoke.json"
    original = (write(root, {".env": "DEFAULT_TEAM=technical\n"}) / smoke).read_text()
    edit(root, smoke, '"team": "technical"', '"team": "other"')
    python = ("--python", runner_python("uipath"))
    assert "[redacted DEFAULT_TEAM]" in cli(root, "run", smoke, "--format", "json", *python).stdout
    edit(root, smoke, '"team": "billing"', '"team": "sales"')

    assert cli(root, "case", "accept", "--set", smoke, *python).returncode == 0
    assert (root / smoke).read_text() == original.replace("will call you", "will answer you")
    assert "no conversations" in cli(root, "case", "record", "x", "--set", smoke).stderr


def test_the_example_has_no_findings(tmp_path):
    done = cli(copy_example("adk-support", tmp_path), "check", ".", "--format", "json")
    assert (done.returncode, "warning" in done.stdout) == (0, False), done.stdout
