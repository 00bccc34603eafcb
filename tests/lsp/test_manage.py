"""Adding and removing sets, cases and evaluators through plain LSP."""

import json

import pytest

from tests.formats.uipath.harness import refusals
from tests.formats.uipath.manage.harness import HOSTILE, errors, read, snapshot
from tests.support.lsp import Client, ResponseError, path_of
from tests.support.projects import copy_example

BOOKING = "adk-travel/tests/eval/evalsets/booking.evalset.json"
SMOKE = "uipath-coded/evaluations/eval-sets/smoke.json"
EXPENSES = "uipath-low-code/evals/eval-sets/expenses.json"
NO_REFS = {"evaluatorRefs": [], "evaluations": []}


@pytest.fixture(scope="module")
def shared_client(tmp_path_factory):
    with Client(tmp_path_factory.mktemp("manage")) as client:
        client.base = client.root
        yield client


@pytest.fixture
def client(shared_client, request):
    client = shared_client
    client.root = client.base / request.node.name
    for name in ("adk-travel", "uipath-coded", "uipath-low-code"):
        copy_example(name, client.root)
    client.received.clear()
    return client


def choose(client, path, needle, title):
    [action] = [each for name, each in client.actions(path, needle).items() if title in name]
    return client.execute(action["command"])


def revealed(client):
    return client.wait_until(lambda: client.sent("window/showDocument"))[-1]


@pytest.mark.parametrize("path", [BOOKING, SMOKE, EXPENSES])
def test_a_case_is_added_to_the_buffer_and_removed_again(client, path):
    client.open(path)
    client.replace(path, '"name": "', '"name": "😀 unsaved ')
    original, saved = client.text(path), snapshot(client.root)

    [entry] = choose(client, path, "unsaved", "Add a case")["entries"]

    assert client.covered(path, revealed(client)["selection"]) == json.dumps(entry["id"])
    assert [each for each in client.diagnostics(path) if each["severity"] == 1] == []
    assert client.command("listCases", uri=client.uri(path))[-1]["id"] == entry["id"]
    choose(client, path, f'"{entry["id"]}"', "Remove the case")
    assert (client.text(path), snapshot(client.root)) == (original, saved)


def test_every_offered_evaluator_and_a_case_for_them_load_in_uipath(client):
    for path in (SMOKE, EXPENSES):
        offered = client.actions(client.open(path), '"evaluatorRefs"')
        additions = [each for title, each in offered.items() if title.endswith("to this set")]
        assert len(additions) == len(client.command("evaluatorTypes", uri=client.uri(path)))

        ids = [client.execute(each["command"])["entries"][0]["id"] for each in additions]
        client.command("addCase", uri=client.uri(path))

        client.save(path)
        assert read(client.root / path)["evaluatorRefs"][-len(ids) :] == ids
    assert errors(client.root) == []
    assert refusals([client.root / SMOKE, client.root / EXPENSES]) == [None, None]


def test_deleting_an_evaluator_edits_open_sets_and_saves_closed_ones(client):
    closed = path_of(choose(client, client.open(SMOKE), '"id"', "another set")["entries"][0]["uri"])
    assert path_of(revealed(client)["uri"]) == closed
    ref = read(client.root / SMOKE)["evaluatorRefs"][0]
    assert ref in read(closed)["evaluatorRefs"]

    [entry] = choose(client, SMOKE, f'"{ref}"', "Delete the evaluator")["entries"]

    assert not path_of(entry["uri"]).exists()
    assert ref not in read(closed)["evaluatorRefs"]
    assert ref not in json.loads(client.text(SMOKE))["evaluatorRefs"]
    client.save(SMOKE)
    assert errors(client.root) == []


def test_nothing_changes_when_the_editor_refuses(client, monkeypatch):
    uri = client.uri(client.open(SMOKE))
    client.command("addSet", uri=uri)
    before, usual = snapshot(client.root), client._answer
    refusal = {"applied": False, "failureReason": "Read-only"}
    monkeypatch.setattr(
        client, "_answer", lambda asked: refusal if "applyEdit" in asked["method"] else usual(asked)
    )

    for name, argument in (("removeEvaluator", "team.json"), ("addEvaluator", None)):
        with pytest.raises(ResponseError, match="Read-only"):
            client.command(name, uri=uri, evaluator=argument)

    assert snapshot(client.root) == before


