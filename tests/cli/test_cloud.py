"""`cloud` and `run --cloud`, against a fake `uip`."""

import csv
import json
import os
import signal
import subprocess

import pytest

from evalset_lsp.formats.interface import cloud
from tests.formats.uipath.cloud.harness import (
    OLDER,
    ROWS,
    RUN,
    SET,
    SET_ID,
    SOLUTION,
    STARTED,
    FakeUip,
    case,
    envelope,
    eval_set,
    failure,
    project,
    row,
    status,
    success,
    summary,
)
from tests.formats.uipath.manage.harness import HOSTILE, answer, cli
from tests.support.programs import EVALSET_LSP
from tests.support.projects import copy_example, write

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the fake uip is a script with a #! line")
DEFAULT = ("--set", "default")
WAIT = ("cloud", "start", *DEFAULT, "--wait")


@pytest.fixture
def agent(tmp_path):
    return project(tmp_path / "solution")


@pytest.fixture(autouse=True)
def uip(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setattr(cloud, "_FIRST_PAUSES", (0,) * 5)
    return FakeUip(tmp_path / "bin")


def outcomes(run):
    return [(c["id"], c["status"], [m["score"] for m in c["metrics"]]) for c in run["cases"]]


def unmarked(folder, *arguments):
    """The JSON of a command whose cases have no pass mark."""
    done = cli(folder, *arguments, "--format", "json")
    assert done.exit_code == 1
    return json.loads(done.stdout)


SCORED = [("c1", "scored", [0.95]), ("c2", "scored", [0.4])]


def test_a_run_is_started_polled_and_kept(agent, uip):
    uip.script(status=[status("pending"), status("running"), status("running"), status()])

    done = cli(agent.parent, "run", SET, "--cloud", "--format", "json")

    run = json.loads(done.stdout)
    assert (done.exit_code, outcomes(run)) == (1, SCORED)
    assert run["cases"][1]["metrics"][0]["reason"] == "Too curt."
    assert (run["cases"][0]["tokens"], run["cases"][0]["seconds"]) == (320, 1.8)
    assert "sends no trace" in run["notices"][0] and not run["cases"][0]["trace"]
    assert "as you last uploaded it" in done.stderr
    assert done.stderr.count(f"Cloud run {RUN}: running") == 1
    assert [call["action"] for call in uip.calls] == ["start", *["status"] * 4, "results"]
    started = uip.calls[0]
    assert (started["set"], started["solution_id"], started["path"]) == (
        SET_ID,
        SOLUTION,
        str(agent),
    )
    assert answer(agent, "runs", "export") == run
    assert unmarked(agent, "cloud", "results", RUN, *DEFAULT) == run
    assert len(answer(agent, "runs", "list")) == 1


def test_a_threshold_decides_the_exit_code(agent):
    done = cli(agent, *WAIT, "--threshold", "0.5")

    assert done.exit_code == 1
    assert "1/2 passed · 1 failed" in done.stdout
    assert "Too curt." in done.stdout


@pytest.mark.parametrize(("score", "outcome"), [(1, (0, "passed")), (0, (1, "failed"))])
def test_a_yes_or_no_evaluator_needs_no_threshold(agent, uip, score, outcome):
    (evaluator,) = agent.glob("evals/evaluators/*.json")
    evaluator.write_text(json.dumps(json.loads(evaluator.read_text()) | {"category": 0, "type": 1}))
    rows = [row(name, f"semantic: {score}") for name in ("greeting", "farewell")]
    uip.script(results=success("Results", rows))

    done = cli(agent, *WAIT, "--format", "json")

    assert (done.exit_code, json.loads(done.stdout)["cases"][0]["status"]) == outcome


PERCENT = [row("farewell", "semantic: 40", Score=40), row("greeting", "semantic: 95", Score=95)]
NOISE = 'Update available {soon}\n{"level": "info"}\n'


@pytest.mark.parametrize(
    "script",
    [
        {"results": {"stdout": envelope("Results", ROWS)}},  # without `Result`
        {"results": success("Results", {"Results": ROWS})},
        {"results": success("Results", PERCENT)},
        {"results": {"stdout": NOISE + envelope("Results", ROWS, Log="x") + NOISE, "stderr": "x"}},
        {"status": [success("Status", summary(number)) for number in (0, "1", 2)]},
        {"status": [failure("TimeoutError", "Slow", 4), failure("Failure", "502", 1), status()]},
        {
            "start": {
                "stdout": envelope("Started", STARTED).strip()
                + envelope("Completed", summary())
                + envelope("Results", ROWS)
            }
        },
    ],
)
def test_every_documented_form_gives_the_same_scores(agent, uip, script):
    uip.script(**script)

    assert outcomes(unmarked(agent, *WAIT)) == SCORED


@pytest.mark.parametrize("exit_code", [0, 1])
def test_a_failed_run_fails_whatever_uip_exits_with(agent, uip, exit_code):
    crash = row("farewell", "semantic: 0", Status="failed", Error="Tool raised")
    results = success("Results", [crash, row("greeting")], exit=exit_code)
    uip.script(status=status("failed", exit=exit_code), results=results)

    done = cli(agent, *WAIT, "--output", "json")

    run = json.loads(done.stdout)
    assert (done.exit_code, run["state"]) == (1, "failed")
    assert outcomes(run) == [SCORED[0], ("c2", "error", [])]
    assert cli(agent, "cloud", "status", RUN, *DEFAULT).exit_code == 1


NEWER = {"ErrorCode": "auth", "Retry": "no"}


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ({"start": failure("AuthenticationError", "HTTP 403", 2, **NEWER)}, "Run `uip login`"),
        ({"start": {"exit": 2}}, "Run `uip login`"),
        ({"start": failure("Failure", "Not logged in.", 1)}, "Run `uip login`"),
        ({"start": failure("Failure", "SolutionStorage.json not found", 1)}, "not in Studio Web"),
        ({"start": failure("ConfigError", "Bad tenant", 1)}, "(ConfigError). uip said: Bad tenant"),
        ({"start": failure("ValidationError", "HTTP 422", 3)}, "HTTP 422 See --help."),
        ({"start": failure("TimeoutError", "Slow", 4)}, "(TimeoutError)"),
        ({"start": {"exit": 130}}, "was cancelled"),
        ({"start": {"stderr": "error: unknown command 'eval'", "exit": 1}}, "Update it"),
        ({"start": {"stderr": "Boom \x1b[2J", "exit": 7}}, "(exit code 7). uip said: Boom \\x1b"),
        ({"start": {"stdout": '{"Code": "AgentEvalRunSta'}}, "did not answer as documented"),
        ({"start": success("Started", {"EvalSetRunId": "--help"})}, "not the id of a cloud run"),
        ({"status": failure("AuthenticationError", "Expired", 2)}, f"cloud results {RUN}"),
        ({"status": failure("Failure", "HTTP 502", 1)}, f"does not stop the cloud run {RUN}"),
        ({"status": status("failed"), "results": success("Results", [])}, "exist only here"),
    ],
)
def test_each_failure_has_its_own_message(agent, uip, script, message):
    uip.script(**script)

    done = cli(agent, *WAIT)

    assert (done.exit_code, done.stdout) == (2, "")
    assert message in done.stderr
    assert [call["action"] for call in uip.calls].count("start") == 1


