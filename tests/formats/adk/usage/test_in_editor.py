"""Lenses on tools, references and renaming, through the real server."""

import itertools
import json

import pytest

from tests.formats.adk.usage.shop import (
    AGENT,
    CONFIG,
    FILES,
    FIND,
    OLD,
    ORDERS,
    TOOLS,
    case,
    eval_set,
)
from tests.support.lsp import Client, ResponseError, path_of
from tests.support.projects import copy_example, write

CODE = "shop/tools.py"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Client(tmp_path_factory.mktemp("work space")) as client:
        yield client, client.root, itertools.count()
        assert "Traceback" not in client.log


@pytest.fixture
def editor(server):
    client, workspace, numbers = server
    client.root = write(workspace / str(next(numbers)), FILES)
    discover(client, ORDERS)
    for path in (ORDERS, CODE):
        client.open(path)
    yield client
    for uri in list(client.texts):
        client.close(path_of(uri))


def discover(client, path):
    client.announce(path)
    client.command("sets")


def lenses(client, path=CODE):
    return {each["title"]: each for each in client.lenses(path)}


def references(client, path, needle, declaration=False):
    found = client.at("references", path, needle, context={"includeDeclaration": declaration})
    places = []
    for each in found or ():
        file = path_of(each["uri"])
        if each["uri"] not in client.texts:
            client.open(file)
        places.append((file.name, client.covered(file, each["range"])))
    return sorted(places)


def texts(client):
    paths = (client.root / each for each in (ORDERS, OLD, CONFIG))
    return [client.texts.get(path.as_uri()) or path.read_text() for path in paths]


def test_a_tool_shows_its_cases_and_gets_one_added(editor):
    shown = lenses(editor)
    add = "Add a case for refund to orders.evalset.json"
    assert list(shown) == ["Expected by 3 cases", "Expected by 1 case", "No case expects this", add]
    assert "| refund " in editor.execute(shown["No case expects this"])["text"]
    assert add in editor.actions(CODE, "refund(")

    refreshes = len(editor.sent("workspace/codeLens/refresh"))
    editor.execute(shown[add])
    added = json.loads(editor.text(ORDERS))["eval_cases"][-1]
    assert added["conversation"][0]["intermediate_data"]["tool_uses"] == [
        {"name": "transfer_to_agent", "args": {"agent_name": "billing"}},
        {"name": "refund", "args": {"order_id": "", "amount": 0}},
    ]
    assert "Its case asks nothing yet" in lenses(editor) and add not in lenses(editor)
    editor.replace(ORDERS, '"text": ""', '"text": "My money, please."')
    editor.wait_until(lambda: len(editor.sent("workspace/codeLens/refresh")) > refreshes)
    assert set(lenses(editor)) == {"Expected by 3 cases", "Expected by 1 case"}

    editor.splice(CODE, 0, 0, "\n\n")
    line = editor.ask("codeLens", CODE)[0]["range"]["start"]["line"]
    assert editor.text(CODE).split("\n")[line].startswith("def find_order")
    assert lenses(editor, editor.open("shop/__init__.py")) == {}


def test_references_are_the_same_from_python_and_from_json(editor):
    places = references(editor, CODE, "find_order")
    files = ["old.test.json", *["orders.evalset.json"] * 5, "test_config.json"]
    assert places == [(name, "find_order") for name in files]
    assert references(editor, ORDERS, '"find_order"') == places
    assert references(editor, ORDERS, "find_order before") == places
    assert references(editor, editor.open("shop/agent.py"), "find_order, ship") == places
    assert ("tools.py", "find_order") in references(editor, ORDERS, '"find_order"', True)
    assert references(editor, CODE, "find_order", True) == places
    assert references(editor, CODE, "BaseModel") == []

    files = ["orders.evalset.json", "test_config.json"]
    assert references(editor, CODE, "order_id: str, address") == [(f, "order_id") for f in files]
    assert references(editor, CODE, "city") == [("orders.evalset.json", "city")]


@pytest.mark.parametrize("saved", ["plain", "escaped, with a BOM and CRLF"])
def test_a_rename_reaches_sets_checks_configs_and_code_and_nothing_else(editor, saved):
    if saved != "plain":
        text = json.dumps(FILES[ORDERS], indent=2).replace("\n", "\r\n")
        editor.write({ORDERS: text.encode("utf-8-sig")})
    editor.close(ORDERS)
    editor.open(OLD)
    assert editor.at("prepareRename", OLD, "find_order")["placeholder"] == "find_order"
    editor.apply(editor.at("rename", OLD, "find_order", newName="locate"))

    for name, text in zip((ORDERS, OLD, CONFIG), texts(editor), strict=True):
        wanted = json.dumps(FILES[name]).replace("find_order", "locate")
        for kept in ("with locate", r"contains \"locate", "not locates"):
            wanted = wanted.replace(kept, kept.replace("locate", "find_order"))
        assert json.loads(text) == json.loads(wanted)
    assert editor.text(CODE) == TOOLS.replace("find_order", "locate")
    assert editor.text("shop/agent.py") == AGENT.replace("find_order", "locate")
    assert editor.at("prepareRename", CODE, "locate") is None
    assert editor.at("rename", CODE, "locate", newName="find") is None


