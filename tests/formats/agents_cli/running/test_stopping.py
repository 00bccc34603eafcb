"""Cancel, timeout, and two runs at once."""

import signal

import psutil

from tests.ci.harness import processes_in
from tests.formats.agents_cli.running.harness import Ended, case
from tests.support.results import is_gone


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
    assert any("agents_cli_server" in " ".join(each.cmdline()) for each in family)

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
