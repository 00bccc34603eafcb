"""Our texts, places, edits and commands in the protocol's terms."""

from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import Any

from lsprotocol import types

from evalset_lsp.core.files import Files, tracked
from evalset_lsp.core.findings import NewFile, Replacement
from evalset_lsp.core.location import Location
from evalset_lsp.core.markup import one_line
from evalset_lsp.document.text import Edit, Encoding, Text
from evalset_lsp.lsp import registry
from evalset_lsp.lsp.editor import Editor, View

START = types.Range(types.Position(0, 0), types.Position(0, 0))


def command(title: str, name: str, **argument: Any) -> types.Command:
    # VS Code would draw "$(name)" as an icon.
    return types.Command(
        one_line(title).replace("$(", "$ ("), registry.PREFIX + name, arguments=[argument]
    )


def markdown(text: str) -> types.MarkupContent:
    return types.MarkupContent(types.MarkupKind.Markdown, text)


def markup(editor: Editor, text: str, formats: str = "hover.content_format") -> types.MarkupContent:
    """Markdown, or plain text if the capability `formats` does not list that."""
    if types.MarkupKind.Markdown in (editor.can(f"text_document.{formats}") or ()):
        return markdown(text)
    return types.MarkupContent(types.MarkupKind.PlainText, _without_markdown(text))


@lru_cache(maxsize=1024)
def _without_markdown(text: str) -> str:
    from markdown_it import MarkdownIt

    pieces = []
    for block in MarkdownIt().parse(text):
        if block.type == "list_item_open":
            pieces.append("- ")
        elif block.children is not None:
            pieces += ["\n" if t.type.endswith("break") else t.content for t in block.children]
            pieces.append("\n")
        else:
            pieces.append(block.content)
        if block.level == 0 and block.nesting < 1 and block.type != "hr":
            pieces.append("\n")
    return "".join(pieces).strip()


def text_range(text: Text, start: int, end: int) -> types.Range:
    return types.Range(*(types.Position(*text.position(offset)) for offset in (start, end)))


def location(editor: Editor, place: Location) -> types.Location:
    by_code_point, by_encoding = _both_ways(editor.files, place.path, editor.encoding)
    start, end = (
        types.Position(*by_encoding.position(by_code_point.offset(line, column)))
        for line, column in ((place.line, place.column), (place.end_line, place.end_column))
    )
    return types.Location(editor.uri(place.path), types.Range(start, end))


@tracked
def _both_ways(files: Files, path: Path, encoding: Encoding) -> tuple[Text, Text]:
    value = files.text(path) or ""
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
    operations = editor.can("workspace.workspace_edit.resource_operations") or ()
    if created and "create" not in operations:
        return None
    filled = [types.TextDocumentEdit(_versioned(editor, uri), e) for uri, e in changes.items()]
    return edit_of(editor, [*created, *filled])


def edit_of(editor: Editor, steps: list[Any]) -> types.WorkspaceEdit:
    """With versions where the client reads them, so that it can refuse an outdated edit."""
    is_plain = all(isinstance(step, types.TextDocumentEdit) for step in steps)
    if is_plain and not editor.can("workspace.workspace_edit.document_changes"):
        return types.WorkspaceEdit(changes={s.text_document.uri: s.edits for s in steps})
    return types.WorkspaceEdit(document_changes=steps)


def _versioned(editor: Editor, uri: str) -> types.OptionalVersionedTextDocumentIdentifier:
    buffer = editor.buffers.get(editor.path(uri))
    return types.OptionalVersionedTextDocumentIdentifier(uri, buffer.version if buffer else None)
