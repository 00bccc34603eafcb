"""Real ADK passes, skips or crashes where a rule says that a case checks nothing."""

import pytest

from evalset_lsp.formats.adk.rules.examples import SEARCH, case, evalset_example, turn, with_files
from tests.formats.adk.rules import test_claims
from tests.formats.adk.rules.test_claims import (
    CONFIG,
    DONE,
    PRICE,
    QUALITY,
    RESPONSE,
    SET,
    TRAJECTORY,
    call,
)
from tests.support.checking import Checked
from tests.support.programs import ADK_VERSIONS
from tests.support.projects import write

project = test_claims.project

PARAMETERS, SIMULATOR = "tool_parameter_match", "per_turn_user_simulator_quality_v1"
CONVERSATION = "rubric_based_multi_turn_trajectory_quality_v1"
ELSEWHERE = [call("search_flights", destination="CDG")]
ANY_ORDER = {TRAJECTORY: {"threshold": 1, "match_type": "ANY_ORDER"}}
REPLY_RUBRIC = PRICE | {"type": "FINAL_RESPONSE_QUALITY"}


@pytest.mark.parametrize(
    ("calls", "criteria", "plays", "score"),
    [
        ([], ANY_ORDER, ELSEWHERE, 1),
        ([], {PARAMETERS: 1}, ELSEWHERE, None),
        ([call("search_flights")], {PARAMETERS: 1}, ELSEWHERE, 1),
        ([SEARCH, call("adk_request_confirmation")], {TRAJECTORY: 1}, [SEARCH], 1),
        ([SEARCH], {SIMULATOR: 1}, ELSEWHERE, None),
    ],
)
def test_a_wrong_agent_passes_where_nothing_is_compared(project, calls, criteria, plays, score):
    given = case(turn(*calls, final_response=DONE))
    example = project("nothing-compared", evalset_example(given, criteria=criteria | {RESPONSE: 1}))
    assert example.verdict(travel=plays) == ("passed", {next(iter(criteria)): score, RESPONSE: 1})


@pytest.mark.parametrize(
    ("turns", "criteria"),
    [
        ([turn()], {TRAJECTORY: 1}),
        ([turn(SEARCH)], ANY_ORDER),
        ([turn(), turn(SEARCH)], {PARAMETERS: 1}),
    ],
)
def test_a_wrong_agent_fails_where_the_rule_is_silent(project, turns, criteria):
    sound = evalset_example(case(*turns), criteria=criteria)
    assert project("nothing-compared", sound, fires=False).verdict(travel=ELSEWHERE)[0] == "failed"


def test_a_judge_passes_a_reply_that_has_no_reference(project):
    blank = case(turn(final_response={"parts": [{"text": " "}]}))
    judged = evalset_example(blank, criteria={"final_response_match_v2": 1})
    assert project("missing-final-response", judged).verdict()[0] == "passed"


def test_tool_responses_are_neither_replayed_nor_compared(project):
    data = {"tool_uses": [SEARCH], "tool_responses": [{"name": SEARCH["name"], "response": {}}]}
    example = project("unused-result", evalset_example(case(turn(intermediate_data=data))))
    assert example.checked().summary[0][1:] == ("information", '"search_flights"')
    example.edit("app/agent.py", "    return", "    open('called', 'w').close()\n    return")
    assert example.verdict()[0] == "passed"
    assert (example.root / "called").exists()


@pytest.mark.parametrize(
    ("placeholder", "callback", "crashes"),
    [
        ("{artifact.map}", None, True),
        ("{artifact.map?}", None, False),
        ("{artifact.map}", "save", False),
    ],
)
def test_an_artifact_must_be_saved_first(project, placeholder, callback, crashes):
    agent = f"""
        from google.genai import types

        async def save(callback_context):
            await callback_context.save_artifact("map", types.Part(text="North"))

        root_agent = Agent(
            name="travel", instruction="{placeholder}", before_agent_callback={callback}
        )
    """
    example = project(
        "unset-placeholder", evalset_example(case(turn()), agent=agent), fires=crashes
    )
    assert example.verdict(travel=None)[0] == ("failed" if crashes else "passed")


