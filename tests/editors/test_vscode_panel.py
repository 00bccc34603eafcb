"""The case panel in VS Code, with the editor's default settings and a slow model."""

import json

import pytest
from playwright.sync_api import expect

from tests.editors import vscode
from tests.editors.harness import EVALSET, eventually, slow_project
from tests.editors.panel import Panel
from tests.support.stand_in.travel import travel_agent

HOSTILE = (
    "**Sorry.** <img src=x onerror=document.body.remove()> ![a](http://127.0.0.1:9/a.png) "
    "[quit](command:workbench.action.closeWindow)"
)


@pytest.fixture
def project(tmp_path, model):
    return slow_project(tmp_path, model)


@pytest.fixture
def code(browser, extensions, project, tmp_path):
    with vscode.window(browser, tmp_path / "home", extensions, project) as code:
        code.open(project / EVALSET)
        code.lens("Run set")
        yield code


def messages(project, case_id):
    cases = json.loads((project / EVALSET).read_text())["eval_cases"]
    turns = (turn for case in cases if case["eval_id"] == case_id for turn in case["conversation"])
    return [turn["user_content"]["parts"][0]["text"] for turn in turns]


def test_a_case_is_read_edited_and_continued_and_a_new_one_is_recorded(code, project, model):
    evalset, panel = project / EVALSET, Panel(code)
    code.command("Evalset: Show Case Panel")
    panel.click("▶ Run set")
    panel.shows(".row.failed", "search_then_book")
    panel.find("input.filter").fill("tokyo")
    panel.lacks(".row", "search_then_book")
    panel.shows(".row.passed", "search_from_home")

    code.open(evalset)
    code.go_to(evalset, '"seats": 3')
    panel.shows("[data-name=seats] del", "3")
    panel.shows("[data-name=seats] ins", "2")
    panel.click("Python", on="book_flight")
    code.shows(".monaco-editor.focused .view-line", "def book_flight")
    panel.click("seats")
    code.shows(".monaco-editor.focused .view-line", '"seats": 3')

    # By keyboard.
    panel.button("book_flight").focus()
    code.keys.press("Tab")
    code.keys.press("Enter")
    code.line('"seats": 2')
    panel.shows(".head.passed")
    code.keys.press("Control+z")
    code.line('"seats": 3')
    panel.shows(".head.failed")
    panel.button("book_flight").focus()
    code.press("ArrowDown", times=2)
    expect(panel.button("seats")).to_be_focused()

    before = evalset.read_text()
    model.reset()
    code.open(evalset)
    code.command("Evalset: Record Case")
    model.agent = lambda request: HOSTILE if "rude" in request.message else travel_agent(request)
    with model.hang(when=lambda request: request.results):
        panel.say("Flights from Paris to London?", "Be rude.\nNow.")
        panel.shows(".call", "search_flights")
        panel.shows(".turn", "waiting")
    panel.shows(".markdown strong", "Sorry.")
    panel.shows(".markdown", "<img src=x onerror")
    panel.lacks("img, a")

    with model.refuse(403):
        panel.say("Flights from Paris to Tokyo?")
        panel.shows(".controls .failed", "403")
    code.keys.type("half a thought")
    code.command("View: Close Editor")
    code.go_to(evalset, "eval_set_id")
    code.click_lens("not saved")
    expect(panel.box).to_have_value("half a thought")
    code.reload()
    panel.shows(".markdown strong", "Sorry.")
    expect(panel.box).to_have_value("half a thought")
    assert evalset.read_text() == before

    code.page.set_viewport_size({"width": 1100, "height": 800})
    eventually(lambda: panel.body.bounding_box()["width"] <= 400)
    paid = model.usage["agent"]["calls"]
    panel.click("Retry")
    panel.click("Undo turn")
    expect(panel.box).to_have_value("Flights from Paris to Tokyo?\nhalf a thought")
    assert model.usage["agent"]["calls"] == paid + 2
    assert not panel.overflows()
    panel.answer("Save", "rude")
    code.notification('Saved 2 turns as "rude"')
    assert messages(project, "rude") == ["Flights from Paris to London?", "Be rude.\nNow."]

    panel.shows(".head", "rude")
    code.command("Notifications: Clear All Notifications")
    panel.box.click()
    panel.say("Flights from Paris to Tokyo?")
    panel.click("Save")
    eventually(lambda: len(messages(project, "rude")) == 3)
    panel.shows(".head.passed", "rude")
