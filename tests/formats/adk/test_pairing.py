"""Which agent and config a set gets, and that a run gets the same."""

import pytest

from evalset_lsp.core.errors import RunError
from evalset_lsp.formats.adk.rules.examples import case, turn
from evalset_lsp.formats.interface.job import RunOptions
from tests.support.checking import Checked
from tests.support.projects import write

SET = "evals/one.test.json"
STRICT = {"criteria": {"tool_trajectory_avg_score": 1.0, "response_match_score": 1.0}}
HEAD = "from google.adk.agents import Agent, SequentialAgent\n"


def agent(folder, *tools, export="root_agent"):
    functions = "".join(f"def {each}(): ...\n" for each in tools)
    name = folder.rpartition("/")[2]
    built = f"{export} = Agent(name='{name}', tools=[{', '.join(tools)}])\n"
    return {
        f"{folder}/agent.py": HEAD + functions + built,
        f"{folder}/__init__.py": "from . import agent\n",
    }


def evalset(*tools):
    calls = [{"name": each, "args": {}} for each in tools]
    reply = {"final_response": {"role": "model", "parts": [{"text": "Done."}]}}
    return {"eval_set_id": "demo", "eval_cases": [case(turn(*calls) | reply)]}


TWO = agent("agents/billing", "refund", "greet") | agent("agents/travel", "book", "greet")


@pytest.fixture
def checked(tmp_path):
    def make(files, name=SET, tools=(), **settings):
        write(tmp_path, {"pyproject.toml": "[project]\n", name: evalset(*tools)} | files)
        return Checked(tmp_path / name, **settings)

    return make


def chosen(found):
    return found.file.setup.run_context()["agent"]


RUN = "AgentEvaluator.evaluate"
STATEMENTS = {
    "tests/test_keyword.py": f'{RUN}(agent_module="travel", eval_dataset_file_path_or_dir="evals")',
    "evals/test_beside.py": f'{RUN}("agents.travel.agent", str(Path(__file__).parent))',
    "tests/test_locals.py": f"""
        def test_a():
            data = "evals/" + "one.test.json"
            {RUN}("agents.travel", data)
        def test_b():
            data = "evals/two.test.json"
            {RUN}("agents.billing", data)
    """,
    "tests/test_table.py": f"""
        ROWS = [("billing", "two"), pytest.param("travel", "one", id="x")]
        @pytest.mark.parametrize("name, data", ROWS)
        async def test_a(name, data):
            await {RUN}(f"agents.{{name}}", f"evals/{{data}}.test.json")
    """,
    "tests/test_helper.py": f"""
        async def run(data, module="agents.travel"):
            await {RUN}(module, str(Path(__file__).parents[1] / "evals" / data))
        async def test_a():
            await run("one.test.json")
            await run("two.test.json", module="agents.billing")
    """,
    "run_evals.py": f"""
        for path in sorted(Path("evals").glob("*.json")):
            {RUN}("agents.travel", str(path))
    """,
    "tests/test_loaded.py": f'{RUN}_eval_set("agents.travel", load("one.test.json"))',
    "scripts/eval.py": f'subprocess.run(["adk", "eval", "agents/travel", "{SET}"])',
    "Makefile": f"A ?= agents/travel\neval:\n\t$(ADK) eval $(A) $${{SET:-{SET}}}\n",
    "scripts/loop.sh": 'ROOT=$(cd .. && pwd)\nfor f in evals/*.json; do\n'
    'adk eval "$ROOT/agents/travel" "$f"\ndone',
    "scripts/moved.sh": f"cd agents && adk eval travel ../{SET}",
    "scripts/windows.bat": "adk eval agents\\travel evals\\one.test.json\r\n",
    ".github/workflows/ci.yml": "env:\n  AGENT: travel\njobs:\n  - working-directory: agents\n"
    f"    run: adk eval ${{{{ env.AGENT }}}} ../{SET}:first\n",
    "README.md": f"Run `adk eval agents/travel {SET}`.",
}  # fmt: skip


@pytest.mark.parametrize("name", STATEMENTS)
def test_the_project_says_which_agent(checked, name):
    found = checked(TWO | {name: STATEMENTS[name]}, tools=["greet"])
    assert chosen(found) == "travel"
    assert name.removesuffix(".md") in found.file.setup.reasons()["agent"]
    assert chosen(checked({}, "other/set.evalset.json", ["refund"])) == "billing"


def test_a_test_outranks_the_folder_and_a_setting_outranks_both(checked, tmp_path):
    name = "agents/billing/a.test.json"
    files = TWO | {"test_a.py": f'{RUN}("agents.travel", "{name}")'}
    assert chosen(checked(files, name)) == "travel"
    assert chosen(checked(files, name, agent=tmp_path / "agents/billing")) == "billing"


@pytest.mark.parametrize(
    "text",
    [
        "def a(x):\n    b(x)\n    AgentEvaluator.evaluate(x, x)\ndef b(x):\n    a(x + x)\n" * 30,
        "x = x + x\nfor x in x:\n    AgentEvaluator.evaluate(x, f'{x}\\0')",
        "AgentEvaluator.evaluate(",
        "AgentEvaluator.evaluate(*args, **more)",
    ],
)
def test_a_test_that_cannot_be_worked_out_says_nothing(checked, text):
    shell = "A=$B$B\nB=$A$A\nadk eval $A $B"
    assert chosen(checked(TWO | {"test_a.py": text, "a.sh": shell})) == "not found"


