"""Diagnostics follow the buffer, the agent, the config and the settings."""

import codecs
import json

from tests.support.lsp import Client
from tests.support.projects import copy_example, write

SET, CONFIG = "tests/eval/evalsets/booking.evalset.json", "tests/eval/eval_config.json"
PULL = {"textDocument": {"diagnostic": {}}}


def rename_on_disk(root, old, new):
    for path in (root / "app").glob("*.py"):
        path.write_text(path.read_text().replace(old, new))


def test_a_typo_is_marked_linked_and_fixed(travel):
    original = travel.text(travel.open(SET))
    assert travel.codes(SET) == []
    travel.replace(SET, '"search_flights"', '"serch_flights"')
    (found,) = travel.diagnostics(SET)
    assert travel.covered(SET, found["range"]) == '"serch_flights"'
    assert found["relatedInformation"][0]["location"]["uri"] == travel.uri("app/tools.py")
    travel.apply(travel.actions(SET, '"serch')['Change to "search_flights"']["edit"])
    assert travel.text(SET) == original
    assert travel.codes(SET) == []


def test_a_half_typed_case_leaves_the_others_checked_and_runnable(travel):
    travel.open(SET)
    travel.replace(SET, '"cancel_booking", "args"', '"cancel_bookin", "args"')
    travel.replace(SET, '"invocation_id": "book",', '"invocation_id": "book", "rubrics": [{"')
    assert travel.codes(SET) == ["syntax", "unknown-tool"]
    assert len(travel.lenses(SET)) == 4


def test_fix_all_applies_the_safe_fixes(travel):
    original = travel.text(travel.open(SET))
    travel.replace(SET, '"seats": 2', '"seats": 2,')
    travel.replace(SET, '["AF007"]', '["AF007",]')
    (action,) = travel.actions(SET, "{", only=["source.fixAll"]).values()
    travel.apply(action["edit"])
    assert travel.text(SET) == original


def test_an_unsaved_agent_counts_until_it_is_closed(travel):
    travel.open(SET)
    travel.replace(travel.open("app/tools.py"), "seats: int = 1", "places: int = 1")
    assert travel.codes(SET, ["unknown-argument"])
    assert travel.at("hover", "app/tools.py", "book_flight") is None
    assert not any("Run" in lens["title"] for lens in travel.lenses("app/tools.py"))
    travel.close("app/tools.py")
    assert travel.codes(SET, []) == []


def test_a_change_on_disk_is_noticed_with_no_word_from_the_client(travel):
    assert travel.codes(travel.open(SET)) == []
    rename_on_disk(travel.root, "book_flight", "reserve")
    assert travel.codes(SET, ["unknown-tool"])


def test_the_config_decides_how_grave_a_finding_is(travel):
    travel.replace(travel.open(SET), '"search_flights"', '"serch_flights"')
    assert travel.diagnostics(SET)[0]["severity"] == 1
    travel.replace(travel.open(CONFIG), '"tool_trajectory_avg_score": 1.0,', "")
    assert travel.diagnostics(SET, lambda found: found[0]["severity"] == 2)


def test_a_misnamed_app_is_marked_and_fixed_in_python(travel):
    travel.open(SET)
    agent = travel.open("app/agent.py")
    travel.replace(agent, 'App(name="app"', 'App(name="😀 trips"')
    (found,) = travel.diagnostics(agent, bool)
    assert travel.covered(agent, found["range"]) == '"😀 trips"'
    travel.apply(travel.actions(agent, '"😀')['Rename the App to "app"']["edit"])
    assert travel.text(agent) == (travel.root / agent).read_text()
    assert travel.codes(agent, []) == travel.codes(SET, []) == []


