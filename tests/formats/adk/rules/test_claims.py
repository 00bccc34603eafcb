"""Real ADK does what each rule says of its example, and no longer once the example is fixed."""

import json
from pathlib import Path

import pytest

from evalset_lsp.core import rules as common
from evalset_lsp.formats.adk.rules.catalogue import RULES
from evalset_lsp.formats.adk.rules.examples import SEARCH, case, evalset_example, turn
from tests.support.checking import Checked
from tests.support.programs import ADK_VERSIONS
from tests.support.projects import write

EXAMPLES = {rule.code: rule.example for rule in (*common.RULES, *RULES)}
TRAJECTORY, RESPONSE = "tool_trajectory_avg_score", "response_match_score"
QUALITY = "rubric_based_final_response_quality_v1"
DONE = {"parts": [{"text": "Done."}]}
SET, CONFIG = "demo.evalset.json", "eval_config.json"


class Project:
    """An example, in a project whose other files are sound."""

    def __init__(self, root, adk, code, example=None):
        self.root, self.adk, self.code = root, adk, code
        files = (example or EXAMPLES[code]).files
        write(root, evalset_example(case(turn(SEARCH, final_response=DONE))).files | files)
        self.path = root / next(iter(files))

    def checked(self):
        return Checked(self.path, adk_version=self.adk.version)

    def run(self, *arguments, travel=(SEARCH,), **plays):
        """By default the agent searches, as most examples expect."""
        return self.adk.run(
            self.root, *arguments, **plays, **({"travel": travel} if travel else {})
        )

    def verdict(self, **plays):
        outcome = self.run(**plays)
        assert not outcome["raised"], outcome["output"]
        (only,) = outcome["cases"].values()
        return only["status"], only["scores"]

    def fix(self):
        self.checked().save_fix(self.code)
        assert self.code not in self.checked().codes
        kind = "config" if self.path.name == CONFIG else "evalset"
        assert self.adk.refusal(kind, self.path.read_text()) is None

    def edit(self, name, old, new):
        text = (self.root / name).read_text()
        assert old in text
        (self.root / name).write_text(text.replace(old, new))


@pytest.fixture
def project(tmp_path, real_adk):
    def make(code, example=None, version=ADK_VERSIONS[0], fires=True):
        made = Project(tmp_path, real_adk(version), code, example)
        assert (code in made.checked().codes) is fires
        return made

    return make


def call(name, **args):
    return {"name": name, "args": args}


HAND_OVER = {
    "travel": [call("transfer_to_agent", agent_name="billing")],
    "billing": [call("refund", booking="B1")],
}


@pytest.mark.parametrize(
    ("code", "plays"),
    [
        ("unknown-tool", {}),
        ("unknown-argument", {}),
        ("argument-type", {"travel": [call("search_flights", destination="LHR", seats=2)]}),
        ("missing-argument", {"travel": [call("search_flights", destination="")]}),
        ("builtin-tool", {"travel": None}),
        ("unknown-agent", HAND_OVER),
        ("missing-transfer", HAND_OVER),
    ],
)
def test_a_well_behaved_agent_scores_zero_until_the_fix(project, code, plays):
    example = project(code)
    assert example.verdict(**plays) == ("failed", {TRAJECTORY: 0})
    example.fix()
    assert example.verdict(**plays) == ("passed", {TRAJECTORY: 1})


def test_a_tool_inside_an_agent_tool_is_called_but_not_seen(project):
    example = project("hidden-tool")
    outcome = example.run(travel=[call("fares", request="London")], fares=[call("get_fare")])
    assert [each["from"] for each in outcome["requests"]].count("fares") == 2
    assert outcome["cases"]["search"]["scores"] == {TRAJECTORY: 0}


def test_a_turn_without_tool_uses_fails_under_exact_and_is_unchecked_otherwise(project):
    example = project("missing-tool-uses")
    assert example.verdict() == ("failed", {TRAJECTORY: 0.5})
    in_order = {TRAJECTORY: {"threshold": 1, "match_type": "IN_ORDER"}}
    write(example.root, {CONFIG: {"criteria": in_order}})
    assert "passes whatever" in example.checked().findings[0].message
    assert example.verdict() == ("passed", {TRAJECTORY: 1})
    example.fix()


def test_a_turn_without_a_response_scores_zero(project):
    example = project("missing-final-response")
    assert example.verdict() == ("failed", {RESPONSE: 0})
    example.checked().save_fix(example.code)
    assert example.checked().summary == [(example.code, "warning", '"final_response"')]
    assert example.verdict(says="") == ("failed", {RESPONSE: 0})
    example.edit(SET, '"text": ""', '"text": "Done."')
    assert example.checked().codes == []
    assert example.verdict() == ("passed", {RESPONSE: 1})


def test_a_reference_metric_is_skipped_on_a_scenario(project):
    assert project("metric-needs-reference").verdict() == ("not evaluated", {TRAJECTORY: None})


