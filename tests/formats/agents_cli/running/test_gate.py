"""What makes a dataset weaker to the gate."""

from tests.formats.agents_cli.running.harness import METRICS, case
from tests.support.agents_cli import CONFIG, DATASET


def test_only_what_a_metric_reads_makes_a_case_weaker(project_with):
    project = project_with(case("shop", rating=5, tags=["wip"]))
    project.write({"base.json": project.json("run").out})

    def changes(edited):
        project.write({DATASET: {"eval_cases": [edited]}})
        done = project.json("rescore", "--offline", "--baseline", "base.json")
        return done.code, [each["detail"] for each in done.run["gate"]["suite_changes"]]

    assert changes(case("shop", rating=5)) == (0, [])
    assert changes(case("shop")) == (1, ['It no longer checks "rating".'])

    project.write({CONFIG: METRICS.replace("reply == expected", "True")})
    unreferenced = {k: v for k, v in case("shop", rating=5).items() if k != "reference"}
    assert changes(case("shop", rating=5)) == (0, ["The code or the options of Same have changed."])
    project.write(
        {
            CONFIG: METRICS.replace(
                'instance["reference"]',
                'instance.get("reference", {"response": instance["response"]})',
            )
        }
    )
    code, listed = changes(unreferenced)
    assert (code, any(each.startswith("It no longer checks the expected") for each in listed)) == (
        1,
        True,
    )


def test_another_model_is_refused(project_with, model):
    done = project_with(case("shop")).cli("run", "--model", "other")

    assert (done.code, model.requests) == (2, [])
    assert "agents-cli runs the agent's own model" in done.err
