"""`calls`, `checks` and the final state: in our runs, under `adk eval` and under AgentEvaluator."""

import json
from pathlib import Path

import pytest

import evalset_lsp
from evalset_lsp.expectations import check_lines, matchers
from evalset_lsp.formats.adk.editing.enabling import declaration
from evalset_lsp.formats.adk.rules.examples import case, check, own_metrics_example, turn
from tests.support.lsp import Client
from tests.support.programs import adk_python
from tests.support.projects import write

SET, CONFIG = "demo.evalset.json", "test_config.json"
UUID, OTHER_UUID = "3f2b8c1e-9d4a-4b7e-8a21-5c6d7e8f9a0b", "00000000-1111-4222-8333-444444444444"
ANY = {"$any": True}


def call(name, **args):
    return {"name": name, "args": args}


PLAY = [call("find", query="a"), call("find", query="b"), call("refund", order=UUID, amount=20)]
FIND_A, FIND_B, REFUND = PLAY
AGENT = f"""
    from google.adk.models import BaseLlm, LLMRegistry, LlmResponse
    from google.genai import types

    class Judge(BaseLlm):
        @classmethod
        def supported_models(cls):
            return ["judge"]

        async def generate_content_async(self, llm_request, stream=False):
            text = "Property: Is polite.\\nEvidence: Yes.\\nRationale: Yes.\\nVerdict: yes"
            yield LlmResponse(content=types.Content(role="model", parts=[types.Part(text=text)]))

    LLMRegistry.register(Judge)

    class Model(BaseLlm):
        async def generate_content_async(self, llm_request, stream=False):
            parts = [types.Part.from_function_call(**each) for each in {PLAY!r}]
            if llm_request.contents[-1].parts[-1].function_response:
                parts = [types.Part(text="Done.")]
            yield LlmResponse(content=types.Content(role="model", parts=parts))

    def find(query: str) -> dict:
        return {{}}

    def confirm() -> dict:
        return {{}}

    def refund(order: str, amount: int, tool_context) -> dict:
        tool_context.state["refunded"] = {{"order": order, "amount": amount}}
        return {{}}

    root_agent = Agent(name="travel", model=Model(model="m"), tools=[find, confirm, refund])
"""


def lines(*texts):
    return [check(text, text) for text in texts]


def refunding(**args):
    return turn(FIND_A, FIND_B, call("refund", **REFUND["args"] | args))


PASSING = {
    "matchers": case(refunding(order={"$regex": "^[0-9a-f-]{36}$"}, amount={"$range": [1, 20]})),
    "own_order": case(turn(REFUND), rubrics=lines("match_type IN_ORDER")),
    "loose_gives_way": case(
        turn(call("find", query=ANY), FIND_A, rubrics=lines("match_type ANY_ORDER"))
    ),
    "lines": case(
        refunding(),
        turn(*PLAY, rubrics=lines("calls find at most 2 times")),
        rubrics=lines("never calls confirm", "calls find before refund", 'reply matches "^D"'),
    ),
}
FAILING = {
    "argument": case(refunding(order=ANY, amount={"$oneOf": [10, 30]})),
    "unconfirmed": case(refunding(), rubrics=lines("calls confirm before refund")),
    "over_turns": case(refunding(), refunding(), rubrics=lines("calls refund at most 1 time")),
    "turn_outranks": case(
        turn(REFUND),
        turn(FIND_A, FIND_B, rubrics=lines("match_type EXACT")),
        rubrics=lines("match_type IN_ORDER"),
    ),
    "bad_line": case(refunding(), rubrics=lines("is polite")),
}
VERDICTS = dict.fromkeys(PASSING, "passed") | dict.fromkeys(FAILING, "failed")


def files(cases):
    named = (each | {"eval_id": name} for name, each in cases.items())
    found = dict(own_metrics_example(*named, agent=AGENT).files)
    found[CONFIG] = found.pop("eval_config.json")
    return found


@pytest.mark.parametrize(
    ("expected", "fitting", "others"),
    [
        (ANY, [None, 0, {"a": []}], []),
        ({"$regex": "b+"}, ["abbc"], ["B", 1, None]),
        ({"$regex": "^(a+)+$"}, ["aaa"], ["a" * 5000 + "!"]),
        ({"$oneOf": ["a", {"$range": [1, 2]}]}, ["a", 1.5], ["b", ["a"]]),
        ({"$range": [1, 2]}, [1, 2.0], [0.9, "1", True]),
        ({"a": [ANY, 1]}, [{"a": [0, 1]}], [{"a": [1]}, {"a": [0, 1], "b": 0}, {}]),
        ({"$any": False}, [], [False, {"$any": False}]),
    ],
)
def test_what_a_matcher_fits(expected, fitting, others):
    assert [each for each in (*fitting, *others) if matchers.matches(expected, each)] == fitting


