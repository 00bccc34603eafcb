"""Code actions: fixes, refactors, accepting a run's results, and runs."""

import contextlib
from collections.abc import Iterator

from lsprotocol import types

from evalset_lsp.analysis.checking import check, safe_edits
from evalset_lsp.core.files import BOM
from evalset_lsp.core.findings import Fix
from evalset_lsp.document.cursor import path_at
from evalset_lsp.document.edits import edits_for
from evalset_lsp.document.nodes import JsonPath
from evalset_lsp.formats.interface.evalfile import EvalFile, Place
from evalset_lsp.formats.interface.plan import ManageError
from evalset_lsp.lsp import registry
from evalset_lsp.lsp.diagnostics import MAX_SHOWN, hidden_by_editor, to_lsp
from evalset_lsp.lsp.editor import Editor, View
from evalset_lsp.lsp.features.lenses import case_commands, set_commands
from evalset_lsp.lsp.pacing import Pace
from evalset_lsp.lsp.protocol_types import command, workspace_edit
from evalset_lsp.lsp.publisher import Publisher
from evalset_lsp.lsp.survivors import Survivors

Kind = types.CodeActionKind
_KINDS = [Kind.QuickFix, Kind.Refactor, Kind.RefactorRewrite, Kind.SourceFixAll]
_MAX_FIXED_AT_ONCE = 50  # a selection over a flood of findings gets the first ones' fixes


@registry.feature(
    types.TEXT_DOCUMENT_CODE_ACTION,
    types.CodeActionOptions(_KINDS),
    pace=Pace.PATIENT,
    makes_edits=True,
)
def code_actions(
    editor: Editor, params: types.CodeActionParams
) -> list[types.CodeAction] | list[types.Command]:
    uri, only = params.text_document.uri, params.context.only
    view = editor.view(uri)
    if view is None:
        actions = list(_fixes_elsewhere(editor, uri, params.range))
        if editor.path(uri).suffix == ".py":
            from evalset_lsp.lsp.definitions import Definitions

            actions += Definitions(editor, editor.path(uri)).actions(params)
    else:
        from evalset_lsp.lsp import renaming

        start, end = view.offset(params.range.start), view.offset(params.range.end)
        actions = list(_fixes(editor, view, start, end, bool(only)))
        actions += _against_survivors(editor, view, start, end)
        actions += renaming.fixes_in_file(editor, view, params)
        place = view.file.place(path_at(view.file.document, start))
        actions += _acceptances(editor, view, place)
        # These apply almost everywhere, and would keep an editor's lightbulb lit.
        if only or params.context.trigger_kind != types.CodeActionTriggerKind.Automatic:
            actions += _on_request(editor, view, place)
    wanted = tuple(f"{getattr(kind, 'value', kind)}." for kind in only or ())
    actions = [
        action
        for action in actions
        if (action.edit or action.command)
        and (not wanted or f"{getattr(action.kind, 'value', '')}.".startswith(wanted))
    ]
    if editor.can("text_document.code_action.code_action_literal_support"):
        return actions
    return [
        (None if action.edit else action.command)
        or command(action.title, "applyEdit", edit=action.edit)
        for action in actions
        if not action.edit or editor.can("workspace.apply_edit")
    ]


def _action(
    editor: Editor, view: View | None, fix: Fix, kind: Kind, base: JsonPath = ()
) -> types.CodeAction:
    if view and fix.command:
        run = command(fix.title, fix.command, uri=view.uri)
        return types.CodeAction(fix.title, kind, command=run)
    edits = edits_for(view.file.document, fix.changes, base) if view else ()
    action = types.CodeAction(
        fix.title, kind, edit=workspace_edit(editor, view, edits, fix.elsewhere)
    )
    # An editor would leave these unsaved in the background, where no run sees the fix.
    others = dict.fromkeys(each.path for each in fix.elsewhere)
    clean = [editor.uri(path) for path in others if not editor.has_unsaved_edits(path)]
    if action.edit and clean and editor.takes_notifications:
        action.command = command("Save", "saveFiles", uris=clean)
    return action


