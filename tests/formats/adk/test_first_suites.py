"""What our own commands write can fail, and leaves the other cases as they were."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from click.testing import CliRunner

from evalset_lsp.cli import main
from evalset_lsp.formats.adk.rules.examples import check
from evalset_lsp.results.model import CaseResult, ToolCall, TurnResult
from tests.formats.adk.conversations.desk import cli
from tests.support.checking import Checked
from tests.support.programs import ADK_VERSIONS, adk_python, environment_with
from tests.support.projects import write
from tests.support.stand_in import MODEL, Call, StandIn

SET, CONFIG = "app/regression.evalset.json", "app/test_config.json"
TRAJECTORY, WORDS, MEANING = (
    "tool_trajectory_avg_score",
    "response_match_score",
    "final_response_match_v2",
)
AGENT = """
import os
from google.adk.agents import Agent
from google.adk.models import Gemini
from google.adk.tools import FunctionTool
{imports}
def refund(amount: int) -> dict:
    return {{}}

def close() -> dict:
    return {{}}

tools = [refund, FunctionTool(close, require_confirmation=True)]
root_agent = Agent(name="desk", model={model}, tools=tools)
"""
REFUND = {"name": "refund", "args": {"amount": 140}}


def agent(model="unread()"):
    imports = "from google.adk.models.lite_llm import LiteLlm" * ("LiteLlm" in model)
    source = AGENT.format(model=model, imports=imports)
    return {
        "pyproject.toml": "",
        "app/__init__.py": "from . import agent\n",
        "app/agent.py": source,
    }


def turn(message, reply=None, calls=None, **fields):
    said = {"user_content": {"role": "user", "parts": [{"text": message}]}} | fields
    said |= {} if calls is None else {"intermediate_data": {"tool_uses": calls}}
    return said | ({"final_response": {"parts": [{"text": reply}]}} if reply else {})


def evalset(name="regression", **turns):
    cases = [{"eval_id": key, "conversation": [each]} for key, each in turns.items()]
    return {"eval_set_id": name, "eval_cases": cases}


@pytest.fixture
def ours(tmp_path, monkeypatch):
    for name in ("VIRTUAL_ENV", "GOOGLE_API_KEY", "GEMINI_API_KEY", "OPENAI_API_KEY", "MODEL"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.chdir(tmp_path)
    return lambda *words: CliRunner().invoke(main, [*map(str, words)], catch_exceptions=False)


def criteria(root):
    return json.loads((root / CONFIG).read_text())["criteria"]


def add(name, message, *options):
    return "case", "add", name, "--set", "regression", "--message", message, *options


def statuses(done):
    return {case["id"]: case["status"] for case in json.loads(done.stdout)["cases"]}


@pytest.mark.parametrize(
    ("model", "version", "judge"),
    [
        ("'gemini-9'", "2.17.1", "gemini-9"),
        ("Gemini(model='gemini-9', retry_options=retry())", "2.17.1", "gemini-9"),
        ("Gemini(model='gemini-9', base_url='https://proxy.test')", "2.17.1", None),
        ("'gemini-live-9'", "2.17.1", None),
        ("os.getenv('OTHER', 'gemini-9')", "2.17.1", "gemini-9"),
        ("os.getenv('MODEL', 'gemini-9')", "2.17.1", "groq/small"),
        ("LiteLlm('gpt-9', temperature=0)", "1.20.0", "openai/gpt-9"),
        ("LiteLlm(model='openai/a', api_key=os.environ['OPENAI_API_KEY'])", "2.17.1", "openai/a"),
        ("LiteLlm(model='openai/a', api_key=os.environ['OURS'])", "2.17.1", None),
        ("LiteLlm(model='openai/a', api_base='http://localhost:8080')", "2.17.1", None),
        ("LiteLlm(model='openai/a', **options())", "2.17.1", None),
        ("LiteLlm('ollama_chat/a', api_base='http://localhost:11434')", "1.26.0", "ollama_chat/a"),
        ("LiteLlm('ollama_chat/a')", "1.25.0", None),
        ("LiteLlm('cerebras/a')", "2.7.0", "cerebras/a"),
        ("LiteLlm('cerebras/a')", "1.40.0", None),
        ("unread()", "2.17.1", None),
    ],
)
def test_init_judges_on_the_agents_model_only_if_a_name_reaches_it(
    ours, tmp_path, model, version, judge
):
    pinned = {"requirements.txt": f"google-adk=={version}\n", "app/.env": "MODEL=groq/small\n"}
    write(tmp_path, agent(model) | pinned)

    said = ours("init").stderr

    assert criteria(tmp_path).keys() == {TRAJECTORY, MEANING if judge else WORDS}
    assert ("one more model call" in said) == bool(judge)
    assert Checked(tmp_path / CONFIG).codes == []
    for name in (SET, CONFIG):
        (tmp_path / name).unlink()
    ours("init", "--judge")
    chosen = criteria(tmp_path)[MEANING]["judge_model_options"]["judge_model"]
    assert chosen == (judge or "JUDGE_MODEL")
    assert Checked(tmp_path / CONFIG).codes == ([] if judge else ["judge-model"])


class _LocalModel(BaseHTTPRequestHandler):
    """Speaks OpenAI's protocol, as local servers do."""

    def do_POST(self):
        asked = self.rfile.read(int(self.headers["content-length"])).decode()
        verdict = "invalid" if "closed for good" in asked else "valid"
        judgement = json.dumps({"is_the_agent_response_valid": verdict})
        text = judgement if "is_the_agent_response_valid" in asked else "We open at 9."
        message = {"role": "assistant", "content": text}
        choice = {"index": 0, "finish_reason": "stop", "message": message}
        body = json.dumps({"id": "1", "model": "small", "choices": [choice]}).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.mark.runner
