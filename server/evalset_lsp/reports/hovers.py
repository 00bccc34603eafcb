"""Hover Markdown for a case's and a turn's result."""

import difflib
from collections.abc import Sequence
from pathlib import Path

from evalset_lsp.core.markup import code, code_block, counted, listed, one_line, plain
from evalset_lsp.reports.differences import marked
from evalset_lsp.results.alignment import align, allowed_in, call_text
from evalset_lsp.results.failures import argument_difference, failures, output_text, why_unchecked
from evalset_lsp.results.labels import MARKS, ORIGINS, score_and_threshold, score_text, spread_text
from evalset_lsp.results.model import (
    CaseResult,
    MetricResult,
    RubricVerdict,
    TraceStep,
    TurnResult,
    Usage,
)
from evalset_lsp.results.trace import is_abnormal, troubles
from evalset_lsp.worker.trace import Kind

_MAX_TEXT = 3000
_MAX_STEPS = 40
_MAX_TURNS = 5
_STEPS: dict[Kind, str] = {
    "answer": "{author}'s model ends with {name}: {text}",
    "text": "{author} says: {text}",
    "thought": "{author} thinks: {text}",
    "media": "{author} sends {name}: {text}",
    "output": "{author} outputs {text}",
    "call": "{author} calls {name} with {text}",
    "result": "{name} returns {text}",
    "confirmation": "{author} asks to confirm {name} with {text}",
    "decision": "{name} is {text}",
    "refused": "{name} is refused: {text}",
    "state": "{author} sets {name} to {text}",
    "code": "{author} runs code: {text}",
    "search": "{author} searches for {text}",
    "error": "{author} fails: {text}",
    "stop": "The turn is stopped after {text} equal calls of {name}",
}


def explain_case(result: CaseResult) -> str:
    facts = case_costs(result)
    if (runs := result.repetitions) and not result.is_unscored:
        rule = f", and {runs.decided_by} decides" if 0 < runs.passed < runs.total else ""
        facts.insert(0, f"{runs.passed} of {runs.total} runs passed{rule}")
    if result.origin != "run":
        facts.insert(0, ORIGINS[result.origin])
    blocks = [" · ".join([f"**{MARKS[result.status]} {result.status.capitalize()}**", *facts])]
    if result.stale_reason:
        blocks.append(plain(result.stale_reason))
    if result.error:
        blocks.append(code_block(_shortened(result.error)))
    if result.error_at and (path := Path(result.error_at.path)).is_absolute():
        line = result.error_at.line
        blocks.append(f"Raised at [{plain(path.name)}:{line}]({path.as_uri()}#L{line})")
    requested = [metric for metric in result.metrics if metric.requested]
    is_explained = result.error or any(each.status == "not_evaluated" for each in requested)
    if result.status == "incomplete" and not (is_explained or result.stale_reason):
        blocks.append(why_unchecked(result))
    if result.status == "scored":
        blocks += [plain(each.message) for each in failures(result)]
    blocks += [*map(plain, [*result.notes.values(), *mocked_lines(result)]), _metrics(requested)]
    failed_turns = _turns_to_show(result)
    for index in failed_turns[:_MAX_TURNS]:
        turn = result.turns[index]
        blocks += [f"**Turn {index + 1}**: {plain(turn.user_text, 120)}", *_differences(turn)]
        told = {metric.reason for metric in requested} | {None}
        failed = (metric for metric in turn.metrics if metric.status == "failed")
        blocks.append(
            _metrics([m for m in failed if m.reason not in told or m.subject == "checks"])
        )
        blocks += _trace(turn.trace)
    if hidden := failed_turns[_MAX_TURNS:]:
        blocks.append(f"{counted(len(hidden), 'more turn')} failed.")
    if not result.turns:
        blocks += [*_outputs(result), *_trace(result.trace)]
    advice = dict.fromkeys(metric.advice for metric in requested if metric.advice)
    blocks += [f"**Next:** {plain(text)}" for text in advice]
    return _joined(blocks)


