"""A report as one HTML file, which has no script and loads nothing."""

from collections.abc import Sequence
from functools import cache

import jinja2

from evalset_lsp.core.markup import counted, printable
from evalset_lsp.reports import costs, hovers
from evalset_lsp.reports.content import Content, requested
from evalset_lsp.reports.differences import Piece, marked
from evalset_lsp.reports.trends import trends
from evalset_lsp.results import labels
from evalset_lsp.results.alignment import as_met, call_text
from evalset_lsp.results.failures import output_text
from evalset_lsp.results.model import CaseResult, MetricResult, Run, ToolCall, TurnResult


def to_html(content: Content, past: Sequence[Run]) -> str:
    cases = [case for row in content.rows for case in (row.case, row.before)]
    labels = {name: metric.label for case in cases for name, metric in requested(case).items()}
    shared = list(labels.values())
    columns = {name: label if shared.count(label) == 1 else name for name, label in labels.items()}
    page = _template().render(content=content, columns=columns, trends=trends(content.run, past))
    return printable(page) + "\n"


def _beyond_turns(case: CaseResult) -> list[MetricResult]:
    """A case's metrics, less those that would only repeat its one turn's."""
    if len(case.turns) != 1:
        return case.metrics
    told = {(each.name, each.score, each.status) for each in case.turns[0].metrics}
    return [each for each in case.metrics if (each.name, each.score, each.status) not in told]


_Columns = dict[str, list[Piece]]


def _turn_columns(turn: TurnResult, earlier: TurnResult | None) -> _Columns:
    """Only what the case does expect can differ from it, and a matcher that is met does not."""
    now = _behaviour(turn.actual_calls, turn.actual_response)
    written = _behaviour(turn.expected_calls, turn.expected_response)
    calls = turn.actual_calls if turn.expected_calls is None else as_met(turn)
    wanted = _behaviour(calls, turn.expected_response or turn.actual_response)
    before = _behaviour(earlier.actual_calls, earlier.actual_response) if earlier else None
    expected = marked(written, written if now == wanted else now)
    return _columns(wanted, now, before) | {"Expected": expected}


def _columns(expected: str, now: str, before: str | None) -> _Columns:
    """What is there now is held against what is expected, and the other two against it."""
    columns = {"Expected": marked(expected, now)}
    if before is not None:
        columns["Before"] = marked(before, now)
    other = before if before is not None and expected in ("", now) else expected or now
    return columns | {"Actual" if before is None else "Now": marked(now, other)}


def _behaviour(calls: list[ToolCall] | None, response: str | None) -> str:
    return "\n".join(filter(None, [*map(call_text, calls or []), response]))


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("evalset_lsp.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        explain=hovers,
        inline=labels,
        costs=costs,
        beyond_turns=_beyond_turns,
        turn_columns=_turn_columns,
        output_columns=_columns,
        counted=counted,
        output_text=output_text,
        requested=requested,
    )
    return environment.get_template("page.html")
