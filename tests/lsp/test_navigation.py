"""Hover, definitions, symbols and refactors."""

import json

import pytest

from evalset_lsp.formats.adk.metrics import METRICS
from tests.formats.adk.samples import SAMPLES
from tests.support.lsp import Client, path_of
from tests.support.mutations import places
from tests.support.projects import copy_example

SET, CONFIG = "tests/eval/evalsets/booking.evalset.json", "tests/eval/eval_config.json"
FREE_FORM = {"args", "state", "response"}


def definition(client, path, needle):
    """The file and the text of the first place."""
    place = client.at("definition", path, needle)[0]
    target = client.open(path_of(place["uri"]))
    return target.name, client.covered(target, place["range"])


@pytest.mark.parametrize("kind", SAMPLES)
def test_every_key_has_a_hover(travel, kind):
    path = travel.open("sample.json", json.dumps(SAMPLES[kind]))
    keys = {p[-1] for p in places(SAMPLES[kind]) if not FREE_FORM & set(p[:-1])}
    named = [key for key in keys if isinstance(key, str)]
    assert [key for key in named if not travel.hover(path, f'"{key}":')] == []


def test_every_metric_says_what_it_needs(travel):
    travel.open(CONFIG, json.dumps({"criteria": dict.fromkeys(METRICS, 1)}))
    hovers = {name: travel.hover(CONFIG, f'"{name}"') for name in METRICS}
    assert len(set(hovers.values())) == len(METRICS)
    assert "1 to 5" in hovers["response_evaluation_score"]
    assert "judge" in hovers["final_response_match_v2"]


def test_hover_shows_the_agent_s_code(travel):
    travel.open(SET)
    tool = travel.hover(SET, '"book_flight"')
    assert "book_flight(flight_id: str, seats: int = 1)" in tool
    assert "Book seats on a flight." in tool
    assert "\n    seats: How many seats to book.\n```" in tool
    assert "How many seats to book." in travel.hover(SET, '"seats"')
    assert "`app/agent.py:14`" in travel.hover(SET, '"bookings"')


def test_a_docstring_stays_text(travel):
    tools = travel.open("app/tools.py")
    travel.replace(tools, "Book seats on a flight.", "[Go](command:quit) <img src=x>")
    assert r"\[Go\](command:quit) \<img src=x\>" in travel.hover(travel.open(SET), '"book_flight"')


def test_definitions(travel):
    travel.open(SET)
    assert definition(travel, SET, '"book_flight"') == ("tools.py", "book_flight")
    assert definition(travel, SET, '"seats"')[1].startswith("seats")
    name, text = definition(travel, SET, '"home_airport"')
    assert (name, "home_airport" in text) == ("agent.py", True)
    assert definition(travel, SET, '"app",')[0] == "agent.py"
    assert travel.at("definition", SET, '"traveller"') == []


def test_definition_of_a_custom_metric(travel):
    travel.write({"app/metrics.py": "def polite(a, b, c, d): ...\n"})
    metrics = {"tone": {"code_config": {"name": "app.metrics.polite"}}}
    travel.open(CONFIG, json.dumps({"criteria": {"tone": 1}, "custom_metrics": metrics}))
    assert definition(travel, CONFIG, '"tone"') == ("metrics.py", "polite")
    assert definition(travel, CONFIG, '"app.metrics') == ("metrics.py", "polite")


def test_the_outline_lists_cases_and_turns(travel):
    first, *others = travel.ask("documentSymbol", travel.open(SET))
    assert [each["name"] for each in others] == ["search_from_home", "cancel_booking"]
    assert [turn["name"] for turn in first["children"]] == [
        "1. Find me a flight from New York to London.",
        "2. Yes, book two seats.",
    ]
    assert json.loads(travel.covered(SET, first["range"]))["eval_id"] == "search_then_book"


def test_a_workspace_symbol_finds_a_case_in_an_unopened_file(tmp_path):
    with Client(copy_example("adk-travel", tmp_path)) as client:
        (symbol,) = client.request("workspace/symbol", query="fromhome")
        assert symbol["location"]["uri"] == client.uri(client.open(SET))
        assert client.covered(SET, symbol["location"]["range"]) == '"search_from_home"'


def after(client, path, needle, title):
    client.apply(client.actions(path, needle)[title]["edit"])
    return client.text(path)


def test_expanding_a_threshold_and_switching_the_match_type(travel):
    before = travel.text(travel.open(CONFIG))
    expanded = after(travel, CONFIG, '"tool_traj', "Expand into an object of options")
    assert expanded == before.replace("1.0", '{\n      "threshold": 1.0\n    }')
    after(travel, CONFIG, '"threshold"', "Match calls IN_ORDER")
    switched = after(travel, CONFIG, '"threshold"', "Match calls ANY_ORDER")
    assert switched == expanded.replace("1.0", '1.0,\n      "match_type": "ANY_ORDER"')


def test_a_duplicated_case_has_fresh_ids(travel):
    travel.open(SET)
    text = after(travel, SET, '"search_then_book"', 'Duplicate the case as "search_then_book_2"')
    first, copy, *_ = json.loads(text)["eval_cases"]
    assert copy["session_input"] == first["session_input"]
    assert len({turn["invocation_id"] for c in (first, copy) for turn in c["conversation"]}) == 4
    assert travel.codes(SET) == []


def test_creating_a_config_puts_it_in_force(travel):
    (travel.root / CONFIG).unlink()
    travel.announce(CONFIG)
    travel.open(SET)
    assert travel.command("status", uri=travel.uri(SET))["context"]["config"] == "ADK's defaults"
    after(travel, SET, '"eval_set_id"', "Create eval_config.json for invented facts")
    (criterion,) = json.loads(travel.text(CONFIG))["criteria"].values()
    assert criterion["judge_model_options"]["judge_model"] == "JUDGE_MODEL"
    assert travel.command("status", uri=travel.uri(SET))["context"]["config"] == "eval_config.json"


def test_converting_a_legacy_file_keeps_its_content(travel):
    call = {"tool_name": "cancel_booking", "tool_input": {"flight_id": "AF007"}}
    turns = [{"query": "Annulez, s'il vous plaît", "expected_tool_use": [call], "reference": "OK"}]
    path = travel.open("tests/eval/old.test.json", json.dumps(turns, indent=4, ensure_ascii=False))
    text = after(travel, path, "[", "Convert to an evalset")
    (turn,) = json.loads(text)["eval_cases"][0]["conversation"]
    assert turn["intermediate_data"]["tool_uses"] == [
        {"name": "cancel_booking", "args": {"flight_id": "AF007"}}
    ]
    assert text.startswith('{\n    "eval_set_id"')
    assert "s'il vous plaît" in text
    assert travel.codes(path) == []
