"""A run as JSON, CSV or JUnit XML."""

import csv
import io
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from xml.etree import ElementTree

from evalset_lsp.core.markup import listed, printable
from evalset_lsp.reports import REPORT_FORMATS, report
from evalset_lsp.results.failures import failures
from evalset_lsp.results.gate import FAILING
from evalset_lsp.results.labels import outcome_labels
from evalset_lsp.results.model import CaseResult, Run
from evalset_lsp.store.history import History
from evalset_lsp.store.recordings import to_recording

_COLUMNS = (
    *("run_id", "file", "case", "name", "case_status", "error", "seconds", "tokens"),
    *("metric", "score", "threshold", "metric_status", "reason", "origin", "changed_since"),
)
_FORMULA_STARTS = ("=", "+", "-", "@")


def to_json(run: Run) -> str:
    return run.model_dump_json(indent=2) + "\n"


def to_csv(run: Run) -> str:
    """A row for each case and requested metric."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(_COLUMNS)
    for case in run.cases:
        lead = (run.run_id, case.file, case.id, case.name, case.status, case.error)
        metrics: list[tuple[object, ...]] = [
            (m.name, m.score, m.threshold, m.status, m.reason) for m in case.metrics if m.requested
        ]
        tail = (case.origin, "; ".join(case.changes))
        for metric in metrics or [(None,) * 5]:
            writer.writerow(map(_cell, (*lead, case.seconds, case.tokens, *metric, *tail)))
    return text.getvalue()


def _cell(value: object) -> object:
    if not isinstance(value, str):
        return value
    text = printable(value)
    # A spreadsheet would run it as a formula.
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text


def to_junit(run: Run) -> str:
    """A suite for each file. A run that did not finish is an error of its own."""
    root = ElementTree.Element("testsuites", name=f"evalset-lsp {run.run_id}")
    suites: dict[str, ElementTree.Element] = {}
    for case in run.cases:
        if case.file not in suites:
            suites[case.file] = ElementTree.SubElement(root, "testsuite", name=_xml(case.file))
        _add_case(suites[case.file], case, case.succeeded or _is_held(case, run))
    if run.state != "completed":
        suite = ElementTree.SubElement(root, "testsuite", name="evalset-lsp")
        test = ElementTree.SubElement(suite, "testcase", classname="evalset-lsp", name="run")
        message = _xml(run.error or f"The run is {run.state}.")
        ElementTree.SubElement(test, "error", type=run.state, message=message)
    for element in (root, *root):
        tags = Counter(each.tag for each in element.iter())
        element.set("tests", str(tags["testcase"]))
        element.set("failures", str(tags["failure"]))
        element.set("errors", str(tags["error"]))
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def _is_held(case: CaseResult, run: Run) -> bool:
    """Whether a baseline stands in for the pass mark that it lacks."""
    if run.gate is None or case.status != "scored":
        return False
    failing = {(each.file, each.id) for each in run.gate.cases if each.finding in FAILING}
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


def exported(run: Run, format_: str, history: History) -> str:
    """In one of `FORMATS`. Raises `HistoryError`."""
    if format_ in REPORT_FORMATS:
        return report(format_, run, [history])
    return to_recording(history, run) if format_ == "recording" else EXPORTERS[format_](run)
