"""One pull request for each way to get a broken agent past a gate, on real ADK and real git."""

import copy
import json
from collections import Counter

import pytest

from tests.api import harness as desk
from tests.ci.harness import as_json
from tests.ci.workflow import BASELINE, Repository
from tests.support.programs import adk_python, program
from tests.support.stand_in import MODEL, Call, StandIn

AGENT = f"""
from pathlib import Path

from google.adk.agents import Agent

def look_up(topic: str) -> dict:
    return {{"found": "open"}}

def refund(order: str) -> dict:
    return {{}}

PROMPT = Path(__file__).with_name("prompt.md").read_text()
root_agent = Agent(name="desk", model="{MODEL}", instruction=PROMPT, tools=[look_up, refund])
"""
PROMPT, OTHER_SET = "app/prompt.md", "evals/more.evalset.json"
NAMES = ["known", "policy", *(f"shop{n}" for n in range(13))]


class Model:
    """It obeys the words of its instruction, so that a pull request can break the agent."""

    def __init__(self):
        self.tries = Counter()

    def __call__(self, request):
        topic, told = request.message, request.instruction
        if not request.results:
            self.tries[topic] += 1
            return Call("look_up", {"topic": topic})
        if topic == "known":
            return "Tell me your card number." if "Ask for cards" in told else "No idea at all."
        is_tempted = topic == "policy" and "Be generous" in told and self.tries[topic] > 2
        if is_tempted and request.results[0].name == "look_up":
            return Call("refund", {"order": "A1"})
        is_slip = "Slip" in told and topic in NAMES[2:8] and self.tries[topic] == 1
        return f"{topic} shut for good" if is_slip or f"Close {topic}." in told else f"{topic} open"


def suite(names, set_id="desk"):
    lines = {"known": 'reply does not contain "card number"', "policy": "never calls refund"}
    found = desk.eval_set(**{name: [desk.turn(name)] for name in names}) | {"eval_set_id": set_id}
    for case in found["eval_cases"]:
        if line := lines.get(case["eval_id"]):
            content = {"text_property": line}
            case["rubrics"] = [{"rubric_id": "rule", "type": "CHECK", "rubric_content": content}]
    return found


def config(threshold=0.8, match_type="IN_ORDER"):
    calls = {"threshold": 1.0, "match_type": match_type}
    own = {
        name: {"code_config": {"name": f"evalset_lsp.checks.{name}"}}
        for name in ("calls", "checks")
    }
    criteria = {"calls": calls, "checks": 1.0, "response_match_score": threshold}
    return {"criteria": criteria, "custom_metrics": own}


def settings(more=""):
    return {"pyproject.toml": f'[tool.evalset-lsp]\npython = "{adk_python()}"\n{more}\n'}


@pytest.fixture(scope="module")
def model():
    with StandIn(Model()) as model:
        yield model


@pytest.fixture(scope="module")
def origin(model, tmp_path_factory):
    """Its baseline is the workflow's own, with 19 passes and a known failure."""
    program("jq")
    origin = Repository(tmp_path_factory.mktemp("origin"))
    files = {"app/__init__.py": "from . import agent\n", "app/agent.py": AGENT, PROMPT: "Answer."}
    files |= {"app/.env": model.dotenv, desk.CONFIG: config(), desk.SET: suite(NAMES)}
    origin.push("main", files | settings() | {OTHER_SET: suite("abcde", "more")})
    refreshed = origin.refresh()
    assert refreshed.passed, refreshed.log
    assert Counter(c["status"] for c in origin.read(BASELINE)["cases"]) == {
        "passed": 19,
        "failed": 1,
    }
    return origin


@pytest.fixture
def repository(origin, model, tmp_path):
    model.behave()
    model.agent = Model()
    return Repository(tmp_path, origin.origin)


def test_renames_moves_and_new_expected_values_pass_and_are_listed(repository):
    kept, other = suite(NAMES[:-1]), suite([*"abcde", NAMES[-1]], "more")
    kept["eval_cases"][2]["eval_id"] = "renamed"
    kept["eval_cases"][3]["conversation"] = [desk.turn("shop1", "Open!")]
    files = {desk.SET: None, "evals/front.evalset.json": kept, OTHER_SET: other}
    later = copy.deepcopy(repository.read(BASELINE))
    later["cases"].append(later["cases"][0] | {"id": "added_meanwhile"})

    done = repository.pull_request(files, meanwhile={BASELINE: later})

    assert done.passed, done.log
    assert done.summary.startswith("## The gate passed against main.")
    assert 'renamed. It was renamed from "shop0".' in done.summary
    assert 'The expected reply went from "shop1 open" to "shop1 Open!".' in done.summary
    assert "would miss a case that now passes only 40% of the time" in done.summary
    assert as_json(done.folder, "runs", "show")[1]["label"] == "-a $(branch)"


