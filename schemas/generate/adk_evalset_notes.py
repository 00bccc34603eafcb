"""Descriptions, snippets and common slips for evalsets, scenarios and session input."""

from typing import Any

from evalset_lsp.formats.adk.metrics import RUBRIC_TYPES
from evalset_lsp.schema.building import JsonSchema
from schemas.generate.models import Definitions


def snippets(**bodies: Any) -> JsonSchema:
    labelled = [{"label": k.replace("_", " "), "body": body} for k, body in bodies.items()]
    return {"defaultSnippets": labelled}


def content(role: str, text: str) -> JsonSchema:
    return {"role": role, "parts": [{"text": text}]}


def message(role: str, description: str) -> JsonSchema:
    return {
        "description": description,
        "x-wrap": content(role, "$1"),
        **snippets(text_message=content(role, "$1")),
    }


_TURN = {
    "user_content": content("user", "$2"),
    "intermediate_data": {"tool_uses": "^${3:[]}"},
    "final_response": content("model", "$4"),
}
_CASE = {"eval_id": "${1:new_case}", "conversation": [_TURN]}
_SCENARIO = {"starting_prompt": "$2", "conversation_plan": "$3"}
RUBRIC = {"rubric_id": "${1:concise}", "rubric_content": {"text_property": "$2"}}
_TIMESTAMP = "When it was recorded, in seconds since 1970. It does not affect a run."
_ONLY_SNAKE = {"evalSetId": "eval_set_id", "evalCases": "eval_cases"}

