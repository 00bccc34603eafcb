"""`run` and `runs` as a shell uses them, on the example and real ADK."""

import json
import signal
import subprocess
from xml.etree import ElementTree

import psutil
import pytest

from tests.support.programs import EVALSET_LSP, adk_python, warm_evalset_lsp
from tests.support.projects import copy_example
from tests.support.results import is_gone

SET = "tests/eval/evalsets/booking.evalset.json"


def cli(project, *arguments):
    return subprocess.run(
        [warm_evalset_lsp(), *arguments], cwd=project, capture_output=True, text=True
    )


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new))


def test_run_fix_rerun_and_look_back(tmp_path):
    project = copy_example("adk-travel", tmp_path)
    run = ("run", SET, "--python", adk_python())
    edit(project / SET, '"seats": 2', '"seats": 3')

    first = cli(project, *run, "--format", "html", "-o", "report.html")
    assert "<h1>✗ 2/3 passed · 1 failed</h1>" in (project / "report.html").read_text()
    assert first.returncode == 1, first.stderr
    assert 'Turn 2: Argument "seats" of "book_flight" was 2; expected 3.' in first.stdout
    assert "✗ 2/3 passed · 1 failed" in first.stdout
    assert "[3/3]" in first.stderr

    edit(project / SET, '"seats": 3', '"seats": 2')
    second = cli(project, *run, "--failed", "--format", "json")
    result = json.loads(second.stdout)
    assert second.returncode == 0
    assert [(c["id"], c["status"]) for c in result["cases"]] == [("search_then_book", "passed")]
    assert "nothing to run" in cli(project, *run, "--failed").stderr

    listed = json.loads(cli(project / "app", "runs", "list", "--format", "json").stdout)
    assert [len(each["cases"]) for each in listed] == [1, 3]
    assert (
        "improved (case edited)" in cli(tmp_path, "runs", "compare", "--path", project / SET).stdout
    )
    shown = cli(project, "runs", "show", listed[1]["run_id"][:6], "--only-failed", "-v").stdout
    assert '+ book_flight(flight_id="BA178", seats=2)' in shown
    assert "search_from_home" not in shown
    assert json.loads(cli(project, "runs", "export").stdout) == result
    cli(project, "runs", "export", "--format", "csv", "-o", "out.csv")
    assert len((project / "out.csv").read_text().splitlines()) == 3


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_run_keeps_its_results_and_leaves_no_process(tmp_path, number):
    project = copy_example("adk-travel", tmp_path)
    last_line = '    return {"flight_id": flight_id, "cancelled"'
    edit(project / "app/tools.py", last_line, f"    import time; time.sleep(300)\n{last_line}")
    command = [
        EVALSET_LSP,
        "run",
        SET,
        "--python",
        adk_python(cold=number == signal.SIGKILL),
        "--parallelism=1",
        "--format=junit",
    ]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}

    with subprocess.Popen(command, cwd=project, **pipes) as process:
        next(line for line in process.stderr if b"[2/3]" in line)
        descendants = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(number)
        junit, _ = process.communicate()

    assert descendants
    assert all(is_gone(each.pid) for each in descendants)
    state = "cancelled" if number == signal.SIGINT else "interrupted"
    assert f"2/3 passed · 1 not run · run {state}" in cli(project, "runs", "list").stdout
    if number == signal.SIGINT:
        assert (process.returncode, ElementTree.fromstring(junit).get("errors")) == (1, "1")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", SET], "google-adk is not installed"),
        (["run", SET, "--case", "nope"], "has no case"),
        (["run", "missing.json"], "Cannot read"),
        (["run", "tests/eval/eval_config.json"], "cannot be run"),
        (["runs", "show"], "There is no run"),
        (["runs", "compare", "abc"], 'No run "abc"'),
    ],
)
def test_what_cannot_start_exits_with_2(tmp_path, arguments, message):
    done = cli(copy_example("adk-travel", tmp_path), *arguments)

    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
