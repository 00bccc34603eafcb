"""A metric's name stands in its config and in the pass marks."""

import pytest

from evalset_lsp.api.renaming_everywhere import texts_after
from tests.support.agents_cli import CONFIG, DATASET
from tests.support.checking import Checked
from tests.support.projects import copy_example, write

MARKS = [
    "[tool.evalset-lsp]\nthresholds = { brevity = 4 }  # for the brevity metric\n",
    f'[tool.evalset-lsp.sets."{DATASET}".thresholds]\n"brevity" = 4\n',
]


@pytest.fixture
def root(tmp_path):
    return copy_example("agents-cli-library", tmp_path)


def rename(root, name, old="brevity"):
    file = Checked(root / CONFIG).file
    index = file.shell.key("metrics_to_run").value.index(old)
    found = file.editing.rename(file.place(("metrics_to_run", index)), name)
    return texts_after(file.files, found)


@pytest.mark.parametrize("marks", MARKS)
def test_a_mark_that_is_left_behind_is_a_finding_with_a_fix(root, marks):
    config = (root / CONFIG).read_text().replace("brevity\n", "shortness\n")
    write(root, {"pyproject.toml": marks, CONFIG: config})
    checked = Checked(root / DATASET)
    finding = checked.first("unknown-threshold").finding
    assert finding.severity == "error" and "in pyproject.toml" in finding.message
    [mend] = [each for each in finding.fixes if "shortness" in each.title]
    write(root, texts_after(checked.file.files, mend.elsewhere))
    assert (root / "pyproject.toml").read_text() == marks.replace("brevity", "shortness", 1)
    assert Checked(root / DATASET).codes == []


@pytest.mark.parametrize("marks", MARKS)
def test_rename_takes_the_mark_along(root, marks):
    write(root, {"pyproject.toml": marks})
    write(root, rename(root, "shortness"))
    after = Checked(root / DATASET)
    assert (after.codes, after.file.settings.thresholds) == ([], {"shortness": 4})


def test_a_rename_that_would_lose_a_metric_or_a_mark_is_refused(root):
    for name, why in (("same_reply", "already"), ("fluency", "already"), ("no", "cannot be")):
        with pytest.raises(ValueError, match=why):
            rename(root, name)
    write(root, {"other/eval_config.yaml": (root / CONFIG).read_text()})
    with pytest.raises(ValueError, match="shares its mark"):
        rename(root, "shortness")
