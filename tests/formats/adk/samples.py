"""Sound files that use most of what ADK's models offer, for tests to mutate."""

TEXT = {"role": "user", "parts": [{"text": "Hello"}]}
RUBRIC = {
    "rubric_id": "polite",
    "rubric_content": {"text_property": "Is polite."},
    "description": "Tone.",
    "type": "FINAL_RESPONSE_QUALITY",
}
CALL = {"id": "1", "name": "search_flights", "args": {"destination": "LHR"}}
RESULT = {"id": "1", "name": "search_flights", "response": {"flights": []}}
SESSION = {"app_name": "app", "user_id": "u", "state": {"bookings": []}}
SCENARIO = {"starting_prompt": "Hi", "conversation_plan": "Book a flight."}
JUDGE = {"judge_model": "gemini-2.5-flash", "num_samples": 3}

WRITTEN_TURN = {
    "invocation_id": "one",
    "user_content": {
        "role": "user",
        "parts": [
            {"text": "Where is this?"},
            {"inline_data": {"mime_type": "image/png", "data": "iVBORw=="}},
            {"file_data": {"mime_type": "image/png", "file_uri": "gs://bucket/a.png"}},
        ],
    },
    "final_response": TEXT,
    "intermediate_data": {
        "tool_uses": [CALL],
        "tool_responses": [RESULT],
        "intermediate_responses": [["travel", [{"text": "Looking."}]]],
    },
    "rubrics": [RUBRIC],
}
RECORDED_TURN = {
    "invocationId": "two",
    "userContent": TEXT,
    "finalResponse": None,
    "creationTimestamp": 1750000000.5,
    "intermediateData": {
        "invocationEvents": [
            {"author": "travel", "content": {"role": "model", "parts": [{"functionCall": CALL}]}},
            {"author": "travel", "content": {"parts": [{"function_response": RESULT}]}},
        ]
    },
}

SAMPLES = {
    "evalset": {
        "eval_set_id": "demo",
        "name": "Demo",
        "creation_timestamp": 1750000000,
        "eval_cases": [
            {
                "eval_id": "turns",
                "conversation": [WRITTEN_TURN, RECORDED_TURN],
                "session_input": SESSION,
                "final_session_state": {},
            },
            {"evalId": "simulated", "conversationScenario": SCENARIO, "rubrics": [RUBRIC]},
        ],
    },
    "config": {
        "criteria": {
            "tool_trajectory_avg_score": {"threshold": 1, "match_type": 1},
            "response_match_score": 0.8,
            "final_response_match_v2": {"threshold": 0.8, "judgeModelOptions": JUDGE},
            "rubric_based_tool_use_quality_v1": {"threshold": 0.8, "rubrics": [RUBRIC]},
            "polite": 0.5,
        },
        "custom_metrics": {
            "polite": {"code_config": {"name": "elsewhere.polite"}, "description": "Tone."}
        },
        "user_simulator_config": {"model": "gemini-2.5-flash", "max_allowed_invocations": 5},
        "multi_run_config": {"num_runs": 3, "cross_run_scoring": "mean_of_runs"},
    },
    "scenarios": {"scenarios": [SCENARIO]},
    "session-input": SESSION,
}
