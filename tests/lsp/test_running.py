"""The fix-and-rerun loop, over stdio and through real ADK."""

import json
import shutil

import psutil
import pytest

from evalset_lsp.store.history import History
from tests.support.lsp import Client, ResponseError
from tests.support.programs import adk_python
from tests.support.projects import copy_example

SET = "tests/eval/evalsets/booking.evalset.json"
CONFIG = "tests/eval/eval_config.json"


@pytest.fixture(scope="module")
def shared_client(tmp_path_factory):
    root = tmp_path_factory.mktemp("runs")
    with Client(root, {"python": adk_python()}, {"experimental": {"evalset": True}}) as client:
        yield client


@pytest.fixture
def client(shared_client, request):
    """One server and one project folder, so that ADK is imported once; but no earlier results."""
    client = shared_client
    base = getattr(client, "base", client.root)
    client.base, client.root = base, base / "adk-travel"

    def is_removed():  # the server may still be storing a re-score there
        shutil.rmtree(client.root, ignore_errors=True)
        return not client.root.exists()

    client.wait_until(is_removed)
    copy_example("adk-travel", base)
    name = SET.replace("booking", request.node.originalname)
    (client.root / SET).rename(client.root / name)
    client.announce(SET, name)
    client.set = client.open(name)
    client.received.clear()
    yield client
    for uri in list(client.texts):
        client.close(client.root / uri.split("adk-travel/")[1])


def run_case(client, case_id="search_then_book", **arguments):
    return client.command("runCase", uri=client.uri(client.set), caseIds=[case_id], **arguments)


def test_a_lens_runs_the_set_and_scores_appear_inline(client):
    run_set, *case_lenses = client.lenses(client.set)
    assert run_set["title"] == "▶ Run set"
    assert [lens["command"] for lens in case_lenses] == ["evalset.runCase"] * 3

    run = client.execute(run_set)

    assert [case["status"] for case in run["cases"]] == ["passed"] * 3
    assert client.hints(client.set) == [
        "✓ 3/3 passed",
        "✓ trajectory 1.00 · response 0.97",
        "✓",
        "✓",
        "✓ trajectory 1.00 · response 0.82",
        "✓ trajectory 1.00 · response 1.00",
    ]
    hints = client.ask("inlayHint", client.set, range=client.range(client.set, 0, 10**6))
    scored = [hint["position"]["line"] for hint in hints]
    lines = client.text(client.set).splitlines()
    keys = ["eval_set_id", "eval_id", "invocation_id", "invocation_id", "eval_id", "eval_id"]
    assert [lines[each].split('"')[1] for each in scored] == keys
    outline = client.ask("documentSymbol", client.set)
    assert not {each["selectionRange"]["start"]["line"] for each in outline}.intersection(scored)
    kinds = [each["value"]["kind"] for each in client.sent("$/progress")]
    assert (kinds[0], kinds[-1]) == ("begin", "end")
    assert client.sent("workspace/inlayHint/refresh")
    assert len(client.sent("evalset/caseFinished")) == 3


def test_a_failure_is_shown_where_it_is_and_can_be_accepted(client):
    original = client.text(client.set)
    client.replace(client.set, '"seats": 2', '"seats": 3')  # in the buffer alone

    assert run_case(client)["cases"][0]["status"] == "failed"

    [failure] = client.diagnostics(client.set, until=bool)
    assert (failure["source"], client.covered(client.set, failure["range"])) == ("evalset run", "3")
    assert "seats" in client.hover(client.set, '"flight_id": "BA178"')
    assert "Rerun 1 failed case" in [lens["title"] for lens in client.lenses(client.set)]
    diff = client.command("diff", uri=client.uri(client.set), caseId="search_then_book")
    assert diff["expected"] != diff["actual"]
    assert [each["message"] for each in diff["failures"]] == [failure["message"]]

    client.apply(
        client.actions(client.set, '"seats"')["Accept the actual calls as expected"]["edit"]
    )

    assert client.text(client.set) == original
    assert client.codes(client.set) == []
    rescored = "✓ trajectory 1.00 (+0.50) · response 0.97 · re-scored"
    client.wait_until(lambda: client.hints(client.set)[1] == rescored)
    client.wait_until(lambda: len(client.command("history", uri=client.uri(client.set))) == 2)
    [case] = run_case(client, label="mended")["cases"]
    assert (case["id"], case["status"]) == ("search_then_book", "passed")
    assert client.hints(client.set)[1] == "✓ trajectory 1.00 · response 0.97"
    assert "+0.50" in client.command("compare", uri=client.uri(client.set))["text"]
    assert len(client.command("history", uri=client.uri(client.set))) == 3
    for name in ("showRun", "compare"):
        page = client.command(name, uri=client.uri(client.set), runId="mended", format="html")
        assert page["path"].endswith(".html")
        assert "mended</title>" in page["text"]
    exported = client.command("export", uri=client.uri(client.set), format="csv")
    assert "search_then_book" in (client.root / exported["path"]).read_text()


