"""What `check` and `init` say of mocks and confirmations."""

import json
import tomllib

import pytest

from evalset_lsp.core.configuration import merged, parse_layer, project_layers
from evalset_lsp.core.files import Files
from evalset_lsp.formats.adk.rules.examples import case, check, evalset_example, turn
from tests.formats.adk.conversations.desk import cli
from tests.support.checking import Checked
from tests.support.projects import write

AGENT = """
    import httpx
    from typing import Literal, TypedDict
    from pydantic import BaseModel
    from google.adk.tools import AgentTool, FunctionTool

    class Order(TypedDict):
        state: Literal["open", "paid"]
        total: int

    class Fare(BaseModel):
        price: float
        note: str | None

    def order() -> Order: ...
    def fare() -> Fare: ...
    def name() -> str: ...
    def loose() -> dict: ...
    def inner(): ...
    def close(): ...
    def ask(tool_context): tool_context.request_confirmation()
    def pay(): httpx.post("/")

    helper = AgentTool(Agent(name="helper", tools=[inner]))
    asking = FunctionTool(close, require_confirmation=True)
    root_agent = Agent(name="desk", tools=[order, fare, name, loose, helper, asking, ask])
"""
PAYING = AGENT.replace("[inner]", "[inner, pay]")
GUARDED = AGENT.replace('name="desk"', 'name="desk", before_tool_callback=lambda **_: None')


def step(calls=(), results=None, lines=(), **fields):
    data = {"tool_uses": [{"name": each, "args": {}} for each in calls]}
    if results is not None:
        data["tool_responses"] = [{"name": k, "response": v} for k, v in results]
    rubrics = [check(line, f"line{n}") for n, line in enumerate(lines)]
    return turn(intermediate_data=data, rubrics=rubrics or None, **fields)


def checked(root, *turns, agent=AGENT, files=None, **settings):
    example = evalset_example(case(*turns), agent=agent)
    write(root, {"pyproject.toml": "", **example.files, **(files or {})})
    return Checked(root / "demo.evalset.json", **settings)


def found(root, *turns, **options):
    return [each for each in checked(root, *turns, **options).summary if each[0] != "mocks-ignored"]


@pytest.mark.parametrize(
    ("tool", "response", "marked"),
    [
        ("order", {"state": "paid", "total": 5, "$state": {"k": 1}}, None),
        ("order", {"$raise": "TimeoutError"}, None),
        ("fare", {"result": {"price": 5}}, None),
        ("name", {"result": "Ada"}, None),
        ("loose", {"result": 5, "$ref": "data"}, None),
        ("order", {"state": "lost", "total": 5}, '"lost"'),
        ("order", {"state": "paid", "total": "5"}, '"5"'),
        ("order", {"state": "paid", "totl": 5}, "5"),
        ("order", {"state": "paid"}, '"response"'),
        ("fare", {"result": {"price": "low"}}, '"low"'),
        ("name", {"name": "Ada"}, '"response"'),
        ("name", {"result": 7}, "7"),
        ("loose", {"$raises": "TimeoutError"}, '"$raises"'),
        ("loose", {"$state": 1}, "1"),
    ],
)
def test_a_result_is_held_to_the_return_type(tmp_path, tool, response, marked):
    summary = found(tmp_path, step([tool], [(tool, response)]), mock_tools="all")

    assert [(code, text) for code, _, text in summary] == [("result-type", marked)] * bool(marked)


@pytest.mark.parametrize(
    ("one", "options", "expected"),
    [
        (step(["loose"], [], ["mocks loose"]), {}, ("missing-result", "error")),
        (step(["loose"] * 2, [("loose", {})]), {"mock_tools": "all"}, ("missing-result", "error")),
        (
            step(["loose"], None, ["mocks loose"]),
            {"agent": GUARDED},
            ("missing-result", "information"),
        ),
        (step(["loose"], [], ["mocks loose"]), {"agent": GUARDED}, None),
        (step(["close"], [], ["mocks close", "rejects close"]), {}, None),
        (step(["close"], [], ["mocks close", "approves close"]), {}, ("missing-result", "error")),
        (step(["helper"], [("inner", {})], ["mocks inner"]), {}, ("missing-argument", "warning")),
        (step([], [("loose", {})], ["mocks loose"]), {}, ("unused-result", "information")),
        (step(["loose"], [("loose", {})]), {}, ("unused-result", "information")),
        (step(["loose"], [("loose", {"$raise": "E"})]), {}, ("unused-result", "warning")),
        (step([], [("lose", {})]), {}, ("unknown-tool", "warning")),
        (step([], None, ["mocks lose"]), {}, ("unknown-tool", "error")),
        (step(), {"mock_tools": ["lose"]}, ("unknown-tool", "error")),
        (step([], None, ["mock loose"]), {}, ("bad-check", "error")),
        (step(["close"]), {}, ("unanswered-confirmation", "warning")),
        (step([], None, ["approves inner"]), {}, ("unanswered-confirmation", "error")),
        (step([], None, ["approves ask"]), {}, None),
        (step([], None, ["approves ask", "mocks ask"]), {}, ("unanswered-confirmation", "error")),
        (step(), {"agent": PAYING}, ("unmocked-effect", "warning")),
        (step([], None, ["mocks pay"]), {"agent": PAYING}, None),
        (step(), {"agent": PAYING, "mock_tools": "all"}, None),
    ],
)
def test_one_cause_gives_one_finding(tmp_path, one, options, expected):
    assert [each[:2] for each in found(tmp_path, one, **options)] == [expected] * bool(expected)


