"""What we say of `adk eval` and AgentEvaluator is what they do."""

import shlex
import subprocess
from pathlib import Path

import pytest

from evalset_lsp.core.errors import RunError
from evalset_lsp.core.files import Files
from evalset_lsp.formats.adk.other_runners import adk_eval_command, notices
from evalset_lsp.formats.adk.rules.examples import SEARCH, case, evalset_example, turn
from evalset_lsp.formats.adk.usage.search import project_uses
from tests.support.checking import Checked, workspace
from tests.support.programs import ADK_VERSIONS, adk_python
from tests.support.projects import write

TRAJECTORY, RESPONSE = "tool_trajectory_avg_score", "response_match_score"
SET, NEWEST = "demo.evalset.json", ADK_VERSIONS[0]
SOUND = evalset_example(case(turn(SEARCH))).files | {"pyproject.toml": "[project]\n"}
ABSOLUTE = {
    "app/agent.py": "from app.words import NAME\n" + SOUND["app/agent.py"],
    "app/words.py": "NAME = 1\n",
}
METRIC = """
from google.adk.evaluation.evaluator import EvalStatus, EvaluationResult, PerInvocationResult

def polite(metric, actual, expected, scenario=None):
    ok = EvalStatus.PASSED
    turns = [PerInvocationResult(actual_invocation=t, score=1, eval_status=ok) for t in actual]
    return EvaluationResult(overall_score=1, overall_eval_status=ok, per_invocation_results=turns)
"""


def evaluator_test(module="app", data=f'"{SET}"'):
    return {"tests/test_evals.py": f'AgentEvaluator.evaluate("{module}", {data})\n'}


def with_metric(module):
    declared = {"polite": {"code_config": {"name": f"{module}.polite"}}}
    config = {"criteria": {TRAJECTORY: 1, "polite": 1}, "custom_metrics": declared}
    return {"test_config.json": config, "app/metrics.py": METRIC}


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)

    def make(files, version=NEWEST):
        write(tmp_path, {name: each for name, each in (SOUND | files).items() if each is not None})
        return Checked(tmp_path / SET, python=str(adk_python(version)))

    return make


@pytest.fixture
def shell(tmp_path, real_adk):
    """Runs a command as a shell would: with nothing of the project on `sys.path`."""
    return lambda line, version=NEWEST: real_adk(version).run(
        tmp_path, shlex.split(line), "command", travel=[SEARCH]
    )


@pytest.mark.parametrize("version", ADK_VERSIONS[:2])
@pytest.mark.parametrize("init", ["", '"""The app."""', "from . import words", None])
def test_an_init_without_the_agent_crashes_until_the_fix(project, shell, version, init):
    checked = project({"app/__init__.py": init, "app/words.py": ""}, version)
    assert checked.codes == ["agent-not-loaded"]
    line = adk_eval_command(checked.file, [])
    assert shell(line, version)["raised"]
    checked.save_fix("agent-not-loaded")
    assert Checked(checked.file.path, adk_version=version).codes == []
    assert shell(line, version)["cases"]["search"]["status"] == "passed"


@pytest.mark.parametrize("version", ADK_VERSIONS[:2])
@pytest.mark.parametrize(
    "init",
    [
        "from .agent import root_agent",
        "from .words import root_agent",
        "try:\n    from . import agent\nexcept ImportError:\n    pass",
        "import importlib\nimportlib.import_module('.agent', __name__)",
    ],
)
def test_any_way_of_importing_the_agent_will_do(project, shell, version, init):
    files = {"app/__init__.py": init, "app/words.py": "from .agent import root_agent"}
    checked = project(files, version)
    assert "agent-not-loaded" not in checked.codes
    assert shell(adk_eval_command(checked.file, []), version)["raised"] is None


@pytest.mark.older_release
@pytest.mark.parametrize(
    ("init", "loads"), [("from app.agent import root_agent", True), ('"""The app."""', False)]
)
def test_agent_evaluator_loads_a_package_that_imports_itself(project, real_adk, init, loads):
    files = {"app/__init__.py": init, "test_config.json": SOUND["eval_config.json"]}
    checked = project(files | evaluator_test(), "1.40.0")
    assert checked.codes == ([] if loads else ["agent-not-loaded"])
    outcome = real_adk("1.40.0").run(checked.file.root, SET, "pytest_evaluator", travel=[SEARCH])
    assert (outcome["raised"] is None) is loads


def test_a_test_of_another_module_is_not_said_to_crash_on_this_one(project):
    files = {"app/__init__.py": "", "test_config.json": SOUND["eval_config.json"]}
    checked = project(files | evaluator_test("installed.elsewhere"))
    assert checked.codes == []
    (notice,) = notices(checked.file)
    assert "so `adk eval` cannot load it" in notice


