"""Collects the fixes that are safe to apply unseen."""

from collections.abc import Iterable

from evalset_lsp.analysis.checking import Diagnostic
from evalset_lsp.document.edits import edits_for
from evalset_lsp.document.text import Edit
from evalset_lsp.formats.interface.evalfile import EvalFile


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
