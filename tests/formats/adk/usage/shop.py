"""A shop's agent with a sub-agent, whose sets name its tools in every way that they can."""

import json

from click.testing import CliRunner

from evalset_lsp.cli import main

TOOLS = """
from pydantic import BaseModel

class Address(BaseModel):
    city: str

def find_order(order_id: str) -> dict:
    return {}

def ship(order_id: str, address: Address) -> dict:
    return {}

def refund(order_id: str, amount: int) -> dict:
    return {}

def get_rate() -> int:
    return 1
"""
AGENT = """
from google.adk.agents import Agent
from google.adk.tools.agent_tool import AgentTool

from .tools import find_order, get_rate, refund, ship

rates = Agent(name="rates", tools=[get_rate])
billing = Agent(name="billing", tools=[refund])
root_agent = Agent(name="shop", tools=[find_order, ship, AgentTool(rates)], sub_agents=[billing])
"""
ORDERS, OLD, CONFIG = "evals/orders.evalset.json", "evals/old.test.json", "evals/test_config.json"


def rubric(text, kind=None):
    value = {"rubric_id": str(len(text)), "rubric_content": {"text_property": text}}
    return value | ({"type": kind} if kind else {})


def case(name, *calls, rubrics=(), **data):
    turn = {
        "user_content": {"role": "user", "parts": [{"text": f"{name} with find_order 🛒"}]},
        "intermediate_data": {"tool_uses": [{"name": n, "args": a} for n, a in calls], **data},
    }
    return {"eval_id": name, "conversation": [turn], "rubrics": list(rubrics)}


def eval_set(*cases):
    return {"eval_set_id": "orders", "eval_cases": list(cases)}


FIND = ("find_order", {"order_id": "1"})
SHIP = ("ship", {"order_id": "1", "address": {"city": "Oslo"}})
MATCHERS = {"per_arg_matchers": {"order_id": {"type": "exact"}}}
FILES = {
    "pyproject.toml": "",
    "shop/__init__.py": "from . import agent\n",
    "shop/agent.py": AGENT,
    "shop/tools.py": TOOLS,
    ORDERS: eval_set(
        case("twice", FIND, FIND, tool_responses=[{"name": "find_order", "response": {}}]),
        case("ship", SHIP, rubrics=[rubric("never calls refund", "CHECK")]),
        case(
            "checked",
            rubrics=[
                rubric("calls find_order before refund.", "CHECK"),
                rubric('reply contains "find_order"', "CHECK"),
                rubric('It says "🛒", uses find_order and not find_orders, then may ship.'),
            ],
        ),
    ),
    OLD: [
        {
            "query": "Where?",
            "expected_tool_use": [{"tool_name": "find_order", "tool_input": {"order_id": "2"}}],
        }
    ],
    CONFIG: {
        "criteria": {
            "tool_trajectory_avg_score": 1.0,
            "tool_parameter_match": {"threshold": 1.0, "args_matcher": MATCHERS},
            "rubric_based_tool_use_quality_v1": {
                "threshold": 0.8,
                "rubrics": [rubric("`find_order` comes first.")],
            },
        }
    },
}


def cli(*arguments, code=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def covered(root, *flags):
    return json.loads(cli("coverage", root, "--format", "json", *flags).stdout)
