"""The `calls` and `checks` metrics, as ADK calls a custom metric. See `evalset_lsp.checks`."""

import contextlib
import contextvars
import json
import statistics
from collections.abc import Iterator, Sequence
from typing import Any

from google.adk.evaluation.eval_case import get_all_tool_calls
from google.adk.evaluation.eval_rubrics import RubricScore
from google.adk.evaluation.evaluator import EvalStatus, EvaluationResult, PerInvocationResult

from ...expectations import check_lines
from ...expectations.matchers import FRAMEWORK_CALLS, Call, is_true, match_type_of, unmatched
from .. import trace
from ..contexts import set_to
from ..protocol import Behaviour
from . import release
from .plain import plain

_PRINTS_REASONS_SINCE = (2, 17)  # the oldest release on which it is tested
# Empty where ADK's own runner calls these metrics.
_traced: contextvars.ContextVar[Sequence[trace.Turn]] = contextvars.ContextVar("trace", default=())


def reading(behaviour: Behaviour) -> contextlib.AbstractContextManager[None]:
    """Lets `checks` see the whole trace, of which ADK hands a metric only the top."""
    return set_to(_traced, behaviour.get("trace", ()))


def calls(metric: Any, actual: list[Any], expected: list[Any] | None, scenario: Any = None) -> Any:
    """The share of turns whose calls match the expected ones."""
    if not expected:
        raise ValueError("expected_invocations is needed by this metric.")
    options = metric.criterion.model_dump()
    usual = match_type_of(options.get("match_type", options.get("matchType", "EXACT")))
    if usual is None:
        raise ValueError("match_type is EXACT, IN_ORDER or ANY_ORDER.")
    ignores_args = is_true(options.get("ignore_args", options.get("ignoreArgs")))
    verdicts = []
    for made, wanted in zip(actual, expected, strict=True):
        # The turn's own choice comes first, and then the case's.
        lines = (line for _, line in (*_lines(wanted), *_lines(made)))
        match_type = next(filter(None, map(check_lines.chosen_match_type, lines)), usual)
        missing, extra = unmatched(
            _calls(wanted, ignores_args), _calls(made, ignores_args), match_type
        )
        faults = [f"Expected {_shown(call)}." for call in missing]
        faults += [f"The agent called {_shown(call)}." for call in extra]
        verdicts.append([_verdict(match_type, " ".join(faults))])
    return _result(metric, actual, expected, verdicts)


def checks(metric: Any, actual: list[Any], expected: list[Any] | None, scenario: Any = None) -> Any:
    """The mean, over the turns, of the share of checks that hold."""
    traced = trace.by_invocation(_traced.get(), [each.invocation_id for each in actual])
    turns = [
        trace.as_checked(trace.with_top(steps, _steps(each)))
        for steps, each in zip(traced, actual, strict=True)
    ]
    own = [dict(_lines(each)) for each in expected or ()] or [{} for _ in actual]
    verdicts: list[list[Any]] = [[] for _ in actual]
    # ADK gives a metric no case, but puts the case's rubrics on each actual turn.
    for name, line in _lines(actual[0]) if actual else ():
        if name not in own[0] and (faults := _faults(line, turns)) is not None:
            for number, found in enumerate(verdicts):
                found.append(_verdict(name, faults.get(number)))
    for turn, lines, found in zip(turns, own, verdicts, strict=True):
        for name, line in lines.items():
            if (faults := _faults(line, [turn])) is not None:
                found.append(_verdict(name, faults.get(0)))
    return _result(metric, actual, expected, verdicts)


def checks_of(case: Any, turn: int | None = None) -> Iterator[check_lines.Check]:
    """The case's own, and those of one turn or of all. What is no check is left out."""
    turns = case.conversation or []
    for owner in (case, *(turns if turn is None else turns[turn : turn + 1])):
        yield from filter(None, (check_lines.parsed(line) for _, line in _lines(owner)))


def times_expected(case: Any, turn: int, tool: str) -> int:
    """The most calls of a tool that the turn lists, or that a line allows."""
    listed = [c for each in (case.conversation or [])[turn : turn + 1] for c in _calls(each)]
    limits = (c for c in checks_of(case, turn) if c.kind == "at most" and c.tools == (tool,))
    return max([sum(call.name == tool for call in listed), *(int(each.text) for each in limits)])


def printable(result: Any) -> Any:
    """Without the reasons, on which an older `adk eval --print_detailed_results` crashes."""
    if not release.is_from(*_PRINTS_REASONS_SINCE):
        for turn in result.per_invocation_results:
            turn.rubric_scores = None
    return result


def _lines(invocation: Any) -> list[tuple[str, str]]:
    rubrics = (r for r in invocation.rubrics or () if r.type == check_lines.RUBRIC_TYPE)
    return [(each.rubric_id, each.rubric_content.text_property or "") for each in rubrics]


def _faults(line: str, turns: Sequence[check_lines.Turn]) -> dict[int, str] | None:
    """`None` for a line that is not this metric's to check."""
    try:
        check = check_lines.parse(line)
    except check_lines.CheckError as error:
        return {len(turns) - 1: str(error)}
    return check_lines.violations(check, turns) if check.is_for_checks else None


def _calls(invocation: Any, without_args: bool = False) -> list[Call]:
    found = list(get_all_tool_calls(invocation.intermediate_data))
    # Before 2.3, a turn's closing long-running call is recorded only as its reply.
    closing = (part.function_call for part in _reply_parts(invocation))
    found += [call for call in closing if call and call not in found]
    kept = (call for call in found if call.name not in FRAMEWORK_CALLS)
    return [Call(call.name, {} if without_args else call.args or {}) for call in kept]


def _reply_parts(invocation: Any) -> list[Any]:
    return (invocation.final_response and invocation.final_response.parts) or []


def _steps(invocation: Any) -> list[trace.Step]:
    """As much of the trace as an invocation holds."""
    events = getattr(invocation.intermediate_data, "invocation_events", ())
    contents = filter(None, [*(each.content for each in events), invocation.final_response])
    said = (step for each in contents for step in trace.steps_of({"content": plain(each)}))
    called = (trace.step("call", "agent", call.name) for call in _calls(invocation))
    texts = [step for step in said if step["kind"] in ("text", "result")]
    # ADK's events do not tell whether a result ended the turn.
    return [*called, *texts, trace.step("answer", "agent")]


def _shown(call: Call) -> str:
    return f"{call.name}({json.dumps(call.args, ensure_ascii=False, default=str)})"


def _verdict(name: str, fault: str | None) -> Any:
    return RubricScore(rubric_id=name, score=0.0 if fault else 1.0, rationale=fault or None)


def _result(metric: Any, actual: list[Any], expected: list[Any] | None, verdicts: list[Any]) -> Any:
    """Every turn has a score, since `AgentEvaluator` goes by their mean and not by the status."""

    def status(score: float) -> Any:
        return EvalStatus.PASSED if score >= metric.criterion.threshold else EvalStatus.FAILED

    if not actual:
        return EvaluationResult()
    scores = [statistics.mean([each.score for each in found] or [1.0]) for found in verdicts]
    turns = [
        PerInvocationResult(
            actual_invocation=made,
            expected_invocation=expected[number] if expected else None,
            score=scores[number],
            eval_status=status(scores[number]),
            rubric_scores=verdicts[number],
        )
        for number, made in enumerate(actual)
    ]
    overall = statistics.mean(scores)
    return EvaluationResult(
        overall_score=overall, overall_eval_status=status(overall), per_invocation_results=turns
    )