def test_an_answer_by_id_becomes_a_line(tmp_path):
    answer = {"id": "adk-1", "name": "adk_request_confirmation", "response": {"confirmed": True}}
    reply = {"parts": [{"text": "Closed."}]}
    second = step(user_content={"parts": [{"function_response": answer}]}, final_response=reply)
    before = checked(tmp_path, step(["close"]), second)
    assert ("fixed-call-id", "error", '"adk-1"') in before.summary

    before.save_fix("fixed-call-id")

    (only,) = json.loads(before.file.path.read_text())["eval_cases"][0]["conversation"]
    assert only["rubrics"][0]["rubric_content"]["text_property"] == "approves close"
    assert only["final_response"] == reply


def test_the_projects_own_adk_eval_makes_it_a_warning(tmp_path):
    makefile = {
        "Makefile": "eval:\n\tadk eval app demo.evalset.json --config_file_path eval_config.json\n"
    }

    def severity(root, files):
        return checked(root, step(), files=files, mock_tools="loose").first("mocks-ignored")

    assert severity(tmp_path / "a", {}).finding.severity == "information"
    assert severity(tmp_path / "b", makefile).finding.severity == "warning"


def test_the_fix_keeps_the_tools_that_are_mocked_already(tmp_path):
    files = {"pyproject.toml": '[tool.evalset-lsp]\nmock_tools = ["loose"]  # slow\n'}

    checked(tmp_path, step(), agent=PAYING, files=files).save_fix("unmocked-effect")

    assert '["loose", "pay"]  # slow' in (tmp_path / "pyproject.toml").read_text()
    assert Checked(tmp_path / "demo.evalset.json").codes == ["mocks-ignored"]


def test_init_mocks_one_agents_tools_for_that_agent_alone(tmp_path):
    files = evalset_example(agent=PAYING).files
    other = {name.replace("app/", "other/"): text for name, text in evalset_example().files.items()}
    sources = {name: text for name, text in (other | files).items() if name.endswith(".py")}
    write(tmp_path, {"pyproject.toml": "[project]\nname = 'two'\n", **sources})

    assert "pay (sends an HTTP POST)" in cli(tmp_path, "init", "--path", "app").stderr

    table = tomllib.loads((tmp_path / "pyproject.toml").read_text())["tool"]["evalset-lsp"]
    assert table == {"sets": {"app": {"mock_tools": ["pay"]}}}


@pytest.mark.parametrize(
    "text",
    ['mock_tools = ["pay"', "mock_tools = true", 'mock_tool = ["pay"]', 'mock_tools = ["a b"]'],
)
def test_a_setting_that_cannot_be_read_lets_no_tool_run(tmp_path, text):
    write(tmp_path, {"pyproject.toml": f"[tool.evalset-lsp]\n{text}\n"})

    layers = project_layers(Files(), tmp_path / "a.evalset.json")

    assert layers[0].complaints
    assert merged(*layers).mock_tools == "all"


def test_an_empty_list_takes_back_a_wider_setting(tmp_path):
    layers = (parse_layer({"mock_tools": each}, tmp_path, "Test") for each in ("a, b", []))

    assert [merged(each).mock_tools for each in layers] == [("a", "b"), ()]
    assert parse_layer({"mock_tools": []}, tmp_path, "Test").values == {"mock_tools": ()}


@pytest.mark.parametrize(
    ("saved", "flag", "mocked"), [("a", "b", ("a", "b")), ("all", "b", "all"), ("a", "all", "all")]
)
def test_a_flag_only_adds_to_the_saved_mocks(tmp_path, saved, flag, mocked):
    given = {True: saved, False: flag}
    layers = (parse_layer({"mock_tools": v}, tmp_path, "Test", k) for k, v in given.items())

    assert merged(*layers).mock_tools == mocked