@pytest.mark.parametrize(
    ("other", "codes"),
    [
        ("from app.agent import root_agent", []),
        ("import runpy\nroot_agent = runpy.run_path('app/agent.py')['root_agent']", []),
        (SOUND["app/agent.py"], ["agent-not-loaded"]),
    ],
)
def test_an_agent_that_is_evaluated_through_a_wrapper_need_not_load(tmp_path, other, codes):
    files = {
        "app/__init__.py": "",
        "other/__init__.py": "from . import agent",
        "other/agent.py": other,
        "evals.sh": 'adk eval other "$1"',
    }
    write(tmp_path, SOUND | files)
    assert Checked(tmp_path / SET, agent=str(tmp_path / "app")).codes == codes


def test_a_yaml_agent_alone_cannot_be_loaded(project, shell):
    yaml = "name: travel\nmodel: gemini-2.5-flash\ninstruction: Help.\n"
    checked = project({"app/agent.py": None, "app/__init__.py": None, "app/root_agent.yaml": yaml})
    assert "agent-not-loaded" in checked.codes
    assert shell(f"adk eval app {SET}")["raised"]


def test_an_absolute_import_needs_the_project_on_the_path(project, shell):
    checked = project(ABSOLUTE)
    assert checked.codes == ["agent-not-loaded"]
    assert shell(f"adk eval app {SET}")["raised"].startswith("ModuleNotFoundError")
    assert shell(adk_eval_command(checked.file, []))["cases"]["search"]["status"] == "passed"


def test_an_absolute_import_is_only_a_notice_in_a_project_that_uses_pytest(project):
    checked = project(ABSOLUTE | evaluator_test() | {"test_config.json": SOUND["eval_config.json"]})
    assert checked.codes == []
    (notice,) = notices(checked.file)
    assert "ModuleNotFoundError" in notice


@pytest.mark.parametrize(
    "way", ["editable", "PYTHONPATH", "sys.path", "packaged, with no environment"]
)
def test_an_absolute_import_is_sound_where_it_may_resolve(tmp_path, way):
    packages = ".venv/lib/python3.12/site-packages"
    environment = {".venv/bin/python": "", f"{packages}/google_adk-2.17.1.dist-info/METADATA": ""}
    command = f"PYTHONPATH=. adk eval app {SET} --config_file_path eval_config.json"
    extra = {
        "editable": environment | {f"{packages}/_demo.pth": str(tmp_path)},
        "PYTHONPATH": environment | {"eval.sh": command},
        "sys.path": {"app/__init__.py": "import sys\nsys.path.append('.')\nfrom . import agent"},
        "packaged, with no environment": {"pyproject.toml": "[build-system]\n"},
    }
    write(tmp_path, SOUND | ABSOLUTE | extra[way])
    assert Checked(tmp_path / SET).codes == []


@pytest.mark.parametrize("version", ADK_VERSIONS)
@pytest.mark.parametrize(
    ("config", "flag"),
    [
        ("eval_config.json", ""),
        ("test_config.json", ""),
        ("eval_config.json", "--config_file_path=eval_config.json"),
        ("eval_config.json", "--config_file_path moved.json"),
    ],
)
def test_another_config_is_reported_exactly_where_it_is_used(project, shell, version, config, flag):
    line = f"adk eval ./app {SET} {flag}"
    files = {"eval_config.json": None, config: {"criteria": {TRAJECTORY: 1}}}
    unused = project(files, version)
    differs = RESPONSE in shell(line, version)["cases"]["search"]["scores"]
    assert unused.codes == []
    if not flag:
        assert bool(notices(unused.file)) is differs
    used = project(files | {"Makefile": f"eval:\n\tuv run {line}\n"}, version)
    assert used.codes == (["other-config"] if differs else [])
    assert notices(used.file) == []


@pytest.mark.parametrize("ending", ["2>&1 | tee log", "1>log", "\\\n\t\t2>/dev/null", "> log"])
def test_a_redirection_is_not_taken_for_a_second_set(project, ending):
    files = {"eval_config.json": None, "test_config.json": SOUND["eval_config.json"]}
    checked = project(files | {"Makefile": f"eval:\n\tadk eval app {SET} {ending}\n"})
    (use,) = project_uses(Files(), checked.file.root)
    assert (use.sets, checked.codes) == ((checked.file.path,), [])


def test_agent_evaluator_reads_only_the_config_beside_the_set(project, real_adk, tmp_path):
    def outcome():
        return real_adk().run(tmp_path, SET, "pytest_evaluator", travel=[SEARCH])["raised"]

    assert project(evaluator_test()).codes == ["other-config"]
    assert RESPONSE in outcome()
    assert project({"test_config.json": SOUND["eval_config.json"]}).codes == []
    assert outcome() is None


@pytest.mark.parametrize(
    ("version", "module", "codes"),
    [
        ("1.40.0", "app.metrics", ["adk-version"]),
        (NEWEST, "agent.metrics", ["custom-metric"]),
        (NEWEST, "app.metrics", []),
    ],
)
def test_a_custom_metric_under_pytest(project, real_adk, tmp_path, version, module, codes):
    assert project(with_metric(module) | evaluator_test(), version).codes == codes
    outcome = real_adk(version).run(tmp_path, SET, "pytest_evaluator", travel=[SEARCH])
    assert bool(outcome["raised"]) is bool(codes)


