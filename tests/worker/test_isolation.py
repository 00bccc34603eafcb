"""What one run may and may not do to the next, and to the program that started it."""

import asyncio
import os
import py_compile
import shlex
import sys
from pathlib import Path

import psutil
import pytest

from evalset_lsp import worker
from evalset_lsp.formats.adk.running import workers
from evalset_lsp.formats.interface.job import RunOptions
from tests.formats.adk.running.harness import TRAJECTORY, open_bench
from tests.support.programs import adk_python
from tests.support.results import is_gone
from tests.worker.debugger import Debugger

PRINT_PIDS = "import os; print('pids', os.getpid(), os.getppid())"
START_DETACHED = (
    "import subprocess, sys; sleep = [sys.executable, '-c', 'import time; time.sleep(300)']; "
    "print('detached', subprocess.Popen(sleep, start_new_session=True).pid)"
)
HANG = "import time; time.sleep(300)"


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with open_bench(tmp_path_factory.mktemp("project")) as bench:
        yield bench


@pytest.fixture
def bench(shared):
    return shared.reset()


def printed_numbers(bench, word):
    line = next(line for line in bench.heard.printed.splitlines() if line.startswith(word))
    return [int(number) for number in line.split()[1:]]


def test_an_edit_of_equal_size_and_time_is_seen_despite_bytecode(bench):
    model = bench.agent / "model.py"
    py_compile.compile(model)
    assert "is cancelled" in bench.one().turns[0].actual_response
    before = model.stat()
    bench.edit("app/model.py", "is cancelled", "is withdrawn")
    os.utime(model, ns=(before.st_atime_ns, before.st_mtime_ns))

    assert "is withdrawn" in bench.one().turns[0].actual_response


def test_runs_share_a_worker_but_no_state(bench):
    bench.in_cancel_tool(
        PRINT_PIDS,
        "import google.adk; print('seen', hasattr(google.adk, 'seen'), 'SEEN' in os.environ)",
        "google.adk.seen = os.environ['SEEN'] = '1'",
    )
    bench.one()
    first_run, first_worker = printed_numbers(bench, "pids")
    bench.one()

    assert "seen False False" in bench.heard.printed
    assert is_gone(first_run)
    if sys.platform == "linux":
        assert printed_numbers(bench, "pids")[1] == first_worker


@pytest.mark.skipif(sys.platform != "linux", reason="a spare is still starting elsewhere")
def test_runs_leave_no_descriptor_or_process_behind(bench):
    def held():
        bench.one()
        return psutil.Process().num_fds(), len(psutil.Process().children(recursive=True))

    assert len({held() for _ in range(5)}) == 1


def test_the_agent_sees_its_project_no_input_and_nothing_of_ours(bench):
    bench.write({"shared_code.py": "GREETING = 'from the root'"})
    bench.in_cancel_tool(
        "import os, sys, shared_code; print(shared_code.GREETING, repr(sys.stdin.read()))",
        "print('path', *sys.path)",
        """os.write(1, b'\\n{"event": "done"}\\n\\xff')""",
    )

    assert bench.one().status == "passed"
    assert "from the root ''" in bench.heard.printed
    assert '{"event": "done"}' in bench.heard.printed
    assert str(Path(worker.__file__).parents[2]) not in bench.heard.printed


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("import no_such_package", "No module named 'no_such_package'"),
        ("def broken(:", "SyntaxError"),
        ("raise ValueError('bad setting')", "ValueError: bad setting"),
        ("raise SystemExit('no key')", "SystemExit: no key"),
    ],
)
def test_an_agent_that_cannot_be_imported_names_cause_and_line(bench, source, cause):
    bench.write({"app/tools.py": f"\n{source}\n"})

    run = bench.run()

    assert [case.status for case in run.cases] == ["error"] * 3
    assert run.cases[0].error.startswith(cause)
    assert "failed to import at tools.py:2." in run.cases[0].error


@pytest.mark.parametrize(
    ("statement", "cause"),
    [("os._exit(7)", "exit code 7"), ("os.abort()", "Abort"), ("sys.exit('bye')", "bye")],
)
def test_a_dying_process_keeps_the_finished_cases(bench, statement, cause):
    bench.in_cancel_tool("import os, sys", statement)

    run = bench.run(parallelism=1)

    assert [case.status for case in run.cases] == ["passed", "passed", "error"]
    assert cause in run.cases[2].error


def test_cancelling_ends_the_tree_and_keeps_results_and_worker(bench):
    bench.in_cancel_tool(PRINT_PIDS, START_DETACHED, HANG)
    session = bench.session(parallelism=1)
    bench.heard.on_event = lambda: "detached" in bench.heard.printed and session.cancel()

    run = bench.complete(session.execute())

    assert (run.state, [case.status for case in run.cases]) == ("cancelled", ["passed"] * 2)
    assert is_gone(printed_numbers(bench, "pids")[0])
    assert is_gone(printed_numbers(bench, "detached")[0])
    assert bench.one("search_from_home").status == "passed"
    assert bench.heard.notices == []


def test_what_a_finished_run_left_running_is_ended(bench):
    bench.in_cancel_tool(START_DETACHED)

    assert bench.one().status == "passed"
    assert is_gone(printed_numbers(bench, "detached")[0])


def test_parallelism_decides_whether_cases_overlap(bench):
    slow = 'import asyncio; print("in"); await asyncio.sleep(0.3); print("out")\n    state ='
    bench.edit("app/agent.py", "state =", slow)

    bench.run("search_from_home", "cancel_booking")
    assert bench.heard.printed.split() == ["in", "in", "out", "out"]
    bench.run("search_from_home", "cancel_booking", parallelism=1)
    assert bench.heard.printed.split() == ["in", "out", "in", "out"]


