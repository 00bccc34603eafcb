"""A tiny eval of our own, which makes ADK do the imports it leaves until first use."""

import asyncio
import contextlib
import json
from collections.abc import AsyncGenerator
from typing import Any

from google.adk.agents import Agent
from google.adk.models import BaseLlm, LlmResponse
from google.genai import types

from . import run  # noqa: F401 - imported here so that no run has to
from .evaluation import Evaluation
from .inputs import load_config, load_eval_set
from .logs import take_notes

_TURN = {"query": "Ping.", "reference": "Done."}


class _Model(BaseLlm):  # type: ignore[misc]
    async def generate_content_async(
        self, llm_request: Any, stream: bool = False
    ) -> AsyncGenerator[Any, None]:
        answered = llm_request.contents[-1].parts[-1].function_response
        call = types.Part.from_function_call(name="ping", args={"text": ""})
        part = types.Part(text="Done.") if answered else call
        yield LlmResponse(content=types.Content(role="model", parts=[part]))


def ping(text: str) -> str:
    """Returns the text."""
    return text


def warm_up() -> None:
    take_notes()
    # This only saves time later, so an ADK that dislikes our agent still runs the user's.
    with contextlib.suppress(Exception):
        agent = Agent(name="warm_up", model=_Model(model="warm-up"), tools=[ping])
        eval_set = load_eval_set(json.dumps([_TURN]), "warm_up")
        evaluation = Evaluation("warm_up", agent, None, eval_set, load_config(None))
        asyncio.run(evaluation.run(["warm_up"], lambda report: None))
