"""Gemini's `generateContent` messages, as scripts see them."""

import json
import re
from dataclasses import dataclass, field
from functools import cached_property

ROLES = ("agent", "judge", "simulator")
# ADK names no role in a request, so each judge is known by a phrase of its prompt.
JUDGES = {
    "is_the_agent_response_valid": "final_response_match_v2",
    "<final_answer>": "rubric_based_final_response_quality_v1",
    "<agent_tool_definitions>": "rubric_based_multi_turn_trajectory_quality_v1",
    "<properties>": "rubric_based_tool_use_quality_v1",
    "**Response Begin**": "hallucinations_v1",
    "**Sentences Begin**": "hallucinations_v1",
    "# Generated User Response": "per_turn_user_simulator_quality_v1",
    "You compare one argument of a tool call": "tool_parameter_match",
}
ERRORS = {
    401: ("UNAUTHENTICATED", "This key is not known."),
    403: ("PERMISSION_DENIED", "This key may not use this model."),
    404: ("NOT_FOUND", "There is no model of this name for this key."),
    429: ("RESOURCE_EXHAUSTED", "The quota for this model is used up."),
}
UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


@dataclass
class Call:
    name: str
    args: dict = field(default_factory=dict)


@dataclass
class Result:
    name: str
    response: dict


@dataclass(eq=False)
class Request:
    model: str
    body: dict = field(repr=False)
    status: int | None = None  # None until it is answered or refused
    answer: list = field(default_factory=list)  # Gemini's parts
    tokens: int = 0

    @cached_property
    def instruction(self):
        parts = self.body.get("systemInstruction", {}).get("parts", [])
        return "\n".join(part.get("text", "") for part in parts)

    @cached_property
    def tools(self):
        """Each tool's declaration, by name."""
        groups = [tool.get("functionDeclarations", []) for tool in self.body.get("tools", [])]
        return {declared["name"]: declared for group in groups for declared in group}

    @cached_property
    def history(self):
        """("user" or "model", a text, Call or Result) for each part. Thoughts are left out."""
        return [
            (content.get("role"), _item(part))
            for content in self.body["contents"]
            for part in content.get("parts", [])
            if not part.get("thought")
        ]

    @cached_property
    def messages(self):
        return [item for role, item in self.history if role == "user" and isinstance(item, str)]

    @property
    def message(self):
        """What the user said last. For a judge or the simulator, that is ADK's whole prompt."""
        return self.messages[-1] if self.messages else ""

    @property
    def results(self):
        """The results of the calls that the model has just made."""
        last = [_item(part) for part in self.body["contents"][-1].get("parts", [])]
        return [item for item in last if isinstance(item, Result)]

    @cached_property
    def metric(self):
        if self.instruction:
            return None
        return next((name for phrase, name in JUDGES.items() if phrase in self.message), None)

    @cached_property
    def role(self):
        if self.metric:
            return "judge"
        simulating = not self.instruction and "# Conversation Plan" in self.message
        return "simulator" if simulating else "agent"

    @property
    def place(self):
        """Which conversation this is, and how far it has come, whatever its ids."""
        return UUID.sub("", json.dumps([self.instruction, self.messages, len(self.history)]))


def _item(part):
    if call := part.get("functionCall"):
        return Call(call["name"], call.get("args", {}))
    if result := part.get("functionResponse"):
        return Result(result["name"], result.get("response", {}))
    return part.get("text", "")


def part_of(item):
    if isinstance(item, Call):
        return {"functionCall": {"name": item.name, "args": item.args}}
    return {"text": item}


def _tokens(value):
    return len(json.dumps(value)) // 4


def response(request, parts):
    read = _tokens([request.instruction, request.tools, repr(request.history)])
    thought = sum(_tokens(part) for part in parts if part.get("thought"))
    written = sum(_tokens(part) for part in parts) - thought
    return {
        "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
        "modelVersion": request.model,
        "usageMetadata": {
            "promptTokenCount": read,
            "candidatesTokenCount": written,
            "thoughtsTokenCount": thought,
            "totalTokenCount": read + written + thought,
        },
    }


def finished(body, reason, with_content):
    kept = body["candidates"][0] if with_content else {}
    return body | {"candidates": [kept | {"finishReason": reason}]}


def without_candidates(body, block_reason):
    feedback = {"promptFeedback": {"blockReason": block_reason}} if block_reason else {}
    return {key: value for key, value in body.items() if key != "candidates"} | feedback


def refusal(code, model, quota):
    body = error(code)
    if code == 429:
        violation = {
            "quotaId": f"GenerateRequests{quota}PerProjectPerModel-FreeTier",
            "quotaDimensions": {"model": model},
            "quotaValue": "20",
        }
        body["error"]["details"] = [
            {"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [violation]},
            {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "5s"},
        ]
    return body


def error(code, message=None):
    status, usual = ERRORS.get(code, ("UNKNOWN", "The request was refused."))
    return {"error": {"code": code, "status": status, "message": message or usual}}