def test_what_cannot_start_never_calls_uip(agent, uip, tmp_path):
    def message(folder, *arguments):
        done = cli(folder, *arguments)
        assert (done.exit_code, uip.calls) == (2, [])
        return done.stderr

    assert "whole sets only" in message(agent.parent, "run", SET, "--cloud", "--case", "c1")
    assert "is no program" in message(agent, *WAIT, "--uip", "absent/uip")
    assert "not the id" in message(agent, "cloud", "status", *DEFAULT, "--", "--help")
    travel = copy_example("adk-travel", tmp_path)
    assert "no UiPath eval set" in message(travel, "cloud", "list", "--set", "booking")
    write(agent.parent, {SET: eval_set(case("c1", "a"), id="x&calc")})
    batch = uip.path.rename(uip.path.with_suffix(".cmd"))
    assert "for a command" in message(agent, *WAIT, "--uip", batch)
    assert "not on PATH" in message(agent, *WAIT)


def test_the_solution_comes_from_the_flag_the_project_or_the_folder_above(agent, uip):
    def solution(*flags):
        assert answer(agent, "cloud", "start", *DEFAULT, *flags)["cloud_run_id"] == RUN
        return uip.calls[-1].get("solution_id")

    assert solution() == SOLUTION
    write(agent, {"SolutionStorage.json": {"SolutionId": "inner"}})
    assert solution() == "inner"
    assert solution("--solution-id=-given") == "-given"
    for folder in (agent, agent.parent):
        (folder / "SolutionStorage.json").unlink()
    assert solution() is None  # newer releases need none
    assert {call["action"] for call in uip.calls} == {"start"}


