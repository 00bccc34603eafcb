"""Each rule's example: it fires, the real UiPath does what it claims, and the fix mends it."""

import pytest

from evalset_lsp.formats.uipath.rules.catalogue import RULES
from evalset_lsp.formats.uipath.rules.examples import (
    coded_case,
    coded_evaluator,
    coded_example,
    low_code_case,
    low_code_example,
)
from tests.formats.uipath.harness import (
    AGENT,
    CODED_SET,
    LOW_CODE_SET,
    ask_uipath,
    changes,
    coded_project,
    mutated,
)
from tests.support.checking import Checked
from tests.support.programs import EXAMPLES
from tests.support.projects import write

WITHOUT_FIX = {"broken-evaluator", "custom-evaluator", "unchecked-tools"}


def rows(run, case=0):
    return {r["evaluatorId"]: r["result"] for r in run["cases"][case]["evaluationRunResults"]}


def scores(run):
    return {name: result["score"] for name, result in rows(run).items()}


def execution(run):
    return run["cases"][0]["agentExecutionOutput"]["result"]


def is_refused(run, words):
    return run["exit_code"] == 1 and words in run["printed"]


# What the run of each example shows, and what the run after its fix shows.
CLAIMS = {
    "unknown-evaluator": (
        lambda run: is_refused(run, "Could not find the following evaluators"),
        lambda run: scores(run) == {"exact": 1},
    ),
    "broken-evaluator": (lambda run: is_refused(run, "draft.json"), None),
    "unused-criteria": (
        lambda run: scores(run) == {"exact": 1},
        lambda run: scores(run) == {"exact": 1, "mentions": 1},
    ),
    "unscored-case": (
        lambda run: scores(run) == {} and "completed successfully" in run["printed"],
        lambda run: scores(run) == {"exact": 1},
    ),
    "no-pass-mark": (lambda run: (scores(run), run["exit_code"]) == ({"exact": 1}, 0),) * 2,
    "invalid-criterion": (
        lambda run: rows(run) == {"exact": {"score": 0, "evaluationTime": None}},
        lambda run: scores(run) == {"exact": 1},
    ),
    "unusable-mock": (
        lambda run: execution(run)["output"] == {"team": "billing"},
        lambda run: execution(run)["output"] == {"team": "x"},
    ),
    "unchecked-tools": (lambda run: scores(run) == {"order": 0}, None),
    "input-mismatch": (
        lambda run: (execution(run)["status"], run["exit_code"]) == ("faulted", 0),
        lambda run: scores(run) == {"exact": 1},
    ),
    "output-mismatch": (
        lambda run: scores(run) == {"exact": 0},
        lambda run: scores(run) == {"exact": 1},
    ),
    "target-key": (
        lambda run: scores(run) == {"check": 100},
        lambda run: scores(run) == {"check": 0},
    ),
    "empty-expectation": (
        lambda run: scores(run) == {"check": 100},
        lambda run: scores(run) == {"check": 0},
    ),
    # Without a login, a judge that loads gets as far as asking for one.
    "evaluator-type": (lambda run: "uipath auth" in rows(run)["check"]["details"],) * 2,
    "prompt-placeholder": (
        lambda run: is_refused(run, "Prompt must contain"),
        lambda run: "uipath auth" in rows(run)["check"]["details"],
    ),
    "custom-evaluator": (lambda run: is_refused(run, "Evaluator file not found"), None),
    "stale-reference": (lambda run: scores(run) == {"check": 100},) * 2,
    "duplicate-name": (
        lambda run: [case["evaluationName"] for case in run["cases"]] == ["Refund", "Refund"],
        lambda run: [case["evaluationName"] for case in run["cases"]] == ["Refund", "Refund 2"],
    ),
}