@pytest.mark.parametrize(("module", "score"), [("app.metrics", None), ("agent.metrics", 1)])
def test_a_custom_metric_under_adk_eval(project, shell, module, score):
    line = f"adk eval app {SET}"
    unused = project(with_metric(module))
    assert (unused.codes, len(notices(unused.file))) == ([], 0 if score else 1)
    assert project({"run.sh": line}).codes == ([] if score else ["custom-metric"])
    assert shell(line)["cases"]["search"]["scores"]["polite"] == score
    assert shell(adk_eval_command(unused.file, []))["cases"]["search"]["scores"]["polite"] == 1


SCRIPTED = """
from google.adk.agents import Agent
from google.adk.models import BaseLlm, LlmResponse
from google.genai import types
from app.words import NAME

class Scripted(BaseLlm):
    async def generate_content_async(self, llm_request, stream=False):
        yield LlmResponse(content=types.Content(role="model", parts=[types.Part(text="Done.")]))

root_agent = Agent(name="travel", model=Scripted(model="scripted"))
"""


def test_the_command_runs_the_chosen_case_in_a_real_shell(tmp_path):
    chosen = "it's $HOME; ok"
    cases = [case(turn(), eval_id=chosen), case(turn(SEARCH), eval_id="fails")]
    files = {"my sets/a.evalset.json": {"eval_set_id": "a", "eval_cases": cases}}
    write(tmp_path, SOUND | ABSOLUTE | files | {"app/agent.py": SCRIPTED})
    python = Path(adk_python(NEWEST))
    file = Checked(tmp_path / "my sets/a.evalset.json", python=str(python)).file
    done = subprocess.run(
        ["/bin/sh", "-c", adk_eval_command(file, [chosen])],
        cwd=tmp_path,
        env={
            "PATH": str(python.parent),
            "HOME": str(tmp_path),
            "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        },
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )
    assert "Tests passed: 1" in done.stdout, done.stderr
    assert done.returncode == 0


def test_no_command_is_offered_that_would_run_nothing(project):
    cases = [case(turn(), eval_id="a:b"), case(turn())]
    with pytest.raises(RunError, match="cannot select"):
        adk_eval_command(project({SET: {"eval_set_id": "a", "eval_cases": cases}}).file, ["a:b"])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("Makefile", "eval:\n\t@uv run adk eval \\\n\t  app/ \\\n\t  tests/a.test.json:one\n"),
        (".github/workflows/ci.yml", "- run: adk eval --log_level INFO app tests/*.json | tee\n"),
        ("pyproject.toml", 'eval = "adk eval app tests/a.test.json"\n'),
        ("test_a.py", 'AgentEvaluator.evaluate(agent_module="app.agent", '
         'eval_dataset_file_path_or_dir="tests")'),
        ("tests/test_a.py", 'AgentEvaluator.evaluate("app", os.path.dirname(__file__))'),
        ("tests/deep/test_a.py", 'DATA = Path(__file__).resolve().parents[1]\n'
         'AgentEvaluator.evaluate("app", str(DATA / "a.test.json"))'),
    ],
)  # fmt: skip
def test_a_use_pairs_a_set_with_its_agent(tmp_path, name, text):
    write(tmp_path, SOUND | {name: text})
    (use,) = project_uses(Files(), tmp_path)
    assert use.agent == tmp_path / "app"
    assert use.covers(tmp_path / "tests/a.test.json")
    assert not use.covers(tmp_path / SET)


@pytest.mark.parametrize(
    "text",
    [
        f"# adk eval app {SET}",
        f'echo "Try adk eval app {SET}"',
        f"adk eval app {SET} $(FLAGS)",
        f"adk eval app {SET} --config_file_path $CONFIG",
        f"cd other && adk eval app {SET}",
        "adk eval app other.evalset.json",
        "adk eval app 'unclosed",
        f"adk eval app {SET}\nadk eval app {SET} --config_file_path eval_config.json",
    ],
)
def test_a_command_that_may_not_differ_is_silent(project, text):
    assert project({"Makefile": text}).codes == []


def test_a_finding_follows_changes_to_the_config_and_the_makefile(tmp_path):
    write(tmp_path, SOUND | {"Makefile": f"eval:\n\tadk eval app {SET}\n"})
    shared = workspace(tmp_path)

    def codes_after(files):
        write(tmp_path, files)
        shared.files.refresh(changed=True)
        return Checked(tmp_path / SET, within=shared).codes

    assert codes_after({}) == ["other-config"]
    defaults = {"criteria": {TRAJECTORY: 1, RESPONSE: 0.8}}
    assert "other-config" not in codes_after({"eval_config.json": defaults})
    assert codes_after({"eval_config.json": SOUND["eval_config.json"]}) == ["other-config"]
    assert codes_after({"Makefile": ""}) == []
