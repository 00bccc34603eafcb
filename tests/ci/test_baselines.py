"""Reading a baseline, from a file and from git."""

import json

import pytest

from evalset_lsp.api.baselines import read_baseline
from evalset_lsp.core.errors import HistoryError
from tests.ci.harness import commit
from tests.released.release import HERE
from tests.reports.samples import booking
from tests.support.projects import write
from tests.support.results import run_of


def exported(label="main"):
    return run_of(booking("good"), booking("bad", 3), label=label).model_dump(mode="json")


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (lambda run: run["cases"][0].update(status="failed"), "nothing in it failed"),
        (lambda run: run["cases"][0].update(status="error"), "and has none"),
        (lambda run: run["cases"][0].update(status="incomplete"), "all of its metrics passed"),
        (lambda run: run["cases"][0].update(status="scored"), "metrics have a threshold"),
        (lambda run: run["cases"][1].update(status="passed"), "a metric that is failed"),
        (lambda run: run["cases"][1]["metrics"][0].update(threshold=0), "with a score of 0"),
        (lambda run: run["cases"].pop(), "it ran 2 cases, and lists 1"),
        (lambda run: run["cases"][1].update(id="good"), 'it lists "good" 2 times'),
        (lambda run: run.update(state="cancelled"), "did not complete"),
        (lambda run: run["cases"].clear(), "has no case"),
    ],
)
def test_one_that_was_edited_is_refused(tmp_path, edit, words):
    edit(run := exported())
    write(tmp_path, {"base.json": run})

    with pytest.raises(HistoryError, match=words):
        read_baseline(tmp_path / "base.json")


def test_that_of_the_last_release_is_believed():
    assert read_baseline(HERE / "9a6cebd/run.json").run.cases


def test_git_gives_the_committed_one_whatever_the_checkout_holds(tmp_path):
    folder = write(tmp_path, {"agent/base é.json": exported()}) / "agent"
    commit(tmp_path)
    own = json.dumps(exported("edited"))
    write(folder, {"base é.json": own, "HEAD:base é.json": own})

    for source in ("HEAD:base é.json", "HEAD:./base é.json", "HEAD:agent/base é.json"):
        assert read_baseline(source, folder=folder).run.label == "main"
    assert read_baseline("base é.json", folder=folder).run.label == "edited"


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("origin/main:base.json", 'git knows no ref "origin/main"'),
        ("--output=x:base.json", "git knows no ref"),
        ("HEAD:absent.json", "HEAD has no file absent.json"),
        ("HEAD:folder", "is not a run"),
        ("absent.json", "Cannot read absent.json"),
    ],
)
def test_what_git_lacks_is_named(tmp_path, source, words):
    commit(write(tmp_path, {"base.json": exported(), "folder/a": ""}))

    with pytest.raises(HistoryError, match=words):
        read_baseline(source, folder=tmp_path)
