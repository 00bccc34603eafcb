"""Writing and recording mocks through plain LSP, in examples/adk-orders."""

import json
import shutil
import subprocess
from datetime import date, timedelta

import pytest

from tests.formats.adk.conversations.desk import edit
from tests.support.lsp import Client, ResponseError, path_of
from tests.support.programs import adk_python
from tests.support.projects import copy_example

SET, TOOLS = "orders/regression.evalset.json", "orders/tools.py"
TOKEN = "ghp_" + "a1B2" * 9


@pytest.fixture(scope="module")
def _shared(tmp_path_factory):
    root = copy_example("adk-orders", tmp_path_factory.mktemp("orders"))
    files = {path: path.read_text() for path in root.rglob("*") if path.is_file()}
    with Client(root, {"python": adk_python()}, cold=True) as client:
        yield client, files
        assert "Traceback" not in client.log


@pytest.fixture
def client(_shared):
    client, files = _shared
    client.open(SET)
    yield client
    for uri in list(client.texts):
        client.close(path_of(uri))
    for path, text in files.items():
        path.write_text(text)
    shutil.rmtree(client.root / ".evalset-lsp", ignore_errors=True)
    (client.root / "desk.sqlite").unlink(missing_ok=True)
    client.announce(*files)


def do(client, name, /, **argument):
    return client.command(name, uri=client.uri(SET), **argument)


def case(client, name):
    return next(c for c in json.loads(client.text(SET))["eval_cases"] if c["eval_id"] == name)


def results(turn):
    return [
        (each["name"], each["response"]) for each in turn["intermediate_data"]["tool_responses"]
    ]


def passes(client, name):
    return do(client, "runCase", caseIds=[name])["cases"][0]["status"] == "passed"


def record(client, name, *said, **start):
    """Each of `said` is the next message, or the answer to the question that is open."""
    state = do(client, "recordStart", name=name, asks=True, **start)
    for text in said:
        command = "recordAnswer" if state["question"] else "recordSay"
        state = client.command(command, recordingId=state["recordingId"], message=text)
    return client.command("recordSave", recordingId=state["recordingId"])["message"]


def labels(client, needle):
    found = client.at("completion", SET, needle)
    return [each["label"] for each in (found["items"] if isinstance(found, dict) else found)]


def test_completion_and_hover_know_the_results(client):
    assert {"error", "$raise", "$state"} <= set(labels(client, '"refund_id"'))
    assert "mocks open_ticket" in labels(client, '"approves issue_refund"')
    client.replace(SET, '"issue_refund",\n                "response"', '"issue_refund" ,"response"')
    assert "open_ticket" in labels(client, '"issue_refund" ,')
    hover = client.hover(SET, '"issue_refund" ,')
    assert hover.startswith("Mocked here")
    assert "it writes to a database" in hover
    assert "Not mocked" in client.hover(SET, '"look_up_order",\n                "response"')


def test_the_lenses_name_what_runs_for_real_until_the_fix_is_applied(client):
    client.write({"pyproject.toml": '[tool.evalset-lsp]\nmock_tools = ["open_ticket"]\n'})

    def real():
        titles = [each["title"] for each in client.lenses(SET)]
        return [each.split(" · ")[:2] for each in titles if "for real" in each]

    client.wait_until(real)
    assert real()[0] == ["▶ Run set", "runs for real: issue_refund"]
    assert real()[1] == ["▶ Run case", "runs for real: issue_refund"]
    client.open("pyproject.toml")
    client.apply(
        client.actions(SET, '"eval_set_id"')['Mock "issue_refund" in pyproject.toml']["edit"]
    )
    client.save("pyproject.toml")
    client.wait_until(lambda: not real())


def test_a_copy_with_a_failing_tool_expects_nothing_of_the_failure(client):
    actions = client.actions(SET, '"issue_refund"')
    client.apply(actions['Copy the case, with "issue_refund" failing']["edit"])

    name = "refund_issue_refund_fails"
    (turn,) = case(client, name)["conversation"]
    assert results(turn)[-1] == ("issue_refund", {"error": "The service answered 500."})
    assert "final_response" not in turn
    do(client, "accept", caseIds=[name], run=True, confirm=False)
    assert "I could not do that. The service answered 500." in client.text(SET)
    assert passes(client, name)


def test_a_case_starts_from_a_later_turn_once_it_has_run(client):
    title = "Copy the case from turn 4, with the earlier turns as history"
    command = client.actions(SET, '"It is damaged."')[title]["command"]
    with pytest.raises(ResponseError, match=r"Run .long_talk. first"):
        client.execute(command)
    assert passes(client, "long_talk")

    client.execute(command)

    assert len(case(client, "long_talk_from_turn_4")["conversation"]) == 2
    assert len(case(client, "long_talk")["conversation"]) == 5
    assert passes(client, "long_talk_from_turn_4")


def test_a_typed_result_is_checked_kept_and_leaves_its_id_literal(client):
    record(client, "new", "A100 is damaged.", "{oops", '{"ticket_id": "T-1", "$state": {"a": 1}}')

    (turn,) = case(client, "new")["conversation"]
    assert results(turn)[1] == ("open_ticket", {"ticket_id": "T-1", "$state": {"a": 1}})
    assert turn["intermediate_data"]["tool_uses"][1]["args"]["label"] == {"$regex": r"^RL-\d+$"}
    assert not (client.root / "desk.sqlite").exists()
    assert passes(client, "new")

    client.write({"pyproject.toml": '[tool.evalset-lsp]\nmock_tools = "all"\n'})
    record(client, "all", "A100 is damaged.", "run", "run")
    (turn,) = case(client, "all")["conversation"]
    (_, label), (_, ticket) = results(turn)
    assert turn["intermediate_data"]["tool_uses"][1]["args"]["label"] == label["label"]
    assert ticket["$state"] == {"ticket_id": ticket["ticket_id"]}
    assert passes(client, "all")