def test_a_rescore_is_stored_once_what_it_read_is_saved_whatever_else_is_not(client):
    def stored():
        return [run.state for run in History(client.root).runs()]

    run_case(client)
    client.open("notes.json", '{"unsaved": true}')
    client.open(CONFIG)
    client.replace(CONFIG, "0.8", "0.99")
    client.wait_until(lambda: client.hints(client.set)[1].startswith("✗ response 0.97"))
    client.replace(CONFIG, "0.99", "0.7")  # scored after the last could have been stored
    client.wait_until(lambda: client.hints(client.set)[1].startswith("✓"))
    assert stored() == ["completed"]

    client.save(CONFIG)

    client.wait_until(lambda: stored() == ["completed"] * 2)


def test_writing_only_the_users_turns_then_accepting_gives_a_passing_case(client):
    turns = [{"user_content": {"parts": [{"text": t}]}} for t in ("Fly me to Paris", "Book it")]
    evalset = {"eval_set_id": "new", "eval_cases": [{"eval_id": "paris", "conversation": turns}]}
    client.splice(client.set, 0, len(client.text(client.set)), json.dumps(evalset, indent=2))
    assert run_case(client, "paris")["cases"][0]["status"] == "failed"

    client.apply(
        client.actions(client.set, "paris")["Accept all that the agent did in this case"]["edit"]
    )

    assert client.codes(client.set) == []
    assert run_case(client, "paris")["cases"][0]["status"] == "passed"


@pytest.mark.parametrize("state", ["closed", "open", "edited"])
def test_a_config_that_a_fix_changes_is_saved_unless_the_user_has_edited_it(client, state):
    client.replace(client.set, '"seats": 2', '"seats": {"$any": true}')
    if state != "closed":
        client.open(CONFIG)
    if state == "edited":
        client.replace(CONFIG, "0.8", "0.7")

    actions = client.actions(client.set, '"$any"').values()

    fix = next(each for each in actions if client.uri(CONFIG) in str(each.get("edit")))
    saved = fix["command"]["arguments"][0]["uris"] if "command" in fix else []
    assert saved == ([] if state == "edited" else [client.uri(CONFIG)])


def test_a_skipped_metric_is_never_a_pass(client):
    client.open(CONFIG)
    client.replace(CONFIG, "response_match_score", "response_match_scor")

    assert run_case(client)["cases"][0]["status"] == "incomplete"

    assert client.codes(client.set, ["run-skipped"])
    assert "✓" not in "".join(client.hints(client.set))


def test_scores_follow_their_case_and_go_stale_with_the_config_or_agent(client):
    run_case(client, "search_from_home")
    client.replace(
        client.set, '"eval_cases": [', '"eval_cases": [\n{"eval_id": "x", "conversation": []},'
    )
    [_, hint, *_] = client.ask("inlayHint", client.set, range=client.range(client.set, 0, 10**6))
    assert '"search_from_home"' in client.text(client.set).splitlines()[hint["position"]["line"]]
    assert "stale" not in hint["label"]

    client.open(CONFIG)
    client.replace(CONFIG, "0.8", "0.9")
    assert client.hints(client.set)[1].startswith("~ stale")
    client.replace(CONFIG, "0.9", "0.8")
    assert "stale" not in client.hints(client.set)[1]
    tools = client.root / "app/tools.py"
    tools.write_text(tools.read_text().replace("890", "990"))
    client.announce(tools)
    assert client.hints(client.set)[1].startswith("~ stale")


