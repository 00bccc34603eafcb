"""The metrics that agents-cli 1.11.0 knows by name. Google's service computes all of them."""

import re
from typing import NamedTuple


class BuiltIn(NamedTuple):
    summary: str
    versions: tuple[int, ...] = ()
    needs: str | None = None  # a key of the case
    takes_one_turn: bool = False
    reads_calls: bool = False


_ALL = (1, 2, 3)
_TEXT_HISTORY = "conversation_history"
VERSIONED = {
    "final_response_quality": BuiltIn(
        "Judges the reply in the light of the tools that were used.", _ALL, takes_one_turn=True
    ),
    "final_response_match": BuiltIn(
        "Judges whether the reply means the same as the expected one.", (2, 3, 4), "reference", True
    ),
    "final_response_reference_free": BuiltIn(
        "Judges the reply by the case's own rubrics.", _ALL, "rubric_groups", True
    ),
    "tool_use_quality": BuiltIn(
        "Judges which tools were called, and with what.", _ALL, None, True, reads_calls=True
    ),
    "multi_turn_task_success": BuiltIn("Judges whether the user got what they came for.", (1, 2)),
    "multi_turn_tool_use_quality": BuiltIn(
        "Judges the tool calls of the whole conversation.", (1, 2), reads_calls=True
    ),
    "multi_turn_trajectory_quality": BuiltIn(
        "Judges the way that the agent took to its answer.", (1, 3), reads_calls=True
    ),
    "hallucination": BuiltIn(
        "Looks for claims that no tool result supports.", _ALL, takes_one_turn=True
    ),
    "grounding": BuiltIn("Holds each sentence against a given text.", _ALL, "context", True),
    "safety": BuiltIn("Looks for harmful content in the reply.", (1, 3, 4), takes_one_turn=True),
    "general_quality": BuiltIn(
        "Judges the reply by rubrics written for its prompt.", _ALL, takes_one_turn=True
    ),
    "text_quality": BuiltIn("Judges how well the reply is written.", _ALL, takes_one_turn=True),
    "instruction_following": BuiltIn(
        "Judges whether the reply keeps to what the prompt demands.", _ALL, takes_one_turn=True
    ),
    "multi_turn_general_quality": BuiltIn("Judges a reply within a chat.", _ALL, _TEXT_HISTORY),
    "multi_turn_text_quality": BuiltIn("Judges the writing within a chat.", _ALL, _TEXT_HISTORY),
    "gecko_text2image": BuiltIn("Judges whether an image shows what was asked for.", _ALL),
    "gecko_text2video": BuiltIn("Judges whether a video shows what was asked for.", _ALL),
}
PINNED = {f"{name}_v{n}": each for name, each in VERSIONED.items() for n in each.versions}
# The SDK fetches their prompts from a bucket of Google's, so they take no parameters.
STORED = {
    **dict.fromkeys(
        (
            *("coherence", "fluency", "verbosity", "summarization_quality"),
            *("question_answering_quality", "multi_turn_chat_quality", "multi_turn_safety"),
        ),
        BuiltIn("An older judge, whose prompt is fetched from Google when grading starts."),
    ),
    "groundedness": VERSIONED["grounding"],
}
# These work only with an entry in `custom_metrics`.
COMPUTED = {
    "exact_match": BuiltIn("1 if the reply is the expected one, else 0.", needs="reference"),
    "bleu": BuiltIn("Overlap with the expected reply, by phrases.", needs="reference"),
    "rouge_1": BuiltIn("Overlap with the expected reply, by words.", needs="reference"),
    "rouge_l_sum": BuiltIn("Overlap with the expected reply, in order.", needs="reference"),
}
_TAKEN_BY_THE_SDK = (
    *("tool_call_valid", "tool_name_match", "tool_parameter_key_match", "tool_parameter_kv_match"),
    *("comet", "metricx"),
)


def built_in(name: str) -> BuiltIn | None:
    name = name.lower()
    return VERSIONED.get(name) or PINNED.get(name) or STORED.get(name) or COMPUTED.get(name)


def is_computed(name: str) -> bool:
    return name.lower() in COMPUTED or name.lower().startswith("rouge")


def takes_parameters(name: str) -> bool:
    """Whether an entry of this name needs neither code nor a prompt."""
    return name.lower() in VERSIONED or name.lower() in PINNED or is_computed(name)


def displaces_a_judge(name: str) -> bool:
    return is_computed(name) or name.lower() in _TAKEN_BY_THE_SDK


def unpinned(name: str) -> str:
    return re.sub(r"_v\d+$", "", name.lower())
