"""The scores and notes shown inline, and what explains them."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from typing import NamedTuple

from lsprotocol import types

from evalset_lsp.core.markup import listed, one_line, plain
from evalset_lsp.engine.freshness import LatestResult, turn_pairs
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