def lay_out(root, rule):
    """The example with an agent, and with a set if it has none. Returns the file to check."""
    first = next(iter(rule.example.files))
    around = (
        coded_example(coded_case(), ref="check")
        if first.startswith("evaluations/")
        else low_code_example(low_code_case(), {})
    )
    set_file = next(iter(around.files))
    write(root, {**AGENT, set_file: around.files[set_file], **rule.example.files})
    if rule.code != "no-pass-mark":
        write(root, {"pyproject.toml": "[tool.evalset-lsp]\nthreshold = 0.8"})
    return root / first, CODED_SET if set_file == CODED_SET else LOW_CODE_SET


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    """For each code: the findings and the real run, before the fix and after it."""
    checked, probes = [], []
    for rule in RULES:
        for is_fixed in (False, True)[: 1 if rule.code in WITHOUT_FIX else 2]:
            root = tmp_path_factory.mktemp(rule.code)
            path, set_file = lay_out(root, rule)
            if is_fixed:
                Checked(path).save_fix(rule.code)
            checked.append((rule.code, Checked(path)))
            probes.append(("run", {"root": root, "path": set_file}))
    by_code = {}
    for (code, findings), run in zip(checked, ask_uipath(probes), strict=True):
        by_code.setdefault(code, []).append((findings, run))
    return by_code


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.code)
def test_the_example_fires_and_uipath_does_as_claimed(rule, outcomes):
    checked, run = outcomes[rule.code][0]
    assert [(each.code, each.severity) for each in checked.findings] == [(rule.code, rule.severity)]
    assert CLAIMS[rule.code][0](run), run


@pytest.mark.parametrize("code", sorted(CLAIMS.keys() - WITHOUT_FIX))
def test_after_the_fix_the_finding_is_gone_and_uipath_runs_the_set(code, outcomes):
    checked, run = outcomes[code][1]
    assert code not in checked.codes
    assert not [each for each in checked.findings if each.severity == "error"]
    assert run["exit_code"] == 0
    assert CLAIMS[code][1](run), run


def test_the_example_projects_have_no_findings():
    paths = sorted(EXAMPLES.glob("uipath-*/*/*/*.json"))
    assert len(paths) == 8
    assert [finding for path in paths for finding in Checked(path).findings] == []


def test_criteria_are_invalid_exactly_when_uipath_cannot_score_with_them(tmp_path):
    criteria = {
        "exact-match": {"expectedOutput": "billing"},
        "contains": {"searchText": "bill"},
        "tool-call-order": {"toolCallsOrder": ["a"]},
        "tool-call-count": {"toolCallsCount": {"a": [">", 1]}},
        "tool-call-args": {"toolCalls": [{"name": "a", "args": {}}]},
        "multiclass-classification": {"expectedClass": "X"},
    }
    options = {
        "contains": {"defaultEvaluationCriteria": {"searchText": "a"}},
        "multiclass-classification": {"classes": ["x", "billing"], "targetOutputKey": "team"},
    }
    variants = [
        mutated({name: own}, *change)
        for name, own in criteria.items()
        for change in changes({name: own})
        if len(change[0]) > 1 or change[1] in (("put", None), ("put", {}), ("put", {"x": 1}))
    ]
    cases = [coded_case(evaluationCriterias=each) for each in variants]
    shared = [each for each in cases if "exact-match" in each["evaluationCriterias"]]
    cases += [case | {"expectedOutput": {"team": "a"}} for case in shared]
    cases = [case | {"id": str(n), "name": str(n)} for n, case in enumerate(cases)]
    evaluators = [coded_evaluator(name, name, **options.get(name, {})) for name in criteria]
    path = coded_project(tmp_path, *cases, evaluators=evaluators, beside=AGENT)
    (run,) = ask_uipath([("run", {"root": tmp_path, "path": path})])

    def is_unscored(result):
        return result["evaluationTime"] is None or isinstance(result.get("details"), str)

    theirs = {n for n in range(len(cases)) if any(map(is_unscored, rows(run, n).values()))}
    ours = {d.base[1] for d in Checked(path).diagnostics if d.finding.code == "invalid-criterion"}
    assert [(cases[n], n in ours) for n in ours ^ theirs] == []
    assert 100 < len(ours) < len(cases) - 50
