"""We refuse exactly what ADK's loaders refuse."""

import csv
import json
import os
import subprocess

import pytest
from jsonschema import validators

from evalset_lsp.formats.adk.files.companions import ScenariosFile, SessionInputFile
from evalset_lsp.formats.adk.files.config import ConfigFile
from evalset_lsp.formats.adk.files.evalset import EvalsetFile
from tests.formats.adk.samples import SAMPLES
from tests.support.checking import Checked, workspace
from tests.support.mutations import mutations
from tests.support.programs import ADK_VERSIONS, REPOSITORY, adk_python, corpus

NAMES = {
    "evalset": ("demo.evalset.json", EvalsetFile),
    "config": ("eval_config.json", ConfigFile),
    "scenarios": ("conversation_scenarios.json", ScenariosFile),
    "session-input": ("session_input.json", SessionInputFile),
}
MUTATIONS = {"evalset": 700, "config": 400, "scenarios": 40, "session-input": 60}


def refusals(checked):
    return [
        each.message
        for each in checked.findings
        if each.severity == "error" and each.code in ("syntax", "schema", "unknown-format")
    ]


@pytest.mark.parametrize("kind", SAMPLES)
@pytest.mark.parametrize("version", ADK_VERSIONS)
def test_mutations_of_sound_files(tmp_path, real_adk, version, kind):
    adk, (name, file_type) = real_adk(version), NAMES[kind]
    within = workspace(tmp_path, adk_version=version)
    sound = json.dumps(SAMPLES[kind])
    assert adk.refusal(kind, sound) is None
    assert type(Checked(tmp_path / name, sound, within).file) is file_type

    disagreements, refused = {}, 0
    for change, value in mutations(SAMPLES[kind], MUTATIONS[kind]):
        text = json.dumps(value, indent=2)
        ours, theirs = refusals(Checked(tmp_path / name, text, within)), adk.refusal(kind, text)
        refused += bool(theirs)
        if bool(ours) != bool(theirs):
            disagreements[change] = ours or theirs
    assert disagreements == {}
    assert 0 < refused < MUTATIONS[kind]


def test_real_files():
    folder = corpus("adk")
    with (folder / "MANIFEST.tsv").open(newline="") as manifest:
        rows = list(csv.DictReader(manifest, delimiter="\t", quoting=csv.QUOTE_NONE))
    within = workspace(folder, adk_version="2.17.1")
    ours = {row["file"]: refusals(Checked(folder / row["file"], None, within)) for row in rows}
    assert {name for name, reasons in ours.items() if reasons} == {
        row["file"] for row in rows if row["verdict"] == "reject"
    }


def test_the_shipped_schemas_are_current(tmp_path):
    subprocess.run(
        [adk_python(), "-m", "schemas.generate.adk", tmp_path],
        cwd=REPOSITORY,
        env=os.environ | {"PYTHONPATH": "server"},
        check=True,
    )
    shipped, made = (
        {path.name: path.read_text() for path in folder.glob("*.json")}
        for folder in (REPOSITORY / "schemas/adk", tmp_path)
    )
    assert shipped == made, "run `make schemas`"


@pytest.mark.parametrize("kind", SAMPLES)
def test_a_schema_works_in_another_validator(kind):
    schema = json.loads((REPOSITORY / f"schemas/adk/{kind}.schema.json").read_text())
    validator = validators.validator_for(schema)
    validator.check_schema(schema)
    assert list(validator(schema).iter_errors(SAMPLES[kind])) == []
    first_key = next(iter(SAMPLES[kind]))
    assert not validator(schema).is_valid(SAMPLES[kind] | {first_key: 3})
