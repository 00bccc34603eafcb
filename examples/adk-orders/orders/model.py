"""Stands in for a language model, so that the example runs offline.

To use a real one, give the agent its name as `model`.
"""

import re
from collections.abc import AsyncGenerator

from google.adk.models import BaseLlm, LlmRequest, LlmResponse
from google.genai import types


def next_step(messages: list[str], tool: str | None, result: dict) -> str | tuple[str, dict]:
    """A reply, or a tool and its arguments. `tool` has just given `result`."""
    message, orders = messages[-1].lower(), re.findall(r"\bA\d{3}\b", " ".join(messages))
    if "error" in result:
        return f"I could not do that. {result['error']}"
    if tool == "issue_refund":
        return f"I refunded ${result['amount']}, as {result['refund_id']}."
    if tool == "open_ticket":
        return f"I opened the ticket {result['ticket_id']}."
    if tool == "reserve_label":
        return "open_ticket", {"order_id": orders[-1], "label": result["label"]}
    if tool == "look_up_order" and "refund" in message:
        return "issue_refund", {"order_id": result["order_id"], "amount": result["price"]}
    if tool == "look_up_order":
        return f"That is a {result['item']} for ${result['price']}."
    if not orders:
        return "Which order is this about?"
    if "damaged" in message:
        return "reserve_label", {}
    return "look_up_order", {"order_id": orders[-1]}


class ScriptedModel(BaseLlm):
    model: str = "scripted-orders"

    async def generate_content_async(
        self, llm_request: LlmRequest, stream: bool = False
    ) -> AsyncGenerator[LlmResponse, None]:
        contents = llm_request.contents
        messages = [p.text for c in contents if c.role == "user" for p in c.parts or [] if p.text]
        last = contents[-1].parts[-1].function_response
        step = next_step(messages, last and last.name, last.response if last else {})
        if isinstance(step, str):
            part = types.Part(text=step)
        else:
            part = types.Part.from_function_call(name=step[0], args=step[1])
        usage = types.GenerateContentResponseUsageMetadata(
            prompt_token_count=0, candidates_token_count=0, total_token_count=0
        )
        yield LlmResponse(content=types.Content(role="model", parts=[part]), usage_metadata=usage)
