"""UiPath's files in an editor: the real server over stdio, and the real `uipath eval`."""

import json
import re
import uuid

import pytest

from tests.formats.uipath.harness import refusals, uipath_python
from tests.lsp.test_completion import accepted, items
from tests.support.lsp import Client, ResponseError, path_of
from tests.support.projects import copy_example, write

CODED = "uipath-coded/evaluations/"
LOW_CODE = "uipath-low-code/evals/"
SMOKE = f"{CODED}eval-sets/smoke.json"
TEAM = f"{CODED}evaluators/team.json"
EXPENSES = f"{LOW_CODE}eval-sets/expenses.json"
CATEGORY = f"{LOW_CODE}evaluators/category.json"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    root = tmp_path_factory.mktemp("workspace")
    for name in ("uipath-coded", "uipath-low-code"):
        copy_example(name, root)
    with Client(root, {"python": uipath_python()}, SNIPPETS) as client:
        yield client


SNIPPETS = {"textDocument": {"completion": {"completionItem": {"snippetSupport": True}}}}


@pytest.fixture
def client(server):
    """Nothing is saved, so closing every file restores the examples."""
    yield server
    for uri in list(server.texts):
        server.close(path_of(uri))


def saved(client, path):
    return (client.root / path).read_text()


def marked(client, path, old, new):
    return saved(client, path).replace(old, new, 1)


def category_id(client):
    return json.loads(saved(client, CATEGORY))["id"]


def places(client, locations):
    """Each one's file, and the text there."""
    paths = [path_of(each["uri"]) for each in locations]
    return [
        (path.name, client.covered(client.open(path), each["range"]))
        for path, each in zip(paths, locations, strict=True)
    ]


class TestCompletion:
    def test_a_ref_is_chosen_by_name_and_written_as_its_id(self, client):
        text = marked(client, EXPENSES, category_id(client), "Cat|")
        assert list(items(client, EXPENSES, text)) == ["Category"]
        assert accepted(client, EXPENSES, text, "Category") == saved(client, EXPENSES)

    def test_criteria_follow_the_evaluator(self, client):
        text = marked(client, SMOKE, '"routing": null', '"routing": null,\n        "|"')
        assert list(items(client, SMOKE, text)) == ["tools", "brevity"]
        case = json.loads(accepted(client, SMOKE, text, "tools"))["evaluations"][1]
        assert case["evaluationCriterias"]["tools"] == {"toolCallsOrder": [""]}
        text = marked(client, SMOKE, '"team": null', '"team": {|}')
        case = json.loads(accepted(client, SMOKE, text, "expectedOutput"))["evaluations"][1]
        assert case["evaluationCriterias"]["team"] == {"expectedOutput": {"team": "billing"}}

    @pytest.mark.parametrize(
        ("path", "old", "new", "labels"),
        [
            (SMOKE, 'last order"', 'last order", "|"', ["customer"]),
            (SMOKE, '"team": "billing"', '"team": "|"', ["billing", "technical", "other"]),
            (SMOKE, '"team": "billing"', '"team": "billing", |', ["urgent", "reply"]),
            (SMOKE, '"type": "mockito"', '"type": "|"', ["llm", "mockito"]),
            (EXPENSES, '"category": "travel"', '"category": |', ["travel", "meals"]),
            (CATEGORY, 'Key": "category"', 'Key": "|"', ["category", "amount", "summary", "*"]),
            (TEAM, 'Key": "team"', 'Key": ["|"]', ["team", "urgent", "reply"]),
        ],
    )
    def test_from_the_agents_schemas(self, client, path, old, new, labels):
        assert list(items(client, path, marked(client, path, old, new))) == labels

    def test_placeholders_complete_inside_a_prompt(self, client):
        text = marked(client, CATEGORY, '"category": 0', '"category": 1, "prompt": "Is {{Ac| 😀?"')
        assert list(items(client, CATEGORY, text)) == ["{{ExpectedOutput}}", "{{ActualOutput}}"]
        assert '"Is {{ActualOutput}} 😀?"' in accepted(client, CATEGORY, text, "{{ActualOutput}}")
        context = {"triggerKind": 2, "triggerCharacter": "{"}
        assert client.at("completion", CATEGORY, "{\n", context=context)["items"] == []

    def test_whole_cases_sets_and_evaluators_load_in_uipath(self, client, tmp_path):
        written = {}
        for path in (SMOKE, EXPENSES):
            text = marked(client, path, '"evaluations": [', '"evaluations": [\n    |')
            written[path] = accepted(client, path, text, "case")
            assert client.codes(path) == ["empty-expectation"]  # its blanks are still to be filled
        new, old = json.loads(written[EXPENSES])["evaluations"][:2]
        assert uuid.UUID(new["id"]) and new["evalSetId"] == old["evalSetId"]
        assert re.fullmatch(r"20\d\d-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", new["createdAt"])
        assert (new["inputs"], [*new["expectedOutput"]]) == ({"note": ""}, [*old["expectedOutput"]])
        for folder in ("eval-sets", "evaluators"):
            path = f"{LOW_CODE}{folder}/new.json"
            for number, label in enumerate(items(client, path, "|")):
                written[f"{number}/{folder}/new.json"] = accepted(client, path, "|", label)
        assert len(written) == 2 + 2 + 17
        write(tmp_path, written)
        sets = [tmp_path / name for name in written if "eval-sets" in name]
        evaluators = [tmp_path / name for name in written if "eval-sets" not in name]
        assert not any(refusals(sets, alone=True) + refusals(evaluators))


