"""Cancel, timeout, and two runs at once."""

import signal

import psutil
import pytest

from tests.api.harness import tool
from tests.ci.harness import processes_in
from tests.formats.agents_cli.running.harness import Ended, case
from tests.support.results import is_gone

DIES = "if topic == 'dies': __import__('os')._exit(3)"
TOKEN = "t0ken-of-the-desk"
GUARDED_SERVER = f"""
from fastapi.responses import Response
from google.adk.cli.fast_api import get_fast_api_app

app = get_fast_api_app(agents_dir=".", web=False)

@app.middleware("http")
async def guard(request, call_next):
    if (given := request.headers.get("authorization")) != "Bearer {TOKEN}":
        return Response(status_code=401)
    print("Welcome,", given.split()[1], request.cookies.get("id"))
    return await call_next(request)
"""


def test_of_two_runs_at_once_a_cancel_ends_only_its_own_processes(project_with, model):
    project = project_with(case("cancelled"), case("slow"))
    before = project.files()

    def start(name):
        hung = model.hang(when=lambda request: request.message == name)
        process = project.start("run", "--case", name, "--format", "json")
        hung.wait(timeout=240)
        return hung, process, psutil.Process(process.pid).children(recursive=True)

    release, slow, _ = start("slow")
    _, cancelled, family = start("cancelled")
    assert any("agents_cli.server" in " ".join(each.cmdline()) for each in family)

    cancelled.send_signal(signal.SIGINT)
    assert Ended(cancelled).run["state"] == "cancelled"
    assert all(is_gone(each.pid) for each in family)

    release.release()
    assert Ended(slow).statuses == {"slow": "passed"}
    assert project.files() == before


def test_a_timeout_ends_a_server_that_never_comes_up(project_with):
    project = project_with(case("shop"))
    project.write({"desk_app/fast_api_app.py": "import time\ntime.sleep(600)\n"})

    done = project.json("run", "--timeout", "8")

    assert (done.run["state"], done.statuses) == ("timed_out", {"shop": "incomplete"})
    assert all(is_gone(each.pid) for each in processes_in(project.root))


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_answered_cases_outlast_a_stop_and_are_graded_without_the_agent(project_with, model, stop):
    project = project_with(*map(case, ["shop", "bank", "slow", "pool"]))
    with model.hang(when=lambda request: request.message == "slow") as hung:
        process = project.start("run", "--parallelism", "1")
        hung.wait(timeout=240)
        assert "[2/4 answered] bank\n" in iter(process.stderr.readline, "")
        process.send_signal(stop)
        Ended(process)
    (run,) = project.json("runs", "list").run
    assert {c["id"]: (c["status"], c["needs"]) for c in run["cases"]} == {
        "shop": ("incomplete", "rescore"),
        "bank": ("incomplete", "rescore"),
    }
    assert run["cases"][0]["turns"][0]["actual_response"] == "shop open"
    assert "No case failed" in project.cli("run", "--failed").err

    model.reset()
    done = project.json("run", "--outdated")

    assert (done.code, set(done.statuses.values())) == (0, {"passed"})
    assert {request.message for request in model.requests} == {"slow", "pool"}


def test_a_cancelled_runs_answers_go_stale_with_what_the_agent_read(project_with, model):
    project = project_with(case("shop"), case("slow"))
    with model.hang(when=lambda request: request.message == "slow"):
        process = project.start("run")
        assert "[1/2 answered] shop\n" in iter(process.stderr.readline, "")
        process.send_signal(signal.SIGINT)
        Ended(process)

    project.write({"notes/unread.txt": "x", "desk_app/status.txt": "closed"})

    error = project.json("rescore", "--case", "shop").cases["shop"]["error"]
    assert error == "The agent has to run again: desk_app/status.txt changed."


def test_a_server_that_dies_costs_only_the_cases_after_it(project_with):
    project = project_with(*map(case, ["shop", "dies", "pool"]))
    project.write({"desk_app/tools.py": tool(f"{DIES}\nfound = 'open'")})

    done = project.json("run", "--parallelism", "1")

    assert done.statuses == {"shop": "passed", "dies": "error", "pool": "error"}


def test_headers_reach_the_agents_server_and_no_output(project_with):
    project = project_with(case("shop"))
    project.write({"desk_app/fast_api_app.py": GUARDED_SERVER})

    done = project.json(
        "run",
        "--header",
        f"Authorization: Bearer {TOKEN}",
        "--header",
        f"Cookie: id={TOKEN[::-1]}; theme=dark",
        "--qps",
        "50",
        "-v",
    )

    assert done.statuses == {"shop": "passed"}
    assert "Welcome, [redacted Authorization] [redacted Cookie]" in done.err
    assert TOKEN not in done.text and TOKEN[::-1] not in done.text
    assert project.json("rescore", "--header", "Authorization: new").statuses == {"shop": "passed"}
    assert "has to run again" in project.cli("rescore", "--header", "X-Tenant: other").out
    assert "--qps=50" in project.cli("run", "--qps", "50", "--print-command").out
    refused = project.cli("run", "--header", TOKEN)
    assert (refused.code, "headers" in refused.err, TOKEN in refused.text) == (2, True, False)
