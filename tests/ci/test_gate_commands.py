"""`run --baseline` and `runs compare` in a shell, with the real runners."""

import json
import re
import shutil

import pytest

import evalset_lsp
from evalset_lsp.engine.freshness import judge_calls
from evalset_lsp.formats.interface.job import JudgeRequest
from evalset_lsp.results.headlines import case_label
from tests.api import harness as desk
from tests.ci.harness import (
    TEAM,
    Clerk,
    answer,
    as_json,
    cli,
    commit,
    front_desk,
    python,
    router,
    tickets,
    tries,
)
from tests.formats.uipath.harness import CODED_SET
from tests.released.release import snapshot
from tests.support.projects import write
from tests.support.stand_in import StandIn


def findings(run):
    return {each["id"]: each["finding"] for each in run["gate"]["cases"]}


def as_released(run):
    """With only the keys that the first release exported."""
    known = snapshot("outputs")["runs export"]
    cases = [{k: v for k, v in case.items() if f".cases[].{k}" in known} for case in run["cases"]]
    return {k: v for k, v in run.items() if f".{k}" in known} | {"cases": cases}


def test_uipath_against_a_baseline_from_another_folder(tmp_path):
    origin = router(tmp_path / "laptop", "ok", "known", "flaky", "gone")
    head = commit(origin)
    answer(origin, known=["sales"])
    code, baseline = as_json(origin, "run", "evaluations", "--label", "main")
    assert (code, baseline["commit"], baseline["dirty"]) == (1, head, False)
    project = shutil.move(origin, tmp_path / "checkout")
    write(project, {CODED_SET: tickets("ok", "known", "flaky")})
    text = json.dumps(baseline)
    files = {"16.json": text.encode("utf-16"), "bom.json": text.encode("utf-8-sig")}
    write(tmp_path, files | {"old.json": as_released(baseline)})

    answer(project, known=["sales"], flaky=["sales", "billing"])
    code, run = as_json(
        project, "run", "--baseline", "../16.json", "--label", "branch", "--accept-weaker"
    )
    assert findings(run) == {"known": "known failure", "flaky": "flaky", "gone": "vanished"}
    assert (code, run["dirty"], tries(project)) == (0, True, {"ok": 1, "known": 1, "flaky": 5})
    file, results = desk.opened(project, CODED_SET)
    assert "flaky" in case_label(results.of(file)[2].result, None, False)

    answer(project, ok=["sales"])
    done = cli(project, "run", "--baseline", "../old.json", "--case", "ok", "--repeat", "2")
    assert (done.returncode, tries(project)) == (1, {"ok": 3})
    assert re.search("Regression: ok. .*team is 0.00.* Passed 0 of 3.", done.stdout)
    assert done.stdout.count("Vanished") == 1

    for before in ("main", "../bom.json", "../old.json"):
        done = cli(project, "runs", "compare", before, "branch", "--fail-on-regression")
        assert (done.returncode, done.stdout.startswith("flaky regressed: team")) == (1, True)
        assert "One run each; repeat to confirm" in done.stdout
    assert cli(project, "runs", "compare", "main", "branch").returncode == 0
    assert cli(project, "runs", "compare", "main", "main", "--fail-on-regression").returncode == 0


def test_uipath_without_a_threshold_and_the_commands_that_spend_nothing(tmp_path, monkeypatch):
    project = router(tmp_path, "a", "b", settings="")
    write(tmp_path, {"base.json": as_json(project, "run", "--repeat", "2")[1]})
    file, results = desk.opened(project, CODED_SET)
    monkeypatch.setattr(
        type(file.running), "judge_requests", lambda *_: [JudgeRequest("new judge")]
    )
    assert judge_calls(file, 0, results.of(file)[0]) == 2

    edited = tickets("a", "b")
    edited["evaluations"][0]["evaluationCriterias"] = {"team": {"expectedOutput": {"team": "x"}}}
    edited["evaluations"][1]["evaluationCriterias"] = {}
    write(project, {CODED_SET: edited})
    code, run = as_json(project, "rescore", "--offline", "--baseline", "../base.json")
    assert (code, findings(run)) == (1, {"a": "regression", "b": "incomplete"})

    write(project, {CODED_SET: tickets("a", "b", "c")})
    code, run = as_json(project, "run", "--outdated")
    assert (code, [c["origin"] for c in run["cases"]]) == (0, ["rescore", "rescore", "run"])
    assert tries(project) == {"a": 2, "b": 2, "c": 1}
    assert "billing" in cli(project, "runs", "show", "--verbose").stdout


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"pyproject.toml": ("0.5", "0.1")}, "The threshold of team went from 0.5 to 0.1."),
        ({"evaluations/evaluators/team.json": ("exact-match", "json-similarity")}, "exact match"),
    ],
)
def test_uipath_with_a_looser_evaluator(tmp_path, files, words):
    project = router(tmp_path, "a")
    write(tmp_path, {"base.json": as_json(project, "run")[1]})
    write(
        project, {name: (project / name).read_text().replace(*edit) for name, edit in files.items()}
    )

    code, run = as_json(project, "run", "--baseline", "../base.json")

    weaker = [each["detail"] for each in run["gate"]["suite_changes"] if each["is_weaker"]]
    assert (code, run["gate"]["cases"]) == (1, [])
    assert words in " ".join(weaker)