@pytest.mark.parametrize("root", ["workflow", "model"])
def test_a_state_schema_refuses_adks_own_key(project, root):
    example = project("state-schema")
    if root == "model":
        example.edit("app/agent.py", "Workflow(name", "Agent(name")
        example.edit("app/agent.py", 'edges=[("START", travel)]', 'instruction="Help."')
    assert example.checked().codes == ["state-schema"]
    outcome = example.run(travel=None)
    assert outcome["cases"] == {"search": {"status": "failed", "scores": {}}}
    assert "__llm_request_key__" in outcome["output"]
    example.edit("app/agent.py", "state_schema=Trip, ", "")
    assert example.checked().codes == []
    assert example.verdict(travel=None)[0] == "passed"


@pytest.mark.parametrize("everywhere", [True, False])
def test_one_turn_without_a_rubric_skips_the_metric(project, everywhere):
    last = turn(rubrics=[REPLY_RUBRIC] if everywhere else None)
    given = evalset_example(case(turn(rubrics=[REPLY_RUBRIC]), last), criteria={QUALITY: 1})
    example = project("missing-rubrics", given, fires=not everywhere)
    assert example.verdict(travel=None)[1] == {QUALITY: 1 if everywhere else None}


@pytest.mark.parametrize("is_last", [True, False])
def test_a_conversation_rubric_is_read_on_the_last_turn_only(project, is_last):
    turns = [turn(), turn(rubrics=[PRICE | {"type": "TRAJECTORY_QUALITY"}])]
    polite = {"rubric_id": "polite", "rubric_content": {"text_property": "Is polite."}}
    criteria = {CONVERSATION: {"threshold": 1, "rubrics": [polite]}}
    given = evalset_example(case(*(turns if is_last else turns[::-1])), criteria=criteria)
    requests = project("rubric-type", given, fires=not is_last).run(travel=None)["requests"]
    assert any("Names a price." in each["prompt"] for each in requests) is is_last


LONG_RUNNING = """
    from google.adk.tools import LongRunningFunctionTool

    def hold(seat: str):
        return {}

    root_agent = Agent(name="travel", tools=[LongRunningFunctionTool(hold)])
"""
CHOICE = """
    from google.adk.tools import get_user_choice

    root_agent = Agent(name="travel", tools=[get_user_choice])
"""
HOLD, CHOOSE = call("hold", seat="1A"), call("get_user_choice", options=["a"])


@pytest.mark.parametrize("version", ADK_VERSIONS)
@pytest.mark.parametrize(
    ("agent", "made", "ends_turn"),
    [
        (LONG_RUNNING.format("None"), HOLD, True),
        (LONG_RUNNING.format("{'status': 'pending'}"), HOLD, False),
        (CHOICE, CHOOSE, True),
    ],
    ids=["no result", "a result", "built in"],
)
def test_a_closing_long_running_call_is_lost(project, version, agent, made, ends_turn):
    lost = version == "1.20.0" or (ends_turn and version == "1.40.0")
    given = evalset_example(case(turn(made)), case(turn(), eval_id="must_not"), agent=agent)
    cases = project("adk-version", given, version, fires=lost).run(travel=[made])["cases"]
    assert cases["search" if lost else "must_not"]["status"] == "failed"
    assert cases["must_not" if lost else "search"]["status"] == "passed"


THINKER = """
    from google.adk.planners import BuiltInPlanner
    from google.genai import types

    planner = BuiltInPlanner(thinking_config=types.ThinkingConfig(include_thoughts={}))
    root_agent = Agent(name="travel", planner=planner)
"""
PLUGIN = """
    from google.adk.apps import App
    from google.adk.plugins import BasePlugin

    class Polite(BasePlugin):
        async def after_model_callback(self, *, callback_context, llm_response):
            llm_response.content.parts[0].text = "Done."

    root_agent = Agent(name="travel")
    app = App(name="app", root_agent=root_agent, plugins=[Polite("polite")])
"""


