"""A config or an agent that is chosen for one set."""

import shutil
import tomllib

import pytest

from evalset_lsp.api.project import open_file, open_workspace
from tests.support.lsp import ResponseError
from tests.support.projects import copy_example, write

SET = "tests/eval/evalsets/booking.evalset.json"
OTHER = "tests/eval/evalsets/other.evalset.json"


def choose(client, subject, label):
    argument = {"uri": client.uri(SET), "subject": subject}
    [value] = [e["value"] for e in client.command("choices", **argument) if e["label"] == label]
    client.command("choose", value=value, **argument)
    return [e["label"] for e in client.command("choices", **argument) if e["current"]]


def test_a_choice_holds_for_one_set_and_is_saved_for_the_command_line(travel):
    root = travel.root
    strict = {"criteria": {"response_match_score": 1.0}}
    pyproject = b"\xef\xbb\xbf# ours\r\n[project]\r\nname = 'a'\r\n"
    files = {"strict.json": strict, OTHER: (root / SET).read_bytes(), "pyproject.toml": pyproject}
    shutil.copytree(root / "app", root / "twin")
    travel.write(files)
    travel.open("strict.json")

    def context(path):
        return travel.command("status", uri=travel.uri(path))["context"]

    assert choose(travel, "config", "strict.json") == ["strict.json"]
    assert choose(travel, "agent", "twin") == ["twin"]
    assert context(OTHER)["config"] == "eval_config.json"
    assert (root / "pyproject.toml").read_bytes() == pyproject

    travel.execute(travel.lenses(travel.open(SET))[1])

    saved = (root / "pyproject.toml").read_bytes()
    assert saved.startswith(pyproject)
    assert tomllib.loads(saved.decode("utf-8-sig"))["tool"]["evalset-lsp"]["sets"] == {
        SET: {"config": "strict.json", "agent": "twin"}
    }
    assert not any("Save" in each["title"] for each in travel.lenses(SET))

    assert choose(travel, "config", "Automatic") == ["tests/eval/eval_config.json"]
    travel.command("saveChoices", uri=travel.uri(SET))
    assert b"strict" not in (root / "pyproject.toml").read_bytes()


def test_the_command_line_follows_a_saved_choice(travel):
    travel.write({"strict.json": {"criteria": {}}})

    travel.command("choose", uri=travel.uri(SET), value=str(travel.root / "strict.json"), save=True)

    file = open_file(open_workspace({}, "Test"), travel.root / SET)
    assert file.setup.run_context()["config"] == "strict.json"


def test_a_uipath_set_has_entry_points_to_choose_but_no_config(travel):
    uri = (copy_example("uipath-coded", travel.root) / "evaluations/eval-sets/smoke.json").as_uri()

    assert travel.command("choices", uri=uri, subject="agent")[0] == {
        "label": "main",
        "value": "main",
        "current": True,
    }
    with pytest.raises(ResponseError, match="no config to choose"):
        travel.command("choices", uri=uri, subject="config")


def test_a_new_environment_is_announced_and_ends_the_prompt(travel):
    uri = travel.uri(travel.open(SET))
    [lack] = travel.command("status", uri=uri)["missing"]
    assert lack["step"] in travel.command("doctor", uri=uri, show=False)["text"]
    travel.wait_until(lambda: travel.diagnostics(SET) == [])

    packages = ".venv/lib/python3/site-packages/google_adk-2.17.1.dist-info/METADATA"
    write(travel.root, {".venv/bin/python": "", packages: ""})

    travel.wait_until(lambda: not travel.command("status", uri=uri)["missing"])
