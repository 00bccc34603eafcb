"""Marks that the real `uipath eval` gives for nothing: found before a run, and withheld after."""

import json
import os
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from evalset_lsp.formats.uipath.metrics import metric_result
from evalset_lsp.formats.uipath.rules.examples import (
    coded_case,
    coded_evaluator,
    low_code_case,
    low_code_evaluator,
)
from evalset_lsp.results.model import CaseResult, TraceStep
from evalset_lsp.results.tries import combined
from tests.formats.uipath.harness import coded_project, low_code_project, uipath_python
from tests.formats.uipath.test_running import cases, run
from tests.support.checking import Checked

MANIFEST = {"uipath.json": {"functions": {"main": "main.py:main"}}}
KEYS = {"team": {}, "tags": {}, "none": {}, "notes": {}, "blank": {}, "error": {}}
OUTPUT = {"properties": KEYS, "required": ["team", "tags"]}
AGENT = MANIFEST | {
    "entry-points.json": {"entryPoints": [{"filePath": "main", "output": OUTPUT}]},
    "main.py": """
        from uipath.eval.mocks import mockable
        from uipath.tracing import traced

        @traced(name="find_team", span_type="tool")
        @mockable()
        def find(topic: str) -> str:
            return "billing"

        @traced(span_type="tool")
        def ping() -> dict:
            return {"content": ""}

        @traced(span_type="tool")
        def profile() -> dict:
            return {"plan": "free"}

        @traced
        def erase():
            pass

        def main(given: dict) -> dict:
            team = "nobody"
            if given["ticket"] != "idle":
                ping(), profile(), erase()
                team = find("refund")
            return {"team": team, "tags": ["a"], "none": [], "notes": "a\\nb", "blank": ""}
    """,
}
JUDGE = "llm-judge-output-semantic-similarity"
EVALUATORS = [
    coded_evaluator("team", targetOutputKey="team"),
    coded_evaluator("args", "tool-call-args"),
    coded_evaluator("subset", "tool-call-args", subset=True),
    coded_evaluator("outputs", "tool-call-output"),
    coded_evaluator("count", "tool-call-count"),
    coded_evaluator("order", "tool-call-order"),
    coded_evaluator("strict", "tool-call-order", strict=True),
    coded_evaluator("has", "contains"),
    coded_evaluator("lines-have", "contains", targetOutputKey="notes", lineByLineEvaluator=True),
    coded_evaluator("like", "json-similarity"),
    coded_evaluator("not", negated=True),
    coded_evaluator("not-team", negated=True, targetOutputKey="team"),
    coded_evaluator("no-key", targetOutputKey=[]),
    coded_evaluator("no-lines", targetOutputKey="blank", lineByLineEvaluator=True),
    coded_evaluator("judge", JUDGE, model="m", targetOutputKey="team"),
    coded_evaluator("lines", JUDGE, model="m", targetOutputKey="notes", lineByLineEvaluator=True),
    coded_evaluator("steps", "llm-judge-trajectory-similarity", model="m"),
]
EMPTY, MOCK = "empty-expectation", "unusable-mock"
UNCHECKED = "unchecked-tools"


def calls(name, **args):
    return {"toolCalls": [{"name": name, "args": args}]}


def returned(name):
    return {"toolOutputs": [{"name": name, "output": ""}]}


def counts(**by_tool):
    return {"toolCallsCount": by_tool}


def output(value):
    return {"expectedOutput": value}


