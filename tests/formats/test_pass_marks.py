"""Which metrics need a pass mark, and the fix that writes it."""

import tomllib

import pytest

from evalset_lsp.formats.agents_cli.code import read_code
from evalset_lsp.formats.agents_cli.rules.examples import (
    CONFIG,
    DATASET,
    code_config,
    dataset_example,
    said,
)
from evalset_lsp.formats.uipath.rules.examples import coded_case, coded_evaluator
from tests.formats.uipath.harness import coded_project
from tests.support.checking import Checked
from tests.support.projects import write

RULE = "no-pass-mark"
OURS = "[tool.evalset-lsp]"


def dataset(root, config, files=()):
    write(root, dataset_example({"prompt": said("Hello")}, config=config).files | dict(files))
    return root / DATASET


def judge(prompt):
    return f"metrics_to_run: [mine]\ncustom_metrics: [{{name: mine, prompt_template: '{prompt}'}}]"


@pytest.mark.parametrize(
    ("config", "enough"),
    [
        (code_config('return instance["a"] == 1'), "nothing"),
        (code_config('ok = "a" in instance\nreturn {"score": float(ok)}'), "nothing"),
        (code_config("if instance:\n    return 1.0\nreturn 0"), "nothing"),
        ("metrics_to_run: [exact_match]\ncustom_metrics: [{name: exact_match}]", "nothing"),
        (code_config("return 1"), "threshold"),
        (code_config("return 1 if instance else 0.5"), "threshold"),
        (code_config('return len(instance["a"]) / len(instance)'), "threshold"),
        (code_config('"From 0.0 to 1.0."\nreturn ask(instance)'), "threshold"),
        (judge("Score {response} between 0 and 1."), "threshold"),
        ("metrics_to_run: [safety]", "threshold"),
        (code_config("return 5 if instance else 1"), "its own"),
        (code_config('return instance["rating"]'), "its own"),
        (code_config('r = {"score": not instance}\nr["score"] += 4\nreturn r'), "its own"),
        (code_config("n = 1\nfor _ in instance:\n    n += 1\nreturn n"), "its own"),
        (judge("Rate {response} from 1 (poor) to 5."), "its own"),
        (judge("Give {response} a 5 if it has 0-1 mistakes, or else less."), "its own"),
        ("metrics_to_run: [fluency]", "its own"),
    ],
)
def test_what_a_metric_needs_to_pass(tmp_path, config, enough):
    path = dataset(tmp_path, config)
    tried = {"nothing": {}, "threshold": {"threshold": 0.8}}

    met = (name for name, settings in tried.items() if RULE not in Checked(path, **settings).codes)
    assert next(met, "its own") == enough


@pytest.mark.parametrize(
    ("kind", "config", "needs_one"),
    [
        ("exact-match", {}, False),
        ("contains", {}, False),
        ("binary-classification", {"positiveClass": "a"}, False),
        ("tool-call-order", {"strict": True}, False),
        ("tool-call-order", {}, True),
        ("exact-match", {"lineByLineEvaluator": True}, True),
        ("json-similarity", {}, True),
    ],
)
def test_which_evaluators_need_a_threshold(tmp_path, kind, config, needs_one):
    evaluators = [
        coded_evaluator("exact", kind, **config),
        coded_evaluator("idle", "json-similarity"),
    ]

    path = coded_project(tmp_path, coded_case(), evaluators=evaluators)

    assert (RULE in Checked(path).codes) == needs_one


@pytest.mark.parametrize(
    "before",
    [
        None,
        '# Ours\n[project]\nname = "desk"  # kept\n\n[tool.ruff]\nfix = true\n',
        f"{OURS}\nthresholds = {{ other = 2 }}  # kept\n\n[tool.ruff]\nfix = true\n",
        "[tool.evalset-lsp.thresholds]\nother = 2  # kept\n",
        f"{OURS}\nthresholds.other = 2  # kept\n",
        f'[tool.evalset-lsp.sets."{DATASET}"]\nthresholds = {{ other = 2 }}  # kept\n',
        '[tool.evalset-lsp.sets."elsewhere.json"]\nrepeat = 2  # kept\n',
        '[[tool.evalset-lsp.overrides]]\npaths = ["*.json"]\nthresholds = { other = 2 }  # kept\n',
    ],
)
def test_the_fix_writes_a_mark_and_keeps_the_rest(tmp_path, before):
    files = {"pyproject.toml": before} if before else {}
    path = dataset(tmp_path, code_config("return 5 if instance else 1"), files)
    marks = dict(Checked(path).file.settings.thresholds or {})

    Checked(path).save_fix(RULE)

    assert Checked(path).file.settings.thresholds == marks | {"mine": 4}
    assert RULE not in Checked(path).codes
    after = (tmp_path / "pyproject.toml").read_text()
    assert all(line in after for line in (before or "").splitlines() if "{ other" not in line)
    assert ("# kept" in after) == bool(before)


def test_the_advice_is_a_setting_that_works(tmp_path):
    config = code_config("return 5 if instance else 1").replace("mine", "tone v.2")
    path = dataset(tmp_path, config)
    line = Checked(path).first(RULE).finding.message.split("`")[1]

    assert RULE not in Checked(path, **tomllib.loads(line)).codes
    assert not any(fix.safe for fix in Checked(path).first(RULE).finding.fixes)
    assert RULE not in Checked(tmp_path / CONFIG).codes


@pytest.mark.parametrize(
    ("code", "may"),
    [
        ('def evaluate(c): return c["agent_data"] == c.get("tools")', False),
        ('def calls(x): return x["agent_data"]\ndef evaluate(c): return len(calls(c))', False),
        ('def evaluate(c): return c.get("reference")', True),
        ("def evaluate(c): return ask(c)", True),
        ("def text(x): return str(x)\ndef evaluate(c): return ask(text(c))", True),
        ("def evaluate(c): return c[KEY]", True),
    ],
)
def test_whether_code_may_read_the_reference(code, may):
    assert read_code(code).may_read("reference") == may
