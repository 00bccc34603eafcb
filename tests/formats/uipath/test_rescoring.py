"""`rescore` on the real UiPath: the scores of a fresh run, without the agent."""

import asyncio
import json
import os
import subprocess

import pytest

from evalset_lsp.engine.engine import Engine
from evalset_lsp.engine.freshness import judge_calls
from evalset_lsp.engine.planning import Selection
from evalset_lsp.formats.uipath.rules.examples import (
    coded_case,
    coded_evaluator,
    low_code_evaluator,
)
from tests.editors.harness import replace
from tests.formats.uipath.harness import AGENT, coded_project, uipath_python
from tests.formats.uipath.test_gaps import JUDGE, Gateway, login  # noqa: F401
from tests.formats.uipath.test_running import cases, cli, run, scores
from tests.formats.uipath.test_scales import SOURCE
from tests.support.checking import Checked
from tests.support.projects import write

COUNTING_AGENT = AGENT | {
    "rates.py": "HALF = 0.5",
    "main.py": """
        import os
        from pydantic import BaseModel
        from uipath.tracing import traced

        os.write(os.open("imports", os.O_WRONLY | os.O_APPEND | os.O_CREAT), b"x")

        class Answer(BaseModel):
            team: str = "billing"
            notes: str = "a\\nb"
            csv: str = "a,b\\n1,2"
            pair: list[int] = [1, 2]

        @traced(span_type="tool")
        def find(topic: str) -> str:
            return topic

        def main(given: dict) -> Answer:
            find("refund"), find("invoice")
            return Answer()
    """,
}
CLASSES = {"targetOutputKey": "team", "classes": ["billing", "sales"]}
OLD = {"expectedAgentBehavior": ""}
# Each evaluator, with criteria in which "@" is a word that the edit changes.
DETERMINISTIC = [
    (coded_evaluator(targetOutputKey="team"), {"expectedOutput": {"team": "@"}}),
    (coded_evaluator("shared", targetOutputKey="team"), None),
    (coded_evaluator("has", "contains"), {"searchText": "@"}),
    (
        coded_evaluator("like", "json-similarity"),
        {"expectedOutput": {"team": "@", "pair": [1, 2]}},
    ),
    (
        coded_evaluator("lines", targetOutputKey="notes", lineByLineEvaluator=True),
        {"expectedOutput": {"notes": "a\n@"}},
    ),
    (coded_evaluator("order", "tool-call-order"), {"toolCallsOrder": ["find", "find", "@"]}),
    (
        coded_evaluator("count", "tool-call-count"),
        {"toolCallsCount": {"find": ["=", 2], "@": ["=", 1]}},
    ),
    (
        coded_evaluator("args", "tool-call-args"),
        {"toolCalls": [{"name": "find", "args": {"topic": t}} for t in ("refund", "@")]},
    ),
    (
        coded_evaluator("outputs", "tool-call-output"),
        {"toolOutputs": [{"name": "find", "output": each} for each in ("refund", "@")]},
    ),
    (
        coded_evaluator(
            "binary", "binary-classification", targetOutputKey="team", positiveClass="billing"
        ),
        {"expectedClass": "@"},
    ),
    (coded_evaluator("multi", "multiclass-classification", **CLASSES), {"expectedClass": "@"}),
    (low_code_evaluator(id="old", targetOutputKey="team"), {"expectedOutput": {"team": "@"}} | OLD),
    (low_code_evaluator(0, 6, id="old-like"), {"expectedOutput": {"team": "@"}} | OLD),
    (
        low_code_evaluator(0, 10, id="csv", targetOutputKey="csv", targetSubOutputKey="a"),
        {"expectedOutput": {"csv": "a,b\n1,@"}} | OLD,
    ),
]


def rescore(path, *flags, **environment):
    flags = ("--python", uipath_python(), "--format", "json", *flags)
    return cli(path.parent, "rescore", path, *flags, **environment)


def latest(path):
    file = Checked(path, python=str(uipath_python())).file
    found = Engine().results.of(file)[0]
    return found.needs, judge_calls(file, 0, found)


def test_every_deterministic_evaluator_scores_as_in_a_fresh_run(tmp_path):
    def project(word):
        criteria = {evaluator["id"]: given for evaluator, given in DETERMINISTIC}
        case = coded_case(evaluationCriterias=criteria, expectedOutput={"team": "@"})
        case = json.loads(json.dumps(case).replace("@", word))
        evaluators = [evaluator for evaluator, _ in DETERMINISTIC]
        return coded_project(tmp_path, case, evaluators=evaluators, beside=COUNTING_AGENT)

    before = cases(run(project("sales")))["refund"]
    path, imports = project("billing"), (tmp_path / "imports").read_text()
    again = cases(rescore(path))["refund"]
    assert (again["origin"], (tmp_path / "imports").read_text()) == ("rescore", imports)
    assert latest(path) == (None, 0)

    fresh = cases(run(path))["refund"]
    assert again["metrics"] == fresh["metrics"]
    assert len(fresh["metrics"]) == len(DETERMINISTIC) and None not in scores(fresh).values()
    assert (scores(before)["shared"], scores(again)["shared"]) == (0, 1)

    async def while_typing(**settings):
        file = Checked(path, python=str(uipath_python()), **settings).file
        async with Engine() as engine:
            return await engine.run([file], Selection(origin="rescore", mode="in place"))

    assert asyncio.run(while_typing(threshold=0.9)).cases[0].status == "failed"
    replace(path, '"searchText": "billing"', '"searchText": "x"')
    assert "process of their own" in asyncio.run(while_typing()).error
    replace(path, "Refund me", "Pay me")
    assert latest(path)[0] == "run"


