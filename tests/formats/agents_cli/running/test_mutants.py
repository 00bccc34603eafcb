"""`mutate` through the real `agents-cli eval grade`."""

from tests.formats.agents_cli.running.harness import case
from tests.support.agents_cli import CONFIG

LENIENT = """
metrics_to_run: [short]
custom_metrics:
  - name: short
    custom_function: |
      def evaluate(instance):
          return 1.0 if len(instance["response"]["parts"][0]["text"]) < 99 else 0.0
"""


def test_wrong_replies_survive_until_the_fix_names_their_key_words(project_with, model):
    unanswered = {k: v for k, v in case("Room 12 is").items() if k != "reference"}
    project = project_with(case("Gate 7 is"), unanswered)
    project.write({CONFIG: LENIENT})
    project.settings("")
    assert project.cli("run").code == 0
    model.reset()
    before = project.json("mutate", "--fix", "--fail-under", "50")
    assert before.code == 1 and model.requests == []
    outcomes = {each["description"]: each["outcome"] for each in before.run["mutants"]}
    assert outcomes["Gate 7 is would still pass if the reply said 8 in place of 7."] == "survived"
    assert outcomes["Gate 7 is would fail if the reply were empty."] == "caught"
    assert {"12"} <= {*project.cases()[1]["must_say"]} and project.cases()[1]["must_not_say"] == [
        "not open"
    ]
    after = project.json("mutate", "--fail-under", "100")
    assert (after.code, len(after.run["mutants"])) == (0, len(outcomes))
    assert project.cli("check").text.count("warning") == 0