@pytest.mark.parametrize(
    ("extra", "kept", "told"),
    [
        ('"x" * 70_000', False, "is over 64 KB"),
        ('b"\\x00"', False, "is binary"),
        (f'{{"access_token": "{TOKEN[:9]}" + "{TOKEN[9:]}"}}', True, "a placeholder stands there"),
        ('"ada@example.com"', True, "an email address"),
    ],
)
def test_what_a_set_should_not_hold_is_left_out_or_pointed_out(client, extra, kept, told):
    edit(client.root, TOOLS, "**ORDERS[order_id]}", f'**ORDERS[order_id], "extra": {extra}}}')

    assert told in record(client, "new", "What is A100?")

    assert bool(results(case(client, "new")["conversation"][0])) == kept
    assert TOKEN not in client.text(SET)


def test_a_date_or_an_id_that_will_not_last_is_pointed_out(client):
    tomorrow = date.today() + timedelta(days=1)
    edit(
        client.root,
        "orders/model.py",
        '"reserve_label", {}',
        f'"reserve_label", {{"on": "{tomorrow}"}}',
    )
    client.write({"pyproject.toml": ""})

    message = record(client, "new", "A100 is damaged.")

    assert f"A call of reserve_label holds {tomorrow}, which the case does not give" in message
    assert "an id that open_ticket makes anew in each run" in message


def test_continuing_a_case_does_not_repeat_its_effects(client):
    client.write({"pyproject.toml": ""})
    record(client, "new", "A100 is damaged.")
    before = (client.root / "desk.sqlite").read_bytes()

    record(client, "new", "What is A200?")

    assert len(case(client, "new")["conversation"]) == 2
    assert (client.root / "desk.sqlite").read_bytes() == before


def test_a_saved_session_gives_results_approvals_and_history(client):
    edit(
        client.root,
        TOOLS,
        "    answer = httpx",
        '    return {"refund_id": "r", "amount": 1}\n    answer = httpx',
    )
    adk = [adk_python(), "-m", "google.adk.cli", "run", "orders", "--save_session"]
    typed = "What is A200?\nIt is damaged.\nRefund it.\nyes\nexit\n"
    command = [*adk, "--session_id", "saved"]
    subprocess.run(
        command, cwd=client.root, input=typed, text=True, check=True, capture_output=True
    )
    session = {"session": "orders/saved.session.json"}

    do(client, "recordSession", name="whole", **session)
    do(client, "recordSession", name="late", fromTurn=3, **session)

    _, damaged, refund = case(client, "whole")["conversation"]
    assert "ticket_id" in results(damaged)[1][1]["$state"]
    assert [name for name, _ in results(refund)] == ["look_up_order", "issue_refund"]
    assert refund["rubrics"][0]["rubric_content"]["text_property"] == "approves issue_refund"
    assert case(client, "late")["conversation"] == [refund]
    assert passes(client, "whole")
    (late,) = do(client, "runCase", caseIds=["late"])["cases"]
    assert (late["status"], late["usage"]["agent"]["calls"]) == ("passed", 3)
    with pytest.raises(ResponseError, match="has 3 turns"):
        do(client, "recordSession", name="none", fromTurn=4, **session)


def test_a_tool_that_has_run_is_mocked_with_that_result(client):
    data = json.loads(client.text(SET))
    (turn,) = next(c for c in data["eval_cases"] if c["eval_id"] == "refund")["conversation"]
    looked_up = turn["intermediate_data"]["tool_responses"].pop(0)
    client.replace(SET, client.text(SET), json.dumps(data, indent=2))
    assert passes(client, "refund")
    client.open("pyproject.toml")
    client.replace("pyproject.toml", '"issue_refund"', '"issue_refund", "look_up_order"')

    actions = client.actions(SET, '"approves issue_refund"')
    client.apply(actions['Mock "look_up_order" with its result from the last run']["edit"])

    (turn,) = case(client, "refund")["conversation"]
    assert results(turn)[-1] == ("look_up_order", looked_up["response"])
    assert passes(client, "refund")


def test_a_saved_session_does_not_keep_a_callbacks_refusal_as_the_tools_result(client):
    adk = [adk_python(), "-m", "google.adk.cli", "run", "orders", "--save_session"]
    command, typed = [*adk, "--session_id", "over"], "Refund A300.\nexit\n"
    subprocess.run(
        command, cwd=client.root, input=typed, text=True, check=True, capture_output=True
    )

    do(client, "recordSession", name="over", session="orders/over.session.json")

    (turn,) = case(client, "over")["conversation"]
    assert turn["intermediate_data"]["tool_uses"][-1]["name"] == "issue_refund"
    assert [name for name, _ in results(turn)] == ["look_up_order"]
    assert passes(client, "over")


def test_a_callbacks_refusal_is_not_offered_as_the_tools_result(client):
    assert passes(client, "over_the_limit")

    assert not [title for title in client.actions(SET, '"Refund A300') if "last run" in title]