_NOTES: dict[str, str | JsonSchema] = {
    "EvalSet": {
        **snippets(evalset={"eval_set_id": "${5:my_set}", "eval_cases": [_CASE]}),
        "x-renames": {**_ONLY_SNAKE, "cases": "eval_cases", "test_cases": "eval_cases"},
        "x-misplaced": {
            "criteria": {"advice": "Criteria belong in a config file, such as eval_config.json."}
        },
    },
    "EvalSet.eval_set_id": "Names the set in results. `adk web` looks for it in "
    "`<eval_set_id>.evalset.json` in the agent's folder.\n\n"
    "Pitfall: keys at this level must be snake_case, although those below may be camelCase.",
    "EvalSet.name": "A title for people.",
    "EvalSet.description": "What the set covers.",
    "EvalSet.eval_cases": "The cases. Each runs in a session of its own.",
    "EvalSet.creation_timestamp": _TIMESTAMP,
    "EvalCase": {
        **snippets(
            case=_CASE,
            simulated_case={"eval_id": "${1:new_case}", "conversation_scenario": _SCENARIO},
        ),
        "x-renames": {"id": "eval_id", "turns": "conversation", "initial_session": "session_input"},
    },
    "EvalCase.eval_id": "Identifies the case, and must be unique in the set.\n\n"
    "Pitfall: `adk eval` cannot select an id that holds `:` or `,`.",
    "EvalCase.conversation": "The turns, in order. Each gives what the user says and what the "
    "agent is expected to do.",
    "EvalCase.conversation_scenario": "Lets a model play the user, instead of a fixed "
    "`conversation`.\n\nPitfall: there is no reference, so trajectory and response-match metrics "
    "are skipped. Use `hallucinations_v1`, `safety_v1` or rubrics.",
    "EvalCase.session_input": "The session that the case starts from. Default: an empty one.",
    "EvalCase.creation_timestamp": _TIMESTAMP,
    "EvalCase.rubrics": "Rubrics for every turn of this case, added to the config's. Each needs "
    "a `type`.",
    "EvalCase.final_session_state": "The state expected at the end.\n\n"
    "Pitfall: no built-in metric reads it, so a wrong value still passes. With the "
    "`compare_final_state` setting, evalset-lsp's own runs compare it.",
    "Invocation": {
        **snippets(turn=_TURN, user_turn_only={"user_content": content("user", "$1")}),
        "x-renames": {"query": "user_content", "reference": "final_response"},
    },
    "Invocation.invocation_id": "A label for the turn. It is optional and need not be unique.",
    "Invocation.user_content": message("user", "What the user says in this turn."),
    "Invocation.final_response": message(
        "model",
        "The expected reply, which `response_match_score` and `final_response_match_v2` compare "
        "with.\n\nPitfall: without it, `response_match_score` gives the turn 0.",
    ),
    "Invocation.intermediate_data": {
        "description": "What should happen before the reply: `tool_uses` when written by hand, "
        "`invocation_events` when recorded by `adk web`.",
        **snippets(expected_calls={"tool_uses": "^${1:[]}"}),
    },
    "Invocation.creation_timestamp": _TIMESTAMP,
    "Invocation.duration": "Recorded: how long the turn took, in seconds.",
    "Invocation.model_duration": "Recorded: the seconds spent waiting for the model.",
    "Invocation.tool_duration": "Recorded: the seconds spent in tools.",
    "Invocation.rubrics": "Rubrics for this turn alone. Each needs a `type`, and an id that the "
    "case and the config do not use.",
    "Invocation.app_details": "Recorded: the agents' instructions and tools at the time.",
    "IntermediateData": {"x-renames": {"tool_calls": "tool_uses", "tools": "tool_uses"}},
    "IntermediateData.tool_uses": "The calls expected in this turn, in order. Include "
    "`transfer_to_agent`; leave out built-ins that run inside the model, such as `google_search`."
    "\n\nPitfall: leaving it out means that no call is expected. Under EXACT any call then fails "
    "the turn; under IN_ORDER and ANY_ORDER the turn passes unchecked.",
    "IntermediateData.tool_responses": "What the tools returned.\n\n"
    "Pitfall: these are neither compared nor used as mocks. The real tools run.",
    "IntermediateData.intermediate_responses": "What sub-agents say before the reply, as pairs "
    "of an agent's name and a list of parts.\n\nPitfall: the default metrics do not compare them.",
    "IntermediateData.invocation_events": "The events that `adk web` recorded. Their "
    "`function_call` parts are the expected calls.",
    "InvocationEvent.author": "The agent that produced the event.",
    "InvocationEvent.content": "The event's text, calls or tool results.",
    "InvocationEvent.grounding_metadata": "Recorded: the sources that the model searched.",
    "InvocationEvent.usage_metadata": "Recorded: the tokens used.",
    "InvocationEvent.model_version": "Recorded: the model that answered.",
    "Content": {"x-renames": {"content": "parts"}},
    "Content.role": {
        "description": "Who speaks. It may be left out.",
        "examples": ["user", "model"],
    },
    "Content.parts": {
        "description": "The text and media of the message.",
        "x-wrap": [{"text": "$1"}],
    },
    "Part": {
        "x-wrap": {"text": "$1"},
        **snippets(
            text_part={"text": "$1"},
            inline_media={"inline_data": {"mime_type": "${1:image/png}", "data": "$2"}},
            linked_media={"file_data": {"mime_type": "${1:image/png}", "file_uri": "$2"}},
        ),
    },
    "Part.text": "Plain text.",
    "Part.inline_data": "An image, sound or file, embedded as base64.\n\n"
    "Pitfall: the agent receives it, but built-in judges do not.",
    "Part.file_data": "An image, sound or file, by URI.\n\n"
    "Pitfall: ADK does not check that it exists, and built-in judges do not receive it.",
    "Part.function_call": "A tool call. In `invocation_events` it is an expected call.",
    "Part.function_response": "What a tool returned.",
    "Part.thought": "Marks the text as the model's reasoning rather than its answer.",
    "Part.thought_signature": "Recorded: an opaque token for the model's reasoning.",
    "Part.executable_code": "Code that the model asked to run.",
    "Part.code_execution_result": "The outcome of running that code.",
    "Part.video_metadata": "Which stretch of a video to use, and at what frame rate.",
    "Part.media_resolution": "How finely the model should read the media.",
    "Blob.data": "The bytes in base64, without a `data:` prefix.",
    "FileData.file_uri": "Where the model finds the file, such as `gs://bucket/receipt.png`.",
    "FunctionCall": {
        **snippets(tool_call={"name": "$1", "args": "^${2:{}}"}),
        "x-renames": {
            **dict.fromkeys(("tool", "tool_name", "function"), "name"),
            **dict.fromkeys(("arguments", "parameters", "tool_input", "input"), "args"),
        },
    },
    "FunctionCall.name": "The tool's name: that of its function, or of the agent in an "
    "`AgentTool`.",
    "FunctionCall.args": "The arguments that the model should send.\n\nPitfall: the trajectory "
    'metric wants all of them equal. A subset, an unsent default or `"1"` for `1` scores 0.',
    "FunctionCall.id": "Recorded: pairs the call with its response. Matching ignores it.",
    "FunctionResponse.name": "The tool that answered.",
    "FunctionResponse.response": "What it returned.",
    "FunctionResponse.id": "Recorded: the id of the call that it answers.",
    "SessionInput": snippets(
        session_input={"app_name": "${1:app}", "user_id": "${2:user}", "state": "^${3:{}}"}
    ),
    "SessionInput.app_name": "The app that the session belongs to; by convention the agent's "
    "folder. Any name runs, except an empty one.",
    "SessionInput.user_id": "The user that the session belongs to.\n\n"
    "Pitfall: cases with the same user share their `user:` state within a run.",
    "SessionInput.session_id": "Runs the case in this session rather than in a fresh one.",
    "SessionInput.state": "The state before the first turn. It also fills `{placeholders}` in "
    "instructions.\n\nPitfall: it takes the place of the agent's own initial values, so the types "
    "must agree.",
    "SessionInput.events": "Earlier events that the session starts with.",
    "Rubric": snippets(
        rubric={**RUBRIC, "type": f"${{3:{RUBRIC_TYPES[0]}}}"},
        check={
            "rubric_id": "${1:check}",
            "type": "CHECK",
            "rubric_content": {"text_property": "$2"},
        },
    ),
    "Rubric.rubric_id": "Identifies the rubric. It must be unique across the config, the case and "
    "the turn.",
    "Rubric.rubric_content": {
        "description": "What the judge is asked to confirm.",
        "x-wrap": {"text_property": "$1"},
        **snippets(statement={"text_property": "$1"}),
    },
    "Rubric.description": "A note for people. The judge does not see it.",
    "Rubric.type": {
        "description": "Which metric applies a case's or a turn's rubric.\n\n"
        "Pitfall: there, a rubric without one of these exact values is dropped.",
        "examples": [*RUBRIC_TYPES, "CHECK"],
        "enumDescriptions": [
            "Applied to the reply.",
            "Applied to the tool calls.",
            "Applied to the whole conversation.",
            "A line such as `never calls refund`, which the `checks` metric tests without a judge.",
        ],
    },
    "RubricContent": {"x-renames": {"text": "text_property"}},
    "RubricContent.text_property": "One statement that is plainly true or false of a good answer.",
    "ConversationScenarios": snippets(scenarios={"scenarios": [_SCENARIO]}),
    "ConversationScenarios.scenarios": "Each becomes a case when added to a set.",
    "ConversationScenario": snippets(scenario=_SCENARIO),
    "ConversationScenario.starting_prompt": "The user's first message, word for word.",
    "ConversationScenario.conversation_plan": "What the simulated user wants, knows and will do, "
    "and when they are done.",
    "ConversationScenario.user_persona": "How the simulated user behaves: a built-in persona's "
    "name, in capitals, or a persona of your own.",
    "UserPersona.id": "Names the persona.",
    "UserPersona.description": "Who this user is.",
    "UserPersona.behaviors": "The habits that the simulated user follows.",
    "UserBehavior.name": "Names the habit.",
    "UserBehavior.description": "The habit, in a sentence.",
    "UserBehavior.behavior_instructions": "What the simulator is told to do.",
    "UserBehavior.violation_rubrics": "What shows that the simulator broke the habit.",
}
for _media in ("Blob", "FileData"):
    _NOTES[f"{_media}.display_name"] = "A file name for people."
    _NOTES[f"{_media}.mime_type"] = {
        "description": "The kind of media.",
        "examples": ["image/png", "image/jpeg", "application/pdf", "audio/wav", "video/mp4"],
    }
# agents-cli's datasets hold the same messages.
CONTENT_NOTES = {
    name: note
    for name, note in _NOTES.items()
    if name.partition(".")[0]
    in ("Content", "Part", "Blob", "FileData", "FunctionCall", "FunctionResponse")
}


def annotate(definitions: Definitions) -> None:
    definitions.annotate(_NOTES)
    # What only ADK's recorder writes is accepted, but would crowd completion.
    for model in ("EvalSet", "EvalCase", "Invocation", "InvocationEvent", "Part", "FunctionCall"):
        for member in definitions[model]["properties"].values():
            description = member.get("description", "Recorded")
            if description.startswith("Recorded") or description == _TIMESTAMP:
                member["doNotSuggest"] = True
