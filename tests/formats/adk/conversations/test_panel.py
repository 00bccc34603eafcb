"""What the panel shows of real runs, and that each of its edits does what it says."""

import base64
import itertools
import json

import pytest

from tests.api.harness import AGENT, CONFIG, SET, desk_agent, eval_set, judged, tool, turn
from tests.support.lsp import ResponseError
from tests.support.panel import Panel, walk
from tests.support.stand_in import MODEL, Call

TWO_TOOLS = AGENT.replace("[look_up]", "[look_up, pay]").replace(
    "root_agent", "def pay(amount: int) -> dict:\n    return {'paid': amount}\n\nroot_agent"
)


def case(editor, index=0):
    return json.loads(editor.text(SET))["eval_cases"][index]


def rewrite(editor, **cases):
    editor.replace(SET, editor.text(SET), json.dumps(eval_set(**cases), indent=2))


def ran(editor, case_id="shop", **options):
    editor.command("runCase", uri=editor.uri(SET), caseIds=[case_id], **options)
    return Panel(editor, SET, caseId=case_id)


def status(editor, case_id="shop"):
    assert not [
        each
        for each in editor.diagnostics(SET)
        if each["source"] == "evalset" and each["severity"] < 3
    ]
    return editor.command("runCase", uri=editor.uri(SET), caseIds=[case_id])["cases"][0]["status"]


def calling(*calls):
    return lambda request: "shop open" if request.results else list(calls)


def expecting(*calls):
    uses = [{"name": each.name, "args": each.args} for each in calls]
    return turn("shop") | {"intermediate_data": {"tool_uses": uses}}


def test_expected_stands_against_actual_and_a_click_goes_to_its_source(editor):
    editor.write({"app/agent.py": TWO_TOOLS})
    editor.model.agent = calling(Call("look_up", {"topic": "the shop"}))
    rewrite(
        editor,
        shop=[
            expecting(Call("pay", {"amount": 1}), Call("look_up", {"topic": "a shop"}))
            | {"final_response": turn("shop", "closed")["final_response"]}
        ],
    )

    panel = ran(editor)

    lines = [each.strip() for each in panel.text.splitlines()]
    assert lines[lines.index("desk") + 1].startswith("✗ pay not called [Accept]")
    assert {'expected "⟨-a⟩ shop"', 'actual "⟨+the⟩ shop"'} <= set(lines)
    assert {"expected shop ⟨-closed⟩", "actual shop ⟨+open⟩"} <= set(lines)
    start = editor.offset(SET, panel.block("topic")["link"]["location"]["range"]["start"])
    assert editor.text(SET)[start:].startswith('"a shop"')
    assert panel.action("Python", on="look_up")["location"]["uri"] == editor.uri("app/tools.py")


def test_nothing_of_a_stale_result_is_green_and_none_of_it_can_be_accepted(editor):
    editor.model.agent = lambda request: "shop open!" if request.results else desk_agent(request)
    panel = ran(editor)
    accept = panel.action("Accept")
    assert "✓ look_up" in panel.text

    editor.write({"app/tools.py": tool("found = 'closed'")})

    assert "app/tools.py changed" in panel.refresh().text
    assert "passed" not in {block.get("tone") for _, block in walk(panel.blocks)}
    assert "✓" not in Panel(editor, SET).text
    assert "[Accept]" not in panel.text
    with pytest.raises(ResponseError, match="has to run again"):
        panel.do(accept)
    editor.replace(SET, '"text": "shop"', '"text": "bank"')
    assert "shop open!" not in panel.refresh().text


