"""An evaluator's scale comes from what it is or declares."""

import json
import textwrap

import pytest

from evalset_lsp.formats.uipath.rules.examples import coded_case, low_code_case, low_code_evaluator
from tests.formats.uipath.cloud.harness import FakeUip, row, success
from tests.formats.uipath.harness import AGENT, coded_project, low_code_project
from tests.formats.uipath.test_running import cases, cli, run
from tests.support.checking import Checked

SOURCE = """
from uipath.eval.evaluators import BaseEvaluationCriteria, BaseEvaluator, BaseEvaluatorConfig
from uipath.eval.models import BooleanEvaluationResult, NumericEvaluationResult

class Criteria(BaseEvaluationCriteria):
    n: float

class Config(BaseEvaluatorConfig[Criteria]):
    pass

class Custom(BaseEvaluator[Criteria, Config, str]):
    @classmethod
    def get_evaluator_id(cls):
        return "custom"

    async def evaluate(self, execution, criteria):
        n = criteria.n
"""
RATING = "return NumericEvaluationResult(score=n)"
CUSTOM = {
    "unknown": (RATING, {}),
    "stars": (RATING, {"scoreRange": [1, 5]}),
    "capped": ("return NumericEvaluationResult(score=min(n, 1))", {}),
    "boolean": ("return BooleanEvaluationResult(score=n > 0)", {}),
}
# An evaluator and its raw score, with the score and the status under a threshold of 0.8.
SCORES = [
    ("unknown", 1, 1, "incomplete"),
    ("unknown", 5, 5, "incomplete"),
    ("unknown", 0, 0, "failed"),
    ("stars", 1, 0, "failed"),
    ("stars", 4, 0.75, "failed"),
    ("stars", 5, 1, "passed"),
    ("stars", 7, 7, "incomplete"),
    ("capped", 1, 1, "passed"),
    ("boolean", 1, 1, "passed"),
    ("boolean", 0, 0, "failed"),
]


def project(root, custom, given=()):
    evaluators, beside = [], dict(AGENT)
    for name, (body, config) in custom.items():
        head = {"version": "1.0", "id": name, "evaluatorSchema": f"file://{name}.py:Custom"}
        evaluators.append(head | {"evaluatorConfig": {"name": name, **config}})
        source = SOURCE + textwrap.indent(body, " " * 8)
        beside[f"evaluations/evaluators/custom/{name}.py"] = source
    listed = [
        coded_case(id=f"{name}{n}", name=f"{name}{n}", evaluationCriterias={name: {"n": n}})
        for name, n, *_ in given
    ]
    return coded_project(root, *listed, evaluators=evaluators, beside=beside)


def verdicts(found):
    return [(case["metrics"][0]["score"], case["status"]) for case in found]


def test_custom_scores_in_a_local_run(tmp_path):
    path = project(tmp_path, CUSTOM, SCORES)
    assert Checked(path).codes == ["no-pass-mark"]
    assert Checked(path.parents[1] / "evaluators/stars.json").codes == []
    found = cases(run(path, "--threshold", "0.8"))
    assert verdicts(found.values()) == [each[2:] for each in SCORES]
    assert "scoreRange" in found["unknown1"]["metrics"][0]["advice"]
    assert found["stars4"]["metrics"][0]["reason"] == "4 on a scale from 1 to 5."
    assert verdicts(cases(run(path, "--case", "unknown5")).values()) == [(5, "scored")]


def in_the_cloud(path, folder, rows):
    uip = FakeUip(folder)
    uip.script(results=success("Results", rows))
    flags = ("--cloud", "--threshold", "0.8", "--format", "json")
    done = cli(path.parent, "run", path, *flags, PATH=str(uip.path.parent))
    assert done.returncode == 1, done.stderr
    return json.loads(done.stdout)["cases"]


def test_custom_scores_in_a_cloud_run(tmp_path):
    rows = [row(f"{name}{n}", f"{name}: {n}", Score=n) for name, n, *_ in SCORES]
    found = in_the_cloud(project(tmp_path / "agent", CUSTOM, SCORES), tmp_path / "bin", rows)
    assert verdicts(found) == [each[2:] for each in SCORES]


def test_a_cloud_case_needs_a_real_score_from_every_evaluator(tmp_path):
    expected = {"whole": {"a": 1}, "half": {"a": 1}, "empty": {}}
    listed = [low_code_case(id=k, name=k, expectedOutput=v) for k, v in expected.items()]
    evaluators = [low_code_evaluator(0, 6, id="x"), low_code_evaluator(0, 6, id="y")]
    path = low_code_project(tmp_path / "agent", *listed, evaluators=evaluators)
    rows = [row("whole", "x: 1, y: 1"), row("half", "x: 1"), row("empty", "x: 1, y: 1")]
    found = in_the_cloud(path, tmp_path / "bin", rows)
    assert [case["status"] for case in found] == ["passed", "incomplete", "incomplete"]


@pytest.mark.parametrize(
    ("steps", "is_known"),
    [
        ("s = 1.0 if n else 0.0", True),
        ("s = float(n == 3)", True),
        ("s = len(found) / len(wanted) if wanted else 1", True),
        ("s = sum(w in text for w in words) / len(words)", True),
        ("hits = 0\nfor w in words:\n    hits += 1\ns = hits / total", True),
        ("s = n\ns = max(0, min(1, s))", True),
        ("s = 0.5 * bool(a) + 0.5 * bool(b)", True),
        ("s = 1 - abs(n)", True),
        ("s = 5 if n else 1", False),
        ("s = 1\nfor w in words:\n    s += 1", False),
        ("s = 1\nif n:\n    s = n", False),
        ("s = sum(ratings) / len(ratings)", False),
        ("s = 100 * len(found) / len(wanted)", False),
        ("s = min(n, 5)", False),
        ("s = 0\ns, why = rate()", False),
        ("if n:\n    return elsewhere(n)\ns = 1", False),
    ],
)
def test_the_code_shows_a_scale_only_if_the_score_is_at_most_one(tmp_path, steps, is_known):
    body = f"{steps}\nreturn NumericEvaluationResult(score=s)"
    scoring = Checked(project(tmp_path, {"custom": (body, {})})).file.scoring
    assert (scoring.range_of(scoring.evaluators[0]) is not None) == is_known


@pytest.mark.parametrize(
    ("prompt", "ends"),
    [
        ("Rate the answer from 1 to 5.", (1, 5)),
        ("Use a scale of 0-10.", (0, 10)),
        ("Explain in 1 to 5 sentences.", (0, 100)),
        ("Score from 0 to 100. A score of 0-10 is useless.", (0, 100)),
    ],
)
def test_a_low_code_judge_has_the_scale_of_its_prompt(tmp_path, prompt, ends):
    path = low_code_project(tmp_path, evaluators=[low_code_evaluator(1, 5, prompt=prompt)])
    scoring = Checked(path).file.scoring
    assert scoring.range_of(scoring.evaluators[0])[:2] == ends
