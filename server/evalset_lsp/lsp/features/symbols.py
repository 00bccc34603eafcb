"""The outline of a file, and cases by name across the workspace."""

import itertools
from collections.abc import Iterator

from lsprotocol import types

from evalset_lsp.core.markup import counted, one_line
from evalset_lsp.lsp import registry
from evalset_lsp.lsp.editor import Editor, View
from evalset_lsp.lsp.pacing import Pace
from evalset_lsp.lsp.publisher import Publisher
from evalset_lsp.lsp.status import id_span

_ENOUGH = 1000


@registry.feature(types.TEXT_DOCUMENT_DOCUMENT_SYMBOL, pace=Pace.YIELDING)
def document_symbols(
    editor: Editor, params: types.DocumentSymbolParams
) -> list[types.DocumentSymbol] | list[types.SymbolInformation] | None:
    if (view := editor.view(params.text_document.uri)) is None:
        return None
    file, symbols = view.file, []
    for index, (case, node) in enumerate(zip(file.cases, file.case_nodes, strict=True)):
        turns = []
        for number, turn in enumerate(case.turns, 1):
            path = file.case_path(index) + turn.path
            whole, head = (view.range(*file.document.locate(path, p)[0]) for p in ("value", "head"))
            name = f"{number}. {turn.title}" if turn.title else f"Turn {number}"
            turns.append(types.DocumentSymbol(name, types.SymbolKind.Event, whole, head))
        symbols.append(
            types.DocumentSymbol(
                one_line(case.name or case.id or "") or f"Case {index + 1}",
                types.SymbolKind.Method,
                view.range(node.start, node.end),
                # Sticky scroll pins this line, so it is not that of the id, which has the score.
                view.range(node.start, min(node.start + 1, node.end)),
                detail=counted(len(turns), "turn") if turns else None,
                children=turns,
            )
        )
    for path, title, detail in file.editing.landmarks():
        whole, head = (view.range(*file.document.locate(path, p)[0]) for p in ("value", "head"))
        kind = types.SymbolKind.Function
        symbols.append(types.DocumentSymbol(one_line(title) or "?", kind, whole, head, detail))
    if editor.can("text_document.document_symbol.hierarchical_document_symbol_support"):
        return symbols
    return [
        types.SymbolInformation(
            types.Location(view.uri, each.range),
            each.name,
            each.kind,
            container_name=None if each is case else case.name,
        )
        for case in symbols
        for each in (case, *(case.children or ()))
    ]


@registry.feature(types.WORKSPACE_SYMBOL)
async def workspace_symbols(
    editor: Editor, params: types.WorkspaceSymbolParams
) -> list[types.WorkspaceSymbol]:
    found: list[types.WorkspaceSymbol] = []
    for path in await editor.shared(Publisher).paths():
        if len(found) < _ENOUGH and (view := editor.view(editor.uri(path))):
            found += itertools.islice(_case_symbols(view, params.query), _ENOUGH)
    return found


def _case_symbols(view: View, query: str) -> Iterator[types.WorkspaceSymbol]:
    file, wanted = view.file, query.casefold()
    return (
        types.WorkspaceSymbol(
            types.Location(view.uri, view.range(*id_span(file, index))),
            one_line(name),
            types.SymbolKind.Method,
            container_name=file.path.name,
        )
        for index, case in enumerate(file.cases)
        for name in [next((n for n in (case.name, case.id) if n and _matches(wanted, n)), None)]
        if name
    )


def _matches(query: str, name: str) -> bool:
    """Whether the query's letters occur in order, as editors expect of a symbol search."""
    letters = iter(name.casefold())
    return all(letter in letters for letter in query)
