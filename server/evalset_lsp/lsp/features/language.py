"""Completion, hover and navigation."""

from lsprotocol import types

from evalset_lsp.analysis import editing
from evalset_lsp.core.cache import if_ready
from evalset_lsp.document.cursor import cursor_at, path_at
from evalset_lsp.document.snippets import insertion
from evalset_lsp.engine.freshness import turn_pairs
from evalset_lsp.formats.interface.evalfile import Place
from evalset_lsp.lsp import registry
from evalset_lsp.lsp.editor import Editor, View
from evalset_lsp.lsp.features.inline import explanation
from evalset_lsp.lsp.pacing import Pace
from evalset_lsp.lsp.protocol_types import location, markup
from evalset_lsp.lsp.transport import RequestError

_DOCUMENTATION = "completion.completion_item.documentation_format"
_AtPosition = (
    types.DefinitionParams | types.ReferenceParams | types.RenameParams | types.PrepareRenameParams
)


@registry.feature(
    types.TEXT_DOCUMENT_COMPLETION, types.CompletionOptions(['"', "{"]), pace=Pace.HASTY
)
def completion(editor: Editor, params: types.CompletionParams) -> types.CompletionList | None:
    view = editor.view(params.text_document.uri)
    cursor = cursor_at(view.file.document, view.offset(params.position)) if view else None
    if view is None or cursor is None:
        return None
    span, placeholders = editing.complete_placeholder(
        view.file, cursor, view.offset(params.position)
    )
    # Any other brace opens an object, where a list would only get in the way of Enter.
    if placeholders or (params.context and params.context.trigger_character == "{"):
        return _placeholders(placeholders, view.range(*span))
    document = view.file.document
    tab_stops = bool(editor.can("text_document.completion.completion_item.snippet_support"))
    replaced = view.range(cursor.start, cursor.end)
    first = document.text[cursor.start : cursor.end][:1]
    quote = first if first in "\"'" else ""
    comma = None
    if cursor.comma_missing_at is not None:
        comma = [types.TextEdit(view.range(cursor.comma_missing_at, cursor.comma_missing_at), ",")]
    items = []
    for rank, suggestion in enumerate(editing.complete(view.file, cursor)):
        kind = (
            types.CompletionItemKind.Property if cursor.in_key else types.CompletionItemKind.Value
        )
        text = insertion(document, cursor, suggestion, tab_stops=tab_stops)
        # Two edits may not start at one place.
        adjoining = cursor.comma_missing_at == cursor.start
        items.append(
            types.CompletionItem(
                suggestion.label,
                kind=types.CompletionItemKind.Snippet if suggestion.is_snippet else kind,
                detail=suggestion.detail or None,
                documentation=markup(editor, suggestion.documentation, _DOCUMENTATION)
                if suggestion.documentation
                else None,
                # VS Code sorts its own guesses by their text, and "!" comes before a quote.
                sort_text=f"!{rank:04}",
                filter_text=f"{quote}{suggestion.label}{quote}",
                insert_text_format=types.InsertTextFormat(2 if tab_stops else 1),
                insert_text_mode=types.InsertTextMode(2 if tab_stops else 1),
                text_edit=types.TextEdit(replaced, "," * adjoining + text),
                additional_text_edits=None if adjoining else comma,
            )
        )
    return types.CompletionList(False, items)


def _placeholders(meanings: dict[str, str], replaced: types.Range) -> types.CompletionList:
    items = [
        types.CompletionItem(
            text,
            kind=types.CompletionItemKind.Variable,
            detail=meaning,
            text_edit=types.TextEdit(replaced, text),
        )
        for text, meaning in meanings.items()
    ]
    return types.CompletionList(False, items)


@registry.feature(types.TEXT_DOCUMENT_HOVER, pace=Pace.HASTY)
def hover(editor: Editor, params: types.HoverParams) -> types.Hover | None:
    view = editor.view(params.text_document.uri)
    if view is None:
        return None
    file, offset = view.file, view.offset(params.position)
    token = editing.token_at(file, offset)
    sections = [
        if_ready(lambda: _explain_result(editor, view, file.place(path_at(file.document, offset)))),
        editing.hover(file, token[0]) if token else "",
    ]
    text = "\n\n---\n\n".join(filter(None, sections))
    where = view.range(*token[1]) if token else None
    return types.Hover(markup(editor, text), where) if text else None


def _explain_result(editor: Editor, view: View, place: Place) -> str:
    """On a case's id, at the start of a turn, and anywhere in a turn that failed."""
    score = editor.scores.of(view.file).get(place.case) if place.case is not None else None
    if score is None or place.case is None:
        return ""
    case = view.file.cases[place.case]
    if place.inner in ((), case.id_path):
        return explanation(score)
    for own, number in turn_pairs(view.file, place.case, score).items():
        turn, ran = case.turns[own], score.result.turns[number]
        failed = any(metric.status == "failed" or metric.gap for metric in ran.metrics)
        if place.inner[: len(turn.path)] == turn.path and (
            failed or len(place.inner) <= len(turn.path) + 1
        ):
            return explanation(score, number)
    return ""


def _token(editor: Editor, params: _AtPosition) -> tuple[View, Place, types.Range] | None:
    view = editor.view(params.text_document.uri)
    token = editing.token_at(view.file, view.offset(params.position)) if view else None
    return (view, token[0], view.range(*token[1])) if view and token else None


@registry.feature(types.TEXT_DOCUMENT_DEFINITION)
def definition(editor: Editor, params: types.DefinitionParams) -> list[types.Location] | None:
    token = _token(editor, params)
    return token and [
        location(editor, each) for each in token[0].file.editing.definitions(token[1])
    ]


@registry.feature(types.TEXT_DOCUMENT_REFERENCES)
def references(editor: Editor, params: types.ReferenceParams) -> list[types.Location] | None:
    from evalset_lsp.lsp import tools

    if (uses := tools.references(editor, params)) is not None:
        return [location(editor, each) for each in uses]
    if (token := _token(editor, params)) is None:
        return None
    view, place, _ = token
    left_out = () if params.context.include_declaration else view.file.editing.definitions(place)
    return [
        location(editor, each)
        for each in view.file.editing.references(place)
        if each not in left_out
    ]


@registry.feature(types.TEXT_DOCUMENT_PREPARE_RENAME)
def prepare_rename(
    editor: Editor, params: types.PrepareRenameParams
) -> types.PrepareRenamePlaceholder | None:
    from evalset_lsp.lsp import tools

    token = _token(editor, params)
    if token and (use := tools.use_in(token[0], params.position)):
        return types.PrepareRenamePlaceholder(token[0].range(*use.span), use.mention.subject.name)
    if token is None or not token[0].file.editing.references(token[1]):
        return None
    _, place, where = token
    name = place.path[-1] if place.in_key else place.scope.at(place.inner).value
    return types.PrepareRenamePlaceholder(where, str(name))


@registry.feature(types.TEXT_DOCUMENT_RENAME, makes_edits=True)
def rename(editor: Editor, params: types.RenameParams) -> types.WorkspaceEdit | None:
    from evalset_lsp.lsp import renaming, tools

    if (token := _token(editor, params)) is None:
        return None
    if use := tools.use_in(token[0], params.position):
        return renaming.rename(editor, use, params.new_name)
    try:
        replacements = token[0].file.editing.rename(token[1], params.new_name)
    except ValueError as error:
        raise RequestError(str(error)) from None
    return renaming.answer_with(editor, list(replacements))