def test_a_byte_order_mark_that_the_editor_hides(travel):
    path = travel.root / SET
    clean = path.read_bytes()
    travel.write({SET: codecs.BOM_UTF8 + clean})
    (found,) = travel.diagnostics(travel.open(SET))
    assert (found["code"], "byte order mark" in found["message"]) == ("syntax", True)
    travel.execute(travel.actions(SET, "{")["Remove the BOM from the saved file"]["command"])
    assert path.read_bytes() == clean
    assert travel.codes(SET, []) == []


def test_an_untitled_buffer_is_checked_and_unrelated_json_is_not(travel):
    untitled = travel.open("untitled:Untitled-1", '{"criteria": {"safety_v1": 80}}')
    assert travel.codes(untitled) == ["threshold-range"]
    assert travel.codes(travel.open("package.json", '{"name": "x",}')) == []


def test_a_flood_is_capped_with_the_errors_kept(travel):
    cases = [{"eval_id": f"a:{number}", "conversation": []} for number in range(2000)]
    travel.open(SET, json.dumps({"eval_set_id": "a", "eval_cases": [*cases, {"eval_id": 1}]}))
    found = travel.diagnostics(SET)
    assert len(found) == 501
    assert "schema" in {each["code"] for each in found}
    assert found[-1]["code"] == "limit"


def test_unopened_files_are_reported_and_follow_the_disk(tmp_path):
    root = copy_example("adk-travel", tmp_path)
    write(root, {"node_modules/x/eval_config.json": {"criteria": {}}})
    rename_on_disk(root, "book_flight", "reserve")
    with Client(root) as client:
        assert client.codes(SET, ["unknown-tool"])
        client.write({"more/eval_config.json": {"criteria": {}}})
        (root / SET).unlink()
        client.announce(SET)
        assert client.codes("more/eval_config.json", ["no-criteria"])
        assert client.codes(SET, []) == []
        published = client.sent("textDocument/publishDiagnostics")
        assert not [each for each in published if "node_modules" in each["uri"]]


def test_a_client_that_pulls_is_never_pushed_to(tmp_path):
    root = copy_example("adk-travel", tmp_path)
    write(root, {"more/eval_config.json": {"criteria": {}}})
    with Client(root, capabilities=PULL) as client:
        client.replace(client.open(SET), '"search_flights"', '"serch_flights"')
        report = client.ask("diagnostic", SET)
        assert [each["code"] for each in report["items"]] == ["unknown-tool"]
        again = client.ask("diagnostic", SET, previousResultId=report["resultId"])
        assert again["kind"] == "unchanged"
        everything = client.request("workspace/diagnostic", previousResultIds=[])["items"]
        codes = {each["uri"]: [d["code"] for d in each["items"]] for each in everything}
        assert codes[client.uri("more/eval_config.json")] == ["no-criteria"]
        assert client.sent("textDocument/publishDiagnostics") == []


def test_settings_apply_at_once_and_outrank_the_project_s(tmp_path):
    root = copy_example("adk-travel", tmp_path)
    write(root, {"pyproject.toml": '[tool.evalset-lsp]\nrules = { unknown-tool = "hint" }'})
    with Client(root, capabilities={"workspace": {"configuration": True}}) as client:
        client.replace(client.open(SET), '"search_flights"', '"serch_flights"')
        assert client.diagnostics(SET)[0]["severity"] == 4
        client.configuration["evalset"] = {"rules": {"unknown-tool": "off"}, "timeout": "soon"}
        client.notify("workspace/didChangeConfiguration", settings=None)
        assert client.codes(SET, []) == []
        (complaint,) = client.sent("window/showMessage")
        assert 'setting "timeout" cannot be used' in complaint["message"]


def test_a_command_straight_after_the_start_waits_for_the_settings(tmp_path):
    root = copy_example("adk-travel", tmp_path)
    with Client(root, capabilities={"workspace": {"configuration": True}}) as client:
        client.configuration["evalset"] = {"python": str(python := root / "chosen" / "python")}
        assert client.command("status", uri=client.uri(SET))["python"] == str(python)
