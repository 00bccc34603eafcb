"""Each test types text with `|` for the cursor, and looks at the text after accepting an item."""

import json
import re
import textwrap

import pytest

SET, CONFIG = "tests/eval/evalsets/new.evalset.json", "tests/eval/eval_config.json"
_TAB_STOP = re.compile(r"\\(.)|\$\d+|\$\{\d+:((?:\\.|[^}\\])*)\}")


def items(client, path, marked):
    marked = textwrap.dedent(marked)
    client.open(path, marked.replace("|", ""))
    found = client.ask("completion", path, position=client.position(path, marked.index("|")))
    return {item["label"]: item for item in found["items"]} if found else {}


def accepted(client, path, marked, label):
    """As an editor would: tab stops at their defaults, later lines indented like the first."""
    item = items(client, path, marked)[label]
    edit = item["textEdit"]
    line = re.split(r"\r?\n", client.text(path))[edit["range"]["start"]["line"]]
    text = _TAB_STOP.sub(lambda m: m[1] or re.sub(r"\\(.)", r"\1", m[2] or ""), edit["newText"])
    text = text.replace("\n", "\n" + re.match(r"\s*", line)[0])
    client.edit(path, [edit | {"newText": text}, *item.get("additionalTextEdits", ())])
    return client.text(path)


def in_case(members):
    return '{"eval_set_id": "a", "eval_cases": [{"eval_id": "b", ' + members + "}]}"


def in_turn(members):
    return in_case('"conversation": [{"user_content": {"parts": []}, ' + members + "}]")


def in_calls(calls):
    return in_turn('"intermediate_data": {"tool_uses": [' + calls + "]}")


def in_session(members):
    return in_case('"conversation": [], "session_input": {' + members + "}")


@pytest.mark.parametrize("path", [SET, CONFIG])
def test_every_snippet_for_an_empty_file_loads(travel, path):
    labels = items(travel, path, "|")
    assert labels
    for label in labels:
        json.loads(accepted(travel, path, "|", label))
        assert not {"syntax", "schema", "unknown-metric"} & set(travel.codes(path)), label


@pytest.mark.parametrize(
    ("path", "marked"),
    [
        (SET, '{"eval_set_id": "a", "eval_cases": [|]}'),
        (SET, in_case('"conversation": [|]')),
        (SET, in_case('"conversation": [], "rubrics": [|]')),
        (SET, in_calls("|")),
        (SET, in_turn("|")),
        (CONFIG, '{"criteria": {|}}'),
        (CONFIG, '{"criteria": {"safety_v1": 1}, |}'),
        (CONFIG, '{"criteria": {"tool_trajectory_avg_score": |}}'),
        (CONFIG, '{"criteria": {"rubric_based_tool_use_quality_v1": {"threshold": 1, |}}}'),
    ],
)
def test_everything_offered_leaves_a_file_that_loads(travel, path, marked):
    labels = items(travel, path, marked)
    assert labels
    for label in labels:
        text = accepted(travel, path, marked, label)
        assert not {"syntax", "schema", "invalid-criterion"} & set(travel.codes(path)), text


@pytest.mark.parametrize(
    ("before", "label", "after"),
    [
        ('"safety_v1": 1, "resp|"', "response_match_score", '"safety_v1": 1, @: 0.8'),
        ('"safety_v1": 1, resp|', "response_match_score", '"safety_v1": 1, @: 0.8'),
        ('"safety_v1": 1 |', "response_match_score", '"safety_v1": 1, @: 0.8'),
        ('|"safety_v1": 1', "response_match_score", "@: 1"),
        ('| "safety_v1": 1', "response_match_score", '@: 0.8, "safety_v1": 1'),
        ('"response_|score": 0.5', "response_match_score", "@: 0.5"),
    ],
)
def test_quotes_and_commas(travel, before, label, after):
    text = accepted(travel, CONFIG, '{"criteria": {' + before + "}}", label)
    assert text == '{"criteria": {' + after.replace("@", f'"{label}"') + "}}"


def test_a_half_typed_key_in_an_unclosed_file(travel):
    typed = '{\r\n\t"criteria": {\r\n\t\t"tool_trajectory_avg_score": {\r\n\t\t\t"thre|\r\n'
    assert accepted(travel, CONFIG, typed, "threshold").endswith('\t\t\t"threshold": 0.8\r\n')


