"""Stands in for a language model, so that the example runs offline.

To use a real one, set `MODEL` in agent.py to its name.
"""

from collections.abc import AsyncGenerator

from google.adk.models import BaseLlm, LlmRequest, LlmResponse
from google.genai import types

from .script import next_step


class ScriptedModel(BaseLlm):
    model: str = "scripted-support"

    async def generate_content_async(
        self, llm_request: LlmRequest, stream: bool = False
    ) -> AsyncGenerator[LlmResponse, None]:
        contents = llm_request.contents
        messages = [p.text for c in contents if c.role == "user" for p in c.parts or [] if p.text]
        responses = [p.function_response for p in contents[-1].parts or [] if p.function_response]
        results = [(each.name, each.response) for each in responses]
        step = next_step(str(llm_request.config.system_instruction), messages, results)
        if isinstance(step, str):
            part = types.Part(text=step)
        else:
            part = types.Part.from_function_call(name=step[0], args=step[1])
        usage = types.GenerateContentResponseUsageMetadata(
            prompt_token_count=0, candidates_token_count=0, total_token_count=0
        )
        yield LlmResponse(content=types.Content(role="model", parts=[part]), usage_metadata=usage)