def test_names_stay_text_and_secrets_stay_out(agent, uip):
    secret = "s3cr3t-t0ken-value"
    files = {
        SET: eval_set(case("c1", HOSTILE), name=HOSTILE),
        SET.replace("default", "copy"): eval_set(name="copy"),
        "agent/.env": f"UIPATH_ACCESS_TOKEN={secret}\n",
    }
    write(agent.parent, files)
    uip.script(results=success("Results", [row(HOSTILE, Error=f"Bearer {secret} \x1b[2J")]))

    done = cli(agent, "cloud", "start", f"--set={HOSTILE}", "--wait", "--log-level", "debug")

    assert (uip.calls[0]["set"], uip.calls[0]["log_level"]) == (HOSTILE, "debug")
    assert "Bearer [redacted UIPATH_ACCESS_TOKEN] \\x1b[2J" in done.stdout
    assert "this file has 1" in done.stderr
    assert secret.encode() not in (agent / ".evalset-lsp/history.sqlite").read_bytes()
    uip.script(list={"stderr": f"token {secret}", "exit": 1})
    assert secret not in cli(agent, "cloud", "list", "--set", "copy").stderr


def test_a_timeout_says_that_the_run_goes_on(agent, uip):
    uip.script(status=status("running", sleep=60))

    waited = cli(agent, *WAIT, "--timeout", "2")
    polled = cli(agent, "cloud", "status", RUN, *DEFAULT, "--wait", "--timeout", "0.1")

    assert (waited.exit_code, polled.exit_code) == (1, 1)
    for text in (waited.stdout, polled.stderr):
        assert "Stopped waiting after" in text
        assert f"does not stop the cloud run {RUN}" in text


def test_ctrl_c_says_so_too(agent, uip):
    uip.script(status=status("running"))
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}

    with subprocess.Popen([EVALSET_LSP, *WAIT], cwd=agent, text=True, **pipes) as process:
        next(line for line in process.stderr if ": running" in line)
        process.send_signal(signal.SIGINT)
        printed, _ = process.communicate()

    assert process.returncode == 1
    assert f"does not stop the cloud run {RUN}" in printed


def test_results_fetched_later_are_stale_if_the_files_are_newer(agent, uip):
    fresh, old = (unmarked(agent, "cloud", "results", each, *DEFAULT) for each in (RUN, OLDER))

    assert (outcomes(fresh), fresh["cases"][0]["stale_reason"]) == (SCORED, None)
    assert "default.json was saved after" in old["cases"][0]["stale_reason"]
    assert len(answer(agent, "runs", "compare")["cases"]) == 2


def test_an_unfinished_run_is_shown_but_not_kept(agent, uip):
    uip.script(status=status("running"), results=success("Results", ROWS[1:]))

    done = cli(agent, "cloud", "results", RUN, *DEFAULT)

    assert done.exit_code == 1
    assert "has not finished this case" in done.stdout
    assert answer(agent, "runs", "list") == []


def test_results_can_be_narrowed_and_exported(agent, uip):
    results = ("cloud", "results", RUN, *DEFAULT)
    assert "No pass mark is set for 2 cases" in cli(agent, *results, "--only-failed").stdout
    assert "Too curt." not in cli(agent, *results).stdout
    assert "Too curt." in cli(agent, *results, "--verbose").stdout
    uip.script(only_failed=success("Results", [row("farewell", "exact: false")]))

    as_csv = unmarked(agent, *results, "--only-failed", "--export-format", "csv")
    as_json = unmarked(agent, *results, "--export-format", "json")

    [line] = csv.DictReader((agent / as_csv["file"]).read_text().splitlines())
    assert (line["name"], line["score"], as_csv["records"]) == ("farewell", "0.4", 1)
    assert as_json["file"].startswith("eval-results-")
    assert outcomes(json.loads((agent / as_json["file"]).read_text())) == SCORED


def test_status_list_and_compare(agent, uip):
    shown = cli(agent, "cloud", "status", RUN, *DEFAULT).stdout
    assert shown == f"Cloud run {RUN}: completed · score 0.86 · semantic 0.90 · 42.5 s\n"
    listed = answer(agent, "cloud", "list", *DEFAULT)
    assert [(each["cloud_run_id"], each["score"]) for each in listed] == [(RUN, 0.86), (OLDER, 0.8)]

    table = cli(agent, "cloud", "compare", RUN, "--compare-to", OLDER, *DEFAULT).stdout

    assert [line.split() for line in table.splitlines()[3:]] == [
        ["greeting", "1.00", "0.90", "+0.10", "completed", "completed"],
        ["farewell", "1.00", "-", "-", "completed", "-"],
        ["Whole", "set", "0.86", "0.80", "+0.06", "completed", "completed"],
    ]
    assert (uip.calls[-1]["id"], uip.calls[-1]["compare_to"]) == (RUN, OLDER)
    uip.script(list=success("List", {"Message": "No runs"}))
    assert "no run in the cloud" in cli(agent, "cloud", "list", *DEFAULT).stdout