def test_the_agent_gets_the_image_and_the_judge_does_not(project):
    example = project("judge-ignores-media")
    example.edit(
        SET, '"intermediate_data"', f'"final_response": {json.dumps(DONE)}, "intermediate_data"'
    )
    requests = example.run(travel=None)["requests"]
    assert {(each["from"], each["media"]) for each in requests} == {("travel", 1), ("judge", 0)}


def test_a_wrong_final_state_passes(project):
    assert project("unchecked-expectation").verdict()[0] == "passed"


@pytest.mark.parametrize(
    ("code", "plays", "cause"),
    [
        ("state-type-mismatch", [call("rate")], "'str' object has no attribute 'append'"),
        ("unset-placeholder", None, "Context variable not found: `traveller`"),
    ],
)
def test_state_that_does_not_suit_the_agent_crashes_it(project, code, plays, cause):
    example = project(code)
    outcome = example.run(travel=plays)
    assert outcome["cases"] == {"search": {"status": "failed", "scores": {}}}
    assert cause in outcome["output"]
    example.fix()
    assert example.verdict(travel=plays)[0] == "passed"


@pytest.mark.parametrize("version", ADK_VERSIONS)
def test_user_state_reaches_the_other_case(project, version):
    example = project("state-leak", version=version)
    # Each case has a key for the other to get, because ADK may start either first.
    example.edit(SET, '"seats"', '"user:seats"')
    instruction = 'instruction="<{user:tier?}, {user:seats?}>"'
    example.edit("app/agent.py", 'name="travel"', f'name="travel", {instruction}')

    def told_both(selection):
        requests = example.run(selection, travel=None)["requests"]
        return ["<gold, 1>" in each["prompt"] for each in requests]

    assert any(told_both(SET))
    assert told_both(f"{SET}:other") == [False]


def test_an_id_with_a_colon_selects_nothing(project):
    example = project("unusable-id")
    assert example.run(f"{SET}:search:london")["cases"] == {}
    example.fix()
    assert list(example.run(f"{SET}:search_london")["cases"]) == ["search_london"]


@pytest.mark.parametrize("version", ADK_VERSIONS)
def test_a_slash_in_the_set_id_ends_the_run_on_newer_releases(project, version):
    example = project("unusable-id", evalset_example(case(turn(SEARCH))), version, fires=False)
    example.edit(SET, '"demo"', '"team/demo"')
    if version != "1.20.0":
        assert example.checked().summary == [("unusable-id", "error", '"team/demo"')]
        assert example.run()["raised"]
        example.fix()
    assert example.checked().codes == []
    assert example.verdict()[0] == "passed"


@pytest.mark.parametrize("version", ADK_VERSIONS)
def test_any_app_name_runs_except_an_empty_one(project, version):
    example = project("session-app-name", version=version)
    assert example.verdict()[0] == "passed"
    example.edit(SET, '"old_app"', '""')
    assert example.checked().summary == [("session-app-name", "error", '""')]
    outcome = example.run()
    assert outcome["raised"] or outcome["cases"]["search"]["status"] == "failed"
    example.fix()
    assert example.verdict()[0] == "passed"


def test_a_misnamed_app_passes_its_evals_but_not_its_own_runner(project):
    example = project("app-name-mismatch")
    assert example.verdict(travel=None)[0] == "passed"
    assert "Session not found" in example.run("app", "own_runner", travel=None)["raised"]
    example.fix()
    assert example.run("app", "own_runner", travel=None)["raised"] is None


def test_an_untyped_rubric_never_reaches_the_judge(project):
    example = project("rubric-type")
    assert example.verdict(travel=None) == ("not evaluated", {QUALITY: None})
    example.fix()
    assert example.verdict(travel=None) == ("passed", {QUALITY: 1})


@pytest.mark.parametrize(
    ("code", "skipped"),
    [
        ("unknown-metric", "response_match_scor"),
        ("invalid-criterion", TRAJECTORY),
        ("missing-rubrics", QUALITY),
        ("custom-metric", "polite"),
    ],
)
def test_a_metric_is_skipped_and_the_case_still_passes(project, code, skipped):
    example = project(code)
    status, scores = example.verdict()
    assert (status, scores[skipped]) == ("passed", None)
    if example.checked().findings[0].fixes:
        example.fix()
        assert example.verdict() == ("passed", {TRAJECTORY: 1, RESPONSE: 1})


def test_a_perfect_score_fails_a_threshold_past_the_range(project):
    example = project("threshold-range")
    assert example.verdict() == ("failed", {RESPONSE: 1})
    example.fix()
    assert example.verdict() == ("passed", {RESPONSE: 1})


def test_a_config_without_criteria_scores_nothing(project):
    example = project("no-criteria")
    assert example.verdict() == ("not evaluated", {})
    example.fix()
    assert example.verdict()[0] == "passed"


