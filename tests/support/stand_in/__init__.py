"""A stand-in for Gemini on loopback, which ADK's real client asks as agent, judge and simulator.

LiteLlm reaches the same scripts and quirks under any name that starts with "openai/".

with StandIn(seed=1) as model:
    project = travel_project(tmp_path, model)
    evalset = judged_suite(project)
    model.slow(0.5)
    model.refuse(429, role="judge", times=1)
    with model.hang(when=lambda request: "Tokyo" in request.message) as hung:
        ...
        hung.wait()
    model.usage["judge"]  # {"calls": ..., "tokens": ...}
"""

from .judge import OMIT, Question
from .protocol import ROLES, Call, Request, Result
from .server import StandIn
from .travel import JUDGED_CRITERIA, MODEL, judged_suite, travel_agent, travel_project

__all__ = [
    "JUDGED_CRITERIA",
    "MODEL",
    "OMIT",
    "ROLES",
    "Call",
    "Question",
    "Request",
    "Result",
    "StandIn",
    "judged_suite",
    "travel_agent",
    "travel_project",
]
