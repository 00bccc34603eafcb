"""Cloud runs from the editor, against a fake `uip`."""

import os

import pytest

from tests.formats.uipath.cloud.harness import (
    OLDER,
    RUN,
    SET,
    FakeUip,
    failure,
    project,
    status,
    success,
)
from tests.support.lsp import Client, ResponseError

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the fake uip is a script with a #! line")


@pytest.fixture(scope="module")
def shared_client(tmp_path_factory):
    root = tmp_path_factory.mktemp("cloud")
    uip = FakeUip(root / "bin")
    with Client(root, {"uip": uip.path}) as client:
        client.base, client.uip = root, uip
        yield client


@pytest.fixture
def client(shared_client, request):
    client = shared_client
    client.root = project(client.base / request.node.name).parent
    client.uip.script()
    client.received.clear()
    client.open(SET)
    return client


def choose(client, title):
    return client.execute(client.actions(SET, '"evaluations"')[title]["command"])


def test_the_lens_runs_in_the_cloud_and_unsaved_cases_are_stale(client):
    client.replace(SET, "world", "an edit that was never uploaded")
    [lens] = [each for each in client.lenses(SET) if each["title"] == "☁ Run in the cloud"]

    run = client.execute(lens)

    assert run["state"] == "completed"
    assert client.hints(SET) == [
        "1 scored · 1 stale",
        "~ stale · • semantic 0.95",
        "• semantic 0.40",
    ]
    assert any(RUN in each["value"].get("message", "") for each in client.sent("$/progress"))
    assert "Too curt." in client.command("export", uri=client.uri(SET), format="csv")["text"]


def test_a_cancelled_run_can_be_fetched_afterwards(client):
    uri = client.uri(SET)
    client.uip.script(status=status("running"))
    argument = {"uri": uri, "cloud": True}
    asked = client.start("workspace/executeCommand", command="evalset.runSet", arguments=[argument])
    client.wait_until(lambda: len(client.uip.calls) > 1)

    client.command("cancel")

    assert f"does not stop the cloud run {RUN}" in client.finish(asked)["error"]
    assert choose(client, "☁ Show the status of the last cloud run")["status"] == "running"
    client.uip.script()
    report = choose(client, "☁ Fetch the scores of the last cloud run")
    assert client.hints(SET)[1:] == ["• semantic 0.95", "• semantic 0.40"]
    fetched, cancelled = client.command("history", uri=uri)
    assert fetched["label"].endswith("2/2 scored · mean 0.68")
    assert (fetched["runId"], cancelled["label"].endswith("cancelled")) == (report["runId"], True)


def test_runs_are_started_listed_and_compared(client):
    started = client.command("cloudStart", uri=client.uri(SET))

    assert started["cloudRunId"] == RUN
    assert "last uploaded" in client.sent("window/showMessage")[-1]["message"]
    assert [each["cloudRunId"] for each in choose(client, "☁ List the cloud runs")] == [RUN, OLDER]
    assert "+0.06" in choose(client, "☁ Compare the last two cloud runs")["text"]
    assert (client.uip.calls[-1]["id"], client.uip.calls[-1]["compare_to"]) == (RUN, OLDER)
    client.uip.script(list=failure("AuthenticationError", "Expired", 2))
    with pytest.raises(ResponseError, match="uip login"):
        choose(client, "☁ List the cloud runs")


def test_a_hanging_uip_shows_progress_and_can_be_cancelled(client):
    client.uip.script(list=success("List", [], sleep=600))
    argument = {"uri": client.uri(SET)}
    asked = client.start(
        "workspace/executeCommand", command="evalset.cloudRuns", arguments=[argument]
    )
    [begun] = client.wait_until(lambda: client.sent("$/progress"))

    client.notify("window/workDoneProgress/cancel", token=begun["token"])

    with pytest.raises(ResponseError, match="cancelled"):
        client.finish(asked)
    client.wait_until(lambda: client.sent("$/progress")[-1]["value"]["kind"] == "end")


def test_an_untrusted_workspace_never_starts_uip(tmp_path):
    uip = FakeUip(project(tmp_path) / "bin")
    with Client(tmp_path, {"uip": uip.path, "trusted": False}) as client:
        uri = client.uri(SET)

        assert "Trust" in client.command("runSet", uri=uri, cloud=True)["error"]
        for name in ("Start", "Status", "Runs", "Results", "Compare"):
            with pytest.raises(ResponseError, match="Trust"):
                client.command(f"cloud{name}", uri=uri)

    assert uip.calls == []
