"""What `calls`, `checks`, confirmations and the final state say, beyond ADK's scores."""

import difflib
from collections import Counter
from collections.abc import Iterator
from typing import Any

from evalset_lsp.core.markup import listed, quoted
from evalset_lsp.expectations import check_lines, matchers
from evalset_lsp.formats.adk.metrics import CALLS, CHECKS, FINAL_STATE, OWN_METRICS
from evalset_lsp.formats.adk.running.gaps import Scored
from evalset_lsp.results.alignment import value_text
from evalset_lsp.results.model import (
    CallMatching,
    MetricResult,
    RubricVerdict,
    TraceStep,
    TurnResult,
)
from evalset_lsp.results.verdict import CANNOT_FAIL, held_to_threshold, leave_unchecked

Json = dict[str, Any]

_MATCHINGS: dict[str, CallMatching] = {
    "EXACT": "exact",
    "IN_ORDER": "in_order",
    "ANY_ORDER": "any_order",
}
CONFIRMATIONS = "confirmations"
_OURS_ALONE = "Only evalset-lsp compares this; ADK's own runners do not."


def interpret(metrics: list[MetricResult], scored: Scored) -> None:
    """Also adds a metric, as not evaluated, if the case has lines that only it would read."""
    in_force = set()
    for metric in metrics:
        raw = scored.raw_metric(metric.name)
        if not (own := OWN_METRICS.get(raw.get("custom_function_path", ""))):
            continue
        by_turn = [m for turn in scored.turns for m in turn.metrics if m.name == metric.name]
        if own.name == CALLS:
            idle = _read_calls(metric, by_turn, scored, raw.get("criterion") or {})
        else:
            idle = _read_checks(metric, by_turn, scored)
        if (metric.threshold or 0) > 0:
            in_force.add(own.name)
        else:
            idle = CANNOT_FAIL
        for each in (metric, *by_turn) if idle and metric.status == "passed" else ():
            each.status, each.reason = "informational", idle
    for name, ids in _readers(scored).items():
        if name not in in_force:
            _leave_unread(metrics, name, ids)


def _read_calls(
    metric: MetricResult, by_turn: list[MetricResult], scored: Scored, options: Json
) -> str | None:
    """Returns why nothing was compared, if so."""
    usual = matchers.match_type_of(options.get("match_type", "EXACT")) or ""
    metric.call_matching = _MATCHINGS.get(usual)
    for each, raw in zip(by_turn, scored.raw_turns, strict=False):
        # The actual turn has the case's rubrics too, and the expected one only its own.
        sides = (raw.get(f"{side}_invocation", {}) for side in ("expected", "actual"))
        lines = (line for side in sides for _, line in _lines(side.get("rubrics", [])))
        chosen = next(filter(None, map(check_lines.chosen_match_type, lines)), usual)
        each.call_matching = _MATCHINGS.get(chosen)
    for each in (*by_turn, metric):
        each.subject, each.rubrics, each.reads_matchers = "calls", [], True
        each.ignores_args = matchers.is_true(options.get("ignore_args"))
    if any(turn.expected_calls for turn in scored.turns):
        return None
    if any(each.call_matching == "exact" for each in by_turn):
        return None
    return "No turn expects a call, and this match type allows any."


def _read_checks(metric: MetricResult, by_turn: list[MetricResult], scored: Scored) -> str | None:
    """Returns why nothing was compared, if so."""
    metric.subject = "checks"
    for each, raw in zip(by_turn, scored.raw_turns, strict=False):
        # Two turns may each use an id for a line of their own.
        lines = dict(_lines(raw["actual_invocation"].get("rubrics", [])))
        each.subject = "checks"
        for verdict in each.rubrics:
            verdict.text = lines.get(verdict.id)
    written = [line for _, line in _lines(scored.written_rubrics())]
    if unknown := unknown_tools(scored):
        leave_unchecked(metric, _no_such_tools(unknown, scored))
    return None if any(map(check_lines.is_for_checks, written)) else "This case has no check."


def unknown_tools(scored: Scored) -> list[str]:
    """Those that the case's lines name and the agent lacks, so that forbidding them is idle."""
    if "tools" not in scored.behaviour:
        return []
    real = {*scored.behaviour["tools"]["names"]}
    real |= {step.name or "" for turn in scored.turns for step in turn.trace if step.kind == "call"}
    checks = (check_lines.parsed(line) for _, line in _lines(scored.written_rubrics()))
    named = (name for each in checks if each and each.is_for_checks for name in each.tools)
    return [name for name in dict.fromkeys(named) if name not in real]


def _no_such_tools(unknown: list[str], scored: Scored) -> str:
    tools = scored.behaviour["tools"]
    by_lower_case = {name.lower(): name for name in tools["names"]}
    lead = f"The agent has no tool {listed(map(quoted, unknown))}, so no call can break its line."
    if close := difflib.get_close_matches(unknown[0].lower(), by_lower_case, 1):
        return f"{lead} Did you mean {quoted(by_lower_case[close[0]])}?"
    if not tools["is_whole"]:
        return f"The last run saw no tool {listed(map(quoted, unknown))}. Run the case again."
    return f"{lead} Correct the name, or remove the line."