def test_a_matcher_that_other_tools_share_is_copied_rather_than_moved(editor):
    editor.apply(editor.at("rename", ORDERS, "order_id", newName="number"))
    orders, old, config = texts(editor)
    assert (orders.count('"number"'), orders.count('"order_id"')) == (2, 1)
    assert '"number"' in old
    matcher = json.loads(config)["criteria"]["tool_parameter_match"]["args_matcher"]
    assert matcher["per_arg_matchers"] == {key: {"type": "exact"} for key in ("number", "order_id")}


def test_another_agents_tool_of_the_same_name_is_left_alone(editor):
    own = "from google.adk.agents import Agent\ndef find_order(): ...\n"
    shared = "from google.adk.agents import Agent\nfrom shop.tools import find_order\n"
    for name, head in (("own", own), ("shared", shared)):
        agent = f'{head}root_agent = Agent(name="{name}", tools=[find_order])\n'
        sets = {f"{name}/a.evalset.json": eval_set(case("a", FIND))}
        editor.write({f"{name}/agent.py": agent, f"{name}/__init__.py": "", **sets})
    found = editor.at("references", CODE, "find_order", context={"includeDeclaration": False})
    assert {path_of(each["uri"]).parent.name for each in found} >= {"shared"}
    assert "own" not in {path_of(each["uri"]).parent.name for each in found}


def test_a_rename_that_would_lose_something_is_refused(editor):
    for name, why in (("ship", "already has"), ('a "b"', "cannot be the name"), ("", "cannot be")):
        with pytest.raises(ResponseError, match=why):
            editor.at("rename", ORDERS, '"find_order"', newName=name)
    editor.replace(editor.open(OLD), '"query":', '"query"')
    with pytest.raises(ResponseError, match=r"old\.test\.json is not valid JSON"):
        editor.at("rename", ORDERS, '"find_order"', newName="locate")


@pytest.mark.parametrize("way", ["fix in the set", "fix in the code", "lens"])
@pytest.mark.parametrize(("old", "new"), [("find_order", "locate"), ("address", "destination")])
def test_after_a_rename_in_python_one_fix_updates_every_file(editor, way, old, new):
    editor.splice(CODE, 0, len(TOOLS), TOOLS.replace(old, new))
    editor.open("shop/agent.py", AGENT.replace(old, new))
    codes = {"unknown-tool", "unknown-argument"}
    editor.diagnostics(ORDERS, lambda found: codes & {each["code"] for each in found})
    if way == "lens":
        (title,) = [each for each in lenses(editor) if each.startswith("Rename")]
        assert title.startswith(f"Rename {old} to {new} in ")
        editor.execute(lenses(editor)[title])
    else:
        where = (ORDERS, f'"{old}"') if "set" in way else (CODE, new)
        actions = editor.actions(*where, triggerKind=2)
        title = next(each for each in actions if "everywhere" in each)
        assert title.startswith(f'Rename "{old}" to "{new}"')
        editor.apply(actions[title]["edit"])
    editor.diagnostics(ORDERS, lambda found: not codes & {each["code"] for each in found})
    assert not any(f'"{old}"' in text for text in texts(editor)[1:])
    assert not any(each.startswith("Rename") for each in lenses(editor))


def test_uipath_tools_take_part(editor):
    editor.root = copy_example("uipath-coded", editor.root.parent)
    smoke = "evaluations/eval-sets/smoke.json"
    discover(editor, smoke)
    editor.open("main.py")
    assert [each["title"] for each in editor.lenses("main.py")] == ["Expected by 1 case"] * 2
    actions = editor.actions("main.py", "pick_team(")
    editor.execute(actions["Add a case for pick_team to smoke.json"]["command"])
    assert "Expected by 2 cases" not in lenses(editor, "main.py")
    editor.replace(editor.open(smoke), '"ticket": ""', '"ticket": "Help"')
    assert "Expected by 2 cases" in lenses(editor, "main.py")
    assert len(references(editor, "main.py", "pick_team(")) == 2
    edit = editor.at("rename", smoke, "pick_team", newName="route")
    changed = {path_of(each["textDocument"]["uri"]).name for each in edit["documentChanges"]}
    assert changed == {"smoke.json", "tools.json", "main.py"}
