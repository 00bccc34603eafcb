"""A client gets only what it has said it can take."""

import json
import subprocess

import pytest

from tests.support.lsp import Client
from tests.support.programs import EVALSET_LSP
from tests.support.projects import copy_example

SET = "tests/eval/evalsets/booking.evalset.json"


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    root = copy_example("adk-travel", tmp_path_factory.mktemp("bare"))
    with Client(root, capabilities={"workspace": {"applyEdit": True}}, bare=True) as client:
        client.open(SET)
        yield client


def test_symbols_are_flat(bare):
    case, turn, *_ = bare.ask("documentSymbol", SET)

    assert "children" not in case
    assert case["location"]["uri"] == bare.uri(SET)
    assert turn["containerName"] == case["name"] == "search_then_book"


def test_hovers_and_completions_are_plain_text(bare):
    hover = bare.at("hover", SET, '"book_flight"')["contents"]
    items = bare.at("completion", SET, '"book_flight"')["items"]

    assert hover["kind"] == "plaintext"
    assert "Book seats on a flight" in hover["value"]
    assert not any(syntax in hover["value"] for syntax in ("`", "**", "\\"))
    assert {each["documentation"]["kind"] for each in items if "documentation" in each} == {
        "plaintext"
    }


def test_a_fix_comes_as_a_command_that_applies_it(bare):
    before = bare.text(SET)
    bare.replace(SET, '"search_flights"', '"serch_flights"')
    actions = bare.actions(SET, '"serch')

    assert all(isinstance(each["command"], str) for each in actions.values())
    bare.execute(actions['Change to "search_flights"'])
    assert bare.text(SET) == before


def test_an_edit_names_the_version_that_it_is_for(travel):
    travel.replace(travel.open(SET), '"search_flights"', '"serch_flights"')

    [step] = travel.actions(SET, '"serch')['Change to "search_flights"']["edit"]["documentChanges"]

    assert step["textDocument"]["version"] == travel.versions[travel.uri(SET)]


def test_nothing_is_served_before_initialize():
    document = {"uri": "file:///a.json", "languageId": "json", "version": 1, "text": "{}"}
    messages = [
        {"method": "textDocument/didOpen", "params": {"textDocument": document}},
        {"id": 1, "method": "textDocument/codeLens", "params": {"textDocument": document}},
    ]
    bodies = [json.dumps({"jsonrpc": "2.0", **each}) for each in messages]
    sent = "".join(f"Content-Length: {len(body)}\r\n\r\n{body}" for body in bodies)

    ended = subprocess.run([EVALSET_LSP, "server"], input=sent.encode(), capture_output=True)

    assert json.loads(ended.stdout.partition(b"\r\n\r\n")[2])["error"]["code"] == -32002
    assert not ended.stderr
