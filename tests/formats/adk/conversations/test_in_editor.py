"""Recording and accepting through plain LSP, with real ADK and one warm worker."""

import json
import shutil

import psutil
import pytest

from tests.formats.adk.conversations.desk import (
    CONFIG,
    SET,
    calls,
    cases,
    edit,
    record,
    support_agent,
    support_project,
)
from tests.support.lsp import Client, ResponseError, path_of
from tests.support.programs import adk_python
from tests.support.projects import write
from tests.support.stand_in import Call, StandIn

DOTENV = "DEFAULT_TEAM=technical\nSHOP_LINK=k3J9xQ7mZp2LwV8tRb41\n"


@pytest.fixture(scope="module")
def _shared(tmp_path_factory):
    with StandIn(support_agent) as model:
        root = support_project(tmp_path_factory.mktemp("desk"), model, DOTENV)
        sources = {path: path.read_text() for path in root.rglob("*.py")}
        capabilities = {"experimental": {"evalset": True}}
        with Client(root, {"python": adk_python()}, capabilities, cold=True) as client:
            client.model = model
            yield client, sources
            assert "Traceback" not in client.log


@pytest.fixture
def client(_shared):
    client, sources = _shared
    client.command("init", uri=client.root.as_uri())
    yield client
    for uri in list(client.texts):
        client.close(path_of(uri))
    for path, text in sources.items():
        path.write_text(text)
    for name in (SET, CONFIG):
        (client.root / name).unlink()
    shutil.rmtree(client.root / ".evalset-lsp", ignore_errors=True)
    client.model.behave()
    client.model.reset()
    client.model.agent = support_agent
    client.received.clear()


def turn(message, *expected):
    uses = [{"name": name, "args": args} for name, args in expected]
    data = {"intermediate_data": {"tool_uses": uses}} if expected else {}
    return {"user_content": {"parts": [{"text": message}]}, **data}


def opened(client, **conversations):
    found = [{"eval_id": name, "conversation": turns} for name, turns in conversations.items()]
    write(client.root, {SET: {"eval_set_id": "regression", "eval_cases": found}})
    return client.open(SET)


def run(client):
    return client.command("runSet", uri=client.uri(SET))


def asked(client):
    return client.model.usage["agent"]["calls"]


def test_a_conversation_is_shown_and_saved_with_its_state(client):
    client.open(SET), client.open(CONFIG)
    state, saved = record(client, "A100 is broken!", state={"tier": "gold"})

    assert '→ open_ticket {"order_id": "A100"}' in state["transcript"]
    assert "← schedule_callback" in state["transcript"]
    assert "ticket_id is a UUID" in saved["message"]
    (case,) = json.loads(client.text(SET))["eval_cases"]
    assert (case["eval_id"], case["session_input"]["state"]) == ("a100_is_broken", {"tier": "gold"})
    assert '"calls"' in client.text(CONFIG)
    assert "No judge has been asked" in saved["message"]
    client.command("rescore", uri=client.uri(SET))
    assert client.hints(SET)[0] == "✓ 1/1 passed"
    replayed = client.command("replay", uri=client.uri(SET))
    assert (replayed["cases"][0]["status"], asked(client)) == ("passed", 3)


def test_continuing_costs_only_the_new_turn_and_keeps_what_was_written(client):
    record(client, "A100 is broken.", name="one")
    edit(client.root, SET, "I opened a ticket", "My own words")
    before, paid = cases(client.root)["one"], asked(client)

    state, saved = record(client, "Where is A200?", caseId="one")

    assert "Replaying 1 earlier turn" in state["transcript"]
    assert asked(client) - paid == 2
    after = cases(client.root)["one"]
    assert after | {"conversation": after["conversation"][:1]} == before
    assert calls(after["conversation"][1]) == [("look_up_order", {"order_id": "A200"})]
    assert "now checks 3 tool calls with arguments, and 2 replies by meaning" in saved["message"]
    assert "review it" in saved["message"]

    edit(client.root, "support/agent.py", "of a shop", "of a big shop")
    state, _ = record(client, "Where is A300?", caseId="one")
    assert "2 earlier turns must run again" in state["transcript"]


def test_an_error_of_the_agent_loses_no_finished_turn(client):
    edit(client.root, "support/tools.py", "    now = ", "    raise OSError('down')\n    now = ")
    state, saved = record(client, "Where is A100?", "It is broken.", name="cut")

    assert "tools.py" in state["error"]
    assert not state["listening"]
    assert 'did not answer "It is broken."' in saved["message"]
    assert len(cases(client.root)["cut"]["conversation"]) == 1


def test_saving_in_mid_turn_keeps_the_earlier_turns(client):
    held = {"recordingId": client.command("recordStart", uri=client.uri(SET))["recordingId"]}
    client.command("recordSay", message="Where is A100?", **held)
    with client.model.hang() as hung:
        said = {"command": "evalset.recordSay", "arguments": [held | {"message": "And A200?"}]}
        pending = client.start("workspace/executeCommand", **said)
        hung.wait()
        client.command("recordSave", **held)
    assert client.finish(pending)["listening"] is False
    assert len(cases(client.root)["where_is_a100"]["conversation"]) == 1