def test_uipath_with_a_renamed_or_stricter_evaluator(tmp_path):
    project = router(tmp_path, "a")
    write(tmp_path, {"base.json": as_json(project, "run")[1]})

    for config in ({"name": "Routing"}, {"targetOutputKey": "*"}):
        evaluator = TEAM | {"evaluatorConfig": TEAM["evaluatorConfig"] | config}
        write(project, {"evaluations/evaluators/team.json": evaluator})
        code, run = as_json(project, "run", "--baseline", "../base.json")
        assert (code, len(run["gate"]["suite_changes"])) == (0, 1)


def test_a_deleted_set_is_not_taken_for_another_projects(tmp_path):
    other = "evaluations/eval-sets/other.json"
    project = write(router(tmp_path, "a"), {other: tickets("b") | {"id": "other"}})
    commit(write(tmp_path, {CODED_SET: tickets("a")}))
    write(tmp_path, {"base.json": as_json(project, "run")[1]})
    gate = ("run", other, "--baseline", "../base.json")

    assert findings(as_json(project, *gate)[1]) == {}
    (project / CODED_SET).unlink()
    assert findings(as_json(project, *gate)[1]) == {"a": "vanished"}


def test_the_command_the_api_and_pytest_give_the_same_verdicts(tmp_path, monkeypatch):
    monkeypatch.chdir(project := router(tmp_path, "ok", "known", "gone"))
    answer(project, known=["sales"])
    write(project, {"base.json": as_json(project, "run")[1]})
    commit(project)
    write(project, {CODED_SET: tickets("ok", "known"), "base.json": "edited"})

    def verdicts(accept_weaker, **answers):
        answer(project, known=["sales"], **answers)
        flags = ["--baseline=HEAD:base.json", *["--accept-weaker"] * accept_weaker]
        tests = python(project, "-m", "pytest", *(f.replace("--", "--evalset-") for f in flags))
        run = evalset_lsp.run(baseline="HEAD:base.json", accept_weaker=accept_weaker)
        codes = {
            tests.returncode,
            cli(project, "run", *flags).returncode,
            int(not run.is_acceptable),
        }
        assert "Vanished: gone." in tests.stdout
        return codes, tests.stdout.splitlines()[-1].strip("= ").partition(" in ")[0]

    assert verdicts(False) == ({1}, "1 failed, 1 passed, 1 xfailed")
    assert verdicts(True) == ({0}, "2 passed, 1 xfailed")
    assert verdicts(True, ok=["sales"]) == ({1}, "2 failed, 1 xfailed")


def test_adk_within_a_budget_and_on_a_recording(tmp_path):
    with StandIn(Clerk(known=9)) as model:
        project = front_desk(tmp_path / "desk", model, "known", "flaky", "broken")
        assert cli(project, "run", "evals", "--label", "main").returncode == 1
        for name, format_ in (("base", "json"), ("tape", "recording")):
            cli(project, "runs", "export", "main", "--format", format_, "-o", f"../{name}.json")
        gate = ("run", "--baseline", "../base.json")

        model.agent = clerk = Clerk(known=9, flaky=1, broken=9)
        code, run = as_json(project, *gate, "--label", "branch")
        assert findings(run) == {"known": "known failure", "flaky": "flaky", "broken": "regression"}
        assert (code, [clerk.asked.count(n) for n in findings(run)]) == (1, [1, 5, 4])
        code, compared = as_json(
            project, "runs", "compare", "main", "branch", "--fail-on-regression"
        )
        assert (code, compared["inputs_changed"]) == (0, [])
        assert [case["flaky"] for case in compared["cases"]] == [False, True, True]

        model.reset()
        code, run = as_json(project, *gate, "--case", "broken", "--max-calls", "3")
        assert (code, run["gate"]["passed"], model.usage["agent"]["calls"]) == (1, False, 3)
        assert findings(run)["broken"] != "flaky"

        model.reset()
        code, run = as_json(project, *gate, "--replay", "../tape.json")
        assert (code, findings(run), run["reruns"]) == (0, {"known": "known failure"}, [])
        assert model.usage["agent"]["calls"] == 0
