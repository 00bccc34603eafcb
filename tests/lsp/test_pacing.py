"""Which work an edit causes, and what is answered while slow work goes on."""

import json
import sys

import pytest

from evalset_lsp.core.cache import Cache
from evalset_lsp.lsp import registry
from evalset_lsp.lsp.pacing import Pacing
from tests.support.lsp import Client
from tests.support.projects import copy_example, write

TOOLS, SETS = "app/tools.py", "tests/eval/evalsets"
OPEN, CLOSED = f"{SETS}/booking.evalset.json", f"{SETS}/closed.evalset.json"
# It logs each case that it checks, and cannot finish reading an agent while `hold` exists.
WATCHED_SERVER = """
import os, sys
from evalset_lsp.python.machine import Machine
from evalset_lsp.analysis import checking
from evalset_lsp.lsp.main import serve

check_case, step = checking._check_case, Machine.step

def logged(file, *rest):
    print("checked", file.path.name, file=sys.stderr, flush=True)
    return check_case(file, *rest)

def held(machine, count=1):
    steps = machine.steps
    if os.path.exists("hold"):
        print("held", file=sys.stderr, flush=True)
    while os.path.exists("hold"):
        step(machine)
    machine.steps = steps
    step(machine, count)

checking._check_case, Machine.step = logged, held
serve()
"""


def watched(root, capabilities=None):
    return Client(root, None, capabilities, [sys.executable, "-c", WATCHED_SERVER])


def test_sets_are_checked_again_only_for_what_their_findings_show(tmp_path):
    root = copy_example("adk-travel", tmp_path)
    write(root, {CLOSED: (root / OPEN).read_text().replace('"seats"', '"saets"')})
    with watched(root, {"textDocument": {"diagnostic": {}}}) as client:

        def checked_after(old, new):
            start = len(client.log)
            client.replace(TOOLS, old, new)
            client.request("workspace/diagnostic", previousResultIds=[])
            return {line.split()[1].split(".")[0] for line in client.log[start:].splitlines()}

        def related_line():
            (found,) = client.ask("diagnostic", CLOSED)["items"]
            return found["relatedInformation"][0]["location"]["range"]["start"]["line"]

        client.open(TOOLS)
        client.open(OPEN)
        client.request("workspace/diagnostic", previousResultIds=[])
        line, (defined,) = related_line(), client.at("definition", OPEN, "book_flight")

        assert checked_after("Book seats", "Reserve seats") == set()
        assert "Reserve seats" in client.hover(OPEN, "book_flight")

        assert checked_after("cheapest first.", "cheapest\n    first.") == {"closed"}
        assert related_line() == line + 1
        (moved,) = client.at("definition", OPEN, "book_flight")
        assert moved["range"]["start"]["line"] == defined["range"]["start"]["line"] + 1
        assert f"tools.py:{moved['range']['start']['line'] + 1}" in client.hover(
            OPEN, "book_flight"
        )

        start = len(client.log)
        assert {"booking", "closed"} <= checked_after("seats: int", "saets: int")
        assert client.log[start:].startswith("checked booking")
        assert client.ask("diagnostic", CLOSED)["items"] == []


def test_questions_are_answered_while_the_agent_is_read_and_nothing_stale_remains(tmp_path):
    root = copy_example("adk-travel", tmp_path)
    with watched(root) as client:
        (root / "hold").touch()
        client.open(OPEN)
        client.wait_until(lambda: "held" in client.log)
        assert client.hover(OPEN, "eval_id")
        assert "Book seats" not in (client.hover(OPEN, "book_flight") or "")
        (root / "hold").unlink()
        assert client.codes(OPEN) == []

        (root / "hold").touch()
        client.open(TOOLS)
        client.replace(TOOLS, "seats: int", "places: int")
        client.wait_until(lambda: client.log.count("held") == 2)
        client.replace(OPEN, '"search_flights"', '"serch_flights"')
        assert "Book seats" in client.hover(OPEN, "book_flight")
        offered = client.at("completion", OPEN, "serch_flights")["items"]
        assert "search_flights" in [item["label"] for item in offered]
        client.replace(TOOLS, "places: int", "seats: int")
        client.replace(TOOLS, "Book seats", "Reserve seats")
        assert client.hover(OPEN, "eval_id")
        (root / "hold").unlink()

        client.codes(OPEN, ["unknown-tool"])
        client.wait_until(lambda: "Reserve seats" in client.hover(OPEN, "book_flight"))
        assert "Traceback" not in client.log


@pytest.mark.parametrize(
    ("arrived", "delivered"),
    [
        ("codeLens didChange hover", "didChange hover | codeLens"),
        ("rename hover didChange completion", "hover | rename didChange completion"),
        ("didClose didOpen hover", "| didClose didOpen hover"),
    ],
)
def test_no_message_overtakes_one_whose_meaning_it_would_change(arrived, delivered, monkeypatch):
    monkeypatch.setattr("evalset_lsp.core.cache._UNINTERRUPTED_SECONDS", 0)
    registry.load_features()
    pacing, order = Pacing(cache := Cache(str), registry.PACES), []
    pacing.deliver = lambda body: order.append(json.loads(body)["method"].split("/")[1])
    for name in arrived.split():
        pacing.put(json.dumps({"method": f"textDocument/{name}"}).encode())
    with pacing.patient():
        cache.get("slow", cache.pause)
    order.append("|")
    for _ in arrived.split():
        pacing.deliver_next()
    assert order == delivered.split()