def test_a_crash_links_to_its_line_and_the_server_goes_on(client):
    tools = client.root / "app/tools.py"
    healthy = tools.read_text()
    tools.write_text(
        healthy.replace("    found = [", '    raise OSError("no fares")\n    found = [')
    )

    assert run_case(client)["cases"][0]["status"] == "error"

    [crash] = client.diagnostics(client.set, until=bool)
    assert "no fares" in crash["message"]
    place = crash["relatedInformation"][0]["location"]
    assert place["uri"] == tools.as_uri()
    assert "raise OSError" in tools.read_text().splitlines()[place["range"]["start"]["line"]]

    tools.write_text("import no_such_module\n" + healthy)
    client.command("runSet", uri=client.uri(client.set))
    assert client.hints(client.set) == ["✗ 3 errors", *["✗ No module named 'no_such_module'"] * 3]
    [shared] = client.diagnostics(client.set, until=lambda found: "(3 cases)" in str(found))
    assert "failed to import at tools.py:1" in shared["message"]
    tools.write_text(healthy)
    assert run_case(client)["cases"][0]["status"] == "passed"


def test_the_server_answers_during_a_run_and_cancels_it(client):
    tools = client.root / "app/tools.py"
    hang = '    print("\\x1b[2Jsearching", flush=True)\n    time.sleep(600)\n    found = ['
    tools.write_text("import time\n" + tools.read_text().replace("    found = [", hang))
    run = client.start(
        "workspace/executeCommand",
        **{k: v for k, v in client.lenses(client.set)[1].items() if k != "title"},
    )
    client.wait_until(lambda: "searching" in str(client.sent("evalset/output")), timeout=120)
    assert "\x1b" not in "".join(each["text"] for each in client.sent("evalset/output"))

    cancel = client.lenses(client.set)[0]
    assert cancel["command"] == "evalset.cancel"
    client.execute(cancel)

    assert client.finish(run)["state"] == "cancelled"


def test_closing_the_editor_in_a_run_keeps_finished_cases_and_leaves_no_process(tmp_path):
    root = copy_example("adk-travel", tmp_path)
    tools = root / "app/tools.py"
    hang = '    import time; time.sleep(600)\n    return {"flight_id": flight_id, "cancelled"'
    tools.write_text(
        tools.read_text().replace('    return {"flight_id": flight_id, "cancelled"', hang)
    )
    settings = {"python": adk_python(cold=True), "parallelism": 1}
    with Client(root, settings, {"experimental": {"evalset": True}}, cold=True) as client:
        arguments = [{"uri": client.uri(client.open(SET))}]
        client.start("workspace/executeCommand", command="evalset.runSet", arguments=arguments)
        client.wait_until(lambda: len(client.sent("evalset/caseFinished")) == 2, timeout=180)
        children = psutil.Process(client.process.pid).children(recursive=True)
    assert psutil.wait_procs(children, timeout=20)[1] == []
    (run,) = History(root).runs(root / SET)
    assert (run.state, [case.status for case in run.cases]) == ("cancelled", ["passed"] * 2)


def test_a_reply_with_a_secret_taken_out_cannot_be_accepted(client):
    (client.root / ".env").write_text("FARE_TOKEN=cheapest flight")
    assert "[redacted FARE_TOKEN]" in json.dumps(run_case(client))
    assert not [
        title for title in client.actions(client.set, "The cheapest") if "response" in title
    ]


def test_results_survive_a_restart(client):
    run_case(client)
    with Client(client.root, {"python": adk_python()}) as second:
        assert second.hints(second.open(client.set)) == client.hints(client.set) != []


def test_a_run_that_cannot_start_says_why(tmp_path):
    root = copy_example("adk-travel", tmp_path)
    with Client(root) as client:  # whose own interpreter has no ADK
        run = client.execute(client.lenses(client.open(SET))[0])
        assert (run["state"], run["cases"]) == ("failed", [])
        assert "google-adk" in client.sent("window/showMessage")[-1]["message"]

        client.replace(SET, '"booking",', '"booking",,')
        assert "line 2" in client.command("runSet", uri=client.uri(SET))["error"]
        with pytest.raises(ResponseError, match="caseIds"):
            client.command("runCase", uri=client.uri(SET), caseIds=5)


def test_an_untrusted_workspace_runs_nothing(tmp_path):
    root = copy_example("adk-travel", tmp_path)
    with Client(root, {"trusted": False, "python": adk_python()}) as client:
        assert "Trust" in client.execute(client.lenses(client.open(SET))[0])["error"]
        assert not (root / ".evalset-lsp").exists()