def test_calls_nest_by_agent_and_a_judges_reason_stands_at_its_turn(editor):
    inner = f'clerk = Agent(name="clerk", model="{MODEL}", instruction="Look.", tools=[look_up])'
    agent = AGENT.replace(
        "root_agent", f"from google.adk.tools import AgentTool\n{inner}\nroot_agent", 1
    )
    metric = "rubric_based_final_response_quality_v1"
    editor.write(
        {
            "app/agent.py": agent.replace(
                '"Answer.", tools=[look_up]', '"Answer.", tools=[AgentTool(clerk)]'
            ),
            CONFIG: {"criteria": {metric: judged("bank")}},
        }
    )

    def desk(request):
        if "Look." in request.instruction:
            return desk_agent(request)
        results = request.results
        return (
            results[0].response["result"]
            if results
            else Call("clerk", {"request": request.message})
        )

    editor.model.agent = desk
    rewrite(
        editor, shop=[{"user_content": turn(each)["user_content"]} for each in ("shop", "bank")]
    )

    panel = ran(editor)

    first, second = (list(walk([each])) for each in panel.blocks if "turn" in each.get("key", ""))
    nesting = [(depth, b["label"]) for depth, b in first if b["kind"] in ("agent", "call")]
    assert nesting == [(1, "desk"), (2, "clerk"), (3, "clerk"), (4, "look_up")]
    verdicts = [
        next(b for _, b in own if b.get("label") == 'It never says "bank".')
        for own in (first, second)
    ]
    assert [each["tone"] for each in verdicts] == ["passed", "failed"]
    assert verdicts[1]["text"]

    panel.click("Forbid", on="look_up")
    assert "✗ never calls look_up" in ran(editor).text


def test_each_repetition_can_be_shown_and_accepted(editor):
    replies = itertools.chain(["shop shut"], itertools.repeat("shop open"))
    editor.model.agent = lambda request: next(replies) if request.results else desk_agent(request)

    panel = ran(editor, repeat=3)

    assert "actual shop ⟨+shut⟩" in panel.text
    titles = [each["title"] for each in panel.block("Repetition")["actions"]]
    panel.click(next(each for each in titles if "✓" in each))
    assert "shut" not in panel.text
    assert "response 1.00" in panel.text
    panel.click(next(each for each in titles if "✗" in each))
    assert "The agent answered" in panel.text
    panel.click("Accept")
    assert "shop shut" in editor.text(SET)


def test_one_call_is_accepted_and_the_others_keep_failing(editor):
    editor.write({"app/agent.py": TWO_TOOLS})
    look, pay = Call("look_up", {"topic": "shop"}), Call("pay", {"amount": 2})
    editor.model.agent = calling(pay, look)
    rewrite(
        editor, shop=[expecting(Call("look_up", {"topic": "x"}), Call("look_up", {"topic": "y"}))]
    )
    panel = ran(editor)

    def expected():
        uses = case(editor)["conversation"][0]["intermediate_data"]["tool_uses"]
        return [next(iter(each["args"].values())) for each in uses]

    accept = panel.action("Accept", on="pay not expected")
    panel.do(accept)
    assert expected() == [2, "x", "y"]
    with pytest.raises(ResponseError, match="has changed"):
        panel.do(accept)  # a double click
    panel.click("Accept", on="look_up not called")
    assert expected() == [2, "x"]
    panel.click("Accept", on="look_up")
    assert expected() == [2, "shop"]
    assert status(editor) == "passed"


def test_a_passing_argument_is_loosened_and_the_call_still_counts(editor):
    assert "calls" in ran(editor).click("Loosen", on="topic")["status"]

    editor.model.agent = calling(Call("look_up", {"topic": "anything"}))
    assert status(editor) == "passed"
    editor.model.agent = lambda request: "shop open"
    assert status(editor) == "failed"


@pytest.mark.parametrize("in_events", [False, True])
def test_a_passing_call_is_forbidden_without_a_contradiction(editor, in_events):
    call = {"function_call": {"name": "look_up", "args": {"topic": "shop"}}}
    events = {"invocation_events": [{"author": "desk", "content": {"parts": [call]}}]}
    rewrite(editor, shop=[turn("shop") | ({"intermediate_data": events} if in_events else {})])

    ran(editor).click("Forbid", on="✓ look_up")

    assert status(editor) == "failed"
    editor.model.agent = lambda request: "shop open"
    assert status(editor) == "passed"


