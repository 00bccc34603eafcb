import pytest

from evalset_lsp.core.files import Files
from evalset_lsp.formats.adk.agent.metrics import find_function, metric_functions
from tests.formats.adk.agent.reading import text_at
from tests.support.projects import write

METRIC = "def score(metric, actual_invocations, expected_invocations, scenario): ...\n"


@pytest.fixture
def project(tmp_path):
    return write(
        tmp_path,
        {
            "app/__init__.py": "from .metrics import score as exported",
            "app/metrics.py": METRIC + "def helper(x): ...\nLIMIT = 1\nfrom lib import borrowed",
            "app/starred.py": "from lib import *",
            "app/broken.py": "def score(:",
            "tests/eval/custom.py": METRIC,
            "node_modules/custom.py": METRIC,
        },
    )


@pytest.mark.parametrize(
    "dotted",
    ["app.metrics.score", "agent.metrics.score", "app.exported", "tests.eval.custom.score"],
)
def test_found(project, dotted):
    assert text_at(find_function(Files(), project, project / "app", dotted)) == "score"


@pytest.mark.parametrize(
    ("dotted", "answer"),
    [
        ("app.metrics.scor", "missing"),
        ("agent.metric.score", "missing"),
        ("app.metrics.LIMIT", "missing"),
        ("tests.eval.custom.other", "missing"),
        ("app.metrics.borrowed", "unknown"),
        ("app.starred.score", "unknown"),
        ("app.broken.score", "unknown"),
        ("tests.installed.score", "unknown"),
        ("lib.metrics.score", "unknown"),
        ("app..score", "unknown"),
        ("", "unknown"),
    ],
)
def test_not_found(project, dotted, answer):
    assert find_function(Files(), project, project / "app", dotted) == answer


def test_plausible_metrics_are_offered(project):
    assert metric_functions(Files(), project, project / "app") == [
        "agent.metrics.score",
        "app.metrics.score",
        "tests.eval.custom.score",
    ]