@pytest.mark.parametrize(
    ("name", "tools", "expected"),
    [
        ("evals/travel/a.evalset.json", [], "travel"),
        ("evals/travel_agent_smoke.evalset.json", ["greet"], "travel"),
        ("evals/travel.evalset.json", ["refund"], "billing"),
        (SET, ["greet", "book", "misspelt"], "travel"),
        (SET, ["greet"], "not found"),
        (SET, ["refund", "book"], "not found"),
    ],
)
def test_then_its_name_and_its_tools(checked, name, tools, expected):
    assert chosen(checked(TWO, name, tools)) == expected


def test_the_nearest_agent_but_no_fixture(checked):
    files = agent("one/app") | agent("two/bot") | agent("tests/fake")
    assert chosen(checked(files, "two/evals/a.evalset.json")) == "bot"
    assert chosen(checked(files, "tests/evals/a.evalset.json")) == "not found"


def test_an_agent_with_unknown_tools_is_not_ruled_out(checked):
    remote = {"agents/billing/agent.py": HEAD + "root_agent = Agent(name='b', tools=load())"}
    assert chosen(checked(TWO | remote, tools=["book", "refund"])) == "not found"


def test_a_quick_fix_settles_one_set(checked, tmp_path):
    found = checked(TWO, tools=["greet"])
    assert [each.title for each in found.first("agent-not-found").finding.fixes] == [
        "Use agents/billing for this set",
        "Use agents/travel for this set",
    ]
    found.save_fix("agent-not-found")
    after = Checked(tmp_path / SET)
    assert (after.codes, after.file.running.job(RunOptions()).steps.agent) == (
        [],
        tmp_path / "agents/billing",
    )
    write(tmp_path, {"evals/two.test.json": evalset("greet")})
    assert chosen(Checked(tmp_path / "evals/two.test.json")) == "not found"


def test_the_config_that_the_project_passes(checked, tmp_path):
    line = f"adk eval app {SET} --config_file_path"
    files = agent("app") | {"a.json": STRICT, "b.json": STRICT, "Makefile": f"{line} a.json"}
    found = checked(files | {"eval_config.json": {"criteria": {"response_match_score": 1}}})
    assert (found.codes, found.file.project.config.path) == ([], tmp_path / "a.json")
    assert found.file.setup.reasons()["config"] == "Makefile runs the set with it"
    found = checked({"Makefile": f"{line} b.json\n{line} a.json"})
    found.save_fix("other-config")
    found = Checked(tmp_path / SET)
    assert (found.codes, found.file.project.config.path) == ([], tmp_path / "b.json")


def team(kind):
    root = f"root_agent = {kind}(name='desk', sub_agents=[billing, travel])\n"
    imports = "from .billing.agent import billing\nfrom .travel.agent import travel\n"
    return {
        "app/agent.py": HEAD + imports + root,
        "app/__init__.py": "from . import agent\n",
        **agent("app/billing", "refund", export="billing"),
        **agent("app/travel", "book", export="travel"),
    }


def test_a_set_for_a_sub_agent(checked, tmp_path):
    found = checked(team("Agent"), tools=["refund"])
    assert found.codes == ["missing-transfer"]
    offered = [each.title for each in found.file.editing.refactors(found.file.place(()))]
    assert offered[-1] == 'Evaluate the sub-agent "billing" with this set'

    found = checked({"test_a.py": f'{RUN}("app", "{SET}", agent_name="billing")'}, tools=["refund"])
    assert (found.codes, chosen(found)) == ([], "app (billing)")
    assert found.file.running.job(RunOptions()).steps.agent_name == "billing"
    with pytest.raises(RunError, match="only root agents"):
        found.file.setup.runner_command([])
    with pytest.raises(RunError, match="only root agents"):
        checked({}, server_url="http://localhost:1").file.running.job(RunOptions())
    # It can reach its peer only below a parent that has a model.
    assert checked({}, tools=["refund", "book"]).codes == []
    assert checked(team("SequentialAgent"), tools=["refund", "book"]).codes == ["unknown-tool"]
    assert 'Did you mean "billing"' in checked({}, agent_name="biling").findings[0].message


def test_a_set_in_the_folder_of_a_sub_agent(checked):
    name = "app/billing/eval/a.evalset.json"
    assert chosen(checked(team("Agent"), name, ["refund"])) == "app (billing)"
    assert chosen(checked({}, name, ["transfer_to_agent", "refund"])) == "app"


def test_an_inner_agent_that_alone_has_the_tools(checked):
    files = agent("app", "greet") | agent("app/inner/billing", "refund")
    assert chosen(checked(files, tools=["refund"])) == "billing"
    assert chosen(checked(files, tools=["refund", "greet"])) == "app"


@pytest.mark.parametrize("where", ["found", "set", "beside another"])
def test_agent_py_without_root_agent(checked, tmp_path, where):
    files = agent("app", export="helper") | (agent("other") if where == "beside another" else {})
    settings = {"agent": tmp_path / "app"} if where == "set" else {}
    name = "app/a.evalset.json" if where == "beside another" else SET
    found = checked(files, name, **settings)
    advice = "app/agent.py defines no root_agent.*Add `root_agent = helper` to it"
    with pytest.raises(RunError, match=advice):
        found.file.running.job(RunOptions())
    found.save_fix("agent-not-found")
    assert chosen(Checked(tmp_path / name, **settings)) == "app"
