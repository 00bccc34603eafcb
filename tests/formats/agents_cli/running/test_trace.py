"""One run in which each case meets one fault, and every metric gives it full marks."""

import os
import re
import subprocess
import threading

import pytest

from tests.formats.agents_cli.running.harness import Project, case
from tests.support.agents_cli import CONFIG
from tests.support.programs import adk_python
from tests.support.stand_in import Call, StandIn
from tests.support.stand_in.server import THOUGHT

AGENT = """
from google.adk.agents import Agent
from google.adk.models import LlmResponse
from google.adk.tools.agent_tool import AgentTool
from google.adk.tools.base_toolset import BaseToolset
from google.genai import types

def look_up(topic: str) -> dict:
    return {"error": "the shelf is locked"} if topic == "recovers" else {"status": "open"}

def refund(amount: int) -> dict:
    return {"paid": amount}

class Catalogue(BaseToolset):
    async def get_tools(self, readonly_context=None):
        message = readonly_context and readonly_context.user_content
        if message and message.parts[0].text == "toolset":
            raise ConnectionError("the catalogue is down")
        return []

def guard(callback_context, llm_response):
    if callback_context.user_content.parts[0].text == "guarded":
        return LlmResponse(content=types.ModelContent("guarded open"))

clerk = Agent(name="clerk", model="gemini-2.5-flash", tools=[refund])
root_agent = Agent(
    name="desk",
    model="gemini-2.5-flash",
    tools=[look_up, AgentTool(clerk), Catalogue()],
    after_model_callback=guard,
)
"""
WORKFLOW = """
from google.adk import Workflow
from google.adk.agents import Agent

def redact(node_input):
    return "Something else."

writer = Agent(name="writer", model="gemini-2.5-flash")
root_agent = Workflow(name="desk", edges=[("START", writer, redact)])
"""
METRICS = """
metrics_to_run: [speaks]
custom_metrics:
  - name: speaks
    custom_function: |
      def evaluate(instance):
          return len(instance["response"]["parts"]) > 0
"""
CUT = ("MAX_TOKENS", "SAFETY", "RECITATION", "OTHER", "NEWLY_INVENTED")
SOUND = ("sound", "recovers", "nested", "guarded")
FAULTY = (*CUT, "blocked", "empty", "toolset", "inner", "thinks", "loops")


def agent(request):
    topic = request.message
    if topic.startswith("pay"):
        return "Paid." if request.results else Call("refund", {"amount": 5})
    if request.results and topic != "loops":
        return f"{topic} open"
    if topic in ("nested", "inner"):
        return Call("clerk", {"request": f"pay {topic}"})
    return Call("look_up", {"topic": topic})


def last_of(topic):
    return lambda request: request.message == topic and bool(request.results)


@pytest.fixture(scope="module")
def ran(tmp_path_factory, agents_cli_variables):
    with StandIn(agent) as model:
        for reason in CUT:
            model.finish(reason, with_content=True, when=last_of(reason))
        model.finish("SAFETY", when=last_of("blocked"))
        model.finish("SAFETY", when=lambda request: request.message == "guarded")
        model.finish("MAX_TOKENS", with_content=True, when=last_of("pay inner"))
        model.no_candidates(when=last_of("empty"))
        model.think_aloud(when=last_of("thinks"))
        cases = map(case, (*SOUND, *FAULTY))
        project = Project(tmp_path_factory.mktemp("trace"), model, agents_cli_variables, *cases)
        project.write({"desk_app/agent.py": AGENT, CONFIG: METRICS})
        project.settings("max_repeats = 4")
        yield project, model, project.json("run", "--parallelism", "4")


def steps(result, kind):
    return [(s["name"], s["depth"]) for s in result["turns"][0]["trace"] if s["kind"] == kind]


def test_no_fault_is_green_and_no_sound_case_is_taken_for_one(ran):
    done = ran[2]

    assert {name for name, status in done.statuses.items() if status == "passed"} == set(SOUND)
    for name in CUT[:-1]:
        assert f"ended with {name}" in done.cases[name]["error"]
    assert "the catalogue is down" in done.cases["toolset"]["error"]
    assert "clerk's model ended with MAX_TOKENS" in done.cases["inner"]["error"]
    assert "the shelf is locked" in done.cases["recovers"]["notes"]["tool error"]
    assert "reply not checked" in done.cases["sound"]["notes"]


def test_calls_inside_a_tool_are_seen_and_a_dropped_case_keeps_its_trace(ran):
    cases = ran[2].cases

    assert steps(cases["nested"], "call") == [("clerk", 0), ("refund", 1)]
    assert cases["blocked"]["status"] == "error"
    assert "ended with SAFETY" in cases["blocked"]["error"]
    assert steps(cases["blocked"], "call") == [("look_up", 0)]


def test_thoughts_are_a_gap_and_are_not_shown_as_the_reply(ran):
    done = ran[2]
    (turn,) = done.cases["thinks"]["turns"]

    assert turn["actual_response"] == "thinks open"
    assert THOUGHT in [step["text"] for step in turn["trace"] if step["kind"] == "thought"]
    assert "thoughts" in done.metric("thinks", "speaks")["gap"]


def test_a_loop_is_stopped_and_has_failed(ran):
    _, model, done = ran

    assert done.statuses["loops"] == "failed"
    assert "4 times" in done.cases["loops"]["error"]
    assert sum(request.message == "loops" for request in model.requests) == 4


def test_a_rescore_keeps_each_doubt_and_another_limit_needs_a_run(ran):
    project, _, done = ran
    chosen = ("sound", "toolset", "inner", "thinks")
    flags = [word for name in chosen for word in ("--case", name)]

    again = project.json("rescore", "--threshold", "0.5", *flags)
    assert again.statuses == {name: done.statuses[name] for name in chosen}
    project.settings("max_repeats = 5")
    assert "has to run again" in project.cli("rescore", "--case", "sound").out


def test_a_workflows_other_output_is_a_gap(tmp_path, agents_cli_variables):
    with StandIn(lambda request: "A draft.") as model:
        project = Project(tmp_path, model, agents_cli_variables, case("shop"))
        project.write({"desk_app/agent.py": WORKFLOW, CONFIG: METRICS})
        project.settings("")
        done = project.json("run")

    assert done.statuses == {"shop": "incomplete"}
    assert "workflow's output" in done.metric("shop", "speaks")["gap"]


def test_the_users_own_server_is_judged_by_its_events(tmp_path, agents_cli_variables):
    with StandIn(agent) as model:
        model.finish("MAX_TOKENS", with_content=True, when=last_of("cut"))
        cases = map(case, ["recovers", "cut", "loops"])
        project = Project(tmp_path, model, agents_cli_variables, *cases)
        project.write({"desk_app/agent.py": AGENT, CONFIG: METRICS})
        with subprocess.Popen(
            [adk_python(), "-m", "google.adk.cli", "api_server", "--port", "0", "--no-reload", "."],
            cwd=project.root,
            env=os.environ | model.env,
            stderr=subprocess.PIPE,
            text=True,
        ) as server:
            try:
                started = (re.search(r"running on (http\S+)", line) for line in server.stderr)
                url = next(filter(None, started))[1]
                threading.Thread(target=server.stderr.read, daemon=True).start()
                project.settings(f'max_repeats = 4\nserver_url = "{url}"')
                done = project.json("run")
            finally:
                server.kill()

    assert (done.statuses["recovers"], done.statuses["loops"]) == ("passed", "failed")
    assert "ended with MAX_TOKENS" in done.cases["cut"]["error"]
    assert len(steps(done.cases["loops"], "call")) == 4