def test_adks_multi_run_rules_decide_a_repeated_case(bench):
    bench.in_cancel_tool("FLIGHTS.append({})", "assert len(FLIGHTS) != 6")
    rules = {"num_runs": 3, "cross_run_criteria": [{"method": "pass_at_k", "k": 1}]}
    config = {"criteria": {TRAJECTORY: 1.0}, "multi_run_config": rules}

    assert bench.one(config=config).status == "error"
    rules["max_crashed_runs"] = 1
    tolerated = bench.one(config=config)
    assert (tolerated.status, tolerated.repetitions.passed) == ("passed", 2)
    assert tolerated.metrics[-1].name.startswith("pass")


def test_the_storage_uri_goes_to_adks_manager(bench, tmp_path):
    bench.one(eval_storage_uri=tmp_path.as_uri())

    assert len(list(tmp_path.rglob("*.evalset_result.json"))) == 1
    assert "Unsupported evals storage URI" in bench.run(eval_storage_uri="nowhere").error


def test_results_survive_when_adk_cannot_save_them(bench):
    bench.write({"app/.adk": "a file in the way"})

    assert bench.one().status == "passed"
    assert any("`adk web` will not show" in notice for notice in bench.heard.notices)


def test_a_debugger_stops_in_a_tool_for_longer_than_the_timeout(bench):
    line = bench.in_cancel_tool("pass")

    async def debug():
        async with Debugger(bench.python) as debugger:
            options = RunOptions(debug_port=await debugger.listen())
            session = bench.session("cancel_booking", options=options, timeout=0.01)
            run = asyncio.create_task(session.execute())
            frame = await debugger.run_to(bench.agent / "tools.py", line)
            value = await debugger.ask("evaluate", expression="flight_id", frameId=frame["id"])
            await debugger.resume()
            return frame, value["result"], await run

    frame, value, run = bench.complete(asyncio.wait_for(debug(), 120))

    assert (frame["name"], frame["line"], value) == ("cancel_booking", line, "'AF007'")
    assert run.succeeded


def test_debugging_without_debugpy_says_how_to_get_it(bench):
    bench.write({"debugpy.py": "raise ImportError"})

    error = bench.run(options=RunOptions(debug_port=1)).error
    assert f"needs debugpy. Install it for {bench.python}" in error


def test_an_interpreter_without_adk_says_how_to_get_it(bench):
    assert "google-adk is not installed" in bench.run(python=Path(sys.executable)).error
    assert "There is no Python at" in bench.run(python=bench.root / "python").error


def test_an_env_file_that_adk_cannot_read_is_named(bench):
    bench.write({"app/.env": "CITY=Zürich".encode("latin-1")})

    assert "cannot load the agent's .env" in bench.run(python=adk_python()).error


def test_a_new_env_file_is_loaded_and_its_values_are_stored_nowhere(bench, monkeypatch):
    monkeypatch.setenv("AIRLINE_TOKEN", "shell-secret-1")
    bench.in_cancel_tool(
        "import os; flight_id = os.environ['AIRLINE'] + ' ' + os.environ['AIRLINE_TOKEN']",
        "print(flight_id, len(flight_id))",
    )
    assert "AIRLINE" in bench.one(python=adk_python()).error
    bench.write({"app/.env": "AIRLINE=file-secret-22\n"})

    result = bench.one(python=adk_python())

    assert "[redacted AIRLINE] [redacted AIRLINE_TOKEN] 29" in bench.heard.printed
    assert "[redacted AIRLINE]" in result.turns[0].actual_response
    stored = [bench.root / ".evalset-lsp/history.sqlite", *bench.agent.glob(".adk/*/*")]
    assert [b"-secret-" in path.read_bytes() for path in stored] == [False] * 3


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere every run has a new worker")
def test_a_new_package_gets_a_new_worker(bench, tmp_path):
    change = f"sys.path.append({str(tmp_path)!r})"
    words = [adk_python(), Path(__file__).with_name("changed_adk.py"), change]
    python = tmp_path / "python"
    python.write_text(f'#!/bin/sh\nshift  # -u\nexec {shlex.join(map(str, words))} "$@"\n')
    python.chmod(0o755)
    bench.in_cancel_tool(PRINT_PIDS)

    def worker_of_a_run():
        assert bench.one(python=python).status == "passed"
        return printed_numbers(bench, "pids")[1]

    outdated = worker_of_a_run()
    assert worker_of_a_run() == outdated
    (tmp_path / "new_package-1.0.dist-info").mkdir()
    assert worker_of_a_run() != outdated


def test_without_fork_a_spare_takes_the_next_run_and_ends_when_idle(bench, monkeypatch, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import threading, time\nprint('start-up noise', end='')\n"
        "threading.Thread(target=time.sleep, args=(600,), daemon=True).start()"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    bench.write({".env": "# calls for a new worker\n"})
    bench.in_cancel_tool(PRINT_PIDS, START_DETACHED)

    def waiting():
        return [p.pid for p in psutil.Process().children() if str(bench.agent) in p.cmdline()]

    assert bench.one().status == "passed"
    assert printed_numbers(bench, "pids")[1] == os.getpid()
    assert is_gone(printed_numbers(bench, "detached")[0])
    (spare,) = waiting()

    monkeypatch.setattr(workers, "IDLE_SECONDS", 0.01)
    assert bench.one().status == "passed"
    assert printed_numbers(bench, "pids")[0] == spare
    bench.complete(asyncio.sleep(0.1))
    assert all(map(is_gone, waiting()))