def test_a_call_is_mocked_with_what_it_returned_and_then_made_to_fail(editor):
    panel = ran(editor)
    panel.click("Mock", on="look_up")
    editor.write({"app/tools.py": tool("raise SystemError('it ran')")})
    assert status(editor) == "passed"

    panel.refresh().click("Make it fail", on="look_up mocked")

    assert panel.place["caseId"] == case(editor, 1)["eval_id"] == "shop_look_up_fails"
    assert "The service answered 500" in ran(editor, "shop_look_up_fails").text


def test_words_of_a_reply_are_required_and_forbidden(editor):
    editor.write(
        {CONFIG: {"criteria": {"tool_trajectory_avg_score": 1.0, "response_match_score": 0.1}}}
    )
    panel = ran(editor)
    panel.click("Require words", typed="open")
    panel.click("Forbid words", typed="free")
    with pytest.raises(ResponseError, match="in one line"):
        panel.click("Forbid words", typed=" ")

    for reply, outcome in {"open": "passed", "shut": "failed", "open free": "failed"}.items():
        editor.write({"app/tools.py": tool(f"found = {reply!r}")})
        assert status(editor) == outcome


def test_the_same_edits_are_code_actions_on_a_call_that_never_ran(editor):
    actions = editor.actions(SET, '"topic"')
    assert {'Forbid "look_up"', 'Mock "look_up"'} <= actions.keys()

    editor.execute(actions['Loosen "topic": allow any value']["command"])

    assert '"$any"' in editor.text(SET)


def test_a_config_in_another_tab_is_saved_unless_it_has_the_users_own_edits(editor):
    editor.open(CONFIG)
    panel = Panel(editor, SET, caseId="shop")
    panel.click("Loosen")
    assert '"calls"' in (editor.root / CONFIG).read_text()

    editor.replace(CONFIG, "1.0", "0.5")
    panel.click("Forbid")
    assert '"checks"' in editor.text(CONFIG)
    assert '"checks"' not in (editor.root / CONFIG).read_text()


def test_the_page_follows_the_cursor_through_a_long_case_and_a_large_set(editor):
    turns = [turn(f"topic{n}") for n in range(1, 46)]
    rewrite(editor, long=turns, **{f"case{n}": [turn(f"ask{n}")] for n in range(120)})

    panel = Panel(editor, SET).follow('"topic33"')
    assert (panel.page["focus"], panel.place["caseId"]) == ("turn 32", "long")
    assert "Turns 21 to 40 of 45" in panel.text
    panel.click("Later turns")
    assert "user topic45" in panel.text
    assert panel.follow('    {\n      "eval_id": "case7"').place["caseId"] == "case7"

    assert "1 to 50 of 121" in panel.follow('"eval_set_id"').text
    panel.do(panel.page["table"]["filter"], "ASK11")
    assert len(panel.page["table"]["rows"]) == 11
    panel.click("▶ Run these 11")
    panel.do(panel.page["table"]["filter"], "")
    panel.click("passed 11")
    assert panel.page["table"]["columns"] == ["case", "trajectory", "response"]
    assert "✓ case11 ✓ 1.00 ✓ 1.00" in panel.text
    assert len(editor.model.requests) == 22


def test_an_image_is_shown_only_from_the_case_itself(editor):
    data = base64.urlsafe_b64encode(b"\x89PNG\xff\xfe").decode()
    parts = [
        {"text": "**Look** ![x](http://example.com/x.png) <img src=x> [go](command:quit)"},
        {"inline_data": {"mime_type": "image/png", "data": data}},
        {"inlineData": {"mimeType": "image/svg+xml", "data": data}},
        {"file_data": {"mime_type": "image/png", "file_uri": "https://example.com/y.png"}},
    ]
    rewrite(editor, shop=[{"user_content": {"parts": parts}}])

    message = Panel(editor, SET, caseId="shop").block("user")

    assert [each.get("image") for each in message["children"]] == [
        "data:image/png;base64,iVBOR//+",
        None,
        None,
    ]
    assert message["markdown"] == [
        [
            "p",
            ["strong", "Look"],
            " ",
            ["small", "[image: x] (http://example.com/x.png)"],
            " <img src=x> ",
            ["span", "go"],
            ["small", " (command:quit)"],
        ]
    ]
