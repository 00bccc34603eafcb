"""Answers clients that ask for diagnostics."""

from lsprotocol import types

from evalset_lsp.lsp import registry
from evalset_lsp.lsp.editor import Editor
from evalset_lsp.lsp.pacing import Pace
from evalset_lsp.lsp.publisher import PULLS, Publisher


@registry.feature(
    types.TEXT_DOCUMENT_DIAGNOSTIC,
    types.DiagnosticOptions(True, True, identifier="evalset"),
    pace=Pace.YIELDING,
    if_client_can=PULLS,
)
def document_report(
    editor: Editor, params: types.DocumentDiagnosticParams
) -> types.DocumentDiagnosticReport:
    result_id, found = editor.shared(Publisher).current(editor.path(params.text_document.uri))
    if result_id == params.previous_result_id:
        return types.RelatedUnchangedDocumentDiagnosticReport(result_id)
    return types.RelatedFullDocumentDiagnosticReport(found, result_id=result_id)


@registry.feature(types.WORKSPACE_DIAGNOSTIC, pace=Pace.YIELDING, if_client_can=PULLS)
async def workspace_report(
    editor: Editor, params: types.WorkspaceDiagnosticParams
) -> types.WorkspaceDiagnosticReport:
    publisher = editor.shared(Publisher)
    await publisher.scanned()
    previous = {editor.path(each.uri): each.value for each in params.previous_result_ids}
    reports: list[types.WorkspaceDocumentDiagnosticReport] = []
    for path in dict.fromkeys((*await publisher.sweep(), *previous)):
        (result_id, found), uri = publisher.current(path), editor.uri(path)
        version = editor.buffers[path].version if path in editor.buffers else None
        if result_id == previous.get(path):
            reports.append(
                types.WorkspaceUnchangedDocumentDiagnosticReport(uri, result_id, version)
            )
        else:
            reports.append(
                types.WorkspaceFullDocumentDiagnosticReport(
                    uri, found, version, result_id=result_id
                )
            )
    return types.WorkspaceDiagnosticReport(reports)
