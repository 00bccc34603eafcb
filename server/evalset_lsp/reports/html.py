"""A report as one HTML file, which has no script and loads nothing."""

from collections.abc import Sequence
from functools import cache

import jinja2

from evalset_lsp.core.markup import counted, printable
from evalset_lsp.reports import hovers
from evalset_lsp.reports.content import Content, requested
from evalset_lsp.reports.trends import trends
from evalset_lsp.results import labels
from evalset_lsp.results.alignment import call_text
from evalset_lsp.results.failures import output_text
from evalset_lsp.results.model import Run, ToolCall


def to_html(content: Content, past: Sequence[Run]) -> str:
    cases = [case for row in content.rows for case in (row.case, row.before)]
    labels = {name: metric.label for case in cases for name, metric in requested(case).items()}
    shared = list(labels.values())
    columns = {name: label if shared.count(label) == 1 else name for name, label in labels.items()}
    page = _template().render(content=content, columns=columns, trends=trends(content.run, past))
    return printable(page) + "\n"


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
        behaviour=_behaviour,
        counted=counted,
        output_text=output_text,
        requested=requested,
    )
    return environment.get_template("page.html")
