"""Sets and cases from the command line, typed or recorded."""

import json

from tests.formats.agents_cli.running.harness import case, said
from tests.support.agents_cli import CONFIG, DATASET

ANY_REPLY = """\
metrics_to_run: [any_reply]
custom_metrics:
  - name: any_reply
    custom_function: |
      def evaluate(instance):
          return float(bool(instance["response"]))
"""


def test_a_recorded_case_has_its_result_without_another_run(project_with, model):
    project = project_with()

    done = project.cli("case", "record", "shop", "--set", "basic-dataset", "--message", "shop")

    assert "review it" in done.text
    assert project.cases() == [case("shop")]
    assert project.json("run", "--outdated").statuses == {"shop": "passed"}
    assert len(model.requests) == 2


def test_from_a_manifest_to_typed_and_recorded_cases_that_pass(project_with, model):
    project = project_with()
    for name in (DATASET, CONFIG):
        (project.root / name).unlink()
    project.settings("threshold = 1")
    typed = ["--message", "Hi", "--response", "Yes?", "--message", "inn", "--response", "inn open"]

    assert project.cli("init", "smoke", "--kind", "agents-cli").code == 0
    assert project.cli("case", "add", "typed", "--set", "smoke", *typed).code == 0
    assert project.cli("case", "add", "spare", "--set", "smoke", "--message", "?").code == 0
    assert project.cli("case", "remove", "spare", "--set", "smoke").code == 0
    talk = project.cli("case", "record", "talk", "--set", "smoke", "--message=a", "--message=b")

    assert "Only the last reply is graded" in talk.text
    assert ("model", "a open") in model.requests[-1].history
    cases = project.cases("tests/eval/datasets/smoke.json")
    assert cases[1]["reference"] == {"response": said("model", "b open")}
    listed = json.loads(project.json("case", "list", "--set", "smoke").out)
    assert [(each["id"], each["turns"]) for each in listed] == [("typed", 2), ("talk", 2)]
    assert project.cli("check").code == 0
    assert project.json("run").statuses == {"typed": "passed", "talk": "passed"}


def test_what_init_and_add_write_fails_on_a_wrong_reply(project_with, model):
    project = project_with()
    for name in (DATASET, CONFIG):
        (project.root / name).unlink()
    project.settings("")
    adding = ("case", "add", "--set", "smoke", "--message", "shop")
    assert project.cli("init", "smoke", "--kind", "agents-cli").code == 0
    project.cli(*adding, "wrong", "--response", "We are closed for good.")
    project.cli(*adding, "right", "--response", "Shop: open!")
    assert project.json("run").statuses == {"wrong": "failed", "right": "passed"}

    # Under a config that reads no reference, beside a case that has none.
    (project.root / CONFIG).write_text(ANY_REPLY)
    project.settings("thresholds = { any_reply = 1 }")
    assert "metric-not-in-force" in project.cli("check").text
    project.cli(*adding, "open")
    added = project.cli(*adding, "late", "--response", "Too late.")
    assert "2 other cases" in added.text
    assert "metric-not-in-force" not in project.cli("check").text
    failed = {"wrong": "failed", "late": "failed"}
    assert project.json("run").statuses == failed | {"right": "passed", "open": "passed"}
