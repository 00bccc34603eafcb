"""Checks and fixes files for those who have no editor, and says where each finding is."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from evalset_lsp.analysis.checking import Diagnostic, check, safe_edits
from evalset_lsp.analysis.workspace import Workspace
from evalset_lsp.api.project import Checked, open_all
from evalset_lsp.core import rules
from evalset_lsp.core.findings import Finding
from evalset_lsp.core.settings import Severity
from evalset_lsp.core.writing import write_atomically
from evalset_lsp.document.nodes import Span, pointer
from evalset_lsp.document.text import Position, Text, apply_edits
from evalset_lsp.formats.interface.evalfile import EvalFile
from evalset_lsp.worker.credentials import in_text

_EXCERPT_BEFORE, _EXCERPT_AFTER = 60, 100
_MAX_FIX_ROUNDS = 5
_LONGEST_CREDENTIAL = 300
_START = Position(0, 0)
_FATAL_CODES = {rule.code for rule in (rules.SYNTAX, rules.SCHEMA, rules.DUPLICATE_ID)}


@dataclass(frozen=True)
class Problem:
    """A row of `check --format json`. Lines and columns start at 1."""

    path: Path
    line: int
    column: int
    end_line: int
    end_column: int
    pointer: str
    code: str
    severity: Severity
    message: str


@dataclass(frozen=True, eq=False)
class PlacedFinding:
    finding: Finding
    path: Path
    start: Position = _START
    end: Position = _START
    pointer: str = ""
    excerpt: tuple[str, str, str] = ("", "", "")  # the line before, in and after the range

    def __eq__(self, other: object) -> bool:
        return isinstance(other, PlacedFinding) and self._identity == other._identity

    def __hash__(self) -> int:
        return hash(self._identity)

    @property
    def problem(self) -> Problem:
        start, end, finding = self.start, self.end, self.finding
        place = (start.line + 1, start.column + 1, end.line + 1, end.column + 1)
        return Problem(
            self.path, *place, self.pointer, finding.code, finding.severity, finding.message
        )

    @property
    def _identity(self) -> tuple[Path, Position, str]:
        return self.path, self.start, self.finding.message


def check_all(
    workspace: Workspace, paths: Iterable[str | Path], *, fix: bool = False
) -> Iterator[Checked]:
    for each in open_all(workspace, paths):
        if each.file and fix:
            each = _fixed(workspace, each.file)
        yield each._replace(diagnostics=check(each.file)) if each.file else each


def _fixed(workspace: Workspace, original: EvalFile) -> Checked:
    file, count = original, 0
    for _ in range(_MAX_FIX_ROUNDS):
        if not (edits := safe_edits(file, check(file))):
            break
        text, count = apply_edits(file.document.text, edits), count + len(edits)
        file = workspace.open(file.path, text, previous=file.document, expected=True) or file
    if count:
        try:
            write_atomically(file.path, file.document.text, replacing=original.document.text)
        except OSError as error:
            return Checked(file.path, original, [], not_fixed=str(error.strerror or error))
        workspace.files.refresh(changed=True)
    return Checked(file.path, file, [], count)


def entries_in(checked: Checked) -> list[PlacedFinding]:
    if checked.file:
        return list(entries_of(checked.file, checked.diagnostics))
    return [PlacedFinding(found.finding, checked.path) for found in checked.diagnostics]


def in_order(entries: Iterable[PlacedFinding]) -> list[PlacedFinding]:
    """Each once: several sets may find the same thing in their agent."""
    return sorted(dict.fromkeys(entries), key=lambda entry: (entry.path, entry.start))


def refusals(file: EvalFile) -> list[Problem]:
    """The errors that keep a runner from loading the file, or from telling its cases apart."""
    errors = (each for each in check(file) if each.finding.severity == "error")
    fatal = [each for each in errors if each.finding.code in _FATAL_CODES]
    return [entry.problem for entry in entries_of(file, fatal)]


def entries_of(file: EvalFile, diagnostics: Iterable[Diagnostic]) -> Iterator[PlacedFinding]:
    diagnostics = list(diagnostics)
    hidden = [s for each, _, s in diagnostics if s and each.code == rules.CREDENTIAL.code]
    for finding, base, span in diagnostics:
        if place := finding.location:
            start, end = (
                Position(place.line, place.column),
                Position(place.end_line, place.end_column),
            )
            text = Text(file.files.text(place.path) or "")
            yield PlacedFinding(finding, place.path, start, end, "", _excerpt(text, start, end))
        elif span:
            start, end = map(file.document.lines.position, span)
            excerpt = _excerpt(file.document.lines, start, end, hidden)
            yield PlacedFinding(
                finding, file.path, start, end, pointer(base + finding.path), excerpt
            )


def _excerpt(
    text: Text, start: Position, end: Position, hidden: Iterable[Span] = ()
) -> tuple[str, str, str]:
    """With stars in place of credentials, since it is printed to logs."""
    first = max(start.column - _EXCERPT_BEFORE, 0)
    last = start.column + _EXCERPT_AFTER
    columns = (first, start.column, min(end.column, last) if end.line == start.line else last, last)
    a, b, c, d = (text.offset(start.line, column) for column in columns)
    is_cut = text.offset(start.line, last + 1) > d
    shown, lead = list(text.value[a:d]), max(a - _LONGEST_CREDENTIAL, 0)
    around = in_text(text.value[lead : d + _LONGEST_CREDENTIAL])
    for begin, stop in (*hidden, *((lead + each.start, lead + each.end) for each in around)):
        for offset in range(max(begin, a), min(stop, d)):
            shown[offset - a] = "*"
    before, marked, after = ("".join(shown[i - a : j - a]) for i, j in ((a, b), (b, c), (c, d)))
    return "…" * bool(first) + before, marked, after + "…" * is_cut
