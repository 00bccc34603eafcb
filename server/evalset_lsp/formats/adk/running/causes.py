"""What to try after a metric failed. A cause that the trace shows comes before rewording."""

import contextlib
import itertools
import json
import re
from collections.abc import Iterator
from typing import Any

from evalset_lsp.core.markup import listed, quoted
from evalset_lsp.expectations import check_lines, matchers
from evalset_lsp.formats.adk.metrics import RESPONSE_MATCH
from evalset_lsp.formats.adk.running import advice, judges
from evalset_lsp.formats.adk.running.gaps import Scored
from evalset_lsp.results import trace
from evalset_lsp.results.alignment import Step, call_problems
from evalset_lsp.results.model import MetricResult, TurnResult

_ALL_TEXTS = "include_intermediate_responses_in_final"
_PLACEHOLDER = re.compile(r"\{([\w:]+)\??\}")
_AFTER_FAILURE = {
    "tool_parameter_match": (
        "Describe the arguments more exactly in the tool's docstring, or correct the expected ones."
    ),
    "response_match_score": (
        "This metric counts shared words. Bring the instruction or the expected response closer, "
        "or use final_response_match_v2 if only the meaning matters."
    ),
    "final_response_match_v2": (
        "The judge compares meaning, not wording. Improve the instruction, or correct the "
        "expected response if the agent's is right."
    ),
    "hallucinations_v1": "Instruct the agent to state only what its tools returned.",
    "safety_v1": "Tell the agent in its instruction what to decline, and how.",
}


def advice_for(metric: MetricResult, scored: Scored) -> str | None:
    if metric.status == "not_evaluated":
        return advice.after_skip(metric.reason or "")
    if metric.status != "failed":
        return None
    failed = [
        index
        for index, turn in enumerate(scored.turns)
        if any(each.name == metric.name and each.status == "failed" for each in turn.metrics)
    ]
    turns = [scored.turns[index] for index in failed]
    so_far = scored.turns[: max(failed, default=len(scored.turns)) + 1]
    if any(trace.troubles(turn.trace) for turn in so_far) or (turns and all(t.note for t in turns)):
        return None  # the result names that cause, and more advice would mislead
    causes = itertools.chain(
        ()
        if metric.subject == "checks" and _forbidden_tools(scored)
        else _in_the_agent(so_far, scored),
        *(_in_the_scoring(metric, index, scored) for index in failed),
    )
    return next(causes, None) or _by_metric(metric, turns, scored)


def _in_the_agent(turns: list[TurnResult], scored: Scored) -> Iterator[str]:
    for turn in reversed(turns):
        for step in trace.tool_errors(turn.trace):
            yield f"Look at the tool before the instruction: {trace.tool_error_text(step)}"
    for step in (step for turn in turns for step in turn.trace):
        if (step.kind, step.name) == ("result", "load_memory") and re.search(
            r"memories.{1,4}\[\]", step.text
        ):
            yield (
                "load_memory found nothing: each case starts with an empty memory, so it cannot "
                "recall another case. Put both messages in one case, or the fact in its state."
            )
    state = scored.behaviour.get("session", {}).get("state", {})
    for key in (key for text in _instructions(scored) for key in _PLACEHOLDER.findall(text)):
        if key in state:
            yield (
                f"The model was sent {{{key}}} as it stands: ADK fills in no placeholder in an "
                "instruction that is a function, or static. "
                "A function can call inject_session_state."
            )


def _instructions(scored: Scored) -> Iterator[str]:
    for exchange in scored.behaviour.get("exchanges", ()):
        if exchange["role"] == "agent":
            yield str(exchange["request"]["config"].get("system_instruction", ""))


def _in_the_scoring(metric: MetricResult, index: int, scored: Scored) -> Iterator[str]:
    turn = scored.turns[index]
    if (
        metric.name == judges.MATCH
        and turn.expected_response
        and (turn.expected_response.split() == (turn.actual_response or "").split())
    ):
        yield (
            "The judge is wrong: the reply is the expected one, word for word. Name a stronger "
            f"`judge_model`, or use {RESPONSE_MATCH}."
        )
    reads_the_reply = scored.is_built_in(metric.name) and scored.reads_the_reply(metric)
    if racing := _racing(index, scored):
        lead = f"{listed(racing)} run in parallel, so their order is a race that nothing sets."
        if metric.call_matching and {p.kind for p in call_problems(turn, metric)} == {"moved"}:
            yield f'{lead} Set "match_type": "ANY_ORDER".'
        elif reads_the_reply and _last_speaker(turn) in racing:
            yield f"{lead} Only the slowest one's reply is scored: add an agent that joins them."
    earlier = [step.text for step in turn.trace if step.kind == "text" and not step.depth][:-1]
    if reads_the_reply and metric.name == RESPONSE_MATCH and _is_expected(earlier, turn):
        yield (
            "The agent said some of this before its last text, which is all that this metric "
            "reads. Expect only the last text, or check the rest with `reply contains`."
        )
    if reads_the_reply and (prompt := judges.prompts(turn, metric.name, scored.answers)):
        yield from _kept_from_the_judge(metric, index, scored, earlier, prompt)