@pytest.mark.parametrize("version", ADK_VERSIONS)
def test_a_local_server_judges_what_init_and_add_wrote(ours, tmp_path, version):
    python = adk_python(version)
    with ThreadingHTTPServer(("127.0.0.1", 0), _LocalModel) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        dotenv = f"OPENAI_API_BASE=http://127.0.0.1:{server.server_port}/v1\nOPENAI_API_KEY=none\n"
        files = {
            "app/.env": dotenv + "LITELLM_LOCAL_MODEL_COST_MAP=True\n",
            "pyproject.toml": f"[tool.evalset-lsp]\npython = {json.dumps(str(python))}\n",
        }
        write(tmp_path, agent("LiteLlm(model='openai/small')") | files)
        ours("init")
        for name, reply in (("wrong", "We are closed for good."), ("right", "From nine.")):
            ours(*add(name, "Open?", "--response", reply, "--tool-uses", "[]"))
        assert ours("doctor").exit_code == 0
        done = cli(tmp_path, "run", "--format", "json")
        server.shutdown()

    assert statuses(done) == {"wrong": "failed", "right": "passed"}
    assert json.loads(done.stdout)["usage"]["judge"]["calls"] == 2


def _desk(request):
    if request.results:
        return "Done."
    return Call("refund", {"amount": 140}) if request.message == "Refund" else "We open at 9."


@pytest.mark.runner
def test_a_new_expectation_can_fail_and_no_other_case_does(ours, tmp_path):
    """One project for each thing that its config did not compare, and all in one run."""
    closed = ("Open?", "--response", "We are closed for good.", "--tool-uses", "[]")
    done_with = ("Refund", "--response", "Done.", "--tool-uses")
    more = json.dumps([REFUND | {"args": {"amount": 150}}])
    projects = {
        "alone": ({TRAJECTORY: 1}, {}, closed),
        "unlike": ({TRAJECTORY: 1}, turn("Refund", None, [REFUND]), closed),
        "alike": ({TRAJECTORY: 1}, turn("Refund", "Done.", [REFUND]), closed),
        "none": ({WORDS: 1}, turn("Refund", "Done."), (*done_with, "[]")),
        "sum": ({WORDS: 1}, turn("Refund", "Done."), (*done_with, more)),
    }
    with StandIn(_desk) as model:
        write(tmp_path, agent(f"str(os.environ.get('NONE') or {MODEL!r})"))
        write(tmp_path, {"app/.env": model.dotenv})
        for name, (listed, old, new) in projects.items():
            sets = {"regression": evalset(), "other": evalset("other", **{f"{name}_old": old})}
            files = {f"{key}.evalset.json": sets[key] for key in list(sets)[: 1 + bool(old)]}
            write(tmp_path / name, files | {"test_config.json": {"criteria": listed}})
            assert ours(*add(f"{name}_new", *new), "--path", name).exit_code == 0
        write(tmp_path, {"later.evalset.json": evalset("later")})
        python = ("--python", adk_python(), "--format", "json")
        done = cli(tmp_path, "run", *python)
        some = cli(tmp_path, "run", "--outdated", "sum/other.evalset.json:sum_old", *python)

    assert statuses(done) == {f"{name}_new": "failed" for name in projects} | {
        f"{name}_old": "passed" for name, (_, old, _) in projects.items() if old
    }
    assert done.returncode == 1
    assert json.loads(done.stdout)["error"].startswith("later.evalset.json has no cases")
    assert (some.returncode, statuses(some)) == (0, {"sum_old": "passed"})


