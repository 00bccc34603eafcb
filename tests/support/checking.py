"""Checks and fixes files in this process."""

from evalset_lsp.analysis.checking import check
from evalset_lsp.analysis.workspace import Workspace
from evalset_lsp.core.configuration import parse_layer
from evalset_lsp.core.findings import NewFile
from evalset_lsp.document.edits import edits_for
from evalset_lsp.document.text import Edit, Text, apply_edits


def _fail(complaint):
    raise AssertionError(complaint)


def workspace(root, **settings):
    layer = parse_layer(settings, root, "Test")
    return Workspace(lambda _: (layer,), _fail)


class Checked:
    """A file's findings."""

    def __init__(self, path, text=None, within=None, **settings):
        self.file = (within or workspace(path.parent, **settings)).open(path, text, expected=True)
        self.diagnostics = check(self.file)
        self.findings = [each.finding for each in self.diagnostics]
        self.codes = [each.code for each in self.findings]
        assert "internal-error" not in self.codes, self.findings

    @property
    def summary(self):
        """Each finding's code, severity and the text that it marks."""
        text = self.file.document.text
        return [
            (each.finding.code, each.finding.severity, text[slice(*each.span)])
            for each in self.diagnostics
            if each.span
        ]

    def first(self, code):
        return next(each for each in self.diagnostics if each.finding.code == code)

    def text_after(self, diagnostic, fix):
        document = self.file.document
        return apply_edits(document.text, edits_for(document, fix.changes, diagnostic.base))

    def save_fix(self, code):
        """Write the first fix of the first such finding to disk."""
        diagnostic = self.first(code)
        fix = diagnostic.finding.fixes[0]
        self.file.path.write_bytes(self.text_after(diagnostic, fix).encode())
        for change in fix.elsewhere:
            if isinstance(change, NewFile):
                change.path.write_text(change.text)
                continue
            place = change.location
            text = Text(place.path.read_text())
            ends = (place.line, place.column), (place.end_line, place.end_column)
            edit = Edit(*(text.offset(*end) for end in ends), change.text)
            place.path.write_text(apply_edits(text.value, [edit]))
