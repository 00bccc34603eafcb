"""ADK's judges and user simulator: reading their prompts, and answering as their parsers expect."""

import json
import re
from dataclasses import dataclass

from .wording import NEGATIONS, meaning, quotations, says, sentences

OMIT = "omit"  # as a verdict on a rubric or a sentence: leave it out of the answer
STOP = "</finished>"


@dataclass
class Question:
    """One thing that a judge decides.

    `claim` is the expected reply, a rubric's text, a sentence of the reply, or the simulated
    user's message. `evidence` is what it is held against: the reply, the calls, the whole
    conversation, or the sentence's context. `usual` is the verdict when no rule gives one.
    """

    metric: str
    claim: str
    evidence: str
    usual: bool
    rubric_id: str | None = None


def judgement(request, rule, reword):
    def decide(claim, evidence, usual, rubric_id=None):
        question = Question(request.metric, claim, evidence, usual, rubric_id)
        verdict = rule(question) if rule else None
        return usual if verdict is None else verdict

    if request.metric == "final_response_match_v2":
        return _reply(request.message, decide)
    if request.metric == "hallucinations_v1":
        return _grounding(request.message, decide)
    if request.metric == "per_turn_user_simulator_quality_v1":
        return _simulated_turn(request.message, decide)
    if request.metric == "tool_parameter_match":
        return _argument(request.message, decide)
    return _rubrics(request, decide, reword)


def simulated_user(request):
    """Says each quotation in the plan in turn, or each sentence if it has none, then stops."""
    return _next_message(request.message)


def _between(prompt, start, end):
    """The last such section, since the earlier ones are the prompt's examples."""
    return prompt.rpartition(start)[2].partition(end)[0].strip()


def _reply(prompt, decide):
    reply = _between(prompt, '"Agent response":', ',\n  "Reference response":')
    expected = _between(prompt, '"Reference response":', ",\n}")
    valid = decide(expected, reply, says(reply, expected))
    lacking = ", ".join(sorted(meaning(expected) - meaning(reply)))
    fault = f"The reply lacks: {lacking}." if lacking else "The reply says something else."
    answer = {
        "reasoning": "The reply says what the reference says." if valid else fault,
        "is_the_agent_response_valid": "valid" if valid else "invalid",
    }
    return json.dumps(answer, indent=2)


def _argument(prompt, decide):
    expected, actual = (_between(prompt, f"{side} value:", "\n") for side in ("Expected", "Actual"))
    matches = decide(expected, actual, says(actual, expected))
    return json.dumps({"verdict": "YES" if matches else "NO", "score": float(matches)})


def _rubrics(request, decide, reword):
    prompt = request.message
    listed = _between(prompt, "<properties>", "</properties>")
    if "multi_turn" in request.metric:
        tag = "conversation_history"
        rubrics = [(rubric.get("id"), rubric["property"]) for rubric in json.loads(listed)]
    else:
        tag = "final_answer" if "final_response" in request.metric else "response"
        rubrics = re.findall(r"(?m)^(?:\*  )?(?:\[id: (.*?)\] )?(.+)$", listed)
    evidence = _between(prompt, f"<{tag}>", f"</{tag}>")
    blocks = []
    for rubric_id, text in rubrics:
        verdict = decide(text, evidence, _holds(text, evidence), rubric_id or None)
        if verdict == OMIT:
            continue
        if reword:  # ADK then finds the rubric neither by its id nor by its text
            rubric_id, text = None, f"In other words: {text}"
        lines = [f"ID: {rubric_id}"] if rubric_id else []
        lines += [
            f"Property: {text}",
            f"Rationale: The evidence {'agrees' if verdict else 'disagrees'}.",
            f"Verdict: {'yes' if verdict else 'no'}",
        ]
        blocks.append("\n".join(lines))
    return "\n\n".join(blocks)


def _holds(rubric, evidence):
    """A rubric's quotations and tool_names must all occur, or none of them if it is a denial."""
    unquoted = re.sub(r'"[^"]+"', "", rubric)
    terms = quotations(rubric) + re.findall(r"\b[a-z]+_\w+", unquoted)
    found = [term.lower() in evidence.lower() for term in terms]
    return not any(found) if meaning(unquoted) & NEGATIONS else all(found)


def _grounding(prompt, decide):
    """A sentence is supported if each of its numbers and codes is in the context."""
    if "**Sentences Begin**" not in prompt:
        reply = _between(prompt, "**Response Begin**", "**Response End**")
        return "\n".join(f"<sentence>{sentence}</sentence>" for sentence in sentences(reply))
    context = _between(prompt, "**Context Begin**", "**Context End**")
    listed = _between(prompt, "**Sentences Begin**", "**Sentences End**")
    blocks = []
    for sentence in re.findall(r"<sentence>(.*?)</sentence>", listed, re.DOTALL):
        facts = set(re.findall(r"\w*\d\w*", sentence))
        unknown = facts - set(re.findall(r"\w+", context))
        verdict = decide(sentence, context, not unknown)
        if verdict == OMIT:
            continue
        if not verdict:
            label, why = "unsupported", f"The context lacks {', '.join(sorted(unknown)) or 'it'}."
        elif facts:
            label, why = "supported", "The context has its figures."
        else:
            label, why = "not_applicable", "It states no figure."
        blocks.append(
            f"sentence: {sentence}\nlabel: {label}\nrationale: {why}\n"
            "supporting_excerpt: null\ncontradicting_excerpt: null"
        )
    return "\n\n".join(blocks)


def _next_message(prompt):
    plan = _between(prompt, "# Conversation Plan\n", "# Conversation History")
    history = _between(prompt, "# Conversation History\n", "# Generated User Response")
    steps = quotations(plan) or sentences(plan)
    taken = len(re.findall(r"(?m)^user: ", history)) - 1  # the first is the starting prompt
    return steps[taken] if taken < len(steps) else STOP


def _simulated_turn(prompt, decide):
    message = prompt.rpartition("# Generated User Response\n")[2].strip()
    planned = _next_message(prompt)
    valid = bool(decide(message, planned, says(message, planned)))
    criterion = {"name": "FOLLOWS_PLAN", "reasoning": f"Next is: {planned}", "passes": valid}
    return json.dumps({"criteria": [criterion], "is_valid": valid}, indent=2)
