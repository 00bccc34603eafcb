"""`evalset-lsp run`, on the real `uipath eval`."""

import asyncio
import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import pytest

from evalset_lsp.engine.engine import Engine
from evalset_lsp.engine.execution import Execution
from evalset_lsp.formats.interface.job import RunOptions
from evalset_lsp.formats.uipath.rules.examples import (
    BILLING,
    coded_case,
    coded_evaluator,
    low_code_case,
    low_code_evaluator,
)
from evalset_lsp.formats.uipath.running import steps
from evalset_lsp.worker.uipath.spans import STEPS
from tests.formats.uipath.harness import (
    AGENT,
    CODED_SET,
    coded_project,
    low_code_project,
    uipath_python,
)
from tests.support.checking import Checked
from tests.support.jobs import execute, with_engine
from tests.support.programs import adk_python, warm_evalset_lsp
from tests.support.projects import copy_example, write
from tests.support.results import Listener, is_gone
from tests.worker.debugger import Debugger

SECRET = "hunter2-" + "x" * 300
MOODY_AGENT = AGENT | {
    ".env": f"SERVICE_TOKEN={SECRET}\n",
    "main.py": """
        import os, time
        from pydantic import BaseModel

        class Ticket(BaseModel):
            ticket: str

        def main(given: Ticket) -> dict:
            print("using", os.environ["SERVICE_TOKEN"])
            if given.ticket == "crash":
                raise ValueError("refused " + os.environ["SERVICE_TOKEN"])
            if given.ticket == "die":
                os._exit(0)
            if given.ticket == "hang":
                open("pid", "w").write(str(os.getpid()))
                time.sleep(600)
            if given.ticket == "flaky" and not os.path.exists("once"):
                open("once", "w").close()
                return {"team": "sales"}
            return {"team": "billing", "notes": "a\\nb"}
    """,
}


def cli(folder, *arguments, **environment):
    return subprocess.run(
        [warm_evalset_lsp(), *arguments],
        cwd=folder,
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )


def run(path, *flags, **environment):
    """From outside the project, which must not matter."""
    flags = ("--python", uipath_python(), "--format", "json", *flags)
    return cli(path.parent, "run", path, *flags, **environment)


def cases(done):
    return {case["id"]: case for case in json.loads(done.stdout)["cases"]}


def scores(case):
    return {each["name"]: each["score"] and round(each["score"], 2) for each in case["metrics"]}


def ticket(text, **fields):
    return coded_case(id=text, name=text, inputs={"ticket": text}, **fields)


def test_the_coded_example_passes_and_a_stricter_threshold_fails_it(tmp_path):
    project = copy_example("uipath-coded", tmp_path / "é and space")
    done = run(project / CODED_SET)
    refund, crash = cases(done).values()
    assert (done.returncode, refund["status"], crash["status"]) == (0, "passed", "passed")
    assert scores(refund) == {"team": 1, "tools": 1, "brevity": 1}
    assert refund["metrics"][2]["reason"] == "The reply has 7 words."
    assert "┃" not in done.stderr and "No storage" not in done.stderr

    done = run(project / CODED_SET, "--threshold", "0.99", "--case", "enterprise-crash")
    (crash,) = cases(done).values()
    assert (done.returncode, crash["status"]) == (1, "failed")
    assert [(m["status"], m["threshold"]) for m in crash["metrics"]] == [
        ("passed", 0.99),
        ("failed", 0.99),
    ]
    assert "regressed" in cli(project, "runs", "compare").stdout


def test_the_low_code_example_is_scored_from_0_to_1(tmp_path):
    project = copy_example("uipath-low-code", tmp_path)
    done = run(project / "evals/eval-sets/expenses.json", "--parallelism", "2")
    assert done.returncode == 0
    assert [(c["name"], c["status"], scores(c)) for c in cases(done).values()] == [
        ("Taxi", "passed", {"Category": 1, "Similarity": 1}),
        ("Lunch", "passed", {"Category": 1, "Similarity": 0.88}),
    ]


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """One run with a case for each way that a case can end."""
    root = tmp_path_factory.mktemp("mixed")
    evaluators = [
        coded_evaluator(targetOutputKey="team"),
        coded_evaluator("lines", targetOutputKey="notes", lineByLineEvaluator=True),
        coded_evaluator("judge", "llm-judge-output-semantic-similarity", model="m"),
        coded_evaluator("absent", targetOutputKey="x"),
        low_code_evaluator(id="old", targetOutputKey="team"),
    ]

    def scored_by(name, output, **more):
        return ticket(name, evaluationCriterias={name: {"expectedOutput": output, **more}})

    path = coded_project(
        root,
        ticket("crash"),
        ticket("-it's 😀"),
        coded_case(id="input", inputs={"ticket": 1}),
        ticket("criteria", evaluationCriterias={"exact": {"expectedOuput": BILLING}}),
        ticket("unscored", evaluationCriterias={}),
        scored_by("lines", {"notes": "a\nc"}),
        scored_by("judge", BILLING),
        scored_by("absent", {"x": 1}),
        scored_by("old", BILLING, expectedAgentBehavior=""),
        ticket("left out"),
        evaluators=evaluators,
        beside=MOODY_AGENT,
    )
    ids = [case["id"] for case in json.loads(path.read_text())["evaluations"]][:-1]
    return root, run(path, *(f"--case={each}" for each in reversed(ids)))