def _lines(rubrics: list[Json]) -> Iterator[tuple[str, str]]:
    for rubric in rubrics:
        if rubric.get("type") == check_lines.RUBRIC_TYPE:
            yield rubric["rubric_id"], rubric.get("rubric_content", {}).get("text_property") or ""


def _readers(scored: Scored) -> dict[str, list[str]]:
    """The ids of the case's CHECK rubrics, by the metric that has to read them."""
    functions = {each.get("custom_function_path") for each in scored.raw_metrics}
    has_other_reader = bool(functions - {None, *OWN_METRICS})
    found: dict[str, list[str]] = {}
    for name, line in dict.fromkeys(_lines(scored.written_rubrics())):
        reader = None if has_other_reader else CHECKS
        if check := check_lines.parsed(line):
            reader = (
                CHECKS if check.is_for_checks else CALLS if check.kind == "match type" else None
            )
        if reader:
            found.setdefault(reader, []).append(name)
    return found


def _leave_unread(metrics: list[MetricResult], name: str, ids: list[str]) -> None:
    metric = next((each for each in metrics if each.name == name), None)
    if metric is None:
        metrics.append(metric := MetricResult(name=name, label=name, status="not_evaluated"))
    names = listed(map(quoted, dict.fromkeys(ids)))
    leave_unchecked(metric, f"Nothing holds the agent to {names}, as this metric is not in force.")


def confirmations(scored: Scored) -> list[MetricResult]:
    """Holds the agent to the `approves` and `rejects` lines, whichever metrics are in force.

    Each turn that has such a line gets the metric too.
    """
    verdicts = []
    for turn, raw in zip(scored.turns, scored.raw_turns, strict=True):
        if own := _asked(raw.get("expected_invocation", {}).get("rubrics", []), [turn]):
            turn.metrics.append(_confirmations(own))
            verdicts += own
    whole = _asked(scored.case_rubrics, scored.turns)
    if whole and scored.turns:  # what never happened is the last turn's fault
        last = scored.turns[-1].metrics
        own = last.pop().rubrics if last and last[-1].name == CONFIRMATIONS else []
        last.append(_confirmations([*own, *whole]))
    return [_confirmations([*verdicts, *whole])] if verdicts or whole else []


def _confirmations(verdicts: list[RubricVerdict]) -> MetricResult:
    score = sum(each.score or 0 for each in verdicts) / len(verdicts)
    metric = held_to_threshold(CONFIRMATIONS, score, 1, None)
    return metric.model_copy(update={"subject": "checks", "rubrics": verdicts})


def _asked(rubrics: list[Json], turns: list[TurnResult]) -> list[RubricVerdict]:
    steps = [step for turn in turns for step in turn.trace]
    due, verdicts = Counter[str](), []
    for name, line in _lines(rubrics):
        if (check := check_lines.parsed(line)) and check.kind in check_lines.DECISIONS:
            due[tool := check.tools[0]] += 1
            own = [step for step in steps if step.name == tool]
            fault = _unasked(tool, own, due[tool])
            verdicts.append(
                RubricVerdict(id=name, text=line, score=int(not fault), rationale=fault)
            )
    return verdicts


def _unasked(tool: str, steps: list[TraceStep], due: int) -> str | None:
    kinds, name = Counter(step.kind for step in steps), quoted(tool)
    if kinds["decision"] >= due:
        return None
    if any(step.kind == "confirmation" and step.depth for step in steps):
        return f"The agent asked about {name} inside an AgentTool, where ADK takes no answer."
    if kinds["confirmation"] >= due:
        return f"The agent asked about {name}, but only a run made here can answer."
    if kinds["call"] > kinds["confirmation"]:
        return f"The agent called {name} without asking to confirm it."
    return f"The agent did not ask to confirm {name}{' again' if kinds['decision'] else ''}."


def final_state(expected: Json, session: Json) -> list[MetricResult]:
    """Only the keys that are given count."""
    if not expected:
        return []
    metric = MetricResult(
        name=FINAL_STATE, label="state", threshold=1, status="not_evaluated", subject="state"
    )
    if "state" not in session:
        metric.reason = "The runner did not hand over the session's last state."
        return [metric]
    for key, wanted in expected.items():
        state, fault = session["state"], None
        if key not in state or not matchers.matches(wanted, state[key]):
            # In full, since half of a secret would not be recognised and redacted.
            found = value_text(state[key]) if key in state else "not set"
            fault = f"Expected {value_text(wanted)}; it was {found}."
        metric.rubrics.append(RubricVerdict(id=key, score=0 if fault else 1, rationale=fault))
    metric.score = sum(each.score or 0 for each in metric.rubrics) / len(expected)
    metric.status, metric.reason = "passed" if metric.score == 1 else "failed", _OURS_ALONE
    return [metric]
