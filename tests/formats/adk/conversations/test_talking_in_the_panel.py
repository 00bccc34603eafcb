"""A conversation through the panel's actions: nothing that was said is lost or paid for twice."""

import json

import pytest

from tests.api.harness import SET, eval_set, tool, turn
from tests.support.lsp import Client, ResponseError
from tests.support.panel import CAPABILITIES, Panel
from tests.support.programs import adk_python

PAYS = tool("with open('paid', 'a') as ledger:\n    ledger.write(topic + ' ')")


def asked(editor):
    return [request.message for request in editor.model.requests if request.status == 200]


def saved(editor):
    cases = json.loads((editor.root / SET).read_text())["eval_cases"]
    return {
        case["eval_id"]: [t["user_content"]["parts"][0]["text"] for t in case["conversation"]]
        for case in cases
    }


def drafts(editor):
    return list(editor.root.glob(".evalset-lsp/conversations/*/*"))


def test_messages_wait_in_order_and_calls_show_as_they_happen(editor):
    panel = Panel(editor, SET)
    with editor.model.hang(when=lambda request: request.results):
        panel.send("bank", "post\noffice")
        assert "Turn 2 waiting" in panel.text
        panel.until('returns {"found": "open"}')
        assert "Turn 1 answering…" in panel.text
    panel.until("[Save]")

    assert panel.action("Save")["ask"]["value"] == "bank"
    panel.click("Save", typed="errands")
    assert saved(editor)["errands"] == ["bank", "post\noffice"]
    assert not drafts(editor)
    panel.until("✓ errands passed")
    assert len(asked(editor)) == 4


def test_a_models_error_keeps_every_message_and_a_retry_repeats_nothing(editor):
    editor.write({"app/tools.py": PAYS})
    panel = Panel(editor, SET).send("bank").until("[Save]")
    with editor.model.refuse(403, when=lambda request: request.results):
        panel.send("post", "zoo").until("[Retry]")
        assert "403" in panel.block("✗")["text"][0]["text"]
        assert "Turn 3 waiting" in panel.text
    assert "zoo" not in asked(editor)

    panel.click("Retry")
    panel.until("reply zoo open")

    assert (editor.root / "paid").read_text() == "bank post zoo "
    assert asked(editor).count("bank") == 2
    assert "Runs for real if called: look_up" in panel.text


def test_a_turn_is_undone_or_retried_and_only_that_turn_is_paid_for(editor):
    panel = Panel(editor, SET).send("bank", "post").until("[Save]")
    undo = panel.action("Undo turn")

    assert panel.do(undo)["draft"] == "post"
    with pytest.raises(ResponseError, match="moved on"):
        panel.do(undo)  # a double click
    panel.send("zoo").until("reply zoo open")
    assert "post" not in editor.model.requests[-1].messages
    editor.model.agent = lambda request: "Closed."
    panel.until("[Retry turn]").click("Retry turn")
    panel.until("reply Closed.").until("[Save]").click("Save", typed="walk")

    assert saved(editor)["walk"] == ["bank", "zoo"]
    assert asked(editor) == ["bank", "bank", "post", "post", "zoo", "zoo", "zoo"]


def test_a_stopped_or_waiting_message_is_given_back(editor):
    with editor.model.hang() as hung:
        panel = Panel(editor, SET).send("bank", "post", "zoo")
        hung.wait()
        assert panel.click("Take back", on="Turn 2")["draft"] == "post"
        assert "Turn 1 answering…" in panel.text
        panel.click("Stop")
        assert "Turn 1 not answered" in panel.text
        assert panel.click("Take back", on="Turn 1")["draft"] == "bank"
    assert not editor.model.requests[1:]

    panel.click("Retry")
    panel.until("reply zoo open")


def test_a_conversation_outlives_the_server_and_holds_no_secret_meanwhile(editor):
    secret = "k3J9xQ7mZp2LwV8tRb41"
    editor.write(
        {
            "app/.env": f"{editor.model.dotenv}SHOP_KEY={secret}\n",
            "app/tools.py": tool("found = os.environ['SHOP_KEY'] if topic == 'bank' else found"),
        }
    )
    with (
        editor.model.hang(when=lambda request: request.message == "post") as hung,
        Client(editor.root, {"python": adk_python()}, CAPABILITIES) as first,
    ):
        panel = Panel(first, SET, caseId="shop").send("bank").until("[Save]")
        assert secret not in panel.text
        panel.send("post")
        hung.wait()
    (draft,) = drafts(editor)
    assert secret not in draft.read_text()
    editor.model.reset()

    assert any("not saved" in each["title"] for each in editor.lenses(SET))
    panel = Panel(editor, SET)
    panel.click("Show", on='Not saved: 2 turns of "shop"')
    assert "Turn 3 not answered" in panel.text
    assert not editor.model.requests
    panel.click("Retry")
    panel.until("reply post open").until("[Save]").click("Save")

    assert set(asked(editor)) == {"post"}
    assert saved(editor) == {"shop": ["shop", "bank", "post"]}
    assert secret not in editor.text(SET)


def test_a_second_window_does_not_save_a_conversation_again(editor):
    panel = Panel(editor, SET).send("bank").until("[Save]")
    with Client(editor.root, {"python": adk_python()}, CAPABILITIES) as second:
        other = Panel(second, SET, isNew=True)
        panel.send("post").until("reply post open").until("[Save]")
        assert "reply post open" in other.refresh().text

        panel.click("Save", typed="once")

        assert "[Save]" not in other.refresh().text


def test_saved_is_said_only_of_what_is_on_disk(editor):
    with Client(editor.root, {"python": adk_python()}) as plain:
        plain.open(SET)
        held = {"recordingId": plain.command("recordStart", uri=plain.uri(SET))["recordingId"]}
        plain.command("recordSay", message="bank", **held)
        message = plain.command("recordSave", **held)["message"]

    assert message.startswith('"bank" is not on disk yet: save desk.evalset.json.')
    assert "bank" not in saved(editor)


def test_a_refused_save_or_message_loses_nothing(editor):
    panel = Panel(editor, SET, caseId="shop").send("bank").until("[Save]")
    with pytest.raises(ResponseError, match="may be a secret"):
        panel.send("It is key-of-the-stand-in")
    save, whole = panel.action("Save"), editor.text(SET)

    editor.replace(SET, whole, json.dumps(eval_set(other=[turn("zoo")])))
    with pytest.raises(ResponseError, match="no longer in the set"):
        panel.do(save)
    assert "Restore it to go on. [Discard]" in Panel(editor, SET).text
    editor.replace(SET, editor.text(SET), whole)
    panel.do(save)
    with pytest.raises(ResponseError, match="saved or discarded"):
        panel.do(save)

    assert saved(editor) == {"shop": ["shop", "bank"]}


def test_a_damaged_draft_is_named_and_left_as_it_is(editor):
    panel = Panel(editor, SET).send("bank").until("[Save]")
    damaged = drafts(editor)[0].with_name("other.jsonl")
    damaged.write_text('{"name": 1}\n[')

    assert "reply bank open" in panel.refresh().text
    assert "other.jsonl cannot be read" in editor.sent("window/showMessage")[-1]["message"]
    damaged.unlink()
