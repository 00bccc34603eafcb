"""From an evalset to a dataset and back."""

import json
import os
import subprocess

import pytest
from click.testing import CliRunner

from evalset_lsp.cli import main
from evalset_lsp.document.spelling import camel
from tests.api.harness import eval_set, turn
from tests.formats.adk.conftest import Oracle
from tests.formats.agents_cli.running.harness import case, said
from tests.support.agents_cli import CONFIG
from tests.support.lsp import Client, ResponseError
from tests.support.programs import EXAMPLES, corpus
from tests.support.projects import write

RUBRIC = {"rubric_id": "polite", "rubric_content": {"text_property": "It is polite."}}


@pytest.fixture
def convert(tmp_path, monkeypatch):
    monkeypatch.chdir(write(tmp_path, {"agents-cli-manifest.yaml": "", "app/agent.py": ""}))

    def convert(content, *arguments, source="source.json"):
        write(tmp_path, {source: content})
        before = (tmp_path / source).read_bytes()
        result = CliRunner().invoke(main, ["convert", source, *arguments], catch_exceptions=False)
        assert (tmp_path / source).read_bytes() == before
        return result

    return convert


def read(path):
    return json.loads(path.read_text())


def in_camel_case(value):
    if isinstance(value, dict):
        return {
            camel(k): v if k in ("args", "state") else in_camel_case(v) for k, v in value.items()
        }
    return list(map(in_camel_case, value)) if isinstance(value, list) else value


@pytest.mark.parametrize("spelt", [dict, in_camel_case])
def test_there_and_back_keeps_messages_answers_calls_and_rubrics(convert, tmp_path, spelt):
    original = eval_set(shop=[turn("shop")])
    original["eval_cases"][0]["rubrics"] = [RUBRIC]

    assert convert(spelt(original)).exit_code == 0
    (converted,) = (dataset := read(tmp_path / "tests/eval/datasets/source.json"))["eval_cases"]
    assert converted.items() > case("shop").items()
    assert convert(dataset, "back.evalset.json", source="there.json").exit_code == 0

    (back,) = read(tmp_path / "back.evalset.json")["eval_cases"]
    expected = {k: v for k, v in turn("shop").items() if k != "invocation_id"}
    assert back == {"eval_id": "shop", "conversation": [expected], "rubrics": [RUBRIC]}


@pytest.mark.parametrize("spelt", [dict, in_camel_case])
def test_what_a_dataset_cannot_hold_is_listed_by_case(convert, tmp_path, spelt):
    evalset = eval_set(long=[turn("a"), turn("b")], member=[turn("c")]) | {"description": "Desk"}
    evalset["eval_cases"][1] |= {"session_input": {"app_name": "a", "state": {"member": 1}}}
    evalset["eval_cases"][1] |= {"final_session_state": {"seen": 1}}
    evalset["eval_cases"].append({"eval_id": "sim", "conversation_scenario": {"a": 1}})

    result = convert(spelt(evalset), "out.json", "--dry-run")

    for text in (
        "Earlier turns become history, which the agent does not answer and nothing grades (long).",
        "Lost: the expected calls of earlier turns (long).",
        "only a metric of your own reads (long, member).",
        "Lost: the initial state (member).",
        "Left out, as a dataset has no simulated user (sim).",
        'Lost: the set\'s "description".',
    ):
        assert text in result.stdout
    assert 'finalsessionstate" (member)' in result.stdout.lower().replace("_", "")
    assert not (tmp_path / "out.json").exists()


