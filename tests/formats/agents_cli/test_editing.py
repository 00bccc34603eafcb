"""Completion, hover, outline and navigation through the server."""

import pytest

from tests.lsp.conftest import SNIPPETS
from tests.lsp.test_completion import accepted, items
from tests.support.agents_cli import CONFIG, DATASET
from tests.support.lsp import Client, path_of
from tests.support.projects import copy_example

SNIPPET = 15


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    root = copy_example("agents-cli-library", tmp_path_factory.mktemp("workspace"))
    with Client(root, capabilities=SNIPPETS) as client:
        yield client
        assert "Traceback" not in client.log


@pytest.fixture
def client(server):
    yield server
    for uri in list(server.texts):
        server.close(path_of(uri))


@pytest.mark.parametrize(
    ("path", "marked"), [(DATASET, "|"), (CONFIG, "metrics_to_run: [safety]\ncustom_metrics:\n- |")]
)
def test_every_snippet_loads(client, path, marked):
    labels = [each for each, item in items(client, path, marked).items() if item["kind"] == SNIPPET]
    assert labels
    for label in labels:
        accepted(client, path, marked, label)
        assert "syntax" not in client.codes(path), label
        assert "schema" not in client.codes(path) or "in a file" in label  # its name is left blank


def in_event(members):
    return '{"eval_cases": [{"agent_data": {"turns": [{"events": [{' + members


@pytest.mark.parametrize(
    ("path", "marked", "label", "written"),
    [
        (
            CONFIG,
            "metrics_to_run:\n  - final_r|\n",
            "final_response_match",
            "- final_response_match",
        ),
        (CONFIG, "metrics_to_run: [safety, hal|", "hallucination", "[safety, hallucination"),
        (CONFIG, "metrics_to_run: [a]\ncust|\n", "custom_metrics", "\ncustom_metrics:"),
        (CONFIG, "metrics_to_run: [mine]\ncustom_metrics:\n- name: |\n", "mine", "- name: mine"),
        (
            CONFIG,
            "metrics_to_run: [a]\ncustom_metrics:\n- name: a\n  custom_function_file: b|\n",
            "brevity.py",
            "custom_function_file: brevity.py",
        ),
        (DATASET, '{"eval_cases": [{"eval_case_id": "a", "pro|', "prompt", '"prompt": {'),
        (DATASET, in_event('"author": "|"'), "desk", '"author": "desk"'),
        (
            DATASET,
            in_event('"content": {"parts": [{"function_call": {"name": "|"'),
            "count_copies",
            '"name": "count_copies"',
        ),
    ],
)
def test_half_typed_text_completes(client, path, marked, label, written):
    assert written in accepted(client, path, marked, label)


def test_hover_explains_keys_metrics_and_who_reads_a_key(client):
    client.open(DATASET)
    assert "same_reply" in client.hover(DATASET, '"reference"')
    client.open(CONFIG)
    assert "on this machine" in client.hover(CONFIG, "same_reply")
    assert client.hover(CONFIG, "metrics_to_run")
    client.replace(CONFIG, "- brevity", "- safety")
    assert "Google's service" in client.hover(CONFIG, "safety")


def test_outline_and_definition(client):
    def outline(path):
        client.open(path)
        return [each["name"] for each in client.ask("documentSymbol", path)]

    assert outline(CONFIG) == ["same_reply", "brevity"]
    assert {"on_the_shelf", "remembers_the_title"} <= set(outline(DATASET))
    (target,) = client.at("definition", CONFIG, "brevity")
    assert path_of(target["uri"]).name == "brevity.py"


def test_a_dataset_follows_unsaved_edits_to_its_config(client):
    client.open(DATASET)
    client.open(CONFIG)
    assert client.codes(DATASET) == []
    client.replace(CONFIG, 'instance["reference"]', 'instance["expected"]')
    assert client.codes(DATASET, ["metric-needs-field", "metric-not-in-force"])
    client.close(CONFIG)
    assert client.codes(DATASET, []) == []