@pytest.mark.parametrize(
    ("line", "blamed"),
    [
        *(("never calls c", []), ("never calls a", [0, 1]), ("calls b", []), ("calls c", [1])),
        *(("calls a at most 2 times", []), ("calls a at most 1 time", [1])),
        *(("calls a before b", []), ("calls a before c", []), ("calls b before a", [0])),
        *(("calls c before d", [1]), ('reply contains "Hi"', []), ('reply contains "hi"', [1])),
        *(('reply does not contain "Hi"', [0]), ('reply does not contain "x"', [])),
        *((r'reply matches "\d+ days"', []), ('reply matches "^days"', [1])),
    ],
)
def test_which_turns_a_line_blames(line, blamed):
    said = [(["a"], ["Hi"]), (["b", "a"], ["In 30 days"])]
    turns = [check_lines.Turn(calls, texts, texts) for calls, texts in said]
    assert list(check_lines.violations(check_lines.parse(line), turns)) == blamed


def installed(root, cases):
    write(root, files(cases))
    if not (root / "evalset_lsp").exists():
        (root / "evalset_lsp").symlink_to(Path(evalset_lsp.__file__).parent)
    return root


@pytest.mark.parametrize("version", ["2.17.1", "1.40.0"])
def test_adk_eval_gives_our_verdicts(tmp_path, real_adk, version):
    words = f"PYTHONPATH=. adk eval app {SET} --config_file_path {CONFIG} --print_detailed_results"
    root = installed(tmp_path, PASSING | FAILING)
    outcome = real_adk(version).run(root, words.split(), "command", travel=PLAY)
    assert not outcome["raised"], outcome["output"][-3000:]
    assert {name: each["status"] for name, each in outcome["cases"].items()} == VERDICTS


@pytest.mark.parametrize("version", ["2.17.1", "1.40.0"])
def test_adk_eval_sees_a_tools_error(tmp_path, real_adk, version):
    tools = ("find", "refund")
    cases = {
        each: case(refunding(), rubrics=lines(f"calls {each} without error")) for each in tools
    }
    agent = installed(tmp_path, cases) / "app/agent.py"
    agent.write_text(agent.read_text().replace("return {}", "return {'error': 'Down.'}", 1))
    words = f"PYTHONPATH=. adk eval app {SET} --config_file_path {CONFIG}"
    outcome = real_adk(version).run(tmp_path, words.split(), "command", travel=PLAY)
    statuses = {name: each["status"] for name, each in outcome["cases"].items()}
    assert statuses == {"find": "failed", "refund": "passed"}


def test_agent_evaluator_gives_our_verdicts(tmp_path, real_adk):
    def raised():
        return real_adk().run(tmp_path, SET, "pytest_evaluator", travel=PLAY)["raised"]

    write(tmp_path, files(PASSING))
    assert raised(), "without the package, as the finding says"
    installed(tmp_path, PASSING)
    assert raised() is None
    installed(tmp_path, FAILING)
    failures = raised()
    assert (failures.count("calls for app Failed"), failures.count("checks for app Failed")) == (
        2,
        3,
    )


@pytest.fixture(scope="module")
def shared_client(tmp_path_factory):
    root = tmp_path_factory.mktemp("own")
    write(root, files({}) | {"pyproject.toml": "[tool.evalset-lsp]\ncompare_final_state = true\n"})
    with Client(root, {"python": adk_python()}, {"experimental": {"evalset": True}}) as client:
        yield client


@pytest.fixture
def run(shared_client, request):
    """Runs the cases as a set of their own, with the one warm worker."""
    client = shared_client

    def run(cases, config=None):
        name = f"{request.node.name}.evalset.json"
        client.write({name: files(cases)[SET], CONFIG: config or files({})[CONFIG]})
        client.set = client.open(name)
        found = client.execute(client.lenses(client.set)[0])
        return {each["id"]: each for each in found["cases"]}

    yield run
    for uri in list(client.texts):
        client.close(client.root / uri.rpartition("/")[2])


def failures(client, count):
    """What each marks, with its message."""

    def own(found):
        return [each for each in found if each["source"] == "evalset run"]

    found = own(client.diagnostics(client.set, until=lambda found: len(own(found)) >= count))
    return [(client.covered(client.set, each["range"]), each["message"]) for each in found]