# An evaluator, its criteria, UiPath's own score, the finding, and words of our reason.
UNEARNED = {
    "no args": ("args", calls("find_team"), 1, EMPTY, "called with {'topic': 'refund'}"),
    "subset of nothing": ("subset", calls("find_team"), 1, EMPTY, "checked no argument"),
    "object output": ("outputs", returned("profile"), 1, EMPTY, "reads as empty text"),
    "any count": ("count", counts(ping=[">=", 0], other=[">", -1]), 1, EMPTY, "Every number"),
    "padded count": ("count", counts(ping=[">=", 0], profile=["=", 9]), 0.5, EMPTY, "Every number"),
    "untraced count": ("count", counts(erase=["=", 0]), 1, EMPTY, "lacks `@traced"),
    "renamed count": ("count", counts(find=["<", 1]), 1, EMPTY, 'traced as "find_team"'),
    "no text": ("has", {"searchText": ""}, 1, EMPTY, '"searchText" is empty'),
    "no text in lines": ("lines-have", {"searchText": ""}, 1, EMPTY, '"searchText" is empty'),
    "a key's name": ("has", {"searchText": "Team"}, 1, EMPTY, 'key "team"'),
    "no output": ("like", output({}), 1, EMPTY, "is empty"),
    "no leaves": ("like", output({"tags": []}), 1, EMPTY, "empty at /tags"),
    "one empty list": ("like", output({"team": "billing", "tags": []}), 1, None, "at /tags"),
    "negated part": ("not", output({"team": "billing"}), 1, EMPTY, 'lacks the agent\'s "tags"'),
    "negated text": ("not", output("billing"), 1, EMPTY, "is text"),
    "negated less": ("not", output({"team": "billing", "tags": ["a"]}), 1, None, '"none"'),
    "negated slip": ("not", output({"team": 1, "tags": 1, "x": 1}), 1, EMPTY, 'has "x"'),
    "no target": ("no-key", output({"team": "sales"}), 1, None, "is an empty list"),
    "no lines": ("no-lines", output({"blank": ""}), 0, None, "Neither output has a line"),
    "blank for a judge": ("judge", output({"team": "", "tags": 1}), 1, EMPTY, "nothing to judge"),
    "no behaviour": ("steps", {"expectedAgentBehavior": " "}, 1, EMPTY, "nothing to judge"),
    "a line fails": ("lines", output({"notes": "a\nREFUSE"}), 0.5, None, "failed on 1 of 2 lines"),
}
EARNED = {
    "a tool without parameters": ("args", calls("ping")),
    "given args": ("subset", calls("find_team", topic="refund")),
    "empty content": ("outputs", returned("ping")),
    "real counts": ("count", counts(ping=[">=", 1], drop_tables=["=", 0])),
    "a name with a space": ("count", {"toolCallsCount": {"find team": ["<", 2]}}),
    "idle": ("order", {"toolCallsOrder": []}),
    "a value's text": ("has", {"searchText": "billing"}),
    "a list that is empty": ("like", output({"team": "billing", "none": []})),
    "another team": ("not-team", output({"team": "sales"})),
    "not nothing": ("not", output({})),
    "not an error": ("not", output({"team": "", "tags": [], "error": "down"})),
    "judged lines": ("lines", output({"notes": "a\nb"})),
    "judged steps": ("steps", {"expectedAgentBehavior": "Finds the team."}),
}
MOCKS = {"find": None, "find_team": '"find"?', "fnid": '"find"?', "ping": "is not `@mockable`"}


def case(name, evaluator, criteria, **fields):
    given = {"inputs": {"ticket": name}, "evaluationCriterias": {evaluator: criteria}}
    return coded_case(id=name, name=name, **given | fields)


def mocked(name):
    behaviour = {"function": name, "then": [{"type": "return", "value": "mocked"}]}
    strategy = {"type": "mockito", "config": [behaviour]}
    return case(f"mock {name}", "team", output({"team": "mocked"}), mockingStrategy=strategy)


class Gateway(BaseHTTPRequestHandler):
    """A judge that gives everything 100, and answers nonsense to a prompt with REFUSE in it."""

    def do_POST(self):
        asked = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        verdict = {} if b"REFUSE" in asked else {"score": 100, "justification": "Fine."}
        call = {"id": "1", "name": "submit_evaluation", "arguments": verdict}
        message = {"role": "assistant", "content": None, "tool_calls": [call]}
        answer = {"id": "1", "object": "chat.completion", "created": 0, "model": "m"}
        answer["choices"] = [{"index": 0, "message": message, "finish_reason": "tool_calls"}]
        answer["usage"] = dict.fromkeys(("prompt_tokens", "completion_tokens", "total_tokens"), 1)
        body = json.dumps(answer).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="module")
