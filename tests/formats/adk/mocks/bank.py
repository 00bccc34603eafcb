"""An agent whose tools leave a trace on disk when they really run, and cases for it."""

import json

from tests.api.agents import HEAD, asking
from tests.api.harness import CONFIG, SET, eval_set
from tests.support.stand_in import Call

TOOLS = """
from google.adk.tools import BaseTool, LongRunningFunctionTool, ToolContext

def ran(name):
    with open("ran.log", "a") as log:
        log.write(name + "\\n")

def refund(amount: int) -> dict:
    ran("refund")
    return {"paid": amount}
"""
REPLIES = {"criteria": {"response_match_score": 1.0}}
REFUND = Call("refund", {"amount": 5})


def given(name, **response):
    return {"name": name, "response": response}


def turn(reply, *lines, results=(), message="Go."):
    said = {"role": "model", "parts": [{"text": reply}]}
    data = {"tool_uses": [], "tool_responses": list(results)}
    return asking(message, *lines, final_response=said, intermediate_data=data)


def calling(*calls, **inner):
    """The desk makes these calls one by one in each turn, and then says the last result."""

    def answer(request):
        own = next((v for k, v in inner.items() if f"Be {k}." in request.instruction), calls)
        start = max(n for n, (_, item) in enumerate(request.history) if isinstance(item, str))
        made = sum(isinstance(item, Call) for _, item in request.history[start:])
        if made < len(own):
            return own[made]
        return json.dumps([each.response for each in request.results], sort_keys=True)

    return answer


def says(*responses):
    return json.dumps(responses, sort_keys=True)


def set_up(desk, agent, model, config=REPLIES, **cases):
    desk.model.agent = model
    desk.write({"app/agent.py": HEAD + TOOLS + agent, CONFIG: config, SET: eval_set(**cases)})


def outcome(desk, **selection):
    return {each.id: each for each in desk.run(**selection).cases}


def ran(desk):
    log = desk.root / "ran.log"
    return log.read_text().split() if log.exists() else []


def refusal(desk):
    run = desk.loop.run(desk.engine.execute(desk.session()))
    assert (run.state, run.cases, desk.model.requests) == ("failed", [], [])
    return run.error