def test_our_run_needs_no_install_and_names_each_cause(run, shared_client):
    results = run(PASSING | FAILING)
    assert {name: each["status"] for name, each in results.items()} == VERDICTS
    argument, unconfirmed, over_turns, extra, bad = failures(shared_client, 5)
    assert argument[1].startswith('Argument "amount" of "refund" was 20; expected {"$oneOf"')
    assert unconfirmed[0] == '"calls confirm before refund"'
    assert 'called "refund" without calling "confirm" first' in unconfirmed[1]
    assert 'called "refund" 2 times' in over_turns[1]
    assert extra[1].startswith("The agent called refund(")
    assert bad[0] == '"is polite"'
    hover = shared_client.hover(shared_client.set, '"turn_outranks"')
    assert ("+ refund(" in hover, "+ find(" in hover) == (True, False)


def test_what_compared_nothing_is_not_green(run, shared_client):
    results = run({"idle": case(turn(), rubrics=lines("match_type IN_ORDER"))})
    requested = [each["status"] for each in results["idle"]["metrics"] if each["requested"]]
    assert (results["idle"]["status"], requested) == ("incomplete", ["informational"] * 2)
    assert shared_client.hints(shared_client.set)[1] == "? Nothing was checked"
    shared_client.close(shared_client.set)
    unread = {
        "check": case(refunding(), rubrics=lines("never calls refund")),
        "match_type": case(turn(*PLAY, rubrics=lines("match_type EXACT"))),
    }
    results = run(unread, {"criteria": {"tool_trajectory_avg_score": 1}})
    assert [each["status"] for each in results.values()] == ["incomplete"] * 2


def test_a_check_is_no_rubric_that_the_judge_missed(run):
    config, polite = files({})[CONFIG], check("Is polite.") | {"type": "FINAL_RESPONSE_QUALITY"}
    judged = {"threshold": 1, "judge_model_options": {"judge_model": "judge", "num_samples": 1}}
    config["criteria"]["rubric_based_final_response_quality_v1"] = judged
    cases = {
        "typed": case(refunding(), rubrics=[polite, *lines("calls find")]),
        "untyped": case(refunding(), rubrics=[polite, check("Rhymes.", "r") | {"type": None}]),
    }
    statuses = {name: each["status"] for name, each in run(cases, config).items()}
    assert statuses == {"typed": "passed", "untyped": "incomplete"}


def shown(client, mark):
    client.wait_until(lambda: client.hints(client.set)[1].startswith(mark), timeout=60)


def test_one_action_loosens_a_value_and_another_forbids_a_call(run, shared_client):
    client, in_order = shared_client, {"threshold": 1, "match_type": "IN_ORDER"}
    given = case(turn(call("refund", order=OTHER_UUID, amount=20)))
    results = run({"volatile": given}, {"criteria": {"tool_trajectory_avg_score": in_order}})
    assert results["volatile"]["status"] == "failed"

    def apply(start):
        actions = client.actions(client.set, '"amount"')
        (action,) = (each for title, each in actions.items() if title.startswith(start))
        client.apply(action["edit"])

    apply('Replace "order" (a UUID) with a matcher, and add "calls"')
    assert json.loads(client.text(CONFIG))["criteria"] == {"calls": in_order}
    shown(client, "✓ calls 1.00")  # scored again without a run
    apply('Forbid this call: never call "find" in this case')
    shown(client, "✗")
    ((marked, message),) = failures(client, 1)
    assert (marked, 'The agent called "find"' in message) == ('"never calls find"', True)


def test_the_final_state_is_compared_and_scored_again(run, shared_client):
    state = {"refunded": {"order": ANY, "amount": 21}}
    results = run({"state": case(refunding(), final_session_state=state)})
    assert results["state"]["status"] == "failed"
    ((marked, message),) = failures(shared_client, 1)
    assert ("refunded" in marked, "Only evalset-lsp compares this" in message) == (True, True)
    shared_client.replace(shared_client.set, '"amount": 21', '"amount": 20')
    shown(shared_client, "✓")


def test_a_re_score_leaves_no_metric_behind_for_the_next_run(run, shared_client):
    client, name = shared_client, "response_match_score"
    ours = {"criteria": {name: 1}, "custom_metrics": {name: declaration("calls")}}
    given = {"left": case(refunding(amount=21))}
    assert run(given, ours)["left"]["status"] == "failed"
    client.replace(client.set, '"amount": 21', '"amount": 20')
    shown(client, "✓")
    client.close(client.set)
    # With no expected reply, ADK's own metric of that name gives 0, and ours would give 1.
    assert run({"left": case(refunding())}, {"criteria": {name: 1}})["left"]["status"] == "failed"
