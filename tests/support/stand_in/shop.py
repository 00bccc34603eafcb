"""A front desk with two sub-agents on the stand-in: its script, its files and a judged suite."""

import re

from .protocol import Call
from .travel import JUDGED_CRITERIA, MODEL

SET, CONFIG = "evals/shop.evalset.json", "evals/test_config.json"
AGENT = f"""
from google.adk.agents import Agent

from .tools import order_status, refund_policy

orders = Agent(name="orders", model="{MODEL}", instruction="Track orders.", tools=[order_status])
refunds = Agent(name="refunds", model="{MODEL}", instruction="Do refunds.", tools=[refund_policy])
desks = [orders, refunds]
root_agent = Agent(name="front", model="{MODEL}", instruction="Greet.", sub_agents=desks)
"""
TOOLS = '''
def order_status(order: str) -> dict:
    """Where an order is."""
    return {"text": f"Order {order} is shipped."}


def refund_policy(order: str) -> dict:
    """Until when an order can be returned."""
    return {"text": f"Order {order} can be returned for 30 days."}
'''
REFACTORED_TOOLS = (
    TOOLS.replace('{"text": f"Order {order} is shipped."}', '_about(order, "is shipped")')
    + '\n\ndef _about(order, news):\n    return dict(text="Order %s %s." % (order, news))\n'
)
_DESKS = {
    "Where is": ("orders", "order_status", "is shipped"),
    "Can I return": ("refunds", "refund_policy", "can be returned for 30 days"),
}


def shop_agent(request):
    own = (each for each in reversed(request.messages) if re.match("Hello|Where is|Can I", each))
    opening, _, order = next(own).strip(".?").rpartition(" ")
    if opening not in _DESKS:
        return "Welcome to the shop."
    desk, tool, _ = _DESKS[opening]
    if tool not in request.tools:
        return Call("transfer_to_agent", {"agent_name": desk})
    return request.results[0].response["text"] if request.results else Call(tool, {"order": order})


def _turn(opening, order, is_first):
    calls, reply = [], "Welcome to the shop."
    if opening in _DESKS:
        desk, tool, news = _DESKS[opening]
        calls = [{"name": "transfer_to_agent", "args": {"agent_name": desk}}] * is_first
        calls, reply = [*calls, {"name": tool, "args": {"order": order}}], f"Order {order} {news}."
    return {
        "invocation_id": order,
        "user_content": {"role": "user", "parts": [{"text": f"{opening} {order}?"}]},
        "intermediate_data": {"tool_uses": calls},
        "final_response": {"role": "model", "parts": [{"text": reply}]},
    }


def shop_files(each=4, criteria=JUDGED_CRITERIA):
    """With `each` passing cases for each of the three agents. Every second one has two turns."""
    cases = [
        {
            "eval_id": f"{name}{n}",
            "conversation": [_turn(opening, f"A{n}{t}", t == 0) for t in range(1 + n % 2)],
            "session_input": {"app_name": "app", "user_id": "visitor", "state": {}},
        }
        for name, opening in (("hello", "Hello"), ("order", "Where is"), ("refund", "Can I return"))
        for n in range(each)
    ]
    return {
        "app/__init__.py": "from . import agent\n",
        "app/agent.py": AGENT,
        "app/tools.py": TOOLS,
        SET: {"eval_set_id": "shop", "eval_cases": cases},
        CONFIG: {"criteria": criteria},
    }