def accept(root, calls, reply):
    """The fixes at the first turn, and why anything is not accepted."""
    file = Checked(root / SET).file
    made = [ToolCall(**each) for each in calls]
    ran = TurnResult(user_text="Hi", actual_calls=made, actual_response=reply)
    result = CaseResult(id="one", status="failed", turns=[ran])
    place = file.place((*file.case_path(0), "conversation", 0))
    fixes = list(file.accepting.accept_actions(place, result))
    return fixes, [each.remark for each in file.accepting.differences(0, result) if each.remark]


@pytest.mark.parametrize(
    "line",
    [
        "never calls refund",
        "calls refund at most 0 times",
        "calls close before refund",
        'reply does not contain "Paid"',
    ],
)
def test_what_a_check_forbids_is_never_accepted(tmp_path, line):
    write(tmp_path, agent() | {SET: evalset(one=turn("Hi", "No.", [], rubrics=[check(line)]))})

    fixes, remarks = accept(tmp_path, [REFUND], "Paid.")

    assert not [each for each in fixes if "Accept" in each.title]
    assert "breaks the check" in remarks[0]


def test_accepting_a_reply_brings_its_metric_and_renews_only_our_check(ours, tmp_path):
    own = [check('reply does not contain "card"')]
    cases = evalset(one=turn("Hi", "No.", [], rubrics=own))
    write(tmp_path, agent() | {SET: cases, CONFIG: {"criteria": {TRAJECTORY: 1}}})
    (fix,), _ = accept(tmp_path, [], "Yes.")
    assert fix.title.endswith(f'add "{WORDS}" to test_config.json')

    own.append(check('reply contains "No."', "reply_1"))
    write(
        tmp_path, {SET: evalset(one=turn("Hi", "No.", [], rubrics=own), two=turn("Hi", None, []))}
    )
    (fix,), _ = accept(tmp_path, [], "Yes.")
    assert fix.changes[-1].value == [own[0], check('reply contains "Yes."', "reply_1")]


@pytest.mark.parametrize(("calls", "severity"), [([], "warning"), ([REFUND], "information")])
def test_a_reply_that_no_metric_reads_is_reported_with_a_fix(tmp_path, calls, severity):
    files = {SET: evalset(one=turn("Hi", "No.", calls)), CONFIG: {"criteria": {TRAJECTORY: 1}}}
    found = Checked(write(tmp_path, agent("'gemini-9'") | files) / SET)
    assert found.summary == [("metric-not-in-force", severity, '"final_response"')]

    found.save_fix("metric-not-in-force")

    assert Checked(tmp_path / SET).codes == []
    assert criteria(tmp_path)[MEANING]["judge_model_options"]["judge_model"] == "gemini-9"


def _judged(model=None):
    options = {"judge_model_options": {"judge_model": model}} if model else {}
    return {CONFIG: {"criteria": {MEANING: {"threshold": 1} | options}}}


@pytest.mark.parametrize(
    ("model", "files", "missing", "advice"),
    [
        ("LiteLlm('ollama_chat/a')", _judged("ollama_chat/a"), [], None),
        ("LiteLlm('groq/a')", _judged("groq/a"), ["GROQ_API_KEY"], None),
        ("LiteLlm('hosted_vllm/a')", {}, ["HOSTED_VLLM_API_BASE"], None),
        ("LiteLlm('openai/a', api_base='http://x')", {}, ["OPENAI_API_KEY"], None),
        ("LiteLlm('openai/a', api_key='k')", {}, [], None),
        ("LiteLlm('openai/a', api_key='k')", _judged("openai/a"), ["OPENAI_API_KEY"], None),
        ("LiteLlm('ollama_chat/a')", _judged(), ["GOOGLE_API_KEY"], "may be retired"),
        ("LiteLlm('ollama_chat/a')", _judged("gemini-9"), ["GOOGLE_API_KEY"], "both providers"),
        ("'gemini-9'", _judged() | {".env": "GOOGLE_API_KEY=k"}, [], 'the agent\'s "gemini-9"'),
        ("unread()", _judged("JUDGE_MODEL"), ["The"], None),
    ],
)
def test_doctor_asks_for_what_each_model_needs(ours, tmp_path, model, files, missing, advice):
    write(tmp_path, agent(model) | {SET: evalset(one=turn("Hi"))} | files)

    done = ours("doctor", "--format", "json", "--python", adk_python(cold=True))

    (found,) = json.loads(done.stdout)["sets"]
    assert [each["problem"].split()[0] for each in found["missing"]] == missing
    noted = [advice in each and '"judge_model"' in each for each in found["advice"]]
    assert noted == [True] * bool(advice)


