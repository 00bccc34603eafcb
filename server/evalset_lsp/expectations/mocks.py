"""What a case gives the agent in place of the world: tools' results, and a user's decisions."""

import re
from typing import Any, Literal, TypedDict

Json = dict[str, Any]

ALL: Literal["all"] = "all"
RAISE, STATE, ACTIONS = "$raise", "$state", "$actions"
INSTRUCTIONS = (RAISE, STATE, ACTIONS)
# What a tool's body can set that decides how the turn goes on.
ACTION_TYPES: dict[str, type] = {
    "transfer_to_agent": str,
    "escalate": bool,
    "skip_summarization": bool,
}
# ADK's own, which only steer the conversation or read its session. "all" leaves them alone.
STEERING_TOOLS = frozenset(
    {"transfer_to_agent", "exit_loop", "set_model_response", "finish_task", "get_user_choice"}
    | {"load_artifacts", "load_memory", "list_skills", "load_skill", "load_skill_resource"}
    | {"adk_request_input", "adk_request_confirmation", "adk_request_credential"}
)
_RAISED = re.compile(r"\s*([^\W\d][\w.]*)\s*(?::\s*(.*))?", re.DOTALL)
# How ADK answers a call that it does not hand to the tool's body.
_HELD_BACK = re.compile(
    r"This tool call (requires confirmation|is rejected)|Invoking `.*\(\)` failed"
)


class Result(TypedDict):
    name: str
    response: Json  # as a case holds it, with its `$raise`, `$state` and `$actions`


class Mocks(TypedDict):
    """Of one turn, or of a whole case, which has no results."""

    tools: list[str]
    decisions: list[tuple[str, bool]]  # a tool, and whether its call is approved
    results: list[Result]


class CaseMocks(TypedDict):
    case: Mocks
    turns: list[Mocks]


def no_mocks() -> Mocks:
    return {"tools": [], "decisions": [], "results": []}


def of_turn(case: CaseMocks, index: int) -> Mocks:
    return case["turns"][index] if index < len(case["turns"]) else no_mocks()


def is_held_back(response: Any) -> bool:
    """Whether this is ADK's word on the arguments or a confirmation, and no result of the tool."""
    is_one = isinstance(response, dict) and list(response) == ["error"]
    return is_one and bool(_HELD_BACK.match(str(response["error"])))


def returned(response: Json) -> Json:
    return {key: value for key, value in response.items() if key not in INSTRUCTIONS}


def raised(response: Json) -> tuple[str, str] | None:
    """The exception's class and its text."""
    given = response.get(RAISE)
    match = _RAISED.fullmatch(given) if isinstance(given, str) else None
    return (match[1], match[2] or "") if match else None


def with_changes(response: Json, state: Json, actions: Json) -> Json:
    """`response` with what the call did to the session. `actions` are ADK's `EventActions`."""
    own = {k: v for k, v in state.items() if not k.removeprefix("temp:").startswith(("__", "_adk"))}
    steered = {name: actions[name] for name in ACTION_TYPES if actions.get(name)}
    return response | ({STATE: own} if own else {}) | ({ACTIONS: steered} if steered else {})


def fault(response: Json) -> tuple[str, str] | None:
    """The key that keeps a response from being served, and why."""
    if RAISE in response and not raised(response):
        return RAISE, f'"{RAISE}" takes an exception and its text, as in "TimeoutError: too slow".'
    if not isinstance(response.get(STATE, {}), dict):
        return STATE, f'"{STATE}" takes an object: the keys to set, with their values.'
    actions = response.get(ACTIONS, {})
    if not isinstance(actions, dict) or any(
        type(value) is not ACTION_TYPES.get(name) for name, value in actions.items()
    ):
        return ACTIONS, (
            f'"{ACTIONS}" takes "transfer_to_agent" with a name, and "escalate" or '
            '"skip_summarization" with true.'
        )
    return None
