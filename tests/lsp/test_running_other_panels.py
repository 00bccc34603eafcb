"""The panel on real runs of agents-cli and UiPath."""

import json

import pytest

from tests.formats.uipath.harness import uipath_python
from tests.support.agents_cli import DATASET, library_project
from tests.support.lsp import Client, ResponseError
from tests.support.panel import CAPABILITIES, Panel
from tests.support.programs import EVALSET_LSP
from tests.support.projects import copy_example

SMOKE = "evaluations/eval-sets/smoke.json"


def test_a_uipath_case_shows_its_inputs_calls_and_output_and_is_accepted(tmp_path):
    root = copy_example("uipath-coded", tmp_path)
    with Client(root, {"python": uipath_python()}, CAPABILITIES) as client:
        client.open(SMOKE)
        client.replace(SMOKE, '"billing"', '"sales"')
        client.command("runCase", uri=client.uri(SMOKE), caseIds=["refund"], repeat=2)
        panel = Panel(client, SMOKE, caseId="refund")

        assert "Please refund my last order" in panel.text
        assert panel.page["box"] is None
        panel.click("2 ✗")
        assert '"⟨-sales⟩"' in panel.text
        assert '"⟨+billing⟩"' in panel.text
        panel.click("Accept")
        assert '"sales"' not in client.text(SMOKE)
        with pytest.raises(ResponseError, match="only in an ADK evalset or a dataset"):
            client.command("showPanel", uri=client.uri(SMOKE), isNew=True, talk=True)


def test_a_dataset_shows_its_history_and_records_a_case(tmp_path, agents_cli_variables):
    root = library_project(tmp_path)
    variables = (f"{name}={value}" for name, value in agents_cli_variables.items())
    command = ["env", *variables, EVALSET_LSP, "server"]
    with Client(root, None, CAPABILITIES, command) as client:
        client.open(DATASET)
        client.replace(DATASET, "Walden is out", "Walden is in")
        client.command("runCase", uri=client.uri(DATASET), caseIds=["remembers_the_title"])
        panel = Panel(client, DATASET).follow("So did I")

        assert "History\n  user I liked 'Walden'.\n  desk So did I." in panel.text
        assert "actual Walden is ⟨+out⟩." in panel.text
        panel.click("Accept")
        assert "Walden is out" in client.text(DATASET)

        panel.send("I liked 'Emma'.", "Hello").until("[Save]").click("Undo turn")
        panel.send("Can I borrow it?").until("We have 2 of Emma.").until("[Save]")
        panel.click("Save", typed="emma")

    *_, case = json.loads((root / DATASET).read_text())["eval_cases"]
    assert (case["eval_case_id"], len(case["agent_data"]["turns"])) == ("emma", 2)