def _turns_to_show(result: CaseResult) -> list[int]:
    """Those that failed, or else the only one, or the last of a case that was cut short."""
    blamed = {each.turn for each in failures(result) if each.turn is not None}
    blamed |= {n for n, turn in enumerate(result.turns) if result.error and troubles(turn.trace)}
    shows_last = len(result.turns) == 1 or (result.turns and result.error)
    return sorted(blamed) or ([len(result.turns) - 1] if shows_last else [])


def explain_turn(turn: TurnResult) -> str:
    metrics = _metrics([metric for metric in turn.metrics if metric.requested])
    costs = " · ".join(cost_labels(turn.seconds, turn.tokens))
    return _joined([metrics, *_differences(turn), *_trace(turn.trace), costs])


def case_costs(result: CaseResult) -> list[str]:
    if result.usage and result.usage.calls and not result.calls_lacking:
        return [*cost_labels(result.seconds, None), usage_text(result.usage)]
    return cost_labels(result.seconds, result.tokens)


def usage_text(usage: Usage) -> str:
    """Such as `3 model calls and 900 tokens (agent: 2 calls, 800 tokens; judge: 1 call, …)`."""
    spends = [(role, spend) for role, spend in usage if spend.calls]
    parts = (f"{role}: {counted(s.calls, 'call')}, {s.tokens:,} tokens" for role, s in spends)
    split = "; ".join(parts) if spends[1:] else "".join(role for role, _ in spends)
    return f"{counted(usage.calls, 'model call')} and {usage.tokens:,} tokens ({split})"


def trace_lines(trace: Sequence[TraceStep]) -> list[str]:
    """A line for each step, indented by its depth. An answer that ended normally needs none."""
    return [
        "  " * step.depth + step_text(step)
        for step in trace
        if step.kind != "answer" or is_abnormal(step)
    ]


def mocked_lines(case: CaseResult) -> list[str]:
    named = (("Mocked", case.mocked_tools), ("Ran for real", case.real_effects))
    return [f"{word}: {listed(names, 20)}." for word, names in named if names]


def call_outline(case: CaseResult) -> str:
    """Only the names, each marked with its depth, for places that should hold no data."""
    calls = (step for trace in case.traces for step in trace if step.kind == "call")
    return ", ".join(f"{'› ' * step.depth}{step.name}" for step in calls)


def step_text(step: TraceStep) -> str:
    form = (
        "{name} fails with {text}" if step.failed and step.kind == "result" else _STEPS[step.kind]
    )
    return form.format(**step.model_dump()).rstrip(": ")