def test_deleting_a_set_is_offered_only_on_its_name(client):
    client.open(BOOKING)
    assert not any("Delete" in title for title in client.actions(BOOKING, '"eval_cases"'))

    choose(client, BOOKING, '"eval_set_id"', "Delete booking.evalset.json with its 3 cases")

    assert not (client.root / BOOKING).exists()


def test_scenario_files_nearby_are_offered(client):
    scenarios = {"scenarios": [{"starting_prompt": "Hi", "conversation_plan": "Book."}]}
    session = {"app_name": "app", "user_id": "u"}
    files = {"conversation_scenarios.json": scenarios, "session_input.json": session}
    client.write({f"adk-travel/app/{name}": content for name, content in files.items()})

    choose(client, client.open(BOOKING), '"eval_cases"', "scenarios.json and session_input.json")

    added = json.loads(client.text(BOOKING))["eval_cases"][-1]
    assert added["conversation_scenario"] == scenarios["scenarios"][0]
    assert added["session_input"] == session


def test_commands_take_a_folder_and_options_and_explain_refusals(client):
    folder = client.uri("uipath-low-code")
    options = {"type": "SemanticSimilarity", "targetKey": "category", "show": False}

    [entry] = client.command("addEvaluator", uri=folder, name=HOSTILE, **options)["entries"]

    assert read(path_of(entry["uri"]))["targetOutputKey"] == "category"
    assert HOSTILE in [
        each["name"] for each in client.command("listEvaluators", uri=folder, show=True)
    ]
    assert r"\[a\](b)" in path_of(revealed(client)["uri"]).read_text()
    assert len(client.sent("window/showDocument")) == 1
    assert len(client.command("listSets", uri=client.root.as_uri())) == 3
    for name, argument, message in (
        ("addCase", {"uri": folder}, "needs an ADK, agents-cli or UiPath eval set"),
        ("addCase", {"uri": client.uri(EXPENSES), "inputs": "text"}, "would not load"),
        ("addSet", {"uri": folder, "evaluators": "a"}, "evaluators is wrong"),
        ("addEvaluator", {"uri": client.uri(BOOKING)}, "ADK has no evaluator files"),
        ("removeSet", {"uri": entry["uri"]}, "not a set"),
        ("removeEvaluator", {"uri": client.uri(EXPENSES)}, "There is no evaluator"),
    ):
        with pytest.raises(ResponseError, match=message):
            client.command(name, **argument)


def test_an_editor_without_file_operations_still_can_delete(tmp_path):
    path = copy_example("uipath-coded", tmp_path) / "evaluations/evaluators/team.json"
    with Client(tmp_path, capabilities={"workspace": {"applyEdit": True}}) as client:
        client.open(SMOKE)

        choose(client, client.open(path), '"id"', "Delete the evaluator")

        assert not path.exists()
        assert list(client.sent("workspace/applyEdit")[0]["edit"]) == ["changes"]


def test_deleting_an_evaluator_says_what_undo_misses_and_what_is_still_on_disk(client):
    folder = (client.root / SMOKE).parent
    client.write(
        {folder / name: read(client.root / SMOKE) for name in ("closed.json", "edited.json")}
    )
    edited = client.open(folder / "edited.json")
    client.replace(edited, client.text(edited), json.dumps(read(folder / "edited.json") | NO_REFS))

    client.command("removeEvaluator", uri=client.uri(client.open(SMOKE)), evaluator="team")

    told = client.wait_until(lambda: client.sent("window/showMessage"))[-1]["message"]
    assert "Its criteria in 2 cases of closed.json went with it." in told
    assert "Undo will not bring its refs and criteria back to closed.json:" in told
    assert "Save edited.json, smoke.json: until then the refs are still on disk" in told
