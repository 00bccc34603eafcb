"""OpenAI's chat completions, which LiteLlm asks for, as Gemini's messages and back."""

import json

_FINISH_REASONS = {"STOP": "stop", "MAX_TOKENS": "length", "SAFETY": "content_filter"}
_CODES = {401: "invalid_api_key", 404: "model_not_found", 429: "rate_limit_exceeded"}


def as_gemini(body):
    instruction, contents, called = [], [], {}
    for message in body["messages"]:
        content = message.get("content") or []
        pieces = [{"text": content}] if isinstance(content, str) else content
        parts = [{"text": each.get("text", "")} for each in pieces]
        for call in message.get("tool_calls") or ():
            name = called[call["id"]] = call["function"]["name"]
            args = json.loads(call["function"]["arguments"])
            parts.append({"functionCall": {"name": name, "args": args}})
        if message["role"] == "tool":
            result = {"name": called[message["tool_call_id"]], "response": json.loads(content)}
            parts = [{"functionResponse": result}]
        if message["role"] in ("system", "developer"):
            instruction += parts
        else:
            role = "model" if message["role"] == "assistant" else "user"
            contents.append({"role": role, "parts": parts})
    tools = [{"functionDeclarations": [each["function"] for each in body.get("tools") or ()]}]
    return {"systemInstruction": {"parts": instruction}, "contents": contents, "tools": tools}


def from_gemini(body):
    if error := body.get("error"):
        is_daily = "PerDay" in json.dumps(error)
        text = "Rate limit reached on requests per day (RPD)." if is_daily else error["message"]
        return {"error": {"message": text, "type": "requests", "code": _CODES.get(error["code"])}}
    usage = body["usageMetadata"]
    return {
        "id": "chat",
        "object": "chat.completion",
        "created": 0,
        "model": body["modelVersion"],
        "choices": [_choice(each) for each in body.get("candidates", ())],
        "usage": {
            "prompt_tokens": usage["promptTokenCount"],
            "completion_tokens": usage["totalTokenCount"] - usage["promptTokenCount"],
            "total_tokens": usage["totalTokenCount"],
        },
    }


def _choice(candidate):
    parts = candidate.get("content", {}).get("parts", [])
    text = "".join(each.get("text", "") for each in parts if not each.get("thought"))
    calls = [
        {
            "id": f"call_{number}",
            "type": "function",
            "function": {"name": call["name"], "arguments": json.dumps(call["args"])},
        }
        for number, each in enumerate(parts)
        if (call := each.get("functionCall"))
    ]
    message = {"role": "assistant", "content": text or None, "tool_calls": calls or None}
    reason = "tool_calls" if calls else _FINISH_REASONS[candidate["finishReason"]]
    return {"index": 0, "message": message, "finish_reason": reason}
