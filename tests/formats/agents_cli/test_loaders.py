"""We refuse exactly what the loaders of agents-cli refuse."""

import csv
import json
import os
import subprocess
from pathlib import Path

import pytest
import yaml
from jsonschema import validators

from tests.support.agents_cli import CONFIG, DATASET, offline_environment
from tests.support.checking import Checked, workspace
from tests.support.mutations import mutations
from tests.support.programs import REPOSITORY, corpus, runner_python
from tests.support.projects import write

CODE = "def evaluate(instance):\n    return 1\n"
RUBRIC = {"rubric_id": "kind", "content": {"property": {"description": "It is kind."}}}
CALL = {"function_call": {"name": "find", "args": {"title": "Emma"}}}
RESULT = {"function_response": {"name": "find", "response": {"copies": 2}}}


def content(role, part):
    return {"role": role, "parts": [{"text": part} if isinstance(part, str) else part]}


EVENTS = [
    {"author": "user", "content": content("user", "Emma?"), "event_time": "2026-01-31T12:00:00Z"},
    {"author": "desk", "content": content("model", CALL)},
    {"author": "desk", "content": content("user", RESULT)},
]
TURNS = [
    {"turn_index": 0, "turn_id": "first", "events": EVENTS},
    {"turn_index": 1, "events": [{"author": "user", "content": content("user", "And Walden?")}]},
]
SAMPLES = {
    "dataset": {
        "eval_cases": [
            {
                "eval_case_id": "asks",
                "prompt": content("user", "Do you have Emma?"),
                "reference": {"response": content("model", "Two.")},
                "rubric_groups": {"tone": {"rubrics": [RUBRIC]}},
                "difficulty": 3,
            },
            {
                "eval_case_id": "goes_on",
                "agent_data": {"agents": {"desk": {"agent_id": "desk"}}, "turns": TURNS},
            },
        ]
    },
    "config": {
        "metrics_to_run": ["inline", "filed", "judge", "safety", "hallucination_v1", "bleu"],
        "custom_metrics": [
            {"name": "inline", "custom_function": CODE, "execution": "local"},
            {"name": "filed", "custom_function_file": "filed.py"},
            {
                "name": "judge",
                "prompt_template": "Rate {response}.",
                "judge_model": "gemini-2.5-flash",
                "judge_model_sampling_count": 2,
                "judge_model_generation_config": {"temperature": 0.5},
            },
            {"name": "hallucination_v1", "metric_spec_parameters": {"strict": True}},
            {"name": "bleu"},
            {"name": "unlisted", "prompt_template": "Rate {prompt}."},
        ],
    },
}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    files = {"agents-cli-manifest.yaml": "agent_directory: app\n", "app/agent.py": ""}
    return write(tmp_path_factory.mktemp("project"), files | {"tests/eval/filed.py": CODE})


@pytest.fixture(scope="module")
def load(project, tmp_path_factory):
    with subprocess.Popen(
        [runner_python("agents-cli"), "-P", Path(__file__).with_name("oracle.py")],
        cwd=project,
        env=os.environ | offline_environment(tmp_path_factory.mktemp("home")),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as oracle:

        def load(name, text):
            print(write(project, {name: text}) / name, file=oracle.stdin, flush=True)
            return json.loads(oracle.stdout.readline())

        yield load


def refusals(checked):
    """Without the errors that say what happens after loading."""
    later = ("drops this case", "cannot be graded", "fails on every case")
    errors = (each.message for each in checked.findings if each.severity == "error")
    return [each for each in errors if not any(words in each for words in later)]


def dropped(checked):
    return [each.base[1] for each in checked.diagnostics if each.finding.code == "dropped-case"]


@pytest.mark.parametrize(
    ("kind", "name", "dump"),
    [
        ("dataset", DATASET, json.dumps),
        ("config", CONFIG, yaml.safe_dump),
        ("config", "tests/eval/eval_config.json", json.dumps),
    ],
)
def test_mutations_of_sound_files(project, load, kind, name, dump):
    within, sound = workspace(project), dump(SAMPLES[kind])
    assert load(name, sound) == [None, []]
    assert Checked(project / name, sound, within).file.kind == f"agents-cli {kind}"

    disagreements, refused = {}, 0
    for change, value in mutations(SAMPLES[kind], 600):
        text = dump(value, indent=2)
        (theirs, left_out), ours = load(name, text), Checked(project / name, text, within)
        refused += bool(theirs)
        if bool(refusals(ours)) != bool(theirs):
            disagreements[change] = refusals(ours) or theirs
        elif not theirs and dropped(ours) != left_out:
            disagreements[change] = f"{left_out} are dropped, not {dropped(ours)}"
    assert not disagreements, json.dumps(disagreements, indent=2)
    assert 0 < refused < 600


def test_real_files():
    folder = corpus("agents-cli")
    with (folder / "MANIFEST.tsv").open(newline="") as manifest:
        rows = list(csv.DictReader(manifest, delimiter="\t", quoting=csv.QUOTE_NONE))
    verdicts = {
        folder / row["repo"].replace("/", "+") / row["path"]: row["loader_verdict"]
        for row in rows
        if row["copy"] == "here" and "not collected" not in row["loader_verdict"]
    }
    within = workspace(folder)
    ours = {path for path in verdicts if refusals(Checked(path, None, within))}
    assert ours == {path for path, verdict in verdicts.items() if verdict.startswith("refused")}


def test_the_shipped_schemas_are_current(tmp_path):
    subprocess.run(
        [runner_python("agents-cli"), "-m", "schemas.generate.agents_cli", tmp_path],
        cwd=REPOSITORY,
        env=os.environ | {"PYTHONPATH": "server"},
        check=True,
    )
    shipped, made = (
        {path.name: path.read_text() for path in folder.glob("*.json")}
        for folder in (REPOSITORY / "schemas/agents-cli", tmp_path)
    )
    assert shipped == made, "run `make schemas`"


@pytest.mark.parametrize("kind", SAMPLES)
def test_a_schema_works_in_another_validator(kind):
    schema = json.loads((REPOSITORY / f"schemas/agents-cli/{kind}.schema.json").read_text())
    validator = validators.validator_for(schema)
    validator.check_schema(schema)
    assert list(validator(schema).iter_errors(SAMPLES[kind])) == []
    assert not validator(schema).is_valid(SAMPLES[kind] | {next(iter(SAMPLES[kind])): 3})