def test_what_an_evalset_cannot_hold_is_listed_by_case(convert, tmp_path):
    events = [{"author": a, "content": said(a, a)} for a in ("user", "model", "user")]
    cases = [
        case("own", context="A fact."),
        case("own"),
        {"eval_case_id": "seeded", "agent_data": {"turns": [{"events": events}]}},
        {"eval_case_id": "silent", "agent_data": {"turns": [{"events": events[:2]}]}},
    ]

    result = convert({"eval_cases": cases}, "out.evalset.json")

    for text in ('Lost: "context" (own)', "must differ (own_2)", "as expected (seeded)"):
        assert text in result.stderr
    assert "Converted 3 of 4 cases" in result.stdout
    assert len(read(tmp_path / "out.evalset.json")["eval_cases"][2]["conversation"]) == 2


@pytest.mark.parametrize(
    ("content", "arguments", "said_"),
    [
        (eval_set(a=[turn("a")]), ["source.json"], "never overwritten"),
        (eval_set(a=[turn("a")]), ["out.yaml"], "must end with .json"),
        (eval_set(), [], "has no case"),
        (eval_set(a=[]), [], "No case of source.json carries over"),
        ('{"eval_set_id": "a", "eval_cases": [', [], "no closing ]"),
        ({"criteria": {"response_match_score": 1}}, [], "Only an ADK evalset or"),
    ],
)
def test_refusals_write_nothing(convert, tmp_path, content, arguments, said_):
    result = convert(content, *arguments)

    assert (result.exit_code, said_ in result.stderr) == (2, True), result.output
    assert [each.name for each in tmp_path.rglob("*.json")] == ["source.json"]


def test_a_second_conversion_gets_a_name_of_its_own(convert, tmp_path):
    for _ in range(2):
        convert(eval_set(a=[turn("a")]))

    assert len(list(tmp_path.glob("tests/eval/datasets/*.json"))) == 2


def test_the_editor_shows_the_losses_and_asks(tmp_path):
    write(tmp_path, {"pyproject.toml": "", "a.evalset.json": eval_set(a=[turn("a"), turn("b")])})
    with Client(tmp_path) as client:
        given = {"uri": client.uri(client.open("a.evalset.json")), "path": "b.json"}
        client.replace("a.evalset.json", '"b open"', '"not saved"')

        declined = client.command("convert", **given)
        assert "Earlier turns become history" in declined["notes"][0]
        assert client.sent("window/showDocument")
        assert not (declined["written"] or (tmp_path / "b.json").exists())

        client.choose = lambda question: question["actions"][0]
        assert client.command("convert", **given)["written"]
        assert "not saved" in (tmp_path / "b.json").read_text()
        with pytest.raises(ResponseError, match="never overwritten"):
            client.command("convert", **given)


@pytest.mark.parametrize("source", ["examples", "corpus"])
def test_the_vendors_load_what_real_files_become(convert, tmp_path, agents_cli_variables, source):
    folders = [EXAMPLES] if source == "examples" else [corpus("adk"), corpus("agents-cli")]
    paths = sorted(path for folder in folders for path in folder.rglob("*.json"))
    texts = [text for path in paths if b"eval_cases" in (text := path.read_bytes())]
    for number, text in enumerate(texts):
        if convert(text, target := f"{number}.json").exit_code == 0:
            converted = read(tmp_path / target)
            kind = "evalsets" if "eval_set_id" in converted else "datasets"
            write(tmp_path, {f"{kind}/{number}.json": converted})
    datasets, evalsets = (list(tmp_path.glob(f"{k}/*.json")) for k in ("datasets", "evalsets"))
    print(f"{len(datasets)} datasets and {len(evalsets)} evalsets from {len(texts)} files")
    assert datasets and evalsets

    code = {"name": "one", "custom_function": "def evaluate(instance): return 1"}
    write(tmp_path, {CONFIG: {"metrics_to_run": ["one"], "custom_metrics": [code]}})
    grade = ["agents-cli", "eval", "grade", "--traces", "datasets"]
    subprocess.run(grade, env=os.environ | agents_cli_variables, check=True)
    adk = Oracle("2.17.1")
    refusals = [adk.refusal("evalset", each.read_text()) for each in evalsets]
    adk.process.communicate()
    assert not any(refusals)