def _trace(trace: Sequence[TraceStep]) -> list[str]:
    """Unless it only repeats the reply."""
    lines = trace_lines([s.model_copy(update={"text": one_line(s.text, 200)}) for s in trace])
    if not lines[1:] and all(each.kind in ("text", "output") for each in trace[-1:]):
        return []
    if hidden := lines[_MAX_STEPS // 2 : -_MAX_STEPS // 2]:
        lines[_MAX_STEPS // 2 : -_MAX_STEPS // 2] = [f"… {counted(len(hidden), 'more step')}"]
    return ["Trace:", code_block("\n".join(lines))]


def cost_labels(seconds: float | None, tokens: int | None) -> list[str]:
    labels = [] if seconds is None else [f"{seconds:.2f} s"]
    return labels if tokens is None else [*labels, counted(tokens, "token")]


def metric_outcome(metric: MetricResult) -> str:
    """Such as `0.75 (threshold 0.80)`."""
    if metric.status == "not_evaluated":
        return "not evaluated" if metric.score is None else f"{score_text(metric.score)}, unchecked"
    score, threshold = score_and_threshold(metric)
    notes = [] if metric.threshold is None else [f"threshold {threshold}"]
    if metric.vote:
        notes.append(f"judge said yes in {metric.vote}")
    if spread := spread_text(metric):
        notes.append(f"runs {spread}")
    return score + (f" ({', '.join(notes)})" if notes else "")


def rubric_mark(rubric: RubricVerdict) -> str:
    if rubric.score is None:
        return MARKS["not_evaluated"]
    mark = MARKS["passed" if rubric.score >= 1 else "failed"]
    return f"{mark} ({rubric.vote})" if rubric.vote else mark


def call_lines(turn: TurnResult) -> list[str]:
    """The calls as a diff: `-` was expected, and `+` is what the agent did instead."""
    if turn.expected_calls is None and not any(m.call_matching for m in turn.metrics):
        return [f"  {one_line(call_text(call), 300)}" for call in turn.actual_calls]
    lines, allowed = [], allowed_in(turn)
    for step in align(turn, ignore_args=any(metric.ignores_args for metric in turn.metrics)):
        if step.expected and step.kind in ("missing", "arguments"):
            lines.append(f"- {one_line(call_text(step.expected), 300)}")
        if step.actual:
            is_allowed = step.kind == "same" or step.kind in allowed
            line = f"{' ' if is_allowed else '+'} {one_line(call_text(step.actual), 300)}"
            if step.kind == "extra" and is_allowed:
                line += "  (not expected, but allowed)"
            if step.kind == "moved" and step.index is not None:
                line += f"  (expected as call {step.index + 1})"
            lines.append(line)
    return lines


def _metrics(metrics: list[MetricResult]) -> str:
    lines = []
    for metric in metrics:
        reason = f": {plain(metric.reason, 600)}" if metric.reason else ""
        lines.append(
            f"- {MARKS[metric.status]} {code(metric.name)} {metric_outcome(metric)}{reason}"
        )
        for rubric in metric.rubrics:
            rationale = f" — {plain(rubric.rationale, 600)}" if rubric.rationale else ""
            text = f" {plain(rubric.text, 300)}" if rubric.text else ""
            lines.append(f"  - {rubric_mark(rubric)} {code(rubric.id)}{text}{rationale}")
    return "\n".join(lines)


def _differences(turn: TurnResult) -> list[str]:
    blocks = [plain(turn.note or "")]
    if lines := call_lines(turn):
        differs = any(not line.startswith(" ") for line in lines)
        if len(lines) > _MAX_STEPS:
            lines[_MAX_STEPS:] = ["  …"]
        blocks.append("Calls (`-` expected, `+` actual):" if differs else "Calls:")
        blocks.append(code_block("\n".join(lines), "diff"))
        blocks += [
            plain(argument_difference(step.expected, step.actual, name))
            for step in align(turn)[:_MAX_STEPS]
            if differs and step.expected and step.actual
            for name in step.differing_arguments
        ]
    expected, actual = turn.expected_response, turn.actual_response
    if expected and expected != actual:
        texts = one_line(expected, _MAX_TEXT), one_line(actual or "", _MAX_TEXT)
        ours, theirs = _marked(*texts), _marked(*reversed(texts))
        blocks += [f"Expected: {ours}", f"Actual: {theirs or '*no response*'}"]
    elif actual:
        blocks.append(f"Response: {plain(actual, _MAX_TEXT)}")
    return blocks


def _marked(text: str, other: str) -> str:
    """With the words that only it has set as code."""
    runs = marked(text, other)
    shown = (
        " " * text.startswith(" ")
        + (code(text, _MAX_TEXT) if changed else plain(text, _MAX_TEXT))
        + " " * (text.endswith(" ") and not text.isspace())
        for text, changed in runs
    )
    return "".join(shown)


def _outputs(result: CaseResult) -> list[str]:
    expected, actual = (
        _shortened(output_text(output)) for output in (result.expected_output, result.actual_output)
    )
    if expected and actual and expected != actual:
        lines = difflib.Differ().compare(expected.splitlines(), actual.splitlines())
        diff = "\n".join(line for line in lines if not line.startswith("?"))
        return ["Output (`-` expected, `+` actual):", code_block(diff, "diff")]
    return ["Output:", code_block(actual)] if actual else []


def _shortened(text: str) -> str:
    return text if len(text) <= _MAX_TEXT else text[:_MAX_TEXT] + "…"


def _joined(blocks: list[str]) -> str:
    return "\n\n".join(filter(None, blocks))
