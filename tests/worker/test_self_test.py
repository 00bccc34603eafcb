"""The worker on a real ADK in which one thing at a time has been renamed, moved or changed."""

import json
import subprocess
from pathlib import Path

import pytest

from evalset_lsp.formats.adk.versions import NEWEST, AdkVersion
from evalset_lsp.worker import start
from tests.formats.adk.running.harness import SET, TRAJECTORY, open_bench
from tests.support.programs import ADK_VERSIONS, EVALSET_LSP, adk_python
from tests.support.projects import write
from tests.support.stand_in import StandIn, travel_project
from tests.worker.pipe import request_line

SERVICE = "'evaluation.local_eval_service'"
REGISTRY = "adk('evaluation.metric_evaluator_registry').DEFAULT_METRIC_EVALUATOR_REGISTRY"
AGGREGATOR = "'evaluation._eval_case_result_multi_run_aggregator'"
INFER, COMPUTE = "_perform_inference_single_eval_item", "_evaluate_metric"


def renamed(name):
    return f"edit({SERVICE}, '{name}(', '{name}_v2(')"


def bypassed(name):
    return f"edit({SERVICE}, 'self.{name}(', 'LocalEvalService.{name}(self, ')"


# What the refusal says, the first release that it applies to, and the change.
BREAKAGES = [
    (f"LocalEvalService has no {INFER}", (1, 20), renamed(INFER)),
    (f"LocalEvalService has no {COMPUTE}", (1, 20), renamed(COMPUTE)),
    ("it runs the agent without our hook", (1, 20), bypassed(INFER)),
    ("a judge's model calls are not told from the agent's", (1, 20), bypassed(COMPUTE)),
    ("has no _registry", (1, 20), f"rename({REGISTRY}, '_registry')"),
    ("has no _custom_function_paths", (1, 39, 1), f"rename({REGISTRY}, '_custom_function_paths')"),
    (
        "one config's metrics would stay registered",
        (1, 20),
        f"registry = {REGISTRY}\n"
        "class Kept(dict): clear = lambda self: None\n"
        "registry._registry = Kept(registry._registry)",
    ),
    (
        "a case's session is not found",
        (1, 20),
        f"edit({SERVICE}, 'session_service=self._session_service', 'session_service=None')",
    ),
    (
        "a config's custom metric is not computed",
        (1, 23),
        "del adk('evaluation.custom_metric_evaluator')._get_metric_function",
    ),
    ("its evaluation cannot be loaded", (1, 20), "move('evaluation.base_eval_service')"),
    (
        "has no get_app_or_root_agent",
        (2, 7),
        "rename(adk('cli.cli_eval'), 'get_app_or_root_agent')",
    ),
    ("the App's plugins do not run", (2, 7), f"edit({SERVICE}, 'app=self._app', 'app=None')"),
    ("has no module google.adk.evaluation._eval_case_result", (2, 14), f"move({AGGREGATOR})"),
    (
        "repetitions are not aggregated by the config's rules",
        (2, 14),
        f"edit({AGGREGATOR}, 'config = multi_run_config or', 'config =')",
    ),
    (
        "EvalConfig has no multi_run_config",
        (2, 14),
        "edit('evaluation.eval_config', 'multi_run_config', 'repetition_config')",
    ),
    (
        "has no _FRAMEWORK_FUNCTION_CALL_NAMES",
        (2, 15),
        "rename(adk('evaluation.eval_case'), '_FRAMEWORK_FUNCTION_CALL_NAMES')",
    ),
    (
        "it leaves other calls out of trajectories",
        (2, 15),
        "adk('evaluation.eval_case').get_all_tool_calls = lambda data: data.tool_uses",
    ),
]


def events_after(change, bench, **options):
    """Of a new worker that is asked to run one case. Its ADK is a fork of one that is imported."""
    script = Path(__file__).with_name("changed_adk.py")
    done = subprocess.run(
        [adk_python(bench.version), script, change, start.__file__, bench.agent],
        input=request_line(bench, {"criteria": {TRAJECTORY: 1}}, **options),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines() if line]


@pytest.fixture
def version():
    return NEWEST


@pytest.fixture
def bench(tmp_path, version):
    with open_bench(tmp_path, version) as bench:
        yield bench.reset()


