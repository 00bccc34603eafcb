"""Writes an agent and cases of one turn for a `Desk`, and scripts its model."""

from tests.api.harness import CONFIG, SET, eval_set
from tests.support.stand_in import MODEL, Call

CHECKS = {
    "criteria": {"checks": 1.0},
    "custom_metrics": {"checks": {"code_config": {"name": "evalset_lsp.checks.checks"}}},
}
CALLS_ONLY = {"criteria": {"tool_trajectory_avg_score": 1.0}}
HEAD = f"""
import asyncio, os, time
from concurrent.futures import ThreadPoolExecutor
from google.adk.agents import Agent, BaseAgent, ParallelAgent, SequentialAgent
from google.adk.events import Event
from google.adk.models import LlmResponse
from google.adk.runners import InMemoryRunner
from google.adk.tools import AgentTool, FunctionTool, load_memory
from google.adk.tools.base_toolset import BaseToolset
from google.genai import types
from .tools import look_up

def agent(name="desk", **options):
    return Agent(name=name, model="{MODEL}", **{{"instruction": f"Be {{name}}."}} | options)

def said(text):
    return types.Content(role="model", parts=[types.Part(text=text)])

def pay(amount: int) -> dict:
    return {{"paid": amount}}
"""


def asking(message, *lines, **fields):
    rubrics = [
        {"rubric_id": f"line{n}", "rubric_content": {"text_property": line}, "type": "CHECK"}
        for n, line in enumerate(lines)
    ]
    user = {"role": "user", "parts": [{"text": message}]}
    return [{"invocation_id": message, "user_content": user, "rubrics": rubrics, **fields}]


def results(desk, agent, config=CHECKS, **cases):
    desk.write({"app/agent.py": HEAD + agent, CONFIG: config, SET: eval_set(**cases)})
    return {each.id: each for each in desk.run().cases}


def statuses(cases):
    return {name: each.status for name, each in cases.items()}


def script(**by_agent):
    """Each agent's answers in order. The last is repeated."""

    def answer(request):
        name = next(each for each in by_agent if f"Be {each}." in request.instruction)
        made = sum(role == "model" and isinstance(item, Call) for role, item in request.history)
        return by_agent[name][min(made, len(by_agent[name]) - 1)]

    return answer
