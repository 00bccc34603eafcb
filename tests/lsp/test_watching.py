"""A watched file counts at once, even in a workspace too large to check on each keystroke."""

import re

import pytest

from tests.support.lsp import Client
from tests.support.projects import copy_example, write

SET = "tests/eval/evalsets/booking.evalset.json"
TOOLS = "app/tools.py"
WATCHING = {"workspace": {"didChangeWatchedFiles": {"dynamicRegistration": True}}}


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