def only(kind, events):
    (found,) = [event for event in events if event["event"] == kind]
    return found


@pytest.mark.parametrize(
    ("version", "fault", "change"),
    [
        pytest.param(version, fault, change, id=f"{version}-{fault}")
        for version in ADK_VERSIONS
        for fault, first, change in BREAKAGES
        if AdkVersion.parse(version).release >= first
    ],
)
def test_a_run_is_refused_before_it_starts(bench, version, fault, change):
    events = events_after(change, bench)

    assert [event["event"] for event in events] == ["refused"]
    assert f"on google-adk {version}: " in events[0]["text"]
    assert fault in events[0]["text"]
    assert f"install google-adk {NEWEST}, the newest" in events[0]["text"]


@pytest.mark.parametrize("version", ADK_VERSIONS)
def test_the_projects_settings_neither_fail_it_nor_make_it_connect(bench, tmp_path):
    connections = tmp_path / "connections"
    forbid_connections = f"""
def forbid(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto"):
        open({str(connections)!r}, "w").close()
        raise OSError
sys.addaudithook(forbid)
"""
    with StandIn() as collector:
        settings = {
            "ADK_MAX_LLM_CALLS": "1",
            "GOOGLE_GENAI_USE_VERTEXAI": "true",
            "GOOGLE_CLOUD_PROJECT": "travel",
            "GOOGLE_CLOUD_AGENT_ENGINE_ENABLE_TELEMETRY": "true",
            "OTEL_EXPORTER_OTLP_ENDPOINT": collector.url,
        }
        bench.write({".env": "\n".join(map("=".join, settings.items()))})
        bench.in_cancel_tool("import os; tool_context.state['env'] = dict(os.environ)")

        events = events_after(forbid_connections, bench)

    (attempt,) = only("case", events)["report"]["attempts"]
    assert settings.items() <= attempt["behaviour"]["session"]["state"]["env"].items()
    assert not connections.exists()


@pytest.mark.parametrize(
    "change",
    ["move('cli.utils._eval_storage')", f"del adk({AGGREGATOR}).summarize_eval_case_results"],
)
def test_a_name_that_only_saving_needs_refuses_nothing(bench, change):
    events = events_after(change, bench, repeat=2)

    (trajectory, *_) = only("case", events)["report"]["verdict"]["overall_eval_metric_results"]
    assert trajectory["score"] == 1
    assert "`adk web` will not show this run" in only("notice", events)["text"]


def test_a_missing_library_is_not_blamed_on_the_release(bench):
    change = (
        "adk('cli.cli_eval')\n"
        "del sys.modules['google.adk.cli.cli_eval'], adk('cli').cli_eval\n"
        "sys.modules['click'] = None"
    )

    assert "click" in only("unusable", events_after(change, bench))["error"]["text"]


def test_a_worker_whose_packages_changed_while_it_started_takes_no_run(bench, tmp_path):
    install = f"""
import os
sys.path.append({str(tmp_path)!r})
adk('cli.utils.envs').load_dotenv_for_agent = lambda *_: os.mkdir(sys.path[-1] + '/a-1.dist-info')
"""

    assert events_after(install, bench) == []
    assert list(tmp_path.glob("*.dist-info"))


def test_the_command_says_why_it_refuses_and_asks_no_model(tmp_path, monkeypatch):
    rename = (
        "import sys\n"
        "if sys.orig_argv[-2].endswith('start.py'):\n"
        "    from google.adk.evaluation.local_eval_service import LocalEvalService\n"
        f"    del LocalEvalService.{INFER}\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(write(tmp_path / "site", {"sitecustomize.py": rename})))
    with StandIn() as model:
        command = [EVALSET_LSP, "run", SET, "--python", adk_python(cold=True)]
        root = travel_project(tmp_path, model)

        done = subprocess.run(command, cwd=root, capture_output=True, text=True)

        assert model.requests == []
    said = " ".join((done.stdout + done.stderr).split())
    assert done.returncode == 2
    assert f"cannot run evals on google-adk {NEWEST}: LocalEvalService has no {INFER}" in said
    assert "Upgrade evalset-lsp" in said
    assert "`adk eval` can run the set" in said
    assert "Traceback" not in said