def test_each_case_gets_its_own_result(mixed):
    assert [(key, case["status"], scores(case)) for key, case in cases(mixed[1]).items()] == [
        ("crash", "error", {}),
        ("-it's 😀", "passed", {"exact": 1}),
        ("input", "error", {}),
        ("criteria", "error", {}),
        ("unscored", "incomplete", {}),
        ("lines", "scored", {"lines": 0.5}),
        ("judge", "incomplete", {"judge": None}),
        ("absent", "incomplete", {"absent": None}),
        ("old", "passed", {"old": 1}),
    ]
    assert mixed[1].returncode == 1


def test_each_error_names_its_cause(mixed):
    root, found = mixed[0], cases(mixed[1])
    assert found["crash"]["error"] == "ValueError: refused [redacted SERVICE_TOKEN]"
    assert found["crash"]["error_at"] == {"path": str(root / "main.py"), "line": 11}
    assert "ticket: Input should be a valid string" in found["input"]["error"]
    assert 'Did you mean "expectedOutput"?' in found["criteria"]["error"]
    assert "uipath auth" in found["judge"]["metrics"][0]["advice"]
    assert found["absent"]["metrics"][0]["reason"] == 'The agent\'s output has no "x".'
    assert found["lines"]["metrics"][0]["reason"] == "line 2: expected c, got b"


def test_no_part_of_a_secret_is_shown_or_stored(mixed):
    root, done = mixed
    stored = b"".join(path.read_bytes() for path in (root / ".evalset-lsp").iterdir())
    assert "using [redacted SERVICE_TOKEN]" in done.stderr
    for part in ("hunter2", "x" * 20):
        assert part not in done.stdout + done.stderr and part.encode() not in stored


def test_low_code_full_marks_for_nothing_are_not_a_score(tmp_path):
    evaluators = [
        low_code_evaluator(id="exact", targetOutputKey="x"),
        low_code_evaluator(0, 6, id="similar", targetOutputKey="x"),
        low_code_evaluator(id="lines", targetOutputKey="notes", lineByLineEvaluation=True),
    ]
    given = {"notes": "a\nc"}
    listed = [
        low_code_case(id="neither", name="a", expectedOutput=given),
        low_code_case(id="expected", name="b", expectedOutput=given | {"x": 1}),
    ]
    path = low_code_project(tmp_path, *listed, evaluators=evaluators, beside=MOODY_AGENT)
    neither, expected = cases(run(path, "--threshold", "0.5")).values()
    assert scores(neither) == {"exact": None, "similar": None, "lines": 0.5}
    assert scores(expected) == {"exact": None, "similar": 0, "lines": 0.5}
    assert (neither["status"], expected["status"]) == ("incomplete", "failed")
    assert "full marks without comparing" in neither["metrics"][0]["reason"]


def test_repetitions_are_averaged(tmp_path):
    evaluators = [coded_evaluator(targetOutputKey="team")]
    path = coded_project(tmp_path, ticket("flaky"), evaluators=evaluators, beside=MOODY_AGENT)
    case = cases(run(path, "--repeat", "2", "--threshold", "0.8"))["flaky"]
    assert case["status"] == "failed"
    assert [each["passed"] for each in case["repetitions"].pop("tries")] == [False, True]
    assert case["repetitions"] == {"total": 2, "passed": 1, "decided_by": "the mean"}
    assert (case["metrics"][0]["score"], case["metrics"][0]["scores"]) == (0.5, [0, 1])


