"""A library's desk. Its model is a script, so it needs no key and no network."""

import json
import re
from pathlib import Path

from google.adk.agents import Agent
from google.adk.models import BaseLlm, LlmResponse
from google.genai import types


def count_copies(title: str) -> dict:
    """Says how many copies of a book are on the shelf."""
    shelves = json.loads(Path(__file__).with_name("shelves.json").read_text())
    return {"title": title, "copies": shelves[title]}


class ScriptedModel(BaseLlm):
    """Looks up the last title that was given in quotes."""

    model: str = "scripted"

    async def generate_content_async(self, llm_request, stream=False):
        parts = [part for content in llm_request.contents for part in content.parts]
        titles = re.findall(r"'(\w+)'", " ".join(part.text or "" for part in parts))
        if result := parts[-1].function_response:
            title, copies = result.response["title"], result.response["copies"]
            part = types.Part(
                text=f"We have {copies} of {title}." if copies else f"{title} is out."
            )
        elif titles:
            part = types.Part.from_function_call(name="count_copies", args={"title": titles[-1]})
        else:
            part = types.Part(text="Which book?")
        yield LlmResponse(content=types.Content(role="model", parts=[part]))


root_agent = Agent(
    name="desk",
    model=ScriptedModel(),
    instruction="Tell readers whether a book is on the shelf.",
    tools=[count_copies],
)