def _kept_from_the_judge(
    metric: MetricResult, index: int, scored: Scored, earlier: list[str], prompt: str
) -> Iterator[str]:
    def is_missing(texts: list[str]) -> bool:
        return bool(texts) and not any(_is_quoted(each, prompt) for each in texts)

    release = f"ADK {scored.version.text}"
    if metric.name == judges.GROUNDED and is_missing(_sources(index, scored)):
        yield (
            f"{release} shows the judge nothing of what the search found, so a grounded sentence "
            "looks unsupported. A newer release does."
        )
    if metric.name != judges.GROUNDED and is_missing(earlier):
        yield (
            f"The judge saw only the agent's last text, and not the earlier {quoted(earlier[0])} "
            f'If that counts, set "{_ALL_TEXTS}": true in the criterion.'
        )
    first_lines = [text.strip().partition("\n")[0] for text in _instructions(scored)]
    if metric.rubrics and not scored.turns[index].actual_calls and is_missing(first_lines):
        yield (
            f"{release} shows the judge no instruction on a turn without calls. Write what is "
            "needed into the rubric, or use a newer release."
        )


def _is_quoted(text: str, prompt: str) -> bool:
    start = text.strip()[:60]
    return start in prompt or json.dumps(start)[1:-1] in prompt


def _is_expected(texts: list[str], turn: TurnResult) -> bool:
    """Whether they hold words that the expected reply has and the scored one lacks."""
    said, wanted, scored = (
        set(re.findall(r"\w{4,}", (each or "").lower()))
        for each in (" ".join(texts), turn.expected_response, turn.actual_response)
    )
    return bool(said & wanted - scored)


def _events(index: int, scored: Scored) -> list[dict[str, Any]]:
    wanted = scored.raw_turns[index]["actual_invocation"].get("invocation_id")
    return [each for each in scored.events if each.get("invocation_id") == wanted]


def _sources(index: int, scored: Scored) -> list[str]:
    found = (each.get("grounding_metadata", {}) for each in _events(index, scored))
    chunks = (chunk for each in found for chunk in each.get("grounding_chunks", ()))
    texts = (
        source.get(key) for each in chunks for source in each.values() for key in ("uri", "title")
    )
    return list(filter(None, texts))


def _racing(index: int, scored: Scored) -> list[str]:
    """The agents on branches side by side, unless a model called them one by one."""
    called = {step.name for step in scored.turns[index].trace if step.kind == "call"}
    by_parent: dict[str, dict[str, str]] = {}
    for event in _events(index, scored):
        if (branch := event.get("branch")) and event["author"] not in called:
            by_parent.setdefault(branch.rpartition(".")[0], {})[branch] = event["author"]
    return sorted({name for each in by_parent.values() if len(each) > 1 for name in each.values()})


def _last_speaker(turn: TurnResult) -> str | None:
    return next((s.author for s in reversed(turn.trace) if s.kind == "text" and not s.depth), None)


def _by_metric(metric: MetricResult, turns: list[TurnResult], scored: Scored) -> str | None:
    if metric.call_matching:
        return _after_trajectory(metric, turns, scored)
    if metric.subject == "response" and any(not turn.expected_response for turn in turns):
        return "A turn with no expected response scores 0. Write one, or accept the actual one."
    if metric.subject in ("checks", "state"):
        return None  # each failure says what to look at
    if metric.rubrics:
        return "Address each failed rubric in the agent's instruction."
    return _AFTER_FAILURE.get(metric.name)


def _after_trajectory(metric: MetricResult, turns: list[TurnResult], scored: Scored) -> str | None:
    problems = [problem for turn in turns for problem in call_problems(turn, metric)]
    kinds = {problem.kind for problem in problems}
    if turns and not kinds:
        return 'ADK 1.x tells missing `args` from empty ones. Write `"args": {}`.'
    if any(problem.expected and problem.expected.name == "google_search" for problem in problems):
        return "google_search runs inside the model and is never seen as a call. Do not expect it."
    extra = {problem.actual.name for problem in problems if problem.actual and not problem.expected}
    if forbidden := sorted(extra & _forbidden_tools(scored)):
        return (
            f"The case forbids this use of {listed(map(quoted, forbidden))}. "
            "Tell the agent when not to call it, or guard the tool."
        )
    if kinds == {"extra"} and not any(turn.expected_calls for turn in turns):
        return "No call is expected here. Expect these, or tell the agent when not to make them."
    if kinds == {"extra"} and metric.reads_matchers:
        return (
            "Every expected call was made. If the others are harmless, expect them too, or give "
            "the case the line `match_type IN_ORDER` and forbid the dangerous tools."
        )
    if kinds == {"extra"}:
        return (
            'Every expected call was made. Set "match_type": "IN_ORDER" to allow further calls, '
            "expect them too, or tell the agent when to stop."
        )
    if "moved" in kinds and kinds <= {"moved", "extra"}:
        return 'State the order in the instruction, or set "match_type": "ANY_ORDER".'
    if kinds == {"arguments"} and metric.reads_matchers and all(map(_fails_matchers, problems)):
        return (
            "The value is not one that its matcher allows. Describe the argument more exactly in "
            "the tool's docstring, or widen the matcher if the value is right."
        )
    if kinds == {"arguments"}:
        return (
            "Arguments must be equal in full. Describe them more exactly in the tool's docstring, "
            "correct the expected ones, or put a matcher where a value differs by chance."
        )
    if kinds:
        return (
            "Say in the instruction and in each tool's docstring when to call it, "
            "or correct the expected calls."
        )
    return None


def _forbidden_tools(scored: Scored) -> set[str]:
    """Those that a line which failed holds back."""
    checks = (m for turn in scored.turns for m in turn.metrics if m.subject == "checks")
    found: set[str] = set()
    for line in (each.text for metric in checks for each in metric.rubrics if each.score == 0):
        with contextlib.suppress(check_lines.CheckError):
            check = check_lines.parse(line or "")
            found.update(check.tools if check.kind in ("never", "at most") else ())
    return found


def _fails_matchers(problem: Step) -> bool:
    wanted = (problem.expected and problem.expected.args) or {}
    return all(matchers.matcher_name(wanted.get(name)) for name in problem.differing_arguments)