def test_among_several_entry_points_one_must_be_named(tmp_path):
    functions = {"main": "main.py:main", "-other": "other.py:main"}
    beside = {"uipath.json": {"functions": functions}, "other.py": "def main(): return {'a': 1}"}
    path = coded_project(tmp_path, beside=AGENT | beside)
    assert "several entry points (main, -other)" in run(path).stderr
    assert 'Did you mean "main"?' in run(path, "--entrypoint", "mainn").stderr
    assert cases(run(path, "--entrypoint=-other"))["refund"]["actual_output"] == {"a": 1}


@pytest.mark.parametrize(
    ("text", "beside", "words"),
    [
        ("die", {}, "ended before this case did (exit code 0)"),
        ("a", {"main.py": "import no_such_module"}, "No module named 'no_such_module'"),
    ],
)
def test_an_agent_that_takes_the_run_down_is_an_error(tmp_path, text, beside, words):
    done = run(coded_project(tmp_path, ticket(text), beside=MOODY_AGENT | beside))
    assert (done.returncode, cases(done)[text]["status"]) == (1, "error")
    assert words in cases(done)[text]["error"]


@pytest.mark.parametrize(
    ("project", "words"),
    [
        ({"beside": AGENT, "evaluatorRefs": ["exact.json"]}, "A ref must be an evaluator's `id`"),
        ({"beside": AGENT, "name": 1}, "evaluations/eval-sets/smoke.json"),
        ({}, "finds no entry point"),
        ({"beside": {"agent.json": {}}}, "cannot run a low-code agent"),
        ({"beside": {"Main.flow": "{}"}}, "Maestro flow"),
        ({"beside": {"evaluations/evaluators/b.json": "{,"}}, "b.json, line 1"),
        ({"evaluations": [coded_case()] * 2}, '2 cases have the id "refund"'),
    ],
)
def test_a_run_that_cannot_start_says_why(tmp_path, project, words):
    done = run(coded_project(tmp_path, **project))
    assert done.returncode == 2
    assert words in done.stderr.splitlines()[-1]


def test_a_missing_or_broken_install_is_named(tmp_path):
    path = coded_project(tmp_path / "project", beside=AGENT)
    assert "uipath is not installed" in run(path, "--python", sys.executable).stderr
    assert "There is no Python at" in run(path, "--python", tmp_path / "python").stderr
    # As in opentelemetry-sdk 1.46.
    removal = "import opentelemetry.sdk._logs as logs; del logs.LoggingHandler"
    write(tmp_path, {"site/sitecustomize.py": removal})
    done = run(path, PYTHONPATH=str(tmp_path / "site"))
    assert done.returncode == 2
    assert re.search("install .*'opentelemetry-sdk<1.46'", done.stderr.splitlines()[-1])


def job_for(path, options=None, **settings):
    file = Checked(path, python=str(uipath_python()), **settings).file
    return file.running.job(options or RunOptions())


def test_a_cancel_keeps_the_finished_cases_and_leaves_no_process_or_copy(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(write(tmp_path / "temporary", {"kept": ""})))
    tickets = map(ticket, ["first", "hang", "last"])
    path, pid = coded_project(tmp_path, *tickets, beside=MOODY_AGENT), tmp_path / "pid"
    heard = Listener()

    async def cancel_once_hanging(engine):
        session = engine.session([job_for(path)], heard)
        running = asyncio.create_task(engine.execute(session))
        while not (heard.results and pid.exists() and pid.read_text()):
            await asyncio.sleep(0.05)
        session.cancel()
        return await running

    ended = with_engine(cancel_once_hanging)

    assert (ended.state, [(c.id, c.status) for c in ended.cases]) == (
        "cancelled",
        [("first", "failed")],
    )
    assert is_gone(int(pid.read_text()))
    assert [each.name for each in (tmp_path / "temporary").iterdir()] == ["kept"]
    (tmp_path / "main.py").write_text((tmp_path / "main.py").read_text() + "# edited")
    stale = cli(tmp_path, "rescore", "--case", "first", "--python", uipath_python())
    assert "has to run again: main.py changed." in stale.stdout


