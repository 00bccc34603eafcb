"""Runs on a real `adk web` of each major version, on loopback."""

import asyncio
import contextlib
import http.server
import json
import socket
import subprocess
import threading
import time

import httpx
import pytest

from evalset_lsp.core.files import Files
from evalset_lsp.formats.adk.running import web
from evalset_lsp.formats.adk.running.imported import imported_results
from evalset_lsp.formats.interface.job import RunOptions
from evalset_lsp.processes.guard import kill_tree
from tests.formats.adk.running.harness import RESPONSE, SET, TRAJECTORY, Bench, open_bench, scores
from tests.support.programs import adk_python

SERVED_SET = "app/booking.evalset.json"


@pytest.fixture(scope="module", params=["2.17.1", "1.40.0"])
def served(request, tmp_path_factory):
    with open_bench(tmp_path_factory.mktemp("served"), request.param) as bench:
        bench.reset()
        with socket.create_server(("127.0.0.1", 0)) as unused:
            port = unused.getsockname()[1]
        bench.url = f"http://127.0.0.1:{port}"
        adk = adk_python(bench.version).with_name("adk")
        command = [adk, "web", "--host=127.0.0.1", f"--port={port}", "."]
        with subprocess.Popen(
            command, cwd=bench.root, stdin=subprocess.DEVNULL, start_new_session=True
        ) as server:
            try:
                wait_until_listening(server, port)
                yield bench
            finally:
                kill_tree(server.pid)


def wait_until_listening(server, port):
    deadline = time.monotonic() + 180
    while server.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.2)
    pytest.fail("adk web did not start")


@pytest.fixture
def bench(served):
    served.write({SERVED_SET: (served.root / SET).read_bytes()})
    return served


def test_the_example_passes_and_the_servers_results_can_be_imported(bench):
    run = bench.run(server_url=bench.url)

    assert run.succeeded, run
    assert [case.stale_reason for case in run.cases] == [None] * 3
    assert scores(run.cases[1]) == {TRAJECTORY: 1.0, RESPONSE: pytest.approx(9 / 11)}
    assert run.cases[0].turns[1].actual_calls[0].args == {"flight_id": "BA178", "seats": 2}
    imported = imported_results(Files(), bench.root, bench.agent, "booking")
    assert scores(imported["search_from_home"].result) == scores(run.cases[1])


def test_the_config_and_repeats_reach_the_server(bench):
    config = {"criteria": {RESPONSE: {"threshold": 0.95}, "misspelt": 1}}
    options = RunOptions(repeat=2)

    result = bench.one("search_from_home", server_url=bench.url, config=config, options=options)

    assert [m.status for m in result.metrics if m.requested] == ["failed", "not_evaluated"]
    assert result.repetitions.total == 2


def test_a_differing_or_missing_copy_is_never_a_pass(bench):
    ours = bench.eval_set()
    ours["eval_cases"][0]["eval_id"] = "new"
    ours["eval_cases"][2]["session_input"]["state"]["bookings"] = []

    missing, differing = bench.run(
        "new", "cancel_booking", eval_set=ours, server_url=bench.url
    ).cases

    assert (missing.status, differing.status) == ("error", "incomplete")
    assert "does not have this case" in missing.error
    assert "differs from yours" in differing.stale_reason


def test_a_set_the_server_lacks_or_cannot_load_is_explained(bench):
    bench.write({SERVED_SET: '{"eval_cases": 1}'})
    assert "status 500" in bench.one(server_url=bench.url).error

    (bench.root / SERVED_SET).unlink()
    assert f"It reads only {SERVED_SET}" in bench.run(server_url=bench.url).error


def test_a_run_in_our_worker_shows_in_adk_web(bench):
    results = f"{bench.url}{'/dev' * bench.version.startswith('2')}/apps/app/eval-results"
    with httpx.Client(trust_env=False) as client:
        before = client.get(results).json()["evalResultIds"]
        bench.one()
        (new,) = set(client.get(results).json()["evalResultIds"]) - set(before)
        (shown,) = client.get(f"{results}/{new}").json()["evalCaseResults"]

    assert (shown["evalId"], shown["finalEvalStatus"]) == ("cancel_booking", 1)


@pytest.fixture
def offline(tmp_path):
    with asyncio.Runner() as runner:
        yield Bench(tmp_path, "2.17.1", runner).reset()


def test_a_refused_silent_or_misspelt_server_is_explained(offline, monkeypatch):
    monkeypatch.setattr(web, "_LOOKUP_SECONDS", 0.2)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        url = f"http://user:hunter2@127.0.0.1:{ours.getsockname()[1]}"
        refused = offline.run(server_url=url).error
        ours.listen()
        silent = offline.run(server_url=url).error

    assert "cannot be reached" in refused
    assert "did not answer" in silent
    assert "hunter2" not in refused + silent
    assert "must be an address" in offline.run(server_url="no address").error


def test_a_run_request_is_not_repeated_when_the_connection_drops(offline):
    posts = []

    class Dropping(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            reply = ["app"] if self.path == "/list-apps" else {"evalSetIds": ["booking"]}
            self.wfile.write(json.dumps(reply).encode())

        def do_POST(self):
            posts.append(self.path)

    with http.server.HTTPServer(("127.0.0.1", 0), Dropping) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            run = offline.run("cancel_booking", server_url=f"http://127.0.0.1:{server.server_port}")
        finally:
            server.shutdown()

    assert "was not repeated" in run.error
    assert len(posts) == 1