def test_an_ignored_key_leaves_the_default_in_force(project):
    example = project("ignored-key")
    assert example.verdict(travel=[SEARCH, SEARCH]) == ("failed", {TRAJECTORY: 0})
    example.fix()
    assert example.verdict(travel=[SEARCH, SEARCH]) == ("passed", {TRAJECTORY: 1})


def test_the_last_of_two_equal_keys_wins(project):
    status, scores = project("duplicate-key").verdict(says="Done, and much more besides.")
    assert status == "passed"
    assert 0.1 < scores[RESPONSE] < 0.9


@pytest.mark.parametrize(
    ("code", "raised"),
    [("syntax", "ValidationError"), ("schema", "TypeError"), ("duplicate-id", "ValueError")],
)
def test_the_run_stops_until_the_fix(project, code, raised):
    example = project(code)
    assert example.run()["raised"].startswith(raised)
    example.fix()
    assert example.run()["raised"] is None


def test_no_runner_loads_an_unknown_format(project):
    assert project("unknown-format").run()["raised"]


def test_an_empty_set_runs_nothing(project):
    example = project("empty-set")
    assert example.run()["requests"] == []
    example.fix()
    assert example.run()["requests"]


def test_a_list_of_turns_suits_pytest_alone_and_its_conversion_both(project):
    example = project("legacy-format")
    name = example.path.name
    assert example.run(name, travel=None)["raised"] == "KeyError: 'data'"
    assert example.run(name, "pytest_evaluator", travel=None)["raised"] is None
    example.fix()
    assert [c["status"] for c in example.run(name, travel=None)["cases"].values()] == ["passed"]
    assert example.run(name, "pytest_evaluator", travel=None)["raised"] is None


def test_a_list_of_cases_suits_adk_eval_alone_and_only_from_its_folder(project):
    example = project("legacy-format")
    named = [{"name": "hello", "data": json.loads(example.path.read_text())}]
    write(example.root, {example.path.name: named, f"more/{example.path.name}": named})
    assert "only when run from the file's own folder" in example.checked().findings[0].message
    assert example.run(example.path.name, travel=None)["cases"]["hello"]["status"] == "passed"
    assert example.run(str(Path("more", example.path.name)), travel=None)["raised"]
    assert example.run(example.path.name, "pytest_evaluator", travel=None)["raised"]


def with_config_first(example):
    return type(example)({CONFIG: example.files[CONFIG], **example.files})


PRICE = {"rubric_id": "price", "rubric_content": {"text_property": "Names a price."}}
JAPANESE, GREEK = "予約しました。", "Έγινε κράτηση."
# A sound example, how the agent plays it, and the releases that mishandle it.
RELEASE_FAULTS = {
    "omitted args": (
        EXAMPLES["adk-version"],
        {"travel": [call("list_bookings")]},
        {"1.40.0", "1.20.0"},
    ),
    "Japanese": (
        evalset_example(
            case(turn(final_response={"parts": [{"text": JAPANESE}]})), criteria={RESPONSE: 0.8}
        ),
        {"says": JAPANESE},
        {"1.40.0", "1.20.0"},
    ),
    "Greek": (
        evalset_example(
            case(turn(final_response={"parts": [{"text": GREEK}]})), criteria={RESPONSE: 0.8}
        ),
        {"says": GREEK},
        {"1.40.0", "1.20.0"},
    ),
    "case rubrics": (
        evalset_example(
            case(turn(rubrics=[PRICE | {"type": "FINAL_RESPONSE_QUALITY"}])),
            criteria={QUALITY: 0.8},
        ),
        {},
        {"1.40.0", "1.20.0"},
    ),
    "ignore_args": (
        with_config_first(
            evalset_example(
                case(turn(SEARCH)), criteria={TRAJECTORY: {"threshold": 1, "ignore_args": True}}
            )
        ),
        {"travel": [call("search_flights", destination="CDG")]},
        {"1.40.0", "1.20.0"},
    ),
    "named match type": (
        with_config_first(
            evalset_example(
                case(turn(SEARCH)),
                criteria={TRAJECTORY: {"threshold": 1, "match_type": "IN_ORDER"}},
            )
        ),
        {},
        {"1.20.0"},
    ),
}


@pytest.mark.parametrize("fault", RELEASE_FAULTS)
@pytest.mark.parametrize("version", ADK_VERSIONS)
def test_a_release_is_blamed_exactly_where_it_mishandles_a_sound_case(project, version, fault):
    sound, plays, affected = RELEASE_FAULTS[fault]
    example = project("adk-version", sound, version, fires=version in affected)
    assert (example.verdict(**plays)[0] == "passed") is (version not in affected)
    if version in affected and example.checked().first("adk-version").finding.fixes:
        example.fix()
        assert example.verdict(**plays)[0] == "passed"