def test_a_timeout_stops_only_the_case_that_hangs_and_keeps_its_trace(tmp_path, monkeypatch):
    hanging = """
        import time
        from uipath.tracing import traced

        @traced(span_type="tool")
        def wait():
            time.sleep(600)

        def main(given: dict) -> dict:
            if given["ticket"] == "hang":
                wait()
            return {"team": "billing"}
    """
    listed = map(ticket, ["first", "hang", "last"])
    path = coded_project(tmp_path, *listed, beside=AGENT | {"main.py": hanging})
    real, skipped, stepped = time.monotonic, [0], Execution.stepped
    monkeypatch.setattr(time, "monotonic", lambda: real() + skipped[0])

    def let_time_pass(*arguments):
        stepped(*arguments)
        skipped[0] = 700

    monkeypatch.setattr(Execution, "stepped", let_time_pass)

    async def until_the_end():
        async with Engine() as engine:
            return await engine.execute(engine.session([job_for(path)]))

    ended = asyncio.run(until_the_end())

    assert ended.state == "timed_out"
    assert [c.status for c in ended.cases] == ["passed", "incomplete", "passed"]
    assert [(step.kind, step.name) for step in ended.cases[1].trace] == [("call", "wait")]


def test_a_process_that_dies_costs_only_the_cases_that_it_had_not_finished(tmp_path):
    done = run(coded_project(tmp_path, *map(ticket, ["first", "die", "last"]), beside=MOODY_AGENT))

    assert [each["status"] for each in cases(done).values()] == ["failed", "error", "error"]
    assert "[1/3]" in done.stderr


def test_a_crash_after_the_last_case_fails_the_run(tmp_path):
    path = coded_project(tmp_path / "project", beside=AGENT)
    breaking = "import uipath.eval.runtime.runtime as r; r.compute_evaluator_scores = None"
    write(tmp_path, {"site/sitecustomize.py": breaking})

    done = run(path, PYTHONPATH=str(tmp_path / "site"))

    ended = json.loads(done.stdout)
    assert (done.returncode, ended["state"], len(ended["cases"])) == (1, "failed", 1)
    assert "not callable" in ended["error"]


def test_each_case_is_reported_as_uipaths_own_file_has_it(tmp_path, monkeypatch):
    path = coded_project(tmp_path, ticket("first"), ticket("crash"), beside=MOODY_AGENT)
    files, reported = [], []
    monkeypatch.setattr(steps, "written_json", lambda p: files.append(json.loads(p.read_bytes())))
    monkeypatch.setattr(Execution, "case_finished", lambda _, r, e=None, **__: reported.append(e))

    execute(job_for(path))

    theirs = [each | {STEPS: []} for each in files[0]["evaluationSetResults"]]
    assert [each["behaviour"][0] for each in reported[:2]] == theirs


def test_model_settings_are_applied_by_id_and_an_unknown_id_is_refused(tmp_path):
    entries = [{"id": "cheap", "modelName": "small-model", "temperature": 0}]
    spy = """
        from uipath.functions import UiPathFunctionsRuntimeFactory as Factory
        new_runtime = Factory.new_runtime
        async def telling(self, *arguments, **options):
            print("settings:", options.get("settings"))
            return await new_runtime(self, *arguments, **options)
        Factory.new_runtime = telling
    """
    path = coded_project(tmp_path / "project", beside=AGENT, modelSettings=entries)
    write(tmp_path, {"site/sitecustomize.py": spy})

    done = run(path, "--model-settings-id", "cheap", PYTHONPATH=str(tmp_path / "site"))

    assert "settings: {'model': 'small-model', 'temperature': 0.0}" in done.stderr
    usual = cli(path.parent, "rescore", path, "--python", uipath_python())
    assert "has to run again" in usual.stdout
    refused = run(path, "--model-settings-id", "chep")
    assert (refused.returncode, 'Did you mean "cheap"' in refused.stderr) == (2, True)


def test_a_debugger_stops_in_the_agent(tmp_path, monkeypatch):
    path = coded_project(tmp_path / "project", beside=MOODY_AGENT)
    assert "needs debugpy" in execute(job_for(path, RunOptions(debug_port=1))).error
    # UiPath's environment borrows debugpy from ADK's.
    (debugpy,) = Path(adk_python()).parents[1].glob("lib/*/site-packages/debugpy")
    (tmp_path / "debugpy").symlink_to(debugpy)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))

    async def debug(engine):
        async with Debugger(adk_python()) as debugger:
            session = engine.session(
                [job_for(path, RunOptions(debug_port=await debugger.listen()), timeout=0.01)]
            )
            running = asyncio.create_task(session.execute())
            frame = await debugger.run_to(tmp_path / "project/main.py", 10)
            await debugger.resume()
            return frame["name"], (await running).cases[0].status

    assert with_engine(debug) == ("main", "failed")
