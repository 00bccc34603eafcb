"""A watched file counts at once, even in a workspace too large to check on each keystroke."""

import itertools
import re

import pytest

from tests.support.lsp import Client
from tests.support.projects import copy_example, write

SET = "tests/eval/evalsets/booking.evalset.json"
CONFIG = "tests/eval/eval_config.json"
TOOLS = "app/tools.py"
WATCHING = {
    "workspace": {"applyEdit": True, "didChangeWatchedFiles": {"dynamicRegistration": True}}
}


@pytest.fixture(scope="module")
def crowded(tmp_path_factory):
    workspace = tmp_path_factory.mktemp("crowded")
    with Client(workspace, capabilities=WATCHING) as client:
        for number in range(8):
            client.root = copy_example("adk-travel", workspace / str(number))
            assert client.codes(client.open(SET)) == []
        yield client


def matches(glob, name):
    pattern = re.escape(glob.removeprefix("**/"))
    for written, meant in ((r"\*", ".*"), (r"\{", "("), (",", "|"), (r"\}", ")")):
        pattern = pattern.replace(written, meant)
    return re.fullmatch(pattern, name)


@pytest.mark.parametrize(
    "name", ["a.evalset.json", "agent.py", "uv.lock", "requirements.txt", ".env", ".gitignore"]
)
def test_the_editor_is_asked_to_watch(crowded, name):
    [request] = crowded.sent("client/registerCapability")
    [registration] = request["registrations"]
    watchers = registration["registerOptions"]["watchers"]

    assert any(matches(each["globPattern"], name) for each in watchers)
    assert not any(matches(each["globPattern"], name + ".tmp") for each in watchers)


def test_the_sets_in_a_moved_folder_are_found_with_no_event(tmp_path):
    before = copy_example("adk-travel", tmp_path)
    with Client(tmp_path, capabilities=WATCHING) as client:
        assert [each["uri"] for each in client.command("sets")] == [client.uri(before / SET)]
        after = before.rename(tmp_path / "moved")

        assert [each["uri"] for each in client.command("sets")] == [client.uri(after / SET)]


def test_a_set_that_no_editor_reports_gets_its_diagnostics(tmp_path):
    with Client(tmp_path, capabilities=WATCHING) as client:
        assert client.command("sets") == []
        path = write(tmp_path, {"new/deep/a.evalset.json": {"eval_cases": []}}) / "new/deep"

        client.wait_until(lambda: client.sent("textDocument/publishDiagnostics"))

        [published] = client.sent("textDocument/publishDiagnostics")
        assert published["uri"] == client.uri(path / "a.evalset.json")


def test_a_change_with_no_event_is_noticed_amid_typing(tmp_path):
    with Client(copy_example("adk-travel", tmp_path)) as client:
        assert client.codes(client.open(SET)) == []

        def keystroke():
            client.splice(SET, 1, 1, " ")
            return client.codes(SET)

        keystroke()
        (client.root / "app/agent.py").unlink()
        client.wait_until(lambda: "agent-not-found" in keystroke())


def test_the_next_answer_follows_a_file_event(crowded):
    source = (crowded.root / TOOLS).read_text()
    for word in ("Firstly", "Secondly", "Thirdly"):
        crowded.write({TOOLS: source.replace(':\n    """', f':\n    """{word} ')})
        assert word in crowded.hover(SET, '"search_flights"')


def test_a_command_needs_no_event_even_amid_typing(crowded):
    for release in ("1.40.0", "1.20.0"):
        crowded.splice(SET, 1, 1, " ")
        write(crowded.root, {"requirements.txt": f"google-adk=={release}"})
        assert crowded.command("status", uri=crowded.uri(SET))["context"]["ADK"] == release


def published_codes(messages):
    reports = [e["params"] for e in messages if e["method"] == "textDocument/publishDiagnostics"]
    return [each["code"] for report in reports for each in report["diagnostics"]]


def test_an_edit_by_a_command_is_checked_against_the_config_that_it_wrote(crowded, monkeypatch):
    def splice_by_keystrokes(path, start, end, new):
        """An editor reports only what differs, which may be no more than a keystroke."""
        for _ in range(start, end):
            Client.splice(crowded, path, start, start + 1, "")
        for offset, character in enumerate(new, start):
            Client.splice(crowded, path, offset, offset, character)
        crowded.diagnostics(path)

    monkeypatch.setattr(crowded, "splice", splice_by_keystrokes)
    crowded.write({"requirements.txt": "google-adk==2.17.1"})
    config = (crowded.root / CONFIG).read_text()
    heard = len(crowded.received)

    place = {"uri": crowded.uri(SET), "caseId": "cancel_booking", "turn": 0}
    crowded.command("editCase", **place, kind="forbid", tool="search_flights")

    assert (crowded.root / CONFIG).read_text() != config
    assert "metric-not-in-force" not in published_codes(crowded.received[heard:])


def test_a_reloaded_set_is_checked_against_the_files_that_changed_with_it(crowded):
    """As after a switch of branches, when the editor reloads before its watcher reports."""
    heard = len(crowded.received)

    for old, new in itertools.pairwise(["book_flight", "reserve", "take_a_seat", "buy"]):
        for path in crowded.root.glob("app/*.py"):
            path.write_text(path.read_text().replace(old, new))
        text = crowded.text(SET)
        crowded.splice(SET, 0, len(text), text.replace(old, new))
        crowded.diagnostics(SET)

    assert '"buy"' in crowded.text(SET)
    assert "unknown-tool" not in published_codes(crowded.received[heard:])
