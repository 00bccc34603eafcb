"""A low-code project, and a fake `uip` that gives the documented envelopes."""

import json
import sys
from pathlib import Path

from tests.support.projects import write

SET = "agent/evals/eval-sets/default.json"
SET_ID = "5e700000-0000-0000-0000-000000000001"
RUN = "a1b2c3d4-0000-0000-0000-000000000101"
OLDER = "a1b2c3d4-0000-0000-0000-000000000100"
SOLUTION = "50100000-0000-0000-0000-000000000001"
STAMPS = dict.fromkeys(("createdAt", "updatedAt"), "2026-01-01T00:00:00.000Z")


def case(case_id, name):
    expected = {"inputs": {"input": "hello"}, "expectedOutput": {"content": "world"}}
    return {"id": case_id, "name": name, **expected, "evalSetId": SET_ID, **STAMPS}


def eval_set(*cases, **changes):
    head = {"fileName": "default.json", "id": SET_ID, "name": "default", "evaluatorRefs": ["e1"]}
    return head | {"evaluations": list(cases), **STAMPS, **changes}


def project(folder):
    """A solution that has been pushed. Returns the agent's folder."""
    evaluator = {"id": "e1", "name": "semantic", "category": 0, "type": 6, "targetOutputKey": "*"}
    files = {
        "SolutionStorage.json": {"SolutionId": SOLUTION, "Projects": []},
        "agent/agent.json": {"type": "lowCode"},
        "agent/project.uiproj": {},
        "agent/evals/evaluators/semantic.json": evaluator | STAMPS,
        SET: eval_set(case("c1", "greeting"), case("c2", "farewell")),
    }
    return write(folder, files) / "agent"


def envelope(code, data, **more):
    return json.dumps({"Code": f"AgentEvalRun{code}", "Data": data, **more}, indent=2) + "\n"


def success(code, data, **reply):
    return {"stdout": envelope(code, data, Result="Success"), **reply}


def failure(result, message, exit_code, **more):
    body = {"Result": result, "Message": message, "Instructions": "See --help.", **more}
    return {"stdout": json.dumps(body), "exit": exit_code}


def row(name, scores="semantic: 0.95", **changes):
    shown = {"EvaluatorScores": scores, "Tokens": 320, "Duration": "1.8s", "Error": "-"}
    return {"TestCase": name, "Status": "completed", "Score": 0.95, **shown, **changes}


def summary(state="completed", **changes):
    scored = {"Score": 0.86, "Duration": "42.5s", "EvaluatorScores": "semantic: 0.9"}
    shown = scored if state == "completed" else dict.fromkeys(scored, "-")
    return {"EvalSetRunId": RUN, "Status": state, **shown, **changes}


def status(state="completed", **reply):
    return success("Status", summary(state), **reply)


STARTED = {"EvalSetRunId": RUN, "EvalSetName": "default", "TestCases": 2, "Evaluators": 1}
ROWS = [row("farewell", "semantic: 0.4", Justifications="Too curt."), row("greeting")]
LISTED = [
    summary(EvalSetRunId=OLDER, Score=0.8, TestCases=2, CreatedAt="2025-04-15T10:30:00Z"),
    summary(TestCases=2, CreatedAt="2999-01-01T00:00:00Z"),
]
PAIR = {"ScoreA": 1, "ScoreB": 0.9, "Delta": "+0.1", "StatusA": "completed", "StatusB": 2}
COMPARED = {
    "RunA": {"Id": RUN, "Score": 0.86, "Status": "completed"},
    "RunB": {"Id": OLDER, "Score": 0.8, "Status": "completed"},
    "ScoreDelta": 0.06,
    "TestCases": [
        {"TestCase": "greeting", **PAIR},
        {"TestCase": "farewell", **PAIR, "ScoreB": "-", "Delta": "-", "StatusB": "-"},
    ],
}


class FakeUip:
    def __init__(self, folder):
        self.path = folder / "uip"
        source = Path(__file__).with_name("fake_uip.py").read_text()
        write(folder, {"uip": f"#!{sys.executable} -IS\n{source}".encode()})
        self.path.chmod(0o755)
        self.script()

    def script(self, **replies):
        """Each is one reply or a list of them. Other subcommands answer as the reference does."""
        usual = {
            "start": success("Started", STARTED),
            "status": status(),
            "results": success("Results", ROWS),
            "only-failed": success("Results", []),
            "list": success("List", LISTED),
            "compare": success("Comparison", COMPARED),
        }
        given = usual | {key.replace("_", "-"): each for key, each in replies.items()}
        script = {key: each if isinstance(each, list) else [each] for key, each in given.items()}
        write(self.path.parent, {"script.json": script, "calls.jsonl": ""})

    @property
    def calls(self):
        return list(map(json.loads, self.path.with_name("calls.jsonl").read_text().splitlines()))
