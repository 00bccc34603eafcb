"""A file's diagnostics: its findings, what the editor hides of it, and its last run's failures."""

import codecs
import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, get_args

from lsprotocol import types

from evalset_lsp.analysis.checking import (
    SEVERITIES,
    Diagnostic,
    check,
    detail_of,
    place,
    unreadable,
)
from evalset_lsp.analysis.workspace import is_missed
from evalset_lsp.core.difference import Detail
from evalset_lsp.core.files import Files, tracked
from evalset_lsp.core.findings import Finding, Fix, Related
from evalset_lsp.core.location import Location
from evalset_lsp.core.rules import SYNTAX
from evalset_lsp.document.nodes import Encoding
from evalset_lsp.document.reading import is_yaml
from evalset_lsp.document.scanner import BYTE_ORDER_MARK, NOT_UTF8
from evalset_lsp.engine.freshness import LatestResult
from evalset_lsp.formats.interface.evalfile import EvalFile
from evalset_lsp.lsp.editor import Editor, View
from evalset_lsp.lsp.protocol_types import START, location
from evalset_lsp.lsp.survivors import SURVIVOR, Survivors

MAX_SHOWN = 500
_RUN_PREFIX = "run-"
_UNNECESSARY = [types.DiagnosticTag.Unnecessary]
# For clients that leave syntax errors to another JSON server, which never sees these.
_ENCODING = {"encoding": True}


class Report(NamedTuple):
    own: list[types.Diagnostic]
    # In other files, such as the agent's, each with its fixes.
    elsewhere: list[tuple[Path, types.Diagnostic, tuple[Fix, ...]]]
    detail: Detail = Detail.FACTS


def report(editor: Editor, path: Path) -> Report:
    with editor.pacing.patient():
        return editor.files.cache.hold(
            path, "report", lambda: _report(editor, path), lambda found: found.detail
        )


def _report(editor: Editor, path: Path) -> Report:
    try:
        view = editor.open(path)
    except OSError as error:
        return Report(
            [to_lsp(editor, unreadable(error), START)] if is_missed(path, error) else [], []
        )
    found = Report([], [])
    if view is None:
        return found
    reasons = set()
    diagnostics = (*check(view.file, MAX_SHOWN), *run_failures(editor, view.file))
    diagnostics += tuple(each for each, *_ in editor.shared(Survivors).placed(view.file, MAX_SHOWN))
    for diagnostic in diagnostics:
        finding = diagnostic.finding
        reasons.add(finding.reason)
        if diagnostic.span:
            found.own.append(to_lsp(editor, finding, view.range(*diagnostic.span)))
        elif finding.location:
            shown = to_lsp(editor, finding, _placed(editor, finding.location).range)
            found.elsewhere.append((finding.location.path, shown, finding.fixes))
    if (hidden := hidden_by_editor(view)) and hidden.reason not in reasons:
        found.own.insert(0, to_lsp(editor, hidden, view.range(0, min(len(view.text.value), 1))))
    return found._replace(detail=detail_of(each.finding for each in diagnostics))


def _placed(editor: Editor, where: Location) -> types.Location:
    """A result of its own, so that a report outlives other edits to the file that it points to."""
    return editor.files.cached((_placed, where), lambda: location(editor, where))


def to_lsp(editor: Editor, finding: Finding, where: types.Range) -> types.Diagnostic:
    related = [
        types.DiagnosticRelatedInformation(_placed(editor, each.location), each.message)
        for each in finding.related
    ]
    return types.Diagnostic(
        where,
        editor.shortened(finding.message) if os.sep in finding.message else finding.message,
        types.DiagnosticSeverity(SEVERITIES.index(finding.severity) + 1),
        code=finding.code,
        source=_source(finding.code),
        related_information=related or None,
        data=_ENCODING if finding.reason in get_args(Encoding) else None,
        tags=_UNNECESSARY if finding.code == "ignored-key" and finding.severity == "hint" else None,
    )


def _source(code: str) -> str:
    if code == SURVIVOR:
        return "evalset mutate"
    return "evalset run" if code.startswith(_RUN_PREFIX) else "evalset"


def hidden_by_editor(view: View) -> Finding | None:
    """Editors decode a file before we see it, but the runner reads its bytes."""
    severity = view.file.settings.rules.get(SYNTAX.code)
    reason = _encoding_fault(view.file.files, view.file.path)
    if reason is None or severity == "off":
        return None
    message = NOT_UTF8 if reason == "not-utf8" else BYTE_ORDER_MARK.message
    return SYNTAX.finding((), message, severity=severity, reason=reason)


@tracked
def _encoding_fault(files: Files, path: Path) -> Encoding | None:
    saved = files.saved_bytes(path)
    if saved.startswith(codecs.BOM_UTF8) and not is_yaml(path):
        return "byte-order-mark"
    try:
        saved.decode()
    except UnicodeDecodeError:
        return "not-utf8"
    return None


def run_failures(editor: Editor, file: EvalFile) -> list[Diagnostic]:
    """An error that several cases share, such as a failed import, stands on the first of them."""
    if not (scores := editor.scores.of(file)):
        return []
    from evalset_lsp.api.accepting import still_failing

    found: list[Diagnostic] = []
    told = set[tuple[str | None, bool]]()
    sharing = Counter((s.result.error, s.stale) for s in scores.values() if _is_error(s))
    for index, score in scores.items():
        error = score.result.error, score.stale
        is_wanted = len(found) < MAX_SHOWN and not score.result.has_no_failure
        if is_wanted and error not in told and (failing := still_failing(file, index, score)):
            findings = list(failures_of(file, index, failing))
            if _is_error(score) and sharing[error] > 1:
                told.add(error)
                message = f"{findings[0].message} ({sharing[error]} cases)"
                findings[0] = replace(findings[0], message=message)
            found += (Diagnostic(finding, file.case_path(index)) for finding in findings)
    return list(place(file, found))


def _is_error(score: LatestResult) -> bool:
    return score.result.status == "error" and bool(score.result.error)


def failures_of(file: EvalFile, index: int, score: LatestResult) -> Iterator[Finding]:
    from evalset_lsp.results.failures import failures

    raised_at = score.result.error_at
    for failure in failures(score.result):
        path = file.accepting.failure_path(file.case(index), failure)
        related: tuple[Related, ...] = ()
        if raised_at and failure.kind == "error":
            line = raised_at.line - 1
            related = (
                Related(Location(Path(raised_at.path), line, 0, line + 1, 0), "Raised here"),
            )
        yield Finding(
            _RUN_PREFIX + failure.kind,
            "information" if score.stale else "warning" if failure.kind == "skipped" else "error",
            f"{failure.message} (stale)" if score.stale else failure.message,
            file.cases[index].id_path if path is None else path,
            related=related,
        )
