"""Turns that rightly end without text, such as at a confirmation. ADK scores their reply 0."""

import statistics

from evalset_lsp.results.model import MetricResult, TurnResult
from evalset_lsp.results.trace import ends_in_silence

_REASON = "ADK scores 0 where no reply is expected and none is given, so `adk eval` fails this."


def spare_silent_turns(metrics: list[MetricResult], turns: list[TurnResult]) -> dict[str, str]:
    """A reply metric that fails only for such turns keeps its score, and decides nothing.

    Returns the note that says so, since here alone we pass what the runner fails.
    """
    notes = {}
    for metric in (m for m in metrics if m.subject == "response" and m.status == "failed"):
        silent, spoken = [], []
        for turn in turns:
            own = [each for each in turn.metrics if each.name == metric.name]
            is_ended_by_a_call = turn.actual_calls and not ends_in_silence(turn.trace)
            if turn.expected_response or turn.actual_response or not is_ended_by_a_call:
                spoken += own
            else:
                silent += own
        scores = [each.score or 0 for each in spoken]
        if silent and statistics.mean(scores or [1]) >= (metric.threshold or 0):
            for each in (metric, *silent):
                each.status, each.reason = "informational", _REASON
            notes["silent turn"] = _REASON
    return notes
