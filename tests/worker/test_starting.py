"""A worker starts without the large libraries, and once for all of a project's agents."""

import shutil
import sys

import pytest

from tests.formats.adk.running.harness import RESPONSE, open_bench, scores
from tests.support.programs import ADK_VERSIONS
from tests.worker.test_isolation import PRINT_PIDS, printed_numbers

LARGE = ("vertexai", "agentplatform", "google.cloud.aiplatform", "pandas", "nltk", "scipy")
PRINT_LARGE = f"import sys; print('large', [each for each in {LARGE} if each in sys.modules])"
# All of a Vertex metric but the request to the service.
VERTEX_SERVICE = """
from google.adk.evaluation import vertex_ai_eval_facade as facade

def answer(*_, dataset, metrics):
    import pandas, vertexai
    table = getattr(dataset, "eval_dataset_df", dataset)  # as it is on ADK 1.20
    assert type(table) is pandas.DataFrame is facade.pd.DataFrame
    result = vertexai.types.AggregatedMetricResult(mean_score=0.75)
    return vertexai.types.EvaluationResult(summary_metrics=[result])

facade._VertexAiEvalFacade._perform_eval = answer
"""

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="each run uses up its worker")


@pytest.fixture(scope="module", params=ADK_VERSIONS)
def shared(request, tmp_path_factory):
    with open_bench(tmp_path_factory.mktemp("project"), request.param) as bench:
        yield bench


@pytest.fixture
def bench(shared):
    return shared.reset()


def test_rouge_stems_words_without_them(bench):
    bench.in_cancel_tool(PRINT_LARGE)
    bench.edit("app/model.py", "Your booking on flight", "Your bookings on flights")

    assert scores(bench.one(config={"criteria": {RESPONSE: 1}})) == {RESPONSE: 1}
    assert "large []" in bench.heard.printed


def test_agents_share_a_worker_unless_a_variable_that_adk_has_read_differs(bench):
    bench.in_cancel_tool(
        PRINT_PIDS, "print('region', os.getenv('ONE', '0'), os.getenv('TWO', '0'))"
    )
    first = bench.agent

    def run_with(name, dotenv):
        bench.agent = shutil.copytree(first, bench.root / name)
        bench.write({f"{name}/.env": dotenv})
        assert bench.one().status == "passed"
        return printed_numbers(bench, "pids")[1], printed_numbers(bench, "region")

    worker, variables = run_with("one", "ONE=1\n")
    assert variables == [1, 0]
    assert run_with("two", "TWO=2\n") == (worker, [0, 2])
    other, variables = run_with("three", "ONE=3\nPYDANTIC_DISABLE_PLUGINS=1\n")
    assert (other != worker, variables) == (True, [3, 0])


def test_a_vertex_metric_gets_the_real_libraries_and_the_next_run_has_them_at_once(bench):
    bench.write({"app/.env": "GOOGLE_API_KEY=key-of-no-service\n"})
    bench.write({"app/scripted.py": VERTEX_SERVICE})
    bench.in_cancel_tool(PRINT_LARGE)

    result = bench.one(config={"criteria": {"safety_v1": 0.5}})
    assert scores(result) == {"safety_v1": 0.75}, [each.reason for each in result.metrics]
    assert "large []" in bench.heard.printed
    assert bench.one().status == "passed"
    assert "'vertexai'" in bench.heard.printed