def test_keys_that_are_there_in_either_spelling_are_left_out(travel):
    offered = items(travel, SET, in_turn('"finalResponse": null, |'))
    assert {"intermediateData", "intermediate_data"} & offered.keys()
    assert not {"user_content", "userContent", "final_response", "finalResponse"} & offered.keys()


def test_spelling_and_indentation_follow_the_file(travel):
    typed = """\
        {
            "eval_set_id": "a",
            "eval_cases": [{
                "evalId": "b",
                "sessionInput": {"appName": "app", "userId": "u"},
                "conversation": [{
                    "userContent": {"parts": []},
                    |
                }]
            }]
        }"""
    lines = accepted(travel, SET, typed, "intermediateData").splitlines()
    assert lines[7:10] == [
        '            "intermediateData": {',
        '                "toolUses": []',
        "            }",
    ]


def test_enum_values_and_metrics_follow_the_release(travel):
    match_type = '{"criteria": {"tool_trajectory_avg_score": {"threshold": 1, "match_type": |}}}'
    assert list(items(travel, CONFIG, match_type)) == ["EXACT", "IN_ORDER", "ANY_ORDER"]
    assert "tool_parameter_match" in items(travel, CONFIG, '{"criteria": {|}}')
    travel.write({"requirements.txt": "google-adk==1.20.0"})
    assert list(items(travel, CONFIG, match_type)) == ["0", "1", "2"]
    assert len(items(travel, CONFIG, '{"criteria": {|}}')) == 8


def test_a_tool_name_brings_its_required_arguments(travel):
    assert accepted(travel, SET, in_calls('{"name": "sea|"}'), "search_flights") == in_calls(
        '{"name": "search_flights", "args": {"origin": "", "destination": ""}}'
    )


def test_argument_names_state_keys_and_the_app_name(travel):
    booking = '{"name": "book_flight", "args": {"flight_id": "x", %s}}'
    assert list(items(travel, SET, in_calls(booking % "|"))) == ["seats"]
    assert accepted(travel, SET, in_calls(booking % "|"), "seats") == in_calls(
        booking % '"seats": 0'
    )
    assert accepted(travel, SET, in_session('"state": {|}'), "bookings") == in_session(
        '"state": {"bookings": []}'
    )
    assert list(items(travel, SET, in_session('"app_name": "|"'))) == ["app"]


def test_a_new_session_is_named_after_the_agent(travel):
    (travel.root / "app").rename(travel.root / "trips")
    travel.announce("app", "trips")
    assert accepted(travel, SET, in_case('"conversation": [], |'), "session_input") == in_session(
        '"app_name": "trips", "user_id": "user", "state": {}'
    )


def test_literal_values_and_agent_names(travel):
    agent = """
        from typing import Literal
        from google.adk.agents import Agent

        def upgrade(cabin: Literal["economy", "business"]): ...

        root_agent = Agent(name="travel", tools=[upgrade], sub_agents=[Agent(name="billing")])
    """
    travel.write({"app/agent.py": agent})
    cabin = in_calls('{"name": "upgrade", "args": {"cabin": |}}')
    assert list(items(travel, SET, cabin)) == ["economy", "business"]
    transfer = in_calls('{"name": "transfer_to_agent", "args": {"agent_name": "|"}}')
    assert list(items(travel, SET, transfer)) == ["billing", "travel"]


def test_custom_metrics_and_their_paths(travel):
    metric = "def polite(eval_metric, actual_invocations, expected_invocations, scenario): ...\n"
    travel.write({"app/metrics.py": metric})
    declared = '"custom_metrics": {"tone": {"code_config": {"name": "%s"}}}'
    assert "app.metrics.polite" in items(travel, CONFIG, '{"criteria": {}, %s}' % (declared % "|"))
    assert "tone" in items(travel, CONFIG, '{"criteria": {|}, %s}' % (declared % "x.y"))


def test_a_broken_case_does_not_stop_completion_in_the_next(travel):
    typed = """\
        {
          "eval_set_id": "a",
          "eval_cases": [
            {
              "eval_id": "broken,
              "conversation": [{
            },
            {
              "eval_id": "b",
              "conversation": [{"intermediate_data": {"tool_uses": [{"name": "|"}]}}]
            }
          ]
        }"""
    assert list(items(travel, SET, typed)) == ["search_flights", "book_flight", "cancel_booking"]


def test_other_files_get_no_completion(travel):
    assert items(travel, "package.json", '{"name": "x", |}') == {}
    assert items(travel, "app/agent.py", 'x = {"eval_set_id": "a", |}') == {}
