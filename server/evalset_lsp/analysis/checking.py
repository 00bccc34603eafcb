"""Runs every check on a file, redoing only the cases whose text or context changed."""

import itertools
import json
import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from evalset_lsp.analysis.credentials import credential_findings
from evalset_lsp.analysis.workspace import UnknownFile
from evalset_lsp.core import rules
from evalset_lsp.core.difference import Detail, difference
from evalset_lsp.core.files import MAX_FILE_BYTES, FileTooLargeError
from evalset_lsp.core.findings import Finding, Fix, fix
from evalset_lsp.core.markup import one_line, quoted
from evalset_lsp.core.settings import Severity
from evalset_lsp.document.edits import Put, edits_for, in_the_way
from evalset_lsp.document.nodes import JsonPath, Problem, Span
from evalset_lsp.document.ref import Ref
from evalset_lsp.document.spelling import unused
from evalset_lsp.document.strings import span_within
from evalset_lsp.document.text import Edit
from evalset_lsp.formats.interface.evalfile import Check, EvalFile
from evalset_lsp.schema.shape import Shape
from evalset_lsp.schema.validation import validate

logger = logging.getLogger(__name__)

SEVERITIES: tuple[Severity, ...] = ("error", "warning", "information", "hint")
_PROBLEM_RULES = {
    "syntax": rules.SYNTAX,
    "lenient": rules.SYNTAX,
    "duplicate-key": rules.DUPLICATE_KEY,
    "limit": rules.LIMIT,
}


class Diagnostic(NamedTuple):
    """A finding in its file, with the severity that the settings give it."""

    finding: Finding
    base: JsonPath = ()  # where the finding's paths start
    span: Span | None = None  # set once it is placed, unless it lies in another file


def check(file: EvalFile, limit: int | None = None) -> list[Diagnostic]:
    """In the order of the text. Past `limit`, the gravest are kept and a note says so."""
    severities = file.settings.rules
    found = []
    for diagnostic in _unplaced(file):
        severity = severities.get(diagnostic.finding.code)
        if severity is None:
            found.append(diagnostic)
        elif severity != "off":
            found.append(
                diagnostic._replace(finding=replace(diagnostic.finding, severity=severity))
            )
    hidden = 0
    if limit is not None and len(found) > limit:
        found.sort(key=lambda each: SEVERITIES.index(each.finding.severity))
        found, hidden = found[:limit], len(found) - limit
    placed = sorted(place(file, found), key=lambda each: each.span or (0, 0))
    if hidden:
        message = f"{hidden} more findings are not shown. They appear as these are mended."
        note = rules.LIMIT.finding((), message, severity="information")
        placed.append(Diagnostic(note, (), placed[-1].span if placed else (0, 0)))
    return placed


def place(file: EvalFile, diagnostics: Iterable[Diagnostic]) -> Iterator[Diagnostic]:
    """Give each its span, dropping those that only echo a syntax error."""
    for finding, base, span in diagnostics:
        if span is None and finding.location is None:
            span, damaged = file.document.locate(base + finding.path, finding.part)
            if damaged:
                continue
            if finding.within:
                span = span_within(file.document, base + finding.path, finding.within) or span
        yield Diagnostic(finding, base, span)


def unreadable(error: OSError) -> Finding:
    if isinstance(error, FileTooLargeError):
        return rules.LIMIT.finding(
            (), f"The file is past {MAX_FILE_BYTES >> 20} MB, so it is not checked."
        )
    return rules.UNREADABLE.finding((), f"The file cannot be read: {error.strerror or error}.")


def _unplaced(file: EvalFile) -> Iterator[Diagnostic]:
    if isinstance(file, UnknownFile) and file.document.is_valid():
        message = "This is no eval file of ADK, agents-cli or UiPath."
        yield Diagnostic(rules.UNKNOWN_FORMAT.finding((), message))
        return
    # First, since decoding a case to summarise it finds its syntax problems too.
    cases = file.cases
    for offset, problem in file.document.problems():
        yield _from_problem(offset, problem)
    if file.document.root.kind == "missing":
        return
    shape = file.schema.root if file.schema else None
    whole_file_is_a_case = bool(cases) and file.case_path(0) == ()
    checks = [lambda: _repeated_ids(file), *file.file_checks()]
    if not whole_file_is_a_case:
        checks.insert(0, lambda: _schema_findings(file, shape, file.shell))
        checks.append(lambda: credential_findings(file.shell))
    yield from (Diagnostic(_owning_up(each, file.shell)) for each in _run(checks))
    yield from _case_diagnostics(file, shape)


