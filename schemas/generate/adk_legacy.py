"""ADK's two list formats. It reads them as plain dictionaries, so no model describes them."""

from evalset_lsp.schema.building import JsonSchema
from schemas.generate.models import reference


def _text(description: str, *, nullable: bool = True) -> JsonSchema:
    return {"type": ["string", "null"] if nullable else ["string"], "description": description}


def _list_of(model: str, description: str) -> JsonSchema:
    return {"type": ["array"], "items": reference(model), "description": description}


DEFINITIONS: dict[str, JsonSchema] = {
    "LegacyToolUse": {
        "properties": {
            "tool_name": _text("The tool that the agent should call."),
            "tool_input": {
                "type": ["object", "null"],
                "description": "Every argument of the call. Write `{}` for none.",
            },
        },
        "required": ["tool_name", "tool_input"],
        "x-renames": {"name": "tool_name", "args": "tool_input", "tool_parameters": "tool_input"},
        "x-tolerated": ["mock_tool_output"],
    },
    "LegacyResponse": {
        "properties": {
            "author": _text("The sub-agent that speaks.", nullable=False),
            "text": _text("What it says. No built-in metric compares this."),
        },
        "required": ["author", "text"],
    },
    "LegacyTurn": {
        "properties": {
            "query": _text("What the user says."),
            "expected_tool_use": _list_of("LegacyToolUse", "The calls expected in this turn."),
            "expected_intermediate_agent_responses": _list_of(
                "LegacyResponse", "What sub-agents say before the final reply."
            ),
            "reference": _text("The expected reply."),
        },
        "required": ["query"],
        "x-renames": {"input": "query", "prompt": "query"},
    },
    "LegacyCase": {
        "properties": {
            "name": _text("The case's id.", nullable=False),
            "data": _list_of("LegacyTurn", "The turns, in order."),
            "initial_session": {
                "type": ["object"],
                "description": "The session to start from.",
                "properties": {
                    "app_name": _text("The app that the session belongs to.", nullable=False),
                    "user_id": _text("The user that the session belongs to.", nullable=False),
                    "state": {
                        "type": ["object"],
                        "description": "The state before the first turn.",
                    },
                    "events": {"type": ["array", "null"], "description": "Earlier events."},
                },
            },
        },
        "required": ["name", "data"],
    },
}
FLAT = _list_of("LegacyTurn", "One case, as pytest's `AgentEvaluator` reads it.")
NAMED = _list_of("LegacyCase", "Several cases, as `adk eval` reads them.")