class TestNavigation:
    def test_uuids_and_numbers_are_explained_inline(self, client):
        assert client.hints(client.open(EXPENSES)) == ["Category", "Similarity"]
        assert client.hints(client.open(CATEGORY)) == ["deterministic", "exact match"]
        guid = str(uuid.uuid4())
        client.open(TEAM, marked(client, TEAM, '"id": "team"', f'"id": "{guid}"'))
        client.open(SMOKE, re.sub(r'"team"(?=,|: \{|: null)', f'"{guid}"', saved(client, SMOKE)))
        assert client.hints(SMOKE) == ["team"] * 3

    def test_hover_and_definition(self, client):
        ref = category_id(client)
        client.open(EXPENSES)
        assert "**Category** (exact match)" in client.hover(EXPENSES, ref)
        assert "What the employee wrote" in client.hover(EXPENSES, '"note"')
        assert "cloud" in client.hover(EXPENSES, '"batchSize"')
        found = client.at("definition", EXPENSES, ref) + client.at("definition", EXPENSES, '"note"')
        found += client.at("definition", client.open(TEAM), '"team"\n')
        assert places(client, found) == [
            ("category.json", f'"{ref}"'),
            ("agent.json", '"note"'),
            ("entry-points.json", '"team"'),
        ]
        (code,) = client.at("definition", client.open(f"{CODED}evaluators/brevity.json"), "file://")
        line = path_of(code["uri"]).read_text().splitlines()[code["range"]["start"]["line"]]
        assert line.startswith("class Brevity(")

    def test_an_evaluators_name_stays_text(self, client):
        client.open(CATEGORY, marked(client, CATEGORY, '"Category"', '"[a](command:b)"'))
        assert r"\[a\](command:b)" in client.hover(client.open(EXPENSES), category_id(client))

    def test_references_and_rename_reach_every_file(self, client):
        context = {"includeDeclaration": True}
        found = client.at("references", client.open(TEAM), '"team"', context=context)
        assert places(client, found) == [("team.json", '"team"'), *[("smoke.json", '"team"')] * 3]
        with pytest.raises(ResponseError, match="already uses"):
            client.at("rename", SMOKE, '"team"', newName="tools")

        client.apply(client.at("rename", SMOKE, '"team": null', newName='the "é" team'))

        assert client.text(TEAM) == marked(client, TEAM, '"team"', r'"the \"é\" team"')
        assert client.text(SMOKE).count(r"the \"é\" team") == 3
        assert client.codes(SMOKE, []) == client.codes(TEAM, []) == []

    def test_an_unsaved_evaluator_changes_the_sets_findings(self, client):
        assert client.codes(client.open(SMOKE)) == []
        client.replace(client.open(TEAM), '"id": "team"', '"id": "crew"')
        assert client.codes(SMOKE, ["unknown-evaluator"])
        client.apply(client.actions(SMOKE, '"team"')['Change to "crew"']["edit"])
        assert client.codes(SMOKE, []) == []

    def test_a_duplicated_case_has_its_own_id_and_name(self, client):
        action = client.actions(client.open(EXPENSES), '"Taxi"')['Duplicate the case as "Taxi 2"']
        client.apply(action["edit"])
        assert len(json.loads(client.text(EXPENSES))["evaluations"]) == 3
        assert client.codes(EXPENSES) == []


def test_run_unsaved_text_read_the_failure_accept_the_output_and_rerun(tmp_path):
    root = copy_example("uipath-coded", tmp_path)
    smoke, team = (path.removeprefix("uipath-coded/") for path in (SMOKE, TEAM))
    with Client(root, {"python": uipath_python()}) as client:
        client.replace(client.open(smoke), '"team": "billing"', '"team": "other"')
        client.replace(client.open(team), '"name": "team"', '"name": "right team"')
        lenses = {each["title"]: each for each in reversed(client.lenses(smoke))}
        run = client.execute(lenses["▶ Run set"])

        assert [case["status"] for case in run["cases"]] == ["failed", "passed"]
        assert client.hints(smoke) == [
            "✗ 1 passed · 1 failed",
            "✗ right team 0.00: expected: other; actual: billing",
            "✓ right team 1.00 · routing 0.95",
        ]
        assert "expected: other; actual: billing" in client.hover(smoke, '"refund"')
        (failure,) = client.diagnostics(smoke, bool)
        assert client.covered(smoke, failure["range"]) == '"expectedOutput"'

        client.apply(
            client.actions(smoke, '"other"')["Accept the actual output as expected"]["edit"]
        )
        assert client.text(smoke) == (root / smoke).read_text()
        assert client.hints(smoke)[1].startswith("~ stale")
        client.execute(lenses["▶ Run case"])
        assert client.hints(smoke)[1].startswith("✓ right team 1.00 (+1.00)")

        client.replace(team, '"targetOutputKey": "team"', '"targetOutputKey": "*"')
        starts = [label.partition(" · ")[0] for label in client.hints(smoke)]
        assert starts == ["2 stale", "~ stale", "~ stale"]
    with Client(root) as later:
        assert later.hints(later.open(smoke))[2] == "~ stale · ✓ right team 1.00 · routing 0.95"


def test_a_low_code_case_runs_from_its_lens_and_a_crash_links_to_its_line(tmp_path):
    root = copy_example("uipath-low-code", tmp_path)
    expenses = EXPENSES.removeprefix("uipath-low-code/")
    with Client(root, {"python": uipath_python()}) as client:
        client.replace(client.open(expenses), "Taxi to the airport, 42 euros", "A taxi")
        for lens in client.lenses(expenses):
            if lens["command"] == "evalset.runCase":
                client.execute(lens)
        assert client.hints(expenses)[-2:] == [
            "✗ IndexError: list index out of range",
            "✓ Category 1.00 · Similarity 0.88",
        ]
        (crash,) = client.diagnostics(expenses, bool)
        assert crash["relatedInformation"][0]["location"]["uri"].endswith("main.py")
