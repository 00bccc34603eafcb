"""A run evaluates the agent that the checks were made against."""

from tests.api.harness import SET
from tests.support.stand_in import MODEL

ROOT = f"""
from google.adk.agents import Agent

from .inner.agent import root_agent as inner

root_agent = Agent(name="front", model="{MODEL}", instruction="Route.", sub_agents=[inner])
"""
INNER = f"""
from google.adk.agents import Agent

from ..tools import look_up

root_agent = Agent(name="inner", model="{MODEL}", instruction="Answer.", tools=[look_up])
"""
TEAM = {"app/agent.py": ROOT, "app/inner/agent.py": INNER, "app/inner/__init__.py": ""}


def naming(module, more=""):
    return {"test_desk.py": f'AgentEvaluator.evaluate("{module}", "{SET}"{more})'}


def test_a_sub_agent_by_name_and_by_module(desk):
    desk.write(TEAM | naming("app", ', agent_name="inner"'))
    desk.run_green()
    desk.write(naming("app"))
    assert desk.changes()
    desk.write(naming("app.inner.agent"))
    desk.run_green()
    desk.write({"app/inner/__init__.py": "from . import agent\n"})
    desk.run_green()


def test_a_sub_agent_that_is_not_there(desk):
    desk.write(naming("app", ', agent_name="gone"'))
    run = desk.loop.run(desk.engine.execute(desk.session()))
    assert 'no sub-agent "gone" under "desk"' in run.error
