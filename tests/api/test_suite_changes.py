"""Which edits make a suite weaker to the gate. The agent stays as it is."""

import json

import pytest

from evalset_lsp.engine.gate import Baseline
from evalset_lsp.engine.planning import Selection
from evalset_lsp.results.baseline import contradictions
from tests.api.harness import CONFIG, SET, eval_set, judged, tool, turn

QUALITY = "rubric_based_final_response_quality_v1"
LENIENT = """
from google.adk.evaluation.evaluator import EvalStatus, EvaluationResult, PerInvocationResult

def calls(metric, actual, *_):
    passed = {"score": 1, "eval_status": EvalStatus.PASSED}
    turns = [PerInvocationResult(actual_invocation=each, **passed) for each in actual]
    return EvaluationResult(
        overall_score=1, overall_eval_status=EvalStatus.PASSED, per_invocation_results=turns
    )
"""
LINES = [
    "calls look_up at most 2 times",
    'reply contains "open"',
    'reply does not contain "card"',
]


def suite():
    """As the text of the set and of the config."""
    cases = eval_set(shop=[turn("shop"), turn("mall")])
    cases["eval_cases"][0]["rubrics"] = [
        {"rubric_id": f"line{n}", "type": "CHECK", "rubric_content": {"text_property": line}}
        for n, line in enumerate(LINES)
    ]
    criteria = {"calls": {"threshold": 1.0, "match_type": "EXACT"}, "checks": 1.0}
    criteria |= {"response_match_score": 0.6, QUALITY: judged("rude", "late")}
    own = {n: {"code_config": {"name": f"evalset_lsp.checks.{n}"}} for n in ("calls", "checks")}
    return {SET: cases, CONFIG: {"criteria": criteria, "custom_metrics": own}}


def replacing(old, new):
    def edit(files):
        assert old in json.dumps(files)
        files |= json.loads(json.dumps(files).replace(old, new, 1))

    return edit


def without(name, *path):
    def edit(files):
        value = files[name] if name == CONFIG else files[name]["eval_cases"][0]
        for step in path[:-1]:
            value = value[step]
        del value[path[-1]]

    return edit


def ruled(**rule):
    return lambda files: files[CONFIG].update(multi_run_config={"num_runs": 2, **rule})


def gate_after(desk, edit, at_first=lambda files: None, **options):
    at_first(files := suite())
    desk.write(files | {"app/lenient.py": LENIENT})
    baseline = desk.run_green()
    assert not list(contradictions(baseline))
    edit(files)
    desk.write(files)
    held = Baseline(baseline, **options)
    return desk.loop.run(desk.engine.run([desk.file()], Selection(), baseline=held)).gate


WEAKER = {
    "The metric response_match_score is gone.": without(CONFIG, "criteria", "response_match_score"),
    "went from 0.6 to 0.": replacing('score": 0.6', 'score": 0'),
    "from EXACT to IN_ORDER": replacing("EXACT", "IN_ORDER"),
    "now ignores arguments": replacing('"EXACT"', '"EXACT", "ignore_args": true'),
    'The rubric is gone: It never says "late".': without(CONFIG, "criteria", QUALITY, "rubrics", 1),
    "The check is gone: calls look_up": without(SET, "rubrics", 0),
    "to calls look_up at most 9 times": replacing("most 2", "most 9"),
    'to reply contains "o"': replacing('contains \\"open', 'contains \\"o'),
    'to reply does not contain "card trick"': replacing("card", "card trick"),
    'The turn "mall" is gone.': without(SET, "conversation", 1),
    'to {"topic": {"$any": true}}': replacing('"topic": "shop"', '"topic": {"$any": true}'),
    '{"$oneOf": ["shop", "x"]}': replacing('"topic": "shop"', '"topic": {"$oneOf": ["shop", "x"]}'),
    'to reply matches ".."': replacing('contains \\"open', 'matches \\"..'),
    "The repetitions that may crash": ruled(max_crashed_runs=1),
    "The metric calls is gone.": replacing("evalset_lsp.checks.calls", "app.lenient.calls"),
    "no longer checks the expected reply": without(SET, "conversation", 1, "final_response"),
    "The expected call look_up": without(SET, "conversation", 1, "intermediate_data"),
}
NO_WEAKER = {
    'to reply matches "^shop open$"': replacing('contains \\"open', 'matches \\"^shop open$'),
    f"The code or the options of {QUALITY}": replacing('"num_samples": 1', '"num_samples": 3'),
    "went from 0.6 to 0.9.": replacing('score": 0.6', 'score": 0.9'),
    'went from "shop open" to "Shop open."': replacing("shop open", "Shop open."),
    'to reply does not contain "car"': replacing("card", "car"),
    'The rubric "late" now reads': replacing('says \\"late', 'says \\"later'),
    'It was renamed from "shop".': replacing('"eval_id": "shop"', '"eval_id": "store"'),
}


@pytest.mark.parametrize("words", WEAKER)
def test_it_fails_the_gate(desk, words):
    gate = gate_after(desk, WEAKER[words])

    assert [each.is_weaker for each in gate.suite_changes if words in each.detail] == [True]
    assert not gate.passed


@pytest.mark.parametrize("words", NO_WEAKER)
def test_it_passes_and_is_listed(desk, words):
    gate = gate_after(desk, NO_WEAKER[words])

    assert [words in each.detail for each in gate.suite_changes] == [True]
    assert (gate.passed, gate.cases) == (True, [])


def test_a_rule_for_repetitions_does_not_hide_a_lower_threshold(desk):
    rule = ruled(cross_run_scoring={"method": "pass_rate", "threshold": 1.0})

    gate = gate_after(desk, replacing('score": 0.6', 'score": 0.1'), rule)

    assert [each.detail[-16:] for each in gate.suite_changes] == ["from 0.6 to 0.1."]
    assert not gate.passed


def test_a_setting_that_changes_what_is_tested_is_listed(desk):
    def edit(files):
        desk.settings["model"] = "gemini-old"
        desk.restart()

    gate = gate_after(desk, edit)

    assert [c.detail for c in gate.suite_changes] == [
        "The setting `model` went from none to gemini-old."
    ]


def test_a_new_case_and_checks_in_another_order_are_not_listed(desk):
    def edit(files):
        case = files[SET]["eval_cases"][0]
        case["rubrics"].reverse()
        case["rubrics"][0]["rubric_id"] = "another_name"
        files[SET]["eval_cases"] += eval_set(pool=[turn("pool")])["eval_cases"]

    gate = gate_after(desk, edit)

    assert (gate.passed, gate.suite_changes) == (True, [])


def test_a_low_threshold_does_not_excuse_a_broken_prohibition(desk):
    def edit(files):
        files[CONFIG]["criteria"] = {"checks": 0.5}
        desk.write({"app/tools.py": tool("found = 'open by card'")})

    gate = gate_after(desk, edit, accept_weaker=True)

    assert (gate.passed, [each.finding for each in gate.cases]) == (False, ["regression"])
    assert 'reply does not contain "card"' in gate.cases[0].detail
