"""Positions in each encoding, and clients or files that misbehave."""

import json
import shutil

import pytest
from hypothesis import given, settings

from tests.support.lsp import Client, ResponseError
from tests.support.programs import EXAMPLES
from tests.support.projects import copy_example
from tests.support.strategies import keystrokes, layouts, span_of

SET = "tests/eval/evalsets/booking.evalset.json"
MISTAKES = (EXAMPLES / "adk-mistakes/booking.evalset.json").read_text()
AWKWARD = json.loads(MISTAKES.replace("Find me", "😀 日本\u2028\x85é").replace("JFK", "🛫"))


@pytest.fixture(scope="module", params=["utf-8", "utf-16", "utf-32"])
def encoded(request, tmp_path_factory):
    root = copy_example("adk-travel", tmp_path_factory.mktemp("encoded"))
    offered = {
        "general": {"positionEncodings": [request.param]},
        "textDocument": {"diagnostic": {}},
    }
    with Client(root, capabilities=offered) as client:
        assert client.capabilities["positionEncoding"] == request.param
        yield client


@settings(max_examples=60)
@given(layouts, keystrokes)
def test_edits_land_where_they_were_made(encoded, layout, strokes):
    client = encoded
    client.open(SET, layout(AWKWARD))
    found = client.ask("diagnostic", SET)["items"]
    assert {'"serch_flights"', '"2"'} <= {client.covered(SET, each["range"]) for each in found}
    for stroke in strokes:
        text = client.text(SET)
        # No editor puts the cursor between a CR and its LF.
        start, end = (at - (text[at - 1 : at + 1] == "\r\n") for at in span_of(stroke, text))
        client.splice(SET, start, end, stroke[2])
        found = client.ask("diagnostic", SET)["items"]
    text = client.text(SET)
    client.close(SET)
    assert found == client.ask("diagnostic", client.open(SET, text))["items"]


@pytest.fixture
def client(tmp_path):
    with Client(copy_example("adk-travel", tmp_path)) as client:
        yield client
        client.open("eval_config.json", '{"criteria": {}}')
        assert client.codes("eval_config.json") == ["no-criteria"]
        assert "Traceback" not in client.log


def test_malformed_messages_are_answered_and_survived(client):
    for body in (b"{", b"[]", b"\xff", b"[" * 100_000, b'{"id": 1}'):
        client.send_bytes(body)
    document = {"uri": client.uri(client.open(SET))}
    for method, params in {
        "textDocument/hover": {"textDocument": 3},
        "textDocument/completion": {"textDocument": document, "position": {"line": -1}},
        "textDocument/unheardOf": {},
        "workspace/executeCommand": {"command": "evalset.unheardOf"},
    }.items():
        with pytest.raises(ResponseError):
            client.request(method, **params)
    for argument in ("text", {}, {"uri": 3}, {"uri": "file:///nowhere.json"}):
        with pytest.raises(ResponseError, match="command"):
            client.execute({"command": "evalset.runSet", "arguments": [argument]})
    client.notify(
        "textDocument/didChange", textDocument={"uri": "x:y", "version": 1}, contentChanges=[]
    )
    client.notify("textDocument/didClose", textDocument={"uri": "x:y"})
    client.notify("workspace/didChangeConfiguration", settings={"evalset": [1]})
    assert client.ask("hover", SET, position={"line": 9999, "character": 9999}) is None
    assert client.ask("codeLens", "absent.evalset.json") in (None, [])


def test_a_project_that_vanishes(client):
    assert client.codes(client.open(SET)) == []
    shutil.rmtree(client.root / "app")
    assert client.codes(SET, ["agent-not-found"])
    shutil.rmtree(client.root / "tests")
    client.close(SET)
    assert client.codes(SET, []) == []


def test_an_id_stays_text_in_lenses_outlines_and_hovers(client):
    hostile = "[x](command:quit) $(bug) \\u001b[31m"
    client.replace(client.open(SET), "search_then_book", hostile)
    client.replace(SET, '"search_flights"', f'"{hostile}"')
    shown = [
        *(each["message"] for each in client.diagnostics(SET)),
        *(each["name"] for each in client.ask("documentSymbol", SET)),
        *client.actions(SET, hostile),
    ]
    assert any("command:quit" in each for each in shown)
    assert not any("\x1b" in each for each in shown)
    assert "command:quit" not in client.hover(SET, hostile)


def test_the_lightbulb_is_for_fixes_alone(client):
    client.replace(client.open(SET), '"search_flights"', '"serch_flights"')
    assert list(client.actions(SET, '"serch', triggerKind=2)) == [
        'Change to "search_flights"',
        'Rename "serch_flights" to "search_flights" everywhere (1 place in 1 file)',
    ]
    assert "▶ Run case" in client.actions(SET, '"serch', triggerKind=1)


def test_shutdown_and_exit_end_the_server(tmp_path):
    with Client(tmp_path, cold=True) as client:
        client.send(id=99, method="shutdown")
        assert client.finish(99) is None
        client.send(method="exit")
        assert client.process.wait(20) == 0
