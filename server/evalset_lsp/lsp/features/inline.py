"""Lenses that run cases, and the scores shown beside them."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from lsprotocol import types

from evalset_lsp.api.accepting import why_not
from evalset_lsp.core.markup import counted, listed, one_line, plain
from evalset_lsp.engine.freshness import LatestResult, judge_calls, turn_pairs
from evalset_lsp.formats.interface.evalfile import EvalFile
from evalset_lsp.lsp import registry
from evalset_lsp.lsp.editor import Editor, View
from evalset_lsp.lsp.pacing import Pace
from evalset_lsp.lsp.protocol_types import markup
from evalset_lsp.lsp.status import case_label, id_span, set_label

_LINE_REST = re.compile(r"(?:[ \t]*,)?(?=[ \t]*(?:[\r\n]|\Z))")
# More than a screenful is a client that asks for the whole file, and shows no tooltips.
_MAX_TOOLTIP_CASES = 20


class _Label(NamedTuple):
    offset: int
    text: str
    tooltip: str | None = None
    is_score: bool = True


def command(title: str, name: str, **argument: Any) -> types.Command:
    # VS Code would draw "$(name)" as an icon.
    return types.Command(
        one_line(title).replace("$(", "$ ("), registry.PREFIX + name, arguments=[argument]
    )


def set_commands(editor: Editor, view: View) -> Iterator[types.Command]:
    file, uri = view.file, view.uri
    if editor.scores.running_cases(file.path):
        yield command("■ Cancel run", "cancel", uri=uri)
        return
    scores = editor.scores.of(file)
    if file.setup.runs_locally:
        yield from _local_commands(editor, view, scores)
    if file.setup.runs_in_cloud:
        yield command("☁ Run in the cloud", "runSet", uri=uri, cloud=True)
    if scores:
        yield command("History", "history", uri=uri, show=True)
    if file.path in editor.chosen:
        yield command("Save choice in pyproject.toml", "saveChoices", uri=uri)


def _local_commands(
    editor: Editor, view: View, scores: dict[int, LatestResult]
) -> Iterator[types.Command]:
    file, uri = view.file, view.uri
    cost = _run_cost(scores.values(), len(file.cases))
    context = "".join(f" · {name}: {value}" for name, value in file.setup.run_context().items())
    yield command(f"▶ Run set{cost}{context}", "runSet", uri=uri)
    if failed := sum(score.result.has_failed for score in scores.values()):
        yield command(f"Rerun {counted(failed, 'failed case')}", "runFailed", uri=uri)
    to_rescore = {index: score for index, score in scores.items() if score.needs == "rescore"}
    to_run = len(file.cases) - sum(score.needs != "run" for score in scores.values())
    if to_rescore:
        title = f"Re-score {counted(len(to_rescore), 'case')}{_judge_cost(file, to_rescore)}"
        yield command(title, "rescore", uri=uri)
    if 0 < to_run < len(file.cases):
        rest = f", {len(to_rescore)} to re-score" if to_rescore else ""
        yield command(f"Run what is out of date ({to_run} to run{rest})", "runOutdated", uri=uri)
    unreached = editor.unreached.get(file.path, ())
    if left := [case.id for case in file.cases if case.id in unreached]:
        title = f"Run the remaining {counted(len(left), 'case')}"
        yield command(title, "runCase", uri=uri, caseIds=left)


def case_commands(view: View, index: int, score: LatestResult | None) -> Iterator[types.Command]:
    file, uri, case_id = view.file, view.uri, view.file.cases[index].id
    if file.setup.runs_locally:
        cost = _run_cost([score] if score else [], 1)
        yield command(f"▶ Run case{cost}", "runCase", uri=uri, caseIds=[case_id])
    if file.accepting.is_unanswered(index):
        is_known = not why_not(score)
        title = "Accept" if is_known else "Run and accept"
        yield command(title, "accept", uri=uri, caseIds=[case_id], run=True, confirm=False)
    if score and score.needs == "rescore" and file.setup.runs_locally:
        title = f"Re-score{_judge_cost(file, {index: score})}"
        yield command(title, "rescore", uri=uri, caseIds=[case_id])
    if score and not score.result.succeeded:
        yield command("Trace", "trace", uri=uri, caseId=case_id)


def _run_cost(scores: Iterable[LatestResult], cases: int) -> str:
    """From the last results, taking the cases that have none for average ones."""
    known = [each.result.usage for each in scores if each.result.usage]
    if not (calls := sum(usage.calls for usage in known)):
        return ""
    return f" (about {counted(round(calls * cases / len(known)), 'model call')})"


def _judge_cost(file: EvalFile, scores: dict[int, LatestResult]) -> str:
    calls = sum(judge_calls(file, index, score) for index, score in scores.items())
    return f" ({counted(calls, 'judge call')})"


@registry.feature(types.TEXT_DOCUMENT_CODE_LENS, pace=Pace.PATIENT)
def code_lenses(editor: Editor, params: types.CodeLensParams) -> list[types.CodeLens] | None:
    if (path := editor.path(params.text_document.uri)).suffix == ".py":
        from evalset_lsp.lsp.definitions import Definitions

        return list(Definitions(editor, path).lenses())
    view = editor.view(params.text_document.uri)
    if view is None or not view.file.is_runnable:
        return None
    file = view.file
    top = view.range(file.document.root.start, file.document.root.start)
    lenses = [types.CodeLens(top, each) for each in set_commands(editor, view)]
    running, scores = editor.scores.running_cases(file.path), editor.scores.of(file)
    for index, (case, node) in enumerate(zip(file.cases, file.case_nodes, strict=True)):
        if case.id is not None and node is not file.document.root:
            if case.id in running:
                actions = [command("■ Running… cancel", "cancel", uri=view.uri)]
            else:
                actions = list(case_commands(view, index, scores.get(index)))
            where = view.range(node.start, node.start)
            lenses += [types.CodeLens(where, action) for action in actions]
    return lenses


@registry.feature(types.TEXT_DOCUMENT_INLAY_HINT, pace=Pace.PATIENT)
def inlay_hints(editor: Editor, params: types.InlayHintParams) -> list[types.InlayHint] | None:
    view = editor.view(params.text_document.uri)
    if view is None:
        return None
    file, text = view.file, view.text.value
    start, end = view.offset(params.range.start), view.offset(params.range.end)
    scores = editor.scores.of(file)
    first = bisect_left(file.case_nodes, start, key=lambda node: node.end)
    last = bisect_right(file.case_nodes, end, key=lambda node: node.start)
    labels = [
        _Label(file.document.locate(path, "head")[0][1], one_line(label, 80), is_score=False)
        for path, label in file.editing.annotations(range(first, last))
    ]
    if file.cases_path is not None and (summary := set_label(file, scores)):
        labels.append(_Label(file.document.locate(file.cases_path, "value")[0][0] + 1, summary))
    visible = [index for index in range(first, last) if index in scores]
    for index in visible:
        labels += _score_labels(view, index, scores[index], len(visible) <= _MAX_TOOLTIP_CASES)
    hints = []
    for offset, label, tooltip, is_score in sorted(labels, key=lambda each: each.offset):
        if label and start <= offset <= end:
            # A label reads best at the end of the line, after the comma.
            rest = _LINE_REST.match(text, offset)
            position = view.position(rest.end() if rest else offset)
            hint = types.InlayHint(position, label, padding_left=True)
            hint.tooltip = markup(editor, tooltip) if tooltip else None
            hint.data = _tone(label) if is_score else None
            hints.append(hint)
    return hints


def _tone(label: str) -> dict[str, str]:
    from evalset_lsp.results.labels import tone

    return {"tone": tone(label)}


def score_lines(view: View, index: int, score: LatestResult) -> set[int]:
    """Those of a case that show a score."""
    labels = _score_labels(view, index, score, explained=False)
    return {view.position(each.offset).line for each in labels if each.text}


def _score_labels(view: View, index: int, score: LatestResult, explained: bool) -> Iterator[_Label]:
    from evalset_lsp.results.labels import turn_label

    file = view.file
    tooltip = explanation(score) if explained else None
    yield _Label(id_span(file, index)[1], case_label(score), tooltip)
    turns, earlier = file.cases[index].turns, score.previous.turns if score.previous else []
    for own, number in turn_pairs(file, index, score).items():
        before = earlier[number] if number < len(earlier) else None
        label = turn_label(score.result.turns[number], before, score.stale)
        opening, closing = file.document.locate(file.case_path(index) + turns[own].path, "value")[0]
        offset = opening + 1 if _LINE_REST.match(view.text.value, opening + 1) else closing
        yield _Label(offset, label, explanation(score, number) if explained else None)


def explanation(score: LatestResult, turn: int | None = None) -> str:
    from evalset_lsp.reports.hovers import explain_case, explain_turn

    text = explain_case(score.result) if turn is None else explain_turn(score.result.turns[turn])
    if not (score.stale and text) or (score.result.stale_reason and turn is None):
        return text
    way = "A re-score will do." if score.needs == "rescore" else "The case has to run again."
    return f"*Stale: {plain(listed(score.changes))}. {way}*\n\n{text}"