def login():
    with ThreadingHTTPServer(("127.0.0.1", 0), Gateway) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield {
            "UIPATH_URL": f"http://127.0.0.1:{server.server_port}/org/tenant",
            "UIPATH_ACCESS_TOKEN": "stand-in",
            "UIPATH_TELEMETRY_ENABLED": "false",
        }
        server.shutdown()


class Outcome:
    """What a check, a plain `uipath eval` and our run each say about the cases of one set."""

    def __init__(self, path, login):
        root, checked = path.parents[2], Checked(path, threshold=0.5)
        names = [each.id for each in checked.file.cases]
        self.findings = {name: [] for name in names}
        for each in (each for each in checked.diagnostics if each.finding.code != UNCHECKED):
            self.findings[names[(each.base + each.finding.path)[1]]].append(each.finding)
        command = [uipath_python().with_name("uipath"), "eval", "main", path, "--no-report"]
        command += ["--output-file", "out.json"]
        subprocess.run(command, cwd=root, env=os.environ | login, check=True, capture_output=True)
        reports = json.loads((root / "out.json").read_text())["evaluationSetResults"]
        rows = (each["evaluationRunResults"][-1] for each in reports)
        self.raw = {name: row["result"]["score"] for name, row in zip(names, rows, strict=True)}
        self.cases = cases(run(path, "--threshold", "0.5", **login))

    def codes(self, name):
        return {each.code for each in self.findings[name]}

    def reason(self, name):
        return self.cases[name]["metrics"][-1]["reason"]


@pytest.fixture(scope="module")
def traced(tmp_path_factory, login):
    listed = [case(name, *given[:2]) for name, given in (UNEARNED | EARNED).items()]
    listed += map(mocked, MOCKS)
    unlisted = case("unlisted", "team", output({"team": "billing"}))
    unlisted["evaluationCriterias"]["tone"] = {}
    listed += [
        unlisted,
        case("fails anyway", "count", counts(ping=[">=", 0], a=[">", 0], b=[">", 0])),
    ]
    root = tmp_path_factory.mktemp("traced")
    return Outcome(coded_project(root, *listed, evaluators=EVALUATORS, beside=AGENT), login)


@pytest.mark.parametrize("name", UNEARNED)
def test_marks_for_nothing_are_not_a_score(traced, name):
    _, _, raw, code, words = UNEARNED[name]
    assert traced.raw[name] == raw
    assert traced.codes(name) == ({code} if code else set())
    assert traced.cases[name]["status"] == "incomplete"
    assert words in traced.reason(name)


@pytest.mark.parametrize("name", EARNED)
def test_a_deliberate_expectation_passes(traced, name):
    assert (traced.codes(name), traced.cases[name]["status"]) == (set(), "passed")


def test_a_failure_stands_in_spite_of_free_marks(traced):
    assert traced.cases["fails anyway"]["status"] == "failed"


def test_criteria_that_uipath_skips_are_not_passed_over(traced):
    assert (traced.raw["unlisted"], traced.cases["unlisted"]["status"]) == (1, "incomplete")
    assert "not in the set's refs" in traced.reason("unlisted")


@pytest.mark.parametrize(("name", "words"), MOCKS.items())
def test_a_mock_is_reported_exactly_when_the_real_tool_runs(traced, name, words):
    team = traced.cases[f"mock {name}"]["actual_output"]["team"]
    found = [(each.code, words in each.message) for each in traced.findings[f"mock {name}"]]
    assert (team, found) == (("billing", [(MOCK, True)]) if words else ("mocked", []))


@pytest.mark.parametrize(
    "source",
    [
        "import uipath_langchain",
        "from uipath.eval.mocks import mockable\nlook = mockable(name='lookup')(print)",
        "@mockable(name=NAME)\ndef look(): ...",
        "from uipath.eval.mocks import mockable as m\n@m(name='lookup')\ndef look(): ...",
        "@mockable('lookup')\ndef look(): ...",
        "def half(",
    ],
)
def test_a_mock_that_may_exist_is_no_warning(tmp_path, source):
    project = {"evaluators": EVALUATORS[:1], "beside": AGENT}
    assert Checked(coded_project(tmp_path, mocked("lookup"), **project)).codes == [MOCK]
    project["beside"] = AGENT | {"more.py": source}
    codes = [] if source.startswith("@mockable('lookup')") else [UNCHECKED]
    assert Checked(coded_project(tmp_path, mocked("lookup"), **project)).codes == codes