def _case_diagnostics(file: EvalFile, root_shape: Shape | None) -> Iterator[Diagnostic]:
    if not file.case_nodes:
        return
    shape = root_shape.at(file.shell.value, file.case_path(0)) if root_shape else None
    context = (shape, file.case_context)
    # Comparing contexts can be slow, and nearly every case holds the same earlier one.
    compared: object = context
    change: Detail | None = None
    for index, node in enumerate(file.case_nodes):
        memo = node.chunk.memo if node.chunk else {}
        earlier, findings = memo.get("findings", (None, ()))
        if earlier is not None and earlier is not compared:
            compared, change = earlier, None if earlier == context else difference(earlier, context)
        if earlier is None or (change is not None and change <= detail_of(findings)):
            file.files.pause()
            findings = _check_case(file, shape, Ref(node.value()))
        if earlier is None or change is not None:
            memo["findings"] = (compared if change is None else context), findings
        if findings:
            base = file.case_path(index)
            yield from (Diagnostic(finding, base) for finding in findings)


def detail_of(findings: Iterable[Finding]) -> Detail:
    """Only findings that point into other files are outdated when lines move there."""
    points = (f.related or f.location or any(fix.elsewhere for fix in f.fixes) for f in findings)
    return Detail.POSITIONS if any(points) else Detail.FACTS


def _check_case(file: EvalFile, shape: Shape | None, case: Ref) -> tuple[Finding, ...]:
    refusals = _run([lambda: _schema_findings(file, shape, case)])
    others = _run(file.case_checks(case))
    # One cause, one finding: what the loader refuses or misreads gets no second opinion.
    causes = {r.path[:-1] if r.part == "key" else r.path for r in refusals if r.severity == "error"}
    kept = (_owning_up(each, case) for each in others if each.path not in causes)
    return (*refusals, *kept, *_run([lambda: credential_findings(case)]))


def _owning_up(finding: Finding, root: Ref) -> Finding:
    """The title of a fix names any value that the fix has to overwrite on its way."""

    def titled(each: Fix) -> Fix:
        lost = next(filter(None, (in_the_way(root, change) for change in each.changes)), None)
        if lost is None:
            return each
        shown = one_line(json.dumps(lost.value, ensure_ascii=False), 40)
        return replace(each, title=f"{each.title}, replacing {shown}", safe=False)

    return replace(finding, fixes=tuple(map(titled, finding.fixes))) if finding.fixes else finding


def _schema_findings(file: EvalFile, shape: Shape | None, ref: Ref) -> Iterator[Finding]:
    return filter(None, map(file.adjust, validate(shape, ref.value) if shape else ()))


def _repeated_ids(file: EvalFile) -> Iterator[Finding]:
    ids = [case.id for case in file.cases]
    if len(taken := set(ids)) == len(ids):
        return
    seen = set()
    numbers = itertools.count(2)  # shared, so that a flood of copies stays linear
    for index, case_id in enumerate(ids):
        if case_id in seen and case_id is not None:
            path = file.case_path(index) + file.cases[index].id_path
            fresh = file.other_id(case_id, unused(case_id, taken, numbers))
            yield rules.DUPLICATE_ID.finding(
                path,
                f"An earlier case also has the id {quoted(case_id)}. {file.repeated_id_outcome}",
                fix(f"Change to {quoted(fresh)}", Put(path, fresh)),
                severity=file.repeated_id_severity,
            )
        seen.add(case_id)


def _from_problem(offset: int, problem: Problem) -> Diagnostic:
    repair = None
    if problem.repair:
        title, (start, end, text), safe = problem.repair
        repair = Fix(title, (Edit(offset + start, offset + end, text),), safe)
    severity: Severity | None = "warning" if problem.kind == "lenient" else None
    finding = _PROBLEM_RULES[problem.kind].finding(
        (), problem.message, repair, severity=severity, reason=problem.reason
    )
    return Diagnostic(finding, (), (offset + problem.start, offset + problem.end))


def _run(checks: Iterable[Check]) -> list[Finding]:
    findings: list[Finding] = []
    for run_check in checks:
        try:
            findings += run_check()
        except Exception as error:
            logger.exception("A check failed")
            cause = one_line(f"{type(error).__name__}: {error}")
            message = f"A check failed, so this was not fully checked: {cause}"
            findings.append(rules.INTERNAL_ERROR.finding((), message))
    return findings


def safe_edits(file: EvalFile, diagnostics: Iterable[Diagnostic]) -> list[Edit]:
    """Edits that do not overlap. A fix that would is left for the next round."""
    groups = [
        sorted(edits_for(file.document, fix.changes, diagnostic.base))
        for diagnostic in diagnostics
        for fix in diagnostic.finding.fixes
        if fix.safe
    ]
    edits: list[Edit] = []
    for group in sorted(filter(None, groups)):
        if not edits or edits[-1].end <= group[0].start:
            edits += group
    return edits