def _fixes(
    editor: Editor, view: View, start: int, end: int, kinds_named: bool
) -> Iterator[types.CodeAction]:
    diagnostics = check(view.file, MAX_SHOWN)
    line = view.text.position(start).line
    touched = [d for d in diagnostics if d.span and d.span[0] <= end and start <= d.span[1]]
    # With the cursor beside a finding rather than on it, its line will do.
    touched = touched or [
        d for d in diagnostics if d.span and view.text.position(d.span[0]).line == line
    ]
    for finding, base, span in touched[:_MAX_FIXED_AT_ONCE]:
        for rank, fix in enumerate(finding.fixes):
            action = _action(editor, view, fix, Kind.QuickFix, base)
            action.diagnostics = [to_lsp(editor, finding, view.range(*span or (0, 0)))]
            action.is_preferred = rank == 0
            yield action
    hidden = hidden_by_editor(view)
    if hidden and hidden.reason == "byte-order-mark" and not view.text.value.startswith(BOM):
        remove_mark = command("Remove the BOM from the saved file", "removeBom", uri=view.uri)
        if line == 0:
            yield types.CodeAction(remove_mark.title, Kind.QuickFix, command=remove_mark)
    if any(fix.safe for each in diagnostics for fix in each.finding.fixes) and (
        touched or kinds_named
    ):
        edit = workspace_edit(editor, view, safe_edits(view.file, check(view.file)))
        yield types.CodeAction("Apply all safe fixes", Kind.SourceFixAll, edit=edit)


def _against_survivors(editor: Editor, view: View, start: int, end: int) -> list[types.CodeAction]:
    file, survivors = view.file, editor.shared(Survivors)
    first, last = (view.text.position(each).line for each in (start, end))
    here = [
        (finding, span, index, trial)
        for (finding, _, span), index, trial in survivors.placed(file, MAX_SHOWN)
        if span and trial.remedy
        if view.text.position(span[0]).line <= last and first <= view.text.position(span[1]).line
    ]
    if not (here and file.document.is_valid()):
        return []
    from evalset_lsp.api import mutating

    tested, actions = survivors.of(file), dict[object, types.CodeAction]()
    for finding, span, index, trial in here[:_MAX_FIXED_AT_ONCE]:
        with contextlib.suppress(ManageError):
            if (key := (index, repr(trial.remedy))) not in actions:
                fix = mutating.fix(file, tested, index, trial)
                actions[key] = _action(editor, view, fix, Kind.QuickFix)
            shown = to_lsp(editor, finding, view.range(*span))
            actions[key].diagnostics = [*(actions[key].diagnostics or ()), shown]
    count = len(mutating.fixable(tested))
    whole = command(f"Fix all {count} survivors in this set", "mutate", uri=view.uri, fix=True)
    fix_all = [types.CodeAction(whole.title, Kind.QuickFix, command=whole)] if count > 1 else []
    return [*actions.values(), *fix_all]


def _is_intact(file: EvalFile, place: Place) -> bool:
    """Rewriting a value that was only guessed at could lose what the user typed."""
    return not file.document.locate(() if place.case is None else file.case_path(place.case))[1]


def _acceptances(editor: Editor, view: View, place: Place) -> Iterator[types.CodeAction]:
    file, index = view.file, place.case
    if index is None or not _is_intact(file, place):
        return
    from evalset_lsp.api import accepting

    fixes, obstacles = accepting.offers(editor.scores, file, place)
    for fix in fixes:
        yield _action(editor, view, fix, Kind.QuickFix, file.case_path(index))
    for reason in obstacles:
        why = command(reason, "accept", uri=view.uri, caseIds=[file.cases[index].id], dryRun=True)
        yield types.CodeAction(why.title, Kind.QuickFix, command=why)


def _on_request(editor: Editor, view: View, place: Place) -> Iterator[types.CodeAction]:
    file, index = view.file, place.case
    for fix in file.editing.refactors(place) if _is_intact(file, place) else ():
        yield _action(editor, view, fix, Kind.RefactorRewrite)
    if file.is_runnable:
        runs = list(set_commands(editor, view))
        if index is not None and (case_id := file.cases[index].id) is not None:
            score = editor.scores.of(file).get(index)
            runs[:0] = case_commands(editor, view, index, score)
            if score and all(each.title != "Trace" for each in runs):
                runs.append(command("Trace", "trace", uri=view.uri, caseId=case_id))
            if score and file.running.can_replay:
                runs.append(command("Replay case", "replay", uri=view.uri, caseIds=[case_id]))
        if index is None:
            runs.append(command("Check the set-up", "doctor", uri=view.uri, show=True))
        yield from (types.CodeAction(run.title, command=run) for run in runs)
    for title, name, argument in file.editing.offers(place) if file.document.is_valid() else ():
        offered = command(title, name, uri=view.uri, **argument)
        yield types.CodeAction(offered.title, Kind.Refactor, command=offered)


def _fixes_elsewhere(editor: Editor, uri: str, where: types.Range) -> Iterator[types.CodeAction]:
    for diagnostic, fixes in editor.shared(Publisher).fixes_elsewhere(editor.path(uri)):
        if where.start.line <= diagnostic.range.start.line <= where.end.line:
            for fix in fixes:
                action = _action(editor, None, fix, Kind.QuickFix)
                action.diagnostics = [diagnostic]
                yield action