def test_a_simulated_tool_goes_by_the_same_name_as_a_mock(tmp_path):
    tools = [{"name": "find"}, {"name": "find_team"}]
    strategy = {"type": "llm", "prompt": "Make it up.", "toolsToSimulate": tools}
    given = case("a", "team", output({"team": "x"}), mockingStrategy=strategy)
    path = coded_project(tmp_path, given, evaluators=EVALUATORS[:1], beside=AGENT)
    assert Checked(path).summary == [(MOCK, "warning", '"find_team"')]
    Checked(path).save_fix(MOCK)
    assert Checked(path).codes == []


def test_an_agent_that_traces_no_tool(tmp_path, login):
    source = "def find(): return 1\ndef main(given: dict) -> dict: return {'team': find()}"
    listed = [
        case("a call", "order", {"toolCallsOrder": ["find"]}),
        case("no calls", "order", {"toolCallsOrder": []}),
        case("strictly none", "strict", {"toolCallsOrder": []}),
        case("judged", "steps", {"expectedAgentBehavior": "Never calls find."}),
    ]
    beside = MANIFEST | {"main.py": source}
    seen = Outcome(coded_project(tmp_path, *listed, evaluators=EVALUATORS, beside=beside), login)
    assert [(seen.raw[n], seen.codes(n), c["status"]) for n, c in seen.cases.items()] == [
        (0, {"invalid-criterion"}, "failed"),
        (1, {EMPTY}, "incomplete"),
        (1, set(), "passed"),
        (1, set(), "incomplete"),
    ]
    assert '@traced(span_type="tool")' in seen.reason("a call")


def test_low_code_evaluators_that_skip_the_comparison(tmp_path, login):
    source = "def main(given: dict) -> dict: return {'a': {'b': 'x'}, 'csv': 'n\\n1\\n2'}"
    nested = low_code_evaluator(id="nested", targetOutputKey="a.b", lineByLineEvaluation=True)
    table = low_code_evaluator(0, 10, id="csv", targetOutputKey="csv", targetSubOutputKey="n")
    listed = [
        low_code_case(id=name, name=name, expectedOutput={"a": {"b": "wrong"}, "csv": rows})
        for name, rows in (("two rows", "n\n1\nwrong"), ("one row", "n\n1"))
    ]
    beside = MANIFEST | {"main.py": source}
    path = low_code_project(tmp_path, *listed, evaluators=[nested, table], beside=beside)
    seen = Outcome(path, login)
    rows = json.loads((tmp_path / "out.json").read_text())["evaluationSetResults"][0]
    assert all(row["result"]["score"] for row in rows["evaluationRunResults"])
    assert [
        (seen.codes(n), [m["status"] for m in c["metrics"]]) for n, c in seen.cases.items()
    ] == [
        ({EMPTY}, ["not_evaluated", "not_evaluated"]),
        (set(), ["not_evaluated", "passed"]),
    ]
    assert Checked(tmp_path / "evals/evaluators/nested.json").codes == [EMPTY]


def test_an_empty_list_of_targets_is_reported_on_the_evaluator(tmp_path):
    coded_project(tmp_path, evaluators=EVALUATORS)
    folder = tmp_path / "evaluations/evaluators"
    assert [each.stem for each in folder.iterdir() if EMPTY in Checked(each).codes] == ["no-key"]


def test_every_repetition_needs_a_score():
    output = TraceStep(kind="output", author="the agent", text="{}")

    def scored(score):
        metric = metric_result("exact", score, 0.5, None)
        return CaseResult(id="a", status=metric.status, metrics=[metric], trace=[output])

    suspended = CaseResult(id="a", status="incomplete", error="Suspended.")
    assert combined([scored(0.4), scored(1)]).status == "passed"
    assert combined([scored(0.4), scored(1), suspended]).status == "incomplete"
