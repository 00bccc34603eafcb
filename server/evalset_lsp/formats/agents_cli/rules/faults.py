"""A fault in a metric's code, and its place in the config or in the code's own file."""

from dataclasses import replace
from typing import NamedTuple

from evalset_lsp.core.findings import Finding, Fix, Replacement, Rule, fix
from evalset_lsp.core.location import Location
from evalset_lsp.core.settings import Severity
from evalset_lsp.document.document import Document
from evalset_lsp.document.nodes import Span
from evalset_lsp.document.strings import span_within
from evalset_lsp.document.text import Edit, Text
from evalset_lsp.formats.agents_cli.code import MetricCode
from evalset_lsp.formats.agents_cli.config import Metric


class Fault(NamedTuple):
    rule: Rule
    span: Span  # in the code
    message: str
    severity: Severity | None = None
    # A word of that stretch and a better one. Words need no quoting in any kind of string.
    respelling: tuple[str, str] | None = None


def placed(fault: Fault, metric: Metric, code: MetricCode, document: Document) -> Finding:
    key = "custom_function_file" if metric.code_path else "custom_function"
    path, mend = metric.definition.key(key).path, None
    if fault.respelling and (start := code.text.find(fault.respelling[0], *fault.span)) >= 0:
        old, new = fault.respelling
        title, word = f'Change to "{new}"', (start, start + len(old))
        if location := _in_file(metric, code, word):
            mend = Fix(title, elsewhere=(Replacement(location, new),))
        elif written := span_within(document, path, word):
            mend = fix(title, Edit(*written, new))
    location = _in_file(metric, code, fault.span)
    finding = fault.rule.finding(
        path, fault.message, mend, severity=fault.severity, location=location
    )
    return finding if location else replace(finding, within=fault.span)


def _in_file(metric: Metric, code: MetricCode, span: Span) -> Location | None:
    if metric.code_path is None:
        return None
    text = Text(code.text)
    return Location(metric.code_path, *text.position(span[0]), *text.position(span[1]))
