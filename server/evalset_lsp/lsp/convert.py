"""Our places and edits in the protocol's terms."""

from collections.abc import Iterable
from pathlib import Path

from lsprotocol import types

from evalset_lsp.core.files import Files, tracked
from evalset_lsp.core.findings import NewFile, Replacement
from evalset_lsp.core.location import Location
from evalset_lsp.document.text import Edit, Encoding, Text
from evalset_lsp.lsp.editor import Editor, View

START = types.Range(types.Position(0, 0), types.Position(0, 0))


def markdown(text: str) -> types.MarkupContent:
    return types.MarkupContent(types.MarkupKind.Markdown, text)


def location(editor: Editor, place: Location) -> types.Location:
    by_code_point, by_encoding = _both_ways(editor.files, place.path, editor.encoding)
    start, end = (
        types.Position(*by_encoding.position(by_code_point.offset(line, column)))
        for line, column in ((place.line, place.column), (place.end_line, place.end_column))
    )
    return types.Location(editor.uri(place.path), types.Range(start, end))


@tracked
def _both_ways(files: Files, path: Path, encoding: Encoding) -> tuple[Text, Text]:
    # An editor would not show a byte order mark, or count it in positions.
    value = (files.text(path) or "").removeprefix("\ufeff")
    return Text(value), Text(value, encoding)


def workspace_edit(
    editor: Editor,
    view: View | None,
    edits: Iterable[Edit] = (),
    elsewhere: Iterable[Replacement | NewFile] = (),
) -> types.WorkspaceEdit | None:
    """`None` if the client could not apply it."""
    changes: dict[str, list[types.TextEdit]] = {}
    created = []
    for start, end, text in edits:
        assert view is not None
        changes.setdefault(view.uri, []).append(types.TextEdit(view.range(start, end), text))
    for change in elsewhere:
        if isinstance(change, NewFile):
            created.append(types.CreateFile(editor.uri(change.path)))
            target = types.Location(editor.uri(change.path), START)
        else:
            target = location(editor, change.location)
        changes.setdefault(target.uri, []).append(types.TextEdit(target.range, change.text))
    if not created:
        return types.WorkspaceEdit(changes=dict(changes))
    if "create" not in (editor.can("workspace.workspace_edit.resource_operations") or ()):
        return None
    filled = [
        types.TextDocumentEdit(types.OptionalVersionedTextDocumentIdentifier(uri), each)
        for uri, each in changes.items()
    ]
    return types.WorkspaceEdit(document_changes=[*created, *filled])