def test_only_a_judge_whose_question_changed_is_asked_again(tmp_path, login, monkeypatch):  # noqa: F811
    asked, answer = [], Gateway.do_POST
    monkeypatch.setattr(Gateway, "do_POST", lambda self: (asked.append(1), answer(self)))
    evaluators = [
        coded_evaluator("judge", JUDGE, model="m", targetOutputKey="team"),
        coded_evaluator("steps", "llm-judge-trajectory-similarity", model="m"),
    ]
    criteria = {"judge": None, "steps": {"expectedAgentBehavior": "Looks it up"}}
    case = coded_case(evaluationCriterias=criteria, expectedOutput={"team": "billing"})
    path = coded_project(tmp_path, case, evaluators=evaluators, beside=COUNTING_AGENT)
    for name, value in login.items():  # the judge's address is among the inputs
        monkeypatch.setenv(name, value)
    run(path, **login)
    assert len(asked) == 2

    replace(path, "Looks it up", "Looks twice")
    assert latest(path) == ("rescore", 1)
    offline = cases(rescore(path, "--offline", **login))["refund"]
    assert (offline["status"], scores(offline)) == ("incomplete", {"judge": 1, "steps": None})
    assert (latest(path), len(asked)) == (("rescore", 1), 2)

    done = run(path, "--outdated", **login)
    assert (scores(cases(done)["refund"]), len(asked)) == ({"judge": 1, "steps": 1}, 3)
    assert "stores no times" in json.loads(done.stdout)["notices"][0]
    assert latest(path) == (None, 0)


def test_an_edited_custom_evaluator_is_rescored_unless_it_reads_what_is_not_stored(tmp_path):
    code = "evaluations/evaluators/custom/own.py"
    head = {"version": "1.0", "id": "own", "evaluatorSchema": "file://own.py:Custom"}
    body = "        import rates\n        return NumericEvaluationResult(score=min(n, 1))"
    path = coded_project(
        tmp_path,
        coded_case(evaluationCriterias={"own": {"n": 1}}),
        evaluators=[head | {"evaluatorConfig": {"name": "own"}}],
        beside=COUNTING_AGENT | {code: SOURCE + body},
    )
    assert scores(cases(run(path))["refund"]) == {"own": 1}

    replace(tmp_path / code, "min(n, 1)", "min(n * rates.HALF, 1)")
    assert latest(path)[0] == "rescore"
    assert scores(cases(rescore(path))["refund"]) == {"own": 0.5}
    assert cases(rescore(path, "--threshold", "0.4"))["refund"]["status"] == "passed"

    replace(tmp_path / code, "rates.HALF", "(not execution.workload_trace[0].end_time)")
    timed = cases(rescore(path))["refund"]
    assert (timed["status"], latest(path)[0]) == ("incomplete", "run")
    assert "end_time" in timed["metrics"][0]["reason"]


def test_an_output_that_is_stored_only_as_text_is_not_scored_again(tmp_path):
    agent = """
        import datetime

        def main(given: dict) -> dict:
            return {"team": "billing", "day": datetime.date(2026, 1, 31)}
    """
    evaluators = [coded_evaluator(key, targetOutputKey=key) for key in ("team", "day")]
    expected = {"team": "sales", "day": "2026-01-31"}
    case = coded_case(evaluationCriterias=dict.fromkeys(expected), expectedOutput=expected)
    path = coded_project(tmp_path, case, evaluators=evaluators, beside=AGENT | {"main.py": agent})
    run(path)
    replace(path, "sales", "billing")
    assert scores(cases(rescore(path))["refund"]) == {"team": 1, "day": None}
    assert latest(path)[0] == "run"


@pytest.mark.parametrize(
    ("fields", "edit", "is_seen"),
    [
        ({}, {"name": "Other", "expectedOutput": {"a": 1}, "updatedAt": "now"}, False),
        ({}, {"mockingStrategy": {"type": "mockito", "behaviors": []}}, True),
        ({"mockingStrategy": {"type": "llm"}}, {"name": "Other"}, True),
        ({"inputMockingStrategy": {"prompt": "Any"}}, {"expectedOutput": {"a": 1}}, True),
    ],
)
def test_what_the_agent_sees_of_a_case(tmp_path, fields, edit, is_seen):
    versions = (coded_case(**fields), coded_case(**fields | edit))
    old, new = (
        Checked(coded_project(tmp_path, each)).file.running.asked_digest(0) for each in versions
    )
    assert (old != new) == is_seen


def test_the_printed_command_runs_the_chosen_case(tmp_path):
    listed = [coded_case(id=each, name=f"Case {each}") for each in ("it's", "other")]
    path = coded_project(write(tmp_path, {"pyproject.toml": ""}), *listed, beside=AGENT)
    command = Checked(path).file.setup.runner_command(["it's"])
    environment = {"PATH": str(uipath_python().parent), "UIPATH_TELEMETRY_ENABLED": "false"}
    output = subprocess.check_output(
        command, shell=True, cwd=tmp_path, env=os.environ | environment, text=True
    )
    assert "Case it's" in output and "Case other" not in output