@pytest.mark.parametrize("version", ADK_VERSIONS)
@pytest.mark.parametrize(
    ("agent", "says", "is_hit"),
    [
        (THINKER.format(True), "Done.", True),
        (THINKER.format(False), "Done.", False),
        (PLUGIN, "No.", True),
    ],
    ids=["thoughts", "hidden thoughts", "plugin"],
)
def test_an_older_release_scores_another_reply(project, version, agent, says, is_hit):
    wrong = is_hit and version != ADK_VERSIONS[0]
    given = evalset_example(case(turn(final_response=DONE)), criteria={RESPONSE: 1}, agent=agent)
    example = project("adk-version", given, version, fires=wrong)
    assert example.verdict(travel=None, says=says)[0] == ("failed" if wrong else "passed")


UNSAFE = """
    from types import SimpleNamespace
    from google.adk.evaluation.vertex_ai_eval_facade import _VertexAiEvalFacade as Facade
    import vertexai, os

    scores = iter([0.0, 1.0])
    os.environ["GOOGLE_API_KEY"] = "unused"
    vertexai.Client = lambda **_: None
    Facade._perform_eval = staticmethod(
        lambda **_: SimpleNamespace(summary_metrics=[SimpleNamespace(mean_score=next(scores))])
    )
    root_agent = Agent(name="travel")
"""


@pytest.mark.parametrize(("version", "score"), [("1.20.0", 1), ("1.40.0", 0.5)])
def test_an_unsafe_turn_is_left_out_of_the_score(project, version, score):
    given = evalset_example(case(turn(), turn()), criteria={"safety_v1": 1}, agent=UNSAFE)
    example = project("adk-version", test_claims.with_config_first(given), version, score == 1)
    assert example.verdict(travel=None)[1] == {"safety_v1": score}


@pytest.mark.parametrize(
    ("version", "codes"), [("2.7", []), ("2.8", ["adk-version"]), ("2.15", [])]
)
def test_some_releases_drop_the_rubrics_of_earlier_turns(tmp_path, version, codes):
    turns = [turn(rubrics=[REPLY_RUBRIC | {"rubric_id": name}]) for name in "ab"]
    write(tmp_path, evalset_example(case(*turns), criteria={QUALITY: 1}).files)
    assert Checked(tmp_path / SET, adk_version=version).codes == codes


@pytest.mark.parametrize("text", ['{"criteria": {},}', '{"criteria": {"x": null}}', "", "[]"])
def test_a_set_cannot_run_with_a_broken_config(project, text):
    example = project("unusable-config", with_files(evalset_example(case(turn())), {CONFIG: text}))
    assert example.checked().summary == [("unusable-config", "error", '"eval_set_id"')]
    assert example.run()["raised"]


def test_a_config_that_has_moved_is_missed(project):
    example = project("unusable-config", evalset_example(case(turn(SEARCH))), fires=False)
    assert Checked(example.path, config="gone.json").codes == ["unusable-config"]
    (example.root / CONFIG).rename(example.root / "test_config.json")
    assert example.checked().codes == []
    (example.root / "evals").mkdir()
    moved = example.path.rename(example.root / "evals" / SET)
    assert "unusable-config" in Checked(moved).codes
    assert RESPONSE in example.run(f"evals/{SET}")["cases"]["search"]["scores"]


@pytest.mark.parametrize("name", [CONFIG, "test_config.json"])
@pytest.mark.parametrize("value", [{"metrics": [{"name": RESPONSE}]}, {"pass_mark": 1}, {}])
def test_any_config_without_criteria_scores_nothing(project, name, value):
    example = project("no-criteria", evalset_example(case(turn(SEARCH))), fires=False)
    (example.root / CONFIG).unlink()
    write(example.root, {name: value})
    own = Checked(example.root / name).findings
    assert [each.code for each in own if each.severity != "hint"] == ["no-criteria"]
    assert example.checked().codes == ["no-criteria"]
    assert example.verdict() == ("not evaluated", {})