def test_discarding_writes_nothing_and_leaves_no_process(client):
    record(client, "Hello", name="kept")
    server = psutil.Process(client.process.pid)
    before = len(server.children(recursive=True))
    held = {"recordingId": client.command("recordStart", uri=client.uri(SET))["recordingId"]}
    refused = client.command("recordSay", message="It is k3J9xQ7mZp2LwV8tRb41", **held)
    client.command("recordDiscard", **held)

    assert "SHOP_LINK" in refused["error"]
    assert refused["listening"]
    assert list(cases(client.root)) == ["kept"]
    assert len(server.children(recursive=True)) == before
    with pytest.raises(ResponseError, match="saved or discarded"):
        client.command("recordSave", **held)


def test_an_untrusted_workspace_cannot_record(client):
    with Client(client.root, {"python": adk_python(), "trusted": False}, cold=True) as untrusted:
        with pytest.raises(ResponseError, match="Trust this workspace"):
            untrusted.command("recordStart", uri=client.uri(SET))
        assert psutil.Process(untrusted.process.pid).children() == []


def test_run_and_accept_gives_a_case_that_passes_again(client):
    opened(client, bare=[turn("A100 is broken."), turn("Is there a warranty?")])
    client.execute(next(each for each in client.lenses(SET) if each["title"] == "Run and accept"))
    client.command("rescore", uri=client.uri(SET))

    assert client.hints(SET)[0] == "✓ 1/1 passed"
    assert not [each for each in client.lenses(SET) if "ccept" in each["title"]]
    assert run(client)["cases"][0]["status"] == "passed"


def test_a_set_is_accepted_after_its_preview_and_only_where_it_is_current(client):
    wrong = ("look_up_order", {"order_id": "A1"})
    opened(client, ran=[turn("Where is A100?", wrong)], edited=[turn("Where is A200?", wrong)])
    run(client)
    client.replace(SET, "Where is A200?", "Where is A300?")
    before = client.text(SET)

    client.choose = lambda question: question["actions"][1]
    declined = client.command("accept", uri=client.uri(SET))
    assert (declined["accepted"], client.text(SET)) == ([], before)
    assert '"A100"' in path_of(client.sent("window/showDocument")[-2]["uri"]).read_text()

    client.choose = lambda question: question["actions"][0]
    done = client.command("accept", uri=client.uri(SET))
    assert (done["accepted"], done["left"]) == (["ran"], ["edited"])
    assert client.text(SET).count('"A1"') == 1


def test_nothing_is_accepted_from_an_agent_that_has_changed(client):
    opened(client, one=[turn("Where is A100?")])
    run(client)
    assert "Accept the actual calls as expected" in client.actions(SET, "Where")

    edit(client.root, "support/agent.py", "[look_up_order, open_ticket", "[open_ticket")
    assert client.command("accept", uri=client.uri(SET), confirm=False)["left"] == ["one"]
    assert not [title for title in client.actions(SET, "Where") if title.startswith("Accept")]


def test_accepting_one_failure_leaves_the_others_with_no_worker_alive(client):
    wrong = [turn(f"Where is A{n}00?", ("look_up_order", {"order_id": f"B{n}"})) for n in (1, 2, 3)]
    opened(client, three=wrong)
    run(client)
    with Client(client.root, {"python": adk_python()}) as later:
        later.apply(
            later.actions(later.open(SET), '"B2"')["Accept the actual calls as expected"]["edit"]
        )
        failures = [each for each in later.diagnostics(SET) if each["source"] == "evalset run"]
        assert [later.covered(SET, each["range"]) for each in failures] == ['"B1"', '"B3"']


def test_the_literal_accept_stays_beside_the_one_with_matchers(client):
    opened(client, one=[turn("A100 is broken.")])
    run(client)
    actions = client.actions(SET, "broken")

    (loose,) = [a for t, a in actions.items() if "calls as expected, with matchers" in t]
    assert client.uri(CONFIG) in [
        e["textDocument"]["uri"] for e in loose["edit"]["documentChanges"]
    ]
    assert "$regex" in json.dumps(loose["edit"])
    assert "$regex" not in json.dumps(actions["Accept the actual calls as expected"]["edit"])


def test_a_value_varies_only_if_the_agent_was_the_same(client):
    def answer_with(order):
        client.model.agent = lambda request: (
            "Done." if request.results else Call("look_up_order", {"order_id": order})
        )
        run(client)
        return client.command("accept", uri=client.uri(SET), dryRun=True)["diff"]

    opened(client, one=[turn("Look at any order.")])
    assert "$regex" not in answer_with("A-1001")
    edit(client.root, "support/agent.py", "of a shop", "of a big shop")
    assert "$regex" not in answer_with("A-2002")
    assert "$regex" in answer_with("A-3003")


def test_a_harmless_value_of_the_env_is_restored_and_a_secret_is_not(client):
    replies = {"Who?": "Ask the technical team.", "Link?": "It is k3J9xQ7mZp2LwV8tRb41."}
    client.model.agent = lambda request: replies[request.message]
    opened(client, team=[turn("Who?")], link=[turn("Link?")])
    run(client)

    assert "technical" in client.command("trace", uri=client.uri(SET), caseId="team")["text"]
    actual = {e["result"]["id"]: e["actual"] for e in client.sent("evalset/caseFinished")}
    assert "technical" in actual["team"]
    assert "[redacted SHOP_LINK]" in actual["link"]
    assert any("SHOP_LINK" in title for title in client.actions(SET, "Link?"))
    done = client.command("accept", uri=client.uri(SET), confirm=False)
    assert "Ask the technical team." in client.text(SET)
    assert "k3J9" not in client.text(SET)
    assert "redacted" not in client.text(SET)
    assert done["left"] == ["link"]
    assert "technical" not in client.command("showRun", uri=client.uri(SET))["text"]