def test_doctor_misses_litellm_and_the_command_our_package(ours, tmp_path):
    python = environment_with("google_adk-1.40.0", tmp_path / "environment")
    (tmp_path / "environment/pyvenv.cfg").write_text("home = /usr/bin\n")
    rubrics = [check("never calls refund")]
    write(
        tmp_path, agent("LiteLlm('ollama_chat/a')") | {SET: evalset(a=turn("Hi", rubrics=rubrics))}
    )
    Checked(tmp_path / SET).save_fix("metric-not-in-force")

    assert "litellm is not installed" in ours("doctor", "--python", python).stdout
    done = ours("run", "--print-command", "--python", python)
    assert done.stdout.startswith("adk eval")
    assert 'warning: `adk eval` skips "checks"' in done.stderr
    assert "exits with 0 even if cases fail" in done.stderr


def test_the_command_warns_of_text_that_adk_eval_hides_from_checks(ours, tmp_path):
    rubrics = [check('reply does not contain "4711"')]
    write(tmp_path, agent() | {SET: evalset(a=turn("Hi", rubrics=rubrics))})
    Checked(tmp_path / SET).save_fix("metric-not-in-force")

    warned = ours("run", "--print-command").stderr

    assert "neither a workflow's output nor a result that ends a turn" in warned


def test_cases_are_named_after_their_file_as_adk_eval_takes_them(ours, tmp_path):
    write(tmp_path, agent() | {SET: evalset(a=turn("A"), b=turn("B"), c=turn("C"))})

    def printed(*paths):
        return ours("run", "--print-command", *paths).output

    assert f"{SET}:a,c\n" in printed(f"{tmp_path / SET}:a,c")
    assert f"{SET}:a,b\n" in printed(f"{SET}:a", f"{SET}:b")
    assert f"{SET}\n" in printed(f"{SET}:")
    assert "has no case 'x'" in ours("run", f"{SET}:a,x").stderr
    assert "not both ways" in printed(f"{SET}:a", "--case", "b")
    assert "Cannot read" in printed("gone.json:a")


def test_the_commands_that_uip_has_take_its_log_options(ours, tmp_path):
    write(tmp_path, agent())
    assert ours("set", "add", "a", "--log-file", "uip.log").exit_code == 0
    assert "created app/a.evalset.json" in (tmp_path / "uip.log").read_text()
    listed = ours("set", "list", "--log-level", "debug", "--output", "json")
    assert (len(json.loads(listed.stdout)), "set list" in listed.stderr) == (1, True)
    assert ours("set", "list", "--log-file", "gone/uip.log").exit_code == 2


FACTORY = "async def get_agent_async():\n    return Agent(name='a'), None"
SEARCHING = "from google.adk.tools import google_search\nroot_agent = Agent(name='a', tools=[google_search])"  # fmt: skip # noqa: E501
GREETING = "def say(context):\n    return {}\nroot_agent = Agent(name='a', instruction=say)"
EARLIER = {"threshold": 1, "include_intermediate_responses_in_final": True}


@pytest.mark.parametrize(
    ("source", "listed", "version", "codes"),
    [
        (FACTORY, {WORDS: 1}, "1.40.0", ["adk-version"]),
        (FACTORY, {WORDS: 1}, "2.6.0", []),
        (SEARCHING, {WORDS: 1, "hallucinations_v1": 1}, "2.11.0", ["adk-version"]),
        (SEARCHING, {WORDS: 1, "hallucinations_v1": 1}, "2.12.0", []),
        (SEARCHING, {WORDS: 1}, "1.40.0", []),
        (SEARCHING, {WORDS: EARLIER}, "2.17.1", ["ignored-key"]),
        (SEARCHING, {MEANING: EARLIER}, "2.1.0", ["adk-version"]),
        (SEARCHING, {MEANING: EARLIER}, "2.2.0", []),
        (SEARCHING, _judged("ollama/a")[CONFIG]["criteria"], "1.25.0", ["adk-version"]),
        (SEARCHING, _judged("openai/a")[CONFIG]["criteria"], "1.20.0", ["adk-version"]),
        (GREETING.format("'Greet {name?}.'"), {WORDS: 1}, "2.17.1", ["unfilled-placeholder"]),
        (GREETING.format("'Greet {other}.'"), {WORDS: 1}, "2.17.1", []),
        (GREETING.format("'Greet {name}.'.format(**context.state)"), {WORDS: 1}, "2.17.1", []),
        (GREETING.format("fill('Greet {name}.', context)"), {WORDS: 1}, "2.17.1", []),
    ],
)
def test_check_knows_what_a_release_does_not_read(tmp_path, source, listed, version, codes):
    cases = evalset(one=turn("Hi", "Hello."))
    session = {"app_name": "app", "user_id": "u", "state": {"name": "Kim"}}
    cases["eval_cases"][0]["session_input"] = session
    files = {"app/agent.py": f"from google.adk.agents import Agent\n{source}\n", SET: cases}
    write(tmp_path, agent() | files | {CONFIG: {"criteria": listed}})

    found = (Checked(tmp_path / name, adk_version=version).codes for name in (SET, CONFIG))

    assert [code for each in found for code in each] == codes
