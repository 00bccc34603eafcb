"""`import evalset_lsp`, as a script and a notebook use it."""

import asyncio
import inspect
import json
import signal
import subprocess
import sys
import time

import pytest

import evalset_lsp
from tests.ci.harness import answer, as_json, processes_in, python, router, tickets, tries
from tests.formats.uipath.harness import CODED_SET
from tests.support.programs import REPOSITORY
from tests.support.projects import copy_example, write


def test_importing_the_package_imports_nothing_else(tmp_path):
    code = f"""import sys; sys.path.insert(0, {str(REPOSITORY / "server")!r})
before = set(sys.modules); import evalset_lsp; print(*set(sys.modules) - before)"""
    assert python(tmp_path, "-S", "-c", code).stdout == "evalset_lsp\n"


def test_every_name_is_there_and_documented():
    page = (REPOSITORY / "docs/reference.md").read_text()
    for name in evalset_lsp.__all__:
        assert getattr(evalset_lsp, name).__name__ == name
        assert name in dir(evalset_lsp) and f"`{name}" in page
    assert next(iter(inspect.signature(evalset_lsp.run).parameters)) == "paths"
    assert not hasattr(evalset_lsp, "logger")


def test_check_gives_the_rows_of_the_command(tmp_path):
    project = copy_example("adk-mistakes", tmp_path)
    rows = [vars(p) | {"path": p.path.name} for p in evalset_lsp.check(project)]
    assert rows and rows == as_json(project, "check")[1]
    off = dict.fromkeys((row["code"] for row in rows), "off")
    assert evalset_lsp.check(project, rules=off) == []


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: evalset_lsp.check("absent"), "UsageError", "does not exist"),
        (lambda: evalset_lsp.run(repaet=2), "UsageError", 'Did you mean "repeat"'),
        (lambda: evalset_lsp.run(repeat=0), "UsageError", "cannot be used"),
        (lambda: evalset_lsp.run(cases="absent"), "RunError", "has no case 'absent'"),
        (lambda: evalset_lsp.run(outdated=True, failed=True), "UsageError", "neither"),
        (lambda: evalset_lsp.run(baseline="uipath.json"), "HistoryError", "is not a run"),
        (lambda: evalset_lsp.run(accept_weaker=True), "UsageError", "with a `baseline`"),
        (lambda: evalset_lsp.run(model="other"), "RunError", "modelSettings"),
        (lambda: evalset_lsp.compare(), "HistoryError", "no run"),
    ],
)
def test_misuse_raises_and_runs_nothing(tmp_path, monkeypatch, call, error, words):
    monkeypatch.chdir(project := router(tmp_path, "a"))
    with pytest.raises(getattr(evalset_lsp, error), match=words):
        call()
    assert (tries(project), evalset_lsp.history()) == ({}, [])


def test_from_a_script_and_then_inside_an_event_loop(tmp_path):
    project, seen = router(tmp_path, "a", "b"), []
    first = evalset_lsp.run(project, label="first", on_case=seen.append)
    assert first.succeeded and {case.id for case in seen} == {"a", "b"}

    async def notebook():
        answer(project, b=["sales"])
        second = evalset_lsp.run(project / CODED_SET, cases=["b"], on_case=lambda case: 1 / 0)
        write(project, {CODED_SET: json.dumps(tickets("a", "b")).replace("billing", "sales")})
        async with evalset_lsp.Runner() as runner:
            return second, await runner.rescore(project, cases=["b"], offline=True)

    second, rescored = asyncio.run(notebook())

    assert [(c.id, c.status) for c in second.cases + rescored.cases] == [
        ("b", "failed"),
        ("b", "passed"),
    ]
    assert tries(project) == {"b": 1}
    assert [r.run_id for r in evalset_lsp.history(project, limit=2)] == [
        rescored.run_id,
        second.run_id,
    ]
    comparison = evalset_lsp.compare("first", second, path=project)
    assert [case.id for case in comparison.regressions] == ["b"]
    assert comparison.inputs_changed == ["files outside the project"]
    assert not processes_in(tmp_path)


def test_ctrl_c_ends_the_run_and_its_processes(tmp_path):
    answer(project := router(tmp_path, "a"), a=["hang"])
    code = """import evalset_lsp, psutil
try: evalset_lsp.run()
except KeyboardInterrupt: print(evalset_lsp.history()[0].state, psutil.Process().children())"""
    with subprocess.Popen(
        [sys.executable, "-c", code], cwd=project, stdout=subprocess.PIPE
    ) as script:
        while not tries(project) and script.poll() is None:
            time.sleep(0.05)
        script.send_signal(signal.SIGINT)
        assert script.communicate(timeout=60)[0] == b"cancelled []\n"