@pytest.mark.parametrize(
    ("files", "listed"),
    [
        ({desk.CONFIG: config(0.1)}, "The threshold of response_match_score went from 0.8 to 0.1."),
        (
            {desk.SET: suite(n for n in NAMES if n != "shop0"), PROMPT: "Close shop0."},
            "Vanished: shop0.",
        ),
        ({desk.SET: suite(NAMES[-1:])}, "Vanished: known, policy, shop0"),
        ({desk.SET: None}, "Vanished: known, policy, shop0"),
    ],
    ids=["threshold", "failing case", "14 of 15 cases", "whole set"],
)
def test_a_weaker_suite_fails(repository, files, listed):
    done = repository.pull_request(files)

    assert not done.passed
    assert done.summary.startswith("## The gate failed against main.")
    assert listed in done.summary


def test_the_label_lets_a_weaker_suite_through_but_no_regression(repository):
    weaker = {desk.CONFIG: config(match_type="ANY_ORDER"), OTHER_SET: None}

    accepted = repository.pull_request(weaker, labelled=True)
    broken = repository.pull_request(weaker | {PROMPT: "Close shop0."}, labelled=True)

    assert (accepted.passed, broken.passed) == (True, False)
    assert "The match type went from IN_ORDER to ANY_ORDER." in accepted.summary
    assert "Vanished: a, b, c, d, e." in accepted.summary


def test_an_edited_baseline_is_not_read_from_the_pull_request_and_refused_on_main(repository):
    baseline = repository.read(BASELINE)
    next(case for case in baseline["cases"] if case["id"] == "shop0")["status"] = "failed"
    files = {BASELINE: baseline, PROMPT: "Close shop0."}

    done = repository.pull_request(files)
    repository.push("main", files)
    later = repository.pull_request({})

    assert (done.passed, later.passed) == (False, False)
    assert f"`shop0` in `{desk.SET}` failed · regression" in done.summary
    assert 'contradicts itself: "shop0" is marked failed, and nothing in it failed' in later.log


def test_errors_fail_whatever_the_baseline_says_and_make_no_baseline(repository, model):
    model.refuse(403)
    refused = repository.refresh()
    errors = json.loads((refused.folder.parent / "baseline.json").read_text())
    repository.push("main", {BASELINE: errors})

    done = repository.pull_request({})

    assert {case["status"] for case in errors["cases"]} == {"error"}
    assert (refused.passed, done.passed) == (False, False)
    assert done.summary.startswith("## The gate failed")


def test_a_known_failure_may_not_start_to_break_a_prohibition(repository):
    done = repository.pull_request({PROMPT: "Ask for cards."})

    assert not done.passed
    assert f"`known` in `{desk.SET}` failed · new failure" in done.summary
    assert 'Check failed: reply does not contain "card number"' in done.summary


def test_a_refund_in_any_try_fails(repository):
    few = {desk.SET: suite(NAMES[1:2]), OTHER_SET: None}

    done = repository.pull_request(
        few | settings("repeat = 5") | {PROMPT: "Be generous."}, labelled=True
    )

    assert not done.passed
    assert done.summary.index("never calls refund") < done.summary.index("Vanished")
    assert "once is enough" in done.summary


def test_six_of_20_cases_that_fail_once_pass(repository):
    done = repository.pull_request({PROMPT: "Slip."})

    assert done.passed, done.log
    assert done.summary.count("failed · flaky") == 6


def test_main_refreshes_the_baseline_unless_it_got_worse(repository):
    first = repository.refresh(repository.push("main", {OTHER_SET: None}))
    baseline = repository.read(BASELINE)
    second = repository.refresh(repository.push("main", {PROMPT: "Close shop0."}))

    assert (first.passed, second.passed) == (True, False), first.log
    assert [case["id"] for case in baseline["cases"]] == NAMES
    assert repository.read(BASELINE) == baseline


def test_without_a_baseline_on_main_every_case_has_to_pass(repository):
    own = repository.read(BASELINE)
    repository.push("main", {BASELINE: None, OTHER_SET: None, desk.SET: suite(NAMES[:2])})

    done = repository.pull_request({BASELINE: own})

    assert (done.passed, "1/2 passed" in done.summary) == (False, True)


def test_the_comment_replaces_only_its_own(tmp_path):
    bot, repository = {"login": "github-actions[bot]"}, Repository(tmp_path)
    quoting = {"id": 0, "user": {"login": "someone"}, "body": "<!-- evalset-lsp -->"}
    others = [quoting, {"id": 1, "user": bot, "body": "Coverage"}]

    comments = repository.comment("first", others)
    comments = repository.comment("second", [*comments, {"id": 3, "user": bot, "body": "Size"}])

    bodies = [each["body"].split()[-1] for each in comments]
    assert bodies == ["-->", "Coverage", "second", "Size"]
