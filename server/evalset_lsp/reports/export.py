"""A run or a comparison in each format that can be exported."""

import csv
import io
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from xml.etree import ElementTree

from evalset_lsp.core.markup import listed, printable
from evalset_lsp.reports import REPORT_FORMATS, report
from evalset_lsp.reports.wording import gate_lines
from evalset_lsp.results.compare import compare
from evalset_lsp.results.failures import failures, metric_failures
from evalset_lsp.results.labels import outcome_labels
from evalset_lsp.results.model import CaseResult, MetricResult, Run
from evalset_lsp.store.history import History
from evalset_lsp.store.recordings import to_recording

_COLUMNS = (
    *("run_id", "file", "case", "name", "case_status", "error", "seconds", "tokens"),
    *("metric", "score", "threshold", "metric_status", "reason", "origin", "changed_since"),
    "vote",
)
_FORMULA_STARTS = ("=", "+", "-", "@")


def to_json(run: Run) -> str:
    return run.model_dump_json(indent=2) + "\n"


def to_csv(run: Run) -> str:
    """A row for each case and requested metric."""
    text = io.StringIO()
    text.write("\N{BOM}")  # without it, Excel does not read the file as UTF-8
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(_COLUMNS)
    for case in run.cases:
        file, tokens = case.file_in_project or case.file, case.usage and case.usage.tokens
        lead = (run.run_id, file, case.id, case.name, case.status, case.error, case.seconds)
        tail = (case.origin, "; ".join(case.changes))
        metrics: list[tuple[object, ...]] = [
            (m.name, m.score, m.threshold, m.status, _reason(case, m), *tail, m.vote)
            for m in case.metrics
            if m.requested
        ]
        unscored = (*(None,) * 4, " ".join(each.message for each in failures(case)), *tail, None)
        for metric in metrics or [unscored]:
            writer.writerow(map(_cell, (*lead, tokens or case.tokens, *metric)))
    return text.getvalue()


def _reason(case: CaseResult, metric: MetricResult) -> str | None:
    if metric.status != "failed":
        return metric.reason
    return " ".join(each.located_message for each in metric_failures(case, metric))


def _cell(value: object) -> object:
    if not isinstance(value, str):
        return value
    text = printable(value)
    # A spreadsheet would run it as a formula.
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text


def to_junit(run: Run) -> str:
    """A suite for each file. A run that did not finish, or a gate that failed, is a test too."""
    root = ElementTree.Element("testsuites", name=f"evalset-lsp {run.run_id}")
    suites: dict[str, ElementTree.Element] = {}
    for case in run.cases:
        if case.file not in suites:
            suites[case.file] = ElementTree.SubElement(root, "testsuite", name=_xml(case.file))
        _add_case(suites[case.file], case, case.succeeded or _is_held(case, run))
    if run.state != "completed":
        _add_own_test(root, "run", "error", run.state, [run.error or f"The run is {run.state}."])
    elif run.gate and not run.gate.passed:
        _add_own_test(root, "gate", "failure", "gate", gate_lines(run, run.gate))
    for element in (root, *root):
        tags = Counter(each.tag for each in element.iter())
        element.set("tests", str(tags["testcase"]))
        element.set("failures", str(tags["failure"]))
        element.set("errors", str(tags["error"]))
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def _add_own_test(
    root: ElementTree.Element, name: str, tag: str, kind: str, lines: list[str]
) -> None:
    suite = ElementTree.SubElement(root, "testsuite", name="evalset-lsp")
    test = ElementTree.SubElement(suite, "testcase", classname="evalset-lsp", name=name)
    problem = ElementTree.SubElement(test, tag, type=kind, message=_xml(lines[0]))
    problem.text = _xml("\n".join(lines[1:])) or None


def _is_held(case: CaseResult, run: Run) -> bool:
    """Whether a baseline stands in for the pass mark that it lacks."""
    if run.gate is None or case.status != "scored":
        return False
    failing = {(each.file, each.id) for each in run.gate.failing}
    return not failing & {(case.file, case.id), (case.file_in_project, case.id)}


def _add_case(suite: ElementTree.Element, case: CaseResult, is_green: bool) -> None:
    test = ElementTree.SubElement(
        suite,
        "testcase",
        classname=_xml(Path(case.file).name),
        name=_xml(case.title),
        time=f"{case.seconds or 0:.3f}",
    )
    if not is_green:
        # Never `skipped`, which CI systems show as harmless.
        tag = "error" if case.status == "error" else "failure"
        messages = [_xml(failure.located_message) for failure in failures(case)]
        problem = ElementTree.SubElement(test, tag, type=case.status, message=messages[0])
        problem.text = "\n".join(messages)
    # A run's report stays the record of that run, so what has changed since is only noted.
    stale = [f"Stale: {listed(case.changes)}."] if case.changes else []
    if lines := [*outcome_labels(case), *case.notes.values(), *stale]:
        ElementTree.SubElement(test, "system-out").text = _xml("\n".join(lines))


def _xml(text: str) -> str:
    return printable(text).replace("\ufffe", "\ufffd").replace("\uffff", "\ufffd")


EXPORTERS: dict[str, Callable[[Run], str]] = {"json": to_json, "csv": to_csv, "junit": to_junit}
FORMATS = (*EXPORTERS, "recording", *REPORT_FORMATS)
COMPARISON_FORMATS = ("json", *REPORT_FORMATS)


def exported(run: Run, format_: str, history: History) -> str:
    """In one of `FORMATS`. Raises `HistoryError`."""
    if format_ in REPORT_FORMATS:
        return report(format_, run, [history])
    return to_recording(history, run) if format_ == "recording" else EXPORTERS[format_](run)


def exported_comparison(before: Run, after: Run, format_: str, history: History) -> str:
    """In one of `COMPARISON_FORMATS`. Raises `HistoryError`."""
    if format_ in REPORT_FORMATS:
        return report(format_, after, [history], before=before, is_comparison=True)
    return compare(before, after).model_dump_json(indent=2) + "\n"
