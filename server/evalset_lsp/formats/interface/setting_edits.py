"""A change to the settings in `pyproject.toml`, as part of a plan or a fix."""

from pathlib import Path

from evalset_lsp.core.choices import Values, record_choice
from evalset_lsp.core.files import Files
from evalset_lsp.core.findings import NewFile
from evalset_lsp.document.document import Document
from evalset_lsp.document.text import Edit
from evalset_lsp.formats.interface.plan import ConfigEdit, ManageError, Rewrite


def setting_edit(files: Files, path: Path, values: Values, *, for_all: bool) -> ConfigEdit:
    """For the set at `path`, or for all of its project. Raises `ManageError`."""
    try:
        edit = record_choice(files, path, values, for_all=for_all)
    except ValueError as error:
        raise ManageError(str(error)) from None
    summary = f"set {' and '.join(f'`{name}`' for name in values)} in pyproject.toml"
    if isinstance(edit, NewFile):
        return ConfigEdit(summary, created=(edit,))
    at = edit.location
    document = Document(files.read(at.path))
    start = document.lines.offset(at.line, at.column)
    end = document.lines.offset(at.end_line, at.end_column)
    return ConfigEdit(summary, (), (Rewrite(at.path, document, [Edit(start, end, edit.text)]),))
